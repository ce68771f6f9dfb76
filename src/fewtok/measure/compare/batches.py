"""Documents in batches of flat arrays, each with its group and the hash that picks its bootstrap bucket."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from fewtok.corpus import Document
from fewtok.corpus.fields import MISSING, look_up
from fewtok.corpus.groups import NO_VALUE, group_of
from fewtok.runtime.arrays import Array, Ragged, splitmix64
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import advance, pointer
from fewtok.runtime.kernels import kernel
from fewtok.tokenizer.encoder.utf8 import max_utf8_lengths, rows_of_strings, write_utf8

BATCH_CHARACTERS = 1 << 20
BATCH_DOCUMENTS = 1 << 13
MAX_GROUPS = 2_000


@dataclass(frozen=True)
class Batch:
    texts: list[str]
    sources: list[str]
    lines: list[int]
    utf8: Ragged
    groups: Array  # int64 per document
    content_keys: Array  # uint64 per document: a seeded hash of its text
    keys: Array  # uint64 per document: the same, or a hash of the id that its translations share

    def place(self, row: int) -> str:
        return f"{self.sources[row]}, line {self.lines[row]}"


class Grouping:
    """Numbers the values of a field as they turn up. Without a field, all documents are group 0."""

    def __init__(self, by: str | None, align: str, *, by_position: bool, seed: int) -> None:
        self.by, self.align, self.by_position, self.seed = by, align, by_position, seed
        self._numbers: dict[str, int] = {}
        self._seen: dict[int, Iterator[int]] = defaultdict(itertools.count)
        self._fields: list[str] = []

    @property
    def names(self) -> list[str]:
        return list(self._numbers)

    def batches(self, documents: Iterable[Document]) -> Iterator[Batch]:
        documents = iter(documents)
        while batch := self._next_batch(documents):
            yield batch
        if self.names == [NO_VALUE]:
            known = ", ".join([*self._fields[:20], "file"])
            raise InputError(f"No document has a value for the field '{self.by}'. Give --by one of: {known}.")

    def _next_batch(self, documents: Iterator[Document]) -> Batch | None:
        """Records are not held on to: their other fields may be large, and they keep the collector busy."""
        texts, sources, lines, groups, segments = [], [], [], [], []
        characters = 0
        for document in itertools.islice(documents, BATCH_DOCUMENTS):
            texts.append(document.text)
            sources.append(document.source)
            lines.append(document.line)
            group, segment = (0, None) if self.by is None else self._group_and_segment(document, self.by)
            groups.append(group)
            segments.append(segment)
            characters += len(document.text)
            if characters >= BATCH_CHARACTERS:
                break
        if not texts:
            return None
        utf8 = utf8_of(texts)
        data = utf8.values.data
        content = [crc32(data[start:end]) for start, end in itertools.pairwise(utf8.offsets.tolist())]
        units = [
            own if segment is None else crc32(str(segment).encode(errors="replace"))
            for segment, own in zip(segments, content, strict=True)
        ]
        numbers = np.array(groups, np.int64)
        return Batch(texts, sources, lines, utf8, numbers, self._keys(content), self._keys(units))

    def _keys(self, hashes: list[int]) -> Array:
        return splitmix64(np.array(hashes, np.uint64) + splitmix64(np.array([self.seed % 2**64], np.uint64)))

    def _group_and_segment(self, document: Document, field: str) -> tuple[int, Any]:
        """The document's group, and the id that it shares with its translations, if it has one."""
        name = group_of(document.fields, document.source, field) or NO_VALUE
        if (group := self._numbers.get(name)) is None:
            group = self._numbers[name] = len(self._numbers)
            self._fields = self._fields or list(document.fields)
        if group >= MAX_GROUPS:
            raise InputError(
                f"{document.source}, line {document.line}: the field '{field}' has more than "
                f"{MAX_GROUPS:,} values. Give --by a field that names a kind of document, such as lang."
            )
        segment = look_up(document.fields, self.align)
        if segment is MISSING:
            segment = None
        elif isinstance(segment, float) and segment.is_integer():  # as pandas saves a column with a gap
            segment = int(segment)
        return group, next(self._seen[group]) if segment is None and self.by_position else segment


def utf8_of(texts: list[str]) -> Ragged:
    """The texts as UTF-8. On mostly ASCII text this kernel is several times as fast as `str.encode`."""
    rows, offsets = rows_of_strings(texts), np.zeros(len(texts) + 1, np.int64)
    values = np.empty(max_utf8_lengths(rows).sum() + 32, np.uint8)
    _transcode(rows, values, offsets)
    return Ragged(values[: offsets[-1]], offsets)


@kernel
def _transcode(rows: Array, values: Array, offsets: Array) -> None:
    for index in range(len(rows)):
        row, text = advance(pointer(rows), index * rows.shape[1]), advance(pointer(values), offsets[index])
        offsets[index + 1] = offsets[index] + write_utf8(row, text)
