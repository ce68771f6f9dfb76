"""Market files as counts for the trainers, and as documents for the commands that read a corpus."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, Inputs, ReadOptions, ReadStats
from fewtok.corpus.reader_context import NO_FIELDS, Record
from fewtok.counts.quality_scores import Rated
from fewtok.counts.statistics import Needs, StatisticsBuilder
from fewtok.domains.base import Domain
from fewtok.domains.market import quality
from fewtok.domains.market.bins import SIZE, Bins, check_kind
from fewtok.domains.market.columns import BARS
from fewtok.domains.market.files import MarketFiles
from fewtok.domains.market.steps import ROWS_PER_SYMBOL, Steps, measure_all
from fewtok.domains.market.windows import WINDOW
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.alphabet import Alphabet

HORIZON = 5
DOCUMENT_SYMBOLS = 256


class MarketDomain(Domain):
    """Book snapshots or bars. The bins are fitted on these inputs, unless a saved alphabet is given."""

    name = "market"
    alpha = 0.95

    @cached_property
    def bins(self) -> Bins:
        if self.saved_alphabet:
            return Bins.of(self.saved_alphabet)
        kind = self._parts[0].kind
        if kind == BARS and self.options.tick_size is not None:
            raise InputError("--tick-size is for order books, and the inputs are bars. Leave it out.")
        rows = self.options.rows_per_symbol or ROWS_PER_SYMBOL[kind]
        return Bins.fit(self._parts, rows, self.options.tick_size)

    @property
    def alphabet(self) -> Alphabet:
        return self.saved_alphabet or self.bins.to_alphabet()

    def rated(self, ordered: bool = False) -> Rated:
        """If `ordered`, the rows are successive windows, each labelled with the sign of the next return."""
        self._check_stored(Needs(rated=True))
        horizon = self.options.horizon or HORIZON
        terms = quality.rate(self._parts, self._symbols, self.bins.wide_spread, horizon)
        if not ordered:
            return self._rated(self._cut(DOCUMENT_SYMBOLS), terms)
        windows = self._cut(self.options.window or WINDOW)
        signs = np.concatenate([quality.return_signs(part, horizon) for part in self._parts])
        return self._rated(windows, terms, signs[windows.offsets[1:] - 1])

    def _builder(self, needs: Needs) -> StatisticsBuilder:
        if needs.holdout:
            raise InputError(
                "--holdout takes a share only of text or DNA: a market must be tested on later events. "
                "Give --holdout a separate file."
            )
        return super()._builder(needs)

    def _read(self, builder: StatisticsBuilder, needs: Needs) -> Sequence[Any]:
        no_terms = np.zeros((0, len(self._symbols)), np.float32)
        builder.add_counts(counts := self._rated(self._cut(DOCUMENT_SYMBOLS), no_terms).to_counts())
        return counts.inputs

    @cached_property
    def _files(self) -> MarketFiles:
        if self.texts is not None:
            raise InputError("Market data is read from files, and not from texts=. Give their paths.")
        if self.options.label_field is not None:
            raise InputError("A market's label is the sign of its next return. Leave out --label-field.")
        # This is no `reduce`. The bins are quantiles of every step, so this machine must hold them all, and
        # a LOBSTER book is two files that cannot be read apart.
        self.runner.warn_of_cluster("market events")
        self.runner.warn_of_checkpoints("market events")
        return MarketFiles(self.files, self.reading)

    @cached_property
    def _parts(self) -> list[Steps]:
        parts: list[Steps] = []
        rows, symbols = self.bins.rows_per_symbol if self.saved_alphabet else self.options.rows_per_symbol, 0
        with progress.task("Reading") as task:
            for part in measure_all(self._files, rows):
                parts.append(part)
                check_kind(part, parts[0].kind, f"{parts[0].source} holds")
                symbols += len(part)
                task.update(status=f"{symbols:,} symbols in {len(parts):,} series")
        return parts

    @cached_property
    def _symbols(self) -> Array:
        return np.concatenate([self.bins.symbols(part) for part in self._parts])

    def _cut(self, length: int) -> Ragged:
        bounds = offsets_of(np.array([len(part) for part in self._parts]))
        starts = [np.arange(start, end, length) for start, end in pairwise(bounds)]
        return Ragged(self._symbols, np.concatenate([*starts, bounds[-1:]]))

    def _rated(self, rows: Ragged, terms: Array, labels: Array | None = None) -> Rated:
        size = len(self._symbols) * self.alphabet.width
        return Rated(
            pieces=rows,
            counts=np.ones(len(rows), np.int64),
            alphabet_size=SIZE,
            terms=terms,
            names=quality.NAMES[: len(terms)],
            weights=quality.WEIGHTS[: len(terms)],
            mean="arithmetic",
            labels=labels,
            documents=None if labels is None else np.arange(len(rows)),
            stats=ReadStats(len(self._cut(DOCUMENT_SYMBOLS)), size, skipped=self._files.skipped),
            inputs=tuple(self._files.manifest()),
        )


class MarketCorpus(Corpus):
    """Each series in documents of DOCUMENT_SYMBOLS, with the fields `instrument`, `start` and `end`."""

    def __init__(self, alphabet: Alphabet, inputs: Inputs, reading: ReadOptions = ReadOptions()) -> None:  # noqa: B008
        super().__init__(inputs, options=reading)
        self._alphabet, self._bins = alphabet, Bins.of(alphabet)
        self._files = MarketFiles(self.sources, reading)
        self._finished = False

    @property
    def position(self) -> int:
        return sum(entry["size"] for entry in self._files.entries.values())

    def manifest(self) -> list[dict[str, Any]]:
        if not self._finished:
            for _ in self.read_pass(wants_fields=False):
                pass
        return self._files.manifest()

    def read_pass(
        self, *, wants_fields: bool, wants_blocks: bool = False
    ) -> Iterator[tuple[bytes, str, Record]]:
        for source in self.sources:
            if source.size is None:
                self.spend(source, "Save it to a file, and give that.")
        self.stats, self._finished = ReadStats(), False
        for steps in measure_all(self._files, self._bins.rows_per_symbol):
            symbols = self._bins.symbols(steps)
            for start in range(0, len(steps), DOCUMENT_SYMBOLS):
                part = slice(start, start + DOCUMENT_SYMBOLS)
                data, fields = self._alphabet.spell(symbols[part]), NO_FIELDS
                if wants_fields:
                    first, last = np.datetime_as_string(steps.times[part][[0, -1]].astype("M8[ns]")).tolist()
                    fields = {"instrument": steps.instrument, "start": first, "end": last}
                self.stats.documents += 1
                self.stats.bytes += len(data)
                yield data, steps.source.name, (int(steps.lines[start]), data, fields)
        self.stats.skipped, self._finished = self._files.skipped, True
