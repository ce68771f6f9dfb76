"""The manifests of a mix (mix.json) and of shards (shards.json), and a mix's folder as an input.

Fields are written in the order of their declaration. One with a default may be missing from an older file.
"""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import UNSET, Struct, UnsetType

from fewtok.corpus import Source
from fewtok.corpus.output_manifests import (
    FORMATS,
    MIX,
    VALIDATION,
    InputFile,
    NamedInside,
    OutputFile,
    hint_of_git,
    read_manifest,
)
from fewtok.dataset.parquet_shards import Packing
from fewtok.dataset.shard_formats import LAYOUTS
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count
from fewtok.runtime.storage import StrPath, path_or_url, state_of


class TokenizerIdentity(Struct, frozen=True):
    name: str
    vocabulary_sha256: str  # of what each id means
    sha256: str  # of all that decides the ids


class MixSource(Struct, frozen=True, kw_only=True):
    """`documents` = `filtered` + `held_out` + `duplicates_of_held_out` + `used` + `unused`."""

    name: str
    synthetic: bool
    documents: Count
    chats: Count = 0  # among those that are not filtered
    filtered: Count
    held_out: Count
    duplicates_of_held_out: Count
    used: Count
    unused: Count
    training_tokens: Count
    epochs: float
    max_epochs: float
    read: dict[str, Count | list[str]]  # `ReadStats.to_json`
    inputs: list[InputFile]


class StageSource(Struct, frozen=True, kw_only=True):
    """What a stage takes from one source, or from one group of a source."""

    name: str
    planned_tokens: Count
    tokens: Count
    planned_share: float
    delivered_share: float
    documents: Count
    epochs: float


class MixPart(NamedInside, frozen=True, kw_only=True):
    """A stage, or the validation split, which leaves the plan's fields unset."""

    min_length: Count | UnsetType = UNSET
    max_length: Count | UnsetType | None = UNSET
    planned_tokens: Count | UnsetType = UNSET
    synthetic_share: float | UnsetType = UNSET
    sources: list[StageSource] | UnsetType = UNSET
    documents: Count
    bytes: Count
    tokens: Count
    files: list[OutputFile]  # empty in a dry run


class MixManifest(Struct, frozen=True, kw_only=True):
    tokenizer: TokenizerIdentity
    seed: int
    documents: Count  # of the stages, with repeats
    tokens: Count
    sources: list[MixSource]
    parts: list[MixPart]  # the stages in order, and then any validation split

    @property
    def stages(self) -> list[MixPart]:
        return [part for part in self.parts if part.name != VALIDATION]


class _StoredMix(MixManifest, frozen=True):
    """Unlike a plan, a mix on disk has files."""

    def __post_init__(self) -> None:
        _check_parts(self.parts, self.stages, self.documents)
        if not self.stages or not all(s.name[:1].isdigit() and "/" not in s.name for s in self.stages):
            raise ValueError("its stages are missing, or are not numbered")


class ShardEntry(Struct, frozen=True, kw_only=True):
    documents: Count
    tokens: Count
    text_crc32: str
    is_last: bool
    files: list[str]


class ShardSplit(NamedInside, frozen=True, kw_only=True):
    """The shards of `train`, `val` or one stage of a mix."""

    documents: Count
    chats: Count = 0  # among the documents
    bytes: Count
    empty: Count
    skipped: Count
    surrogates: Count
    empty_turns: Count = 0
    text_fields: list[str] = msgspec.field(default_factory=list)
    tokens: Count
    duplicates_of_held_out: Count = 0
    inputs: list[InputFile]
    shards: list[ShardEntry]
    files: list[OutputFile]


class ReadSettings(Struct, frozen=True):
    """The reading options that decide the text. `on_error` is left out, so a resumed run may change it."""

    text_field: str | tuple[str, ...] | None
    encoding: str | None
    format: str | None


