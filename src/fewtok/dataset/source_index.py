"""Reading each source of a mix once into an index, and splitting its validation documents off."""

import hashlib
import json
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import orjson

from fewtok.corpus import Document, ReadStats, to_utf8
from fewtok.corpus.output_manifests import InputFile, input_files
from fewtok.curation.duplicates import NearIndex, Sketch
from fewtok.dataset.chat_encoder import ChatEncoder, texts_and_rows
from fewtok.recipe.documents import grouped_documents, source_corpus
from fewtok.recipe.recipe import SourceRecipe
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers, batched, stream_beside
from fewtok.tokenizer.chat_renderer import ChatRenderer, ChatText

_COPIED_FIELDS = ("language", "quality")


@dataclass(frozen=True)
class Group:
    """A whole source, or its documents with one value of `by`."""

    name: str
    source: "SourceIndex"
    rows: Array  # its training documents

    @cached_property
    def tokens(self) -> int:
        return int(self.source.tokens[self.rows].sum())


@dataclass(frozen=True, eq=False)
class SourceIndex:
    """A source's documents: their JSON lines on disk, and a few numbers for each in memory."""

    recipe: SourceRecipe
    path: Path  # each document's line, as the mix writes it
    tokens: Array  # uint32, the end token included
    sizes: Array  # uint32, in bytes of text
    keys: Array  # uint64, a hash of the text
    group_numbers: Array  # uint16
    group_names: list[str]
    chats: int  # among the documents
    read: ReadStats  # before `where` has filtered any
    inputs: list[InputFile]

    def lines(self, copies: Array | None = None) -> Iterator[bytes]:
        """Each line as many times as `copies` says."""
        with self.path.open("rb", buffering=1 << 18) as file:
            if copies is None:
                yield from file
            elif copies.any():
                for line, times in zip(file, copies.data, strict=True):
                    yield from [line] * times

    def groups(self, wanted: Array) -> list[Group]:
        """By name, each with those of its documents that the mask `wanted` marks."""
        rows = np.flatnonzero(wanted)
        rows = rows[np.argsort(self.group_numbers[rows], kind="stable")]
        edges = np.searchsorted(self.group_numbers[rows], np.arange(1, len(self.group_names)))
        groups = (
            Group(name, self, own) for name, own in zip(self.group_names, np.split(rows, edges), strict=True)
        )
        return sorted(groups, key=lambda group: group.name)


@dataclass(frozen=True)
class _TokenCounter:
    """A picklable function from documents' texts and rows to their numbers of tokens and their hashes."""

    encoder: ChatEncoder

    def __call__(self, batch: tuple[Ragged, Ragged]) -> tuple[Array, bytes]:
        texts, rows = batch
        keys = b"".join(hashlib.sha256(text).digest()[:8] for text in texts.to_bytes())
        return self.encoder.lengths(rows) + 1, keys


def index_source(source: SourceRecipe, path: Path, encoder: ChatEncoder, workers: Workers) -> SourceIndex:
    tokenizer = encoder.tokenizer
    corpus = source_corpus(source, tokenizer.alphabet, ChatRenderer.of(tokenizer))
    tokens, sizes, numbers, keys, chats = array("I"), array("I"), array("H"), bytearray(), 0
    groups: dict[str, int] = {}
    batches = (
        ((batch, texts.lengths), (texts, rows))
        for batch in batched(grouped_documents(source, corpus), lambda each: len(each[1].text))
        for texts, rows in [texts_and_rows([document.text for _, document in batch])]
    )
    with progress.task(f"Reading {source.name}", corpus.size) as task, path.open("wb") as file:
        for (batch, lengths), (counts, hashes) in stream_beside(workers, _TokenCounter(encoder), batches):
            names, documents = zip(*batch, strict=True)
            numbers.extend(groups.setdefault(name, len(groups)) for name in names)
            file.write(b"".join(map(_line, documents, names, counts.tolist())))
            tokens.extend(counts.tolist())
            sizes.extend(lengths.tolist())
            keys += hashes
            chats += sum(type(document.text) is ChatText for document in documents)
            task.update(corpus.position, f"{len(tokens):,} documents")
    arrays = np.asarray(tokens), np.asarray(sizes), np.frombuffer(keys, "<u8"), np.asarray(numbers)
    inputs = input_files(corpus.manifest())
    return SourceIndex(source, path, *arrays, list(groups), chats, corpus.stats, inputs)


