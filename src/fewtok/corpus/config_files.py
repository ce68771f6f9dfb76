"""The files that a user gives beside a corpus: settings, lists and templates.

The flags for reading, such as --encoding, describe the corpus alone, so no message here offers them.
"""

import json
import os
import re
from pathlib import PurePath

from fewtok.corpus.documents import Source
from fewtok.corpus.encodings import SURROGATE, as_utf8, looks_binary
from fewtok.corpus.streams import RawFile, Stream, decompress
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import StrPath, refuse_url

_FENCED = re.compile(r"\s*+```\w*(\r?\n.*\n)```\s*", re.DOTALL)

MAX_MIB = 64

_WANTED = "a list with one entry on each line"
_AS_JSON = 'as a JSON array, such as ["one", " two"]'
# Lines that were hardly meant as they stand. A list with little else is refused.
_NOT_A_LIST = {
    r"""["'“‘„].+["'”’“],?$""": "are in quotes. Remove them",
    r""".*?\w["']?[,;\t]""": "have a comma, a semicolon or a tab, as in a table. Keep one entry on each line",
}
# In a list of tokens each of these names another one, and the token that was meant would stay free.
_SUSPECT_TOKENS = {
    r"[^\S\n]$": "the space at its end is part of the token",
    "^\N{NO-BREAK SPACE}": "the token starts with a no-break space",
    r'^"(?=.*\w).*"$': "the quotes are part of the token",
    "^[Ġ▁]": "the token starts with the letter that other tokenizers show for a space",
}


def read_text(path: StrPath, wanted: str, most_mib: int, *, strict: bool = True) -> str:
    """A whole file, with line feeds for its line ends. `wanted` says what it should be, as in "a TOML file".

    Unless `strict`, each byte that is not UTF-8 becomes a surrogate.
    """
    refuse_url(path)
    name = os.path.expanduser(path)  # noqa: PTH111 (Path's raises on odd names)
    if os.path.isdir(name):  # noqa: PTH112
        raise InputError(f"{path} is a folder. Give {wanted}.")
    raw = RawFile(Source(name, name, None))
    stream = as_utf8(decompress(Stream(raw.blocks()), raw), None)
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
    """The text without a Markdown code fence around it. Lines keep their numbers."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def read_entries(path: StrPath) -> list[str]:
    """The entries of a list file, one per line or a JSON array. Empty lines are dropped, and spaces kept."""
    return _entries(path, _text(path))


def read_list(path: StrPath) -> list[str]:
    """A list of tokens: `read_entries`, with warnings about stray spaces and quotes."""
    text = _text(path)
    if not (tokens := _entries(path, text)):
        raise InputError(f"{path} lists no token. Check the path.")
    for pattern, doubt in {} if _is_json(path, text) else _SUSPECT_TOKENS.items():
        if found := re.search(pattern, text, re.MULTILINE):
            place = place_of(path, text, found.start())
            warn(f"{place}: {doubt}. Mend it, or write the list {_AS_JSON}.")
    return tokens


def _text(path: StrPath) -> str:
    return unfenced(read_text(path, _WANTED, MAX_MIB))


def _is_json(path: StrPath, text: str) -> bool:
    return PurePath(path).suffix.lower() == ".json" or bool(re.match(r"""\s*+[\[{]\s*+["'“‘]""", text))


def _entries(path: StrPath, text: str) -> list[str]:
    if _is_json(path, text):
        return _array(path, text)
    entries = [line for line in text.split("\n") if line]
    for pattern, fault in _NOT_A_LIST.items():
        if 2 * sum(map(bool, map(re.compile(pattern).match, entries))) > len(entries):
            raise InputError(f"Most lines of {path} {fault}, or write the list {_AS_JSON}.")
    return entries


def _array(path: StrPath, text: str) -> list[str]:
    try:
        entries = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg}). Write the list {_AS_JSON}, "
            "with straight double quotes, no comments and no comma after the last entry."
        ) from None
    except (ValueError, RecursionError):  # a number of thousands of digits, or arrays in arrays
        entries = None
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        raise InputError(f"{path} holds JSON other than a list of strings. Write it {_AS_JSON}.")
    return entries
