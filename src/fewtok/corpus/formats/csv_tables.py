"""CSV and TSV as spreadsheets save them: any usual delimiter, a title above the header, empty rows."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePath

from fewtok.corpus import fields, limits
from fewtok.corpus.documents import Record
from fewtok.corpus.encodings import without_ctrl_z
from fewtok.corpus.fields import SEPARATOR
from fewtok.corpus.messages import NoTextField
from fewtok.corpus.reader_context import NO_FIELDS, Reading
from fewtok.corpus.streams import BLOCK, Stream, suffix_of

DELIMITERS = ",\t;|"
_NO_DELIMITER = "\udc00"  # the delimiter of a table with one column: no decoded text holds it
_SAMPLE_ROWS = 60


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]
    agreement: float  # the share of sampled rows below it that are as wide


def read(reading: Reading) -> Iterator[Record]:
    reading.stream = Stream(without_ctrl_z(reading.stream))
    if not reading.stream.peek(BLOCK).strip():
        yield 1, None, NO_FIELDS
        return
    header = _find_header(reading)
    if header is None:
        raise _no_header(reading)
    names, width = header.names, len(header.names)
    columns = _text_columns(reading, header)
    reading.check_names([name for name in names if name])
    unnamed = [place for place, name in enumerate(names) if not name][:-1] if reading.options.verbatim else []
    fewest = max(*columns, min(1, width - 1)) + 1
    for line, row in _rows(reading, header):
        if not "".join(row).strip():
            continue
        if row[0].lstrip("\ufeff").strip() == names[0] and [cell.strip() for cell in row[1:]] == names[1:]:
            continue  # the header again, in files joined by `cat`
        # Some writers drop the empty cells at the end of a row, or add some.
        if len(row) < fewest or any(cell.strip() for cell in row[width:]):
            reading.reject(
                line,
                f"the header has {width} cells and this row has {len(row)}. "
                f"Put double quotes around cells that hold {header.delimiter!r} or a line break",
            )
            continue
        if unnamed and any(row[place].strip() for place in unnamed if place < len(row)):
            raise reading.error(header.line, "two columns have no name, and one would be lost. Name them")
        sampling = reading.is_sampling
        record = dict(zip(names, row, strict=False)) if reading.wants_fields or sampling else NO_FIELDS
        if sampling:
            reading.sample_fields(record)
        if len(columns) == 1:
            yield line, row[columns[0]], record
        else:
            yield line, SEPARATOR.join(filter(None, (row[column] for column in columns))), record


def _text_columns(reading: Reading, header: _Header) -> list[int]:
    names, wanted = header.names, reading.options.text_fields
    if not wanted:
        reading.use_field(name := reading.single_field(header.line, fields.matching(names, None)))
        return [names.index(name)]
    found = {path: same for path in wanted if (same := fields.matching(names, path))}
    reading.paths = tuple(dict.fromkeys(reading.single_field(header.line, same) for same in found.values()))
    reading.met_paths.update(found)
    return [names.index(name) for name in reading.paths]


def sniff(reading: Reading) -> bool:
    """Whether a pipe or a file without a table's suffix starts with a header that names a text column."""
    delimiters = DELIMITERS
    if PurePath(reading.source.path).suffix and reading.options.text_field is None:
        # Excel saves tab-separated cells as .txt, and prose has no tab in its first line.
        if suffix_of(reading.source.path) != ".txt" or not re.match(
            rb"[^\r\n]*\t", reading.stream.peek(4096)
        ):
            return False
        delimiters = "\t"
    header = _find_header(reading)
    return (
        header is not None and header.line == 1 and header.delimiter in delimiters and header.agreement > 0.9
    )


def _find_header(reading: Reading) -> _Header | None:
    """Of the rows that name the text's column, the one that best fits the rows below it."""
    # The module has one limit for the whole process. It is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES + 1))
    found = []
    for delimiter in DELIMITERS:
        rows = sample_rows(reading, delimiter)
        for index, (line, row) in enumerate(rows):
            cells = [cell for cell in row if len(cell) < 200]
            if not any(fields.matching(cells, name) for name in reading.options.text_fields or [None]):
                continue
            if index and rows[index - 1][0] == line - 1 and _filled(rows[index - 1][1]) >= _filled(row) > 1:
                break  # a row of data, since a title is narrower than its table
            widths = [len(below) for _, below in rows[index + 1 :]]
            agreement = widths.count(len(row)) / len(widths) if widths else 0
            names = [cell.strip() for cell in row]
            found.append(_Header(line, delimiter if len(row) > 1 else _NO_DELIMITER, names, agreement))
            if len(row) > 1:
                break
    return max(found, key=lambda h: (len(h.names) > 1 and h.agreement > 0.5, -h.line), default=None)