class ShardSettings(Struct, frozen=True, kw_only=True):
    """All that decides the bytes of the shards. A run resumes only under the same settings."""

    format: str
    id_bytes: Literal[2, 4]
    end_id: Count
    bos_id: Count | None = None  # if it comes before each document that is no chat
    pack: Count | None = None  # the length of a packed row
    pad_id: Count | None = None  # in packed rows
    vocab_size: Count = 0
    shard_tokens: Count
    tokenizer: TokenizerIdentity
    reading: ReadSettings
    sources: dict[str, list[tuple[str, Count | None]]]  # the name and size of each input, by split

    def __post_init__(self) -> None:
        if self.format not in LAYOUTS:
            raise ValueError("'format' is no shard format")

    @property
    def packing(self) -> Packing | None:
        return Packing(self.pack, self.pad_id or 0) if self.pack else None


class ShardsManifest(ShardSettings, frozen=True, kw_only=True):
    documents: Count
    bytes: Count
    tokens: Count
    duplicates_of_held_out: Count = 0
    parts: list[ShardSplit]
    listing: str | UnsetType = UNSET  # from one rank of a job array: `Rank.listing` of the inputs of all

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_parts(self.parts, self.parts, self.documents)
        if self.end_id >= self.vocab_size:
            raise ValueError("'end_id' is not below 'vocab_size'")
        for part in self.parts:
            listed = (
                [name for shard in part.shards for name in shard.files],
                sum(shard.documents for shard in part.shards),
                sum(shard.tokens for shard in part.shards),
            )
            if listed != ([file.name for file in part.files], part.documents, part.tokens):
                raise ValueError(f"the shards of {part.name} do not add up to it")


def _check_parts(
    parts: Sequence[MixPart | ShardSplit], counted: Sequence[MixPart | ShardSplit], documents: int
) -> None:
    names = [file.name for part in parts for file in part.files]
    if len(set(names)) < len(names) or len({part.name for part in parts}) < len(parts):
        raise ValueError("it lists a file or a part twice")
    if documents != sum(part.documents for part in counted) or any(
        part.documents and not part.files for part in parts
    ):
        raise ValueError("its parts do not hold all its documents")


def stored_json(kind: str, record: Struct) -> dict[str, Any]:
    """A record after the name and the version of its format."""
    return FORMATS[kind].heading | msgspec.to_builtins(record)


def manifest_bytes(kind: str, manifest: Struct) -> bytes:
    return json.dumps(stored_json(kind, manifest), indent=2, allow_nan=False).encode() + b"\n"


def read_mix(folder: Path) -> MixManifest:
    return read_manifest(folder, MIX, _StoredMix)


@dataclass(frozen=True)
class MixFolder:
    """A folder that `mix` wrote, as the input of another command."""

    path: Path
    tokenizer: TokenizerIdentity
    stages: dict[str, list[Source]]  # in order, by the names of their folders
    stage_bytes: dict[str, int]
    validation: list[Source]
    has_chats: bool

    @classmethod
    def among(cls, inputs: list[StrPath]) -> "MixFolder | None":
        """The mix, if the inputs name one."""
        paths = [os.path.expanduser(item) for item in inputs if isinstance(item, str | os.PathLike)]  # noqa: PTH111
        mixes = [Path(path) for path in paths if state_of(os.fspath(Path(path, MIX)))]
        if mixes and len(inputs) > 1:
            raise InputError(
                f"{path_or_url(mixes[0])} is a mix, with its own order. "
                "Give it alone, or add the rest to its recipe."
            )
        return cls.open(mixes[0]) if mixes else None

    @classmethod
    def open(cls, path: Path) -> "MixFolder":
        manifest = read_mix(path)
        files = {part.name: [_source(path, file) for file in part.files] for part in manifest.parts}
        validation = files.pop(VALIDATION, [])
        sizes, has_chats = {s.name: s.bytes for s in manifest.stages}, any(s.chats for s in manifest.sources)
        return cls(path, manifest.tokenizer, files, sizes, validation, has_chats)


def _source(folder: Path, file: OutputFile) -> Source:
    path = folder / file.name
    if (state := state_of(os.fspath(path))) is None or state.size != file.size:
        raise InputError(
            f"{path_or_url(path)} is missing, or has changed since it was mixed{hint_of_git(path)}. "
            "Copy it again, or mix again with --overwrite."
        )
    return Source(path_or_url(path), file.name, state.size, stamp=state.stamp)
