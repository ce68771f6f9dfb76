"""Texts as kernels read them: where Python keeps them, turned into UTF-8 without the GIL.

A text is a row of an address, a length and a width. Width 0 means bytes that need no change; 1, 2 and 4
are the sizes of a string's code points. Whoever holds rows must keep the texts alive.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.intrinsics import (
    I64,
    Pointer,
    copy_bytes,
    count_ones,
    narrow_32,
    pointer_to,
    prefetch_once,
    put_word,
    signed,
    trailing_zeros,
)
from fewtok.runtime.kernels import kernel_with_gil, subroutine

ADDRESS, LENGTH, WIDTH = range(3)


def rows_of_bytes(texts: Ragged) -> Array:
    rows = np.zeros((len(texts), 3), np.int64)
    rows[:, ADDRESS], rows[:, LENGTH] = texts.values.ctypes.data + texts.offsets[:-1], texts.lengths
    return rows


def rows_of_strings(texts: Sequence[Any]) -> Array:
    """Every text must be a `str`."""
    rows = np.empty((len(texts), 3), np.int64)
    _locate(np.fromiter(map(id, texts), np.int64, len(texts)), rows)
    return rows


def max_utf8_lengths(rows: Array) -> Array:
    """How long each text can be as UTF-8."""
    return rows[:, LENGTH] * np.minimum(rows[:, WIDTH] + 1, 4)


@intrinsic
def _string_row(_: Any, identity: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        string = builder.inttoptr(values[0], python.pyobj)
        _, data, length, width, is_ascii, _ = python.string_as_string_size_and_kind(string)
        width = builder.select(builder.icmp_unsigned("!=", is_ascii, is_ascii.type(0)), width.type(0), width)
        row = [builder.ptrtoint(data, I64), length, builder.zext(width, I64)]
        return context.make_tuple(builder, signature.return_type, row)

    return types.UniTuple(types.int64, 3)(types.int64), generate


@kernel_with_gil
def _locate(identities: Array, rows: Array) -> None:
    for index in range(len(identities)):
        rows[index, ADDRESS], rows[index, LENGTH], rows[index, WIDTH] = _string_row(identities[index])


@subroutine
def _encode(points: Pointer, length: int, text: Pointer) -> int:
    at = size = 0
    while at < length:
        stop = length
        if at + 32 <= length:
            prefetch_once(points, at + 1024)
            wide = narrow_32(text, size, points, at)
            plain = min(trailing_zeros(wide), 32)
            stop = at + (32 if count_ones(wide) > 3 else min(plain + 1, 32))
            at += plain
            size += plain
        while at < stop:
            point = signed(points[at])
            at += 1
            if point >> 11 == 0xD800 >> 11:
                if point < 0xDC00 and at < length and points[at] >> 10 == 0xDC00 >> 10:
                    point = 0x10000 + ((point & 0x3FF) << 10 | points[at] & 0x3FF)
                    at += 1
                else:
                    point = 0xFFFD
            low, middle = point & 0x3F, point >> 6 & 0x3F
            if point > 0xFFFF:
                put_word(
                    text, size, 0x808080F0 | point >> 18 | (point >> 4 & 0x3F00) | middle << 16 | low << 24
                )
                size += 4
                continue
            two, three = 0x80C0 | point >> 6 | low << 8, 0x8080E0 | point >> 12 | middle << 8 | low << 16
            # Masks, not branches: in most scripts the spaces between words defeat the branch predictor.
            over_one, over_two = (0x7F - point) >> 63, (0x7FF - point) >> 63
            put_word(text, size, point ^ (point ^ two) & over_one ^ (two ^ three) & over_two)
            size += 1 - over_one - over_two
    return size


@subroutine
def write_utf8(row: Pointer, text: Pointer) -> int:
    """Write what `corpus.to_utf8` gives for a text, and up to 32 bytes of rubbish; return its length."""
    if row[WIDTH] == 1:
        return _encode(pointer_to(row[ADDRESS], np.uint8), row[LENGTH], text)
    if row[WIDTH] == 2:
        return _encode(pointer_to(row[ADDRESS], np.uint16), row[LENGTH], text)
    if row[WIDTH] == 4:
        return _encode(pointer_to(row[ADDRESS], np.uint32), row[LENGTH], text)
    copy_bytes(text, pointer_to(row[ADDRESS], np.uint8), row[LENGTH])
    return row[LENGTH]
