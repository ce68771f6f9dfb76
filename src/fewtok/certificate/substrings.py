"""Every substring whose excess is above the slot price, found without storing the others."""

from collections.abc import Iterator

import numpy as np

from fewtok.certificate.certificate import PRICE_SCALE, Prices
from fewtok.certificate.fixed_point import BITS, CEILING, FRACTION, times
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import CheckFailed
from fewtok.runtime.intrinsics import pointer, prefetch
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers

# One place where a substring may start: its position and piece, and over the substrings that start there,
# the greatest excess and the greatest length that has any.
_OCCURRENCE = np.dtype([("position", "u4"), ("piece", "u4"), ("best", "u4"), ("reach", "u4")])
_BEST_BITS = 8  # `best` is rounded up to this many fewer bits, to fit
_AHEAD = 12  # occurrences whose prices are fetched before they are needed
_FIRST_ROWS, _MAX_ROWS = 1 << 18, 1 << 26
_POSITIONS_PER_CALL = 1 << 22  # Ctrl-C waits for a call. The positions of one first symbol are never parted


class Substrings:
    """`sums` are the running sums of the prices. An object serves one call."""

    def __init__(self, counts: Counts, prices: Prices, sums: Array, workers: Workers) -> None:
        self._counts, self._sums, self._workers = counts, sums, workers
        self._slot_price = divmod(prices.slot_price, PRICE_SCALE)
        symbols, offsets = counts.pieces.values, counts.pieces.offsets
        room = np.full(len(symbols), prices.max_length, np.uint16)
        if prices.constraints and prices.constraints.room is not None:
            np.minimum(room, prices.constraints.room, out=room)
        shares = max(workers.count * 4, len(symbols) // _POSITIONS_PER_CALL) if len(symbols) > 100_000 else 1
        best, reach = np.empty(len(symbols), np.uint32), np.empty(len(symbols), np.uint16)
        cuts = np.searchsorted(offsets, np.linspace(0, len(symbols), shares + 1))
        workers.map(
            lambda i: _look_ahead(sums, offsets, cuts[i], cuts[i + 1], room, best, reach), range(shares)
        )
        # Substrings that start with different symbols differ, so each first symbol is a job of its own.
        firsts = np.zeros(counts.alphabet_size + 2, np.int64)
        self._occurrences = np.empty(np.count_nonzero(reach), _OCCURRENCE)
        _sort_by_first_symbol(symbols, offsets, best, reach, firsts, self._occurrences)
        jobs = np.searchsorted(firsts[:-1], np.linspace(0, len(self._occurrences), shares + 1))
        self._jobs = [firsts[jobs[i] : jobs[i + 1] + 1] for i in range(shares)]

    def loss(self) -> int:
        """The sum of what the excesses exceed the slot price by, in fixed point."""
        nothing = np.empty((0, 4), np.int64)
        return sum(self._workers.map(lambda job: self._walk(job, self._occurrences, nothing)[0], self._jobs))

    def above_slot_price(self) -> Iterator[Array]:
        """Rows of a position, a length, and what the excess exceeds the slot price by: whole and fraction."""

        def listed(groups: Array) -> Array:
            size = _FIRST_ROWS
            while size <= _MAX_ROWS:
                found, own = np.empty((size, 4), np.int64), self._occurrences[groups[0] : groups[-1]].copy()
                if (size := self._walk(groups - groups[0], own, found)[1]) <= len(found):
                    return found[:size]
            raise CheckFailed("The prices leave too many substrings above the slot price to prove a bound.")

        return self._workers.stream(listed, self._jobs)

    def _walk(self, groups: Array, occurrences: Array, found: Array) -> tuple[int, int]:
        counts, largest = self._counts, int(np.diff(groups).max(initial=0))
        scratch = (
            np.empty(largest, _OCCURRENCE),
            np.empty(largest, np.uint32),
            np.empty((largest + 1, 3), np.int64),
            np.zeros((7, counts.alphabet_size + 1), np.int64),
        )
        corpus = counts.pieces.values, self._sums, counts.counts
        whole, fraction, gainers = _loss(*corpus, occurrences, groups, *self._slot_price, *scratch, found)
        return whole * PRICE_SCALE + fraction, gainers


@kernel
def _look_ahead(
    sums: Array, offsets: Array, first: int, last: int, room: Array, best: Array, reach: Array
) -> None:
    for piece in range(first, last):
        for start in range(offsets[piece], offsets[piece + 1]):
            free = sums[start] + PRICE_SCALE
            highest, longest = free, 0
            for length in range(2, min(room[start], offsets[piece + 1] - start) + 1):
                under = sums[np.uint64(start + length)]
                highest = max(highest, under)
                longest = length if under > free else longest
            best[start], reach[start] = -((free - highest) >> _BEST_BITS), longest


@kernel
def _sort_by_first_symbol(
    symbols: Array, offsets: Array, best: Array, reach: Array, firsts: Array, occurrences: Array
) -> None:
    """Leaves `firsts[symbol]` at the first occurrence that starts with that symbol."""
    for position in range(len(symbols)):
        firsts[symbols[position] + 2] += reach[position] > 0
    for symbol in range(1, len(firsts)):
        firsts[symbol] += firsts[symbol - 1]
    for piece in range(len(offsets) - 1):
        for position in range(offsets[piece], offsets[piece + 1]):
            if reach[position]:
                entry = occurrences[firsts[symbols[position] + 1]]
                entry.position, entry.piece = position, piece
                entry.best, entry.reach = best[position], reach[position]
                firsts[symbols[position] + 1] += 1


@kernel
def _loss(
    symbols_: Array,
    sums_: Array,
    counts_: Array,
    occurrences: Array,
    groups: Array,
    slot_whole: int,
    slot_fraction: int,
    copies: Array,
    next_symbol: Array,
    stack: Array,
    table: Array,
    found: Array,
) -> tuple[int, int, int]:
    """What the excesses exceed the slot price by, over all substrings that extend the given groups.

    Also counts those substrings, and lists as many as `found` has room for.
    A group is the occurrences of one substring. It is divided by the next symbol, and a part is dropped
    when even the best extension of each of its occurrences would not add up to the slot price.
    """
    symbols, sums, counts = pointer(symbols_), pointer(sums_), pointer(counts_)
    seen, size, hope, whole = pointer(table[0]), pointer(table[1]), pointer(table[2]), pointer(table[3])
    fraction, cursor, place = pointer(table[4]), pointer(table[5]), pointer(table[6])
    enough = min(slot_whole, 1 << 40) * 256 + (slot_fraction >> (BITS - 8))  # hope is in 256ths of a token
    lost_whole, lost_fraction, gainers = 0, 0, 0
    for group in range(len(groups) - 1):
        stack[0, 0], stack[0, 1], stack[0, 2] = groups[group], groups[group + 1] - groups[group], 2
        height = 1
        while height:
            height -= 1
            first, members, length = stack[height, 0], stack[height, 1], stack[height, 2]
            kinds = 0
            for i in range(members):
                soon = occurrences[np.uint64(first + min(i + _AHEAD, members - 1))]
                prefetch(sums, soon.position)
                prefetch(symbols, soon.position)
                prefetch(counts, soon.piece)
                copies[i] = occurrences[np.uint64(first + i)]
                start, count = np.int64(copies[i].position), counts[copies[i].piece]
                symbol = next_symbol[i] = symbols[start + length - 1]
                seen[kinds], place[symbol] = symbol, start
                kinds += size[symbol] == 0
                size[symbol] += 1
                more, rest = times(count, max(0, sums[start + length] - sums[start] - PRICE_SCALE))
                whole[symbol] += more
                fraction[symbol] += rest
                if copies[i].reach > length:
                    cursor[symbol] += 1
                    more, rest = times(count, np.int64(copies[i].best) << _BEST_BITS)
                    hope[symbol] += CEILING if more >> 40 else more * 256 + (rest >> (BITS - 8)) + 1
                    hope[symbol] = min(hope[symbol], CEILING)
            for kind in range(kinds):
                symbol = seen[kind]
                over = fraction[symbol] - slot_fraction
                over_whole = whole[symbol] - slot_whole + (over >> BITS)
                if over_whole >= 0:
                    lost_fraction += over & FRACTION
                    lost_whole = min(lost_whole + over_whole + (lost_fraction >> BITS), CEILING)
                    lost_fraction &= FRACTION
                    if gainers < len(found):
                        found[gainers, 0], found[gainers, 1] = place[symbol], length
                        found[gainers, 2], found[gainers, 3] = over_whole, over & FRACTION
                    gainers += 1
                going_on = cursor[symbol] if hope[symbol] > enough else 0
                cursor[symbol] = first if going_on else -1
                if going_on:
                    stack[height, 0], stack[height, 1], stack[height, 2] = first, going_on, length + 1
                    height += 1
                    first += going_on
            for i in range(members):
                symbol = next_symbol[i]
                if cursor[symbol] >= 0 and copies[i].reach > length:
                    occurrences[np.uint64(cursor[symbol])] = copies[i]
                    cursor[symbol] += 1
            for kind in range(kinds):
                symbol = seen[kind]
                size[symbol] = hope[symbol] = whole[symbol] = fraction[symbol] = cursor[symbol] = 0
    return lost_whole, lost_fraction, gainers
