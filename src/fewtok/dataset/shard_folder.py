"""A folder of shards while it is written: its lock, its scratch files, and the journal that a run resumes by.

The journal's first line holds the settings, and each further line one shard, before its files appear.
When all shards are done, the manifest replaces the journal.
"""

import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from fewtok.corpus.output_manifests import (
    FOLDERS,
    FORMATS,
    JOURNAL,
    REMEDY,
    SHARDS,
    OutputFile,
    read_manifest,
)
from fewtok.dataset.manifests import (
    ShardEntry,
    ShardSettings,
    ShardsManifest,
    ShardSplit,
    manifest_bytes,
    stored_json,
)
from fewtok.dataset.shard_formats import LAYOUTS
from fewtok.runtime import interrupts, json_files
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count, convert, validating
from fewtok.runtime.outputs import (
    FolderKind,
    Release,
    check_folder_output,
    creating_folder,
    not_ours,
    streamed_folder,
)
from fewtok.runtime.scratch import locked
from fewtok.runtime.storage import url_of

SCRATCH = ".partial"
_REPLACING = "new"  # in SCRATCH
AFRESH = "Choose another folder, or pass --overwrite (overwrite=True in Python) to start afresh."

_SCRATCH_NAME = re.compile(rf".*\.ids|idx|dsindex|dsmetadata|notes|{_REPLACING}")
_DIFFERENCES = {
    "tokenizer": "another tokenizer",
    "format": "another --format",
    "id_bytes": "another --id-bytes",
    "end_id": "another --eos",
    "bos_id": "another --add-bos",
    "pack": "another --pack",
    "shard_tokens": "another --shard-size",
    "reading": "other reading options",
    "sources": "other inputs",
}


class JournalEntry(msgspec.Struct, frozen=True, kw_only=True):
    part: str
    number: Count
    documents: Count
    tokens: Count
    text_crc32: str
    is_last: bool
    files: list[OutputFile]

    def in_manifest(self) -> ShardEntry:
        return ShardEntry(
            documents=self.documents,
            tokens=self.tokens,
            text_crc32=self.text_crc32,
            is_last=self.is_last,
            files=[file.name for file in self.files],
        )


class Journal(NamedTuple):
    settings: ShardSettings
    shards: list[JournalEntry]


