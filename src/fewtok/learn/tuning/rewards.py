"""What a merge is rewarded for."""

import math

import numpy as np

from fewtok.learn.tuning.problem import MergeProblem
from fewtok.runtime.arrays import Array
from fewtok.training.merges import Candidates, Merger

_RATE = 0.01  # of the moving averages
_MAX_DEVIATIONS = 5


class Rewards:
    """The raw rewards of merging a pair into a token, in the order of `names`.

    All tasks have the token's `quality`, the pair's `pmi`, and `brevity`, its negated length. Labels add
    `information`: how far the classes of its occurrences diverge from the corpus's. An affinity adds
    `coherence`, the cosine of the pair, and `compression`, log(1 + count) / length.
    """

    def __init__(self, task: MergeProblem) -> None:
        rated = task.rated
        self.names = ["quality", "pmi", "brevity"]
        self._classes = None
        if rated.labels is not None:
            self._classes = np.unique(rated.labels, return_inverse=True)[1]
            symbols = np.bincount(self._classes, rated.counts * rated.pieces.lengths)
            self._shares = (symbols + 1) / (symbols + 1).sum()
            self.names.append("information")
        self._strength = task.affinity.strength if task.affinity else 0
        if self._strength:
            self.names += ["coherence", "compression"]

    def of(self, merger: Merger, candidates: Candidates, choice: int) -> Array:
        pair, _, left, right, count = (column[choice].item() for column in candidates)
        rows, qualities = merger.occurrences(pair)
        weights, length = merger.rated.counts[rows], int(merger.lengths(left) + merger.lengths(right))
        chance = float(merger.counts(left)) * float(merger.counts(right)) / merger.total
        raw = [(weights * qualities).sum() / count, math.log(count / chance), -length]
        if self._classes is not None:
            seen = np.bincount(self._classes[rows], weights, len(self._shares))
            shares = (seen + len(seen) * self._shares) / (count + len(seen))
            raw.append((shares * np.log(shares / self._shares)).sum())
        if self._strength:
            raw += [math.log(merger.affinities(pair)) / self._strength, math.log1p(count) / length]
        return np.array(raw)


class MovingScale:
    """Standardises each reward by the moving mean and variance of those before it."""

    def __init__(self, size: int) -> None:
        self._mean, self._variance, self._seen = np.zeros(size), np.zeros(size), 0

    def __call__(self, raw: Array) -> Array:
        step = raw - self._mean
        scaled = standardised(step, np.sqrt(self._variance))
        self._seen += 1
        rate = max(_RATE, 1 / self._seen)  # a plain mean at first, which needs no starting value
        self._mean += rate * step
        self._variance = (1 - rate) * (self._variance + rate * step**2)
        return scaled


def standardised(offsets: Array, spread: Array) -> Array:
    """Offsets from a mean, in deviations; 0 for a reward that does not vary."""
    return (offsets / np.where(spread > 1e-9, spread, np.inf)).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)
