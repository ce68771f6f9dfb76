"""Text encodings: transcoding to UTF-8, telling text from binary files, and replacing lone surrogates."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fewtok.corpus.streams import BLOCK, Stream

if TYPE_CHECKING:
    from fewtok.runtime.arrays import Ragged

SURROGATE = re.compile("[\ud800-\udfff]")
CONTROLS = re.compile("[\0-\x08\x0e-\x1a\x1c-\x1f]")  # those that text does without

_SAMPLE = 8192

# Transcoding turns what it cannot decode into bytes that are not UTF-8, so that the format's reader,
# which knows the line, finds the fault just as it would in a UTF-8 file.
codecs.register_error("fewtok.mark", lambda error: ("\udcff", error.end))

_SAVE_AS = "Save a workbook as CSV UTF-8, and a document as plain text"
_UNPACK = "Unpack it first"

# What each is, and what to do about it.
_UNSUPPORTED = {
    rb"PK\x03\x04": ("an Office file or another package in zip form", _SAVE_AS),
    rb"\xd0\xcf\x11\xe0": ("an Office file, old or protected by a password", _SAVE_AS),
    rb"\{\\rtf1": ("an RTF document", "Save it as plain text"),
    rb"%PDF-": ("a PDF", "Extract its text first, as with pdftotext"),
    rb"7z\xbc\xaf\x27\x1c": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a\x07": ("a RAR archive", _UNPACK),
    rb"\x04\x22\x4d\x18": ("an LZ4 archive", _UNPACK),
    rb"SQLite format 3\x00": ("an SQLite database", "Export its text as JSON Lines or CSV"),
    rb"\x80[\x04\x05]\x95": ("a pickle, which fewtok never loads", "Save its text as JSON Lines or Parquet"),
    rb"\x89PNG|\xff\xd8\xff|\x7fELF": ("a binary file, not text", "Check the path"),
}


def to_utf8(text: str | bytes) -> bytes:
    """UTF-8 for any string: surrogate pairs are joined, a lone one becomes U+FFFD. Bytes pass unchanged."""
    if not isinstance(text, str):
        return bytes(memoryview(text))
    try:
        return text.encode()
    except UnicodeEncodeError:
        return replace_surrogates(text)[0].encode()


def utf8_rows(texts: Iterable[str | bytes]) -> "Ragged":
    """The texts as rows of bytes. Those of strings are valid UTF-8, which kernels rely on."""
    from fewtok.runtime.arrays import Ragged  # loads NumPy

    return Ragged.of_bytes(map(to_utf8, texts))


def replace_surrogates(text: str) -> tuple[str, int]:
    """The text that `to_utf8` encodes, and how many lone surrogates it replaced."""
    joined = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    return SURROGATE.subn("\ufffd", joined)


def as_utf8(stream: Stream, encoding: str | None) -> Stream:
    """The stream in UTF-8, without its byte-order mark. A mark outranks `encoding`."""
    head = stream.peek(_SAMPLE)
    if (name := marked_encoding(head)) == "utf-8-sig":
        stream.read(len(codecs.BOM_UTF8))
        return stream
    if not name and encoding in (None, "auto"):
        name = _unmarked_utf16(head)
        if not name and encoding == "auto" and not _is_utf8(sample := stream.peek(BLOCK)):
            name = guess_encoding(sample)
    elif not name:
        name = codecs.lookup(str(encoding)).name.removesuffix("-sig")
        if name in ("utf-16", "utf-32"):  # Python's incremental decoders for these insist on a mark
            name += "-be" if head[0::2].count(0) > head[1::2].count(0) or head[:2] == b"\0\0" else "-le"
    if name in (None, "utf-8"):
        return stream
    texts = codecs.iterdecode(stream, str(name), "fewtok.mark")
    return Stream(text.encode("utf-8", "surrogatepass") for text in texts)


def marked_encoding(head: bytes) -> str | None:
    """The codec that a byte-order mark selects, and that removes the mark."""
    name = json.detect_encoding(head)
    return name if name in ("utf-8-sig", "utf-16", "utf-32") else None


def without_ctrl_z(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Drop the Ctrl-Z that DOS tools, and `copy a + b` on Windows, put at the end of a file."""
    held = b""
    for chunk in chunks:
        data, held = held + chunk, b""
        if data.endswith(b"\x1a"):
            data, held = data[:-1], data[-1:]
        yield data


def guess_encoding(sample: bytes) -> str | None:
    """chardet's guess at a legacy encoding, as its Windows superset, which the rest of the file may use."""
    import chardet

    if not (first := re.search(rb"[\x80-\xff]", sample)):
        return None
    start = max(0, first.start() - 100)  # chardet guesses much worse after a long run of ASCII
    found = chardet.detect(
        sample[start : start + 100_000], prefer_superset=True, exclude_encodings=["shift_jis_2004"]
    )
    name = found["encoding"] and codecs.lookup(found["encoding"]).name
    return name if name and not name.startswith("utf") else None


def looks_binary(stream: Stream) -> bool:
    """Whether a stream that should be UTF-8 is something other than text in any encoding."""
    head = stream.peek(_SAMPLE)
    if unsupported_type(head):
        return True
    controls = len(CONTROLS.findall(head.decode("latin-1")))
    if _is_utf8(head):
        return head.count(0) > 4 + len(head) // 100
    return b"\0" in head or controls > len(head) // 50


def _is_utf8(head: bytes) -> bool:
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def _unmarked_utf16(head: bytes) -> str | None:
    """UTF-16 without a mark, known by the zero bytes of its spaces and line breaks, all on one side.

    chardet would miss short files, and take an array of token ids for text.
    """
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) <= max(1, len(head) // 50, 4 * min(even, odd)):
        return None
    if re.match(rb"[\t -~]+\r\n", head):  # a line of ASCII, to which UTF-16 was appended
        return None
    name = "utf-16-le" if odd > even else "utf-16-be"
    try:
        text = codecs.getincrementaldecoder(name)().decode(head)
    except UnicodeDecodeError:
        return None
    return None if CONTROLS.search(text) else name


def unsupported_type(head: bytes) -> str | None:
    """A description and a remedy, if the file's first bytes show a type that fewtok never reads."""
    return next((". ".join(kind) for start, kind in _UNSUPPORTED.items() if re.match(start, head)), None)
