"""Web archives (ISO 28500): a document for each page of a WARC file, and for each text of a WET file."""

import os
import re
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.documents import Record
from fewtok.corpus.encodings import CONTROLS
from fewtok.corpus.formats import web_pages
from fewtok.corpus.formats.web_pages import BadPage, starts_as_markup
from fewtok.corpus.reader_context import NO_FIELDS, Reading
from fewtok.corpus.streams import BLOCK, Stream
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require

_TAIL = 1 << 12
_WITH_CONTENT = ("response", "resource", "conversion")
_MARKUP = ("text/html", "application/xhtml+xml")
_FIELDS = {
    "url": "warc-target-uri",
    "date": "warc-date",
    "id": "warc-record-id",
    "truncated": "warc-truncated",
    "crawl_languages": "warc-identified-content-language",
}

Headers = dict[str, str]  # by lower-case name

_MAX_INTERIM = 10
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[ \t]*(?:;[^\r\n]*)?\r?\n")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)
_LISTS = ("content-encoding", "transfer-encoding")


def read(reading: Reading) -> Iterator[Record]:
    reading.unit = "record"
    for number, headers, block in _records(reading):
        try:
            text, found = _content(reading, headers, block)
        except BadPage as fault:
            reading.reject(number, f"{fault}. Take the record out")
            continue
        named = {name: headers[header].strip("<>") for name, header in _FIELDS.items() if header in headers}
        yield number, text, {"text": text, **named, **found} if text else NO_FIELDS


def _content(reading: Reading, headers: Headers, block: bytes) -> tuple[str | None, dict[str, Any]]:
    """The text of a record, or None if it is an image, a redirect, an error page or the like."""
    kind, charset = content_type(headers)
    reply: Headers = {}
    if kind == "application/http" or (headers["warc-type"] == "response" and block.startswith(b"HTTP/")):
        status, reply, block = split_response(block)
        if status not in (200, 203):
            return None, {}
        kind, charset = content_type(reply)
        kind = headers.get("warc-identified-payload-type") or kind
    # Crawlers file their own logs and settings under such addresses.
    if kind not in (*_MARKUP, "text/plain", "") or "metadata://" in headers.get("warc-target-uri", "")[:12]:
        return None, {}
    body = decoded_body(reply, block)
    markup = kind in _MARKUP or web_pages.starts_as_markup(body)
    if not (markup or kind):
        return None, {}
    if len(body) > limits.PAGE_BYTES:
        raise web_pages.too_large()
    text, charset = web_pages.decode(body, charset, reading.options.encoding, markup=markup, guess=True)
    if not markup:
        return text, {"charset": charset}
    text, found = web_pages.extract(text, reading)
    return text, {"title": found.get("title", ""), "charset": charset}


def _records(reading: Reading) -> Iterator[tuple[int, Headers, bytes]]:
    """The records that may hold text. Of a block past the limit, only enough is kept to tell so.

    FastWARC takes a cut archive for a shorter one, so each record's length is checked here.
    """
    from fastwarc.warc import ArchiveIterator

    file, number = _ForwardOnlyFile(reading.stream), 0
    try:
        for record in ArchiveIterator(
            file, parse_http=False, max_header_len=limits.HEADER_BYTES, stream_detect=False
        ):
            number += 1
            headers = lowered(record.headers)
            if not re.fullmatch("[0-9]{1,18}", headers.get("content-length", "")):
                if file.is_spent and not re.search(rb"\n\r?\n", file.tail[record.stream_pos - file.tell() :]):
                    raise _cut(reading, number)
                raise _damaged(reading, number, "it states no Content-Length")
            wanted = headers.get("warc-type") in _WITH_CONTENT
            kept = min(record.content_length, limits.PAGE_BYTES + 2 * limits.HEADER_BYTES) * wanted
            block = record.reader.read(kept)
            if len(block) + record.reader.consume() < record.content_length:
                raise _cut(reading, number)
            if wanted:
                yield number, headers, block
    except OSError as error:
        if not reading.stream.peek(1) and b"WARC/1.0".startswith(file.tail.rpartition(b"\n")[2][:5] or b"-"):
            raise _cut(reading, number + 1) from error
        too_long = f"its header is larger than {limits.HEADER_BYTES >> 20} MiB"
        problem = too_long if "length exceeded" in str(error) else "it does not start with a WARC version"
        raise _damaged(reading, number + 1, problem) from error
    if not file.tail.endswith(b"\n"):  # two line breaks close a record, and some writers leave one out
        raise _cut(reading, max(number, 1))


def _cut(reading: Reading, number: int) -> InputError:
    return reading.error(number, "this web archive is cut short. Download or copy it again")


def _damaged(reading: Reading, number: int, problem: str) -> InputError:
    return reading.error(
        number,
        f"this is no WARC record, since {problem}. Download the archive again, "
        "and let no editor or transfer change its line ends or its encoding",
    )


