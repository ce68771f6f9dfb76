"""The data types of reading: sources, records, documents and statistics."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

STDIN = "-"

# What a format's reader yields: the line, the text (None or empty if the record has none) and the fields.
Record = tuple[int, str | bytes | None, Mapping[str, Any]]


@dataclass(frozen=True)
class Span:
    """The records of a file that start in a range of its bytes."""

    start: int
    end: int
    file_size: int
    format: str  # jsonl, parquet or text
    key: str | None = None  # in JSON Lines, the field with the first record's text
    lines_before: int | None = None  # for messages; if None, they are counted when a record is bad
    hashed: bool = True  # False where the manifest lists the whole file


@dataclass(frozen=True)
class Source:
    """One input. It is path-like, and `expand` passes it through unchanged."""

    path: str
    name: str  # for manifests and reports: unique, and never absolute
    size: int | None  # None for a pipe, a member of an archive or an object in memory
    named: bool = True  # False if a folder or a glob led to it
    span: Span | None = None  # if only a part is to be read; `size` is then the part's
    data: Any = field(default=None, compare=False, repr=False)  # a dataset, or any iterable of texts
    stamp: str | None = field(default=None, compare=False, repr=False)  # of the file as it was listed
    text_fields: tuple[str, ...] = field(default=(), compare=False, repr=False)  # as a manifest names them

    @property
    def is_read_once(self) -> bool:
        return self.size is None and (self.data is None or isinstance(self.data, Iterator))

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        if self.data is not None:
            return self.name.strip("<>")
        return "standard input" if self.path == STDIN else self.path


class WrittenNumber(float):
    """A JSON number that keeps its spelling, such as 1e400 or 0.10, so that it is written back unchanged."""

    __slots__ = ("written",)

    def __init__(self, written: str) -> None:
        self.written = written

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return WrittenNumber, (self.written,)


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    source: str  # the input's name in the manifest
    line: int  # where the record starts, from 1; the row in Parquet, the position among Python texts
    fields: Mapping[str, Any]  # the whole record as it was read; empty for bare text
    text_fields: tuple[str, ...] = ()  # the paths that lead to `text` in `fields`, if it is there


@dataclass
class ReadStats:
    documents: int = 0
    bytes: int = 0  # of the documents' text, as UTF-8
    empty: int = 0  # records and files without text
    skipped: int = 0  # bad records passed over
    surrogates: int = 0  # lone surrogates that became U+FFFD
    empty_turns: int = 0  # items under a `*` that hold no text, such as a chat's tool calls
    text_fields: tuple[str, ...] = field(default=(), compare=False)  # where the text was found, sorted

    @property
    def numbers(self) -> dict[str, int]:
        return {name: value for name, value in asdict(self).items() if name != "text_fields"}

    def __add__(self, other: "ReadStats") -> "ReadStats":
        sums: dict[str, Any] = {name: value + getattr(other, name) for name, value in self.numbers.items()}
        return ReadStats(**sums, text_fields=tuple(sorted({*self.text_fields, *other.text_fields})))

    def to_json(self) -> dict[str, Any]:
        return {**self.numbers, "text_fields": list(self.text_fields)}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> "ReadStats":
        numbers: dict[str, Any] = {name: int(values.get(name, 0)) for name in cls().numbers}
        return cls(**numbers, text_fields=tuple(values.get("text_fields", ())))
