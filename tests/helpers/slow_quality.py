"""Quality-aware merging as it is defined: rate every token and score every pair afresh, merge the best."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
from slow_merges import merge

from fewtok.counts.quality_scores import Rated
from fewtok.runtime.arrays import Ragged, offsets_of

ONE = 2**20


def rated_of(rows, alphabet_size, mean="arithmetic"):
    """From rows of (symbols, qualities, count)."""
    values = np.array([s for symbols, _, _ in rows for s in symbols], np.min_scalar_type(alphabet_size - 1))
    qualities = np.array([[q for _, row, _ in rows for q in row]], np.float32)
    pieces = Ragged(values, offsets_of(np.array([len(symbols) for symbols, _, _ in rows], np.int64)))
    counts = np.array([n for _, _, n in rows], np.int64)
    with np.errstate(divide="ignore"):
        terms = np.log(qualities) if mean == "geometric" else qualities
    return Rated(pieces, counts, alphabet_size, terms, ("given",), (1.0,), mean)


def fixed(number):
    return math.floor(number * ONE + 0.5)


class SlowMerger:
    def __init__(self, rated, score, max_length=None, affinity=None):
        self.rated, self.score, self.max_length, self.affinity = rated, score, max_length, affinity
        self.tokens = [(symbol,) for symbol in range(rated.alphabet_size)]
        self.rows = [rated.pieces[row].tolist() for row in range(len(rated))]
        self.levels = [fixed(level) for level in rated.levels(score.weights).tolist()]

    def ranked(self):
        """(pair, score), the best first."""
        counts, qualities, pairs, at = Counter(), Counter(), Counter(), 0
        for ids, n in zip(self.rows, self.rated.counts.tolist(), strict=True):
            for token in ids:
                length = len(self.tokens[token])
                mean = sum(self.levels[at : at + length]) / (length * ONE)
                counts[token] += n
                qualities[token] += n * fixed(math.exp(mean) if self.rated.mean == "geometric" else mean)
                at += length
            for pair in pairwise(ids):
                pairs[pair] += n

        scores, total = {}, counts.total()
        for (a, b), f in pairs.items():
            if f >= self.score.min_count and len(self.tokens[a] + self.tokens[b]) <= (self.max_length or 1e9):
                association = {
                    "count": f,
                    "pmi": f * max(math.log(f * total / (counts[a] * counts[b])), 1e-8),
                    "ratio": f / (counts[a] * counts[b] + 1e-8),
                }[self.score.association]
                quality = (qualities[a] / counts[a] + qualities[b] / counts[b]) / 2 / ONE
                scores[a, b] = association * (quality + 1e-8) ** self.score.alpha * self.psi(a, b)
        return sorted(scores.items(), key=lambda item: (-item[1], item[0]))

    def psi(self, a, b):
        if self.affinity is None:
            return 1
        u, v = (self.affinity.vector(self.tokens[token]) for token in (a, b))
        u, v = ((w / (np.linalg.norm(w) or 1)).astype(np.float32).astype(float) for w in (u, v))
        return math.exp(self.affinity.strength * fixed(u @ v) / ONE)

    def merge(self, pair):
        self.rows = [merge(ids, pair, len(self.tokens)) for ids in self.rows]
        self.tokens.append(self.tokens[pair[0]] + self.tokens[pair[1]])

    def train(self, slots):
        pairs = []
        while len(pairs) < slots and (ranked := self.ranked()):
            pairs.append(ranked[0][0])
            self.merge(pairs[-1])
        return pairs
