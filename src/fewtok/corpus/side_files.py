"""The files that a user gives beside a corpus: settings, lists and templates.

The flags for reading, such as --encoding, describe the corpus alone, so no message here offers them.
"""

import os
import re

from fewtok.corpus.encodings import SURROGATE, as_utf8, looks_binary
from fewtok.corpus.streams import RawFile, Stream, unpack
from fewtok.corpus.values import Source
from fewtok.runtime.errors import InputError
from fewtok.runtime.files import StrPath
from fewtok.runtime.urls import refuse_url

_FENCED = re.compile(r"\s*+```\w*(\r?\n.*\n)```\s*", re.DOTALL)


def read_text(path: StrPath, wanted: str, most_mib: int, *, strict: bool = True) -> str:
    """A whole file, with line feeds for its line ends. `wanted` says what it should be, as in "a TOML file".

    Unless `strict`, each byte that is not UTF-8 becomes a surrogate.
    """
    refuse_url(path)
    name = os.path.expanduser(path)  # noqa: PTH111 (Path's raises on odd names)
    if os.path.isdir(name):  # noqa: PTH112
        raise InputError(f"{path} is a folder. Give {wanted}.")
    raw = RawFile(Source(name, name, None))
    stream = as_utf8(unpack(Stream(raw.blocks()), raw), None)
    if looks_binary(stream) or stream.peek(5) == b"{\\rtf":
        raise InputError(
            f"{path} is not plain text. Give {wanted}; in a word processor or a spreadsheet, save it as text."
        )
    content = stream.read((most_mib << 20) + 1)
    if len(content) > most_mib << 20:
        raise InputError(f"{path} is larger than {most_mib} MiB. Give {wanted}.")
    # Old Windows programs end a file with Ctrl-Z, and each file joined by `cat` brings its byte-order mark.
    text = content.decode(errors="surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\x1a").replace("\n\ufeff", "\n")
    if strict and (bad := SURROGATE.search(text)):
        raise InputError(f"{place_of(path, text, bad.start())}: the text is not UTF-8. Save it as UTF-8.")
    return text


def place_of(path: StrPath, text: str, at: int) -> str:
    line = text.count("\n", 0, at) + 1
    return f"{path}, line {line}"


def unfenced(text: str) -> str:
    """Without the Markdown code fence that it was pasted with, whose first line is left empty."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text
