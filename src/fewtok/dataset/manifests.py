"""What the manifests of a mix and of shards hold, and reading them."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fewtok.corpus.manifests import FILES_SHAPE, FORMATS, MIX, REMEDY, SHARDS, VALIDATION, stays_inside
from fewtok.runtime import storage
from fewtok.runtime.errors import DamagedFile
from fewtok.runtime.shapes import checked
from fewtok.runtime.storage import url_of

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
