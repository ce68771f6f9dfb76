"""What the learning experiments share: an honest split, a plan sized to a time budget, and saved results."""

import argparse
import hashlib
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.learning_throughput import model_parser
from benchmarks.markdown_table import markdown
from fewtok.corpus import Corpus, Document
from fewtok.learn import ModelSettings
from fewtok.learn.device import pick_device, torch_threads
from fewtok.learn.evaluation.run import Evaluation
from fewtok.learn.experiment import ModelPlan, open_model_specs
from fewtok.learn.models.training import ModelTrainer, Run, seeded
from fewtok.learn.passages import TrainingText
from fewtok.measure.metric import Metric
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.outputs import atomic_file

HELD_OUT_SHARE = 0.1
STEPS_TO_WARM, STEPS_TO_TIME = 2, 9
FORWARD_SHARE = 0.4  # of a training step's time


def parser(description: str | None, output: str) -> argparse.ArgumentParser:
    options = model_parser(description)
    options.add_argument("--output", type=Path, default=Path(output), help="the same folder resumes")
    options.add_argument("--minutes", type=float, default=60, help="roughly how long the whole run takes")
    options.add_argument("--train-bytes", type=float, help="for each model, in place of --minutes")
    return options


@dataclass(frozen=True)
class Split:
    train: Path
    test: Path

    @classmethod
    def of(cls, corpus: Path, folder: Path, language: str | None = None) -> "Split":
        """By work where documents have titles, so that no novel is on both sides; by document elsewhere."""
        split = cls(folder / "train.jsonl", folder / "test.jsonl")
        if not (split.train.exists() and split.test.exists()):
            documents = [d for d in Corpus(corpus).documents() if language in (None, d.fields.get("lang"))]
            for path, held_out in (split.train, False), (split.test, True):
                with atomic_file(path, overwrite=True) as scratch:
                    lines = (
                        json.dumps({"text": d.text}) + "\n" for d in documents if _held_out(d) == held_out
                    )
                    scratch.write_text("".join(lines), "utf-8")
        return split


def _held_out(document: Document) -> bool:
    digest = hashlib.sha256((document.fields.get("title") or document.text).encode()).digest()
    return int.from_bytes(digest[:4]) < HELD_OUT_SHARE * 2**32


def remembered(path: Path, asked: Any, work: Callable[[], Any]) -> Any:
    """The result of `work`, done once. A folder belongs to the options that it was started with."""
    if not path.exists():
        result = work()
        with atomic_file(path) as scratch:
            scratch.write_text(json.dumps({"asked": asked, "result": result}, indent=1), "utf-8")
    saved = json.loads(path.read_text("utf-8"))
    if saved["asked"] != json.loads(json.dumps(asked)):
        raise SystemExit(
            f"{path} was made with {saved['asked']}. Give the same options, or another --output."
        )
    return saved["result"]


def options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Those that decide the results."""
    return {k: v for k, v in vars(arguments).items() if k not in ("data", "output", "threads", "device")}


def speed(trainer: ModelTrainer, batch: Ragged) -> float:
    """Of one step, in bytes per second."""
    started = time.perf_counter()
    trainer.step(batch).item()
    return len(batch.values) / (time.perf_counter() - started)


def seconds_per_byte(
    models: Any, train: Path, settings: ModelSettings, arguments: argparse.Namespace
) -> float:
    """Of training all `models`, timed on a few steps."""
    steps, total = STEPS_TO_WARM + STEPS_TO_TIME, 0.0
    text = TrainingText.read(Corpus(train), settings, settings.steps_for(4e6))
    batches = list(text.batches(settings.batch_bytes, 0, range(steps), steps))
    with torch_threads(arguments.threads):
        for spec in open_model_specs(models).values():
            device = pick_device(arguments.device)
            model = seeded(ModelPlan.of(spec.name, spec, text, settings, device).build, 0, device)
            trainer = ModelTrainer(model, Run(steps, settings.learning_rates[0], 0))
            total += 1 / statistics.median([speed(trainer, batch) for batch in batches][STEPS_TO_WARM:])
    return total


def bytes_that_fit(seconds: float, cost: float, settings: ModelSettings) -> int:
    """Training bytes for each model, where a byte for all of them costs `cost` seconds."""
    size = seconds / cost
    if size < 20 * settings.batch_bytes:
        raise SystemExit("Scoring alone takes about that long. Give more --minutes, or --train-bytes.")
    return int(float(f"{size:.2g}"))


def table(result: Evaluation, figures: tuple[Metric, ...]) -> str:
    shown = result.measured(figures)
    header = [f.label + (f" ({result.cases[f.key]:,})" if f.key in result.cases else "") for f in shown]
    return markdown(["Model", *header], ([m["name"], *(f.text(m) for f in shown)] for m in result.models))


def method(result: Evaluation) -> str:
    settings = result.settings
    return (
        f"A core of {settings['depth']} layers, {settings['width']} wide; "
        f"context {settings['context']:,} bytes; {settings['train_bytes']:,} training bytes; "
        f"{result.budget_name}; seeds: {settings['seeds']}; {result.test_bytes:,} held-out bytes, "
        f"on which byte frequencies score {result.unigram_bits_per_byte:.3f}."
    )
