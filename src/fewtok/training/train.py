"""`fewtok.train`: read the corpus once, make an objective of it, have that solved, and certify the result."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from msgspec import convert

from fewtok.corpus import listed
from fewtok.corpus.limits import MEMORY_PER_RATED_BYTE
from fewtok.counts import Counts
from fewtok.counts.counts import MIN_PASSAGES
from fewtok.counts.specials import warn_of_removed
from fewtok.counts.statistics import Needs, Statistics
from fewtok.domains import open_corpus
from fewtok.domains.detection import find_recipe
from fewtok.objective.certificates import BALANCE, worded_stage
from fewtok.objective.objective import Objective, Phrases, constrained, requiring, robust
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError, no_text, only_for_text
from fewtok.runtime.threads import Workers
from fewtok.tokenizer import Specials, check_output
from fewtok.tokenizer import manifest as entries
from fewtok.training.assembly import (
    certified_tokenizer,
    certify_phrases,
    record,
    sorted_by_use,
    stage_certificate,
)
from fewtok.training.convex import Solution
from fewtok.training.document_rule import obeying_merges, with_common_characters, with_document_rule
from fewtok.training.merges import objective as quality_objective
from fewtok.training.messages import warn_if_memorised, warn_if_smaller, warn_of_idle_flags
from fewtok.training.methods import Trainer
from fewtok.training.options import DEFAULT_TOKEN_LENGTH, TrainOptions
from fewtok.training.precompile import precompiling
from fewtok.training.result import Trained, TrainedTokenizer, Vocabulary
from fewtok.training.user_tokens import check_required, constraints_of, special_tokens

if TYPE_CHECKING:
    from fewtok.training.parallel_text import ParallelText

_PLAIN_GAP = 0.3  # percent, for the solve that a balanced vocabulary is set beside; balance costs far more


@takes(TrainOptions)
def train(options: TrainOptions) -> TrainedTokenizer:
    """Train on files, folders, globs, datasets, counts or a recipe, and on `texts`; save it in `output`.

    `vocab_size` counts every id. The convex method stops within `gap` percent of its bound, after
    `time_limit` seconds, or when it no longer gains; `certify` gives the other methods a bound too.
    `holdout` is a share of the documents, or other inputs, on which the result is set beside BPE. With a
    folder for `checkpoints`, the same call goes on where an interrupted one stopped.
    """
    if options.output is not None:
        check_output(options.output, options.overwrite)
    family = None
    if options.like is not None:
        from fewtok.training.families import following

        options, family = following(options)
    options = _with_recipe(options, specials := special_tokens(options, family))
    with progress.shown(options.progress), precompiling(options), open_trainer(options, specials) as trainer:
        check_aims(trainer)
        warn_of_idle_flags(trainer.domain.options, options)
        parallel = _parallel_text(trainer)
        if options.holdout is None and not options.report:
            trained = train_from_statistics(trainer, read_corpus(trainer), parallel)
        else:
            from fewtok.training.holdout import Holdout  # loads `measure`

            holdout = Holdout(trainer)
            statistics = holdout.after_reading(read_corpus(trainer, excerpts=holdout.excerpts_wanted))
            trained = holdout.beside_bpe(train_from_statistics(trainer, statistics, parallel), trainer.slots)
        if options.output is not None:
            trained.tokenizer.save(options.output, overwrite=options.overwrite)
        if options.report:
            from fewtok.measure.report import report_or_warn
            from fewtok.training.report import TrainingReport

            report_or_warn(TrainingReport(trained), options.report, options.overwrite)
    return TrainedTokenizer(trained)


def _with_recipe(options: TrainOptions, specials: Specials) -> TrainOptions:
    """A recipe becomes its documents, balanced by source."""
    if isinstance(options.inputs, Counts) or not (
        path := find_recipe(listed(options.inputs), options.format)
    ):
        return options
    if options.balance or options.texts is not None:
        raise InputError(f"{path} gives the documents and their weights. Leave --balance and `texts` out.")
    from fewtok.recipe.corpus import GROUP, TEXT, RecipeCorpus

    recipe: Any = RecipeCorpus(path, specials, options, options.output)
    return replace(
        options, inputs=(), texts=recipe, text_field=TEXT, balance=GROUP if recipe.has_groups else None
    )


@contextmanager
def open_trainer(options: TrainOptions, specials: Specials, **corpus: Any) -> Iterator[Trainer]:
    """Nothing is read yet. `corpus` holds further keywords of `open_corpus`."""
    started, outputs = time.monotonic(), [] if options.output is None else [options.output]
    given = options.inputs, options.texts, specials.texts
    reading = options.reading
    if options.uses_quality:
        reading = replace(reading, memory_per_byte=MEMORY_PER_RATED_BYTE)
    corpus = {"reading": reading, "default_split": options.default_split} | corpus
    with (
        open_corpus(options, *given, outputs=outputs, solve_key=options.checkpoint_key(), **corpus) as domain,
        Workers(options.threads) as workers,
    ):
        yield Trainer(options, specials, domain, workers, started)


def check_aims(trainer: Trainer) -> None:
    """The checks that need the domain, made before any of it is read."""
    options, split = trainer.options, trainer.domain.split
    constraints_of(options, ())
    if split is not None:
        trainer.specials.check_split(split)
        remedy = "Make it a --special" + ("" if options.phrases else ", or train with --phrases")
        check_required(
            options.required, split.for_phrases() if options.phrases else split, trainer.specials, remedy
        )
    check_text_only(trainer)
    lacking = 1 + options.phrases + len(options.required) - trainer.slots
    if options.aims() and lacking > 0:
        raise InputError(
            f"--vocab-size {options.vocab_size:,} leaves no room to learn beside the bytes, the specials "
            f"and {len(options.required):,} required tokens. Give at least {options.vocab_size + lacking:,}."
        )


def check_text_only(trainer: Trainer) -> None:
    flags = [flag for flag in trainer.options.aim_flags() if flag != "--min-count"]
    flags += ["--portable"] * trainer.options.portable
    if flags and not trainer.domain.alphabet.is_bytes:
        raise only_for_text(flags[0], trainer.domain.name)


def _parallel_text(trainer: Trainer) -> "ParallelText | None":
    """Read before the corpus, so that a fault in it costs no time."""
    if not trainer.options.parallel:
        return None
    from fewtok.training.parallel_text import ParallelText  # loads the tables of language codes

    return ParallelText(trainer.options.parallel, str(trainer.options.balance), trainer.domain.reading)


def read_corpus(trainer: Trainer, **changes: Any) -> Statistics:
    """The one pass that serves all aims. `changes` replace fields of its `Needs`."""
    options, alphabet = trainer.options, trainer.domain.alphabet
    needs_every_piece = options.uses_quality or options.balance is not None
    needs = options.part(
        Needs,
        limit=trainer.budget.limit_for_every_piece if needs_every_piece else trainer.budget.limit,
        holdout=options.holdout_share or 0,
        alpha=options.alpha if options.alpha and options.method == "convex" else None,
        rated=options.method == "quality",
        sample_bytes=trainer.budget.sample_bytes if options.phrases else None,
    )
    statistics = trainer.domain.statistics(replace(needs, **changes))
    counts = statistics.counts
    written = getattr(options.texts, "controls", {})  # by the chat template, in a recipe's chats
    warn_of_removed(Counter(counts.specials) - Counter(written))
    if not len(counts) and counts.left_out:
        raise InputError("Not even the commonest pieces fit in memory. Raise --memory, or cut long ones.")
    if not len(counts):
        raise no_text()
    if counts.alphabet_size != alphabet.size or (alphabet.is_bytes and counts.split is None):
        raise InputError("These counts have no split rule for text. Make them with `fewtok count`.")
    if statistics.sample is not None and not statistics.sample.bytes:
        raise InputError("The inputs hold no line short enough to sample for --phrases. Raise --memory.")
    if statistics.passages and statistics.passages.counts.max() < MIN_PASSAGES:
        raise InputError(
            f"--robust learns only text that {MIN_PASSAGES} passages hold, and no piece of this "
            "corpus is in so many. Give more documents, or leave --robust out."
        )
    if needs_every_piece:
        trainer.budget.check_fits(counts, options.max_length if options.method == "convex" else None)
    return statistics


def plain_objective(trainer: Trainer, statistics: Statistics, min_slots: int | None = None) -> Objective:
    """What the tokenizer's own certificate speaks of: the corpus under `--alpha` and the constraints.

    `min_slots` are those of the smallest size that it will be solved for, if that is not the trainer's.
    """
    options, split = trainer.options, statistics.counts.split
    spanning = dict.fromkeys(token for token in options.required if split and len(split.pieces(token)) > 1)
    alpha, sample = None if statistics.weighted is None else options.alpha or None, statistics.sample
    longest, phrases = options.max_token_length or 0, None
    if sample is not None:
        most = trainer.budget.max_phrase_symbols
        phrases = Phrases(sample, (*spanning,), longest, max_symbols=most, by_rank=options.portable)
    objective = Objective.of(
        statistics, trainer.slots, options.max_length, trainer.domain.alphabet, alpha, phrases
    )
    constraints = constraints_of(options, (token for token in options.required if token not in spanning))
    if options.method != "convex" or options.portable:
        # Merges pass through parts of characters, and have a rule of their own.
        constraints = replace(constraints, whole_characters=False)
    if trainer.keeps_document_rule:
        constraints = with_document_rule(constraints, statistics.counts)
    objective = constrained(
        objective, constraints.or_none(), statistics.documents, threads=trainer.workers.count
    )
    if options.method == "convex":
        slots = objective.slots + len(spanning) if min_slots is None else min_slots
        objective = with_common_characters(objective, slots)
    if options.searches_ranks and not options.looks_up:
        from fewtok.training.portable import with_prefixes

        objective = with_prefixes(objective)
    return objective


def train_from_statistics(
    trainer: Trainer,
    statistics: Statistics,
    parallel: "ParallelText | None" = None,
    chosen: Vocabulary | None = None,
) -> Trained:
    """`chosen` takes the place of the method's vocabulary."""
    options, domain = trainer.options, trainer.domain
    plain = objective = plain_objective(trainer, statistics)
    if statistics.passages:
        objective = robust(objective, statistics.passages, statistics.group_passages)
    if options.balance:
        from fewtok.training.balance import Balancer

        balancer = Balancer(trainer, objective, parallel)
        objective = balancer.objective()
    chosen = obeying_merges(plain, chosen) if chosen else trainer.fit(objective)

    # Under --robust and --balance the tokenizer's bound, and what they cost, come from a solve without them.
    baseline, goal = chosen, replace(trainer.goal, gap=max(options.gap, _PLAIN_GAP if options.balance else 0))
    if options.balance:
        baseline = trainer.fit(plain, goal)
    solution = baseline.solution
    if options.robust and solution and not options.balance:
        solution = trainer.solver(plain).solve(plain.slots, goal)
    if options.certify and options.method != "convex":
        solution = _bound_for(trainer, plain, chosen)

    tokens, uses = sorted_by_use(trainer, plain, chosen)
    trained = certified_tokenizer(trainer, plain, tokens, uses, solution, merges=chosen.merges, gap=goal.gap)
    tokenizer, recorded = trained.tokenizer, dict[str, Any]()
    if plain.phrases:
        recorded |= certify_phrases(trainer, tokenizer, chosen, plain.phrases.sample.share)
    if options.balance:
        bound = None
        if chosen.solution:
            proof = worded_stage(stage_certificate(trainer, objective, tokens, chosen.solution), objective)
            tokenizer.add_stage_certificate(BALANCE, proof)
            bound = proof.lower_bound
        recorded["balance"] = balancer.manifest_entry(objective, chosen, baseline, bound)
    if options.uses_quality or not domain.alphabet.is_bytes:
        recorded["domain"] = convert(domain.to_json(), entries.DomainEntry)
    if plain.rated is not None:
        measured = quality_objective(
            tokenizer, plain.rated, trainer.score.alpha, weights=trainer.score.weights
        )
        recorded["objective"] = entries.ObjectiveEntry(**measured.to_json())
    record(tokenizer, **recorded)
    warn_if_smaller(tokenizer, options)
    if not domain.alphabet.is_bytes:
        warn_if_memorised(tokenizer, options)
    return replace(trained, objective=objective)


def _bound_for(trainer: Trainer, objective: Objective, merged: Vocabulary) -> Solution:
    """`--certify`: the prices for a vocabulary that came without any."""
    longest = max(int(merged.tokens.lengths.max()), trainer.options.max_token_length or DEFAULT_TOKEN_LENGTH)
    objective = requiring(objective, merged.required_parts) if merged.required_parts else objective
    objective = replace(objective, max_length=longest)
    return trainer.solver(objective).solve(objective.slots, replace(trainer.goal, for_bound=True))
