"""Checkpoints of a pass: the partial sums over each group of files, so that a later run need not read them.

Each accumulator's sums lie in `counted-*` files of their own, so a run reuses those that it shares with an
earlier one. A group's `read-*` record is written after them, and holds their checksums.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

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
from fewtok.runtime.threads import batched

_FILE_BYTES = 64 << 20  # partial sums share a file until it holds so much


@dataclass(frozen=True)
class _Group:
    stats: ReadStats
    inputs: Sequence[Mapping[str, Any]]
    partials: Callable[[int], Iterable[Any]]  # of the accumulator of that number
    checksums: Mapping[str, list[int]]  # of each saved accumulator's files, by `_name`


class SavedGroups:
    def __init__(
        self, folder: Folder, corpus: Corpus, how: Pass, accumulators: Sequence[Accumulator]
    ) -> None:
        self._folder, self._options, self._how, self._accumulators = folder, corpus.options, how, accumulators
        self._names = [*map(_name, accumulators)]
        reading = [type(corpus).__name__, corpus.options.to_json(), sorted(how.specials)]
        shared = [_name(each) for each in accumulators if each.changes_batches]
        self._key = [how.title, reading, how.holdout, how.group_field, shared]
        files = [source for source in corpus.sources if source.size is not None]
        self._stamps = {source: _stamp(source) for source in files}  # taken before any is read
        self._groups: dict[tuple[str, ...], _Group] = {}  # by the stamps of their files

    def resume(self) -> list[Source]:
        """Take up the groups that serve this pass, and list the files that are in none.

        A group is removed only if it is damaged, or if one of its files has changed or is no longer given.
        """
        waiting = {stamp: source for source, stamp in self._stamps.items()}
        current, kept = set(waiting), set[Path]()

        def take(path: Path, saved: Saved) -> None:
            stamps, is_earlier = saved.value("files", list), not saved.holds("checksums")
            if not current.issuperset(stamps):
                return
            if set(stamps) <= waiting.keys() and (
                group := self._load_earlier(path, saved) if is_earlier else self._load(path, saved)
            ):
                self._groups[(*stamps,)] = group
                for stamp in stamps:
                    del waiting[stamp]
            if is_earlier:  # its record does not name its files
                kept.update(part for part in self._folder.files("counted") if part.suffix == ".counts")
            else:
                for name, checksums in _checksums(saved).items():
                    kept.update(self._part(path, name, part) for part in range(len(checksums)))
            kept.add(path)

        for path in self._folder.files("read"):
            self._folder.load(path, partial(take, path))
        self._folder.prune({*self._folder.files("read"), *self._folder.files("counted")} - kept)
        if done := len(self._stamps) - len(waiting):
            progress.note(f"Resuming with the counts of {done:,} of {len(self._stamps):,} files")
        return list(waiting.values())

    def incomplete(self) -> Iterator[tuple[list[Source], list[int]]]:
        """The files of each group that lacks some sums, and the numbers of the accumulators to run."""
        sources = {stamp: source for source, stamp in self._stamps.items()}
        shared = {number for number, each in enumerate(self._accumulators) if each.changes_batches}
        for stamps, group in [*self._groups.items()]:
            if lacking := {number for number, name in enumerate(self._names) if name not in group.checksums}:
                yield [sources[stamp] for stamp in stamps], sorted(shared | lacking)

    def save(self, group: Corpus, sums: Mapping[int, Accumulator]) -> None:
        """Add these sums, by their accumulators' numbers, to those that the group has."""
        stamps = tuple(self._stamps[source] for source in group.sources)
        path = self._folder.path("read", [self._key, stamps])
        checksums = dict(self._groups[stamps].checksums) if stamps in self._groups else {}
        for index, accumulator in sums.items():
            if (name := self._names[index]) in checksums:
                continue
            checksums[name], records = [], map(array_records.to_bytes, accumulator.partials())
            for number, batch in enumerate(batched(records, len, max_size=_FILE_BYTES)):
                part, data = self._part(path, name, number), np.frombuffer(b"".join(batch), np.uint8)
                self._folder.save(part, {"sizes": [*map(len, batch)]}, [("partials", data)])
                checksums[name].append(crc32(part.read_bytes()))
        values = {"files": stamps, "stats": group.stats.to_json(), "inputs": group.manifest()}
        self._folder.save(path, values | {"checksums": checksums})
        self._groups[stamps] = self._group(path, Saved(path))

    def merge_into(self, accumulators: Sequence[Accumulator]) -> tuple[ReadStats, list[Mapping[str, Any]]]:
        """All the groups, in reading order. Returns what their files held, and the files' manifest."""
        places = {stamp: place for place, stamp in enumerate(self._stamps.values())}
        for stamps in sorted(self._groups, key=lambda stamps: places[stamps[0]]):
            for number, accumulator in enumerate(accumulators):
                accumulator.merge(self._groups[stamps].partials(number))
        stats = sum((group.stats for group in self._groups.values()), ReadStats())
        return stats, [entry for group in self._groups.values() for entry in group.inputs]

    def _load(self, path: Path, saved: Saved) -> _Group | None:
        """None for a group of another pass. A damaged part is found now, while there is time to redo it."""
        if path != self._folder.path("read", [self._key, saved.value("files", list)]):
            return None
        group = self._group(path, saved)
        for name in self._names:
            for number, checksum in enumerate(group.checksums.get(name, ())):
                part = self._part(path, name, number)
                if not part.is_file() or crc32(part.read_bytes()) != checksum:
                    raise ValueError(f"{part} does not hold its counts")
        return group

    def _group(self, path: Path, saved: Saved) -> _Group:
        checksums = _checksums(saved)

        def partials(number: int) -> Iterator[Any]:
            name, kind = self._names[number], self._accumulators[number].partial_type
            for file in (self._part(path, name, part) for part in range(len(checksums[name]))):
                try:
                    part = Saved(file)
                    data, ends = part.array("partials", np.uint8), np.cumsum(part.value("sizes", list))
                    for record in np.split(data, ends[:-1]):
                        yield array_records.from_bytes(record.tobytes(), kind)
                except (ValueError, KeyError) as error:
                    raise InputError(f"{file} does not hold its counts. Delete it, and run again.") from error

        inputs = convert(saved.value("inputs", list), list[dict[str, Any]])
        return _Group(ReadStats.from_json(saved.value("stats", dict)), inputs, partials, checksums)

    def _part(self, record: Path, name: str, number: int) -> Path:
        return self._folder.path("counted", [record.name, name, number])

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

        return _Group(stats, inputs, partials, {name: [] for name in self._names})


def _name(accumulator: Accumulator) -> str:
    settings = json.dumps([type(accumulator).__name__, accumulator.key()], sort_keys=True, default=str)
    return hashlib.sha256(settings.encode()).hexdigest()


def _checksums(saved: Saved) -> dict[str, list[int]]:
    return convert(saved.value("checksums", dict), dict[str, list[int]])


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
