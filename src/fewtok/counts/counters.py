"""The accumulators that count pieces, with their document frequency and qualities: in all, and by group."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from fewtok.counts.accumulator import Accumulator, Batch, Job
from fewtok.counts.document_frequency import FrequencyCounter
from fewtok.counts.hash_tables import PieceIndex, Tally, with_room
from fewtok.counts.holders import MANY, Documents, with_holder
from fewtok.counts.piece_table import LeftOut, MemoryLimit, PieceTable, TableSum, sum_tables
from fewtok.counts.quality_scores import EPSILON
from fewtok.counts.text_samples import passages
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import advance, pointer
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers, thread_count
from fewtok.split import SplitRule

SECTION_BYTES = 1 << 21  # a longer batch is cut a section at a time
MAX_GROUPS = 2_000
# Qualities are summed in fixed point, so that the order of documents does not matter. This is as fine as
# float32 near 1, and a piece may still occur 2^39 times.
ONE = 1 << 24

_PEAK_PER_BYTE = 8  # of a hash table, which grows up to fourfold and is then copied to be spilled


@dataclass(frozen=True)
class Columns:
    """What is counted of each piece, besides its occurrences and its holders."""

    caps: dict[str, int] = field(default_factory=dict)  # of its `Frequency` in "documents" and "passages"
    alpha: float | None = None  # its sum of q^alpha, where q is the mean quality of one occurrence's bytes
    term_weights: tuple[float, ...] = ()  # a byte's quality is `term_weights @ terms`
    terms: bool = False  # the sum of each term at each of its bytes

    @property
    def are_plain(self) -> bool:
        return not (self.caps or self.terms) and self.alpha is None


@dataclass(eq=False)
class PieceCounter(Accumulator[PieceTable]):
    """Each thread fills a hash table, which spills to disk when it outgrows its share of the `limit`."""

    partial_type = PieceTable

    split: SplitRule | None  # None if it only merges
    columns: Columns = field(default_factory=Columns)
    limit: MemoryLimit | None = None

    def __post_init__(self) -> None:
        self._sum = TableSum(self.limit, self.threads)
        self._idle: list[_ThreadTable] = []
        self._totals = Counter[str]()  # the documents and passages so far
        self._is_empty = True

    def key(self) -> Any:
        return [self.split and self.split.to_json(), vars(self.columns)]

    def add(self, batch: Batch) -> Iterator[Job]:
        assert self.split
        documents, units = Ragged(batch.runs.rows.values, batch.runs.documents), {}
        for unit in self.columns.caps:
            starts = (passages(documents, self.split) if unit == "passages" else documents).offsets
            units[unit] = starts, self._totals[unit]
            self._totals[unit] += len(starts) - 1
        sections, hashed = _sections(batch.runs.rows, self.split), cache(partial(Documents.of, documents))
        # One table sees all of a document, so that frequencies add up over the tables.
        for own in [sections] if units else ([section] for section in sections):
            yield partial(self._count, own, hashed, units, batch.terms)

    def _count(
        self,
        sections: Iterable[tuple[int, Ragged]],
        hashed: Callable[[], Documents],
        units: dict[str, tuple[Array, int]],
        terms: Array | None,
    ) -> None:
        assert self.split
        try:
            table = self._idle.pop()  # the one used last, so that a thread with little to do starts none
        except IndexError:
            table = _ThreadTable(self.columns)
        for start, section in sections:
            documents = hashed().between(start, start + int(section.offsets[-1]))
            table.add(self.split.cut(section)[0], documents, start, units, terms)
        if self.limit and table.size * _PEAK_PER_BYTE * thread_count(self.threads) > self.limit.memory:
            contents = table.contents()
            del table
            self._sum.spill(contents)
        else:
            self._idle.append(table)

    def partials(self) -> Iterator[PieceTable]:
        self._collect()
        tables = enumerate(self._sum.exact_tables())  # the first says how many documents there were
        return (self._with_totals(table) for number, table in tables if len(table) or not number)

    def merge(self, partials: Iterable[PieceTable]) -> None:
        before = self._totals.copy()
        for table in partials:
            self._sum.add(table := table.after(before))
            self._totals = Counter({unit: each.total for unit, each in table.frequencies.items()})
            self._is_empty = False

    def result(self) -> tuple[PieceTable, LeftOut | None]:
        """The sorted pieces that are within the limit, and the rest."""
        self._collect()
        table, left_out = self._sum.result()
        return self._with_totals(table), left_out

    def _collect(self) -> None:
        """Move the threads' tables into the sum."""
        if self._is_empty and not self._idle:
            self._idle.append(_ThreadTable(self.columns))
        self._is_empty = False
        with Workers(self.threads if len(self._idle) > 1 else 1) as workers:
            tables = workers.map(lambda _: self._idle.pop().contents(), range(len(self._idle)))
            if self._sum.has_spilled:
                workers.map(lambda _: self._sum.spill(tables.pop()), range(len(tables)))
        if tables:
            with Workers(self.threads) as workers:
                tables = [sum_tables(tables, workers)]
            self._sum.add(tables.pop())

    def _with_totals(self, table: PieceTable) -> PieceTable:
        totals = {unit: replace(each, total=self._totals[unit]) for unit, each in table.frequencies.items()}
        return replace(table, frequencies=totals)


