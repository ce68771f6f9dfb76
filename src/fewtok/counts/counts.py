"""Counts: the distinct pieces of a corpus and how often each occurs. Also the file that stores them.

The file is an array file with one zstd frame for each column of whole numbers. Format 1 has the pieces'
symbols, lengths and counts. Format 2 adds their holders and the columns of `Extras`.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from fewtok.corpus import ReadStats
from fewtok.counts.document_frequency import Frequency
from fewtok.counts.holders import are_valid
from fewtok.counts.piece_table import (
    MAX_COUNTED,
    LeftOut,
    PieceTable,
    check_size,
    digest_of,
    sum_tables,
    symbol_type,
    symbols_in,
)
from fewtok.counts.sorting import is_ascending
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count, convert, validating
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule

KIND, VERSION = "counts", 2
MIN_PASSAGES = 3  # that must hold a token, for --robust


@dataclass(frozen=True, kw_only=True)
class Aims:
    """The options of training that plain counts cannot serve, and that `count` therefore takes too."""

    holdout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0  # a share of the documents
    min_documents: Annotated[int, msgspec.Meta(ge=1, le=10**6)] = 1
    robust: bool = False
    balance: str | None = None  # the field that names a document's group

    @property
    def caps(self) -> dict[str, int]:
        """The cap of each `Frequency` that they need."""
        documents = {"documents": self.min_documents} if self.min_documents > 1 else {}
        return documents | ({"passages": MIN_PASSAGES} if self.robust else {})

    @property
    def group_caps(self) -> dict[str, int]:
        return {"passages": 0} if self.robust else {}

    @property
    def flags(self) -> str:
        given = [
            self.holdout and f"--holdout {self.holdout:g}",
            self.min_documents > 1 and f"--min-documents {self.min_documents}",
            self.robust and "--robust",
            self.balance is not None and f"--balance {self.balance}",
        ]
        return " ".join(flag for flag in given if isinstance(flag, str))


@dataclass(frozen=True)
class Extras:
    """What counts hold besides, for the aims that they were made for."""

    aims: Aims
    frequencies: dict[str, Frequency] = field(default_factory=dict)  # by the keys of `aims.caps`
    groups: dict[str, PieceTable] = field(default_factory=dict)  # sorted by name
    held_out: Ragged = field(default_factory=lambda: Ragged.of_bytes([]))  # whole documents


PLAIN = Extras(Aims())


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    pieces: Ragged  # distinct, non-empty, in lexicographic order
    counts: Array  # int64, positive
    alphabet_size: int = 256
    split: SplitRule | None = None
    stats: ReadStats = field(default_factory=ReadStats)
    inputs: Sequence[Mapping[str, Any]] = ()  # as `Corpus.manifest` lists them
    alphabet: Mapping[str, Any] | None = None  # as `Alphabet.to_json` gives it; None for text
    left_out: LeftOut | None = None  # the rare pieces that did not fit in memory
    specials: Mapping[str, int] = field(default_factory=dict)  # how often each one's spelling was taken out
    extras: Extras = PLAIN
    listing: str | None = None  # from one rank of a job array: `Rank.listing` of the inputs of all
    holders: Array | None = None  # see `holders.py`; only for text, and not in a file of format 1

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<Counts of {self.total:,} pieces, {len(self):,} distinct>"

    @property
    def total(self) -> int:
        """Occurrences of all pieces."""
        return int(self.counts.sum())

    @property
    def table(self) -> PieceTable:
        pieces = Ragged(
            self.pieces.values.astype(symbol_type(self.alphabet_size), copy=False), self.pieces.offsets
        )
        return PieceTable(pieces, self.counts, self.extras.frequencies, holders=self.holders)

    @classmethod
    def from_mapping(
        cls, mapping: Mapping[Any, int], alphabet_size: int = 256, split: SplitRule | str | None = None
    ) -> "Counts":
        """From the counts of bytes or of tuples of symbols. Empty and unseen pieces are left out."""
        items = sorted((tuple(piece), int(count)) for piece, count in mapping.items() if len(piece) and count)
        for index, (piece, count) in enumerate(items):
            if count < 0 or (index and piece == items[index - 1][0]):
                raise InputError(f"The piece {piece[:20]} needs one count, of 0 or more.")
            if not 0 <= min(piece) <= max(piece) < alphabet_size:
                raise InputError(f"The piece {piece[:20]} has a symbol outside 0 to {alphabet_size - 1}.")
        check_size(sum(len(piece) * count for piece, count in items))
        values = np.array([symbol for piece, _ in items for symbol in piece], symbol_type(alphabet_size))
        pieces = Ragged(values, offsets_of(np.array([len(piece) for piece, _ in items], np.int64)))
        counts = np.array([count for _, count in items], np.int64)
        return cls(pieces, counts, alphabet_size, None if split is None else SplitRule.of(split))

    @classmethod
    def merge(cls, parts: Iterable["Counts"], threads: int | None = None) -> "Counts":
        """The counts of all the parts' corpora together. A part that is given twice counts twice."""
        parts = list(parts)
        if not parts:
            raise InputError("There are no counts to merge. Give at least one.")
        first = parts[0]
        for part in parts[1:]:
            if difference := first.difference(part):
                raise InputError(f"These counts cannot be merged: {difference}.")
            if part.extras.aims != first.extras.aims:
                raise InputError("These counts were made for different aims. Count all with the same flags.")
        if len(parts) == 1:
            return first
        if any(part.left_out for part in parts):
            raise InputError("Counts that a memory budget has trimmed cannot be merged.")
        check_size(sum(symbols_in(part.pieces, part.counts) for part in parts))
        extras = [part.extras for part in parts]
        with Workers(threads) as workers:
            table = _sum_in_turn([part.table for part in parts], workers)
            groups = {
                name: _sum_in_turn([each.groups[name] for each in extras if name in each.groups], workers)
                for name in sorted({name for each in extras for name in each.groups})
            }
        held_out = Ragged.joined([each.held_out for each in extras])
        return replace(
            first,
            pieces=table.pieces,
            counts=table.counts,
            stats=sum((part.stats for part in parts), ReadStats()),
            inputs=sorted_inputs(entry for part in parts for entry in part.inputs),
            specials=sum((Counter(part.specials) for part in parts), Counter[str]()),
            extras=Extras(first.extras.aims, table.frequencies, groups, held_out),
            listing=None,
            holders=table.holders,
        )

    def difference(self, other: "Counts") -> str | None:
        """Why the pieces of these counts and of others cannot be added up, if they cannot, and the remedy."""
        if other.alphabet_size != self.alphabet_size:
            sizes = f"one has {self.alphabet_size:,} symbols and the other {other.alphabet_size:,}"
            return f"{sizes}. Give the counts of one domain"
        if other.split != self.split:
            return f"{rule_difference(self.split, other.split)}. Count both with one --split"
        return None if other.alphabet == self.alphabet else "their bins differ. Count the files together"

    def digest(self) -> str:
        """SHA-256 of the pieces and counts alone, whatever integer types hold them."""
        return digest_of(self.pieces, self.counts, self.left_out.sha256 if self.left_out else "")

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        if self.left_out:
            raise InputError("Counts that a memory budget has trimmed cannot be saved.")
        data = _packed(self)
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(data)

    @staticmethod
    def load(path: StrPath) -> "Counts":
        _, header, frames = array_files.read(path, KIND, VERSION)
        with validating(path, "Count the corpus again."):
            return _unpacked(convert(header, _Header), frames)

    @staticmethod
    def peek(path: StrPath) -> "Counts":
        """What a file's header says, without its pieces. Where the header is unsound, `load` says why."""
        with suppress(ValueError):
            return convert(array_files.header(path, KIND), _Header).without_pieces()
        return Counts.load(path)


