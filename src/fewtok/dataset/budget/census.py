"""Counting a corpus's tokens by source and language, and those in duplicates."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from fewtok.corpus import Corpus, Document, to_utf8
from fewtok.corpus.groups import NO_VALUE, OTHERS, group_of, label_of
from fewtok.corpus.sources import origin_of
from fewtok.curation.duplicates import ExactIndex, Index, NearIndex, Sketch
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.work import Workers, batched, stream_beside
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder

MAX_CELLS = 10_000
DUPLICATES = ("exact", "near", "none")

DOCUMENTS, BYTES, TOKENS = range(3)  # columns; each further tokenizer has the next


@dataclass(frozen=True)
class Census:
    """`counts[cell, is_duplicate, column]`, where a cell is a source and a language."""

    cells: list[tuple[str, str]]
    counts: Array

    def by(self, side: int) -> dict[str, Array]:
        """The sums for each source (0) or each language (1), the largest first."""
        sums: dict[str, Array] = {}
        for cell, counts in zip(self.cells, self.counts, strict=True):
            sums[cell[side]] = sums.get(cell[side], 0) + counts
        return dict(sorted(sums.items(), key=lambda item: (-item[1][:, TOKENS].sum(), item[0])))


@dataclass(frozen=True)
class Measuring:
    """A picklable function from texts and their known languages to columns, sketches and languages."""

    tokenizings: Sequence[DocumentEncoder]
    sketcher: Callable[[Sequence[str]], list[Sketch]] | None
    identify: Callable[[str], str] | None

    def __call__(self, batch: tuple[list[str], list[str | None]]) -> tuple[Array, list[Sketch], list[str]]:
        texts, known = batch
        rows = Ragged.of_bytes(text.encode() for text in texts)
        tokens = [tokenizing(rows).lengths + 1 for tokenizing in self.tokenizings]
        columns = np.column_stack([np.ones(len(rows), np.int64), rows.lengths, *tokens])
        languages = [
            language or (self.identify(text) if self.identify else NO_VALUE)
            for text, language in zip(texts, known, strict=True)
        ]
        return columns, self.sketcher(texts) if self.sketcher else [], languages


def take_census(
    corpus: Corpus,
    tokenizings: Sequence[DocumentEncoder],
    *,
    by: str | None,
    duplicates: str,
    identify: bool,
    threads: int | None,
) -> Census:
    cells: dict[tuple[str, str], int] = {}
    counts = np.zeros((MAX_CELLS + 1, 2, TOKENS + len(tokenizings)), np.int64)
    with ExitStack() as stack:
        kinds: dict[str, Callable[[], Index]] = {"exact": ExactIndex, "near": NearIndex}
        index = stack.enter_context(kinds[duplicates]()) if duplicates in kinds else None
        measuring = Measuring(tokenizings, None if index is None else index.sketcher, _identifier(identify))
        batches = (
            ([_source(d, by) for d in batch], ([d.text for d in batch], [_language(d) for d in batch]))
            for batch in batched(corpus.documents(), lambda document: len(document.text))
        )
        task = stack.enter_context(progress.task("Counting", corpus.size))
        workers = stack.enter_context(Workers(threads))
        for sources, (columns, sketches, languages) in stream_beside(workers, measuring, batches):
            places = [
                cells.setdefault(
                    cell if cell in cells or len(cells) < MAX_CELLS else (OTHERS, OTHERS), len(cells)
                )
                for cell in zip(sources, languages, strict=True)
            ]
            repeats = np.zeros(len(places), bool) if index is None else index.add(sketches).labels >= 0
            np.add.at(counts, (np.array(places), repeats.astype(np.int64)), columns)
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
    if not cells:
        raise no_text()
    if by and {source for source, _ in cells} == {NO_VALUE}:
        raise InputError(f"No document has a value for the field {by!r}. Give --by another field, or file.")
    return Census(list(cells), counts[: len(cells)])


def _identifier(wanted: bool) -> Callable[[str], str] | None:
    if not wanted:
        return None
    from fewtok.curation import language_id

    language_id.languages()  # loads the model once, before threads race to
    return language_id.identify


def _source(document: Document, by: str | None) -> str:
    if by:
        return group_of(document.fields, document.source, by) or NO_VALUE
    return label_of(document.fields.get("source")) or origin_of(to_utf8(document.source).decode())


def _language(document: Document) -> str | None:
    return label_of(document.fields.get("language")) or label_of(document.fields.get("lang"))