class _ForwardOnlyFile:
    """The part of the file interface that FastWARC needs to read from start to end."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._position = stream, 0
        self.tail, self.is_spent = b"", False

    def read(self, size: int = BLOCK) -> bytes:
        data = self._stream.read(size)
        self._position += len(data)
        self.tail, self.is_spent = (self.tail + data[-_TAIL:])[-_TAIL:], not data
        return data

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        left = offset - self._position * (whence == os.SEEK_SET)
        assert left >= 0 and whence != os.SEEK_END
        while left and (passed := len(self.read(min(left, BLOCK)))):
            left -= passed
        return self._position

    def close(self) -> None:
        """The stream belongs to the `Reading`, and stays open."""


def lowered(parsed: Any) -> Headers:
    """A dict with lower-case names, from FastWARC's `HeaderMap`."""
    headers: Headers = {}
    for key, value in parsed.items():
        name = key.lower()
        headers[name] = f"{headers[name][:200]},{value}" if name in _LISTS and name in headers else value
    return headers


def content_type(headers: Headers) -> tuple[str, str | None]:
    """The media type, empty if none is stated, and the charset."""
    value = headers.get("content-type", "")
    charset = _CHARSET.search(value)
    return re.split("[;, ]", value, maxsplit=1)[0].lower(), charset[1] if charset else None


def split_response(message: bytes) -> tuple[int | None, Headers, bytes]:
    """The status, the headers and the body as it was sent. Interim responses (1xx) are passed over."""
    from fastwarc.warc import WarcRecord

    for _ in range(_MAX_INTERIM):
        record = WarcRecord()
        record.set_bytes_content(message.lstrip())
        record.is_http = True
        try:
            record.parse_http("none", limits.HEADER_BYTES, quirks_mode=True)
        except OSError as error:
            raise BadPage(f"the page's HTTP header cannot be read ({error})") from error
        status, message = record.http_headers.status_code, record.reader.read()
        if not status or status >= 200:
            return status, lowered(record.http_headers), message
    return None, {}, b""


def decoded_body(headers: Headers, body: bytes) -> bytes:
    """The body without its transfer and content codings. One past the limit is cut, but stays past it.

    A body that the crawler cut gives what it holds. Many crawlers undo a coding and keep its header, and
    servers name codings that do not exist: FastWARC's own decoding refuses both.
    """
    codings = re.findall(r"[^\s,]+", ",".join(headers.get(name, "") for name in _LISTS).lower())
    if len(codings) > limits.COMPRESSION_LAYERS + 1:
        raise BadPage(f"the page is compressed more than {limits.COMPRESSION_LAYERS} times over")
    for coding in reversed(codings):
        if len(body) > limits.PAGE_BYTES:
            break
        if coding == "chunked":
            body = _unchunked(body)
        elif coding in _DECOMPRESSORS and not starts_as_markup(body):
            try:
                body = _DECOMPRESSORS[coding](body)
            except (zlib.error, zstd.ZstdError, ValueError) as error:
                if not _is_text(body):
                    raise BadPage(f"the page's {coding} compression is damaged ({error})") from error
        elif coding in ("compress", "x-compress", "dcb", "dcz") and not _is_text(body):
            raise BadPage(f"the page is compressed with {coding}, which fewtok cannot undo")
    return body


def _is_text(body: bytes) -> bool:
    return not CONTROLS.search(body[:1024].decode("latin-1"))


def _unchunked(body: bytes) -> bytes:
    chunks, at = [], 0
    while (line := _CHUNK.match(body, at)) and (size := int(line[1], 16)):
        at = line.end() + size
        chunks.append(body[line.end() : at])
    if not line and len(body) - at > 20:  # more than a cut size line is left: these were no chunks
        return body
    return b"".join(chunks) if chunks or line else body


def _members(new_decompressor: Callable[[], Any], magic: bytes, body: bytes) -> bytes:
    out = bytearray()
    for _ in range(limits.PAGE_MEMBERS):
        decompressor = new_decompressor()
        out += decompressor.decompress(body, limits.PAGE_BYTES + 1 - len(out))
        body = decompressor.unused_data
        if len(out) > limits.PAGE_BYTES or not body.startswith(magic):
            return bytes(out)
    raise ValueError(f"it has more than {limits.PAGE_MEMBERS} parts")


def _gzip(body: bytes) -> bytes:
    return _members(lambda: zlib.decompressobj(31), b"\x1f\x8b", body)


def _zstd(body: bytes) -> bytes:
    return _members(zstd.ZstdDecompressor, b"\x28\xb5\x2f\xfd", body)


def _deflate(body: bytes) -> bytes:
    try:
        return zlib.decompressobj().decompress(body, limits.PAGE_BYTES + 1)
    except zlib.error:  # some servers leave out the zlib wrapper
        return zlib.decompressobj(-15).decompress(body, limits.PAGE_BYTES + 1)


def _brotli(body: bytes) -> bytes:
    brotli = require("brotli", extra="curate", purpose="Reading a page that is compressed with Brotli")
    try:
        return bytes(brotli.Decompressor().process(body, output_buffer_limit=limits.PAGE_BYTES + 1))
    except brotli.error as error:
        raise ValueError(error) from error


_DECOMPRESSORS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
