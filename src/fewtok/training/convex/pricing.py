"""Pricing (column generation): what each substring would save at the dual prices, and the bound."""

from dataclasses import dataclass

import numpy as np

from fewtok.runtime import simd
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import pointer, prefetch, trailing_zeros
from fewtok.runtime.kernels import kernel
from fewtok.runtime.simd import WIDTH
from fewtok.runtime.threads import Workers
from fewtok.training.convex.candidates import CandidateMask
from fewtok.training.convex.suffixes import LENGTH_BITS, LENGTH_MASK, Suffixes

MIN_PRICE = -2.0


def price_unit(max_length: int) -> int:
    """The integer that stands for a price of 1, such that the prices under any token sum within 32 bits."""
    return 1 << min(24, 29 - (max_length - 1).bit_length())


@dataclass(frozen=True)
class Pricing:
    """The candidates whose excess is at least `threshold`. No other substring's is above it."""

    keys: Array  # rising
    excess: Array
    threshold: float
    total: float  # of the prices over the corpus, less the excess of the required tokens

    def cutoff(self, rank: int) -> float:
        """The excess of the candidate of this rank (from 1), or the threshold if there are fewer."""
        if rank > len(self.excess):
            return self.threshold
        return float(np.partition(self.excess, -rank)[-rank])

    def bound(self, slots: int) -> float:
        """The lower bound in floating point. It steers the solver; the certificate has its own."""
        cutoff = self.cutoff(slots)
        return self.total - slots * cutoff - float(np.maximum(self.excess - cutoff, 0).sum(dtype=np.float64))


def price(
    suffixes: Suffixes,
    prices: Array,
    threshold: float,
    limit: int,
    workers: Workers,
    mask: CandidateMask | None = None,
    longest: int | None = None,
) -> Pricing:
    """Price every substring that the mask admits, and keep the best `limit` of those above `threshold`."""
    layout = suffixes.layout
    unit = price_unit(layout.max_length)
    sums = np.empty(layout.positions + WIDTH + 2, np.int32)
    total = _add_up(prices, unit, layout.blocks, layout.block_counts, sums) / unit
    room = mask.room if mask else suffixes.room
    room = room if longest is None else np.minimum(room, longest)
    if mask and len(mask.required):
        total -= float(_excess_of(suffixes, mask.required, sums, workers).sum()) / unit

    def run(span: tuple[int, int]) -> tuple[Array, Array]:
        (start, end), least, filled = span, np.float32(threshold * unit), 0
        open_excess = np.zeros(layout.max_length + WIDTH, np.float32)
        size = 2 * limit + 4 * len(open_excess)
        keys, excess = np.empty(size, np.int64), np.empty(size, np.float32)
        arrays = suffixes.order, suffixes.shared, room, suffixes.weight
        while end > start:
            old = filled
            end, filled = _price(*arrays, start, end, sums, unit, least, open_excess, keys, excess, filled)
            if mask and mask.constraints:
                kept = old + np.flatnonzero(mask.admits(keys[old:filled]))
                filled = old + len(kept)
                keys[old:filled], excess[old:filled] = keys[kept], excess[kept]
            if filled > limit:
                best = _best(excess[:filled], limit)
                keys[:limit], excess[:limit], filled = keys[best], excess[best], limit
                least = excess[:limit].min()
        return keys[:filled], excess[:filled]

    if mask and mask.only is not None:
        keys, excess = mask.only, _excess_of(suffixes, mask.only, sums, workers).astype(np.float32)
        worthy = (excess > threshold * unit) & (keys & LENGTH_MASK <= room[keys >> LENGTH_BITS])
        keys, excess = keys[worthy], excess[worthy]
    else:
        # Candidates come in the order of a backward walk, which settles ties alike for any number of spans.
        parts = workers.map(run, suffixes.spans[::-1])
        keys, excess = map(np.concatenate, zip(*parts, strict=True))
    best = _best(excess, limit)
    rising = best[np.argsort(keys[best])]
    keys, excess = keys[rising], excess[rising] / np.float32(unit)
    return Pricing(keys, excess, float(excess.min()) if len(keys) == limit else threshold, total)


