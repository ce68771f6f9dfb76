"""Training the study's models, several at a time, with a line of results for each."""

import functools
import json
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, as_completed
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from experiments.equal_compute.corpora import part_path
from experiments.equal_compute.vocabularies import SETTINGS, tokenizer_path
from fewtok.corpus import Corpus
from fewtok.learn import ModelSettings
from fewtok.learn.device import pick_device, torch_threads
from fewtok.learn.experiment import Experiment, ModelPlan, ModelSpec
from fewtok.learn.models.training import Diverged, Run
from fewtok.learn.passages import Passages, TrainingText, sample

MAX_HEAD_SIZE = 64
VALIDATION_BYTES = 100_000
BASELINE = "bpe"


@dataclass(frozen=True)
class Job:
    corpus: str
    size: int
    setting: str  # or a built-in model of `evaluate`, which then gets the FLOPs of BPE at this size
    seed: int
    depth: int
    width: int
    context: int
    share: float  # of the training text, which BPE reads
    batch: int  # BPE's bytes in a step
    rate: float
    scored: str  # the held-out parts, with commas between
    scored_bytes: int  # of each


@functools.cache
def held_out(folder: Path, corpus: str, part: str, context: int) -> Passages:
    return sample(Corpus(part_path(folder, corpus, part)), context, 1e12, what=part)


@functools.cache
def training_text(folder: Path, corpus: str, context: int) -> TrainingText:
    held = (held_out(folder, corpus, part, context) for part in ("development", "test"))
    keys = np.sort(np.concatenate([passages.keys for passages in held]))
    whole = sample(Corpus(part_path(folder, corpus, "train")), context, 1e12, what="training", avoid=keys)
    return TrainingText.split(whole, ModelSettings.of(validation_bytes=VALIDATION_BYTES))


@functools.lru_cache(32)
def _entrant(
    folder: Path, corpus: str, size: int, setting: str, settings: ModelSettings, device: torch.device
) -> ModelPlan:
    spec = ModelSpec.of(tokenizer_path(folder, corpus, size, setting) if setting in SETTINGS else setting)
    return ModelPlan.of(setting, spec, training_text(folder, corpus, settings.context), settings, device)


def train(job: Job, folder: Path, device_name: str | None, deadline: float) -> Any:
    if time.time() > deadline:
        return None
    text, device = training_text(folder, job.corpus, job.context), pick_device(device_name)
    settings = ModelSettings.of(
        depth=job.depth,
        width=job.width,
        head_size=min(MAX_HEAD_SIZE, job.width // 2),
        context=job.context,
        batch_bytes=job.batch,
        pass_bytes=1 << 19 if device.type == "cuda" else 1 << 14,
        train_bytes=int(job.share * text.train.size),
    )
    baseline, plan = (
        _entrant(folder, job.corpus, job.size, name, settings, device) for name in (BASELINE, job.setting)
    )
    # So that a short run does not spend its time on its curve.
    text = replace(text, validation=text.validation.head(settings.train_bytes / 64))
    plan, experiment = plan.at_equal_flops(baseline), Experiment(text, device, None)
    with torch_threads(1):
        try:
            model = experiment.train(plan, Run(plan.steps, job.rate, job.seed)).model
        except Diverged:
            return {"job": asdict(job), "bits": None}
        bits = {"validation": model.history.curve[-1][1]}
        for part in filter(None, job.scored.split(",")):
            texts = held_out(folder, job.corpus, part, job.context).head(job.scored_bytes).texts()
            bits[part] = float(model.bits(texts).sum()) / len(texts.values)
    return {
        "job": asdict(job),
        "bits": {part: round(value, 5) for part, value in bits.items()},
        "curve": [round(value, 4) for _, value in model.history.curve],
        "flops": float(f"{model.history.bytes * plan.flops_per_byte:.4g}"),
        "bytes": model.history.bytes,
        "epochs": round(experiment.epochs(plan), 3),
        "ids": len(model.units),
        "seconds": round(model.history.seconds, 1),
    }


def read_results(path: Path) -> dict[Job, Any]:
    lines = map(json.loads, path.read_text("utf-8").splitlines()) if path.exists() else ()
    return {Job(**line["job"]): line for line in lines}


def train_all(jobs: Iterable[Job], results: Path, pool: Executor, work: Callable[[Job], Any]) -> int:
    """Skips the jobs that `results` holds, and gives the number that the deadline left undone."""
    done, undone = read_results(results), 0
    results.parent.mkdir(parents=True, exist_ok=True)
    for future in as_completed([pool.submit(work, job) for job in jobs if job not in done]):
        if future.exception():
            pool.shutdown(cancel_futures=True)
        if line := future.result():
            with results.open("a", encoding="utf-8") as file:
                file.write(json.dumps(line) + "\n")
            print(*line["job"].values(), line["bits"], flush=True)
        undone += not line
    return undone
