"""From a domain's inputs and the settings to a tokenizer."""

import time
from dataclasses import replace

from fewtok.corpus import ReadOptions
from fewtok.counts.rated import Rated
from fewtok.counts.rereading import Rereading
from fewtok.counts.specials import warn_of_removed
from fewtok.counts.trimming import trimmed
from fewtok.domains import Domain
from fewtok.domains.counted import CountedDomain
from fewtok.objective.recounting import fitted
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.folder import DOMAIN
from fewtok.training.advice import warn_if_memorised, warn_of_idle_flags
from fewtok.training.convex import Solver
from fewtok.training.merges import Merges, objective
from fewtok.training.phrases import train_phrases
from fewtok.training.problem import Problem
from fewtok.training.robust import discounted
from fewtok.training.settings import Settings
from fewtok.training.trainer import Trained, train_on


def build(
    domain: Domain,
    settings: Settings,
    *,
    rated: Rated | None = None,
    merges: Merges | None = None,
    started: float | None = None,
) -> Trained:
    """Read a domain's inputs and train on them. `started`, on `time.monotonic`, is when the time limit began.

    For the quality method, `rated` is all of the domain if it is read already, and `merges` are the
    vocabulary if something other than the score chose it.
    """
    started = time.monotonic() if started is None else started
    settings = replace(settings, symbols=domain.alphabet.size)
    if domain.split:
        settings.specials.check_split(domain.split)
    if rated is None:  # otherwise the caller has had the use of the domain's flags
        warn_of_idle_flags(domain.options, settings)
    if settings.shaping.flags:
        _check_shaping(domain, settings)
    if settings.shaping.rereads:
        text = Rereading(
            domain.sources,
            domain.texts,
            domain.reading,
            domain.held_share,
            settings.budget.limit,
            domain.specials,
        )
        with text, Workers(domain.threads) as workers:
            split = SplitRule.of(domain.split)
            trained = _train_on_documents(text, split, settings, domain.reading, workers, started)
        warn_of_removed(trained.counts.specials)
        return trained
    weighted, affinity = None, None
    if settings.method == "quality":
        settings = replace(settings, alpha=domain.alpha if settings.alpha is None else settings.alpha)
        rated = domain.rated() if rated is None else rated
        counts = rated.to_counts(domain.split)
        affinity = None if merges else domain.affinity
    else:
        if settings.alpha:
            weighted = domain.weighted(settings.alpha)
        counts = domain.counts(None if weighted else settings.budget.limit)
    warn_of_removed(counts.specials)

    with Workers(domain.threads) as workers:
        if settings.uses_quality:
            settings.budget.check_fits(counts)
        else:
            counts = trimmed(counts, settings.budget.limit, workers)
        constraints = fitted(settings.shaping.constraints(), counts, settings.max_length)
        problem = Problem(
            counts,
            workers,
            domain.alphabet,
            weighted=weighted,
            constraints=constraints,
            rated=rated,
            affinity=affinity,
        )
        trained = train_on(problem, settings, started, merges)
    if not domain.alphabet.is_bytes:
        warn_if_memorised(trained.tokenizer, settings)
    if settings.uses_quality or not domain.alphabet.is_bytes:
        trained.tokenizer.manifest[DOMAIN] = domain.to_json()
    if settings.method == "quality" and rated is not None:
        measured = objective(trained.tokenizer, rated, settings.scoring.alpha, weights=settings.weights)
        trained.tokenizer.manifest["objective"] = measured.to_json()
        return replace(trained, objective=measured)
    return trained


def _train_on_documents(
    text: Rereading,
    split: SplitRule,
    settings: Settings,
    reading: ReadOptions,
    workers: Workers,
    started: float,
) -> Trained:
    """For the aims that need the documents themselves, and not only their counts."""
    shaping, longest, learned = settings.shaping, settings.max_length, None
    if shaping.phrases:
        return train_phrases(text, split, settings, workers, started)
    if shaping.balance:
        from fewtok.training.balance import train_balanced  # loads the tables of language codes

        return train_balanced(text, split, settings, reading, workers, started)
    counts = text.count(split, workers)
    constraints = fitted(shaping.constraints(), counts, longest, text)
    problem = Problem(counts, workers, constraints=constraints)
    if shaping.robust:
        weighted, narrowed = discounted(counts, text, split, constraints, longest, workers)
        learned = (
            Solver(weighted, longest, workers, narrowed).solve(settings.slots, settings.goal(started)).learned
        )
    return train_on(problem, settings, started, learned)


def _check_shaping(domain: Domain, settings: Settings) -> None:
    flag = settings.shaping.flags[0]
    if domain.split is None:
        raise InputError(f"{flag} is for text, and the inputs are read as {domain.name}. Leave it out.")
    if settings.shaping.rereads and isinstance(domain, CountedDomain):
        raise InputError("--phrases, --balance, --robust and --min-documents need documents, not counts.")
    settings.shaping.check_tokens(domain.split, settings.specials)
