"""The arrays that one thread encodes in, and the plan that shows them to a kernel."""

from collections.abc import Callable

import numpy as np

from fewtok.runtime.arrays import PADDING, Array
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.encoder.cache import PieceCache
from fewtok.tokenizer.encoder.kernels import MAX_PIECES, PLAN, SHARED_BYTES, encode_texts, scratch_size
from fewtok.tokenizer.encoder.utf8 import ADDRESS, LENGTH

SMALL = 1 << 15  # bytes of text that every workspace has room for
_KEPT = 1 << 20  # a workspace that has grown past this is not kept between calls
MAX_PIECE_BYTES = 1 << 29  # three links for each of its bytes must have 32-bit indices

Kernel = Callable[[Array], int]


class Workspace:
    def __init__(self, settings: dict[str, Array | int], id_count: int) -> None:
        self._id_count = id_count
        self._plan = np.zeros(1, PLAN)
        self._fields: dict[str, Array | int] = {}
        self._set(**settings, offsets=np.empty(1 + MAX_PIECES, np.int64))
        self._set(keys=np.empty(3 * MAX_PIECES, np.uint64))
        self.cache: PieceCache | None = None
        self._text_room = self._id_room = self._piece_room = 0
        self._make_room(SMALL, SMALL)
        self._make_room_for_piece(SMALL)

        # One small text is copied to an inbox, which is quicker than asking Python for its address.
        inbox, row = np.empty(SMALL, np.uint8), np.zeros(3, np.int64)
        row[ADDRESS] = inbox.ctypes.data
        self._inbox, self._inbox_row = inbox.data, row.data
        self._inbox_fields: dict[str, Array | int] = {
            "rows": row,
            "row_count": 1,
            "ends": np.zeros(1, np.int64),
        }
        self._reads_inbox = False

    @property
    def is_small(self) -> bool:
        return max(self._id_room, self._piece_room) <= _KEPT

    def use_cache(self, cache: PieceCache) -> None:
        self.cache = cache
        self._set(cache_table=cache.table, cache_words=len(cache.table), cache_used=np.asarray(cache.used))
        self._set(cache_heap=cache.heap, cache_heap_bytes=len(cache.heap))

    def encode_small(self, data: bytes) -> Array:
        if not self._reads_inbox:
            self._set(**self._inbox_fields)
            self._reads_inbox = True
        self._inbox[: len(data)] = data
        self._inbox_row[LENGTH] = len(data)
        return self._ids[: encode_texts(self._plan)].copy()

    def run(self, kernel: Kernel, rows: Array, sizes: Array) -> tuple[Array, Array]:
        """Encode rows of at most `sizes` bytes. The ids last until the next call; each row's end is given."""
        self._make_room(int(sizes.max()), int(sizes.sum()))
        ends = np.empty(len(rows), np.int64)
        self._reads_inbox = False
        self._set(rows=rows.copy(), row_count=len(rows), ends=ends)
        while (count := kernel(self._plan)) < 0:
            self._make_room_for_piece(-count)
        return self._ids[:count], ends

    def _set(self, **fields: Array | int) -> None:
        self._fields |= fields
        for name, value in fields.items():
            self._plan[name] = value.ctypes.data if isinstance(value, np.ndarray) else value

    def _make_room(self, longest: int, total: int) -> None:
        """Pages that are never written cost no memory, so room grows generously."""
        if longest > self._text_room:
            self._text_room = max(longest, 2 * self._text_room)
            self._set(text=np.empty(SHARED_BYTES + self._text_room + PADDING, np.uint8))
        if total > self._id_room:
            self._id_room = max(total, 2 * self._id_room)
            self._ids = np.empty(self._id_room + PADDING, np.uint32)
            self._set(ids=self._ids)

    def _make_room_for_piece(self, length: int) -> None:
        if length > MAX_PIECE_BYTES:
            raise InputError(
                f"A piece has {length:,} bytes; the limit is {MAX_PIECE_BYTES:,}. Cut its document up."
            )
        self._piece_room = room = min(max(length, 2 * self._piece_room), MAX_PIECE_BYTES)
        self._set(scratch=np.empty(scratch_size(room, self._id_count), np.int32), longest_piece=room)
