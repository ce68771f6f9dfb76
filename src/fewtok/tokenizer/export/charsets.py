"""Sets of characters, and how to write one in a pattern: as it is, or as its UTF-8 bytes."""

import functools
from collections.abc import Iterable

from fewtok.tokenizer.alphabet import BYTE_CHARACTERS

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
