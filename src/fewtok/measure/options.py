"""The options of `compare` and `inspect`."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated

from fewtok.options import (
    INPUTS,
    MODEL,
    REPORTING,
    RUNNING,
    Flag,
    InputOptions,
    Inputs,
    Options,
    Overwrite,
    Report,
    RunOptions,
    SchedulerOptions,
    tokenizers_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer
from fewtok.tokenizer.options import ANY_TOKENIZER

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import TokenizerSpec, TokenizerSpecs

GROUPS, _LISTS = "Groups", "Listing tokens"  # headings of --help

Passages = Annotated[
    int, Flag("N", "Passages to show in the report, redacted; with 0 it quotes none.", REPORTING)
]


@dataclass(frozen=True, kw_only=True)
class CompareOptions(SchedulerOptions, RunOptions, InputOptions):
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    tokenizers: Annotated[
        "TokenizerSpecs",
        replace(tokenizers_flag(f"{ANY_TOKENIZER} The first is the baseline."), required=True),
    ] = field(default=(), kw_only=False)
    texts: Iterable[str | bytes] | None = None
    by: Annotated[
        str | None, Flag("FIELD", "Also measure each value of a field, such as lang, or each file.")
    ] = None
    reference: Annotated[
        str | None,
        Flag("GROUP", "On parallel text, the group that others are compared with.", GROUPS, "English"),
    ] = None
    align: Annotated[str, Flag("FIELD", "On parallel text, the field that translations share.", GROUPS)] = (
        "id"
    )
    context: Annotated[int, Flag("N", "The model's context length, in tokens.", MODEL, least=1)] = 8192
    report: Report = None
    csv: Annotated[
        StrPath | None, Flag("FILE.csv", "Write every metric, for all groups, as CSV.", REPORTING)
    ] = None
    passages: Passages = 6
    seed: Annotated[int, Flag("N", "Seeds the intervals and the sample of passages.", RUNNING)] = 0
    overwrite: Overwrite = False

    def check(self) -> None:
        if self.context < 1 or self.passages < 0:
            raise InputError("--context must be 1 or more, and --passages 0 or more.")
        if self.reference is not None and self.by is None:
            raise InputError("--reference names one of the groups of --by. Give --by too, such as --by lang.")


@dataclass(frozen=True, kw_only=True)
class InspectOptions(Options):
    tokenizer: Annotated["TokenizerSpec", Flag("TOKENIZER", ANY_TOKENIZER, positional=True)] = field(
        kw_only=False
    )
    text: Annotated[
        str | bytes | None,
        Flag("TEXT", "A text to tokenize; or pipe one in, or give --file.", positional=True),
    ] = field(default=None, kw_only=False)
    file: Annotated[StrPath | None, Flag("FILE", "A text file to tokenize; - is standard input.")] = None
    allow_special: Annotated[bool, Flag(None, "Read a special token's spelling as that token.")] = False
    top: Annotated[int | None, Flag("N", "The tokens used most in the training corpus.", _LISTS, least=1)] = (
        None
    )
    rarest: Annotated[
        int | None, Flag("N", "The learned tokens in the fewest documents.", _LISTS, least=1)
    ] = None
    longest: Annotated[int | None, Flag("N", "The longest tokens.", _LISTS, least=1)] = None
    search: Annotated[str | bytes | None, Flag("TEXT", "The tokens that hold this text.", _LISTS)] = None
    ids: Annotated[Iterable[int], Flag("ID", "This token.", _LISTS, names=["--id"], repeats=True)] = ()

    def check(self) -> None:
        if self.text is not None and self.file is not None:
            raise InputError("Both TEXT and --file are given. Give one of them.")
        for name in "top", "rarest", "longest":
            if (limit := getattr(self, name)) is not None:
                check_integer(f"--{name}", limit, 1, sys.maxsize)
