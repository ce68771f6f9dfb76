"""The results as Markdown tables. What has not been run is shown as a dash."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import mean

from benchmarks.markdown_table import markdown
from fewtok.certificate import gap_percent
from fewtok.counts import Counts

from .results import Result, Results
from .samples import THIRDS

LABELS = {
    "bpe": "BPE",
    "unigram": "Unigram",
    "greedtok": "GreedTok",
    "det": "`det`",
    "bias": "`bias`",
    "int": "`int`",
    "default": "fewtok",
}
_MISSING = "–"

Row = list[str]
Cell = Callable[[Result, int], str]  # from a method's result and its size


def tables(
    results: Results, samples: Mapping[str, Counts], sizes: Sequence[int], stability_sizes: Sequence[int]
) -> Iterator[tuple[str, str]]:
    """The title and text of each table."""
    held_out_bytes = samples["held-out"].stats.bytes
    bounds = {size: _best_bound(results, size) for size in sizes}

    def row(label: str, method: str, cell: Cell) -> Row:
        found = ((results.get("training", method, size), size) for size in sizes)
        return [label, *(cell(result, size) if result else _MISSING for result, size in found)]

    def by_method(cell: Cell, methods: Sequence[str] = tuple(LABELS)) -> list[Row]:
        return [row(LABELS[method], method, cell) for method in methods]

    def gap(key: str) -> Cell:
        return lambda r, size: f"{gap_percent(r[key], bounds[size]):.3f}" if bounds[size] else _MISSING

    def against_bpe(result: Result, size: int) -> str:
        bpe = results.get("training", "bpe", size)
        return f"{100 * (result['held_out_tokens'] / bpe['held_out_tokens'] - 1):+.2f}" if bpe else _MISSING

    bound_row = [
        "Lower bound, tokens",
        *(f"{bounds[size]:,}" if bounds[size] else _MISSING for size in sizes),
    ]
    others = list(LABELS)[1:]
    parts = {
        "Training tokens above the bound, %": [bound_row, *by_method(gap("tokens"))],
        "The same with fewest-token segmentation, %": by_method(gap("fewest_tokens"), list(LABELS)[:3]),
        "The relaxation": [
            row("Passes", "det", lambda r, _: f"{r['passes']:,}"),
            row("Bound's rise in the second half, %", "det", _late_rise),
            row("Integral variables halfway, %", "det", lambda r, _: f"{100 * r['halfway_whole_share']:.1f}"),
            row("Integral variables, %", "det", lambda r, _: f"{100 * r['whole_share']:.1f}"),
            row("Ids that `int` fills, %", "int", lambda r, size: f"{100 * r['ids'] / size:.1f}"),
            row("Ids that Unigram fills, %", "unigram", lambda r, size: f"{100 * r['ids'] / size:.1f}"),
            row("Passes of fewtok", "default", lambda r, _: f"{r['passes']:,}"),
        ],
        "Held-out tokens against BPE, %": [
            row("BPE, bytes per token", "bpe", lambda r, _: f"{held_out_bytes / r['held_out_tokens']:.3f}"),
            *by_method(against_bpe, others),
        ],
        "Held-out utilisation, %": by_method(lambda r, _: f"{100 * r['held_out_ids'] / r['ids']:.1f}"),
        "Held-out Rényi efficiency": by_method(lambda r, _: f"{r['renyi_efficiency']:.4f}"),
    }
    for title, rows in parts.items():
        yield title, _markdown(sizes, rows)
    stability = [
        [label, *(_overlap(results, method, size) for size in stability_sizes)]
        for method, label in LABELS.items()
    ]
    yield "Overlap of vocabularies from disjoint thirds, %", _markdown(stability_sizes, stability)


def _best_bound(results: Results, size: int) -> int:
    found = (results.get("training", method, size) for method in ("det", "default"))
    return max((result["lower_bound"] for result in found if result), default=0)


def _late_rise(result: Result, _: int) -> str:
    return f"{abs(100 * (result['lower_bound'] / result['halfway_bound'] - 1)):.4f}"


def _overlap(results: Results, method: str, size: int) -> str:
    """The Jaccard index of the learned tokens, averaged over the pairs of thirds."""
    found = [results.get(third, method, size) for third in THIRDS]
    vocabularies = [set(result["vocabulary"]) for result in found if result]
    if len(vocabularies) < len(THIRDS):
        return _MISSING
    return f"{100 * mean(len(a & b) / len(a | b) for a, b in combinations(vocabularies, 2)):.1f}"


def _markdown(sizes: Sequence[int], rows: list[Row]) -> str:
    head = ["", *(f"{size // 1024}k" if size % 1024 == 0 else f"{size:,}" for size in sizes)]
    return markdown(head, rows)
