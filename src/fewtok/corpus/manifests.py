"""The manifests of the folders that `curate`, `mix` and `encode` write, and the files that they list."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from fewtok.corpus.documents import ReadStats, Source
from fewtok.corpus.options import ReadOptions
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import LFS_POINTER, JsonFormat
from fewtok.runtime.outputs import FolderKind
from fewtok.runtime.storage import path_or_url, state_of, url_of

SHARDS, MIX, CURATION = "shards.json", "mix.json", "curation.json"
KEPT, REMOVED, REPORT = "kept", "removed", "report.html"  # in a curated folder
VALIDATION = "validation"  # the part of a mix that is no stage
JOURNAL = "unfinished.jsonl"  # in place of SHARDS, until the last shard is written

REMEDY = "Copy it again, or make the folder anew."
FORMATS = {
    SHARDS: JsonFormat("fewtok", "shards", 1, REMEDY),
    MIX: JsonFormat("fewtok", "mix", 1, REMEDY),
    CURATION: JsonFormat("format", "fewtok-curation", 1, "Copy it again, or run curate again."),
}

TEXT_FIELD = "text_field"  # in the manifest


def stays_inside(name: Any) -> bool:
    """Whether a name can be joined to its folder, on any system, without leading out of it."""
    if type(name) is not str or re.search(r"[\\\0\ud800-\udfff]", name):
        return False
    path = PurePosixPath(name)
    is_anchored = path.is_absolute() or PureWindowsPath(name).drive
    return bool(path.parts) and not is_anchored and ".." not in path.parts


FILES_SHAPE = [{"name": stays_inside, "size": int, "sha256": str}]


def listed_files(kind: str, folder: Path) -> list[str]:
    """What a run wrote beside its manifest. Nothing else of the manifest need be sound."""
    files = {"files": [{"name": stays_inside}]}
    shape = files if kind == CURATION else {"parts": [files]}
    with storage.local_file(folder / kind) as file, FORMATS[kind].reading(file, shape) as manifest:
        parts = [manifest] if kind == CURATION else manifest["parts"]
    return [entry["name"] for part in parts for entry in part["files"]] + [REPORT] * (kind == CURATION)


FOLDERS = {kind: FolderKind(kind, partial(listed_files, kind)) for kind in FORMATS}


def file_entry(path: Path, name: str) -> dict[str, Any]:
    with path.open("rb") as file:
        return {
            "name": name,
            "size": path.stat().st_size,
            "sha256": hashlib.file_digest(file, "sha256").hexdigest(),
        }


def fault_of(folder: Path, entry: dict[str, Any]) -> str | None:
    """How a file differs from its entry, if it does."""
    path = folder / entry["name"]
    try:
        if (size := path.stat().st_size) != entry["size"] or not path.is_file():
            return f"{path} has {size:,} bytes, not the {entry['size']} that were written{hint_of_git(path)}"
        if file_entry(path, entry["name"])["sha256"] != entry["sha256"]:
            return f"{path} does not match its checksum"
    except OSError as error:
        return f"{path} cannot be read ({error.strerror})"
    return None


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
    """Those that `curate` read in every record with fields, in their order. None if the records differ."""
    if options.text_fields:
        return list(options.text_fields)
    noted = {source.text_fields for source in sources}
    if len(noted) == 1 and (inherited := noted.pop()) and {*inherited} >= {*stats.text_fields}:
        return list(inherited)
    return list(stats.text_fields) if len(stats.text_fields) == 1 else []


def with_noted_fields(sources: Sequence[Source]) -> Iterator[Source]:
    noted_in = cache(_noted_in)
    for source in sources:
        folder, name = os.path.split(source.path)
        fields = noted_in(folder).get(name) if source.size else None
        yield replace(source, text_fields=fields) if fields else source


def _noted_in(folder: str) -> dict[str, tuple[str, ...]]:
    """By the name of each file that `curate` wrote there."""
    place = Path(folder if url_of(folder) else os.path.abspath(folder))  # noqa: PTH100
    if place.name not in (KEPT, REMOVED) or state_of(path_or_url(path := place.parent / CURATION)) is None:
        return {}
    with (
        suppress(InputError),  # an earlier release noted nothing
        storage.local_file(path) as file,
        FORMATS[CURATION].reading(file, {TEXT_FIELD: [str], "files": [{"name": str}]}) as manifest,
    ):
        names = (entry["name"].partition("/") for entry in manifest["files"])
        return {name: tuple(manifest[TEXT_FIELD]) for part, _, name in names if part == place.name}
    return {}
