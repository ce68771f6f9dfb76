"""The options of `adapt`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Annotated

from fewtok.learn.options import DeviceOptions
from fewtok.learn.settings import check_seed
from fewtok.options import (
    INPUTS,
    MODEL,
    RUNNING,
    SPECIALS,
    Checkpoints,
    Flag,
    InputOptions,
    Inputs,
    Overwrite,
    output_flag,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer
from fewtok.training.options import DocumentRuleOptions, Texts

MAX_ADDED = 1 << 17
DEFAULT_MINUTES = 10
TRAINING = "Training"


@dataclass(frozen=True, kw_only=True)
class AdaptOptions(DocumentRuleOptions, DeviceOptions, InputOptions):
    model: Annotated[
        StrPath,
        Flag("MODEL", "A causal language model: a folder, or a name on the Hub.", positional=True),
    ] = field(kw_only=False)
    inputs: Annotated[Inputs, INPUTS] = field(default=(), kw_only=False)
    texts: Texts = None
    output: Annotated[StrPath | None, output_flag("DIR", "The model folder to write.")] = None
    add: Annotated[int, Flag("N", "How many tokens to add. 2k is 2,048.")]
    drop: Annotated[
        int, Flag("N", "First drop the N tokens that this text and the ordinary text use least.", default="0")
    ] = 0
    split: Annotated[
        str | None,
        Flag(
            "NAME", "marks keeps combining marks with their letters.", None, "the base's", choices=["marks"]
        ),
    ] = None
    special: Annotated[
        Iterable[str] | str | None,
        Flag("TEXT", "A special token to add, as one of those.", SPECIALS, repeats=True),
    ] = None
    ordinary: Annotated[
        Inputs | None,
        Flag(
            "INPUT",
            "Text on which the model should stay as it is.",
            default="Python's help texts",
            repeats=True,
        ),
    ] = None
    overwrite: Overwrite = False
    minutes: Annotated[
        float | None,
        Flag("NUMBER", "The longest to train.", TRAINING, f"{DEFAULT_MINUTES}, without --train-tokens"),
    ] = None
    train_tokens: Annotated[
        int | None,
        Flag("COUNT", "The most tokens to train on, such as 500k.", TRAINING, "three times the text"),
    ] = None
    batch_tokens: Annotated[
        int | None, Flag("N", "The tokens in one step.", TRAINING, "512 on a CPU, 4096 on a GPU")
    ] = None
    lr: Annotated[float, Flag("RATE", "The peak learning rate, relative to a row's size.", MODEL)] = 0.05
    test: Annotated[
        Inputs | None, Flag("INPUT", "Held-out text to score.", None, "5% of the inputs", repeats=True)
    ] = None
    test_bytes: Annotated[int, Flag("SIZE", "How much of each held-out text the model scores.", MODEL)] = (
        16_000
    )
    seed: Annotated[int, Flag("N", "Seeds the order of the text.", RUNNING)] = 0
    checkpoints: Checkpoints = None

    def check(self) -> None:
        object.__setattr__(self, "seed", check_seed(self.seed))
        for name, least, most in (
            ("add", 1, MAX_ADDED),
            ("drop", 0, 1 << 24),
            ("train_tokens", 0, 10**13),
            ("batch_tokens", 1, 1 << 20),
            ("test_bytes", 1, 10**9),
        ):
            if (value := getattr(self, name)) is not None:
                flag = "--" + name.replace("_", "-")
                object.__setattr__(self, name, check_integer(flag, value, least, most))
        if self.minutes is not None and not 0 < self.minutes < math.inf:
            raise InputError(f"--minutes is {self.minutes}; give a number above 0, such as 10.")
        if not 0 < self.lr <= 1:
            raise InputError(f"--lr is {self.lr}; give a number above 0 and up to 1, such as 0.05.")
        if self.drop and self.ordinary is None:
            raise InputError(
                "--drop needs --ordinary, to tell which tokens are unused. "
                "Give text of every kind that the model should still read."
            )

    @property
    def seconds(self) -> float:
        """The longest to train."""
        return 60 * (self.minutes or (DEFAULT_MINUTES if self.train_tokens is None else math.inf))
