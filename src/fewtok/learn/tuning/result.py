"""What `tune` learned, and its two files: `policy.safetensors` and `tuning.json`."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import torch

from fewtok.learn.models.model import tensors_like
from fewtok.learn.tuning.options import Plan
from fewtok.learn.tuning.policy import Policy
from fewtok.runtime import array_files
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count, Number, convert, validating
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.folder import POLICY, TUNING
from fewtok.training.merges import Score

_KIND, _VERSION = "policy", 1


@dataclass(frozen=True)
class Round:
    """The policy is judged after stage 1, and the parameters are those after stage 2."""

    rewards: dict[str, Number]  # of a merge, on average, when `policy`, `greedy` or `random` chooses
    symbols_per_token: dict[str, Number]  # of the sample, by the same three
    alpha: Number
    weights: list[Number]
    reward_weights: list[Number]
    temperature: Number
    loss: Number | None  # the probe's, on its validation half; None if stage 2 had nothing to choose from
    loss_at_start: Number | None  # the same, had the starting parameters chosen


class _Header(msgspec.Struct):
    """The policy file's header: every field of `Learned` but the policy."""

    score: Score
    start: Score
    terms: list[str]
    reward_names: list[str]
    target: str
    symbols: Count
    merges: Count
    plan: Plan
    rounds: Annotated[list[Round], msgspec.Meta(min_length=1)]

    def __post_init__(self) -> None:
        for score in self.score, self.start:
            if score.weights is None or len(score.weights) != len(self.terms):
                raise ValueError("it does not have one weight for each quality")
            if not all(0 <= weight < 1e300 for weight in score.weights):
                raise ValueError("a weight is negative or not finite")


@dataclass(frozen=True)
class Learned:
    """The merge policy, the score's parameters, and the learning curves."""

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
            "terms": self.terms,
            "reward_names": self.reward_names,
            "target": self.target,
            "symbols": self.symbols,
            "merges": self.merges,
            "score": self.score.to_json(),
            "start": self.start.to_json(),
            "plan": self.plan.to_json(),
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
            saved, wanted = convert(header, _Header), policy.state_dict()
            weights = {
                name: np.frombuffer(array_files.decompress(arrays.get(name), 4 * like.numel()), "<f4")
                .reshape(like.shape)
                .copy()
                for name, like in wanted.items()
            }
            policy.load_state_dict(tensors_like(wanted, weights))
        return cls(policy, **msgspec.structs.asdict(saved))
