"""Dataclasses that hold arrays, as bytes: one line of JSON, and then the arrays. Reading runs no code."""

import io
import json
from dataclasses import is_dataclass
from typing import Any

import msgspec
import numpy as np

from fewtok.runtime.arrays import Array, Ragged


def to_bytes(record: Any) -> bytes:
    arrays: list[Array] = []

    def described(array: Array) -> tuple[int, str, tuple[int, ...]]:
        arrays.append(np.ascontiguousarray(array))
        return len(arrays) - 1, array.dtype.str, array.shape

    line = json.dumps([msgspec.to_builtins(record, enc_hook=described), [array.nbytes for array in arrays]])
    return b"".join([line.encode(), b"\n", *(array.tobytes() for array in arrays)])


def from_bytes(data: bytes, kind: Any) -> Any:
    """A record of the type `kind`. Raises ValueError for bytes that `to_bytes` cannot have written."""
    file = io.BytesIO(data)
    values, sizes = json.loads(file.readline())
    buffers = [bytearray(file.read(size)) for size in sizes]

    def array(_: type, described: Any) -> Array:
        number, dtype, shape = described
        return np.frombuffer(buffers[number], dtype).reshape(shape)

    try:
        record = msgspec.convert(values, kind, dec_hook=array)
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    _check_rows(record)
    return record


def _check_rows(value: Any) -> None:
    """Kernels trust the offsets of a `Ragged`."""
    if isinstance(value, Ragged):
        offsets = value.offsets
        is_flat = offsets.dtype == np.int64 and offsets.ndim == value.values.ndim == 1 and len(offsets) > 0
        if not is_flat or offsets[0] or offsets[-1] > len(value.values) or (value.lengths < 0).any():
            raise ValueError("its offsets do not match its rows")
    elif is_dataclass(value) or isinstance(value, dict | list | tuple):
        inner = vars(value) if is_dataclass(value) else value
        for each in inner.values() if isinstance(inner, dict) else inner:
            _check_rows(each)
