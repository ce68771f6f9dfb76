"""The options of reading and counting a corpus: `count`'s, and the groups that other commands inherit."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

from fewtok.corpus.limits import MIN_MEMORY
from fewtok.corpus.options import ReadOptions
from fewtok.options import (
    INPUTS,
    QUALITY,
    RUNNING,
    SPECIALS,
    Checkpoints,
    ClusterOptions,
    Flag,
    InputOptions,
    Inputs,
    Options,
    Overwrite,
    RunOptions,
    SchedulerOptions,
    flag_of,
    output_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer, size_in_bytes

if TYPE_CHECKING:
    from fewtok.split import SplitRule

DOMAINS = ("text", "dna", "market")
SPLITS = ("words", "nanochat", "gpt2", "gpt4", "o200k", "llama3")
PHRED = ("33", "64", "solexa")
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_ROWS_PER_SYMBOL = 1_000_000
MAX_MIN_DOCUMENTS = 1000  # so many ids are kept for each piece

# Headings of --help.
AIMS, CONSTRAINTS = "Other aims", "Constraints"
_TEXT, _DNA, _MARKET = "Noisy text", "DNA", "Markets"
_DOMAIN_OF_PANEL = {_TEXT: "text", _DNA: "dna", _MARKET: "market"}

_QUALITY_SOURCES = {
    "field": ("quality_field", "quality_scale", "missing_quality"),
    "social": ("dictionary", "embedding_model", "time_field", "time_reference", "affinity"),
}


def flag_name(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True, kw_only=True)
class SymbolOptions(Options):
    """The domains' options that decide which symbols are read. None leaves the choice to the domain."""

    sample_bases: Annotated[
        int | None,
        Flag("COUNT", "Take a random sample of reads with this many bases, such as 20Mb.", _DNA, "all"),
    ] = None
    rows_per_symbol: Annotated[
        int | None, Flag("N", "Rows in one symbol.", _MARKET, "5 of a book; 1 bar")
    ] = None
    tick_size: Annotated[
        float | None, Flag("NUMBER", "The unit of a book's moves.", _MARKET, "each instrument's tick")
    ] = None

    def check(self) -> None:
        _check_rows("--rows-per-symbol", self.rows_per_symbol)
        if self.tick_size is not None and not 1e-18 <= self.tick_size <= 1e18:
            raise InputError(f"--tick-size is {self.tick_size}; give a step of the price, such as 0.01.")
        if self.sample_bases is not None and self.sample_bases < 1:
            raise InputError(f"--sample-bases is {self.sample_bases}; give a number such as 20000000.")


