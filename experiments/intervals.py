"""The uncertainty of a mean over seeds."""

import math
import statistics
from collections.abc import Sequence

from scipy import stats


def interval(values: Sequence[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% Student's t interval."""
    if len(values) < 2:
        return values[0], math.inf
    error = statistics.stdev(values) / math.sqrt(len(values))
    return statistics.fmean(values), error * float(stats.t.ppf(0.975, len(values) - 1))
