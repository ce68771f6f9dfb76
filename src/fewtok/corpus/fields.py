"""Finding the text among a record's fields: by its usual names, or by paths such as `messages.*.content`."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fewtok.corpus.messages import Remedies, quoted_names
from fewtok.redaction.excerpts import redact
from fewtok.runtime.imports import is_a

Place = tuple[str | int, ...]  # the keys and list indexes that lead to one value

SEPARATOR = "\n\n"  # between the texts of one document
MESSAGES = "messages"
CHAT_FIELDS = (MESSAGES, "tools", "chat_template_kwargs")  # what a chat template is given of a record

# Where a chat's turn, or a part of one, has its text for OpenAI, Anthropic, Gemini and ShareGPT.
_TURN_TEXT = ("thinking", "text", "content", "value", "parts", "refusal")
_MEDIA = re.compile("image|audio|video|file")
_INDEX = re.compile(r"-?\d{1,18}")

# A name of the first rank outranks any of the second; two names of one rank are ambiguous.
USUAL_NAMES = (
    ("text", "content"),
    ("contents", "body", "document", "rawcontent", "rawtext", "fulltext", "article", "sentence", "code"),
)
SAMPLED_RECORDS = 100
MISSING: Any = object()

# A chosen field looks like a label if its mean size in bytes is under the first of these, while another
# has prose of at least the second, and four times as much.
_LABEL_SIZES_FIRST_RANK, _LABEL_SIZES_OTHERS = (32, 500), (200, 40)
_CHATS = {"messages": "content", "conversation": "content", "conversations": "value"}  # and a turn's text
_ORIENT = "If pandas saved the file, save it with orient='records'"


@dataclass
class Texts:
    """The texts that some field paths select in one record."""

    by_place: dict[Place, str] = field(default_factory=dict)  # in reading order; none is empty
    found: list[str] = field(default_factory=list)  # the paths that the record has
    not_text: tuple[str, Any] | None = None  # the first path that leads to something else, and that value
    empty_turns: int = 0  # items under a `*` that gave no text
    missed: Place | None = None  # the first text of such an item, if a path evidently meant to take it

    @property
    def joined(self) -> str:
        return SEPARATOR.join(self.by_place.values())


def texts_at(record: Mapping[str, Any], paths: Sequence[str]) -> Texts:
    texts = Texts()
    turns: dict[Place, Any] = {}  # the items of each path's outermost `*`
    for path in paths:
        ends = [((path,), record[path])] if path in record else [*_ends(record, path.split("."), (), turns)]
        texts.found += [path] * bool(ends)
        for place, value in ends:
            if isinstance(value, str):
                texts.by_place[place] = value
            elif any(type(step) is int for step in place) and (isinstance(value, Mapping) or _is_list(value)):
                texts.by_place.update(_parts(value, place))
            elif not (value is None or (isinstance(value, float) and math.isnan(value))):  # pandas' null
                texts.not_text = texts.not_text or (path, value)
    texts.by_place = {place: text for place, text in texts.by_place.items() if text}
    if turns and not (len(paths) == 1 and turns.keys() == {place[:-1] for place in texts.by_place}):
        _check_turns(texts, turns, any(folded(path.rpartition(".")[2]) in _TURN_TEXT for path in paths))
    return texts


def value_at(record: Mapping[str, Any], path: str, default: Any) -> Any:
    """The value at a dotted path without a `*`."""
    return next((value for _, value in _ends(record, path.split("."), (), {})), default)


def named(names: Collection[str], wanted: str) -> list[str]:
    """The names that best fit `wanted`, whatever their case and spacing."""
    same = [name for name in names if name == wanted]
    return same or [name for name in names if folded(name) == folded(wanted)]


@lru_cache(maxsize=1024)
def folded(name: str) -> str:
    return re.sub(r"[\s_\-\ufeff\u200b]", "", str(name)).casefold()


def _ends(value: Any, steps: list[str], place: Place, turns: dict[Place, Any]) -> Iterator[tuple[Place, Any]]:
    for done, step in enumerate(steps, 1):
        if type(value) is dict and step in value:
            value, place = value[step], (*place, step)
        elif value is None or (isinstance(value, str) and _stands_for_parts(place, steps[done - 1 :])):
            break
        elif isinstance(value, Mapping) and len(names := named(value, step)) == 1:
            value, place = value[names[0]], (*place, names[0])
        elif step == "*" and _is_list(value):
            for number, item in enumerate(value):
                turns[*place, number] = item
                yield from _ends(item, steps[done:], (*place, number), {})
            if len(value):
                return
            value = None
        elif _is_list(value) and _INDEX.fullmatch(step) and -len(value) <= int(step) < len(value):
            value, place = value[int(step)], (*place, int(step) % len(value))
        else:
            return
    yield place, value


def _stands_for_parts(place: Place, rest: list[str]) -> bool:
    """Whether a string is what `rest` would find in other turns: chats write one part of text as a string."""
    is_in_list = rest[0] == "*" or any(type(step) is int for step in place)
    return is_in_list and all(step in ("*", "0", "-1") or folded(step) in _TURN_TEXT for step in rest)


def _parts(value: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """The texts of a turn or of its content. Images, sounds and tool calls have none."""
    waiting = [(place, value)]
    while waiting:
        place, value = waiting.pop()
        if isinstance(value, str):
            yield place, value
        elif isinstance(value, Mapping):
            names = () if _MEDIA.search(str(value.get("type"))) else _TURN_TEXT
            waiting += [((*place, name), value[name]) for name in reversed(names) if name in value]
        elif _is_list(value):
            waiting += reversed([((*place, number), item) for number, item in enumerate(value)])


def _check_turns(texts: Texts, turns: dict[Place, Any], wants_all: bool) -> None:
    depths = {len(place) for place in turns}
    read = {place[:depth] for place in texts.by_place for depth in depths}
    for place, turn in turns.items():
        if place not in read:
            texts.empty_turns += 1
            if wants_all and not texts.missed:
                texts.missed = next((at for at, text in _parts(turn, place) if text.strip()), None)


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (is_a(value, "numpy", "ndarray") and value.ndim > 0)


class FieldSizes:
    """Mean field sizes over a file's first records, to tell whether the chosen field is only a label."""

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

    def mismatch(self, chosen: str) -> str | None:
        short, long = _LABEL_SIZES_FIRST_RANK if folded(chosen) in USUAL_NAMES[0] else _LABEL_SIZES_OTHERS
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
    """The top-level names in which the `wanted` paths start, or else the usual names for text."""
    found = (named(names, path) or named(names, path.partition(".")[0]) for path in wanted)
    return [*dict.fromkeys(name for each in found for name in each)] if wanted else matching(names, None)


def usual_fields(record: Mapping[str, Any]) -> list[str]:
    """The fields that could hold a record's text, by their names."""
    strings = [name for name, value in record.items() if value is None or isinstance(value, str)]
    return matching(strings, None) or matching(record, None)


def is_chat(record: Mapping[str, Any]) -> bool:
    """Whether its `messages` have roles, or nothing else in it could be the text."""
    first = messages[0] if _is_list(messages := record[MESSAGES]) and len(messages) else None
    has_roles = type(first) is dict and "role" in first
    return has_roles or not any(record[name] for name in usual_fields(record))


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
    """The advice for a field that holds something other than text."""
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


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _prose_size(value: Any) -> int:
    """Bytes of prose in a value. Hashes, links and base64 do not count: they are ASCII without spaces."""
    size, waiting = 0, [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            size += _size(value) if " " in value or not value.isascii() else 0
        elif isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return size
