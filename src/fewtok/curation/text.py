"""Character classes, text normalisation and rolling hashes, for the kernels of the steps."""

import functools
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fewtok.corpus.encodings import utf8_rows
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import signed
from fewtok.runtime.kernels import inline, kernel
from fewtok.split.unicode import CODE_POINTS, shipped_classes

# An entry of the table is the character's lower case, with these flags above it.
LOWER = (1 << 21) - 1
LETTER = 1 << 21  # combining marks too
DIGIT = 1 << 22
SPACE = 1 << 23
UNSPACED = 1 << 24  # a letter of a script that puts no spaces between words
CLAUSE_END = 1 << 25  # punctuation of such a script, which no space follows
STOP = 1 << 26  # ends a sentence
CLOSER = 1 << 27  # a quotation mark or bracket that may follow a stop
BULLET = 1 << 28
CAPITAL = 1 << 29
SMALL = 1 << 30  # any other letter, in scripts without case too

# For hashes of words and of runs of letters.
MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
SEED = np.uint64(0x2545F4914F6CDD1D)

_UNSPACED_BLOCKS = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x1B00, 0x1B7F),  # Balinese
    (0x3005, 0x312F),  # kana, Bopomofo
    (0x3400, 0x9FFF),  # Han
    (0xA000, 0xA4CF),  # Yi
    (0xA980, 0xA9DF),  # Javanese
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width kana
    (0x20000, 0x3FFFF),
)
UNSPACED_PATTERN = "[" + "".join(f"{chr(first)}-{chr(last)}" for first, last in _UNSPACED_BLOCKS) + "]"
_LISTED = {
    SPACE: "፡",  # Ethiopic's word space, which Unicode files under punctuation
    CLAUSE_END: "。、，！？；：།။។",
    STOP: ".!?。！？｡।॥؟۔։።။។།",
    CLOSER: "\"')]”’»」』）",
    BULLET: "-•‣◦▪●",
}


@functools.cache
def character_table() -> Array:
    classes = shipped_classes()
    table = np.arange(CODE_POINTS, dtype=np.int32)
    for first, last in classes["Lu"]:
        table[first : last + 1] = [ord(chr(code).lower()[0]) for code in range(first, last + 1)]
    table[ord("ς")] = ord("σ")
    flags = {"L": LETTER | SMALL, "Lu": CAPITAL, "M": LETTER, "N": DIGIT, "whitespace": SPACE}
    for name, flag in flags.items():
        for first, last in classes[name]:
            table[first : last + 1] |= flag
    table[table & CAPITAL != 0] &= ~SMALL
    for first, last in _UNSPACED_BLOCKS:
        block = table[first : last + 1]
        block[block & LETTER != 0] |= UNSPACED
    for flag, characters in _LISTED.items():
        table[[ord(character) for character in characters]] |= flag
    return table


def word_hash(word: str) -> int:
    """The hash that the kernels give a word in lower case."""
    value = int(SEED)
    for character in word:
        high, low = divmod((value ^ ord(character)) * int(MULTIPLIER), 1 << 64)
        value = high ^ low
    return value


@inline
def read_character(text: Array, at: int) -> tuple[int, int]:
    """The code point at `at`, and where the next one starts."""
    code = signed(text[at])
    at += 1
    if code >= 0xC0:
        more = 1 + (code >= 0xE0) + (code >= 0xF0)
        code &= 0x3F >> more
        for _ in range(more):
            code = code << 6 | signed(text[at]) & 0x3F
            at += 1
    return code, at


# Text as bare letters, without case, spacing or punctuation, and hashes of their runs.

NUMBER = ord("0")
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen", "twenty"),
    *("thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"),
)

_WORD_SLOTS = 1021


class Letters(NamedTuple):
    """Text i is `symbols[offsets[i]:offsets[i + 1]]`: its letters in lower case, and NUMBER for each number.

    A number is all the digits and English number words between two letters, whatever separates them.
    """

    symbols: Array  # uint32
    exact: Array  # the same, but a number is a hash of its digits, with the top bit set
    places: Array  # the character of the text, once normalised, at which each symbol starts
    offsets: Array


def letters_of(texts: Iterable[str]) -> Letters:
    rows = utf8_rows(
        text if text.isascii() else unicodedata.normalize("NFKC", text).casefold() for text in texts
    )
    symbols, exact, places = np.empty((3, len(rows.values)), np.uint32)
    offsets = np.zeros(len(rows) + 1, np.int64)
    _fold(rows.values, rows.offsets, character_table(), _NUMBER_WORDS, symbols, exact, places, offsets)
    size = offsets[-1]
    return Letters(symbols[:size], exact[:size], places[:size], offsets)


def run_hashes(symbols: Array, length: int) -> Array:
    """A uint64 for the `length` symbols from each place on. The high bits are the well-mixed ones."""
    hashes = np.empty(max(0, len(symbols) - length + 1), np.uint64)
    _roll(symbols, length, np.uint64(pow(int(MULTIPLIER), length, 1 << 64)), hashes)
    return hashes


def _number_words() -> Array:
    """Rows of (a word's letters, five bits each; its value), each at its key modulo the number of rows."""
    table = np.zeros((_WORD_SLOTS, 2), np.int64)
    for word, value in zip(NUMBER_WORDS, [*range(20), *range(20, 100, 10)], strict=True):
        key = sum((ord(letter) & 31) << 5 * place for place, letter in enumerate(reversed(word)))
        table[key % _WORD_SLOTS] = key, value
    return table


_NUMBER_WORDS = _number_words()


@kernel
def _fold(
    text: Array,
    rows: Array,
    table: Array,
    words: Array,
    symbols: Array,
    exact: Array,
    places: Array,
    ends: Array,
) -> None:
    size = 0
    for row in range(len(rows) - 1):
        at, end, first = rows[row], rows[row + 1], size
        place = length = key = 0
        while at <= end:
            entry = 0  # one step past the end closes the last word
            if at < end:
                code, at = read_character(text, at)
                entry = table[code]
            else:
                at += 1
            place += 1
            if entry & LETTER:
                symbols[size] = exact[size] = entry & LOWER
                places[size] = place - 1
                size += 1
                length += 1
                key = key << 5 | (entry & 31 if entry & LOWER < 128 else 31)
                continue
            spelled = -1
            if 3 <= length <= 9 and words[key % _WORD_SLOTS, 0] == key:
                spelled = words[key % _WORD_SLOTS, 1]
                size -= length
            if spelled >= 0 or entry & DIGIT:
                if size == first or symbols[size - 1] != NUMBER:
                    symbols[size], exact[size] = NUMBER, 1
                    places[size] = place - 1 - (length if spelled >= 0 else 0)
                    size += 1
                value = np.int64(exact[size - 1])
                if spelled >= 0:
                    value = value * (100 if spelled > 9 else 10) + spelled
                if entry & DIGIT:
                    value = value * 10 + (entry & 15)
                exact[size - 1] = value & 0x7FFFFFFF | 0x80000000
            length = key = 0
        ends[row + 1] = size


@kernel
def _roll(symbols: Array, length: int, leaving: np.uint64, hashes: Array) -> None:
    value = np.uint64(0)
    for at in range(len(symbols)):
        value = value * MULTIPLIER + np.uint64(symbols[at])
        if at >= length:
            value -= leaving * np.uint64(symbols[at - length])
        if at >= length - 1:
            hashes[at - length + 1] = value * MULTIPLIER
