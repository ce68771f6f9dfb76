"""The working set: the occurrences of candidates (edges) that carry flow, or soon might."""

from typing import NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import pointer
from fewtok.runtime.kernels import kernel
from fewtok.runtime.simd import WIDTH
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.suffixes import Matches

# Threads take turns at runs of this many positions, which evens out frequent and rare pieces.
_STRIPE_POSITIONS = 1 << 14
# A flow that has stopped swings about zero as it fades; above this size it was in use a few passes ago.
RECENT_FLOW = 0.02
# A position without flow is judged at this price at least, since its price is on the way up. Otherwise a
# piece whose prices have dipped loses all its edges, and they shoot up to 1.
_UNCOVERED_PRICE = 0.45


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


class Stripe:
    """One thread's blocks, and two sets of edges that take turns so that no refresh allocates."""

    def __init__(self, layout: Layout, index: int, stripes: int) -> None:
        self.layout = layout
        blocks = np.flatnonzero(layout.blocks[:-1] // _STRIPE_POSITIONS % stripes == index)
        sizes = np.diff(layout.blocks)[blocks]
        self.longest_block = int(sizes.max(initial=0))
        # Pages that are never touched cost nothing.
        capacity = 4 * int(sizes.sum()) + WIDTH * len(blocks)
        self.edges, self._spare = Edges.empty(blocks, capacity), Edges.empty(blocks, capacity)

    def refresh(
        self,
        matches: Matches,
        new_slot: Array,
        prices: Array,
        tight: Array,
        frequent: float,
        steps: Array,
    ) -> None:
        """Keep the edges in use, and add those whose prices sum to more than `tight[slot]`.

        Pieces counted `frequent` times or more get all their edges. `steps` receives, per position,
        one over the number of edges that cover it.
        """
        layout, old, size = self.layout, self.edges, self.longest_block + 1
        present = np.zeros((size, layout.max_length // 64 + 1), np.uint64)  # a bit per start and length
        scratch = np.zeros((2, size), np.int32), np.zeros(size, np.int32), np.zeros(size), present
        graph = layout.blocks, layout.block_counts, matches.longest, matches.shorter, matches.length
        done = 0
        while True:
            new = self._spare
            done = _refresh(*graph, new_slot, prices, tight, frequent, steps, old, new, done, *scratch)
            if done == len(old.blocks):
                break
            self._spare = Edges.empty(old.blocks, 2 * len(new.flow) + WIDTH)
            for larger, smaller in zip(self._spare[1:], new[1:], strict=True):
                larger[: len(smaller)] = smaller
            present[:] = 0
        self.edges, self._spare = new, old
        self.position_scratch = np.zeros((2, size + 2 * WIDTH), np.float32)
        self.edge_scratch = np.zeros((3, int(np.diff(new.first).max(initial=0)) + 1), np.float32)

    def release_spare(self) -> None:
        """Give its pages back until the next refresh."""
        self._spare = Edges.empty(self._spare.blocks, len(self._spare.flow))

    def undo_refresh(self) -> None:
        """Go back to the edges and flows from before the last refresh."""
        self.edges, self._spare = self._spare, self.edges


@kernel
def _refresh(
    blocks: Array,
    block_counts: Array,
    longest_: Array,
    shorter_: Array,
    lengths_: Array,
    new_slot_: Array,
    prices_: Array,
    tight_: Array,
    frequent: float,
    steps_: Array,
    old: Edges,
    new: Edges,
    done: int,
    queue: Array,
    change_: Array,
    sums_: Array,
    present_: Array,
) -> int:
    """Fill `new` from its block `done` on. Returns the number of blocks that fitted."""
    longest, shorter, lengths = pointer(longest_), pointer(shorter_), pointer(lengths_)
    new_slot, prices, tight = pointer(new_slot_), pointer(prices_), pointer(tight_)
    steps, change, sums, present = pointer(steps_), pointer(change_), pointer(sums_), pointer(present_)
    start, length, slot, flow = pointer(new.start), pointer(new.length), pointer(new.slot), pointer(new.flow)
    old_start, old_length = pointer(old.start), pointer(old.length)
    old_slot, old_flow, old_wish = pointer(old.slot), pointer(old.flow), pointer(old.wish)
    queued_position, queued_slot = pointer(queue[0]), pointer(queue[1])
    none, words, capacity = len(shorter_) - 1, present_.shape[1], len(new.flow) - WIDTH
    for index in range(done, len(old.blocks)):
        block, edge = old.blocks[index], new.first[index]
        base, size = blocks[block], blocks[block + 1] - blocks[block]
        if edge + old.first[index + 1] - old.first[index] >= capacity:
            return index
        for kept in range(old.first[index], old.first[index + 1]):
            at, span, now = old_start[kept], np.int64(old_length[kept]), new_slot[old_slot[kept]]
            start[edge], length[edge], slot[edge], flow[edge] = at, span, now, old_flow[kept]
            in_use = (old_flow[kept] > 0) & (old_wish[kept] > 0) | (abs(old_flow[kept]) > RECENT_FLOW)
            keep = in_use & (now != none)
            present[at * words + (span >> 6)] |= np.uint64(keep) << np.uint64(span & 63)
            edge += keep
        for at in range(size + 1):
            sums[at] = 0
        for kept in range(new.first[index], edge):
            sums[start[kept]] += flow[kept]
            sums[start[kept] + length[kept]] -= flow[kept]
        # Taking one candidate from every position in turn leaves no branch to mispredict.
        waiting, running, cover = 0, 0.0, 0.0
        for at in range(size):
            cover += sums[at]
            sums[at] = running
            price = prices[base + at]
            running += price + max(0, 1 - cover) * max(0, _UNCOVERED_PRICE - price)
            queued_position[waiting], queued_slot[waiting] = at, longest[base + at]
            waiting += longest[base + at] != none
        sums[size] = running
        slack = np.inf if block_counts[block] >= frequent else 0.0
        while waiting:
            if edge + waiting >= capacity:
                return index
            taken, waiting = waiting, 0
            for i in range(taken):
                at, now = queued_position[i], queued_slot[i]
                span = lengths[now]
                start[edge], length[edge], slot[edge], flow[edge] = at, span, now, 0
                absent = (present[at * words + (span >> 6)] >> np.uint64(span & 63)) & np.uint64(1) == 0
                edge += absent & (sums[at + span] - sums[at] + slack > tight[now])
                queued_position[waiting], queued_slot[waiting] = at, shorter[now]
                waiting += shorter[now] != none
        for added in range(new.first[index], edge):
            change[start[added]] += 1
            change[start[added] + length[added]] -= 1
        over = 0
        for at in range(size):
            over += change[at]
            steps[base + at], change[at] = np.float32(1) / np.float32(max(over, 1)), 0
        change[size] = 0
        for at in range(size * words):
            present[at] = 0
        while edge % WIDTH:
            start[edge], length[edge], slot[edge], flow[edge] = 0, 1, none, 0
            edge += 1
        new.first[index + 1] = edge
    return len(old.blocks)
