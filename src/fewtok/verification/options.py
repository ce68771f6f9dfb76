"""The options of `verify`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated

from fewtok.domains.options import PassOptions
from fewtok.options import INPUTS, Flag, Inputs
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.options import ANY_TOKENIZER

if TYPE_CHECKING:
    from fewtok.certificate import Certificate
    from fewtok.tokenizer.backends import TokenizerSpec


@dataclass(frozen=True, kw_only=True)
class TokenizerCorpusOptions(PassOptions):
    """Any tokenizer, and a corpus to encode with it."""

    tokenizer: Annotated["TokenizerSpec", Flag("TOKENIZER", ANY_TOKENIZER, positional=True)] = field(
        kw_only=False
    )
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Iterable[str | bytes] | None = None


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(TokenizerCorpusOptions):
    certificate: Annotated[
        "Certificate | StrPath | None",
        Flag(
            "FILE", "The file from `fewtok certify -o`, or from training.", default="the fewtok folder's own"
        ),
    ] = None
