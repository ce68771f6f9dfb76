"""Bootstrap confidence intervals over documents, in constant memory.

Each document is hashed into one of a fixed number of buckets, and only the buckets' sums are kept. The
buckets are independent and alike, so resampling them estimates the same spread as resampling documents.
All tokenizers, and all translations of a segment, share buckets and draws: their differences are paired.
"""

import numpy as np

from fewtok.runtime.arrays import Array

BUCKETS = 256
RESAMPLES = 1_000
CONFIDENCE = 0.95

# Resampling fewer independent units than this gives intervals that are far too narrow.
MIN_FILLED_BUCKETS = 10


def buckets_of(keys: Array) -> Array:
    return (keys % np.uint64(BUCKETS)).astype(np.int64)


def ratio(top: Array, bottom: Array) -> Array:
    """`top / bottom`, and NaN where there is nothing to divide by."""
    return top / np.where(bottom == 0, np.nan, bottom)


class GroupTable:
    """A row of int64 sums per group, for groups that turn up as the corpus is read."""

    def __init__(self, width: int) -> None:
        self._cells = np.zeros((1, width), np.int64)
        self._rows = 1

    def rows(self, groups: Array | None = None) -> Array:
        """The table, first grown to hold `groups`."""
        if groups is not None:
            self._rows = max(self._rows, int(groups.max()) + 1)
        if self._rows > len(self._cells):
            old, self._cells = self._cells, np.zeros((2 * self._rows, self._cells.shape[1]), np.int64)
            self._cells[: len(old)] = old
        return self._cells[: self._rows]

    def add(self, groups: Array, columns: Array, values: Array | int = 1) -> None:
        table = self.rows(groups)
        np.add.at(table.reshape(-1), groups * table.shape[1] + columns, values)

    def with_total(self) -> Array:
        """Row 0 is the whole corpus, and row 1 + g is group g."""
        return np.vstack([self.rows().sum(axis=0), self.rows()])


class Resampler:
    """One set of draws, applied to every table of bucket sums."""

    def __init__(self, documents: Array, seed: int) -> None:
        """`documents` is [row, bucket], with the whole corpus in row 0."""
        filled = np.flatnonzero(documents[0])
        draws = filled[
            np.random.default_rng(seed % 2**64).integers(len(filled), size=(len(filled), RESAMPLES))
        ]
        cells = np.bincount((draws * RESAMPLES + np.arange(RESAMPLES)).ravel(), minlength=BUCKETS * RESAMPLES)
        self._weights = cells.reshape(BUCKETS, RESAMPLES).astype(np.float64)
        self.enough = np.count_nonzero(documents, axis=1) >= MIN_FILLED_BUCKETS

    def totals(self, sums: Array) -> Array:
        """From [row, bucket] to [row, resample]."""
        return sums @ self._weights


def interval(resampled: Array, enough: Array) -> Array:
    """Percentile intervals, [row, 2], of [row, resample] values; NaN for rows without `enough` documents."""
    ordered = np.sort(resampled, axis=1)  # NaN, from a resample that missed the row, sorts last
    last = np.count_nonzero(~np.isnan(ordered), axis=1)[:, None] - 1
    tail = np.floor(last * (1 - CONFIDENCE) / 2).astype(np.int64)
    ends = np.take_along_axis(ordered, np.hstack([tail, last - tail]), axis=1)
    return np.where(enough[:, None], ends, np.nan)
