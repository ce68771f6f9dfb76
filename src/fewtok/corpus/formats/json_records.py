"""JSON in any layout: one record per line, an array, or pretty-printed records one after another."""

import io
import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

import msgspec

from fewtok.corpus import fields, limits
from fewtok.corpus.formats.json_values import DECODER, decoder_for, describe, has_too_many_values, read_values
from fewtok.corpus.paths import texts_at
from fewtok.corpus.reading import Reading, Record
from fewtok.corpus.streams import BLOCK

_OPENS_INDENTED = re.compile(r"[^\n]*[{\[,][ \t\r]*\n[\r\n]*[ \t\"]")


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
    """Whether a file of no telling name holds records. One with a suffix must show a text field as well."""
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
    unfinished = bytearray()
    for chunk in chain(reading.stream, [b"\n"]):
        if not unfinished and chunk.isspace():
            number += chunk.count(b"\n")
            continue
        lines: list[Any] = io.BytesIO(chunk).readlines()
        rest = b"" if chunk.endswith(b"\n") else lines.pop()
        if len(unfinished) + len(lines[0] if lines else rest) > limits.RECORD_BYTES:
            raise reading.too_large(number + 1)
        if lines and unfinished:
            unfinished += lines[0]
            lines[0], unfinished = unfinished, bytearray()
        unfinished += rest
        for line in lines:
            number += 1
            if len(line) > limits.RECORD_VALUES and _has_too_many_values(line):
                raise reading.too_many_values(number)
            try:
                value = _parse_leniently(reading, number, line) if verbatim else parse(line)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                value = _parse_leniently(reading, number, line)
            if value is not fields.MISSING:
                yield number, value


def _has_too_many_values(line: bytes) -> bool:
    marks = sum(map(line.count, b",[{"))
    return marks > limits.RECORD_VALUES and has_too_many_values(line.decode("latin-1"))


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
