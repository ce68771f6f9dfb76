"""Reading a corpus on a cluster. Workers open the files themselves; the client sees only their reports."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from fewtok.corpus import spans, streams
from fewtok.corpus.corpus import Corpus, manifest_entry
from fewtok.corpus.documents import ReadStats, Source
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import RawFile
from fewtok.runtime import progress, storage
from fewtok.runtime.errors import FewtokError, InputError
from fewtok.runtime.storage import url_of

if TYPE_CHECKING:
    from fewtok.runtime.cluster.client import Cluster, StopCheck

V = TypeVar("V")

PARTS_PER_THREAD = 4
MIN_PART_BYTES = 4 << 20
MAX_PART_BYTES = 256 << 20


@dataclass(frozen=True)
class Part:
    """What one task reads: whole files, or one span of a large file."""

    sources: tuple[Source, ...]
    documents_before: int = 0  # in the corpus; known from the second pass on


@dataclass
class Report:
    """What a worker tells the client of one part."""

    stats: ReadStats = field(default_factory=ReadStats)
    entries: list[dict[str, Any]] = field(default_factory=list)
    error: InputError | None = None
    first_fault: str = ""
    line_feeds: int = 0
    key: str | None = None  # the field that held the last record's text


@dataclass(frozen=True)
class _PartReader(Generic[V]):
    kind: type[Corpus]
    options: ReadOptions
    work: "Callable[[Corpus, Part, StopCheck], V]"
    paths: set[str]

    def __call__(self, part: Part, stop_if_cancelled: "StopCheck") -> tuple[Report, V | None]:
        report = Report()

        def note(reading: Reading) -> None:
            report.first_fault = report.first_fault or reading.first_fault
            report.line_feeds, report.key = reading.line_feeds, reading.key

        try:
            if problem := _visibility_problem([s for s in part.sources if s.span or not url_of(s.path)]):
                raise InputError(f"A worker {problem}")
            corpus = self.kind(part.sources, options=self.options)
            corpus.on_read, corpus.paths = note, self.paths
            value = self.work(corpus, part, stop_if_cancelled)
        except InputError as error:
            return Report(error=error), None
        return replace(report, stats=corpus.stats, entries=corpus.manifest()), value

    def report(self, part: Part) -> Report:
        return self(part, lambda: None)[0]


class _FieldChanges(Exception):
    """A span ended on another text field than the next began with, so that their file must be read whole."""


class DistributedCorpus:
    """Passes over a corpus by a cluster, after which the corpus has its statistics and its manifest."""

    def __init__(self, cluster: "Cluster", corpus: Corpus) -> None:
        self._cluster, self.corpus = cluster, corpus
        self._files = list(map(_for_workers, corpus.sources))
        self._given = {file.name: source for file, source in zip(self._files, corpus.sources, strict=True)}
        samples = [self._files[0], self._files[-1]]
        for worker, problem in sorted(cluster.on_every_worker(_visibility_problem, samples).items()):
            if problem:
                raise InputError(f"The worker {worker} {problem}")
        wanted = (corpus.size or 0) // (PARTS_PER_THREAD * cluster.count)
        self._size = size = min(max(wanted, MIN_PART_BYTES), MAX_PART_BYTES)
        large = [file for file in self._files if spans.may_divide(file) and (file.size or 0) > size]
        divided = cluster.map(partial(spans.divide, options=corpus.options, size=size), large)
        self._spans = {file: found for file, found in zip(large, divided, strict=True) if len(found) > 1}
        self._parts = list(self._plan())
        self._was_read = False

    def fold(
        self,
        title: str,
        work: "Callable[[Corpus, Part, StopCheck], V]",
        merge: Callable[[list[V]], V],
        status: Callable[[ReadStats], str],
    ) -> V:
        """`work` reads all of a part's corpus. The values of neighbouring parts are merged on the workers."""
        reader = _PartReader(
            type(self.corpus), self.corpus.options, work, {file.path for file in self._files}
        )
        while True:
            try:
                return self._pass(title, reader, merge, status)
            except _FieldChanges as changed:
                (name,) = changed.args
                progress.note(f"{name} changes its text field midway, so one worker reads all of it.")
                self._spans = {file: found for file, found in self._spans.items() if file.name != name}
                self._parts = list(self._plan())

    def _plan(self) -> Iterator[Part]:
        group: list[Source] = []
        held = 0
        for file in self._files:
            if group and (file in self._spans or held + (file.size or 0) > self._size):
                yield Part(tuple(group))
                group, held = [], 0
            if file in self._spans:
                yield from (Part((_starting_at_line(source, 0),)) for source in self._spans[file])
            else:
                group.append(file)
                held += file.size or 0
        if group:
            yield Part(tuple(group))

    def _pass(
        self,
        title: str,
        reader: _PartReader[V],
        merge: Callable[[list[V]], V],
        status: Callable[[ReadStats], str],
    ) -> V:
        divided = {file.name for file in self._spans}
        stats, first_fault, lines, position = ReadStats(), "", 0, 0
        entries: list[dict[str, Any]] = []
        seen: list[Part] = []

        def watch(report: Report) -> None:
            nonlocal stats, first_fault, lines, position
            part = self._parts[len(seen)]
            source = part.sources[0]
            span = source.span if source.name in divided else None
            lines = lines if span and span.start else 0
            if lines and (report.error or (report.first_fault and not first_fault)):
                # Only now is it known on which line the span starts.
                (report,) = self._cluster.map(reader.report, [Part((_starting_at_line(source, lines),))])
            if report.error:
                raise type(report.error)(self._with_given_paths(str(report.error), part))
            if span and span.end < span.file_size and span.key not in (None, report.key):
                raise _FieldChanges(source.name)
            seen.append(replace(part, documents_before=stats.documents))
            first_fault = first_fault or self._with_given_paths(report.first_fault, part)
            stats, lines = stats + report.stats, lines + report.line_feeds
            entries.extend(() if span else report.entries)
            position += sum(source.size or 0 for source in part.sources)
            task.update(position, status(stats))

        with (
            progress.task(title, self.corpus.size) as task,
            self._cluster.begun(_hash_file, () if self._was_read else self._spans) as hashed,
        ):
            value = self._cluster.fold(reader, self._parts, merge, watch)
            entries += hashed()
            task.status += f", in {len(seen):,} parts"
        for source in self.corpus.sources:
            if not url_of(source.path):
                streams.check_unchanged(source)
        if not self._was_read:
            self.corpus.adopt(entries, stats, first_fault)
        self._parts, self._was_read = seen, True
        return value

    def _with_given_paths(self, message: str, part: Part) -> str:
        for source in part.sources if message else ():
            message = message.replace(source.path, self._given[source.name].path)
        return message


def _for_workers(source: Source) -> Source:
    """Workers have their own current folders, and may have their own copies, with other times."""
    return source if url_of(source.path) else replace(source, path=str(Path(source).absolute()), stamp=None)


def _starting_at_line(source: Source, lines_before: int) -> Source:
    assert source.span
    return replace(source, span=replace(source.span, lines_before=lines_before, hashed=False))


def _hash_file(source: Source, stop_if_cancelled: "StopCheck") -> dict[str, Any]:
    """SHA-256 cannot be summed over spans, so a divided file is read once more, beside them."""
    raw = RawFile(source)
    for _ in raw.blocks():
        stop_if_cancelled()
    return manifest_entry(source, raw.position, raw.digest.hexdigest())


def _visibility_problem(sources: Iterable[Source]) -> str | None:
    """What keeps this machine from seeing the files that the client saw."""
    for source in sources:
        expected = streams.stored_size(source)
        try:
            state = storage.state_of(source.path)
        except FewtokError as error:
            return f"fails: {error}"
        if state is None:
            return f"cannot see {source}. Put the inputs where every worker finds them under the same path."
        if (size := state.size) != expected:
            return f"finds {size:,} bytes in {source}, not {expected:,}. Give files that all share unchanged."
    return None
