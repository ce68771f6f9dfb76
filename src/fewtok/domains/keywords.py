"""The fields of `DomainOptions` as keywords, in the form that a type checker reads."""

from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.domains.options import DomainOptions
from fewtok.runtime.keywords import given


class SymbolKeywords(TypedDict, total=False):
    """Those that decide which symbols are read, and so apply to counts too."""

    sample_bases: int | None
    rows_per_symbol: int | None
    tick_size: float | None


class QualityKeywords(SymbolKeywords, total=False):
    quality_from: str | None
    quality_field: str | None
    quality_scale: float | None
    missing_quality: float | None
    dictionary: str | None
    embedding_model: str | None
    time_field: str | None
    time_reference: str | None
    affinity: float | None
    phred: str | None
    position_decay: float | None
    horizon: int | None


class LabelKeywords(QualityKeywords, total=False):
    """With those that only `tune` has a use for."""

    label_field: str | None
    window: int | None


def domain_options(keywords: SymbolKeywords) -> DomainOptions:
    return DomainOptions(**given(keywords, LabelKeywords))


class DomainKeywords(SymbolKeywords, ReadKeywords, total=False):
    domain: str | None
    split: Any
    digits: int | str | None


def domain_from(
    inputs: Any,
    texts: Iterable[str | bytes] | None,
    threads: int | None,
    keywords: DomainKeywords,
    specials: Sequence[str] = (),
) -> Any:
    from fewtok.domains.opening import open_domain

    return open_domain(
        inputs,
        texts=texts,
        domain=keywords.get("domain"),
        options=domain_options(keywords),
        reading=read_options(keywords),
        split=keywords.get("split"),
        digits=keywords.get("digits"),
        threads=threads,
        specials=specials,
    )
