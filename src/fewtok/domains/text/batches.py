"""Documents in batches, and what rates them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import Protocol

from fewtok.corpus import Corpus, Document, ReadStats
from fewtok.corpus.corpus import BATCH_BYTES, BATCH_DOCUMENTS
from fewtok.counts.holdout import Watcher, is_held_out
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged


@dataclass(frozen=True)
class CutDocuments:
    documents: list[Document]
    texts: Ragged  # their bytes
    pieces: Ragged  # padded, as the split rule cuts them. A rater gets all the bytes
    first_pieces: Array  # of each document, and the number of all pieces


class Rater(Protocol):
    """A source of qualities. A byte's quality is `weights @ terms`."""

    names: tuple[str, ...]
    weights: tuple[float, ...]

    def terms(self, batch: CutDocuments) -> Array:
        """float32 [len(names), bytes], from 0 to 1. Batches come one at a time, in order."""

    def finish(self, records: int) -> None:
        """Say what the user should know of the pass that has ended."""


class Documents:
    """A corpus less its held-out share."""

    def __init__(self, corpus: Corpus, share: float) -> None:
        self.corpus, self.stats, self._share = corpus, ReadStats(), share

    def read(self, title: str, on_held: Watcher | None = None) -> Iterator[tuple[list[Document], Ragged]]:
        """The documents and their bytes, about a megabyte at a time."""
        kept = size = 0
        with progress.task(title, self.corpus.size) as task:
            for documents in self._groups():
                texts = _bytes_of(documents)
                if self._share and (held := is_held_out(texts, self._share)).any():
                    if on_held:
                        on_held(_bytes_of(list(compress(documents, held))))
                    texts = _bytes_of(documents := list(compress(documents, ~held)))
                if documents:
                    yield documents, texts
                kept, size = kept + len(documents), size + len(texts.values)
                task.update(self.corpus.position, f"{kept:,} documents, {size / 1e6:,.1f} MB")
        self.stats = replace(self.corpus.stats, documents=kept, bytes=size)

    def _groups(self) -> Iterator[list[Document]]:
        group: list[Document] = []
        size = 0
        for document in self.corpus.documents():
            group.append(document)
            size += len(document.text)
            if size >= BATCH_BYTES or len(group) >= BATCH_DOCUMENTS:
                yield group
                group, size = [], 0
        if group:
            yield group


def _bytes_of(documents: list[Document]) -> Ragged:
    return Ragged.of_bytes([document.text.encode() for document in documents])
