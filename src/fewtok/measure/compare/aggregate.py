"""Aggregating the sums of a finished pass into a `Comparison`: metrics, intervals, overlap and excerpts."""

import time
from dataclasses import dataclass
from itertools import combinations, compress, permutations
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.measure.bootstrap import interval, ratio
from fewtok.measure.compare import fairness, metrics
from fewtok.measure.compare.bigrams import bigram_bits_per_byte
from fewtok.measure.compare.metrics import BARELY_SEEN, METRICS, Columns, CorpusSums
from fewtok.measure.compare.report import comparison_page
from fewtok.measure.compare.result import ComparisonData, Difference, Overlap, ShownPassage
from fewtok.measure.compare.sample import Passage, excerpt
from fewtok.measure.compare.stats import TextStats, TokenizerStats
from fewtok.measure.inspection import shown_tokens
from fewtok.measure.metric import Record
from fewtok.measure.options import CompareOptions
from fewtok.redaction.excerpts import Labels, redact
from fewtok.runtime.arrays import Array
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.alphabet import Alphabet

_MIN_SHOWN_LENGTH = 60  # characters

_EXAMPLES = 20  # of dead and of barely seen tokens


class Comparison(ComparisonData):
    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        comparison_page(self).save(path, overwrite=overwrite)


@dataclass(frozen=True)
class Measurements:
    """The sums and samples of a finished pass over the corpus."""

    group_names: list[str]
    text: TextStats
    tokenizers: list[TokenizerStats]
    sample: list[list[Passage]]
    sample_metrics: dict[str, Columns]
    read: ReadStats
    threads: int  # that encoding was timed on
    alphabet: Alphabet


def aggregate(run: Measurements, options: CompareOptions, started: float) -> Comparison:
    corpus, label = CorpusSums(run.text, options.seed, run.alphabet.width), Labels()
    names = [label(name) for name in run.group_names]
    reference = options.reference and label(options.reference)
    working = [stats for stats in run.tokenizers if stats.error is None]
    alignment = fairness.align(names, reference, run.text.segments.rows(), corpus.documents[1:])
    rows = {stats.name: _rows(stats, working[0], run, corpus, alignment) for stats in working}
    bits = bigram_bits_per_byte(
        [stats.bigrams for stats in working], [len(stats.counts) for stats in working]
    )
    for stats, per_byte in zip(working, bits, strict=True):
        rows[stats.name][0]["bigram_bits_per_byte"] = per_byte and per_byte * run.alphabet.width
    sizes = _records(corpus.totals | {"sampled_passages": np.array([len(row) for row in run.sample])})
    groups = [
        {"name": name, **sizes[1 + g]}
        | ({"aligned_documents": int(alignment.documents[g])} if alignment else {})
        | {"tokenizers": [{"name": stats.name, **rows[stats.name][1 + g]} for stats in working]}
        for g, name in sorted(enumerate(names), key=lambda pair: pair[1])
    ]
    passages = _choose_passages(run.sample, names, options.passages)
    return Comparison(
        corpus=sizes[0] | {key: value for key, value in run.read.to_json().items() if key not in sizes[0]},
        tokenizers=[_overall(stats, rows.get(stats.name), sizes[0]["bytes"]) for stats in run.tokenizers],
        groups=groups,
        by=options.by,
        baseline=working[0].name,
        reference=names[alignment.reference] if alignment else None,
        differences=_differences(working, corpus),
        overlap=_overlap(working),
        passages=[_tokenized(passage, names, working, run.alphabet) for passage in passages],
        context=options.context,
        seed=options.seed,
        threads=run.threads,
        seconds=time.perf_counter() - started,
        unit=run.alphabet.unit,
    )


def _rows(
    stats: TokenizerStats,
    baseline: TokenizerStats,
    run: Measurements,
    corpus: CorpusSums,
    alignment: fairness.Alignment | None,
) -> list[Record]:
    columns = metrics.measure(stats, baseline, corpus) | run.sample_metrics[stats.name]
    if not run.alphabet.is_bytes:
        columns = {k: v for k, v in columns.items() if not METRICS[k.removesuffix("_interval")].text_only}
    rows = _records(columns)
    if alignment:
        cost, ends, summary = fairness.costs(stats.tokens.rows(), alignment, corpus.resampler)
        for row, more in zip(rows[1:], _records({"cost": cost, "cost_interval": ends}), strict=True):
            row |= more
        rows[0] |= {key: _to_list(np.asarray(value)[None])[0] for key, value in summary.items()}
    return rows


