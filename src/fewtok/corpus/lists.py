"""A user's list of strings: one on each line, or a JSON array, which can hold anything."""

import json
import re
from pathlib import PurePath

from fewtok.corpus.side_files import place_of, read_text, unfenced
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.files import StrPath

MAX_MIB = 64

_WANTED = "a list with one entry on each line"
_AS_JSON = 'as a JSON array, such as ["one", " two"]'
# Lines that were hardly meant as they stand. A list with little else is refused.
_FOREIGN = {
    r"""["'“‘„].+["'”’“],?$""": "are in quotes. Remove them",
    r""".*?\w["']?[,;\t]""": "have a comma, a semicolon or a tab, as in a table. Keep one entry on each line",
}
# In a list of tokens each of these names another one, and the token that was meant would stay free.
_DOUBTFUL = {
    r"[^\S\n]$": "the space at its end is part of the token",
    "^\N{NO-BREAK SPACE}": "the token starts with a no-break space",
    r'^"(?=.*\w).*"$': "the quotes are part of the token",
    "^[Ġ▁]": "the token starts with the letter that other tokenizers show for a space",
}


def read_entries(path: StrPath) -> list[str]:
    """Empty lines are left out, and spaces are kept."""
    return _entries(path, _text(path))


def read_list(path: StrPath) -> list[str]:
    """Tokens, in which every character counts."""
    text = _text(path)
    if not (tokens := _entries(path, text)):
        raise InputError(f"{path} lists no token. Check the path.")
    for pattern, doubt in {} if _is_json(path, text) else _DOUBTFUL.items():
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
    for pattern, fault in _FOREIGN.items():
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
