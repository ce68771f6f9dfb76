"""FASTQ, wrapped or not, after Cock et al., Nucleic Acids Research 38:1767.

A line of qualities may start with @ or +, so only their number tells where a record ends. What the quality
characters mean is the DNA domain's.
"""

import re
from collections.abc import Iterator

import numpy as np

from fewtok.corpus import limits
from fewtok.corpus.formats.sequence_detection import with_line_feeds
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.record_batch import Sequences, record_label
from fewtok.corpus.streams import BLOCK
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import inline, kernel

_NOT_A_BASE = re.compile(rb"[^A-Za-z.-]")
_NOT_A_QUALITY = re.compile(rb"[^!-~]")

# Why parsing stopped. After MORE, the lines that are left hold no whole record.
MORE, NO_TITLE, NO_PLUS, BAD_BASE, OTHER_TITLE, BAD_QUALITY, UNEVEN, CUT = range(8)
# The columns of `found`: a record's first line, and where its bases and its title end in the outputs.
LINE, BASES_END, TITLE_END = range(3)

_AT, _PLUS, _DOT, _DASH, _SPACE, _TAB, _RETURN = b"@+.- \t\r"


def read(reading: Reading) -> Iterator[Sequences]:
    stream, parser, ahead = with_line_feeds(reading.stream), _Parser(reading), b""
    while True:
        # Doubling keeps a long record's cost linear.
        block = stream.read(max(BLOCK, min(len(ahead), limits.RECORD_BYTES - len(ahead))))
        ahead += block if block or ahead.endswith(b"\n") else b"\n"
        if not block or b"\n" in block:
            records, ahead = parser.parse(ahead, is_last=not block)
            if len(records):
                yield records
        if not block:
            return
        if len(ahead) > limits.RECORD_BYTES:
            raise reading.too_large(parser.line)


