"""The search for one multiplier per group, at which the groups' costs are level.

For any multipliers, the weighted count of tokens is a mean of the costs and so at most the worst of them.
The relaxation keeps its state while the multipliers of costly groups rise and those of cheap ones fall.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.work import Workers
from fewtok.training.convex import Relaxation, polished, relax, round_by_share
from fewtok.training.settings import Settings

Reserve = Callable[[Array], list[bytes]]  # from how much of its reserve each group draws, 0 to 1, to tokens

_MEAN = 1024  # of the multipliers over the corpus's pieces, which leaves whole numbers fine enough
_FIRST_ROUNDS, _ROUNDS, _PASSES, _BALANCE = 2, 14, 10, 0.5
# A cost falls with about the 0.2th power of its multiplier, and the vocabulary lags a round behind.
_GAIN, _GAIN_DECAY, _LARGEST_STEP, _LEVEL = 3.0, 0.95, 0.8, 0.005
_SETTLED_GAIN = 4.0  # after a solve of its own, where nothing lags
# A multiplier stops where a slot saves its group this few tokens. It would go on to memorise, which a
# reserve does better; without one, it stops only when there is nothing left to gain.
_MIN_PRICE, _MIN_PRICE_WITH_RESERVE = 0.5, 3.0
_RESERVE_SPAN = 1.5  # the reserve is spent when the logarithm of the wish is this far beyond that stop


def whole_multipliers(weights: Array, sizes: Array) -> Array:
    scaled = _MEAN * weights * sizes.sum() / (weights @ sizes)
    return np.maximum(np.rint(scaled), 1).astype(np.int64)


class Search:
    def __init__(
        self, groups: Sequence[Counts], start: Array, settings: Settings, reserve: Reserve | None
    ) -> None:
        """A group whose `start` is NaN has no cost, and keeps the mean multiplier."""
        self._sizes = np.array([group.total for group in groups], np.float64)
        self._slots, self._judged = settings.slots, ~np.isnan(start)
        self._set(start, np.inf)
        self._groups, self._settings, self._reserve = groups, settings, reserve
        self._most = np.inf  # of the weights
        self.drawn: list[bytes] = []  # from the reserve

    def level(
        self, costs_of: Callable[[Ragged], Array], constraints: Constraints | None, workers: Workers
    ) -> None:
        """`costs_of` judges the tokens learned and drawn.

        A `room` in the constraints is for the groups' pieces, one group after another.
        """
        groups, settings = self._groups, self._settings
        pieces = Ragged.joined([group.pieces for group in groups])
        owners = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        counts = np.concatenate([group.counts for group in groups])
        rows = replace(groups[0], pieces=pieces, counts=counts * self.multipliers[owners])
        least_price = _MIN_PRICE_WITH_RESERVE if self._reserve else _MIN_PRICE
        with progress.task("Balancing", _ROUNDS) as task:
            limits = settings.slots, settings.max_length, constraints
            relaxation = relax(rows, *limits, workers, owners, settings.device)
            for _ in range(_FIRST_ROUNDS):
                relaxation.advance(np.full(_PASSES, _BALANCE))
            for done in range(1, _ROUNDS + 1):
                relaxation.advance(np.full(_PASSES, _BALANCE))
                costs = costs_of(self._vocabulary(relaxation, workers))
                task.update(done, f"costs from {np.nanmin(costs):,.4g} to {np.nanmax(costs):,.4g}")
                self._most = relaxation.slot_price / least_price / _MEAN
                if done == _ROUNDS or not self.correct(costs, _GAIN * _GAIN_DECAY**done):
                    return
                relaxation.reweigh(counts * self.multipliers[owners])

    def correct(self, costs: Array, gain: float = _SETTLED_GAIN) -> bool:
        """Move toward level costs. False if they are level already, among the groups that can still gain."""
        ceiling = self._most * np.exp(_RESERVE_SPAN if self._reserve else 0)
        free = self._judged & ((self._wishes < 0.9 * ceiling) | (costs <= np.nanmean(costs)))
        excess = np.log(costs) - np.log(costs[free if free.any() else self._judged]).mean()
        if np.abs(excess[free]).max(initial=0) < _LEVEL:
            return False
        # Drawing on the reserve moves a cost faster than a multiplier does.
        gains = np.where(self._wishes > self._weights, min(gain, _GAIN), gain)
        step = np.clip(gains * excess, -_LARGEST_STEP, _LARGEST_STEP)
        self._set(np.minimum(self._wishes * np.exp(step), ceiling), self._most)
        if self._reserve:
            beyond = np.log(self._wishes / self._weights) / _RESERVE_SPAN
            self.drawn = self._reserve(np.clip(beyond, 0, 1))[: self._slots // 2]
        return True

    def _set(self, wishes: Array, most: float) -> None:
        judged, weights = self._judged, np.minimum(wishes, most)
        mean = weights[judged] @ self._sizes[judged] / self._sizes[judged].sum()
        self._wishes, self._weights = (
            np.where(judged, each / mean, 1).clip(1 / _MEAN) for each in (wishes, weights)
        )
        self.multipliers = whole_multipliers(self._weights, self._sizes)

    def _vocabulary(self, relaxation: Relaxation, workers: Workers) -> Ragged:
        """The drawn tokens that the relaxation does not choose anyway take slots from it."""
        keys = round_by_share(relaxation, "det")
        if not self._reserve:  # costs on the corpus itself: plain rounding can double those of long pieces
            keys = next(polished(relaxation, keys, workers))
        learned = relaxation.suffixes.spell(keys).to_bytes()
        extra = set(self.drawn).difference(learned)
        relaxation.slots = self._slots - len(extra)
        return Ragged.of_bytes([*learned, *extra])
