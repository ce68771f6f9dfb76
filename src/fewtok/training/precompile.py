"""The first run's compiling, on two cores.

Numba compiles one function at a time. So while this process compiles the kernels that count, another trains
on a few made-up pieces, and leaves those of the solver, the encoder and the checker in Numba's cache.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fewtok.certificate.check import issue
from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.objective.objective import Objective, token_usage
from fewtok.runtime.kernels import on_cache_miss
from fewtok.runtime.processes import Background
from fewtok.runtime.threads import Workers, thread_count
from fewtok.split.scanner import cut_rows
from fewtok.training.convex import Goal, Solver
from fewtok.training.memory import Budget
from fewtok.training.options import DEFAULT_TOKEN_LENGTH, TrainOptions

_MIN_MEMORY = 3 * 10**9  # the other process takes 0.3 GB


@contextmanager
def precompiling(options: TrainOptions) -> Iterator[None]:
    """The other process starts only if the scanner is not in the cache: that is what gives it a lead."""
    has_room = thread_count(options.threads) > 1 and Budget(options.memory, 0).bytes >= _MIN_MEMORY
    if not has_room or options.method != "convex":
        yield
        return
    with Background(train_on_toy_counts) as process, on_cache_miss(cut_rows, process.start):
        yield


def train_on_toy_counts() -> None:
    """With arrays of the types that text has, since Numba compiles a kernel for each mix of types."""
    gc.disable()  # the compiler makes many objects and little garbage, and this process ends soon
    counts = Counts.from_mapping({b"%d" % number**3: 1 + number % 7 for number in range(200)})
    room = np.full(len(counts.pieces.values), DEFAULT_TOKEN_LENGTH, np.uint16)
    objective = Objective(counts, counts.counts, 40, DEFAULT_TOKEN_LENGTH, constraints=Constraints(room=room))
    with Workers(1) as workers:
        solver = Solver(counts, objective.max_length, workers, objective.constraints)
        solution = solver.solve(objective.slots, Goal(gap=100))  # one rounding, and no other start
    tokens = objective.vocabulary(solution.learned)
    # The encoder comes last: a training that catches up needs it first, and so compiles something else.
    issue(counts, tokens, solution.tokens, solution.prices, 1)
    token_usage(objective.encoder(tokens), counts, 1)