class _Parser:
    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.line = 1  # of the text that comes next
        self._records = 0  # before that text, the bad ones too
        self._is_resyncing = False  # whether no good record has followed the last fault

    def parse(self, data: bytes, *, is_last: bool) -> tuple[Sequences, bytes]:
        """The whole records at the start of `data`, and the rest of it."""
        text = np.frombuffer(data, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(text == ord("\n")) + 1])
        lines = len(starts) - 1
        found = np.zeros((lines // 2 + 2, 3), np.int64)
        titles, bases, qualities = (np.empty(len(text), np.uint8) for _ in range(3))
        first = done = 0
        while True:
            before = done
            cause, done, first, *fault = parse(text, starts, first, done, found, titles, bases, qualities)
            self._records += done - before
            self._is_resyncing &= done == before
            if cause == MORE or (cause == CUT and not is_last):
                break
            if not self._is_resyncing or _opens_record(data, starts, first):
                self._records += 1
                self.reading.reject(self.line + fault[0], self._problem(data, starts, cause, first, *fault))
            self._is_resyncing = True
            next_title = data.find(b"\n@", int(starts[first]))
            first = lines if next_title < 0 else int(np.searchsorted(starts, next_title + 1))

        numbers, base_ends, title_ends = np.ascontiguousarray(found[: done + 1].T)
        records = Sequences(
            self.reading.source.name,
            numbers[1:] + self.line,
            Ragged(titles[: title_ends[-1]], title_ends),
            Ragged(bases[: base_ends[-1]], base_ends),
            qualities[: base_ends[-1]],
        )
        self.line += first
        return records, data[starts[first] :]

    def _problem(
        self, data: bytes, starts: Array, cause: int, first: int, at: int, bases: int, qualities: int
    ) -> str:
        title, row = (data[starts[line] : starts[line + 1]].rstrip(b" \t\r\n") for line in (first, at))
        if cause == NO_TITLE:
            as_fasta = self.reading.remedies.give_format("fasta")
            remedy = f"It looks like FASTA: {as_fasta}" if row.startswith(b">") else "Mend it"
            shown = row[:30].decode("latin-1")
            return f"record {self._records:,} should start with an '@' title, not {shown!a}. {remedy}"
        record = record_label(self._records, title[1:])
        if cause == CUT:
            place = f"after {qualities:,} of its {bases:,}" if qualities > 0 else "before its"
            return f"{record} is cut short: the file ends {place} qualities. Download or copy it again"
        if cause == NO_PLUS:
            return f"{record} has no '+' line and no qualities before the next title. Mend it"
        if cause == OTHER_TITLE:
            return f"{record} has another title on its '+' line. Make the two the same"
        if cause == UNEVEN:
            return f"{record} has {bases:,} bases and {qualities:,} qualities. Mend it"
        part, pattern = ("bases", _NOT_A_BASE) if cause == BAD_BASE else ("qualities", _NOT_A_QUALITY)
        stray = pattern.findall(row)[0].decode("latin-1")
        remedy = "Convert colour space to bases" if part == "bases" and stray in "0123" else "Mend it"
        return f"{record} has {stray!a} among its {part}. {remedy}"


def _opens_record(data: bytes, starts: Array, line: int) -> bool:
    """After a fault, tells a title from qualities that start with @, so that each bad record counts once."""
    return line + 3 < len(starts) and data[starts[line]] == ord("@") and data[starts[line + 2]] == ord("+")


@inline
def _line(text: Array, starts: Array, line: int) -> Array:
    """A line, less the white space at its end."""
    start, end = starts[line], starts[line + 1] - 1
    while end > start and (text[end - 1] == _RETURN or text[end - 1] == _SPACE or text[end - 1] == _TAB):
        end -= 1
    return text[start:end]


@inline
def _copy_bases(row: Array, out: Array) -> bool:
    """Also says whether all are letters or marks of a missing base. Without a branch, it is vectorised."""
    bad = False
    for place in range(len(row)):
        out[place] = byte = row[place]
        bad |= (((byte | 32) < 97) | ((byte | 32) > 122)) & (byte != _DOT) & (byte != _DASH)
    return not bad


@inline
def _copy_qualities(row: Array, out: Array) -> bool:
    bad = False
    for place in range(len(row)):
        out[place] = byte = row[place]
        bad |= (byte < 33) | (byte > 126)
    return not bad


@inline
def _same(one: Array, other: Array) -> bool:
    same = len(one) == len(other)
    for place in range(min(len(one), len(other))):
        same &= one[place] == other[place]
    return same


@kernel
def parse(
    text: Array,
    starts: Array,
    line: int,
    done: int,
    found: Array,
    titles: Array,
    bases: Array,
    qualities: Array,
) -> tuple[int, int, int, int, int, int]:
    """Read records from `line` on, after the `done` that the outputs hold; row 0 of `found` is zeros.

    Returns the cause, the records done, the first line of the one that is not, the line at fault, and how
    many bases and qualities it has. The outputs must be as long as the text.
    """
    lines = len(starts) - 1
    while True:
        while line < lines and not len(_line(text, starts, line)):
            line += 1
        first = line
        if line == lines:
            return MORE, done, first, line, 0, 0
        title = _line(text, starts, line)
        if title[0] != _AT:
            return NO_TITLE, done, first, line, 0, 0

        begin, length, rated = found[done, BASES_END], 0, 0
        while True:
            line += 1
            if line == lines:
                return CUT, done, first, line - 1, length, -1
            row = _line(text, starts, line)
            if len(row) and row[0] == _PLUS:
                break
            if not _copy_bases(row, bases[begin + length :]):
                return NO_PLUS if row[0] == _AT else BAD_BASE, done, first, line, length, 0
            length += len(row)
        if len(row) > 1 and not _same(row[1:], title[1:]):
            return CUT if line + 1 == lines else OTHER_TITLE, done, first, line, length, -1

        plus = line
        while rated < length:
            line += 1
            if line == lines:
                return CUT, done, first, line - 1, length, rated
            row = _line(text, starts, line)
            valid = _copy_qualities(row, qualities[begin + rated :])
            if not valid or rated + len(row) > length:
                if row[0] == _AT and line > plus + 1:  # the next record's title
                    return UNEVEN, done, first, line - 1, length, rated
                return UNEVEN if valid else BAD_QUALITY, done, first, line, length, rated + len(row)
            rated += len(row)
        line += 1

        end = found[done, TITLE_END]
        for place in range(1, len(title)):
            titles[end + place - 1] = title[place]
        done += 1
        found[done, LINE] = first
        found[done, BASES_END] = begin + length
        found[done, TITLE_END] = end + len(title) - 1