def _excess_of(suffixes: Suffixes, keys: Array, sums: Array, workers: Workers) -> Array:
    unit, excess = price_unit(suffixes.layout.max_length), np.zeros(len(keys))

    def run(span: tuple[int, int]) -> None:
        own = slice(*np.searchsorted(keys >> LENGTH_BITS, span))
        _add_excess(suffixes.order, suffixes.shared, suffixes.weight, keys[own], sums, unit, excess[own])

    workers.map(run, suffixes.spans)
    return excess


def _best(values: Array, limit: int) -> Array:
    """The indices of the `limit` largest values, in order; of equal ones, the first."""
    if len(values) <= limit:
        return np.arange(len(values))
    cutoff = np.partition(values, -limit)[-limit]
    chosen = values > cutoff
    chosen[np.flatnonzero(values == cutoff)[: limit - np.count_nonzero(chosen)]] = True
    return np.flatnonzero(chosen)


@kernel
def _add_up(prices_: Array, unit: int, blocks: Array, block_counts: Array, sums_: Array) -> float:
    """Running sums of the prices, which may wrap since only near ones are subtracted; and their total."""
    prices, sums = pointer(prices_), pointer(sums_)
    total, running = 0.0, 0
    sums[0] = 0
    for block in range(len(block_counts)):
        before = running
        for position in range(blocks[block], blocks[block + 1]):
            running += int(prices[position] * np.float32(unit))
            sums[position + 1] = running
        total += (running - before) * block_counts[block]
    return total


@kernel
def _price(
    order_: Array,
    shared_: Array,
    room_: Array,
    weight_: Array,
    start: int,
    end: int,
    sums_: Array,
    unit: int,
    least: np.float32,
    open_excess_: Array,
    keys: Array,
    excess: Array,
    count: int,
) -> tuple[int, int]:
    """Walk the suffixes backward, holding the excess of each prefix until the start of its run.

    Stops early when `keys` is nearly full. Returns the new end, and the new `count` of its entries.
    """
    order, shared, room, weight = pointer(order_), pointer(shared_), pointer(room_), pointer(weight_)
    sums, open_excess = pointer(sums_), pointer(open_excess_)
    suffix = end
    while suffix > start and count + len(open_excess_) < len(keys):
        suffix -= 1
        ahead = np.int64(order[max(suffix - 12, start)])
        prefetch(sums, ahead)
        prefetch(sums, ahead + WIDTH + 1)
        position = np.int64(order[suffix])
        for shortest in range(2, room[suffix] + 1, WIDTH):
            length = simd.lane_numbers() + shortest
            over = simd.most(simd.load(sums, position + shortest) - (sums[position] + unit), 0)
            saved = simd.as_floats(simd.only_where(length < room[suffix] + 1, over)) * weight[suffix]
            held = simd.load(open_excess, shortest - 2) + saved
            closed = simd.only_where(length > shared[suffix], held)
            worthy = simd.bits(closed > least)
            if worthy:
                simd.store(open_excess, shortest - 2, held)
                while worthy:
                    found = shortest + trailing_zeros(worthy)
                    keys[count], excess[count] = suffix << LENGTH_BITS | found, open_excess[found - 2]
                    count += 1
                    worthy &= worthy - 1
            simd.store(open_excess, shortest - 2, simd.only_where(length < shared[suffix] + 1, held))
    return suffix, count


@kernel
def _add_excess(
    order_: Array, shared_: Array, weight_: Array, keys: Array, sums_: Array, unit: int, excess: Array
) -> None:
    order, shared, weight, sums = pointer(order_), pointer(shared_), pointer(weight_), pointer(sums_)
    for slot in range(len(keys)):
        suffix, length, total, goes_on = keys[slot] >> LENGTH_BITS, keys[slot] & LENGTH_MASK, 0.0, True
        while goes_on:
            prefetch(sums, order[min(suffix + 16, len(order_) - 1)])
            under = np.int32(sums[order[suffix] + length] - sums[order[suffix]])
            total += max(under - unit, 0) * weight[suffix]
            suffix += 1
            goes_on = shared[suffix] >= length
        excess[slot] = total
