"""Training several vocabulary sizes from one count."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fewtok.corpus import Inputs, expand
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.counts import Counts
from fewtok.counts.specials import warn_of_removed
from fewtok.domains import open_domain
from fewtok.measure.flops import Model
from fewtok.measure.metric import Record
from fewtok.measure.report.page import report_or_warn
from fewtok.runtime import progress as log
from fewtok.runtime.errors import InputError
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import check_output
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import LARGEST_VOCABULARY
from fewtok.training.appraisal import Appraisal
from fewtok.training.holdout import Division, Holdout, divided
from fewtok.training.keywords import SpecialKeywords, specials_of
from fewtok.training.merges import train_merges
from fewtok.training.outputs import checked_holdout
from fewtok.training.problem import Problem
from fewtok.training.scoring import bpe_of, score
from fewtok.training.settings import Settings
from fewtok.training.sweep_result import Sweep
from fewtok.training.trainer import train_on

MAX_SIZES = 64

_SIZE = re.compile(r"([0-9]{1,12})([kK]?)")


class SweepKeywords(SpecialKeywords, ReadKeywords, total=False):
    pass


@public
def sweep(
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    sizes: Iterable[int] | str,
    split: SplitRule | str | None = None,
    digits: int | str | None = None,
    max_token_length: int | None = None,
    gap: float = 0.1,
    memory: int | str | None = None,
    device: str | None = None,
    holdout: Holdout = None,
    width: int | None = None,
    depth: int | None = None,
    context: int | None = None,
    output: StrPath | None = None,
    report: StrPath | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    progress: bool = False,
    **keywords: Unpack[SweepKeywords],
) -> Sweep:
    """Train a certified tokenizer and BPE at each of `sizes`. The options are those of `fewtok sweep`.

    `holdout` is a share of the documents, or other inputs. With `width`, the result names the size at which
    a model trains on the text in the fewest FLOPs. With `output`, each tokenizer is saved as `output/SIZE`.
    """
    started = time.monotonic()
    specials = specials_of(keywords)
    wanted = _checked(parse_sizes(sizes) if isinstance(sizes, str) else sizes, BYTES.size + len(specials))
    largest = Settings(
        vocab_size=wanted[-1],
        specials=specials,
        max_token_length=max_token_length,
        gap=gap,
        memory=memory,
        device=device,
    )
    reading = read_options(keywords)
    model = Model.of(width, depth, context)
    folders = {size: Path(output) / str(size) for size in wanted} if output is not None else {}
    for folder in folders.values():
        check_output(folder, overwrite)
    sources = expand(inputs)
    holdout = checked_holdout(holdout, sources, report, output, overwrite)

    with log.shown(progress):
        text = open_domain(
            sources,
            texts=texts,
            domain="text",
            reading=reading,
            split=split,
            digits=digits,
            threads=threads,
            specials=specials.texts,
        )
        with divided(text, holdout) as division:
            specials.check_split(SplitRule.of(division.training.split))
            division.check(counts := division.training.counts(largest.budget.limit))
            warn_of_removed(counts.specials)
            rows = _train_each(division, counts, wanted, largest, folders, overwrite)
    corpus = counts.stats.to_json() | {"split": str(counts.split), "max_token_length": largest.max_length}
    result = Sweep.of(corpus, rows, model, time.monotonic() - started)
    if report:
        report_or_warn(result, report, overwrite)
    return result


def parse_sizes(text: str) -> list[int]:
    """`8k,16k,50000`, where k is 1,024."""
    sizes = []
    for word in text.replace(",", " ").split():
        if not (match := _SIZE.fullmatch(word)) or (word.startswith("0") and len(word) == 3):
            raise InputError(
                f"--sizes: cannot read {word[:40]!r}. Give a list such as 8k,16k,50000, "
                "with commas only between the sizes."
            )
        sizes.append(int(match[1]) * (1024 if match[2] else 1))
    return sizes


def _checked(sizes: Iterable[int], least: int) -> list[int]:
    distinct = set()
    for size in sizes:
        if not hasattr(size, "__index__") or not least <= size <= LARGEST_VOCABULARY:
            raise InputError(
                f"--sizes holds {size!r}; give whole numbers from {least:,} to {LARGEST_VOCABULARY:,}, such "
                "as 8k,16k,50000. The bytes and the special tokens take an id each."
            )
        distinct.add(int(size))
        if len(distinct) > MAX_SIZES:
            break
    if not 1 <= len(distinct) <= MAX_SIZES:
        raise InputError(f"--sizes must list from 1 to {MAX_SIZES} sizes, such as 8k,16k,32k.")
    return sorted(distinct)


def _train_each(
    division: Division,
    counts: Counts,
    sizes: list[int],
    largest: Settings,
    folders: dict[int, Path],
    overwrite: bool,
) -> list[Record]:
    threads, held, rows = division.training.threads, division.held_out, []
    with Workers(threads) as workers:
        problem = Problem(counts, workers)
        merges = train_merges(counts, largest.slots, max_length=largest.max_length)
        for done, size in enumerate(sizes):
            log.note(f"Size {done + 1} of {len(sizes)}: {size:,} ids")
            settings = replace(largest, vocab_size=size)
            trained = train_on(problem, settings)
            # The result depends on the sizes solved before it, so they belong to what replays it.
            trained.tokenizer.manifest |= division.manifest() | {"sweep": {"after_sizes": sizes[:done]}}
            if folders:
                trained.tokenizer.save(folders[size], overwrite=overwrite)
            bpe = bpe_of(merges, counts, settings, threads)
            held_out = score(held, trained.tokenizer, bpe, threads) if held else None
            row = {"size": size, **Appraisal(trained, bpe, held_out).to_json()}
            rows.append(row | {"output": path_or_url(folders[size]) if folders else None})
    return rows
