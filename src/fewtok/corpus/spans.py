"""Dividing one large file: JSON Lines between lines, Parquet between row groups, text between documents."""

import codecs
import functools
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise
from pathlib import PurePath
from typing import BinaryIO

from fewtok.corpus import formats
from fewtok.corpus.documents import Source, Span
from fewtok.corpus.formats import json_records, parquet, plain_text
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.reader_context import Item, Reading
from fewtok.corpus.streams import BLOCK, RawFile, Stream, suffix_of
from fewtok.runtime.errors import InputError


def may_divide(source: Source) -> bool:
    """Whether a file may be divisible, by its name alone, which saves opening thousands of archives."""
    is_packed = PurePath(source.path.lower()).suffix != suffix_of(source.path)
    return bool(source.size) and not source.span and not is_packed


def divide(source: Source, options: ReadOptions, size: int) -> list[Source]:
    """Spans of about `size` bytes that together give the file's documents, or else the file itself."""
    total = source.size or 0
    count = round(total / size)
    if count < 2 or not may_divide(source):
        return [source]
    reading = Reading(source, options)
    try:
        raw = reading.open(check_expansion_first=False)
        opened, reader = reading.stream, formats.choose(reading)
        if reading.is_compressed or reading.stream is not opened:  # or in another encoding
            return [source]
        cuts = [total * number // count for number in range(1, count)]
        key = None
        if reader is parquet.read:
            format, starts = "parquet", parquet.group_starts(source)[1:]
            cuts = sorted({min(starts, key=lambda start: abs(start - cut)) for cut in cuts} if starts else ())
        elif (
            reader is plain_text.read
            and total > plain_text.WHOLE_BYTES
            and not raw.head.startswith(codecs.BOM_UTF8)
        ):
            with raw.opened() as file:
                found = [
                    plain_text.cut_in_block(file, block) for block in {cut // BLOCK for cut in cuts} - {0}
                ]
            format, cuts = "text", sorted(filter(None, found))
        elif reader is json_records.read and (key := _text_key(reading)) is not None:
            format = "jsonl"
        else:
            return [source]
    except InputError:  # reading it will name the fault
        return [source]
    spans = [Span(start, end, total, format, key) for start, end in pairwise([0, *cuts, total])]
    return [spanned(source, span) for span in spans] if cuts else [source]


def spanned(source: Source, span: Span) -> Source:
    return replace(source, size=span.end - span.start, span=span)


def open_span(reading: Reading) -> tuple[RawFile, Iterator[Item]]:
    """The span's stored bytes, and its records. A line belongs to the span in which it starts."""
    source, span = reading.source, reading.source.span
    assert span
    if span.format == "parquet":
        raw = RawFile(source, (span.start, span.end if span.hashed else span.start))
        reading.stream = Stream(raw.blocks())
        return raw, parquet.read(reading)
    start, end = span.start, span.end
    if span.format == "jsonl":
        with RawFile(source).opened() as file:
            start, end = _line_start(file, start), _line_start(file, end)
    raw = RawFile(source, (start, end))
    reading.stream, reading.key = Stream(_counting_lines(raw, reading)), span.key
    if span.key is not None and not reading.options.text_fields:
        reading.use_field(span.key)
    reading.lines_before = functools.cache(
        lambda: _lines_in(RawFile(source, (0, start))) if span.lines_before is None else span.lines_before
    )
    if span.format == "text":
        return raw, plain_text.read(reading)
    records = (reading.record(line, value) for line, value in json_records.read_lines(reading))
    return raw, filter(None, records)


def _text_key(reading: Reading) -> str | None:
    """The field with the first record's text, if the file starts as JSON Lines with two records or more."""
    if not json_records.is_line_by_line(reading):
        return None
    first = list(islice(json_records.read_lines(reading), 2))
    return reading.key if len(first) == 2 and reading.record(*first[0]) else None


def _line_start(file: BinaryIO, offset: int) -> int:
    """The first start of a line at or after `offset`, or the end of the file."""
    if not offset:
        return 0
    file.seek(at := offset - 1)
    while block := file.read(BLOCK >> 4):
        if (found := block.find(b"\n")) >= 0:
            return at + found + 1
        at += len(block)
    return at


def _counting_lines(raw: RawFile, reading: Reading) -> Iterator[bytes]:
    for block in raw.blocks():
        reading.line_feeds += block.count(b"\n")
        yield block


def _lines_in(raw: RawFile) -> int:
    return sum(block.count(b"\n") for block in raw.blocks())