@dataclass(frozen=True, kw_only=True)
class QualityOptions(SymbolOptions):
    """With those that decide each symbol's quality."""

    quality_from: Annotated[
        str | None, Flag("field|social", "A field, or QA-Token's four scores.", _TEXT, "field")
    ] = None
    quality_field: Annotated[
        str | None,
        Flag("FIELD", "The field with a quality per document, word or character.", _TEXT, "quality"),
    ] = None
    quality_scale: Annotated[
        float | None, Flag("NUMBER", "The best value of that field.", _TEXT, "1; 100 if most are above 10")
    ] = None
    missing_quality: Annotated[
        float | None, Flag("NUMBER", "The quality, 0 to 1, where there is none.", _TEXT, "stop")
    ] = None
    dictionary: Annotated[
        str | None, Flag("FILE", "Social: correct words.", _TEXT, "the corpus's common words")
    ] = None
    embedding_model: Annotated[
        str | None, Flag("NAME|DIR", "Social: the model to embed with.", _TEXT, EMBEDDING_MODEL)
    ] = None
    time_field: Annotated[
        str | None, Flag("FIELD", "Social: the field with each document's time.", _TEXT)
    ] = None
    time_reference: Annotated[
        str | None, Flag("TIME", "Social: when age is zero.", _TEXT, "the latest document")
    ] = None
    affinity: Annotated[
        float | None, Flag("NUMBER", "Social: favour merging tokens of like meaning.", _TEXT, "0")
    ] = None
    phred: Annotated[
        str | None, Flag("|".join(PHRED), "How FASTQ spells quality.", _DNA, "found from each file")
    ] = None
    position_decay: Annotated[
        float | None, Flag("NUMBER", "How much less a read's ends count.", _DNA, "0.014")
    ] = None
    horizon: Annotated[int | None, Flag("N", "Symbols ahead over which a return is taken.", _MARKET, "5")] = (
        None
    )

    def check(self) -> None:
        self._check_text()
        _check_rows("--horizon", self.horizon)
        if self.phred is not None and str(self.phred) not in PHRED:
            raise InputError(f"--phred is {self.phred!r}; give 33, 64 or solexa.")
        if self.position_decay is not None and not 0 <= self.position_decay < math.inf:
            raise InputError(f"--position-decay is {self.position_decay}; give 0 or more, such as 0.014.")

    def _check_text(self) -> None:
        source = self.quality_from or "field"
        if source not in _QUALITY_SOURCES:
            raise InputError(f"--quality-from is {source!r}; give field or social.")
        for owner, names in _QUALITY_SOURCES.items():
            for name in names:
                if owner != source and getattr(self, name) is not None:
                    raise InputError(
                        f"{flag_name(name)} belongs to --quality-from {owner}. Give that, or leave it out."
                    )
        if self.quality_scale is not None and not 0 < self.quality_scale < math.inf:
            raise InputError(
                f"--quality-scale is {self.quality_scale}; give the best value, such as 1 or 100."
            )
        if self.missing_quality is not None and not 0 <= self.missing_quality <= 1:
            raise InputError(f"--missing-quality is {self.missing_quality}; give a number from 0 to 1.")
        if self.affinity is not None and not 0 <= self.affinity < math.inf:
            raise InputError(f"--affinity is {self.affinity}; give 0 or more, such as 1.")
        if self.time_reference is not None and self.time_field is None:
            raise InputError("--time-reference needs --time-field. Name the field with each document's time.")


def _check_rows(flag: str, value: int | None) -> None:
    if value is not None and not (type(value) is int and 1 <= value <= MAX_ROWS_PER_SYMBOL):
        raise InputError(f"{flag} is {value!r}; give a whole number from 1 to {MAX_ROWS_PER_SYMBOL:,}.")


@dataclass(frozen=True, kw_only=True)
class DomainOptions(QualityOptions):
    """With those that only `tune` takes. The values are plain JSON, as a manifest keeps them."""

    label_field: Annotated[
        str | None, Flag("FIELD", "For tune: the field with each document's class.", QUALITY)
    ] = None
    window: Annotated[int | None, Flag("N", "Symbols in each labelled window of tune.", _MARKET, "16")] = None

    def check(self) -> None:
        _check_rows("--window", self.window)

    @staticmethod
    def of(values: Mapping[str, Any]) -> "DomainOptions":
        """From what `to_json` gave."""
        if unknown := [name for name in values if name not in _DOMAIN_OF]:
            raise InputError(f"There is no option {unknown[0]!r}. The domains take: {', '.join(_DOMAIN_OF)}.")
        return DomainOptions(**values)

    def to_json(self) -> dict[str, Any]:
        """The options that were given."""
        return {name: value for name in _DOMAIN_OF if (value := getattr(self, name)) is not None}

    def for_quality(self) -> list[str]:
        """The flags that were given and that shape only qualities."""
        others = ("phred", "position_decay", "horizon")
        return [flag_name(name) for name in self.to_json() if _DOMAIN_OF[name] == "text" or name in others]

    def check_for(self, domain: str) -> None:
        for name in self.to_json():
            if _DOMAIN_OF[name] not in (None, domain):
                raise InputError(
                    f"{flag_name(name)} belongs to --domain {_DOMAIN_OF[name]}, and "
                    f"the inputs are read as {domain}. Leave it out, or give that domain."
                )


