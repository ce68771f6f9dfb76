"""Train, score and generate with a word-pooled model, which needs no tokenizer."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewtok.cli import learning, options
from fewtok.cli.output import print_fields, print_json
from fewtok.cli.paths import check_apart, find_sources
from fewtok.corpus import ReadOptions
from fewtok.runtime import progress
from fewtok.runtime.display import printable
from fewtok.runtime.files import check_file_output

Model = Annotated[Path, Argument(metavar="MODEL", help="A file that word-pooled train wrote.")]


def train(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model's safetensors file.")],
    preset: learning.Preset = "tiny",
    pooling: Annotated[
        str,
        Option(
            metavar="OPTIONS",
            help="paper, or a list such as units=characters,vectors=2,decoder-depth=2,width=full,longest=24.",
        ),
    ] = "",
    train_bytes: learning.TrainBytes = None,
    lr: learning.Rates = None,
    depth: learning.Depth = None,
    width: learning.Width = None,
    context: learning.Context = None,
    batch_bytes: learning.BatchBytes = None,
    pass_bytes: learning.PassBytes = None,
    seed: learning.Seed = 0,
    checkpoints: learning.Checkpoints = None,
    device: learning.Device = None,
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train a word-pooled model on a corpus.

    Example: fewtok word-pooled train train.jsonl -o model.safetensors
    """
    from fewtok import learn

    check_file_output(output, overwrite=overwrite)
    sources = find_sources(inputs, besides=output)
    check_apart([output], sources)
    with progress.shown():
        model = learn.train_word_pooled(
            sources,
            preset=preset,
            pooling=pooling,
            seed=seed,
            checkpoints=checkpoints,
            device=device,
            threads=threads,
            options=ReadOptions(text_field, on_error.value, encoding, format),
            train_bytes=train_bytes,
            learning_rates=lr or None,
            depth=depth,
            width=width,
            context=context,
            batch_bytes=batch_bytes,
            pass_bytes=pass_bytes,
        )
    model.save(output, overwrite=overwrite)
    history, bits = model.history, model.history.curve[-1][1]
    if json:
        print_json({"parameters": model.parameter_count, "validation_bits_per_byte": bits, **asdict(history)})
        return
    print_fields(
        [
            ("Model", f"{output}, {model.parameter_count:,} parameters"),
            ("Trained on", f"{history.bytes:,} bytes in {history.seconds:,.1f} s"),
            ("Validation", f"{bits:.4f} bits per byte"),
        ]
    )


def score(
    model: Model,
    inputs: options.Inputs,
    device: learning.Device = None,
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Give a model's bits per byte on a corpus.

    Example: fewtok word-pooled score model.safetensors test.jsonl
    """
    from fewtok import learn

    loaded, reading = (
        learn.WordPooledModel.load(model, device),
        ReadOptions(text_field, on_error.value, encoding, format),
    )
    with progress.shown():
        result = learn.score_corpus(loaded, inputs, threads=threads, options=reading)
    if json:
        print_json(asdict(result))
        return
    print_fields(
        [
            ("Documents", f"{result.documents:,}"),
            ("Bytes", f"{result.bytes:,}"),
            ("Bits per byte", f"{result.bits_per_byte:.4f}"),
        ]
    )


def generate(
    model: Model,
    prompt: Annotated[str, Argument(help="The text to continue.")] = "",
    size: Annotated[
        int, Option("--bytes", metavar="SIZE", parser=learning.byte_count, help="How much to write.")
    ] = 200,
    temperature: Annotated[
        float, Option(min=0, metavar="T", help="0 takes the likeliest unit each time.")
    ] = 0.8,
    top_k: Annotated[
        int | None, Option(min=1, metavar="N", help="Draw from the N likeliest units only.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Seeds the draws.")] = 0,
    device: learning.Device = None,
    threads: options.Threads = None,
    json: options.Json = False,
) -> None:
    """Continue a prompt.

    Example: fewtok word-pooled generate model.safetensors "The history of"
    """
    from fewtok import learn
    from fewtok.learn.device import running

    loaded = learn.WordPooledModel.load(model, device)
    with running(threads):
        text = loaded.generate(prompt, size, temperature=temperature, top_k=top_k, seed=seed)
    if json:
        print_json({"prompt": prompt, "text": text})
    else:
        print("".join(c if c in "\n\t" else printable(c) for c in prompt + text))


SUBCOMMANDS = (train, score, generate)
