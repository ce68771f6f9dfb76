"""Translating a pre-tokenizer's regular expression for the regex engines of `tokenizers` and tiktoken.

Engines differ in their Unicode tables, their case folding and some of their syntax. The rewritten pattern
leaves none of these to them: every class is a list of code points, and all read the remaining syntax alike.
"""

import functools
import re
from collections.abc import Callable, Iterable

import regex

from fewtok.split import SplitRule
from fewtok.split.unicode import installed_ranges
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.export.known_splits import known

# Inclusive ranges of code points: sorted, apart from each other, and free of surrogates.
Charset = tuple[tuple[int, int], ...]

_LAST = 0x10FFFF
_SURROGATES = (0xD800, 0xDFFF)
# Of each length in UTF-8: the first and last code point, and the marker bits of the first byte.
_UTF8 = ((0, 0x7F, 0), (0x80, 0x7FF, 0xC0), (0x800, 0xFFFF, 0xE0), (0x10000, _LAST, 0xF0))
_CONTINUATION = 0x80


def charset(ranges: Iterable[tuple[int, int]]) -> Charset:
    return complement(complement(ranges))


def complement(ranges: Iterable[tuple[int, int]]) -> Charset:
    gaps, free = [], 0
    for first, last in sorted([*ranges, _SURROGATES, (_LAST + 1, _LAST + 1)]):
        if first > free:
            gaps.append((free, first - 1))
        free = max(free, last + 1)
    return tuple(gaps)


def as_characters(characters: Charset) -> str:
    """One atom of a pattern that matches any of `characters`."""
    if len(characters) == 1 and characters[0][0] == characters[0][1]:
        return _escape(characters[0][0])
    spans = (_escape(a) if a == b else f"{_escape(a)}-{_escape(b)}" for a, b in characters)
    return f"[{''.join(spans)}]"


@functools.lru_cache(maxsize=64)
def as_bytes(characters: Charset) -> str:
    """One atom that matches any of `characters` in text that is spelled in the byte alphabet."""
    branches: list[str] = []
    for following, (low, high, marker) in enumerate(_UTF8):
        inside = tuple((max(a, low), min(b, high)) for a, b in characters if a <= high and b >= low)
        branches += _branches(inside, following, marker)
    return branches[0] if characters[-1][1] < 0x80 else f"(?:{'|'.join(branches)})"


def _branches(ranges: Charset, following: int, marker: int) -> list[str]:
    """One level of the trie of UTF-8 bytes. Bytes with the same continuations share a branch."""
    if following == 0 and ranges:
        return [_any_byte(tuple(marker | low for first, last in ranges for low in range(first, last + 1)))]
    bits = 6 * following
    mask = (1 << bits) - 1
    children: dict[int, list[tuple[int, int]]] = {}
    for first, last in ranges:
        for top in range(first >> bits, (last >> bits) + 1):
            base = top << bits
            children.setdefault(marker | top, []).append((max(first - base, 0), min(last - base, mask)))
    shared: dict[Charset, list[int]] = {}
    for byte, rest in children.items():
        shared.setdefault(tuple(rest), []).append(byte)
    return [_any_byte(tuple(heads)) + _tail(rest, following) for rest, heads in shared.items()]


@functools.lru_cache(maxsize=4096)
def _tail(ranges: Charset, length: int) -> str:
    branches = _branches(ranges, length - 1, _CONTINUATION)
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


@functools.lru_cache(maxsize=4096)
def _any_byte(values: tuple[int, ...]) -> str:
    points = {ord(BYTE_CHARACTERS[value]) for value in values}
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    return as_characters(tuple(zip(firsts, lasts, strict=True)))


def _escape(point: int) -> str:
    """A spelling that Oniguruma and Rust's engines read alike, inside brackets and out."""
    character = chr(point)
    if character.isalnum() if point < 0x80 else character in BYTE_CHARACTERS:
        return character
    return f"\\x{{{point:X}}}"


Parts = list[str | Charset]  # syntax, and the character sets between it

