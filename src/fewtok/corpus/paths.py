"""Dotted paths such as `messages.*.content`, and the texts that they lead to in a record."""

import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from fewtok.corpus.objects import is_a

Place = tuple[str | int, ...]  # the keys and list indexes that lead to one value

SEPARATOR = "\n\n"  # between the texts of one document

# Where a chat's turn, or a part of one, has its text for OpenAI, Anthropic, Gemini and ShareGPT.
_TURN_TEXT = ("thinking", "text", "content", "value", "parts", "refusal")
_MEDIA = re.compile("image|audio|video|file")
_INDEX = re.compile(r"-?\d{1,18}")


@dataclass
class Texts:
    """What some paths lead to in one record."""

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
    """Of a path without a `*`."""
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
