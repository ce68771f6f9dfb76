"""BPE over the corpus, with a record of each merge, so that any stretch can be merged again from any moment.

The pieces lie end to end, and boundary p lies before symbol p. A merge removes one boundary. Its *time* is
the highest rank merged up to then. That depends only on the token made, since between two boundaries that
still stand, symbols merge as if they were alone. Tokens are known by a hash of their symbols.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.intrinsics import Pointer, pointer, signed
from fewtok.runtime.kernels import expanded, kernel, subroutine
from fewtok.runtime.threads import Workers

_RANK_BITS, _INDEX_BITS, _SLOT_BITS = 27, 12, 24
TOP_RANK = 1 << _RANK_BITS - 1  # ranks lie between 0 and this, with gaps
# Times that no merge has: within a piece that is looked up whole, between two tokens, between two pieces.
LOOKED_UP, NEVER, EDGE = -1, (1 << _RANK_BITS) - 2, (1 << _RANK_BITS) - 1  # NEVER is also no token's rank
MAX_WINDOW = (1 << _INDEX_BITS) - 1  # symbols
TOKEN_COST = 4096  # costs are in fixed point

# A slot of the table holds part of a token's hash above its rank. Two slots hold no token, and have a cost.
_CUT, _TRIAL, _FIRST_SLOT = range(3)  # a boundary that stands; the token whose rank is in question
_EMPTY = NEVER
_RANK_MASK, _SLOT_MASK = (1 << _RANK_BITS) - 1, (1 << _SLOT_BITS) - 1
_RANK_SHIFT = _INDEX_BITS + _SLOT_BITS
_CHECK_BIT = 1 << 35
_SPARE_SLOTS = 4096  # after the last that a hash leads to, so that no probe wraps around
_BASE = np.uint64(0x9E3779B97F4A7C15)

# A window has a row for each of its boundaries. An offer holds a pair's rank, its row and its slot, so that
# the least offer is the next merge. Column `BREAK` is a list of ranks.
POSITION, _FIRST_OFFER, _OFFER, BEFORE, AFTER, _TIME, _MADE, BREAK, ROW = range(9)
_NO_OFFER = EDGE << _RANK_SHIFT


class Traces(NamedTuple):
    """Arrays; inside a kernel, pointers to them."""

    prefixes: Array  # uint64, per boundary: the hash of all symbols before it
    powers: Array  # uint64, of the hash's base
    weights: Array  # float32, per symbol: that of its piece
    times: Array  # int32, per boundary
    made: Array  # int32, per boundary: the slot of the token that removed it, or _CUT
    table: Array  # int64, per slot
    costs: Array  # int32, per slot: what each merge into its token is charged
    shift: int  # turns a hash into a slot
    look_up: bool

    @classmethod
    def of(cls, pieces: Ragged, weights: Array, look_up: bool) -> "Traces":
        """With no vocabulary yet. No piece is longer than `MAX_WINDOW`."""
        prefixes = np.zeros(len(pieces.values) + 1, np.uint64)
        prefixes[1:] = pieces.values
        _hash_prefixes(prefixes)
        powers = np.cumprod(np.append(np.uint64(1), np.full(MAX_WINDOW, _BASE)))
        times, made = np.zeros(len(prefixes), np.int32), np.zeros(len(prefixes), np.int32)
        times[pieces.offsets] = EDGE
        weights = np.repeat(weights.astype(np.float32), pieces.lengths)
        return cls(prefixes, powers, weights, times, made, np.zeros(0, np.int64), made[:0], 0, bool(look_up))


def new_window() -> Array:
    return np.zeros(ROW * (MAX_WINDOW + 2), np.int64)


def hashes_at(traces: Traces, starts: Array, lengths: Array) -> Array:
    starts = starts.astype(np.int64)
    return (traces.prefixes[starts + lengths] - traces.prefixes[starts] * traces.powers[lengths]).view(
        np.int64
    )


def spread_ranks(count: int) -> Array:
    return (1 + np.arange(count)) * (TOP_RANK // (count + 1))


def traced(
    traces: Traces, offsets: Array, tokens: Array, room: int, workers: Workers
) -> tuple[Traces, Array]:
    """Merge all pieces anew, in place, under the tokens with these hashes at `spread_ranks`.

    The new table can take `room` tokens in all, and charges no merge. Also returns the tokens' slots.
    """
    bits = (3 * max(room, len(tokens)) // 2 + 1).bit_length()
    size = _FIRST_SLOT + (1 << bits) + _SPARE_SLOTS
    traces = traces._replace(table=np.full(size, _EMPTY), costs=np.zeros(size, np.int32), shift=64 - bits)
    traces.costs[_CUT] = TOKEN_COST
    slots = np.empty(len(tokens), np.int64)
    _fill_table(traces, np.ascontiguousarray(tokens), spread_ranks(len(tokens)), slots)
    cuts = np.searchsorted(offsets, np.linspace(0, offsets[-1], 4 * workers.count + 1))
    workers.map(
        lambda part: _trace_pieces(traces, new_window(), offsets[part[0] : part[1] + 1]), pairwise(cuts)
    )
    return traces, slots


def usage(traces: Traces) -> tuple[Array, Array]:
    """Per slot, how often its token is merged, and how often the corpus ends up with it."""
    merged, used = np.zeros(len(traces.table)), np.zeros(len(traces.table))
    _count_uses(traces, merged, used)
    return merged, used


def last_merges(tokens: Ragged, workers: Workers) -> Array:
    """For the alphabet and then tokens in rank order: the two that make each of the latter, or -1 twice."""
    starts, lengths = tokens.offsets[:-1], tokens.lengths
    traces, symbols = Traces.of(tokens, np.ones(len(tokens)), False), np.count_nonzero(lengths == 1)
    hashes = hashes_at(traces, starts, lengths)
    traces, slots = traced(traces, tokens.offsets, hashes[symbols:], 0, workers)
    owners = np.repeat(np.arange(len(tokens)), lengths)
    splits = np.flatnonzero(traces.made[:-1] == np.append(np.full(symbols, -1), slots)[owners])
    rows, order = owners[splits], np.argsort(hashes)
    parts = (starts[rows], splits - starts[rows]), (splits, tokens.offsets[rows + 1] - splits)
    pairs = np.full((len(tokens), 2), -1, np.int32)
    for side, part in enumerate(parts):
        pairs[rows, side] = order[np.searchsorted(hashes[order], hashes_at(traces, *part))]
    return pairs[symbols:]


@kernel
def _hash_prefixes(prefixes: Array) -> None:
    for at in range(1, len(prefixes)):
        prefixes[at] = (prefixes[at - 1] + prefixes[at] + np.uint64(1)) * _BASE


@expanded
def pointers(traces: Traces) -> Traces:
    prefixes, powers, weights, times, made, table, costs, shift, look_up = traces
    corpus = pointer(prefixes), pointer(powers), pointer(weights), pointer(times), pointer(made)
    return Traces(*corpus, pointer(table), pointer(costs), shift, look_up)


@expanded
def _hash_of(traces: Traces, start: int, end: int) -> int:
    return signed(traces.prefixes[end] - traces.prefixes[start] * traces.powers[end - start])


@expanded
def _check_of(token: int) -> int:
    return token >> 8 & _CHECK_BIT - 1 | _CHECK_BIT


@expanded
def _slot_of(traces: Traces, token: int) -> int:
    """Where the token with this hash is, or would go."""
    slot, check = _FIRST_SLOT + signed(np.uint64(token) >> np.uint64(traces.shift)), _check_of(token)
    while (traces.table[slot] >> _RANK_BITS != check) & (traces.table[slot] != _EMPTY):
        slot += 1
    return slot


@expanded
def _rank_of(traces: Traces, start: int, end: int) -> int:
    return signed(traces.table[_slot_of(traces, _hash_of(traces, start, end))]) & _RANK_MASK


@subroutine
def set_rank(traces: Traces, token: int, rank: int) -> None:
    traces.table[_slot_of(traces, token)] = _check_of(token) << _RANK_BITS | rank


@expanded
def _offer(traces: Traces, start: int, end: int, row: int, token: int, rank: int) -> int:
    pair = _hash_of(traces, start, end)
    slot = _slot_of(traces, pair)
    offer = (traces.table[slot] & _RANK_MASK) << _RANK_SHIFT | slot
    return (rank << _RANK_SHIFT | _TRIAL if pair == token else offer) | row << _SLOT_BITS


@subroutine
def open_window(
    traces: Traces, window: Pointer, start: int, end: int, time: int, token: int
) -> tuple[int, int]:
    """Load the tokens between two boundaries that stand to the end, as they are just before `time`.

    Returns their number, and what the recorded merges from then on leave them costing.
    """
    size, cost, own = signed(0), signed(TOKEN_COST), _slot_of(traces, token)
    for at in range(start, end):
        window[ROW * size + POSITION] = at
        size += traces.times[at] >= time
    window[ROW * size + POSITION] = end
    for row in range(1, size):
        pair = window[ROW * (row - 1) + POSITION], window[ROW * (row + 1) + POSITION]
        window[ROW * row + _FIRST_OFFER] = _offer(traces, pair[0], pair[1], row, token, NEVER)
        made = traces.made[window[ROW * row + POSITION]]
        cost += traces.costs[made] * (made != own)
    return size, cost


@expanded
def _start(window: Pointer, size: int, rank: int) -> None:
    for row in range(size + 1):
        offer = window[ROW * row + _FIRST_OFFER]
        trial = rank << _RANK_SHIFT | row << _SLOT_BITS | _TRIAL
        window[ROW * row + _OFFER] = trial if offer & _SLOT_MASK == _TRIAL else offer
        window[ROW * row + BEFORE], window[ROW * row + AFTER] = row - 1, row + 1
        window[ROW * row + _TIME], window[ROW * row + _MADE] = NEVER, _CUT


@expanded
def _least_offer(window: Pointer, size: int) -> int:
    least = signed(_NO_OFFER)
    for row in range(1, size):
        least = min(least, window[ROW * row + _OFFER])
    return least


@expanded
def _join(traces: Traces, window: Pointer, size: int, row: int, token: int, rank: int) -> None:
    before, after = window[ROW * row + BEFORE], window[ROW * row + AFTER]
    window[ROW * before + AFTER], window[ROW * after + BEFORE] = after, before
    window[ROW * row + _OFFER] = _NO_OFFER
    # At the window's ends the offers are made too, and never read: no branches.
    first = window[ROW * max(window[ROW * before + BEFORE], 0) + POSITION]
    last = window[ROW * min(window[ROW * after + AFTER], size) + POSITION]
    start, end = window[ROW * before + POSITION], window[ROW * after + POSITION]
    window[ROW * before + _OFFER] = _offer(traces, first, end, before, token, rank)
    window[ROW * after + _OFFER] = _offer(traces, start, last, after, token, rank)


@subroutine
def merge(traces: Traces, window: Pointer, size: int, token: int, rank: int) -> tuple[int, int]:
    """Merge an open window to the end, with `token` at `rank`. Returns its cost and the last time."""
    _start(window, size, rank)
    cost, time = size * TOKEN_COST, signed(0)
    while True:
        offer = _least_offer(window, size)
        if offer >= NEVER << _RANK_SHIFT:
            return cost, time
        row, slot, time = (
            offer >> _SLOT_BITS & MAX_WINDOW,
            offer & _SLOT_MASK,
            max(time, offer >> _RANK_SHIFT),
        )
        window[ROW * row + _TIME], window[ROW * row + _MADE] = time, slot
        cost += traces.costs[slot] - TOKEN_COST
        _join(traces, window, size, row, token, rank)


@subroutine
def list_breaks(traces: Traces, window: Pointer, size: int, token: int, until: int) -> tuple[int, int]:
    """Merge an open window without `token`, and list the ranks between which its rank makes no difference.

    It would be merged before the first merge of a higher rank while its parts are neighbours. To wait for a
    merge changes nothing unless that takes one of its parts, or unless it would have gone on to join a
    neighbour. Past the time `until`, the merging ends once its parts are neighbours nowhere.
    Returns the window's cost, if it was merged to the end, and the number of breaks.
    """
    _start(window, size, NEVER)
    cost, breaks, highest, listed = size * TOKEN_COST, signed(0), signed(0), signed(0)
    while True:
        offer = _least_offer(window, size)
        rank, row = min(offer >> _RANK_SHIFT, NEVER), offer >> _SLOT_BITS & MAX_WINDOW
        pairs = pair = signed(0)
        for other in range(1, size):
            is_pair = window[ROW * other + _OFFER] & _SLOT_MASK == _TRIAL
            pairs, pair = pairs + is_pair, other if is_pair else pair
        if pairs:
            highest = max(highest, rank)
            if highest > listed and (pairs > 1 or _cannot_wait(traces, window, size, pair, row, rank)):
                listed = window[ROW * breaks + BREAK] = highest
                breaks += 1
        if rank == NEVER or (rank > until and not pairs):
            return cost, breaks
        cost += traces.costs[offer & _SLOT_MASK] - TOKEN_COST
        _join(traces, window, size, row, token, NEVER)


@expanded
def _cannot_wait(traces: Traces, window: Pointer, size: int, pair: int, row: int, rank: int) -> bool:
    before, after = window[ROW * pair + BEFORE], window[ROW * pair + AFTER]
    if rank == NEVER or before == row or after == row:
        return True
    start, end = window[ROW * before + POSITION], window[ROW * after + POSITION]
    if before and _rank_of(traces, window[ROW * window[ROW * before + BEFORE] + POSITION], end) <= rank:
        return True
    return (
        after < size and _rank_of(traces, start, window[ROW * window[ROW * after + AFTER] + POSITION]) <= rank
    )


@subroutine
def record(traces: Traces, window: Pointer, size: int, token: int) -> None:
    """Keep what `merge` did. The table holds `token` by now, if that was merged."""
    own = _slot_of(traces, token)
    for row in range(1, size):
        at, made = window[ROW * row + POSITION], window[ROW * row + _MADE]
        traces.times[at], traces.made[at] = window[ROW * row + _TIME], own if made == _TRIAL else made


@subroutine
def trace_piece(traces: Traces, window: Pointer, start: int, end: int) -> None:
    if traces.look_up and _rank_of(traces, start, end) != NEVER:
        for at in range(start + 1, end):
            traces.times[at] = LOOKED_UP
    else:
        no_token = signed(0)
        size, _ = open_window(traces, window, start, end, signed(LOOKED_UP), no_token)
        merge(traces, window, size, no_token, signed(NEVER))
        record(traces, window, size, no_token)


@kernel
def _fill_table(arrays: Traces, tokens: Array, ranks: Array, slots: Array) -> None:
    traces = pointers(arrays)
    for row in range(len(tokens)):
        set_rank(traces, tokens[row], signed(ranks[row]))
        slots[row] = _slot_of(traces, tokens[row])


@kernel
def _trace_pieces(arrays: Traces, window: Array, offsets: Array) -> None:
    traces = pointers(arrays)
    for piece in range(len(offsets) - 1):
        trace_piece(traces, pointer(window), offsets[piece], offsets[piece + 1])


@kernel
def _count_uses(arrays: Traces, merged: Array, used: Array) -> None:
    traces, start = pointers(arrays), 0
    for at in range(1, len(arrays.times)):
        if traces.times[at] >= NEVER:
            used[_slot_of(traces, _hash_of(traces, start, at))] += traces.weights[start]
            start = at
        elif traces.times[at] != LOOKED_UP:
            merged[traces.made[at]] += traces.weights[start]
