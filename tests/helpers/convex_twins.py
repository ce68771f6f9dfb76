"""Slow, obvious statements of what the convex trainer and the checker compute."""

import math
import random
from collections import defaultdict
from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import coo_array

from fewtok.certificate import PRICE_SCALE
from fewtok.counts import Counts


def random_counts(seed, pieces=8, letters=3, longest=7, most=30, alphabet_size=256):
    rng = random.Random(seed)
    symbols = rng.sample(range(alphabet_size), letters)
    words = (tuple(rng.choices(symbols, k=rng.randint(1, longest))) for _ in range(pieces))
    return Counts.from_mapping({word: rng.randint(1, most) for word in words}, alphabet_size)


def rows(ragged):
    return [tuple(ragged[row].tolist()) for row in range(len(ragged))]


def occurrences(symbols, offsets, counts, max_length):
    """Every (substring, position, count), for substrings of two symbols or more."""
    symbols = symbols.tolist()
    for start, end, count in zip(offsets[:-1].tolist(), offsets[1:].tolist(), counts.tolist(), strict=True):
        for position in range(start, end):
            for stop in range(position + 2, min(position + max_length, end) + 1):
                yield tuple(symbols[position:stop]), position, count


def edges_of(counts, max_length):
    return list(occurrences(counts.pieces.values, counts.pieces.offsets, counts.counts, max_length))


def excesses(edges, prices):
    excess = defaultdict(int)
    for token, position, count in edges:
        excess[token] += count * max(0, sum(prices[position : position + len(token)]) - 1)
    return excess


def exact_bound(counts, prices):
    values = [Fraction(value, PRICE_SCALE) for value in prices.values.tolist()]
    weights = np.repeat(counts.counts, counts.pieces.lengths).tolist()
    slot = Fraction(prices.slot_price, PRICE_SCALE)
    loss = sum(max(0, e - slot) for e in excesses(edges_of(counts, prices.max_length), values).values())
    total = sum(weight * value for weight, value in zip(weights, values, strict=True))
    return max(0, math.ceil(total - prices.slots * slot - loss))


def fewest_tokens(counts, vocabulary):
    longest, total = max(map(len, vocabulary), default=1), 0
    for piece, count in zip(rows(counts.pieces), counts.counts.tolist(), strict=True):
        best = [0]
        for end in range(1, len(piece) + 1):
            starts = [s for s in range(max(0, end - longest), end - 1) if piece[s:end] in vocabulary]
            best.append(1 + min(best[start] for start in [end - 1, *starts]))
        total += count * best[-1]
    return total


def brute_force(counts, slots, max_length):
    candidates = sorted({token for token, _, _ in edges_of(counts, max_length)})
    choices = combinations(candidates, min(slots, len(candidates)))
    return min(fewest_tokens(counts, set(choice)) for choice in choices)


def relaxed_optimum(counts, slots, max_length):
    """The linear program, solved by HiGHS. Columns: single symbols, then edges, then candidates."""
    edges, positions = edges_of(counts, max_length), len(counts.pieces.values)
    first_share = positions + len(edges)
    share = {token: first_share + i for i, token in enumerate({token: None for token, _, _ in edges})}
    columns = first_share + len(share)
    cover = [(position, position, 1) for position in range(positions)]
    caps = [(len(edges), column, 1) for column in share.values()]
    for index, (token, position, _) in enumerate(edges):
        cover += [(position + step, positions + index, 1) for step in range(len(token))]
        caps += [(index, positions + index, 1), (index, share[token], -1)]

    def matrix(entries, height):
        row, column, value = zip(*entries, strict=True)
        return coo_array((value, (row, column)), shape=(height, columns))

    cost = [*np.repeat(counts.counts, counts.pieces.lengths), *(n for _, _, n in edges), *[0] * len(share)]
    limits, once = [0] * len(edges) + [slots], np.ones(positions)
    result = linprog(cost, matrix(caps, len(limits)), limits, matrix(cover, positions), once, (0, 1), "highs")
    assert result.success
    return result.fun
