"""Building a vocabulary as a Gymnasium environment: its observations, actions and rewards."""

import math
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np

from fewtok.counts.quality_scores import Affinity, Rated
from fewtok.runtime.arrays import Array, offsets_of
from fewtok.training.merges import Candidates, Merger, Score

_BLOCK = 1024  # symbols; a longer document is sampled in stretches of about this length

CANDIDATES = 50
FEATURES = 6  # of each candidate: its score, its tokens' qualities and lengths, and its count
SUMMARY = 26  # numbers about the vocabulary, which stand before the candidates'
OBSERVATION = SUMMARY + CANDIDATES * FEATURES
LIMIT = 8.0  # observations are clipped to this, either way
_BINS = 10

_AVERAGING_RATE = 0.01  # of the rewards' moving mean and variance
_MAX_DEVIATIONS = 5


@dataclass(frozen=True)
class MergeProblem:
    """A vocabulary to build: `slots` merges over a corpus with qualities, ranked by `score`."""

    rated: Rated
    slots: int
    score: Score
    max_length: int | None = None
    affinity: Affinity | None = None

    def merger(self) -> Merger:
        return Merger(self.rated, self.slots, self.score, max_length=self.max_length, affinity=self.affinity)


def sample_of(rated: Rated, symbols: int, seed: int) -> Rated:
    """Stretches drawn from all of a corpus in reading order, about `symbols` in all.

    The sample has labels only if it has two classes, and is then drawn from labelled documents alone.
    Without labels each stretch is a document, so that even one long series can be split in two.
    """
    labelled = rated.labels is not None and len(np.unique(rated.labels[rated.labels >= 0])) > 1
    lengths = rated.pieces.lengths
    parts = -(-lengths // _BLOCK)
    if labelled and rated.labels is not None:
        parts[rated.labels < 0] = 0
    rows = np.repeat(np.arange(len(rated)), parts)
    skipped = (np.arange(len(rows)) - offsets_of(parts)[rows]) * _BLOCK
    starts, lengths = rated.pieces.offsets[rows] + skipped, np.minimum(lengths[rows] - skipped, _BLOCK)

    documents = rows if rated.documents is None else rated.documents[rows]
    opens = np.diff(documents, prepend=-1) != 0
    within = starts - np.maximum.accumulate(np.where(opens, starts, 0))
    blocks = np.cumsum(opens | (np.diff(within // _BLOCK, prepend=-1) != 0)) - 1
    sizes = np.bincount(blocks, lengths)
    order = np.random.default_rng(seed).permutation(len(sizes))
    kept = np.isin(blocks, order[np.cumsum(sizes[order]) - sizes[order] < symbols])

    sample = rated.cut(rows[kept], starts[kept], lengths[kept])
    labelled = labelled and sample.labels is not None and len(np.unique(sample.labels)) > 1
    _, numbers = np.unique((documents if labelled else blocks)[kept], return_inverse=True)
    return replace(sample, labels=sample.labels if labelled else None, documents=numbers)


class Episode:
    """One vocabulary, built a merge at a time, and the observation that a policy gets at each step.

    Counts and scores are given as ratios, so that a policy learned on a sample fits the whole corpus.
    """

    def __init__(self, problem: MergeProblem) -> None:
        self.merger = merger = problem.merger()
        self._log_symbols = math.log(merger.total + 2)
        # Over the tokens in use: how many, their lengths and qualities, and the squares of both.
        self._sums = np.zeros(5)
        self._histograms = np.zeros((2, _BINS))
        self._update_sums(np.arange(merger.size), 1)
        self.candidates = merger.leaders(CANDIDATES if merger.slots else 0)

    @property
    def over(self) -> bool:
        return not len(self.candidates.pairs)

    def merge(self, choice: int) -> None:
        merger, candidates = self.merger, self.candidates
        changed = list({candidates.left[choice], candidates.right[choice]})
        self._update_sums(np.array(changed), -1)
        merger.merge(candidates.pairs[choice])
        self._update_sums(np.array([*changed, merger.size - 1]), 1)
        self.candidates = merger.leaders(CANDIDATES if merger.made < merger.slots else 0)

    def mask(self) -> Array:
        return np.arange(CANDIDATES) < len(self.candidates.pairs)

    def observation(self) -> Array:
        merger, (_, scores, left, right, counts) = self.merger, self.candidates
        used = max(self._sums[0], 1)
        _, length, quality, length_squared, quality_squared = (self._sums / used).tolist()
        length_spread = math.sqrt(max(length_squared - length**2, 0))
        quality_spread = math.sqrt(max(quality_squared - quality**2, 0))

        state = np.zeros(OBSERVATION, np.float32)
        growth = merger.size / merger.rated.alphabet_size
        state[:5] = (
            math.log(growth) / 4,
            math.log1p(length),
            math.log1p(length_spread),
            quality,
            quality_spread,
        )
        state[5 : SUMMARY - 1] = self._histograms.ravel() / used
        state[SUMMARY - 1] = merger.made / max(merger.slots, 1)
        if not self.over:
            table, sides = (
                state[SUMMARY:].reshape(CANDIDATES, FEATURES)[: len(scores)].T,
                np.array([left, right]),
            )
            table[0] = np.log(scores) - math.log(scores[0])
            # Reads differ in the second decimal, which only their own spread makes visible.
            table[1:3] = (merger.qualities(sides) - quality) / (quality_spread + 1e-4)
            table[3:5] = np.log(merger.lengths(sides))
            table[5] = np.log(counts / counts.max())
        return state.clip(-LIMIT, LIMIT, out=state)

    def _update_sums(self, tokens: Array, sign: int) -> None:
        merger = self.merger
        columns = merger.counts(tokens), merger.lengths(tokens), merger.qualities(tokens)
        for count, length, quality in zip(*(column.tolist() for column in columns), strict=True):
            if count:
                self._sums += [sign * x for x in (1, length, quality, length**2, quality**2)]
                self._histograms[0, min(int(quality * _BINS), _BINS - 1)] += sign
                self._histograms[1, int(math.log(count) / self._log_symbols * _BINS)] += sign


class Rewards:
    """The raw rewards of merging a pair into a token, in the order of `names`.

    Every problem has the token's `quality`, the pair's `pmi`, and `brevity`, its negated length. Labels add
    `information`: how far the classes of its occurrences diverge from the corpus's. An affinity adds
    `coherence`, the cosine of the pair, and `compression`, log(1 + count) / length.
    """

    def __init__(self, problem: MergeProblem) -> None:
        rated = problem.rated
        self.names = ["quality", "pmi", "brevity"]
        self._classes = None
        if rated.labels is not None:
            self._classes = np.unique(rated.labels, return_inverse=True)[1]
            symbols = np.bincount(self._classes, rated.counts * rated.pieces.lengths)
            self._shares = (symbols + 1) / (symbols + 1).sum()
            self.names.append("information")
        self._strength = problem.affinity.strength if problem.affinity else 0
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


class RewardNormalizer:
    """Standardises each reward by the moving mean and variance of those before it."""

    def __init__(self, size: int) -> None:
        self._mean, self._variance, self._seen = np.zeros(size), np.zeros(size), 0

    def __call__(self, raw: Array) -> Array:
        step = raw - self._mean
        scaled = standardised(step, np.sqrt(self._variance))
        self._seen += 1
        rate = max(_AVERAGING_RATE, 1 / self._seen)  # a plain mean at first, which needs no starting value
        self._mean += rate * step
        self._variance = (1 - rate) * (self._variance + rate * step**2)
        return scaled


def standardised(offsets: Array, spread: Array) -> Array:
    """Offsets from a mean, in deviations; 0 for a reward that does not vary."""
    return (offsets / np.where(spread > 1e-9, spread, np.inf)).clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)


class MergeEnv(gymnasium.Env[Array, np.int64]):
    """An episode builds one vocabulary. Action i merges the pair with the i-th highest score.

    Where fewer than 50 pairs are left, `action_masks` rules the other actions out; taken all the same, they
    merge the last pair. A new `problem` applies from the next reset. `info["rewards"]` holds the raw rewards.
    """

    def __init__(self, problem: MergeProblem) -> None:
        self.observation_space = gymnasium.spaces.Box(-LIMIT, LIMIT, (OBSERVATION,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(CANDIDATES)
        self.problem, self.rewards = problem, Rewards(problem)
        self.reward_weights = np.full(len(self.rewards.names), 1 / len(self.rewards.names))
        self._scale = RewardNormalizer(len(self.rewards.names))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """A seed also forgets the moving averages, which otherwise carry over."""
        super().reset(seed=seed)
        if seed is not None:
            self._scale = RewardNormalizer(len(self.rewards.names))
        self.episode = Episode(self.problem)
        return self.episode.observation(), {}

    def step(self, action: np.int64) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        episode = self.episode
        if episode.over:
            return episode.observation(), 0.0, True, False, {}
        choice = min(int(action), len(episode.candidates.pairs) - 1)
        raw = self.rewards.of(episode.merger, episode.candidates, choice)
        episode.merge(choice)
        reward = float(self.reward_weights @ self._scale(raw))
        return episode.observation(), reward, episode.over, False, {"rewards": raw}

    def action_masks(self) -> Array:
        return self.episode.mask()
