"""Telling sentences from menus, lists and notices, by their length, stops and capitals, in any language."""

import functools

import numpy as np

from fewtok.curation.text import CAPITAL, LETTER, MULTIPLIER, SEED, SMALL, UNSPACED, word_hash
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, Word, signed
from fewtok.runtime.kernels import subroutine

# A word's marks are the flags of its characters, with these in the place of their lower case.
STOPPED = 1
ENDS_BLOCK = 2  # it is the last before a blank line, or of a line that is short or trails off
TRAILS_OFF = 4  # it ends a line with an ellipsis
SET_APART = 8  # its line is indented, or a row of a table

# A passage that a stop ends within MAX_WORDS needs the first of each; any other needs the second.
MIN_WORDS, MIN_UNSTOPPED_WORDS = 4, 8
MIN_PLAIN, MIN_UNSTOPPED_PLAIN = 0.3, 0.6
MAX_WORDS = 40

# What a site says about itself, and not about its subject.
SITE_PHRASES = (
    *("click here", "click on", "click the", "read more", "continue reading", "skip to", "log in", "sign in"),
    *(
        "sign up",
        "contact us",
        "follow us",
        "to cart",
        "free shipping",
        "posted by",
        "posted on",
        "posted in",
    ),
    *("privacy policy", "rights reserved", "powered by", "uses cookies", "use cookies", "your browser"),
    *("our newsletter", "subscribe to", "this site", "this website", "this page"),
)
_PHRASE_BITS = 12


@functools.cache
def phrase_table() -> Array:
    """The hash of each of SITE_PHRASES, in the slot that its high bits name."""
    table = np.zeros(1 << _PHRASE_BITS, np.uint64)
    for first, second in map(str.split, SITE_PHRASES):
        pair = (word_hash(first) * int(MULTIPLIER) + word_hash(second)) % (1 << 64)
        table[pair >> 64 - _PHRASE_BITS] = pair
    return table


@subroutine
def find_prose(
    words: Pointer,
    sizes: Pointer,
    marks: Pointer,
    count: int,
    phrases: Pointer,
    sentences: Pointer,
    sentence_sizes: Pointer,
) -> tuple[int, int, int, int]:
    """Store each sentence's hash and size. Gives their number, the plain words, the characters of the words
    in sentences, and those of the other words.

    A plain word has letters and is not capitalised as names, titles and menus are. Three letters of a script
    without spaces count as a word. What is set apart and no sentence is left out, as a manual's example.
    """
    passage: Word = SEED
    previous: Word = SEED
    found = all_plain = prose = other = length = plain = size = in_body = 0
    has_phrase = False
    for at in range(count):
        word, mark = words[at], marks[at]
        units = (sizes[at] + 2) // 3 if mark & UNSPACED else mark & LETTER != 0
        is_titled = mark & (CAPITAL | SMALL | UNSPACED) == CAPITAL | SMALL
        length, plain = length + units, plain + units * (not is_titled)
        size, in_body = size + sizes[at], in_body + sizes[at] * (not mark & SET_APART)
        pair = previous * MULTIPLIER + word
        has_phrase |= phrases[signed(pair >> np.uint64(64 - _PHRASE_BITS))] == pair
        passage, previous = passage * MULTIPLIER + word, word
        is_initial = mark & CAPITAL != 0 and sizes[at] <= 4  # "J." or "Mrs."
        if (mark & STOPPED and not is_initial) or mark & ENDS_BLOCK or at == count - 1:
            if mark & STOPPED and length <= MAX_WORDS:
                is_sentence = length >= MIN_WORDS and plain >= MIN_PLAIN * length
            else:
                is_sentence = length >= MIN_UNSTOPPED_WORDS and plain >= MIN_UNSTOPPED_PLAIN * length
            is_teaser = mark & TRAILS_OFF != 0 and length <= MAX_WORDS
            if is_sentence and not (is_teaser or has_phrase):
                sentences[found], sentence_sizes[found] = passage, size
                found, prose = found + 1, prose + size
            else:
                other += in_body
            all_plain += plain
            passage, previous, has_phrase = SEED, SEED, False
            length = plain = size = in_body = 0
    return found, all_plain, prose, other
