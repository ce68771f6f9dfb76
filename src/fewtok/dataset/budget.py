"""`budget`: a corpus's tokens under each tokenizer, and the compute, cost and epochs of a training run."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, Document, ReadOptions, listed, to_utf8
from fewtok.corpus.groups import NO_VALUE, OTHERS, group_of, label_of
from fewtok.corpus.sources import origin_of
from fewtok.curation.duplicates import ExactIndex, Index, NearIndex, Sketch
from fewtok.dataset.chat_encoder import ChatEncoder, texts_and_rows
from fewtok.dataset.manifests import MixFolder
from fewtok.dataset.options import BudgetOptions
from fewtok.domains import corpus_for
from fewtok.measure.flops import WIDTH_PER_LAYER, Model
from fewtok.options import takes
from fewtok.redaction.excerpts import Labels
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.messages import suggestion
from fewtok.runtime.threads import Workers, batched, stream_beside
from fewtok.tokenizer.backends import common_alphabet, open_tokenizers
from fewtok.tokenizer.chat_renderer import ChatRenderer, reading_chats

Record = dict[str, Any]  # as `--json` prints it


@dataclass(frozen=True)
class TrainingRun:
    """The compute arithmetic of a run. Its fields are the options of the same names."""

    parameters: float | None
    model: Model | None
    tokens: float | None
    flops: float | None
    gpu_hours: float | None
    tokens_per_parameter: float
    gpu_flops: float | None  # the peak, per second
    mfu: float
    price: float | None  # of a GPU-hour

    @property
    def compute(self) -> float | None:
        """The budget in FLOPs, if it is one of compute."""
        return self.gpu_hours * self._flops_per_hour if self.gpu_hours else self.flops

    def size(self, vocab_size: int, first_size: int) -> tuple[float, float]:
        """Parameters and FLOPs per token with this vocabulary. `first_size` is that of the first tokenizer.

        The output layer has a row for each id and counts; the input embedding is a look-up and does not.
        """
        if model := self.model:
            per_width = 12 * model.depth * model.width + vocab_size
            return model.width * per_width, model.flops_per_token(vocab_size)
        if self.parameters:
            weights = self.parameters
        elif self.tokens:
            weights = self.tokens / self.tokens_per_parameter
        else:
            weights = math.sqrt((self.compute or 0) / (6 * self.tokens_per_parameter))
        # The width of a transformer of the usual shape with as many weights: the cubic's one real root.
        width = np.roots([12 / WIDTH_PER_LAYER, 0, first_size, -weights]).real.max()
        weights += float(width) * (vocab_size - first_size)
        return weights, 6 * weights

    def run_tokens(self, vocab_size: int, first_size: int) -> float:
        if compute := self.compute:
            return compute / self.size(vocab_size, first_size)[1]
        return self.tokens or self.tokens_per_parameter * self.size(first_size, first_size)[0]

    def cost(self, tokens: float, flops_per_token: float) -> dict[str, float | None]:
        flops = float(tokens) * flops_per_token
        hours = flops / self._flops_per_hour if self.gpu_flops else None
        cost = hours * self.price if hours and self.price else None
        return {"tokens": round(tokens), "flops": flops, "gpu_hours": hours, "cost": cost}

    @property
    def _flops_per_hour(self) -> float:
        return (self.gpu_flops or 0) * self.mfu * 3600


@dataclass(frozen=True)
class Budget:
    """`tokens` is the first tokenizer's. All counts of tokens include one end token for each document."""

    documents: int
    bytes: int
    tokens: int
    duplicates: str
    duplicate_documents: int
    read: Record
    tokenizers: list[Record]

    def to_json(self) -> Record:
        return asdict(self)

    def __repr__(self) -> str:
        return f"<Budget: {self.tokens:,} tokens in {self.documents:,} documents>"


@takes(BudgetOptions)
def budget(options: BudgetOptions) -> Budget:
    """Count tokens by source and language. Given a model or a budget, also work out what a run takes.

    `share` gives some sources their shares of the run; the others divide the rest by size.
    """
    training = options.part(TrainingRun, model=options.part(Model.of))
    inputs = listed(options.inputs)
    if mix := MixFolder.among(inputs):
        inputs = [file for files in mix.stages.values() for file in files]
    with progress.shown(options.progress):
        opened = open_tokenizers(options.tokenizers)
        alphabet = common_alphabet({name: tokenizer.alphabet for name, tokenizer in opened.items()})
        reading = reading_chats(options.part(ReadOptions), map(ChatRenderer.of, opened.values()))
        corpus = corpus_for(alphabet, inputs, reading, texts=options.texts)
        encoders = [ChatEncoder(each, each.end_id()) for each in opened.values()]
        counted = _count_tokens(corpus, encoders, options)
    total, sources, languages = counted.counts.sum(axis=0), counted.by(0), counted.by(1)
    label = Labels()
    sources = {label(name): counts for name, counts in sources.items()}
    weights = {label(name): weight for name, weight in (options.share or {}).items()}
    entries = [
        {"name": name, "vocab_size": len(tokenizer.vocabulary.tokens)}
        | _counts(total, column)
        | {
            "sources": [{"name": key} | _counts(counts, column) for key, counts in sources.items()],
            "languages": [{"name": key} | _counts(counts, column) for key, counts in languages.items()],
        }
        for column, (name, tokenizer) in enumerate(opened.items(), TOKENS)
    ]
    for entry in entries if options.has_run else ():
        entry |= _run_figures(entry, entries[0], training, weights)
    documents, size, first = total.sum(axis=0)[: TOKENS + 1].tolist()
    return Budget(
        documents, size, first, options.duplicates, int(total[1, DOCUMENTS]), corpus.stats.to_json(), entries
    )


