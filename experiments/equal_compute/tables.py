"""The study's results as tables: percent more bits per byte than BPE, paired by seed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from scipy import stats

from benchmarks.markdown_table import markdown
from experiments.equal_compute.plan import Plan, against_baseline
from experiments.equal_compute.runs import BASELINE, Job, read_results
from experiments.equal_compute.scores import cheap_scores

CONFIDENCE = 0.95
SCORED_PARTS = {"search": ["development"], "test": ["test", "unrelated"], "scale": ["test"]}


def with_interval(values: Sequence[float]) -> str:
    """The mean, with Student's interval if there are several seeds."""
    if len(values) < 2:
        return f"{values[0]:+.2f}" if values else ""
    half_width = stats.t.ppf((1 + CONFIDENCE) / 2, len(values) - 1) * stdev(values) / len(values) ** 0.5
    return f"{fmean(values):+.2f} ± {half_width:.2f}"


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


def predictor_table(plan: Plan, folder: Path, search: Mapping[Job, Any]) -> str:
    """Spearman's correlation, over the settings, of each cheap score with the models' bits per byte."""
    percents = defaultdict(list)
    for job, percent in against_baseline(search, "development").items():
        percents[job.corpus, job.size, job.setting].append(percent)
    rows = []
    for corpus, size in product(plan.corpora, plan.sizes):
        settings = [setting for setting in plan.settings if percents[corpus, size, setting]]
        models = [fmean(percents[corpus, size, setting]) for setting in settings]
        scores = [cheap_scores(folder, corpus, size, setting) for setting in settings]
        ranks = (stats.spearmanr(models, [each[name] for each in scores]).statistic for name in scores[0])
        rows.append([f"{corpus}, {size:,} ids", *(f"{rank:.2f}" for rank in ranks)])
    return markdown(["Corpus", *scores[0]], rows)


def tables(plan: Plan, folder: Path, results: Path) -> Iterator[str]:
    for stage, parts in SCORED_PARTS.items():
        if found := read_results(results / f"{stage}.jsonl"):
            yield from (f"## {stage}: {part} text\n\n{stage_table(found, part)}\n" for part in parts)
            if stage == "search":
                yield f"## Cheap scores as predictors\n\n{predictor_table(plan, folder, found)}\n"
