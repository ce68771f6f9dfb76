"""JSON in any layout: one record per line, an array, or pretty-printed records one after another."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

import msgspec

from fewtok.corpus import fields, limits
from fewtok.corpus.documents import Record, WrittenNumber
from fewtok.corpus.fields import texts_at
from fewtok.corpus.messages import quoted_names
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import BLOCK

_OPENS_INDENTED = re.compile(r"[^\n]*[{\[,][ \t\r]*\n[\r\n]*[ \t\"]")

DECODER = json.JSONDecoder(strict=False)

_SPACE = re.compile("[ \t\r\n\ufeff\x1a]*")
# A fault or an end this near the end of the text may only be a cut token, such as -Infinity or \ud83e\udd89.
_MARGIN = 16
# Up to the next comma or bracket, past strings and empty containers.
_TO_MARK = re.compile(r'(?:[^"\[\]{},]++|"(?:[^"\\]++|\\.)*+"?|[\[{]\s*+[\]}])*+(.?)', re.DOTALL)
_DEPTHS = {"[": 1, "{": 1, "]": -1, "}": -1, ",": 0}


def read(reading: Reading) -> Iterator[Record]:
    values = read_lines(reading) if is_line_by_line(reading) else read_values(reading)
    verbatim = reading.options.verbatim
    for line, value in _unwrapped(reading, values):
        if verbatim and type(value) is dict and _is_too_deep(value):
            reading.reject(line, f"the record is nested over {limits.VERBATIM_DEPTH} levels deep. Flatten it")
        elif record := reading.record(line, value):
            yield record


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(limits.VERBATIM_DEPTH):
        items = (item for each in level for item in (each.values() if type(each) is dict else each))
        if not (level := [item for item in items if type(item) is dict or type(item) is list]):
            return False
    return True


def sniff(reading: Reading) -> bool:
    """Whether a file without a JSON suffix holds JSON records. With another suffix it needs a text field."""
    if not re.match(rb"""\s*(\[\s*)?\{\s*["']""", reading.stream.peek(4096)):
        return False
    bare = not PurePath(reading.source.path).suffix
    try:
        first, _ = DECODER.raw_decode(_head(reading).lstrip("[ \t\r\n"))
    except (ValueError, RecursionError):
        return bare
    wanted = reading.options.text_fields
    return bare or bool(texts_at(first, wanted).found if wanted else fields.usual_fields(first))


def _head(reading: Reading) -> str:
    return reading.stream.peek(BLOCK).decode(errors="replace").lstrip()


def is_line_by_line(reading: Reading) -> bool:
    head = _head(reading)
    if head.startswith("["):
        return False
    try:
        _, end = DECODER.raw_decode(head)
    except (ValueError, RecursionError):  # broken, or longer than the head
        return not _OPENS_INDENTED.match(head)
    return "\n" not in head[:end] and not re.match(r"[ \t\r]*[{,]", head[end:])


def _unwrapped(reading: Reading, values: Iterator[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """The records inside, if the whole file is one object around one list of them: {"data": [...]}."""
    first = list(islice(values, 1))
    if first and type(top := first[0][1]) is dict and not fields.holding(top, reading.options.text_fields):
        lists = [v for v in top.values() if type(v) is list and v and type(v[0]) is dict]
        if len(lists) == 1 and (reading.options.text_fields or "role" not in lists[0][0]):  # else a chat
            first += islice(values, 1)
            if len(first) == 1:
                reading.unit = "record"
                return enumerate(lists[0], 1)
    return chain(first, values)


def read_lines(reading: Reading) -> Iterator[tuple[int, Any]]:
    number, verbatim, parse = 0, reading.options.verbatim, msgspec.json.Decoder().decode
    max_bytes, max_values = reading.options.max_record_bytes, reading.options.max_record_values
    unfinished = bytearray()
    for chunk in chain(reading.stream, [b"\n"]):
        if not unfinished and chunk.isspace():
            number += chunk.count(b"\n")
            continue
        lines: list[Any] = io.BytesIO(chunk).readlines()
        rest = b"" if chunk.endswith(b"\n") else lines.pop()
        if len(unfinished) + len(lines[0] if lines else rest) > max_bytes:
            raise reading.too_large(number + 1)
        if lines and unfinished:
            unfinished += lines[0]
            lines[0], unfinished = unfinished, bytearray()
        unfinished += rest
        for line in lines:
            number += 1
            if len(line) > max_values and _has_too_many_values(line, max_values):
                raise reading.too_many_values(number)
            try:
                value = _parse_leniently(reading, number, line) if verbatim else parse(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                value = _parse_leniently(reading, number, line)
            if value is not fields.MISSING:
                yield number, value


def _has_too_many_values(line: bytes, most: int) -> bool:
    marks = sum(map(line.count, b",[{"))
    return marks > most and has_too_many_values(line.decode("latin-1"), 0, most)


def _parse_leniently(reading: Reading, number: int, line: bytes) -> Any:
    """Python's parser takes what msgspec refuses and other tools write: lone surrogates, NaN, raw tabs."""
    try:
        # Files joined by `cat` leave their byte-order marks at the starts of lines.
        if text := line.decode().lstrip("\ufeff").rstrip(" \t\r\n\x1a"):
            return decoder_for(reading).decode(text)
    except UnicodeDecodeError:
        reading.reject_encoding(number, bytes(line))
    except (ValueError, RecursionError) as error:
        column = f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        reading.reject(number, f"{describe(error)}{column}. Mend the line")
    return fields.MISSING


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


def has_too_many_values(text: str, start: int, most: int) -> bool:
    """Whether the value at `start`, which may be unfinished, is over the limit, without parsing it."""
    if len(text) - start <= most:
        return False
    depth = values = 0
    for match in _TO_MARK.finditer(text, start):
        change = _DEPTHS.get(match[1], -depth)
        depth, values = depth + change, values + (change >= 0)
        if depth <= 0 or values > most:
            break
    return values > most


def read_values(reading: Reading) -> Iterator[tuple[int, Any]]:
    """Each value with its line. An outer array is replaced by its items."""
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
    """A position in a window of the text, which grows until it holds the next value whole.

    ijson gives no line numbers, refuses NaN, raw tabs and long integers, and turns a lone surrogate into "?".
    """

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
            if has_too_many_values(self.text, self.at, self.reading.options.max_record_values):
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
        held, most = len(self.text) - self.at, self.reading.options.max_record_bytes
        if held > most:
            raise self.reading.too_large(self.line)
        more, size = [], 0
        for block in self.blocks:
            more.append(block)
            size += len(block)
            if size >= held or held + size > most:
                break
        if more:
            self.text, self.at = "".join([self.text[self.at :], *more]), 0
        return bool(more)
