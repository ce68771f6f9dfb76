"""`Trainer`, and the methods that it solves an objective by: the convex solver, BPE, or QA-Token's merges.

To add a method, write its function, enter it in `METHODS`, and name it in `options.METHODS` for --help.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.domains import Domain
from fewtok.objective.objective import Objective
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers
from fewtok.runtime.validation import check_integer
from fewtok.tokenizer import Specials
from fewtok.tokenizer.encoder import LARGEST_VOCABULARY
from fewtok.training.convex import Goal, Solver
from fewtok.training.convex.devices import check_device
from fewtok.training.memory import Budget
from fewtok.training.merges import Merges, Score, train_merges, train_quality_merges
from fewtok.training.merges.constraints import token_filter, with_required
from fewtok.training.options import TimedSolverOptions, TrainOptions
from fewtok.training.phrases import train_phrases
from fewtok.training.result import Vocabulary

if TYPE_CHECKING:
    from fewtok.training.portable import Ranker

_BASE_BITS = 2  # N stands alone, so no k-mer holds it


class Trainer:
    """What one run's objectives share: its options, its corpus, its threads and its limits."""

    def __init__(
        self,
        options: TrainOptions,
        specials: Specials,
        domain: Domain,
        workers: Workers,
        started: float | None = None,
    ) -> None:
        """`started`, on `time.monotonic`, is when the time limit began."""
        self.options, self.specials, self.domain, self.workers = options, specials, domain, workers
        symbols, unit = domain.alphabet.size, "bytes" if domain.alphabet.is_bytes else "symbols"
        reason = f" The {symbols:,} {unit} and {len(specials)} special token(s) take an id each."
        fixed = symbols + len(specials)
        self.slots = (
            check_integer("--vocab-size", options.vocab_size, fixed, LARGEST_VOCABULARY, reason) - fixed
        )
        check_device(options.device)
        self.budget = Budget(options.memory, self.slots - len(options.required))
        goal = goal_of(options, self.budget, started)
        self.goal = replace(goal, rounding=options.rounding, is_quick=self.keeps_document_rule)
        self.score = _score_of(options, domain.alpha)

    @property
    def keeps_document_rule(self) -> bool:
        return self.domain.alphabet.is_bytes and self.slots > 0 and not self.options.unconstrained

    @property
    def ranker(self) -> "Ranker | None":
        if not self.options.searches_ranks:
            return None
        from fewtok.training.portable import Ranker  # loads the rank search

        return Ranker(self.workers, self.options.looks_up, self.options.whole_characters)

    def fit(self, objective: Objective, goal: Goal | None = None) -> Vocabulary:
        return METHODS[self.options.method](self, objective, goal or self.goal)

    def solver(self, objective: Objective) -> Solver:
        checkpoints = self.domain.runner.checkpoints
        return Solver(
            objective.weighted, objective.max_length, self.workers, objective.constraints, checkpoints
        )


def goal_of(options: TimedSolverOptions, budget: Budget, started: float | None = None) -> Goal:
    started = time.monotonic() if started is None else started
    return Goal(
        options.gap,
        deadline=None if options.time_limit is None else started + options.time_limit,
        max_passes=options.max_passes,
        device=options.device,
        max_symbols=budget.max_solved,
    )


def _score_of(options: TrainOptions, default_alpha: float) -> Score:
    preset = Score.preset(options.score or "default")
    association = options.association or preset.association
    score = replace(
        preset, alpha=default_alpha if options.alpha is None else options.alpha, association=association
    )
    if options.score not in (None, "default") and association != preset.association:
        raise InputError(
            f"--score {options.score} has the association {preset.association}. Leave --association out."
        )
    return score


def convex(trainer: Trainer, objective: Objective, goal: Goal) -> Vocabulary:
    if objective.phrases:
        return train_phrases(objective, goal, trainer.solver, trainer.workers, trainer.ranker)
    if ranker := trainer.ranker:
        optimum = trainer.solver(objective).solve(objective.slots, ranker.solver_goal(goal))
        return ranker.words(objective, optimum, objective.slots, goal)
    solution = trainer.solver(objective).solve(objective.slots, goal)
    if not objective.alphabet.is_bytes and goal.rounding == "dive" and not objective.constraints:
        # The relaxation rounds badly on sequences. A limit can stop the solver before it tries BPE's tokens,
        # and it never tries k-mers.
        for learned in _sequence_baselines(objective):
            tokens = objective.cost(objective.encoder(objective.vocabulary(learned)), trainer.workers.count)
            if tokens < solution.tokens:
                solution = replace(solution, learned=learned, tokens=tokens)
    return Vocabulary(objective.vocabulary(solution.learned), solution=solution)


