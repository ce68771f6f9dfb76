"""A folder of shards while it is written: its lock, its scratch and the journal that lets a run resume.

The journal's first line describes the job, and each further line one shard, before its files appear.
When all are done, the manifest takes the journal's place.
"""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fewtok.corpus.manifests import FILES_SHAPE, FOLDERS, FORMATS, JOURNAL, REMEDY, SHARDS
from fewtok.dataset.manifests import SHARD_SHAPE, Record, manifest_bytes, read_manifest
from fewtok.dataset.shard_formats import LAYOUTS
from fewtok.runtime import interrupts, json_files
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import validating
from fewtok.runtime.outputs import FolderKind, atomic_folder, check_folder_output, creating_folder, not_ours
from fewtok.runtime.scratch import locked
from fewtok.runtime.shapes import checked
from fewtok.runtime.storage import url_of

SCRATCH = ".partial"
_REPLACING = "new"  # in SCRATCH
AFRESH = "Choose another folder, or pass --overwrite (overwrite=True in Python) to start afresh."

_SCRATCH_NAME = re.compile(rf".*\.ids|idx|dsindex|dsmetadata|notes|{_REPLACING}")
_JOB = {"format": lambda name: name in tuple(LAYOUTS), "id_bytes": range(2, 5, 2)}
_LINE = SHARD_SHAPE | {"part": str, "number": int, "files": FILES_SHAPE}
_DIFFERENCES = {
    "tokenizer": "another tokenizer",
    "format": "another --format",
    "id_bytes": "another --id-bytes",
    "end_id": "another --eos",
    "shard_tokens": "another --shard-size",
    "reading": "other reading options",
    "sources": "other inputs",
}


