"""Finding the text among a record's fields."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from fewtok.corpus.paths import Place, folded, named, texts_at, value_at
from fewtok.corpus.remedies import Remedies
from fewtok.redaction.quotes import Quote, redact

# A name of the first rank outranks any of the second; two names of one rank are ambiguous.
USUAL_NAMES = (
    ("text", "content"),
    ("contents", "body", "document", "rawcontent", "rawtext", "fulltext", "article", "sentence", "code"),
)
WEIGHED_RECORDS = 100
MISSING: Any = object()

# A chosen field is in doubt if its mean size in bytes is under the first of these, while another has prose of
# at least the second, and four times as much.
_DOUBT_OF_FIRST_RANK, _DOUBT_OF_OTHERS = (32, 500), (200, 40)
_CHATS = {"messages": "content", "conversation": "content", "conversations": "value"}  # and a turn's text
_ORIENT = "If pandas saved the file, save it with orient='records'"


class FieldSizes:
    """The first records of a file, to see that a field chosen by its name is no label beside the text."""

    def __init__(self) -> None:
        self.records = self._chosen = 0
        self._others: Counter[str] = Counter()

    def add(self, record: Mapping[str, Any], chosen: str) -> None:
        self.records += 1
        for name, value in record.items():
            if name == chosen:
                self._chosen += _size(value) if isinstance(value, str) else 0
            else:
                self._others[str(name)] += _prose_size(value)

    def doubt(self, chosen: str) -> str | None:
        short, long = _DOUBT_OF_FIRST_RANK if folded(chosen) in USUAL_NAMES[0] else _DOUBT_OF_OTHERS
        other, size = max(self._others.items(), key=lambda item: item[1], default=("", 0))
        if self._chosen >= short * self.records or size < max(long * self.records, 4 * self._chosen):
            return None
        return (
            f"the text could be in {quoted_names([chosen])}, by its name, or in {quoted_names([other])}, "
            f"which has {size // self.records:,} bytes a record to its {self._chosen // self.records:,}"
        )


def matching(names: Collection[str], wanted: str | None) -> list[str]:
    """The names that best fit `wanted`, or else the usual names, whatever their case and spacing."""
    if wanted is not None:
        return named(names, wanted)
    for rank in USUAL_NAMES:
        if found := [name for name in names if folded(name) in rank]:
            return found
    return []


def holding(names: Collection[str], wanted: Sequence[str]) -> list[str]:
    """The names in which any of the `wanted` paths starts, or else the usual names."""
    found = (named(names, path) or named(names, path.partition(".")[0]) for path in wanted)
    return [*dict.fromkeys(name for each in found for name in each)] if wanted else matching(names, None)


def usual_fields(record: Mapping[str, Any]) -> list[str]:
    """The fields that could hold a record's text, by their names."""
    strings = [name for name, value in record.items() if value is None or isinstance(value, str)]
    return matching(strings, None) or matching(record, None)


def outranks(name: str, other: str) -> bool:
    """Whether `name` is a more usual name for text."""
    return name != other and matching((name, other), None) == [name]


def look_up(record: Mapping[str, Any], path: str) -> Any:
    """The value of a field or of a dotted path, where a `*` joins texts; MISSING if there is none."""
    if path in record:
        return record[path]
    if "*" not in path:
        return value_at(record, path, MISSING)
    texts = texts_at(record, [path])
    return MISSING if not texts.found else texts.not_text[1] if texts.not_text else texts.joined


def no_text_field(names: Iterable[str], wanted: Sequence[str], remedies: Remedies) -> str:
    names, asked = list(names), " or ".join(map(repr, wanted))
    problem = f"there is no field {asked}" if wanted else "no field has a usual name for text"
    advice = f"Name the field with the text in {remedies.text_field}"
    if chat := next((name for name in names if name in _CHATS), None):
        advice += f", such as '{chat}.*.{_CHATS[chat]}' for a chat"
    elif names == ["columns", "index", "data"]:
        advice = f"{advice}. {_ORIENT}"
    return f"{problem} (found: {quoted_names(names) or 'none'}). {remedies.wanted or advice}"


def remedy(name: str, value: Any, remedies: Remedies) -> str:
    """For a field that holds something other than text."""
    if remedies.wanted:
        return remedies.wanted
    if isinstance(value, Mapping) and value and all(str(key).isdigit() for key in value):
        return _ORIENT
    if isinstance(value, list) and value:
        inner = "".join(f".{key}" for key in matching(value[0], None)[:1]) if type(value[0]) is dict else ""
        return f"Join its items, as with {remedies.text_field} '{name}.*{inner}', or name another field"
    return f"Name another field in {remedies.text_field}"


def missed_turn(place: Place, remedies: Remedies) -> str:
    path = ".".join("*" if type(step) is int else str(step) for step in place)
    advice = remedies.wanted or f"Add {path!r} to {remedies.text_field}"
    return redact(f"the text in {'.'.join(map(str, place))!r} would be left out. {advice}")


def quoted_names(names: Iterable[str]) -> str:
    """Redacted, since in a table without a header they are the first row's cells."""
    names = list(names)
    return ", ".join(repr(Quote.of(str(name), 0, 40).redacted()) for name in names[:20]) + (
        ", ..." if len(names) > 20 else ""
    )


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _prose_size(value: Any) -> int:
    """Hashes, links and base64 are long, but have no spaces and are ASCII."""
    size, waiting = 0, [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            size += _size(value) if " " in value or not value.isascii() else 0
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return size
