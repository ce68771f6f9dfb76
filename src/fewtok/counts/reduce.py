"""The one pass over a corpus: it feeds accumulators, on threads or a Dask cluster, and keeps checkpoints."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import call
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtok.corpus import Corpus, ReadStats, Source
from fewtok.corpus.corpus import BATCH_BYTES, check_named_fields
from fewtok.corpus.distributed import DistributedCorpus, Part
from fewtok.counts.accumulator import Accumulator, Batch, Job, Pass, Totals
from fewtok.counts.checkpoints import SavedGroups
from fewtok.counts.counts import sorted_inputs
from fewtok.runtime import progress
from fewtok.runtime.checkpoints import Folder
from fewtok.runtime.errors import warn
from fewtok.runtime.threads import Workers, thread_count

if TYPE_CHECKING:
    from fewtok.runtime.cluster.client import Cluster, StopCheck

MIN_GROUP_BYTES = 256 << 20  # on disk, between two checkpoints; on a cluster, for each of its threads
_MAX_GROWTH = 4  # from one group to the next

Factories = Sequence[Callable[[], Accumulator]]
Partials = list[list[Any]]  # of each accumulator


@dataclass(frozen=True)
class Runner:
    """Where a command's work runs, and where it keeps what is finished."""

    threads: int | None = None
    cluster: "Cluster | None" = None
    checkpoints: Folder | None = None

    def warn_of_cluster(self, what: str) -> None:
        """Say, before it takes hours, that a pass stays here."""
        if self.cluster:
            warn(f"This machine, and not the cluster, reads {what}.")

    def warn_of_checkpoints(self, what: str) -> None:
        if self.checkpoints:
            warn(f"--checkpoints saves only the solves here: each run reads {what} from the start.")


@dataclass(frozen=True)
class Summary:
    """What a pass read."""

    stats: ReadStats  # its documents and bytes leave out the held-out share
    inputs: Sequence[Mapping[str, Any]]  # as `Corpus.manifest` lists them
    specials: Mapping[str, int]  # how often each one's spelling was taken out


def reduce(corpus: Corpus, how: Pass, accumulators: Sequence[Accumulator], runner: Runner) -> Summary:
    """Read the corpus once into all the accumulators. The result is the same wherever it runs."""
    accumulators = [totals := Totals(), *accumulators]
    if how.numbered:
        runner.warn_of_checkpoints("a corpus that is sampled by position")
    if runner.checkpoints and not how.numbered and any(s.size is not None for s in corpus.sources):
        stats, inputs = _reduce_in_groups(corpus, how, accumulators, runner, runner.checkpoints)
    else:
        _reduce_anywhere(corpus, how, accumulators, runner)
        stats, inputs = corpus.stats, corpus.manifest()
    sums = totals.sums
    if how.holdout:
        progress.note(f"{sums.held_out:,} of the {stats.documents:,} documents are held out")
    stats = replace(stats, documents=sums.documents, bytes=sums.bytes)
    return Summary(stats, sorted_inputs(inputs), sums.specials)


def feed(
    batches: Iterable[Batch],
    accumulators: Sequence[Accumulator],
    threads: int | None,
    large: float = math.inf,
) -> None:
    """Give each batch to the accumulators in their order, and run their jobs on threads.

    A batch of more than `large` bytes is finished before the next is read.
    """
    waiting, is_read = iter(batches), False

    def jobs_through_a_large_batch() -> Iterator[Job]:
        nonlocal is_read
        for batch in waiting:
            for each in accumulators:
                yield from each.add(batch) or ()
            if len(batch.texts.values) > large:
                return
        is_read = True

    with Workers(threads) as workers:
        while not is_read:
            for _ in workers.stream(call, jobs_through_a_large_batch()):
                pass


