"""The result of `evaluate`: its metrics, the paired t-test over seeds, and the finding in words."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from fewtok.learn.evaluation.tasks import TASKS, Cost, MinimalPairs
from fewtok.learn.experiment import MAX_EPOCHS_WITHOUT_WARNING
from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import short_bytes, short_count, short_names

SCORES = (
    Metric("bits_per_symbol", "Bits per symbol", "{:.4f}".format),
    Metric("bits_per_byte", "Bits per byte", "{:.4f}".format),
    Metric("spread", "Spread over seeds", "{:.4f}".format),
    Metric("difference", "Against the baseline", "{:+.4f}".format),
    Metric("difference_interval", "95% interval", lambda ends: "{:+.4f} to {:+.4f}".format(*ends)),
    Metric("verdict", "Verdict", str),
)
TASK_SCORES = (
    *MinimalPairs.metrics,
    *(metric for task in TASKS.values() for metric in task.metrics if metric not in Cost.metrics),
)
COSTS = (
    Metric("vocab_size", "Vocabulary", "{:,}".format),
    Metric("parameters", "Parameters", short_count),
    Metric("train_bytes", "Trained on", short_bytes),
    Metric("flops", "Training FLOPs", "{:.2e}".format),
    Metric("learning_rate", "Learning rate", "{:g}".format),
    Metric("train_bytes_per_second", "Training speed", lambda speed: f"{short_bytes(speed)}/s"),
    *Cost.metrics,
)


# Student's t at 97.5%, by degrees of freedom. Between two entries the wider one serves.
_T_QUANTILES = {
    1: 12.706,
    2: 4.303,
    3: 3.182,
    4: 2.776,
    5: 2.571,
    6: 2.447,
    7: 2.365,
    9: 2.262,
    14: 2.145,
    29: 2.045,
}


@dataclass(frozen=True)
class Verdict:
    verdict: str  # baseline, better, worse, tie, undecided (one seed) or lossy
    difference: float | None = None  # in bits per byte; below zero is better
    difference_interval: list[float] | None = None


def paired_t_test(model: Mapping[str, Any], baseline: Mapping[str, Any]) -> Verdict:
    """Test the differences in bits per byte, paired by seed."""
    if model is baseline:
        return Verdict("baseline")
    pairs = zip(model["runs"], baseline["runs"], strict=True)
    differences = [ours["bits_per_byte"] - theirs["bits_per_byte"] for ours, theirs in pairs]
    mean, seeds = statistics.fmean(differences), len(differences)
    if not (model["lossless"] and baseline["lossless"]):
        return Verdict("lossy", mean)
    if seeds == 1:
        return Verdict("undecided", mean)
    t = _T_QUANTILES[max(degrees for degrees in _T_QUANTILES if degrees < seeds)]
    margin = t * statistics.stdev(differences) / math.sqrt(seeds)
    low, high = mean - margin, mean + margin
    return Verdict("better" if high < 0 else "worse" if low > 0 else "tie", mean, [low, high])


@dataclass(frozen=True)
class EvaluationData:
    """The fields are the keys of `fewtok evaluate --json`."""

    test_bytes: int
    test_sampled: bool
    unigram_bits_per_byte: float
    budget: str
    device: str
    settings: Record
    cases: dict[str, int]
    models: list[Record]  # the first is the baseline
    unit: str = "byte"  # or "base" or "symbol"

    def __repr__(self) -> str:
        rows = ("{name} {bits_per_byte:.4f}".format(**model) for model in self.models)
        return f"<Evaluation, in bits per byte: {'; '.join(rows)}>"

    def to_json(self) -> Record:
        return asdict(self)

    @property
    def labels(self) -> dict[str, str]:
        return short_names([model["name"] for model in self.models])

    @property
    def budget_name(self) -> str:
        return {"bytes": "equal bytes", "flops": "equal FLOPs"}[self.budget]

    def measured(self, metrics: tuple[Metric, ...]) -> list[Metric]:
        """Those of `metrics` that this run took."""
        return [
            metric
            for metric in metrics
            if metric.key in self.cases or any(metric.of(model) is not None for model in self.models)
        ]

    def finding(self) -> str:
        """The headline: the best model against the baseline."""
        (baseline, *others), labels = self.models, self.labels
        name, lossless = labels[baseline["name"]], [model for model in others if model["verdict"] != "lossy"]
        if not lossless:
            return f"{name} scores {baseline[f'bits_per_{self.unit}']:.3f} bits per {self.unit}."
        winners = [model for model in lossless if model["verdict"] == "better"]
        ties = [model for model in lossless if model["verdict"] == "tie"]
        best = min(winners or ties or lossless, key=lambda model: model["bits_per_byte"])
        if best["verdict"] == "undecided":
            best = min(baseline, best, key=lambda model: model["bits_per_byte"])
            return f"{labels[best['name']]} scores lowest at {self.budget_name}, on a single seed."
        rival, percent = labels[best["name"]], abs(100 * best["difference"] / baseline["bits_per_byte"])
        budget = self.budget_name
        return {
            "better": f"{rival} is better than {name} at {budget}: it needs {percent:.2f}% fewer bits.",
            "tie": f"{rival} and {name} tie at {budget}: these seeds cannot tell them apart.",
            "worse": f"{name} is best at {budget}: the next, {rival}, needs {percent:.2f}% more bits.",
        }[best["verdict"]]

    def remarks(self) -> list[str]:
        """The caveats that go below the headline."""
        labels, rates = self.labels, self.settings["learning_rates"]
        notes = [
            f"Every model was scored on the same {self.test_bytes:,} held-out bytes"
            + (", a sample (see --test-bytes)" if self.test_sampled else "")
            + f". Byte frequencies alone score {self.unigram_bits_per_byte:.3f}."
        ]
        if self.unit != "byte":
            notes.append(
                "A byte is one base." if self.unit == "base" else "A market symbol counts as three bytes."
            )
        if len(stages := self.models[0].get("stage_steps", {})) > 1:
            order = ", then ".join(f"{name} ({steps:,})" for name, steps in stages.items())
            notes.append(f"The baseline's steps went to {order}.")
        if self.settings["seeds"] == 1 and len(self.models) > 1:
            notes.append("One seed cannot tell a gain from noise: give --seeds 3 for a verdict.")
        for model in self.models:
            name = labels[model["name"]]
            if not model["lossless"]:
                notes.append(f"{name} is lossy: it is not charged for the text that it drops.")
            if model["epochs"] > MAX_EPOCHS_WITHOUT_WARNING:
                notes.append(f"{name} went over its training text {model['epochs']:.1f} times.")
            if len(rates) > 2 and model["learning_rate"] in (min(rates), max(rates)):
                notes.append(f"{name} did best at the edge of the rates tried, {model['learning_rate']:g}.")
        return notes