def bpe(trainer: Trainer, objective: Objective, goal: Goal) -> Vocabulary:
    constraints = objective.constraints or Constraints()
    allows = token_filter(objective.counts.pieces, constraints.forbids, trainer.options.whole_characters)
    slots = objective.slots + len(objective.required or ())
    return _merged(
        objective,
        train_merges(
            objective.weighted,
            slots,
            max_length=objective.max_length,
            longest=constraints.room,
            allows=allows,
        ),
    )


def quality(trainer: Trainer, objective: Objective, goal: Goal) -> Vocabulary:
    rated, constraints = objective.rated, objective.constraints or Constraints()
    assert rated is not None
    if objective.is_weighted:  # only text has such aims, and its rated pieces are the rows of its counts
        rated = replace(rated, counts=objective.weights)
    if objective.constraints and not objective.alphabet.is_bytes:
        constraints = constraints.fitted(
            Counts(rated.pieces, rated.counts, rated.alphabet_size), objective.max_length
        )
    merges = train_quality_merges(
        rated,
        objective.slots + len(objective.required or ()),
        trainer.score,
        max_length=objective.max_length,
        affinity=trainer.domain.affinity,
        longest=constraints.room,
        allows=token_filter(rated.pieces, constraints.forbids, trainer.options.whole_characters),
    )
    return _merged(objective, merges)


METHODS: dict[str, Callable[[Trainer, Objective, Goal], Vocabulary]] = {
    "convex": convex,
    "bpe": bpe,
    "quality": quality,
}


def _merged(objective: Objective, merges: Merges) -> Vocabulary:
    if not (objective.constraints and objective.required):
        return Vocabulary(merges.tokens, merges.pairs)
    required, forbids = objective.required.to_bytes(), objective.constraints.forbids
    tokens, pairs, parts = with_required(merges, objective.slots + len(required), required, forbids)
    return Vocabulary(tokens, pairs, required_parts=parts)


def _sequence_baselines(objective: Objective) -> Iterator[Ragged]:
    """The learned tokens of BPE and, for DNA, of the k-mers just shorter and just longer than would fit."""
    counts, slots, max_length = objective.weighted, objective.slots, objective.max_length
    tokens = train_merges(counts, slots, max_length=max_length).tokens
    yield tokens.take(np.arange(objective.alphabet.size, len(tokens)))
    if objective.alphabet.name == "dna":
        k = (slots.bit_length() - 1) // _BASE_BITS
        for lengths in [k, k + 1], [k + 1]:
            yield commonest_kmers(counts, [length for length in lengths if 2 <= length <= max_length], slots)


def commonest_kmers(counts: Counts, lengths: list[int], slots: int) -> Ragged:
    """Up to `slots` k-mers that occur: those of the first length by falling count, then those of the next."""
    pieces = counts.pieces
    weights = np.repeat(counts.counts.astype(np.float64), pieces.lengths)
    room = np.repeat(pieces.offsets[1:], pieces.lengths) - np.arange(len(pieces.values))
    values, sizes = [np.zeros(0, np.uint8)], [np.zeros(0, np.int64)]
    for k in lengths:
        starts = np.flatnonzero(room >= k)
        codes = np.zeros(len(starts), np.int64)
        for shift in range(k):
            codes = codes << _BASE_BITS | pieces.values[starts + shift]
        uses = np.bincount(codes, weights[starts])
        best = np.argsort(-uses, kind="stable")[: min(slots, int(np.count_nonzero(uses)))]
        values.append((best[:, None] >> _BASE_BITS * np.arange(k)[::-1] & 3).astype(np.uint8).ravel())
        sizes.append(np.full(len(best), k))
        slots -= len(best)
    return Ragged(np.concatenate(values), offsets_of(np.concatenate(sizes)))
