"""QA-Token's four scores for social text, which need no quality in the records."""

import math
from collections.abc import Iterator

import numpy as np

from fewtok.corpus import Document, fields, messages
from fewtok.counts import Counts, count_batches
from fewtok.counts.index import PieceIndex
from fewtok.domains.options import EMBEDDING_MODEL, DomainOptions
from fewtok.domains.text.batches import CutDocuments, Documents
from fewtok.domains.text.embeddings import Embeddings, context_cosines
from fewtok.domains.text.field_values import Faults, as_seconds, field_of
from fewtok.domains.text.spelling import common_words, read_dictionary, spelling_scores, word_of
from fewtok.domains.text.trigrams import trigram_scores
from fewtok.redaction.quotes import quoted
from fewtok.runtime.arrays import Array, Ragged, padded
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

DAILY_DECAY = 0.01

_TIMES = "ISO 8601, such as 2024-01-31T12:00Z, or Unix seconds or milliseconds"


class SocialQuality:
    """Making one reads the corpus, to learn its words, its trigrams and its latest time."""

    names: tuple[str, ...] = ("spelling", "context", "age", "trigram")
    weights: tuple[float, ...] = (0.32, 0.35, 0.18, 0.15)

    def __init__(
        self, source: Documents, split: SplitRule, options: DomainOptions, threads: int | None
    ) -> None:
        self._time_field = options.time_field
        self._faults = Faults(source.corpus.options.on_error, "an age score of 0")
        self._latest = -math.inf
        reference = _reference(options.time_reference)
        dictionary = None if options.dictionary is None else read_dictionary(options.dictionary, split)
        self.embeddings = Embeddings(options.embedding_model or EMBEDDING_MODEL)
        with Workers(threads) as workers:
            counts = self._survey(source, split, workers)
            texts = [piece.decode() for piece in counts.pieces.to_bytes()]
            words = [word_of(text) for text in texts]
            dictionary = dictionary or common_words(words, counts.counts.tolist())
            self._spelling = spelling_scores(words, dictionary, workers)
        self._reference = self._latest if reference is None else reference
        self._trigram = trigram_scores(counts.pieces, counts.counts)
        self._tokens = self.embeddings.tokens(texts)
        self._index = PieceIndex()
        self._index.number(Ragged(padded(counts.pieces.values), counts.pieces.offsets))

    def terms(self, batch: CutDocuments) -> Array:
        numbers = self._index.number(batch.pieces)
        if len(self._index) > len(self._tokens):
            raise InputError("The inputs changed between two readings. Run again once they are complete.")
        distinct, rows = np.unique(numbers, return_inverse=True)
        vectors = self.embeddings.vectors(self._tokens.take(distinct))
        by_piece = [
            self._spelling[numbers],
            context_cosines(vectors, rows, batch.first_pieces),
            np.repeat(self._age_scores(batch.documents), np.diff(batch.first_pieces)),
            self._trigram[numbers],
        ]
        return np.repeat(np.array(by_piece, np.float32), batch.pieces.lengths, axis=1)

    def finish(self, records: int) -> None:
        self._faults.report(records)

    def _survey(self, source: Documents, split: SplitRule, workers: Workers) -> Counts:
        def batches() -> Iterator[Ragged]:
            for documents, texts in source.read("Counting"):
                if self._time_field is not None:
                    self._latest = np.nanmax([self._latest, *self._times(documents, self._time_field)])
                yield texts

        counts = count_batches(batches(), split, workers)
        self._faults.forget()  # the pass that rates meets them again
        return counts

    def _age_scores(self, documents: list[Document]) -> Array:
        if self._time_field is None:
            return np.ones(len(documents))
        days = (self._reference - np.array(self._times(documents, self._time_field))) / 86_400
        return np.nan_to_num(np.exp(-DAILY_DECAY * days.clip(0)))

    def _times(self, documents: list[Document], name: str) -> list[float]:
        """NaN for a bad one that is let pass."""
        times = []
        for document in documents:
            value = field_of(document, name)
            if (seconds := as_seconds(value)) is None:
                found = messages.quoted_names(document.fields) or "none"
                self._faults.add(
                    document,
                    f"there is no field {name!r} (found: {found}). Name another in --time-field"
                    if value is fields.MISSING
                    else f"{name!r} holds {quoted(value)}, not a time. Write it as {_TIMES}",
                )
            times.append(math.nan if seconds is None else seconds)
        return times


def _reference(given: str | None) -> float | None:
    if (seconds := as_seconds(given)) is None and given is not None:
        raise InputError(f"--time-reference is {given!r}; give {_TIMES}.")
    return seconds
