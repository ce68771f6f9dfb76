"""Seeded orders that no release of NumPy can change, and shuffling more lines than fit in memory."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

import numpy as np

from fewtok.runtime.arrays import Array, splitmix64

MEMORY = 16 << 20
PILES = 128  # open at once; macOS allows a process 256 files

_LINE_OVERHEAD = 64  # what Python adds to a line in a list
_DRAWS = 1 << 12


def numbers(seed: str, start: int, stop: int) -> Array:
    """A stretch of the endless random series of uint64 that `seed` names."""
    origin = np.frombuffer(hashlib.sha256(seed.encode()).digest()[:8], "<u8")
    return splitmix64(splitmix64(np.arange(start, stop, dtype=np.uint64)) ^ origin)


def permutation(seed: str, size: int) -> Array:
    return np.argsort(numbers(seed, 0, size), kind="stable")


def shuffled(lines: Iterable[bytes], seed: str, scratch: Path) -> Iterator[bytes]:
    """The lines in an order that is as likely as any other.

    More than fit in memory are dealt at random to piles in files named after `scratch`, and each pile is
    shuffled in the same way. Files are only ever read and written from start to end.
    """
    lines = iter(lines)
    held: list[bytes] = []
    size = 0
    for line in lines:
        held.append(line)
        if (size := size + len(line) + _LINE_OVERHEAD) > MEMORY and len(held) > 1:
            break
    else:
        yield from map(held.__getitem__, permutation(seed, len(held)).tolist())
        return
    paths = [scratch.with_name(f"{scratch.name}-{pile}") for pile in range(PILES)]
    with ExitStack() as stack:
        piles = [stack.enter_context(path.open("wb", buffering=1 << 16)) for path in paths]
        for line, pile in zip(chain(held, lines), _dealing(seed), strict=False):
            piles[pile].write(line)
    del held, piles
    for pile, path in enumerate(paths):
        with path.open("rb", buffering=1 << 16) as file:
            yield from shuffled(file, f"{seed}/{pile}", path)
        path.unlink()


def _dealing(seed: str) -> Iterator[int]:
    for start in count(0, _DRAWS):
        yield from (numbers(seed, start, start + _DRAWS) % np.uint64(PILES)).tolist()
