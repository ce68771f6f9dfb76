"""The solver's stopping criteria (`Goal`), its running state, and its `Solution`."""

import math
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fewtok.certificate import Prices
from fewtok.runtime.arrays import Array, Ragged

NO_ROUNDING = "none"  # as a goal's rounding: relax until the bound settles, and learn no token


class Stop(StrEnum):
    GAP = "gap"
    NO_GAIN = "no-gain"
    TIME_LIMIT = "time-limit"
    PASS_LIMIT = "pass-limit"
    MEMORY = "memory"

    @property
    def reason(self) -> str:
        return {
            Stop.GAP: "the gap was reached",
            Stop.NO_GAIN: "more work no longer gained",
            Stop.TIME_LIMIT: "the time limit was reached",
            Stop.PASS_LIMIT: "the pass limit was reached",
            Stop.MEMORY: "the gap was reached on the pieces that fit in memory",
        }[self]


@dataclass(frozen=True)
class Goal:
    """When to stop. `max_passes` replays a run that `deadline` (on `time.monotonic`) cut short."""

    gap: float = 0.1
    rounding: str = "dive"
    deadline: float | None = None
    max_passes: int | None = None
    for_bound: bool = False  # the bound will judge another tokenizer, so it is worth a few more passes
    is_quick: bool = False  # the vocabulary matters most: spend little on the bound alone
    device: str | None = None  # see `devices.py`; a solver keeps the device of its first goal
    max_symbols: float = math.inf  # in one relaxation; more are subsampled


class Step(NamedTuple):
    """The best bound, in floating point, and the best vocabulary's tokens after so many passes."""

    passes: int
    bound: float
    tokens: int | None


@dataclass(frozen=True)
class Solution:
    learned: Ragged  # the tokens of two symbols or more
    tokens: int  # in the corpus
    prices: Prices
    stop: Stop
    passes: int
    history: tuple[Step, ...]
    whole_share: float  # of the candidates that hold a share of a slot, the part that hold all of it
    subsampled: bool = False  # one subsample of the counts chose the tokens, and the history is its own


@dataclass
class SolverState:
    """Solver state that a checkpoint saves, beside the relaxation. No field is changed in place."""

    bound: float
    rounds: tuple[int, ...]  # the passes of each round that is planned before the next rounding
    attempt: int = 0
    passes: int = 0
    relaxing_passes: int = 0
    work: int = 0  # edges swept
    last_gap: float = math.inf  # after the attempt before
    prices: Array | None = None  # of the best bound, once it beats the trivial one
    slot_price: float = 0.0
    tokens: float = math.inf
    keys: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    history: tuple[Step, ...] = ()
