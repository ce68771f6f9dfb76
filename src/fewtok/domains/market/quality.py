"""QA-Token's four measures of a market symbol's quality, each from 0 to 1."""

import numpy as np

from fewtok.domains.market.bins import SIZE
from fewtok.domains.market.steps import Steps, lagged_average
from fewtok.runtime.arrays import Array

NAMES = ("liquidity", "signal", "stability", "information")
WEIGHTS = (0.45, 0.55 / 3, 0.55 / 3, 0.55 / 3)  # the paper gives only the first
DOWN, FLAT, UP = range(3)
NO_LABEL = -1

_DECAY = 0.94
_PRIOR_SYMBOLS = 10  # most symbols are seen a few times, and would seem to foretell whatever followed them


def causal_terms(steps: Steps, wide_spread: float) -> Array:
    """Liquidity, signal and stability, one row each. None depends on a later step."""
    relative, deviation = steps.relative_volume
    liquidity = (1 + np.tanh(relative / deviation.clip(0.1, 10) / 2)) / 2  # the sigmoid, without overflow
    signal = np.maximum(0, 1 - steps.spread / wide_spread) if wide_spread else steps.spread == 0
    expected = lagged_average(steps.variance, _DECAY)
    # Until the price has first moved nothing is expected, and a step counts as an ordinary one.
    with np.errstate(over="ignore"):
        ratio = np.divide(steps.variance, expected, out=np.ones(len(steps)), where=expected > 0)
    return np.stack([liquidity, signal, np.exp(-0.5 * np.sqrt(ratio))]).astype(np.float32)


def return_signs(steps: Steps, horizon: int) -> Array:
    """DOWN, FLAT or UP over the `horizon` steps after each, and NO_LABEL where the series ends first."""
    return np.nan_to_num(np.sign(steps.future_returns(horizon)) + FLAT, nan=NO_LABEL).astype(np.int64)


def information(symbols: Array, signs: Array) -> Array:
    """For every symbol of the alphabet, what it tells of the sign to come, as a share of that sign's entropy.

    This is KL(sign given the symbol || sign) / H(sign). Its mean over occurrences is the paper's MI / H.
    """
    known = signs != NO_LABEL
    seen = np.bincount(symbols[known].astype(np.int64) * 3 + signs[known], minlength=3 * SIZE).reshape(-1, 3)
    seen = seen[:, seen.any(axis=0)]
    if seen.shape[1] < 2:
        return np.zeros(SIZE, np.float32)
    prior = seen.sum(axis=0) / seen.sum()
    given = (seen + _PRIOR_SYMBOLS * prior) / (seen.sum(axis=1, keepdims=True) + _PRIOR_SYMBOLS)
    divergence = (given * np.log(given / prior)).sum(axis=1)
    return (divergence / -(prior * np.log(prior)).sum()).clip(0, 1).astype(np.float32)


def rate(parts: list[Steps], symbols: Array, wide_spread: float, horizon: int) -> Array:
    """All four terms of training data, whose symbols are given end to end."""
    causal = np.concatenate([causal_terms(part, wide_spread) for part in parts], axis=1)
    signs = np.concatenate([return_signs(part, horizon) for part in parts])
    return np.vstack([causal, information(symbols, signs)[symbols]])
