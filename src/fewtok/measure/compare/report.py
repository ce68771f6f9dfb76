"""The HTML report of `compare`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from fewtok.measure.bootstrap import RESAMPLES
from fewtok.measure.compare.metrics import COMPRESSION, FAIRNESS, FIDELITY, LENGTH, VOCABULARY
from fewtok.measure.compare.result import ComparisonData, finding, remarks
from fewtok.measure.metric import MAX_UNKNOWN_PERCENT, Metric, Record
from fewtok.measure.report import (
    FEWER_TOKENS,
    Axis,
    Bar,
    Bars,
    Block,
    Cell,
    Choice,
    Column,
    Cut,
    Dots,
    Glossary,
    Lines,
    Page,
    Passage,
    Piece,
    Row,
    Section,
    Series,
    Table,
    TokenList,
    passages_section,
)
from fewtok.runtime.messages import amount, counted

_MAX_DOTTED = 30  # groups; more are drawn as ranked lines
_MAX_CELLS = 40_000  # over all metrics, to keep the file small enough to send
_HOTTEST_COST = 12


class Legend:
    """One label and one colour for each tokenizer, throughout the page."""

    def __init__(self, result: ComparisonData) -> None:
        self.rows, self._labels = result.measured, result.labels
        self._colours = {row["name"]: number for number, row in enumerate(self.rows)}

    def label(self, row: Record) -> str:
        return self._labels[row["name"]]

    def flagged(self, row: Record) -> str:
        return self.label(row) + " (lossy)" * (not row["lossless"])

    def colour(self, row: Record) -> int:
        return self._colours[row["name"]]

    def cell(self, row: Record) -> Cell:
        return Cell(self.flagged(row), colour=self.colour(row))

    def columns(self) -> list[Column]:
        return [Column(self.flagged(row), row["library"], self.colour(row)) for row in self.rows]

    def table(self, metrics: Sequence[Metric], title: str = "", note: str = "") -> Table:
        """A row per tokenizer and a column per metric."""
        columns = [Column("Tokenizer", numeric=False), *(Column(m.label, m.meaning) for m in metrics)]
        cells = [
            [self.cell(row) for row in self.rows],
            *(self.cells(metric, self.rows) for metric in metrics),
        ]
        return Table(columns, list(zip(*cells, strict=True)), title, note)

    def cells(self, metric: Metric, records: Sequence[Record]) -> list[Cell]:
        """One metric of every tokenizer. A lossy one is never marked best, and nor is a tie of all."""
        values = [record.get(metric.key) for record in records]
        eligible = [
            row["lossless"] and value is not None for row, value in zip(self.rows, values, strict=True)
        ]
        rivals = {
            value for value, counts in zip(values, eligible, strict=True) if counts and value is not None
        }
        best = (min if metric.better == "low" else max)(rivals) if metric.better and len(rivals) > 1 else None
        cells = []
        for record, value, counts in zip(records, values, eligible, strict=True):
            low, high = record.get(f"{metric.key}_interval") or (None, None)
            note = f"{metric.format(low)} to {metric.format(high)}" if low != high else ""
            cells.append(Cell(metric.format(value), value, note, best=counts and value == best))
        return cells


def comparison_page(result: ComparisonData) -> Page:
    legend, corpus, is_text = Legend(result), result.corpus, result.unit == "byte"
    sections = [
        _overall(result, legend),
        _groups(result, legend) if result.groups else None,
        _passages(result, legend) if result.passages else None,
        _vocabularies(result, legend),
        _details(result, legend),
    ]
    facts = [
        ("Documents", f"{corpus['documents']:,}"),
        ("Text" if is_text else "Data", amount(corpus["bytes"], result.unit)),
    ]
    facts += [(f"Groups by {result.by}", f"{len(result.groups):,}")] if result.groups else []
    facts += [("Tokenizers", str(len(legend.rows))), ("Baseline", legend.label(result[result.baseline]))]
    sampled = "Round trips and word costs" if is_text else "Round trips"
    footnote = (
        f"Each tokenizer was run by its own library, with no special tokens added. Intervals are 95%, from "
        f"{RESAMPLES:,} resamples of the documents (seed {result.seed}). {sampled} are "
        f"measured on {corpus['sampled_passages']:,} random passages. {FEWER_TOKENS}"
    )
    return Page(
        "Tokenizer comparison", finding(result), [*filter(None, sections)], remarks(result), facts, footnote
    )


def _overall(result: ComparisonData, legend: Legend) -> Section:
    plots = [
        _bars(legend, result.metrics["tokens"], "Tokens for the whole corpus", "fewer is better"),
        _bars(
            legend,
            result.metrics["context_bytes"],
            f"{result.unit.title()}s in a context of {result.context:,} tokens",
            "more is better",
        ),
    ]
    text = (
        "Bold marks the best lossless tokenizer, and small print the 95% interval. Click a heading to sort."
    )
    lossy = " Hatched bars are lossy tokenizers." * any(not row["lossless"] for row in legend.rows)
    return Section("Compression", text + lossy, [Row(plots), legend.table(result.topics[COMPRESSION])])


def _bars(legend: Legend, metric: Metric, title: str, note: str) -> Bars:
    rows = [row for row in legend.rows if row[metric.key] is not None]
    rows.sort(key=lambda row: row["tokens"])
    bars = [
        Bar(
            legend.flagged(row),
            row[metric.key],
            metric.format(row[metric.key]),
            legend.colour(row),
            hatched=not row["lossless"],
        )
        for row in rows
    ]
    return Bars(title, bars, note)


def _passages(result: ComparisonData, legend: Legend) -> Section:
    passages = []
    for passage in result.passages:
        place = f"{passage['source']}, line {passage['line']:,}"
        cuts = [
            Cut(
                legend.flagged(row),
                [Piece(**piece) for piece in passage["cuts"][row["name"]]],
                legend.colour(row),
            )
            for row in legend.rows
        ]
        group = passage["group"] or ""
        passages.append((group or place, Passage(group, cuts, place)))
    lossy = "A lossy tokenizer shows what it kept." * any(not row["lossless"] for row in legend.rows)
    return passages_section("Side by side", passages, note=lossy)


def _vocabularies(result: ComparisonData, legend: Legend) -> Section:
    blocks: list[Block] = [legend.table(result.topics[VOCABULARY])]
    if result.overlap:
        blocks.append(_overlap(result, legend))
    dead = [
        TokenList(f"Never used by {legend.label(row)}", row["dead_examples"][:12], legend.colour(row))
        for row in legend.rows
        if row["dead_examples"]
    ]
    text = "This text would never train the embedding of a dead token. A small corpus leaves many."
    return Section("Vocabulary", text, [*blocks, Row(dead)])


def _overlap(result: ComparisonData, legend: Legend) -> Table:
    pairs = {frozenset((pair["a"], pair["b"])): pair for pair in result.overlap}

    def cell(a: str, b: str) -> Cell:
        if (pair := pairs.get(frozenset((a, b)))) is None:
            return Cell("–")
        return Cell(
            f"{pair['jaccard']:.1%}", pair["jaccard"], f"{pair['shared_tokens']:,}", heat=pair["jaccard"]
        )

    rows = [[legend.cell(a), *(cell(a["name"], b["name"]) for b in legend.rows)] for a in legend.rows]
    note = "tokens in both vocabularies, as a share of the tokens in either"
    return Table([Column("Tokenizer", numeric=False), *legend.columns()], rows, "Overlap", note)


def _details(result: ComparisonData, legend: Legend) -> Section:
    notes = {
        LENGTH: f"in tokens per document; the context is {result.context:,} tokens",
        FIDELITY: f"speed with {counted(result.threads, 'thread')}",
    }
    shown = {COMPRESSION, VOCABULARY, *([FAIRNESS] if result.reference else [])}
    blocks: list[Block] = [
        legend.table(metrics, name, notes.get(name, ""))
        for name, metrics in result.topics.items()
        if name not in shown
    ]
    lossy = [row for row in legend.rows if row["loss"]]
    if lossy and result.passages:
        columns = [Column(label, numeric=False) for label in ("Tokenizer", "Text", "Decoded")]
        rows = [[legend.cell(row), Cell(row["loss"]["text"]), Cell(row["loss"]["decoded"])] for row in lossy]
        blocks.append(Table(columns, rows, "What is lost", "the first difference that was found"))
    blocks.append(
        Glossary("Definitions", {metric.label: f"{metric.meaning}." for metric in result.metrics.values()})
    )
    return Section("Details", "", blocks)


def _groups(result: ComparisonData, legend: Legend) -> Section:
    known = result.metrics
    lead = known["cost" if result.reference else "bytes_per_token"]
    first = result.groups[0]["tokenizers"][0]
    metrics = [lead, *(metric for metric in known.values() if metric.key in first and metric is not lead)]
    metrics = metrics[: max(1, _MAX_CELLS // (len(result.groups) * len(legend.rows)))]
    tables = Choice("Show", {metric.label: _group_table(result, legend, metric) for metric in metrics})
    if not result.reference:
        plot = _group_plot(result, legend, lead, Axis(lead.label, format="{:.3g}".format), "more is better")
        return Section(f"By {result.by}", "", [plot, tables])
    reference = result.reference
    axis = Axis(f"Tokens against {reference}", log=True, format="{:.3g}×".format, include=[1])
    plot = _group_plot(result, legend, lead, axis, "lower and flatter is fairer")
    text = f"The groups are translations of one another. A cost of 2× is twice the tokens of {reference}."
    return Section("Fairness", text, [plot, legend.table(result.topics.get(FAIRNESS, ())), tables])


def _group_plot(result: ComparisonData, legend: Legend, metric: Metric, axis: Axis, note: str) -> Block:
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


def _group_table(result: ComparisonData, legend: Legend, metric: Metric) -> Table:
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
    return f"⚠ {unknown:.0f}% unknown" if unknown > MAX_UNKNOWN_PERCENT else cell.note
