"""An external shuffle, and seeded permutations that no release of NumPy can change."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

import numpy as np

from fewtok.runtime.arrays import Array, splitmix64

MEMORY = 16 << 20
BUCKETS = 128  # open at once; macOS allows a process 256 files

_LINE_OVERHEAD = 64  # what Python adds to a line in a list
_DRAWS = 1 << 12


def random_numbers(seed: str, start: int, stop: int) -> Array:
    """A stretch of the endless random series of uint64 that `seed` names."""
    origin = np.frombuffer(hashlib.sha256(seed.encode()).digest()[:8], "<u8")
    return splitmix64(splitmix64(np.arange(start, stop, dtype=np.uint64)) ^ origin)


def permutation(seed: str, size: int) -> Array:
    return np.argsort(random_numbers(seed, 0, size), kind="stable")


def shuffled(lines: Iterable[bytes], seed: str, scratch: Path) -> Iterator[bytes]:
    """The lines in a uniformly random order.

    More than fit in memory go at random to buckets in files named after `scratch`, and each bucket is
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
    paths = [scratch.with_name(f"{scratch.name}-{bucket}") for bucket in range(BUCKETS)]
    with ExitStack() as stack:
        buckets = [stack.enter_context(path.open("wb", buffering=1 << 16)) for path in paths]
        for line, bucket in zip(chain(held, lines), _random_buckets(seed), strict=False):
            buckets[bucket].write(line)
    del held, buckets
    for bucket, path in enumerate(paths):
        with path.open("rb", buffering=1 << 16) as file:
            yield from shuffled(file, f"{seed}/{bucket}", path)
        path.unlink()


def _random_buckets(seed: str) -> Iterator[int]:
    for start in count(0, _DRAWS):
        yield from (random_numbers(seed, start, start + _DRAWS) % np.uint64(BUCKETS)).tolist()
