"""The merge loop. Its work is proportional to the occurrences it merges, never to the length of a piece.

The pieces lie end to end as sites, with a gap site between them. A token occupies the site of its first
symbol. A pair can only come to exist when the later of its two tokens is made, so all of its sites are
listed at once, in order, and afterwards the list only goes stale. That needs no hash table.
"""

from typing import Any, NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import pointer, prefetch
from fewtok.runtime.kernels import inline, kernel

NONE = -1
AHEAD = 16  # sites that are fetched before they are needed

# `pair` is the one that starts here, `back` the site of the token before, `token` NONE in a gap.
SITE = np.dtype([("token", "i4"), ("pair", "i4"), ("back", "i4"), ("piece", "i4")], align=True)
# The pair's sites are `lists[start : start + size]`.
PAIR = np.dtype(
    [("count", "i8"), ("start", "i8"), ("size", "i4"), ("left", "i4"), ("right", "i4")], align=True
)
# `order` breaks ties: the lowest left token, then the lowest right one.
ENTRY = np.dtype([("score", "i8"), ("order", "i8"), ("pair", "i8")], align=True)
# `with_left` and `with_right` are the newest pairs that have this token on that side.
TOKEN = np.dtype([("length", "i8"), ("with_left", "i4"), ("with_right", "i4")], align=True)
MERGE = np.dtype([("left", "i4"), ("right", "i4"), ("saved", "i8")], align=True)
TALLY = np.dtype(
    [(name, "i8") for name in ("pairs", "listed", "queued", "merges", "max_length", "min_count")], align=True
)


class State(NamedTuple):
    sites: Array
    weights: Array  # how often each piece occurs
    tokens: Array
    merges: Array
    pairs: Array
    lists: Array
    heap: Array
    tally: Array  # one record: how much of each array is in use, and the options


@inline
def outranks(score: float, order: int, entry: Any) -> bool:
    return score > entry.score or (score == entry.score and order < entry.order)


@inline
def _put(heap: Array, at: int, score: int, order: int, pair: int) -> None:
    heap[at].score, heap[at].order, heap[at].pair = score, order, pair


@kernel
def _push(heap: Array, at: int, score: int, order: int, pair: int) -> None:
    """Add an entry to a heap of `at` entries."""
    while at > 0 and outranks(score, order, heap[(at - 1) >> 1]):
        heap[at] = heap[(at - 1) >> 1]
        at = (at - 1) >> 1
    _put(heap, at, score, order, pair)


@kernel
def _replace_top(heap: Array, size: int, score: int, order: int, pair: int) -> None:
    at, child = 0, 1
    while child < size:
        if child + 1 < size and outranks(heap[child + 1].score, heap[child + 1].order, heap[child]):
            child += 1
        if outranks(score, order, heap[child]):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    _put(heap, at, score, order, pair)


@kernel
def _best_pair(pairs: Array, heap: Array, tally: Array) -> int:
    """Bring the best pair to the top of the heap, where stale counts, all too high, are corrected."""
    used = tally[0]
    while used.queued:
        pair = heap[0].pair
        if pairs[pair].count < used.min_count:
            used.queued -= 1
            last = heap[used.queued]
            _replace_top(heap, used.queued, last.score, last.order, last.pair)
        elif pairs[pair].count < heap[0].score:
            _replace_top(heap, used.queued, pairs[pair].count, heap[0].order, pair)
        else:
            return pair
    return NONE


