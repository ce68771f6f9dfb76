"""The fewest tokens that a given vocabulary can take, when it need not hold every single symbol."""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import kernel
from fewtok.runtime.work import Workers

UNSPELLABLE = 1 << 40
_JOB_BYTES = 1 << 18


def fewest_tokens(pieces: Ragged, tokens: Ragged, workers: Workers) -> Array:
    """Per piece of bytes, the length of its shortest segmentation, or `UNSPELLABLE`."""
    tokens = Ragged.of_bytes(sorted(set(tokens.to_bytes()) - {b""}))
    by_first_byte = np.searchsorted(tokens.values[tokens.offsets[:-1]], np.arange(257))
    text, fewest = np.array(pieces.values), np.empty(len(pieces), np.int64)
    jobs = np.unique([*np.searchsorted(pieces.offsets, np.arange(0, len(text), _JOB_BYTES)), len(pieces)])

    def run(job: int) -> None:
        offsets = np.array(pieces.offsets[jobs[job] : jobs[job + 1] + 1])
        costs = np.empty(np.diff(offsets).max() + 1, np.int64)
        _segment(text, offsets, tokens.values, tokens.offsets, by_first_byte, costs, fewest[jobs[job] :])

    workers.map(run, range(len(jobs) - 1))
    return fewest


@kernel
def _segment(
    text: Array,
    offsets: Array,
    tokens: Array,
    starts: Array,
    by_first_byte: Array,
    costs: Array,
    fewest: Array,
) -> None:
    """Tokens are sorted, so those that go on as the text does are a range, with the shortest one first."""
    for piece in range(len(offsets) - 1):
        first, size = offsets[piece], offsets[piece + 1] - offsets[piece]
        costs[size] = 0
        for at in range(size - 1, -1, -1):
            best, length, byte = UNSPELLABLE, 1, int(text[first + at])
            low, high = by_first_byte[byte], by_first_byte[byte + 1]
            while low < high:
                if starts[low + 1] - starts[low] == length:
                    best = min(best, costs[at + length] + 1)
                    low += 1
                if at + length == size:
                    break
                byte = int(text[first + at + length])
                low = _first_from(tokens, starts, low, high, length, byte)
                high = _first_from(tokens, starts, low, high, length, byte + 1)
                length += 1
            costs[at] = best
        fewest[piece] = costs[0]


@kernel
def _first_from(tokens: Array, starts: Array, low: int, high: int, place: int, byte: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if tokens[starts[middle] + place] < byte:
            low = middle + 1
        else:
            high = middle
    return low