def _reduce_anywhere(corpus: Corpus, how: Pass, accumulators: Sequence[Accumulator], runner: Runner) -> None:
    if runner.cluster and corpus.size:
        _reduce_on_cluster(DistributedCorpus(runner.cluster, corpus), how, accumulators)
        return
    if corpus.size is None:
        runner.warn_of_cluster("a corpus that includes a pipe, a dataset or `texts`")

    def reported() -> Iterator[Batch]:
        for batch in how.batches(corpus):
            yield batch
            task.update(corpus.position, how.status(corpus.stats))

    large = math.inf
    if corpus.options.memory_bytes is not None:  # the threads together hold about one record at the limit
        large = max(corpus.options.max_record_bytes // thread_count(runner.threads), 2 * BATCH_BYTES)
    with progress.task(how.title, corpus.size) as task:
        feed(reported(), accumulators, runner.threads, large)


def _reduce_on_cluster(parts: DistributedCorpus, how: Pass, accumulators: Sequence[Accumulator]) -> None:
    if how.numbered:  # a first pass finds how many documents come before each part
        parts.fold("Numbering", partial(_reduce_part, how, []), partial(_merge_parts, []), how.status)
    factories = [each.factory(threads=1) for each in accumulators]  # Dask has a task for each thread
    work, merge = partial(_reduce_part, how, factories), partial(_merge_parts, factories)
    for each, partials in zip(accumulators, parts.fold(how.title, work, merge, how.status), strict=True):
        each.merge(partials)


def _reduce_part(
    how: Pass, factories: Factories, corpus: Corpus, part: Part, stop_if_cancelled: "StopCheck"
) -> Partials:
    accumulators = [make() for make in factories]
    for batch in how.batches(corpus, part.documents_before):
        stop_if_cancelled()
        feed([batch], accumulators, 1)
    return [list(each.partials()) for each in accumulators]


def _merge_parts(factories: Factories, parts: list[Partials]) -> Partials:
    accumulators = [make() for make in factories]
    for part in parts:
        for each, partials in zip(accumulators, part, strict=True):
            each.merge(partials)
    return [list(each.partials()) for each in accumulators]


def _reduce_in_groups(
    corpus: Corpus, how: Pass, accumulators: Sequence[Accumulator], runner: Runner, folder: Folder
) -> tuple[ReadStats, Sequence[Mapping[str, Any]]]:
    """Save the sums of a group of files at a time, and merge them all. Pipes are read on every run."""
    saved = SavedGroups(folder, corpus, how, accumulators)
    waiting: list[Source] = saved.resume()

    def read(files: list[Source], numbers: Iterable[int]) -> float:
        """Returns the seconds that the reading took."""
        sums = {number: accumulators[number].factory()() for number in numbers}
        group, started = corpus.part(files), time.monotonic()
        _reduce_anywhere(group, how, [*sums.values()], runner)
        seconds = max(time.monotonic() - started, 1e-6)
        with folder.saving():
            saved.save(group, sums)
        return seconds

    for files, numbers in saved.incomplete():
        progress.note(f"Reading {len(files):,} files again, for what their saved counts lack")
        read(files, numbers)
    wanted = least = float(MIN_GROUP_BYTES * (runner.cluster.count if runner.cluster else 1))
    while waiting:
        sizes = np.cumsum([source.size or 0 for source in waiting])
        taken = min(int(np.searchsorted(sizes, wanted)) + 1, len(waiting))
        progress.note(f"{how.title} {taken:,} of the {len(waiting):,} files that are left")
        seconds, waiting = read(waiting[:taken], range(len(accumulators))), waiting[taken:]
        wanted = max(least, sizes[taken - 1] * min(folder.interval / seconds, _MAX_GROWTH))
    with progress.task("Adding up the saved counts"):
        stats, inputs = saved.merge_into(accumulators)
    rest = corpus.part([source for source in corpus.sources if source.size is None], with_texts=True)
    if rest.size is None:
        _reduce_anywhere(rest, how, accumulators, runner)
        stats, inputs = stats + rest.stats, [*inputs, *rest.manifest()]
    check_named_fields(corpus.options, stats)
    return stats, inputs
