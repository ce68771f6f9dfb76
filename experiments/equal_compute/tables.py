"""The study's results as tables: percent more bits per byte than BPE, paired by seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.markdown_table import markdown
from experiments.equal_compute.plan import against_baseline
from experiments.equal_compute.runs import BASELINE, Job, read_results
from experiments.equal_compute.scores import cheap_scores
from experiments.intervals import interval


def with_interval(values: Sequence[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:+.2f}" if values else ""
    return "{:+.2f} ± {:.2f}".format(*interval(values))


def stage_table(results: Mapping[Job, Any], part: str) -> str:
    """A row for each setting, and a column for each corpus, vocabulary size and model."""
    cells = defaultdict(lambda: defaultdict(list))
    for job, percent in against_baseline(results, part).items():
        if job.setting != BASELINE:
            column = f"{job.corpus}, {job.size:,} ids, {job.depth}×{job.width}, {job.share:.0%} of the text"
            cells[job.setting][column].append(percent)
    columns = sorted({column for row in cells.values() for column in row})
    rows = [[setting, *(with_interval(row[column]) for column in columns)] for setting, row in cells.items()]
    return markdown(["Setting", *columns], rows)


def search_tables(search: Mapping[Job, Any], folder: Path) -> Iterator[str]:
    """For each corpus and size, the models beside the cheap scores, with Spearman's correlation."""
    cells = defaultdict(dict)
    for job, percent in sorted(against_baseline(search, "development").items(), key=lambda item: item[1]):
        cells[job.corpus, job.size][job.setting] = percent, cheap_scores(folder, job)
    for (corpus, size), cell in sorted(cells.items()):
        base = cell[BASELINE][1]
        rows = np.array(
            [[percent, *(100 * (scores[n] / base[n] - 1) for n in base)] for percent, scores in cell.values()]
        )
        lines = [[name, *(f"{value:+.2f}" for value in row)] for name, row in zip(cell, rows, strict=True)]
        ranks = (f"{stats.spearmanr(rows[:, 0], column).statistic:.2f}" for column in rows.T[1:])
        table = markdown(["Setting", "model", *base], [*lines, ["Spearman", "", *ranks]])
        yield f"## search: {corpus}, {size:,} ids\n\n{table}\n"


def tables(folder: Path, results: Path) -> Iterator[str]:
    yield from search_tables(read_results(results / "search.jsonl"), folder)
    for stage, part in product(("test", "scale"), ("test", "unrelated")):
        if found := read_results(results / f"{stage}.jsonl"):
            yield f"## {stage}: {part} text\n\n{stage_table(found, part)}\n"
