"""The working set: the occurrences of candidates (edges) that carry flow, or soon might."""

from typing import NamedTuple

import numpy as np

from fewtok.runtime import simd
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import advance, pointer
from fewtok.runtime.kernels import kernel
from fewtok.runtime.simd import WIDTH
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.pricing import price_unit
from fewtok.training.convex.suffixes import Matches

# Threads take turns at runs of this many positions, which evens out frequent and rare pieces.
_STRIPE_POSITIONS = 1 << 14
# A flow that has stopped swings about zero as it fades; above this size it was in use a few passes ago.
RECENT_FLOW = 0.02
# A position without flow is judged at this price at least, since its price is on the way up. Otherwise a
# piece whose prices have dipped loses all its edges, and they shoot up to 1.
_UNCOVERED_PRICE = 0.45
_NEVER = 2**31 - 1


class Edges(NamedTuple):
    """One thread's edges, block by block. Idle edges in the last slot pad each block to whole lanes."""

    blocks: Array
    first: Array  # per block: its first edge
    start: Array  # from the first position of the block
    length: Array
    slot: Array
    flow: Array
    wish: Array  # the flow that the prices ask for, before the candidate's share caps it

    @classmethod
    def empty(cls, blocks: Array, capacity: int) -> "Edges":
        kinds = np.int32, np.uint16, np.int32, np.float32, np.float32
        return cls(blocks, np.zeros(len(blocks) + 1, np.int64), *(np.empty(capacity, kind) for kind in kinds))


class EntryTest(NamedTuple):
    """Which edges enter the working set: those whose prices sum to more than their candidate's limit."""

    longest: Array  # as in `Matches`
    # int32, one row for each slot, so that an edge costs one cache miss: the slot of its longest prefix, its
    # length with that prefix's above bit 16, its limit, and the least limit of all its prefixes.
    table: Array
    unit: int

    @classmethod
    def of(cls, matches: Matches, limits: Array, max_length: int) -> "EntryTest":
        unit, shorter = price_unit(max_length), matches.shorter
        table = np.empty((len(shorter), 4), np.int32)
        table[:, 0], table[:, 1] = shorter, matches.length | matches.length[shorter] << 16
        table[:, 2] = np.clip(limits.astype(np.float64) * unit, -_NEVER, _NEVER)
        table[-1, 2:] = _NEVER
        _least_of_prefixes(table)
        return cls(matches.longest, table, unit)


