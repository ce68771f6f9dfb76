"""Hiding the credentials that URLs carry: a user part, and a query string."""

import re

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