def _sections(rows: Ragged, split: SplitRule) -> Iterator[tuple[int, Ragged]]:
    """Parts that end at seams, and where each starts, so that a huge document needs no huge scratch space."""
    size = int(rows.offsets[-1])
    if size <= SECTION_BYTES:
        yield 0, rows
        return
    seams = split.seams(np.ascontiguousarray(rows.values[:size]).data, SECTION_BYTES // 2)
    for start, end in pairwise([0, *seams, size]):
        inside = rows.offsets[slice(*np.searchsorted(rows.offsets, [start, end]))]
        yield start, Ragged(rows.values[start:end], np.concatenate([[start], inside, [end]]) - start)


class _ThreadTable:
    """Plain counts live in the hash table itself. With more columns, it gives each piece a row in arrays."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._table = Tally() if columns.are_plain else PieceIndex()
        self._frequencies = {unit: FrequencyCounter(cap) for unit, cap in columns.caps.items()}
        self._counts = self._holders = self._weights = np.zeros(0, np.int64)
        self._terms = [np.zeros(0, np.int64) for _ in columns.term_weights if columns.terms]

    @property
    def size(self) -> int:
        """In bytes. The table doubles as it grows, and so stands for the arrays that grow with it too."""
        columns = sum(f.size for f in self._frequencies.values()) + sum(sums.nbytes for sums in self._terms)
        return self._table.size * (1 + len(self._frequencies)) + columns

    def add(
        self,
        pieces: Ragged,
        documents: Documents,
        start: int,
        units: dict[str, tuple[Array, int]],
        terms: Array | None,
    ) -> None:
        """`pieces` lie at `start` in a batch. `units` holds where its documents start, and the first's id."""
        if isinstance(index := self._table, Tally):
            index.add(pieces, documents)
            return
        numbers = index.number(pieces)
        self._counts = with_room(self._counts, len(index))
        self._holders = with_room(self._holders, len(index))
        _add_counts(numbers, pieces.offsets, *documents, self._counts, self._holders)
        for unit, (starts, first_id) in units.items():
            first_pieces = np.searchsorted(pieces.offsets[:-1], starts - start)
            self._frequencies[unit].add(numbers, len(index), first_pieces, first_id)
        if terms is None:
            return
        terms = np.ascontiguousarray(terms[:, start : start + len(pieces.values)])
        if (alpha := self._columns.alpha) is not None:
            self._weights = with_room(self._weights, len(index))
            term_weights = np.array(self._columns.term_weights, np.float64)
            _add_weights(numbers, pieces.offsets, terms, term_weights, float(alpha), self._weights)
        self._terms = [with_room(sums, len(index.pieces.values)) for sums in self._terms]
        for term, sums in zip(terms, self._terms, strict=False):
            _add_terms(numbers, pieces.offsets, term, index.pieces.offsets, sums)

    def contents(self) -> PieceTable:
        """In no particular order."""
        if isinstance(index := self._table, Tally):
            pieces, counts, holders = index.contents()
            return PieceTable(pieces, counts, holders=holders)
        return PieceTable(
            index.pieces,
            self._counts[: len(index)],
            {unit: counter.result(len(index)) for unit, counter in self._frequencies.items()},
            None if self._columns.alpha is None else self._weights[: len(index)],
            np.stack([sums[: len(index.pieces.values)] for sums in self._terms]) if self._terms else None,
            self._holders[: len(index)],
        )


@dataclass(eq=False)
class GroupCounter(Accumulator[tuple[str, PieceTable]]):
    """A `PieceCounter` for each value of a field."""

    partial_type = tuple[str, PieceTable]

    split: SplitRule | None
    columns: Columns
    field: str

    def __post_init__(self) -> None:
        self._counters: dict[str, PieceCounter] = {}

    def key(self) -> Any:
        return [self.split and self.split.to_json(), vars(self.columns)]

    def add(self, batch: Batch) -> Iterator[Job]:
        for row, name in enumerate(batch.groups):
            if name not in self._counters:
                self._counter(name, f"{batch.documents[row].source}, line {batch.documents[row].line}: the")
        for name, part in batch.by_group():
            yield from self._counters[name].add(part)

    def partials(self) -> Iterator[tuple[str, PieceTable]]:
        return ((name, self._counters[name].result()[0]) for name in sorted(self._counters))

    def merge(self, partials: Iterable[tuple[str, PieceTable]]) -> None:
        for name, table in partials:
            self._counter(name).merge([table])

    def _counter(self, name: str, place: str = "The") -> PieceCounter:
        if name not in self._counters:
            if len(self._counters) == MAX_GROUPS:
                raise InputError(
                    f"{place} field {self.field!r} has more than {MAX_GROUPS:,} values. "
                    "Give --balance a field that names a kind of document, such as lang."
                )
            self._counters[name] = PieceCounter(self.split, self.columns, threads=self.threads)
        return self._counters[name]


@kernel
def _add_counts(
    numbers: Array, offsets: Array, ends: Array, hashes: Array, counts: Array, holders: Array
) -> None:
    document = 0
    for at in range(len(numbers)):
        pointer(counts)[numbers[at]] += 1
        if pointer(holders)[numbers[at]] != MANY:
            while ends[document] <= offsets[at]:
                document += 1
            holders[numbers[at]] = with_holder(holders[numbers[at]], hashes[document])


@kernel
def _add_terms(numbers: Array, offsets: Array, term: Array, known_offsets: Array, sums: Array) -> None:
    for index in range(len(numbers)):
        source = advance(pointer(term), offsets[index])
        target = advance(pointer(sums), known_offsets[numbers[index]])
        for at in range(offsets[index + 1] - offsets[index]):
            target[at] += np.int64(np.float64(source[at]) * ONE + 0.5)


@kernel
def _add_weights(
    numbers: Array, offsets: Array, terms: Array, term_weights: Array, alpha: float, sums: Array
) -> None:
    last_quality, weight = -1.0, 0
    for index in range(len(numbers)):
        start, end = offsets[index], offsets[index + 1]
        quality = 0.0
        for term in range(len(term_weights)):
            total = 0.0
            for at in range(start, end):
                total += terms[term, at]
            quality += term_weights[term] * (total / (end - start))
        if quality != last_quality:  # the power is the dear part, and a document often has one quality
            last_quality, weight = quality, int(min(quality + EPSILON, 1.0) ** alpha * ONE + 0.5)
        sums[numbers[index]] += weight
