"""Formatting for messages: quoted values, suggestions, amounts, and URLs without their credentials."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import PurePath
from typing import Any

_LONGEST, _MAX_CHOICES = 60, 200

# A `Path` keeps one of the slashes, and on Windows turns it. A password may hold a slash or an @. A message
# may have cut a long token short of its @, and no host has so long a name.
_USER = re.compile(r"(?<=\w\w)(:[/\\]+)(?:(?:[^\s/\\:]*:\S*|[^\s/\\]*)@|[^\s/\\?]{100,})")
_NO_USER = re.compile(r"file:|(?:az|abfss?):[/\\]+[a-z0-9$-]+@[\w.-]+\.(?:dfs|blob)\.", re.IGNORECASE)
_URL = re.compile(r"(?<![\w+.-])[\w+.-]{2,}:[/\\]\S*")
_QUERY = re.compile(r"([?#])[^\s/?#=]+=\S*")  # in a glob, a question mark stands for a character
# Also without a protocol, as in the name that wget gives a download.
_SIGNED = re.compile(
    r"(\?)(?=(?:[^\s?]*&)?[\w-]{0,40}(?:sig|signature|token|key|credential|secret|password|auth)=)[^\s/]*",
    re.IGNORECASE,
)
_CLOSING = "'\",.:;)"


def printable(text: str) -> str:
    """Escape what a terminal would obey or hide: control codes, direction marks, lone surrogates."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def reason_of(error: BaseException) -> str:
    """The start of another library's message, to go inside one of ours. A line's last colon runs on."""
    text = re.sub(r":\n\s*", ": ", without_secrets(str(error)).strip())
    return text.partition("\n")[0][:300].rstrip(".") or type(error).__name__


def shown(value: Any, redact: Callable[[str], str] = str) -> str:
    text = "a table" if isinstance(value, Mapping) else redact(without_secrets(repr(value)))
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."


def some_of(texts: Iterable[str], most: int = 5) -> str:
    """The first few, quoted, and how many follow."""
    first = list(texts)
    return ", ".join(map(shown, first[:most])) + f" and {len(first) - most:,} more" * (len(first) > most)


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known name that was probably meant, in whichever case."""
    names = {name.lower(): name for name in known}
    return next((names[close] for close in difflib.get_close_matches(word.lower(), names, 1)), None)


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest of the known names, or else all of them."""
    names = list({name.lower(): name for name in known}.values())
    if close := nearest(word, names):
        return f"Did you mean {close}?"
    more = ", ..." * (len(names) > _MAX_CHOICES)
    listed = ", ".join(names[:_MAX_CHOICES])
    return f"Choose from: {listed}{more}." if names else "Leave it out."


def short_names(names: list[str]) -> dict[str, str]:
    """The fewest trailing parts of each path or Hub name that tell it from the others."""
    parts = {name: PurePath(name).parts or (name,) for name in names}
    short = {}
    for depth in range(max(map(len, parts.values()), default=0), 0, -1):
        tails = Counter(own[-depth:] for own in parts.values())
        for name, own in parts.items():
            generic = depth == 1 and own[-1].startswith("tokenizer.")
            if tails[own[-depth:]] == 1 and not generic:
                short[name] = "/".join(own[-depth:]) if depth < len(own) else name
    return {name: short.get(name, name) for name in names}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def short_count(number: float, digits: int = 3, units: str = "kMBT") -> str:
    """1,234,567,890 as 1.23B."""
    number = float(f"{number:.{digits}g}")
    power = sum(abs(number) >= 1000**step for step in range(1, len(units) + 1))
    return f"{number / 1000**power:g}{units[power - 1] if power else ''}"


def short_bytes(size: float) -> str:
    return short_count(size, units="kMGT") + "B"


def amount(size: int, symbol: str = "byte") -> str:
    """1.2 MB, or 1,234 bases."""
    if symbol != "byte":
        return counted(size, symbol)
    scale, unit = next(pair for pair in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (0, "")) if size >= pair[0])
    return f"{size / scale:,.1f} {unit}" if unit else f"{size} B"


def percent(change: float) -> str:
    """The size of a percentage, to two digits at least, so that a small one does not read as none."""
    decimals = 1 - min(math.floor(math.log10(abs(change))), 0) if change else 0
    return f"{abs(change):.{decimals}f}%"


def signed(value: float) -> str:
    return f"{value:+.2f}%".replace("-", "−") if round(value, 2) else "0.00%"


def without_secrets(text: str) -> str:
    """`text` without the user part or the query of any URL in it."""
    return unsigned(_URL.sub(_hidden, text))


def unsigned(name: str) -> str:
    """A file's name without a signed query in it."""
    return _SIGNED.sub(_elided, name)


def _hidden(found: re.Match[str]) -> str:
    url = _QUERY.sub(_elided, found[0])
    return url if _NO_USER.match(url) else _USER.sub(r"\1...@", url, count=1)


def _elided(query: re.Match[str]) -> str:
    """The sentence keeps the punctuation that follows."""
    return f"{query[1]}...{query[0][len(query[0].rstrip(_CLOSING)) :]}"
