"""A stream of documents from files and Python objects."""

import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

from fewtok.corpus import file_reader, formats, in_memory, spans, streams
from fewtok.corpus.documents import Document, ReadStats, Source
from fewtok.corpus.encodings import replace_surrogates, to_utf8
from fewtok.corpus.file_selection import is_page
from fewtok.corpus.messages import NoTextField, warn_left_out
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.reader_context import Item, Reading, Record
from fewtok.corpus.sources import expand, source_of_texts
from fewtok.corpus.streams import RawFile, suffix_of
from fewtok.options import Inputs
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.imports import require

if TYPE_CHECKING:
    from fewtok.corpus.record_batch import Sequences
    from fewtok.runtime.arrays import Ragged

BATCH_BYTES = 1 << 20
BATCH_DOCUMENTS = 1 << 16


class Corpus:
    """Documents from `inputs` (paths, globs, "-", datasets) and then from `texts`, read anew on each pass.

    A subclass may override `records` and `meet_sequences`, or `read_pass` if it reads the files itself.
    """

    def __init__(
        self,
        inputs: Inputs = (),
        *,
        texts: Iterable[Any] | None = None,
        options: ReadOptions = ReadOptions(),  # noqa: B008
    ) -> None:
        formats.check_name(options)
        self.sources = expand(inputs, screen=options.screen)
        if not options.format and any(suffix_of(source.path) == ".parquet" for source in self.sources):
            require("pyarrow", extra="parquet", purpose="Reading Parquet")  # now, not hours into the corpus
        self.options = options
        self.stats = ReadStats()
        self.on_read: Callable[[Reading], None] | None = None  # is shown each input, in place of warnings
        self.is_part = False  # of a corpus whose other parts may have the named fields that this one lacks
        self._texts = [] if texts is None else [source_of_texts(texts)]
        self.paths = {source.path for source in self.sources}  # of all that the job reads
        self._entries: dict[Source, dict[str, Any] | None] = {}  # None for a file that was left out
        self._spent: set[Source] = set()
        self._finished_bytes = 0
        self._open: RawFile | None = None
        self._reading: Reading | None = None

    @property
    def size(self) -> int | None:
        """Bytes on disk in all, if that is known."""
        sizes = [source.size for source in self.sources if source.size is not None]
        return sum(sizes) if len(sizes) == len(self.sources) and not self._texts else None

    @property
    def position(self) -> int:
        """Bytes on disk that this pass has read."""
        return self._finished_bytes + (self._open.position if self._open else 0)

    def documents(self) -> Iterator[Document]:
        for item in self.read_pass(wants_fields=True):
            assert isinstance(item, tuple)
            data, source, (line, text, fields) = item
            paths = self._reading.paths if self._reading and fields else ()
            text = text if isinstance(text, str) else data.decode(errors="replace")
            yield Document(text, source, line, fields, paths)

    def batches(self) -> Iterator["Ragged"]:
        """The documents' bytes, about a megabyte at a time, one row per document."""
        from fewtok.runtime.arrays import Ragged

        rows: list[bytes] = []
        size = 0
        for item in self.read_pass(wants_fields=False, wants_blocks=True):
            if not isinstance(item, tuple):
                yield from [Ragged.of_bytes(rows), item.bases] if rows else [item.bases]
                rows, size = [], 0
                continue
            rows.append(data := item[0])
            size += len(data)
            if size >= BATCH_BYTES or len(rows) >= BATCH_DOCUMENTS:
                yield Ragged.of_bytes(rows)
                rows, size = [], 0
        if rows:
            yield Ragged.of_bytes(rows)

    def manifest(self) -> list[dict[str, Any]]:
        """The name, size and SHA-256 of each input as stored. It costs a pass if none has finished."""
        if len(self._entries) < len(self.sources) + len(self._texts):
            for _ in self.read_pass(wants_fields=False, wants_blocks=True):
                pass
        return sorted((dict(entry) for entry in self._entries.values() if entry), key=lambda e: e["name"])

    def part(self, sources: Iterable[Source], *, with_texts: bool = False) -> Self:
        """A corpus of some of these inputs."""
        part = type(self)(list(sources), options=self.options)
        part.is_part, part.paths, part._spent = True, self.paths, self._spent
        part._texts = self._texts if with_texts else []
        return part

    @property
    def read_once(self) -> list[Source]:
        """The pipes and iterators among the inputs."""
        return [source for source in (*self.sources, *self._texts) if source.is_read_once]

    def adopt(self, entries: Iterable[dict[str, Any]], stats: ReadStats, first_fault: str) -> None:
        """Take the manifest and statistics from a pass by workers. Inputs without an entry were left out."""
        by_name = {entry["name"]: entry for entry in entries}
        self._entries = {source: by_name.get(to_utf8(source.name).decode()) for source in self.sources}
        self.stats = stats
        self._warn(first_fault)

    def read_pass(
        self, *, wants_fields: bool, wants_blocks: bool = False
    ) -> "Iterator[tuple[bytes, str, Record] | Sequences]":
        """Each document's bytes, input and record, or blocks of them if those are wanted. Keeps `stats`."""
        self.stats = stats = ReadStats()
        self._finished_bytes, self._open = 0, None
        first_fault = ""
        wants_texts = wants_blocks and not wants_fields and type(self) is Corpus  # subclasses check each
        unchecked = math.inf if self.options.memory_bytes is None else self.options.max_piece_bytes
        for source in [*self.sources, *self._texts]:
            self._reading = reading = Reading(
                source,
                self.options,
                wants_fields=wants_fields,
                wants_blocks=wants_blocks,
                wants_texts=wants_texts,
            )
            for record in self.records(reading):
                if not isinstance(record, tuple):
                    block = record.keep(record.bases.lengths > 0)
                    for row in (block.bases.lengths > unchecked).nonzero()[0].tolist():
                        reading.check_memory(int(block.lines[row]), block.bases[row].tobytes())
                    stats.empty += len(record) - len(block)
                    stats.documents += len(block)
                    stats.bytes += len(block.bases.values)
                    yield from [block] if len(block) else []
                    continue
                text = record[1]
                if not text:
                    stats.empty += 1
                    continue
                try:
                    data = text.encode() if isinstance(text, str) else text
                except UnicodeEncodeError:
                    text, lone = replace_surrogates(str(text))
                    data, record = text.encode(), (record[0], text, record[2])
                    stats.surrogates += lone
                if len(data) > unchecked:
                    reading.check_memory(record[0], data)
                stats.documents += 1
                stats.bytes += len(data)
                yield data, reading.source.name, record
            reading.check_text_field()
            stats.skipped += reading.skipped
            stats.empty_turns += reading.empty_turns
            stats.text_fields = tuple(sorted({*stats.text_fields, *map(str, reading.met_paths)}))
            first_fault = first_fault or reading.first_fault
            if self.on_read:
                self.on_read(reading)
        if not self.on_read:
            self._warn(first_fault)

    def _warn(self, first_fault: str) -> None:
        stats = self.stats
        binary = [source.path for source, entry in self._entries.items() if entry is None]
        pages = [path for path in binary if is_page(PurePath(path))]
        warn_left_out(pages, "report or binary", "Name a report as an input to read it.")
        warn_left_out(sorted({*binary} - {*pages}), "binary", "Convert one to text to read it.")
        if stats.skipped:
            noun = "record" if stats.skipped == 1 else "records"
            warn(f"Skipped {stats.skipped:,} bad {noun}. The first: {first_fault}")
        if not self.is_part:
            check_named_fields(self.options, stats)

    def records(self, reading: Reading) -> Iterator[Item]:
        """The records of one input, which is not open yet."""
        if reading.source.data is not None:
            return self._object_records(reading)
        return self._span_records(reading) if reading.source.span else self._file_records(reading)

    def _span_records(self, reading: Reading) -> Iterator[Item]:
        self._open, records = spans.open_span(reading)
        yield from records
        self._finish(reading, self._open)

    def _file_records(self, reading: Reading) -> Iterator[Item]:
        source = reading.source
        if source.is_read_once:
            self.spend(source, "Save it to a file, and give that.")
        self._open = raw = reading.open()
        if (yield from file_reader.read_file(reading, raw, self.meet_sequences, self.paths)):
            self._finish(reading, raw)
        else:
            self._entries[source] = None
            self._finished_bytes, self._open = self._finished_bytes + (source.size or 0), None

    def _finish(self, reading: Reading, raw: RawFile) -> None:
        for _ in reading.stream:  # the hash and the archive's own check cover what a reader did not need
            pass
        self._add_entry(raw.source, raw.position, raw.digest.hexdigest())
        self._finished_bytes, self._open = self.position, None

    def _object_records(self, reading: Reading) -> Iterator[Item]:
        source, texts = reading.source, in_memory.TextDigest()
        if source.is_read_once:
            self.spend(source, "Pass a list, or an object whose __iter__ starts afresh.")
        reading.unit = "item"
        yield from texts.passing(in_memory.read(reading, source.data))
        self._add_entry(source, texts.size, texts.digest.hexdigest())

    def _add_entry(self, source: Source, size: int, sha256: str) -> None:
        """Add an input to the manifest, or check it against an earlier pass. Texts may change their order."""
        if (first := self._entries.get(source)) and (
            first["size"] != size or (source.data is None and first["sha256"] != sha256)
        ):
            raise streams.changed(source)
        self._entries[source] = manifest_entry(source, size, sha256)

    def meet_sequences(self, source: Source, are_most: bool) -> None:
        """Refuse or warn of DNA in a pipe or an archive, into which domain detection does not look."""
        if source.size is not None or self.options.format is not None:
            return
        if are_most and self.options.domain_is_guessed:
            raise InputError(
                f"{source} holds sequences. To read them as DNA give --domain dna, "
                "and as bytes --domain text."
            )
        warn(f"{source} holds sequences. To train on them as DNA, give --domain dna or --format.")

    def spend(self, source: Source, remedy: str) -> None:
        """Mark a pipe or an iterator as read, and refuse a second reading."""
        if source in self._spent:
            raise InputError(f"{source} can be read only once, and this job reads it again. {remedy}")
        self._spent.add(source)


def check_named_fields(options: ReadOptions, stats: ReadStats) -> None:
    """Refuse a `--text-field` that no record has. A single record may lack some of several."""
    absent = [path for path in options.text_fields if path not in stats.text_fields]
    if absent and stats.text_fields:
        flag = options.remedies.text_field
        raise NoTextField(f"No record has the field {absent[0]!r}. Mend its name in {flag}, or leave it out.")


def manifest_entry(source: Source, size: int, sha256: str) -> dict[str, Any]:
    return {"name": to_utf8(source.name).decode(), "size": size, "sha256": sha256}
