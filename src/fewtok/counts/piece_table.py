"""Tables of pieces and what was counted of each, and their sum within a memory budget.

Tables that outgrow the budget spill to disk by hash, so counts stay exact. The commonest pieces are kept.
"""

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from fewtok.counts.document_frequency import Frequency
from fewtok.counts.holders import merge_holders
from fewtok.counts.sorting import group_pieces
from fewtok.counts.spool import ScratchFile
from fewtok.runtime import array_records, progress
from fewtok.runtime.arrays import Array, Ragged, gather
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers

MAX_COUNTED = 2**62  # symbols in a corpus; below it, no sum of counts times lengths overflows 64 bits
PARTS = 256  # of the pieces, by hash

_PEAK_PER_PIECE, _PEAK_PER_BYTE = 160, 4  # bytes, while tables are summed


def symbol_type(alphabet_size: int) -> np.dtype:
    """The narrowest unsigned type that holds every symbol."""
    return np.min_scalar_type(alphabet_size - 1)


def symbols_in(pieces: Ragged, counts: Array) -> float:
    """Roughly how many symbols were counted; floating point cannot overflow."""
    return float((pieces.lengths * counts.astype(np.float64)).sum())


def check_size(symbols: float) -> None:
    if symbols > MAX_COUNTED:
        raise InputError("The counts add up to more than 2^62 symbols. Scale them down.")


def digest_of(pieces: Ragged, counts: Array, suffix: str = "") -> str:
    """SHA-256, whatever integer types hold the numbers. Certificates name their corpus by it."""
    digest = hashlib.sha256(len(counts).to_bytes(8, "little"))
    symbols = symbol_type(int(pieces.values.max(initial=0)) + 1)
    for array, dtype in (pieces.offsets, "<i8"), (counts, "<i8"), (pieces.values, symbols):
        digest.update(np.ascontiguousarray(array, dtype).data)
    digest.update(suffix.encode())
    return digest.hexdigest()


@dataclass(frozen=True)
class PieceTable:
    """Distinct pieces, with columns that add up over the parts of a corpus."""

    pieces: Ragged
    counts: Array  # int64
    frequencies: dict[str, Frequency] = field(default_factory=dict)  # in "documents" and in "passages"
    weights: Array | None = None  # per piece: its occurrences' sum of quality^alpha, in fixed point
    terms: Array | None = None  # [terms, symbols]: each symbol's summed quality terms, in fixed point
    holders: Array | None = None  # per piece; see `holders.py`

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def peak_bytes(self) -> int:
        columns = sum(each.counts.nbytes + each.ids.nbytes for each in self.frequencies.values())
        columns += 0 if self.terms is None else self.terms.nbytes
        return _PEAK_PER_PIECE * len(self) + _PEAK_PER_BYTE * (self.pieces.values.nbytes + columns)

    def take(self, rows: Array) -> "PieceTable":
        starts = self.pieces.offsets[rows]
        lengths, terms = self.pieces.offsets[rows + 1] - starts, self.terms
        return PieceTable(
            gather(self.pieces.values, starts, lengths),
            self.counts[rows],
            {unit: each.take(rows) for unit, each in self.frequencies.items()},
            None if self.weights is None else self.weights[rows],
            None if terms is None else np.stack([gather(term, starts, lengths).values for term in terms]),
            None if self.holders is None else self.holders[rows],
        )

    def after(self, totals: Counter[str]) -> "PieceTable":
        """Renumbered for a corpus in which so many documents and passages come first."""
        return replace(
            self, frequencies={unit: each.after(totals[unit]) for unit, each in self.frequencies.items()}
        )


def sum_tables(tables: Sequence[PieceTable], workers: Workers) -> PieceTable:
    """One sorted table, from one or more with the same columns and one numbering of their documents."""
    first = tables[0]
    grouping = group_pieces([table.pieces for table in tables], first.pieces.values.dtype, workers)
    weights = [table.weights for table in tables if table.weights is not None]
    holders = [table.holders for table in tables if table.holders is not None]
    terms = None
    if first.terms is not None:
        rows = np.empty_like(grouping.order)
        rows[grouping.order] = np.repeat(
            np.arange(len(grouping.firsts)), np.diff(grouping.firsts, append=len(rows))
        )
        places = Ragged(np.arange(len(grouping.pieces.values)), grouping.pieces.offsets).take(rows).values
        terms = np.zeros((len(first.terms), len(grouping.pieces.values)), np.int64)
        parts = np.concatenate([table.terms for table in tables if table.terms is not None], axis=1)
        for term, part in zip(terms, parts, strict=True):
            np.add.at(term, places, part)
    return PieceTable(
        grouping.pieces,
        grouping.sum([table.counts for table in tables]),
        {unit: Frequency.sum([t.frequencies[unit] for t in tables], grouping) for unit in first.frequencies},
        grouping.sum(weights) if weights else None,
        terms,
        merge_holders(holders, grouping) if len(holders) == len(tables) else None,
    )


