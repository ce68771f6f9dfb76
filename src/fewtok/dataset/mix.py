"""`mix`: from a recipe to a folder of shuffled stages, with a manifest that accounts for every document."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fewtok.corpus.jsonl_writer import LinesFile
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.output_manifests import FOLDERS, MIX, VALIDATION, OutputFile
from fewtok.corpus.toml_settings import blaming
from fewtok.dataset import shuffle
from fewtok.dataset.chat_encoder import ChatEncoder
from fewtok.dataset.manifests import (
    MixManifest,
    MixPart,
    MixSource,
    StageSource,
    TokenizerIdentity,
    manifest_bytes,
)
from fewtok.dataset.mix_plan import Planner, StagePlan
from fewtok.dataset.options import MixOptions
from fewtok.dataset.source_index import (
    DUPLICATE,
    HELD_OUT,
    TRAINING,
    SourceIndex,
    index_source,
    split_validation,
)
from fewtok.options import takes
from fewtok.recipe.recipe import Recipe, SourceRecipe, read_recipe
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import atomic_folder, check_folder_output
from fewtok.runtime.scratch import scratch_folder
from fewtok.runtime.storage import StrPath
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.auto import identity

FILE_BYTES = 1 << 30
MANY_DUPLICATES = 0.05  # the share of a source that may repeat held-out documents without a warning

Copies = dict[SourceIndex, Array]  # how many times a part holds each document


@dataclass(frozen=True)
class Mix:
    """What mix.json holds. `documents` and `tokens` are of the stages, repeats and end tokens included."""

    tokenizer: dict[str, str]
    seed: int
    documents: int
    tokens: int
    sources: list[dict[str, Any]]
    parts: list[dict[str, Any]]  # the stages in order, and then any validation documents

    @property
    def stages(self) -> list[dict[str, Any]]:
        return [part for part in self.parts if part["name"] != VALIDATION]

    @property
    def validation(self) -> dict[str, Any] | None:
        return self.parts[-1] if self.parts[-1]["name"] == VALIDATION else None

    def __repr__(self) -> str:
        return f"<Mix: {self.tokens:,} tokens of {self.documents:,} documents>"

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


@takes(MixOptions)
def mix(options: MixOptions) -> Mix:
    """Follow a recipe, which is a TOML file or a dict of its keys. A `dry_run` only plans.

    `tokenizer` and `seed` take the place of the recipe's. Without `output`, it is a dry run too.
    """
    recipe, output = read_recipe(options.recipe), None if options.dry_run else options.output
    if (spec := recipe.tokenizer if options.tokenizer is None else options.tokenizer) is None:
        raise InputError(
            f'{recipe.place} weighs in tokens. Give --tokenizer, or add tokenizer = "..." at its top. '
            "`fewtok train` makes one for the recipe."
        )
    if output is not None:
        check_folder_output(output, FOLDERS[MIX], overwrite=options.overwrite)
    recipe = replace(
        recipe,
        seed=recipe.seed if options.seed is None else int(options.seed),
        sources=[_outside(source, options.output, recipe.place) for source in recipe.sources],
    )
    with progress.shown(options.progress):
        tokenizer = open_tokenizer(spec)
        encoder = ChatEncoder(tokenizer, tokenizer.end_id())
        with _folders(output, options.overwrite) as (folder, scratch), Workers(options.threads) as workers:
            manifest, copies = _plan(recipe, encoder, scratch, workers)
            if folder:
                parts = [
                    _write_part(part, its_copies, recipe.seed, folder, scratch, options.compress)
                    for part, its_copies in zip(manifest.parts, copies, strict=True)
                ]
                manifest = msgspec.structs.replace(manifest, parts=parts)
                (folder / MIX).write_bytes(manifest_bytes(MIX, manifest))
    return Mix(**msgspec.to_builtins(manifest))


def _outside(source: SourceRecipe, output: StrPath | None, place: str) -> SourceRecipe:
    with blaming(f"{place}, source {source.name!r}"):
        return replace(source, files=sources_outside(source.files, output))


@contextmanager
def _folders(output: StrPath | None, overwrite: bool) -> Iterator[tuple[Path | None, Path]]:
    """The folder that becomes the output, if there is to be one, and a scratch folder."""
    if output is not None:
        with atomic_folder(output, FOLDERS[MIX], overwrite=overwrite) as folder:
            yield folder, folder.parent
        return
    try:
        with scratch_folder() as scratch:
            yield None, scratch
    except OSError as error:
        raise InputError(
            f"Cannot set the documents aside in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Point TMPDIR at a folder with more room."
        ) from error


def _plan(
    recipe: Recipe, encoder: ChatEncoder, scratch: Path, workers: Workers
) -> tuple[MixManifest, list[Copies]]:
    """The manifest without its files, and the documents of each of its parts."""
    sources = []
    for number, source in enumerate(recipe.sources):
        with blaming(f"{recipe.place}, source {source.name!r}"):
            sources.append(index_source(source, scratch / f"source-{number}", encoder, workers))
    with blaming(recipe.place):
        roles = dict(
            zip(sources, split_validation(sources, recipe.validation, scratch, workers), strict=True)
        )
        groups = [group for index, role in roles.items() for group in index.groups(role == TRAINING)]
        planner = Planner(sources, groups, recipe.seed)
        plans = planner.plan(recipe.stages)
    stages, copies = [_stage_entry(plan) for plan in plans], [plan.copies for plan in plans]
    if recipe.validation:
        copies.append({index: role == HELD_OUT for index, role in roles.items()})
    manifest = MixManifest(
        tokenizer=TokenizerIdentity(**identity(encoder.tokenizer)),
        seed=recipe.seed,
        documents=sum(stage.documents for stage in stages),
        tokens=sum(stage.tokens for stage in stages),
        sources=[_source_entry(index, role, planner.uses[index]) for index, role in roles.items()],
        parts=[*stages, _part_entry(VALIDATION, copies[-1])] if recipe.validation else stages,
    )
    return manifest, copies


def _part_entry(name: str, copies: Copies) -> MixPart:
    used = [(source, times.astype(np.int64)) for source, times in copies.items()]
    return MixPart(
        name=name,
        documents=sum(int(times.sum()) for _, times in used),
        bytes=sum(int(times @ source.sizes) for source, times in used),
        tokens=sum(int(times @ source.tokens) for source, times in used),
        files=[],
    )


def _stage_entry(plan: StagePlan) -> MixPart:
    synthetic = sum(quota.tokens for quota in plan.quotas if quota.source.synthetic)
    sources = [
        StageSource(
            name=quota.group.name,
            planned_tokens=round(quota.planned),
            tokens=quota.tokens,
            planned_share=quota.planned / plan.budget,
            delivered_share=quota.tokens / plan.tokens,
            documents=quota.documents,
            epochs=quota.tokens / quota.size if quota.size else 0.0,
        )
        for quota in plan.quotas
    ]
    return msgspec.structs.replace(
        _part_entry(plan.stage.name, plan.copies),
        min_length=plan.stage.min_length,
        max_length=plan.stage.max_length,
        planned_tokens=plan.budget,
        synthetic_share=synthetic / plan.tokens,
        sources=sources,
    )


def _source_entry(source: SourceIndex, roles: Array, uses: Array) -> MixSource:
    name, used = source.recipe.name, int(np.count_nonzero(uses))
    tokens = int(source.tokens[roles == TRAINING].sum())
    counts = np.bincount(roles, minlength=3).tolist()
    if counts[DUPLICATE] > max(MANY_DUPLICATES * len(roles), 2 * counts[HELD_OUT]):
        warn(
            f"{counts[DUPLICATE]:,} of the {len(roles):,} documents of {name} repeat held-out ones, and are "
            "left out. Remove duplicates first, with fewtok curate."
        )
    return MixSource(
        name=name,
        synthetic=source.recipe.synthetic,
        documents=source.read.documents,
        chats=source.chats,
        filtered=source.read.documents - len(roles),
        held_out=counts[HELD_OUT],
        duplicates_of_held_out=counts[DUPLICATE],
        used=used,
        unused=counts[TRAINING] - used,
        training_tokens=tokens,
        epochs=int(uses.astype(np.int64) @ source.tokens) / tokens if tokens else 0.0,
        max_epochs=source.recipe.max_epochs,
        read=source.read.to_json(),
        inputs=source.inputs,
    )


def _write_part(
    part: MixPart, copies: Copies, seed: int, folder: Path, scratch: Path, compress: bool
) -> MixPart:
    """Shuffle a part into its folder. The order of the validation split does not depend on the seed."""
    order = VALIDATION if part.name == VALIDATION else f"{seed}/order/{part.name}"
    lines = chain.from_iterable(source.lines(times) for source, times in copies.items())
    files = _write_files(part, shuffle.shuffled(lines, order, scratch / "bucket"), folder, compress)
    return msgspec.structs.replace(part, files=files)


def _write_files(part: MixPart, lines: Iterable[bytes], folder: Path, compress: bool) -> list[OutputFile]:
    (folder / part.name).mkdir()
    files, lines, done = [], iter(lines), 0
    with progress.task(f"Shuffling {part.name}", part.documents) as task:
        for number in count():
            if (first := next(lines, None)) is None:
                break
            with closing(LinesFile(folder, f"{part.name}/{number:06}", compress=compress)) as file:
                for line in chain([first], lines):
                    file.write(line)
                    if not (done := done + 1) % 1024 or done == part.documents:
                        task.update(done, f"{done:,} documents")
                    if file.size >= FILE_BYTES:
                        break
                files.append(file.finish())
    return files
