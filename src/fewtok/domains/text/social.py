"""QA-Token's four scores for social text, which need no quality in the records.

They are a word's spelling, its fit to its context, its document's age, and its likelihood by byte trigrams.
"""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, Document, fields, messages
from fewtok.counts.accumulator import Accumulator, Batch, Pass, read_documents
from fewtok.counts.counters import PieceCounter
from fewtok.counts.hash_tables import PieceIndex
from fewtok.counts.piece_table import digest_of
from fewtok.counts.reduce import Runner, reduce
from fewtok.domains.options import EMBEDDING_MODEL, DomainOptions
from fewtok.domains.text.embeddings import Embeddings, context_cosines
from fewtok.domains.text.field_values import as_seconds
from fewtok.domains.text.rating import Rater, bad_record
from fewtok.domains.text.spelling import common_words, read_dictionary, spelling_scores, word_of
from fewtok.redaction.excerpts import quoted
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import signed
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule

DAILY_DECAY = 0.01

_TIMES = "ISO 8601, such as 2024-01-31T12:00Z, or Unix seconds or milliseconds"
_START = 256  # stands twice before every piece, in the trigram model


class SocialModel:
    """What the scores need of the whole corpus, from a pass of its own: words, trigrams and latest time."""

    def __init__(
        self, corpus: Corpus, split: SplitRule, holdout: float, options: DomainOptions, runner: Runner
    ) -> None:
        self.split, self.time_field = split, options.time_field
        reference = _reference(options.time_reference)
        dictionary = None if options.dictionary is None else read_dictionary(options.dictionary, split)
        self.embeddings = Embeddings(options.embedding_model or EMBEDDING_MODEL)
        counter = PieceCounter(split, threads=runner.threads)
        latest = _LatestTime(corpus.options.on_error, options.time_field)
        reduce(corpus, Pass("Counting", read_documents, holdout), [latest, counter], runner)
        table, _ = counter.result()
        texts = [piece.decode() for piece in table.pieces.to_bytes()]
        words = [word_of(text) for text in texts]
        with Workers(runner.threads) as workers:
            dictionary = dictionary or common_words(words, table.counts.tolist())
            self.spelling = spelling_scores(words, dictionary, workers)
        self.reference = latest.seconds if reference is None else reference
        self.trigram = trigram_scores(table.pieces, table.counts)
        self.tokens = self.embeddings.tokens(texts)
        self.index = PieceIndex.of(table.pieces)
        self.counts_digest = digest_of(table.pieces, table.counts)


@dataclass(eq=False)
class SocialQuality(Rater):
    names = ("spelling", "context", "age", "trigram")
    weights = (0.32, 0.35, 0.18, 0.15)
    outcome = "an age score of 0"

    model: SocialModel

    def key(self) -> Any:
        model = self.model
        arrays = model.spelling, model.tokens.values, model.tokens.offsets, model.embeddings.table
        digests = [hashlib.sha256(np.ascontiguousarray(array).data).hexdigest() for array in arrays]
        return [model.counts_digest, model.time_field, str(model.reference), digests]

    def terms(self, batch: Batch) -> Array:
        model = self.model
        pieces, first_pieces = model.split.cut(batch.texts)
        if (numbers := model.index.number(pieces, add=False)).min(initial=0) < 0:
            raise InputError("The inputs changed between two readings. Run again once they are complete.")
        distinct, rows = np.unique(numbers, return_inverse=True)
        vectors = model.embeddings.vectors(model.tokens.take(distinct))
        by_piece = [
            model.spelling[numbers],
            context_cosines(vectors, rows, first_pieces),
            np.repeat(self._age_scores(batch.documents), np.diff(first_pieces)),
            model.trigram[numbers],
        ]
        return np.repeat(np.array(by_piece, np.float32), pieces.lengths, axis=1)

    def _age_scores(self, documents: list[Document]) -> Array:
        if self.model.time_field is None:
            return np.ones(len(documents))
        days = (
            self.model.reference - np.array(_times(documents, self.model.time_field, self.fault))
        ) / 86_400
        return np.nan_to_num(np.exp(-DAILY_DECAY * days.clip(0)))


@dataclass(eq=False)
class _LatestTime(Accumulator[float]):
    partial_type = float

    on_error: str
    time_field: str | None

    def __post_init__(self) -> None:
        self.seconds = -math.inf

    def key(self) -> Any:
        return self.time_field

    def add(self, batch: Batch) -> None:
        if self.time_field is not None:
            self.merge(_times(batch.documents, self.time_field, self._fault))

    def partials(self) -> list[float]:
        return [self.seconds]

    def merge(self, partials: Iterable[float]) -> None:
        self.seconds = float(np.nanmax([self.seconds, *partials]))

    def _fault(self, document: Document, problem: str) -> None:
        """One that is let pass is counted by the pass that rates."""
        if self.on_error == "stop":
            raise bad_record(document, problem, SocialQuality.outcome)


def _times(documents: list[Document], name: str, fault: Callable[[Document, str], None]) -> list[float]:
    """NaN for a bad one that is let pass."""
    times = []
    for document in documents:
        value = fields.look_up(document.fields, name)
        if (seconds := as_seconds(value)) is None:
            found = messages.quoted_names(document.fields) or "none"
            fault(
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


def trigram_scores(pieces: Ragged, counts: Array) -> Array:
    """The geometric mean over each piece's bytes of P(byte | the two before it), with add-one smoothing."""
    seen = np.zeros((_START + 1, _START + 1, 256), np.int64)  # pages that are never written cost nothing
    totals = np.zeros((_START + 1, _START + 1), np.int64)
    scores = np.empty(len(pieces))
    _count_trigrams(pieces.values, pieces.offsets, counts, seen, totals)
    _score_trigrams(pieces.values, pieces.offsets, seen, totals, scores)
    return scores


@kernel
def _count_trigrams(values: Array, offsets: Array, counts: Array, seen: Array, totals: Array) -> None:
    for piece in range(len(counts)):
        first = second = _START
        for at in range(offsets[piece], offsets[piece + 1]):
            seen[first, second, values[at]] += counts[piece]
            totals[first, second] += counts[piece]
            first, second = second, signed(values[at])


@kernel
def _score_trigrams(values: Array, offsets: Array, seen: Array, totals: Array, scores: Array) -> None:
    for piece in range(len(scores)):
        first = second = _START
        logarithm = 0.0
        for at in range(offsets[piece], offsets[piece + 1]):
            logarithm += np.log((seen[first, second, values[at]] + 1) / (totals[first, second] + 256))
            first, second = second, signed(values[at])
        scores[piece] = np.exp(logarithm / (offsets[piece + 1] - offsets[piece]))
