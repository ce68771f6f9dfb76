"""OCR output, a document for each page, with the engine's confidences.

Tesseract's TSV has a row for each page, block, paragraph, line and word. hOCR is HTML whose classes mark
those, with confidences in their titles.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser
from itertools import chain, groupby, islice
from typing import NamedTuple

from fewtok.corpus import limits
from fewtok.corpus.documents import Record
from fewtok.corpus.reader_context import Reading

SPACE, LINE, PARAGRAPH = " ", "\n", "\n\n"  # what stands before a word

Confidence = float | None  # from 0 to 100

_PLACE = ("page_num", "block_num", "par_num", "line_num", "word_num")
_COLUMNS = ("level", *_PLACE, "left", "top", "width", "height", "conf", "text")
_NEEDED = (*_PLACE, "conf", "text")
_DELIMITERS = "\t,;|"
_TSV_HEAD = 4096
_MAX_ROW_CHARACTERS = 100_000  # characters; a row holds one word
# Tesseract's library gives these rows with no header.
_PAGE_ROW = re.compile(r"1\t\d+(\t0){4}(\t\d+){4}\t-1(\t|\r|\n)")

_Rows = dict[tuple[int, ...], "Word"]  # by block, paragraph, line and word

_HOCR_HEAD = 1 << 16
_PAGE = re.compile(rb"""<\w+\s(?:[^<>]{0,2000}\s)?class\s*=\s*["']?(?:[\w-]+ )*ocr_page[\s"'>]""")
_GAPS = {
    **dict.fromkeys(["ocr_page", "ocr_carea", "ocr_column", "ocrx_block", "ocr_par"], PARAGRAPH),
    # Tesseract names a line after the kind of block that it is in.
    **dict.fromkeys(
        ["ocr_line", "ocrx_line", "ocr_header", "ocr_footer", "ocr_caption", "ocr_textfloat"], LINE
    ),
    **dict.fromkeys(["ocrx_word", "ocr_word"], SPACE),
}
_WIDTH = (SPACE, LINE, PARAGRAPH).index
_CONFIDENCE = re.compile(r"(?:^|;)\s*(x_wconf|x_confs|x_conf)\s+([^;]*)")
_QUOTED = re.compile(r'"[^"]*"')
# Readings that the engine weighed and did not choose: the standard's, and Tesseract's lstm_choice_mode.
_HIDDEN_TAGS = ("del", "script", "style")
_HIDDEN_IDS = ("lstm_choices_", "timestep", "choice_", "symbol_")
_VOID_TAGS = ("area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr")


@dataclass(slots=True)
class Word:
    text: str
    gap: str
    confidence: Confidence
    characters: Sequence[Confidence] | None = None  # one for each


def page_record(line: int, page: int, words: list[Word]) -> Record:
    """`quality` is from 0 to 1, for each character if the engine rated any, and else for each word."""
    if words:
        words[0].gap = ""
    text = "".join(word.gap + word.text for word in words)
    confidences = finest = [word.confidence for word in words]
    if any(word.characters for word in words):
        finest = []
        for word in words:
            own = word.characters or [word.confidence] * len(word.text)
            finest += [*own[:1]] * len(word.gap) + [*own]
    fields = {
        "text": text,
        "page": page,
        "words": [word.text for word in words],
        "conf": confidences,
        "quality": [None if confidence is None else round(confidence / 100, 8) for confidence in finest],
    }
    return line, text, fields


def confidence_of(written: str) -> Confidence:
    """None for -1, which means none. It raises ValueError for anything else outside 0 to 100."""
    confidence = float(written.replace(",", "."))  # a spreadsheet may have saved the file
    if confidence != -1 and not 0 <= confidence <= 100:
        raise ValueError(written)
    return None if confidence == -1 else confidence


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]
    quotes: bool  # Tesseract quotes nothing, so that a quote is text; a spreadsheet that saved the file does


def is_tsv(reading: Reading) -> bool:
    head = reading.stream.peek(_TSV_HEAD).decode(errors="replace")
    return bool(_PAGE_ROW.match(head)) or _header(head) is not None


