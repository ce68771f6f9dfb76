"""What a pass over a corpus is made of: batches of documents, and the accumulators that take them in."""

import functools
import hashlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import compress
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from fewtok.corpus import Corpus, Document, ReadStats, to_utf8
from fewtok.corpus import corpus as reading
from fewtok.corpus.groups import one_group_of
from fewtok.counts.specials import NO_SPECIALS, Runs, SpecialSpellings
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.threads import batched

P = TypeVar("P")

Job = Callable[[], None]
Reader = Callable[[Corpus], Iterable[tuple[Ragged, Any]]]  # gives the `texts` and `records` of each batch


def document_keys(texts: Ragged) -> Array:
    """The first eight bytes of each document's SHA-256, as a big-endian number.

    Saved tokenizers are verified by this rule, so it must not change.
    """
    digests = b"".join(hashlib.sha256(document).digest()[:8] for document in texts.to_bytes())
    return np.frombuffer(digests, ">u8").astype(np.uint64)


def is_held_out(texts: Ragged, share: float) -> Array:
    """Whether each document's key is below `share` of all keys."""
    return document_keys(texts) < np.uint64(int(share * 2**64)) if share else np.zeros(len(texts), np.bool_)


def divide(texts: Ragged, share: float) -> tuple[Ragged, Ragged]:
    """The documents to train on, and those held out."""
    return _sides(texts, is_held_out(texts, share))


def _sides(texts: Ragged, is_held: Array) -> tuple[Ragged, Ragged]:
    if not is_held.any():
        return texts, Ragged.of_bytes([])
    held_bytes = np.repeat(is_held, texts.lengths)
    return (
        Ragged(texts.values[~held_bytes], offsets_of(texts.lengths[~is_held])),
        Ragged(texts.values[held_bytes], offsets_of(texts.lengths[is_held])),
    )


class Batch:
    """About a megabyte of documents. `texts`, `documents`, `groups` and `runs` omit the held-out ones."""

    def __init__(
        self,
        texts: Ragged,
        records: Any = None,
        *,
        first: int = 0,
        holdout: float = 0,
        specials: SpecialSpellings = NO_SPECIALS,
        group_field: str | None = None,
    ) -> None:
        self.records = records  # of all the documents, as the pass's `Reader` gave them
        self.first = first  # how many documents come before: in the corpus if the pass is `numbered`
        self.is_held = is_held_out(texts, holdout)
        self.texts, self.held_out = _sides(texts, self.is_held)
        self.runs: Runs = specials.remove(self.texts)
        self.groups: list[str] = []
        if group_field is not None:
            self.groups = [*compress((one_group_of(each, group_field) for each in records), ~self.is_held)]
        self.terms: Array | None = (
            None  # float32 [terms, bytes of `runs`]: qualities, once a rater has seen it
        )

    @cached_property
    def documents(self) -> list[Document]:
        """For a pass that reads with `read_documents`."""
        return [*compress(self.records, ~self.is_held)]

    def by_group(self) -> "Iterator[tuple[str, Batch]]":
        """A batch of each group's texts, with their runs and terms."""
        rows: dict[str, list[int]] = {}
        for row, name in enumerate(self.groups):
            rows.setdefault(name, []).append(row)
        for name, own in rows.items():
            yield name, self if len(rows) == 1 else self._take(np.array(own))

    def _take(self, rows: Array) -> "Batch":
        part = Batch(Ragged.of_bytes(self.texts[row].data for row in rows.tolist()))  # type: ignore[misc]
        if self.runs.found:
            part.runs = self.runs.take(rows)
        if self.terms is not None:
            part.terms = np.stack(
                [Ragged(term, self.runs.documents).take(rows).values for term in self.terms]
            )
        return part


def read_texts(corpus: Corpus) -> Iterator[tuple[Ragged, None]]:
    return ((texts, None) for texts in corpus.batches())


