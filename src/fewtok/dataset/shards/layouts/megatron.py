"""Megatron's `IndexedDataset`: ids in a .bin file, and an index of them in an .idx file."""

import shlex
import struct
from pathlib import Path

import numpy as np

from fewtok.dataset.shards.layouts.base import Contents, Layout, Shard, Written, check_size, damaged, located
from fewtok.runtime.arrays import offsets_of

_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type of id, sequences, documents + 1
_MAGIC = b"MMIDIDX\0\0"
_TYPES = {1: "<u1", 2: "<i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}


def megatron_index(contents: Contents) -> bytes:
    """Each document is one sequence. There is no unsigned 32-bit type, and ids stay far below 2^31."""
    count, code = len(contents.lengths), {2: 8, 4: 4}[contents.id_bytes]
    starts = offsets_of(contents.lengths)[:-1] * contents.id_bytes
    arrays = contents.lengths.astype("<i4"), starts.astype("<i8"), np.arange(count + 1, dtype="<i8")
    return b"".join([_HEADER.pack(_MAGIC, 1, code, count, count + 1), *map(bytes, arrays)])


def _open(path: Path) -> Shard:
    index, header = path.with_suffix(".idx"), _HEADER
    with index.open("rb") as file:
        head = file.read(header.size)
        if len(head) < header.size or not head.startswith(_MAGIC):
            raise damaged(index, "it does not begin as a Megatron index does")
        _, version, code, sequences, edges = header.unpack(head)
        if version != 1 or code not in _TYPES:
            raise damaged(
                index, f"it has version {version} and type {code}, not version 1 with whole numbers"
            )
        size = header.size + 12 * sequences + 8 * edges
        if not edges or index.stat().st_size not in (size, size + sequences):  # with a mode for each, or not
            raise damaged(index, f"its size does not fit the {sequences:,} sequences that it declares")
        lengths = np.fromfile(file, "<i4", sequences)
        starts, firsts = np.fromfile(file, "<i8", sequences), np.fromfile(file, "<i8", edges)
    dtype, offsets = np.dtype(_TYPES[code]), offsets_of(lengths.astype(np.int64))
    if (lengths < 0).any() or not np.array_equal(starts, offsets[:-1] * dtype.itemsize):
        raise damaged(index, "its sequences do not follow one another")
    if firsts[0] != 0 or firsts[-1] != sequences or (firsts[1:] < firsts[:-1]).any():
        raise damaged(index, "its documents do not cover its sequences in order")
    check_size(path, int(offsets[-1]) * dtype.itemsize, index.name)
    return Shard(path, "megatron", dtype, int(offsets[-1]), offsets=offsets[firsts])


def _advice(written: Written) -> list[str]:
    if not written.validation:
        return [f"--data-path {_blend(written.shards)} --split 100,0,0 --eval-iters 0"]
    return [f"--train-data-path {_blend(written.shards)} --valid-data-path {_blend(written.validation)}"]


def _blend(shards: dict[Path, int]) -> str:
    """Without weights, Megatron reads several prefixes for one epoch at most, however long the run."""
    prefixes = [shlex.quote(located(file.with_suffix(""))) for file in shards]
    weighted = (f"{size} {prefix}" for prefix, size in zip(prefixes, shards.values(), strict=True))
    return " ".join(weighted if len(shards) > 1 else prefixes)


LAYOUT = Layout(
    "megatron",
    ".bin",
    _open,
    _advice,
    claims=lambda path: path.with_suffix(".idx").exists(),
    companions=lambda contents: {".idx": megatron_index(contents)},
    found_by=".idx",
)
