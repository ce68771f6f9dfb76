"""Tables for a terminal. Numbers are never wrapped: columns that do not fit go on to another table."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewtok.runtime.messages import printable

_UNWRAPPED = 10_000  # a file or a pipe has no width to fit
_GUTTER = 2
_MAX_TITLE, _MAX_WORD = 20, 10  # columns that a heading may take before it wraps


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column labels the rows, and a row of one cell is a heading."""
    console = _console()
    title, *heads = map(printable, headers)
    lines = [[*map(printable, row)] for row in rows]
    first = max(min(cell_len(title), _MAX_TITLE), *(cell_len(line[0]) for line in lines))
    first = min(first, console.width // 2)
    least = [
        max(
            [min(cell_len(word), _MAX_WORD) for word in head.split()]
            + [cell_len(line[column]) for line in lines if column < len(line)]
        )
        for column, head in enumerate(heads, 1)
    ]
    for columns, spare in _fitting(least, console.width - first):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        table.add_column(Text(title), overflow="fold", max_width=first)
        for column in columns:
            room = least[column] + spare
            # Rich would cut a long name anywhere; textwrap prefers its hyphens.
            head = Text(textwrap.fill(heads[column], room))
            table.add_column(head, justify="right", overflow="fold", max_width=room)
        for label, *cells in lines:
            shown = map(Text, cells[columns.start : columns.stop])
            table.add_row(Text(label, "" if cells else "bold"), *shown)
        console.print(table, "")


def print_finding(headline: str, notes: Iterable[str]) -> None:
    console = _console()
    console.print(Text(printable(headline), "bold"))
    for note in notes:
        console.print(Text(printable(note)))


def _fitting(widths: list[int], room: int) -> Iterator[tuple[range, int]]:
    """The columns of each table, and the room that each of them has to spare."""
    start = 0
    while start < len(widths):
        end, left = start + 1, room - widths[start] - _GUTTER
        while end < len(widths) and widths[end] + _GUTTER <= left:
            end, left = end + 1, left - widths[end] - _GUTTER
        yield range(start, end), max(0, left) // (end - start)
        start = end


def _console() -> Console:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    return console
