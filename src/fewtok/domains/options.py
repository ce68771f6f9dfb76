"""The flags of the domains. Each field is a flag of the commands and a keyword of the Python functions."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from fewtok.runtime.errors import InputError

DOMAINS = ("text", "dna", "market")
EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_ROWS_PER_SYMBOL = 1_000_000
PHRED = ("33", "64", "solexa")

_QUALITY_SOURCES = {
    "field": ("quality_field", "quality_scale", "missing_quality"),
    "social": ("dictionary", "embedding_model", "time_field", "time_reference", "affinity"),
}


def _flag(domain: str | None, metavar: str, help: str, default: str | bool = False) -> Any:
    """A flag of one domain, or of all. `default` words for --help what leaving it out means."""
    return field(
        default=None, metadata={"domain": domain, "metavar": metavar, "help": help, "default": default}
    )


@dataclass(frozen=True, kw_only=True)
class DomainOptions:
    """None leaves a choice to the domain. Values are plain JSON, as the manifest keeps them."""

    label_field: str | None = _flag(None, "NAME", "For tune: the field with each document's class.")
    quality_from: str | None = _flag("text", "field|social", "A field, or QA-Token's four scores.", "field")
    quality_field: str | None = _flag(
        "text", "NAME", "The field with a quality per document, word or character.", "quality"
    )
    quality_scale: float | None = _flag(
        "text", "TOP", "The best value of that field.", "1; 100 if most are above 10"
    )
    missing_quality: float | None = _flag("text", "Q", "The quality, 0 to 1, where there is none.", "stop")
    dictionary: str | None = _flag("text", "FILE", "Social: correct words.", "the corpus's common words")
    embedding_model: str | None = _flag(
        "text", "NAME|DIR", "Social: the model to embed with.", EMBEDDING_MODEL
    )
    time_field: str | None = _flag("text", "NAME", "Social: the field with each document's time.")
    time_reference: str | None = _flag("text", "TIME", "Social: when age is zero.", "the latest document")
    affinity: float | None = _flag("text", "BETA", "Social: favour merging tokens of like meaning.", "0")
    phred: str | None = _flag("dna", "33|64|solexa", "How FASTQ spells quality.", "found from each file")
    position_decay: float | None = _flag("dna", "BETA", "How much less a read's ends count.", "0.014")
    sample_bases: int | None = _flag(
        "dna", "N", "Take a random sample of reads with N bases, such as 20Mb.", "all"
    )
    rows_per_symbol: int | None = _flag("market", "N", "Rows in one symbol.", "5 of a book; 1 bar")
    tick_size: float | None = _flag(
        "market", "PRICE", "The unit of a book's moves.", "each instrument's tick"
    )
    horizon: int | None = _flag("market", "N", "Symbols ahead over which a return is taken.", "5")
    window: int | None = _flag("market", "N", "Symbols in each labelled window of tune.", "16")

    def __post_init__(self) -> None:
        self._check_text()
        self._check_market()
        if self.phred is not None and str(self.phred) not in PHRED:
            raise InputError(f"--phred is {self.phred!r}; give 33, 64 or solexa.")
        if self.position_decay is not None and not 0 <= self.position_decay < math.inf:
            raise InputError(f"--position-decay is {self.position_decay}; give 0 or more, such as 0.014.")
        if self.sample_bases is not None and self.sample_bases < 1:
            raise InputError(f"--sample-bases is {self.sample_bases}; give a number such as 20000000.")

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "DomainOptions":
        """From keywords, or from `to_json`."""
        known = [entry.name for entry in fields(cls)]
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"There is no option {unknown[0]!r}. The domains take: {', '.join(known)}.")
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """The flags that were given."""
        return {
            entry.name: value for entry in fields(self) if (value := getattr(self, entry.name)) is not None
        }

    def for_quality(self) -> list[str]:
        """The flags that were given and that shape only qualities."""
        names = [entry.name for entry in fields(self) if entry.metadata["domain"] == "text"]
        names += ["phred", "position_decay", "horizon"]
        return [f"--{name.replace('_', '-')}" for name in names if getattr(self, name) is not None]

    def check_for(self, domain: str) -> None:
        for entry in fields(self):
            if getattr(self, entry.name) is not None and entry.metadata["domain"] not in (None, domain):
                raise InputError(
                    f"--{entry.name.replace('_', '-')} belongs to --domain {entry.metadata['domain']}, and "
                    f"the inputs are read as {domain}. Leave it out, or give that domain."
                )

    def _check_market(self) -> None:
        for name in "rows_per_symbol", "horizon", "window":
            value = getattr(self, name)
            if value is not None and not (type(value) is int and 1 <= value <= MAX_ROWS_PER_SYMBOL):
                raise InputError(
                    f"--{name.replace('_', '-')} is {value!r}; "
                    f"give a whole number from 1 to {MAX_ROWS_PER_SYMBOL:,}."
                )
        if self.tick_size is not None and not 1e-18 <= self.tick_size <= 1e18:
            raise InputError(f"--tick-size is {self.tick_size}; give a step of the price, such as 0.01.")

    def _check_text(self) -> None:
        source = self.quality_from or "field"
        if source not in _QUALITY_SOURCES:
            raise InputError(f"--quality-from is {source!r}; give field or social.")
        for owner, names in _QUALITY_SOURCES.items():
            for name in names:
                if owner != source and getattr(self, name) is not None:
                    raise InputError(
                        f"--{name.replace('_', '-')} belongs to --quality-from {owner}. "
                        "Give that, or leave the flag out."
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
