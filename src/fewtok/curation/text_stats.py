"""The statistics that the quality filters read: words, lines, symbols, sentences and repeated n-grams.

A word is a run of characters between spaces; the punctuation that ends a clause in a script without spaces
ends one too. Words are compared in lower case, and lines as their words. Blank lines only part paragraphs.
In an n-gram, a word without a letter or digit, such as a table's border, counts as having no characters.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from fewtok.corpus.encodings import utf8_rows
from fewtok.curation.sentences import (
    ENDS_BLOCK,
    MIN_WORDS,
    SET_APART,
    STOPPED,
    TRAILS_OFF,
    find_prose,
    phrase_table,
)
from fewtok.curation.text import (
    BULLET,
    CLAUSE_END,
    CLOSER,
    DIGIT,
    LETTER,
    LOWER,
    MULTIPLIER,
    SEED,
    SPACE,
    STOP,
    UNSPACED,
    character_table,
    read_character,
    word_hash,
)
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, Word, advance, folded_product, leading_zeros, pointer, signed
from fewtok.runtime.kernels import kernel, subroutine

STOP_WORDS = ("the", "be", "to", "of", "and", "that", "have", "with")
SHORT_LINE = 30
MIN_WORDS_IN_LINE = 5
MAX_TOP_GRAM = 4
MAX_GRAM = 10


_ELLIPSIS = 0x2026
_MARKED = np.array([word_hash(word) for word in (*STOP_WORDS, "lorem", "ipsum")], np.uint64)


class Count(IntEnum):
    """The columns of `statistics`."""

    CHARACTERS = 0
    LETTERS = 1
    UNSPACED_LETTERS = 2
    HASHES = 3
    ELLIPSES = 4
    BRACES = 5
    WORDS = 6
    REAL_WORDS = 7  # with a letter or digit
    REAL_WORD_CHARACTERS = 8
    LETTER_WORDS = 9
    STOP_WORDS = 10  # distinct ones
    LOREM_IPSUM = 11
    SENTENCES = 12  # in lines of MIN_WORDS_IN_LINE words or more
    LINES = 13
    BULLET_LINES = 14
    ELLIPSIS_LINES = 15
    STOPPED_LINES = 16
    SHORT_LINES = 17
    SHORT_LINE_CHARACTERS = 18
    PARAGRAPHS = 19
    REPEATED_LINES = 20
    REPEATED_LINE_CHARACTERS = 21
    REPEATED_PARAGRAPHS = 22
    REPEATED_PARAGRAPH_CHARACTERS = 23
    STOP_WORD_USES = 24
    PLAIN_WORDS = 25  # this and the next two: see `find_prose`
    PROSE_CHARACTERS = 26
    OTHER_CHARACTERS = 27
    GRAMS = 28  # column GRAMS + n - 2 is for n-grams: see `count_repeated_grams`


COLUMNS = Count.GRAMS + MAX_GRAM - 1


def statistics(texts: Sequence[str]) -> Array:
    """One row of `Count` columns for each text."""
    rows = utf8_rows(texts)
    counts = np.zeros((len(rows), COLUMNS), np.int64)
    room = int(rows.lengths.max(initial=0)) // 2 + 2  # a word and what ends it take two bytes at least
    hashes, sizes = np.empty((4, room), np.uint64), np.empty((4, room), np.int64)
    scratch = np.empty(4 * room + 16, np.int32), np.empty((4, room), np.int64)
    tables = character_table(), _MARKED, phrase_table()
    _count(rows.values, rows.offsets, *tables, hashes, sizes, *scratch, counts)
    return counts


@subroutine
def _read_line(
    text: Pointer, at: int, end: int, table: Pointer, words: Pointer, sizes: Pointer, room: int, out: Pointer
) -> tuple[int, int]:
    """Count one line and store its words. Gives where the next line starts, and the line's width."""
    stems, marks = advance(words, 3 * room), advance(sizes, 3 * room)
    is_tabbed = text[at] == 9
    first_word = count = out[Count.WORDS.value]
    word: Word = SEED
    stem: Word = SEED
    size = flags = dots = position = sentences = first = last = opening = closing = 0
    letters = unspaced = hashes = ellipses = braces = real = real_size = lettered = 0
    stopped = trails_off = False
    while True:
        code = 10
        if at < end:
            code, at = read_character(text, at)
            out[Count.CHARACTERS.value] += 1
        entry = table[code]
        position += 1
        if not entry & SPACE:
            word = folded_product(word ^ np.uint64(entry & LOWER), MULTIPLIER)
            size, flags, last = size + 1, flags | entry, position
            if not first:
                first, opening = position, entry
            if entry & (LETTER | DIGIT):
                letters += entry & LETTER != 0
                unspaced += entry & UNSPACED != 0
                stem, dots, stopped, trails_off = word, 0, False, False
                continue
            dots = dots + 1 if code == ord(".") else 0
            closing = position if code == ord("|") else closing
            hashes += code == ord("#")
            braces += code == ord("{")
            ellipses += code == _ELLIPSIS or (dots > 0 and dots % 3 == 0)
            trails_off = code == _ELLIPSIS or dots >= 3
            stopped = entry & STOP != 0 or (stopped and entry & CLOSER != 0)
            if not entry & CLAUSE_END:
                continue
        if size:
            size *= flags & (LETTER | DIGIT) != 0
            words[count], sizes[count] = word, size
            stems[count], marks[count] = stem, flags & ~LOWER | stopped * STOPPED
            count += 1
            real += size > 0
            real_size += size
            lettered += flags & LETTER != 0
            sentences += stopped
            word, stem, size, flags, dots = SEED, SEED, 0, 0, 0
        if code == 10:
            break
    if not first:
        return at, 0
    if is_tabbed or first > 2 or closing == last:  # indented, or a row of a table
        for word_at in range(first_word, count):
            marks[word_at] |= SET_APART
    is_short = count - first_word + unspaced // 3 < MIN_WORDS
    marks[count - 1] |= ENDS_BLOCK * (is_short or trails_off) | TRAILS_OFF * trails_off
    out[Count.WORDS.value] = count
    out[Count.LETTERS.value] += letters
    out[Count.UNSPACED_LETTERS.value] += unspaced
    out[Count.HASHES.value] += hashes
    out[Count.ELLIPSES.value] += ellipses
    out[Count.BRACES.value] += braces
    out[Count.REAL_WORDS.value] += real
    out[Count.REAL_WORD_CHARACTERS.value] += real_size
    out[Count.LETTER_WORDS.value] += lettered
    out[Count.SENTENCES.value] += (sentences + (not stopped)) * (count - first_word >= MIN_WORDS_IN_LINE)
    out[Count.BULLET_LINES.value] += opening & BULLET != 0
    out[Count.ELLIPSIS_LINES.value] += trails_off
    out[Count.STOPPED_LINES.value] += stopped
    width = last - first + 1
    out[Count.SHORT_LINES.value] += width <= SHORT_LINE
    out[Count.SHORT_LINE_CHARACTERS.value] += width * (width <= SHORT_LINE)
    return at, width


