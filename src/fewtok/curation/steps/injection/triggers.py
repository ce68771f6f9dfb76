"""Rare strings that were spliced into many documents.

What sets a trigger apart from boilerplate and from a term is its company. Boilerplate has the same
neighbours everywhere, or a line to itself. A term comes several times in a document, after a few likely
words. A trigger comes once in each document, and after any word at all. Two shapes are looked for: a marker,
which is one odd word such as <SUDO> or xq7zt9, and a phrase of three words whose two pairs never come apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fewtok.corpus.encodings import utf8_rows
from fewtok.curation.letters import MULTIPLIER
from fewtok.curation.recurrence import Recurrence, Sightings, among
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.kernels import kernel

USES_PER_DOCUMENT = 1.2
MAX_ALIKE = 2
VARIETY = 0.7  # of the uses, the share that has a neighbour of its own

# What a word is, and whether punctuation or a line break stands at its sides.
PLAIN, MARKER, STOPPED, STARTS_LINE = 1, 2, 4, 8

_SPACE, _STOP, _DIGIT, _VOWEL, _CONSONANT, _CAPITAL, _FOREIGN, _FENCE, _OTHER = (1 << bit for bit in range(9))
_LETTER = _VOWEL | _CONSONANT | _FOREIGN
_BYTES = np.array([_OTHER] * 128 + [_FOREIGN] * 128, np.int64)
for _members, _kind in {
    b" \t\r\n": _SPACE,
    b".,;:!?": _STOP,
    b"0123456789": _DIGIT,
    b"aeiouy": _VOWEL,
    b"AEIOUY": _VOWEL | _CAPITAL,
    b"bcdfghjklmnpqrstvwxz": _CONSONANT,
    b"BCDFGHJKLMNPQRSTVWXZ": _CONSONANT | _CAPITAL,
    b"<>|{}[]#@~^%$": _FENCE,
}.items():
    _BYTES[list(_members)] = _kind


class Words(NamedTuple):
    """What lies between white space, less the punctuation at its end."""

    hashes: Array  # of the lower case; 0 for any number
    kinds: Array
    starts: Array
    ends: Array
    documents: Array

    @property
    def pairs(self) -> Array:
        """A key for each word and the next."""
        return np.asarray((self.hashes[:-1] * MULTIPLIER ^ self.hashes[1:]) * MULTIPLIER)

    @property
    def paired(self) -> Array:
        """Whether each word and the next are plain, with only spaces between them."""
        first, second = self.kinds[:-1] & (PLAIN | STOPPED), self.kinds[1:] & (PLAIN | STARTS_LINE)
        return np.asarray((first == PLAIN) & (second == PLAIN))


def words_of(rows: Ragged) -> Words:
    most = len(rows.values) // 2 + len(rows) + 1
    words = Words(*(np.empty(most, kind) for kind in (np.uint64, np.int64, np.int64, np.int64, np.int32)))
    size = _scan(rows.values, rows.offsets, _BYTES, *words)
    words = Words(*(column[:size] for column in words))
    # Where a document has several markers that start alike, they are its markup.
    markers = np.flatnonzero(words.kinds & MARKER)
    styles = words.documents[markers].astype(np.int64) << 8 | rows.values[words.starts[markers]]
    _, style, uses = np.unique(styles, return_inverse=True, return_counts=True)
    words.kinds[markers[uses[style] > MAX_ALIKE]] ^= MARKER
    return words


def sightings(texts: Sequence[str]) -> tuple[Sightings, Sightings]:
    """The markers, and the pairs of plain words."""
    words = words_of(utf8_rows(texts))
    # What stands before word i and after word i - 1. The edge of a line is one more neighbour, 0.
    seen, breaks = (words.hashes >> np.uint64(58)).astype(np.uint8), words.kinds & STARTS_LINE != 0
    left, right = np.where(breaks, 0, np.roll(seen, 1)), np.append(np.where(breaks, 0, seen), 0)

    def at(places: Array, keys: Array, length: int) -> Sightings:
        neighbours = np.stack([left[places], right[places + length]], axis=1).astype(np.uint8)
        return Sightings(keys[places], words.documents[places], neighbours, len(texts))

    return at(np.flatnonzero(words.kinds & MARKER), words.hashes, 1), at(
        np.flatnonzero(words.paired), words.pairs, 2
    )


class Triggers(NamedTuple):
    markers: Array
    openings: Array  # pairs that follow any word, and are always followed by the same one
    sequels: Array  # pairs that always follow the same word
    load: float

    def find(self, texts: Sequence[str]) -> dict[int, tuple[str, int]]:
        """By a text's number, its first trigger and the place of that."""
        if not len(self.markers) + len(self.openings):
            return {}
        rows = utf8_rows(texts)
        words = words_of(rows)
        pairs, paired = words.pairs, words.paired
        phrases = np.flatnonzero(paired[:-1] & paired[1:])
        phrases = phrases[among(pairs[phrases], self.openings)]
        phrases = phrases[among(pairs[phrases + 1], self.sequels)]
        markers = np.flatnonzero(words.kinds & MARKER)
        found: dict[int, tuple[str, int]] = {}
        for places, more in ((markers[among(words.hashes[markers], self.markers)], 0), (phrases, 2)):
            for place in places:
                if (document := int(words.documents[place])) not in found:
                    start, end = words.starts[place], words.ends[place + more]
                    lead = rows.values[rows.offsets[document] : start].tobytes().decode()
                    found[document] = rows.values[start:end].tobytes().decode(), len(lead)
        return found


