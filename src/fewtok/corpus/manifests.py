"""The manifests of the folders that `curate`, `mix` and `encode` write, and the files that they list."""

import hashlib
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from fewtok.runtime import remote
from fewtok.runtime.folders import FolderKind
from fewtok.runtime.json_files import LFS_POINTER, JsonFormat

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
    with remote.local_file(folder / kind) as file, FORMATS[kind].reading(file, shape) as manifest:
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
