"""The comparison of "Learn Your Tokens" on documents that no model has seen, in three languages.

    python -m experiments.learning_word_pooled --minutes 60

French and Russian train for one pass at most, so English gets the time that they leave.
Stop it at will: the same command resumes.
"""

import argparse
import functools
import time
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
from fewtok.learn.evaluation.result import COSTS, SCORES, TASK_SCORES
from fewtok.runtime import progress

LANGUAGES = {
    "English": ("english.jsonl.zst", None),
    "French": ("multilingual.jsonl.zst", "fr"),
    "Russian": ("multilingual.jsonl.zst", "ru"),
}
BUILT_IN = {
    "Byte": "bytes",
    "Character": "characters",
    "Pooled byte": "word-pooled",
    "Pooled character": "word-pooled:units=characters",
}
PAPER = {"Pooled byte, paper's shape": "word-pooled:paper"}
TASK_BYTES = 1.5e6  # the tasks cost about as much as scoring this much text


def models(language: str, split: Split, arguments: argparse.Namespace) -> dict[str, Any]:
    folder, size = arguments.output / language / "bpe", arguments.vocab_size
    if not folder.exists():
        fewtok.train(
            [split.train], vocab_size=size, method="bpe", unconstrained=True, threads=arguments.threads
        ).save(folder)
    return {"Subword": folder, "Word": f"words:{size}"} | BUILT_IN | (PAPER if language == "English" else {})


def measure(language: str, split: Split, settings: ModelSettings, arguments: argparse.Namespace) -> Any:
    english = language == "English"
    return evaluate(
        models(language, split, arguments),
        split.train,
        split.test,
        preset=settings,
        task="all" if english else "next-word",
        blimp=arguments.data / "eval" / "blimp_100.jsonl.zst" if english and arguments.blimp else None,
        checkpoints=arguments.output / "checkpoints",
        threads=arguments.threads,
        device=arguments.device,
    ).to_json()


def main() -> None:
    options = parser(__doc__, "build/learning-word-pooled")
    options.add_argument("--languages", nargs="+", default=list(LANGUAGES), choices=LANGUAGES)
    options.add_argument("--vocab-size", type=int, default=8192, help="of the subword and the word model")
    options.add_argument("--seeds", type=int, default=1)
    options.add_argument("--test-bytes", type=float, default=3e5)
    options.add_argument("--blimp", action=argparse.BooleanOptionalAction, default=True)
    arguments, started = options.parse_args(), time.monotonic()
    asked = options_of(arguments)
    remembered(arguments.output / "options.json", asked, lambda: None)
    settings = ModelSettings.of(arguments.preset, seeds=arguments.seeds, test_bytes=int(arguments.test_bytes))
    splits, one_pass = {}, {}
    for language in arguments.languages:
        file, code = LANGUAGES[language]
        splits[language] = Split.of(arguments.data / file, arguments.output / language, code)
        size = sum(len(batch.values) for batch in Corpus(splits[language].train).batches())
        one_pass[language] = size - settings.validation_bytes - settings.batch_bytes

    def plan() -> int:
        """The smallest corpora first: each that runs out leaves its time to the rest."""
        costs = {
            language: settings.seeds
            * seconds_per_byte(models(language, split, arguments), split.train, settings, arguments)
            for language, split in splits.items()
        }
        seconds = 60 * arguments.minutes - (time.monotonic() - started)
        scored = {
            language: settings.test_bytes + TASK_BYTES / (1 if language == "English" else 3)
            for language in costs
        }
        seconds -= FORWARD_SHARE * sum(costs[language] * scored[language] for language in costs)
        for language in sorted(costs, key=one_pass.__getitem__):
            size = bytes_that_fit(seconds, sum(costs.values()), settings)
            if size <= one_pass[language]:
                break
            seconds -= costs.pop(language) * one_pass[language]
        return size

    with progress.shown():
        most = int(arguments.train_bytes or remembered(arguments.output / "plan.json", asked, plan))
        progress.note(f"Each model trains on at most {most:,} bytes")
        for language, split in splits.items():
            sized = ModelSettings.of(settings, train_bytes=min(most, one_pass[language]))
            work = functools.partial(measure, language, split, sized, arguments)
            result = Evaluation(**remembered(arguments.output / language / "result.json", asked, work))
            print(f"### {language}\n\n{table(result, (*SCORES[:2], *TASK_SCORES))}\n\n{method(result)}\n")
            print(f"{table(result, COSTS)}\n", flush=True)
    print(f"{machine(arguments)}. To repeat it, give --train-bytes {most}.")


if __name__ == "__main__":
    main()
