"""From a method's choice of tokens to a tokenizer, with its certificate and its manifest."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtok.certificate import Certificate
from fewtok.certificate.check import issue
from fewtok.certificate.document import Weighting
from fewtok.counts import Counts
from fewtok.counts.rated import Rated
from fewtok.objective.recounting import worded
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.folder import unnamed
from fewtok.training.advice import warn_if_smaller
from fewtok.training.convex import Solution, Stop
from fewtok.training.merges import Merges, QualityObjective
from fewtok.training.methods import METHODS, Chosen
from fewtok.training.problem import Problem
from fewtok.training.settings import DEFAULT_LENGTH, Settings
from fewtok.version import __version__


@dataclass(frozen=True)
class Trained:
    tokenizer: Tokenizer
    counts: Counts
    tokens: int  # in the training corpus
    solution: Solution | None  # of the convex solver, if it ran
    objective: QualityObjective | None = None  # QA-Token's, for its method


def train_on(
    problem: Problem, settings: Settings, started: float | None = None, chosen: Chosen | None = None
) -> Trained:
    """`started`, on `time.monotonic`, is when the time limit began. `chosen` stands in for the method's."""
    started = time.monotonic() if started is None else started
    chosen = METHODS[settings.method](problem, settings, started) if chosen is None else chosen
    pairs = None
    if isinstance(chosen, Merges):
        tokens, pairs = chosen.tokens, chosen.pairs
        uses = problem.uses(tokens, pairs)
    else:
        tokens = problem.vocabulary(chosen.learned if isinstance(chosen, Solution) else chosen)
        tokens, uses = by_use(tokens, problem.uses(tokens), problem.alphabet.size)
    solution = chosen if isinstance(chosen, Solution) else _bound(problem, settings, started, tokens)
    trained = finished(problem, settings, tokens, uses, solution, merges=pairs)
    warn_if_smaller(trained.tokenizer, settings)
    return trained


def _bound(problem: Problem, settings: Settings, started: float, tokens: Ragged) -> Solution | None:
    """The prices for a vocabulary that came without any, if it is to be certified."""
    if settings.method == "convex":
        return problem.solve(settings.slots, settings.max_length, settings.goal(started))
    if not settings.certify:
        return None
    longest = max(int(tokens.lengths.max()), settings.max_token_length or DEFAULT_LENGTH)
    return problem.solve(settings.slots, longest, settings.goal(started, for_bound=True))


def finished(
    problem: Problem,
    settings: Settings,
    tokens: Ragged,
    uses: Array,
    solution: Solution | None,
    *,
    split: SplitRule | None = None,
    merges: Array | None = None,
    retired: Mapping[int, str] | None = None,
) -> Trained:
    """The tokenizer of a whole vocabulary, with its manifest, and with a certificate if there is a solution.

    `uses` counts each token in the corpus. `split` is the tokenizer's rule, if not that of the counts.
    """
    counts, total, certificate = problem.counts, int(uses.sum()), None
    if solution:
        weighting, claimed = None, total
        if problem.judged is not counts:
            weighting = Weighting(float(settings.alpha or 0), Rated.SCALE, total)
            claimed = problem.judged_tokens(tokens)
        certificate = certified(problem.judged, tokens, claimed, solution, problem.workers, weighting)
        certificate = worded(certificate, problem.alphabet)
        is_cramped = solution.subsampled or counts.left_out
        if is_cramped and solution.stop == Stop.GAP and certificate.gap_percent > settings.gap:
            solution = replace(solution, stop=Stop.MEMORY)
    tokenizer = Tokenizer(
        split or counts.split,
        tokens,
        alphabet=problem.alphabet,
        merges=merges,
        specials=settings.specials,
        retired=retired,
        certificate=certificate,
        token_counts=uses,
        manifest=_manifest(settings, counts, total, solution),
    )
    return Trained(tokenizer, counts, total, solution)


def certified(
    counts: Counts,
    tokens: Ragged,
    total: int,
    solution: Solution,
    workers: Workers,
    weighting: Weighting | None = None,
) -> Certificate:
    """That `tokens` take `total` on `counts`, and the bound that the solution's prices prove."""
    with log.task("Certifying") as task:
        certificate = issue(counts, tokens, total, solution.prices, workers.count)
        bound = "weighted" if weighting else f"bound {certificate.lower_bound:,},"
        task.status = f"{bound} gap {certificate.gap_percent:.3f}%"
    return replace(certificate, weighting=weighting)


def by_use(tokens: Ragged, uses: Array, symbols: int) -> tuple[Ragged, Array]:
    """The alphabet, then the learned tokens by falling use; and the use of each."""
    order = np.concatenate([np.arange(symbols), symbols + np.argsort(-uses[symbols:], kind="stable")])
    return tokens.take(order), uses[order]


def _manifest(settings: Settings, counts: Counts, tokens: int, solution: Solution | None) -> dict[str, Any]:
    manifest: dict[str, Any] = {
        "fewtok": __version__,
        "options": settings.to_json() | ({"split": str(counts.split)} if counts.split else {}),
        "inputs": unnamed(counts.inputs),
        "corpus": counts.stats.to_json() | {"tokens": tokens},
    }
    if solution:
        manifest["solver"] = {"stop": solution.stop.value, "passes": solution.passes}
    if counts.left_out:
        manifest["left_out"] = counts.left_out.to_json()
    if counts.left_out or (solution and solution.subsampled):
        manifest["options"]["memory"] = settings.budget.bytes
    return manifest
