"""Arguments that several commands share, so that each has one spelling and one help text."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class OnError(StrEnum):
    stop = "stop"
    skip = "skip"


_READING = "Reading"

Inputs = Annotated[
    list[str], Argument(metavar="INPUT...", help="Files, folders or globs; - reads standard input.")
]
TextField = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The field or column with the text. The usual names are found unasked.",
        rich_help_panel=_READING,
    ),
]
OnErrorOption = Annotated[
    OnError,
    Option("--on-error", help="Stop at a bad record, or skip and count it.", rich_help_panel=_READING),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The encoding of files that are not UTF-8 or UTF-16, such as cp1252; auto guesses it.",
        rich_help_panel=_READING,
    ),
]
Format = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="text, jsonl, json, csv, tsv or parquet.",
        show_default="by name and content",
        rich_help_panel=_READING,
    ),
]
Split = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The split rule: words, nanochat, gpt2, gpt4, o200k, or a regular expression.",
        show_default="words",
    ),
]
Threads = Annotated[int | None, Option(min=1, metavar="N", help="Threads to use.", show_default="all cores")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace the output if it exists.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else on stdout.")]

_SOLVING = "Solving"

MaxTokenLength = Annotated[
    int | None,
    Option(
        metavar="BYTES", help="The longest token.", show_default="32; 1024 for bpe", rich_help_panel=_SOLVING
    ),
]
Gap = Annotated[
    float, Option(metavar="PERCENT", help="Stop this close to the lower bound.", rich_help_panel=_SOLVING)
]
Rounding = Annotated[
    str,
    Option(metavar="NAME", help="dive, or one of ConvexTok's: det, bias, int.", rich_help_panel=_SOLVING),
]
TimeLimit = Annotated[
    float | None,
    Option(metavar="SECONDS", help="Start no new work after this long.", rich_help_panel=_SOLVING),
]
MaxPasses = Annotated[
    int | None,
    Option(metavar="N", help="Replay a run that a time limit cut at this pass.", rich_help_panel=_SOLVING),
]

_JUDGING = "Judging the result"

Holdout = Annotated[
    list[str] | None,
    Option(
        metavar="SHARE|INPUT",
        help="Test beside BPE on unseen text: a share of the documents, such as 0.05 or 5%, "
        "or other inputs (repeat it).",
        rich_help_panel=_JUDGING,
    ),
]
Report = Annotated[
    Path | None,
    Option(metavar="FILE.html", help="Write a report, one offline HTML file.", rich_help_panel=_JUDGING),
]
Passages = Annotated[
    int,
    Option(
        metavar="N",
        help="Passages of the corpus to show in the report; with 0 it quotes none.",
        rich_help_panel=_JUDGING,
    ),
]
