"""Ids back to bytes and text, at once or as they arrive."""

import codecs
from array import array
from collections.abc import Iterable
from numbers import Integral

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel

Ids = Iterable[int] | Array

# Below this many ids, joining in Python takes less than preparing the kernel's arrays.
_MIN_IDS_FOR_KERNEL = 256


class Decoder:
    """Looks ids up in a table of byte strings."""

    def __init__(self, table: list[bytes]) -> None:
        self._table = table
        self._flat: Ragged | None = None

    def decode(self, ids: int | Ids) -> bytes:
        if (
            isinstance(ids, np.ndarray)
            and ids.ndim == 1
            and ids.dtype.kind in "iu"
            and len(ids) >= _MIN_IDS_FOR_KERNEL
        ):
            return self._decode_array(ids)
        listed = _as_list(ids)
        try:
            if len(listed) >= _MIN_IDS_FOR_KERNEL:
                return self._decode_array(np.asarray(array("q", listed)))
            if not listed or min(listed) >= 0:
                return b"".join([self._table[token] for token in listed])
        except (IndexError, OverflowError, TypeError, ValueError):
            pass
        raise self._unknown(listed)

    def lengths(self, ids: list[int]) -> list[int]:
        return [len(self._table[token]) for token in ids]

    def _decode_array(self, ids: Array) -> bytes:
        if ids.min() < 0 or ids.max() >= len(self._table):
            place = int(np.argmax((ids < 0) | (ids >= len(self._table))))
            raise self._unknown([int(ids[place])], place)
        if self._flat is None:
            self._flat = _flattened(self._table)
        return _concatenate(self._flat, ids)

    def _unknown(self, ids: list[int], first_place: int = 0) -> InputError:
        known = range(len(self._table))
        place, bad = next(
            (place, token)
            for place, token in enumerate(ids, first_place)
            if not isinstance(token, Integral) or int(token) not in known
        )
        if not isinstance(bad, Integral):
            return InputError(
                f"Position {place} holds a {type(bad).__name__}, not an id. Give a flat list of integers."
            )
        return InputError(
            f"Unknown id {bad} at position {place}: this tokenizer's ids run from 0 to {known[-1]}. "
            "Decode with the tokenizer that made them."
        )


class DecodeStream:
    """Decodes ids as they arrive, holding back the bytes of a character that is not yet whole."""

    def __init__(self, decoder: Decoder, errors: str) -> None:
        self._decoder = decoder
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors)

    def step(self, ids: int | Ids) -> str:
        """The text that one more id, or several, completes; it may be empty."""
        return self._utf8.decode(self._decoder.decode(ids))

    def finish(self) -> str:
        """Flush the bytes that were held back. The stream can then start again."""
        return self._utf8.decode(b"", final=True)


def _as_list(ids: int | Ids) -> list[int]:
    """Arrays and tensors of any library, their scalars, and plain iterables."""
    plain = ids.tolist() if hasattr(ids, "tolist") else ids
    if isinstance(plain, list):
        return plain
    return list(plain) if isinstance(plain, Iterable) else [plain]


_IDS_PER_CALL = 1 << 20
# Every token is copied as this many bytes at least, which spares most tokens a loop of unforeseeable length.
_STRIDE = 8


def _flattened(rows: list[bytes]) -> Ragged:
    """The rows, and one more for the copy of the last to run into."""
    return Ragged.of_bytes([*rows, bytes(_STRIDE)])


def _concatenate(table: Ragged, ids: Array) -> bytes:
    """The rows `ids` of a `_flattened` table, joined. The ids must be in range."""
    values, offsets = table.values, table.offsets.view(np.uint64)
    parts = []
    for start in range(0, len(ids), _IDS_PER_CALL):
        part = ids[start : start + _IDS_PER_CALL].astype(np.uint32)
        out = np.empty(_total_length(offsets, part) + _STRIDE, np.uint8)
        _copy(values, offsets, part, out)
        parts.append(out[:-_STRIDE].data)
    return b"".join(parts)


@kernel
def _total_length(offsets: Array, ids: Array) -> int:
    total = np.uint64(0)
    for token in ids:
        total += offsets[np.uint64(token) + np.uint64(1)] - offsets[token]
    return int(total)


@kernel
def _copy(values: Array, offsets: Array, ids: Array, out: Array) -> None:
    at = np.uint64(0)
    for token in ids:
        start = offsets[token]
        length = offsets[np.uint64(token) + np.uint64(1)] - start
        for i in range(_STRIDE):
            out[at + np.uint64(i)] = values[start + np.uint64(i)]
        for i in range(_STRIDE, int(length)):
            out[at + np.uint64(i)] = values[start + np.uint64(i)]
        at += length