class Cutoff(NamedTuple):
    """Keeps the pieces that occur more than `times` times, and those that tie in the first `parts` parts."""

    times: int
    parts: int


class MemoryLimit(NamedTuple):
    memory: int  # bytes for the tables that count; what does not fit waits on disk
    symbols: float = np.inf  # in the distinct pieces that are kept
    cutoff: Cutoff | None = None  # repeats an earlier choice, whatever `symbols` is
    refusal: str = ""  # where every piece is needed in memory: the error as soon as they pass either limit

    def is_passed_by(self, tables: Sequence[PieceTable]) -> bool:
        symbols = sum(len(table.pieces.values) for table in tables)
        return symbols > self.symbols or sum(table.peak_bytes for table in tables) > self.memory

    def refuse_any_over(self, tables: Sequence[PieceTable]) -> None:
        if any(self.is_passed_by([table]) for table in tables):
            raise InputError(self.refusal)


@dataclass(frozen=True)
class LeftOut:
    """The rare pieces that a memory limit left out of counts. They wait on disk."""

    cutoff: Cutoff
    distinct: int
    occurrences: int
    symbols: int  # in all those occurrences
    sha256: str
    tables: Callable[[], Iterator[tuple[Ragged, Array]]] = field(repr=False, compare=False)

    def fewest_tokens(self, slots: int, max_length: int) -> int:
        """A lower bound. A piece of two symbols takes two tokens, unless it is one of the `slots` itself."""
        cut = twice = 0
        for pieces, counts in self.tables():
            parts = -(-pieces.lengths // max_length)
            cut += int(parts @ counts)
            twice += int(counts[(parts == 1) & (pieces.lengths > 1)].sum())
        return cut + max(0, twice - slots * self.cutoff.times)

    def to_json(self) -> dict[str, Any]:
        return self.cutoff._asdict() | {"distinct": self.distinct, "occurrences": self.occurrences}


class TableSum:
    """The sum of one table or more that come one after another."""

    def __init__(self, limit: MemoryLimit | None, threads: int | None) -> None:
        self._limit, self._threads = limit, threads
        self._held: list[PieceTable] = []
        self._spilled = _SpilledTables()
        self._symbols = 0.0
        self._lock = threading.Lock()

    @property
    def has_spilled(self) -> bool:
        return self._spilled.is_used

    def add(self, table: PieceTable) -> None:
        """A sorted table. Tables wait until they outweigh the sum so far, which bounds memory and work."""
        self._symbols += symbols_in(table.pieces, table.counts)
        check_size(self._symbols)
        self._held.append(table)
        limit = self._limit
        if limit and limit.refusal and limit.is_passed_by(self._held):
            limit.refuse_any_over(self._held)
            limit.refuse_any_over(self._sum_held())
        elif limit and (self.has_spilled or sum(t.peak_bytes for t in self._held) > limit.memory):
            self._spill_held()
        elif sum(map(len, self._held[1:])) > len(self._held[0]):
            self._sum_held()

    def spill(self, table: PieceTable) -> None:
        """A table in any order, to disk unless every piece is needed. Threads may call this at once."""
        if self._limit and self._limit.refusal:
            with self._lock:
                self._limit.refuse_any_over([table, *self._held])
                self.add(sum_tables([table], Workers(1)))
        else:
            self._spilled.add(table)

    def exact_tables(self) -> Iterator[PieceTable]:
        """The whole sum, in sorted tables that each fit in memory and share no piece."""
        if not self.has_spilled:
            yield from self._sum_held()
            return
        self._spill_held()
        with Workers(self._threads) as workers:
            yield from workers.stream(self._spilled.summed, range(PARTS))

    def result(self) -> tuple[PieceTable, LeftOut | None]:
        """The commonest pieces that the limit has room for, and the rest."""
        limit = self._limit
        if not self.has_spilled:
            (table,) = self._sum_held()
            if not limit or (limit.cutoff is None and len(table.pieces.values) <= limit.symbols):
                return table, None
            self._spill_held()
        assert limit
        exact, sizes = _SpilledTables(), []
        with progress.task("Merging the counts on disk", PARTS) as task:
            for part, table in enumerate(self.exact_tables()):
                exact.put(part, table)
                levels, level = np.unique(table.counts, return_inverse=True)
                symbols = np.bincount(level, table.pieces.lengths)
                sizes.append(Counter(dict(zip(levels.tolist(), symbols.tolist(), strict=True))))
                task.update(part + 1)
        cutoff = limit.cutoff or _cutoff(sizes, limit.symbols)

        def side(is_kept: bool) -> Iterator[PieceTable]:
            for part in range(PARTS):
                (table,) = exact.tables(part)
                least = cutoff.times + (part >= cutoff.parts)
                yield table.take(np.flatnonzero((table.counts >= least) == is_kept))

        left_out = _left_out(cutoff, lambda: ((table.pieces, table.counts) for table in side(False)))
        with Workers(self._threads) as workers:
            return sum_tables([*side(True)], workers), left_out if left_out.distinct else None

    def _sum_held(self) -> list[PieceTable]:
        if len(self._held) > 1:
            with Workers(self._threads) as workers:
                self._held = [sum_tables(self._held, workers)]
        return self._held

    def _spill_held(self) -> None:
        while self._held:
            self.spill(self._held.pop())


class _SpilledTables:
    """Tables on disk, each divided into the same parts."""

    def __init__(self) -> None:
        self._file, self._lock = ScratchFile("counts", "Raise --memory"), threading.Lock()
        self._places: list[list[tuple[int, int]]] = [[] for _ in range(PARTS)]
        self._empty: PieceTable | None = None  # with the columns of those that were added

    @property
    def is_used(self) -> bool:
        return self._empty is not None

    def add(self, table: PieceTable) -> None:
        parts = np.empty(len(table), np.uint8)
        _hash(table.pieces.values, table.pieces.offsets, parts)
        order = np.argsort(parts, kind="stable")
        for part, rows in enumerate(np.split(order, np.searchsorted(parts[order], np.arange(1, PARTS)))):
            if len(rows):
                self.put(part, table.take(rows))
        self._empty = table.take(order[:0])

    def put(self, part: int, table: PieceTable) -> None:
        data = array_records.to_bytes(table)
        with self._lock:
            self._places[part].append((self._file.append(data), len(data)))

    def tables(self, part: int) -> Iterator[PieceTable]:
        for start, size in self._places[part]:
            with self._lock:
                data = self._file.read(start, size)
            yield array_records.from_bytes(data, PieceTable)

    def summed(self, part: int) -> PieceTable:
        """Tables wait until they outweigh the sum so far, which bounds both memory and work."""
        assert self._empty is not None
        tables = [self._empty]
        for done, table in enumerate(self.tables(part), 1):
            tables.append(table)
            if done == len(self._places[part]) or sum(map(len, tables[1:])) > len(tables[0]) + 2**16:
                tables = [sum_tables(tables, Workers(1))]
        return tables[0]


def _left_out(cutoff: Cutoff, tables: Callable[[], Iterator[tuple[Ragged, Array]]]) -> LeftOut:
    digest, totals = hashlib.sha256(), np.zeros(3, np.int64)
    for pieces, counts in tables():
        digest.update(digest_of(pieces, counts).encode())
        totals += np.array([len(counts), counts.sum(), pieces.lengths @ counts])
    distinct, occurrences, symbols = totals.tolist()
    return LeftOut(cutoff, distinct, occurrences, symbols, digest.hexdigest(), tables)


def _cutoff(sizes: list[Counter[int]], room: float) -> Cutoff:
    """`sizes` are the symbols in the pieces of each part and count."""
    for times in sorted({times for part in sizes for times in part}, reverse=True):
        for part, size in enumerate(sizes):
            room -= size[times]
            if room < 0:
                return Cutoff(times, part)
    return Cutoff(0, 0)


@kernel
def _hash(symbols: Array, offsets: Array, parts: Array) -> None:
    """FNV-1a, mixed once more. Certificates are verified by this rule, so it must not change."""
    for piece in range(len(parts)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[piece], offsets[piece + 1]):
            state = (state ^ np.uint64(symbols[at])) * np.uint64(0x100000001B3)
        parts[piece] = state * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(56)
