"""Editing a record in place: its text, wherever that is nested, and its other strings."""

import base64
import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cached_property, reduce
from itertools import pairwise
from operator import getitem
from typing import Any

from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.fields import SEPARATOR, texts_at
from fewtok.curation.step import Page

Slot = tuple[Any, Any]  # a dict or a list, and a key or an index of it

_SCALARS = frozenset({str, int, float, bool, type(None)})
_MIN_NUMBER = 10**6  # no phone, card or national number is shorter
_MAX_LABELLED_LENGTH = 200  # a text this short is also searched with its field's name


def plain_copy(value: Any) -> Any:
    """A deep copy in which every container is a dict or a list."""
    if isinstance(value, dict | Mapping):
        return {key: item if type(item) in _SCALARS else plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) in _SCALARS else plain_copy(item) for item in value]
    if isinstance(value, set | frozenset):
        return plain_copy(sorted(value, key=str))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return plain_copy({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    if isinstance(value, Enum):
        return plain_copy(value.value)
    if hasattr(value, "tolist") and hasattr(value, "dtype") and value.dtype.kind not in "mM":  # NumPy's
        return plain_copy(value.tolist())
    return value


def json_fallback(value: Any) -> str:
    """A string for a value that JSON has no type for: base64 for bytes."""
    return base64.b64encode(value).decode() if isinstance(value, bytes | bytearray) else str(value)


def map_strings(value: Any, label: Callable[[str], str]) -> Any:
    """JSON with `label` applied to each key and string, since any may be the name of a file or an item."""
    if isinstance(value, dict):
        return {map_strings(key, label): map_strings(item, label) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [map_strings(item, label) for item in value]
    return label(value) if isinstance(value, str) else value


class SerializedFields:
    """A record as JSON-like text to search, so that a key such as "password" is context for its value.

    The longer parts of `text` are left out, since they are searched separately.
    """

    def __init__(self, record: Mapping[str, Any], text: str) -> None:
        self._pieces: list[str] = []
        self._slots: list[tuple[int, Any, Any, bool]] = []  # a piece, its slot, and whether it is the key
        self._text, self._passed = text, 0
        self._serialize(record, True)

    def __str__(self) -> str:
        return "".join(self._pieces)

    def values_and_gaps(self) -> tuple[list[str], list[str]]:
        places = [place for place, *_ in self._slots]
        edges = pairwise([-1, *places, len(self._pieces)])
        return [self._pieces[at] for at in places], ["".join(self._pieces[a + 1 : b]) for a, b in edges]

    def write_back(self, values: list[str]) -> dict[int, dict[Any, str]]:
        """Put edited values into the record, a `plain_copy`. Returns the renamed keys by each dict's `id`."""
        renamed: dict[int, tuple[dict[Any, Any], dict[Any, str]]] = {}
        for (place, holder, key, is_key), new in zip(self._slots, values, strict=True):
            if new == self._pieces[place]:
                continue
            if is_key:
                renamed.setdefault(id(holder), (holder, {}))[1][key] = new
            else:
                is_binary = isinstance(holder[key], bytes | bytearray)
                holder[key] = new.encode(errors="surrogateescape") if is_binary else new
        for holder, names in renamed.values():
            _rename(holder, names)
        return {number: names for number, (_, names) in renamed.items()}

    def _serialize(self, holder: Any, is_dict: bool) -> None:
        pieces, slots = self._pieces, self._slots
        gap = "{" if is_dict else "["
        for key, value in holder.items() if is_dict else enumerate(holder):
            if is_dict:
                slots.append((len(pieces) + 2, holder, key, True))
                pieces += (gap, '"', str(key), '"')
                gap = ": "
            if (kind := type(value)) is not str:
                if kind is not dict and kind is not list and kind not in _SCALARS:
                    kind = type(value := plain_copy(value))
                if kind is dict or kind is list:
                    pieces.append(gap)
                    self._serialize(value, kind is dict)
                value = None if kind is dict or kind is list else _as_text(value)
            if value and not (self._passes(value) and len(value) > _MAX_LABELLED_LENGTH):
                slots.append((len(pieces) + 2, holder, key, False))
                pieces += (gap, '"', value, '"')
            # In a list, "password", "x" is a pair. A dict's value and its next key are not.
            gap = ",\n" if is_dict else ", "
        pieces.append("}" if is_dict else "]")

    def _passes(self, value: str) -> bool:
        """Move past the next part of the text, if `value` is that."""
        text, end = self._text, self._passed + len(value)
        if text.startswith(value, self._passed) and (end == len(text) or text.startswith(SEPARATOR, end)):
            self._passed = end + len(SEPARATOR)
            return True
        return False


def _as_text(value: Any) -> str | None:
    """As a reader of the output would have it; None for what can hold nothing to redact."""
    if value is None or isinstance(value, int | float):
        return str(int(value)) if value and _MIN_NUMBER <= value < 1e20 and not value % 1 else None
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


class EditablePage:
    """A page, and a copy of its record that is kept in step with the page's text."""

    def __init__(self, page: Page) -> None:
        self.page, self.is_changed = page, False
        if page.text_fields and "\ufffd" in page.text:  # reading may have replaced lone surrogates
            self.set_parts([to_utf8(part).decode() for part in self.text_parts()[0]])

    @cached_property
    def record(self) -> dict[str, Any]:
        copy: dict[str, Any] = plain_copy(self.page.fields)
        return copy

    @cached_property
    def _slots(self) -> list[Slot]:
        places = texts_at(self.record, self.page.text_fields).by_place
        return [(reduce(getitem, place[:-1], self.record), place[-1]) for place in places]  # type: ignore

    def text_parts(self) -> tuple[list[str], list[str]]:
        """The fields or turns of the text, and the gaps around them."""
        parts = [holder[key] for holder, key in self._slots] or [self.page.text]
        return parts, ["", *[SEPARATOR] * (len(parts) - 1), ""]

    def set_parts(self, parts: list[str]) -> None:
        for (holder, key), part in zip(self._slots, parts, strict=False):
            holder[key] = part
        self.page.text, self.is_changed = SEPARATOR.join(filter(None, parts)), True

    def set_fields(self, fields: SerializedFields, values: list[str]) -> None:
        renamed = fields.write_back(values)
        self._slots[:] = [(holder, renamed.get(id(holder), {}).get(key, key)) for holder, key in self._slots]
        self.set_parts(self.text_parts()[0])
