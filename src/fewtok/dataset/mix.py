"""`mix`: from a recipe to a folder of shuffled stages."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.corpus.json_lines import LinesFile
from fewtok.corpus.manifests import FOLDERS, MIX, VALIDATION
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.settings_file import blaming
from fewtok.dataset import shuffle
from fewtok.dataset.manifests import Record, manifest_bytes
from fewtok.dataset.mix_plan import Planner, StagePlan
from fewtok.dataset.recipe import Recipe, SourceRecipe, read_recipe
from fewtok.dataset.source_index import ECHO, HELD_OUT, TRAINING, Stock, split_off, take_stock
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import atomic_folder, check_folder_output
from fewtok.runtime.scratch import scratch_folder
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers
from fewtok.tokenizer.backends import TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.auto import identity
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder

MANY_ECHOES = 0.05


@dataclass(frozen=True)
class Mix:
    """What mix.json holds. `documents` and `tokens` are of the stages, repeats and end tokens included."""

    tokenizer: Record
    seed: int
    documents: int
    tokens: int
    sources: list[Record]
    parts: list[Record]  # the stages in order, and then any validation documents

    @property
    def stages(self) -> list[Record]:
        return [part for part in self.parts if part["name"] != VALIDATION]

    @property
    def validation(self) -> Record | None:
        return self.parts[-1] if self.parts[-1]["name"] == VALIDATION else None

    def __repr__(self) -> str:
        return f"<Mix: {self.tokens:,} tokens of {self.documents:,} documents>"

    def to_json(self) -> Record:
        return asdict(self)


def totals(copies: dict[Stock, Array]) -> Record:
    used = [(stock, times.astype(np.int64)) for stock, times in copies.items()]
    return {
        "documents": sum(int(times.sum()) for _, times in used),
        "bytes": sum(int(times @ stock.sizes) for stock, times in used),
        "tokens": sum(int(times @ stock.tokens) for stock, times in used),
        "files": [],
    }


def stage_entry(plan: StagePlan) -> Record:
    synthetic = sum(draw.tokens for draw in plan.draws if draw.group.stock.recipe.synthetic)
    sources = [
        {
            "name": draw.group.name,
            "planned_tokens": round(draw.planned),
            "tokens": draw.tokens,
            "planned_share": draw.planned / plan.budget,
            "delivered_share": draw.tokens / plan.tokens,
            "documents": draw.documents,
            "epochs": draw.tokens / draw.size if draw.size else 0.0,
        }
        for draw in plan.draws
    ]
    return {
        "name": plan.stage.name,
        "min_length": plan.stage.min_length,
        "max_length": plan.stage.max_length,
        "planned_tokens": plan.budget,
        "synthetic_share": synthetic / plan.tokens,
        "sources": sources,
    } | totals(plan.copies)


def source_entry(stock: Stock, fate: Array, uses: Array) -> Record:
    """Each document that was read is filtered, held out, a duplicate of one held out, used or unused."""
    name, used = stock.recipe.name, int(np.count_nonzero(uses))
    tokens = int(stock.tokens[fate == TRAINING].sum())
    fates = np.bincount(fate, minlength=3).tolist()
    if fates[ECHO] > max(MANY_ECHOES * len(fate), 2 * fates[HELD_OUT]):
        message = (
            f"{fates[ECHO]:,} of the {len(fate):,} documents of {name} repeat held-out ones, and are left "
            "out. Remove duplicates first, with fewtok curate."
        )
        warn(message)
    return {
        "name": name,
        "synthetic": stock.recipe.synthetic,
        "documents": stock.account["read"]["documents"],
        "filtered": stock.account["filtered"],
        "held_out": fates[HELD_OUT],
        "duplicates_of_held_out": fates[ECHO],
        "used": used,
        "unused": fates[TRAINING] - used,
        "training_tokens": tokens,
        "epochs": totals({stock: uses})["tokens"] / tokens if tokens else 0.0,
        "max_epochs": stock.recipe.max_epochs,
    } | stock.account


# `mix`: from a recipe to a folder of shuffled stages, with an account of every document.

FILE_BYTES = 1 << 30


@public
def mix(
    recipe: StrPath | Mapping[str, Any],
    output: StrPath | None = None,
    *,
    tokenizer: TokenizerSpec | None = None,
    seed: int | None = None,
    dry_run: bool = False,
    compress: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Mix:
    """Follow a recipe, which is a TOML file or a dict of its keys. A `dry_run` only plans.

    `tokenizer` and `seed` take the place of the recipe's. Without `output`, it is a dry run too.
    """
    asked, named, output = read_recipe(recipe), output, None if dry_run else output
    asked = asked if seed is None else replace(asked, seed=seed)
    if (spec := asked.tokenizer if tokenizer is None else tokenizer) is None:
        raise InputError(
            f'{asked.place} weighs in tokens. Add tokenizer = "..." at its top, or give --tokenizer.'
        )
    if output is not None:
        check_folder_output(output, FOLDERS[MIX], overwrite=overwrite)
    asked = replace(asked, sources=[_outside(source, named, asked.place) for source in asked.sources])
    with log.shown(progress):
        opened = open_tokenizer(spec)
        tokenizing = DocumentEncoder(opened, opened.end_id())
        with _workplace(output, overwrite) as (folder, scratch), Workers(threads) as workers:
            result, contents = _plan(asked, tokenizing, scratch, workers)
            if folder:
                for part, lines in zip(result.parts, contents, strict=True):
                    order = VALIDATION if part is result.validation else f"{asked.seed}/order/{part['name']}"
                    part["files"] = _write(
                        folder, part, shuffle.shuffled(lines, order, scratch / "pile"), compress
                    )
                (folder / MIX).write_bytes(manifest_bytes(MIX, result.to_json()))
    return result


def _plan(
    recipe: Recipe, tokenizing: DocumentEncoder, scratch: Path, workers: Workers
) -> tuple[Mix, list[Iterator[bytes]]]:
    """The account, without its files, and the lines of each of its parts."""
    stocks = []
    for number, source in enumerate(recipe.sources):
        with blaming(f"{recipe.place}, source {source.name!r}"):
            stocks.append(take_stock(source, scratch / f"source-{number}", tokenizing, workers))
    with blaming(recipe.place):
        fates = dict(zip(stocks, split_off(stocks, recipe.validation, scratch, workers), strict=True))
        groups = [group for stock, fate in fates.items() for group in stock.groups(fate == TRAINING)]
        planner = Planner(stocks, groups, recipe.seed)
        plans = planner.plan(recipe.stages)
    parts, copies = [stage_entry(plan) for plan in plans], [plan.copies for plan in plans]
    documents, tokens = (sum(part[key] for part in parts) for key in ("documents", "tokens"))
    if recipe.validation:
        copies.append({stock: fate == HELD_OUT for stock, fate in fates.items()})
        parts.append({"name": VALIDATION} | totals(copies[-1]))
    sources = [source_entry(stock, fate, planner.uses[stock]) for stock, fate in fates.items()]
    result = Mix(identity(tokenizing.tokenizer), recipe.seed, documents, tokens, sources, parts)
    return result, [chain.from_iterable(map(Stock.lines, part, part.values())) for part in copies]


def _outside(source: SourceRecipe, output: StrPath | None, place: str) -> SourceRecipe:
    with blaming(f"{place}, source {source.name!r}"):
        return replace(source, files=sources_outside(source.files, output))


@contextmanager
def _workplace(output: StrPath | None, overwrite: bool) -> Iterator[tuple[Path | None, Path]]:
    """The folder that becomes the output, if there is to be one, and a scratch folder."""
    if output is None:
        with _plan_folder() as scratch:
            yield None, scratch
        return
    with atomic_folder(output, FOLDERS[MIX], overwrite=overwrite) as folder:
        yield folder, folder.parent


@contextmanager
def _plan_folder() -> Iterator[Path]:
    try:
        with scratch_folder() as scratch:
            yield scratch
    except OSError as error:
        raise InputError(
            f"Cannot set the documents aside in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Point TMPDIR at a folder with more room."
        ) from error


def _write(folder: Path, part: Record, lines: Iterable[bytes], compress: bool) -> list[Record]:
    (folder / part["name"]).mkdir()
    entries, lines, done = [], iter(lines), 0
    with log.task(f"Shuffling {part['name']}", part["documents"]) as task:
        for number in count():
            if (first := next(lines, None)) is None:
                break
            with closing(LinesFile(folder, f"{part['name']}/{number:06}", compress=compress)) as file:
                for line in chain([first], lines):
                    file.write(line)
                    if not (done := done + 1) % 1024 or done == part["documents"]:
                        task.update(done, f"{done:,} documents")
                    if file.size >= FILE_BYTES:
                        break
                entries.append(file.finish())
    return entries
