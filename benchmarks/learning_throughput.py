"""How fast `evaluate` trains each model, and what our kernels, compiling and CUDA graphs gain.

    python -m benchmarks.learning_throughput [-t TOKENIZER ...] [--preset d8] [--profile]

A step includes cutting, tokenizing and packing its text. Each figure is the median of three timed runs
over the same batches, after two that compile and capture what those need.
"""

import argparse
import functools
import os
import platform
import statistics
import time
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.markdown_table import markdown
from fewtok.corpus import Corpus
from fewtok.learn import ModelSettings
from fewtok.learn.device import has_bfloat16, pick_device, torch_threads
from fewtok.learn.experiment import ModelPlan, open_model_specs
from fewtok.learn.models import cpu_kernels, train_step
from fewtok.learn.models.training import ModelTrainer, Run, seeded
from fewtok.learn.passages import TrainingText
from fewtok.runtime.arrays import Ragged

MODELS = ["bytes", "word-pooled", "word-pooled:paper"]
WARM_RUNS, TIMED_RUNS = 2, 3
# Each way changes some names in a module.
GPU_WAYS = {
    "Uncompiled": (train_step, {"MAX_GRAPHED_SIZE": 0, "has_bfloat16": lambda _: False}),
    "Compiled": (train_step, {"MAX_GRAPHED_SIZE": 0}),
    "Default": (train_step, {"MAX_GRAPHED_SIZE": train_step.MAX_GRAPHED_SIZE}),
}
CPU_WAYS = {
    "PyTorch alone": (cpu_kernels, {"MAX_THREADS": 0}),
    "Default": (cpu_kernels, {"MAX_THREADS": cpu_kernels.MAX_THREADS}),
}


def model_parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of corpora")
    options.add_argument("--preset", default="tiny")
    options.add_argument("--threads", type=int)
    options.add_argument("--device")
    return options


def machine(arguments: argparse.Namespace) -> str:
    device = pick_device(arguments.device)
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, PyTorch {torch.__version__}"
    threads = arguments.threads or torch.get_num_threads()
    return f"{threads} of {os.cpu_count()} {platform.machine()} cores, PyTorch {torch.__version__}"


def seconds(trainer: ModelTrainer, batches: list[Ragged]) -> float:
    started = time.perf_counter()
    losses = [trainer.step(batch) for batch in batches]
    losses[-1].item()  # waits for the GPU
    return time.perf_counter() - started


def profile(trainer: ModelTrainer, batches: list[Ragged]) -> str:
    with torch.profiler.profile() as profiler:
        seconds(trainer, batches)
    order = "self_cpu_time_total" if trainer.model.device.type == "cpu" else "self_device_time_total"
    return profiler.key_averages().table(sort_by=order, row_limit=40, max_name_column_width=90)


def main() -> None:
    options = model_parser(__doc__)
    options.add_argument("-t", dest="models", action="append", help=f"as in evaluate; else {MODELS}")
    options.add_argument("--corpus", default="english.jsonl.zst")
    options.add_argument("--steps", type=int, default=10)
    options.add_argument("--profile", action="store_true", help="list each model's operators too")
    for flag in "--depth", "--width", "--context", "--batch-bytes", "--pass-bytes":
        options.add_argument(flag, type=int)
    arguments = options.parse_args()
    changes = {k: getattr(arguments, k) for k in ("depth", "width", "context", "batch_bytes", "pass_bytes")}
    settings, steps = ModelSettings.of(arguments.preset, **changes), arguments.steps
    text = TrainingText.read(Corpus(arguments.data / arguments.corpus), settings, steps)
    batches = list(text.batches(settings.batch_bytes, 0, range(steps), steps))
    size, device = sum(len(batch.values) for batch in batches), pick_device(arguments.device)
    run, rows = Run(100 * steps, settings.learning_rates[0], 0), []
    ways = GPU_WAYS if has_bfloat16(device) else CPU_WAYS
    for name, spec in open_model_specs(arguments.models or MODELS).items():
        plan, speeds = ModelPlan.of(name, spec, text, settings, device), []
        for module, changed in ways.values():
            with torch_threads(arguments.threads), patch.multiple(module, **changed):
                trainer = ModelTrainer(seeded(plan.build, 0, device), run)
                timed = functools.partial(seconds, trainer, batches)
                times = [timed() for _ in range(WARM_RUNS + TIMED_RUNS)]
            speeds.append(size / statistics.median(times[WARM_RUNS:]))
        if arguments.profile:
            print(profile(trainer, batches), flush=True)
        cost = f"{plan.meta_model.parameter_count:,}", f"{plan.flops_per_byte / 1e6:.2f}"
        rate = f"{speeds[-1] * plan.flops_per_byte / 1e12:.3g}"
        rows.append([f"`{name}`", *cost, *(f"{speed / 1e3:,.1f}" for speed in speeds), rate])
    header = ["Model", "Parameters", "MFLOPs per byte", *(f"{way}, kB/s" for way in ways), "TFLOP/s"]
    print(markdown(header, rows))
    print(
        f"\n{settings.depth} layers, {settings.width} wide, {settings.batch_bytes:,} bytes in a step; "
        f"{machine(arguments)}."
    )


if __name__ == "__main__":
    main()