@kernel
def _count(
    text: Array,
    offsets: Array,
    table: Array,
    marked: Array,
    phrases: Array,
    hashes: Array,
    sizes: Array,
    slots: Array,
    work: Array,
    counts: Array,
) -> None:
    """The rows of `hashes` and `sizes` are for one text's words, lines and paragraphs. The last has the
    words' hashes without the punctuation that ends them, and their marks.
    """
    room = hashes.shape[1]
    words, word_sizes = pointer(hashes), pointer(sizes)
    stems, marks = advance(words, 3 * room), advance(word_sizes, 3 * room)
    for row in range(len(counts)):
        out = advance(pointer(counts), row * counts.shape[1])
        at, end = offsets[row], offsets[row + 1]
        lines = paragraphs = width = 0
        while at < end:
            first_word, follows_line = out[Count.WORDS.value], width > 0
            at, width = _read_line(pointer(text), at, end, pointer(table), words, word_sizes, room, out)
            if follows_line and not width:
                marks[first_word - 1] |= ENDS_BLOCK
            if width:
                line: Word = SEED
                for word in range(first_word, out[Count.WORDS.value]):
                    line = line * MULTIPLIER + words[word]
                hashes[1, lines], sizes[1, lines] = line, width
                lines += 1
                if not follows_line:
                    hashes[2, paragraphs], sizes[2, paragraphs] = SEED, -1
                    paragraphs += 1
                hashes[2, paragraphs - 1] = folded_product(hashes[2, paragraphs - 1] ^ line, MULTIPLIER)
                sizes[2, paragraphs - 1] += width + 1
        out[Count.LINES.value], out[Count.PARAGRAPHS.value] = lines, paragraphs
        for level, count in ((1, lines), (2, paragraphs)):
            units, unit_sizes = advance(words, level * room), advance(word_sizes, level * room)
            column = Count.REPEATED_LINES.value + 2 * (level - 1)
            out[column], out[column + 1] = count_repeats(units, unit_sizes, count, pointer(slots))
        count = out[Count.WORDS.value]
        for stop_word in range(len(marked) - 2):
            wanted, uses = marked[stop_word], 0
            for word in range(count):
                uses += words[word] == wanted
            out[Count.STOP_WORDS.value] += uses > 0
            out[Count.STOP_WORD_USES.value] += uses
        lorem, ipsum, pairs = marked[len(marked) - 2], marked[len(marked) - 1], 0
        for word in range(count - 1):
            pairs += (words[word] == lorem) & (words[word + 1] == ipsum)
        out[Count.LOREM_IPSUM.value] = pairs
        units, unit_sizes = advance(words, room), advance(word_sizes, room)  # the lines are done with
        found, plain, prose, other = find_prose(
            stems, word_sizes, marks, count, pointer(phrases), units, unit_sizes
        )
        _, repeated = count_repeats(units, unit_sizes, found, pointer(slots))
        out[Count.PLAIN_WORDS.value] = plain
        out[Count.PROSE_CHARACTERS.value], out[Count.OTHER_CHARACTERS.value] = (
            prose - repeated,
            other + repeated,
        )
        grams = advance(out, Count.GRAMS.value)
        count_repeated_grams(words, word_sizes, count, pointer(slots), pointer(work), grams)


