"""`fewtok.compare`: one pass over a corpus, in which each tokenizer is timed and measured."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import call
from typing import NamedTuple

from fewtok.corpus import Corpus, ReadOptions, expand
from fewtok.corpus.output_guard import protect_inputs
from fewtok.domains import corpus_for
from fewtok.measure.compare.aggregate import Comparison, Measurements, aggregate
from fewtok.measure.compare.batches import Batch, Grouping
from fewtok.measure.compare.sample import Sample, SampleMetrics
from fewtok.measure.compare.stats import TextStats, TokenizerStats
from fewtok.measure.options import CompareOptions
from fewtok.measure.report import check_report_output, report_or_warn
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.cluster import connect
from fewtok.runtime.errors import InputError, no_text, warn
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.threads import Mapper, Workers, stream_beside, thread_count
from fewtok.tokenizer import Alphabet
from fewtok.tokenizer.backends import AnyTokenizer, common_alphabet, open_tokenizers
from fewtok.tokenizer.backends.base import TokenizerFailed


@takes(CompareOptions)
def compare(options: CompareOptions) -> Comparison:
    """Measure tokenizers on a corpus, overall and for each value of the field `by`.

    The first tokenizer is the baseline; a mapping gives them names. Where the groups are translations of
    one another, matched by the field `align`, each also gets its cost against `reference`, which
    is English by default. `passages` is how many excerpts of the corpus the result holds, tokenized by each
    tokenizer. `report` and `csv` are files to write. `scheduler` is a Dask cluster to encode on.
    """
    sources, reading = expand(options.inputs), options.part(ReadOptions)
    if options.report:
        check_report_output(options.report, overwrite=options.overwrite)
    if options.csv:
        check_file_output(options.csv, overwrite=options.overwrite)
    protect_inputs([options.report, options.csv], sources, options.tokenizers)
    with progress.shown(options.progress):
        tokenizers = open_tokenizers(options.tokenizers)
        alphabet = common_alphabet({name: tokenizer.alphabet for name, tokenizer in tokenizers.items()})
        corpus = corpus_for(alphabet, sources, reading, texts=options.texts)
        started = time.perf_counter()
        measurements = _measure(corpus, tokenizers, alphabet, options)
    result = aggregate(measurements, options, started)
    if options.csv:
        result.save_csv(options.csv, overwrite=options.overwrite)
    if options.report:
        report_or_warn(result, options.report, options.overwrite)
    return result


def _measure(
    corpus: Corpus, tokenizers: dict[str, AnyTokenizer], alphabet: Alphabet, options: CompareOptions
) -> Measurements:
    threads, grouped = thread_count(options.threads), options.by is not None
    all_stats = [
        TokenizerStats(name, tokenizer, context=options.context, grouped=grouped)
        for name, tokenizer in tokenizers.items()
    ]
    grouping = Grouping(
        options.by, options.align, by_position=options.reference is not None, seed=options.seed
    )
    text, sample = TextStats(), Sample(grouped=grouped)
    documents = size = 0
    with (
        connect(options.scheduler) as cluster,
        progress.task("Comparing", corpus.size) as task,
        Workers(threads) as workers,
    ):
        for batch, results in _encode(grouping.batches(corpus.documents()), all_stats, threads, cluster):
            sums = [partial(stats.add, batch, ids) for stats, ids in _record_timings(all_stats, results)]
            workers.map(call, [*sums, partial(text.add, batch), partial(sample.add, batch)])
            documents, size = documents + len(batch.texts), size + len(batch.utf8.values)
            task.update(corpus.position, f"{documents:,} documents, {size / 1e6:,.1f} MB")
    if not documents:
        raise no_text()

    sampled, sample_metrics = SampleMetrics(sample.rows(), alphabet), {}
    for stats in _surviving(all_stats):
        with stats.catching_failure("a sampled passage"):
            sample_metrics[stats.name] = sampled.measure(stats, threads)
    _surviving(all_stats)
    for stats in all_stats:
        if stats.error:
            warn(f"{stats.name} is left out: {stats.error}.")
    timed_on = threads if cluster is None else 1
    return Measurements(
        grouping.names, text, all_stats, sampled.rows, sample_metrics, corpus.stats, timed_on, alphabet
    )


def _surviving(all_stats: list[TokenizerStats]) -> list[TokenizerStats]:
    """The tokenizers that have not failed, of which there must be one."""
    working = [stats for stats in all_stats if stats.error is None]
    if not working:
        failures = "\n".join(f"  {stats.name}: {stats.error}" for stats in all_stats)
        raise InputError(
            f"Every tokenizer failed. Remove the document, or add one that copes with it.\n{failures}"
        )
    return working


class _Encoded(NamedTuple):
    ids: Ragged | None
    error: str | None
    seconds: float = 0.0
    cpu_seconds: float = 0.0


class _TimedEncoder:
    def __init__(self, tokenizer: AnyTokenizer) -> None:
        self.tokenizer, self._started = tokenizer, False

    def __call__(self, batch: Batch, threads: int) -> _Encoded:
        tokenizer = self.tokenizer
        try:
            if not self._started:  # so that no library's start-up is timed as encoding
                short = tokenizer.alphabet.spell([min(ord("a"), tokenizer.alphabet.size - 1)])
                tokenizer.encode_checked(Ragged.of_bytes([short]), 1)
                self._started = True
            with tokenizer.locating_failure(batch.texts, batch.place):
                started, cpu_started = time.perf_counter(), time.process_time()
                ids = tokenizer.encode_both(batch.texts, batch.utf8, threads)
                times = time.perf_counter() - started, time.process_time() - cpu_started
                id_count = len(tokenizer.vocabulary.kinds)
                if len(ids) != len(batch.texts) or ids.values.max(initial=0) >= id_count:
                    raise IndexError("its ids do not fit its vocabulary or the batch")
        except TokenizerFailed as failure:
            return _Encoded(None, failure.account)
        return _Encoded(ids, None, *times)


@dataclass
class _WorkerEncoder:
    tokenizers: list[AnyTokenizer]

    @cached_property
    def _encoders(self) -> list[_TimedEncoder]:
        return [*map(_TimedEncoder, self.tokenizers)]

    def __call__(self, batch: Batch) -> list[_Encoded | None]:
        batch = replace(batch, texts=[text.decode() for text in batch.utf8.to_bytes()])
        return [encode(batch, 1) for encode in self._encoders]


def _encode(
    batches: Iterable[Batch], all_stats: list[TokenizerStats], threads: int, cluster: Mapper | None
) -> Iterator[tuple[Batch, list[_Encoded | None]]]:
    """Each batch with each tokenizer's ids; None for one that failed earlier."""
    if cluster is not None:
        pairs = ((batch, replace(batch, texts=[])) for batch in batches)  # texts travel once, as UTF-8
        yield from stream_beside(cluster, _WorkerEncoder([stats.tokenizer for stats in all_stats]), pairs)
        return
    encoders = [(stats, _TimedEncoder(stats.tokenizer)) for stats in all_stats]
    for batch in batches:  # one tokenizer encodes at a time, so that each is timed on idle cores
        yield batch, [None if stats.error else encode(batch, threads) for stats, encode in encoders]


def _record_timings(
    all_stats: list[TokenizerStats], results: list[_Encoded | None]
) -> list[tuple[TokenizerStats, Ragged]]:
    """Note a batch's times and failures, and give the ids of the tokenizers that still work."""
    encoded = []
    for stats, result in zip(all_stats, results, strict=True):
        if result is None or stats.error is not None:
            continue
        stats.error = result.error
        stats.seconds += result.seconds
        stats.cpu_seconds += result.cpu_seconds
        if result.ids is not None:
            encoded.append((stats, result.ids))
    _surviving(all_stats)
    return encoded
