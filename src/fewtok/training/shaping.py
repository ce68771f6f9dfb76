"""What is asked of a vocabulary besides the fewest tokens: phrases, balance, robustness and constraints."""

import hashlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import regex

from fewtok.certificate import LONGEST_TOKEN
from fewtok.certificate.constraints import Constraints
from fewtok.corpus import Inputs, listed, to_utf8
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.validation import check_whole
from fewtok.split import SplitRule

Tokens = Iterable[str | bytes] | str | bytes

MAX_DOCUMENTS = 1000  # for --min-documents, which keeps that many numbers for a piece
MAX_WEIGHT = 1_000_000
# `regex` counts the time of all the process's threads, so one search that runs out proves nothing.
_SEARCH_SECONDS, _SEARCH_TRIES = 1.0, 3


@dataclass(frozen=True, kw_only=True)
class Shaping:
    """Each field is a flag of `fewtok train`, and a keyword of `fewtok.train`."""

    phrases: bool = False
    balance: str | None = None  # the field that names a document's group
    parallel: Inputs | None = None
    weight: Mapping[str, float] | None = None
    robust: bool = False
    require: Tokens = field(default=(), repr=False)
    forbid: Tokens = field(default=(), repr=False)
    forbid_pattern: Iterable[str] | str = ()
    whole_characters: bool = False
    min_count: int = 1
    min_documents: int = 1

    def __post_init__(self) -> None:
        for name in "require", "forbid":
            object.__setattr__(self, name, _tokens(getattr(self, name), f"--{name}"))
        if self.parallel is not None:  # a data frame cannot be tested for truth, or compared with None
            object.__setattr__(self, "parallel", listed(self.parallel) or None)
        patterns = self.forbid_pattern
        object.__setattr__(self, "forbid_pattern", (patterns,) if isinstance(patterns, str) else (*patterns,))
        check_whole("--min-count", self.min_count, 1, 2**50)
        check_whole("--min-documents", self.min_documents, 1, MAX_DOCUMENTS)
        for name in "parallel", "weight":
            if getattr(self, name) and not self.balance:
                raise InputError(f"--{name} needs --balance FIELD, to tell the groups apart.")
        for first, second in (
            ("parallel", "weight"),
            ("phrases", "balance"),
            ("phrases", "robust"),
            ("balance", "robust"),
        ):
            if getattr(self, first) and getattr(self, second):
                raise InputError(f"--{first} and --{second} do not combine. Leave one of them out.")
        for name, weight in (self.weight or {}).items():
            if not isinstance(weight, int | float) or not 0 < weight <= MAX_WEIGHT:
                raise InputError(
                    f"--weight gives {name} {weight!r}. Give a number above 0, up to {MAX_WEIGHT:,}."
                )
        self.forbids(b"")  # refuses a bad list or pattern now
        if clash := next(filter(self.forbids, self.required), None):
            raise InputError(f"{_shown(clash)} is both required and forbidden. Leave one of them out.")

    @property
    def flags(self) -> list[str]:
        """Those that were given."""
        given = (each.name for each in fields(self) if getattr(self, each.name) != each.default)
        return [f"--{name.replace('_', '-')}" for name in given]

    @property
    def rereads(self) -> bool:
        """Whether counts are not enough."""
        return bool(self.phrases or self.balance or self.robust or self.min_documents > 1)

    @cached_property
    def required(self) -> tuple[bytes, ...]:
        """Without single bytes, which every vocabulary has."""
        return tuple(token for token in _tokens(self.require, "--require") if len(token) > 1)

    def forbids(self, token: bytes) -> bool:
        text = token.decode(errors="replace") if self._patterns else ""
        return token in self._forbidden or any(_is_found(pattern, text) for pattern in self._patterns)

    def check_tokens(self, split: SplitRule, specials: Iterable[str]) -> None:
        rule = split.for_phrases() if self.phrases else split
        for token in self.required:
            if token.decode(errors="replace") in specials:
                raise InputError(f"{_shown(token)} is a special token. Leave it out of --require.")
            if len(pieces := rule.pieces(token)) > 1:
                remedy = "Make it a --special" + ("" if self.phrases else ", or train with --phrases")
                raise InputError(
                    f"The required token {_shown(token)} would never be used: the split cuts it into "
                    f"{', '.join(map(_shown, pieces[:5]))}. {remedy}."
                )

    def constraints(
        self, required: Iterable[bytes] | None = None, longest_bytes: int = 0
    ) -> Constraints | None:
        """Not yet fitted to counts. `required` stands in for the user's."""
        tokens = Ragged.of_bytes(self.required if required is None else required)
        forbids = self.forbids if self._forbidden or self._patterns else None
        if (
            not (tokens or forbids or longest_bytes or self.whole_characters)
            and self.min_count == self.min_documents == 1
        ):
            return None
        return Constraints(
            required=tokens or None,
            whole_characters=bool(self.whole_characters),
            min_count=int(self.min_count),
            min_documents=int(self.min_documents),
            longest_bytes=longest_bytes,
            forbids=forbids,
        )

    def to_json(self) -> dict[str, Any]:
        """For the manifest, which is published. What is forbidden may be secret, and a hash of it guessed."""
        sizes = {"require": "tokens", "forbid": "tokens", "forbid_pattern": "patterns"}
        options = self.identity()
        return options | {key: {sizes[key]: len(getattr(self, key))} for key in sizes if key in options}

    def identity(self) -> dict[str, Any]:
        """All that was given, with each list of tokens as its size and hash."""
        given = {flag[2:].replace("-", "_") for flag in self.flags} - {"parallel"}
        options = {name: getattr(self, name) for name in sorted(given)}
        for name in given & {"require", "forbid"}:
            digest = hashlib.sha256(b"\0".join(options[name])).hexdigest()
            options[name] = {"tokens": len(options[name]), "sha256": digest}
        return options | ({"weight": dict(self.weight)} if self.weight else {})

    @cached_property
    def _forbidden(self) -> frozenset[bytes]:
        tokens = _tokens(self.forbid, "--forbid")
        if single := next((token for token in tokens if len(token) == 1), None):
            raise InputError(
                f"--forbid names the single byte {_shown(single)}, which every vocabulary needs. "
                "To keep it out of longer tokens, use --forbid-pattern."
            )
        return frozenset(tokens)

    @cached_property
    def _patterns(self) -> list["regex.Pattern[str]"]:
        patterns = []
        for pattern in self.forbid_pattern:
            try:
                patterns.append(regex.compile(pattern))
            except (regex.error, TypeError, OverflowError, RecursionError) as error:
                message = f"--forbid-pattern {pattern} is not a regular expression: {error}. Correct it."
                raise InputError(message) from None
            if _is_found(patterns[-1], ""):
                raise InputError(f"--forbid-pattern {pattern} matches empty text. Make it need a character.")
        return patterns


def _is_found(pattern: "regex.Pattern[str]", text: str) -> bool:
    for _ in range(_SEARCH_TRIES):
        with suppress(TimeoutError):
            return bool(pattern.search(text, timeout=_SEARCH_SECONDS))
    raise InputError(
        f"--forbid-pattern {pattern.pattern} takes over {_SEARCH_SECONDS:g} s on a token of {len(text):,} "
        "characters. Simplify it: a repeated group whose branches can match the same text is the usual cause."
    )


def _tokens(given: Tokens, flag: str) -> tuple[bytes, ...]:
    tokens = set()
    for token in [given] if isinstance(given, str | bytes) else given:
        if not isinstance(token, str | bytes) or not 0 < len(to_utf8(token)) <= LONGEST_TOKEN:
            raise InputError(f"{flag} has {token!r:.60}. Give text of 1 to {LONGEST_TOKEN:,} bytes.")
        tokens.add(to_utf8(token))
    return tuple(sorted(tokens))


def _shown(token: bytes) -> str:
    return repr(token[:60].decode(errors="backslashreplace"))
