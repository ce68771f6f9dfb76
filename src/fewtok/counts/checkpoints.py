"""Checkpoints of a pass: the partial sums over each group of files, so that a later run need not read them.

A group's sums lie in `counted-*` files. Its `read-*` record is written after those, and names them.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, ReadStats, Source
from fewtok.counts.accumulator import Accumulator, Pass, TextTotals
from fewtok.counts.counters import PieceCounter
from fewtok.counts.counts import Counts
from fewtok.counts.specials import may_spell
from fewtok.runtime import array_records, progress, storage
from fewtok.runtime.checkpoints import Folder, Saved
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import convert
from fewtok.runtime.storage import url_of
from fewtok.runtime.work import batched

_FILE_BYTES = 64 << 20  # partial sums share a file until it holds so much


@dataclass(frozen=True)
class _Group:
    files: list[str]  # their stamps
    stats: ReadStats
    inputs: Sequence[Mapping[str, Any]]
    partials: Callable[[int], Iterable[Any]]  # of the accumulator of that number
    paths: list[Path]


class SavedGroups:
    def __init__(
        self, folder: Folder, corpus: Corpus, how: Pass, accumulators: Sequence[Accumulator]
    ) -> None:
        self._folder, self._options, self._how, self._accumulators = folder, corpus.options, how, accumulators
        reading = [type(corpus).__name__, corpus.options.to_json(), sorted(how.specials)]
        settings = [[type(each).__name__, each.key()] for each in accumulators]
        self._key = [reading, how.holdout, how.group_field, settings]
        files = [source for source in corpus.sources if source.size is not None]
        self._stamps = {source: _stamp(source) for source in files}  # taken before any is read
        self._groups: list[_Group] = []

    def resume(self) -> list[Source]:
        """Keep the groups whose files are all unchanged, remove the outdated ones, and list what is left."""
        waiting = {stamp: source for source, stamp in self._stamps.items()}
        kept: set[str] = set()

        def take(path: Path, saved: Saved) -> None:
            stamps, is_earlier = saved.value("files", list), not saved.holds("pass")
            if not is_earlier and saved.value("pass", str) != self._how.title:  # the run's other pass
                kept.update([path.name, *chain(*saved.value("parts", list))])
            elif set(stamps) <= waiting.keys() and (
                group := self._load_earlier(path, saved) if is_earlier else self._load(path, saved)
            ):
                self._groups.append(group)
                kept.update(each.name for each in (path, *group.paths))
                for stamp in stamps:
                    del waiting[stamp]

        for path in self._folder.files("read"):
            self._folder.load(path, partial(take, path))
        files = chain(self._folder.files("read"), self._folder.files("counted"))
        self._folder.remove([path for path in files if path.name not in kept])
        if done := len(self._stamps) - len(waiting):
            progress.note(f"Resuming with the counts of {done:,} of {len(self._stamps):,} files")
        return list(waiting.values())

    def save(self, group: Corpus, sums: Sequence[Accumulator]) -> None:
        stamps, names = [self._stamps[source] for source in group.sources], []
        for number, accumulator in enumerate(sums):
            names.append(own := list[str]())
            for records in batched(
                map(array_records.to_bytes, accumulator.partials()), len, max_size=_FILE_BYTES
            ):
                own.append((path := self._part(stamps, number, len(own))).name)
                data = np.frombuffer(b"".join(records), np.uint8)
                self._folder.save(path, {"sizes": [*map(len, records)]}, [("partials", data)])
        values = {"files": stamps, "stats": group.stats.to_json(), "inputs": group.manifest()}
        path = self._folder.path("read", [self._key, stamps])
        self._folder.save(path, values | {"pass": self._how.title, "parts": names})
        self._groups.append(self._group(Saved(path)))

    def merge_into(self, accumulators: Sequence[Accumulator]) -> tuple[ReadStats, list[Mapping[str, Any]]]:
        """All the groups, in reading order. Returns what their files held, and the files' manifest."""
        places = {stamp: place for place, stamp in enumerate(self._stamps.values())}
        for group in sorted(self._groups, key=lambda group: places[group.files[0]]):
            for number, accumulator in enumerate(accumulators):
                accumulator.merge(group.partials(number))
        stats = sum((group.stats for group in self._groups), ReadStats())
        return stats, [entry for group in self._groups for entry in group.inputs]

    def _load(self, path: Path, saved: Saved) -> _Group | None:
        """None for a group of other settings. A damaged part is found now, while there is time to redo it."""
        if path != self._folder.path("read", [self._key, saved.value("files", list)]):
            return None
        group = self._group(saved)
        for number in range(len(self._accumulators)):
            for _ in group.partials(number):
                pass
        return group

    def _group(self, saved: Saved) -> _Group:
        stamps = saved.value("files", list)
        paths = [
            [self._part(stamps, number, part) for part in range(len(names))]
            for number, names in enumerate(saved.value("parts", list))
        ]

        def partials(number: int) -> Iterator[Any]:
            for path in paths[number]:
                try:
                    part = Saved(path)
                    data, ends = part.array("partials", np.uint8), np.cumsum(part.value("sizes", list))
                    for record in np.split(data, ends[:-1]):
                        yield array_records.from_bytes(
                            record.tobytes(), self._accumulators[number].partial_type
                        )
                except (ValueError, KeyError) as error:
                    raise ValueError(f"{path} does not hold its counts") from error

        inputs = convert(saved.value("inputs", list), list[dict[str, Any]])
        return _Group(
            stamps, ReadStats.from_json(saved.value("stats", dict)), inputs, partials, [*chain(*paths)]
        )

    def _part(self, stamps: list[str], accumulator: int, part: int) -> Path:
        return self._folder.path("counted", [self._key, stamps, accumulator, part])

    def _load_earlier(self, path: Path, saved: Saved) -> _Group | None:
        """A group as release 095758f saved it: plain counts files, with the specials' spellings counted."""
        _, counter, *others = self._accumulators
        if (
            others
            or self._how.holdout
            or not isinstance(counter, PieceCounter)
            or not counter.columns.are_plain
        ):
            return None
        assert counter.split
        key, stamps = [self._options.to_json(), counter.split.to_json()], saved.value("files", list)
        if path != self._folder.path("read", [key, stamps]):
            return None
        digests = saved.value("digests", list)
        paths = [
            self._folder.path("counted", [key, stamps, number], ".counts") for number in range(len(digests))
        ]
        for part, digest in zip(paths, digests, strict=True):
            if Counts.load(part).digest() != digest:
                raise ValueError(f"{part} holds other counts")
        stats, inputs = (first := Counts.peek(paths[0])).stats, first.inputs
        may_lack_turns = any(  # of chats, which that release passed over
            re.search(r"\*\..*\.", name) or ("*" in name and stats.skipped)
            for name in self._options.text_fields
        )
        if may_lack_turns or may_spell(map(Counts.load, paths), self._how.specials, counter.split):
            progress.note(f"Counting {len(stamps):,} files again, whose saved counts may not hold")
            return None

        def partials(number: int) -> Iterable[Any]:
            return (
                (Counts.load(part).table for part in paths)
                if number
                else [TextTotals(stats.documents, stats.bytes)]
            )

        return _Group(stamps, stats, inputs, partials, paths)


def _stamp(source: Source) -> str:
    """What must stay the same of a file, for its counts to hold."""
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
