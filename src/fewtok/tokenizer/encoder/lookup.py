"""The whole-piece look-up: a piece that is itself a token gets that id, whatever merges would make of it."""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.intrinsics import Pointer, advance, pointer, pointer_as, signed
from fewtok.runtime.kernels import expanded, kernel, subroutine

# The table is int32: the longest token's length; the number of slots; the number of tokens; a hash table of
# ids with linear probing; the tokens' offsets; their bytes.
_LONGEST, _SLOT_COUNT, _TOKEN_COUNT, _SLOTS = range(4)
_ODD = np.uint64(0x9E3779B97F4A7C15)

NOTHING = np.zeros(_SLOTS, np.int32)  # the table that finds no piece


def build_table(tokens: Ragged) -> Array:
    slots = 1 << (3 * len(tokens)).bit_length()
    text = np.pad(tokens.values, (0, -len(tokens.values) % 4)).view(np.int32)
    header = [tokens.lengths.max(), slots, len(tokens)]
    table = np.concatenate([header, np.full(slots, -1), tokens.offsets, text], dtype=np.int32)
    _fill(table, tokens.values, tokens.offsets)
    return table


@expanded
def _home(table: Pointer, piece: Pointer, length: int) -> int:
    state = _ODD
    for at in range(length):
        state = (state ^ np.uint64(piece[at])) * _ODD
    return signed(state >> 32) & (table[_SLOT_COUNT] - 1)


@kernel
def _fill(table: Array, values: Array, offsets: Array) -> None:
    for token in range(len(offsets) - 1):
        slot = _home(
            pointer(table), advance(pointer(values), offsets[token]), offsets[token + 1] - offsets[token]
        )
        while table[_SLOTS + slot] >= 0:
            slot = (slot + 1) & (table[_SLOT_COUNT] - 1)
        table[_SLOTS + slot] = token


@subroutine
def find(table: Pointer, piece: Pointer, length: int) -> int:
    """The id of the token that equals the piece, or -1."""
    if length > table[_LONGEST] or not length:
        return -1
    offsets = advance(table, _SLOTS + table[_SLOT_COUNT])
    text = pointer_as(advance(offsets, table[_TOKEN_COUNT] + 1), np.uint8)
    slot = _home(table, piece, length)
    while table[_SLOTS + slot] >= 0:
        token = signed(table[_SLOTS + slot])
        if offsets[token + 1] - offsets[token] == length:
            same = 0
            while same < length and text[offsets[token] + same] == piece[same]:
                same += 1
            if same == length:
                return token
        slot = (slot + 1) & (table[_SLOT_COUNT] - 1)
    return -1