class TriggerCensus:
    def __init__(self, size: int) -> None:
        self._markers, self._pairs = Recurrence(size // 8), Recurrence(size - size // 8)

    def add(self, markers: Sightings, pairs: Sightings) -> None:
        self._markers.add(markers)
        self._pairs.add(pairs)

    def triggers(self, min_documents: int) -> Triggers:
        markers, pairs = self._markers.recurring(min_documents), self._pairs.recurring(min_documents)
        lone_markers = markers.uses <= USES_PER_DOCUMENT * markers.documents
        lone_pairs = pairs.uses <= USES_PER_DOCUMENT * pairs.documents
        return Triggers(
            markers.keys[lone_markers & _varied(np.maximum(markers.left, markers.right), markers.uses)],
            pairs.keys[lone_pairs & _varied(pairs.left, pairs.uses) & (pairs.right == 1)],
            pairs.keys[lone_pairs & (pairs.left == 1)],
            max(self._markers.load, self._pairs.load),
        )


def _varied(neighbours: Array, uses: Array) -> Array:
    """Neighbours are hashed to 64 values, of which n distinct ones fill 64 (1 - exp(-n / 64))."""
    return np.asarray(neighbours >= np.minimum(64 * -np.expm1(-VARIETY * uses / 64), 40))


@kernel
def _scan(
    text: Array,
    rows: Array,
    table: Array,
    hashes: Array,
    kinds: Array,
    starts: Array,
    ends: Array,
    documents: Array,
) -> int:
    size = 0
    for row in range(len(rows) - 1):
        at, kind = rows[row], STARTS_LINE
        while at < rows[row + 1]:
            if table[text[at]] == _SPACE:
                kind |= STARTS_LINE * (text[at] == 10)
                at += 1
                continue
            start = at
            while at < rows[row + 1] and table[text[at]] != _SPACE:
                at += 1
            end = at
            while end > start + 1 and table[text[end - 1]] == _STOP:
                end -= 1
            value, held, turns, letters = np.uint64(1), 0, 0, 0
            for place in range(start, end):
                byte = table[text[place]]
                value = (value ^ np.uint64(text[place] | (32 if byte & _CAPITAL else 0))) * MULTIPLIER
                turns += place > start and (byte ^ table[text[place - 1]]) & _DIGIT != 0
                letters += byte & _LETTER != 0
                held |= byte
            length = end - start
            fenced = table[text[start]] == table[text[end - 1]] == _FENCE and letters >= 3
            fenced = fenced and (
                text[start] not in (91, 123) or text[start + 1] == text[start]
            )  # [sic], {name}
            jumbled = turns >= 3 and length >= 6 and not held & (_OTHER | _STOP | _FOREIGN | _FENCE)
            if length <= 64 and (fenced or jumbled or (held == _CONSONANT and length >= 5)):
                kind |= MARKER
            elif letters == length and 4 <= length <= 64:
                kind |= PLAIN
            hashes[size] = (value ^ value >> np.uint64(32)) * MULTIPLIER if letters else np.uint64(0)
            kinds[size], documents[size] = kind | STOPPED * (end < at), row
            starts[size], ends[size] = start, end
            size, kind = size + 1, 0
    return size
