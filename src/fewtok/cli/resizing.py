"""The options and the summary that `fewtok extend` and `fewtok shrink` share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from fewtok.cli import choices, options
from fewtok.cli.options import option
from fewtok.cli.output import (
    amount_read,
    gap_fields,
    print_fields,
    print_json,
    print_scope,
    runtime_fields,
    written,
)
from fewtok.runtime.messages import counted
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.training.resize import Recut, Resized

Base = Annotated[
    str,
    Argument(
        metavar="BASE",
        help="A fewtok folder, or a byte-level Hugging Face or tiktoken tokenizer, by name or path.",
    ),
]


class Flags(options.ReadFlags, total=False):
    digits: options.Digits
    split: Annotated[
        str,
        option(
            "NAME",
            "Another split rule, by name or as a regular expression.",
            None,
            "the base's",
            choices=(*choices.SPLITS, "gpt2:marks"),
        ),
    ]
    ordinary: Annotated[
        list[str],
        option(
            "INPUT",
            "Text like the model's own, to measure how much is now cut differently.",
            None,
            "Python's help texts",
        ),
    ]
    overwrite: options.Overwrite
    gap: options.Gap
    time_limit: options.TimeLimit
    max_passes: options.MaxPasses
    memory: options.Memory


def print_resized(result: "Resized", output: Path, json: bool) -> None:
    from fewtok.tokenizer.folder import ID_MAP

    tokenizer, certificate = result.tokenizer, result.certificate
    if json:
        print_json(result.to_json() | written(output=output))
        return
    change = 100 * (certificate.tokens / result.tokens_before - 1)
    print_fields(
        [
            ("Base", f"{result.base}: {result.base_size:,} ids"),
            ("Corpus", amount_read(result.to_json(), tokenizer.alphabet.domain)),
            ("Vocabulary", f"{tokenizer.vocab_size:,} ids ({tokenizer.vocab_size - result.base_size:+,})"),
            *gap_fields(certificate.tokens, certificate.lower_bound, certificate.gap_percent),
            (
                "Change",
                f"{change:+.2f}%, from the {result.tokens_before:,} that the base's tokens need at best",
            ),
            ("Stopped", f"because {result.stop.reason}"),
            *(_recut_fields(result.recut) if result.recut else ()),
            *(("Mind", note) for note in result.notes),
            ("Saved to", f"{path_or_url(output)}, with {ID_MAP}"),
            *runtime_fields(tokenizer.runtimes()),
        ]
    )
    print_scope(certificate.scope, certificate.conditions)


def _recut_fields(recut: "Recut") -> Iterable[tuple[str, str]]:
    if recut.documents:
        new = f", {recut.new_tokens_percent:.2f}% by new tokens" if recut.bytes_in_new_tokens else ""
        yield "Cut differently", f"{recut.percent:.2f}% of {recut.text}{new}"
        yield "", f"{recut.tokens:,} tokens there, against the base's {recut.base_tokens:,}"
    else:
        yield "Cut differently", f"unknown: {recut.text} holds nothing to measure"
    if recut.left_out:
        yield "", f"without {counted(recut.left_out, 'document')} that the base does not keep byte for byte"
