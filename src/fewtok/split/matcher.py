"""The named patterns, matched one character at a time: where does the piece that starts here end?

Nothing backtracks, and no character is read more than a few times, so any text takes linear time.
"""

from fewtok.runtime.intrinsics import Pointer, bytes_between, signed, trailing_zeros
from fewtok.runtime.kernels import expanded, subroutine
from fewtok.split.patterns import (
    ALIGNED_DIGITS,
    FROM_RIGHT,
    GPT2,
    GPT4,
    LETTER,
    LOWER,
    MARK,
    NEWLINE,
    NUMBER,
    O200K,
    OTHER,
    PHRASES,
    SENTENCEPIECE,
    SPACE,
    SUPERBPE_GROUPS,
    UPPER,
)

BLANK, APOSTROPHE, SLASH, CR, LF = b" '/\r\n"
_S, _D, _M, _T, _L, _V, _R, _E = b"sdmtlvre"


@expanded
def character(kinds: Pointer, text: Pointer, at: int, end: int) -> tuple[int, int]:
    """The kind and byte length of a character. A byte of no well-formed sequence is one OTHER character."""
    lead = signed(text[at])
    if lead < 0x80:
        return signed(kinds[lead]), 1
    # Exclusive-or leaves a continuation byte below 0x40, and no other.
    second = text[at + 1] ^ 0x80
    if lead < 0xE0:
        if lead >= 0xC2 and second < 0x40 and at + 2 <= end:
            return signed(kinds[(lead & 0x1F) << 6 | second]), 2
        return OTHER, 1
    third = text[at + 2] ^ 0x80
    if lead < 0xF0:
        point = (lead & 0x0F) << 12 | second << 6 | third
        if second | third < 0x40 and point >= 0x800 and point >> 11 != 0xD800 >> 11 and at + 3 <= end:
            return signed(kinds[point]), 3
        return OTHER, 1
    fourth = text[at + 3] ^ 0x80
    point = (lead & 0x0F) << 18 | second << 12 | third << 6 | fourth
    if second | third | fourth < 0x40 and 0x10000 <= point <= 0x10FFFF and at + 4 <= end:
        return signed(kinds[point]), 4
    return OTHER, 1


@subroutine
def contraction(style: int, text: Pointer, at: int, end: int) -> int:
    """The byte length of 's, 'd, 'm, 't, 'll, 've or 're at this place, or 0."""
    if at + 2 > end or text[at] != APOSTROPHE:
        return 0
    fold = 0 if style == GPT2 else 0x20
    first, second = text[at + 1] | fold, text[at + 2] | fold
    if (first == _S) | (first == _D) | (first == _M) | (first == _T):
        return 2
    long_s = style != GPT2 and text[at + 1] == 0xC5 and text[at + 2] == 0xBF  # U+017F folds to s
    pair = (first == _L and second == _L) or (((first == _V) | (first == _R)) and second == _E)
    return 3 if at + 3 <= end and (pair or long_s) else 0


@subroutine
def _skip(kinds: Pointer, text: Pointer, at: int, end: int, wanted: int, most: int) -> int:
    """The end of a run of at most `most` characters of a wanted kind."""
    while at < end and most:
        kind, size = character(kinds, text, at, end)
        if not kind & wanted:
            break
        at += size
        most -= 1
    return at


@subroutine
def _whitespace_end(kinds: Pointer, style: int, digits: int, text: Pointer, start: int, end: int) -> int:
    at = last = after_newline = start
    while at < end:
        kind, size = character(kinds, text, at, end)
        if not kind & SPACE:
            if kind & NUMBER and digits and style == GPT2:
                return at
            break
        last = at
        at += size
        if kind & NEWLINE:
            after_newline = at
    if after_newline > start and style != GPT2 and not (style == GPT4 and at == end):
        return after_newline
    return at if at == end or last == start else last


@subroutine
def _cased_word_ends(kinds: Pointer, text: Pointer, start: int, end: int) -> tuple[int, int]:
    """Where o200k's `upper* lower+` and `upper+` end; `start` for one that does not match."""
    at = after_lower = start
    in_capitals = True
    while at < end:
        kind, size = character(kinds, text, at, end)
        in_capitals = in_capitals and kind & UPPER != 0
        if not in_capitals and not kind & LOWER:
            break
        at += size
        if kind & LOWER:
            after_lower = at
    return after_lower, at


