"""`curate`: run the steps over a corpus, and write kept and removed documents, a manifest and a report."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fewtok.corpus import Corpus, ReadOptions, Source, expand, listed
from fewtok.corpus.output_guard import sources_outside
from fewtok.corpus.output_manifests import (
    CURATION,
    FOLDERS,
    REPORT,
    OutputFile,
    fields_to_note,
    input_files,
    read_manifest,
)
from fewtok.corpus.ranks import Rank
from fewtok.curation.config import describe, make_steps
from fewtok.curation.executor import Examiner, StepRun, Surveyor, batches, decide, previewed
from fewtok.curation.manifest import CurationManifest, StepStats
from fewtok.curation.options import CurateOptions
from fewtok.curation.record_editing import map_strings
from fewtok.curation.stats import SourceCounter
from fewtok.curation.step import Step
from fewtok.curation.steps.redaction import Redactor
from fewtok.curation.writer import Writer
from fewtok.options import takes
from fewtok.redaction.excerpts import Labels
from fewtok.runtime import cluster, progress
from fewtok.runtime.errors import FewtokWarning, InputError, no_text, warn
from fewtok.runtime.imports import require
from fewtok.runtime.outputs import (
    atomic_file,
    check_distinct,
    check_file_output,
    check_folder_output,
    streamed_folder,
)
from fewtok.runtime.processes import Processes
from fewtok.runtime.storage import StrPath, url_of
from fewtok.runtime.threads import Mapper, stream_beside
from fewtok.version import __version__

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import AnyTokenizer, TokenizerSpec


@dataclass(frozen=True)
class Curation:
    """`documents` is always `kept` plus the sum of `removed`. Empty and skipped records are not documents."""

    stats: CurationManifest
    steps: Mapping[str, StepStats] = field(default_factory=dict)  # empty after `load`
    folder: Path | None = None  # with a rank, its own inside the output; None after a dry run

    @classmethod
    def load(cls, folder: StrPath) -> "Curation":
        """The figures of an earlier run."""
        return cls(read_manifest(Path(folder), CURATION, CurationManifest), folder=Path(folder))

    @property
    def documents(self) -> int:
        return self.stats.documents

    @property
    def kept(self) -> int:
        return self.stats.kept

    @property
    def removed(self) -> dict[str, int]:
        """Documents, by the step that removed them."""
        return dict(self.stats.removed)

    @property
    def manifest(self) -> dict[str, Any]:
        """What curation.json holds."""
        return self.stats.to_json()

    def to_json(self) -> dict[str, Any]:
        return self.manifest

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(_report(self.stats, self.steps))

    def __repr__(self) -> str:
        return f"Curation(documents={self.documents}, kept={self.kept}, removed={self.removed})"


@takes(CurateOptions)
def curate(options: CurateOptions) -> Curation:
    """Sort documents into `output`/kept and `output`/removed, beside a manifest and a report.

    `texts` are strings, or dicts as records. `options` are tables as in the `config` file, such as
    {"near-dedup": {"threshold": 0.9}}. A `dry_run` writes nothing but the `report`, if one is named.
    `scheduler` is a Dask cluster to examine on. `rank` curates one of `world_size` shares of the inputs, on
    its own, into a folder inside `output`.
    """
    inputs, output, rank = listed(options.inputs), options.output, Rank.of(options.rank, options.world_size)
    if rank and output is not None:
        output = rank.output(output, inputs)
    folder = None if options.dry_run or output is None else Path(output)
    _check_outputs(folder, options.report, options.overwrite)
    sources = expand(inputs) if output is None else sources_outside(inputs, output)
    listing = Rank.listing(sources) if rank else ""
    corpus = _open_corpus(options, sources, rank)
    with progress.shown(options.progress), cluster.connect(options.scheduler) as shared, ExitStack() as stack:
        steps = make_steps(options.steps, options.config, options.tables)
        label = Labels(step.find for step in steps if isinstance(step, Redactor))
        tokenizer = _open_tokenizer(options.tokenizer)
        counter = SourceCounter([step.name for step in steps], options.by, tokenizer, options.threads)
        scratch = writer = None
        if folder:
            output_folder = streamed_folder(folder, FOLDERS[CURATION], overwrite=options.overwrite)
            scratch, release = stack.enter_context(output_folder)
            writer = Writer(scratch, release, label, compress=options.compress)
            stack.callback(writer.close)
        with nullcontext(shared) if shared else Processes(options.threads) as workers:
            _first_pass(corpus, steps, workers)
            runs = _start_judges(steps, options.examples, scratch, stack)
            _main_pass(corpus, runs, counter, writer, workers, label)
        if not corpus.stats.documents:
            raise no_text()
        if options.by and not counter.found_field:
            warn(f"No record has the field {options.by!r}. Check --by.")
        files = writer.finish() if writer else []
        results = {run.step.name: _step_stats(run, label) for run in runs}
        manifest = _manifest(options, corpus, counter, tokenizer, results, files, label)
        manifest = msgspec.structs.replace(manifest, listing=listing or msgspec.UNSET)
        if scratch:
            (scratch / REPORT).write_bytes(_report(manifest, results))
            (scratch / CURATION).write_bytes(json.dumps(manifest.to_json(), indent=1).encode() + b"\n")
    if rank and folder:
        rank.check_neighbours(folder, CURATION, listing, options.overwrite)
    result = Curation(manifest, results, folder)
    if options.report:
        result.save_report(options.report, overwrite=options.overwrite)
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


def _open_corpus(options: CurateOptions, sources: list[Source], rank: Rank | None) -> Corpus:
    reading = options.part(ReadOptions, extract_html=True, verbatim=True)
    sources = rank.share(sources, reading, options.texts) if rank else sources
    corpus = Corpus(sources, texts=options.texts, options=reading)
    if not corpus.sources and options.texts is None:
        raise InputError("There is nothing to read. Give files, or texts=.")
    if options.report:
        check_distinct([options.report], [*corpus.sources, *filter(None, [options.config])])
    return corpus


def _open_tokenizer(spec: "TokenizerSpec | None") -> "AnyTokenizer | None":
    if spec is None:
        return None
    from fewtok.tokenizer.backends import open_tokenizer

    return open_tokenizer(spec)


def _first_pass(corpus: Corpus, steps: Sequence[Step[Any]], workers: Mapper) -> None:
    """For the steps that need statistics of the whole corpus before they examine a document."""
    if not (surveying := [step for step in steps if step.surveys]):
        return
    with progress.task("Surveying", corpus.size) as task, warnings.catch_warnings():
        warnings.simplefilter("ignore", FewtokWarning)  # the main pass gives each warning again
        for surveys in workers.stream(Surveyor(surveying), batches(corpus.documents())):
            for step, surveyed in zip(surveying, surveys, strict=True):
                step.learn(surveyed)
            task.update(corpus.position, f"{corpus.stats.documents:,} documents")
    for step in surveying:
        step.conclude()


def _start_judges(
    steps: Sequence[Step[Any]], examples: int, scratch: Path | None, stack: ExitStack
) -> list[StepRun]:
    runs = [StepRun(step, examples) for step in steps]
    for run in runs:
        run.judge.concealers = steps
        run.judge.open(scratch)
        stack.callback(run.judge.close)
    return runs


def _main_pass(
    corpus: Corpus,
    runs: Sequence[StepRun],
    counter: SourceCounter,
    writer: Writer | None,
    workers: Mapper,
    label: Labels,
) -> None:
    examiner = Examiner([run.step for run in runs])
    # Each batch also waits here, so that no text is sent back.
    pairs = ((batch, previewed(runs, batch)) for batch in batches(corpus.documents()))
    with progress.task("Curating", corpus.size) as task:
        for batch, examined in stream_beside(workers, examiner, pairs):
            outcomes = decide(runs, batch, examined, label)
            counter.add(outcomes)
            if writer:
                writer.write(outcomes)
            task.update(
                corpus.position, f"{counter.total.kept:,} of {counter.total.documents:,} documents kept"
            )


def _step_stats(run: StepRun, label: Labels) -> StepStats:
    account = run.judge.account()
    listings = [replace(listing, rows=map_strings(listing.rows, label)) for listing in account.listings]
    return StepStats(
        description=run.step.description,
        options=map_strings(describe(run.step), label),
        examined=run.examined,
        rewritten=run.rewritten,
        reasons=dict(sorted(run.reasons.items())),
        account=replace(account, values=map_strings(dict(account.values), label), listings=listings),
        examples=run.examples,
    )


def _manifest(
    options: CurateOptions,
    corpus: Corpus,
    counter: SourceCounter,
    tokenizer: "AnyTokenizer | None",
    steps: Mapping[str, StepStats],
    files: list[OutputFile],
    label: Labels,
) -> CurationManifest:
    """`label` redacts every name that came from the user or the corpus."""
    total, read = counter.total, corpus.stats
    return CurationManifest(
        fewtok=__version__,
        dry_run=options.dry_run,
        documents=total.documents,
        kept=total.kept,
        removed=total.removed,
        tokens=total.tokens,
        tokens_kept=total.tokens_kept,
        tokens_removed=total.tokens_removed,
        tokens_rewritten=total.tokens_rewritten,
        sources=[msgspec.structs.replace(source, name=label(source.name)) for source in counter.sources],
        tokenizer=label(_without_folder(tokenizer.name)) if tokenizer else None,
        by=options.by and label(options.by),
        bytes=read.bytes,
        empty=read.empty,
        skipped=read.skipped,
        surrogates=read.surrogates,
        empty_turns=read.empty_turns,
        text_fields=[label(name) for name in read.text_fields],
        text_field=[label(name) for name in fields_to_note(corpus.sources, corpus.options, read)],
        steps={name: step.to_json() for name, step in steps.items()},
        inputs=[msgspec.structs.replace(f, name=label(f.name)) for f in input_files(corpus.manifest())],
        files=files,
    )


def _without_folder(name: str) -> str:
    return Path(name).name if os.path.isabs(name) or url_of(name) else name  # noqa: PTH117


def _report(manifest: CurationManifest, steps: Mapping[str, StepStats]) -> bytes:
    from fewtok.curation.report import report_page  # a dry run may do without jinja2

    return report_page(manifest, steps).html().encode()
