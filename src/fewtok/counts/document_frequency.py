"""Document frequency: how many documents hold each piece and, for a rare piece, which."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from fewtok.counts.hash_tables import PieceIndex, as_padded_bytes, with_room
from fewtok.counts.sorting import Grouping
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.intrinsics import advance, pointer, prefetch
from fewtok.runtime.kernels import kernel

_AHEAD = 16  # pieces whose state is fetched before it is needed


@dataclass(frozen=True)
class Frequency:
    """The document frequency of each piece. Documents, or passages, are numbered from 0 in reading order.

    A token can lie in several pieces, so whether `cap` documents hold it depends on which hold each piece.
    A piece that so many hold settles that alone, and needs no list.
    """

    counts: Array  # int64, one for each piece
    ids: Array  # int64: the documents of each piece that fewer than `cap` hold, end to end
    cap: int
    total: int  # documents in the corpus

    @cached_property
    def _offsets(self) -> Array:
        return offsets_of(np.where(self.counts < self.cap, self.counts, 0))

    @property
    def listed(self) -> Ragged:
        """A row of `ids` for each piece."""
        return Ragged(self.ids, self._offsets)

    @property
    def holders(self) -> Ragged:
        """Each piece's documents. For a piece that `cap` or more hold, the first `cap` ids stand in."""
        offsets = offsets_of(lengths := np.minimum(self.counts, self.cap))
        ids = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
        ids[np.repeat(self.counts < self.cap, lengths)] = self.ids
        return Ragged(ids, offsets)

    def take(self, rows: Array) -> "Frequency":
        starts, ends = self._offsets[rows], self._offsets[rows + 1]
        return replace(self, counts=self.counts[rows], ids=gather(self.ids, starts, ends - starts).values)

    def capped(self, cap: int) -> "Frequency":
        """With a cap that is no higher."""
        return replace(self, ids=self.ids[np.repeat(self.counts < cap, self.listed.lengths)], cap=cap)

    def after(self, documents: int) -> "Frequency":
        """Renumbered for a corpus in which so many other documents come first."""
        return replace(self, ids=self.ids + documents, total=self.total + documents)

    @staticmethod
    def sum(parts: "Sequence[Frequency]", grouping: Grouping) -> "Frequency":
        """Of parts that share one numbering, and no document."""
        counts, cap = grouping.sum([part.counts for part in parts]), min(part.cap for part in parts)
        is_listed = np.repeat(counts < cap, np.diff(grouping.firsts, append=len(grouping.order)))
        ids = Ragged.joined([part.listed for part in parts]).take(grouping.order[is_listed]).values
        summed = Frequency(counts, ids, cap, max(part.total for part in parts))
        _sort_rows(ids, summed.listed.offsets)  # so that nothing depends on which thread saw a document
        return summed


class FrequencyCounter:
    """Counts the document frequency of numbered pieces. All the pieces of a document must come in a row."""

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._state = np.zeros((0, 2), np.int64)  # per piece: its documents, and 1 + the id of the last
        self._found = [np.zeros((0, 2), np.int64)]  # rows of a piece's number and a document's id
        self.size = 0  # of those, in bytes

    def add(self, numbers: Array, distinct: int, first_pieces: Array, first_id: int) -> None:
        """`numbers` are below `distinct`, and `first_pieces` says where each document starts in them."""
        self._state = with_room(self._state, distinct)
        found = np.empty((len(numbers), 2), np.int64)
        rows = _note_documents(numbers, first_pieces, first_id, self._cap, self._state, found)
        self._found.append(found[:rows].copy())
        self.size += 16 * rows

    def result(self, distinct: int) -> Frequency:
        """By the pieces' numbers. The caller knows its `total`."""
        counts, found = with_room(self._state, distinct)[:distinct, 0].copy(), np.concatenate(self._found)
        offsets = offsets_of(np.where(counts < self._cap, counts, 0))
        ids = np.empty(offsets[-1], np.int64)
        _list_documents(found, offsets[:-1].copy(), offsets[1:], ids)
        return Frequency(counts, ids, self._cap, 0)


class _HasPieces(Protocol):
    @property
    def pieces(self) -> Ragged: ...


def frequency_of(counts: _HasPieces, batches: Iterable[tuple[Ragged, Array]], cap: int) -> Frequency:
    """Of the pieces of `counts`, in batches that are in memory, as `SplitRule.cut` gives them."""
    index, counter, documents = PieceIndex.of(counts.pieces), FrequencyCounter(cap), 0
    for pieces, first_pieces in batches:
        counter.add(index.number(pieces), len(index), first_pieces, documents)
        documents += len(first_pieces) - 1
    return replace(counter.result(len(index)), total=documents).take(np.arange(len(counts.pieces)))


def rows_among(counts: _HasPieces, parts: Iterable[Ragged]) -> Array:
    """The row in `counts` of each piece of each part, or -1."""
    index = PieceIndex.of(counts.pieces)
    return np.concatenate([index.number(as_padded_bytes(part), add=False) for part in parts])


@kernel
def _note_documents(
    numbers: Array, first_pieces: Array, first_id: int, cap: int, states: Array, found: Array
) -> int:
    """Returns the rows of `found` that it filled."""
    pieces, table, rows = pointer(numbers), pointer(states), 0
    for document in range(len(first_pieces) - 1):
        mark = first_id + document + 1
        for at in range(first_pieces[document], first_pieces[document + 1]):
            prefetch(table, 2 * pieces[min(at + _AHEAD, len(numbers) - 1)])
            state = advance(table, 2 * pieces[at])
            is_new = np.int64(state[1] != mark)  # added, since a branch on it could not be predicted
            state[0], state[1] = state[0] + is_new, mark
            if state[0] < cap and is_new:
                found[rows, 0], found[rows, 1] = pieces[at], mark - 1
                rows += 1
    return rows


@kernel
def _list_documents(found: Array, places: Array, ends: Array, ids: Array) -> None:
    for row in range(len(found)):
        piece = found[row, 0]
        if places[piece] < ends[piece]:
            ids[places[piece]] = found[row, 1]
            places[piece] += 1


@kernel
def _sort_rows(values: Array, offsets: Array) -> None:
    """By insertion: nearly all rows are a few ids long."""
    for row in range(len(offsets) - 1):
        for at in range(offsets[row] + 1, offsets[row + 1]):
            value, to = values[at], at
            while to > offsets[row] and values[to - 1] > value:
                values[to] = values[to - 1]
                to -= 1
            values[to] = value
