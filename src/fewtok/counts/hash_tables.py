"""Growing hash tables of pieces: one that counts them, and one that numbers them. Neither is thread-safe."""

import numpy as np

from fewtok.counts.holders import MANY, ONE_DOCUMENT, Documents, with_holder
from fewtok.runtime.arrays import Array, Ragged, grown, offsets_of, padded
from fewtok.runtime.intrinsics import advance, copy_16_bytes, copy_bytes, pointer, put_word, signed, word_at
from fewtok.runtime.kernels import kernel
from fewtok.runtime.piece_keys import (
    BLOCK,
    ENTRY,
    LENGTH_SHIFT,
    SHORT,
    TAIL,
    make_keys,
    move_entries,
    new_seed,
    new_table,
    same_bytes,
)

# An empty entry is all zeros. After its key, a `Tally`'s holds a count, and then a short piece's holders or
# where a long piece's bytes start in the heap, after its holders. A `PieceIndex`'s holds the piece's number.
_COUNT, _HOLDERS, _START = 2, 3, 3
_NUMBER = 2


class Tally:
    """Counts pieces, and notes which documents hold them."""

    def __init__(self) -> None:
        self._seed = new_seed()
        self._table = new_table(1 << 12)
        self._heap = np.empty(0, np.uint8)
        self._used = np.zeros(2, np.int64)  # entries, and bytes of the heap
        self._keys = np.empty(3 * BLOCK, np.uint64)

    @property
    def size(self) -> int:
        """In bytes."""
        return self._table.nbytes + int(self._used[1])

    def add(self, pieces: Ragged, documents: Documents = ONE_DOCUMENT) -> None:
        """Count non-empty pieces that lie in padded bytes."""
        filled, most = int(self._used[1]), len(pieces.values) * 3 // 2  # 8 more for each 16 bytes or more
        if filled + most > len(self._heap):
            heap = np.empty(2 * filled + most, np.uint8)
            heap[:filled] = self._heap[:filled]
            self._heap = heap
        offsets = pieces.offsets
        while True:
            state = self._table, self._seed, self._heap, self._used, self._keys
            done = _add(pieces.values, offsets, documents.ends, documents.hashes, *state)
            offsets = offsets[done:]
            if len(offsets) == 1:
                return
            slots = len(self._table) // ENTRY
            table = new_table(slots * (4 if slots < 1 << 20 else 2))
            move_entries(self._table, table, self._seed)
            self._table = table

    def contents(self) -> tuple[Ragged, Array, Array]:
        """The distinct pieces, in no particular order, their counts and their holders."""
        entries = self._table.reshape(-1, ENTRY)
        entries = entries.take(np.flatnonzero(entries[:, TAIL]), axis=0).view(np.int64)
        short_lengths = entries[:, TAIL] >> LENGTH_SHIFT
        offsets = offsets_of(np.where(short_lengths, short_lengths, entries[:, TAIL]))
        values = np.empty(offsets[-1] + SHORT + 1, np.uint8)
        _spell(entries.ravel(), self._heap, offsets, values)
        return Ragged(values[: offsets[-1]], offsets), entries[:, _COUNT].copy(), entries[:, _HOLDERS].copy()


