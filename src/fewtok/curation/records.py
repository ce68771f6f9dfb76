"""Changing a record's text, and its other strings, where they stand."""

import base64
import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cached_property, reduce
from operator import getitem
from typing import Any

from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.fields import matching
from fewtok.corpus.paths import SEPARATOR, texts_at
from fewtok.curation.step import Page

Slot = tuple[Any, Any]  # a dict or a list, and a key or an index of it

_SCALARS = frozenset({str, int, float, bool, type(None)})
_LEAST_NUMBER = 10**6  # no phone, card or national number is shorter
_LONGEST_LABELLED = 200  # a text that its field's name may give away, as in "password"


def plain(value: Any) -> Any:
    """A copy in which all that holds other values is a dict or a list."""
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) in _SCALARS else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) in _SCALARS else plain(item) for item in value]
    if isinstance(value, set | frozenset):
        return plain(sorted(value, key=str))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    if isinstance(value, Enum):
        return plain(value.value)
    if hasattr(value, "tolist") and hasattr(value, "dtype") and value.dtype.kind not in "mM":  # NumPy's
        return plain(value.tolist())
    return value


def spelled(value: Any) -> str:
    """What Parquet or Python has and JSON lacks."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else str(value)


def relabelled(value: Any, label: Callable[[str], str]) -> Any:
    """Our own JSON, with `label` applied to each string, since one may be the name of a file or an item."""
    if isinstance(value, Mapping):
        return {relabelled(key, label): relabelled(item, label) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [relabelled(item, label) for item in value]
    return label(value) if isinstance(value, str) else value


class SpelledFields:
    """A record's keys and values with JSON's punctuation between, so that a key can give its value away."""

    def __init__(self, record: dict[str, Any], left_out: set[tuple[int, Any]]) -> None:
        """`left_out` holds the `id` of a dict or a list, and a key of it."""
        self.values: list[str] = []
        self.gaps = [""]
        self._slots: list[tuple[Any, Any, bool]] = []  # a slot, and whether it is the key that is spelled
        self._left_out = left_out
        self._spell(record)
        self._as_found = list(self.values)

    def write_back(self) -> dict[int, dict[Any, str]]:
        """Gives the new keys of each dict that has some, by its `id`."""
        renamed: dict[int, tuple[dict[Any, Any], dict[Any, str]]] = {}
        for (holder, key, is_key), old, new in zip(self._slots, self._as_found, self.values, strict=True):
            if new is not old and is_key:
                renamed.setdefault(id(holder), (holder, {}))[1][key] = new
            elif new is not old:
                is_binary = isinstance(holder[key], bytes | bytearray)
                holder[key] = new.encode(errors="surrogateescape") if is_binary else new
        for holder, names in renamed.values():
            _rename(holder, names)
        return {number: names for number, (_, names) in renamed.items()}

    def _spell(self, holder: dict[Any, Any] | list[Any]) -> None:
        gaps, is_dict = self.gaps, isinstance(holder, dict)
        gap = "{" if is_dict else "["
        for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
            is_nested = type(value) is dict or type(value) is list
            text = value if type(value) is str else None if is_nested else _as_text(value)
            if is_dict:
                gaps[-1] += gap
                self._add(str(key), holder, key, True)
                gap = ": "
            if is_nested:
                gaps[-1] += gap
                self._spell(value)
            elif text and (id(holder), key) not in self._left_out:
                gaps[-1] += gap
                self._add(text, holder, key, False)
            gap = (
                ",\n" if is_dict else ", "
            )  # in a list, "password", "x" is a pair; a value and a key are not
        gaps[-1] = gaps[-1][:8] + ("}" if is_dict else "]")

    def _add(self, text: str, holder: Any, key: Any, is_key: bool) -> None:
        self.gaps[-1] += '"'
        self.gaps.append('"')
        self.values.append(text)
        self._slots.append((holder, key, is_key))


def _as_text(value: Any) -> str | None:
    """As a reader of the output would have it; None for what can hold nothing to redact."""
    if value is None or isinstance(value, int | float):
        return str(int(value)) if value and _LEAST_NUMBER <= value < 1e20 and not value % 1 else None
    if isinstance(value, bytes | bytearray):
        return None if 0 in value else value.decode(errors="surrogateescape")  # an image has zeros
    return str(value)


def _rename(holder: dict[Any, Any], names: dict[Any, str]) -> None:
    """Keys that become alike are numbered, in `names` too, so that no value is lost."""
    items, taken = list(holder.items()), holder.keys() - names.keys()
    uses: dict[str, int] = {}
    holder.clear()
    for key, value in items:
        if name := names.get(key):
            while names[key] in taken:
                uses[name] = uses.get(name, 1) + 1
                names[key] = f"{name} ({uses[name]})"
            taken.add(key := names[key])
        holder[key] = value


class Draft:
    """A page, and a copy of its record that is kept in step with the page's text."""

    def __init__(self, page: Page) -> None:
        self.page, self.is_changed = page, False
        if page.text_fields and "\ufffd" in page.text:  # reading may have mended lone surrogates
            self.set_parts([to_utf8(part).decode() for part in self.spelled_text()[0]])

    @cached_property
    def record(self) -> dict[str, Any]:
        copy: dict[str, Any] = plain(self.page.fields)
        return copy

    @cached_property
    def _slots(self) -> list[Slot]:
        places = texts_at(self.record, self.page.text_fields).by_place
        return [(reduce(getitem, place[:-1], self.record), place[-1]) for place in places]  # type: ignore

    def spelled_text(self) -> tuple[list[str], list[str]]:
        """The fields or turns of the text, and the gaps around them."""
        parts = [holder[key] for holder, key in self._slots] or [self.page.text]
        return parts, ["", *[SEPARATOR] * (len(parts) - 1), ""]

    def set_parts(self, parts: list[str]) -> None:
        for (holder, key), part in zip(self._slots, parts, strict=False):
            holder[key] = part
        self.page.text, self.is_changed = SEPARATOR.join(filter(None, parts)), True

    def spelled_fields(self) -> SpelledFields | None:
        """All but the text; None for a bare text."""
        if not self.page.fields:
            return None
        known = {
            (id(holder), key)
            for holder, key in self._slots
            if len(holder[key]) > _LONGEST_LABELLED or matching([key], None)
        }
        return SpelledFields(self.record, known)

    def set_fields(self, fields: SpelledFields) -> None:
        renamed = fields.write_back()
        self._slots[:] = [(holder, renamed.get(id(holder), {}).get(key, key)) for holder, key in self._slots]
        self.set_parts(self.spelled_text()[0])