@kernel
def add_pairs(state: State, token: int, places: Array, both_sides: bool) -> None:
    """Count, list and queue the pairs that start at `places`, the ascending sites of a new token.

    With `both_sides`, so are the pairs that end there. The caller makes room in the arrays.
    """
    sites, weights, tokens, _, pairs, lists, heap, tally = state
    used = tally[0]
    first = end = used.pairs
    length = tokens[token].length
    for place in places:
        weight = weights[sites[place].piece]
        for side in range(1 + both_sides):
            start = sites[place].back if side else place
            other = sites[start if side else place + length].token
            if other == NONE or (side and other == token) or length + tokens[other].length > used.max_length:
                continue
            left, right = (other, np.int32(token)) if side else (np.int32(token), other)
            pair = tokens[other].with_left if side else tokens[other].with_right
            if pair < first:
                pair = np.int32(end)
                end += 1
                if side:
                    tokens[other].with_left = pair
                else:
                    tokens[other].with_right = pair
                pairs[pair].left, pairs[pair].right, pairs[pair].count, pairs[pair].size = left, right, 0, 0
            sites[start].pair = pair
            pairs[pair].count += weight
            pairs[pair].size += 1
    used.pairs = end

    for new in range(first, end):
        pairs[new].start = used.listed
        used.listed += pairs[new].size
        pairs[new].size = 0
        if pairs[new].count >= used.min_count:
            order = np.int64(pairs[new].left) << 32 | pairs[new].right
            _push(heap, used.queued, pairs[new].count, order, new)
            used.queued += 1

    for place in places:
        for side in range(1 + both_sides):
            start = sites[place].back if side else place
            pair = sites[start].pair
            if pair >= first and not (side and sites[start].token == token):
                lists[pairs[pair].start + pairs[pair].size] = start
                pairs[pair].size += 1


@inline
def _forget_pair(sites: Array, pairs: Array, site: int, weight: int) -> None:
    if sites[site].pair != NONE:
        pairs[sites[site].pair].count -= weight
        sites[site].pair = NONE


@kernel
def join(state: State, pair: int, token: int) -> int:
    """Make `token` of a pair. Returns how often; those sites then lead the pair's list."""
    sites, weights, tokens, merges, pairs, lists, _, tally = state
    places = lists[pairs[pair].start : pairs[pair].start + pairs[pair].size]
    left, right = pairs[pair].left, pairs[pair].right
    reach = tokens[left].length
    length = tokens[token].length = reach + tokens[right].length
    merged = saved = 0
    # From left to right, as an encoder merges: `aaa` becomes `aa a`.
    for index in range(len(places)):
        prefetch(pointer(sites), places[min(index + AHEAD, len(places) - 1)])
        place = places[index]
        if sites[place].pair == pair:
            weight = weights[sites[place].piece]
            _forget_pair(sites, pairs, sites[place].back, weight)
            _forget_pair(sites, pairs, place, weight)
            _forget_pair(sites, pairs, place + reach, weight)
            sites[place].token = token
            sites[place + length].back = place
            places[merged] = place
            merged += 1
            saved += weight
    merge = merges[tally[0].merges]
    merge.left, merge.right, merge.saved = left, right, saved
    tally[0].merges += 1
    add_pairs(state, token, places[:merged], merged > 0)
    return merged


@inline
def bar_if_too_long(state: State, pair: int, longest: Array) -> bool:
    """`longest`, unless it is empty, is the most symbols of a token at each position of the pieces."""
    entry = state.pairs[pair]
    site = state.lists[entry.start]
    length = state.tokens[entry.left].length + state.tokens[entry.right].length
    is_too_long = len(longest) > 0 and longest[site - state.sites[site].piece - 1] < length
    if is_too_long:
        entry.count = 0  # counts only fall, so it is never merged
    return is_too_long


@kernel
def merge_some(state: State, alphabet_size: int, effort: int, longest: Array) -> int:
    """Merge until about `effort` sites are visited, or the next merge might overflow an array.

    Returns how many new pairs and list entries the next merge can make at most; NONE if none is to come.
    """
    _, _, _, merges, pairs, lists, heap, tally = state
    used = tally[0]
    while used.merges < len(merges):
        pair = _best_pair(pairs, heap, tally)
        if pair == NONE:
            break
        if bar_if_too_long(state, pair, longest):
            continue
        room = 2 * pairs[pair].size
        if effort <= 0 or used.listed + room > len(lists) or used.pairs + room > len(pairs):
            return room
        effort -= pairs[pair].size + 16
        join(state, pair, alphabet_size + used.merges)
    return NONE
