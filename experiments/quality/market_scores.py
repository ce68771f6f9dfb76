"""Accuracy and Sharpe ratio of forecasts, with a block bootstrap that all arms share."""

import numpy as np

from fewtok.domains.market.domain import HORIZON
from fewtok.domains.market.windows import WINDOW

RESAMPLES = 2000
YEAR = 365.25 * 86_400 * 1e9  # nanoseconds


class Scores:
    """Each score is an array: the estimate, then its value in each resample, averaged over seeds."""

    def __init__(self, forecasts, cost=None, seed=0):
        """`cost` is the share of its value that a trade pays; half the quoted spread if None."""
        steps, first = forecasts.steps, forecasts.first
        self.signs = forecasts.signs
        self.truth = np.sign(np.nan_to_num(steps.future_returns(HORIZON)[first:]))
        self.returns = np.expm1(np.nan_to_num(steps.future_returns(1)[first:]))
        self.cost = steps.spread[first:] / 2 if cost is None else cost
        count = len(self.truth)
        self.steps_a_year = (count - 1) * YEAR / (steps.times[-1] - steps.times[first])
        # Forecasts share windows and labels, so a block spans at least one of each.
        self.block = max(WINDOW + HORIZON, round(count**0.5))
        self.starts = np.random.default_rng(seed).integers(count, size=(RESAMPLES, count // self.block))

    def accuracy(self, arm):
        """In percent, of the forecasts after which the price did change."""
        moved = self._means(self.truth != 0)
        return 100 * np.mean([self._means(signs == self.truth) for signs in self.signs[arm]], axis=0) / moved

    def sharpe(self, arm, *, after_costs=True):
        """By the year, of holding each forecast for HORIZON steps with that share of the capital."""
        ratios = []
        for signs in self.signs[arm]:
            position = np.convolve(signs, np.ones(HORIZON) / HORIZON)[: len(signs)]
            gains = position * self.returns - after_costs * self.cost * abs(np.diff(position, prepend=0))
            mean = self._means(gains)
            ratios.append(mean / np.sqrt(self._means(gains**2) - mean**2))
        return np.mean(ratios, axis=0) * self.steps_a_year**0.5

    def _means(self, values):
        sums = np.cumsum(np.concatenate([[0], values, values[: self.block]]))  # blocks wrap round
        blocks = sums[self.starts + self.block] - sums[self.starts]
        return np.append(np.mean(values), blocks.mean(axis=1) / self.block)


def interval(score):
    """The central 95% of the resamples."""
    return np.quantile(score[1:], [0.025, 0.975])