class ShardFolder:
    """`earlier` holds the shards that earlier runs with these settings recorded, whole or not.

    With `overwrite`, the old shards and the scratch that they resume from stay until `remove_overwritten`.
    """

    def __init__(
        self, path: Path, settings: ShardSettings, overwrite: bool, release: Release = lambda file: None
    ) -> None:
        self.path, self.settings, self.release = path, settings, release
        self.earlier: list[JournalEntry] = []
        self._overwritten: Journal | None = None
        self._journal, self._journalled = path / JOURNAL, False
        if (before := self._read()) and overwrite:
            self._overwritten = before
        elif before:
            old, self.earlier = before
            if changed := [how for k, how in _DIFFERENCES.items() if getattr(old, k) != getattr(settings, k)]:
                raise InputError(f"{path} already holds shards made with {' and '.join(changed)}. {AFRESH}")

    @property
    def scratch(self) -> Path:
        return self.path / SCRATCH / _REPLACING if self._overwritten else self.path / SCRATCH

    def ids_path(self, part: str) -> Path:
        """The scratch file that collects a split's ids until they make a shard."""
        return self.scratch / _ids_name(part)

    def remove_overwritten(self) -> None:
        """Once a new shard is ready, remove the files that the old run listed. A user's own stay."""
        if not self._overwritten:
            return
        (settings, shards), ready = self._overwritten, self.scratch
        with interrupts.deferred():
            self._write_journal(settings, shards)
            for name in (file.name for shard in shards for file in shard.files):
                (self.path / name).unlink(missing_ok=True)
                with suppress(OSError):  # a stage's folder, once it is empty
                    (self.path / name).parent.rmdir()
            self._overwritten = None
            for file in set(self.scratch.iterdir()) - {ready}:
                file.unlink()
            self.begin()
            for file in list(ready.iterdir()):
                file.replace(self.scratch / file.name)

    def record(self, shard: JournalEntry) -> None:
        """Journal a shard before its files appear, so that no file of ours is ever unlisted."""
        self.begin()
        with self._journal.open("ab") as file:
            file.write(json.dumps(msgspec.to_builtins(shard)).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def begin(self) -> None:
        """Mark the folder as unfinished, before its first change."""
        if not self._journalled and not self._overwritten:
            self._write_journal(self.settings, self.earlier)
            self._journalled = True

    def finish(self, manifest: ShardsManifest) -> None:
        with interrupts.deferred():
            self._replace(self.path / SHARDS, [manifest_bytes(SHARDS, manifest)])
            self._journal.unlink(missing_ok=True)
            shutil.rmtree(self.scratch)

    def _read(self) -> Journal | None:
        if (source := self._journal).exists():
            journal = _read_journal(source)
        elif (source := self.path / SHARDS).exists():
            manifest = read_manifest(self.path, SHARDS, ShardsManifest)
            settings = msgspec.convert(msgspec.structs.asdict(manifest), ShardSettings)
            journal = Journal(settings, [entry for part in manifest.parts for entry in _entries_of(part)])
        else:
            return None
        with validating(source, REMEDY):
            _check_files(*journal)
        return journal

    def _write_journal(self, settings: ShardSettings, shards: list[JournalEntry]) -> None:
        lines = [stored_json(SHARDS, settings), *msgspec.to_builtins(shards)]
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


def _entries_of(part: ShardSplit) -> Iterator[JournalEntry]:
    files = {file.name: file for file in part.files}
    for number, shard in enumerate(part.shards):
        yield JournalEntry(
            part=part.name,
            number=number,
            documents=shard.documents,
            tokens=shard.tokens,
            text_crc32=shard.text_crc32,
            is_last=shard.is_last,
            files=[files[name] for name in shard.files],
        )


def _read_journal(path: Path) -> Journal:
    content = json_files.read_bytes(path)
    with validating(path, REMEDY):
        # What follows the last line break was cut off by a kill.
        first, *lines = [json_files.parse(line.decode()) for line in content.split(b"\n")[:-1]] or [None]
        FORMATS[SHARDS].check_heading(path, first)
        latest = {(shard.part, shard.number): shard for shard in convert(lines, list[JournalEntry], "shards")}
        return Journal(convert(first, ShardSettings), list(latest.values()))


def _check_files(settings: ShardSettings, shards: list[JournalEntry]) -> None:
    """A shard is kept on the strength of its entry, which must list all its files, at the size of its ids."""
    layout, tokens = LAYOUTS[settings.format], Counter[str]()
    for shard in shards:
        tokens[shard.part] = shard.tokens + tokens[shard.part] * layout.one_file
        size = len(layout.header(0, 2)) + tokens[shard.part] * settings.id_bytes
        suffixes = layout.suffixes if shard.is_last or not layout.one_file else []
        found = ["".join(Path(file.name).suffixes) for file in shard.files]
        if found != suffixes or (shard.files and not layout.to_rows and shard.files[0].size != size):
            raise ValueError(f"shard {shard.number} of {shard.part} does not fit its files")


def check_output(path: Path, overwrite: bool = False) -> None:
    """Refuse a folder that is not ours. `ShardFolder` decides whether local shards in it stay or go."""
    if url_of(path):
        check_folder_output(path, FOLDERS[SHARDS], overwrite=overwrite)
        return
    marker = next((name for name in (JOURNAL, SCRATCH) if (path / name).exists()), SHARDS)
    check_folder_output(path, FolderKind(marker), overwrite=True, in_place=True)
    if not all(_SCRATCH_NAME.fullmatch(file.name) for file in (path / SCRATCH).glob("[!.]*")):
        raise not_ours(path / SCRATCH)


@contextmanager
def open_folder(path: Path, settings: ShardSettings, overwrite: bool) -> Iterator[ShardFolder]:
    if url_of(path):  # where no run resumes
        with streamed_folder(path, FOLDERS[SHARDS], overwrite=overwrite) as (scratch, release):
            (scratch / SCRATCH).mkdir()
            yield ShardFolder(scratch, settings, overwrite, release)
        return
    check_output(path)
    try:
        with creating_folder(path), locked(path) as held:
            if held is False:
                raise InputError(f"Another run is writing {path}. Wait for it, or choose another folder.")
            folder = ShardFolder(path, settings, overwrite)
            with interrupts.on_failure(lambda: _clean_up(path)):
                shutil.rmtree(path / SCRATCH / _REPLACING, ignore_errors=True)  # a killed run's
                folder.scratch.mkdir(parents=True, exist_ok=True)
                yield folder
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Free some space; the same command then resumes."
        ) from error


def _clean_up(path: Path) -> None:
    """Leave only what a run resumes from. Without a shard that is nothing, so a corrected command can run."""
    journal, scratch = path / JOURNAL, path / SCRATCH
    with suppress(OSError, InputError), interrupts.deferred():
        needed = Counter[str]()  # bytes of the finished stretches, in a format with one file
        if journal.exists():
            settings, shards = _read_journal(journal)
            for shard in shards:
                if LAYOUTS[settings.format].one_file and not shard.is_last:
                    needed[_ids_name(shard.part)] += shard.tokens * settings.id_bytes
            if not shards:
                journal.unlink()
        shutil.rmtree(scratch / _REPLACING, ignore_errors=True)
        for file in list(scratch.iterdir()):
            if needed[file.name]:
                os.truncate(file, min(needed[file.name], file.stat().st_size))
            else:
                file.unlink()
        scratch.rmdir()
