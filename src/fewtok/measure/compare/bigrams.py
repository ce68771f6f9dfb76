"""The bits that a bigram model of tokens needs: of the cheap scores, the best guide to a trained model's."""

import numpy as np

from fewtok.measure.compare.batches import Batch
from fewtok.runtime.arrays import Array, Ragged

SAMPLE_BYTES, MAX_DOCUMENT_BYTES = 4_000_000, 400_000
SCORED_ONE_IN = 5  # documents; the model is fitted to the others
DISCOUNT, PRIOR = 0.75, 0.5


def bigram_bits(train: Array, new: Array, size: int) -> float:
    """Of all but the first of `new`, under interpolated Kneser-Ney."""
    train, new = train.astype(np.int64), new.astype(np.int64)
    pairs, counts = np.unique(train[:-1] * size + train[1:], return_counts=True)
    uses, followers = np.bincount(train[:-1], minlength=size), np.bincount(pairs // size, minlength=size)
    contexts = np.bincount(pairs % size, minlength=size) + PRIOR
    before, after = new[:-1], new[1:]
    places = np.searchsorted(pairs, before * size + after) % len(pairs)
    seen = np.where(pairs[places] == before * size + after, counts[places] - DISCOUNT, 0)
    left_over = np.where(uses[before] > 0, DISCOUNT * followers[before], 1)
    chances = (seen + left_over * contexts[after] / contexts.sum()) / np.maximum(uses[before], 1)
    return float(-np.log2(chances).sum())


class BigramSample:
    """The ids of the distinct documents with the lowest keys, which are the same under every tokenizer."""

    def __init__(self) -> None:
        self._cutoff = np.uint64(2**64 - 1)
        self._chunks: list[tuple[Array, Array, Ragged]] = []  # keys, bytes and ids

    def add(self, batch: Batch, ids: Ragged) -> None:
        sizes = batch.utf8.lengths
        rows = np.flatnonzero((batch.content_keys < self._cutoff) & (sizes <= MAX_DOCUMENT_BYTES))
        if len(rows) or not self._chunks:
            self._chunks.append((batch.content_keys[rows], sizes[rows], ids.take(rows)))
            if sum(sizes.sum() for _, sizes, _ in self._chunks) > 2 * SAMPLE_BYTES:
                self._thin()

    def _thin(self) -> None:
        keys, sizes, ids = zip(*self._chunks, strict=True)
        distinct, rows = np.unique(np.concatenate(keys), return_index=True)
        lengths = np.concatenate(sizes)[rows]
        count = np.searchsorted(np.cumsum(lengths), SAMPLE_BYTES, "right")
        if count < len(rows):
            self._cutoff = distinct[count]
        self._chunks = [(distinct[:count], lengths[:count], Ragged.joined(ids).take(rows[:count]))]

    def parts(self) -> tuple[Array, Array, int]:
        """The ids to fit, those to score, and the bytes of the latter."""
        self._thin()
        ((_, sizes, ids),) = self._chunks
        is_scored = np.arange(len(ids)) % SCORED_ONE_IN == SCORED_ONE_IN - 1
        of_ids = np.repeat(is_scored, ids.lengths)
        return ids.values[~of_ids], ids.values[of_ids], int(sizes[is_scored].sum())


def bigram_bits_per_byte(samples: list[BigramSample], sizes: list[int]) -> list[float | None]:
    """Every model is fitted to as many tokens, as it would be at equal compute. `sizes` count the ids."""
    parts = [sample.parts() for sample in samples]
    tokens = min(len(train) for train, _, _ in parts)
    return [
        bigram_bits(train[:tokens], np.append(train[-1], new), size) / scored
        if scored and tokens > 1
        else None
        for (train, new, scored), size in zip(parts, sizes, strict=True)
    ]
