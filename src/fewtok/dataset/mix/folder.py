"""A folder that `mix` wrote, as other commands read it."""

import os
from dataclasses import dataclass
from pathlib import Path

from fewtok.corpus import Source
from fewtok.corpus.manifests import MIX, VALIDATION, hint_of_git
from fewtok.dataset.manifests import Record, damaged, read_manifest
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath, path_or_url, state_of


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