def _overall(stats: TokenizerStats, rows: list[Record] | None, size: int) -> Record:
    tokenizer = stats.tokenizer
    head = {"name": stats.name, "library": tokenizer.library, "vocab_size": tokenizer.vocabulary.size}
    if rows is None:
        return head | {"error": stats.error, "tokens": None, "bytes_per_token": None, "lossless": None}
    return {
        **head,
        "error": None,
        "lossless": stats.loss is None,
        **rows[0],
        "encode_seconds": stats.seconds,
        "encode_cpu_seconds": stats.cpu_seconds,
        "megabytes_per_second": size / 1e6 / stats.seconds,
        "loss": stats.loss,
        **_unused_tokens(stats),
    }


def _differences(all_stats: list[TokenizerStats], corpus: CorpusSums) -> list[Difference]:
    """The difference in tokens, with its interval, for every ordered pair of tokenizers."""
    sums = {stats.name: stats.tokens.with_total()[:1] for stats in all_stats}
    resampled = {name: corpus.resampler.totals(tokens) for name, tokens in sums.items()}
    differences = []
    for a, b in permutations(sums, 2):
        percent = 100 * (ratio(sums[a].sum(axis=1), sums[b].sum(axis=1)) - 1)
        ends = interval(100 * (ratio(resampled[a], resampled[b]) - 1), corpus.resampler.enough[:1])
        differences.append(Difference(a=a, b=b, percent=_to_list(percent)[0], interval=_to_list(ends)[0]))
    return differences


def _choose_passages(sample: list[list[Passage]], names: list[str], count: int) -> list[Passage]:
    """Passages from as many different groups as there are, and long ones before short ones."""

    def order(passage: Passage) -> tuple[bool, int]:
        return len(passage.text.strip()) < _MIN_SHOWN_LENGTH, passage.key

    firsts = sorted((min(row, key=order) for row in sample[1:]), key=order) if names else []
    return list(dict.fromkeys(firsts + sorted(sample[0], key=order)))[:count]


def _tokenized(
    passage: Passage, names: list[str], all_stats: list[TokenizerStats], alphabet: Alphabet
) -> ShownPassage:
    text = excerpt(passage, alphabet)
    return {
        "source": redact(passage.source),
        "line": passage.line,
        "group": names[passage.group] if names else None,
        "text": text,
        "cuts": {stats.name: shown_tokens(stats.tokenizer, text) for stats in all_stats},
    }


def _records(columns: Columns) -> list[Record]:
    return [
        dict(zip(columns, row, strict=True)) for row in zip(*map(_to_list, columns.values()), strict=True)
    ]


def _to_list(column: Array) -> list[Any]:
    """Python numbers or intervals, with None for what is not defined."""
    undefined = np.isnan(column).reshape(len(column), -1)[:, 0].tolist()
    return [None if missing else value for value, missing in zip(column.tolist(), undefined, strict=True)]


def _overlap(all_stats: list[TokenizerStats]) -> list[Overlap]:
    """For each pair of tokenizers, the ordinary tokens that spell the same bytes."""
    if len(all_stats) < 2:
        return []
    spellings = {stats.name: _spellings(stats) for stats in all_stats}
    pairs = []
    for (a, of_a), (b, of_b) in combinations(spellings.items(), 2):
        shared = len(of_a & of_b)
        jaccard = shared / max(1, len(of_a) + len(of_b) - shared)
        pairs.append(Overlap(a=a, b=b, shared_tokens=shared, jaccard=jaccard))
    return pairs


def _unused_tokens(stats: TokenizerStats) -> dict[str, list[str]]:
    """Examples of dead and barely seen tokens, spread evenly over the ids."""
    vocabulary, counts = stats.tokenizer.vocabulary, stats.counts

    def examples(chosen: Array) -> list[str]:
        ids = np.flatnonzero(chosen & vocabulary.ordinary)
        ids = ids[np.linspace(0, len(ids) - 1, min(len(ids), _EXAMPLES)).astype(np.int64)]
        shown = map(stats.tokenizer.alphabet.shown, vocabulary.tokens.take(ids).to_bytes())
        return [redact(token.decode(errors="backslashreplace")) for token in shown]

    return {
        "dead_examples": examples(counts == 0),
        "barely_seen_examples": examples((counts > 0) & (counts < BARELY_SEEN)),
    }


def _spellings(stats: TokenizerStats) -> set[bytes]:
    vocabulary = stats.tokenizer.vocabulary
    return set(compress(vocabulary.tokens.to_bytes(), vocabulary.ordinary.tolist()))
