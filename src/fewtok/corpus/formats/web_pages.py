"""HTML pages: finding the charset, and extracting the main text and metadata with Resiliparse."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.documents import Record
from fewtok.corpus.encodings import as_utf8, guess_encoding, looks_binary, marked_encoding
from fewtok.corpus.formats.web_formulas import spell_out
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import Stream
from fewtok.runtime.imports import require

_SUFFIXES = (".html", ".htm", ".xhtml", ".shtml")
_HOCR = re.compile(rb"""class=["']ocr_page|name=["']ocr-(?:system|capabilities)""")
_MARKUP_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_DECLARED = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*[\"']?([\w:.-]+)",
    re.IGNORECASE | re.DOTALL,
)
# What browsers take a label to mean (the WHATWG standard), where Python's codec is narrower or absent.
_BROWSER_LABELS = {
    "windows-874": "cp874",
    "windows-31j": "cp932",
    "x-sjis": "cp932",
    "x-gbk": "gb18030",
    "iso-8859-8-i": "iso8859-8",
}
_BROWSER_CODECS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
}
_CHARSETS = ("utf-8", "utf-16", "cp", "iso8859", "iso2022_jp", "koi8", "euc_jp", "gb18030", "big5", "mac-")
_METADATA = {
    "url": (("link[rel=canonical]", "href"), ("meta[property='og:url']", "content")),
    "date": (("meta[property='article:published_time']", "content"), ("meta[name=date]", "content")),
}

