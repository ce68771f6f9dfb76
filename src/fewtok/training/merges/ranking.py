"""Ranking pairs by a score that can rise as well as fall.

Every pair is queued under a key that is at least its score, and a key is corrected when it comes to the top.
A new pair sleeps under a ceiling that no change to its tokens can break. Most never reach the top and cost
nothing more. One that does wakes: it gets its true score, and is listed under its two tokens. A merge changes
the count and the quality of two old tokens only, so only their waking pairs can need a higher key.

Qualities are summed in fixed point, so a token's mean does not depend on the merges that led to it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fewtok.counts.quality_scores import EPSILON
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import pointer, prefetch, signed
from fewtok.runtime.kernels import expanded, kernel, subroutine
from fewtok.training.merges.kernels import AHEAD, NONE, State, bar_if_too_long, join, outranks

ONE = 1 << 20  # a quality of 1, a level of 1, or a cosine of 1
COUNT, PMI, RATIO = range(3)
WANTS_ROOM, WANTS_VECTORS = -2, -3

# `quality` is summed over the token's occurrences; `waking` is the first of its waking pairs.
RATING = np.dtype([("count", "i8"), ("quality", "i8"), ("waking", "i8")], align=True)
# `at` is the pair's place in the queue. `after_left` follows it among the waking pairs of its left token.
# `affinity` is 0 while it sleeps.
RANK = np.dtype([("affinity", "f8"), ("at", "i4"), ("after_left", "i4"), ("after_right", "i4")], align=True)
ENTRY = np.dtype([("score", "f8"), ("order", "i8"), ("pair", "i8")], align=True)
# `ceiling` is the most that quality and affinity multiply a score by; `total` the tokens in the corpus.
RULES = np.dtype(
    [(name, "f8") for name in ("alpha", "strength", "ceiling")]
    + [(name, "i8") for name in ("association", "min_count", "geometric", "alphabet_size")]
    + [(name, "i8") for name in ("total", "ranked", "queued", "embedded")],
    align=True,
)


class Ranking(NamedTuple):
    levels: Array  # int64: the sum of the levels before each site
    ratings: Array
    ranks: Array
    queue: Array
    vectors: Array  # float32 [tokens, dimensions], of unit length or zero
    rules: Array  # one record
    longest: Array  # see `bar_if_too_long`


@expanded
def _quality(levels: Array, start: int, length: int, geometric: int) -> int:
    mean = (levels[start + length] - levels[start]) / (length * ONE)
    return int((math.exp(mean) if geometric else mean) * ONE + 0.5)


@kernel
def rate_symbols(state: State, ranking: Ranking, symbol_levels: Array, first: int, last: int) -> None:
    """Sum the levels of the sites from `first` to `last`, and rate the symbols that stand there."""
    sites, levels, ratings, rules = state.sites, ranking.levels, ranking.ratings, ranking.rules[0]
    for site in range(first, last):
        levels[site + 1] = levels[site]
        token, piece = sites[site].token, sites[site].piece
        if token != NONE:
            levels[site + 1] += math.floor(np.float64(symbol_levels[site - piece - 1]) * ONE + 0.5)
            ratings[token].count += state.weights[piece]
            ratings[token].quality += state.weights[piece] * _quality(levels, site, 1, rules.geometric)
            rules.total += state.weights[piece]


@subroutine
def _score(pairs: Array, ratings: Array, ranks: Array, rules: Any, pair: int) -> float:
    """A waking pair's score, or a sleeping one's ceiling."""
    count = float(pairs[pair].count)
    if ranks[pair].affinity == 0:
        if rules.association == RATIO:
            return rules.ceiling
        return count * rules.ceiling * (math.log(rules.total) if rules.association == PMI else 1.0)
    left, right = ratings[pairs[pair].left], ratings[pairs[pair].right]
    association, chance = count, float(left.count) * float(right.count)
    if rules.association == PMI:
        association = count * max(math.log(count * rules.total / chance), EPSILON)
    elif rules.association == RATIO:
        association = count / (chance + EPSILON)
    quality = (left.quality / left.count + right.quality / right.count) / (2 * ONE)
    return association * (quality + EPSILON) ** rules.alpha * ranks[pair].affinity


@subroutine
def _settle(queue: Array, ranks: Array, size: int, hole: int, score: float, order: int, pair: int) -> None:
    """Put an entry into the heap, in place of the one at `hole`."""
    at = hole
    while at > 0 and outranks(score, order, queue[(at - 1) >> 1]):
        queue[at] = queue[(at - 1) >> 1]
        ranks[queue[at].pair].at = at
        at = (at - 1) >> 1
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and outranks(queue[child + 1].score, queue[child + 1].order, queue[child]):
            child += 1
        if outranks(score, order, queue[child]):
            break
        queue[at] = queue[child]
        ranks[queue[at].pair].at = at
        at = child
    queue[at].score, queue[at].order, queue[at].pair = score, order, pair
    ranks[pair].at = at


@expanded
def _enqueue(queue: Array, ranks: Array, rules: Any, score: float, order: int, pair: int) -> None:
    rules.queued += 1
    _settle(queue, ranks, rules.queued, rules.queued - 1, score, order, pair)


@expanded
def _drop_top(queue: Array, ranks: Array, rules: Any) -> None:
    rules.queued -= 1
    last = queue[rules.queued]
    _settle(queue, ranks, rules.queued, signed(0), last.score, last.order, last.pair)


@expanded
def _wake(ranking: Ranking, pair: int, left: int, right: int) -> None:
    _, ratings, ranks, _, vectors, rules, _ = ranking
    cosine = 0.0
    for axis in range(vectors.shape[1]):
        cosine += np.float64(vectors[left, axis]) * vectors[right, axis]
    ranks[pair].affinity = math.exp(rules[0].strength * math.floor(cosine * ONE + 0.5) / ONE)
    ranks[pair].after_left, ratings[left].waking = ratings[left].waking, pair
    if right != left:
        ranks[pair].after_right, ratings[right].waking = ratings[right].waking, pair


@subroutine
def _best_pair(state: State, ranking: Ranking) -> int:
    """Bring the best pair to the top of the queue. A negative result says why that cannot be done."""
    pairs, ratings, ranks, queue = state.pairs, ranking.ratings, ranking.ranks, ranking.queue
    rules, made = ranking.rules[0], state.tally[0].pairs
    if made > len(ranks):
        return WANTS_ROOM
    for new in range(rules.ranked, made):
        if pairs[new].count >= rules.min_count:
            ranks[new].affinity = 0
            order = np.int64(pairs[new].left) << 32 | pairs[new].right
            _enqueue(queue, ranks, rules, _score(pairs, ratings, ranks, rules, new), order, new)
    rules.ranked = made

    while rules.queued:
        pair = queue[0].pair
        if pairs[pair].count < rules.min_count:
            _drop_top(queue, ranks, rules)
            continue
        score = _score(pairs, ratings, ranks, rules, pair)
        if score < queue[0].score:
            _settle(queue, ranks, rules.queued, signed(0), score, queue[0].order, pair)
        elif ranks[pair].affinity:
            return pair
        elif bar_if_too_long(state, pair, ranking.longest):
            continue
        elif max(pairs[pair].left, pairs[pair].right) >= rules.embedded:
            return WANTS_VECTORS
        else:
            _wake(ranking, pair, pairs[pair].left, pairs[pair].right)
    return NONE


@subroutine
def _raise_keys(pairs: Array, ranking: Ranking, token: int) -> int:
    """Rescore a token's waking pairs, and unlist those that have grown too rare. Returns how many it saw."""
    ratings, ranks, queue, rules = ranking.ratings, ranking.ranks, ranking.queue, ranking.rules[0]
    pair, kept, seen = ratings[token].waking, signed(NONE), 0
    while pair != NONE:
        on_left = pairs[pair].left == token
        following = signed(ranks[pair].after_left if on_left else ranks[pair].after_right)
        if pairs[pair].count >= rules.min_count:
            at, score = signed(ranks[pair].at), _score(pairs, ratings, ranks, rules, pair)
            if score > queue[at].score:
                _settle(queue, ranks, rules.queued, at, score, queue[at].order, pair)
            if on_left:
                ranks[pair].after_left = kept
            else:
                ranks[pair].after_right = kept
            kept = pair
        pair = following
        seen += 1
    ratings[token].waking = kept
    return seen


