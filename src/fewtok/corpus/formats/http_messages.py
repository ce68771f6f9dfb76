"""HTTP responses as crawlers store them (RFC 9110 and 9112): headers, chunks and compressed bodies."""

import re
import zlib
from collections.abc import Callable
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.encodings import CONTROLS
from fewtok.corpus.formats.web_pages import BadPage, starts_as_markup
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import require

Headers = dict[str, str]  # by lower-case name

_MAX_INTERIM = 10
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,15})[ \t]*(?:;[^\r\n]*)?\r?\n")
_CHARSET = re.compile(r"charset\s*=\s*[\"']?([\w:.-]+)", re.IGNORECASE)
_LISTS = ("content-encoding", "transfer-encoding")


def lowered(parsed: Any) -> Headers:
    """From FastWARC's `HeaderMap`."""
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

    Crawlers cut long bodies, so one that ends early gives what it holds. Many also undo a coding and keep
    its header, and servers name codings that do not exist. FastWARC's own decoding refuses all of those.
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
