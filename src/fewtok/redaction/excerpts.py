"""Redacting the excerpts and names from a corpus that a report or an error message shows."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from fewtok.redaction.spans import Finder, redact_text, redact_values
from fewtok.runtime.messages import shown

REACH = 1 << 16  # characters; no more of a document than this, on either side, bears on a quote

_SHORT_REACH = 2500
_LONG_STARTS = ("-----BEGIN ", "eyJ")  # a private key or a web token can be longer than that


class Quote(NamedTuple):
    """An excerpt of a document with its context, since a cut can leave half of a secret on each side."""

    before: str
    text: str
    after: str

    @classmethod
    def of(cls, document: str, start: int, end: int) -> "Quote":
        is_long = any(document.find(mark, max(0, start - REACH), end) >= 0 for mark in _LONG_STARTS)
        reach = REACH if is_long else _SHORT_REACH
        return cls(document[max(0, start - reach) : start], document[start:end], document[end : end + reach])

    def redacted(self) -> str:
        redact_values(parts := list(self), [""] * 4, _finders())
        return redact(parts[1])  # alone too, as its reader sees it


def redact(text: str) -> str:
    """`text` with placeholders for what the `secrets` and `pii` steps find by default."""
    return redact_text(text, _finders())


def quoted(value: Any) -> str:
    """The start of a record's value, for a message."""
    return shown(Quote.of(value, 0, 100).redacted()) if isinstance(value, str) else shown(value, redact)


class Labels:
    """Names of files or groups, redacted. Those that would then be alike are numbered, to stay apart."""

    def __init__(self, finders: Iterable[Finder] | None = None) -> None:
        chosen = _finders() if finders is None else tuple(finders)
        self._redact = lru_cache(4096)(lambda name: redact_text(name, chosen))
        self._changed: dict[str, str] = {}
        self._uses: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        if name not in self._changed and (label := self._redact(name)) != name:
            self._uses[label] = uses = self._uses.get(label, 0) + 1
            self._changed[name] = label if uses == 1 else f"{label} ({uses})"
        return self._changed.get(name, name)


def _finders() -> tuple[Finder, ...]:
    from fewtok.redaction import pii, secrets  # compiling their patterns would slow every command's start

    return secrets.find_secrets, pii.find_pii
