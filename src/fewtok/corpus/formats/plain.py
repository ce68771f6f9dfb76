"""Plain text: a file is one document, and a huge one is cut where no split rule can tell."""

import re
from collections.abc import Iterator
from itertools import chain

from fewtok.corpus import limits
from fewtok.corpus.reading import NO_FIELDS, Reading, Record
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


def read(reading: Reading) -> Iterator[Record]:
    huge = len(reading.stream.peek(WHOLE_BYTES + 1)) > WHOLE_BYTES
    blocks = reading.text_blocks()
    line = 1
    for text in _parts(reading, blocks) if huge else ["".join(blocks)]:
        kept = text
        if reading.undecodable:
            lines = enumerate(re.split(r"(?<=\n)", text), line)
            kept = "".join(row for number, row in lines if reading.decodes(number, row))
        if kept or not text:
            yield line, kept, NO_FIELDS
        line += text.count("\n")


def _parts(reading: Reading, blocks: Iterator[str]) -> Iterator[str]:
    """The text again, cut once in each block but the first."""
    held, line = [next(blocks)], 1
    for block in chain(blocks, [""]):
        end = next((match.start() + offset for cut, offset in CUTS if (match := cut.search(block))), 0)
        if end or not block:
            part = "".join([*held, block[:end]])
            held = [block[end:]]
            line += part.count("\n")
            yield part
        else:
            held.append(block)
            if len(held) * BLOCK > limits.RECORD_BYTES + BLOCK:
                raise reading.too_large(line)