def _no_header(reading: Reading) -> Exception:
    samples = (sample_rows(reading, delimiter)[:5] for delimiter in DELIMITERS)
    # pandas gives its index, the first column, no name.
    line, row = max(
        (row for rows in samples for row in rows), key=lambda r: _filled(r[1][1:]), default=(1, [])
    )
    problem = fields.no_text_field(row, reading.options.text_fields, reading.remedies)
    return reading.error(line, f"{problem}, or add a header row if there is none", NoTextField)


def sample_rows(reading: Reading, delimiter: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not empty, with their lines."""
    head = reading.stream.peek(BLOCK)
    text = head.decode(errors="replace")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    with suppress(csv.Error):
        for row in islice(reader, _SAMPLE_ROWS):
            if _filled(row):
                rows.append((line, row))
            line = reader.line_num + 1
    if len(head) == BLOCK and len(rows) > 1:
        rows.pop()  # it may be cut short
    return rows


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _rows(reading: Reading, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """The rows below the header, with their lines."""
    lines = _Lines(reading, header.delimiter)
    for _ in islice(lines, header.line - 1):
        pass
    # "a, b" in the header shows a writer that puts a space after each delimiter.
    spaced = f"{header.delimiter} " in next(lines, "")
    lines.put_back(lines.taken[-1:])
    reader = csv.reader(lines, delimiter=header.delimiter, skipinitialspace=spaced, strict=True)
    while True:
        line = lines.start_row()
        try:
            row = next(reader, None)
        except csv.Error:
            lines.put_back(lines.taken[1:])
            row = lines.taken[0].rstrip("\r\n").split(header.delimiter)
            # Tab-separated files are often written with no quoting, so that a quote is just text.
            if header.delimiter not in ("\t", _NO_DELIMITER) or len(row) != len(header.names):
                reading.reject(line, "a quoted cell is not closed. Close it, and double the quotes inside it")
                continue
        if row is None:
            return
        if line > header.line and (not reading.undecodable or reading.decodes(line, "".join(row))):
            yield line, row


class _Lines:
    """Lines for `csv.reader`. Those of the current row are kept, to be read again if it proves broken."""

    def __init__(self, reading: Reading, delimiter: str) -> None:
        self._reading, self._delimiter = reading, delimiter
        self._max_bytes, self._max_values = (
            reading.options.max_record_bytes,
            reading.options.max_record_values,
        )
        self._delimiters = 0  # in a long row, quoted or not, since its cells were last counted
        self._blocks = reading.text_blocks()
        self._ready: deque[str] = deque()
        self._unfinished: list[str] = []
        self._ahead: deque[bytes] = deque()  # blocks, as UTF-8, which takes the least room
        self._row_line, self._row_size = 1, 0
        self.taken: list[str] = []

    def start_row(self) -> int:
        self._row_line += len(self.taken)
        self.taken, self._row_size, self._delimiters = [], 0, 0
        return self._row_line

    def put_back(self, last: list[str]) -> None:
        self._ready.extendleft(reversed(last))
        del self.taken[len(self.taken) - len(last) :]

    def __iter__(self) -> "_Lines":
        return self

    def __next__(self) -> str:
        if not self._ready and self._row_size > BLOCK and not self._ahead:
            self._find_quote()
        while not self._ready:
            self._fill()
        line = self._ready.popleft()
        self.taken.append(line)
        self._row_size += len(line)
        if self._row_size > self._max_bytes:
            raise self._reading.too_large(self._row_line)
        if self._row_size > BLOCK:
            self._check_cells(line)
        return line

    def _check_cells(self, line: str) -> None:
        self._delimiters += line.count(self._delimiter)
        if self._delimiters > self._max_values:
            self._delimiters, mark = 0, re.escape(self._delimiter)
            cells = re.finditer(f'(?:"(?:[^"]++|"")*+"?)?[^{mark}]*+{mark}?', "".join(self.taken))
            if next(islice(cells, self._max_values + 1, None), None):
                raise self._reading.too_many_values(self._row_line)

    def _find_quote(self) -> None:
        """Check that a long quoted cell ends before `csv` buffers it, at four bytes a character."""
        block, size = "".join(self._unfinished), self._row_size
        while '"' not in block.replace('""', ""):
            if (size := size + len(block)) > self._max_bytes:
                raise self._reading.too_large(self._row_line, "Close its quoted cell or divide it")
            if not (block := next(self._blocks, "")):
                raise csv.Error("the quote is never closed")
            self._ahead.append(block.encode(errors="surrogatepass"))

    def _fill(self) -> None:
        ahead = self._ahead
        block = ahead.popleft().decode(errors="surrogatepass") if ahead else next(self._blocks, "")
        if not block and not self._unfinished:
            raise StopIteration
        self._unfinished.append(block)
        if not block or "\n" in block or "\r" in block:
            self._ready.extend(io.StringIO("".join(self._unfinished), newline=""))
            # The last line may go on in the next block, if only by the LF of a CRLF.
            self._unfinished = [self._ready.pop()] if block else []
        elif sum(map(len, self._unfinished)) > self._max_bytes:
            raise self._reading.too_large(self._row_line)
