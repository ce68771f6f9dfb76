"""Arguments that several commands share, so that each has one spelling and one help text.

A command lists its flags in a `TypedDict`, and hands them to the library's function as they are.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, TypedDict

from typer import Argument, Option

from fewtok.cli import choices as known
from fewtok.cli.numbers import PARSERS, whole

MODEL, SOLVING, READING, REPORTING, RUNNING = "The model", "Solving", "Reading", "Reporting", "Running"
SPECIALS, QUALITY = "Special tokens", "Quality"


def option(
    metavar: str,
    help: str,
    panel: str | None = None,
    default: str | bool = False,
    *,
    names: Sequence[str] = (),
    choices: Sequence[str] = (),
    least: int | None = None,
    **more: Any,
) -> Any:
    """A flag that takes a value. `default` words the default for --help.

    The metavar picks the syntax of a number. `choices`, or a metavar such as `stop|skip`, are what a shell
    offers; it is the library that refuses other values.
    """
    if parse := PARSERS.get(metavar):
        more["parser"] = lambda text: parse(str(text)) if least is None else whole(str(text), least)
    if offered := choices or (metavar.split("|") if "|" in metavar and not metavar.isupper() else ()):

        def complete(incomplete: str) -> list[str]:
            done = incomplete[: incomplete.rfind(",") + 1] if metavar == "A,B" else ""
            return [done + choice for choice in offered if choice not in done.split(",")]

        more["autocompletion"] = complete
    return Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=default, **more)


def switch(name: str, help: str, panel: str | None = None) -> Any:
    return Option(name, help=help, rich_help_panel=panel)


def output(metavar: str, help: str, default: str | bool = False) -> Any:
    return option(metavar, help, None, default, names=("--output", "-o"))


def tokenizer(help: str, default: str | bool = False) -> Any:
    return option("TOKENIZER", help, None, default, names=("--tokenizer", "-t"))


def listing(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}"


def _tell_libraries(threads: int | None) -> int | None:
    if threads:  # Hugging Face's library takes its thread count from here alone, at its first batch
        os.environ["RAYON_NUM_THREADS"] = str(threads)
    return threads


ANY_TOKENIZER = (
    "A fewtok folder; a Hugging Face name, folder or tokenizer.json; a SentencePiece model; "
    "a tiktoken name or file."
)

AnyTokenizer = Annotated[str, Argument(metavar="TOKENIZER", help=ANY_TOKENIZER)]
Folder = Annotated[Path, Argument(metavar="DIR", help="A folder that `fewtok train` wrote.")]
Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT", help="Files, folders or globs, local or at URLs; - reads standard input."),
]
TokenizerOutput = Annotated[Path, output("DIR", "The tokenizer folder to write.")]
VocabSize = Annotated[int, option("N", "All ids: bytes, learned tokens and specials. 32k is 32,768.")]
Split = Annotated[
    str,
    option(
        "NAME",
        f"The split rule: {', '.join(known.SPLITS)}, or a regular expression.",
        None,
        "words",
        choices=known.SPLITS,
    ),
]
Digits = Annotated[
    str, option("1|2|3|3-right", "How many digits a piece may hold.", None, "the split rule's")
]
Domain = Annotated[str, option("text|dna|market", "The kind of data.", None, "found from the files")]
Overwrite = Annotated[bool, switch("--overwrite", "Replace the output if it exists.")]
Json = Annotated[bool, switch("--json", "Print one JSON object and nothing else on stdout.")]
Compress = Annotated[bool, switch("--compress", "Write .jsonl.zst files.")]
EndToken = Annotated[
    str,
    option(
        "TEXT",
        "The token that ends a document, or its id. In `encode`, the next free id adds one.",
        SPECIALS,
        "the tokenizer's",
    ),
]

Gap = Annotated[float, option("PERCENT", "Stop this close to the lower bound.", SOLVING, "0.1")]
TimeLimit = Annotated[float, option("SECONDS", "Start no new work after this long.", SOLVING)]
MaxPasses = Annotated[int, option("N", "Replay a run that a time limit cut at this pass.", SOLVING)]
MaxTokenLength = Annotated[
    int, option("N", "The most bytes, or symbols, in a learned token.", SOLVING, "32; 1024 for merges")
]
Association = Annotated[
    str, option("|".join(known.ASSOCIATIONS), "What multiplies a pair's quality.", QUALITY, "count")
]
Score = Annotated[
    str, option("NAME", "paper is QA-Token's formula as printed, which is ratio.", QUALITY, choices=["paper"])
]

Width = Annotated[int, option("N", "Its hidden size.", MODEL)]
Depth = Annotated[int, option("N", "Its layers.", MODEL, "width / 128")]
Context = Annotated[int, option("N", "Its context, in tokens.", MODEL, "2048")]

Holdout = Annotated[
    list[str] | None,
    option(
        "SHARE|INPUT",
        "Test beside BPE on unseen text: a share of the documents, such as 5%, or another input.",
        REPORTING,
    ),
]
Report = Annotated[Path, option("FILE.html", "Write a report, one offline HTML file.", REPORTING)]
Passages = Annotated[
    int, option("N", "Passages to show in the report, redacted; with 0 it quotes none.", REPORTING, "6")
]

InputFormat = Annotated[
    str,
    option(
        "NAME",
        f"The inputs' format: {listing(known.FORMATS)}.",
        READING,
        "by name and content",
        choices=known.FORMATS,
    ),
]

Threads = Annotated[
    int, option("N", "Threads to use.", RUNNING, "all cores", least=1, callback=_tell_libraries)
]
Memory = Annotated[
    int, option("SIZE", "The memory to stay within, such as 16GB.", RUNNING, "half the machine's")
]
Checkpoints = Annotated[
    Path, option("DIR", "Keep finished work here; after an interruption, the same command goes on.", RUNNING)
]
SolverDevice = Annotated[
    str,
    option(
        "NAME", "cuda or cuda:N makes the solver's passes on a GPU.", RUNNING, "cpu", choices=known.DEVICES
    ),
]
Scheduler = Annotated[
    str, option("ADDRESS", "Run on the Dask cluster of this address or scheduler file.", RUNNING)
]


class Threaded(TypedDict, total=False):
    threads: Threads


class RecordFlags(Threaded, total=False):
    text_field: Annotated[
        list[str],
        option(
            "FIELD",
            "The field, column or path with the text, such as 'messages.*.content'.",
            READING,
            "found among the usual names",
        ),
    ]
    on_error: Annotated[
        str, option("stop|skip", "Stop at a bad record, or skip and count it.", READING, "stop")
    ]
    encoding: Annotated[
        str,
        option(
            "NAME",
            "The encoding of files that are not UTF-8 or UTF-16, such as cp1252; auto guesses it.",
            READING,
        ),
    ]


class ReadFlags(RecordFlags, total=False):
    """Of every command that reads a corpus."""

    format: InputFormat


class ClusterFlags(TypedDict, total=False):
    scheduler: Scheduler
    rank: Annotated[
        int, option("N", "Do this share of the inputs, from 0, and write it inside -o.", RUNNING, least=0)
    ]
    world_size: Annotated[int, option("N", "How many shares --rank counts.", RUNNING, least=1)]


class SpecialFlags(TypedDict, total=False):
    special: Annotated[
        list[str],
        option("TEXT", "A special token. Those given replace the default.", SPECIALS, "<|endoftext|>"),
    ]
    no_special: Annotated[bool, switch("--no-special", "Leave <|endoftext|> out.", SPECIALS)]
    bos: Annotated[str, option("TEXT", "The token that starts a sequence.", SPECIALS)]
    eos: Annotated[str, option("TEXT", "The token that ends a sequence.", SPECIALS)]
    pad: Annotated[str, option("TEXT", "The padding token.", SPECIALS)]
    reserved: Annotated[int, option("N", "Ids to keep free for later use.", SPECIALS)]
    chat_template: Annotated[Path, option("FILE", "A Jinja chat template to carry along.", SPECIALS)]
