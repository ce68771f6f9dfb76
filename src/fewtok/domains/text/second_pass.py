"""Reading text again once there is a vocabulary: counting its tokens, and replaying a pipe for that."""

import sys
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
class TokenCounter(Accumulator[tuple[str, Array]]):
    """How often each id occurs when the text is encoded: by group, or under "" in a pass without groups."""

    partial_type = tuple[str, Array]

    encoder: Encoder

    def __post_init__(self) -> None:
        self.uses: dict[str, Array] = {}
        self._encoded: list[tuple[str, Array]] = []  # threads append, and the reading thread sums

    def key(self) -> Any:
        tokens, split, merges = self.encoder.tokens, self.encoder.split, self.encoder.merges
        return [
            split and split.to_json(),
            digest_of(tokens, np.zeros(0) if merges is None else merges.ravel()),
        ]

    def add(self, batch: Batch) -> Iterator[Job]:
        self._collect()
        for name, part in batch.by_group() if batch.groups else [("", batch)]:
            yield partial(self._encode, name, part.runs.rows)

    def _encode(self, name: str, rows: Ragged) -> None:
        ids = self.encoder.encode_batch(rows, 1).values
        self._encoded.append((name, np.bincount(ids, minlength=len(self.encoder.tokens))))

    def partials(self) -> list[tuple[str, Array]]:
        self._collect()
        return sorted(self.uses.items())

    def merge(self, partials: Iterable[tuple[str, Array]]) -> None:
        for name, uses in partials:
            self.uses[name] = self.uses.get(name, 0) + uses

    def _collect(self) -> None:
        self.merge(self._encoded.pop() for _ in range(len(self._encoded)))


@dataclass(eq=False)
class Replay(Accumulator[tuple[Ragged, list[str]]]):
    """The counted documents of a corpus that cannot be read twice, on disk, and their groups."""

    partial_type = tuple[Ragged, list[str]]

    def __post_init__(self) -> None:
        self._spool, self._groups = Spool("the text of a pipe"), list[str]()

    def key(self) -> None:
        return None

    def add(self, batch: Batch) -> None:
        self.merge([(batch.texts, batch.groups)])

    def partials(self) -> Iterator[tuple[Ragged, list[str]]]:
        done = 0
        for texts in self._spool:
            yield texts, self._groups[done : (done := done + len(texts))]

    def merge(self, partials: Iterable[tuple[Ragged, list[str]]]) -> None:
        for texts, groups in partials:
            self._spool.add(texts)
            self._groups += map(sys.intern, groups)

    def batches(self, specials: Sequence[str], by_group: bool) -> Iterator[Batch]:
        spellings = SpecialSpellings(specials)
        for texts, groups in self.partials():
            batch = Batch(texts, specials=spellings)
            batch.groups = groups if by_group else []
            yield batch
