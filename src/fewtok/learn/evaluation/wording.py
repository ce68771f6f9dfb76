"""An evaluation in words and columns, for the terminal and the report alike."""

from typing import TYPE_CHECKING

from fewtok.learn.bench import REPEATED
from fewtok.learn.evaluation.tasks import TASKS
from fewtok.learn.evaluation.tasks.blimp import MinimalPairs
from fewtok.learn.evaluation.tasks.cost import Cost
from fewtok.measure.metric import Metric
from fewtok.runtime.messages import short_bytes, short_count

if TYPE_CHECKING:
    from fewtok.learn.evaluation.result import Evaluation

SCORES = (
    Metric("bits_per_symbol", "Bits per symbol", "{:.4f}".format),
    Metric("bits_per_byte", "Bits per byte", "{:.4f}".format),
    Metric("spread", "Spread over seeds", "{:.4f}".format),
    Metric("difference", "Against the baseline", "{:+.4f}".format),
    Metric("difference_interval", "95% interval", lambda ends: "{:+.4f} to {:+.4f}".format(*ends)),
    Metric("verdict", "Verdict", str),
)
TASK_SCORES = (
    *MinimalPairs.figures,
    *(figure for task in TASKS.values() for figure in task.figures if figure not in Cost.figures),
)
COSTS = (
    Metric("vocab_size", "Vocabulary", "{:,}".format),
    Metric("parameters", "Parameters", short_count),
    Metric("train_bytes", "Trained on", short_bytes),
    Metric("flops", "Training FLOPs", "{:.2e}".format),
    Metric("learning_rate", "Learning rate", "{:g}".format),
    Metric("train_bytes_per_second", "Training speed", lambda speed: f"{short_bytes(speed)}/s"),
    *Cost.figures,
)


def finding(result: "Evaluation") -> str:
    (baseline, *others), labels = result.models, result.labels
    name, sound = labels[baseline["name"]], [model for model in others if model["verdict"] != "lossy"]
    if not sound:
        return f"{name} scores {baseline[f'bits_per_{result.unit}']:.3f} bits per {result.unit}."
    winners = [model for model in sound if model["verdict"] == "better"]
    ties = [model for model in sound if model["verdict"] == "tie"]
    best = min(winners or ties or sound, key=lambda model: model["bits_per_byte"])
    if best["verdict"] == "undecided":
        best = min(baseline, best, key=lambda model: model["bits_per_byte"])
        return f"{labels[best['name']]} scores lowest at {result.budget_name}, on a single seed."
    rival, percent = labels[best["name"]], abs(100 * best["difference"] / baseline["bits_per_byte"])
    budget = result.budget_name
    return {
        "better": f"{rival} is better than {name} at {budget}: it needs {percent:.2f}% fewer bits.",
        "tie": f"{rival} and {name} tie at {budget}: these seeds cannot tell them apart.",
        "worse": f"{name} is best at {budget}: the next, {rival}, needs {percent:.2f}% more bits.",
    }[best["verdict"]]


def remarks(result: "Evaluation") -> list[str]:
    labels, rates = result.labels, result.settings["learning_rates"]
    said = [
        f"Every model was scored on the same {result.test_bytes:,} held-out bytes"
        + (", a sample (see --test-bytes)" if result.test_sampled else "")
        + f". Byte frequencies alone score {result.unigram_bits_per_byte:.3f}."
    ]
    if result.unit != "byte":
        said.append(
            "A byte is one base." if result.unit == "base" else "A market symbol counts as three bytes."
        )
    if len(stages := result.models[0].get("stage_steps", {})) > 1:
        order = ", then ".join(f"{name} ({steps:,})" for name, steps in stages.items())
        said.append(f"The baseline's steps went to {order}.")
    if result.settings["seeds"] == 1 and len(result.models) > 1:
        said.append("One seed cannot tell a gain from noise: give --seeds 3 for a verdict.")
    for model in result.models:
        name = labels[model["name"]]
        if not model["lossless"]:
            said.append(f"{name} is lossy: it is not charged for the text that it drops.")
        if model["epochs"] > REPEATED:
            said.append(f"{name} went over its training text {model['epochs']:.1f} times.")
        if len(rates) > 2 and model["learning_rate"] in (min(rates), max(rates)):
            said.append(f"{name} did best at the edge of the rates tried, {model['learning_rate']:g}.")
    return said
