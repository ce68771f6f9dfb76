"""Encoding batches with each tokenizer of a comparison, timed: here, or on a cluster's workers."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from fewtok.measure.compare.batches import Batch
from fewtok.measure.compare.tally import Tally
from fewtok.runtime import cluster as clusters
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.work import stream_beside
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.base import TokenizerFailed


class _Result(NamedTuple):
    ids: Ragged | None
    error: str | None
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class _TimedEncoder:
    def __init__(self, tokenizer: AnyTokenizer) -> None:
        self.tokenizer, self._started = tokenizer, False

    def __call__(self, batch: Batch, threads: int) -> _Result:
        tokenizer = self.tokenizer
        try:
            if not self._started:  # so that no library's start-up is timed as encoding
                short = tokenizer.alphabet.spell([min(ord("a"), tokenizer.alphabet.size - 1)])
                tokenizer.encode_checked(Ragged.of_bytes([short]), 1)
                self._started = True
            with tokenizer.blamed(batch.texts, batch.place):
                started, cpu_started = time.perf_counter(), time.process_time()
                ids = tokenizer.encode_both(batch.texts, batch.utf8, threads)
                times = time.perf_counter() - started, time.process_time() - cpu_started
                if len(ids) != len(batch.texts) or ids.values.max(initial=0) >= len(
                    tokenizer.vocabulary.kinds
                ):
                    raise IndexError("its ids do not fit its vocabulary or the batch")
        except TokenizerFailed as failure:
            return _Result(None, failure.account)
        return _Result(ids, None, *times)


def encoded(
    batches: Iterable[Batch], tallies: list[Tally], threads: int
) -> Iterator[tuple[Batch, list[tuple[Tally, Ragged]]]]:
    """Each batch with the ids of the tokenizers that still work. The tallies get the times and failures."""
    for batch, results in _results(batches, tallies, threads):
        rows = []
        for tally, result in zip(tallies, results, strict=True):
            if result is None or tally.error is not None:
                continue
            tally.error = result.error
            tally.seconds += result.seconds
            tally.cpu_seconds += result.cpu_seconds
            if result.ids is not None:
                rows.append((tally, result.ids))
        yield batch, rows


def _results(
    batches: Iterable[Batch], tallies: list[Tally], threads: int
) -> Iterator[tuple[Batch, list[_Result | None]]]:
    if (cluster := clusters.current()) is not None:
        pairs = ((batch, replace(batch, texts=[])) for batch in batches)  # texts travel once, as UTF-8
        yield from stream_beside(cluster, _OnWorker([tally.tokenizer for tally in tallies]), pairs)
        return
    encoders = [(tally, _TimedEncoder(tally.tokenizer)) for tally in tallies]
    for batch in batches:  # one tokenizer encodes at a time, so that each is timed on idle cores
        yield batch, [None if tally.error else encode(batch, threads) for tally, encode in encoders]


@dataclass
class _OnWorker:
    tokenizers: list[AnyTokenizer]

    @cached_property
    def _encoders(self) -> list[_TimedEncoder]:
        return [*map(_TimedEncoder, self.tokenizers)]

    def __call__(self, batch: Batch) -> list[_Result | None]:
        batch = replace(batch, texts=[text.decode() for text in batch.utf8.to_bytes()])
        return [encode(batch, 1) for encode in self._encoders]
