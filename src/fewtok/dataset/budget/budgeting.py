"""`budget`: a corpus's tokens under each tokenizer, and what a training run makes of them."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Unpack

import numpy as np

from fewtok.corpus import Inputs, listed
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.dataset.budget.census import BYTES, DOCUMENTS, DUPLICATES, TOKENS, take_census
from fewtok.dataset.budget.costs import TOKENS_PER_PARAMETER, USUAL_MFU, Training
from fewtok.dataset.manifests import Record
from fewtok.dataset.mix.folder import MixFolder
from fewtok.domains import corpus_for
from fewtok.measure.flops import Model
from fewtok.redaction.quotes import Labels
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.keywords import public
from fewtok.runtime.messages import suggestion
from fewtok.tokenizer.backends import TokenizerSpecs, common_alphabet, open_tokenizers
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder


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
