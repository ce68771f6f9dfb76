"""Documents gathered into batches of flat arrays, each with its group and its place in the resampling."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from fewtok.corpus import Document, to_utf8
from fewtok.measure.resample import mix
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError

BATCH_CHARACTERS = 1 << 20
BATCH_DOCUMENTS = 1 << 13
MAX_GROUPS = 2_000
NO_VALUE = "(none)"

_FILE_FIELDS = ("file", "source")


@dataclass(frozen=True)
class Batch:
    documents: list[Document]
    texts: list[str]
    utf8: Ragged
    groups: Array  # int64 per document
    content_keys: Array  # uint64 per document: a seeded hash of its text
    keys: Array  # uint64 per document: the same, or a hash of the id that its translations share


class Grouping:
    """Numbers the values of a field as they turn up. Without a field, all documents are group 0."""

    def __init__(self, by: str | None, align: str | None, *, by_position: bool, seed: int) -> None:
        self.by, self.align, self.by_position, self.seed = by, align, by_position, seed
        self._numbers: dict[str, int] = {}
        self._seen: Counter[int] = Counter()
        self._first_fields: list[str] = []

    @property
    def names(self) -> list[str]:
        return list(self._numbers)

    def batches(self, documents: Iterable[Document]) -> Iterator[Batch]:
        held: list[Document] = []
        characters = 0
        for document in documents:
            held.append(document)
            characters += len(document.text)
            if characters >= BATCH_CHARACTERS or len(held) >= BATCH_DOCUMENTS:
                yield self._batch(held)
                held, characters = [], 0
        if held:
            yield self._batch(held)
        if self.names == [NO_VALUE]:
            known = ", ".join([*self._first_fields[:20], "file"])
            raise InputError(f"No document has a value for the field '{self.by}'. Give --by one of: {known}.")

    def _batch(self, documents: list[Document]) -> Batch:
        texts = [document.text for document in documents]
        encoded = list(map(to_utf8, texts))
        content_keys = keys = self._keys(map(crc32, encoded))
        groups = [0] * len(texts)
        if self.by is not None:
            self._first_fields = self._first_fields or list(documents[0].fields)
            groups = [self._group(document, self.by) for document in documents]
            keys = self._keys(map(self._unit, documents, groups, encoded))
        return Batch(
            documents, texts, Ragged.of_bytes(encoded), np.array(groups, np.int64), content_keys, keys
        )

    def _keys(self, hashes: Iterable[int]) -> Array:
        return mix(np.fromiter(hashes, np.uint64) + mix(np.array([self.seed % 2**64], np.uint64)))

    def _group(self, document: Document, field: str) -> int:
        value = lookup(document, field)
        if value is None and field in _FILE_FIELDS:
            value = document.source
        name = value if type(value) is str and value.isascii() and value else _spell(value)
        number = self._numbers.setdefault(name, len(self._numbers))
        if number >= MAX_GROUPS:
            raise InputError(
                f"{document.source}, line {document.line}: the field '{field}' has more than {MAX_GROUPS:,} "
                "different values. Give --by a field that names a kind of document, such as its language."
            )
        return number

    def _unit(self, document: Document, group: int, text: bytes) -> int:
        """What is resampled as one: a segment with all its translations, or else the document."""
        segment = lookup(document, self.align) if self.align else None
        if segment is None and self.by_position:
            segment = self._seen[group]
            self._seen[group] += 1
        return crc32(text if segment is None else to_utf8(str(segment)))


def lookup(document: Document, field: str) -> Any:
    """A field's value or None; `meta.lang` reaches into a nested record."""
    value: Any = document.fields.get(field)
    if value is None and "." in field:
        first, *rest = field.split(".")
        value = document.fields.get(first)
        for part in rest:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def _spell(value: Any) -> str:
    if value is None or value == "":
        return NO_VALUE
    is_json = isinstance(value, bool | list | dict)
    return to_utf8(json.dumps(value, ensure_ascii=False, default=str) if is_json else str(value)).decode()
