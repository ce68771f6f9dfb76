"""Web archives (ISO 28500): a document for each page of a WARC file, and for each text of a WET file."""

import os
import re
from collections.abc import Iterator
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.formats import http_messages, web_pages
from fewtok.corpus.formats.http_messages import Headers
from fewtok.corpus.formats.web_pages import BadPage
from fewtok.corpus.reading import NO_FIELDS, Reading, Record
from fewtok.corpus.streams import BLOCK, Stream
from fewtok.runtime.errors import InputError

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
    kind, charset = http_messages.content_type(headers)
    reply: Headers = {}
    if kind == "application/http" or (headers["warc-type"] == "response" and block.startswith(b"HTTP/")):
        status, reply, block = http_messages.split_response(block)
        if status not in (200, 203):
            return None, {}
        kind, charset = http_messages.content_type(reply)
        kind = headers.get("warc-identified-payload-type") or kind
    # Crawlers file their own logs and settings under such addresses.
    if kind not in (*_MARKUP, "text/plain", "") or "metadata://" in headers.get("warc-target-uri", "")[:12]:
        return None, {}
    body = http_messages.decoded_body(reply, block)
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

    file, number = _Forward(reading.stream), 0
    try:
        for record in ArchiveIterator(
            file, parse_http=False, max_header_len=limits.HEADER_BYTES, stream_detect=False
        ):
            number += 1
            headers = http_messages.lowered(record.headers)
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


class _Forward:
    """As much of a file as FastWARC needs to read it from start to end."""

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
        """The stream is its reading's."""
