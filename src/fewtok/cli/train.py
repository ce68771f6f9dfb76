"""`fewtok train`: from a corpus to a tokenizer folder."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from fewtok.cli import options
from fewtok.cli.output import gap_fields, print_fields, print_json
from fewtok.cli.tokens import runtime_fields
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.training.trainer import Trained

RARE = 10  # a token used fewer times than this fits noise

_SPECIALS = "Special tokens"


def _special(help: str, metavar: str = "TEXT") -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel=_SPECIALS)


def train(
    inputs: options.Inputs,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The tokenizer folder to write.")],
    vocab_size: Annotated[int, Option(metavar="N", help="All ids: bytes, learned tokens and specials.")],
    method: Annotated[str, Option(metavar="NAME", help="convex (fewest tokens) or bpe.")] = "convex",
    split: options.Split = None,
    certify: Annotated[bool, Option("--certify", help="Give a bpe tokenizer a certificate too.")] = False,
    special: Annotated[
        list[str] | None, _special("A special token in place of <|endoftext|>; repeats.")
    ] = None,
    no_special: Annotated[
        bool, Option("--no-special", help="Leave <|endoftext|> out.", rich_help_panel=_SPECIALS)
    ] = False,
    bos: Annotated[str | None, _special("The token that starts a sequence.")] = None,
    eos: Annotated[str | None, _special("The token that ends a sequence.")] = None,
    pad: Annotated[str | None, _special("The padding token.")] = None,
    reserved: Annotated[int, _special("Ids to keep free for later use.", "N")] = 0,
    chat_template: Annotated[Path | None, _special("A Jinja chat template to carry along.", "FILE")] = None,
    gap: options.Gap = 0.1,
    time_limit: options.TimeLimit = None,
    max_passes: options.MaxPasses = None,
    max_token_length: options.MaxTokenLength = None,
    rounding: options.Rounding = "dive",
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Train the tokenizer with the fewest tokens, and prove how close to the optimum it is.

    Example: fewtok train corpus.jsonl.zst -o my-tokenizer --vocab-size 32768
    """
    started = time.monotonic()
    from fewtok.corpus import ReadOptions, expand
    from fewtok.tokenizer import Specials, check_output
    from fewtok.training.settings import Settings
    from fewtok.training.trainer import count_and_train

    if special and no_special:
        raise InputError("--special and --no-special contradict each other. Leave one out.")
    template = _read_template(chat_template) if chat_template else None
    listed = () if no_special else special or None
    settings = Settings(
        vocab_size=vocab_size,
        specials=Specials.of(listed, bos=bos, eos=eos, pad=pad, reserved=reserved, chat_template=template),
        method=method,
        max_token_length=max_token_length,
        gap=gap,
        rounding=rounding,
        time_limit=time_limit,
        max_passes=max_passes,
        certify=certify,
    )
    reading = ReadOptions(text_field=text_field, on_error=on_error.value, encoding=encoding, format=format)
    check_output(output, overwrite)
    # An earlier run's output is no part of the folder or glob that it lies in.
    sources = [s for s in expand(inputs) if s.named or not Path(s).resolve().is_relative_to(output.resolve())]
    with progress.shown():
        trained = count_and_train(sources, None, split, reading, settings, threads)
        trained.tokenizer.save(output, overwrite=overwrite)

    result = _result(trained) | {"seconds": time.monotonic() - started, "output": str(output)}
    if json:
        print_json(result)
    else:
        print_fields(_fields(trained, result))


def _read_template(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(
            f"Cannot read the chat template {path}: {reason}. Give a UTF-8 text file."
        ) from error


def _result(trained: "Trained") -> dict[str, Any]:
    tokenizer, certificate, solution = trained.tokenizer, trained.tokenizer.certificate, trained.solution
    uses = tokenizer.token_counts
    return trained.counts.stats.to_json() | {
        "vocab_size": tokenizer.vocab_size,
        "tokens": trained.tokens,
        "lower_bound": certificate and certificate.lower_bound,
        "gap_percent": certificate and certificate.gap_percent,
        "stop": solution and solution.stop.value,
        "passes": solution and solution.passes,
        "rare_tokens": None if uses is None else int((uses[tokenizer.tokens.lengths > 1] < RARE).sum()),
        "runtimes": {runtime.name: runtime.works for runtime in tokenizer.runtimes()},
    }


def _fields(trained: "Trained", result: dict[str, Any]) -> list[tuple[str, str]]:
    corpus = "{documents:,} documents, {bytes:,} bytes".format(**result)
    for key, what in (
        ("empty", "empty records"),
        ("skipped", "bad records"),
        ("surrogates", "lone surrogates"),
    ):
        corpus += f"; {result[key]:,} {what}" if result[key] else ""
    size = f"{result['vocab_size']:,} ids"
    size += f"; {result['rare_tokens']:,} are used fewer than {RARE} times" if result["rare_tokens"] else ""
    fields = [("Corpus", corpus), ("Vocabulary", size)]
    if solution := trained.solution:
        replay = f"; --max-passes {solution.passes} replays this run" if solution.stop == "time-limit" else ""
        fields += gap_fields(result["tokens"], result["lower_bound"], result["gap_percent"])
        fields.append(("Stopped", f"because {solution.stop.reason}{replay}"))
    else:
        fields.append(("Tokens", f"{result['tokens']:,}"))
    fields.append(("Saved to", "{output}, after {seconds:.1f} s".format(**result)))
    return fields + [
        (label.capitalize(), text) for label, text in runtime_fields(trained.tokenizer.runtimes())
    ]
