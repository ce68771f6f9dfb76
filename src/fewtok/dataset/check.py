"""`check`: the files of a folder against the checksums in its manifest."""

from dataclasses import dataclass
from pathlib import Path

from fewtok.corpus.manifests import CURATION, FILES_SHAPE, FORMATS, JOURNAL, MIX, SHARDS, fault_of
from fewtok.dataset.manifests import Record, read_manifest
from fewtok.runtime import progress as log
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.storage import StrPath, url_of
from fewtok.runtime.work import Workers

_REMAKE = {
    SHARDS: "run the same `fewtok encode` again",
    MIX: "mix again with --overwrite",
    CURATION: "curate again with --overwrite",
}


def _entries(folder: Path, kind: str) -> list[Record]:
    if kind != CURATION:
        return [entry for part in read_manifest(folder, kind)["parts"] for entry in part["files"]]
    with FORMATS[kind].reading(folder / kind, {"files": FILES_SHAPE}) as manifest:
        return list(manifest["files"])


@dataclass(frozen=True)
class Checked:
    files: int
    bytes: int

    def to_json(self) -> Record:
        return {"files": self.files, "bytes": self.bytes}


def check(folder: StrPath, *, threads: int | None = None, progress: bool = False) -> Checked:
    """Check what `encode`, `mix` or `curate` wrote by its checksums. CheckFailed names files that differ."""
    if url := url_of(folder):
        raise InputError(f"{url} is a URL, and check reads a local folder. Download it first.")
    folder = Path(folder)
    if (folder / JOURNAL).exists():
        raise CheckFailed(f"{folder} is unfinished. Run the same `fewtok encode` again to complete it.")
    kind = next((kind for kind in _REMAKE if (folder / kind).exists()), None)
    if kind is None:
        raise InputError(
            f"{folder} holds none of {', '.join(_REMAKE)}. Give a folder that encode, mix or curate wrote."
        )
    entries = _entries(folder, kind)
    faults = []
    with log.shown(progress), log.task("Checking", len(entries)) as task, Workers(threads) as workers:
        for done, fault in enumerate(workers.stream(lambda entry: fault_of(folder, entry), entries), 1):
            faults += [fault] if fault else []
            task.update(done, f"{done:,} of {len(entries):,} files")
    if faults:
        more = [f"and {len(faults) - 10:,} more"] if len(faults) > 10 else []
        raise CheckFailed("\n".join([*faults[:10], *more, f"Copy the files again, or {_REMAKE[kind]}."]))
    return Checked(len(entries), sum(entry["size"] for entry in entries))
