"""Parsing a market table's columns into numbers and times, in the spellings that spreadsheets and feeds use.

Plain numbers and ISO times are one cast in Arrow. The rest is here because Arrow reads no grouped digits
or currency signs, its `strptime` reads no fractions of a second and in some versions takes 30 February for
1 March, and a spelling that could mean two things must be refused.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewtok.domains.market.columns import BARS
from fewtok.domains.market.tables import Cells
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError

SECOND = 10**9
DAY = 86_400 * SECOND
NO_TIME = np.iinfo(np.int64).min

_UNITS = {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}
_MAX_NANOSECONDS = 9e18  # nanoseconds that 64 bits hold: the year 2255
_SPREADSHEET_EPOCH = 25_569  # the day number of 1970-01-01
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WRITTEN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/., ]+)(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+(?P<c>\d{4}|\d{1,2}))?"
    r"(?:(?:^|[td, ]+)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d{1,9})\d*)?)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<east>\d\d):?(?P<east_minute>\d\d)?)?$"
)

_SAMPLE_ROWS = 2000
_DECORATION = r"[\s\p{Zs}\p{Sc}\p{Cf}\"'’]"  # spaces and apostrophes also group digits
_HAS_SEPARATOR = r"\d[.,]\d"
_AMBIGUOUS = r"^[^\w.,]*[1-9]\d{{0,2}}[{}]\d{{3}}[\WKMB]*$"  # a separator of decimals or of thousands
_SMALL_WHOLE = r"^[^\w.,]*[1-9]\d{0,2}\W*$"
_DOTTED_DAY = r"^\s*\d{1,2}\.\d{1,2}\.\d{2}"
_SUFFIXES = {"K": "e3", "M": "e6", "B": "e9"}


def decimal_mark(cells: Cells, roles: Iterable[str]) -> str:
    """Whether the table writes 1,234.5 or 1.234,5: by its first rows or, failing those, by any."""
    columns = [column for role in roles if (column := cells.columns[role]).type == pa.string()]
    for rows in _SAMPLE_ROWS, len(cells.lines):
        for column in (column.slice(0, rows) for column in columns):
            decisive = matches(column, _HAS_SEPARATOR) & ~matches(column, _AMBIGUOUS.format(".,"))
            for cell in column.filter(pa.array(decisive)).slice(0, _SAMPLE_ROWS).to_pylist():
                if found := re.fullmatch(r"\W*?(\d[\d.,'’\s]*)([.,])\d+[\WKMB]*", cell):
                    return ",."[found[2] == ","] if found[2] in found[1] else found[2]
    for mark, name, plain in (",", "comma", "1234 or 1.234"), (".", "point", "1234 or 1.2340"):
        for column in columns:
            if (ambiguous := matches(column, _AMBIGUOUS.format(mark))).any() and (
                mark == "," or _may_group(cells, column)
            ):
                row = int(ambiguous.argmax())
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
    column = pc.replace_substring(pc.replace_substring_regex(column, _DECORATION, ""), "−", "-")
    whole = rf"\d{{1,3}}([{group}]\d{{2,3}})*[{group}]\d{{3}}|\d+"
    valid = matches(column, rf"^[+-]?(({whole})([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+|[KMB])?$")
    bad = ~valid & matches(column, "[^-–—]") & ~matches(column, "(?i)^(nan|null|none|#?n/?a)$")
    column = pc.if_else(pa.array(valid), column, None)
    for old, new in {group: "", mark: ".", **_SUFFIXES}.items():
        column = pc.replace_substring(column, old, new)
    return _floats(column), bad


def matches(column: Any, pattern: str) -> Array:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _floats(column: Any) -> Array:
    values = column.cast(pa.float64(), safe=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def read_times(cells: Cells, mark: str) -> Array:
    """Nanoseconds since 1970, in UTC if the file names a zone; NO_TIME for a row that was rejected."""
    column = cells.columns["time"]
    times = _parse_times(cells, column, mark) if len(column) else np.zeros(0, np.int64)
    cells.reject(
        times == NO_TIME, "time", "which is no time. Write it as 2024-01-31 09:30:00 or as Unix time"
    )
    return times


def _parse_times(cells: Cells, column: Any, mark: str) -> Array:
    if "clock" in cells.columns:
        clock = pc.utf8_trim(cells.columns["clock"].cast(pa.string()), ' "').fill_null("")
        if _mostly(clock, r"^\d{6}$"):
            clock = pc.replace_substring_regex(clock, r"^(\d\d)(\d\d)", r"\1:\2:")
        if _mostly(clock, r"^\d\d?:"):
            day = pc.replace_substring_regex(column.cast(pa.string()), r"[ T]00:00:00[.0]*$", "")
            column = pc.binary_join_element_wise(day, clock, " ")
        elif _mostly(clock, r"\d"):  # a whole time, beside which the date says nothing new
            column = clock
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        with suppress(pa.ArrowInvalid):
            return _nanoseconds(column, None)
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_number and not _mostly(column.slice(0, 100).cast(pa.string()), r"^(19|20)\d{6}$"):
        return _numeric_times(cells, column, mark)
    column = column.cast(pa.string())
    if _mostly(column, r"^\W*(19|20)\d\d[01]\d[0-3]\d\b"):
        column = pc.replace_substring_regex(column, r"^\W*(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3")
        column = pc.replace_substring_regex(column, r" (\d\d)(\d\d)(\d\d)$", r" \1:\2:\3")
    elif _mostly(column, r"^\W*(\d+|\d{1,3}(\D\d{3})+)([.,]\d*)?([eE]\+?\d+)?\s*$"):
        return _numeric_times(cells, column, mark)
    for zone in None, "UTC":
        # Arrow goes on to the end of a column that it cannot cast, at some cost for each cell.
        with suppress(pa.ArrowInvalid):
            _nanoseconds(column.slice(0, 100), zone)
            return _nanoseconds(column, zone)
    return _written_times(cells, column)


def _mostly(column: Any, pattern: str) -> bool:
    return bool(matches(column.slice(0, 100), pattern).mean() >= 0.5)


def _nanoseconds(column: Any, zone: str | None) -> Array:
    return column.cast(pa.timestamp("ns", zone)).cast(pa.int64()).fill_null(NO_TIME).to_numpy()


def _numeric_times(cells: Cells, column: Any, mark: str) -> Array:
    """Unix time in the unit that its name or its size shows, or a spreadsheet's count of days."""
    if column.type == pa.string() and _mostly(column, r"^\d[.,]\d{1,6}E\+\d\d$"):
        raise cells.reading.error(
            int(cells.lines[0]),
            f"a spreadsheet has rounded the time to {column[0].as_py()!r}. Use the file as it was before",
        )
    try:
        whole, part = column.cast(pa.int64()).fill_null(NO_TIME).to_numpy(), np.zeros(1)
    except pa.ArrowInvalid:
        values, _ = read_numbers(replace(cells, columns={"time": column}), "time", mark)
        values = np.where(abs(values) < _MAX_NANOSECONDS, values, NO_TIME)
        whole, part = np.floor(values).astype(np.int64), values % 1
    sizes = abs(whole.astype(np.float64))
    usual, name = np.median(sizes), cells.layout.name_of("time").lower()
    named = re.search(r"(?:[\W_]|time(?!s\W*$)|stamp(?!s\W*$))(s|ms|us|ns)\W*$", name)
    if re.search("date|^day", name) and 1000 < usual < 100_000 and not named:
        whole = np.where(sizes < 100_000, whole - _SPREADSHEET_EPOCH, NO_TIME)
        unit, part = DAY, np.rint(part * 86_400) / 86_400
    elif named:
        unit = _UNITS[named[1]]
    elif not cells.layout.lobster and _could_be_days(sizes[whole != NO_TIME]):
        raise cells.reading.error(
            int(cells.lines[0]),
            f"times such as {usual:.0f} may be a spreadsheet's days or seconds since midnight. "
            "Name the column 'date' for days, or 'time_s' for seconds",
        )
    else:
        unit = next((unit for unit in _UNITS.values() if usual * unit < _MAX_NANOSECONDS), 1)
    return np.where(
        sizes * unit < _MAX_NANOSECONDS, whole * unit + np.rint(part * unit).astype(np.int64), NO_TIME
    )


