"""MediaWiki's XML dumps and WikiExtractor's output: a document for each article."""

import html
import re
from collections.abc import Iterator
from typing import Any
from xml.parsers import expat

from fewtok.corpus.documents import Record
from fewtok.corpus.reader_context import NO_FIELDS, Reading
from fewtok.corpus.streams import BLOCK
from fewtok.runtime.imports import require

# WikiExtractor's output is no XML: it has no root, and a title's quotation marks are not escaped.

_DOC_START = re.compile(r'<doc id="([^"]*)"(?: revid="[^"]*")? url="([^"]*)" title="(.*)">')
_ESCAPE = re.compile("&(?:amp|lt|gt);")


def sniff_extract(reading: Reading) -> bool:
    head = reading.stream.peek(4096).decode(errors="replace")
    return reading.options.screen and bool(_DOC_START.match(head.lstrip()))


def read_extract(reading: Reading) -> Iterator[Record]:
    header, first, size = None, 0, 0
    body: list[str] = []
    for number, line in enumerate(_lines(reading), 1):
        if start := _DOC_START.fullmatch(line.strip()):
            if header:
                reading.reject(first, "the article has no </doc>. Extract it again")
            header, first, body, size = start, number, [], 0
        elif not header:
            if line.strip():
                reading.reject(number, f"the text is outside any <doc>. Check {reading.remedies.format}")
        elif line.strip() == "</doc>":
            text = _ESCAPE.sub(lambda escape: html.unescape(escape[0]), "\n".join(body)).strip()
            if reading.decodes(first, header[0] + text):
                yield _article(first, text, dict(zip(("id", "url", "title"), header.groups(), strict=True)))
            header = None
        else:
            body.append(line)
            if (size := size + len(line) + 1) > reading.options.max_record_bytes:
                raise reading.too_large(first)
    if header:
        raise reading.error(first, "the file is cut short inside this article. Extract or copy it again")


def _lines(reading: Reading) -> Iterator[str]:
    number, held = 1, [""]
    for block in reading.text_blocks():
        *whole, rest = block.split("\n")
        if whole:
            whole[0], held, number = "".join([*held, whole[0]]), [], number + len(whole)
            yield from (line.removesuffix("\r") for line in whole)
        held.append(rest)
        if len(held) * BLOCK > reading.options.max_record_bytes + 2 * BLOCK:
            raise reading.too_large(number)
    yield "".join(held)


def _article(line: int, text: str, fields: dict[str, str]) -> Record:
    """One that is only its title, as WikiExtractor leaves a redirect, has no text."""
    return (
        (line, None, NO_FIELDS) if text in ("", fields["title"]) else (line, text, {"text": text, **fields})
    )


# Dumps (https://www.mediawiki.org/wiki/Help:Export).

_DUMP_START = re.compile(rb"\s*(?:<\?xml[^>]*>\s*)?<mediawiki[\s>]")
_WANTED = {("page", "title"), ("page", "ns"), ("page", "id"), ("page", "redirect"), ("revision", "text")}
_FILES_AND_CATEGORIES = ("6", "14")  # the numbers of their namespaces
MAX_UNCLOSED = 300  # the parser tries each again and again, so that a few thousand take it minutes
_PAIRS = ((re.compile(r"\{\{"), "}}"), (re.compile("<[A-Za-z]"), ">"))


def sniff_dump(reading: Reading) -> bool:
    return reading.options.screen and bool(_DUMP_START.match(reading.stream.peek(1024)))


def read_dump(reading: Reading) -> Iterator[Record]:
    purpose = f"Reading the wiki {reading.source}"
    parse = require("mwparserfromhell", extra="curate", purpose=purpose).parse
    dump = _Dump(reading)
    for line, page in dump.pages():
        title, markup = page.get("title", ""), page.get("text", "")
        if page.get("ns", "0") != "0" or "redirect" in page:
            yield line, None, NO_FIELDS
        elif any(len(opener.findall(markup)) - markup.count(end) > MAX_UNCLOSED for opener, end in _PAIRS):
            reading.reject(
                line, f"the article leaves over {MAX_UNCLOSED} tags or templates open. Take it out"
            )
        else:
            body = _BLANK_LINES.sub("\n\n", _plain(parse(markup, skip_style_tags=True), dump.unshown)).strip()
            yield _article(line, f"{title}\n\n{body}".strip(), {"id": page.get("id", ""), "title": title})


