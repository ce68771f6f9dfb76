"""The arrays that one thread encodes in."""

import numpy as np

from fewtok.runtime.errors import InputError
from fewtok.split.rule import PADDING
from fewtok.tokenizer.encoder.kernels import MOST_PIECES, SCRATCH_PER_BYTE
from fewtok.tokenizer.encoder.texts import ADDRESS

SMALL = 1 << 16  # bytes of text that every workspace has room for
LONGEST_PIECE = 1 << 30


class Workspace:
    def __init__(self) -> None:
        self.text = np.empty(SMALL + PADDING, np.uint8)
        self.ids = np.empty(SMALL + PADDING, np.uint32)
        self.offsets = np.empty(1 + MOST_PIECES, np.int64)
        self.keys = np.empty(3 * MOST_PIECES, np.uint64)
        self.scratch = np.empty(SMALL * SCRATCH_PER_BYTE, np.int32)
        # One small text is copied here, which is quicker than asking Python for its address.
        inbox = np.empty(SMALL, np.uint8)
        self.inbox, self.inbox_row, self.inbox_end = (
            inbox.data,
            np.zeros((1, 3), np.int64),
            np.zeros(1, np.int64),
        )
        self.inbox_row[0, ADDRESS] = inbox.ctypes.data

    @property
    def is_small(self) -> bool:
        return len(self.ids) == SMALL + PADDING

    def make_room(self, longest: int, total: int) -> None:
        """For texts of so many bytes. Pages that are never written cost no memory."""
        if longest + PADDING > len(self.text):
            self.text = np.empty(longest * 5 // 4 + PADDING, np.uint8)
        if total + PADDING > len(self.ids):
            self.ids = np.empty(total * 5 // 4 + PADDING, np.uint32)

    def make_room_for_piece(self, length: int) -> None:
        if length > LONGEST_PIECE:
            raise InputError(
                f"A piece is {length:,} bytes long, and the limit is {LONGEST_PIECE:,}. Cut its document up."
            )
        self.scratch = np.empty(min(2 * length, LONGEST_PIECE) * SCRATCH_PER_BYTE, np.int32)
