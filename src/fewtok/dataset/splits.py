"""The splits of a folder of shards: training text or a mix's stages, and validation text."""

import hashlib
import os
import string
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from fewtok.corpus import Corpus, Inputs, ReadOptions, ReadStats, Source, listed
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.output_manifests import MIX, VALIDATION
from fewtok.corpus.ranks import Rank
from fewtok.counts.spool import Spool
from fewtok.dataset.manifests import MixFolder
from fewtok.dataset.shard_formats import Layout
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import FewtokWarning, InputError, warn
from fewtok.runtime.outputs import RealPaths
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.auto import identity
from fewtok.tokenizer.chat_renderer import ChatRenderer


@dataclass(frozen=True)
class Split:
    name: str
    stem: str  # how the names of its files begin
    sources: list[Source]
    reading: ReadOptions
    is_deduplicated: bool = False  # whether `mix` has kept the validation documents out of it

    @property
    def is_validation(self) -> bool:
        return self.name.rpartition("/")[2] == "val"


def find_splits(
    inputs: Inputs,
    validation: Inputs,
    layout: Layout,
    output: Path,
    tokenizer: AnyTokenizer,
    reading: ReadOptions,
    chats: ChatRenderer | None,
) -> list[Split]:
    inputs, of_mix = listed(inputs), ReadOptions(chats=chats)
    reading = reading if reading.text_fields else replace(reading, chats=chats)
    held = Split("val", "val", sources_outside(validation, output), reading)
    if mix := MixFolder.among(inputs):
        if mix.has_chats and not chats:
            raise InputError(
                f"{path_or_url(mix.path)} holds chats, and {tokenizer.name} has no chat template. "
                f"Give {mix.tokenizer.name}, or mix again."
            )
        if mix.tokenizer.sha256 != identity(tokenizer)["sha256"]:
            message = (
                f"{path_or_url(mix.path)} was weighed with {mix.tokenizer.name}, another tokenizer. "
                "Its budgets and shares will not hold exactly; mix again to make them."
            )
            warn(message)
        sources_outside([*chain(*mix.stages.values())], output)  # which refuses a mix inside the output
        if mix.validation and held.sources:
            raise InputError(
                f"{path_or_url(mix.path)} has its own validation documents. Leave out --validation."
            )
        stages = [
            Split(name, f"{name}/train", sources, of_mix, bool(mix.validation))
            for name, sources in mix.stages.items()
        ]
        held = replace(held, sources=mix.validation, reading=of_mix) if mix.validation else held
    else:
        stages = [Split("train", "train", sources_outside(inputs, output), reading)]
    _check_disjoint(stages, held)

    if len(stages) == 1:
        apart = layout.reads_folders and held.sources
        stages = [replace(stages[0], name="train", stem="train/train" if apart else "train")]
    if not held.sources:
        return stages
    if layout.one_file and len(stages) > 1:  # nanoGPT looks for val.bin beside train.bin
        return [*stages, *(replace(held, name=f"{s.name}/val", stem=f"{s.name}/val") for s in stages)]
    return [*stages, replace(held, stem="val/val") if "/" in stages[0].stem else held]


def splits_of_rank(splits: list[Split], rank: Rank, texts: object) -> list[Split]:
    """A share of each stage. Validation text is small, and goes to rank 0."""
    held = [split for split in splits if split.is_validation]
    shares = [replace(p, sources=rank.share(p.sources, p.reading, texts)) for p in splits if p not in held]
    return shares if rank.number else [*shares, *held]


def _check_disjoint(stages: list[Split], held: Split) -> None:
    real_path = RealPaths()
    training = {real_path(source) for split in stages for source in split.sources}
    validating = set(map(real_path, held.sources))
    for path in sorted(training & validating):
        raise InputError(f"{path} is both training and validation input. Give it as one of them.")
    folders = set(map(Path, set(map(os.path.dirname, training))))  # as a shell spells out mixed/*/*.jsonl
    for folder in sorted(folder for folder in folders if folder.name == VALIDATION):
        if (folder.parent / MIX).is_file() and any(
            other.parent == folder.parent for other in folders - {folder}
        ):
            raise InputError(
                f"{folder} holds a mix's validation documents, which would be trained on with its stages. "
                f"Give {folder.parent} itself."
            )


class ValidationFilter:
    """Keeps validation documents out of the training shards, at about 100 bytes of memory for each.

    Texts are compared without their ASCII white space, since a copy often has other line ends.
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
        """The validation corpus whole, or another without the documents that `left_out` then counts."""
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