def are_specials(value: Any) -> bool:
    """The shape of `Counts.specials` in a stored file."""
    return isinstance(value, dict) and all(
        re.fullmatch("[^\ud800-\udfff]+", text) and type(times) is int and 0 < times <= MAX_COUNTED
        for text, times in value.items()
    )


def rule_difference(one: SplitRule | None, other: SplitRule | None) -> str:
    if str(one) == str(other):
        return f"their split rule, {one}, follows different versions of Unicode"
    return f"one was split by {one or 'no rule'} and the other by {other or 'no rule'}"


def sorted_inputs(entries: Iterable[Mapping[str, Any]]) -> tuple[Mapping[str, Any], ...]:
    return tuple(
        sorted(entries, key=lambda entry: (str(entry.get("name")), json.dumps(entry, sort_keys=True)))
    )


def _sum_in_turn(tables: list[PieceTable], workers: Workers) -> PieceTable:
    """Of corpora that follow one another, and that each number their documents from 0."""
    totals = Counter[str]()
    for row, table in enumerate(tables):
        tables[row] = table.after(totals)
        totals.update({unit: each.total for unit, each in table.frequencies.items()})
    return sum_tables(tables, workers)


class _Column(msgspec.Struct):
    items: Count
    item_bytes: Literal[1, 2, 4, 8]