def read_tsv(reading: Reading) -> Iterator[Record]:
    head = reading.stream.peek(_TSV_HEAD).decode(errors="replace")
    header = _Header(0, "\t", list(_COLUMNS), False) if _PAGE_ROW.match(head) else _header(head)
    if header is None:
        raise reading.wrong_format(1, f"no header names Tesseract's columns ({', '.join(_NEEDED)})")
    rows: _Rows = {}
    start = page = 1
    for line, (number, *place), word in _words(reading, header):
        # A place that is taken shows the next of several files that were joined.
        if rows and (number != page or tuple(place) in rows):
            yield page_record(start, page, _in_reading_order(rows))
            rows = {}
        if not rows:
            start, page = line, number
        rows[tuple(place)] = word
    yield page_record(start, page, _in_reading_order(rows))


def _header(head: str) -> _Header | None:
    """Tesseract's header, which may stand below a title."""
    for line, text in enumerate(io.StringIO(head, newline="").readlines()[:6], 1):
        for delimiter in _DELIMITERS if "conf" in text.lower() else ():
            if set(names := _names(text.split(delimiter))) >= set(_NEEDED):
                return _Header(line, delimiter, names, delimiter != "\t" or '"' in text)
    return None


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[ -]", "_", cell.strip(' \t\r\n"\ufeff').lower()) for cell in cells]


def _words(reading: Reading, header: _Header) -> Iterator[tuple[int, list[int], Word]]:
    """Each row's line, place and word. The rows of pages, blocks and lines have an empty word."""
    names, delimiter = header.names, header.delimiter
    *place_columns, conf_column, text_column = (names.index(name) for name in _NEEDED)
    for line, text in _lines(reading):
        text = text.rstrip("\r\n")
        if line <= header.line or not text.strip(f' "\x1a{delimiter}') or not reading.decodes(line, text):
            continue
        cells = next(csv.reader([text], delimiter=delimiter)) if header.quotes else text.split(delimiter)
        if len(cells) == text_column == len(names) - 1:  # an editor took the tab off the end of the line
            cells.append("")
        if len(cells) < len(names) or any(cell.strip() for cell in cells[len(names) :]):
            reading.reject(line, f"the header has {len(names)} cells and this row has {len(cells)}. Mend it")
            continue
        try:
            place = []
            for column in place_columns:
                place.append(int(cells[column].removesuffix(".0")))
            column = conf_column
            word = Word(cells[text_column].strip(), SPACE, confidence_of(cells[column]))
        except ValueError:
            if _names(cells) != names:  # the header comes again in files joined by `cat`
                wanted = "a number from 0 to 100, or -1" if column == conf_column else "a whole number"
                reading.reject(line, f"{names[column]} is {cells[column][:20]!r}. Make it {wanted}")
        else:
            yield line, place, word


def _lines(reading: Reading) -> Iterator[tuple[int, str]]:
    line, rest = 0, ""
    for block in chain(reading.text_blocks(), [""]):
        texts = io.StringIO(rest + block, newline="").readlines()
        rest = texts.pop() if block else ""  # it may go on in the next block
        for text in texts if len(rest) <= _MAX_ROW_CHARACTERS else [*texts, rest]:
            line += 1
            if len(text) > _MAX_ROW_CHARACTERS:
                raise reading.wrong_format(line, f"a row has over {_MAX_ROW_CHARACTERS:,} characters")
            yield line, text


def _in_reading_order(rows: _Rows) -> list[Word]:
    words: list[Word] = []
    last: tuple[int, ...] = ()
    for place, word in sorted(rows.items()):
        if word.text:  # rules and pictures are words of one space
            word.gap = PARAGRAPH if place[:2] != last[:2] else LINE if place[2] != last[2] else SPACE
            words.append(word)
            last = place
    return words


def is_hocr(reading: Reading) -> bool:
    head = reading.stream.peek(_HOCR_HEAD)
    return b"ocr_page" in head and head.lstrip().startswith(b"<") and bool(_PAGE.search(head))


def read_hocr(reading: Reading) -> Iterator[Record]:
    parser = _Parser(reading)
    line, unfinished = 1, 0
    for block in reading.text_blocks():
        if reading.undecodable:
            rows = enumerate(re.split(r"(?<=\n)", block), line)
            block = "".join(row if reading.decodes(number, row) else "\n" for number, row in rows)
        parser.feed(block)
        line += block.count("\n")
        unfinished = 0 if parser.records else unfinished + len(block)
        if unfinished > limits.PAGE_BYTES:
            raise reading.wrong_format(line, f"a page is larger than {limits.PAGE_BYTES >> 20} MiB")
        yield from parser.records
        parser.records.clear()
    if parser.open:
        raise reading.error(line, "the hOCR ends inside a page. Copy the file again, or run the OCR again")
    if not parser.pages:
        raise reading.wrong_format(1, "no element has the class ocr_page, as hOCR must")


