"""Giving the bytes of a batch their qualities, and the sample of rated documents that `tune` learns on."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from fewtok.corpus import Document
from fewtok.corpus.fields import look_up
from fewtok.corpus.groups import class_of
from fewtok.counts.accumulator import Accumulator, Batch, document_keys
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.split import SplitRule

SAMPLE_BYTES = 4 << 20


@dataclass(eq=False)
class Rater(Accumulator[tuple[int, str]]):
    """Sets `terms` in each batch, so it goes before the accumulators that use them.

    What it adds up is the records with a bad value. They are never left out, so that a corpus has one set of
    counts. A byte's quality is `weights @ terms`.
    """

    partial_type = tuple[int, str]  # how many are bad, and the first
    changes_batches = True
    names: ClassVar[tuple[str, ...]]
    weights: ClassVar[tuple[float, ...]]
    outcome: ClassVar[str]  # what a bad record gets

    on_error: str

    def __post_init__(self) -> None:
        self._faults, self._first_fault = 0, ""

    @abstractmethod
    def terms(self, batch: Batch) -> Array:
        """float32 [len(names), bytes of `batch.texts`], from 0 to 1."""

    def calibrate(self, batches: Iterable[Batch]) -> None:
        """Settle what the corpus's first batch decides, before parts of it are rated apart."""

    def add(self, batch: Batch) -> None:
        terms = self.terms(batch) if len(batch.texts) else np.zeros((len(self.names), 0), np.float32)
        batch.terms = terms if batch.runs.kept is None else terms.compress(batch.runs.kept, 1)

    def partials(self) -> list[tuple[int, str]]:
        return [(self._faults, self._first_fault)]

    def merge(self, partials: Iterable[tuple[int, str]]) -> None:
        for faults, first in partials:
            self._faults, self._first_fault = self._faults + faults, self._first_fault or first

    def fault(self, document: Document, problem: str) -> None:
        if self.on_error == "stop":
            raise bad_record(document, problem, self.outcome)
        self.merge([(1, f"{document.source}, line {document.line}: {problem}.")])

    def report(self, records: int) -> None:
        """At the end of a pass over so many."""
        if self._faults and self._faults == records:
            raise InputError(f"Every record would get {self.outcome}. The first: {self._first_fault}")
        if self._faults:
            warn(
                f"{self._faults:,} of {records:,} records got {self.outcome}. The first: {self._first_fault}"
            )


def bad_record(document: Document, problem: str, outcome: str) -> InputError:
    place = f"{document.source}, line {document.line}"
    return InputError(f"{place}: {problem}. With --on-error skip, such records get {outcome}.")


@dataclass(frozen=True)
class _Kept:
    key: int
    label: str  # empty for none
    values: Array
    lengths: Array  # of its pieces
    terms: Array


@dataclass(eq=False)
class LabelledSample(Accumulator[_Kept]):
    """The documents with the lowest hashes, so that their order in the corpus does not matter."""

    partial_type = _Kept

    split: SplitRule
    term_count: int
    label_field: str | None
    size: int = SAMPLE_BYTES

    def __post_init__(self) -> None:
        self._kept: list[_Kept] = []
        self._held = 0
        self._highest_key = np.uint64(2**64 - 1)

    def key(self) -> Any:
        return [self.split.to_json(), self.label_field, self.size]

    def add(self, batch: Batch) -> None:
        assert batch.terms is not None
        keys, (pieces, first_pieces) = document_keys(batch.texts), batch.runs.cut(self.split)
        kept = []
        for row in np.flatnonzero(keys <= self._highest_key).tolist():
            offsets = pieces.offsets[first_pieces[row] : first_pieces[row + 1] + 1]
            if offsets[-1] - offsets[0] > self.size:
                offsets = offsets[: np.searchsorted(offsets, offsets[0] + self.size) + 1]
            part = slice(offsets[0], offsets[-1])
            values, label = pieces.values[part].copy(), self._label(batch.documents[row])
            kept.append(_Kept(int(keys[row]), label, values, np.diff(offsets), batch.terms[:, part].copy()))
        self.merge(kept)

    def partials(self) -> list[_Kept]:
        self._trim()
        return self._kept

    def merge(self, partials: Iterable[_Kept]) -> None:
        for kept in partials:
            self._kept.append(kept)
            self._held += len(kept.values)
        if self._held > 2 * self.size:
            self._trim()

    def result(self) -> tuple[Ragged, Array, Array | None, Array]:
        """Every occurrence of a piece, its terms, its document's class, and its document."""
        self._trim()
        kept = self._kept
        values = _joined((document.values for document in kept), np.zeros(0, np.uint8))
        lengths = _joined((document.lengths for document in kept), np.zeros(0, np.int64))
        terms = _joined((document.terms for document in kept), np.zeros((self.term_count, 0), np.float32))
        documents = np.repeat(np.arange(len(kept)), [len(document.lengths) for document in kept])
        labels = None if self.label_field is None else self._classes()[documents]
        return Ragged(values, offsets_of(lengths)), terms, labels, documents

    def _trim(self) -> None:
        self._kept.sort(key=lambda kept: (kept.key, kept.label, kept.terms.tobytes()))
        ends = offsets_of(np.array([len(kept.values) for kept in self._kept], np.int64))
        if ends[-1] >= self.size:
            count = int(np.searchsorted(ends, self.size))
            del self._kept[count:]
            self._held, self._highest_key = int(ends[count]), np.uint64(self._kept[-1].key)

    def _label(self, document: Document) -> str:
        label: Any = None if self.label_field is None else look_up(document.fields, self.label_field)
        if isinstance(label, list):  # a document of several classes has no one class
            label = label[0] if len(label) == 1 else None
        return class_of(label) or ""

    def _classes(self) -> Array:
        names = sorted({kept.label for kept in self._kept} - {""})
        if self._kept and not names:
            raise InputError(
                f"No document has one class in the field {self.label_field!r}. "
                "Name another field in --label-field, or leave the flag out."
            )
        numbers = {name: number for number, name in enumerate(names)}
        return np.array([numbers.get(kept.label, -1) for kept in self._kept], np.int64)


def _joined(parts: Iterable[Array], empty: Array) -> Array:
    return np.concatenate([empty, *parts], axis=-1)