class PieceIndex:
    """Numbers distinct pieces as they come, so that arrays can hold what is known of each."""

    def __init__(self, expected: int = 0) -> None:
        self._seed = new_seed()
        self._table = new_table(1 << max(12, (2 * expected).bit_length()))
        self._values = np.zeros(0, np.uint8)
        self._offsets = np.zeros(1, np.int64)
        self._size = np.zeros(1, np.int64)
        self._keys = np.empty(3 * BLOCK, np.uint64)

    @classmethod
    def of(cls, pieces: Ragged) -> "PieceIndex":
        """Of distinct pieces of any symbols. A piece's number is its row."""
        index = cls(len(pieces))
        index.number(as_padded_bytes(pieces))
        return index

    @property
    def size(self) -> int:
        """In bytes."""
        return self._table.nbytes + len(self.pieces.values) + 8 * len(self)

    def __len__(self) -> int:
        return int(self._size[0])

    @property
    def pieces(self) -> Ragged:
        """The distinct pieces, in the order of their numbers."""
        offsets = self._offsets[: len(self) + 1]
        return Ragged(self._values[: offsets[-1]], offsets)

    def number(self, pieces: Ragged, *, add: bool = True) -> Array:
        """The number of each piece; a new one takes the next, or else gives -1.

        The pieces are not empty, and lie in padded bytes.
        """
        if add:
            self._values = with_room(self._values, len(self.pieces.values) + len(pieces.values))
            self._offsets = with_room(self._offsets, len(self) + 1 + len(pieces))
        numbers, done = np.empty(len(pieces), np.int64), 0
        while True:
            known = self._table, self._seed, self._values, self._offsets, self._size
            done += _number(pieces.values, pieces.offsets[done:], *known, self._keys, add, numbers[done:])
            if done == len(pieces):
                return numbers
            larger = new_table(2 * len(self._table) // ENTRY)
            move_entries(self._table, larger, self._seed)
            self._table = larger


def with_room(array: Array, rows: int) -> Array:
    """The array, or a copy that goes on with zeros, so that it has at least so many rows."""
    return array if rows <= len(array) else grown(array, 2 * rows)


def as_padded_bytes(pieces: Ragged) -> Ragged:
    return Ragged(padded(pieces.values.view(np.uint8)), pieces.offsets * pieces.values.itemsize)


@kernel
def _add(
    values: Array,
    offsets: Array,
    ends: Array,
    hashes: Array,
    entries: Array,
    seed: int,
    heap: Array,
    used: Array,
    scratch: Array,
) -> int:
    """Count pieces until the table is 5/8 full; return how many were counted."""
    text, table, keys, words = pointer(values), pointer(entries), pointer(scratch), len(entries)
    document = 0
    for first in range(0, len(offsets) - 1, BLOCK):
        if used[0] * ENTRY * 8 > words * 5:
            return first
        starts, count = advance(pointer(offsets), first), min(BLOCK, len(offsets) - 1 - first)
        make_keys(text, starts, count, table, words, seed, keys)
        for index in range(count):
            head, tail, slot = keys[3 * index], keys[3 * index + 1], signed(keys[3 * index + 2])
            while True:
                entry = advance(table, slot)
                if not (entry[0] ^ head) | (entry[TAIL] ^ tail) and (
                    tail >> LENGTH_SHIFT
                    or same_bytes(
                        advance(text, starts[index]), advance(pointer(heap), entry[_START]), signed(tail)
                    )
                ):
                    break
                if not entry[TAIL]:
                    entry[0], entry[TAIL] = head, tail
                    used[0] += 1
                    if not tail >> LENGTH_SHIFT:
                        put_word(pointer(heap), used[1], np.uint64(0))
                        entry[_START] = used[1] + 8
                        copy_bytes(advance(pointer(heap), used[1] + 8), advance(text, starts[index]), tail)
                        used[1] += 8 + signed(tail)
                    break
                slot = (slot + ENTRY) & (words - 1)
            entry[_COUNT] += 1
            if signed(entry[_HOLDERS]) != MANY:
                while ends[document] <= starts[index]:
                    document += 1
                if tail >> LENGTH_SHIFT:
                    entry[_HOLDERS] = with_holder(signed(entry[_HOLDERS]), hashes[document])
                else:
                    at = signed(entry[_START]) - 8
                    holders = with_holder(signed(word_at(pointer(heap), at)), hashes[document])
                    put_word(pointer(heap), at, np.uint64(holders))
    return len(offsets) - 1


@kernel
def _spell(entries: Array, heap: Array, offsets: Array, values: Array) -> None:
    """Also moves the holders of each long piece into its entry."""
    for index in range(len(offsets) - 1):
        start, length = offsets[index], offsets[index + 1] - offsets[index]
        if length <= SHORT:
            copy_16_bytes(pointer(values), start, pointer(entries), index * ENTRY)
        else:
            source = advance(pointer(heap), entries[index * ENTRY + _START])
            copy_bytes(advance(pointer(values), start), source, length)
            entries[index * ENTRY + _HOLDERS] = signed(word_at(source, -8))


@kernel
def _number(
    values: Array,
    offsets: Array,
    entries: Array,
    seed: int,
    known_values: Array,
    known_offsets: Array,
    size: Array,
    scratch: Array,
    add: bool,
    numbers: Array,
) -> int:
    """Number pieces until the table is 5/8 full; return how many were numbered."""
    text, known, keys, words = pointer(values), pointer(known_values), pointer(scratch), len(entries)
    for first in range(0, len(numbers), BLOCK):
        if add and size[0] * ENTRY * 8 > words * 5:
            return first
        starts, count = advance(pointer(offsets), first), min(BLOCK, len(numbers) - first)
        make_keys(text, starts, count, pointer(entries), words, seed, keys)
        for index in range(count):
            head, tail, slot = keys[3 * index], keys[3 * index + 1], signed(keys[3 * index + 2])
            piece, length = advance(text, starts[index]), starts[index + 1] - starts[index]
            while True:
                entry = advance(pointer(entries), slot)
                if not (entry[0] ^ head) | (entry[TAIL] ^ tail) and (
                    tail >> LENGTH_SHIFT
                    or same_bytes(piece, advance(known, known_offsets[signed(entry[_NUMBER])]), length)
                ):
                    break
                if not entry[TAIL]:
                    if not add:
                        break
                    entry[0], entry[TAIL], entry[_NUMBER] = head, tail, size[0]
                    copy_bytes(advance(known, known_offsets[size[0]]), piece, length)
                    known_offsets[size[0] + 1] = known_offsets[size[0]] + length
                    size[0] += 1
                    break
                slot = (slot + ENTRY) & (words - 1)
            numbers[first + index] = signed(entry[_NUMBER]) if entry[TAIL] else -1
    return len(numbers)
