"""Stage 2: learning the score's parameters through a relaxed choice of a vocabulary's last merges.

The parameters matter most at the margin, where they decide which pairs still get a slot. So a vocabulary is
built all but its last merges, and each of those is drawn from the leading pairs by Gumbel-Softmax.
"""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from fewtok.counts.rated import EPSILON, MIN_LEVEL
from fewtok.learn.tuning.probe import Probe, examples_of
from fewtok.learn.tuning.problem import MergeProblem
from fewtok.learn.tuning.rewards import Rewards, standardised
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.training.merges import Candidates, Merger, Score

MAX_ALPHA = 2.0
DRAWS = 64  # merges that are left to the relaxation
_CANDIDATES_PER_DRAW = 4
_RATE = 0.03
_PRIOR = 10.0  # nats for moving a parameter by 1, against the loss of all the validation examples


class ScoreLearner:
    """Alpha, the weights of the quality terms, and the weights of stage 1's rewards."""

    def __init__(self, task: MergeProblem, steps: int, rng: np.random.Generator) -> None:
        """`steps` is the length of the whole schedule, over all calls of `learn`."""
        self._start, self._rewards, self._rng = task.score, Rewards(task), rng
        self._geometric = task.rated.mean == "geometric"
        self._start_weights = torch.tensor(task.score.weights or task.rated.weights, dtype=torch.float64)
        self._steps, self._step = steps, 0
        # How far each has moved: alpha by addition, the weights in their logarithms.
        self._moves: list[Tensor] = [
            nn.Parameter(torch.zeros(size, dtype=torch.float64))
            for size in (1, len(self._start_weights), len(self._rewards.names))
        ]
        self._optimizer = torch.optim.Adam(self._moves, _RATE)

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
        telling = validation.take(np.unique(owners[met]))
        probe = Probe(merger.size, len(candidates.pairs), int(examples.targets.max()) + 1)
        probe.fit(training, rng)

        margin = _Margin(merger, ids, candidates, self._rewards)
        for _ in range(steps):
            batch, logits = telling.batch(rng), margin.logits(self._alpha(), self._weights())
            # The greedy build goes by the score alone, so the rewards get a draw of their own.
            rewarded = logits.detach() + margin.rewards @ self._moves[2].softmax(0)
            loss = sum(probe.loss(batch, self._draw(choice, draws)) for choice in (logits, rewarded))
            self._descend(len(telling) * loss + _PRIOR * torch.cat(self._moves).square().sum())

        def loss_with(alpha: Tensor | float, weights: Tensor) -> float:
            leading = torch.zeros(len(candidates.pairs))
            leading[margin.logits(alpha, weights).topk(draws).indices] = 1
            return probe.mean_loss(validation, leading)

        return loss_with(self._alpha(), self._weights()), loss_with(self._start.alpha, self._start_weights)

    def _draw(self, logits: Tensor, draws: int) -> Tensor:
        """The degree to which each candidate is chosen by any of the draws."""
        noise = torch.from_numpy(self._rng.gumbel(size=(draws, len(logits))))
        chosen = ((logits + noise) / self.temperature).softmax(1)
        return -torch.log1p(chosen * (1e-9 - 1)).sum(0).expm1().float()

    def _descend(self, loss: Tensor) -> None:
        self._optimizer.param_groups[0]["lr"] = _RATE * (1 - self._step / self._steps)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        self._moves[0].data.clamp_(-self._start.alpha, MAX_ALPHA - self._start.alpha)
        self._step += 1

    def _alpha(self) -> Tensor:
        return self._start.alpha + self._moves[0]

    def _weights(self) -> Tensor:
        """Their overall size is alpha's business: a mean keeps its sum, and a product its first exponent."""
        start, moves = self._start_weights, self._moves[1]
        if self._geometric:
            return start * (moves - moves[0]).exp()
        weights = start * moves.exp()
        return weights * start.sum() / weights.sum().clamp(min=1e-300)


class _Margin:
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