@kernel
def merge(state: State, ranking: Ranking, pair: int) -> int:
    """Merge one pair, for which the caller has made room. Returns the work that it took."""
    pairs, levels, ratings, rules = state.pairs, ranking.levels, ranking.ratings, ranking.rules[0]
    left, right = signed(pairs[pair].left), signed(pairs[pair].right)
    token = rules.alphabet_size + state.tally[0].merges
    merged = join(state, pair, token)

    reach, length = state.tokens[left].length, state.tokens[token].length
    count = of_left = of_right = of_both = 0
    places = state.lists[pairs[pair].start : pairs[pair].start + merged]
    for index in range(merged):
        prefetch(pointer(levels), places[min(index + AHEAD, merged - 1)])
        place = places[index]
        weight = state.weights[state.sites[place].piece]
        count += weight
        of_left += weight * _quality(levels, place, reach, rules.geometric)
        of_right += weight * _quality(levels, place + reach, length - reach, rules.geometric)
        of_both += weight * _quality(levels, place, length, rules.geometric)
    ratings[token].count, ratings[token].quality = count, of_both
    ratings[left].count -= count
    ratings[left].quality -= of_left
    ratings[right].count -= count
    ratings[right].quality -= of_right
    rules.total -= count
    return pairs[pair].size + _raise_keys(pairs, ranking, left) + _raise_keys(pairs, ranking, right)


@kernel
def merge_best(state: State, ranking: Ranking, until: int, effort: int) -> int:
    """Merge the best pairs until there are `until` merges, or about `effort` is spent.

    Returns the room that the next merge needs, NONE if none is to come, or what the ranking wants.
    """
    used = state.tally[0]
    while used.merges < until:
        pair = _best_pair(state, ranking)
        if pair < 0:
            return pair
        room = 2 * state.pairs[pair].size
        if effort <= 0 or used.listed + room > len(state.lists) or used.pairs + room > len(state.pairs):
            return room
        effort -= merge(state, ranking, pair) + 16
    return NONE


@kernel
def find_leaders(state: State, ranking: Ranking, leaders: Array) -> int:
    """Fill `leaders` with the best entries. Returns how many there are, or what the ranking wants."""
    queue, ranks, rules = ranking.queue, ranking.ranks, ranking.rules[0]
    found = pair = 0
    while found < len(leaders):
        pair = _best_pair(state, ranking)
        if pair < 0:
            break
        leaders[found] = queue[0]
        found += 1
        _drop_top(queue, ranks, rules)
    for leader in leaders[:found]:
        _enqueue(queue, ranks, rules, leader.score, leader.order, leader.pair)
    return pair if pair < NONE else found
