"""The convex trainer: the vocabulary with the fewest tokens, and prices that bound all others.

`Solver` does it all. `--balance` steers a `Relaxation` itself, and changes its counts and slots on the way.
"""

from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.rounding import polished, round_by_share
from fewtok.training.convex.solution import Goal, Solution, Step, Stop
from fewtok.training.convex.solver import Solver, build_relaxation

__all__ = [
    "Goal",
    "Relaxation",
    "Solution",
    "Solver",
    "Step",
    "Stop",
    "build_relaxation",
    "polished",
    "round_by_share",
]