_DOMAIN_OF = {
    each.name: _DOMAIN_OF_PANEL.get(str(flag.panel))
    for each in fields(DomainOptions)
    if (flag := flag_of(each.type))
}


DomainName = Annotated[
    str | None, Flag("|".join(DOMAINS), "The kind of data.", default="found from the files")
]


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Options):
    split: Annotated[
        "SplitRule | str | None",
        Flag(
            "NAME",
            f"The split rule: {', '.join(SPLITS)}, or a regular expression.",
            default="words; llama3 with --portable",
            choices=SPLITS,
        ),
    ] = None
    digits: Annotated[
        int | str | None,
        Flag("1|2|3|3-right", "How many digits a piece may hold.", default="the split rule's"),
    ] = None


@dataclass(frozen=True, kw_only=True)
class PassOptions(InputOptions, SchedulerOptions, RunOptions):
    """How a pass over a corpus reads, and where it runs."""

    checkpoints: Checkpoints = None


@dataclass(frozen=True, kw_only=True)
class CountingOptions(SplitOptions, SymbolOptions, PassOptions):
    """All that shapes the counts of any domain."""

    domain: DomainName = None


@dataclass(frozen=True, kw_only=True)
class CorpusOptions(QualityOptions, CountingOptions):
    """Of the commands that train on any domain."""


@dataclass(frozen=True, kw_only=True)
class MemoryOptions(Options):
    memory: Annotated[
        int | str | None,
        Flag("SIZE", "The memory to stay within, such as 16GB.", RUNNING, "half the machine's"),
    ] = None

    def check(self) -> None:
        if self.memory is not None and (size_in_bytes(self.memory) or 0) < MIN_MEMORY:
            raise InputError(f"--memory is {self.memory!r}; give a size of at least 500MB, such as 16GB.")

    @property
    def reading(self) -> ReadOptions:
        """For a record with input options too. Its limits on a record and a piece follow `memory`."""
        memory = None if self.memory is None else size_in_bytes(self.memory)
        return self.part(InputOptions).part(ReadOptions, memory_bytes=memory)


@dataclass(frozen=True, kw_only=True)
class MinDocumentsOptions(Options):
    min_documents: Annotated[
        int, Flag("N", "Learn only text that this many documents hold.", CONSTRAINTS)
    ] = 1

    def check(self) -> None:
        check_integer("--min-documents", self.min_documents, 1, MAX_MIN_DOCUMENTS)


@dataclass(frozen=True, kw_only=True)
class AimOptions(MinDocumentsOptions):
    """The options of `train` that need more than plain counts, and that `count` therefore takes too."""

    robust: Annotated[bool, Flag(None, "Favour tokens that many documents hold.", AIMS)] = False
    balance: Annotated[
        str | None,
        Flag("FIELD", "Lower the cost of the worst-served value of this field, such as lang.", AIMS),
    ] = None


@dataclass(frozen=True, kw_only=True)
class CountOptions(AimOptions, CountingOptions, ClusterOptions, MemoryOptions):
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Iterable[str | bytes] | None = None
    output: Annotated[StrPath | None, output_flag("FILE", "The counts file to write.")] = None
    special: Annotated[
        Iterable[str] | None,
        Flag(
            "TEXT", "A special token, whose spelling is not counted.", SPECIALS, "<|endoftext|>", repeats=True
        ),
    ] = None
    no_special: Annotated[bool, Flag(None, "Count <|endoftext|> as text.", SPECIALS)] = False
    holdout: Annotated[
        float | None,
        Flag(
            "SHARE", "Do not count this share of the documents, such as 5%; keep their text for train.", AIMS
        ),
    ] = None
    memory: Annotated[
        int | str | None, Flag("SIZE", "The memory to stay within, such as 16GB.", RUNNING, "no limit")
    ] = None
    overwrite: Overwrite = False

    def check(self) -> None:
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < float(self.holdout) < 1):
            raise InputError(
                f"--holdout is {self.holdout}; give a share between 0 and 1, such as 0.05 or 5%."
            )
