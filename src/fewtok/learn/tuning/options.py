"""The options of `tune`."""

from dataclasses import dataclass, field, fields
from typing import Annotated, Protocol

from fewtok.domains.options import DomainName, DomainOptions, SplitOptions
from fewtok.options import (
    INPUTS,
    QUALITY,
    RUNNING,
    SOLVING,
    Flag,
    InputOptions,
    Inputs,
    Options,
    Overwrite,
    Report,
    RunOptions,
    listing,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer
from fewtok.training.options import (
    DocumentRuleOptions,
    ScoreOptions,
    SpecialOptions,
    Texts,
    TokenizerOutput,
    VocabSize,
)

BUILDS = ("greedy", "policy")
MAX_ALPHA = 2.0

_LEARNING = "Learning"
_PLAN_RANGES = {
    "rounds": (1, 1000),
    "policy_steps": (0, 10**7),
    "score_steps": (0, 10**5),
    "sample": (1000, 10**8),
    "episode": (1, 10**6),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True, kw_only=True)
class Plan(Options):
    """How much `tune` learns from, and for how long."""

    rounds: Annotated[int, Flag("N", "Rounds; each trains the policy, then the score.", _LEARNING)] = 12
    policy_steps: Annotated[int, Flag("N", "Merges that PPO tries in a round; 0 skips it.", _LEARNING)] = 8192
    score_steps: Annotated[int, Flag("N", "Steps on the score in a round; 0 keeps it.", _LEARNING)] = 40
    sample: Annotated[int, Flag("COUNT", "The most symbols to learn from.", _LEARNING)] = 500_000
    episode: Annotated[int, Flag("N", "The most merges in a vocabulary of the sample.", _LEARNING)] = 1024
    seed: Annotated[int, Flag("N", "The same seed gives the same tokenizer.", RUNNING)] = 0

    def check(self) -> None:
        for name, (least, most) in _PLAN_RANGES.items():
            check_integer("--" + name.replace("_", "-"), getattr(self, name), least, most)

    def to_json(self) -> dict[str, int]:
        return {each.name: int(getattr(self, each.name)) for each in fields(Plan)}


def check_alpha(alpha: float) -> None:
    if not 0 <= alpha <= MAX_ALPHA:
        raise InputError(f"--alpha is {alpha}; tuning keeps it from 0 to {MAX_ALPHA:g}, so start it there.")


class SavedPolicy(Protocol):
    """`Learned`, which this module cannot name, since it holds a `Plan`."""

    @property
    def plan(self) -> Plan: ...


@dataclass(frozen=True, kw_only=True)
class TuneOptions(
    Plan,
    ScoreOptions,
    DocumentRuleOptions,
    SplitOptions,
    SpecialOptions,
    DomainOptions,
    InputOptions,
    RunOptions,
):
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Texts = None
    output: TokenizerOutput = None
    vocab_size: VocabSize
    build: Annotated[str, Flag("|".join(BUILDS), "Merge by the learned score, or by the policy.")] = "greedy"
    policy: Annotated[
        StrPath | SavedPolicy | None, Flag("DIR", "Learn nothing: build with what this folder holds.")
    ] = None
    domain: DomainName = None
    alpha: Annotated[
        float | None, Flag("NUMBER", "Where the exponent on quality starts, 0 to 2.", QUALITY, "the paper's")
    ] = None
    max_token_length: Annotated[
        int | None, Flag("N", "The most bytes, or symbols, in a learned token.", SOLVING, "1024")
    ] = None
    report: Report = None
    overwrite: Overwrite = False

    def check(self) -> None:
        if self.build not in BUILDS:
            raise InputError(f"There is no --build {self.build!r}. Choose {listing(BUILDS)}.")
        sets_score = (self.alpha, self.association, self.score) != (None, None, None)
        if self.policy is not None and (self.part(Plan) != Plan() or sets_score):
            raise InputError(
                "--policy brings its own score and learns nothing. Leave out the options for those."
            )
        if self.alpha is not None:
            check_alpha(self.alpha)
