"""The pre-tokenizer: a split rule cuts a document into the pieces that no token crosses."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain, pairwise
from typing import Any

import msgspec
import numpy as np
import regex

from fewtok.runtime.arrays import Array, Ragged, offsets_of, padded
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import convert
from fewtok.runtime.messages import nearest
from fewtok.split.patterns import (
    DEFAULT,
    GROUPING_RULES,
    GROUPINGS,
    NAMED,
    PHRASE_RULE,
    PHRASES,
    RULES,
    STYLE_BITS,
    SUPERBPE,
    grouped,
    keeping_marks,
)
from fewtok.split.unicode import Ranges, format_ranges, kind_table, parse_ranges, shipped_classes

_LOOKS_LIKE_A_NAME = re.compile(r"\s*[A-Za-z0-9][\w. -]*(:digits=.*)?\s*|")
# In every rule for words, a space after a visible character starts a piece and leaves those before it alone.
# Among phrases, a visible character after a line break does; under SuperBPE's rule, the start of a number.
_SEAM, _LINE_SEAM, _NUMBER_SEAM = "[!-~] ", "\n[!-~]", "[ -/:-~][0-9]"


class _StoredRule(msgspec.Struct):
    name: str | None
    pattern: str
    classes: dict[str, str]


@dataclass(frozen=True)
class SplitRule:
    """A pattern, with the Unicode classes that it uses if it is a named one. Make one with `SplitRule.of`."""

    name: str | None
    pattern: str
    classes: Mapping[str, Ranges] = field(hash=False, repr=False)

    @classmethod
    def of(cls, rule: "str | SplitRule | None", digits: str | int | None = None) -> "SplitRule":
        """The rule with this name or pattern; the default rule for None. `digits` is as in `with_digits`."""
        if digits is not None:
            return cls.of(rule).with_digits(digits)
        if isinstance(rule, SplitRule):
            return rule
        if rule is None:
            rule = DEFAULT
        if not isinstance(rule, str):
            raise InputError(f"The split rule is {rule!r}. Give a name or a regular expression, as a string.")
        for name, named in RULES.items():
            if rule == name or (rule == named.pattern and not named.nfc):
                return cls(name, named.pattern, {key: shipped_classes()[key] for key in named.kinds})
        if _LOOKS_LIKE_A_NAME.fullmatch(rule):
            close = nearest(rule, NAMED)
            raise InputError(
                f"There is no split rule named {rule!r}. {f'Did you mean {close}? ' if close else ''}"
                f"Choose from {', '.join(NAMED)}, or give a regular expression; (?:text) matches plain text."
            )
        _compile(rule)
        return cls(None, rule, {})

    def __str__(self) -> str:
        return self.name or self.pattern

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.pattern, self.classes)

    def to_json(self) -> dict[str, Any]:
        classes = {name: format_ranges(ranges) for name, ranges in self.classes.items()}
        return {"name": self.name, "pattern": self.pattern, "classes": classes}

    @classmethod
    def from_json(cls, saved: Any) -> "SplitRule":
        """The rule that `to_json` described, with the classes that it had then."""
        try:
            stored = convert(saved, _StoredRule, "split")
            name, pattern = stored.name, stored.pattern
            classes = {key: parse_ranges(ranges) for key, ranges in stored.classes.items()}
            current = cls.of(name if name in RULES else pattern)
            if name is None and not classes:  # it stays custom, though the pattern may since have got a name
                return cls(None, pattern, {})
            if (name, pattern, classes.keys()) != (current.name, current.pattern, current.classes.keys()):
                raise ValueError("its name, pattern and classes do not belong together")
            if name:  # the scanner has ASCII built in
                theirs, ours = (kind_table(c, RULES[name].kinds, 0x80) for c in (classes, current.classes))
                if (theirs != ours).any():
                    raise ValueError("its classes are wrong for ASCII")
        except ValueError as error:
            raise InputError(f"The saved split rule cannot be used: {error}") from error
        return cls(name, pattern, {key: classes[key] for key in current.classes})  # in the usual order

    @functools.cached_property
    def scanner(self) -> tuple[Array, int] | None:
        """The compiled scanner's table of character kinds and its style; None for a custom pattern."""
        if self.name is None:
            return None
        named = RULES[self.name]
        return kind_table(self.classes, named.kinds), named.style | named.digits << STYLE_BITS

    @property
    def spans_words(self) -> bool:
        return self.name is not None and RULES[self.name].style == PHRASES

    @property
    def normalizes(self) -> bool:
        return self.name is not None and RULES[self.name].nfc

    def normalized(self, documents: Ragged) -> Ragged:
        """The text that this rule is to cut. Bytes that are not UTF-8 stay as they are."""
        if not self.normalizes or documents.values.max(initial=0) < 0xCC:  # U+0300 is the first to change
            return documents
        texts = (row.decode(errors="surrogateescape") for row in documents.to_bytes())
        return Ragged.of_bytes(
            unicodedata.normalize("NFC", text).encode(errors="surrogateescape") for text in texts
        )

    def with_digits(self, grouping: str | int) -> "SplitRule":
        """The same rule, with numbers cut into groups of 1, 2 or 3 digits, or `3-right`."""
        if str(grouping) not in GROUPINGS:
            raise InputError(f"--digits is {grouping!r}. Choose from {', '.join(GROUPINGS)}.")
        name = grouped(self._grouping_name("--digits"), str(grouping))
        return SplitRule(name, RULES[name].pattern, self.classes)

    def with_marks(self) -> "SplitRule":
        """The same rule, but for keeping combining marks with the letters before them."""
        if r"\p{M}" in self.pattern:
            return self
        if (pattern := keeping_marks(self.pattern)) == self.pattern:
            raise InputError(
                rf"The split {self!s:.80} has no \p{{L}}+, so there is no telling where marks belong. "
                "Give --split a whole pattern."
            )
        rule = SplitRule.of(f"{self.name}:letter-marks" if self.name else pattern)
        return SplitRule(rule.name, pattern, {**rule.classes, **self.classes})

    def for_phrases(self) -> "SplitRule":
        """The rule that groups digits as this one does, and otherwise cuts only after line breaks."""
        digits = RULES[self._grouping_name("--phrases")].digits
        name = grouped(PHRASE_RULE, next(key for key, value in GROUPINGS.items() if value == digits))
        return SplitRule(name, RULES[name].pattern, {key: self.classes[key] for key in RULES[name].kinds})

    def _grouping_name(self, flag: str) -> str:
        if self.name is None or self.name not in GROUPING_RULES:
            usable = ", ".join(name for name, named in NAMED.items() if named.digits)
            raise InputError(f"{flag} cannot build on the split {self}. Give --split one of {usable}.")
        return self.name

    def pieces(self, data: bytes) -> list[bytes]:
        """The pieces of one document. None is empty, and they join to `data` whatever bytes it holds."""
        return self.cut(Ragged.of_bytes([data]))[0].to_bytes()

    def cut(self, documents: Ragged) -> tuple[Ragged, Array]:
        """All pieces, over padded bytes, and offsets into them that say which belong to which document."""
        text = padded(documents.values[: documents.offsets[-1]])
        if self.scanner is None:
            lengths = [np.fromiter(self._piece_lengths(row), np.int64) for row in documents.to_bytes()]
            offsets = offsets_of(np.concatenate([np.zeros(0, np.int64), *lengths]))
            return Ragged(text, offsets), offsets_of(np.array([len(row) for row in lengths], np.int64))
        from fewtok.split.scanner import WINDOW, cut_rows

        rows = np.array(documents.offsets, np.int64)
        if rows[0] != 0 or rows[-1] != len(text) or (rows[1:] < rows[:-1]).any():
            raise InputError("The offsets of the documents must ascend from 0 and stay inside their bytes.")
        offsets, first_pieces = np.empty(len(text) + 1 + WINDOW, np.int64), np.empty_like(rows)
        found = cut_rows(*self.scanner, text, rows, offsets, first_pieces)
        return Ragged(text, offsets[: found + 1]), first_pieces

    def seams(self, document: str | bytes | memoryview, spacing: int) -> list[int]:
        """Places, at least `spacing` apart, where a document can be parted without changing its pieces."""
        written = _NUMBER_SEAM if self.name == SUPERBPE else _LINE_SEAM if self.spans_words else _SEAM
        seam: re.Pattern[Any] = re.compile(written if isinstance(document, str) else written.encode())
        places = [0]
        while self.name and (found := seam.search(document, places[-1] + spacing)):
            places.append(found.start() + 1)
        return places[1:]

    def long_piece(self, document: bytes, most: int) -> int:
        """The length of the first piece that has more than `most` bytes, or 0."""
        for start, end in pairwise([0, *self.seams(document, most // 2), len(document)]):
            if end - start > most:
                stretch = np.frombuffer(document, np.uint8, end - start, start)
                lengths = self.cut(Ragged(stretch, np.array([0, end - start])))[0].lengths
                if lengths.max() > most:
                    return int(lengths[np.argmax(lengths > most)])
        return 0

    def _piece_lengths(self, data: bytes) -> Iterator[int]:
        text = data.decode(errors="surrogateescape")
        one_byte_each = len(text) == len(data)
        edges = (edge for match in _compile(self.pattern).finditer(text) for edge in match.span())
        start = 0
        for edge in chain(edges, [len(text)]):
            if edge > start:
                yield (
                    edge - start if one_byte_each else len(text[start:edge].encode(errors="surrogateescape"))
                )
                start = edge


@functools.lru_cache(maxsize=16)
def _compile(pattern: str) -> "regex.Pattern[str]":
    try:
        compiled = regex.compile(pattern)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise InputError(
            f"The split pattern {pattern} is not a regular expression: {error}. "
            f"Correct it, or choose from {', '.join(NAMED)}."
        ) from error
    if compiled.flags & regex.REVERSE:
        raise InputError(f"The split pattern {pattern} searches backwards. Remove its (?r).")
    return compiled