class ShardFolder:
    """`earlier` holds the shards that earlier runs of this job recorded, whole or not.

    Shards that `overwrite` gives up stay until `make_room`. So does their scratch, which they resume from.
    """

    def __init__(self, path: Path, job: Record, overwrite: bool) -> None:
        self.path, self._job = path, job
        self.earlier: list[Record] = []
        self._given_up: tuple[Record, list[Record]] | None = None
        self._journal, self._journalled = path / JOURNAL, False
        if (before := self._read()) and overwrite:
            self._given_up = before
        elif before:
            old_job, self.earlier = before
            if changed := [words for key, words in _DIFFERENCES.items() if old_job.get(key) != job[key]]:
                raise InputError(f"{path} already holds shards made with {' and '.join(changed)}. {AFRESH}")

    @property
    def scratch(self) -> Path:
        return self.path / SCRATCH / _REPLACING if self._given_up else self.path / SCRATCH

    def ids_path(self, part: str) -> Path:
        """Where a part's ids gather until they are a shard."""
        return self.scratch / _ids_name(part)

    def make_room(self) -> None:
        """Once a new shard is ready, remove the files that the old run listed. A user's own stay."""
        if not self._given_up:
            return
        (job, shards), ready = self._given_up, self.scratch
        with interrupts.deferred():
            self._write_journal({key: job.get(key) for key in _DIFFERENCES}, shards)
            for name in (entry["name"] for shard in shards for entry in shard["files"]):
                (self.path / name).unlink(missing_ok=True)
                with suppress(OSError):  # a stage's folder, once it is empty
                    (self.path / name).parent.rmdir()
            self._given_up = None
            for file in set(self.scratch.iterdir()) - {ready}:
                file.unlink()
            self.begin()
            for file in list(ready.iterdir()):
                file.replace(self.scratch / file.name)

    def record(self, shard: Record) -> None:
        """Note a shard before its files appear, so that no file of ours is ever unlisted."""
        self.begin()
        with self._journal.open("ab") as file:
            file.write(json.dumps(shard).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def begin(self) -> None:
        """Mark the folder as unfinished, before its first change."""
        if not self._journalled and not self._given_up:
            self._write_journal(self._job, self.earlier)
            self._journalled = True

    def finish(self, fields: Record) -> None:
        with interrupts.deferred():
            self._replace(self.path / SHARDS, [manifest_bytes(SHARDS, fields)])
            self._journal.unlink(missing_ok=True)
            shutil.rmtree(self.scratch)

    def _read(self) -> tuple[Record, list[Record]] | None:
        if (source := self._journal).exists():
            job, shards = _read_journal(source)
        elif (source := self.path / SHARDS).exists():
            job = read_manifest(self.path, SHARDS)
            shards = [shard for part in job["parts"] for shard in _shards_of(part)]
        else:
            return None
        with validating(source, REMEDY):
            _check_files(checked(job, _JOB), shards)
        return job, shards

    def _write_journal(self, job: Record, shards: list[Record]) -> None:
        lines = [FORMATS[SHARDS].heading | job, *shards]
        self._replace(self._journal, (json.dumps(line).encode() + b"\n" for line in lines))
        (self.path / SHARDS).unlink(missing_ok=True)

    def _replace(self, path: Path, chunks: Iterable[bytes]) -> None:
        with (self.scratch / "notes").open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        (self.scratch / "notes").replace(path)


def _ids_name(part: str) -> str:
    return f"{part.replace('/', '.')}.ids"


def part_entry(shards: list[Record]) -> Record:
    """A part's shards as the manifest lists them."""
    listed = [
        {key: shard[key] for key in ("documents", "tokens", "text_crc32", "is_last")}
        | {"files": [entry["name"] for entry in shard["files"]]}
        for shard in shards
    ]
    return {"shards": listed, "files": [entry for shard in shards for entry in shard["files"]]}


def _shards_of(part: Record) -> Iterator[Record]:
    entries = {entry["name"]: entry for entry in part["files"]}
    for number, shard in enumerate(part["shards"]):
        files = [entries[name] for name in shard["files"]]
        yield shard | {"part": part["name"], "number": number, "files": files}


def _read_journal(path: Path) -> tuple[Record, list[Record]]:
    content = json_files.read_whole(path)
    with validating(path, REMEDY):
        # What follows the last line break was cut off by a kill.
        job, *lines = [json_files.parse(line.decode()) for line in content.split(b"\n")[:-1]] or [None]
        FORMATS[SHARDS].check_heading(path, job)
        latest = {(line["part"], line["number"]): line for line in checked(lines, [_LINE], "shards")}
    return checked(job, dict), list(latest.values())


def _check_files(job: Record, shards: list[Record]) -> None:
    """A shard is kept on the word of its record, which must list all its files, at the size of its ids."""
    layout, tokens = LAYOUTS[job["format"]], Counter[str]()
    for shard in shards:
        part, files = shard["part"], shard["files"]
        tokens[part] = shard["tokens"] + tokens[part] * layout.one_file
        size = len(layout.header(0, 2)) + tokens[part] * job["id_bytes"]
        suffixes = layout.suffixes if shard["is_last"] or not layout.one_file else []
        found = ["".join(Path(entry["name"]).suffixes) for entry in files]
        if found != suffixes or (files and files[0]["size"] != size):
            raise ValueError(f"shard {shard['number']} of {part} does not fit its files")


def check_output(path: Path, overwrite: bool = False) -> None:
    """Whether local shards that are already there may stay or go is for `ShardFolder` to say."""
    if url_of(path):
        check_folder_output(path, FOLDERS[SHARDS], overwrite=overwrite)
        return
    marker = next((name for name in (JOURNAL, SCRATCH) if (path / name).exists()), SHARDS)
    check_folder_output(path, FolderKind(marker), overwrite=True, in_place=True)
    if not all(_SCRATCH_NAME.fullmatch(file.name) for file in (path / SCRATCH).glob("[!.]*")):
        raise not_ours(path / SCRATCH)


@contextmanager
def open_folder(path: Path, job: Record, overwrite: bool) -> Iterator[ShardFolder]:
    if url_of(path):  # where no run resumes
        with atomic_folder(path, FOLDERS[SHARDS], overwrite=overwrite) as scratch:
            (scratch / SCRATCH).mkdir()
            yield ShardFolder(scratch, job, overwrite)
        return
    check_output(path)
    try:
        with creating_folder(path), locked(path) as held:
            if held is False:
                raise InputError(f"Another run is writing {path}. Wait for it, or choose another folder.")
            folder = ShardFolder(path, job, overwrite)
            with interrupts.on_failure(lambda: _tidy(path)):
                shutil.rmtree(path / SCRATCH / _REPLACING, ignore_errors=True)  # a killed run's
                folder.scratch.mkdir(parents=True, exist_ok=True)
                yield folder
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space; the same command then resumes."
        ) from error


def _tidy(path: Path) -> None:
    """Leave only what a run resumes from. Without a shard that is nothing, so a corrected command can run."""
    journal, scratch = path / JOURNAL, path / SCRATCH
    with suppress(OSError, InputError), interrupts.deferred():
        job, shards = _read_journal(journal) if journal.exists() else ({}, [])
        needed = Counter[str]()  # bytes of the stretches of a layout with one file
        for shard in shards:
            if LAYOUTS[job["format"]].one_file and not shard["is_last"]:
                needed[_ids_name(shard["part"])] += shard["tokens"] * job["id_bytes"]
        if not shards:
            journal.unlink(missing_ok=True)
        shutil.rmtree(scratch / _REPLACING, ignore_errors=True)
        for file in list(scratch.iterdir()):
            if needed[file.name]:
                os.truncate(file, min(needed[file.name], file.stat().st_size))
            else:
                file.unlink()
        scratch.rmdir()
