"""`fewtok evaluate`, `word-pooled` and `tune`: the commands that train models with PyTorch."""

import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import fewtok
from fewtok.cli.commands.training import summary_fields
from fewtok.cli.flags import Json, Subcommands, flags_of
from fewtok.cli.output import amount_read, print_fields, print_json, written
from fewtok.learn.options import EvaluateOptions, GenerateOptions, ScoreOptions, WordPooledOptions
from fewtok.learn.tuning.options import TuneOptions
from fewtok.runtime.messages import counted, printable
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.learn import Evaluation
    from fewtok.learn.tuning import Tuned


@flags_of(EvaluateOptions)
def evaluate(json: Json = False, **keywords: Any) -> None:
    """Train the same small model with each tokenizer, and compare held-out bits per byte.

    Example: fewtok evaluate -t bytes -t my-tokenizer --train corpus.jsonl --test test.jsonl
    """
    result = fewtok.evaluate(**keywords, progress=True)
    if json:
        print_json(result.to_json() | written(report=keywords.get("report")))
    else:
        _print_evaluation(result)


def _print_evaluation(result: "Evaluation") -> None:
    from fewtok.cli.tables import print_finding, print_table
    from fewtok.learn.evaluation.result import COSTS, SCORES, TASK_SCORES

    rows = []
    for topic, metrics in ("Held out", SCORES), ("Tasks", TASK_SCORES), ("Cost", COSTS):
        if shown := result.measured(metrics):
            rows.append([topic])
        for metric in shown:
            cases = f" ({result.cases[metric.key]:,})" if metric.key in result.cases else ""
            rows.append([f"  {metric.label}{cases}", *map(metric.text, result.models)])
    title = f"{result.budget_name}, {counted(result.settings['seeds'], 'seed')}"
    print_table([title, *result.labels.values()], rows)
    print_finding(result.finding(), result.remarks())


@flags_of(WordPooledOptions)
def train(json: Json = False, **keywords: Any) -> None:
    """Train a word-pooled model on a corpus.

    Example: fewtok word-pooled train corpus.jsonl -o model.safetensors
    """
    model, output = fewtok.train_word_pooled(**keywords, progress=True), keywords["output"]
    history, bits = model.history, model.history.curve[-1][1]
    if json:
        result = {"parameters": model.parameter_count, "validation_bits_per_byte": bits, **asdict(history)}
        print_json(result | written(output=output))
        return
    print_fields(
        [
            ("Model", f"{model.parameter_count:,} parameters"),
            ("Trained on", f"{history.bytes:,} bytes in {history.seconds:,.1f} s"),
            ("Validation", f"{bits:.4f} bits per byte"),
            ("Saved to", path_or_url(output)),
        ]
    )


@flags_of(ScoreOptions)
def score(json: Json = False, **keywords: Any) -> None:
    """Give a model's bits per byte on a corpus.

    Example: fewtok word-pooled score model.safetensors test.jsonl
    """
    result = fewtok.score_corpus(**keywords, progress=True)
    if json:
        print_json(result.to_json())
    else:
        print_fields(
            [("Corpus", amount_read(result.to_json())), ("Bits per byte", f"{result.bits_per_byte:.4f}")]
        )


@flags_of(GenerateOptions)
def generate(json: Json = False, **keywords: Any) -> None:
    """Continue a prompt.

    Example: fewtok word-pooled generate model.safetensors "The history of"
    """
    options = GenerateOptions(**keywords)
    prompt, model = options.prompt, fewtok.WordPooledModel.load(options.model, options.device)
    from fewtok.learn.device import torch_threads

    with torch_threads(options.threads):
        text = model.generate(
            prompt, options.size, temperature=options.temperature, top_k=options.top_k, seed=options.seed
        )
    if json:
        print_json({"prompt": prompt, "text": text})
    else:
        print("".join(c if c in "\n\t" else printable(c) for c in prompt + text))


word_pooled = Subcommands(
    "Train, score and generate with a word-pooled model, which needs no tokenizer.", (train, score, generate)
)


@flags_of(TuneOptions)
def tune(json: Json = False, **keywords: Any) -> None:
    """Learn how much quality should count in merging, and a merge policy; then build the tokenizer.

    Example: fewtok tune reads.fastq.gz -o my-tokenizer --vocab-size 1024 --report tuning.html
    """
    started = time.monotonic()
    tuned = fewtok.tune(**keywords, progress=True)
    result = tuned.to_json() | written(output=keywords["output"], report=keywords.get("report"))
    result["seconds"] = time.monotonic() - started
    if json:
        print_json(result)
    else:
        corpus, *rest = summary_fields(tuned.tokenizer, result)
        print_fields([corpus, *_learning_fields(tuned), *rest])


def _learning_fields(tuned: "Tuned") -> list[tuple[str, str]]:
    learned, last = tuned.learned, tuned.learned.rounds[-1]
    changes = zip(
        ["alpha", *learned.terms],
        [learned.start.alpha, *(learned.start.weights or ())],
        [last.alpha, *last.weights],
        strict=True,
    )
    shown = [change for change in changes if change[0] == "alpha" or change[1] != change[2]]
    rounds = counted(len(learned.rounds), "round")
    return [
        ("Learned", f"from the {learned.target} of {learned.symbols:,} symbols, in {rounds}"),
        ("Score", ", ".join(f"{name} {start:.3g} to {end:.3g}" for name, start, end in shown)),
        ("Reward", ", ".join(f"{name} {reward:+.2f}" for name, reward in last.rewards.items())),
        ("Built", "by the policy" if tuned.build == "policy" else "greedily, by the learned score"),
    ]
