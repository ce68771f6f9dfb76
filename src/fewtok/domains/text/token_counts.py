"""Reading text again once there is a vocabulary: counting its tokens, and replaying a pipe for that."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fewtok.counts.accumulator import Accumulator, Batch, Job
from fewtok.counts.piece_table import digest_of
from fewtok.counts.specials import SpecialSpellings
from fewtok.counts.spool import Spool
from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer.encoder import Encoder


@dataclass(eq=False)
class TokenCounter(Accumulator[Array]):
    """How often each id occurs when the text is encoded."""

    partial_type = Array

    encoder: Encoder

    def __post_init__(self) -> None:
        self._uses = np.zeros(len(self.encoder.tokens), np.int64)
        self._encoded: list[Array] = []  # threads append, and the reading thread sums

    def key(self) -> Any:
        tokens, split, merges = self.encoder.tokens, self.encoder.split, self.encoder.merges
        return [
            split and split.to_json(),
            digest_of(tokens, np.zeros(0) if merges is None else merges.ravel()),
        ]

    def add(self, batch: Batch) -> Iterator[Job]:
        self._collect()
        yield partial(self._encode, batch.runs.rows)

    def _encode(self, rows: Ragged) -> None:
        ids = self.encoder.encode_batch(rows, 1).values
        self._encoded.append(np.bincount(ids, minlength=len(self._uses)))

    def partials(self) -> list[Array]:
        self._collect()
        return [self._uses]

    def merge(self, partials: Iterable[Array]) -> None:
        self._uses = sum(partials, self._uses)

    def _collect(self) -> None:
        self.merge(self._encoded.pop() for _ in range(len(self._encoded)))


@dataclass(eq=False)
class Replay(Accumulator[Ragged]):
    """The counted documents of a corpus that cannot be read twice, on disk."""

    partial_type = Ragged

    def __post_init__(self) -> None:
        self._spool = Spool("the text of a pipe")

    def key(self) -> None:
        return None

    def add(self, batch: Batch) -> None:
        self._spool.add(batch.texts)

    def partials(self) -> Iterable[Ragged]:
        return self._spool

    def merge(self, partials: Iterable[Ragged]) -> None:
        for texts in partials:
            self._spool.add(texts)

    def batches(self, specials: Sequence[str]) -> Iterator[Batch]:
        spellings = SpecialSpellings(specials)
        return (Batch(texts, specials=spellings) for texts in self._spool)
