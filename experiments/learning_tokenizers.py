"""Bits per byte with BPE, the `det` and `bias` roundings and our default, at two vocabulary sizes.

    python -m experiments.learning_tokenizers --minutes 60

Tokenizers and models see only the training side of the split. Stop it at will: the same command resumes.
"""

import argparse
import functools
import time
from pathlib import Path
from typing import Any

import fewtok
from benchmarks.learning_throughput import machine
from experiments.learning_shared import (
    FORWARD_SHARE,
    Split,
    bytes_that_fit,
    method,
    options_of,
    parser,
    remembered,
    seconds_per_byte,
    table,
)
from fewtok.corpus import Corpus
from fewtok.learn import Evaluation, ModelSettings, evaluate
from fewtok.learn.evaluation.result import SCORES
from fewtok.measure.metric import Metric
from fewtok.runtime import progress

METHODS: dict[str, dict[str, Any]] = {
    "BPE": {"method": "bpe"},
    "det": {"rounding": "det"},
    "bias": {"rounding": "bias"},
    "default": {},
}


def tokenizers(split: Split, size: int, arguments: argparse.Namespace) -> dict[str, Path]:
    folders = {name: arguments.output / f"{name}-{size}" for name in METHODS}
    for name, folder in folders.items():
        if not folder.exists():
            fewtok.train(
                [split.train], vocab_size=size, threads=arguments.threads, unconstrained=True, **METHODS[name]
            ).save(folder)
    return folders


def measure(
    folders: dict[str, Path], split: Split, settings: ModelSettings, arguments: argparse.Namespace
) -> Any:
    result = evaluate(
        folders,
        split.train,
        split.test,
        preset=settings,
        budget=arguments.budget,
        checkpoints=arguments.output / "checkpoints",
        threads=arguments.threads,
        device=arguments.device,
    )
    texts = [document.text.encode() for document in Corpus(split.test).documents()]
    for model in result.models:
        tokens = sum(map(len, fewtok.load(folders[model["name"]]).encode_batch(texts)))
        model["bytes_per_token"] = sum(map(len, texts)) / tokens
    return result.to_json()


def main() -> None:
    options = parser(__doc__, "build/learning-tokenizers")
    options.add_argument("--corpus", default="english.jsonl.zst")
    options.add_argument("--sizes", type=int, nargs="+", default=[2048, 8192])
    options.add_argument("--seeds", type=int, default=3)
    options.add_argument("--test-bytes", type=float, default=5e5)
    options.add_argument("--budget", default="bytes", choices=["bytes", "flops"])
    arguments, started = options.parse_args(), time.monotonic()
    asked = options_of(arguments)
    remembered(arguments.output / "options.json", asked, lambda: None)
    settings = ModelSettings.of(arguments.preset, seeds=arguments.seeds, test_bytes=int(arguments.test_bytes))
    split = Split.of(arguments.data / arguments.corpus, arguments.output)
    with progress.shown():
        folders = {size: tokenizers(split, size, arguments) for size in arguments.sizes}

        def plan() -> int:
            each = seconds_per_byte(
                [group["BPE"] for group in folders.values()], split.train, settings, arguments
            )
            seconds = 60 * arguments.minutes - (time.monotonic() - started)
            cost = each * len(METHODS) * settings.seeds
            return bytes_that_fit(seconds - FORWARD_SHARE * cost * settings.test_bytes, cost, settings)

        size = int(arguments.train_bytes or remembered(arguments.output / "plan.json", asked, plan))
        settings = ModelSettings.of(settings, train_bytes=size)
        progress.note(f"Each model trains on {size:,} bytes")
        for vocabulary, group in folders.items():
            work = functools.partial(measure, group, split, settings, arguments)
            result = Evaluation(**remembered(arguments.output / f"result-{vocabulary}.json", asked, work))
            figures = (Metric("bytes_per_token", "Bytes per token", "{:.3f}".format), *SCORES)
            print(f"### {vocabulary:,} ids\n\n{table(result, figures)}\n\n{method(result)}\n", flush=True)
    print(f"{machine(arguments)}. To repeat it, give --train-bytes {size}.")


if __name__ == "__main__":
    main()
