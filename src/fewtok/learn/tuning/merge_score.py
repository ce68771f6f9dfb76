"""Stage 2: learning the merge score's parameters, by Gumbel-Softmax against the loss of a linear probe.

The parameters matter most at the margin, where they decide which pairs still get a slot. So a vocabulary is
built all but its last merges, and each of those is drawn from the leading pairs.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewtok.counts.quality_scores import EPSILON, MIN_LEVEL, Rated
from fewtok.learn.tuning.environment import MergeProblem, Rewards, standardised
from fewtok.learn.tuning.options import MAX_ALPHA
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.training.merges import Candidates, Merger, Score

_DIMENSIONS = 16
_MAX_TARGETS = 128  # next tokens that are told apart; the rarer ones share one more class
_BATCH_ENTRIES = 4096  # features in a batch, or more to reach the next limit
_MIN_BATCH_EXAMPLES = 32
_PROBE_STEPS = 150
_PROBE_RATE = 0.03
_PROBE_PRIOR = 2.0  # nats for an embedding of unit length, against the loss of all the training examples

DRAWS = 64  # merges that are left to the relaxation
_CANDIDATES_PER_DRAW = 4
_SCORE_RATE = 0.03
_SCORE_PRIOR = 10.0  # nats for moving a parameter by 1, against the loss of all the validation examples


@dataclass(frozen=True)
class Examples:
    """Bags of features, each with a class. The features are the tokens, and after them the candidates."""

    bags: Ragged
    amounts: Array  # float32, one for each entry of `bags`
    targets: Array
    documents: Array

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Array) -> "Examples":
        at = gather(self.amounts, self.bags.offsets[rows], self.bags.lengths[rows])
        return Examples(self.bags.take(rows), at.values, self.targets[rows], self.documents[rows])

    def batch(self, rng: np.random.Generator) -> "Examples":
        size = max(_BATCH_ENTRIES * len(self) // len(self.amounts), _MIN_BATCH_EXAMPLES)
        return self if size >= len(self) else self.take(rng.integers(len(self), size=size))


def examples_of(sample: Rated, ids: Ragged, tokens: int, candidates: Candidates) -> Examples:
    """The probe's data: each document with its label, or without labels each token with the next.

    What is to be predicted is cut by the merges so far, so it is the same whichever candidates are chosen.
    """
    assert sample.documents is not None
    values, documents = ids.values.astype(np.int64), np.repeat(sample.documents, ids.lengths)
    ending = _candidates_ending(ids, tokens, candidates)
    if sample.labels is None:
        places = np.flatnonzero(documents[1:] == documents[:-1])
        owners, ending, documents = np.arange(len(places)), ending[places], documents[places]
        ranks = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        targets, values = np.minimum(ranks[values[places + 1]], _MAX_TARGETS), values[places]
    else:
        owners, (documents, firsts) = documents, np.unique(sample.documents, return_index=True)
        targets = np.unique(sample.labels, return_inverse=True)[1][firsts]

    features = tokens + len(candidates.pairs)
    entries = np.concatenate([owners * features + values, (owners * features + tokens + ending)[ending >= 0]])
    entries, repeats = np.unique(entries, return_counts=True)
    amounts = repeats / np.sqrt(np.bincount(owners))[entries // features]
    bags = Ragged(entries % features, offsets_of(np.bincount(entries // features, minlength=len(targets))))
    return Examples(bags, amounts.astype(np.float32), targets, documents)


def _candidates_ending(ids: Ragged, tokens: int, candidates: Candidates) -> Array:
    """For each token, the candidate that would join it to the one before; -1 for none."""
    pairs = np.append(-1, ids.values[:-1].astype(np.int64) * tokens + ids.values[1:])
    pairs[ids.offsets[:-1][ids.lengths > 0]] = -1
    keys = candidates.left.astype(np.int64) * tokens + candidates.right
    order = np.argsort(keys)
    nearest = order[np.searchsorted(keys[order], pairs).clip(max=len(keys) - 1)]
    return np.where(keys[nearest] == pairs, nearest, -1)


class Probe(nn.Module):
    """A linear classifier over summed embeddings, in which a candidate is merged to a degree y.

    Its place then holds y times the merged embedding plus 1 - y times the unmerged ones. The table keeps
    the difference of the two, so a candidate starts out making no difference.
    """

    def __init__(self, tokens: int, candidates: int, classes: int) -> None:
        super().__init__()
        self.tokens, self.candidates = tokens, candidates
        self.table = nn.Parameter(torch.zeros(tokens + candidates, _DIMENSIONS))
        self.head = nn.Linear(_DIMENSIONS, classes)

    def loss(self, examples: Examples, merged: Tensor) -> Tensor:
        """The mean cross-entropy, in nats."""
        features = torch.from_numpy(examples.bags.values)
        degrees = torch.cat([torch.ones(self.tokens), merged]).index_select(0, features)
        sums = functional.embedding_bag(
            features,
            self.table,
            torch.from_numpy(examples.bags.offsets[:-1]),
            mode="sum",
            per_sample_weights=degrees * torch.from_numpy(examples.amounts),
        )
        return functional.cross_entropy(self.head(sums), torch.from_numpy(examples.targets))

    def mean_loss(self, examples: Examples, merged: Tensor) -> float:
        """`loss` over any number of examples, a part at a time."""
        parts = np.array_split(np.arange(len(examples)), -(-len(examples) // _BATCH_ENTRIES))
        total = sum(len(part) * self.loss(examples.take(part), merged).item() for part in parts)
        return total / len(examples)

    def fit(self, examples: Examples, rng: np.random.Generator) -> None:
        """Learn with a random half of the candidates at each step, so that no score is favoured."""
        shares = np.bincount(examples.targets, minlength=self.head.out_features) + 1.0
        self.head.bias.data = torch.from_numpy(np.log(shares / shares.sum())).float()
        optimizer = torch.optim.Adam(self.parameters(), _PROBE_RATE, fused=True)
        for step in range(_PROBE_STEPS):
            optimizer.param_groups[0]["lr"] = _PROBE_RATE * (1 - step / _PROBE_STEPS)
            merged = torch.from_numpy(rng.integers(2, size=self.candidates)).float()
            prior = (
                _PROBE_PRIOR / len(examples) * (self.table.square().sum() + self.head.weight.square().sum())
            )
            optimizer.zero_grad()
            (self.loss(examples.batch(rng), merged) + prior).backward()
            optimizer.step()
        self.requires_grad_(False)


class ScoreLearner:
    """Alpha, the weights of the quality terms, and the weights of stage 1's rewards."""

    def __init__(self, problem: MergeProblem, steps: int, rng: np.random.Generator) -> None:
        """`steps` is the length of the whole schedule, over all calls of `learn`."""
        self._start, self._rewards, self._rng = problem.score, Rewards(problem), rng
        self._geometric = problem.rated.mean == "geometric"
        self._start_weights = torch.tensor(
            problem.score.weights or problem.rated.weights, dtype=torch.float64
        )
        self._steps, self._step = steps, 0
        # How far each has moved: alpha by addition, the weights in their logarithms.
        self._moves: list[Tensor] = [
            nn.Parameter(torch.zeros(size, dtype=torch.float64))
            for size in (1, len(self._start_weights), len(self._rewards.names))
        ]
        self._optimizer = torch.optim.Adam(self._moves, _SCORE_RATE)

    @property
    def score(self) -> Score:
        alpha = min(max(self._alpha().item(), 0.0), MAX_ALPHA)
        return replace(self._start, alpha=alpha, weights=tuple(self._weights().tolist()))

    @property
    def reward_weights(self) -> Array:
        return self._moves[2].detach().softmax(0).numpy()

    @property
    def temperature(self) -> float:
        return math.exp(-3 * self._step / max(self._steps, 1))

    def learn(self, merger: Merger, steps: int) -> tuple[float, float] | None:
        """Fit a probe on half of the documents, and take `steps` steps on its loss on the other half.

        `merger` was built with the present score. Returns that loss with the pairs that then lead and with
        those that the starting score prefers, or None if there is nothing to learn from.
        """
        draws, rng = merger.slots - merger.made, self._rng
        candidates, ids = merger.leaders(draws * _CANDIDATES_PER_DRAW), merger.ids()
        if not 0 < draws < len(candidates.pairs):
            return None
        examples = examples_of(merger.rated, ids, merger.size, candidates)
        held = (rng.permutation(examples.documents.max(initial=0) + 1) % 2 == 1)[examples.documents]
        training, validation = (examples.take(np.flatnonzero(half)) for half in (~held, held))
        # Only a candidate that the probe has met can change its loss.
        met = np.isin(validation.bags.values, training.bags.values[training.bags.values >= merger.size])
        if not met.any():
            return None
        owners = np.repeat(np.arange(len(validation)), validation.bags.lengths)
        informative = validation.take(np.unique(owners[met]))
        probe = Probe(merger.size, len(candidates.pairs), int(examples.targets.max()) + 1)
        probe.fit(training, rng)

        scorer = _CandidateScores(merger, ids, candidates, self._rewards)
        for _ in range(steps):
            batch, logits = informative.batch(rng), scorer.logits(self._alpha(), self._weights())
            # The greedy build goes by the score alone, so the rewards get a draw of their own.
            rewarded = logits.detach() + scorer.rewards @ self._moves[2].softmax(0)
            loss = sum(probe.loss(batch, self._draw(choice, draws)) for choice in (logits, rewarded))
            self._descend(len(informative) * loss + _SCORE_PRIOR * torch.cat(self._moves).square().sum())

        def loss_with(alpha: Tensor | float, weights: Tensor) -> float:
            leading = torch.zeros(len(candidates.pairs))
            leading[scorer.logits(alpha, weights).topk(draws).indices] = 1
            return probe.mean_loss(validation, leading)

        return loss_with(self._alpha(), self._weights()), loss_with(self._start.alpha, self._start_weights)

    def _draw(self, logits: Tensor, draws: int) -> Tensor:
        """The degree to which each candidate is chosen by any of the draws."""
        noise = torch.from_numpy(self._rng.gumbel(size=(draws, len(logits))))
        chosen = ((logits + noise) / self.temperature).softmax(1)
        return -torch.log1p(chosen * (1e-9 - 1)).sum(0).expm1().float()

    def _descend(self, loss: Tensor) -> None:
        self._optimizer.param_groups[0]["lr"] = _SCORE_RATE * (1 - self._step / self._steps)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._moves[0].data.clamp_(-self._start.alpha, MAX_ALPHA - self._start.alpha)
        self._step += 1

    def _alpha(self) -> Tensor:
        return self._start.alpha + self._moves[0]

    def _weights(self) -> Tensor:
        """Alpha sets their overall scale, so a mean keeps its sum, and a product its first exponent."""
        start, moves = self._start_weights, self._moves[1]
        if self._geometric:
            return start * (moves - moves[0]).exp()
        weights = start * moves.exp()
        return weights * start.sum() / weights.sum().clamp(min=1e-300)