@subroutine
def _group_end(kinds: Pointer, digits: int, text: Pointer, start: int, end: int) -> int:
    if digits == FROM_RIGHT:
        at, run = start, 0
        while at < end and run <= ALIGNED_DIGITS:
            kind, size = character(kinds, text, at, end)
            if not kind & NUMBER:
                break
            at, run = at + size, run + 1
        digits = 3 if run > ALIGNED_DIGITS else (run - 1) % 3 + 1
    return _skip(kinds, text, start, end, signed(NUMBER), digits)


@subroutine
def _phrase_end(kinds: Pointer, text: Pointer, at: int, end: int) -> int:
    """Up to a digit, or through the last line break of the whitespace that the first one begins."""
    while at < end:
        doubtful = bytes_between(text, at, 0x30, 0x39) | bytes_between(text, at, LF, CR)
        doubtful |= bytes_between(text, at, 0x80, 0xFF)
        at += trailing_zeros(doubtful) if doubtful else 64
        while doubtful and at < end:
            kind, size = character(kinds, text, at, end)
            if kind & NUMBER:
                return at
            if kind & NEWLINE:
                return _whitespace_end(kinds, signed(PHRASES), signed(0), text, at, end)
            at += size
            if size == 1:
                break
    return end


@subroutine
def _superbpe_end(kinds: Pointer, text: Pointer, start: int, end: int) -> int:
    kind, size = character(kinds, text, start, end)
    if not kind & NUMBER:
        return _skip(kinds, text, start, end, signed(OTHER | SPACE), end - start)
    at = start
    while at < end:
        run = at
        while at < end and 0x30 <= text[at] <= 0x39:
            at += 1
        groups = min((at - max(run, start + 1)) // 3, SUPERBPE_GROUPS)
        if groups > 0:
            return at - 3 * groups
        kind, size = character(kinds, text, at, end)
        if at == end or not kind & NUMBER:
            break
        at += size
    return at


@subroutine
def piece_end(kinds: Pointer, style: int, digits: int, text: Pointer, at: int, end: int) -> int:
    """The end of the piece that starts at `at`, in a document that stops at `end`."""
    if style == PHRASES and not digits:
        return _superbpe_end(kinds, text, at, end)
    kind, size = character(kinds, text, at, end)
    if kind & NUMBER and digits:
        return _group_end(kinds, digits, text, at, end)
    if style == PHRASES:
        return _phrase_end(kinds, text, at, end)
    if style == SENTENCEPIECE:
        at = _skip(kinds, text, at, end, signed(SPACE), end - at)
        return _skip(kinds, text, at, end, character(kinds, text, at, end)[0] & (LETTER | OTHER), end - at)
    second = at + size
    following = character(kinds, text, second, end)[0] if second < end else 0
    prefixed = kind & (OTHER | SPACE) != 0 and not kind & NEWLINE and following & LETTER != 0

    if style == O200K:
        if prefixed or kind & LETTER:
            start = second if prefixed else at
            after_lower, after_upper = _cased_word_ends(kinds, text, start, end)
            # A mark is a prefix and a lower-case letter, and the pattern tries both before `upper+`.
            stop = after_lower if after_lower > start or (prefixed and kind & LOWER) else after_upper
            return stop + contraction(style, text, stop, end)
    else:
        length = contraction(style, text, at, end)
        if length:
            return at + length

    takes_blank = OTHER | (LETTER if style == GPT2 else 0) | (0 if digits else NUMBER)
    if (text[at] == BLANK and following & takes_blank) or (prefixed and style != GPT2):
        kind = following
    if kind & SPACE:
        return _whitespace_end(kinds, style, digits, text, at, end)

    stop = _skip(kinds, text, second, end, kind | (MARK if kind & LETTER else 0), end - second)
    if kind & OTHER and style != GPT2:
        while stop < end and (
            text[stop] == LF or text[stop] == CR or (style == O200K and text[stop] == SLASH)
        ):
            stop += 1
    return stop
