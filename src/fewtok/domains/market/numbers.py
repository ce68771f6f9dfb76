"""Cells to numbers, however a spreadsheet has dressed them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewtok.domains.market.cells import Cells
from fewtok.domains.market.columns import BARS
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError

_SAMPLE_ROWS = 2000
_DRESS = r"[\s\p{Zs}\p{Sc}\p{Cf}\"'’]"  # spaces and apostrophes also group digits
_MARKED = r"\d[.,]\d"
_EITHER = r"^[^\w.,]*[1-9]\d{{0,2}}[{}]\d{{3}}[\WKMB]*$"  # a mark that could be either
_SMALL_WHOLE = r"^[^\w.,]*[1-9]\d{0,2}\W*$"
_DOTTED_DAY = r"^\s*\d{1,2}\.\d{1,2}\.\d{2}"
_MULTIPLES = {"K": "e3", "M": "e6", "B": "e9"}


def decimal_mark(cells: Cells, roles: Iterable[str]) -> str:
    """Whether the table writes 1,234.5 or 1.234,5: by its first rows or, failing those, by any."""
    columns = [column for role in roles if (column := cells.columns[role]).type == pa.string()]
    for rows in _SAMPLE_ROWS, len(cells.lines):
        for column in (column.slice(0, rows) for column in columns):
            telling = matches(column, _MARKED) & ~matches(column, _EITHER.format(".,"))
            for cell in column.filter(pa.array(telling)).slice(0, _SAMPLE_ROWS).to_pylist():
                if found := re.fullmatch(r"\W*?(\d[\d.,'’\s]*)([.,])\d+[\WKMB]*", cell):
                    return ",."[found[2] == ","] if found[2] in found[1] else found[2]
    for mark, name, plain in (",", "comma", "1234 or 1.234"), (".", "point", "1234 or 1.2340"):
        for column in columns:
            if (either := matches(column, _EITHER.format(mark))).any() and (
                mark == "," or _may_group(cells, column)
            ):
                row = int(either.argmax())
                raise cells.reading.error(
                    int(cells.lines[row]),
                    f"the {name} in {column[row].as_py()!r} may mark decimals or thousands, and no other "
                    f"cell tells which. Save the numbers as {plain}",
                )
    return "."


def _may_group(cells: Cells, column: Any) -> bool:
    """Whether points that always have three digits after them could part thousands, as in German.

    Prices in yen have three decimals, but then in every row, and no sign of such a country's spreadsheets.
    Bars are binned by ratios within one file, so for them it matters only if a column would mix two scales.
    """
    if cells.layout.kind == BARS:
        return bool(matches(column, _SMALL_WHOLE).any())
    times = cells.columns.get("time")
    has_dotted_days = times is not None and times.type == pa.string() and matches(times, _DOTTED_DAY).any()
    return bool(cells.layout.delimiter == ";" or has_dotted_days or matches(column, _SMALL_WHOLE).any())


def read_numbers(cells: Cells, role: str, mark: str) -> tuple[Array, Array]:
    """A column as float64 with NaN for no number, and which of those cells held something else."""
    column = cells.columns[role]
    if column.type == pa.float32():  # by way of its shortest spelling, which puts a price back on its tick
        column, mark = column.cast(pa.string()), "."
    try:
        if column.type != pa.string() or mark == ".":
            return _floats(column), np.zeros(len(column), bool)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        if column.type != pa.string():
            raise InputError(
                f"{cells.reading.source}: {cells.layout.name_of(role)!r} holds {column.type}, not numbers. "
                "Give each level or price a column of its own."
            ) from None
    group = ",."[mark == ","]
    column = pc.replace_substring(pc.replace_substring_regex(column, _DRESS, ""), "−", "-")
    whole = rf"\d{{1,3}}([{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+"
    valid = matches(column, rf"^[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+|[KMB])?$")
    bad = ~valid & matches(column, "[^-–—]") & ~matches(column, "(?i)^(nan|null|none|#?n/?a)$")
    column = pc.if_else(pa.array(valid), column, None)
    for old, new in {group: "", mark: ".", **_MULTIPLES}.items():
        column = pc.replace_substring(column, old, new)
    return _floats(column), bad


def matches(column: Any, pattern: str) -> Array:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _floats(column: Any) -> Array:
    values = column.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)
