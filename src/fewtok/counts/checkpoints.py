"""Counting a group of files at a time, so that a later run need not read them again.

A group's exact counts lie in counts files. A record of its inputs is written after those, and names them.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, ReadOptions, Source
from fewtok.corpus.corpus import check_named_fields
from fewtok.counts.adding import add_up
from fewtok.counts.left_out import MemoryLimit, Table
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.specials import may_spell
from fewtok.counts.table import Counts
from fewtok.runtime import cluster, progress, storage
from fewtok.runtime.checkpoints import Folder, Saved
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import url_of
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

MIN_GROUP_BYTES = 256 << 20  # on disk; on a cluster, for each of its threads
_MAX_GROWTH = 4  # from one group to the next


def count_in_groups(
    folder: Folder,
    corpus: Corpus,
    texts: Iterable[str | bytes] | None,
    count: Callable[[Corpus], Counts],
    rule: SplitRule,
    specials: list[str],
    limit: MemoryLimit | None,
    threads: int | None,
) -> Counts:
    """What `count` gives for the whole corpus. Pipes and `texts` are counted on every run."""
    files = [source for source in corpus.sources if source.size is not None]
    groups = _Groups(folder, files, corpus.options, rule, specials)
    waiting = groups.take_over()
    least = MIN_GROUP_BYTES * (shared.count if (shared := cluster.current()) else 1)
    wanted = float(least)
    while waiting:
        sizes = np.cumsum([source.size or 0 for source in waiting])
        taken = min(int(np.searchsorted(sizes, wanted)) + 1, len(waiting))
        progress.note(f"Counting {taken:,} of the {len(waiting):,} files that are left")
        group, waiting, started = waiting[:taken], waiting[taken:], time.monotonic()
        counts = count(_as_part(Corpus(group, options=corpus.options)))
        seconds = max(time.monotonic() - started, 1e-6)
        with folder.saving():
            groups.save(group, counts, limit.symbols if limit else np.inf)
        del counts
        wanted = max(least, sizes[taken - 1] * min(folder.interval / seconds, _MAX_GROWTH))
    rest = Corpus([s for s in corpus.sources if s.size is None], texts=texts, options=corpus.options)
    unsaved = [_as_part(rest)] if rest.sources or texts is not None or not files else []
    with progress.task("Adding up the saved counts"):
        whole = add_up(chain(map(count, unsaved), map(Counts.load, groups.parts)), limit, threads)
    check_named_fields(corpus.options, whole.stats)
    return whole


def _as_part(corpus: Corpus) -> Corpus:
    corpus.is_part = True
    return corpus


class _Groups:
    def __init__(
        self, folder: Folder, files: list[Source], options: ReadOptions, rule: SplitRule, specials: list[str]
    ) -> None:
        self._folder, self._options, self._rule, self._specials = folder, options, rule, specials
        self._reading = [options.to_json(), rule.to_json(), specials]
        self._stamps = {source: _stamp(source) for source in files}  # taken before any is read
        self.parts: list[Path] = []

    def take_over(self) -> list[Source]:
        """Keep the saved groups whose files are all unchanged, remove the others, and list what is left."""
        waiting = {stamp: source for source, stamp in self._stamps.items()}
        kept: set[Path] = set()

        def take(path: Path, saved: Saved) -> None:
            stamps, digests = saved.value("files", list), saved.value("digests", list)
            is_earlier = path == self._record(earlier := self._reading[:2], stamps)
            reading = earlier if is_earlier else self._reading
            if set(stamps) <= waiting.keys() and path == self._record(reading, stamps):
                parts = [self._part(reading, stamps, number) for number in range(len(digests))]
                for part, digest in zip(parts, digests, strict=True):
                    if Counts.load(part).digest() != digest:
                        raise ValueError(f"{part} holds other counts")
                if is_earlier and not self._still_hold(parts):
                    progress.note(f"Counting {len(stamps):,} files again, whose saved counts may not hold")
                    return
                self.parts += parts
                kept.update([path, *parts])
                for stamp in stamps:
                    del waiting[stamp]

        for path in self._folder.files("read"):
            self._folder.load(path, partial(take, path))
        self._folder.remove({*self._folder.files("read"), *self._folder.files("counted")} - kept)
        if done := len(self._stamps) - len(waiting):
            progress.note(f"Resuming with the counts of {done:,} of {len(self._stamps):,} files")
        return list(waiting.values())

    def save(self, group: list[Source], counts: Counts, most_symbols: float) -> None:
        stamps, digests = [self._stamps[source] for source in group], []
        for number, part in enumerate(_exact_parts(counts, most_symbols)):
            self.parts.append(self._part(self._reading, stamps, number))
            part.save(self.parts[-1], overwrite=True)
            digests.append(part.digest())
        self._folder.save(self._record(self._reading, stamps), {"files": stamps, "digests": digests})

    def _still_hold(self, parts: list[Path]) -> bool:
        """Counts that are not named after the specials hold their spellings, and may lack turns of chats."""
        skipped = Counts.load(parts[0]).stats.skipped
        if any(
            re.search(r"\*\..*\.", path) or ("*" in path and skipped) for path in self._options.text_fields
        ):
            return False
        return not may_spell(map(Counts.load, parts), self._specials, self._rule)

    def _record(self, reading: Any, stamps: list[str]) -> Path:
        return self._folder.path("read", [reading, stamps])

    def _part(self, reading: Any, stamps: list[str], number: int) -> Path:
        return self._folder.path("counted", [reading, stamps, number], ".counts")


def _exact_parts(counts: Counts, most_symbols: float) -> Iterator[Counts]:
    """Counts that each fit in memory, and that add up to the whole with nothing left out."""
    yield replace(counts, left_out=None)
    for tables in _bundles(counts.left_out.tables(), most_symbols) if counts.left_out else ():
        yield Counts(*sum_sorted(tables, counts.pieces.values.dtype, Workers(1)), split=counts.split)


def _bundles(tables: Iterator[Table], most_symbols: float) -> Iterator[list[Table]]:
    bundle: list[Table] = []
    for table in tables:
        bundle.append(table)
        if sum(len(pieces.values) for pieces, _ in bundle) >= most_symbols:
            yield bundle
            bundle = []
    yield from [bundle] if bundle else []


def _stamp(source: Source) -> str:
    if url := url_of(source.path):
        with storage.storage_errors("read", url):
            system, inner = storage.locate(url)
            changed = system.modified(inner).isoformat()
    else:
        try:
            changed = Path(source).stat().st_mtime_ns
        except OSError as error:
            raise InputError(f"Cannot read {source}: {error.strerror}. Check the path.") from error
    return ascii((source.name, source.size, changed, source.named, source.span))
