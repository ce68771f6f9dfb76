"""Streaming the values of a JSON array, or values that follow each other, however they are laid out."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.fields import quoted_names
from fewtok.corpus.reading import Reading
from fewtok.corpus.values import WrittenNumber

DECODER = json.JSONDecoder(strict=False)

_SPACE = re.compile("[ \t\r\n\ufeff\x1a]*")
# A fault or an end this near the end of the text may only be a cut token, such as -Infinity or \ud83e\udd89.
_MARGIN = 16
# Up to the next comma or bracket, past strings and empty containers.
_TO_MARK = re.compile(r'(?:[^"\[\]{},]++|"(?:[^"\\]++|\\.)*+"?|[\[{]\s*+[\]}])*+(.?)', re.DOTALL)
_DEPTHS = {"[": 1, "{": 1, "]": -1, "}": -1, ",": 0}


class _RepeatedName(ValueError):
    pass


def _number(written: str) -> float:
    value = float(written)
    return value if "e" not in written and repr(value) == written else WrittenNumber(written)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise _RepeatedName(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return record


_VERBATIM = json.JSONDecoder(strict=False, parse_float=_number, object_pairs_hook=_object)


def decoder_for(reading: Reading) -> json.JSONDecoder:
    return _VERBATIM if reading.options.verbatim else DECODER


def has_too_many_values(text: str, start: int = 0) -> bool:
    """Of the value at `start`, which may be unfinished. A parser would build them all before it told."""
    if len(text) - start <= limits.RECORD_VALUES:
        return False
    depth = values = 0
    for match in _TO_MARK.finditer(text, start):
        change = _DEPTHS.get(match[1], -depth)
        depth, values = depth + change, values + (change >= 0)
        if depth <= 0 or values > limits.RECORD_VALUES:
            break
    return values > limits.RECORD_VALUES


def read_values(reading: Reading) -> Iterator[tuple[int, Any]]:
    """Each value and its line; the items of an outer array stand for it."""
    cursor = _Cursor(reading)
    while mark := cursor.next_mark():
        if mark == ",":
            cursor.advance(1)
        elif mark != "[":
            yield from cursor.value()
        else:
            cursor.advance(1)
            while cursor.next_mark() != "]":
                yield from cursor.value()
                if (mark := cursor.next_mark()) == ",":
                    cursor.advance(1)
                elif mark and mark != "]":
                    raise reading.error(cursor.line, "not valid JSON (a comma is missing). Mend the file")
            cursor.advance(1)


def describe(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "the record is nested too deeply"
    if isinstance(error, _RepeatedName):
        return f"an object has two fields named {quoted_names(error.args)}, and one would be lost"
    if isinstance(error, json.JSONDecodeError):
        if error.doc.startswith(("//", "/*", "#"), error.pos):
            return "not valid JSON (it has a comment)"
        if error.doc.startswith(("'", "None", "True", "False"), error.pos):
            return "not valid JSON (it is written as Python prints it, and not with json.dumps)"
        if error.doc[: error.pos + 1].replace(" ", "").endswith((",}", ",]")):
            return "not valid JSON (a comma has nothing after it)"
        return f"not valid JSON ({error.msg.removesuffix(' at').removesuffix(' starting').lower()})"
    return "a number has too many digits"


class _Cursor:
    """A place in a window of the text, which grows until it holds the next value whole."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.blocks = reading.text_blocks()
        self.text, self.at, self.line = "", 0, 1

    def advance(self, length: int) -> None:
        self.line += self.text.count("\n", self.at, self.at + length)
        self.at += length

    def next_mark(self) -> str:
        """Move to the next character that is not a space and return it; "" at the end."""
        while True:
            if space := _SPACE.match(self.text, self.at):
                self.advance(space.end() - self.at)
            if self.at < len(self.text) or not self._grow():
                return self.text[self.at : self.at + 1]

    def value(self) -> Iterator[tuple[int, Any]]:
        """The next value, or nothing if it is rejected."""
        while True:
            if has_too_many_values(self.text, self.at):
                raise self.reading.too_many_values(self.line)
            try:
                value, end = decoder_for(self.reading).raw_decode(self.text, self.at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self.text) - _MARGIN
                if not (cut and self._grow()):
                    raise self._broken(error, error.pos) from None
            except (ValueError, RecursionError) as error:
                raise self._broken(error, self.at) from None
            else:
                if end <= len(self.text) - _MARGIN or not self._grow():
                    break
        if not self.reading.undecodable or self.reading.decodes(self.line, self.text[self.at : end]):
            yield self.line, value
        self.advance(end - self.at)

    def _broken(self, error: Exception, position: int) -> Exception:
        line = self.line + self.text.count("\n", self.at, position)
        if position >= len(self.text):
            return self.reading.error(line, "the JSON is cut short. Download or copy the file again")
        return self.reading.error(line, f"{describe(error)}. Mend the file")

    def _grow(self) -> bool:
        """Double the window, so that parsing a long value again and again stays linear."""
        held = len(self.text) - self.at
        if held > limits.RECORD_BYTES:
            raise self.reading.too_large(self.line)
        more, size = [], 0
        for block in self.blocks:
            more.append(block)
            size += len(block)
            if size >= held or held + size > limits.RECORD_BYTES:
                break
        if more:
            self.text, self.at = "".join([self.text[self.at :], *more]), 0
        return bool(more)
