"""The named patterns, matched 64 bytes at a time.

A window opens at the start of a piece. Each kind of character becomes a mask with one bit per byte, and
shifts and carries turn the masks into the starts of pieces. The window is believed only up to its first
rare case; `matcher.piece_end` knows them all, and takes a piece whenever a window settles none.
"""

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import (
    Pointer,
    Word,
    advance,
    bytes_between,
    count_ones,
    leading_zeros,
    pointer,
    trailing_zeros,
)
from fewtok.runtime.kernels import expanded, inline, kernel, subroutine
from fewtok.split.matcher import APOSTROPHE, BLANK, CR, LF, SLASH, character, contraction, piece_end
from fewtok.split.patterns import (
    FROM_RIGHT,
    GPT2,
    LOWER,
    MARK,
    NUMBER,
    O200K,
    OTHER,
    PHRASES,
    SPACE,
    STYLE_BITS,
    UPPER,
)

WINDOW = 64  # also how far past its end a text is read, and an array of ends is written

_NONE, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


@expanded
def _runs_from(seeds: Word, runs: Word) -> Word:
    """The runs of set bits whose first bit is a seed."""
    return runs & ~(runs + (seeds & runs))


@expanded
def _runs_to(seeds: Word, runs: Word) -> Word:
    """The runs of set bits whose last bit is a seed."""
    reached = seeds & runs
    for distance in (1, 2, 4, 8, 16, 32):
        reached |= (reached >> distance) & runs
        runs &= runs >> distance
    return reached


@expanded
def _digit_groups(size: int, digit: Word) -> Word:
    """The first digit of each group of up to three, from the left."""
    reachable = digit & (digit << (size >> 1)) & (digit << (size - 1))
    starts = group = digit & ~(digit << 1)
    while group:
        group = (group << size) & reachable
        starts |= group
    return starts


@expanded
def _cut_contractions(style: int, text: Pointer, at: int, end: int, starts: Word, apostrophes: Word) -> Word:
    while apostrophes:
        index = trailing_zeros(apostrophes)
        first = _ONE << index
        apostrophes ^= first
        after = first << contraction(style, text, at + index, end)
        if after != first:
            starts = (starts & ~(after - first)) | after
            if style == O200K:  # it ends the word before it, and that word takes only one
                apostrophes &= ~after
            else:
                starts |= first
    return starts


@expanded
def _window_starts(kinds: Pointer, style: int, digits: int, text: Pointer, at: int, end: int) -> Word:
    """Bit i says that a piece ends at `at + i`. None is missing below the highest bit that is set."""
    inside = _ALL >> max(WINDOW - (end - at), 0)
    upper, lower = bytes_between(text, at, 0x41, 0x5A), bytes_between(text, at, 0x61, 0x7A)
    digit = bytes_between(text, at, 0x30, 0x39)
    blank = bytes_between(text, at, BLANK, BLANK)
    space = blank | bytes_between(text, at, 0x09, 0x0D)
    rare = ~inside | (digit if digits == FROM_RIGHT else _NONE)
    continuation = mark = _NONE

    wide = bytes_between(text, at, 0x80, 0xFF) & inside
    while wide:
        index = trailing_zeros(wide)
        kind, size = character(kinds, text, at + index, end)
        span = ((_ONE << size) - _ONE) << index
        if kind & (NUMBER | SPACE | MARK):
            rare |= span
            break
        wide &= ~span
        continuation |= span & (span << 1)
        lower |= span if kind & LOWER else _NONE
        if style == O200K:
            upper |= span if kind & UPPER else _NONE
            mark |= span if kind & OTHER and kind & LOWER else _NONE

    letter = upper | lower
    other = ~(letter | digit | space)
    word_starts = letter & ~(letter << 1)
    other_starts = other & ~((other | blank) << 1)
    before_text = ~space >> 1
    apostrophes = bytes_between(text, at, APOSTROPHE, APOSTROPHE) & other_starts

    if style == GPT2:
        alone = digit if digits else _NONE
        starts = ((word_starts | (digit & ~(digit << 1))) & ~(blank << 1)) | other_starts | alone
        starts |= space & (~(space << 1) | (before_text & ~(alone >> 1)))
    else:
        newline = bytes_between(text, at, LF, LF) | bytes_between(text, at, CR, CR)
        gap = space & ~newline
        free_space = space & ~_runs_from(other << 1, newline)
        after_prefix = (gap << 1) | (continuation + (other_starts << 1)) & ~continuation
        starts = (word_starts & ~after_prefix) | other_starts | _digit_groups(digits, digit)
        starts |= (free_space & ~(free_space << 1)) | (gap & before_text)
        if gap & (newline << 1):
            starts |= _runs_to(before_text, gap) & (newline << 1)
        if style == O200K:
            capital = upper & ~lower
            starts |= capital & (lower << 1)
            apostrophes &= letter << 1
            rare |= (capital & ((upper & lower) << 1)) | (mark & (other << 1))
            rare |= bytes_between(text, at, SLASH, SLASH) & (newline << 1)
    starts = _cut_contractions(style, text, at, end, starts, apostrophes)

    # How whitespace is cut depends on what follows it, so belief stops at the last byte of something else.
    settled = ~space & (rare - _ONE) & ~rare
    the_end = (settled << 1) & ~inside
    return (starts & (_ALL >> leading_zeros(settled | _ONE)) & ~_ONE) | the_end


def _ends(kinds: Pointer, rule: int, text: Pointer, at: int, end: int, ends: Pointer, enough: int) -> int:
    """Write the ends of pieces from `at` on, until `end` or until there are enough; return how many."""
    found, style, digits = 0, rule & ((1 << STYLE_BITS) - 1), rule >> STYLE_BITS
    while at < end and found < enough:
        starts = _NONE if style >= PHRASES else _window_starts(kinds, style, digits, text, at, end)
        if not starts:
            at = ends[found] = piece_end(kinds, style, digits, text, at, end)
            found += 1
            continue
        last = at + WINDOW - 1 - leading_zeros(starts)
        target = advance(ends, found)
        found += count_ones(starts)
        while starts:  # sixteen at a time, needed or not, so that the branch is predictable
            for index in range(16):
                target[index] = at + trailing_zeros(starts)
                starts &= starts - _ONE
            target = advance(target, 16)
        at = last
    return found


# Numba optimises all that a function calls again at each level, so `cut_rows` takes a copy: one level fewer.
find_ends, _copied_ends = subroutine(_ends), inline(_ends)


@kernel
def cut_rows(kinds: Array, style: int, text: Array, rows: Array, offsets: Array, first_pieces: Array) -> int:
    """Fill the offsets of all pieces and the index of each row's first piece; return the number of pieces."""
    found = offsets[0] = first_pieces[0] = 0
    for row in range(len(rows) - 1):
        ends = advance(pointer(offsets), found + 1)
        found += _copied_ends(pointer(kinds), style, pointer(text), rows[row], rows[row + 1], ends, len(text))
        first_pieces[row + 1] = found
    return found
