"""Checking a saved certificate of any tokenizer. Nothing here, or below, uses the solver."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from fewtok.certificate import Certificate, vocabulary_digest
from fewtok.certificate.check import check
from fewtok.corpus import ReadOptions
from fewtok.corpus.output_guard import find_sources
from fewtok.objective.certificates import PHRASES, stage_figures
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import gather
from fewtok.runtime.errors import CheckFailed, DamagedFile, InputError
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.backends import AnyTokenizer, TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer, TokensAdded
from fewtok.tokenizer.backends.pretrained import PretrainedTokenizer, load
from fewtok.tokenizer.definition import checked_tokens
from fewtok.tokenizer.folder import DEFINITION, is_resized
from fewtok.tokenizer.transformers_files import files_in
from fewtok.verification.export_files import check_export, rebuilt
from fewtok.verification.options import VerifyOptions
from fewtok.verification.pretrained import check_pretrained
from fewtok.verification.tokenizer_counts import EncodedCorpus, described, encode_corpus
from fewtok.verification.trained import check_trained

_BALANCE_FIGURES = "the groups' costs, the bound on the worst of them, and the price of balance"


@dataclass(frozen=True, eq=False, repr=False)
class Verified(Certificate):
    """A certificate that holds. A phrase tokenizer has none for the whole, and this is its second stage's."""

    stages: dict[str, dict[str, Any]] = field(default_factory=dict)
    holdout_share: float = 0  # of the documents: training set them aside, and the bound does not cover them
    uncertified_tokens: int | None = None  # a phrase tokenizer's, on the whole corpus
    unchecked: str | None = (
        None  # figures of its training that need more than the corpus and the certificates
    )

    @classmethod
    def of(cls, checked: Certificate, own: Tokenizer | None = None) -> "Verified":
        values = {each.name: getattr(checked, each.name) for each in fields(Certificate)}
        if own is None:
            return cls(**values)
        manifest = own.provenance
        return cls(
            **values,
            stages=stage_figures(own),
            holdout_share=(manifest.holdout and manifest.holdout.share) or 0,
            uncertified_tokens=manifest.corpus.tokens if manifest.corpus and not own.certificate else None,
            unchecked=_BALANCE_FIGURES if manifest.balance else None,
        )

    def to_json(self) -> dict[str, Any]:
        whole = self.summary() | {"scope": self.scope, "conditions": self.conditions}
        if self.uncertified_tokens is not None:
            whole = dict.fromkeys(whole) | {"tokens": self.uncertified_tokens}
        return whole | {
            "stages": self.stages,
            "holdout_share": self.holdout_share,
            "unchecked": self.unchecked,
        }

    def __repr__(self) -> str:
        return f"<Verified: {self.tokens:,} tokens, bound {self.lower_bound:,}, gap {self.gap_percent:.3f}%>"


@takes(VerifyOptions)
def verify(options: VerifyOptions) -> Verified:
    """Encode the corpus again, and work the bound out from the prices. Raises `CheckFailed`.

    Without `certificate`, the tokenizer must be one of ours, and the certificate from training is checked.
    So are the files for Hugging Face in its folder, or in a copy of them that is given with that certificate.
    """
    with progress.shown(options.progress):
        if options.certificate is None:
            own, name = _ours(options.tokenizer)
            reading = _reading_for(own.certificate or own.stage_certificates[PHRASES], options)
            with _naming(name):
                sources = find_sources(options.inputs, None, screen=reading.screen)
                if isinstance(own, PretrainedTokenizer):
                    return Verified.of(check_pretrained(own, sources, options, reading), own)
                return Verified.of(check_trained(own, sources, options, reading), own)
        if isinstance(options.certificate, Certificate):
            return _verify_given(options, options.certificate, None)
        with _damage_fails():
            certificate = Certificate.load(options.certificate)
        return _verify_given(options, certificate, options.certificate)


def _verify_given(options: VerifyOptions, certificate: Certificate, file: StrPath | None) -> Verified:
    reading = _reading_for(certificate, options)
    sources = find_sources(options.inputs, besides=file, screen=reading.screen)
    try:
        opened = open_tokenizer(options.tokenizer)
    except TokensAdded as error:
        raise CheckFailed(str(error)) from error
    if isinstance(opened, FewtokTokenizer):
        _check_files(opened.native, opened)
    elif origin := _origin(file, certificate):
        _check_files(origin, opened)
        with _naming(file):
            return Verified.of(check_trained(origin, sources, options, reading), origin)
    _check_portable(certificate, opened)
    limits = certificate.prices.constraints
    with _naming(file), _damage_fails():
        split = SplitRule.of(certificate.split) if limits and limits.document_rule else None
    found = encode_corpus(
        opened, sources, options, reading, specials=tuple(certificate.specials), trained_split=split
    )
    as_trained = _as_trained(found, opened, certificate)
    with _naming(file):
        checked = _checked(certificate, as_trained or found, options.threads)
    if as_trained and isinstance(opened, HuggingFaceTokenizer):
        with _naming(opened.name):
            original = rebuilt(opened, as_trained.vocabulary, certificate.split)
        _check_files(original, opened)
    return Verified.of(checked)


