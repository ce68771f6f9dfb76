"""Checking the certificates that came with training, against a fresh count of the corpus."""

from collections.abc import Iterable

from fewtok.certificate import Certificate
from fewtok.certificate.check import check
from fewtok.corpus import ReadOptions
from fewtok.corpus.documents import Source
from fewtok.counts import Counts
from fewtok.counts.holdout import Sides
from fewtok.counts.rated import Rated
from fewtok.counts.rereading import Rereading
from fewtok.counts.trimming import trimmed
from fewtok.domains import Domain, DomainOptions, open_domain
from fewtok.objective.recounting import limit_of, refitted, token_counts, worded
from fewtok.objective.stages import BALANCE, PHRASES, WORDS
from fewtok.runtime import progress
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.messages import reason_of, some_of
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.folder import DOMAIN, HOLDOUT, MANIFEST
from fewtok.tokenizer.tokenizer import Tokenizer
from fewtok.verification.stages import check_balance, check_phrases, count_for_balance


def check_own(
    tokenizer: Tokenizer,
    sources: list[Source],
    texts: Iterable[str | bytes] | None,
    options: ReadOptions,
    threads: int | None,
) -> Certificate:
    """Check those of stages too. A phrase tokenizer has no other, and gives that of its second stage."""
    certificate, stages = tokenizer.certificate, tokenizer.stage_certificates
    share = _held_out_share(tokenizer)
    own = set() if tokenizer.split is None else {BALANCE} if certificate else {WORDS, PHRASES}
    if unknown := stages.keys() - own:
        raise CheckFailed(
            f"The tokenizer has a certificate of the stage {min(unknown)!r}, which is not its own."
        )
    if certificate is None:
        first = stages.get(WORDS, stages[PHRASES])
        with (
            Rereading(sources, texts, options, share, limit_of(first), first.specials) as text,
            Workers(threads) as workers,
        ):
            return check_phrases(tokenizer, text, workers)

    weighting, constraints = certificate.weighting, certificate.prices.constraints
    limit, specials = limit_of(certificate), tuple(certificate.specials)
    if stages or (tokenizer.split and constraints and constraints.min_documents > 1):
        with Rereading(sources, texts, options, share, limit, specials) as text, Workers(threads) as workers:
            if stages:
                counts, groups = count_for_balance(tokenizer, text, workers)
            else:
                counts = text.count(SplitRule.of(tokenizer.split), workers)
            _check_whole(tokenizer, certificate, counts, counts, text, threads)
            if stages:
                check_balance(tokenizer, counts, groups, text, workers)
        return certificate
    domain = _domain(tokenizer, share, specials, sources, texts, options, threads)
    weighted = domain.weighted(weighting.alpha) if weighting else None
    counts = domain.counts(None if weighting else limit)
    judged = counts if weighted is None else weighted
    if limit and not weighting:
        counts = judged = trimmed(counts, limit, Workers(1))
    _check_whole(tokenizer, certificate, counts, judged, None, threads)
    return worded(certificate, tokenizer.alphabet)


def _domain(
    tokenizer: Tokenizer,
    share: float,
    specials: tuple[str, ...],
    sources: list[Source],
    texts: Iterable[str | bytes] | None,
    reading: ReadOptions,
    threads: int | None,
) -> Domain:
    """The inputs, to be read as training read them."""
    name = tokenizer.alphabet.domain
    saved = tokenizer.manifest.get(DOMAIN, {"name": name, "options": {}})
    if not (isinstance(saved, dict) and saved.get("name") == name and isinstance(saved.get("options"), dict)):
        raise CheckFailed(f"The domain in {MANIFEST} is damaged. Restore it from a copy.")
    try:
        options = DomainOptions.of(saved["options"])
        options.check_for(name)
    except (TypeError, InputError) as error:
        raise CheckFailed(
            f"The domain's options in {MANIFEST} are damaged ({reason_of(error)}). Restore it from a copy."
        ) from None
    domain = open_domain(
        sources,
        texts=texts,
        domain=name,
        options=options,
        reading=reading,
        split=tokenizer.split,
        threads=threads,
        alphabet=tokenizer.alphabet,
        specials=specials,
    )
    if share and not domain.holds_out:
        raise InputError(
            f"{MANIFEST} says that training held a share of the documents out, and none can be taken out of "
            f"{sources[0] if sources else '`texts`'}. Give the corpus itself."
        )
    return domain.divided(Sides(share))


def _check_whole(
    tokenizer: Tokenizer,
    certificate: Certificate,
    counts: Counts,
    judged: Counts,
    text: Rereading | None,
    threads: int | None,
) -> None:
    """`judged` are the counts that the certificate speaks of: `counts`, or the same weighted by quality."""
    with progress.task("Checking the certificate"):
        tokens = int(token_counts(tokenizer.encoder, judged, threads).sum())
        try:
            check(refitted(certificate, counts, text), judged, tokenizer.tokens, tokens, threads)
        except CheckFailed as error:
            if certificate.counts_sha256 == judged.digest():
                raise
            advice = _input_changes(tokenizer, counts)
            if others := sorted(counts.specials.keys() - certificate.specials.keys()):
                advice = f"\nThese counts leave out {some_of(others)}; training did not. Give the corpus."
            raise CheckFailed(f"{error}{advice}") from None
        if weighting := certificate.weighting:
            plain = int(token_counts(tokenizer.encoder, counts, threads).sum())
            if judged is counts or (weighting.tokens, weighting.scale) != (plain, Rated.SCALE):
                raise CheckFailed(
                    f"The certificate claims {weighting.tokens:,} tokens, at a scale of {weighting.scale:,}, "
                    f"but the tokenizer takes {plain:,}, at {Rated.SCALE:,}."
                )


def _input_changes(tokenizer: Tokenizer, counts: Counts) -> str:
    """Where to look when the corpus differs, going by the manifest, which may be absent or edited."""
    try:
        then = {entry["sha256"] for entry in tokenizer.manifest["inputs"]}
        now = {entry["sha256"]: str(entry["name"]) for entry in counts.inputs}
    except (KeyError, TypeError):
        return ""
    if not then or not now:
        return ""
    gone, new = then - now.keys(), sorted(now[key] for key in now.keys() - then)
    lines = [f"\nNew or changed since training: {some_of(new)}"] * bool(new)
    lines += [f"\nMissing or changed: {len(gone):,} of the {len(then):,} inputs of training"] * bool(gone)
    return "".join(lines) or "\nThe files have not changed. Check --text-field, --format and --encoding."


def _held_out_share(tokenizer: Tokenizer) -> float:
    entry = tokenizer.manifest.get(HOLDOUT)
    share = entry.get("share", 0) if isinstance(entry, dict) else 0
    if type(share) not in (int, float) or not 0 <= share < 1:
        raise CheckFailed(f"The held-out share in {MANIFEST} is damaged. Restore it from a copy.")
    if share:
        progress.note(f"The bound does not cover the {100 * share:g}% of documents that training held out.")
    return share
