"""The lower bound that a set of prices proves, over every substring of the corpus, in exact integers.

Let each position have a price of at most 1, and let a substring's excess be what the prices under it
exceed 1 by, summed over its occurrences. A token costs 1, which is at least the prices under it less
that occurrence's excess. So for any slot price t >= 0, a vocabulary of K learned tokens takes at least

    (the sum of all prices) - K * t - (the sum, over all substrings, of what their excess exceeds t by)

tokens, however it is segmented. Amounts are held as whole tokens and a fraction, so that none wraps.
"""

from typing import Any

import numpy as np

from fewtok.certificate.document import LONGEST_TOKEN, PRICE_SCALE, Prices
from fewtok.counts import Counts
from fewtok.counts.table import symbols_in
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.kernels import inline, kernel
from fewtok.runtime.work import Workers

LOWEST_PRICE = -8 * PRICE_SCALE
MOST_SYMBOLS = 2**50
MOST_POSITIONS = 2**31 - 1

_BITS = PRICE_SCALE.bit_length() - 1
_FRACTION = PRICE_SCALE - 1
# A loss this large already makes the bound negative, so sums may stop growing here.
_CEILING = 2**61

# One place where a substring may start: its position and piece, and over the substrings that start there,
# the greatest excess and the greatest length that has any.
_OCCURRENCE = np.dtype([("position", "u4"), ("piece", "u4"), ("best", "u4"), ("reach", "u4")])
_BEST_BITS = 8  # `best` is rounded up to this many fewer bits, to fit


def check_size(counts: Counts) -> None:
    """Refuse counts that are too large for the arithmetic here."""
    if len(counts.pieces.values) > MOST_POSITIONS or symbols_in(counts.pieces, counts.counts) > MOST_SYMBOLS:
        raise InputError(
            "A certificate covers up to 2^50 symbols, and 2^31 in the distinct pieces. "
            "Use a sample of the corpus."
        )


