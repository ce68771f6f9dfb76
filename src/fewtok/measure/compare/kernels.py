"""Numba kernels of `compare`: token statistics, round-trip checks, text sizes and id counts by group."""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, padded
from fewtok.runtime.intrinsics import advance, bytes_between, copy_16_bytes, copy_bytes, count_ones, pointer
from fewtok.runtime.kernels import inline, kernel
from fewtok.tokenizer.backends import Kind, Vocabulary

TOKEN_USES = ("unknown", "cut_characters", "indentation")

# A number's cut is coded as a 1 bit, then a bit per further digit that is set where a token starts.
MAX_DIGITS = 8
CUT_CODES = 1 << MAX_DIGITS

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
        self._flags = np.zeros(len(vocabulary.kinds), np.uint8)
        _find_flags(self._bytes, self._offsets, self._flags)
        self._flags[~vocabulary.ordinary] = 0
        self._flags[vocabulary.kinds == Kind.UNKNOWN] = _UNKNOWN

    def scan(self, ids: Ragged, groups: Array, counts: Array, number_cuts: Array) -> Array:
        """Add to `counts` [id] and `number_cuts` [group, cut code]; return [TOKEN_USES, document]."""
        uses = np.zeros((len(TOKEN_USES), len(ids)), np.int64)
        notable = np.empty(ids.lengths.max(initial=0), np.int64)
        tables = self._flags, self._bytes, self._offsets
        _scan(
            np.ascontiguousarray(ids.values),
            ids.offsets,
            groups,
            *tables,
            notable,
            counts,
            number_cuts,
            uses,
        )
        return uses

    def spell_exactly(self, ids: Ragged, utf8: Ragged, *, after_space: bool) -> Array:
        """For each document, whether its tokens join to its bytes, or to a space and its bytes."""
        exact = np.zeros(len(ids), np.bool_)
        spelled = np.empty(utf8.lengths.max(initial=0) + 2 + max(self._longest, 16), np.uint8)
        rows = np.ascontiguousarray(ids.values), ids.offsets, np.ascontiguousarray(utf8.values), utf8.offsets
        _spell_exactly(*rows, self._bytes, self._offsets, int(after_space), spelled, exact)
        return exact


@kernel
def _find_flags(data: Array, offsets: Array, flags: Array) -> None:
    for token in range(len(flags)):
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
        flags[token] = found


@kernel
def _scan(
    ids_: Array,
    rows: Array,
    groups: Array,
    flags_: Array,
    data: Array,
    offsets: Array,
    notable_: Array,
    counts_: Array,
    number_cuts: Array,
    uses: Array,
) -> None:
    """Counts every token and lists those that are not plain, without a branch; then reads only those."""
    ids, flags, notable, counts = pointer(ids_), pointer(flags_), pointer(notable_), pointer(counts_)
    for row in range(len(groups)):
        found = 0
        for place in range(rows[row], rows[row + 1]):
            token = np.int64(ids[place])
            counts[token] += 1
            notable[found] = place
            found += flags[token] != _PLAIN
        cuts, previous = number_cuts[groups[row]], rows[row] - 1
        unknown = cut = indentation = before = number = 0
        in_indent = False
        for index in range(found):
            place = notable[index]
            token = np.int64(ids[place])
            now, adjacent = flags[token], place == previous + 1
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
        uses[0, row], uses[1, row], uses[2, row] = unknown, cut, indentation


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


def count_text(utf8: Ragged) -> Array:
    """[3, document]: characters, words between ASCII white space, and lines (the last needs no line feed)."""
    counts = np.zeros((3, len(utf8)), np.int64)
    _count_text(padded(utf8.values), utf8.offsets, counts)
    return counts


@kernel
def _count_text(data: Array, offsets: Array, counts: Array) -> None:
    """Takes 64 bytes at a time, a bit for each."""
    text, one = pointer(data), np.uint64(1)
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        characters, words, lines, after_space = 0, 0, 0, one
        for at in range(start, end, 64):
            inside = ~np.uint64(0) >> np.uint64(max(at + 64 - end, 0))
            spaces = bytes_between(text, at, 9, 13) | bytes_between(text, at, 32, 32)
            characters += count_ones(inside & ~bytes_between(text, at, 0x80, 0xBF))
            words += count_ones(inside & ~spaces & (spaces << one | after_space))
            lines += count_ones(inside & bytes_between(text, at, 10, 10))
            after_space = spaces >> np.uint64(63)
        lines += start < end and text[end - 1] != 10
        counts[0, row], counts[1, row], counts[2, row] = characters, words, lines


_DENSE_CELLS = 1 << 20
_FIRST_SLOTS = 1 << 16


class GroupCounts:
    """How often each group uses each id. A dense table would take gigabytes for many languages.

    The first few groups have a row of counts each, which is fastest. The others share an
    open-addressed table of (key, count) slots, where a key is group * 2**32 + id and a count of 0 marks a
    free slot.
    """

    def __init__(self, ids: int) -> None:
        self._dense = np.zeros((_DENSE_CELLS // ids, ids), np.int64)
        self._slots = np.zeros((_FIRST_SLOTS, 2), np.uint64)
        self._used = 0

    def add(self, ids: Ragged, groups: Array) -> None:
        row = place = 0
        while True:
            room = len(self._slots) * 2 // 3 - self._used
            row, place, added = _add(
                ids.values, ids.offsets, groups, self._dense, self._slots, row, place, room
            )
            self._used += added
            if row == len(ids):
                return
            old, self._slots = self._slots, np.zeros((2 * len(self._slots), 2), np.uint64)
            _move(old, self._slots)

    def entries(self) -> tuple[Array, Array, Array]:
        """The group, id and count of every pair that was seen, ordered by group and id."""
        keys, counts = self._slots[self._slots[:, 1] > 0].view(np.int64).T
        order = np.argsort(keys)
        groups, ids = np.nonzero(self._dense)
        keys = np.concatenate([groups << 32 | ids, keys[order]])
        return keys >> 32, keys & 0xFFFFFFFF, np.concatenate([self._dense[groups, ids], counts[order]])


@inline
def _slot_of(key: np.uint64, slots: Array) -> np.uint64:
    mask = np.uint64(len(slots) - 1)
    slot = ((key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)) & mask
    while slots[slot, 0] != key and slots[slot, 1] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _add(
    ids: Array,
    offsets: Array,
    groups: Array,
    dense: Array,
    slots: Array,
    first_row: int,
    first_place: int,
    room: int,
) -> tuple[int, int, int]:
    """Count until `room` new pairs are in; return where to go on from, and the number of new pairs."""
    added = 0
    for row in range(first_row, len(groups)):
        if groups[row] < len(dense):
            counts = dense[groups[row]]
            for token in ids[offsets[row] : offsets[row + 1]]:
                counts[token] += 1
            continue
        group = np.uint64(groups[row]) << np.uint64(32)
        for place in range(max(first_place, offsets[row]), offsets[row + 1]):
            if added >= room:
                return row, place, added
            key = group | np.uint64(ids[np.uint64(place)])
            slot = _slot_of(key, slots)
            added += slots[slot, 1] == 0
            slots[slot, 0] = key
            slots[slot, 1] += np.uint64(1)
    return len(groups), 0, added


@kernel
def _move(old: Array, new: Array) -> None:
    for i in range(len(old)):
        if old[i, 1]:
            slot = _slot_of(old[i, 0], new)
            new[slot, 0], new[slot, 1] = old[i, 0], old[i, 1]
