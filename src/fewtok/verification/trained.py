"""Checking the certificates that came with training: each objective is built again from the corpus.

The manifest says which aims to apply. It needs no trust, since a certificate holds a hash of the weighted
counts, and its scope is worded afresh from the objective.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from fewtok.certificate import Certificate
from fewtok.certificate.certificate import MAX_SYMBOLS
from fewtok.certificate.check import check
from fewtok.certificate.constraints import spelled
from fewtok.certificate.token_trie import TokenTrie
from fewtok.corpus import ReadOptions, Source
from fewtok.counts import Counts, Cutoff, MemoryLimit
from fewtok.counts.piece_table import symbols_in
from fewtok.counts.quality_scores import Rated
from fewtok.counts.statistics import Needs, Statistics
from fewtok.domains import Domain, DomainOptions, open_corpus
from fewtok.domains.detection import find_recipe
from fewtok.domains.options import MAX_MIN_DOCUMENTS
from fewtok.objective.certificates import (
    BALANCE,
    PHRASES,
    WORDS,
    stage_counts,
    worded,
    worded_phrases,
    worded_stage,
)
from fewtok.objective.objective import Objective, Phrases, balanced, constrained, robust, token_counts
from fewtok.objective.phrases import WordRuns, corpus_token_counts, ranked_cost
from fewtok.recipe.corpus import TEXT, RecipeCorpus, weighted_shares
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.messages import reason_of, some_of
from fewtok.runtime.threads import Workers, machine_memory
from fewtok.split import SplitRule
from fewtok.split.patterns import SUPERBPE
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.tokenizer.folder import MANIFEST
from fewtok.tokenizer.manifest import Manifest
from fewtok.verification.options import TokenizerCorpusOptions

_MISSTATED = "A stage's certificate misstates its scope. Use the one made with this tokenizer."


def check_trained(
    tokenizer: Tokenizer, sources: list[Source], options: TokenizerCorpusOptions, reading: ReadOptions
) -> Certificate:
    """Check those of stages too. A phrase tokenizer has no other, and gives that of its second stage."""
    certificate, stages = tokenizer.certificate, tokenizer.stage_certificates
    own = set() if tokenizer.split is None else {BALANCE} if certificate else {WORDS, PHRASES}
    if unknown := stages.keys() - own:
        raise CheckFailed(
            f"The tokenizer has a certificate of the stage {min(unknown)!r}, which is not its own."
        )
    manifest = tokenizer.provenance
    if not certificate and not stages.keys() >= {WORDS, PHRASES}:
        raise _damaged(PHRASES)
    first = certificate or stages[WORDS]
    needs, recipe = _needs(manifest, first, certificate, stages), None
    if path := find_recipe(sources, options.format):
        recipe, sources = RecipeCorpus(path, tokenizer.specials, options, None), []
        reading = replace(reading, text_field=TEXT)
    with (
        open_corpus(
            options,
            sources,
            cast(Any, recipe) or options.texts,
            tuple(first.specials),
            alphabet=tokenizer.alphabet,
            split=tokenizer.split if certificate else _word_split(manifest),
            reading=reading,
            **_domain_options(manifest, tokenizer).to_json(),
        ) as domain,
        Workers(options.threads) as workers,
    ):
        if needs.holdout and (stored := domain.stored) and not stored.first.extras.aims.holdout:
            raise InputError(
                f"{MANIFEST} says that training held a share of the documents out, and none can be taken "
                f"out of {stored.name}. Give the corpus itself."
            )
        checker = _Checker(tokenizer, manifest, domain, domain.statistics(needs), needs.alpha, workers)
        with progress.task("Checking the certificate"):
            checked = checker.whole(certificate) if certificate else checker.phrases(first, stages[PHRASES])
            if BALANCE in stages:
                checker.balance(stages[BALANCE])
            checker.groups()
            checker.shares(recipe, needs.holdout)
    return checked


def _needs(
    manifest: Manifest, first: Certificate, whole: Certificate | None, stages: Mapping[str, Certificate]
) -> Needs:
    """What training gathered, as far as these certificates speak of it."""
    alpha, field = manifest.option("alpha"), manifest.option("balance")
    if whole:
        alpha = whole.weighting.alpha if whole.weighting else None
    elif not manifest.phrases or not (alpha is None or (isinstance(alpha, int | float) and 0 < alpha < 1000)):
        raise _damaged(PHRASES)
    is_grouped = bool(manifest.balance or BALANCE in stages)
    if is_grouped and not (manifest.balance and isinstance(field, str)):
        raise _damaged(BALANCE)
    min_documents = min_documents_of([first, *stages.values()])
    if share := (manifest.holdout and manifest.holdout.share) or 0:
        progress.note(f"The bound does not cover the {100 * share:g}% of documents that training held out.")
    cutoff = first.left_out and Cutoff(first.left_out["times"], first.left_out["parts"])
    return Needs(
        limit=MemoryLimit(machine_memory() // 4, cutoff=cutoff) if cutoff else None,
        holdout=share,
        min_documents=min_documents,
        robust=bool(stages and manifest.option("robust")),
        balance=field if is_grouped else None,
        alpha=alpha,
        sample_share=manifest.phrases.sample_share if manifest.phrases and not whole else None,
    )


def min_documents_of(certificates: list[Certificate]) -> int:
    limits = filter(None, (each.prices.constraints for each in certificates))
    if (min_documents := max((1, *(each.min_documents for each in limits)))) > MAX_MIN_DOCUMENTS:
        raise CheckFailed(
            f"The certificate speaks of {min_documents:,} documents, which no training can ask for."
        )
    return min_documents


class _Checker:
    def __init__(
        self,
        tokenizer: Tokenizer,
        manifest: Manifest,
        domain: Domain,
        statistics: Statistics,
        alpha: float | None,
        workers: Workers,
    ) -> None:
        if manifest.balance and manifest.balance.groups.keys() != statistics.groups.keys():
            raise _damaged(BALANCE)
        self._tokenizer, self._manifest, self._domain = tokenizer, manifest, domain
        self._statistics, self._workers, self._threads = statistics, workers, workers.count
        by_rank = tokenizer.merges is not None
        phrases = None if statistics.sample is None else Phrases(statistics.sample, by_rank=by_rank)
        # Each certificate names its own size.
        self._plain = Objective.of(statistics, 0, 0, tokenizer.alphabet, alpha, phrases)

    def whole(self, certificate: Certificate) -> Certificate:
        tokenizer, objective = self._tokenizer, self._under_constraints(certificate)
        counts, tokens = objective.counts, objective.cost(tokenizer.encoder, self._threads)
        try:
            self._check(certificate, objective, objective.weighted, tokenizer.tokens, tokens)
        except CheckFailed as error:
            if certificate.counts_sha256 == objective.weighted.digest():
                raise
            advice = _input_changes(self._manifest, counts)
            if others := sorted(counts.specials.keys() - certificate.specials.keys()):
                advice = f"\nThese counts leave out {some_of(others)}; training did not. Give the corpus."
            raise CheckFailed(f"{error}{advice}") from None
        if weighting := certificate.weighting:
            plain = int(token_counts(tokenizer.encoder, counts, self._threads).sum())
            if (weighting.tokens, weighting.scale) != (plain, Rated.SCALE):
                raise CheckFailed(
                    f"The certificate claims {weighting.tokens:,} tokens, at a scale of {weighting.scale:,}, "
                    f"but the tokenizer takes {plain:,}, at {Rated.SCALE:,}."
                )
        return worded(certificate, tokenizer.alphabet)

    def balance(self, certificate: Certificate) -> None:
        objective = self._under_aims(certificate)
        counts = stage_counts(objective)
        if not certificate.specials:  # those of earlier releases do not list them
            counts = replace(counts, specials={})
        tokens = objective.cost(self._tokenizer.encoder, self._threads)
        self._check(certificate, objective, counts, self._tokenizer.tokens, tokens)
        _check_wording(certificate, worded_stage(certificate, objective))

    def phrases(self, first: Certificate, second: Certificate) -> Certificate:
        """Both stages, that the tokenizer holds their tokens, and its own count."""
        tokenizer, saved, objective = self._tokenizer, self._manifest.phrases, self._under_aims(first)
        assert saved and objective.phrases
        word_tokens = _stored_tokens(first, BYTES.size)
        phrase_tokens = _stored_tokens(second, BYTES.size + len(word_tokens))
        words, vocabulary = replace(objective, phrases=None), BYTES.with_tokens(word_tokens)
        by_rank = objective.phrases.by_rank
        merges = merges_by_rank(vocabulary) if by_rank else None
        tokens = words.cost(words.encoder(vocabulary, merges), self._threads)
        self._check(first, words, stage_counts(words), word_tokens, tokens)
        _check_wording(first, worded_stage(first, words) if words.is_weighted else first)

        own = {*tokenizer.spellings, *(special.encode() for special in tokenizer.specials)}
        staged = [*vocabulary.to_bytes(), *spelled(phrase_tokens, vocabulary).to_bytes()]
        is_held = tokenizer.tokens.to_bytes()[: len(staged)] == staged if by_rank else own >= {*staged}
        # SuperBPE's rule is told by its name, since a later release may ship other Unicode tables.
        if not is_held or (
            str(tokenizer.split) != SUPERBPE if by_rank else tokenizer.split != objective.split
        ):
            raise CheckFailed(
                "The stages' certificates are for another vocabulary. Use those made with this one."
            )
        sample, prices = objective.phrases.sample, second.prices
        runs = WordRuns.of(objective, sample, vocabulary, self._workers).objective(
            objective, prices.slots, saved.min_pair_count, prices.constraints, prices.max_length
        )
        if by_rank:
            tokens = ranked_cost(runs, vocabulary, phrase_tokens, self._threads)
        else:
            tokens = TokenTrie(phrase_tokens).fewest_tokens(runs.weighted)
        self._check(second, runs, runs.weighted, phrase_tokens, tokens)
        _check_wording(second, worded_phrases(second, runs, saved.min_pair_count, sample.share, by_rank))

        tokens = int(corpus_token_counts(tokenizer.encoder, sample, self._domain, self._workers).sum())
        if tokens != (claimed := self._manifest.corpus and self._manifest.corpus.tokens):
            raise CheckFailed(f"The manifest claims {claimed} tokens, but the tokenizer takes {tokens:,}.")
        return second

    def groups(self) -> None:
        """The tokens of each group, if the tokenizer is balanced."""
        if not (saved := self._manifest.balance):
            return
        for name, tokens in self._plain.group_tokens(self._tokenizer.encoder, self._threads).items():
            if tokens != saved.groups[name].tokens:
                raise CheckFailed(
                    f"The manifest claims {saved.groups[name].tokens:,} tokens for the group {name!r}, "
                    f"but the tokenizer takes {tokens:,}."
                )

    def shares(self, recipe: RecipeCorpus | None, holdout: float) -> None:
        """That the multipliers were for this recipe. `groups` has checked the tokens."""
        if not (saved := self._manifest.balance) or (saved.measure != "recipe" and not recipe):
            return
        if not recipe or saved.measure != "recipe":
            raise CheckFailed(
                "Only one of training and this check had a recipe. Give what training was given."
            )
        sample, groups = self._statistics.sample, saved.groups
        counted = (1 - holdout) * (sample.share if sample else 1)
        shares = recipe.shares({name: group.tokens for name, group in groups.items()}, counted)
        for name, weighted in weighted_shares(shares, {n: g.multiplier for n, g in groups.items()}).items():
            claimed = groups[name].share or 0, groups[name].weighted_share or 0
            if abs(claimed[0] - shares[name].share) + abs(claimed[1] - weighted) > 1e-6:
                raise CheckFailed(
                    f"The manifest gives {name!r} {claimed[0]:.2%} of the mix and {claimed[1]:.2%} of the "
                    f"weight, but this recipe gives {shares[name].share:.2%} and {weighted:.2%}. "
                    "Give the recipe that it was trained for."
                )

    def _check(
        self, certificate: Certificate, objective: Objective, counts: Counts, vocabulary: Ragged, tokens: int
    ) -> None:
        """A file stores the limits of its constraints, and the objective has them worked out."""
        prices = replace(certificate.prices, constraints=objective.constraints)
        check(replace(certificate, prices=prices), counts, vocabulary, tokens, self._threads)

    def _under_constraints(self, certificate: Certificate) -> Objective:
        objective = replace(self._plain, max_length=certificate.prices.max_length)
        return constrained(
            objective, certificate.prices.constraints, self._statistics.documents, threads=self._threads
        )

    def _under_aims(self, certificate: Certificate) -> Objective:
        objective, statistics, saved = (
            self._under_constraints(certificate),
            self._statistics,
            self._manifest.balance,
        )
        if statistics.passages:
            objective = robust(objective, statistics.passages, statistics.group_passages)
        if not saved:
            return objective
        groups = statistics.groups
        multipliers = {name: saved.groups[name].multiplier for name in groups}
        sizes = (multipliers[name] * int(symbols_in(g.pieces, g.counts)) for name, g in groups.items())
        if sum(sizes) > MAX_SYMBOLS:  # a weight could wrap
            raise _damaged(BALANCE)
        return balanced(objective, multipliers)


def _domain_options(manifest: Manifest, tokenizer: Tokenizer) -> DomainOptions:
    saved, name = manifest.domain, tokenizer.alphabet.domain
    if saved and saved.name != name:
        raise CheckFailed(f"The domain in {MANIFEST} is damaged. Restore it from a copy.")
    try:
        options = DomainOptions.of(saved.options if saved else {})
        options.check_for(name)
    except (TypeError, InputError) as error:
        raise CheckFailed(
            f"The domain's options in {MANIFEST} are damaged ({reason_of(error)}). Restore it from a copy."
        ) from None
    return options


def _word_split(manifest: Manifest) -> SplitRule:
    assert manifest.phrases
    try:
        split = SplitRule.from_json(manifest.phrases.split)
        split.for_phrases()
    except (KeyError, TypeError, ValueError) as error:
        raise _damaged(PHRASES) from error
    return split


def _damaged(stage: str) -> CheckFailed:
    return CheckFailed(
        f"The manifest or the certificates of the stage `{stage}` are missing or damaged, or the corpus "
        "has other groups. Restore the folder from a copy, and give the inputs that it was trained on."
    )


def _stored_tokens(certificate: Certificate, symbols: int) -> Ragged:
    tokens = certificate.vocabulary
    if tokens is None or tokens.values.max(initial=0) >= symbols or len(set(tokens.to_bytes())) < len(tokens):
        raise CheckFailed("A stage's certificate does not hold its tokens. Restore it from a copy.")
    return tokens


def _check_wording(saved: Certificate, expected: Certificate) -> None:
    if (saved.scope, saved.conditions, saved.weighting) != (expected.scope, expected.conditions, None):
        raise CheckFailed(_MISSTATED)


def _input_changes(manifest: Manifest, counts: Counts) -> str:
    """Where to look when the corpus differs, going by the manifest, which may be absent or edited."""
    then = {entry.sha256 for entry in manifest.inputs or ()}
    now = {entry.get("sha256"): str(entry.get("name")) for entry in counts.inputs}
    if not then or not now:
        return ""
    gone, new = then - now.keys(), sorted(now[key] for key in now.keys() - then)
    lines = [f"\nNew or changed since training: {some_of(new)}"] * bool(new)
    lines += [f"\nMissing or changed: {len(gone):,} of the {len(then):,} inputs of training"] * bool(gone)
    return "".join(lines) or "\nThe files have not changed. Check --text-field, --format and --encoding."
