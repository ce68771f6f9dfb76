"""Plain text: a file is one document. A huge one is cut at places where every split rule ends a piece."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from fewtok.corpus.documents import Record
from fewtok.corpus.reader_context import NO_FIELDS, Reading
from fewtok.corpus.streams import BLOCK

WHOLE_BYTES = 8 * BLOCK

# Places where every named split rule ends a piece, whether or not the text goes on. Not every line break is
# one: gpt2 leaves the last of several to the next line, and o200k joins ".\n/" into one piece.
# Each pattern starts with the rare character, which `re` finds fast, and comes with the cut's offset from it.
CUTS = (
    (re.compile(r"\n(?<=\S\n)(?=[^\s/])"), 1),  # after a lone line feed
    (re.compile(r"[\r\n](?<=[^\W_][\r\n])"), 0),  # before a line break that follows a letter or digit
    (re.compile(r"[ .,;、。，](?<=\S |[^\W_].)"), 0),  # for want of those, at the end of a word
)

_UTF16 = re.compile("\0(?:[ -~]\0){8}")  # as `>>` in Windows PowerShell appends it to any file


def read(reading: Reading) -> Iterator[Record]:
    span = reading.source.span
    huge = span or len(reading.stream.peek(WHOLE_BYTES + 1)) > WHOLE_BYTES
    blocks = reading.text_blocks(BLOCK - span.start % BLOCK if span else BLOCK)
    line = 1
    for text in _parts(reading, blocks) if huge else ["".join(blocks)]:
        kept = text
        if reading.undecodable or ("\0" in text and _UTF16.search(text)):
            lines = enumerate(re.split(r"(?<=\n)", text), line)
            kept = "".join(row for number, row in lines if _is_utf8(reading, number, row))
        if kept or not text:
            yield line, kept, NO_FIELDS
        line += text.count("\n")


def _is_utf8(reading: Reading, line: int, text: str) -> bool:
    if _UTF16.search(text):
        reading.reject(line, "the text changes from UTF-8 to UTF-16. Write the whole file in one encoding")
        return False
    return reading.decodes(line, text)


def cut_in_block(file: BinaryIO, number: int) -> int | None:
    """The byte at which a huge file is cut in one of its later blocks; None if there is no such place."""
    file.seek(number * BLOCK - 3)
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:  # a character that the block's edge divides belongs to the later block
        decoder.decode(file.read(3).lstrip(bytes(range(0x80, 0xC0))))
        start = number * BLOCK - len(decoder.getstate()[0])
        block = decoder.decode(file.read(BLOCK))
    except UnicodeDecodeError:
        return None
    return start + len(block[:end].encode()) if (end := _cut(block)) else None


def _cut(block: str) -> int:
    return next((match.start() + offset for cut, offset in CUTS if (match := cut.search(block))), 0)


def _parts(reading: Reading, blocks: Iterator[str]) -> Iterator[str]:
    """The text again, cut once in each block but the first. A span starts and ends at such cuts."""
    span = reading.source.span
    ends_at_cut = span and span.end < span.file_size
    held, line = [next(blocks)], 1
    for block in chain(blocks, [""]):
        end = 0 if ends_at_cut and not reading.stream.peek(1) else _cut(block)
        if end or not block:
            part = "".join([*held, block[:end]])
            held = [block[end:]]
            line += part.count("\n")
            yield part
        else:
            held.append(block)
            if len(held) * BLOCK > reading.options.max_record_bytes + BLOCK:
                raise reading.too_large(line)
