"""`budget`: a corpus's tokens under each tokenizer, and what a training run makes of them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, fields
from typing import Unpack

import numpy as np

from fewtok.corpus import Corpus, Document, Inputs, listed, to_utf8
from fewtok.corpus.groups import NO_VALUE, OTHERS, group_of, label_of
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.corpus.sources import origin_of
from fewtok.curation.duplicates import ExactIndex, Index, NearIndex, Sketch
from fewtok.dataset.manifests import MixFolder, Record
from fewtok.domains import corpus_for
from fewtok.measure.flops import WIDTH_PER_LAYER, Model
from fewtok.redaction.quotes import Labels
from fewtok.runtime import progress
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.keywords import public
from fewtok.runtime.messages import suggestion
from fewtok.runtime.work import Workers, batched, stream_beside
from fewtok.tokenizer.backends import TokenizerSpecs, common_alphabet, open_tokenizers
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder

TOKENS_PER_PARAMETER = 20.0  # Hoffmann et al.'s compute-optimal ratio


USUAL_MFU = 0.4


@dataclass(frozen=True)
class Training:
    """A model (`parameters` or `model`), a budget (`tokens`, `flops` or `gpu_hours`), or both; and rates."""

    parameters: float | None = None
    model: Model | None = None
    tokens: float | None = None
    flops: float | None = None
    gpu_hours: float | None = None
    tokens_per_parameter: float = TOKENS_PER_PARAMETER
    gpu_flops: float | None = None  # the peak, per second
    mfu: float = USUAL_MFU
    price: float | None = None  # of a GPU-hour

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name != "model"):
            if (value := getattr(self, name)) is not None and not 1e-6 <= value <= 1e40:
                raise InputError(
                    f"--{name.replace('_', '-')} is {value:g}; give a number above 0, up to 1e40."
                )
        if self.mfu > 1:
            raise InputError(
                f"--mfu is {self.mfu:g}; give the share of the peak that is reached, such as 0.4."
            )
        if self.gpu_flops and self.gpu_flops < 1e6:
            raise InputError(
                f"--gpu-flops is {self.gpu_flops:g} a second. For teraFLOPs, write {self.gpu_flops:g}T."
            )
        if self.parameters and self.parameters < 1e3:
            raise InputError(
                f"--parameters is {self.parameters:g}. For billions, write {self.parameters:g}B."
            )
        if self.parameters and self.model:
            raise InputError("--parameters and --width both give the model's size. Leave one out.")
        if sum(budget is not None for budget in (self.tokens, self.flops, self.gpu_hours)) > 1:
            raise InputError("--tokens, --flops and --gpu-hours each give the budget. Give one of them.")
        if (self.gpu_hours or self.price) and not self.gpu_flops:
            raise InputError("GPU-hours need a GPU's peak speed. Give --gpu-flops, such as 989T for an H100.")
        if self.gpu_flops and not self.is_given:
            raise InputError(
                "Rates need something to price. Give --parameters, --width, --tokens or --flops."
            )

    @property
    def is_given(self) -> bool:
        return any((self.parameters, self.model, self.tokens, self.flops, self.gpu_hours))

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

    def bill(self, tokens: float, flops_per_token: float) -> dict[str, float | None]:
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


@public
def budget(
    tokenizers: TokenizerSpecs,
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    by: str | None = None,
    duplicates: str = "exact",
    identify_language: bool = False,
    parameters: float | None = None,
    width: int | None = None,
    depth: int | None = None,
    context: int | None = None,
    tokens: float | None = None,
    flops: float | None = None,
    gpu_hours: float | None = None,
    tokens_per_parameter: float = TOKENS_PER_PARAMETER,
    share: Mapping[str, float] | None = None,
    gpu_flops: float | None = None,
    mfu: float = USUAL_MFU,
    price: float | None = None,
    threads: int | None = None,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Budget:
    """Count tokens by source and language. Given a model or a budget, also work out what a run takes.

    `share` gives some sources their shares of the run; the others divide the rest by size.
    """
    model = Model.of(width, depth, context)
    training = Training(
        parameters, model, tokens, flops, gpu_hours, tokens_per_parameter, gpu_flops, mfu, price
    )
    weights = dict(share or {})
    if duplicates not in DUPLICATES:
        raise InputError(f"--duplicates {duplicates} is unknown. Give one of: {', '.join(DUPLICATES)}.")
    if weights and not training.is_given:
        raise InputError(
            "--share divides a run among the sources. Give --parameters, --tokens or --flops too."
        )
    if not all(0 <= weight <= 1 for weight in weights.values()) or sum(weights.values()) > 1 + 1e-9:
        raise InputError("--share gives shares of the run. Give numbers from 0 that add up to at most 1.")
    inputs = listed(inputs)
    if mix := MixFolder.among(inputs):
        inputs = [file for files in mix.stages.values() for file in files]
    with log.shown(progress):
        opened = open_tokenizers(tokenizers)
        alphabet = common_alphabet({name: tokenizer.alphabet for name, tokenizer in opened.items()})
        corpus = corpus_for(alphabet, inputs, read_options(reading), texts=texts)
        tokenizings = [DocumentEncoder(tokenizer, tokenizer.end_id()) for tokenizer in opened.values()]
        census = take_census(
            corpus, tokenizings, by=by, duplicates=duplicates, identify=identify_language, threads=threads
        )
    total, sources, languages = census.counts.sum(axis=0), census.by(0), census.by(1)
    label = Labels()
    sources = {label(name): counts for name, counts in sources.items()}
    weights = {label(name): weight for name, weight in weights.items()}
    entries = [
        {"name": name, "vocab_size": len(tokenizer.vocabulary.tokens)}
        | _counts(total, column)
        | {
            "sources": [{"name": key} | _counts(counts, column) for key, counts in sources.items()],
            "languages": [{"name": key} | _counts(counts, column) for key, counts in languages.items()],
        }
        for column, (name, tokenizer) in enumerate(opened.items(), TOKENS)
    ]
    for entry in entries if training.is_given else ():
        entry |= _forecast(entry, entries[0], training, weights)
    documents, size, first = total.sum(axis=0)[: TOKENS + 1].tolist()
    return Budget(
        documents, size, first, duplicates, int(total[1, DOCUMENTS]), corpus.stats.to_json(), entries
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


def _forecast(entry: Record, first: Record, training: Training, weights: dict[str, float]) -> Record:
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
        "run": training.bill(tokens, per_token) | run,
        "one_epoch": training.bill(entry["tokens"], per_token),
        "same_text": training.bill(same_text, per_token)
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


# What training takes: tokens, FLOPs, GPU-hours and money, for a model or a budget that the user gives.
