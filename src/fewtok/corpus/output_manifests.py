"""What the manifests of curated folders, mixes and shards have in common: lists of files with checksums.

`curation.stats` and `dataset.manifests` declare the whole manifests. Reading a corpus needs only the few
fields that `FileListing` and `InputListing` declare, so damage to any other field does not stop it.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Struct, UnsetType

from fewtok.corpus.documents import ReadStats, Source
from fewtok.corpus.options import ReadOptions
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import LFS_POINTER, Count, JsonFormat
from fewtok.runtime.messages import shown
from fewtok.runtime.outputs import FolderKind
from fewtok.runtime.storage import path_or_url, state_of, url_of

T = TypeVar("T")

SHARDS, MIX, CURATION = "shards.json", "mix.json", "curation.json"
KEPT, REMOVED, REPORT = "kept", "removed", "report.html"  # in a curated folder
VALIDATION = "validation"  # the part of a mix that is no stage
JOURNAL = "unfinished.jsonl"  # in place of SHARDS, until the last shard is written

REMEDY = "Copy it again, or make the folder anew."
FORMATS = {
    SHARDS: JsonFormat("fewtok", "shards", 2, REMEDY),
    MIX: JsonFormat("fewtok", "mix", 2, REMEDY),
    CURATION: JsonFormat("format", "fewtok-curation", 1, "Copy it again, or run curate again."),
}


class NamedInside(Struct, frozen=True, kw_only=True):
    """An entry whose name can be joined to its folder, on any system, without leading out of it."""

    name: str

    def __post_init__(self) -> None:
        path = PurePosixPath(self.name)
        is_anchored = path.is_absolute() or PureWindowsPath(self.name).drive
        if (
            re.search(r"[\\\0\ud800-\udfff]", self.name)
            or is_anchored
            or ".." in path.parts
            or not path.parts
        ):
            raise ValueError(f"the name {shown(self.name)} is not that of a file inside the folder")


class OutputFile(NamedInside, frozen=True, kw_only=True):
    documents: Count | UnsetType = UNSET  # only in a curated folder
    size: Count
    sha256: str

    @classmethod
    def of(cls, path: Path, name: str) -> "OutputFile":
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        return cls(name=name, size=path.stat().st_size, sha256=digest)

    def mismatch(self, folder: Path) -> str | None:
        """How the file in `folder` differs from this entry, if it does."""
        path = folder / self.name
        try:
            if (size := path.stat().st_size) != self.size or not path.is_file():
                return f"{path} has {size:,} bytes, not the {self.size} that were written{hint_of_git(path)}"
            if self.of(path, self.name).sha256 != self.sha256:
                return f"{path} does not match its checksum"
        except OSError as error:
            return f"{path} cannot be read ({error.strerror})"
        return None


class InputFile(Struct, frozen=True):
    name: str
    size: Count
    sha256: str


class FileListing(Struct, frozen=True):
    """The names of the files that a curated folder, or one part of a mix or of shards, holds."""

    files: list[NamedInside]
    text_field: list[str] = []  # the fields that `curate` read the text from, if it recorded them


class InputListing(Struct, frozen=True):
    """The inputs of a curated folder, or of one source of a mix."""

    inputs: list[InputFile]


class _Parts(Struct, frozen=True):
    parts: list[FileListing]


class _Sources(Struct, frozen=True):
    sources: list[InputListing]


def input_files(entries: Iterable[Any]) -> list[InputFile]:
    """From the entries of `Corpus.manifest`."""
    return msgspec.convert(list(entries), list[InputFile])


def read_manifest(folder: Path, kind: str, record: type[T]) -> T:
    """The manifest named `kind` in a folder, which may be at a URL."""
    with storage.local_file(folder / kind) as file:
        try:
            return FORMATS[kind].read(file, record)
        except InputError as error:  # which names the downloaded copy
            raise type(error)(str(error).replace(str(file), path_or_url(folder / kind))) from error


def listed_files(kind: str, folder: Path) -> list[str]:
    """The files that a run wrote beside its manifest."""
    if kind == CURATION:
        return [*(file.name for file in read_manifest(folder, kind, FileListing).files), REPORT]
    return [file.name for part in read_manifest(folder, kind, _Parts).parts for file in part.files]


def listed_inputs(kind: str, folder: Path) -> list[InputFile]:
    """The inputs that a curated folder or a mix was made from. Empty if its manifest cannot be read."""
    if state_of(path_or_url(folder / kind)) is None:
        return []
    with suppress(InputError):
        if kind == CURATION:
            return read_manifest(folder, kind, InputListing).inputs
        return [file for source in read_manifest(folder, kind, _Sources).sources for file in source.inputs]
    return []


FOLDERS = {kind: FolderKind(kind, partial(listed_files, kind)) for kind in FORMATS}


def hint_of_git(path: Path) -> str:
    """Words to follow a wrong size, if git seems to be the cause."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises on odd names)
        return ""
    start = b""
    with suppress(OSError), path.open("rb") as file:
        start = file.read(1 << 20)
    if start.startswith(LFS_POINTER):
        return " (it is a Git LFS pointer: run `git lfs pull`)"
    is_converted = path.suffix in (".jsonl", ".metadata") and b"\r\n" in start
    return " (its lines now end as on Windows: mark it -text in .gitattributes)" * is_converted


def fields_to_note(sources: Sequence[Source], options: ReadOptions, stats: ReadStats) -> list[str]:
    """The text fields for `curate` to record: those of every record, in order. Empty if records differ."""
    if options.text_fields:
        return list(options.text_fields)
    noted = {source.text_fields for source in sources}
    if len(noted) == 1 and (inherited := noted.pop()) and {*inherited} >= {*stats.text_fields}:
        return list(inherited)
    return list(stats.text_fields) if len(stats.text_fields) == 1 else []


def with_noted_fields(sources: Sequence[Source]) -> Iterator[Source]:
    """Give each file of a curated folder the text fields that its manifest records."""
    noted_in = cache(_noted_in)
    for source in sources:
        folder, name = os.path.split(source.path)
        fields = noted_in(folder).get(name) if source.size else None
        yield replace(source, text_fields=fields) if fields else source


def _noted_in(folder: str) -> dict[str, tuple[str, ...]]:
    """The text fields of each file that `curate` wrote in this folder, by the file's name."""
    place = Path(folder if url_of(folder) else os.path.abspath(folder))  # noqa: PTH100
    if place.name not in (KEPT, REMOVED) or state_of(path_or_url(place.parent / CURATION)) is None:
        return {}
    with suppress(InputError):
        listing = read_manifest(place.parent, CURATION, FileListing)
        names = (file.name.partition("/") for file in listing.files)
        return {name: tuple(listing.text_field) for part, _, name in names if part == place.name}
    return {}
