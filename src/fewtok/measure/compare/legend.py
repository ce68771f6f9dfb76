"""The tokenizers of a comparison as a report shows them: one label and one colour each, everywhere."""

from collections.abc import Sequence

from fewtok.measure.compare.result import Comparison
from fewtok.measure.metric import Metric, Record
from fewtok.measure.report.blocks import Cell, Column, Table


class Legend:
    def __init__(self, result: Comparison) -> None:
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
