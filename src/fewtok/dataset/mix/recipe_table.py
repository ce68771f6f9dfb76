"""The tables of a recipe as people type them, with errors that name the place and the remedy."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fewtok.corpus.settings_file import blaming, by_known_keys, known_key
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import shown
from fewtok.runtime.validation import as_number, is_percent


class Table:
    """Keys are found as `by_known_keys` finds them, and one that is not known is refused."""

    def __init__(self, place: str, values: Any, keys: Iterable[str], at_top: Iterable[str] = ()) -> None:
        self.place, self._keys = place, list(keys)
        if not isinstance(values, Mapping):
            raise self.error(f"found {shown(values)} where a table of keys belongs. Write key = value lines.")
        with blaming(place):
            self._values = by_known_keys(values, self._keys, list(at_top))

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def wrong(self, key: str, wanted: str) -> InputError:
        return self.error(f"{key} is {shown(self._values[key])}. Give {wanted}.")

    def raw(self, key: str, default: Any = None) -> Any:
        return self._values.get(key, default)

    def text(self, key: str) -> str | None:
        if key in self and not _is_text(self._values[key]):
            raise self.wrong(key, "some text in quotes")
        return os.fspath(self._values[key]) if key in self else None

    def texts(self, key: str) -> list[str]:
        """One text, or a list of them."""
        value = self.raw(key, [])
        items = value if isinstance(value, list | tuple) else [value]
        if not all(map(_is_text, items)):
            raise self.wrong(key, "some text in quotes, or a list of them")
        return [os.fspath(item) for item in items]

    def flag(self, key: str) -> bool:
        value = {"true": True, "false": False}.get(str(self.raw(key, False)).lower())
        if value is None:
            raise self.wrong(key, "true or false")
        return value

    def number(self, key: str, default: float, least: float, most: float, wanted: str = "") -> float:
        value = as_number(self.raw(key)) if key in self else default
        if value is None or (key in self and not least <= value <= most):
            raise self.wrong(key, wanted or f"a number from {least:g} to {most:g}")
        return value

    def count(self, key: str, least: int = 1) -> int | None:
        if key not in self:
            return None
        value = self.number(key, 0, least, 1e15, wanted := 'a whole number, such as 4096 or "10B"')
        if re.fullmatch(r"[1-9]\d{0,2}\.0+", str(self.raw(key)).strip()):  # 8.000, as German writes 8000
            raise self.wrong(key, "a whole number with no point, neither for decimals nor for thousands")
        if abs(value - round(value)) > 1e-9 * value or is_percent(self.raw(key)):
            raise self.wrong(key, wanted)
        return round(value)

    def named(self, key: str, keys: list[str], most: int) -> Iterator[tuple[str | None, "Table"]]:
        """The tables written as [key.NAME], or as [[key]] with or without a name."""
        value, keys = self.raw(key, []), ["name", *keys]
        if isinstance(value, Mapping) and any(not isinstance(v, Mapping) for v in value.values()):
            value = [value] if any(known_key(name, keys) for name in value) else value
        if not isinstance(value, Mapping | list):
            raise self.wrong(key, f"tables, each under [[{key}]] or [{key}.NAME]")
        if len(value) > most:
            raise self.error(f"there are {len(value):,} {key}. Give at most {most:,}.")
        items = value.items() if isinstance(value, Mapping) else ((None, item) for item in value)
        for number, (name, item) in enumerate(items, 1):
            typed = item.get("name") if isinstance(item, Mapping) else None
            label = shown(name or typed) if name or typed else number
            table = Table(f"{self.place}, {key.removesuffix('s')} {label}", item, keys, self._keys)
            yield table.text("name") or name, table


def _is_text(value: Any) -> bool:
    return isinstance(value, str | os.PathLike) and bool(os.fspath(value).strip())
