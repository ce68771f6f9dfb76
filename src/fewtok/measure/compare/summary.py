"""From the sums of a finished pass to the plain data of a `Comparison`."""

import time
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from fewtok.corpus import ReadStats
from fewtok.measure.bootstrap import interval, ratio
from fewtok.measure.compare import fairness, metrics, vocabularies
from fewtok.measure.compare.batches import Grouping
from fewtok.measure.compare.catalogue import METRICS
from fewtok.measure.compare.metrics import Columns, CorpusSums
from fewtok.measure.compare.probes import excerpt
from fewtok.measure.compare.result import Comparison
from fewtok.measure.compare.sample import Passage
from fewtok.measure.compare.tally import Tally
from fewtok.measure.compare.text_tally import TextTally
from fewtok.measure.inspection import shown_tokens
from fewtok.measure.metric import Record
from fewtok.redaction.quotes import Labels, redact
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.alphabet import Alphabet

_WORTH_SHOWING = 60  # characters


@dataclass(frozen=True)
class Pass:
    grouping: Grouping
    text: TextTally
    tallies: list[Tally]
    sample: list[list[Passage]]
    probed: dict[str, Columns]
    stats: ReadStats
    threads: int
    alphabet: Alphabet


def summarise(run: Pass, *, reference: str | None, passages: int, started: float) -> Comparison:
    corpus, label = CorpusSums(run.text, run.grouping.seed, run.alphabet.width), Labels()
    names, reference = [label(name) for name in run.grouping.names], reference and label(reference)
    working = [tally for tally in run.tallies if tally.error is None]
    alignment = fairness.align(names, reference, run.text.segments.rows(), corpus.documents[1:])
    rows = {tally.name: _rows(tally, working[0], run, corpus, alignment) for tally in working}
    sizes = _records(corpus.totals | {"sampled_passages": np.array([len(row) for row in run.sample])})
    groups = [
        {"name": name, **sizes[1 + g]}
        | ({"aligned_documents": int(alignment.documents[g])} if alignment else {})
        | {"tokenizers": [{"name": tally.name, **rows[tally.name][1 + g]} for tally in working]}
        for g, name in sorted(enumerate(names), key=lambda pair: pair[1])
    ]
    return Comparison(
        corpus=sizes[0] | {key: value for key, value in run.stats.to_json().items() if key not in sizes[0]},
        tokenizers=[_overall(tally, rows.get(tally.name), sizes[0]["bytes"]) for tally in run.tallies],
        groups=groups,
        by=run.grouping.by,
        baseline=working[0].name,
        reference=names[alignment.reference] if alignment else None,
        differences=_differences(working, corpus),
        overlap=vocabularies.overlap(working),
        passages=[
            _shown(passage, names, working, run.alphabet) for passage in _pick(run.sample, names, passages)
        ],
        context=working[0].context,
        seed=run.grouping.seed,
        threads=run.threads,
        seconds=time.perf_counter() - started,
        unit=run.alphabet.unit,
    )


def _rows(
    tally: Tally, baseline: Tally, run: Pass, corpus: CorpusSums, alignment: fairness.Alignment | None
) -> list[Record]:
    columns = metrics.measure(tally, baseline, corpus) | run.probed[tally.name]
    if not run.alphabet.is_bytes:
        columns = {k: v for k, v in columns.items() if not METRICS[k.removesuffix("_interval")].text_only}
    rows = _records(columns)
    if alignment:
        cost, ends, summary = fairness.costs(tally.tokens.rows(), alignment, corpus.resampler)
        for row, more in zip(rows[1:], _records({"cost": cost, "cost_interval": ends}), strict=True):
            row |= more
        rows[0] |= {key: _plain(np.asarray(value)[None])[0] for key, value in summary.items()}
    return rows


def _overall(tally: Tally, rows: list[Record] | None, size: int) -> Record:
    tokenizer = tally.tokenizer
    head = {"name": tally.name, "library": tokenizer.library, "vocab_size": tokenizer.vocabulary.size}
    if rows is None:
        return head | {"error": tally.error, "tokens": None, "bytes_per_token": None, "lossless": None}
    return {
        **head,
        "error": None,
        "lossless": tally.loss is None,
        **rows[0],
        "encode_seconds": tally.seconds,
        "encode_cpu_seconds": tally.cpu_seconds,
        "megabytes_per_second": size / 1e6 / tally.seconds,
        "loss": tally.loss,
        **vocabularies.unused(tally),
    }


def _differences(tallies: list[Tally], corpus: CorpusSums) -> list[Record]:
    """How many percent more tokens `a` needs than `b`, for every ordered pair."""
    sums = {tally.name: tally.tokens.with_total()[:1] for tally in tallies}
    resampled = {name: corpus.resampler.totals(tokens) for name, tokens in sums.items()}
    differences = []
    for a, b in permutations(sums, 2):
        percent = 100 * (ratio(sums[a].sum(axis=1), sums[b].sum(axis=1)) - 1)
        ends = interval(100 * (ratio(resampled[a], resampled[b]) - 1), corpus.resampler.enough[:1])
        differences.append({"a": a, "b": b, "percent": _plain(percent)[0], "interval": _plain(ends)[0]})
    return differences


def _pick(sample: list[list[Passage]], names: list[str], count: int) -> list[Passage]:
    """Passages from as many different groups as there are, and long ones before scraps."""

    def order(passage: Passage) -> tuple[bool, int]:
        return len(passage.text.strip()) < _WORTH_SHOWING, passage.key

    firsts = sorted((min(row, key=order) for row in sample[1:]), key=order) if names else []
    return list(dict.fromkeys(firsts + sorted(sample[0], key=order)))[:count]


def _shown(passage: Passage, names: list[str], tallies: list[Tally], alphabet: Alphabet) -> Record:
    text = excerpt(passage, alphabet)
    return {
        "source": redact(passage.source),
        "line": passage.line,
        "group": names[passage.group] if names else None,
        "text": text,
        "cuts": {tally.name: shown_tokens(tally.tokenizer, text) for tally in tallies},
    }


def _records(columns: Columns) -> list[Record]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*map(_plain, columns.values()), strict=True)]


def _plain(column: Array) -> list[Any]:
    """Python numbers or intervals, with None for what is not defined."""
    undefined = np.isnan(column).reshape(len(column), -1)[:, 0].tolist()
    return [None if missing else value for value, missing in zip(column.tolist(), undefined, strict=True)]
