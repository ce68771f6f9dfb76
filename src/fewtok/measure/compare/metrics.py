"""The metrics of `compare`. One that `TOPICS` lists and `measure` computes shows in every output."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from fewtok.measure.bootstrap import Resampler, interval, ratio
from fewtok.measure.compare.kernels import CUT_CODES, MAX_DIGITS
from fewtok.measure.compare.stats import LENGTH_BINS, TextStats, TokenizerStats
from fewtok.measure.metric import Metric
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.validation import check_known

# The topics that have a section of their own in the report. Any other gets a table among its details.
COMPRESSION, FAIRNESS, VOCABULARY = "Compression", "Fairness", "Vocabulary use"
LENGTH, FIDELITY = "Sequence length", "Fidelity and speed"

_WHOLE, _TWO, _THREE, _PERCENT = "{:,.0f}", "{:,.2f}", "{:.3f}", "{:.1f}%"

# fmt: off
TOPICS: dict[str, tuple[Metric, ...]] = {
    COMPRESSION: (
        Metric("tokens", "Tokens", _WHOLE, "low", "Tokens in the text, with no special tokens added"),
        Metric("vs_baseline_percent", "Against baseline", "{:+.2f}%", "low", "Tokens against the baseline's"),
        Metric("bytes_per_token", "Bytes per token", _THREE, "high", "UTF-8 bytes over tokens"),
        Metric("characters_per_token", "Characters per token", _THREE, "high",
               "Code points over tokens", text_only=True),
        Metric("tokens_per_line", "Tokens per line", _TWO, "low",
               "Tokens over lines, blank ones included", text_only=True),
        Metric("fertility", "Fertility", _THREE, "low",
               "Tokens per word between spaces; meaningless for scripts without spaces", text_only=True),
        Metric("bigram_bits_per_byte", "Bigram bits per byte", _THREE, "low",
               "On sampled documents, under a bigram model of others; a guide to how well a small model "
               "learns, between vocabularies of one size", per_group=False),
    ),
    FAIRNESS: (
        Metric("cost", "Cost", "{:.2f}×", "low", "Tokens over the reference's, for the same content"),
        Metric("median_cost", "Median cost", "{:.2f}×", "low",
               "The cost of the middle language", per_group=False),
        Metric("highest_cost", "Highest cost", "{:.2f}×", "low",
               "The cost of the dearest language", per_group=False),
        Metric("gini", "Gini", _THREE, "low",
               "Inequality of the languages' costs; 0 when all are equal", per_group=False),
    ),
    LENGTH: (
        Metric("mean_length", "Mean length", _WHOLE, "low", "Tokens per document"),
        Metric("median_length", "Median length", _WHOLE, "low", "Tokens in the middle document"),
        Metric("p90_length", "90th percentile", _WHOLE, "low", "One document in ten is longer"),
        Metric("p99_length", "99th percentile", _WHOLE, "low", "One document in a hundred is longer"),
        Metric("context_bytes", "Bytes per context", _WHOLE, "high", "Text that fills one context window"),
        Metric("context_words", "Words per context", _WHOLE, "high",
               "Words that fill one context window", text_only=True),
        Metric("fit_context_percent", "Documents that fit", _PERCENT, "high",
               "Documents that fit whole in one context window"),
    ),
    VOCABULARY: (
        Metric("vocab_size", "Vocabulary", _WHOLE, None, "Ids, special tokens included", per_group=False),
        Metric("utilisation_percent", "Utilisation", _PERCENT, "high", "Ids that occur at least once"),
        Metric("type_token_ratio", "Type-token ratio", "{:.4f}", None, "Distinct ids over tokens"),
        Metric("renyi_efficiency", "Rényi efficiency", _THREE, "high",
               "Rényi entropy of order 2.5 over its maximum; 1 when all ids are equally frequent"),
        Metric("dead_tokens", "Dead tokens", _WHOLE, "low", "Ordinary tokens that never occur"),
        Metric("barely_seen_tokens", "Barely seen", _WHOLE, None, "Ordinary tokens that occur 1 to 9 times"),
    ),
    "Numbers, code and rare words": (
        Metric("numbers_cut_alike_percent", "Numbers cut alike", _PERCENT, "high",
               "Runs of 2 to 8 digits that are cut in the way most usual for their length", text_only=True),
        Metric("digits_per_token", "Digits per token", _TWO, None,
               "Digits over tokens, in those runs", text_only=True),
        Metric("indentation_percent", "Indentation", _PERCENT, "low",
               "Tokens that hold only white space and indent a line", text_only=True),
        Metric("tokens_per_common_word", "Tokens per common word", _TWO, "low",
               "Words that are more than one in 1,000 of the sample", text_only=True),
        Metric("tokens_per_middling_word", "Tokens per middling word", _TWO, "low",
               "Words between common and rare", text_only=True),
        Metric("tokens_per_rare_word", "Tokens per rare word", _TWO, "low",
               "Words seen once in the sample", text_only=True),
    ),
    FIDELITY: (
        Metric("round_trip_percent", "Round trips", _PERCENT, "high",
               "Sampled passages that decode to exactly the text"),
        Metric("unknown_percent", "Unknown tokens", "{:.2f}%", "low", "Tokens that stand for unknown text"),
        Metric("cut_characters_percent", "Characters cut", "{:.2f}%", "low",
               "Characters whose bytes lie in more than one token", text_only=True),
        Metric("megabytes_per_second", "Encoding, MB/s", "{:,.1f}", "high",
               "Speed of the tokenizer's own library in this run", per_group=False),
    ),
}
# fmt: on

METRICS = {metric.key: metric for topic in TOPICS.values() for metric in topic}
GROUP_METRICS = [key for key, metric in METRICS.items() if metric.per_group]

RENYI_ORDER = 2.5
BARELY_SEEN = 10  # uses; a token with fewer is barely seen

Columns = dict[str, Array]


def topics_in(unit: str) -> dict[str, tuple[Metric, ...]]:
    """`TOPICS` for a corpus of bytes, bases or symbols. A metric's key is the same in all."""
    if unit == "byte":
        return TOPICS
    units = f"{unit.title()}s"
    changes = {
        "bytes_per_token": (f"{units} per token", f"{units} over tokens"),
        "bigram_bits_per_byte": (f"Bigram bits per {unit}", METRICS["bigram_bits_per_byte"].meaning),
        "context_bytes": (f"{units} per context", f"{units} that fill one context window"),
        "megabytes_per_second": (f"Encoding, M{unit}/s", METRICS["megabytes_per_second"].meaning),
    }

    def in_unit(metric: Metric) -> Metric:
        label, meaning = changes.get(metric.key, (metric.label, metric.meaning))
        return replace(metric, label=label, meaning=meaning)

    kept = {topic: [m for m in metrics if not m.text_only] for topic, metrics in TOPICS.items()}
    return {topic: tuple(map(in_unit, metrics)) for topic, metrics in kept.items() if metrics}


