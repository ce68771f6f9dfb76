"""An evaluation as an HTML report: the verdicts, the learning curves, the tasks and the costs."""

import numpy as np

from fewtok.learn.evaluation.result import COSTS, SCORES, TASK_SCORES, EvaluationData
from fewtok.measure.metric import Metric
from fewtok.measure.report import Axis, Cell, Column, Lines, Page, Row, Section, Series, Table
from fewtok.runtime.messages import short_bytes


def evaluation_page(result: EvaluationData) -> Page:
    settings = result.settings
    sections = [
        Section(
            "Held-out text",
            "Lower is better. A seed gives every model the same core weights and the same order of text, "
            "so differences are taken seed by seed. One whose interval holds zero is a tie.",
            [_table(result, SCORES)],
        ),
        Section(
            "Learning curves",
            "The mean over seeds, on passages set aside from the training text. The learning rate falls to "
            "zero at each curve's end, so a point on the way is not what a shorter run would reach.",
            [Row([_curves(result, by_flops=False), _curves(result, by_flops=True)])],
        ),
    ]
    if result.measured(TASK_SCORES):
        text = "Means over seeds. Words and numbers are written greedily, after the same held-out bytes."
        sections.append(Section("Tasks", text, [_table(result, TASK_SCORES)]))
    sections.append(
        Section("Cost", f"Speeds are those of this run, on {result.device}.", [_table(result, COSTS)])
    )
    facts = [
        ("Budget", result.budget_name),
        ("Core", f"{settings['depth']} layers, {settings['width']} wide"),
        ("Context", f"{settings['context']:,} bytes"),
        ("Held out", short_bytes(result.test_bytes)),
        ("Seeds", str(settings["seeds"])),
    ]
    return Page("Evaluation", result.finding(), sections, result.remarks(), facts)


def _table(result: EvaluationData, metrics: tuple[Metric, ...]) -> Table:
    shown, labels = result.measured(metrics), result.labels
    columns = [Column("Model", numeric=False)]
    for metric in shown:
        hint = f"{result.cases[metric.key]:,} cases" if metric.key in result.cases else ""
        columns.append(Column(metric.label, hint, numeric=metric.key != "verdict"))
    lowest = min((model["bits_per_byte"] for model in result.models if model["lossless"]), default=None)
    rows = []
    for colour, model in enumerate(result.models):
        cells = [Cell(labels[model["name"]], colour=colour)]
        for metric in shown:
            value = metric.of(model)
            number = value[0] if isinstance(value, list) else None if isinstance(value, str) else value
            cells.append(
                Cell(metric.text(model), number, best=metric.key == "bits_per_byte" and value == lowest)
            )
        rows.append(cells)
    return Table(columns, rows)


def _curves(result: EvaluationData, *, by_flops: bool) -> Lines:
    series = []
    for colour, model in enumerate(result.models):
        sizes, bits = np.mean([run["curve"] for run in model["runs"]], axis=0).T
        at = sizes * model["flops_per_byte"] if by_flops else sizes
        series.append(Series(result.labels[model["name"]], bits.tolist(), at.tolist(), colour=colour))
    up = Axis("Validation bits per byte", format="{:.2f}".format)
    if by_flops:
        return Lines("By compute", series, Axis("Training FLOPs", log=True, format=_exponent), up)
    return Lines("By text", series, Axis("Bytes trained on", format=short_bytes, include=[0]), up)


def _exponent(value: float) -> str:
    digits, _, power = f"{value:.1e}".partition("e")
    return f"{float(digits):g}e{int(power)}"
