"""From a chosen vocabulary to a `Tokenizer`: the order of its ids, its certificates and its manifest."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from fewtok.certificate import Certificate
from fewtok.certificate.certificate import Weighting
from fewtok.certificate.check import issue
from fewtok.counts import Counts
from fewtok.counts.quality_scores import Rated
from fewtok.objective.certificates import PHRASES, WORDS, stage_counts, worded, worded_phrases, worded_stage
from fewtok.objective.objective import Objective, Usage, token_usage
from fewtok.objective.phrases import corpus_token_counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer import manifest as entries
from fewtok.tokenizer.encoder import Encoder, merges_by_rank
from fewtok.training.convex import Solution, Stop
from fewtok.training.document_rule import padded_specials
from fewtok.training.methods import Trainer
from fewtok.training.result import Trained, Vocabulary
from fewtok.version import __version__


def sorted_by_use(trainer: Trainer, objective: Objective, chosen: Vocabulary) -> tuple[Ragged, Usage]:
    """The tokens in the order of their ids, and how often the corpus uses each.

    The alphabet comes first, and then the others by falling use, or by rank if they are merges.
    """
    encoder, symbols = objective.encoder(chosen.tokens, chosen.merges), objective.alphabet.size
    if objective.phrases:
        uses = Usage(corpus_token_counts(encoder, objective.phrases.sample, trainer.domain, trainer.workers))
    else:
        uses = token_usage(encoder, objective.counts, trainer.workers.count)
    if chosen.merges is not None:
        return chosen.tokens, uses
    order = np.concatenate([np.arange(symbols), symbols + np.argsort(-uses.counts[symbols:], kind="stable")])
    return chosen.tokens.take(order), uses.take(order)


def certified_tokenizer(
    trainer: Trainer,
    objective: Objective,
    tokens: Ragged,
    uses: Usage,
    solution: Solution | None,
    *,
    merges: Array | None = None,
    retired: Mapping[int, str] | None = None,
    gap: float | None = None,
    slots: int | None = None,
) -> Trained:
    """With its manifest, and with a certificate if there is a solution, which was solved to `gap`.

    `slots` are those that the corpus was to fill, if they are not all of the trainer's.
    """
    counts, total, certificate = objective.counts, int(uses.counts.sum()), None
    if solution:
        claimed = (
            objective.cost(objective.encoder(tokens, merges), trainer.workers.count)
            if objective.alpha
            else total
        )
        certificate = worded(
            certificate_of(objective.weighted, tokens, claimed, solution, trainer.workers), objective.alphabet
        )
        if objective.alpha:
            certificate = replace(certificate, weighting=Weighting(objective.alpha, Rated.SCALE, total))
        is_wide = certificate.gap_percent > (trainer.options.gap if gap is None else gap)
        solution = replace(solution, stop=reason_to_stop(solution, counts, is_wide))
    manifest = entries.Manifest(
        fewtok=__version__,
        options=_recorded_options(trainer, counts, needed_memory=bool(solution and solution.subsampled)),
        inputs=entries.input_files(counts.inputs),
        corpus=entries.CorpusEntry(tokens=total, **counts.stats.to_json()),
        solver=_solver_entry(solution) if solution else None,
        left_out=entries.LeftOutEntry(**counts.left_out.to_json()) if counts.left_out else None,
    )
    taken = int(np.count_nonzero(tokens.lengths)) + len(trainer.specials) + len(retired or ())
    specials = padded_specials(
        trainer.specials, objective, trainer.options.vocab_size - taken, slots or trainer.slots
    )
    tokenizer = Tokenizer(
        objective.split,
        tokens,
        alphabet=objective.alphabet,
        merges=merges,
        specials=specials,
        retired=retired,
        certificate=certificate,
        token_counts=uses.counts,
        token_documents=uses.documents,
        provenance=manifest,
    )
    return Trained(tokenizer, objective, solution)


def reason_to_stop(solution: Solution, counts: Counts, is_wide: bool) -> Stop:
    """Memory, if the solver reached its gap on part of the pieces, and the gap on all of them `is_wide`."""
    is_partial = solution.subsampled or counts.left_out
    return Stop.MEMORY if is_partial and is_wide and solution.stop == Stop.GAP else solution.stop


def certificate_of(
    counts: Counts, tokens: Ragged, total: int, solution: Solution, workers: Workers
) -> Certificate:
    """That `tokens` take `total` on `counts`, and the bound that the solution's prices prove."""
    with progress.task("Certifying") as task:
        certificate = issue(counts, tokens, total, solution.prices, workers.count)
        task.status = f"gap {certificate.gap_percent:.3f}%"
    return certificate


def record(tokenizer: Tokenizer, **changes: Any) -> None:
    """Give a tokenizer's manifest these entries."""
    tokenizer.provenance = structs.replace(tokenizer.provenance, **changes)


def stage_certificate(
    trainer: Trainer, objective: Objective, tokens: Ragged, solution: Solution
) -> Certificate:
    return certificate_of(stage_counts(objective), tokens, solution.tokens, solution, trainer.workers)


def certify_phrases(
    trainer: Trainer, tokenizer: Tokenizer, chosen: Vocabulary, share: float
) -> dict[str, Any]:
    """Add both stages' certificates, and return their entries of the manifest."""
    words, phrases = chosen.stages[WORDS], chosen.stages[PHRASES]
    counts = words.objective.counts
    # The solver's own count lacks the pieces that were left out to save memory.
    vocabulary, by_rank = words.objective.alphabet.with_tokens(words.tokens), chosen.merges is not None
    encoder = Encoder(counts.split, vocabulary, merges_by_rank(vocabulary) if by_rank else None)
    solution = replace(words.solution, tokens=words.objective.cost(encoder, trainer.workers.count))
    first = worded_stage(stage_certificate(trainer, words.objective, words.tokens, solution), words.objective)
    second = stage_certificate(trainer, phrases.objective, phrases.tokens, phrases.solution)
    second = worded_phrases(second, phrases.objective, chosen.min_pair_count, share, by_rank)
    tokenizer.add_stage_certificate(WORDS, replace(first, vocabulary=words.tokens))
    tokenizer.add_stage_certificate(PHRASES, replace(second, vocabulary=phrases.tokens))
    needed_memory = share < 1 or words.solution.subsampled or phrases.solution.subsampled
    return {
        "options": _recorded_options(trainer, counts, needed_memory),
        "phrases": entries.PhrasesEntry(SplitRule.of(counts.split).to_json(), share, chosen.min_pair_count),
        "solver": entries.SolverEntry(
            words=_solver_entry(words.solution), phrases=_solver_entry(phrases.solution)
        ),
    }


def _solver_entry(solution: Solution) -> entries.SolverEntry:
    return entries.SolverEntry(solution.stop.value, solution.passes)


def _recorded_options(trainer: Trainer, counts: Counts, needed_memory: bool) -> dict[str, Any]:
    """With those that were not given but found, so that the run can be repeated."""
    options = trainer.options.manifest_entry()
    options |= trainer.score.to_json() if trainer.options.method == "quality" else {}
    options |= {"split": str(counts.split)} if counts.split else {}
    return options | ({"memory": trainer.budget.bytes} if needed_memory or counts.left_out else {})
