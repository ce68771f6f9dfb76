"""Taking special tokens' spellings out of text before it is counted, so that no id goes to their parts."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fewtok.counts.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import warn
from fewtok.runtime.intrinsics import signed
from fewtok.runtime.kernels import kernel, subroutine
from fewtok.runtime.messages import counted, some_of
from fewtok.split import SplitRule

_BLOCK = 256  # bytes that one vectorised test passes over
# Runs of a spelling that no named split rule cuts, in any text.
_UNCUT = re.compile(rb"[<>|\[\]]+|(?<=[<>|\[\]/_])(?:[a-z]+|[A-Z]+)")
_MAX_SOUGHT = 64  # specials that are looked for in counts; later ones are nearly always reserved ids


@dataclass(frozen=True)
class Runs:
    """A batch of documents without the special tokens' spellings. A row is the text between two of them."""

    rows: Ragged
    documents: Array  # offsets into the bytes of `rows`
    found: Counter[str]
    kept: Array | None = None  # which of the documents' bytes are there, unless all are

    def cut(self, split: SplitRule) -> tuple[Ragged, Array]:
        """The pieces, and the first piece of each document, as `SplitRule.cut` gives them."""
        pieces, _ = split.cut(self.rows)
        return pieces, np.searchsorted(pieces.offsets, self.documents)

    def take(self, documents: Array) -> "Runs":
        """Of some documents, in ascending order. It does not say which spellings they held."""
        owners = np.searchsorted(self.documents, self.rows.offsets[:-1], "right") - 1
        rows = self.rows.take(np.flatnonzero(np.isin(owners, documents)))
        return Runs(rows, offsets_of(np.diff(self.documents)[documents]), Counter())


class SpecialSpellings:
    """Finds special tokens in text. As in Hugging Face, the leftmost match wins, and then the longest."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.texts = sorted(texts, key=str.encode)
        self._sorted = Ragged.of_bytes(text.encode() for text in self.texts)
        self.lengths = self._sorted.lengths
        self._is_first = np.zeros(256, np.bool_)
        self._is_first[self._sorted.values[self._sorted.offsets[:-1]]] = True
        self._firsts = np.flatnonzero(self._is_first).astype(np.uint8)

    def find(self, documents: Ragged) -> tuple[Array, Array]:
        """Where each spelling starts among the bytes, and its place in `texts`."""
        text = np.ascontiguousarray(documents.values[: documents.offsets[-1]])
        rows = np.ascontiguousarray(documents.offsets, np.int64)
        tables = text, rows, self._firsts, self._is_first, self._sorted.values, self._sorted.offsets
        found = np.empty((0, 2), np.int64)
        if self.texts and (total := _find(*tables, found)):
            _find(*tables, found := np.empty((total, 2), np.int64))
        return found[:, 0], found[:, 1]

    def remove(self, documents: Ragged) -> Runs:
        text, rows = documents.values[: documents.offsets[-1]], np.asarray(documents.offsets, np.int64)
        starts, found = self.find(documents)
        if not len(starts):
            return Runs(documents, rows, Counter())
        lengths = self.lengths[found]
        spans = np.diff(np.column_stack([starts, starts + lengths]).ravel(), prepend=0, append=len(text))
        kept = np.repeat(np.arange(len(spans)) % 2 == 0, spans)
        removed = offsets_of(lengths)
        moved = rows - removed[np.searchsorted(starts, rows)]
        numbers, times = np.unique(found, return_counts=True)
        return Runs(
            Ragged(text[kept], np.union1d(moved, starts - removed[:-1])),
            moved,
            Counter({self.texts[n]: t for n, t in zip(numbers.tolist(), times.tolist(), strict=True)}),
            kept,
        )


NO_SPECIALS = SpecialSpellings()


def may_spell(parts: Iterable[Counts], specials: Iterable[str], split: SplitRule) -> bool:
    """False only if the counted text cannot have held any of the spellings."""
    runs = [set(_UNCUT.findall(text.encode())) if split.name else set() for text in specials]
    unseen = set().union(*runs)
    for part in parts:
        spelled = part.pieces.values.tobytes()
        unseen = {run for run in unseen if run not in spelled}
    return any(unseen.isdisjoint(each) for each in runs)


def warn_of_removed(specials: Mapping[str, int]) -> None:
    if specials:
        times = counted(sum(specials.values()), "time")
        warn(
            f"The corpus contains {some_of(sorted(specials))} as literal text {times}. Training ignores it, "
            "and it encodes as ordinary text. If it separates documents, store one document per record."
        )


def warn_if_counted(counts: Counts, specials: Iterable[str]) -> bool:
    """Whether it warned. Counts have lost the order of their pieces, so a spelling can only be suspected."""
    if counts.split is None:
        return False
    spelled, suspects = counts.pieces.values.tobytes(), []
    for text in [text for text in specials if text not in counts.specials][:_MAX_SOUGHT]:
        pieces = counts.split.pieces(text.encode())
        longest, rows = max(pieces, key=len), range(len(counts))
        row = bisect_left(rows, longest, key=lambda row: counts.pieces[row].tobytes())
        if row in rows and counts.pieces[row].tobytes() == longest and all(p in spelled for p in pieces):
            suspects.append(text)
    if suspects:
        warn(
            f"The counts hold the pieces of {some_of(suspects)}, and ids may go to them. "
            "If the corpus spells out special tokens, name each with --special when you count it."
        )
    return bool(suspects)


@kernel
def _find(
    text: Array, rows: Array, firsts: Array, is_first: Array, symbols: Array, offsets: Array, found: Array
) -> int:
    """How many there are. Where `found` has room, it gets each one's place and its row among the sorted."""
    total = 0
    for row in range(len(rows) - 1):
        at, end = rows[row], rows[row + 1]
        block_end = at
        while at < end:
            if at >= block_end:
                block_end = min(at + _BLOCK, end)
                if not _holds_any(text[at:block_end], firsts):
                    at = block_end
                    continue
            best = _longest(text[at:end], symbols, offsets) if is_first[text[np.uint64(at)]] else -1
            if best < 0:
                at += 1
                continue
            if total < len(found):
                found[total, 0], found[total, 1] = at, best
            total += 1
            at += offsets[best + 1] - offsets[best]
    return total


@subroutine
def _holds_any(block: Array, symbols: Array) -> bool:
    holds = False
    for symbol in symbols:
        for at in range(len(block)):
            holds |= block[at] == symbol
    return holds


@subroutine
def _longest(text: Array, symbols: Array, offsets: Array) -> int:
    """The longest of the sorted rows that `text` starts with, or -1."""
    best, low, high = -1, signed(0), len(offsets) - 1
    for depth in range(len(text)):
        low = _first_from(np.int64(text[depth]), depth, low, high, symbols, offsets)
        high = _first_from(np.int64(text[depth]) + 1, depth, low, high, symbols, offsets)
        if low < high and offsets[low + 1] - offsets[low] == depth + 1:
            best, low = low, low + 1
        if low == high:
            break
    return best


@subroutine
def _first_from(symbol: np.int64, depth: int, low: int, high: int, symbols: Array, offsets: Array) -> int:
    """Of rows that agree before `depth`, the first that has `symbol` or a higher one there."""
    while low < high:
        middle = (low + high) // 2
        if symbols[offsets[middle] + depth] < symbol:
            low = middle + 1
        else:
            high = middle
    return low
