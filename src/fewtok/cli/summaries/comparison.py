"""A comparison as tables for a terminal."""

from collections.abc import Iterable

from fewtok.cli.output import print_folded
from fewtok.cli.tables import print_finding, print_table
from fewtok.measure.compare.catalogue import MANY_UNKNOWN
from fewtok.measure.compare.result import Comparison
from fewtok.measure.compare.wording import finding, remarks
from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import amount, counted


def print_comparison(result: Comparison, group_metrics: Iterable[str] = ()) -> None:
    """The finding comes last, where a terminal leaves it in view."""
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
            print_folded(f"* Over {MANY_UNKNOWN:g}% unknown tokens: text was dropped.")
            print()
    print_finding(finding(result), remarks(result))


def _overall(result: Comparison) -> list[list[str]]:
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


def _by_group(result: Comparison, metric: Metric) -> list[list[str]]:
    def cell(row: Record) -> str:
        return "*" * ((row["unknown_percent"] or 0) > MANY_UNKNOWN) + metric.text(row)

    return [[group["name"], *map(cell, group["tokenizers"])] for group in result.ranked_groups(metric.key)]
