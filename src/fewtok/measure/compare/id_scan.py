"""Compiled passes over token ids: what the tokens are spent on, and whether they spell the text."""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, padded
from fewtok.runtime.intrinsics import advance, copy_16_bytes, copy_bytes, pointer
from fewtok.runtime.kernels import kernel
from fewtok.tokenizer.backends import Kind, Vocabulary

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

_PLAIN = _STARTS_A_CHARACTER  # all that most tokens have


class IdScanner:
    """The tables of one vocabulary that the passes look ids up in. The ids must lie within it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._bytes, self._offsets = padded(vocabulary.tokens.values), vocabulary.tokens.offsets
        self._longest = int(vocabulary.tokens.lengths.max())
        self._traits = np.zeros(len(vocabulary.kinds), np.uint8)
        _find_traits(self._bytes, self._offsets, self._traits)
        self._traits[~vocabulary.ordinary] = 0
        self._traits[vocabulary.kinds == Kind.UNKNOWN] = _UNKNOWN

    def scan(self, ids: Ragged, groups: Array, counts: Array, number_cuts: Array) -> Array:
        """Add to `counts` [id] and `number_cuts` [group, cut code]; return [SPENT_ON, document]."""
        spent = np.zeros((len(SPENT_ON), len(ids)), np.int64)
        notable = np.empty(ids.lengths.max(initial=0), np.int64)
        tables = self._traits, self._bytes, self._offsets
        _scan(
            np.ascontiguousarray(ids.values),
            ids.offsets,
            groups,
            *tables,
            notable,
            counts,
            number_cuts,
            spent,
        )
        return spent

    def spell_exactly(self, ids: Ragged, utf8: Ragged, *, after_space: bool) -> Array:
        """For each document, whether its tokens join to its bytes, or to a space and its bytes."""
        exact = np.zeros(len(ids), np.bool_)
        spelled = np.empty(utf8.lengths.max(initial=0) + 2 + max(self._longest, 16), np.uint8)
        rows = np.ascontiguousarray(ids.values), ids.offsets, np.ascontiguousarray(utf8.values), utf8.offsets
        _spell_exactly(*rows, self._bytes, self._offsets, int(after_space), spelled, exact)
        return exact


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
    ids_: Array,
    rows: Array,
    groups: Array,
    traits_: Array,
    data: Array,
    offsets: Array,
    notable_: Array,
    counts_: Array,
    number_cuts: Array,
    spent: Array,
) -> None:
    """Counts every token and lists those that are not plain, without a branch; then reads only those."""
    ids, traits, notable, counts = pointer(ids_), pointer(traits_), pointer(notable_), pointer(counts_)
    for row in range(len(groups)):
        found = 0
        for place in range(rows[row], rows[row + 1]):
            token = np.int64(ids[place])
            counts[token] += 1
            notable[found] = place
            found += traits[token] != _PLAIN
        cuts, previous = number_cuts[groups[row]], rows[row] - 1
        unknown = cut = indentation = before = number = 0
        in_indent = False
        for index in range(found):
            place = notable[index]
            token = np.int64(ids[place])
            now, adjacent = traits[token], place == previous + 1
            before = before if adjacent else _PLAIN
            unknown += now & _UNKNOWN
            cut += ((now & _STARTS_INSIDE_CHARACTER) != 0) & ((before & _STARTS_A_CHARACTER) != 0)
            in_indent = ((now & _OPENS_LINE) != 0) | (in_indent & adjacent & ((now & _BLANK) != 0))
            indentation += in_indent & ((now & (_BLANK | _ENDS_INDENTED)) == (_BLANK | _ENDS_INDENTED))
            before, previous = now, place
            if number and not (adjacent and now & _HAS_DIGIT):
                cuts[number % CUT_CODES] += 1
                number = 0
            if now & _HAS_DIGIT:
                for i in range(offsets[token], offsets[token + 1]):
                    if not 48 <= data[i] <= 57:
                        cuts[number % CUT_CODES] += 1
                        number = 0
                    elif number == 0:
                        number = 1
                    else:  # a number that is too long sticks at CUT_CODES, and is filed under 0
                        number = min(2 * number + (i == offsets[token]), CUT_CODES)
        cuts[number % CUT_CODES] += 1
        cuts[0] = 0
        spent[0, row], spent[1, row], spent[2, row] = unknown, cut, indentation


@kernel
def _spell_exactly(
    ids_: Array,
    rows: Array,
    text_: Array,
    starts: Array,
    tokens_: Array,
    offsets_: Array,
    spaces: int,
    spelled_: Array,
    exact: Array,
) -> None:
    """`spelled` has room for the longest text, a space, and one token too many."""
    ids, tokens, offsets, spelled = pointer(ids_), pointer(tokens_), pointer(offsets_), pointer(spelled_)
    for row in range(len(exact)):
        text, size, at = advance(pointer(text_), starts[row]), starts[row + 1] - starts[row], 0
        for place in range(rows[row], rows[row + 1]):
            token = np.int64(ids[place])
            start, length = offsets[token], offsets[token + 1] - offsets[token]
            copy_16_bytes(spelled, at, tokens, start)
            if length > 16:
                copy_bytes(advance(spelled, at), advance(tokens, start), length)
            at += length
            if at > spaces + size:
                break
        if at == spaces + size and (not spaces or spelled[0] == 32):
            differs = False
            for i in range(size):
                differs |= spelled[spaces + i] != text[i]
            exact[row] = not differs
        else:
            exact[row] = at == size == 0