class _Input(msgspec.Struct):
    name: str
    size: int | None = None
    sha256: str | None = None


class _Header(msgspec.Struct):
    alphabet_size: Annotated[int, msgspec.Meta(ge=1, le=2**32)]
    stats: dict[str, Count]
    inputs: list[dict[str, Any]]
    columns: dict[str, _Column]
    alphabet: dict[str, Any] | None = None
    split: dict[str, Any] | None = None
    specials: dict[str, int] | None = None
    text_fields: list[str] | None = None
    listing: str | None = None
    aims: Aims = Aims()
    totals: dict[str, Annotated[int, msgspec.Meta(ge=0, le=2**50)]] = {}  # of documents and of passages
    groups: list[str] = []

    def without_pieces(self) -> Counts:
        convert(self.inputs, list[_Input], "inputs")
        if self.alphabet is not None and self.alphabet.get("type") not in ("dna", "market"):
            raise ValueError("'alphabet.type' is missing or wrong")
        if not are_specials(self.specials or {}):
            raise ValueError("'specials' is missing or wrong")
        if self.split is not None and self.alphabet_size != 256:
            raise ValueError("it has a split rule, and an alphabet other than the bytes")
        return replace(
            Counts.from_mapping({}, self.alphabet_size),
            split=None if self.split is None else SplitRule.from_json(self.split),
            stats=ReadStats.from_json(self.stats | {"text_fields": self.text_fields or ()}),
            inputs=tuple(self.inputs),
            alphabet=self.alphabet,
            specials=self.specials or {},
            extras=Extras(self.aims),
            listing=self.listing,
        )


def _packed(counts: Counts) -> bytes:
    extras, shapes, frames = counts.extras, {}, {}
    for name, column in _columns(counts):
        narrow = np.ascontiguousarray(column, symbol_type(int(column.max(initial=0)) + 1))
        shapes[name] = {"items": len(narrow), "item_bytes": narrow.itemsize}
        frames[name] = array_files.compress(narrow)
    header: dict[str, Any] = {
        "alphabet_size": counts.alphabet_size,
        "split": counts.split and counts.split.to_json(),
        "stats": counts.stats.numbers,
        "text_fields": list(counts.stats.text_fields),
        "inputs": [dict(entry) for entry in counts.inputs],
        "columns": shapes,
    }
    optional = {
        "alphabet": counts.alphabet,
        "specials": dict(sorted(counts.specials.items())),
        "listing": counts.listing,
        "aims": extras.aims.flags and asdict(extras.aims),
        "totals": {unit: each.total for unit, each in extras.frequencies.items()},
        "groups": list(extras.groups),
    }
    header |= {name: value for name, value in optional.items() if value}
    return array_files.pack(KIND, VERSION, header, frames)


