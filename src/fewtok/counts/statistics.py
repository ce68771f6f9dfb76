"""All that training needs of a corpus, from one pass over its documents and from counts made earlier."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.counts.accumulator import Accumulator
from fewtok.counts.counters import ONE, Columns, GroupCounter, PieceCounter
from fewtok.counts.counts import Aims, Counts, Extras, sorted_inputs
from fewtok.counts.document_frequency import Frequency
from fewtok.counts.piece_table import MemoryLimit, PieceTable
from fewtok.counts.quality_scores import Rated
from fewtok.counts.reduce import Summary
from fewtok.counts.spool import Spool
from fewtok.counts.text_samples import Excerpts, HeldOutText, PassageSample
from fewtok.runtime.arrays import Array, Ragged


@dataclass(frozen=True, kw_only=True)
class Needs(Aims):
    """What to gather, in any combination."""

    limit: MemoryLimit | None = (
        None  # with a `refusal` for `balance`, `alpha` and `rated`: they need every piece
    )
    alpha: float | None = None  # the exponent on quality, for `Statistics.weighted`
    rated: bool = False
    sample_bytes: float | None = None  # for --phrases: a sample of at most this size,
    sample_share: float | None = None  # or of exactly this share, as `verify` draws it again
    excerpts: int = 0

    @property
    def aims(self) -> Aims:
        return Aims(
            holdout=float(self.holdout),
            min_documents=int(self.min_documents),
            robust=bool(self.robust),
            balance=self.balance,
        )

    @property
    def has_qualities(self) -> bool:
        return self.rated or self.alpha is not None

    @property
    def has_sample(self) -> bool:
        return self.sample_bytes is not None or self.sample_share is not None


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """Of the documents that are not held out. What `Needs` did not ask for is None or empty."""

    counts: Counts
    documents: Frequency | None = None  # this, `passages` and `weighted` have the rows of `counts`
    passages: Frequency | None = None
    weighted: Counts | None = None  # a piece counts `Rated.SCALE` times its occurrences' sum of q^alpha
    rated: Rated | None = None
    groups: dict[str, Counts] = field(default_factory=dict)  # sorted by name
    weighted_groups: dict[str, Counts] = field(default_factory=dict)
    group_passages: dict[str, Array] = field(default_factory=dict)  # how many hold each of a group's pieces
    sample: PassageSample | None = None
    held_out: Spool | None = None
    excerpts: tuple[str, ...] = ()  # redacted; of the held-out text if there is some


class StatisticsBuilder:
    """Holds the accumulators for some needs. `like` gives the alphabet and the split rule of the counts."""

    def __init__(
        self,
        needs: Needs,
        like: Counts,
        threads: int | None,
        term_names: tuple[str, ...] = (),
        term_weights: tuple[float, ...] = (),
    ) -> None:
        self._needs, self._like, self._terms = needs, like, (term_names, term_weights)
        self._summaries: list[Summary] = []
        columns = Columns(needs.caps, needs.alpha, term_weights, needs.rated)
        self._pieces = PieceCounter(like.split, columns, needs.limit, threads=threads)
        self._groups = self._sample = None
        if needs.balance is not None:
            columns = Columns(needs.group_caps, needs.alpha, term_weights)
            self._groups = GroupCounter(like.split, columns, needs.balance, threads=threads)
        if needs.has_sample:
            assert like.split
            size = np.inf if needs.sample_bytes is None else needs.sample_bytes
            self._sample = PassageSample(
                like.split.for_phrases(), size, needs.sample_share or 1, term_weights
            )
        self._held_out = HeldOutText() if needs.holdout else None
        self._excerpts = Excerpts(needs.excerpts) if needs.excerpts and not needs.holdout else None

    @property
    def accumulators(self) -> Sequence[Accumulator]:
        """For `reduce`, whose result goes to `add_summary`."""
        every = self._pieces, self._groups, self._sample, self._held_out, self._excerpts
        return [each for each in every if each is not None]

    def add_summary(self, summary: Summary) -> None:
        self._summaries.append(summary)

    def add_counts(self, counts: Counts, held_out: Iterable[Ragged] = ()) -> None:
        """Counts that were made for these needs, in place of their documents."""
        extras = counts.extras
        self._pieces.merge([_with_caps(counts.table, self._needs.caps)])
        if self._groups:
            self._groups.merge((n, _with_caps(t, self._needs.group_caps)) for n, t in extras.groups.items())
        if self._held_out:
            self._held_out.merge([extras.held_out])
            self._held_out.merge(held_out)
        self.add_summary(Summary(counts.stats, counts.inputs, counts.specials))

    def counts(self) -> Counts:
        """With their extras, as `count` saves them."""
        table, counts = self._summed()
        groups = dict(self._groups.partials()) if self._groups else {}
        held_out = Ragged.joined([Ragged.of_bytes([]), *(self._held_out.spool if self._held_out else ())])
        return replace(counts, extras=Extras(self._needs.aims, table.frequencies, groups, held_out))

    def statistics(self) -> Statistics:
        table, counts = self._summed()
        tables = dict(self._groups.partials()) if self._groups else {}
        groups = {name: Counts(t.pieces, t.counts, split=counts.split) for name, t in tables.items()}
        held_out = self._held_out.spool if self._held_out else None
        excerpts = self._excerpts or Excerpts(self._needs.excerpts)
        for texts in held_out if held_out and excerpts.most else ():
            excerpts.add_texts(texts)
        return Statistics(
            counts=counts,
            documents=table.frequencies.get("documents"),
            passages=table.frequencies.get("passages"),
            weighted=None if table.weights is None else _weighted(counts, table.weights),
            rated=None if table.terms is None else self._rated(counts, table.terms),
            groups=groups,
            weighted_groups={
                n: _weighted(groups[n], t.weights) for n, t in tables.items() if t.weights is not None
            },
            group_passages={n: t.frequencies["passages"].counts for n, t in tables.items() if t.frequencies},
            sample=self._sample,
            held_out=held_out,
            excerpts=tuple(excerpts.texts),
        )

    def _summed(self) -> tuple[PieceTable, Counts]:
        (table, left_out), like, parts = self._pieces.result(), self._like, self._summaries
        stats = sum((part.stats for part in parts), ReadStats())
        inputs = sorted_inputs(entry for part in parts for entry in part.inputs)
        specials: Any = sum((Counter(part.specials) for part in parts), Counter[str]())
        return table, Counts(
            table.pieces,
            table.counts,
            like.alphabet_size,
            like.split,
            stats,
            inputs,
            like.alphabet,
            left_out,
            specials,
            holders=table.holders,
        )

    def _rated(self, counts: Counts, sums: Array) -> Rated:
        """One row for each distinct piece, with the mean terms of its occurrences."""
        terms = (sums / np.repeat(counts.counts * float(ONE), counts.pieces.lengths)).astype(np.float32)
        return Rated(
            counts.pieces,
            counts.counts,
            counts.alphabet_size,
            terms,
            *self._terms,
            "arithmetic",
            stats=counts.stats,
            inputs=counts.inputs,
            specials=counts.specials,
        )


def _with_caps(table: PieceTable, caps: dict[str, int]) -> PieceTable:
    return replace(
        table, frequencies={unit: table.frequencies[unit].capped(cap) for unit, cap in caps.items()}
    )


def _weighted(counts: Counts, weights: Array) -> Counts:
    step = ONE // Rated.SCALE
    return replace(counts, counts=np.maximum((weights + step // 2) // step, 1))