def _could_be_days(numbers: Array) -> bool:
    """Whether all could be a spreadsheet's days from 1970 to 2050. As seconds, that is 7:06 to 15:13."""
    return len(numbers) > 0 and numbers.min() >= _SPREADSHEET_EPOCH and numbers.max() < 54_789


def _written_times(cells: Cells, column: Any) -> Array:
    column = pc.replace_substring_regex(pc.utf8_lower(column), r"[\s\p{Zs}\p{Cf}\"']+", " ")
    column = pc.utf8_trim(column, " ")
    found = pc.extract_regex(column, _WRITTEN)

    def text(name: str) -> Any:
        return pc.struct_field(found, name).fill_null("")

    def number(name: str, width: int = 1) -> Array:
        digits = pc.utf8_rpad(text(name), width, "0")
        month = pc.add(pc.index_in(pc.utf8_slice_codeunits(digits, 0, 3), pa.array(_MONTHS)), 1)
        digits = pc.if_else(pc.ascii_is_decimal(digits), digits, month.cast(pa.string()))
        return digits.cast(pa.int64()).fill_null(0).to_numpy()

    hour, minute, second = number("hour"), number("minute"), number("second")
    hour = np.where(matches(text("half"), "m"), hour % 12 + 12 * matches(text("half"), "p"), hour)
    east = (number("east") * 60 + number("east_minute")) * np.where(matches(text("sign"), "-"), -1, 1)
    clock = ((hour * 60 + minute - east) * 60 + second) * SECOND + number("part", 9)
    valid = (hour < 24) & (minute < 60) & (second <= 60)
    if not _mostly(text("a"), "."):
        return np.where(valid & matches(text("hour"), "."), clock, NO_TIME)

    a, b, c = number("a"), number("b"), number("c")
    year = np.where(c < 100, c + np.where(c < 69, 2000, 1900), c)
    by_day, by_month = _days(year, b, a), _days(year, a, b)
    day_first = matches(text("b"), "[a-z]") | matches(text("mark"), r"^\.") & matches(text("a"), r"\d")
    ambiguous = ~day_first & matches(text("a"), r"^\d\d?$")
    day_fits, month_fits = (np.count_nonzero(ambiguous & (days != NO_TIME)) for days in (by_day, by_month))
    if day_fits == month_fits and (differ := ambiguous & (by_day != by_month)).any():
        raise cells.reading.error(
            int(cells.lines[differ.argmax()]),
            f"{column[int(differ.argmax())].as_py()!r} may start with the day or the month, and no other "
            "row tells which. Save the dates as 2024-01-31",
        )
    days = np.where(day_first | ambiguous & (day_fits > month_fits), by_day, by_month)
    days = np.where(a > 31, _days(a, b, c), days)
    return np.where(valid & (days != NO_TIME), days + clock, NO_TIME)


def _days(year: Array, month: Array, day: Array) -> Array:
    months = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    valid = (year > 1700) & (year < 2250) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == months)
    return np.where(valid, days.astype(np.int64) * DAY, NO_TIME)
