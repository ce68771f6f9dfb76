"""Numbers and times as the fields of records hold them."""

import email.utils
import math
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from fewtok.corpus import fields

_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_HALF_DAY = re.compile(r"\b(\d\d?)((?::\d\d){1,2})\s?([aApP])\.?[mM]\b\.?")  # else taken for a time zone
# As seconds these are 1973 and the year 5138. Below lie years and dates such as 20240131.
_MIN_SECONDS, _MIN_MILLISECONDS = 1e8, 1e11


def parsed(cell: str) -> Any:
    """What a table's cell spells: a number, a list, None if it is empty, or else itself."""
    cell = cell.strip()
    if cell.startswith("[") and cell.endswith("]"):  # as JSON, Python or NumPy writes it
        items = cell[1:-1].split("," if "," in cell else None)
        return [None if item.strip() in ("null", "None") else _number(item) for item in items]
    return _number(cell) if cell else None


def _number(text: str) -> float | str:
    try:
        return float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text.strip(' "'))
    except ValueError:
        return text


def as_number(value: Any) -> float | None:
    """NaN for a value that is absent, and None for one that is no number."""
    if isinstance(value, str):
        value = parsed(value)
    if value is None or value is fields.MISSING:
        return math.nan
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf


def as_seconds(value: Any) -> float | None:
    """Unix time; None for a value that is no time. A time without a zone is in UTC."""
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    elif (number := as_number(value)) is not None:
        if not _MIN_SECONDS <= number < 1000 * _MIN_MILLISECONDS:
            return None
        return number if number < _MIN_MILLISECONDS else number / 1000
    elif isinstance(value, str):
        value = _as_datetime(value.strip())
    if not isinstance(value, datetime):
        return None
    return (value if value.tzinfo else value.replace(tzinfo=UTC)).timestamp()


def _as_datetime(text: str) -> datetime | None:
    text = re.sub(r"^(\d{4})/(\d\d)/", r"\1-\2-", text)
    text = _HALF_DAY.sub(lambda m: f"{int(m[1]) % 12 + 12 * (m[3] in 'pP'):02}{m[2]}", text)
    for parse in datetime.fromisoformat, email.utils.parsedate_to_datetime:  # the second reads Twitter's too
        try:
            return parse(text)
        except (ValueError, OverflowError):
            continue
    return None
