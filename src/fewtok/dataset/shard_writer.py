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

from fewtok.corpus.manifests import fault_of, file_entry
from fewtok.dataset.manifests import Record
from fewtok.dataset.shard_folder import AFRESH, ShardFolder
from fewtok.dataset.shard_formats import Contents, Layout
from fewtok.runtime import interrupts
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.uploads import send_early

# A last shard joins the one before it if it has under half the size, and under this many ids.
SMALL_TAIL = 1 << 22


class NoDocuments(InputError):
    """A part that would have no shard."""


@dataclass(frozen=True)
class Encoded:
    """Documents and their ids, end ids included, in the type of the shard."""

    texts: Ragged
    ids: Ragged


def _cut(rows: Ragged, at: int) -> tuple[Ragged, Ragged]:
    middle = rows.offsets[at]
    return (
        Ragged(rows.values[:middle], rows.offsets[: at + 1]),
        Ragged(rows.values[middle:], rows.offsets[at:] - middle),
    )


class _TextSum:
    """A checksum of documents that does not depend on how they were batched."""

    def __init__(self) -> None:
        self._bytes = self._lengths = 0

    def add(self, texts: Ragged) -> None:
        self._bytes = crc32(texts.values.data, self._bytes)
        self._lengths = crc32(texts.lengths.astype("<i8").data, self._lengths)

    def __str__(self) -> str:
        return f"{self._bytes:08x}{self._lengths:08x}"


class _Queue:
    """Batches, with a look ahead."""

    def __init__(self, batches: Iterable[Encoded]) -> None:
        self._batches, self._ahead = iter(batches), deque[Encoded]()

    def holds(self, tokens: int) -> bool:
        held = sum(len(batch.ids.values) for batch in self._ahead)
        while held < tokens and (batch := next(self._batches, None)):
            self._ahead.append(batch)
            held += len(batch.ids.values)
        return held >= tokens

    def take(self, tokens: int, most: int) -> Iterator[Encoded]:
        """Documents up to the first that reaches `tokens`, or to the last that does not pass `most`."""
        while tokens > 0 and (self._ahead or self.holds(1)):
            ends = self._ahead[0].ids.offsets
            if not (at := int(min(np.searchsorted(ends, tokens), np.searchsorted(ends, most, "right") - 1))):
                return
            if at < len((batch := self._ahead.popleft()).ids):
                batch, rest = map(Encoded, _cut(batch.texts, at), _cut(batch.ids, at))
                self._ahead.appendleft(rest)
            tokens, most = tokens - len(batch.ids.values), most - len(batch.ids.values)
            yield batch


class PartWriter:
    """The shards of one part, such as `train`. Where a layout has one file, a shard is a stretch of it."""

    def __init__(
        self, folder: ShardFolder, layout: Layout, job: Record, name: str, stem: str, tokenizer: str
    ) -> None:
        self._tokenizer = tokenizer
        self._folder, self._layout, self._job, self._name, self._stem = folder, layout, job, name, stem
        self._earlier = {shard["number"]: shard for shard in folder.earlier if shard["part"] == name}
        self.shards = self._whole_shards()

    @property
    def _ids(self) -> Path:
        return self._folder.ids_path(self._name)

    @property
    def is_done(self) -> bool:
        return bool(self.shards) and self.shards[-1]["is_last"]

    def skip_written(self, batches: Iterator[Ragged]) -> Iterator[Ragged]:
        """The documents after those of the shards that are kept, which must be the same as before."""
        rest = Ragged.of_bytes(())
        for shard in self.shards:
            total, left = _TextSum(), shard["documents"]
            while left and (rest := rest or next(batches, rest)):
                head, rest = _cut(rest, min(left, len(rest)))
                total.add(head)
                left -= len(head)
            if str(total) != shard["text_crc32"]:
                raise self._changed()
        if self.is_done and (rest or next(batches, None)):
            raise self._changed()
        return chain([rest] if rest else [], batches)

    def write(self, batches: Iterable[Encoded]) -> None:
        queue, size = _Queue(batches), self._job["shard_tokens"]
        least = max(1, min(size // 2, SMALL_TAIL))
        most = self._layout.most_tokens(self._job["id_bytes"]) - least  # so that a tail can always join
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
            total, lengths, documents, tokens = _TextSum(), [np.zeros(0, np.int64)], 0, 0
            with self._open_ids() as file:
                for batch in chain(queue.take(size, most), _tail(queue, least)):
                    file.write(batch.ids.values.data)
                    total.add(batch.texts)
                    lengths += [batch.ids.lengths] if self._layout.companions else []
                    documents, tokens = documents + len(batch.ids), tokens + len(batch.ids.values)
                if not documents:
                    raise InputError(
                        f"A document has over {most:,} tokens, which is all that a shard holds. Divide it."
                    )
                file.seek(0)
                file.write(self._layout.header(tokens, self._job["id_bytes"]))
                _flush(file)
            shard = {"part": self._name, "number": len(self.shards), "documents": documents, "tokens": tokens}
            self._publish(shard | {"text_crc32": str(total), "is_last": not queue.holds(1)}, lengths)

    def _whole_shards(self) -> list[Record]:
        """Those of earlier runs, up to the first that is missing or damaged."""
        shards: list[Record] = []
        while (shard := self._earlier.get(len(shards))) and not (shards and shards[-1]["is_last"]):
            if any(fault_of(self._folder.path, entry) for entry in shard["files"]):
                break
            shards.append(shard)
        if self._layout.one_file and shards and not shards[-1]["is_last"]:
            size = self._ids.stat().st_size if self._ids.exists() else 0
            while self._size_of(shards) > size:
                shards.pop()
        return shards

    def _size_of(self, shards: list[Record]) -> int:
        return sum(shard["tokens"] for shard in shards) * self._job["id_bytes"]

    def _open_ids(self) -> BinaryIO:
        self._ids.touch()
        file = self._ids.open("r+b")
        start = self._size_of(self.shards) if self._layout.one_file else len(self._layout.header(0, 2))
        file.truncate(start)
        file.seek(start)
        return file

    def _publish(self, shard: Record, lengths: list[Array]) -> None:
        layout, job = self._layout, self._job
        self._folder.make_room()
        stem = self._stem if layout.one_file else f"{self._stem}_{shard['number']:06}"
        files = {stem + layout.suffix: self._ids} if shard["is_last"] or not layout.one_file else {}
        if layout.companions:
            contents = Contents(np.concatenate(lengths), shard["tokens"], job["id_bytes"], self._tokenizer)
            for suffix, content in layout.companions(contents).items():
                files[stem + suffix] = path = self._folder.scratch / suffix.replace(".", "")
                with path.open("wb") as file:
                    file.write(content)
                    _flush(file)
        shard["files"] = [file_entry(path, name) for name, path in files.items()]
        earlier = self._earlier.get(shard["number"])
        if earlier and any(earlier[key] != shard[key] for key in ("text_crc32", "is_last")):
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
            send_early(self._folder.path / name)
        self.shards.append(shard)

    def _changed(self) -> InputError:
        return InputError(
            f"The {self._name} input has changed since the shards in {self._folder.path} were made. {AFRESH}"
        )


def _tail(queue: _Queue, least: int) -> Iterator[Encoded]:
    if not queue.holds(least):
        yield from queue.take(least, least)


def _flush(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())
