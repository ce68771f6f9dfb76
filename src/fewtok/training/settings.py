"""The choices that shape a tokenizer, checked before any work is done."""

import math
from dataclasses import dataclass, field
from typing import Any

from fewtok.certificate import LONGEST_TOKEN
from fewtok.runtime.errors import InputError
from fewtok.runtime.validation import check_whole
from fewtok.tokenizer import Specials
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import LARGEST_VOCABULARY
from fewtok.training.convex.devices import DEFAULT_DEVICE, check_device
from fewtok.training.convex.solution import Goal
from fewtok.training.memory import MIN_MEMORY, Budget
from fewtok.training.merges import Score
from fewtok.training.methods import METHODS
from fewtok.training.shaping import Shaping

ROUNDINGS = ("dive", "det", "bias", "int")
DEFAULT_LENGTH = 32


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `fewtok.train`."""

    vocab_size: int
    specials: Specials
    symbols: int = BYTES.size  # in the alphabet
    method: str = "convex"
    alpha: float | None = None  # for the quality method, None is the domain's own
    association: str | None = None
    score: str | None = None  # the name of a preset
    weights: tuple[float, ...] | None = None  # of the quality terms, in place of the domain's own
    max_token_length: int | None = None
    gap: float = 0.1
    rounding: str = "dive"
    time_limit: float | None = None
    max_passes: int | None = None
    certify: bool = False
    memory: int | str | None = None
    device: str | None = None
    shaping: Shaping = field(default_factory=Shaping)

    def __post_init__(self) -> None:
        for flag, value, choices in (
            ("--method", self.method, METHODS),
            ("--rounding", self.rounding, ROUNDINGS),
        ):
            if value not in choices:
                raise InputError(f"There is no {flag} {value!r}. Choose from {', '.join(choices)}.")
        if self.method != "convex" and self.rounding != "dive":
            raise InputError("--rounding belongs to --method convex. Leave one of them out.")
        self._check_quality()
        fixed, unit = self.symbols + len(self.specials), "bytes" if self.symbols == BYTES.size else "symbols"
        reason = f" The {self.symbols:,} {unit} and {len(self.specials)} special token(s) take an id each."
        check_whole("--vocab-size", self.vocab_size, fixed, LARGEST_VOCABULARY, reason)
        self._check_shaping()
        if self.memory is not None and self.budget.bytes < MIN_MEMORY:
            raise InputError(f"--memory is {self.memory!r}; give a size of at least 500MB, such as 16GB.")
        if self.max_token_length is not None:
            check_whole("--max-token-length", self.max_token_length, 2, LONGEST_TOKEN)
        if self.max_passes is not None:
            check_whole("--max-passes", self.max_passes, 1, 10**9)
        if not 0 <= self.gap < math.inf:
            raise InputError(f"--gap is {self.gap}; give a percentage of 0 or more, such as 0.1.")
        if self.time_limit is not None and not 0 <= self.time_limit < math.inf:
            raise InputError(f"--time-limit is {self.time_limit}; give a number of seconds.")
        if self.device not in (None, DEFAULT_DEVICE) and self.method != "convex" and not self.certify:
            raise InputError("--device runs the solver of --method convex or --certify. Leave it out.")
        check_device(self.device)

    def _check_shaping(self) -> None:
        shaping = self.shaping
        if not shaping.flags:
            return
        if self.method != "convex":
            raise InputError(f"{shaping.flags[0]} belongs to --method convex. Leave one of them out.")
        if self.alpha and shaping.rereads:
            raise InputError("--alpha excludes --phrases, --balance, --robust and --min-documents.")
        if (lacking := 1 + shaping.phrases - self.slots) > 0:
            raise InputError(
                f"--vocab-size {self.vocab_size:,} leaves no room to learn beside the bytes, the specials "
                f"and {len(shaping.required):,} required tokens. Give at least {self.vocab_size + lacking:,}."
            )

    def _check_quality(self) -> None:
        if self.method not in ("convex", "quality") and self.alpha is not None:
            raise InputError(f"--alpha belongs to --method quality or convex; {self.method} ignores quality.")
        for name in "association", "score", "weights":
            if self.method != "quality" and getattr(self, name) is not None:
                raise InputError(f"--{name} belongs to --method quality. Give that, or leave it out.")
        preset = Score.preset(self.score or "default").association
        if self.score not in (None, "default") and self.scoring.association != preset:
            raise InputError(f"--score {self.score} has the association {preset}. Leave --association out.")
        Score(self.alpha or 0, self.association or preset)

    @property
    def uses_quality(self) -> bool:
        return self.method == "quality" or bool(self.alpha)

    @property
    def scoring(self) -> Score:
        """What the quality method ranks pairs by."""
        given = {name: getattr(self, name) for name in ("alpha", "association", "weights")}
        return Score.preset(self.score or "default", **{k: v for k, v in given.items() if v is not None})

    @property
    def slots(self) -> int:
        """The number of tokens to learn."""
        return int(self.vocab_size) - self.symbols - len(self.specials) - len(self.shaping.required)

    @property
    def budget(self) -> Budget:
        return Budget(self.memory, self.slots)

    def goal(self, started: float, *, for_bound: bool = False) -> Goal:
        """`started`, on `time.monotonic`, is when the time limit began."""
        deadline = None if self.time_limit is None else started + self.time_limit
        return Goal(
            self.gap,
            self.rounding,
            deadline,
            self.max_passes,
            for_bound,
            self.device,
            self.budget.most_solved,
        )

    @property
    def max_length(self) -> int:
        """BPE as others train it has no cap, so by default it gets the widest that a certificate covers."""
        return int(self.max_token_length or (DEFAULT_LENGTH if self.method == "convex" else LONGEST_TOKEN))

    def to_json(self) -> dict[str, Any]:
        options: dict[str, Any] = {
            "vocab_size": int(self.vocab_size),
            "method": self.method,
            "max_token_length": self.max_length,
        }
        if self.uses_quality:
            options |= self.scoring.to_json() if self.method == "quality" else {"alpha": self.alpha}
        if self.method == "convex" or self.certify:
            options |= {name: getattr(self, name) for name in ("gap", "rounding", "time_limit", "max_passes")}
        if self.device not in (None, DEFAULT_DEVICE):
            options["device"] = self.device
        return options | self.shaping.to_json()
