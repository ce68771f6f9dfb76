"""Measuring a vocabulary, and keeping the result on disk so that a run can be resumed."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.counts import Counts
from fewtok.measure.compare.metrics import RENYI_ORDER
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.outputs import atomic_file
from fewtok.tokenizer.alphabet import BYTES

from .method import MAX_LENGTH, Learned, fewest

Result = dict[str, Any]


class Results:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has(self, sample: str, method: str, size: int) -> bool:
        return self._path(sample, method, size).exists()

    def get(self, sample: str, method: str, size: int) -> Result | None:
        path = self._path(sample, method, size)
        return json.loads(path.read_bytes()) if path.exists() else None

    def add(self, sample: str, learned: Learned, counts: Counts, held_out: Counts) -> Result:
        result = _measure(learned, counts, held_out)
        with atomic_file(self._path(sample, learned.method, learned.size), overwrite=True) as scratch:
            scratch.write_text(json.dumps(result))
        return result

    def _path(self, sample: str, method: str, size: int) -> Path:
        return self._folder / f"{sample}.{method}.{size}.json"


def _measure(learned: Learned, counts: Counts, held_out: Counts) -> Result:
    ids = BYTES.size + len(learned.tokens)
    if ids > learned.size or max(map(len, learned.tokens)) > MAX_LENGTH:
        raise RuntimeError(f"{learned.method} has more or longer tokens than the bound allows for.")
    uses = _uses(learned.encode(held_out.pieces), held_out)
    total = int(uses.sum())
    entropy = np.log2(((uses / total) ** RENYI_ORDER).sum()) / (1 - RENYI_ORDER)
    return learned.facts | {
        "ids": ids,
        "tokens": int(learned.encode(counts.pieces).lengths @ counts.counts),
        "fewest_tokens": int(fewest(learned.tokens)(counts.pieces).lengths @ counts.counts),
        "held_out_tokens": total,
        "held_out_ids": int(np.count_nonzero(uses)),
        "renyi_efficiency": float(entropy / np.log2(ids)),
        "vocabulary": [token.hex() for token in learned.tokens],
    }


def _uses(ids: Ragged, counts: Counts) -> Array:
    return np.bincount(ids.values, np.repeat(counts.counts, ids.lengths)).astype(np.int64)
