"""The parts of a folder of shards: training text or a mix's stages, and validation text."""

import os
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from fewtok.corpus import Inputs, ReadOptions, Source, listed
from fewtok.corpus.manifests import MIX, VALIDATION
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.ranks import Rank
from fewtok.dataset.mix.folder import MixFolder
from fewtok.dataset.shards.layouts.base import Layout
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import RealPaths
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.auto import identity


@dataclass(frozen=True)
class Part:
    name: str
    stem: str  # how the names of its files begin
    sources: list[Source]
    reading: ReadOptions
    is_screened: bool = False  # whether `mix` has kept the validation documents out of it

    @property
    def is_validation(self) -> bool:
        return self.name.rpartition("/")[2] == "val"


def find_parts(
    inputs: Inputs,
    validation: Inputs,
    layout: Layout,
    output: Path,
    tokenizer: AnyTokenizer,
    reading: ReadOptions,
) -> list[Part]:
    inputs = listed(inputs)
    held = Part("val", "val", sources_outside(validation, output), reading)
    if mix := MixFolder.among(inputs):
        if mix.tokenizer["sha256"] != identity(tokenizer)["sha256"]:
            message = (
                f"{path_or_url(mix.path)} was weighed with {mix.tokenizer['name']}, another tokenizer. "
                "Its budgets and shares will not hold exactly; mix again to make them."
            )
            warn(message)
        sources_outside([*chain(*mix.stages.values())], output)  # which refuses a mix inside the output
        if mix.validation and held.sources:
            raise InputError(
                f"{path_or_url(mix.path)} has its own validation documents. Leave out --validation."
            )
        stages = [
            Part(name, f"{name}/train", sources, ReadOptions(), bool(mix.validation))
            for name, sources in mix.stages.items()
        ]
        held = replace(held, sources=mix.validation, reading=ReadOptions()) if mix.validation else held
    else:
        stages = [Part("train", "train", sources_outside(inputs, output), reading)]
    _check_apart(stages, held)

    if len(stages) == 1:
        apart = layout.reads_folders and held.sources
        stages = [replace(stages[0], name="train", stem="train/train" if apart else "train")]
    if not held.sources:
        return stages
    if layout.one_file and len(stages) > 1:  # nanoGPT looks for val.bin beside train.bin
        return [*stages, *(replace(held, name=f"{s.name}/val", stem=f"{s.name}/val") for s in stages)]
    return [*stages, replace(held, stem="val/val") if "/" in stages[0].stem else held]


def parts_of_rank(parts: list[Part], rank: Rank, texts: object) -> list[Part]:
    """A share of each stage. Validation text is small, and goes to rank 0."""
    held = [part for part in parts if part.is_validation]
    shares = [replace(p, sources=rank.share(p.sources, p.reading, texts)) for p in parts if p not in held]
    return shares if rank.number else [*shares, *held]


def _check_apart(stages: list[Part], held: Part) -> None:
    real_path = RealPaths()
    training = {real_path(source) for part in stages for source in part.sources}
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
