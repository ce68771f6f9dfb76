"""The convex trainer: the vocabulary with the fewest tokens, and prices that bound all others."""

from fewtok.training.convex.solution import Goal, Solution, Step, Stop
from fewtok.training.convex.solver import Solver

__all__ = ["Goal", "Solution", "Solver", "Step", "Stop"]
