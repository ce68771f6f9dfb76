"""What the two stages learned, and its two files."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fewtok.learn.models.weights import tensors_like
from fewtok.learn.tuning.plan import Plan
from fewtok.learn.tuning.policy import Policy
from fewtok.runtime import array_files
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import validating
from fewtok.runtime.shapes import checked, is_number
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.folder import POLICY, TUNING
from fewtok.training.merges import Score

_KIND, _VERSION = "policy", 1

_SCORE = {
    "alpha": float,
    "association": str,
    "weights": [lambda weight: is_number(weight) and weight >= 0],
    "min_count": float,
}
_HEADER = {
    "score": _SCORE,
    "start": _SCORE,
    "terms": [str],
    "reward_names": [str],
    "target": str,
    "symbols": int,
    "merges": int,
    "plan": dict.fromkeys(Plan().to_json(), int),
    "rounds": [dict],
}


@dataclass(frozen=True)
class Round:
    """The policy is judged after stage 1, and the parameters are those after stage 2."""

    rewards: dict[str, float]  # of a merge, on average, when `policy`, `greedy` or `random` chooses
    symbols_per_token: dict[str, float]  # of the sample, by the same three
    alpha: float
    weights: list[float]
    reward_weights: list[float]
    temperature: float
    loss: float | None  # the probe's, on its validation half; None if stage 2 had nothing to choose from
    loss_at_start: float | None  # the same, had the starting parameters chosen


@dataclass(frozen=True)
class Learned:
    policy: Policy
    score: Score
    start: Score
    terms: list[str]  # the names of the score's weights
    reward_names: list[str]
    target: str  # of the probe: "labels" or "next token"
    symbols: int  # in the sample
    merges: int  # in an episode
    plan: Plan
    rounds: list[Round]

    def to_json(self) -> dict[str, Any]:
        return {
            **{
                name: getattr(self, name) for name in ("terms", "reward_names", "target", "symbols", "merges")
            },
            **{name: getattr(self, name).to_json() for name in ("score", "start", "plan")},
            "rounds": [asdict(entry) for entry in self.rounds],
        }

    def files(self) -> dict[str, bytes]:
        """The policy with all that was learned, and a copy of the figures for people and plots."""
        tensors = self.policy.state_dict()
        arrays = {
            name: array_files.compress(tensor.numpy().astype("<f4")) for name, tensor in tensors.items()
        }
        figures = {"format": "fewtok-tuning", "version": _VERSION} | self.to_json()
        return {
            POLICY: array_files.pack(_KIND, _VERSION, self.to_json(), arrays),
            TUNING: (json.dumps(figures, indent=2) + "\n").encode(),
        }

    @classmethod
    def load(cls, path: StrPath) -> "Learned":
        """From a folder that `tune` wrote, or from the policy file in it."""
        path = Path(path)
        if path.is_dir() and not (path / POLICY).exists():
            raise InputError(f"{path} has no {POLICY}. Give a folder that `fewtok tune` wrote.")
        path = path / POLICY if path.is_dir() else path
        _, header, arrays = array_files.read(path, _KIND, _VERSION)
        with torch.random.fork_rng(devices=[]):
            policy = Policy()
        with validating(path, "Restore it from a copy, or run `fewtok tune` again."):
            saved, wanted = checked(header, _HEADER), policy.state_dict()
            weights = {
                name: np.frombuffer(array_files.decompress(arrays.get(name), 4 * like.numel()), "<f4")
                .reshape(like.shape)
                .copy()
                for name, like in wanted.items()
            }
            policy.load_state_dict(tensors_like(wanted, weights))
            for name in "score", "start":
                saved[name] = Score(**saved[name] | {"weights": tuple(saved[name]["weights"])})
            if len(saved["score"].weights) != len(saved["terms"]):
                raise ValueError("it does not have one weight for each quality")
            if any(entry.keys() != {each.name for each in fields(Round)} for entry in saved["rounds"]):
                raise ValueError("a round lacks its figures")
            saved |= {"plan": Plan(**saved["plan"]), "rounds": [Round(**entry) for entry in saved["rounds"]]}
        return cls(policy, **saved)