@dataclass(slots=True)
class _Element:
    tag: str
    gap: str | None  # if it is a unit of the layout
    hidden: bool
    first_word: int
    word: Confidence  # its own x_wconf, or that of an element around it
    character: Confidence  # likewise x_conf
    characters: list[Confidence]  # its x_confs


class _Parser(HTMLParser):
    def __init__(self, reading: Reading) -> None:
        super().__init__()
        self.records: list[Record] = []
        self.open: list[_Element] = []  # from the page inwards
        self.pages = 0
        self._reading = reading
        self._page_line = 1
        self._words: list[Word] = []
        self._gap = SPACE
        self._loose: list[tuple[str, Confidence]] = []  # characters that are in no word yet

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        about = dict(attrs)
        classes = (about.get("class") or "").split()
        if "ocr_page" in classes:
            self._close(0)
            self.pages, self._page_line = self.pages + 1, self.getpos()[0]
        elif not self.open:
            return
        if tag in _VOID_TAGS:
            if tag == "br":
                self._end_words(LINE)
            return
        if len(self.open) >= limits.PAGE_DEPTH:
            raise self._reading.wrong_format(self.getpos()[0], "the elements are nested too deeply")
        outer = self.open[-1] if self.open else _Element("", None, False, 0, None, None, [])
        hidden = outer.hidden or tag in _HIDDEN_TAGS or (about.get("id") or "").startswith(_HIDDEN_IDS)
        gap = None if hidden else next((_GAPS[name] for name in classes if name in _GAPS), None)
        if gap:
            self._end_words(gap)
        found = {} if hidden else self._confidences(about.get("title") or "")
        word, character = found.get("x_wconf", [outer.word])[0], found.get("x_conf", [outer.character])[0]
        characters = found.get("x_confs", [])
        self.open.append(_Element(tag, gap, hidden, len(self._words), word, character, characters))

    def handle_endtag(self, tag: str) -> None:
        for depth in reversed(range(len(self.open))):
            if self.open[depth].tag == tag:
                self._close(depth)
                return

    def handle_data(self, data: str) -> None:
        if not self.open or (element := self.open[-1]).hidden:
            return
        if data.isspace() and (not self._loose or (data.strip(" ") and self._in_word())):
            return  # the markup's indentation
        if not element.gap and len(element.characters) == len(data):
            self._loose += zip(data, element.characters, strict=True)
        else:
            self._loose += ((character, element.character) for character in data)

    def _in_word(self) -> bool:
        return next(element.gap for element in reversed(self.open) if element.gap) == SPACE

    def _confidences(self, title: str) -> dict[str, list[Confidence]]:
        found = {}
        for name, written in _CONFIDENCE.findall(_QUOTED.sub("", title)) if "conf" in title else ():
            try:
                found[name] = [confidence_of(number) for number in written.split() or [""]]
            except ValueError:
                problem = f"{name} is {written[:20]!r}, not a number from 0 to 100. Mend it"
                self._reading.reject(self.getpos()[0], problem)
        return found

    def _close(self, depth: int) -> None:
        while len(self.open) > depth:
            if gap := self.open[-1].gap:
                self._end_words(gap)
            element = self.open.pop()
            if gap and element.characters:
                _assign_confidences(element.characters, self._words[element.first_word :])
            if not self.open:
                self.records.append(page_record(self._page_line, self.pages, self._words))
                self._words = []

    def _end_words(self, gap: str) -> None:
        for is_space, run in groupby(self._loose, lambda loose: loose[0].isspace()):
            if not is_space:
                text, own = zip(*run, strict=True)
                word = Word("".join(text), self._gap, self.open[-1].word)
                if any(confidence is not None for confidence in own):
                    word.characters = [word.confidence if rated is None else rated for rated in own]
                self._words.append(word)
                self._gap = SPACE
        self._loose.clear()
        self._gap = max(self._gap, gap, key=_WIDTH)


def _assign_confidences(confidences: list[Confidence], words: list[Word]) -> None:
    """Share the x_confs of a word or a line among its characters, if they fit with or without the spaces."""
    spare = len(confidences) - sum(len(word.text) for word in words)
    if spare in (0, len(words) - 1):
        left = iter(confidences)
        for word in words:
            word.characters = list(islice(left, len(word.text) + bool(spare)))[: len(word.text)]
