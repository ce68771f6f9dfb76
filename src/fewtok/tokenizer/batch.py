"""`Batch`, the ids of many texts in one buffer; and inserting special tokens' ids into one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, overload

import numpy as np

from fewtok.runtime.arrays import Array, Ragged

if TYPE_CHECKING:
    from fewtok.tokenizer.encoder import Encoder


class Batch(Ragged, Sequence[Array]):
    """One uint32 array per text, each a view of the flat buffer `values`, cut at `offsets`."""

    @overload
    def __getitem__(self, row: int) -> Array: ...

    @overload
    def __getitem__(self, row: slice) -> "Batch": ...

    def __getitem__(self, row: int | slice) -> "Array | Batch":
        if not isinstance(row, slice):
            return super().__getitem__(row)
        rows = range(len(self))[row]
        if rows.step == 1:
            offsets = self.offsets[rows.start : rows.start + len(rows) + 1]
            return Batch(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])
        taken = self.take(np.arange(rows.start, rows.stop, rows.step))
        return Batch(taken.values, taken.offsets)

    def __iter__(self) -> Iterator[Array]:
        values = self.values
        return (values[start:end] for start, end in pairwise(self.offsets.tolist()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ragged):
            return NotImplemented
        return np.array_equal(self.offsets, other.offsets) and np.array_equal(self.values, other.values)

    def __repr__(self) -> str:
        return f"<Batch of {len(self):,} texts, {len(self.values):,} ids>"


def encode_with_specials(
    texts: Iterable[list[bytes]], special_ids: Mapping[str, int], encoder: "Encoder", threads: int | None
) -> Ragged:
    """The ids of texts that a `special_pattern` has split. All their runs of ordinary text make one batch."""
    runs: list[bytes] = []
    specials: list[int] = []
    runs_before: list[int] = []
    first_runs = [0]
    for parts in texts:
        specials += [special_ids[part.decode()] for part in parts[1::2]]
        runs_before += range(len(runs) + 1, len(runs) + 1 + len(parts) // 2)
        runs += parts[::2]
        first_runs.append(len(runs))
    rows = encoder.encode_batch(runs, threads)
    values = np.insert(rows.values, rows.offsets[runs_before], specials)
    # A text of n runs holds n - 1 specials.
    return Ragged(values, rows.offsets[first_runs] + first_runs - np.arange(len(first_runs)))


def insert_id(rows: Ragged, places: Array, token: int) -> Ragged:
    """One more id in each row."""
    return Ragged(np.insert(rows.values, places, token), rows.offsets + np.arange(len(rows.offsets)))
