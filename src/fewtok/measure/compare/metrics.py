"""From a tokenizer's sums to its metrics. Every array has row 0 for the corpus and row 1 + g for group g."""

import numpy as np

from fewtok.measure.bootstrap import Resampler, interval, ratio
from fewtok.measure.compare.id_scan import CUT_CODES, LONGEST_NUMBER
from fewtok.measure.compare.tally import LENGTH_BINS, Tally
from fewtok.measure.compare.text_tally import TextTally
from fewtok.runtime.arrays import Array

RENYI_ORDER = 2.5
BARELY_SEEN = 10

Columns = dict[str, Array]


class CorpusSums:
    """The sizes of the text, as they are and as resampled. `bytes` counts symbols of `width` bytes."""

    def __init__(self, text: TextTally, seed: int, width: int = 1) -> None:
        buckets = {name: table.with_total() for name, table in text.sizes.items()}
        buckets["bytes"] = buckets["bytes"] // width
        self.documents = buckets["documents"]
        self.resampler = Resampler(self.documents, seed)
        self.totals = {name: sums.sum(axis=1) for name, sums in buckets.items()}
        self.resampled = {name: self.resampler.totals(sums) for name, sums in buckets.items()}


def measure(tally: Tally, baseline: Tally, corpus: CorpusSums) -> Columns:
    """By the keys of catalogue.py. `KEY_interval` holds the two ends of a metric's interval."""
    return (
        compression(tally, baseline, corpus)
        | sequences(tally, corpus)
        | distribution(tally)
        | spending(tally, corpus)
        | numbers(tally)
    )


def compression(tally: Tally, baseline: Tally, corpus: CorpusSums) -> Columns:
    """The ratios of text to tokens, each with its interval."""
    own, base = tally.tokens.with_total(), baseline.tokens.with_total()
    resampler = corpus.resampler
    columns = {"tokens": own.sum(axis=1)}
    values = _ratios(own.sum(axis=1), base.sum(axis=1), corpus.totals)
    for key, resampled in _ratios(resampler.totals(own), resampler.totals(base), corpus.resampled).items():
        columns[key], columns[f"{key}_interval"] = values[key], interval(resampled, resampler.enough)
    return columns


def _ratios(tokens: Array, baseline: Array, sizes: Columns) -> Columns:
    return {
        "vs_baseline_percent": 100 * (ratio(tokens, baseline) - 1),
        "bytes_per_token": ratio(sizes["bytes"], tokens),
        "characters_per_token": ratio(sizes["characters"], tokens),
        "tokens_per_line": ratio(tokens, sizes["lines"]),
        "fertility": ratio(tokens, sizes["words"]),
    }


def sequences(tally: Tally, corpus: CorpusSums) -> Columns:
    tokens, documents = tally.tokens.with_total().sum(axis=1), corpus.totals["documents"]
    within = tally.lengths.with_total().cumsum(axis=1)

    def length_at(percent: int) -> Array:
        return LENGTH_BINS[(100 * within >= percent * documents[:, None]).argmax(axis=1)]

    return {
        "mean_length": tokens / documents,
        "median_length": length_at(50),
        "p90_length": length_at(90),
        "p99_length": length_at(99),
        "context_bytes": tally.context * ratio(corpus.totals["bytes"], tokens),
        "context_words": tally.context * ratio(corpus.totals["words"], tokens),
        "fit_context_percent": 100 * tally.fitting.with_total()[:, 0] / documents,
    }


def spending(tally: Tally, corpus: CorpusSums) -> Columns:
    tokens = tally.tokens.with_total().sum(axis=1)
    unknown, cut, indentation = 100 * tally.spent.with_total().T
    return {
        "unknown_percent": ratio(unknown, tokens),
        "cut_characters_percent": ratio(cut, corpus.totals["characters"]),
        "indentation_percent": ratio(indentation, tokens),
    }


def numbers(tally: Tally) -> Columns:
    cuts = tally.number_cuts.with_total()[:, 2:]  # one digit can be cut in only one way
    digits, tokens = np.array([(code.bit_length(), code.bit_count()) for code in range(2, CUT_CODES)]).T
    usual = sum(cuts[:, digits == length].max(axis=1) for length in range(2, LONGEST_NUMBER + 1))
    return {
        "numbers_cut_alike_percent": 100 * ratio(np.asarray(usual), cuts.sum(axis=1)),
        "digits_per_token": ratio(cuts @ digits, cuts @ tokens),
    }


def distribution(tally: Tally) -> Columns:
    """How evenly the vocabulary is used."""
    vocabulary = tally.tokenizer.vocabulary
    seen = np.flatnonzero(tally.counts)
    overall = (np.zeros_like(seen), seen, tally.counts[seen])
    groups, group_ids, group_counts = tally.group_counts.entries() if tally.group_counts else overall
    rows, ids, counts = map(np.concatenate, zip(overall, (groups + 1, group_ids, group_counts), strict=True))

    def per_row(values: Array | None = None) -> Array:
        return np.bincount(rows, values, minlength=len(tally.tokens.rows()) + 1)

    tokens, distinct, ordinary = per_row(counts), per_row(), vocabulary.ordinary[ids]
    shares = per_row((counts / tokens[rows]) ** RENYI_ORDER)
    entropy = np.log2(np.where(tokens > 0, shares, np.nan)) / (1 - RENYI_ORDER)
    return {
        "utilisation_percent": 100 * distinct / vocabulary.size,
        "type_token_ratio": ratio(distinct, tokens),
        "renyi_efficiency": ratio(entropy, np.log2(np.asarray(vocabulary.size))),
        "dead_tokens": (vocabulary.ordinary.sum() - per_row(ordinary)).astype(np.int64),
        "barely_seen_tokens": per_row(ordinary & (counts < BARELY_SEEN)).astype(np.int64),
    }