def read_documents(corpus: Corpus) -> Iterator[tuple[Ragged, list[Document]]]:
    """Slower, since every record is parsed whole."""
    sizes = {"max_size": reading.BATCH_BYTES, "max_items": reading.BATCH_DOCUMENTS}
    for documents in batched(corpus.documents(), lambda document: len(document.text), **sizes):
        yield Ragged.of_bytes(to_utf8(document.text) for document in documents), documents


def _text_read(stats: ReadStats) -> str:
    return f"{stats.documents:,} documents, {stats.bytes / 1e6:,.1f} MB"


@dataclass(frozen=True)
class Pass:
    """How one pass turns a corpus into batches."""

    title: str  # for progress
    read: Reader = read_texts
    holdout: float = 0
    specials: Sequence[str] = ()  # whose spellings are taken out
    group_field: str | None = None  # needs `read_documents`
    numbered: bool = False  # whether an accumulator needs each document's place in the whole corpus
    status: Callable[[ReadStats], str] = _text_read
    normalize: Callable[[Ragged], Ragged] | None = None

    def batches(self, corpus: Corpus, first: int = 0) -> Iterator[Batch]:
        specials, name = SpecialSpellings(self.specials), self.group_field
        for texts, records in self.read(corpus):
            texts = self.normalize(texts) if self.normalize else texts
            yield Batch(
                texts, records, first=first, holdout=self.holdout, specials=specials, group_field=name
            )
            first += len(texts)


@dataclass(eq=False)
class Accumulator(ABC, Generic[P]):
    """Something that is added up over a corpus, and whose sums over stretches of the corpus can be merged.

    A subclass is a dataclass of settings, which pickle, and makes its state in `__post_init__`. A partial
    sum is of the type `partial_type`: plain dataclasses and arrays, which checkpoints store and Dask carries.
    """

    partial_type: ClassVar[Any]
    changes_batches: ClassVar[bool] = False  # if so, the sums of the others depend on its settings

    threads: int | None = field(default=None, kw_only=True)

    @abstractmethod
    def add(self, batch: Batch) -> Iterable[Job] | None:
        """Batches come one at a time, in reading order. Threads run the returned jobs, in any order."""

    @abstractmethod
    def partials(self) -> Iterable[P]:
        """All that it has taken in, in parts that each fit in memory."""

    @abstractmethod
    def merge(self, partials: Iterable[P]) -> None:
        """Take in the `partials` of an accumulator with the same settings, over the documents that follow."""

    @abstractmethod
    def key(self) -> Any:
        """As JSON, the settings that shape its sums. Checkpoints are named after it."""

    def factory(self, **changes: Any) -> Callable[[], Self]:
        """Makes empty accumulators with the same settings."""
        settings = {each.name: getattr(self, each.name) for each in fields(self)}
        return functools.partial(type(self), **settings | changes)


@dataclass
class TextTotals:
    documents: int = 0
    bytes: int = 0
    held_out: int = 0  # documents, which the others leave out
    specials: dict[str, int] = field(default_factory=dict)  # how often each one's spelling was taken out


@dataclass(eq=False)
class Totals(Accumulator[TextTotals]):
    """How much a pass took in. Every pass has one."""

    partial_type = TextTotals

    def __post_init__(self) -> None:
        self.sums = TextTotals()

    def add(self, batch: Batch) -> None:
        texts = batch.texts
        self.merge([TextTotals(len(texts), int(texts.offsets[-1]), len(batch.held_out), batch.runs.found)])

    def partials(self) -> list[TextTotals]:
        return [self.sums]

    def merge(self, partials: Iterable[TextTotals]) -> None:
        for part in partials:
            self.sums.documents += part.documents
            self.sums.bytes += part.bytes
            self.sums.held_out += part.held_out
            self.sums.specials = dict(Counter(self.sums.specials) + Counter(part.specials))

    def key(self) -> None:
        return None
