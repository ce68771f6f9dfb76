"""The options of `verify`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from fewtok.options import INPUTS, Flag, InputOptions, Inputs, RunOptions, SchedulerOptions
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.options import ANY_TOKENIZER

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.tokenizer.backends import TokenizerSpec


@dataclass(frozen=True, kw_only=True)
class TokenizerCorpusOptions(InputOptions, SchedulerOptions, RunOptions):
    """Any tokenizer, and a corpus to encode with it."""

    tokenizer: Annotated["TokenizerSpec", Flag("TOKENIZER", ANY_TOKENIZER, positional=True)] = field(
        kw_only=False
    )
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Iterable[str | bytes] | None = None


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(TokenizerCorpusOptions):
    """It has no checkpoints: a check must count the corpus for itself."""

    certificate: Annotated[
        "Certificate | StrPath | None",
        Flag(
            "FILE", "The file from `fewtok certify -o`, or from training.", default="the fewtok folder's own"
        ),
    ] = None
