"""`check`: verify the files of a folder against the checksums in its manifest."""

from dataclasses import asdict, dataclass
from pathlib import Path

from fewtok.corpus.output_manifests import CURATION, JOURNAL, MIX, SHARDS, OutputFile, read_manifest
from fewtok.curation.manifest import CurationManifest
from fewtok.dataset.manifests import ShardsManifest, read_mix
from fewtok.dataset.options import CheckOptions
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.storage import url_of
from fewtok.runtime.threads import Workers

MAX_LISTED = 10

_REMEDIES = {
    SHARDS: "run the same `fewtok encode` again",
    MIX: "mix again with --overwrite",
    CURATION: "curate again with --overwrite",
}


@dataclass(frozen=True)
class Checked:
    files: int
    bytes: int

    def to_json(self) -> dict[str, int]:
        return asdict(self)


@takes(CheckOptions)
def check(options: CheckOptions) -> Checked:
    """Check what `encode`, `mix` or `curate` wrote by its checksums. CheckFailed names files that differ."""
    if url := url_of(options.folder):
        raise InputError(f"{url} is a URL, and check reads a local folder. Download it first.")
    folder = Path(options.folder)
    if (folder / JOURNAL).exists():
        raise CheckFailed(f"{folder} is unfinished. Run the same `fewtok encode` again to complete it.")
    kind = next((kind for kind in _REMEDIES if (folder / kind).exists()), None)
    if kind is None:
        raise InputError(
            f"{folder} holds none of {', '.join(_REMEDIES)}. Give a folder that encode, mix or curate wrote."
        )
    files, faults = _listed_files(folder, kind), []
    with (
        progress.shown(options.progress),
        progress.task("Checking", len(files)) as task,
        Workers(options.threads) as workers,
    ):
        for done, fault in enumerate(workers.stream(lambda file: file.mismatch(folder), files), 1):
            faults += [fault] if fault else []
            task.update(done, f"{done:,} of {len(files):,} files")
    if faults:
        if len(faults) > MAX_LISTED:
            faults[MAX_LISTED:] = [f"and {len(faults) - MAX_LISTED:,} more"]
        raise CheckFailed("\n".join([*faults, f"Copy the files again, or {_REMEDIES[kind]}."]))
    return Checked(len(files), sum(file.size for file in files))


def _listed_files(folder: Path, kind: str) -> list[OutputFile]:
    if kind == CURATION:
        return read_manifest(folder, kind, CurationManifest).files
    manifest = read_mix(folder) if kind == MIX else read_manifest(folder, kind, ShardsManifest)
    return [file for part in manifest.parts for file in part.files]
