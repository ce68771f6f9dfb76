"""The piece cache: one hash table that all threads read and fill without a lock.

Nothing in it is ever changed or removed. A writer claims an empty entry, fills it, and publishes it by
writing its tail last. An entry that stays claimed, as after a fork, is passed over. A full cache takes
no more, and its encoder moves to a new one.
"""

import numpy as np

from fewtok.runtime.intrinsics import (
    Pointer,
    Word,
    advance,
    claim,
    copy_16_bytes,
    copy_bytes,
    fetch_add,
    load_acquire,
    prefetch,
    signed,
    store_release,
)
from fewtok.runtime.kernels import expanded
from fewtok.runtime.piece_keys import ENTRY, LENGTH_SHIFT, new_table, same_bytes

MIN_SLOTS, MAX_SLOTS = 1 << 12, 1 << 21
MAX_PIECE_BYTES = 256  # bytes
_HEAP_PER_SLOT = 64  # bytes
_PROBES = 12

# An entry's value is up to four ids, and the top four bits of its tail count them. If those bits are zero,
# the value is a place in the heap and the number of ids there; a long piece's bytes follow its ids.
_TAIL, _VALUE = 1, 2
_COUNT_SHIFT = 60
_CLAIMED = 1

_ENTRIES, _HEAP_BYTES, FULL = range(3)  # what `used` holds


class PieceCache:
    def __init__(self, slots: int = MIN_SLOTS) -> None:
        self.slots = slots
        self.table = new_table(slots)
        self.heap = np.empty(slots * _HEAP_PER_SLOT, np.uint8)
        self.used = np.zeros(3, np.int64).data


@expanded
def add_entries(used: Pointer, entries: int, words: int) -> None:
    if (fetch_add(used, _ENTRIES, entries) + entries) * ENTRY * 4 > words * 3:
        used[FULL] = 1


@expanded
def prefetch_value(table: Pointer, heap: Pointer, slot: int) -> None:
    """Start fetching an entry's part of the heap, if it has one."""
    prefetch(heap, 0 if table[slot + _TAIL] >> _COUNT_SHIFT else signed(table[slot + _VALUE]))


@expanded
def recall_at_home(table: Pointer, head: Word, tail: Word, slot: int, ids: Pointer) -> int:
    """The common case: a short piece of few ids in the first place to look. Return their number, or 0."""
    differs = load_acquire(table, slot + _TAIL) ^ tail
    if (differs << (64 - _COUNT_SHIFT)) | (table[slot] ^ head):
        return 0
    copy_16_bytes(ids, 0, table, slot + _VALUE)
    return signed(differs >> _COUNT_SHIFT)


@expanded
def recall(
    table: Pointer, words: int, heap: Pointer, head: Word, tail: Word, slot: int, piece: Pointer, ids: Pointer
) -> tuple[int, int]:
    """Write a piece's ids, and return their number. If it is absent, return 0 and a free slot or -1."""
    for _ in range(_PROBES):
        found = load_acquire(table, slot + _TAIL)
        if not found:
            return 0, slot
        if not (found ^ tail) << (64 - _COUNT_SHIFT) and table[slot] == head:
            if found >> _COUNT_SHIFT:
                copy_16_bytes(ids, 0, table, slot + _VALUE)
                return signed(found >> _COUNT_SHIFT), slot
            start, count = signed(table[slot + _VALUE]), signed(table[slot + _VALUE + 1])
            if tail >> LENGTH_SHIFT or same_bytes(piece, advance(heap, start + 4 * count), signed(tail)):
                copy_bytes(ids, advance(heap, start), 4 * count)
                return count, slot
        slot = (slot + ENTRY) & (words - 1)
    return 0, -1


@expanded
def remember(
    entry: Pointer,
    heap: Pointer,
    room: int,
    used: Pointer,
    head: Word,
    tail: Word,
    piece: Pointer,
    ids: Pointer,
    count: int,
) -> bool:
    """Fill a free entry, unless another thread takes it first or the heap's `room` is spent."""
    spelling = 0 if tail >> LENGTH_SHIFT else signed(tail)
    if spelling > MAX_PIECE_BYTES:
        return False
    if count <= 4 and not spelling:
        if not claim(entry, _TAIL, _CLAIMED):
            return False
        copy_16_bytes(entry, _VALUE, ids, 0)
        tail |= np.uint64(count) << _COUNT_SHIFT
    else:
        start = fetch_add(used, _HEAP_BYTES, 4 * count + spelling)
        if start + 4 * count + spelling > room:
            used[FULL] = 1
            return False
        if not claim(entry, _TAIL, _CLAIMED):
            return False
        copy_bytes(advance(heap, start), ids, 4 * count)
        copy_bytes(advance(heap, start + 4 * count), piece, spelling)
        entry[_VALUE], entry[_VALUE + 1] = start, count
    entry[0] = head
    store_release(entry, _TAIL, tail)
    return True
