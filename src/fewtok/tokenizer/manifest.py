"""`manifest.json` as a typed record: how a tokenizer was trained, and on what.

Every entry is optional, and one that is None is not written. The records are frozen, so build a changed one
with `msgspec.structs.replace`. The folder gets published: nothing here may name a private file.
"""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from fewtok.runtime.json_files import Count, Number, convert

_Positive = Annotated[int, msgspec.Meta(gt=0, le=2**62)]


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True):
    pass


class InputFile(_Entry, frozen=True):
    size: Count | None
    sha256: str | None
    name: str | None = None  # only in folders of earlier releases


def input_files(inputs: Iterable[Mapping[str, Any]]) -> list[InputFile]:
    """The entries of `Corpus.manifest` without their names, since files may be named after people."""
    files = (InputFile(entry.get("size"), entry.get("sha256")) for entry in inputs)
    return sorted(files, key=lambda file: str((file.sha256, file.size)))


class CorpusEntry(_Entry, frozen=True):
    """The fields of `ReadStats`, and the tokens that the training corpus takes."""

    tokens: Count
    documents: Count
    bytes: Count
    empty: Count
    skipped: Count
    surrogates: Count
    empty_turns: Count | None = None
    text_fields: list[str] | None = None


class SolverEntry(_Entry, frozen=True):
    """Why the solver stopped, and after how many passes. With phrases, each stage has an entry instead."""

    stop: str | None = None
    passes: Count | None = None
    words: "SolverEntry | None" = None
    phrases: "SolverEntry | None" = None


class LeftOutEntry(_Entry, frozen=True):
    """The rare pieces that the memory budget kept from the solver, and the `Cutoff` that chose them."""

    times: Count
    parts: Count
    distinct: Count
    occurrences: Count


class HoldoutEntry(_Entry, frozen=True):
    """The text that was kept from training: a `share` of the documents, or other `inputs`."""

    documents: Count | None = None
    bytes: Count | None = None
    share: Annotated[float, msgspec.Meta(ge=0, lt=1)] | None = None
    inputs: list[InputFile] | None = None


class DomainEntry(_Entry, frozen=True):
    """The domain and its options, with which `verify` reads the inputs as training did."""

    name: str
    options: dict[str, Any]
    # The quality encodings that the reads had. Earlier releases gave them by file name.
    phred: list[str] | dict[str, str] | None = None


class ObjectiveEntry(_Entry, frozen=True):
    """QA-Token's objective, with the fields of `QualityObjective`."""

    likelihood: Number
    complexity: Number
    quality: Number
    total: Number


class PhrasesEntry(_Entry, frozen=True):
    split: dict[str, Any]  # the first stage's pre-tokenizer, from `SplitRule.to_json`
    sample_share: Annotated[int, msgspec.Meta(ge=1, le=1)] | Annotated[float, msgspec.Meta(gt=0, le=1)]
    min_pair_count: _Positive


class GroupEntry(_Entry, frozen=True):
    """One group under the balanced vocabulary, and under the `plain` one of fewest tokens."""

    multiplier: _Positive
    tokens: Count
    plain_tokens: Count
    # Unset where weights were given, and None for a group that the parallel text lacks.
    cost: Number | UnsetType | None = UNSET
    plain_cost: Number | UnsetType | None = UNSET
    # For a recipe, in this tokenizer's tokens: the group's share of the mix, and of the weighted count.
    share: Number | UnsetType = UNSET
    weighted_share: Number | UnsetType = UNSET


class BalanceEntry(_Entry, frozen=True):
    measure: str  # what a group's cost is set against: "parallel", "alone", "weights" or "recipe"
    plain_tokens: Count
    price_percent: Number
    groups: dict[str, GroupEntry]
    worst_cost: Number | None = None
    worst_cost_bound: Number | None = None
    parallel: list[InputFile] | None = None


class ResizeEntry(_Entry, frozen=True):
    """The tokenizer that `extend` or `shrink` started from, and how the result differs from it."""

    base: str
    base_size: Count
    notes: list[str]
    sha256: str | None = None  # of a result in the base's own files: its tokens and rules


class SweepEntry(_Entry, frozen=True):
    after_sizes: list[Count]  # solved before this one, which started from their solution


class TuningEntry(_Entry, frozen=True):
    build: str
    rounds: Count
    policy_steps: Count
    score_steps: Count
    sample: Count
    episode: Count
    seed: Count


class Manifest(_Entry, frozen=True):
    fewtok: str | None = None  # the version that trained it
    options: dict[str, Any] | None = None  # of the command, by keyword
    inputs: list[InputFile] | None = None
    corpus: CorpusEntry | None = None
    domain: DomainEntry | None = None
    holdout: HoldoutEntry | None = None
    left_out: LeftOutEntry | None = None
    solver: SolverEntry | None = None
    objective: ObjectiveEntry | None = None
    phrases: PhrasesEntry | None = None
    balance: BalanceEntry | None = None
    extend: ResizeEntry | None = None
    shrink: ResizeEntry | None = None
    sweep: SweepEntry | None = None
    tuning: TuningEntry | None = None

    def option(self, name: str) -> Any:
        """A training option, or None if it is not recorded."""
        return (self.options or {}).get(name)

    def to_json(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    @classmethod
    def from_json(cls, saved: Any) -> "Manifest":
        return convert(saved, cls)
