"""The manual's picture: the test of one corpus and size, as curves against FLOPs and as final intervals."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from experiments.equal_compute.plan import against_baseline
from experiments.equal_compute.runs import BASELINE, Job
from experiments.equal_compute.vocabularies import SETTINGS
from experiments.intervals import interval

STYLES = {
    "default": ("the default", "#1f6feb"),
    "unconstrained": ("--unconstrained", "#8250df"),
    "portable": ("--portable", "#1a7f37"),
    "phrases": ("--phrases", "#bc4c00"),
}
INK, GREY = "#24292f", "#6e7781"


def draw(test: Mapping[Job, Any], corpus: str, size: int, path: Path) -> None:
    import matplotlib.pyplot as pyplot

    pyplot.rcParams |= {"svg.hashsalt": "choosing", "font.size": 9.5, "text.color": INK}
    cell = {
        job: line for job, line in test.items() if (job.corpus, job.size) == (corpus, size) and line["bits"]
    }
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(8.4, 3.3), layout="constrained")
    _curves(left, cell)
    _intervals(right, cell)
    for axes, title in (
        (left, "During training, on validation text"),
        (right, "At the end, with 95% intervals"),
    ):
        axes.set_title(title, loc="left", fontweight="bold", fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    job = next(iter(cell))
    note = f"Lower is better. {corpus.title()}, {size:,} ids, {job.depth} layers of width {job.width}."
    if pooled := [p for each, p in against_baseline(cell, "test").items() if each.setting not in SETTINGS]:
        note += f" The word-pooled model is off the scale, at {fmean(pooled):+.0f}%."
    figure.supxlabel(note, fontsize=8.5)
    figure.savefig(path, dpi=120, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def _curves(axes: Any, cell: Mapping[Job, Any]) -> None:
    for setting, (label, colour) in STYLES.items():
        pairs = [
            (line, cell.get(replace(job, setting=BASELINE)))
            for job, line in cell.items()
            if job.setting == setting
        ]
        ratios = np.mean([np.divide(line["curve"], base["curve"]) for line, base in pairs if base], axis=0)
        flops = pairs[0][0]["flops"] * np.arange(1, len(ratios) + 1) / len(ratios)
        axes.plot(flops / 1e12, 100 * (ratios - 1), marker=".", color=colour, label=label)
    axes.axhline(0, color=GREY, linewidth=1, label="BPE")
    axes.set(xlabel="Training TFLOPs", ylabel="Bits per byte against BPE, %")
    low, high = axes.get_ylim()
    axes.set_ylim(low, high + 0.4 * (high - low))  # room for the legend
    axes.legend(frameon=False, fontsize=8.5, ncols=2, loc="upper left")


def _intervals(axes: Any, cell: Mapping[Job, Any]) -> None:
    for part, label, shift, fill in (
        ("test", "held-out works", -0.14, None),
        ("unrelated", "unrelated", 0.14, "white"),
    ):
        percents = defaultdict(list)
        for job, percent in against_baseline(cell, part).items():
            percents[job.setting].append(percent)
        for row, (setting, (_, colour)) in enumerate(STYLES.items()):
            mean, half_width = interval(percents[setting])
            axes.errorbar(mean, row + shift, xerr=half_width, fmt="o", color=colour, mfc=fill)
        axes.plot([], [], "o", color=GREY, mfc=fill, label=label)
    axes.axvline(0, color=GREY, linewidth=1)
    axes.set_yticks(range(len(STYLES)), [label for label, _ in STYLES.values()])
    axes.invert_yaxis()
    axes.set_xlabel("Bits per byte against BPE, %")
    axes.legend(frameon=False, fontsize=8.5, loc="lower left")
