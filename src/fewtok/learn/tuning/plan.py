"""How much the two stages learn from, and for how long."""

from dataclasses import asdict, dataclass
from typing import Any

from fewtok.runtime.validation import check_whole

_RANGES = {
    "rounds": (1, 1000),
    "policy_steps": (0, 10**7),
    "score_steps": (0, 10**5),
    "sample": (1000, 10**8),
    "episode": (1, 10**6),
    "seed": (0, 2**31 - 1),
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    rounds: int = 12  # each runs stage 1, then stage 2
    policy_steps: int = 8192  # merges that stage 1 tries in a round
    score_steps: int = 40  # gradient steps that stage 2 takes in a round
    sample: int = 500_000  # the most symbols to learn from
    episode: int = 1024  # the most merges in a vocabulary of that sample
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            check_whole("--" + name.replace("_", "-"), getattr(self, name), least, most)

    def to_json(self) -> dict[str, Any]:
        return {name: int(value) for name, value in asdict(self).items()}
