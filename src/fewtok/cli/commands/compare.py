"""`fewtok compare`: any number of tokenizers on any corpus."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_folded, print_json, written
from fewtok.measure.metric import MAX_UNKNOWN_PERCENT, Metric, Record
from fewtok.measure.options import GROUPS, CompareOptions
from fewtok.options import Flag
from fewtok.runtime import progress
from fewtok.runtime.messages import amount, counted
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.measure.compare.aggregate import Comparison

_Metrics = Annotated[
    Sequence[str], Flag("KEY", "A metric to print for each group, such as fertility.", GROUPS, repeats=True)
]


@flags_of(CompareOptions)
def compare(metric: _Metrics = (), json: Json = False, **keywords: Any) -> None:
    """Measure tokenizers on a corpus: compression, fairness, fidelity and speed, overall and by any field.

    Example: fewtok compare corpus.jsonl -t openai-community/gpt2 -t my-tokenizer --report report.html
    """
    from fewtok.measure.compare.metrics import check_group_metrics

    check_group_metrics(metric, keywords.get("by"))
    with progress.shown():
        result = fewtok.compare(**keywords)
        if path := keywords.get("csv"):
            progress.note(f"Wrote {path_or_url(path)}")
    if json:
        print_json(result.to_json() | written(report=keywords.get("report")))
    else:
        print_comparison(result, metric)


def print_comparison(result: "Comparison", group_metrics: Sequence[str] = ()) -> None:
    """The finding comes last, where a terminal leaves it in view."""
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.measure.compare.result import finding, remarks

    labels, metrics = result.labels, result.metrics
    names = [labels[row["name"]] + " (lossy)" * (not row["lossless"]) for row in result.measured]
    title = (
        f"{counted(result.corpus['documents'], 'document')}, {amount(result.corpus['bytes'], result.unit)}"
    )
    print_table([title, *names], _overall(result))
    usual = ["cost"] if result.reference else ["bytes_per_token", "tokens_per_line"]
    for key in [key for key in group_metrics or usual if key in metrics and result.groups]:
        against = f" against {result.reference}" if key == "cost" and result.reference else ""
        lines = _by_group(result, metrics[key])
        print_table([f"{metrics[key].label}{against}, by {result.by}", *names], lines)
        if any("*" in cell for _, *cells in lines for cell in cells):
            print_folded(f"* Over {MAX_UNKNOWN_PERCENT:g}% unknown tokens: text was dropped.")
            print()
    print_finding(finding(result), remarks(result))


def _overall(result: "Comparison") -> list[list[str]]:
    rows, lines = result.measured, []
    for topic, metrics in result.topics.items():
        lines.append([topic])
        for metric in metrics:
            label = metric.label.replace("per context", f"per {result.context:,} tokens")
            lines.append([f"  {label}", *map(metric.text, rows)])
    if result.overlap:
        jaccard = {pair["b"]: pair["jaccard"] for pair in result.overlap if pair["a"] == result.baseline}
        lines.append(["Overlap with baseline", *(f"{jaccard.get(row['name'], 1):.1%}" for row in rows)])
    return lines


def _by_group(result: "Comparison", metric: Metric) -> list[list[str]]:
    def cell(row: Record) -> str:
        return "*" * ((row["unknown_percent"] or 0) > MAX_UNKNOWN_PERCENT) + metric.text(row)

    return [[group["name"], *map(cell, group["tokenizers"])] for group in result.ranked_groups(metric.key)]
