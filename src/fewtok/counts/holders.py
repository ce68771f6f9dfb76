"""Which distinct documents hold each piece, as far as the default document rule needs to know.

The rule is that a learned token occurs in three documents. A document is known by a hash of its text, so
copies count once, whichever machine read them. A piece's holders fit in one int64: a hash, two hashes, or
`MANY`. Two documents with one hash only make the rule stricter.
"""

from typing import NamedTuple

import numpy as np

from fewtok.counts.sorting import Grouping
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.intrinsics import folded_product, pointer, signed, word_at
from fewtok.runtime.kernels import kernel, subroutine

MIN_DOCUMENTS = 3
PASSAGE_BYTES = 1 << 16  # a document of over twice this counts as several, of about this size
MANY = -1  # three or more
HASH_BITS = 31

_HASH_MASK = (1 << HASH_BITS) - 1
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Documents(NamedTuple):
    """Stretches of some bytes, end to end. A piece belongs to the one in which it starts."""

    ends: Array
    hashes: Array  # from 1 to 2^31 - 1

    @classmethod
    def of(cls, texts: Ragged) -> "Documents":
        """A long text is divided into passages."""
        parts = np.where(texts.lengths > 2 * PASSAGE_BYTES, texts.lengths // PASSAGE_BYTES, 1)
        firsts = np.repeat(texts.offsets[:-1] - PASSAGE_BYTES * offsets_of(parts)[:-1], parts)
        offsets = np.append(firsts + PASSAGE_BYTES * np.arange(len(firsts)), texts.offsets[-1])
        return cls(offsets[1:], hashes_of(Ragged(texts.values, offsets)))

    def between(self, start: int, end: int) -> "Documents":
        """Of a section of the bytes."""
        rows = slice(np.searchsorted(self.ends, start, "right"), np.searchsorted(self.ends, end) + 1)
        return Documents(self.ends[rows] - start, self.hashes[rows])


ONE_DOCUMENT = Documents(np.array([2**62]), np.array([1]))


def hashes_of(texts: Ragged) -> Array:
    """Counts files store them, so the function must not change."""
    hashes = np.empty(len(texts), np.int64)
    _hash_rows(np.ascontiguousarray(texts.values), texts.offsets, hashes)
    return hashes


def summed_hashes(hashes: Array, firsts: Array) -> Array:
    """One hash for each run of `hashes`. `firsts` says where the runs start."""
    return np.add.reduceat(hashes, firsts) % _HASH_MASK + 1


def merge_holders(columns: list[Array], grouping: Grouping) -> Array:
    """From a column for each list of pieces to the holders of each distinct piece."""
    sizes = np.diff(grouping.firsts, append=len(grouping.order))
    rows = np.repeat(np.arange(len(sizes)), sizes)
    return holders_by_row(np.concatenate(columns)[grouping.order], rows, len(sizes))


def holders_by_row(holders: Array, rows: Array, size: int) -> Array:
    """For each of `size` rows, all the holders that name it."""
    merged = np.zeros(size, np.int64)
    _merge(holders, rows.astype(np.int64, copy=False), merged)
    return merged


def document_counts(holders: Array) -> Array:
    """From 0 to 3, which stands for that or more."""
    return np.where(holders == MANY, MIN_DOCUMENTS, (holders > 0).astype(np.int64) + (holders > _HASH_MASK))


def as_lists(holders: Array) -> Ragged:
    """Each piece's documents, with stand-ins for `MANY`."""
    table = np.stack([holders & _HASH_MASK, holders >> HASH_BITS, np.zeros_like(holders)], axis=1)
    table[holders == MANY] = -1 - np.arange(MIN_DOCUMENTS)
    return Ragged(table[table != 0], offsets_of(document_counts(holders)))


def has_enough_documents(holders: Array) -> bool:
    """Whether the corpus has as many distinct documents as the rule asks of a token."""
    return bool((holders == MANY).any()) or len(np.unique(as_lists(holders).values)) >= MIN_DOCUMENTS


def are_valid(holders: Array) -> bool:
    known = holders[holders != MANY]
    return bool(((known > 0) & (known >> HASH_BITS < known & _HASH_MASK)).all())


@subroutine
def with_holder(holders: int, document: int) -> int:
    """The higher of two hashes is in the low bits, so the result does not depend on the order of reading."""
    low, high = holders & _HASH_MASK, holders >> HASH_BITS
    if document == low or document == high:  # noqa: SIM109
        return holders
    return MANY if high else min(low, document) << HASH_BITS | max(low, document)


@kernel
def _merge(holders: Array, rows: Array, merged: Array) -> None:
    for at in range(len(rows)):
        low, high = holders[at] & _HASH_MASK, holders[at] >> HASH_BITS
        known = MANY if high == MANY else with_holder(merged[rows[at]], low)
        merged[rows[at]] = with_holder(known, high) if high > 0 else known


@kernel
def _hash_rows(values: Array, offsets: Array, hashes: Array) -> None:
    text = pointer(values)
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state = np.uint64(end - at)
        while at + 16 <= end:
            state = folded_product(word_at(text, at) ^ state ^ _ODD, _ODD) + word_at(text, at + 8) * _ODD
            at += 16
        for last in range(at, end):
            state = folded_product(np.uint64(text[last]) ^ state ^ _ODD, _ODD)
        hashes[row] = signed(folded_product(state ^ _ODD, _ODD) >> np.uint64(1)) % _HASH_MASK + 1
