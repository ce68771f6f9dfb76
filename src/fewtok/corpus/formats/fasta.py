"""FASTA. A record is one document, and a chromosome is cut into several, so that memory stays flat."""

import re
import string
from collections.abc import Iterator

from fewtok.corpus import limits
from fewtok.corpus.formats.sequence_detection import with_line_feeds
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.record_batch import Sequences, in_blocks, record_label
from fewtok.corpus.streams import BLOCK

WHOLE_BASES = 8 * BLOCK
PART_BASES = BLOCK

_LETTERS = string.ascii_letters.encode() + b"*"
_LAYOUT = string.whitespace.encode() + b"-."  # the last two are the gaps of an alignment
_COMMENT = re.compile(rb"\n;[^\n]*")


def read(reading: Reading) -> Iterator[Sequences]:
    return in_blocks(reading.source.name, _documents(reading))


def _documents(reading: Reading) -> Iterator[tuple[int, bytes, bytes]]:
    """A record above WHOLE_BASES comes in parts of PART_BASES, wherever its lines and blocks end."""
    number = start = 0
    title, held = b"", bytearray()
    is_bad = is_cut = False
    for line, new_title, text in _chunks(reading):
        if new_title is not None:
            if number and not is_bad and (held or not is_cut):
                yield start, title, bytes(held)
            number, start, title = number + 1, line, new_title.strip()
            held.clear()
            is_bad = is_cut = False
        bases = text.translate(None, _LAYOUT)
        if is_bad or not bases:
            continue
        if not number or (not bases.isalpha() and bases.translate(None, _LETTERS)):
            is_bad = True
            _reject(reading, line, record_label(number, title) if number else None, text)
            continue
        held += bases
        is_cut = is_cut or len(held) > WHOLE_BASES
        while is_cut and len(held) >= PART_BASES:
            yield start, title, bytes(held[:PART_BASES])
            del held[:PART_BASES]
    if number and not is_bad and (held or not is_cut):
        yield start, title, bytes(held)


def _chunks(reading: Reading) -> Iterator[tuple[int, bytes | None, bytes]]:
    """Stretches of sequence text: the line where each starts, its title if it opens a record, the text."""
    stream = with_line_feeds(reading.stream)
    line, ahead = 0, b"\n"
    while True:
        block = stream.read(max(BLOCK, len(ahead)))
        text, ahead = ahead + block, b""
        last = text.rfind(b"\n")
        if block and last >= 0 and text[last + 1 : last + 2] in b">;":  # a title may go on in the next block
            text, ahead = text[:last], text[last:]
        head, *records = _COMMENT.sub(b"\n", text).split(b"\n>")
        yield line, None, head
        line += head.count(b"\n")
        for record in records:
            title = record.partition(b"\n")[0]
            yield line + 1, title, record[len(title) :]
            line += 1 + record.count(b"\n")
        if not block:
            return
        if len(ahead) > limits.RECORD_BYTES:
            raise reading.too_large(line + 1)


def _reject(reading: Reading, line: int, record: str | None, text: bytes) -> None:
    stray = text.translate(None, _LAYOUT + (_LETTERS if record else b""))[:1]
    line += text.count(b"\n", 0, text.index(stray))
    if not record:
        remedy = f"Add one, or check {reading.remedies.format}"
        if stray == b"@":
            remedy = f"It looks like FASTQ: {reading.remedies.give_format('fastq')}"
        reading.reject(line, f"FASTA starts with a '>' title, and this text has none. {remedy}")
    elif stray == b">":
        reading.reject(line, f"{record} has a '>' inside a line. Start each title on a line of its own")
    else:
        reading.reject(line, f"{record} has {stray.decode('latin-1')!a} among its bases. Mend it")
