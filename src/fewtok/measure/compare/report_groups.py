"""The part of a comparison's report that goes group by group."""

import math
from dataclasses import replace

from fewtok.measure.compare.catalogue import FAIRNESS, MANY_UNKNOWN
from fewtok.measure.compare.legend import Legend
from fewtok.measure.compare.result import Comparison
from fewtok.measure.metric import Metric, Record
from fewtok.measure.report.blocks import Block, Cell, Choice, Column, Table
from fewtok.measure.report.page import Section
from fewtok.measure.report.plots import Axis, Dots, Lines, Series

_MAX_DOTTED = 30  # groups; more are drawn as ranked lines
_MAX_CELLS = 40_000  # over all metrics, to keep the file small enough to send
_HOTTEST_COST = 12


def group_section(result: Comparison, legend: Legend) -> Section:
    known = result.metrics
    lead = known["cost" if result.reference else "bytes_per_token"]
    first = result.groups[0]["tokenizers"][0]
    metrics = [lead, *(metric for metric in known.values() if metric.key in first and metric is not lead)]
    metrics = metrics[: max(1, _MAX_CELLS // (len(result.groups) * len(legend.rows)))]
    tables = Choice("Show", {metric.label: _table(result, legend, metric) for metric in metrics})
    if not result.reference:
        plot = _plot(result, legend, lead, Axis(lead.label, format="{:.3g}".format), "more is better")
        return Section(f"By {result.by}", "", [plot, tables])
    reference = result.reference
    axis = Axis(f"Tokens against {reference}", log=True, format="{:.3g}×".format, include=[1])
    plot = _plot(result, legend, lead, axis, "lower and flatter is fairer")
    text = f"The groups are translations of one another. A cost of 2× is twice the tokens of {reference}."
    return Section("Fairness", text, [plot, legend.table(result.topics.get(FAIRNESS, ())), tables])


def _plot(result: Comparison, legend: Legend, metric: Metric, axis: Axis, note: str) -> Block:
    count = len(result.groups)
    title, dotted = f"{metric.label} by {result.by}", count <= _MAX_DOTTED
    series = []
    for number, row in enumerate(legend.rows):
        groups = result.ranked_groups(metric.key, 0 if dotted else number)
        values = [group["tokenizers"][number][metric.key] for group in groups]
        names = [group["name"] for group in groups]
        series.append(
            Series(legend.flagged(row), values, range(1, count + 1), names, number, not row["lossless"])
        )
    if dotted:
        return Dots(title, series[0].names, series, axis, note)
    ticks = sorted({1, *(round(count * quarter / 4) for quarter in range(1, 5))})
    across = Axis("Groups, from cheapest to dearest for each tokenizer", ticks=ticks)
    return Lines(title, series, across, axis, note)


def _table(result: Comparison, legend: Legend, metric: Metric) -> Table:
    rows = []
    for group in result.ranked_groups(metric.key):
        cells = legend.cells(metric, group["tokenizers"])
        values = [cell.value for cell in cells if cell.value is not None]
        marked = (
            replace(cell, heat=_heat(metric, cell.value, values), note=_note(cell, record))
            for cell, record in zip(cells, group["tokenizers"], strict=True)
        )
        rows.append([Cell(group["name"]), *marked, Cell(f"{group['documents']:,}", group["documents"])])
    columns = [Column(result.by or "", numeric=False), *legend.columns(), Column("Documents")]
    return Table(columns, rows, note=f"{metric.meaning}." + " Warmer is worse." * bool(metric.better))


def _heat(metric: Metric, value: float | None, row: list[float]) -> float:
    """Costs share one scale. Other metrics need not be comparable between groups, so each row has its own."""
    if value is None or metric.better is None:
        return 0
    if metric.key == "cost":
        return min(1, math.log(max(value, 1), _HOTTEST_COST))
    origin = 100 if metric.key == "vs_baseline_percent" else 0
    best = min(row) if metric.better == "low" else max(row)
    return abs(value - best) / (origin + max(value, best) or 1)


def _note(cell: Cell, record: Record) -> str:
    unknown = record["unknown_percent"] or 0
    return f"⚠ {unknown:.0f}% unknown" if unknown > MANY_UNKNOWN else cell.note