_TAG = re.compile(
    r"<(?:!--.*?(?:-->|\Z)|(script|style|textarea|title)[\s>].*?(?:</\1|\Z)|(/?)([a-z][^\s/>]*)([^>]*))",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""[^\s/="']+(?:=(?:"[^"]*"|'[^']*'|\S*))?""")


class BadPage(Exception):
    """A fault in one page. The format's reader adds the place and the remedy."""


def too_large() -> BadPage:
    return BadPage(f"the page is larger than {limits.PAGE_BYTES >> 20} MiB")


def read(reading: Reading) -> Iterator[Record]:
    body, asked = reading.stream.read(limits.PAGE_BYTES + 1), reading.options.encoding
    try:
        if len(body) > limits.PAGE_BYTES:
            raise too_large()
        markup, charset = decode(body, None, asked, markup=True, guess=asked == "auto")
        text, found = extract(markup, reading)
    except BadPage as fault:
        reading.reject(1, f"{fault}. To read it as it is, {reading.remedies.give_format('text')}")
    except UnicodeDecodeError as error:
        reading.reject_encoding(body.count(b"\n", 0, error.start) + 1, body)
    else:
        yield 1, text, {"text": text, **found, "charset": charset}


def is_page(reading: Reading, suffix: str) -> bool:
    """Whether an input is a web page: by its suffix or, in a pipe or a file with none, by its start."""
    head = reading.stream.peek(8192)
    return (suffix in _SUFFIXES if suffix else starts_as_markup(head)) and not _HOCR.search(head)


def is_binary(reading: Reading) -> bool:
    return looks_binary(as_utf8(Stream([reading.stream.peek(8192)]), reading.options.encoding))


def starts_as_markup(body: bytes) -> bool:
    return bool(_MARKUP_START.match(body, 0, 1024))


def decode(body: bytes, sent: str | None, asked: str | None, *, markup: bool, guess: bool) -> tuple[str, str]:
    """The text and its charset. `sent` is the server's label, and `asked` is --encoding.

    Valid UTF-8 outranks a label, since labels are often wrong and other text is hardly ever valid UTF-8.
    With `guess` this never fails: what cannot be decoded becomes U+FFFD, as in a browser.
    """
    errors = "replace" if guess else "strict"
    if name := marked_encoding(body):
        return body.decode(name, errors), name.removesuffix("-sig")
    if asked not in (None, "auto"):
        return body.decode(asked, errors), codecs.lookup(asked).name
    if markup and (name := {b"<\0": "utf-16-le", b"\0<": "utf-16-be"}.get(body[:2])):
        return body.decode(name, errors), name
    own = (
        next((m[1].decode() for m in _DECLARED.finditer(body, 0, 1 << 16) if m[1]), None) if markup else None
    )
    labels = [name for name in map(_codec, (sent, own)) if name]
    if b"\0" not in body[:1024]:
        labels = [name for name in labels if not name.startswith("utf-16")]
    if not (labels and labels[0].startswith(("iso2022", "utf-16"))):  # these can be valid UTF-8 too
        text = body.decode(errors="replace")
        faults = text.count("\ufffd") - body.count("\ufffd".encode())
        beyond_ascii = len(text) - len(text.encode("ascii", "ignore")) if faults else 0
        if not faults or (guess and 4 * faults < beyond_ascii):
            return text, "utf-8"
    for name in labels:
        try:
            return body.decode(name), name
        except UnicodeDecodeError:
            continue
    name = next((name for name in labels if name != "utf-8"), None)
    name = name or (guess and guess_encoding(body)) or "utf-8"
    return body.decode(name, errors), name


def _codec(label: str | None) -> str | None:
    try:
        name = codecs.lookup(_BROWSER_LABELS.get((label or "").lower(), label or "")).name
    except LookupError:
        return None
    name = _BROWSER_CODECS.get(name, name)
    return name if name.startswith(_CHARSETS) else None


def extract(markup: str, reading: Reading) -> tuple[str, dict[str, Any]]:
    """The main text, and those of `title`, `url` and `date` that the page states."""
    purpose = f"Reading the web pages of {reading.source}"
    parser = require("resiliparse.parse.html", extra="curate", purpose=purpose)
    to_text = require("resiliparse.extract.html2text", extra="curate", purpose=purpose).extract_plain_text
    if problem := exceeded_limit(markup):
        raise BadPage(problem)
    tree = parser.HTMLTree.parse(markup)
    found = {"title": tree.title} if tree.title else {}
    for name, places in _METADATA.items() if reading.wants_fields else ():
        for selector, attribute in places:
            if (node := tree.document.query_selector(selector)) and (value := node.getattr(attribute)):
                found.setdefault(name, value)
    _nest_lists(tree)
    spell_out(tree, purpose)
    text = to_text(tree, main_content=True, list_bullets=False, alt_texts=False)
    return (text if text.strip() else to_text(tree, list_bullets=False, alt_texts=False)).strip(), found


def _nest_lists(tree: Any) -> None:
    """Wrap shallow lists of prose in divs: Resiliparse drops any list near the root as a menu."""
    for node in list(tree.document.query_selector_all("body > ul, body > * > ul, body > * > * > ul")):
        linked = " ".join(link.text for link in node.query_selector_all("a"))
        if len(node.text.split()) > 2 * len(linked.split()):
            for _ in range(3):
                wrapper = tree.create_element("div")
                node.parent.replace_child(wrapper, node)
                wrapper.append_child(node)


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_EMPTY = _names("area base body br col embed frame head hr html img input link meta param source track wbr")
_FORMATTING = _names("b big code em font i nobr s small strike strong tt u")
_BLOCKS = _names(
    "article aside blockquote button center details dir div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 "
    "header main menu nav object ol pre section select table td th template tr ul"
)
_CELLS = _names("td th tr")
_ENDED_BY_NEXT = _names("a dd dt li optgroup option p rp rt") | _CELLS


def exceeded_limit(markup: str) -> str | None:
    """The limit that a page exceeds, if any. Depth is estimated from the tags, before a tree is built."""
    stack: list[tuple[str, str]] = []
    places: defaultdict[str, list[int]] = defaultdict(lambda: [-1])  # where each name is in the stack
    blocks = [-1]
    reopened: set[tuple[str, str]] = set()  # parsers open unclosed formatting again in each later block
    options = 0
    for _, closing, name, rest in _TAG.findall(markup):
        if len(rest) > limits.PAGE_ATTRIBUTES and len(_ATTRIBUTE.findall(rest)) > limits.PAGE_ATTRIBUTES:
            return f"a tag has more than {limits.PAGE_ATTRIBUTES:,} attributes"
        name = name.lower()
        if not name or name in _EMPTY:
            continue
        if closing or name in _ENDED_BY_NEXT:
            at = places[name][-1]
            floor = places["table"][-1] if name in _CELLS else -1 if name in _BLOCKS else blocks[-1]
            while floor < at < len(stack):
                ended = stack.pop()
                places[ended[0]].pop()
                if ended[0] in _BLOCKS:
                    blocks.pop()
                elif ended[0] in _FORMATTING and len(stack) > at and name not in _CELLS:
                    reopened.add(ended)
        if closing or (rest.endswith("/") and max(places["svg"][-1], places["math"][-1]) >= 0):
            continue
        places[name].append(len(stack))
        if name in _BLOCKS:
            blocks.append(len(stack))
        stack.append((name, rest))
        if len(stack) + len(reopened) > limits.PAGE_DEPTH:
            return f"the page nests more than {limits.PAGE_DEPTH:,} elements deep"
        options = 0 if name == "select" else options + (name == "option")
        if options > limits.PAGE_OPTIONS:
            return f"a menu has more than {limits.PAGE_OPTIONS:,} options"
    return None
