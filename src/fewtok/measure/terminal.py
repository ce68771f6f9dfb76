"""A comparison as tables for a terminal."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fewtok.measure.catalogue import GROUP_METRICS, MANY_UNKNOWN, METRICS, TOPICS, Metric
from fewtok.measure.finding import amount, finding, remarks
from fewtok.measure.result import Comparison
from fewtok.runtime.display import printable
from fewtok.runtime.errors import InputError

_UNWRAPPED = 10_000  # a file or a pipe has no width to fit


def check_group_metrics(keys: Iterable[str], by: str | None) -> None:
    for key in keys:
        if by is None:
            raise InputError(
                "--metric picks what is printed for each group. Give --by too, such as --by lang."
            )
        if key not in GROUP_METRICS:
            raise InputError(f"--metric {key} is unknown. Give one of: {', '.join(GROUP_METRICS)}.")


def print_comparison(result: Comparison, group_metrics: Iterable[str] = ()) -> None:
    """The finding comes last, where a terminal leaves it in view."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED
    console.print(_overall(result))
    if result.groups:
        usual = ["cost"] if result.reference else ["bytes_per_token", "tokens_per_line"]
        for key in group_metrics or usual:
            console.print()
            console.print(_by_group(result, METRICS[key]))
    console.print()
    console.print(Text(printable(finding(result)), "bold"))
    for remark in remarks(result):
        console.print(Text(printable(remark)))


def _table(corner: str, result: Comparison) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(Text(printable(corner)), overflow="fold")
    labels = result.labels
    for row in result.measured:
        label = printable(labels[row["name"]]) + ("" if row["lossless"] else "\n(lossy)")
        table.add_column(Text(label), justify="right", overflow="fold")
    return table


def _overall(result: Comparison) -> Table:
    documents = result.corpus["documents"]
    corner = f"{documents:,} document{'s' * (documents > 1)}, {amount(result.corpus['bytes'])}"
    table, rows = _table(corner, result), result.measured
    for topic, metrics in TOPICS.items():
        shown = [metric for metric in metrics if any(metric.key in row for row in rows)]
        if shown:
            context = f" (context {result.context:,})" if topic == "Sequence length" else ""
            table.add_row(Text(topic + context, "bold"))
        for metric in shown:
            table.add_row(f"  {metric.label}", *(metric.format(row.get(metric.key)) for row in rows))
    if result.overlap:
        jaccard = {pair["b"]: pair["jaccard"] for pair in result.overlap if pair["a"] == result.baseline}
        table.add_row(
            Text("Overlap with baseline", "bold"), *(f"{jaccard.get(r['name'], 1):.1%}" for r in rows)
        )
    return table


def _by_group(result: Comparison, metric: Metric) -> Table:
    against = f" against {result.reference}" if metric.key == "cost" and result.reference else ""
    table, labels = _table(f"{metric.label}{against}, by {result.by}", result), result.group_labels
    for group in result.ranked_groups(metric.key):
        cells = [
            "* " * ((row["unknown_percent"] or 0) > MANY_UNKNOWN) + metric.format(row.get(metric.key))
            for row in group["tokenizers"]
        ]
        if any("*" in cell for cell in cells):
            table.caption = Text(f"* over {MANY_UNKNOWN:g}% unknown tokens: text was dropped", justify="left")
        table.add_row(Text(printable(labels[group["name"]])), *cells)
    return table
