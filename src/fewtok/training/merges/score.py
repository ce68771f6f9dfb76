"""What makes one pair a better merge than another."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from fewtok.runtime.errors import InputError

ASSOCIATIONS = ("count", "pmi", "ratio")
MAX_ALPHA = 16  # beyond it, the scores of the worst qualities near the smallest float


@dataclass(frozen=True)
class Score:
    """A pair (a, b) scores `association * ((q_a + q_b) / 2 + 1e-8) ** alpha`.

    q_a is the mean quality of token a wherever it now stands. With counts f, out of N tokens in all, the
    association is f(a,b) for `count`; f(a,b) * log(N f(a,b) / (f(a) f(b))) for `pmi`, the logarithm being
    at least 1e-8; and f(a,b) / (f(a) f(b) + 1e-8) for `ratio`.
    """

    alpha: float = 1.0
    association: str = "count"
    weights: tuple[float, ...] | None = None  # of the quality terms, in place of the corpus's own
    min_count: int = 1  # no rarer pair is merged

    def __post_init__(self) -> None:
        if not 0 <= self.alpha <= MAX_ALPHA:
            raise InputError(f"--alpha is {self.alpha}; give a number from 0 to {MAX_ALPHA}, such as 1.")
        if self.association not in ASSOCIATIONS:
            raise InputError(
                f"There is no --association {self.association!r}. Choose from {', '.join(ASSOCIATIONS)}."
            )
        if not 1 <= self.min_count < math.inf:
            raise InputError(f"min_count is {self.min_count}; give 1 or more.")

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Score":
        """`paper` is QA-Token's formula as printed, `default` is count times quality."""
        presets = {"default": cls(), "paper": cls(association="ratio")}
        if name not in presets:
            raise InputError(f"There is no --score {name!r}. Choose from {', '.join(presets)}.")
        return replace(presets[name], **changes)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"weights": None if self.weights is None else list(self.weights)}
