"""What a run of curation found: its manifest (curation.json), and the sentences that sum it up.

Fields are written in the order of their declaration. One with a default may be missing from an older file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType

from fewtok.corpus.groups import OTHERS
from fewtok.corpus.output_manifests import CURATION, FORMATS, InputFile, OutputFile
from fewtok.curation.step import Account
from fewtok.runtime.json_files import Count
from fewtok.runtime.messages import counted

BYTES_PER_TOKEN = 4  # the estimate where no tokenizer is given

# The summary names a few sources that have enough documents and lose a large share of them.
NOTABLE_LOSS, NOTABLE_DOCUMENTS, MAX_NAMED = 0.2, 20, 3


class SourceStats(Struct, kw_only=True):
    """`documents` = `kept` + all `removed`. `tokens` adds up likewise, with `tokens_rewritten`."""

    name: str
    documents: Count = 0
    kept: Count = 0
    removed: dict[str, Count]  # by step
    tokens: Count = 0
    tokens_kept: Count = 0
    tokens_removed: dict[str, Count]
    tokens_rewritten: int = 0  # what repair and redaction took out of kept documents; negative if they added


@dataclass(frozen=True)
class Example:
    reason: str  # of a removal, or "rewritten"
    input: str
    line: int
    details: str
    excerpt: str


@dataclass(frozen=True)
class StepStats:
    """One step's results. The manifest has its figures, and only the report its listings and examples."""

    description: str
    options: Mapping[str, Any]
    examined: int
    rewritten: int
    reasons: Mapping[str, int]  # documents removed
    account: Account
    examples: Sequence[Example]

    def to_json(self) -> dict[str, Any]:
        common = {name: getattr(self, name) for name in ("options", "examined", "rewritten", "reasons")}
        return {**common, **self.account.values}


class CurationManifest(Struct, frozen=True, kw_only=True):
    """The figures from `documents` to `tokens_rewritten` are the sums of those of `sources`."""

    fewtok: str  # the version that wrote it
    dry_run: bool
    documents: Count
    kept: Count
    removed: dict[str, Count]
    tokens: Count
    tokens_kept: Count
    tokens_removed: dict[str, Count]
    tokens_rewritten: int
    sources: list[SourceStats]
    tokenizer: str | None
    by: str | None
    bytes: Count  # this and the next five are as in `ReadStats`
    empty: Count
    skipped: Count
    surrogates: Count
    empty_turns: Count = 0
    text_fields: list[str] = []
    text_field: list[str] = []  # where other commands are to find the text; empty if records differ
    steps: dict[str, dict[str, Any]]  # `StepStats.to_json`, to which each step adds keys of its own
    inputs: list[InputFile]
    files: list[OutputFile]
    listing: str | UnsetType = UNSET  # from one rank of a job array: `Rank.listing` of the inputs of all

    def __post_init__(self) -> None:
        if self.documents != self.kept + sum(self.removed.values()):
            raise ValueError("its documents do not add up")

    def to_json(self) -> dict[str, Any]:
        """A step's own values pass as they are, since msgspec refuses NumPy's floats and `json` does not."""
        fields = msgspec.to_builtins(msgspec.structs.replace(self, steps={}))
        return FORMATS[CURATION].heading | fields | {"steps": self.steps}

    def headline(self) -> str:
        return (
            f"{'Would keep' if self.dry_run else 'Kept'} {self.kept:,} of "
            f"{counted(self.documents, 'document')} ({share(self.kept, self.documents)}), "
            f"with {share(self.tokens_kept, self.tokens)} of the tokens."
        )

    def remarks(self) -> list[str]:
        sources = [s for s in self.sources if s.documents >= NOTABLE_DOCUMENTS and s.name != OTHERS]
        sources.sort(key=lambda source: source.kept / source.documents)
        notes = [
            f"{source.name} loses {share(source.documents - source.kept, source.documents)} of its "
            f"documents, most to {max(source.removed, key=source.removed.__getitem__)}."
            for source in sources[:MAX_NAMED]
            if source.kept <= (1 - NOTABLE_LOSS) * source.documents
        ]
        for count, which in (self.empty, "without text"), (self.skipped, "that could not be read"):
            if count:
                notes.append(f"Left out, and not counted as documents: {counted(count, 'record')} {which}.")
        if self.tokenizer is None:
            notes.append(
                f"Tokens are estimated at {BYTES_PER_TOKEN} bytes each. Give -t TOKENIZER to count them."
            )
        return notes


def share(part: int, whole: int) -> str:
    """A percentage that reads 0.0% or 100.0% only if it is exactly that."""
    text = f"{part / (whole or 1):.1%}"
    return "<0.1%" if part and text == "0.0%" else ">99.9%" if part < whole and text == "100.0%" else text