class Stripe:
    """One thread's blocks, and their edges."""

    def __init__(self, layout: Layout, index: int, stripes: int) -> None:
        self.layout = layout
        blocks = np.flatnonzero(layout.blocks[:-1] // _STRIPE_POSITIONS % stripes == index)
        sizes = np.diff(layout.blocks)[blocks]
        self.longest_block = int(sizes.max(initial=0))
        # Pages that are never touched cost nothing.
        self._capacity = 4 * int(sizes.sum()) + WIDTH * len(blocks)
        self.edges = Edges.empty(blocks, 0)

    def in_use(self) -> Edges:
        """A copy of the edges that carry flow, which are all that a round hands to the next."""
        kept = Edges.empty(self.edges.blocks, int(self.edges.first[-1]) + 1)
        _copy_in_use(self.edges, kept)
        return kept

    def refresh(
        self, entry: EntryTest, new_slot: Array, prices: Array, frequent: float, steps: Array
    ) -> None:
        """Keep the edges in use, and add those that pass the test.

        Pieces counted `frequent` times or more get all their edges. `steps` receives, per position,
        one over the number of edges that cover it.
        """
        layout, old, size = self.layout, self.in_use(), self.longest_block + 1
        present = np.zeros((size, layout.max_length // 64 + 1), np.uint64)  # a bit per start and length
        self.position_scratch = np.zeros((2, size + 2 * WIDTH), np.float32)
        scratch = self.position_scratch[0], np.zeros((4, size + 2 * WIDTH), np.int32), present
        given = layout.blocks, layout.block_counts, entry, new_slot, prices, frequent, steps, old
        self.edges, done = Edges.empty(old.blocks, self._capacity), 0
        while (done := _refresh(*given, self.edges, done, *scratch)) < len(old.blocks):
            self._capacity = 2 * self._capacity + WIDTH
            full, self.edges = self.edges, Edges.empty(old.blocks, self._capacity)
            for larger, smaller in zip(self.edges[1:], full[1:], strict=True):
                larger[: len(smaller)] = smaller
            present[:] = 0
        self.edge_scratch = np.zeros((3, int(np.diff(self.edges.first).max(initial=0)) + 1), np.float32)


@kernel
def _copy_in_use(edges: Edges, kept: Edges) -> None:
    start, length, slot, flow = (
        pointer(kept.start),
        pointer(kept.length),
        pointer(kept.slot),
        pointer(kept.flow),
    )
    wish, count = pointer(kept.wish), 0
    for index in range(len(edges.blocks)):
        for edge in range(np.uint64(edges.first[index]), np.uint64(edges.first[index + 1])):
            start[count], length[count], slot[count] = edges.start[edge], edges.length[edge], edges.slot[edge]
            flow[count], wish[count] = edges.flow[edge], edges.wish[edge]
            count += (flow[count] > 0) & (wish[count] > 0) | (abs(flow[count]) > RECENT_FLOW)
        kept.first[index + 1] = count


@kernel
def _least_of_prefixes(table: Array) -> None:
    for slot in range(len(table) - 1):  # a prefix has an earlier slot
        table[slot, 3] = min(table[table[slot, 0], 2], table[table[slot, 0], 3])


@kernel
def _refresh(
    blocks: Array,
    block_counts: Array,
    entry: EntryTest,
    new_slot_: Array,
    prices_: Array,
    frequent: float,
    steps_: Array,
    old: Edges,
    new: Edges,
    done: int,
    change_: Array,
    scratch: Array,
    present_: Array,
) -> int:
    """Fill `new` from its block `done` on. Returns the number of blocks that fitted."""
    table, new_slot, unit = pointer(entry.table), pointer(new_slot_), np.float32(entry.unit)
    change, present = pointer(change_), pointer(present_)
    start, length, slot, flow = pointer(new.start), pointer(new.length), pointer(new.slot), pointer(new.flow)
    old_start, old_length = pointer(old.start), pointer(old.length)
    old_slot, old_flow = pointer(old.slot), pointer(old.flow)
    sums, row = pointer(scratch), scratch.shape[1]
    rises, queued_position, queued_slot = advance(sums, row), advance(sums, 2 * row), advance(sums, 3 * row)
    none, words, capacity = len(entry.table) - 1, present_.shape[1], len(new.flow) - WIDTH
    zero = simd.as_floats(simd.lane_numbers()) * 0
    for index in range(done, len(old.blocks)):
        block, edge = old.blocks[index], new.first[index]
        base, size = blocks[block], blocks[block + 1] - blocks[block]
        longest, prices = advance(pointer(entry.longest), base), advance(pointer(prices_), base)
        if edge + old.first[index + 1] - old.first[index] >= capacity:
            return index
        for kept in range(old.first[index], old.first[index + 1]):
            at, span, amount = old_start[kept], np.int64(old_length[kept]), old_flow[kept]
            now = new_slot[old_slot[kept]]
            if now != none:
                start[edge], length[edge], slot[edge], flow[edge] = at, span, now, amount
                present[at * words + (span >> 6)] |= np.uint64(1) << np.uint64(span & 63)
                change[at] += amount
                change[at + span] -= amount
                edge += 1

        cover, running, rising = zero, simd.as_ints(zero), simd.as_ints(zero)
        for at in range(0, size, WIDTH):
            cover = simd.running_sum(simd.load(change, at)) + simd.last_lane(cover)
            simd.store(change, at, zero)
            price = simd.load(prices, at)
            price = price + simd.most(1 - cover, 0) * simd.most(_UNCOVERED_PRICE - price, 0)
            whole = simd.as_ints(price * unit)
            running = simd.running_sum(whole) + simd.last_lane(running)
            rising = simd.running_sum(simd.most(whole, 0)) + simd.last_lane(rising)
            simd.store(sums, at + 1, running)
            simd.store(rises, at + 1, rising)
        change[size] = 0

        # Taking one candidate from every position in turn leaves no branch to mispredict. A position leaves
        # the queue when even its positive prices are too low for the candidates that remain.
        waiting, takes_all = 0, block_counts[block] >= frequent
        for at in range(size):
            queued_position[waiting], queued_slot[waiting] = at, longest[at]
            waiting += longest[at] != none
        while waiting:
            if edge + waiting >= capacity:
                return index
            taken, waiting = waiting, 0
            for i in range(taken):
                at, now = queued_position[i], queued_slot[i]
                own = advance(table, 4 * now)
                shorter, span, rest = own[0], own[1] & 0xFFFF, own[1] >> 16
                is_tight = takes_all | (np.int32(sums[at + span] - sums[at]) > own[2])
                goes_on = takes_all | (np.int32(rises[at + rest] - rises[at]) > own[3])
                is_absent = (present[at * words + (span >> 6)] >> np.uint64(span & 63)) & np.uint64(1) == 0
                start[edge], length[edge], slot[edge], flow[edge] = at, span, now, 0
                edge += is_absent & is_tight
                queued_position[waiting], queued_slot[waiting] = at, shorter
                waiting += goes_on & (shorter != none)

        for added in range(new.first[index], edge):
            change[start[added]] += 1
            change[start[added] + length[added]] -= 1
        cover, steps = zero, advance(pointer(steps_), base)
        for at in range(0, size, WIDTH):
            cover = simd.running_sum(simd.load(change, at)) + simd.last_lane(cover)
            simd.store(change, at, zero)
            simd.store_where(steps, at, 1 / simd.most(cover, 1), simd.lane_numbers() < size - at)
        change[size] = 0
        for at in range(size * words):
            present[at] = 0
        while edge % WIDTH:
            start[edge], length[edge], slot[edge], flow[edge] = 0, 1, none, 0
            edge += 1
        new.first[index + 1] = edge
    return len(old.blocks)
