"""The options of `curate`, and the names of its steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any

from fewtok.options import (
    INPUTS,
    REPORTING,
    ClusterOptions,
    Compress,
    Flag,
    InputOptions,
    Inputs,
    Overwrite,
    RunOptions,
    SourceField,
    listing,
    output_flag,
    tokenizers_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath

if TYPE_CHECKING:
    from fewtok.tokenizer.backends import TokenizerSpec

# In running order. Deduplication precedes the filters, and redaction is last, so checks see the true text.
# Boilerplate goes once exact copies are found, and before it makes different pages look like near ones.
# The step "near-dedup" is the class `NearDedup`, which `config.step_type` finds in steps/.
STEPS = (
    "repair", "exact-dedup", "boilerplate", "near-dedup", "language", "quality", "profanity", "license",
    "contamination", "injection", "synthetic", "secrets", "pii",
)  # fmt: skip
DEFAULT_STEPS = (
    "repair",
    "exact-dedup",
    "boilerplate",
    "near-dedup",
    "language",
    "quality",
    "secrets",
    "pii",
)

STEPS_PANEL = "Steps"  # a heading of --help

Tables = Mapping[str, Mapping[str, Any]]  # each step's options, as in a TOML file


@dataclass(frozen=True, kw_only=True)
class CurateOptions(ClusterOptions, RunOptions, InputOptions):
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    output: Annotated[
        StrPath | None, output_flag("DIR", "The folder for kept/, removed/ and the report.", required=False)
    ] = field(default=None, kw_only=False)
    texts: Iterable[Any] | None = None
    steps: Annotated[
        str | Iterable[str] | None,
        Flag(
            "A,B",
            f"Any of {listing([*STEPS, 'default'])}, which stands for {', '.join(DEFAULT_STEPS)}.",
            STEPS_PANEL,
            choices=(*STEPS, "default"),
            repeats=True,
        ),
    ] = None
    config: Annotated[StrPath | None, Flag("FILE.toml", "Steps and their options.", STEPS_PANEL)] = None
    options: Tables | Sequence[Tables] = ()
    languages: Annotated[
        str | Sequence[str] | None,
        Flag("A,B", "Keep only these languages, such as en,de.", STEPS_PANEL, repeats=True),
    ] = None
    licenses: Annotated[
        str | Sequence[str] | None,
        Flag("A,B", "Keep only code under these SPDX licences.", STEPS_PANEL, repeats=True),
    ] = None
    benchmark: Annotated[
        StrPath | Sequence[StrPath] | None,
        Flag("FILE", "Remove documents that hold its items.", STEPS_PANEL, repeats=True),
    ] = None
    classifier: Annotated[
        Callable[[str], float] | None,
        Flag("MODULE:FUNCTION", "Your function that scores a text's toxicity, 0 to 1.", STEPS_PANEL),
    ] = None
    dry_run: Annotated[bool, Flag(None, "Audit: write nothing but a --report.")] = False
    tokenizer: Annotated[
        "TokenizerSpec | None",
        replace(tokenizers_flag("Count tokens with it.", "an estimate"), repeats=False),
    ] = None
    by: SourceField = None
    report: Annotated[StrPath | None, Flag("FILE.html", "Write the report here too.", REPORTING)] = None
    examples: Annotated[
        int, Flag("N", "Examples of each reason in the report; with 0 it quotes none.", REPORTING, least=0)
    ] = 3
    compress: Compress = False
    overwrite: Overwrite = False

    def check(self) -> None:
        if self.output is None and not self.dry_run:
            raise InputError("Name a folder to write with -o, or pass --dry-run (dry_run=True in Python).")

    @property
    def tables(self) -> list[Tables]:
        """`options`, and then the keywords that each stand for one option of a step."""
        shortcuts = [
            ("language", "keep", self.languages),
            ("license", "allow", self.licenses),
            ("contamination", "benchmarks", self.benchmark),
            ("profanity", "classifier", self.classifier),
        ]
        given = [self.options] if isinstance(self.options, Mapping) else self.options
        return [*given, *({step: {key: value}} for step, key, value in shortcuts if value)]