def _counts(counts: Array, column: int) -> Record:
    documents, size, tokens = counts.sum(axis=0)[[DOCUMENTS, BYTES, column]].tolist()
    return {
        "documents": documents,
        "bytes": size,
        "tokens": tokens,
        "unique_tokens": int(counts[0, column]),
        "duplicate_tokens": int(counts[1, column]),
        "bytes_per_token": size / tokens,
    }


def _run_figures(entry: Record, first: Record, training: TrainingRun, weights: dict[str, float]) -> Record:
    def run_of(tokenizer: Record) -> tuple[float, Array, Array]:
        """The run's tokens, and each source's tokens and epochs."""
        tokens = training.run_tokens(tokenizer["vocab_size"], first["vocab_size"])
        sizes = {source["name"]: source["tokens"] for source in tokenizer["sources"]}
        held = np.array(list(sizes.values()), float)
        return tokens, held, tokens * _shares(sizes, weights) / held

    parameters, per_token = training.size(entry["vocab_size"], first["vocab_size"])
    (tokens, held, epochs), (first_tokens, _, first_epochs) = run_of(entry), run_of(first)
    first_flops = first_tokens * training.size(first["vocab_size"], first["vocab_size"])[1]
    same_text = float(first_epochs @ held)
    run = {
        "bytes": round(float(epochs @ [source["bytes"] for source in entry["sources"]])),
        "epochs": tokens / entry["tokens"],
        "epochs_of_unique": tokens / entry["unique_tokens"],
        "covered_percent": 100 * float(np.minimum(epochs, 1) @ held) / entry["tokens"],
        "sources": [
            {"name": source["name"], "tokens": round(times * source["tokens"]), "epochs": times}
            for source, times in zip(entry["sources"], epochs.tolist(), strict=True)
        ],
    }
    return {
        "parameters": round(parameters),
        "flops_per_token": per_token,
        "run": training.cost(tokens, per_token) | run,
        "one_epoch": training.cost(entry["tokens"], per_token),
        "same_text": training.cost(same_text, per_token)
        | {"change_percent": 100 * (same_text * per_token / first_flops - 1)},
    }


def _shares(sizes: dict[str, int], weights: dict[str, float]) -> Array:
    for name in weights.keys() - sizes.keys():
        raise InputError(
            f"--share names {name!r}, which is no source here. {suggestion(name, list(sizes)[:50])}"
        )
    left, rest = 1 - sum(weights.values()), sum(size for name, size in sizes.items() if name not in weights)
    if not rest and abs(left) > 1e-6:
        raise InputError(f"The shares name every source and add up to {1 - left:g}. Make them add up to 1.")
    return np.array(
        [weights[name] if name in weights else max(left, 0) * size / rest for name, size in sizes.items()]
    )


# Counting a corpus's tokens by source and language, and those in duplicates.

MAX_CELLS = 10_000

DOCUMENTS, BYTES, TOKENS = range(3)  # columns; each further tokenizer has the next


@dataclass(frozen=True)
class TokenCounts:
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
class _BatchCounter:
    """A picklable function from texts and their known languages to columns, sketches and languages."""

    encoders: Sequence[ChatEncoder]
    sketcher: Callable[[Sequence[str]], list[Sketch]] | None
    identify: Callable[[str], str] | None

    def __call__(self, batch: tuple[list[str], list[str | None]]) -> tuple[Array, list[Sketch], list[str]]:
        texts, known = batch
        rows = [texts_and_rows(texts, number) for number in range(len(self.encoders))]
        tokens = [encoder.lengths(own) + 1 for encoder, (_, own) in zip(self.encoders, rows, strict=True)]
        columns = np.column_stack([np.ones(len(texts), np.int64), rows[0][0].lengths, *tokens])
        languages = [
            language or (self.identify(text) if self.identify else NO_VALUE)
            for text, language in zip(texts, known, strict=True)
        ]
        return columns, self.sketcher(texts) if self.sketcher else [], languages


def _count_tokens(corpus: Corpus, encoders: Sequence[ChatEncoder], options: BudgetOptions) -> TokenCounts:
    by, duplicates = options.by, options.duplicates
    cells: dict[tuple[str, str], int] = {}
    counts = np.zeros((MAX_CELLS + 1, 2, TOKENS + len(encoders)), np.int64)
    with ExitStack() as stack:
        kinds: dict[str, Callable[[], Index]] = {"exact": ExactIndex, "near": NearIndex}
        index = stack.enter_context(kinds[duplicates]()) if duplicates in kinds else None
        counter = _BatchCounter(
            encoders, None if index is None else index.sketcher, _identifier(options.identify_language)
        )
        batches = (
            ([_source(d, by) for d in batch], ([d.text for d in batch], [_language(d) for d in batch]))
            for batch in batched(corpus.documents(), lambda document: len(document.text))
        )
        task = stack.enter_context(progress.task("Counting", corpus.size))
        workers = stack.enter_context(Workers(options.threads))
        for sources, (columns, sketches, languages) in stream_beside(workers, counter, batches):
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
    return TokenCounts(list(cells), counts[: len(cells)])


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