def check_group_metrics(keys: Iterable[str], by: str | None) -> None:
    for key in keys:
        if by is None:
            raise InputError(
                "--metric picks what is printed for each group. Give --by too, such as --by lang."
            )
        check_known(key, GROUP_METRICS, "--metric")


class CorpusSums:
    """The corpus's sizes, and their bootstrap resamples. `bytes` counts symbols of `width` bytes."""

    def __init__(self, text: TextStats, seed: int, width: int = 1) -> None:
        buckets = {name: table.with_total() for name, table in text.sizes.items()}
        buckets["bytes"] = buckets["bytes"] // width
        self.documents = buckets["documents"]
        self.resampler = Resampler(self.documents, seed)
        self.totals = {name: sums.sum(axis=1) for name, sums in buckets.items()}
        self.resampled = {name: self.resampler.totals(sums) for name, sums in buckets.items()}


def measure(stats: TokenizerStats, baseline: TokenizerStats, corpus: CorpusSums) -> Columns:
    """A column for each key of `METRICS`. Row 0 is the corpus, and row 1 + g is group g.

    `KEY_interval` holds the two ends of a metric's interval.
    """
    return (
        compression(stats, baseline, corpus)
        | sequences(stats, corpus)
        | distribution(stats)
        | token_uses(stats, corpus)
        | numbers(stats)
    )


def compression(stats: TokenizerStats, baseline: TokenizerStats, corpus: CorpusSums) -> Columns:
    """The ratios of text to tokens, each with its interval."""
    own, base = stats.tokens.with_total(), baseline.tokens.with_total()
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


def sequences(stats: TokenizerStats, corpus: CorpusSums) -> Columns:
    tokens, documents = stats.tokens.with_total().sum(axis=1), corpus.totals["documents"]
    within = stats.lengths.with_total().cumsum(axis=1)

    def length_at(percent: int) -> Array:
        return LENGTH_BINS[(100 * within >= percent * documents[:, None]).argmax(axis=1)]

    return {
        "mean_length": tokens / documents,
        "median_length": length_at(50),
        "p90_length": length_at(90),
        "p99_length": length_at(99),
        "context_bytes": stats.context * ratio(corpus.totals["bytes"], tokens),
        "context_words": stats.context * ratio(corpus.totals["words"], tokens),
        "fit_context_percent": 100 * stats.fits_context.with_total()[:, 0] / documents,
    }


def token_uses(stats: TokenizerStats, corpus: CorpusSums) -> Columns:
    tokens = stats.tokens.with_total().sum(axis=1)
    unknown, cut, indentation = 100 * stats.uses.with_total().T
    return {
        "unknown_percent": ratio(unknown, tokens),
        "cut_characters_percent": ratio(cut, corpus.totals["characters"]),
        "indentation_percent": ratio(indentation, tokens),
    }


def numbers(stats: TokenizerStats) -> Columns:
    cuts = stats.number_cuts.with_total()[:, 2:]  # one digit can be cut in only one way
    digits, tokens = np.array([(code.bit_length(), code.bit_count()) for code in range(2, CUT_CODES)]).T
    usual = sum(cuts[:, digits == length].max(axis=1) for length in range(2, MAX_DIGITS + 1))
    return {
        "numbers_cut_alike_percent": 100 * ratio(np.asarray(usual), cuts.sum(axis=1)),
        "digits_per_token": ratio(cuts @ digits, cuts @ tokens),
    }


def distribution(stats: TokenizerStats) -> Columns:
    """How evenly the vocabulary is used."""
    vocabulary = stats.tokenizer.vocabulary
    seen = np.flatnonzero(stats.counts)
    overall = (np.zeros_like(seen), seen, stats.counts[seen])
    groups, group_ids, group_counts = stats.group_counts.entries() if stats.group_counts else overall
    rows, ids, counts = map(np.concatenate, zip(overall, (groups + 1, group_ids, group_counts), strict=True))

    def per_row(values: Array | None = None) -> Array:
        return np.bincount(rows, values, minlength=len(stats.tokens.rows()) + 1)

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