class _Dump:
    """The pages of a dump, each with the text of its last revision."""

    def __init__(self, reading: Reading) -> None:
        self.unshown = {"file", "image", "category"}  # namespaces whose links are not part of a sentence
        self._reading, self._parser = reading, expat.ParserCreate("utf-8")
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._data
        self._open: list[tuple[str, dict[str, str]]] = [("", {})]
        self._parts: list[str] = []
        self._page: dict[str, str] = {}
        self._done: list[tuple[int, dict[str, str]]] = []
        self._line = self._size = 0

    def pages(self) -> Iterator[tuple[int, dict[str, str]]]:
        while True:
            block = self._reading.stream.read(BLOCK)
            try:
                self._parser.Parse(block, not block)
            except expat.ExpatError as error:
                problem = f"is no valid XML ({expat.ErrorString(error.code)})" if block else "is cut short"
                raise self._reading.error(error.lineno, f"the dump {problem}. Download it again") from error
            yield from self._done
            self._done = []
            if not block:
                return

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) == 1 and name != "mediawiki":
            raise self._reading.wrong_format(self._parser.CurrentLineNumber, "this is no MediaWiki dump")
        if name == "page":
            self._page, self._line = {}, self._parser.CurrentLineNumber
        self._open.append((name, attributes))
        self._parts, self._size = [], 0

    def _data(self, text: str) -> None:
        self._parts.append(text)
        self._size += len(text)
        if self._size > self._reading.options.max_record_bytes:
            raise self._reading.too_large(self._line)

    def _end(self, name: str) -> None:
        _, attributes = self._open.pop()
        if (self._open[-1][0], name) in _WANTED:
            self._page[name] = "".join(self._parts)
        elif name == "namespace" and attributes.get("key") in _FILES_AND_CATEGORIES:
            self.unshown.add("".join(self._parts).lower())
        elif name == "page":
            self._done.append((self._line, self._page))


_UNSHOWN_TAGS = frozenset({"ref", "references", "table", "gallery", "imagemap", "timeline", "score", "graph"})
_WRAPPED_TAGS = {"math": "${}$", "sup": "^{}", "br": "\n"}
_STYLE = re.compile("'{2,}|__[A-Z]+__")  # bold and italics, and switches such as __NOTOC__
_LANGUAGE = re.compile("[a-z]{2,3}(?:-[a-z-]+)?")
_BLANK_LINES = re.compile(r"\n\s*\n")


def _plain(code: Any, unshown: set[str]) -> str:
    """What a reader sees, but for templates and tables.

    The library's own `strip_code` keeps footnotes, categories and the options of images, and drops formulas.
    """
    parts, after_bullet = [], False
    for node in code.nodes if code else ():
        match type(node).__name__:
            case "Text":
                parts.append(_STYLE.sub("", node.value.lstrip(" ") if after_bullet else node.value))
            case "HTMLEntity":
                parts.append(node.normalize())
            case "Heading":
                parts.append(_plain(node.title, unshown).strip())
            case "ExternalLink":
                parts.append(_plain(node.title if node.brackets else node.url, unshown))
            case "Wikilink":
                space, colon, _ = str(node.title).partition(":")
                is_translation = not node.text and _LANGUAGE.fullmatch(space)
                if not (colon and (is_translation or space.strip().lower() in unshown)):
                    parts.append(_plain(node.text or node.title, unshown).removeprefix(":"))
            case "Tag" if (tag := str(node.tag).lower()) not in _UNSHOWN_TAGS:
                is_verbatim = tag in ("math", "nowiki", "pre", "source", "syntaxhighlight")
                inner = str(node.contents or "") if is_verbatim else _plain(node.contents, unshown)
                parts.append(_WRAPPED_TAGS.get(tag, "{}").format(inner))
        after_bullet = getattr(node, "wiki_markup", None) in ("*", "#", ";")
    return "".join(parts)
