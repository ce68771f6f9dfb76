"""Counts: the distinct pieces of a corpus and how often each occurs. Trainers see nothing else."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.counts.left_out import LeftOut
from fewtok.counts.sorting import sum_sorted
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

# Symbols in a corpus. Below this, no sum of counts times lengths overflows 64 bits.
MAX_COUNTED = 2**62


def are_specials(value: Any) -> bool:
    """The shape of `Counts.specials` in a stored file."""
    return isinstance(value, dict) and all(
        re.fullmatch("[^\ud800-\udfff]+", text) and type(times) is int and 0 < times <= MAX_COUNTED
        for text, times in value.items()
    )


def symbol_type(alphabet_size: int) -> np.dtype:
    """The narrowest unsigned type that holds every symbol."""
    return np.min_scalar_type(alphabet_size - 1)


def symbols_in(pieces: Ragged, counts: Array) -> float:
    """Roughly how many symbols were counted; floating point cannot overflow."""
    return float((pieces.lengths * counts.astype(np.float64)).sum())


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    pieces: Ragged  # distinct, non-empty, in lexicographic order
    counts: Array  # int64, positive
    alphabet_size: int = 256
    split: SplitRule | None = None
    stats: ReadStats = field(default_factory=ReadStats)
    inputs: Sequence[Mapping[str, Any]] = ()  # as `Corpus.manifest` lists them
    alphabet: Mapping[str, Any] | None = None  # as `Alphabet.to_json` gives it; None for text
    left_out: LeftOut | None = None  # the rare pieces that did not fit in memory
    specials: Mapping[str, int] = field(default_factory=dict)  # how often each one's spelling was taken out

    def __len__(self) -> int:
        return len(self.counts)

    def __repr__(self) -> str:
        return f"<Counts of {self.total:,} pieces, {len(self):,} distinct>"

    @property
    def total(self) -> int:
        """Occurrences of all pieces."""
        return int(self.counts.sum())

    @classmethod
    def from_mapping(
        cls, mapping: Mapping[Any, int], alphabet_size: int = 256, split: SplitRule | str | None = None
    ) -> "Counts":
        """From the counts of bytes or of tuples of symbols. Empty and unseen pieces are left out."""
        items = sorted((tuple(piece), int(count)) for piece, count in mapping.items() if len(piece) and count)
        for index, (piece, count) in enumerate(items):
            if count < 0 or (index and piece == items[index - 1][0]):
                raise InputError(f"The piece {piece[:20]} needs one count, of 0 or more.")
            if not 0 <= min(piece) <= max(piece) < alphabet_size:
                raise InputError(f"The piece {piece[:20]} has a symbol outside 0 to {alphabet_size - 1}.")
        check_size(sum(len(piece) * count for piece, count in items))
        values = np.array([symbol for piece, _ in items for symbol in piece], symbol_type(alphabet_size))
        pieces = Ragged(values, offsets_of(np.array([len(piece) for piece, _ in items], np.int64)))
        counts = np.array([count for _, count in items], np.int64)
        return cls(pieces, counts, alphabet_size, None if split is None else SplitRule.of(split))

    @classmethod
    def merge(cls, parts: Iterable["Counts"], threads: int | None = None) -> "Counts":
        """The counts of all the parts' corpora together."""
        parts = list(parts)
        if not parts:
            raise InputError("There are no counts to merge. Give at least one.")
        first = parts[0]
        for part in parts[1:]:
            if difference := first.difference(part.split, part.alphabet_size):
                raise InputError(
                    f"These counts cannot be merged: {difference}. Count them again with one rule."
                )
            if part.alphabet != first.alphabet:
                raise InputError(
                    "These counts cannot be merged: their bins differ. Count the files together."
                )
        if len(parts) == 1:
            return first
        if any(part.left_out for part in parts):
            raise InputError("Counts that a memory budget has trimmed cannot be merged.")
        check_size(sum(symbols_in(part.pieces, part.counts) for part in parts))
        with Workers(threads) as workers:
            tables = [(part.pieces, part.counts) for part in parts]
            pieces, counts = sum_sorted(tables, symbol_type(first.alphabet_size), workers)
        inputs = sorted((entry for part in parts for entry in part.inputs), key=_name_then_content)
        stats = sum((part.stats for part in parts), ReadStats())
        specials = sum((Counter(part.specials) for part in parts), Counter[str]())
        return replace(
            first, pieces=pieces, counts=counts, stats=stats, inputs=tuple(inputs), specials=specials
        )

    def difference(self, split: SplitRule | None, alphabet_size: int) -> str | None:
        """Why these counts cannot be added to counts made that way, if they cannot."""
        if alphabet_size != self.alphabet_size:
            return f"one has {self.alphabet_size:,} symbols and the other {alphabet_size:,}"
        return None if split == self.split else rule_difference(self.split, split)

    def digest(self) -> str:
        """SHA-256 of the pieces and counts alone, whatever integer types hold them."""
        digest = hashlib.sha256(len(self).to_bytes(8, "little"))
        symbols = symbol_type(int(self.pieces.values.max(initial=0)) + 1)
        for array, dtype in (
            (self.pieces.offsets, "<i8"),
            (self.counts, "<i8"),
            (self.pieces.values, symbols),
        ):
            digest.update(np.ascontiguousarray(array, dtype).data)
        digest.update(self.left_out.sha256.encode() if self.left_out else b"")
        return digest.hexdigest()

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        from fewtok.counts.file import write_counts

        if self.left_out:
            raise InputError("Counts that a memory budget has trimmed cannot be saved.")
        write_counts(self, path, overwrite)

    @staticmethod
    def load(path: StrPath) -> "Counts":
        from fewtok.counts.file import read_counts

        return read_counts(path)


def rule_difference(one: SplitRule | None, other: SplitRule | None) -> str:
    if str(one) == str(other):
        return f"their split rule, {one}, follows different versions of Unicode"
    return f"one was split by {one or 'no rule'} and the other by {other or 'no rule'}"


def check_size(symbols: float) -> None:
    if symbols > MAX_COUNTED:
        raise InputError("The counts add up to more than 2^62 symbols. Scale them down.")


def _name_then_content(entry: Mapping[str, Any]) -> tuple[str, str]:
    return str(entry.get("name")), json.dumps(entry, sort_keys=True)
