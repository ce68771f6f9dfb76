"""A few random passages of a stream of documents, the same in whatever order the documents come."""

import codecs
from itertools import pairwise

import numpy as np

from fewtok.counts.holdout import document_keys
from fewtok.redaction.quotes import REACH, Quote
from fewtok.runtime.arrays import Array, Ragged, offsets_of, splitmix64

_BYTES = 360
_WORTH_SHOWING = 60  # bytes
_SCRAP = np.uint64(1 << 63)


class Excerpts:
    """Documents are cut into stretches, each with a key from its content, and the lowest keys are kept."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: dict[int, Quote] = {}

    @property
    def texts(self) -> list[str]:
        """Redacted, to be shown."""
        return [quote.redacted() for quote in self._kept.values()]

    def add(self, batch: Ragged) -> None:
        if not self._most or not len(batch):
            return
        stretches = -(-batch.lengths // _BYTES)
        rows = np.repeat(np.arange(len(batch)), stretches)
        starts = (np.arange(len(rows)) - offsets_of(stretches)[rows]) * _BYTES
        keys = splitmix64(document_keys(batch)[rows] + starts.astype(np.uint64)) >> np.uint64(1)
        keys[batch.lengths[rows] - starts < _WORTH_SHOWING] |= _SCRAP
        keys, places = np.unique(keys, return_index=True)
        for key, place in zip(keys[: self._most].tolist(), places.tolist(), strict=False):
            if len(self._kept) < self._most or key < max(self._kept):
                self._kept[key] = _quote(batch[rows[place]], int(starts[place]))
        self._kept = dict(sorted(self._kept.items())[: self._most])


def _quote(document: Array, start: int) -> Quote:
    """Without the broken word at either end, where the script has spaces."""
    edges = (max(0, start - REACH), start, start + _BYTES, start + _BYTES + REACH)
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    before, text, after = (decoder.decode(document[a:b].tobytes()) for a, b in pairwise(edges))
    reach = len(text) // 4
    starts = (text.find(mark, 0, reach) for mark in "\n " if before)
    ends = (text.rfind(mark, len(text) - reach) for mark in "\n " if after)
    first = next((at + 1 for at in starts if at >= 0), 0)
    end = next((at for at in ends if at >= 0), len(text))
    return Quote(before + text[:first], text[first:end], text[end:] + after)
