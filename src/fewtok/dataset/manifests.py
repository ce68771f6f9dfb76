"""What the manifests of a mix and of shards hold, and reading them."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewtok.corpus import Source
from fewtok.corpus.manifests import (
    FILES_SHAPE,
    FORMATS,
    MIX,
    REMEDY,
    SHARDS,
    VALIDATION,
    hint_of_git,
    stays_inside,
)
from fewtok.runtime import storage
from fewtok.runtime.errors import DamagedFile, InputError
from fewtok.runtime.shapes import checked
from fewtok.runtime.storage import StrPath, path_or_url, state_of, url_of

Record = dict[str, Any]

SHARD_SHAPE = {"documents": int, "tokens": int, "text_crc32": str, "is_last": bool}

_PART = {"name": stays_inside, "documents": int, "bytes": int, "tokens": int, "files": FILES_SHAPE}
_TOP = {"documents": int, "tokenizer": dict.fromkeys(("name", "sha256", "vocabulary_sha256"), str)}
_SHAPES = {
    MIX: _TOP | {"parts": [_PART]},
    SHARDS: _TOP
    | {
        "format": str,
        "end_id": int,
        "vocab_size": int,
        "parts": [_PART | {"shards": [SHARD_SHAPE | {"files": [str]}]}],
    },
}


def manifest_bytes(kind: str, fields: Mapping[str, Any]) -> bytes:
    return json.dumps(FORMATS[kind].heading | dict(fields), indent=2, allow_nan=False).encode() + b"\n"


def read_manifest(folder: Path, kind: str) -> Record:
    """Each of its `parts` has a `name` and `files`, and each file a `name` inside the folder."""
    if url := url_of(folder):
        folder = storage.fetch(url, kind.__eq__)
    with FORMATS[kind].reading(folder / kind, _SHAPES[kind]) as manifest:
        parts = manifest["parts"]
        names = [entry["name"] for part in parts for entry in part["files"]]
        if len(set(names)) < len(names) or len({part["name"] for part in parts}) < len(parts):
            raise ValueError("it lists a file or a part twice")
        counted = [part for part in parts if kind == SHARDS or part["name"] != VALIDATION]
        if manifest["documents"] != sum(part["documents"] for part in counted) or any(
            part["documents"] and not part["files"] for part in parts
        ):
            raise ValueError("its parts do not hold all its documents")
        if kind == SHARDS:
            _check_shards(manifest)
    return manifest


def _check_shards(manifest: Record) -> None:
    checked(manifest["end_id"], range(manifest["vocab_size"]), "end_id")
    for part in manifest["parts"]:
        names = [name for shard in part["shards"] for name in shard["files"]]
        if names != [entry["name"] for entry in part["files"]] or any(
            part[key] != sum(shard[key] for shard in part["shards"]) for key in ("documents", "tokens")
        ):
            raise ValueError(f"the shards of {part['name']} do not add up to it")


def damaged(manifest: Path) -> DamagedFile:
    return DamagedFile(f"{manifest} is damaged, or is not fewtok's. {REMEDY}")


# A folder that `mix` wrote, as other commands read it.


@dataclass(frozen=True)
class MixFolder:
    path: Path
    tokenizer: Record
    stages: dict[str, list[Source]]  # in order, by the names of their folders
    stage_bytes: dict[str, int]
    validation: list[Source]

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
        manifest = read_manifest(path, MIX)
        stages = {part["name"]: [_source(path, file) for file in part["files"]] for part in manifest["parts"]}
        sizes = {part["name"]: part["bytes"] for part in manifest["parts"] if part["name"] != VALIDATION}
        validation = stages.pop(VALIDATION, [])
        if not stages or not all(name[:1].isdigit() and "/" not in name for name in stages):
            raise damaged(path / MIX)
        return cls(path, manifest["tokenizer"], stages, sizes, validation)


def _source(folder: Path, entry: Record) -> Source:
    path = folder / entry["name"]
    if (state := state_of(os.fspath(path))) is None or state.size != entry["size"]:
        raise InputError(
            f"{path_or_url(path)} is missing, or has changed since it was mixed{hint_of_git(path)}. "
            "Copy it again, or mix again with --overwrite."
        )
    return Source(path_or_url(path), entry["name"], state.size, stamp=state.stamp)
