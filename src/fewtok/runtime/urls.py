"""Telling storage URLs from local paths. Importing it loads no storage library."""

import os
import re

from fewtok.runtime.credentials import without_secrets
from fewtok.runtime.errors import InputError

# fsspec knows many more, and some of those start programs or unpickle what they read.
# Each has the package that serves it.
PROTOCOLS = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "abfss": "adlfs",
    "file": "fsspec",
}

# A `Path` keeps only one of the slashes. A single letter before the colon is a Windows drive.
_URL = re.compile(r"([A-Za-z][\w+.-]+(?:::[\w+.-]+)*):/+(.*)", re.DOTALL)


def url_of(place: str | os.PathLike[str]) -> str | None:
    """The URL that a text or a `Path` spells, or None for a local path. Other addresses are refused."""
    text = os.fspath(place).replace(os.sep, "/")  # on Windows, a `Path` has turned the slashes
    if not (match := _URL.fullmatch(text)) or os.path.lexists(f"{match[1]}:"):
        return None
    protocol, rest = match[1].lower(), match[2]
    if protocol not in PROTOCOLS or "::" in rest:
        raise InputError(
            f"{match[1]}://{_bare(rest)} is an address that fewtok does not open. "
            f"Give a path, or a URL of one of: {', '.join(PROTOCOLS)}. "
            "Download other inputs first, or pipe them in and give - as the input."
        )
    url = f"{protocol}://{'/' * (protocol == 'file')}{rest}"
    if without_secrets(joined := "".join(url.split())) != joined:
        raise InputError(
            f"{protocol}://{_bare(rest)} holds credentials, which would end up in logs. "
            "Give them in the environment, or in fsspec's configuration."
        )
    return url


def _bare(address: str) -> str:
    """Here its ends are known, so all that could be a credential can go, whatever characters it holds."""
    user, _, rest = address.rpartition("@")
    if set(user) & set("?#"):  # in a password, or before a query that holds the @
        return "..."
    return "...@" * bool(user) + re.sub(r"(?s)([?#]).*", r"\1...", rest)[:300]


def refuse_url(place: str | os.PathLike[str]) -> None:
    if url := url_of(place):
        raise InputError(f"{url} is a URL, and this file must be local. Download it first.")


def spelled(place: str | os.PathLike[str]) -> str:
    """A path or a URL as the user wrote it."""
    return url_of(place) or os.fspath(place)
