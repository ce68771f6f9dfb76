"""The corpus as short, independent shortest-path problems, and what each candidate is worth in them."""

from typing import NamedTuple

import numpy as np

from fewtok.certificate import MAX_TOKEN_LENGTH
from fewtok.runtime.arrays import Array, offsets_of
from fewtok.runtime.intrinsics import advance, pointer, trailing_zeros
from fewtok.runtime.kernels import inline, kernel, subroutine
from fewtok.runtime.threads import Workers
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.suffixes import Matches

# A stretch that edges join without a break is cut after this many symbols, so that no move costs a whole
# chromosome. The cut waits for the end of a token in use, which would otherwise seem worthless.
FULL_FRAGMENT = 256
MAX_FRAGMENT = FULL_FRAGMENT + MAX_TOKEN_LENGTH
ON, OFF = 1, 1 << 12  # what an edge adds to the length of a path

_FRAGMENT = np.dtype([("first", "i8"), ("count", "i8"), ("edges", "i4"), ("size", "u2"), ("tokens", "u2")])


class Fragments(NamedTuple):
    """A fragment is a stretch that no edge leaves. Single symbols are edges too, in the last slot."""

    fragments: Array
    edges: Array  # by fragment, then start; see `_unpack`
    credit: Array  # per edge: its share of its candidate's worth, for one occurrence of the fragment
    cost: Array  # per slot: ON or OFF
    worth: Array  # per slot: the corpus's tokens without it less those with it, all else the same
    home_first: Array  # per slot: where its fragments start in `homes`
    homes: Array


class Scratch(NamedTuple):
    paths: Array  # the tokens before and after each position
    cover: Array
    credited_until: Array  # per slot, on the clock in its last entry
    touched: Array  # a count, then the slots whose worth has changed
    is_touched: Array

    @classmethod
    def of(cls, slots: int) -> "Scratch":
        size = MAX_FRAGMENT + 1
        clock, touched = np.zeros(slots + 1, np.int64), np.zeros(slots + 2, np.int32)
        return cls(
            np.zeros(2 * size, np.int32), np.zeros(size, np.int64), clock, touched, np.zeros(slots, np.uint8)
        )


def cut_fragments(layout: Layout, matches: Matches, chosen: Array, workers: Workers) -> Fragments:
    """All edges of the matched candidates, weighed with the `chosen` ones in the vocabulary."""
    slots = len(matches.shorter)
    cost = np.where(np.append(chosen, True), ON, OFF).astype(np.int32)
    found = np.empty(layout.positions, _FRAGMENT)
    tables = matches.longest, matches.shorter, matches.length
    token_length = np.zeros(layout.positions + 1, np.uint16)
    _mark_tokens(
        layout.offsets, *tables, cost, np.zeros(np.diff(layout.offsets).max() + 1, np.int32), token_length
    )
    count = _find(layout.blocks, layout.block_counts, token_length, *tables, np.zeros(slots, np.int32), found)
    fragments = found[:count]
    first = offsets_of(fragments["edges"])
    edges, credit = np.empty(first[-1], np.int64), np.zeros(first[-1], np.int8)
    cuts = np.searchsorted(first, np.linspace(0, first[-1], workers.count + 1))
    nothing = np.zeros(0, np.int64), np.zeros(0, np.int32)

    def build(part: int) -> tuple[Array, Array]:
        graph = Fragments(fragments, edges, credit, cost, np.zeros(slots, np.int64), *nothing)
        uses = np.zeros(slots, np.int64)
        _build(graph, Scratch.of(slots), first, cuts[part], cuts[part + 1], *tables, uses)
        return graph.worth, uses

    worth, uses = map(np.array, zip(*workers.map(build, range(workers.count)), strict=True))
    home_first = offsets_of(uses.sum(axis=0))
    cursors = home_first[:-1] + np.cumsum(uses, axis=0) - uses
    homes = np.empty(home_first[-1], np.int32)
    workers.map(
        lambda i: _index(fragments, edges, cuts[i], cuts[i + 1], cursors[i], homes), range(workers.count)
    )
    return Fragments(fragments, edges, credit, cost, worth.sum(axis=0), home_first, homes)


@inline
def _unpack(edge: int) -> tuple[int, int, int]:
    """An edge's slot, start and end."""
    return edge >> 32, edge >> 16 & 0xFFFF, edge & 0xFFFF


@kernel
def _mark_tokens(
    offsets: Array, longest: Array, shorter: Array, length: Array, cost: Array, remaining: Array, marks: Array
) -> None:
    """In pieces that may need a cut, leave the length of each token in use at its start, and 0 elsewhere."""
    for piece in range(len(offsets) - 1):
        base, size = offsets[piece], offsets[piece + 1] - offsets[piece]
        if size <= FULL_FRAGMENT:
            continue
        remaining[size] = 0
        for at in range(size - 1, -1, -1):
            best, slot = 1, longest[base + at]
            while length[slot]:
                if cost[slot] == ON and remaining[at + length[slot]] < remaining[at + best]:
                    best = length[slot]
                slot = shorter[slot]
            remaining[at], marks[base + at] = remaining[at + best] + 1, best
        end = 0
        for at in range(size):
            if at == end:
                end += marks[base + at]
            else:
                marks[base + at] = 0