def _line(document: Document, group: str, tokens: int) -> bytes:
    origin = f"{_valid_unicode(document.source)}:{document.line}"
    record: dict[str, Any] = {"text": document.text, "source": group, "tokens": tokens, "origin": origin}
    for name in _COPIED_FIELDS:
        if isinstance(value := document.fields.get(name), str | float):
            record[name] = _valid_unicode(value) if isinstance(value, str) else value
        elif isinstance(value, int) and abs(value) < 2**63:
            record[name] = value
    if isinstance(document.text, ChatText):
        record |= {name: _as_json(value) for name, value in document.text.fields.items()}
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def _as_json(value: Any) -> orjson.Fragment:
    """Of any depth and with any number, which orjson would refuse."""
    try:
        return orjson.Fragment(msgspec.json.encode(value))
    except UnicodeEncodeError:
        return _as_json(json.loads(to_utf8(json.dumps(value, ensure_ascii=False))))


def _valid_unicode(text: str) -> str:
    return text if text.isascii() else to_utf8(text).decode()


# The validation split.

# A document's role. A DUPLICATE repeats a held-out document, and is used nowhere.
TRAINING, HELD_OUT, DUPLICATE = range(3)

# Below curate's 0.8, so that of the pairs at 0.8 the index misses 2 in 10,000 and not a few in 100.
SIMILARITY = 0.7
MIN_GROUP_TO_HOLD_OUT = 10  # a group with this many documents gives at least one


@dataclass(frozen=True)
class _LineSketcher:
    """A picklable function from JSON lines to their MinHash sketches."""

    sketcher: Callable[[Sequence[str]], list[Sketch]]

    def __call__(self, lines: list[bytes]) -> list[Sketch]:
        return self.sketcher([orjson.loads(line)["text"] for line in lines])


def split_validation(
    sources: list[SourceIndex], amount: float, scratch: Path, workers: Workers
) -> list[Array]:
    """The role of each document. `amount` is a share of the tokens if under 1, and otherwise their number."""
    if not amount:
        return [np.full(len(source.keys), TRAINING, np.uint8) for source in sources]
    total = sum(int(source.tokens.sum()) for source in sources)
    share = amount if amount < 1 else amount / total
    if share > 0.5:
        raise InputError(f"validation asks for {amount:,.0f} of the {total:,} tokens. Ask for at most half.")
    roles = [_held_out(source, share) for source in sources]
    held_keys = np.concatenate([s.keys[role == HELD_OUT] for s, role in zip(sources, roles, strict=True)])
    if not len(held_keys):
        raise InputError(
            "the sources have too few documents to spare one. Raise validation, or leave it out."
        )
    with NearIndex(SIMILARITY, scratch=scratch) as index, progress.task("Holding out", len(sources)) as task:

        def sketches(lines: Iterable[bytes]) -> Iterator[list[Sketch]]:
            return workers.stream(_LineSketcher(index.sketcher), batched(lines, len))

        for source, role in zip(sources, roles, strict=True):
            for batch in sketches(source.lines(role == HELD_OUT)):
                index.insert(batch)
        for done, (source, role) in enumerate(zip(sources, roles, strict=True)):
            repeats, at = np.isin(source.keys, held_keys), 0
            for batch in sketches(source.lines()):
                repeats[at : at + len(batch)] |= index.find(batch).labels >= 0
                at += len(batch)
                task.update(done + at / len(role), f"{len(held_keys):,} documents")
            role[repeats & (role == TRAINING)] = DUPLICATE
    return roles


def _held_out(source: SourceIndex, share: float) -> Array:
    """Each group's distinct texts with the lowest hashes, so that seeds and weights do not change them."""
    role = np.full(len(source.keys), TRAINING, np.uint8)
    for group in source.groups(role == TRAINING):
        rows = group.rows[np.unique(source.keys[group.rows], return_index=True)[1]]
        lengths = source.tokens[rows]
        count = int(np.searchsorted(np.cumsum(lengths) - lengths / 2, share * group.tokens))
        role[rows[: min(max(count, len(rows) >= MIN_GROUP_TO_HOLD_OUT), len(rows) - 1)]] = HELD_OUT
    return role