def _reading_for(certificate: Certificate, options: VerifyOptions) -> ReadOptions:
    return options.part(ReadOptions, screen=certificate.version >= 3)


def _check_files(original: Tokenizer, opened: AnyTokenizer) -> None:
    with _damage_fails(), _naming(opened.name):
        check_export(original, opened.files)


def _origin(file: StrPath | None, certificate: Certificate) -> Tokenizer | None:
    """The tokenizer that this certificate was saved with, if it still lies in that folder."""
    if file is None or not files_in(Path(file).parent)(DEFINITION):
        return None
    own = load(Path(file).parent)
    with _damage_fails():
        proofs = [own.certificate, *own.stage_certificates.values()]
    is_its_own = certificate.vocabulary or certificate.vocabulary_sha256 == vocabulary_digest(own.tokens)
    return own if is_its_own and any(p and p.to_bytes() == certificate.to_bytes() for p in proofs) else None


def _as_trained(
    found: EncodedCorpus, tokenizer: AnyTokenizer, certificate: Certificate
) -> EncodedCorpus | None:
    """The certificate from training fits an export too, which is still counted by its own library.

    Only the vocabulary differs in form: `encode_corpus` marks each special, and training does not.
    """
    if isinstance(tokenizer, FewtokTokenizer):
        return None
    rows, ordinary = tokenizer.vocabulary.tokens, tokenizer.vocabulary.ordinary
    tokens = checked_tokens(gather(rows.values, rows.offsets[:-1], rows.lengths * ordinary), BYTES)
    is_same = vocabulary_digest(tokens) == certificate.vocabulary_sha256
    return replace(found, vocabulary=tokens) if is_same else None


def _check_portable(certificate: Certificate, tokenizer: AnyTokenizer) -> None:
    if certificate.unit == "bases" and not isinstance(tokenizer, FewtokTokenizer):
        raise InputError(
            "A certificate of DNA is checked in the folder that `fewtok train` wrote. Give that."
        )
    if certificate.weighting:
        raise InputError("A weighted certificate is checked in its own folder. Leave --certificate out.")
    limits = certificate.prices.constraints
    if certificate.left_out or (limits and max(limits.min_count, limits.min_documents) > 1):
        raise InputError(
            "A certificate with left-out pieces, --min-count or --min-documents is checked in its own "
            "folder. Leave --certificate out."
        )


def _checked(certificate: Certificate, found: EncodedCorpus, threads: int | None) -> Certificate:
    if found.obstacle:
        raise CheckFailed(f"No certificate can be checked here. {found.obstacle}")
    prices, constraints = certificate.prices, certificate.prices.constraints
    with progress.task("Checking the certificate"):
        if constraints and constraints.document_rule and certificate.counts_sha256 == found.counts.digest():
            prices = replace(
                prices, constraints=constraints.fitted(found.counts, prices.max_length, threads=threads)
            )
        check(replace(certificate, prices=prices), found.counts, found.vocabulary, found.tokens, threads)
    covered = certificate.prices.slots + len((constraints and constraints.required) or ())
    if covered < found.slots:
        raise CheckFailed(
            f"The bound is for {covered:,} learned tokens, but the tokenizer has room for {found.slots:,}."
        )
    return described(certificate, found)


def _ours(given: TokenizerSpec) -> tuple[Tokenizer, str | None]:
    """A tokenizer with certificates from training, which are now read; and its folder, if it was given so."""
    if isinstance(given, AnyTokenizer):
        raise _not_ours(given.name)
    own, name = (given, None) if isinstance(given, Tokenizer) else (_loaded(given), path_or_url(given))
    with _damage_fails():
        certificate, stages = own.certificate, own.stage_certificates
    if certificate is None and PHRASES not in stages:
        raise InputError(
            f"{name or 'The tokenizer'} has no certificate. Train it with --certify; or write one with "
            "`fewtok certify -o FILE`, and give that here as --certificate."
        )
    return own, name


def _loaded(given: StrPath) -> Tokenizer:
    """From a folder or its description, here or at a URL. The export in that folder is checked."""
    place = Path(given).parent if Path(given).name == DEFINITION else given
    if is_resized(place):
        return load(place)
    if not (files := files_in(place))(DEFINITION):
        raise _not_ours(path_or_url(given))
    own = load(place)
    with _damage_fails(), _naming(place):
        check_export(own, files)
    return own


def _not_ours(name: str) -> InputError:
    return InputError(
        f"{name} is not a folder that `fewtok train` wrote. Check the path; for any other tokenizer, "
        "give --certificate FILE with the file from training or from `fewtok certify -o`."
    )


@contextmanager
def _damage_fails() -> Iterator[None]:
    """A damaged proof is a failed check, and not a bad input."""
    try:
        yield
    except DamagedFile as error:
        raise CheckFailed(str(error)) from error


@contextmanager
def _naming(source: StrPath | None) -> Iterator[None]:
    """Say which folder or file a failed check is about, if it came from one."""
    try:
        yield
    except CheckFailed as error:
        if source is None:
            raise
        raise CheckFailed(f"{path_or_url(source)}: {error}") from error
