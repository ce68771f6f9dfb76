"""Pieces with a quality score for every symbol, as quality-aware training takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.counts.counts import MAX_COUNTED, Counts, symbol_type, symbols_in
from fewtok.counts.sorting import sum_sorted
from fewtok.runtime.arrays import Array, Ragged, gather
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule

EPSILON = 1e-8  # added to a quality before it is raised to a power
MIN_LEVEL = -32.0  # the logarithm of a quality that is as good as zero beside EPSILON

Mean = Literal["arithmetic", "geometric"]


class Affinity(Protocol):
    """Favours merging tokens of like meaning: a pair's score is multiplied by `exp(strength * cosine)`."""

    @property
    def strength(self) -> float: ...

    def vectors(self, tokens: Ragged) -> Array:
        """A row of any length for each token; zeros for one without meaning, whose cosines are 0.

        A trainer asks for each token once at most, in batches. A row must not depend on its batch.
        """


@dataclass(frozen=True, eq=False, repr=False)
class Rated:
    """A symbol's level is `weights @ terms`, and a run of symbols has the mean of their levels.

    With an arithmetic mean the level is the quality, and the weights sum to 1. With a geometric mean the
    terms are logarithms and the quality is `exp(level)`. Qualities are held to between 0 and 1.
    """

    SCALE: ClassVar[int] = 1024  # what `weighted` counts for one occurrence of perfect quality

    pieces: Ragged  # in any order, and not necessarily distinct
    counts: Array  # int64, positive; a row that counts more than 1 holds the mean terms of its occurrences
    alphabet_size: int
    terms: Array  # float32 [len(names), len(pieces.values)]
    names: tuple[str, ...]
    weights: tuple[float, ...]
    mean: Mean
    labels: Array | None = None  # the class of each row's document, -1 for none
    documents: Array | None = None  # the document of each row, when the rows are in reading order
    stats: ReadStats = field(default_factory=ReadStats)
    inputs: Sequence[Mapping[str, Any]] = ()
    specials: Mapping[str, int] = field(default_factory=dict)  # as in `Counts`

    def __post_init__(self) -> None:
        symbols = self.pieces.values
        if self.mean not in ("arithmetic", "geometric"):
            raise InputError(f"The mean is {self.mean!r}; give 'arithmetic' or 'geometric'.")
        if self.terms.shape != (len(self.names), len(symbols)):
            raise InputError(
                f"The quality terms have the shape {self.terms.shape}. "
                f"Give {len(self.names)} rows, one for each name, of {len(symbols):,} symbols."
            )
        for name in "counts", "labels", "documents":
            if (column := getattr(self, name)) is not None and len(column) != len(self):
                raise InputError(
                    f"There are {len(column):,} {name}. Give one for each of {len(self):,} rows."
                )
        if len(self) and self.counts.min() < 1:
            raise InputError("A rated piece has a count below 1. Leave that row out.")
        if len(symbols) and not 0 <= symbols.min() <= symbols.max() < self.alphabet_size:
            raise InputError(f"A rated piece has a symbol outside 0 to {self.alphabet_size - 1}.")
        self._checked_weights(self.weights)

    def __len__(self) -> int:
        return len(self.pieces)

    def __repr__(self) -> str:
        return f"<Rated: {len(self):,} rows, {len(self.pieces.values):,} symbols, by {', '.join(self.names)}>"

    def levels(self, weights: Sequence[float] | None = None) -> Array:
        """What is averaged within a token: each symbol's quality or, for a geometric mean, its logarithm."""
        levels = np.zeros(len(self.pieces.values), np.float32)
        # Term by term, because a matrix product may round differently on another machine.
        for weight, term in zip(self._checked_weights(weights), self.terms, strict=True):
            if weight:
                levels += np.float32(weight) * term
        if np.isnan(levels).any():
            raise InputError("A quality is not a number. Give every symbol a quality from 0 to 1.")
        return levels.clip(*((MIN_LEVEL, 0) if self.mean == "geometric" else (0, 1)), out=levels)

    def quality(self, weights: Sequence[float] | None = None) -> Array:
        """The quality of every symbol, as float32."""
        levels = self.levels(weights)
        return np.exp(levels, out=levels) if self.mean == "geometric" else levels

    def run_quality(self, offsets: Array, weights: Sequence[float] | None = None) -> Array:
        """The quality of each run `offsets[i]:offsets[i + 1]` of symbols; the runs tile all of them."""
        lengths = np.diff(offsets)
        means = np.zeros(len(lengths))
        if (filled := lengths > 0).any():
            sums = np.add.reduceat(self.levels(weights), offsets[:-1][filled], dtype=np.float64)
            means[filled] = sums / lengths[filled]
        return np.exp(means) if self.mean == "geometric" else means

    def take(self, rows: Array) -> "Rated":
        """The given rows (their numbers, or a mask), in the given order."""
        rows = np.arange(len(self))[rows]
        return self.cut(rows, self.pieces.offsets[rows], self.pieces.lengths[rows])

    def cut(self, rows: Array, starts: Array, lengths: Array) -> "Rated":
        """Parts of the given rows; `starts` count from the first symbol of all."""
        places = gather(np.arange(len(self.pieces.values)), starts, lengths)
        return replace(
            self,
            pieces=Ragged(self.pieces.values[places.values], places.offsets),
            counts=self.counts[rows],
            terms=self.terms[:, places.values],
            labels=None if self.labels is None else self.labels[rows],
            documents=None if self.documents is None else self.documents[rows],
        )

    def shuffled(self, seed: int) -> "Rated":
        """A control for experiments: the same symbols, with their qualities permuted at random."""
        order = np.random.default_rng(seed).permutation(len(self.pieces.values))
        return replace(self, terms=self.terms[:, order])

    def to_counts(self, split: SplitRule | None = None) -> Counts:
        """The counts that the corpus has without its qualities."""
        pieces, counts = self._summed(self.counts.astype(np.int64))
        return Counts(
            pieces, counts, self.alphabet_size, split, self.stats, self.inputs, specials=self.specials
        )

    def weighted(
        self, alpha: float, split: SplitRule | None = None, weights: Sequence[float] | None = None
    ) -> Counts:
        """Counts in which an occurrence weighs `SCALE * quality ** alpha`, and a piece at least 1."""
        if not 0 <= alpha < np.inf:
            raise InputError(f"alpha is {alpha}; give 0 or more.")
        if symbols_in(self.pieces, self.counts) * self.SCALE > MAX_COUNTED:
            raise InputError("The weighted counts add up to more than 2^62 symbols. Train on a sample.")
        weight = (self.run_quality(self.pieces.offsets, weights) + EPSILON) ** alpha
        pieces, sums = self._summed(self.counts * weight)
        counts = np.maximum(np.rint(sums * self.SCALE), 1).astype(np.int64)
        return Counts(
            pieces, counts, self.alphabet_size, split, self.stats, self.inputs, specials=self.specials
        )

    def _summed(self, amounts: Array) -> tuple[Ragged, Array]:
        filled = self.pieces.lengths > 0
        pieces = Ragged(self.pieces.values, np.append(0, self.pieces.offsets[1:][filled]))
        with Workers(1) as workers:
            return sum_sorted([(pieces, amounts[filled])], symbol_type(self.alphabet_size), workers)

    def _checked_weights(self, weights: Sequence[float] | None) -> Sequence[float]:
        weights = self.weights if weights is None else weights
        if len(weights) != len(self.names) or not all(0 <= weight < np.inf for weight in weights):
            raise InputError(
                f"The quality weights are {list(weights)}. "
                f"Give a weight of 0 or more for each of: {', '.join(self.names)}."
            )
        return weights
