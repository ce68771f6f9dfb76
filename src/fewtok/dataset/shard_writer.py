"""Cutting a stream of encoded documents into shards, each of which appears whole or not at all."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal.isal_zlib import crc32
from msgspec.structs import replace

from fewtok.corpus.output_manifests import OutputFile
from fewtok.dataset.shard_folder import AFRESH, JournalEntry, ShardFolder
from fewtok.dataset.shard_formats import LAYOUTS, ShardInfo
from fewtok.runtime import interrupts
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError

# A last shard joins the one before it if it has under half the size, and under this many ids.
SMALL_TAIL = 1 << 22


class NoDocuments(InputError):
    """A split that would have no shard."""


@dataclass(frozen=True)
class Encoded:
    """Documents and their ids, end ids included, in the type of the shard."""

    texts: Ragged
    ids: Ragged


def _split_rows(rows: Ragged, at: int) -> tuple[Ragged, Ragged]:
    middle = rows.offsets[at]
    return (
        Ragged(rows.values[:middle], rows.offsets[: at + 1]),
        Ragged(rows.values[middle:], rows.offsets[at:] - middle),
    )


class _TextChecksum:
    """A checksum of documents that does not depend on how they were batched."""

    def __init__(self) -> None:
        self._bytes = self._lengths = 0

    def add(self, texts: Ragged) -> None:
        self._bytes = crc32(texts.values.data, self._bytes)
        self._lengths = crc32(texts.lengths.astype("<i8").data, self._lengths)

    def __str__(self) -> str:
        return f"{self._bytes:08x}{self._lengths:08x}"


class _Tally:
    """What one shard holds so far."""

    def __init__(self, keeps_lengths: bool) -> None:
        self.checksum, self.documents, self.tokens = _TextChecksum(), 0, 0
        self.lengths: list[Array] = []
        self._keeps_lengths = keeps_lengths

    def add(self, batch: Encoded) -> Ragged:
        self.checksum.add(batch.texts)
        self.lengths += [batch.ids.lengths] if self._keeps_lengths else []
        self.documents += len(batch.ids)
        self.tokens += len(batch.ids.values)
        return batch.ids


class _BatchQueue:
    """Batches of encoded documents, with look-ahead."""

    def __init__(self, batches: Iterable[Encoded]) -> None:
        self._batches, self._ahead = iter(batches), deque[Encoded]()

    def holds(self, tokens: int) -> bool:
        held = sum(len(batch.ids.values) for batch in self._ahead)
        while held < tokens and (batch := next(self._batches, None)):
            self._ahead.append(batch)
            held += len(batch.ids.values)
        return held >= tokens

    def take(self, tokens: int, limit: int) -> Iterator[Encoded]:
        """Documents up to the first that reaches `tokens`, or to the last that does not pass `limit`."""
        while tokens > 0 and (self._ahead or self.holds(1)):
            ends = self._ahead[0].ids.offsets
            if not (at := int(min(np.searchsorted(ends, tokens), np.searchsorted(ends, limit, "right") - 1))):
                return
            if at < len((batch := self._ahead.popleft()).ids):
                batch, rest = map(Encoded, _split_rows(batch.texts, at), _split_rows(batch.ids, at))
                self._ahead.appendleft(rest)
            tokens, limit = tokens - len(batch.ids.values), limit - len(batch.ids.values)
            yield batch


class ShardWriter:
    """Writes the shards of one split, such as `train`. `shards` starts with those kept from earlier runs."""

    def __init__(self, folder: ShardFolder, name: str, stem: str, tokenizer_name: str) -> None:
        self._folder, self._name, self._stem, self._tokenizer_name = folder, name, stem, tokenizer_name
        self._layout, self._id_bytes = LAYOUTS[folder.settings.format], folder.settings.id_bytes
        self._earlier = {shard.number: shard for shard in folder.earlier if shard.part == name}
        self.shards = self._intact_shards()

    @property
    def _ids(self) -> Path:
        return self._folder.ids_path(self._name)

    @property
    def is_done(self) -> bool:
        return bool(self.shards) and self.shards[-1].is_last

    def skip_written(self, batches: Iterator[Ragged]) -> Iterator[Ragged]:
        """The documents after those of the shards that are kept, which must be the same as before."""
        rest = Ragged.of_bytes(())
        for shard in self.shards:
            checksum, left = _TextChecksum(), shard.documents
            while left and (rest := rest or next(batches, rest)):
                head, rest = _split_rows(rest, min(left, len(rest)))
                checksum.add(head)
                left -= len(head)
            if left or str(checksum) != shard.text_crc32:
                raise self._changed()
        if self.is_done and (rest or next(batches, None)):
            raise self._changed()
        return chain([rest] if rest else [], batches)

    def write(self, batches: Iterable[Encoded], threads: int | None) -> None:
        queue, size = _BatchQueue(batches), self._folder.settings.shard_tokens
        min_tail = max(1, min(size // 2, SMALL_TAIL))
        limit = self._layout.max_tokens(self._id_bytes) - min_tail  # so that a tail can always join
        if not self.is_done and not queue.holds(1):
            raise (
                self._changed()
                if self.shards
                else NoDocuments(
                    f"The {self._name} input holds no text. Give files with documents, or check --text-field."
                )
            )
        while not self.is_done:
            self._folder.begin()
            tally = _Tally(keeps_lengths=bool(self._layout.sidecars))
            ids = map(tally.add, chain(queue.take(size, limit), _tail(queue, min_tail)))
            with self._open_ids() as file:
                if self._layout.to_rows:
                    self._layout.to_rows(ids, file, self._folder.settings.packing, threads)
                else:
                    file.writelines(batch.values.data for batch in ids)
                if not tally.documents:
                    raise InputError(
                        f"A document has over {limit:,} tokens, which is all that a shard holds. Divide it."
                    )
                file.seek(0)
                file.write(self._layout.header(tally.tokens, self._id_bytes))
                _flush(file)
            shard = JournalEntry(
                part=self._name,
                number=len(self.shards),
                documents=tally.documents,
                tokens=tally.tokens,
                text_crc32=str(tally.checksum),
                is_last=not queue.holds(1),
                files=[],
            )
            self._commit(shard, tally.lengths)

    def _intact_shards(self) -> list[JournalEntry]:
        """Those of earlier runs, up to the first that is missing or damaged."""
        shards: list[JournalEntry] = []
        while (shard := self._earlier.get(len(shards))) and not (shards and shards[-1].is_last):
            if any(file.mismatch(self._folder.path) for file in shard.files):
                break
            shards.append(shard)
        if self._layout.one_file and shards and not shards[-1].is_last:
            size = self._ids.stat().st_size if self._ids.exists() else 0
            while self._size_of(shards) > size:
                shards.pop()
        return shards

    def _size_of(self, shards: list[JournalEntry]) -> int:
        return sum(shard.tokens for shard in shards) * self._id_bytes

    def _open_ids(self) -> BinaryIO:
        self._ids.touch()
        file = self._ids.open("r+b")
        start = self._size_of(self.shards) if self._layout.one_file else len(self._layout.header(0, 2))
        file.truncate(start)
        file.seek(start)
        return file

    def _commit(self, shard: JournalEntry, lengths: list[Array]) -> None:
        """Write the shard's other files, journal it, and give the files their names."""
        layout = self._layout
        self._folder.remove_overwritten()
        stem = self._stem if layout.one_file else f"{self._stem}_{shard.number:06}"
        files = {stem + layout.suffix: self._ids} if shard.is_last or not layout.one_file else {}
        if layout.sidecars:
            info = ShardInfo(np.concatenate(lengths), shard.tokens, self._id_bytes, self._tokenizer_name)
            for suffix, content in layout.sidecars(info).items():
                files[stem + suffix] = path = self._folder.scratch / suffix.replace(".", "")
                with path.open("wb") as file:
                    file.write(content)
                    _flush(file)
        shard = replace(shard, files=[OutputFile.of(path, name) for name, path in files.items()])
        earlier = self._earlier.get(shard.number)
        if earlier and (earlier.text_crc32, earlier.is_last) != (shard.text_crc32, shard.is_last):
            raise self._changed()
        for name in files:
            if not earlier and (self._folder.path / name).exists():
                raise InputError(
                    f"{self._folder.path / name} is in the way, and fewtok did not write it. Move it."
                )
        names = sorted(files, key=lambda name: name.endswith(layout.found_by or layout.suffix))
        with interrupts.deferred():
            self._folder.record(shard)
            for name in names:
                (self._folder.path / name).parent.mkdir(exist_ok=True)
                files[name].replace(self._folder.path / name)
        for name in names:
            self._folder.release(self._folder.path / name)
        self.shards.append(shard)

    def _changed(self) -> InputError:
        return InputError(
            f"The {self._name} input has changed since the shards in {self._folder.path} were made. {AFRESH}"
        )


def _tail(queue: _BatchQueue, min_tail: int) -> Iterator[Encoded]:
    if not queue.holds(min_tail):
        yield from queue.take(min_tail, min_tail)


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
