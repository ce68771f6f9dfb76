"""Keeping the documents of the validation set out of the training shards."""

import hashlib
import string
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Self

import numpy as np

from fewtok.corpus import Corpus, ReadStats
from fewtok.counts.spool import Spool
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import FewtokWarning


class HeldOut:
    """The documents of any `validation` corpus, at about 100 bytes of memory each, for one `with` block.

    Texts are the same whatever their ASCII white space, since a copy often has other line ends.
    """

    def __init__(self, validation: Corpus | None, *, is_text: bool) -> None:
        self._validation, self._ignored = validation, string.whitespace.encode() if is_text else b""
        self._keys: set[bytes] = set()
        self._spool: Spool | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if corpus := self._validation:
                if any(source.is_read_once for source in corpus.sources):
                    self._spool = stack.enter_context(Spool("the validation text of a pipe"))
                self._read(corpus)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def batches(self, corpus: Corpus, left_out: ReadStats) -> Iterator[Ragged]:
        """All of the validation corpus, or the rest of another. `left_out` counts what that loses."""
        if corpus is self._validation:
            yield from self._spool or corpus.batches()
            return
        for batch in corpus.batches():
            if self._keys and any(repeats := [key in self._keys for key in self._keys_of(batch)]):
                left_out.documents += sum(repeats)
                left_out.bytes += int(batch.lengths[repeats].sum())
                batch = batch.take(np.flatnonzero(np.logical_not(repeats)))
            if len(batch):
                yield batch

    def _read(self, corpus: Corpus) -> None:
        with progress.task("Reading the validation text", corpus.size) as task, warnings.catch_warnings():
            if not self._spool:
                warnings.simplefilter("ignore", FewtokWarning)  # the pass that encodes it gives each again
            for batch in corpus.batches():
                self._keys.update(self._keys_of(batch))
                if self._spool:
                    self._spool.add(batch)
                task.update(corpus.position, f"{corpus.stats.documents:,} documents")

    def _keys_of(self, batch: Ragged) -> Iterator[bytes]:
        return (
            hashlib.sha256(text.translate(None, self._ignored)).digest()[:16] for text in batch.to_bytes()
        )
