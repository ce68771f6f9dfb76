"""From files, texts and other counts files to counts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fewtok.corpus import Corpus, Inputs, ReadOptions, ReadStats, Source, expand
from fewtok.corpus.distributed import Part, SharedCorpus
from fewtok.counts.adding import add_up
from fewtok.counts.checkpoints import count_in_groups
from fewtok.counts.file import split_of
from fewtok.counts.holdout import WHOLE, Sides
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.specials import NO_SPECIALS, SpecialSpellings, warn_if_counted
from fewtok.counts.table import Counts, rule_difference
from fewtok.counts.tally import Tally
from fewtok.counts.trimming import SpilledTables, commonest, trimmed
from fewtok.runtime import array_files, checkpoints, cluster, progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

SECTION_BYTES = 1 << 21  # a longer batch is shared among threads
_BYTE = np.dtype(np.uint8)
_PEAK_PER_BYTE = 8  # of a table, which grows up to fourfold and is then copied to be spilled


class TextInputs:
    """Documents, and counts files to add to them. The first counts file gives the split rule."""

    def __init__(
        self,
        inputs: Inputs = (),
        texts: Iterable[str | bytes] | None = None,
        reading: ReadOptions = ReadOptions(),  # noqa: B008
        split: SplitRule | str | None = None,
        digits: int | str | None = None,
        specials: Sequence[str] = (),
    ) -> None:
        self._specials = specials
        sources = expand(inputs)
        stored = dict.fromkeys(filter(array_files.is_stored, sources))
        self._stored, self._texts = list(stored), texts
        self._corpus = Corpus([each for each in sources if each not in stored], texts=texts, options=reading)
        self.split = self._saved_split(split, digits) if stored else SplitRule.of(split, digits)

    def count(
        self, threads: int | None = None, limit: MemoryLimit | None = None, sides: Sides = WHOLE
    ) -> Counts:
        if not self._stored:
            return self._count_documents(threads, limit, sides)
        if sides.share:
            raise InputError(
                f"{self._stored[0]} holds counts, not documents, so no share of it can be held out. "
                "Give the corpus itself."
            )
        counts = load_all(self._stored, threads, limit)
        warn_if_counted(counts, self._specials)
        if self._corpus.sources or self._texts is not None:
            counts = add_up([counts, self._count_documents(threads, limit, sides)], limit, threads)
        return noting_repeats(counts)

    def _saved_split(self, split: SplitRule | str | None, digits: int | str | None) -> SplitRule | None:
        first = self._stored[0]
        saved = split_of(first.path)
        if saved is None and (self._corpus.sources or self._texts is not None):
            raise InputError(
                f"{first} has no split rule for text, so no text can be added to it. Give it alone."
            )
        check_split(saved, split, digits, first)
        return saved

    def _count_documents(self, threads: int | None, limit: MemoryLimit | None, sides: Sides) -> Counts:
        rule, specials = SplitRule.of(self.split), SpecialSpellings(self._specials)
        if sides.share or sides.on_kept:
            warn_read_here("text that is held out in part" if sides.share else "text that --report quotes")
            return count_here(self._corpus, rule, specials, threads, limit, sides)
        count = partial(_count_anywhere, rule, specials, threads, limit)
        if folder := checkpoints.current():
            return count_in_groups(
                folder, self._corpus, self._texts, count, rule, specials.texts, limit, threads
            )
        return count(self._corpus)


def check_split(
    saved: SplitRule | None, split: SplitRule | str | None, digits: int | str | None, counts: object
) -> None:
    """Refuse flags that ask for another rule than the `counts` were made with."""
    if split is None and digits is None:
        return
    asked = SplitRule.of(saved if split is None else split, digits)
    # A name asks for the rule in whichever version of Unicode it was saved with.
    if asked != saved and not (isinstance(split, str) and str(asked) == str(saved)):
        flags = " and ".join(flag for flag, value in (("--split", split), ("--digits", digits)) if value)
        raise InputError(
            f"{counts} does not match {flags}: {rule_difference(saved, asked)}. "
            f"Leave {flags} out, or count again."
        )


def warn_read_here(what: str) -> None:
    """Say, before it takes hours, that neither a cluster nor checkpoints serve this pass."""
    cluster.warn_unused(what)
    checkpoints.warn_unused(what)


def _count_anywhere(
    rule: SplitRule,
    specials: SpecialSpellings,
    threads: int | None,
    limit: MemoryLimit | None,
    corpus: Corpus,
) -> Counts:
    if not (shared := SharedCorpus.of(corpus)):
        return count_here(corpus, rule, specials, threads, limit)
    counts = shared.fold("Counting", partial(_count_part, rule, specials), partial(Counts.merge, threads=1))
    with Workers(threads) as workers:
        counts = trimmed(counts, limit, workers) if limit else counts
    return replace(counts, stats=corpus.stats, inputs=tuple(corpus.manifest()))


def _count_part(rule: SplitRule, specials: SpecialSpellings, corpus: Corpus, part: Part) -> Counts:
    return count_batches(
        corpus.batches(), rule, Workers(1), None, specials
    )  # Dask has a task for each thread


def count_here(
    corpus: Corpus,
    rule: SplitRule,
    specials: SpecialSpellings,
    threads: int | None,
    limit: MemoryLimit | None,
    sides: Sides = WHOLE,
) -> Counts:
    """One pass on this machine."""
    with progress.task("Counting", corpus.size) as task, Workers(threads) as workers:
        counts = count_batches(sides.kept(_reported(corpus, task)), rule, workers, limit, specials)
        task.status = f"{_amount(counts.stats)}, {len(counts):,} distinct pieces"
        if sides.share:
            task.status += f"; {corpus.stats.documents - counts.stats.documents:,} documents are held out"
    return described(counts, corpus)


def described(counts: Counts, corpus: Corpus) -> Counts:
    """With the inputs and the faults of the corpus, of which they may hold only some documents."""
    stats = replace(corpus.stats, documents=counts.stats.documents, bytes=counts.stats.bytes)
    return replace(counts, stats=stats, inputs=tuple(corpus.manifest()))


def count_batches(
    batches: Iterable[Ragged],
    split: SplitRule | str,
    workers: Workers,
    limit: MemoryLimit | None = None,
    specials: SpecialSpellings = NO_SPECIALS,
) -> Counts:
    """Count batches of bytes with one row per document."""
    rule = SplitRule.of(split)
    stats, found = ReadStats(), Counter[str]()
    idle = [Tally() for _ in range(workers.count)]
    spilled = SpilledTables(_BYTE)

    def sections() -> Iterator[Ragged]:
        for batch in batches:
            stats.documents += len(batch)
            stats.bytes += int(batch.offsets[-1])
            runs = specials.remove(batch)
            found.update(runs.found)
            yield from _sections(runs.rows, rule)

    def add(section: Ragged) -> None:
        tally = idle.pop()  # the one used last, so that a thread with little to do starts no table
        try:
            tally.add(rule.cut(section)[0])
            if limit and tally.size * _PEAK_PER_BYTE * workers.count > limit.memory:
                table, tally = tally.contents(), Tally()
                spilled.add(table)
        finally:
            idle.append(tally)

    for _ in workers.stream(add, sections()):
        pass
    tables = workers.map(lambda _: idle.pop().contents(), range(workers.count))
    if limit and spilled.used:
        workers.map(lambda _: spilled.add(tables.pop()), range(workers.count))
        pieces, counts, left_out = commonest(spilled, _BYTE, limit, workers)
        return Counts(pieces, counts, split=rule, stats=stats, left_out=left_out, specials=found)
    counted = Counts(*sum_sorted(tables, _BYTE, workers), split=rule, stats=stats, specials=found)
    return trimmed(counted, limit, workers) if limit else counted


def _sections(batch: Ragged, rule: SplitRule) -> Iterator[Ragged]:
    """The batch in parts, cut at seams, so that one huge document needs no huge scratch space."""
    size = int(batch.offsets[-1])
    if size <= SECTION_BYTES:
        yield batch
        return
    seams = rule.seams(np.ascontiguousarray(batch.values[:size]).data, SECTION_BYTES // 2)
    for start, end in pairwise([0, *seams, size]):
        inside = batch.offsets[slice(*np.searchsorted(batch.offsets, [start, end]))]
        yield Ragged(batch.values[start:end], np.concatenate([[start], inside, [end]]) - start)


def load_all(sources: list[Source], threads: int | None, limit: MemoryLimit | None = None) -> Counts:
    """The sum of counts files, which are read one at a time."""

    def parts() -> Iterator[Counts]:
        for done, source in enumerate(sources, 1):
            part = Counts.load(source.path)
            if done == 1:
                first = Counts.from_mapping({}, part.alphabet_size, part.split)
            if difference := first.difference(part.split, part.alphabet_size):
                raise InputError(
                    f"{sources[0]} and {source} cannot be merged: {difference}. Count both with one --split."
                )
            yield part
            task.update(done, f"{done:,} of {len(sources):,} files")

    with progress.task("Reading counts", len(sources)) as task:
        return add_up(parts(), limit, threads)


def noting_repeats(counts: Counts) -> Counts:
    seen = set()
    for entry in counts.inputs:
        digest = str(entry.get("sha256"))
        if digest in seen and entry.get("sha256") and entry.get("size"):
            message = f"The content of {entry['name']} is counted twice. If that is not meant, give it once."
            warn(message)
            break
        seen.add(digest)
    return counts


def _reported(corpus: Corpus, task: progress.Task) -> Iterator[Ragged]:
    for batch in corpus.batches():
        yield batch
        task.update(corpus.position, _amount(corpus.stats))


def _amount(stats: ReadStats) -> str:
    return f"{stats.documents:,} documents, {stats.bytes / 1e6:,.1f} MB"
