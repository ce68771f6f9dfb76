"""From texts to their shingles and MinHash band keys."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewtok.corpus.encodings import utf8_rows
from fewtok.curation.text import (
    DIGIT,
    LETTER,
    LOWER,
    MULTIPLIER,
    SEED,
    SPACE,
    UNSPACED,
    character_table,
    read_character,
)
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import Word, folded_product, pointer
from fewtok.runtime.kernels import kernel, subroutine

BANDS = 12
RECALL_AT_THRESHOLD = 0.97  # the least chance that a pair at the threshold shares a band
MAX_ROWS = 16


class Sketch(NamedTuple):
    keys: bytes  # uint32: one for each band, or an exact digest
    shingles: bytes = b""  # uint32 hashes in the text's order, repeats included


class Sketcher:
    """A shingle is `size` words in a row, whatever their case and the spaces and punctuation between them.

    A letter of a script without spaces is a word. So is each symbol, in a text that has fewer than `size`
    words or is three quarters symbols. A text that is shorter still has one shingle.
    """

    def __init__(self, threshold: float = 0.8, size: int = 5) -> None:
        if not 0.3 <= threshold <= 1:
            raise InputError(f"The threshold is {threshold}; give a Jaccard similarity from 0.3 to 1.")
        if not 1 <= size <= 64:
            raise InputError(f"The shingle size is {size}; give 1 to 64 words.")
        self.size = size
        self.rows = max(
            rows
            for rows in range(1, MAX_ROWS + 1)
            if 1 - (1 - threshold**rows) ** BANDS >= RECALL_AT_THRESHOLD
        )
        # x -> a * x + b modulo 2^32 is a permutation for odd a. A hash fixes the draws for every NumPy.
        draws = hashlib.shake_128(b"fewtok minhash").digest(8 * BANDS * self.rows)
        self.permutations = np.frombuffer(draws, "<u4").reshape(-1, 2) | np.array([1, 0], np.uint32)

    def __call__(self, texts: Sequence[str]) -> list[Sketch]:
        rows = utf8_rows(texts)
        words = np.empty(int(rows.lengths.max(initial=0)) + 1, np.uint64)
        shingles = np.empty(len(rows.values) + len(rows), np.uint32)
        ends = np.zeros(len(rows) + 1, np.int64)
        _shingle(rows.values, rows.offsets, character_table(), self.size, words, shingles, ends)
        keys = np.empty((len(rows), BANDS), np.uint32)
        _band_keys(shingles, ends, self.permutations, keys)
        return [
            Sketch(row.tobytes(), shingles[start:end].tobytes())
            for row, (start, end) in zip(keys, pairwise(ends.tolist()), strict=True)
        ]


@subroutine
def _hash_words(text: Array, at: int, end: int, table: Array, symbols: bool, words: Array) -> tuple[int, int]:
    """The number of words, and by how many the symbols outnumber three times the letters and digits."""
    count = excess = 0
    word: Word = SEED
    inside = False
    while at < end:
        code, at = read_character(text, at)
        entry = table[code]
        joins = (entry & (LETTER | DIGIT) != 0) & (entry & UNSPACED == 0)
        # Stored each time and counted only at a word's end, since a branch on that would be mispredicted.
        words[count] = word
        count += inside & (not joins)
        mixed = folded_product(word ^ np.uint64(entry & LOWER), MULTIPLIER)
        word, inside = mixed if joins else SEED, joins
        symbol = entry & (LETTER | DIGIT | SPACE) == 0
        excess += symbol - 3 * (entry & (LETTER | DIGIT) != 0)
        if (entry & UNSPACED != 0) | (symbols & symbol):
            words[count] = folded_product(SEED ^ np.uint64(entry & LOWER), MULTIPLIER)
            count += 1
    words[count] = word
    return count + inside, excess


@kernel
def _shingle(
    text: Array, offsets: Array, table: Array, size: int, words: Array, shingles: Array, ends: Array
) -> None:
    hashes, out = pointer(words), pointer(shingles)
    for row in range(len(offsets) - 1):
        count = 0
        for symbols in (False, True):
            start, end = offsets[row], offsets[row + 1]
            count, excess = _hash_words(pointer(text), start, end, pointer(table), symbols, hashes)
            if count >= size and excess <= 0:
                break
        width = min(size, count)
        made = count - width + 1
        rolling: Word = np.uint64(0)  # the window's words as the digits of a number in base MULTIPLIER
        highest: Word = np.uint64(1)
        for at in range(width):
            rolling, highest = rolling * MULTIPLIER + hashes[at], highest * MULTIPLIER
        for at in range(made):
            out[ends[row] + at] = folded_product(rolling, SEED)
            rolling = rolling * MULTIPLIER + hashes[at + width] - highest * hashes[at]
        ends[row + 1] = ends[row] + made


@kernel
def _band_keys(shingles: Array, ends: Array, permutations: Array, keys: Array) -> None:
    rows = len(permutations) // BANDS
    hashes = pointer(shingles)
    for text in range(len(keys)):
        start, end = ends[text], ends[text + 1]
        for band in range(BANDS):
            key: Word = SEED
            for row in range(band * rows, (band + 1) * rows):
                factor, shift = permutations[row, 0], permutations[row, 1]
                least = np.uint32(0xFFFFFFFF)
                for at in range(start, end):
                    least = min(least, np.uint32(hashes[at] * factor + shift))
                key = folded_product(key ^ np.uint64(least), MULTIPLIER)
            keys[text, band] = key
