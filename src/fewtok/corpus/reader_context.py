"""`Reading`, which a format's reader is given: an open input, with error handling and text-field lookup."""

import codecs
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

from fewtok.corpus import fields, limits, messages
from fewtok.corpus.documents import Record, Source
from fewtok.corpus.encodings import SURROGATE, guess_encoding
from fewtok.corpus.fields import folded, texts_at
from fewtok.corpus.messages import BadChat, NoTextField, Remedies
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.streams import BLOCK, RawFile, Stream, decompress
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import url_of

if TYPE_CHECKING:
    from fewtok.corpus.record_batch import Sequences

Item: TypeAlias = "Record | Sequences"  # one record, or many in flat arrays

NO_FIELDS: Mapping[str, Any] = MappingProxyType({})

_MAX_NAMES = 1000  # remembered, since each record may bring new ones
_JSON_KINDS = {dict: "an object", list: "a list", bool: "true or false", int: "a number", float: "a number"}


@dataclass
class Reading:
    """One input while it is read: its stream, its count of bad records, and the choice of its text field."""

    source: Source
    options: ReadOptions
    stream: Stream = field(default_factory=lambda: Stream(()))  # decompressed; UTF-8 if the format is text
    is_compressed: bool = False  # whether the file is compressed
    seekable: bool = False  # whether opening `source` again gives the same bytes as `stream`
    raw: RawFile | None = None  # what `stream` is made from
    wants_fields: bool = True
    wants_blocks: bool = False  # whether sequence records may come many at a time
    wants_texts: bool = False  # whether a column of strings may, too
    needs_text: bool = True  # False to take each record whatever its fields hold, with None for its text
    unit: str = "line"
    skipped: int = 0
    first_fault: str = ""
    undecodable: bool = False  # whether `text_blocks` has met bytes that are not UTF-8
    key: str | None = None  # the field that was chosen for the last record's text, or else the first named
    paths: tuple[str, ...] = ()  # lead to the last record's text in its fields; none if it is not among them
    met_paths: set[str] = field(default_factory=set)  # all that some record had
    empty_turns: int = 0
    lines_before: Callable[[], int] = int  # for a span of a file, whose own lines count from 1
    line_feeds: int = 0  # in a span, so far
    _fixed_key: str | None = field(default=None, init=False)  # `key`, if no other field can outrank it
    _lower_ranked: set[str] = field(default_factory=set, init=False)  # names that do not outrank `key`
    _advanced: int = field(default=0, init=False)  # bytes that `advance_to` has passed over
    _sizes: fields.FieldSizes | None = field(default_factory=fields.FieldSizes, init=False)

    def __post_init__(self) -> None:
        if self.source.text_fields and not self.options.text_fields:
            noted = self.source.text_fields  # if `curate` read other fields, it has not seen the messages
            are_chats = all(path.partition(".")[0] == fields.MESSAGES for path in noted)
            self.options = replace(
                self.options, text_field=noted, chats=self.options.chats if are_chats else None
            )

    def open(self, *, check_expansion_first: bool = True) -> RawFile:
        """Start on the source's bytes, under any compression. Returns `raw`.

        A file that expands unusually is first decompressed alone, which a look at its start can do without.
        """
        self.raw = raw = RawFile(self.source)
        stored = Stream(raw.blocks())
        self.stream = decompress(stored, raw, check_expansion_first=check_expansion_first)
        self.is_compressed = self.stream is not stored
        self.seekable = not self.is_compressed and self.source.size is not None and not url_of(self.source)
        return raw

    def start_member(self, source: Source, stream: Stream) -> None:
        """Switch to the next member of an archive. Only the counts carry over."""
        self.check_text_field()
        self.source, self.stream, self.seekable, self.raw = source, stream, False, None
        self.unit, self.undecodable = "line", False
        self.key, self._fixed_key, self._lower_ranked = None, None, set()
        self.paths, self._sizes = (), fields.FieldSizes()

    @contextmanager
    def whole_file(self) -> Iterator[tuple[BinaryIO, int]]:
        """A file to seek in and its size, for formats whose index is at the end. A pipe is copied first."""
        with ExitStack() as stack:
            if self.seekable or self.source.span:
                file = stack.enter_context(RawFile(self.source).opened())
            else:
                try:
                    file = stack.enter_context(tempfile.TemporaryFile())
                    file.writelines(self.stream)
                    file.flush()
                except OSError as error:
                    raise InputError(
                        f"Cannot copy {self.source} to the temporary folder: {error.strerror}. "
                        "Set TMPDIR to a folder with room for it."
                    ) from error
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            yield file, size

    def advance_to(self, share: float) -> None:
        """Hash this share of the stream, in step with a reader of `whole_file`, so that progress moves."""
        while self._advanced < (self.source.size or 0) * share:
            self.stream.read(BLOCK)
            self._advanced += BLOCK

    @property
    def remedies(self) -> Remedies:
        return self.options.remedies

    def error(self, line: int, problem: str, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.source}, {self.unit} {self.lines_before() + line}: {problem}.")

    def wrong_format(self, line: int, problem: str) -> InputError:
        return self.error(line, f"{problem}. Check {self.remedies.format}")

    def too_large(self, line: int, remedy: str = "Divide it") -> InputError:
        if (most := self.options.max_record_bytes) < limits.RECORD_BYTES:
            problem = f"a record is larger than {most:,} bytes, 1/{self.options.memory_per_byte} of --memory"
            return self.error(line, f"{problem}. {remedy}, or raise --memory")
        problem = f"a record is larger than {limits.RECORD_BYTES >> 20} MiB"
        return self.error(line, f"{problem}. {remedy}, or check {self.remedies.format}")

    def too_many_values(self, line: int) -> InputError:
        most = self.options.max_record_values
        remedy = "Divide it, as into JSON Lines with a document on each line"
        remedy += ", or raise --memory" * (most < limits.RECORD_VALUES)
        return self.error(line, f"a record has more than {most:,} values. {remedy}")

    def check_memory(self, line: int, text: bytes) -> None:
        """Refuse a document that, or one of whose pieces, is too long for --memory."""
        options = self.options
        if len(text) > options.max_record_bytes:
            raise self.too_large(line)
        if options.long_piece and (length := options.long_piece(text, options.max_piece_bytes)):
            raise self.error(
                line,
                f"the text has a piece of {length:,} bytes, such as a run of one character, which is over "
                f"1/{limits.MEMORY_PER_PIECE_BYTE} of --memory. Shorten it, or raise --memory",
            )

    def reject(self, line: int, problem: str, kind: type[InputError] = InputError) -> None:
        """Raise for a bad record, or count it under `--on-error skip`. `problem` ends with its remedy."""
        if self.options.on_error == "stop":
            raise self.error(line, self.remedies.or_skip(problem), kind)
        self.skipped += 1
        self.first_fault = self.first_fault or str(self.error(line, problem))

    def reject_encoding(self, line: int, sample: bytes) -> None:
        guess = None if self.first_fault or self.options.encoding else guess_encoding(sample)
        expected = "UTF-8" if self.options.encoding in (None, "auto") else self.options.encoding
        self.reject(line, f"the text is not valid {expected}. {self.remedies.for_encoding(guess)}")

    def decodes(self, line: int, text: str) -> bool:
        """Whether a part of `text_blocks` was valid UTF-8; if not, it is rejected."""
        if self.undecodable and SURROGATE.search(text):
            self.reject_encoding(line, text.encode("utf-8", "surrogateescape"))
            return False
        return True

    def text_blocks(self, size: int = BLOCK) -> Iterator[str]:
        """The stream as text, in blocks that depend on nothing but the text. Check records with `decodes`.

        `size` is that of the first block, in bytes.
        """
        decoder = codecs.getincrementaldecoder("utf-8")()
        while True:
            block, size = self.stream.read(size), BLOCK
            try:
                text = decoder.decode(block, final=not block)
            except UnicodeDecodeError:
                self.undecodable = True
                decoder.errors = "surrogateescape"
                text = decoder.decode(block, final=not block)
            if text:
                yield text
            if not block:
                return

    def record(self, line: int, value: Any) -> Record | None:
        """The record for a parsed value, or None if it was rejected."""
        if type(value) is dict:
            if (render := self.options.chats) and fields.MESSAGES in value and fields.is_chat(value):
                try:
                    return line, render(value), value
                except BadChat as problem:
                    self.reject(line, str(problem))
                    return None
            text = value.get(self._fixed_key)
            if type(text) is str:
                return line, text, value
            if not self.needs_text:
                return line, None, value
            if wanted := self.options.text_fields:
                return self._take(line, value, wanted)
            text = value.get(self.key)
            if type(text) is str and (self._lower_ranked.issuperset(value) or self._keeps_key(value)):
                return line, text, value
            return self._search(line, value)
        if value is None or isinstance(value, str):
            return line, value, NO_FIELDS
        self.reject(line, f"the record is {_kind(value)}, not an object or a string. Mend it")
        return None

    def single_field(self, line: int, names: list[str]) -> str:
        if len(names) > 1:
            remedy = self.remedies.wanted or f"Choose one with {self.remedies.text_field}"
            problem = f"the text could be in any of {messages.quoted_names(names)}"
            raise self.error(line, f"{problem}. {remedy}", NoTextField)
        return names[0]

    def check_names(self, columns: list[str]) -> None:
        """Refuse duplicate column names if records will be written again, since one column would be lost."""
        if self.options.verbatim and len(set(columns)) < len(columns):
            twice = messages.quoted_names([Counter(columns).most_common(1)[0][0]])
            raise InputError(f"{self.source}: two columns are named {twice}. Rename one.")

    def use_field(self, key: str) -> None:
        """Take the text from a field that was found by its name, and not given in `--text-field`."""
        self.key, self.paths = key, (key,)
        self.met_paths.add(key)

    @property
    def is_sampling(self) -> bool:
        """Whether `sample_fields` still wants records: a file's first, if no text field was named."""
        is_later_span = self.source.span and self.source.span.start
        return self._sizes is not None and not self.options.text_fields and not is_later_span

    def sample_fields(self, record: Mapping[str, Any]) -> None:
        if self._sizes and self.is_sampling:
            self._sizes.add(record, str(self.key))
            if self._sizes.records == fields.SAMPLED_RECORDS:
                self.check_text_field()

    def check_text_field(self) -> None:
        """Refuse a chosen field that looks like a label in the sampled records, and stop sampling."""
        sizes, self._sizes = self._sizes, None
        if sizes and self.options.screen and (mismatch := sizes.mismatch(str(self.key))):
            remedy = self.remedies.wanted or f"Name the right one, or both, in {self.remedies.text_field}"
            raise NoTextField(f"{self.source}: {mismatch}. {remedy}.")

    def _keeps_key(self, record: dict[str, Any]) -> bool:
        key, known = str(self.key), self._lower_ranked
        is_top_rank = folded(key) in fields.USUAL_NAMES[0]
        if not is_top_rank and any(fields.outranks(name, key) for name in record):
            return False
        if self.is_sampling:
            self.sample_fields(record)
        elif is_top_rank:
            self._fixed_key = key
        else:
            self._lower_ranked = {*record, *known} if len(known) < _MAX_NAMES else {*record}
        return True

    def _search(self, line: int, record: dict[str, Any]) -> Record | None:
        self._fixed_key, self._lower_ranked = None, set()
        if names := fields.usual_fields(record):
            key = self.single_field(line, names)
        elif self.key is None and [type(value) for value in record.values()] == [str]:
            key = next(iter(record))
        elif self.key is not None and self.key in record:
            key = self.key
        else:
            self.reject(line, fields.no_text_field(record, (), self.remedies), NoTextField)
            return None
        self.use_field(key)
        if taken := self._take(line, record, self.paths):
            self.sample_fields(record)
        return taken

    def _take(self, line: int, record: dict[str, Any], paths: tuple[str, ...]) -> Record | None:
        texts = texts_at(record, paths)
        if not texts.found and paths == self.source.text_fields and type(record.get("text")) is str:
            self._fixed_key, self.paths = None, ("text",)  # where `curate` puts bare text
            return line, record["text"], record
        self.key, self.paths = paths[0], paths
        self.met_paths.update(texts.found)
        for path in paths if len(texts.found) < len(paths) else ():
            self.single_field(line, fields.matching(record, path) or [path])
        if not texts.found:
            problem = fields.no_text_field(record, paths, self.remedies)
        elif texts.not_text:
            name, value = texts.not_text
            problem = f"{name!r} holds {_kind(value)}, not text. {fields.remedy(name, value, self.remedies)}"
        elif texts.missed:
            problem = fields.missed_turn(texts.missed, self.remedies)
        else:
            self.empty_turns += texts.empty_turns
            if len(self.options.text_fields) == 1 and all(len(place) == 1 for place in texts.by_place):
                self._fixed_key = next((str(place[0]) for place in texts.by_place), self._fixed_key)
            return line, texts.joined, record
        self.reject(line, problem, NoTextField)
        return None


def _kind(value: Any) -> str:
    return _JSON_KINDS.get(type(value), f"a {type(value).__name__}")