def _columns(counts: Counts) -> Iterator[tuple[str, Array]]:
    extras = counts.extras
    tables = {"": PieceTable(counts.pieces, counts.counts, extras.frequencies)}
    for prefix, table in (tables | {f"groups.{n}.": t for n, t in enumerate(extras.groups.values())}).items():
        yield f"{prefix}symbols", table.pieces.values
        yield f"{prefix}lengths", table.pieces.lengths
        yield f"{prefix}counts", table.counts
        for unit, frequency in table.frequencies.items():
            yield f"{prefix}{unit}.counts", frequency.counts
            yield f"{prefix}{unit}.ids", frequency.ids
    if counts.holders is not None:
        yield "holders", counts.holders + 1
    if extras.aims.holdout:
        yield "held_out.symbols", extras.held_out.values
        yield "held_out.lengths", extras.held_out.lengths


def _unpacked(header: _Header, frames: dict[str, Array]) -> Counts:
    """Kernels trust their input, so all that they assume is checked here."""
    described, aims = header.without_pieces(), header.aims
    array_files.check_expansion(sum(each.items * each.item_bytes for each in header.columns.values()), frames)

    def column(name: str) -> Array:
        if (shape := header.columns.get(name)) is None:
            raise ValueError(f"'columns.{name}' is missing or wrong")
        data = array_files.decompress(frames.get(name), shape.items * shape.item_bytes)
        return np.frombuffer(data, f"<u{shape.item_bytes}")

    table = _checked_table(column, "", header, aims.caps)
    groups = {
        name: _checked_table(column, f"groups.{number}.", header, aims.group_caps)
        for number, name in enumerate(header.groups)
    }
    if aims.balance is not None:
        check_size(sum(symbols_in(group.pieces, group.counts) for group in groups.values()))
        total = sum_tables([*groups.values()] or [described.table], Workers(1))
        if digest_of(total.pieces, total.counts) != digest_of(table.pieces, table.counts):
            raise ValueError("its groups do not add up to its counts")
    held_out = _checked_rows(column, "held_out.", 256) if aims.holdout else PLAIN.held_out
    extras = Extras(aims, table.frequencies, groups, held_out)
    holders = column("holders").astype(np.int64) - 1 if "holders" in header.columns else None
    if holders is not None and not (len(holders) == len(table) and are_valid(holders)):
        raise ValueError("its holders do not match its pieces")
    return replace(described, pieces=table.pieces, counts=table.counts, extras=extras, holders=holders)


def _checked_table(
    column: Callable[[str], Array], prefix: str, header: _Header, caps: dict[str, int]
) -> PieceTable:
    pieces, counts = _checked_rows(column, prefix, header.alphabet_size), column(f"{prefix}counts")
    if len(pieces) != len(counts):
        raise ValueError("its lengths do not match its pieces")
    if not counts.all() or symbols_in(pieces, counts) > MAX_COUNTED:
        raise ValueError("a count is zero or too large")
    if not is_ascending(pieces):
        raise ValueError("its pieces are repeated or out of order")
    frequencies = {}
    for unit, cap in caps.items():
        held, ids, total = (
            column(f"{prefix}{unit}.counts"),
            column(f"{prefix}{unit}.ids"),
            header.totals.get(unit, 0),
        )
        fits = len(held) == len(counts) and held.all() and (held <= counts).all()
        if not fits or len(ids) != held[held < cap].sum(dtype=np.int64) or (ids >= total).any():
            raise ValueError(f"its {unit} do not match its pieces")
        frequencies[unit] = Frequency(held.astype(np.int64), ids.astype(np.int64), cap, total)
    return PieceTable(pieces, counts.astype(np.int64), frequencies)


def _checked_rows(column: Callable[[str], Array], prefix: str, alphabet_size: int) -> Ragged:
    symbols, lengths = column(f"{prefix}symbols"), column(f"{prefix}lengths")
    if int(symbols.max(initial=0)) >= alphabet_size:
        raise ValueError("a symbol is outside its alphabet")
    if lengths.sum(dtype=np.float64) != len(symbols) or not lengths.all():
        raise ValueError("its lengths do not match its pieces")
    return Ragged(symbols.astype(symbol_type(alphabet_size)), offsets_of(lengths.astype(np.int64)))