class _CandidateScores:
    """The candidates' scores as a function of the parameters, around those that the merger was built with."""

    def __init__(self, merger: Merger, ids: Ragged, candidates: Candidates, rewards: Rewards) -> None:
        rated, sides = merger.rated, np.array([candidates.left, candidates.right])
        qualities = merger.qualities(sides)
        others = np.log(candidates.scores) - merger.score.alpha * np.log(qualities.mean(0) + EPSILON)
        lengths, shares = merger.lengths(ids.values), np.repeat(rated.counts, ids.lengths).astype(np.float64)
        offsets = offsets_of(lengths)
        if rated.mean == "geometric":  # the slope of an exponential is its value
            shares *= rated.run_quality(offsets, merger.score.weights)
        means = np.add.reduceat(rated.terms.clip(min=MIN_LEVEL), offsets[:-1], axis=1) / lengths
        sums = np.array([np.bincount(ids.values, term * shares) for term in means])
        raw = np.array([rewards.of(merger, candidates, choice) for choice in range(len(others))])

        self._geometric = rated.mean == "geometric"
        self._weights = torch.tensor(merger.score.weights or rated.weights, dtype=torch.float64)
        self._others, self._qualities = torch.from_numpy(others), torch.from_numpy(qualities)
        self._terms = torch.from_numpy(sums.T[sides] / np.bincount(ids.values, shares)[sides, None])
        self.rewards = torch.from_numpy(standardised(raw - raw.mean(axis=0), raw.std(axis=0)))

    def logits(self, alpha: Tensor | float, weights: Tensor) -> Tensor:
        """The standardised logarithms of the scores: the scores themselves would drown in the noise."""
        shift = self._terms @ (weights - self._weights)
        qualities = self._qualities * shift.exp() if self._geometric else self._qualities + shift
        scores = self._others + alpha * (qualities.clamp(0, 1).mean(0) + EPSILON).log()
        return (scores - scores.mean()) / (scores.var(correction=0) + 1e-12).sqrt()
