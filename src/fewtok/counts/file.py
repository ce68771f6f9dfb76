"""The counts file: a stored file with one zstd frame each for the pieces' symbols, lengths and counts."""

from contextlib import suppress
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.counts.sorting import is_ascending
from fewtok.counts.table import MAX_COUNTED, Counts, are_specials, symbol_type, symbols_in
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.json_files import validating
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.shapes import Maybe, checked
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule

KIND, VERSION = "counts", 1

_COLUMN = {"items": int, "item_bytes": lambda size: type(size) is int and size in (1, 2, 4, 8)}
_HEADER = {
    "alphabet_size": range(1, 2**32 + 1),
    "alphabet": Maybe({"type": lambda name: name in ("dna", "market")}),
    "split": Maybe(dict),
    "specials": Maybe(are_specials),
    "stats": {str: int},
    "text_fields": Maybe([str]),
    "inputs": [{"name": str, "size": Maybe(int), "sha256": Maybe(str)}],
    "columns": {"symbols": _COLUMN, "lengths": _COLUMN, "counts": _COLUMN},
}


def write_counts(counts: Counts, path: StrPath, overwrite: bool) -> None:
    columns = {"symbols": counts.pieces.values, "lengths": counts.pieces.lengths, "counts": counts.counts}
    shapes, frames = {}, {}
    for name, column in columns.items():
        narrow = np.ascontiguousarray(column, symbol_type(int(column.max(initial=0)) + 1))
        shapes[name] = {"items": len(narrow), "item_bytes": narrow.itemsize}
        frames[name] = array_files.compress(narrow)
    header: dict[str, Any] = {
        "alphabet_size": counts.alphabet_size,
        "split": counts.split and counts.split.to_json(),
        "stats": counts.stats.numbers,
        "text_fields": list(counts.stats.text_fields),
        "inputs": [dict(entry) for entry in counts.inputs],
        "columns": shapes,
    }
    if counts.alphabet is not None:
        header["alphabet"] = counts.alphabet
    if counts.specials:
        header["specials"] = dict(sorted(counts.specials.items()))
    with atomic_file(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(array_files.pack(KIND, VERSION, header, frames))


def read_counts(path: StrPath) -> Counts:
    _, header, frames = array_files.read(path, KIND, VERSION)
    with validating(path, "Count the corpus again."):
        return _checked(header, frames)


def domain_of(path: StrPath) -> str | None:
    """From the header alone. None for a file of another kind, or a damaged one, which reading will name."""
    with suppress(ValueError):
        alphabet = checked(array_files.header(path, KIND), _HEADER)["alphabet"]
        return alphabet["type"] if alphabet else "text"
    return None


def split_of(path: StrPath) -> SplitRule | None:
    """From the header alone, if that is sound."""
    with suppress(ValueError):
        return _split(checked(array_files.header(path, KIND), _HEADER))
    return read_counts(path).split


def _split(header: dict[str, Any]) -> SplitRule | None:
    return None if header.get("split") is None else SplitRule.from_json(header["split"])


def _checked(header: dict[str, Any], frames: dict[str, Array]) -> Counts:
    """Kernels trust their input, so all that they assume is checked here."""
    columns, alphabet_size = checked(header, _HEADER)["columns"], header["alphabet_size"]
    array_files.check_expansion(
        sum(column["items"] * column["item_bytes"] for column in columns.values()), frames
    )
    symbols, lengths, counts = (_unpack(frames.get(name), **column) for name, column in columns.items())
    if int(symbols.max(initial=0)) >= alphabet_size:
        raise ValueError("a symbol is outside its alphabet")
    if len(lengths) != len(counts) or lengths.sum(dtype=np.float64) != len(symbols) or not lengths.all():
        raise ValueError("its lengths do not match its pieces")
    pieces = Ragged(symbols.astype(symbol_type(alphabet_size)), offsets_of(lengths.astype(np.int64)))
    if not counts.all() or symbols_in(pieces, counts) > MAX_COUNTED:
        raise ValueError("a count is zero or too large")
    if not is_ascending(pieces):
        raise ValueError("its pieces are repeated or out of order")
    if (split := _split(header)) and alphabet_size != 256:
        raise ValueError("it has a split rule, and an alphabet other than the bytes")
    stats = ReadStats.from_json(header["stats"] | {"text_fields": header.get("text_fields") or ()})
    inputs, alphabet = tuple(header["inputs"]), header.get("alphabet")
    specials = header.get("specials") or {}
    return Counts(
        pieces, counts.astype(np.int64), alphabet_size, split, stats, inputs, alphabet, specials=specials
    )


def _unpack(frame: Array | None, items: int, item_bytes: int) -> Array:
    return np.frombuffer(array_files.decompress(frame, items * item_bytes), f"<u{item_bytes}")
