"""A run of curation, from the inputs to the finished folder."""

import json
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from fewtok.corpus import Corpus, Inputs, expand, listed
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.corpus.manifests import CURATION, FOLDERS, REPORT
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.ranks import Rank
from fewtok.curation import batch as judging
from fewtok.curation.batch import Examiner, Surveyor, batches
from fewtok.curation.config import Tables, make_steps
from fewtok.curation.registry import SHORTCUTS
from fewtok.curation.result import Curation, curation_of
from fewtok.curation.stats import Funnel
from fewtok.curation.step import Step
from fewtok.curation.steps.redaction import Redactor
from fewtok.curation.writer import Writer
from fewtok.redaction.quotes import Labels
from fewtok.runtime import cluster
from fewtok.runtime import progress as shown_progress
from fewtok.runtime.errors import FewtokWarning, InputError, no_text, warn
from fewtok.runtime.imports import require
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import atomic_folder, check_distinct, check_file_output, check_folder_output
from fewtok.runtime.processes import Processes
from fewtok.runtime.storage import StrPath, url_of
from fewtok.runtime.work import Mapper, stream_beside

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import AnyTokenizer, TokenizerSpec


@public
def curate(
    inputs: Inputs = (),
    output: StrPath | None = None,
    *,
    texts: Iterable[Any] | None = None,
    steps: str | Iterable[str] | None = None,
    config: StrPath | None = None,
    options: Tables | Sequence[Tables] = (),
    languages: str | Sequence[str] | None = None,
    licenses: str | Sequence[str] | None = None,
    benchmark: StrPath | Sequence[StrPath] | None = None,
    classifier: Callable[[str], float] | None = None,
    tokenizer: "TokenizerSpec | None" = None,
    by: str | None = None,
    dry_run: bool = False,
    report: StrPath | None = None,
    examples: int = 3,
    compress: bool = False,
    threads: int | None = None,
    scheduler: cluster.Scheduler | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[ReadKeywords],
) -> Curation:
    """Sort documents into `output`/kept and `output`/removed, beside a manifest and a report.

    `texts` are strings, or dicts as records. `options` are tables as in the `config` file, such as
    {"near-dedup": {"threshold": 0.9}}. A `dry_run` writes nothing but the `report`, if one is named.
    `scheduler` is a Dask cluster to examine on. `rank` curates one of `world_size` shares of the inputs, on
    its own, into a folder inside `output`.
    """
    if output is None and not dry_run:
        raise InputError("Name a folder to write with -o, or pass --dry-run (dry_run=True in Python).")
    if (ranked := Rank.of(rank, world_size)) and output is not None:
        output = ranked.output(output, inputs := listed(inputs))
    folder = None if dry_run or output is None else Path(output)
    _check_outputs(folder, report, overwrite)
    shortcuts = {
        "languages": languages,
        "licenses": licenses,
        "benchmarks": benchmark,
        "classifier": classifier,
    }
    tables = [options] if isinstance(options, Mapping) else list(options)
    tables += [
        {SHORTCUTS[name][0]: {SHORTCUTS[name][1]: value}} for name, value in shortcuts.items() if value
    ]
    reading = replace(read_options(keywords), extract_html=True, verbatim=True)
    sources = expand(inputs) if output is None else sources_outside(inputs, output)
    sources = ranked.share(sources, reading, texts) if ranked else sources
    corpus = Corpus(sources, texts=texts, options=reading)
    if not corpus.sources and texts is None:
        raise InputError("There is nothing to read. Give files, or texts=.")
    check_distinct([report] if report else [], [*corpus.sources, *filter(None, [config])])

    with shown_progress.shown(progress), cluster.using(scheduler), ExitStack() as stack:
        chosen = make_steps(steps, config, tables)
        label = Labels(step.find for step in chosen if isinstance(step, Redactor))
        counter = _open_tokenizer(tokenizer)
        scratch = writer = None
        if folder:
            scratch = stack.enter_context(atomic_folder(folder, FOLDERS[CURATION], overwrite=overwrite))
            writer = Writer(scratch, label, compress=compress)
            stack.callback(writer.close)
        with cluster.or_local(Processes(threads)) as processes:
            _survey(corpus, chosen, processes)
            stages = _open_stages(chosen, examples, scratch, stack)
            funnel = Funnel([step.name for step in chosen], by, counter, threads)
            _sort(corpus, stages, funnel, writer, processes, label)
        if not corpus.stats.documents:
            raise no_text()
        if by and not funnel.met_field:
            warn(f"No record has the field {by!r}. Check --by.")
        counted = {"tokenizer": _public_name(counter.name) if counter else None, "by": by}
        written = writer.finish() if writer else None
        result = curation_of(corpus, stages, funnel.to_json() | counted, written, label)
        if scratch:
            (scratch / REPORT).write_bytes(result.report_html().encode())
            (scratch / CURATION).write_bytes(json.dumps(result.manifest, indent=1).encode() + b"\n")
    if report:
        result.save_report(report, overwrite=overwrite)
    return result


def _check_outputs(folder: Path | None, report: StrPath | None, overwrite: bool) -> None:
    if folder or report:
        require("jinja2", extra="curate", purpose="`fewtok curate`")
    if folder:
        check_folder_output(folder, FOLDERS[CURATION], overwrite=overwrite)
    if report:
        if folder and Path(report).resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"{folder} gets its own {REPORT}. Leave --report out, or give a path outside it."
            )
        check_file_output(report, overwrite=overwrite)


def _open_tokenizer(spec: "TokenizerSpec | None") -> "AnyTokenizer | None":
    if spec is None:
        return None
    from fewtok.tokenizer.backends import open_tokenizer

    return open_tokenizer(spec)


def _public_name(name: str) -> str:
    return Path(name).name if os.path.isabs(name) or url_of(name) else name  # noqa: PTH117


def _survey(corpus: Corpus, steps: Sequence[Step[Any]], processes: Mapper) -> None:
    if not (surveying := [step for step in steps if step.surveys]):
        return
    with shown_progress.task("Surveying", corpus.size) as task, warnings.catch_warnings():
        warnings.simplefilter("ignore", FewtokWarning)  # the second pass gives each warning again
        for surveys in processes.stream(Surveyor(surveying), batches(corpus.documents())):
            for step, surveyed in zip(surveying, surveys, strict=True):
                step.learn(surveyed)
            task.update(corpus.position, f"{corpus.stats.documents:,} documents")
    for step in surveying:
        step.conclude()


def _open_stages(
    steps: Sequence[Step[Any]], examples: int, scratch: Path | None, stack: ExitStack
) -> list[judging.Stage]:
    stages = [judging.Stage(step, examples) for step in steps]
    for stage in stages:
        stage.judge.concealers = steps
        stage.judge.open(scratch)
        stack.callback(stage.judge.close)
    return stages


def _sort(
    corpus: Corpus,
    stages: Sequence[judging.Stage],
    funnel: Funnel,
    writer: Writer | None,
    processes: Mapper,
    label: Labels,
) -> None:
    examiner = Examiner([stage.step for stage in stages])
    pairs = ((batch, batch) for batch in batches(corpus.documents()))  # so that no text is sent back
    documents = kept = 0
    with shown_progress.task("Curating", corpus.size) as task:
        for batch, examined in stream_beside(processes, examiner, pairs):
            fates = judging.decide(stages, batch, examined, label)
            funnel.add(fates)
            if writer:
                writer.write(fates)
            documents, kept = documents + len(fates), kept + sum(fate.step is None for fate in fates)
            task.update(corpus.position, f"{kept:,} of {documents:,} documents kept")