_GROUP = re.compile(r"\((\?(?:i:|[:>=!]))?")
_QUANTIFIER = re.compile(r"(?:([?*+])|\{([0-9]+)(,[0-9]*)?\})([?+]?)")
_NAMED_CLASS = re.compile(r"\\(?:[pP]\{\w+\}|[sSdDwW])")
_CHARACTER = re.compile(r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\[rntf]")
_SAFE_ESCAPES = set("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~ ")
# The only other characters that fold to an ASCII letter: dotted and dotless i, long s and the kelvin sign.
_ODD_CASES = "\u0130\u0131\u017f\u212a"
_MAX_REPEAT = 1000
_MAX_DEPTH = 32
_NEWLINE = ((10, 10),)


class Untranslatable(Exception):
    """The pattern holds something, named in the message, that has no form known to work everywhere."""


def for_bpe(rule: SplitRule) -> str:
    """As it is written if runtimes know it by that spelling, and then by their own Unicode tables."""
    return rule.pattern if known(rule).is_spelled else translate(rule, as_characters)


def translate(split: SplitRule, write: Callable[[Charset], str]) -> str:
    """The pattern, with each set of characters written by `write`."""
    return "".join(part if isinstance(part, str) else write(part) for part in _Parser(split).parse())


def obstacle(split: SplitRule) -> str | None:
    """The syntax that makes a pattern untranslatable, or None."""
    try:
        _Parser(split).parse()
    except Untranslatable as error:
        return str(error)
    return None


class _Parser:
    """Recursive descent. Each rule returns its parts, and whether it can match the empty string."""

    def __init__(self, split: SplitRule) -> None:
        self.split, self.text, self.at, self.depth = split, split.pattern, 0, 0

    def parse(self) -> Parts:
        parts, empty = self._alternatives(ignore_case=False)
        if self.at < len(self.text):
            raise self._unknown()
        if empty:
            raise Untranslatable("an alternative that matches the empty string")
        return parts

    def _alternatives(self, ignore_case: bool) -> tuple[Parts, bool]:
        parts: Parts = []
        any_empty, empty = False, True
        while self._peek() not in ("", ")"):
            if self._skip("|"):
                parts.append("|")
                any_empty, empty = any_empty or empty, True
            else:
                more, optional = self._repeated(*self._atom(ignore_case))
                parts += more
                empty = empty and optional
        return parts, any_empty or empty

    def _repeated(self, atom: Parts, empty: bool) -> tuple[Parts, bool]:
        found = self._take(_QUANTIFIER)
        if not found:
            return atom, empty
        symbol, least, most, manner = found.groups("")
        if empty or max(int(least or 0), int(most[1:] or 0)) > _MAX_REPEAT:
            raise Untranslatable(f"the repeat {found[0]!r} before position {self.at}")
        if symbol:
            return [*atom, found[0]], symbol != "+"
        # In Oniguruma `x{1,3}+` repeats the repeat, and `x{2}?` makes it optional.
        repeat = [*atom, f"{{{least}{most}}}" + ("?" if manner == "?" and most else "")]
        return ["(?>", *repeat, ")"] if manner == "+" else repeat, int(least) == 0

    def _atom(self, ignore_case: bool) -> tuple[Parts, bool]:
        if opening := self._take(_GROUP):
            return self._group(opening[1], ignore_case)
        if self._skip("$"):  # elsewhere it also matches at the end of every line
            return ["(?=", _NEWLINE, "?\\z)"], True
        if self._skip("."):
            return [complement(_NEWLINE)], False
        if self._peek() in "^{?*+":
            raise self._unknown()
        bracketed = self._skip("[")
        negated = bracketed and self._skip("^")
        characters = self._bracketed() if bracketed else self._member()
        if ignore_case:
            characters = _all_cases(characters)
        characters = complement(characters) if negated else characters
        if not characters:
            raise Untranslatable(f"a class that matches nothing before position {self.at}")
        return [characters], False

    def _group(self, kind: str | None, ignore_case: bool) -> tuple[Parts, bool]:
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            raise Untranslatable(f"groups nested more than {_MAX_DEPTH} deep")
        parts, empty = self._alternatives(ignore_case or kind == "?i:")
        self.depth -= 1
        self._skip(")")
        opening = "(?:" if kind in (None, "?i:") else f"({kind}"
        return [opening, *parts, ")"], empty or kind in ("?=", "?!")

    def _bracketed(self) -> Charset:
        ranges: list[tuple[int, int]] = []
        while not (ranges and self._skip("]")):
            if self._peek() in "[]":
                raise self._unknown()
            member = self._member()
            if self._peek(2) != "-]" and self._skip("-"):
                last = self._member()
                if not (_is_single(member) and _is_single(last)):
                    raise Untranslatable(f"a range between classes before position {self.at}")
                member = ((member[0][0], last[0][0]),)
            ranges += member
        return charset(ranges)

    def _member(self) -> Charset:
        if found := self._take(_NAMED_CLASS):
            return self._named(found[0])
        if found := self._take(_CHARACTER):
            character = found[0].encode().decode("unicode_escape")
        elif self._peek() == "\\" and self._peek(2)[1:] not in _SAFE_ESCAPES:
            raise self._unknown()
        else:
            self._skip("\\")
            character = self._peek()
            self.at += 1
        return charset([(ord(character), ord(character))])

    def _named(self, escape: str) -> Charset:
        positive = escape[:2].lower() + escape[2:]
        name = "whitespace" if positive == "\\s" else positive[3:-1]
        if self.split.name:
            characters = charset((int(first), int(last)) for first, last in self.split.classes[name])
        else:
            characters = charset(installed_ranges(positive))
        return characters if escape == positive else complement(characters)

    def _peek(self, length: int = 1) -> str:
        return self.text[self.at : self.at + length]

    def _skip(self, character: str) -> bool:
        found = self._peek() == character
        self.at += found
        return found

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        found = syntax.match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def _unknown(self) -> Untranslatable:
        start = self.at - self.text.endswith("(", 0, self.at)
        return Untranslatable(f"'{self.text[start : self.at + 2]}' at position {start}")


def _is_single(characters: Charset) -> bool:
    return len(characters) == 1 and characters[0][0] == characters[0][1]


def _all_cases(characters: Charset) -> Charset:
    if characters and characters[-1][1] >= 0x80:
        raise Untranslatable("a case-insensitive class that is not ASCII")
    points: list[int] = []
    for character in (chr(point) for first, last in characters for point in range(first, last + 1)):
        cases = character.lower() + character.upper() + _ODD_CASES
        points += map(ord, regex.findall(f"(?i:{regex.escape(character)})", cases))
    return charset((point, point) for point in points)