@kernel
def _find(
    blocks: Array,
    block_counts: Array,
    token_length: Array,
    longest: Array,
    shorter: Array,
    length: Array,
    depth: Array,
    found: Array,
) -> int:
    """Lists the fragments of two symbols or more, each with its first position in `first`."""
    for prefix_first in range(len(shorter) - 1):
        depth[prefix_first] = depth[shorter[prefix_first]] + 1
    count = 0
    for block in range(len(block_counts)):
        start, reach, edges = blocks[block], 0, 0
        for position in range(blocks[block], blocks[block + 1]):
            slot = np.uint32(longest[np.uint64(position)])
            reach, edges = max(reach, position + length[slot]), edges + depth[slot] + 1
            if reach <= position + 1 or (
                position + 1 - start >= FULL_FRAGMENT and token_length[position + 1]
            ):
                fragment = found[count]
                fragment.first, fragment.count = start, block_counts[block]
                fragment.edges, fragment.size, fragment.tokens = edges, position + 1 - start, 0
                count += position > start
                start, reach, edges = position + 1, 0, 0
    return count


@kernel
def _build(
    graph: Fragments,
    scratch: Scratch,
    first: Array,
    begin: int,
    end: int,
    longest_: Array,
    shorter_: Array,
    length_: Array,
    uses_: Array,
) -> None:
    longest, shorter, length, uses = pointer(longest_), pointer(shorter_), pointer(length_), pointer(uses_)
    single = len(shorter_) - 1
    for index in range(begin, end):
        fragment, at = graph.fragments[index], np.uint64(first[index])
        for start in range(np.int64(fragment.size)):
            slot = longest[fragment.first + start]
            while True:
                stop = start + max(length[slot], 1)
                graph.edges[at] = np.int64(slot) << 32 | start << 16 | stop
                fits = stop <= fragment.size
                at += np.uint64(fits)
                if slot == single:
                    break
                uses[slot] += fits
                slot = shorter[slot]
        fragment.first, fragment.edges = first[index], np.int64(at) - first[index]
        weigh(graph, scratch, index)


@kernel
def _index(fragments: Array, edges: Array, begin: int, end: int, cursor_: Array, homes_: Array) -> None:
    """Lists each slot's fragments in order, once for each edge."""
    cursor, homes = pointer(cursor_), pointer(homes_)
    for index in range(begin, end):
        for edge in range(fragments[index].first, fragments[index].first + fragments[index].edges):
            slot = _unpack(edges[np.uint64(edge)])[0]
            if slot != len(cursor_) - 1:
                homes[cursor[slot]] = index
                cursor[slot] += 1


@subroutine
def weigh(graph: Fragments, scratch: Scratch, index: int) -> int:
    """Segment a fragment afresh and update the worths. Returns the change in the corpus's tokens.

    A worth is exact unless the candidate can occur twice in one fragment, or saves more than 7 tokens there.
    """
    fragment = graph.fragments[index]
    size, count = np.int64(fragment.size), np.int64(fragment.edges)
    edges = advance(pointer(graph.edges), fragment.first)
    credit, cost, worth = (
        advance(pointer(graph.credit), fragment.first),
        pointer(graph.cost),
        pointer(graph.worth),
    )
    before, cover, until = pointer(scratch.paths), pointer(scratch.cover), pointer(scratch.credited_until)
    after = advance(before, MAX_FRAGMENT + 1)
    touched, is_touched = pointer(scratch.touched), pointer(scratch.is_touched)
    clock = until[len(graph.cost)]
    until[len(graph.cost)] = clock + size
    for at in range(size + 1):
        before[at], after[at], cover[at] = at, size - at, 0
    for i in range(count):
        slot, start, end = _unpack(edges[i])
        before[end] = min(before[end], before[start] + cost[slot])
        slot, start, end = _unpack(edges[count - 1 - i])
        after[start] = min(after[start], after[end] + cost[slot])
    tokens = after[0]
    # Byte k of cover[p] counts the edges over p whose best path is k tokens longer than the best of all.
    for i in range(count):
        slot, start, end = _unpack(edges[i])
        mark = np.int64(cost[slot] == ON) << (8 * min(before[start] + cost[slot] + after[end] - tokens, 7))
        cover[start] += mark
        cover[end] -= mark
    for at in range(size):
        cover[at + 1] += cover[at]
    for i in range(count):
        slot, start, end = _unpack(edges[i])
        gain = min(tokens - (before[start] + 1 + after[end]), 127)
        loss = trailing_zeros(cover[start] - 1) >> 3
        share = loss if (gain == 0) & (cost[slot] == ON) & (slot != len(graph.cost) - 1) else 0
        if gain > 0 and until[slot] <= clock + start:  # of overlapping occurrences, only one can be used
            share, until[slot] = gain, clock + end
        if share != credit[i]:
            worth[slot] += (share - credit[i]) * fragment.count
            credit[i] = share
            touched[touched[0] + 1] = slot
            touched[0] += not is_touched[slot]
            is_touched[slot] = 1
    change = (tokens - np.int64(fragment.tokens)) * fragment.count
    fragment.tokens = tokens
    return change
