"""A report's tables, passages and layouts. Each is drawn by the macro of its name in blocks.html."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


class Block:
    @property
    def macro(self) -> str:
        return type(self).__name__


@dataclass(frozen=True)
class Column:
    label: str
    hint: str = ""
    colour: int | None = None
    numeric: bool = True


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # what a numeric column is sorted by; None sorts last
    note: str = ""  # small print below, such as an interval
    best: bool = False
    heat: float = 0  # from 0 to 1, the strength of a warm background
    colour: int | None = None


@dataclass(frozen=True)
class Table(Block):
    """Sortable by any column. A long one scrolls under its header and can be filtered by its first column."""

    columns: Sequence[Column]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    note: str = ""


@dataclass(frozen=True)
class Piece:
    text: str
    tokens: int = 1  # more where the bytes of one character lie in several tokens
    kind: str = "ordinary"  # or "special" or "unknown"


@dataclass(frozen=True)
class Cut:
    label: str
    pieces: Sequence[Piece]
    colour: int = 0


@dataclass(frozen=True)
class Passage(Block):
    """One text as several tokenizers segment it, side by side."""

    title: str
    cuts: Sequence[Cut]
    note: str = ""

    @property
    def has_lines(self) -> bool:
        """Text of many lines, such as code, is set in a fixed width."""
        return any(sum(piece.text.count("\n") for piece in cut.pieces) > 2 for cut in self.cuts)


@dataclass(frozen=True)
class Glossary(Block):
    """Folded away until it is asked for."""

    title: str
    terms: Mapping[str, str]


@dataclass(frozen=True)
class TokenList(Block):
    title: str
    tokens: Sequence[str]
    colour: int = 0


@dataclass(frozen=True)
class Row(Block):
    """Blocks beside one another, or stacked where the page is narrow."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class Choice(Block):
    """One of several blocks, picked from a menu."""

    label: str
    options: Mapping[str, Block]