def lower_bound(counts: Counts, prices: Prices, threads: int | None = None) -> int:
    """The fewest tokens that any vocabulary within the scope of `prices` could take on `counts`."""
    check_size(counts)
    _check_ranges(counts, prices)
    symbols, offsets, weights = counts.pieces.values, counts.pieces.offsets, counts.counts
    sums = np.zeros(len(symbols) + 1, np.int64)
    np.cumsum(prices.values, out=sums[1:])
    whole, fraction = _total(sums, offsets, weights)
    bound = whole * PRICE_SCALE + fraction - prices.slots * prices.slot_price

    with Workers(threads) as workers:
        shares = workers.count * 4 if len(symbols) > 100_000 else 1
        best, reach = np.empty(len(symbols), np.uint32), np.empty(len(symbols), np.uint16)
        cuts = np.searchsorted(offsets, np.linspace(0, len(symbols), shares + 1))
        workers.map(
            lambda i: _look_ahead(sums, offsets, cuts[i], cuts[i + 1], prices.max_length, best, reach),
            range(shares),
        )
        # Substrings that start with different symbols differ, so each first symbol is a job of its own.
        firsts = np.zeros(counts.alphabet_size + 2, np.int64)
        occurrences = np.empty(np.count_nonzero(reach), _OCCURRENCE)
        _sort_by_first_symbol(symbols, offsets, best, reach, firsts, occurrences)
        jobs = np.searchsorted(firsts[:-1], np.linspace(0, len(occurrences), shares + 1))
        slot_price = divmod(prices.slot_price, PRICE_SCALE)

        def loss(i: int) -> int:
            groups = firsts[jobs[i] : jobs[i + 1] + 1]
            largest = int(np.diff(groups).max(initial=0))
            scratch = (
                np.empty(largest, _OCCURRENCE),
                np.empty((largest + 1, 3), np.int64),
                np.zeros((counts.alphabet_size + 1, 6), np.int64),
            )
            whole, fraction = _loss(symbols, sums, weights, occurrences, groups, *slot_price, *scratch)
            return whole * PRICE_SCALE + fraction

        bound -= sum(workers.map(loss, range(shares)))
    return max(0, -(-bound // PRICE_SCALE))  # tokens come whole


def _check_ranges(counts: Counts, prices: Prices) -> None:
    values = prices.values
    if values.shape != counts.pieces.values.shape:
        raise CheckFailed(f"There are {len(values):,} prices for {len(counts.pieces.values):,} positions.")
    if values.max(initial=0) > PRICE_SCALE or values.min(initial=0) < LOWEST_PRICE:
        place = int(np.argmax((values > PRICE_SCALE) | (values < LOWEST_PRICE)))
        raise CheckFailed(
            f"The price of position {place:,} is {values[place] / PRICE_SCALE:.9g}, outside -8 to 1."
        )
    if prices.slots < 0 or not 0 <= prices.slot_price <= _CEILING * PRICE_SCALE:
        raise CheckFailed("The number of slots or the price of a slot is out of range.")
    if not 1 <= prices.max_length <= LONGEST_TOKEN:
        raise CheckFailed(f"The longest token is {prices.max_length}, outside 1 to {LONGEST_TOKEN}.")


@inline
def _times(count: int, amount: Any) -> tuple[int, int]:
    """`count` times a fixed-point amount, as whole tokens and a fraction below one."""
    low = (count & _FRACTION) * (amount & _FRACTION)
    whole = count * (amount >> _BITS) + (count >> _BITS) * (amount & _FRACTION) + (low >> _BITS)
    return whole, low & _FRACTION


@kernel
def _total(sums: Array, offsets: Array, counts: Array) -> tuple[int, int]:
    whole, fraction = 0, 0
    for piece in range(len(counts)):
        more, rest = _times(counts[piece], sums[offsets[piece + 1]] - sums[offsets[piece]])
        whole += more
        fraction += rest
    return whole, fraction


@kernel
def _look_ahead(
    sums: Array, offsets: Array, first: int, last: int, max_length: int, best: Array, reach: Array
) -> None:
    for piece in range(first, last):
        for start in range(offsets[piece], offsets[piece + 1]):
            free = sums[start] + PRICE_SCALE
            highest, longest = free, 0
            for length in range(2, min(max_length, offsets[piece + 1] - start) + 1):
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
    symbols: Array,
    sums: Array,
    counts: Array,
    occurrences: Array,
    groups: Array,
    slot_whole: int,
    slot_fraction: int,
    copies: Array,
    stack: Array,
    table: Array,
) -> tuple[int, int]:
    """What the excesses exceed the slot price by, over all substrings that extend the given groups.

    A group is the occurrences of one substring. It is divided by the next symbol, and a part is dropped
    when even the best extension of each of its occurrences would not add up to the slot price.
    """
    seen, size, hope = table[:, 0], table[:, 1], table[:, 2]
    whole, fraction, cursor = table[:, 3], table[:, 4], table[:, 5]
    enough = min(slot_whole, 1 << 40) * 256 + (slot_fraction >> (_BITS - 8))  # hope is in 256ths of a token
    lost_whole, lost_fraction = 0, 0
    for group in range(len(groups) - 1):
        stack[0, 0], stack[0, 1], stack[0, 2] = groups[group], groups[group + 1] - groups[group], 2
        height = 1
        while height:
            height -= 1
            first, members, length = stack[height, 0], stack[height, 1], stack[height, 2]
            kinds = 0
            for i in range(members):
                copies[i] = occurrences[first + i]
                start, count = np.int64(copies[i].position), counts[copies[i].piece]
                symbol = symbols[start + length - 1]
                seen[kinds] = symbol
                kinds += size[symbol] == 0
                size[symbol] += 1
                more, rest = _times(count, max(0, sums[start + length] - sums[start] - PRICE_SCALE))
                whole[symbol] += more
                fraction[symbol] += rest
                if copies[i].reach > length:
                    cursor[symbol] += 1
                    more, rest = _times(count, np.int64(copies[i].best) << _BEST_BITS)
                    hope[symbol] += _CEILING if more >> 40 else more * 256 + (rest >> (_BITS - 8)) + 1
                    hope[symbol] = min(hope[symbol], _CEILING)
            for kind in range(kinds):
                symbol = seen[kind]
                over = fraction[symbol] - slot_fraction
                over_whole = whole[symbol] - slot_whole + (over >> _BITS)
                if over_whole >= 0:
                    lost_fraction += over & _FRACTION
                    lost_whole = min(lost_whole + over_whole + (lost_fraction >> _BITS), _CEILING)
                    lost_fraction &= _FRACTION
                going_on = cursor[symbol] if hope[symbol] > enough else 0
                cursor[symbol] = first if going_on else -1
                if going_on:
                    stack[height, 0], stack[height, 1], stack[height, 2] = first, going_on, length + 1
                    height += 1
                    first += going_on
            for i in range(members):
                symbol = symbols[np.int64(copies[i].position) + length - 1]
                if cursor[symbol] >= 0 and copies[i].reach > length:
                    occurrences[cursor[symbol]] = copies[i]
                    cursor[symbol] += 1
            for kind in range(kinds):
                symbol = seen[kind]
                size[symbol] = hope[symbol] = whole[symbol] = fraction[symbol] = cursor[symbol] = 0
    return lost_whole, lost_fraction
