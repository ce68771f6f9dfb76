"""Compiled passes over token ids: what the tokens are spent on, and whether they spell the text."""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import kernel
from fewtok.tokenizer.foreign import Kind, Vocabulary

SPENT_ON = ("unknown", "cut_characters", "indentation")

# A number's cut is coded as a 1 bit, then a bit per further digit that is set where a token starts.
LONGEST_NUMBER = 8
CUT_CODES = 1 << LONGEST_NUMBER

_UNKNOWN = 1
_STARTS_INSIDE_CHARACTER = 2
_STARTS_A_CHARACTER = 4
_BLANK = 8  # white space only
_ENDS_INDENTED = 16  # in a space or a tab
_OPENS_LINE = 32  # has a line feed with only white space after it
_HAS_DIGIT = 64

_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


class IdScanner:
    """The tables of one vocabulary that the passes look ids up in."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._bytes, self._offsets = vocabulary.tokens.values, vocabulary.tokens.offsets.view(np.uint64)
        self._words = _words_at_every_byte(self._bytes)
        self._traits = np.zeros(len(vocabulary.kinds), np.uint8)
        _find_traits(self._bytes, self._offsets, self._traits)
        self._traits[~vocabulary.ordinary] = 0
        self._traits[vocabulary.kinds == Kind.UNKNOWN] = _UNKNOWN

    def scan(self, ids: Ragged, groups: Array, counts: Array, number_cuts: Array) -> Array:
        """Add to `counts` [id] and `number_cuts` [group, cut code]; return [SPENT_ON, document]."""
        spent = np.zeros((len(SPENT_ON), len(ids)), np.int64)
        rows = ids.offsets.view(np.uint64)
        _scan(ids.values, rows, groups, self._traits, self._bytes, self._offsets, counts, number_cuts, spent)
        return spent

    def spell_exactly(self, ids: Ragged, utf8: Ragged, *, after_space: bool) -> Array:
        """For each document, whether its tokens join to its bytes, or to a space and its bytes."""
        exact = np.zeros(len(ids), np.bool_)
        text, rows = _words_at_every_byte(utf8.values), ids.offsets.view(np.uint64)
        starts, skip = utf8.offsets.view(np.uint64), np.uint64(after_space)
        _spell_exactly(ids.values, rows, text, starts, self._words, self._offsets, skip, exact)
        return exact


def _words_at_every_byte(data: Array) -> Array:
    """Item i is the 8 bytes from `data[i]` on as one integer, so that one step compares most tokens."""
    padded = np.concatenate([data, np.zeros(16, np.uint8)])
    return np.ndarray((len(data) + 8,), "<u8", padded, strides=(1,))


@kernel
def _find_traits(data: Array, offsets: Array, traits: Array) -> None:
    for token in range(len(traits)):
        found = _BLANK if offsets[token] < offsets[token + 1] else 0
        for i in range(offsets[token], offsets[token + 1]):
            byte = data[i]
            found &= ~_ENDS_INDENTED
            if byte & 0xC0 != 0x80:
                found |= _STARTS_A_CHARACTER
            elif i == offsets[token]:
                found |= _STARTS_INSIDE_CHARACTER
            if byte == 10:
                found |= _OPENS_LINE
            elif byte == 32 or byte == 9:
                found |= _ENDS_INDENTED
            elif byte != 13:
                found &= ~(_BLANK | _OPENS_LINE)
            if 48 <= byte <= 57:
                found |= _HAS_DIGIT
        traits[token] = found


@kernel
def _scan(
    ids: Array,
    rows: Array,
    groups: Array,
    traits: Array,
    data: Array,
    offsets: Array,
    counts: Array,
    number_cuts: Array,
    spent: Array,
) -> None:
    for row in range(len(groups)):
        unknown = cut = indentation = before = number = 0
        in_indent = False
        for place in range(rows[row], rows[row + 1]):
            token = ids[place]
            counts[token] += 1
            now = traits[token]
            unknown += now & _UNKNOWN
            cut += ((now & _STARTS_INSIDE_CHARACTER) != 0) & ((before & _STARTS_A_CHARACTER) != 0)
            in_indent = ((now & _OPENS_LINE) != 0) | (in_indent & ((now & _BLANK) != 0))
            indentation += in_indent & ((now & (_BLANK | _ENDS_INDENTED)) == (_BLANK | _ENDS_INDENTED))
            before = now
            if now & _HAS_DIGIT:
                for i in range(offsets[token], offsets[token + np.uint32(1)]):
                    if not 48 <= data[i] <= 57:
                        number_cuts[groups[row], number % CUT_CODES] += 1
                        number = 0
                    elif number == 0:
                        number = 1
                    else:  # a number that is too long sticks at CUT_CODES, and is filed under 0
                        number = min(2 * number + (i == offsets[token]), CUT_CODES)
            elif number:
                number_cuts[groups[row], number % CUT_CODES] += 1
                number = 0
        number_cuts[groups[row], number % CUT_CODES] += 1
        number_cuts[groups[row], 0] = 0
        spent[0, row], spent[1, row], spent[2, row] = unknown, cut, indentation


@kernel
def _spell_exactly(
    ids: Array,
    rows: Array,
    text: Array,
    starts: Array,
    tokens: Array,
    offsets: Array,
    skip: np.uint64,
    exact: Array,
) -> None:
    eight = np.uint64(8)
    for row in range(len(exact)):
        at, end, pending, differs = starts[row], starts[row + 1], skip, np.uint64(0)
        for place in range(rows[row], rows[row + 1]):
            start, stop = offsets[ids[place]], offsets[ids[place] + np.uint32(1)]
            if pending and start < stop:
                differs |= (tokens[start] ^ np.uint64(32)) & _LOW_BYTES[1]
                start += pending
                pending = np.uint64(0)
            if at + (stop - start) > end:
                differs = eight
                break
            while stop - start > eight:
                differs |= tokens[start] ^ text[at]
                start += eight
                at += eight
            differs |= (tokens[start] ^ text[at]) & _LOW_BYTES[stop - start]
            at += stop - start
        exact[row] = differs == 0 and at == end