# Repetition inside one text, from the hashes and sizes of its words, lines or paragraphs.


@subroutine
def _clear(slots: Pointer, entries: int) -> int:
    """Empty two to four slots for each entry. Gives the shift that turns a hash into one of them."""
    bits = 65 - leading_zeros(entries | 1)
    for at in range(1 << bits):
        slots[at] = -1
    return 64 - bits


@subroutine
def _first_equal(hashes: Pointer, item: int, slots: Pointer, shift: int) -> int:
    """The first item that was entered with the hash of `item`, which is entered if there was none."""
    wanted: Word = hashes[item]
    at, mask = signed(np.uint64(wanted) * MULTIPLIER >> np.uint64(shift)), (1 << 64 - shift) - 1
    while slots[at] >= 0:
        if hashes[slots[at]] == wanted:
            return signed(slots[at])
        at = (at + 1) & mask
    slots[at] = item
    return item


@subroutine
def count_repeats(hashes: Pointer, sizes: Pointer, count: int, slots: Pointer) -> tuple[int, int]:
    """The items that repeat an earlier one, and their characters."""
    shift = _clear(slots, count)
    repeats = characters = 0
    for item in range(count):
        if _first_equal(hashes, item, slots, shift) != item:
            repeats, characters = repeats + 1, characters + sizes[item]
    return repeats, characters


@subroutine
def count_repeated_grams(
    words: Pointer, sizes: Pointer, count: int, slots: Pointer, work: Pointer, out: Pointer
) -> None:
    """`out[n - 2]` gets, up to MAX_TOP_GRAM, the characters of all uses of the commonest n-gram, spaces
    included, if it repeats; and beyond, those in words of n-grams that came before, none counted twice.

    An n-gram can repeat only where its first n - 1 words do, so each length looks at fewer places.
    """
    places, firsts, uses, grams = (
        work,
        advance(work, count),
        advance(work, 2 * count),
        advance(work, 3 * count),
    )
    for at in range(count):
        places[at], grams[at] = at, signed(words[at])
    active = count
    for n in range(2, MAX_GRAM + 1):
        while active and places[active - 1] + n > count:
            active -= 1
        shift = _clear(slots, active)
        for item in range(active):
            grams[item] = signed(np.uint64(grams[item]) * MULTIPLIER + words[places[item] + n - 1])
            uses[item] = 0
            firsts[item] = _first_equal(grams, item, slots, shift)
            uses[firsts[item]] += 1
        left = most = free = 0
        for item in range(active):
            at, times = places[item], uses[firsts[item]]
            if times > 1:
                if (times > most) if n <= MAX_TOP_GRAM else (firsts[item] < item and at >= free):
                    characters = 0
                    for word in range(at, at + n):
                        characters += sizes[word]
                    most, free = times, at + n
                    top = n <= MAX_TOP_GRAM
                    out[n - 2] = (characters + n - 1) * times if top else out[n - 2] + characters
                places[left], grams[left] = at, grams[item]
                left += 1
        active = left
