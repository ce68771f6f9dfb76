"""Splitting bytes into passages, words and characters. The parts always join to the input again."""

import string
from typing import NamedTuple

import numpy as np

from fewtok.learn.settings import MAX_CHARACTER_BYTES
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import inline, kernel


class Cut(NamedTuple):
    """Text i is made of `parts[firsts[i]:firsts[i + 1]]`. An empty text is one empty part."""

    parts: Ragged
    firsts: Array


def _table(members: str) -> Array:
    return np.isin(np.arange(256), list(members.encode()))


_SPACE, _WHITESPACE = _table(" "), _table(string.whitespace)
_SEPARATORS = _table(string.whitespace + string.punctuation)


def cut_passages(texts: Ragged, limit: int) -> Cut:
    """Passages of up to `limit` bytes, cut before a space so that the usual pre-tokens stay whole."""
    return _cut_with(texts, _SPACE, limit, longest=True)


def cut_words(texts: Ragged, limit: int, *, at_punctuation: bool = False) -> Cut:
    """A word carries the whitespace before it. Past `limit` bytes, it goes on in the next part."""
    return _cut_with(texts, _SEPARATORS if at_punctuation else _WHITESPACE, limit, longest=False)


def cut_characters(texts: Ragged) -> Cut:
    """Bytes that continue no character stay with what precedes them."""
    starts = np.append(texts.values & 0xC0 != 0x80, True)
    starts[texts.offsets] = True
    offsets = np.flatnonzero(starts)
    return Cut(Ragged(texts.values, offsets), np.searchsorted(offsets, texts.offsets))


def hash_rows(rows: Ragged) -> Array:
    """A well-mixed uint64 for each row of bytes."""
    keys = np.empty(len(rows), np.uint64)
    _hash(rows.values, rows.offsets, keys)
    return keys


def _cut_with(texts: Ragged, openers: Array, limit: int, *, longest: bool) -> Cut:
    ends = np.empty(len(texts.values) + len(texts) + 1, np.int64)
    firsts = np.zeros(len(texts) + 1, np.int64)
    _cut(texts.values, texts.offsets, openers, _WHITESPACE, limit, longest, ends, firsts)
    return Cut(Ragged(texts.values, ends[: firsts[-1] + 1].copy()), firsts)


@inline
def _character_start(data: Array, at: int) -> int:
    for back in range(MAX_CHARACTER_BYTES):
        if data[at - back] & 0xC0 != 0x80:
            return at - back
    return at


@kernel
def _cut(
    data: Array,
    offsets: Array,
    openers: Array,
    whitespace: Array,
    limit: int,
    longest: bool,
    ends: Array,
    firsts: Array,
) -> None:
    count = ends[0] = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        while True:
            fits = end - start <= limit
            stop = end if fits else _character_start(data, start + limit)
            if not (longest and fits):
                for at in range(start + (limit // 2 if longest else 1), min(start + limit + 1, end)):
                    if openers[data[at]] and not whitespace[data[at - 1]]:
                        stop = at
                        if not longest:
                            break
            count += 1
            ends[count] = start = stop
            if start == end:
                break
        firsts[row + 1] = count


@kernel
def _hash(data: Array, offsets: Array, keys: Array) -> None:
    for row in range(len(keys)):
        key = np.uint64(0x9E3779B97F4A7C15)
        for at in range(offsets[row], offsets[row + 1]):
            key = (key ^ np.uint64(data[at])) * np.uint64(0xBF58476D1CE4E5B9)
            key ^= key >> np.uint64(29)
        keys[row] = key * np.uint64(0x94D049BB133111EB)
