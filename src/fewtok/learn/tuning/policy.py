"""Stage 1: the policy network that picks a merge, trained with PPO while the score stays fixed."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, nn

from fewtok.learn.tuning.environment import (
    CANDIDATES,
    FEATURES,
    OBSERVATION,
    SUMMARY,
    Episode,
    MergeEnv,
    MergeProblem,
    Rewards,
    standardised,
)
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.training.merges import Merger

WIDTH = 128  # of the last hidden layer of `state_network`

_ROLLOUT = 512  # merges between updates
_MAX_ENVIRONMENTS = 8  # stepped side by side, to share a pass through the network


def state_network() -> nn.Sequential:
    return nn.Sequential(nn.Linear(OBSERVATION, 256), nn.ReLU(), nn.Linear(256, WIDTH), nn.ReLU())


class Policy(nn.Module):
    """A logit for each candidate, from its own features and from what the paper's MLP makes of the state.

    All candidates share the layers that read their features. With an output of the MLP for each instead,
    the same lesson must be learned fifty times over.
    """

    def __init__(self) -> None:
        super().__init__()
        self.state = nn.Sequential(*state_network(), nn.Linear(WIDTH, 32))
        self.candidate = nn.Linear(FEATURES, 32)
        self.logit = nn.Linear(32, 1, bias=False)
        # Untrained, it has no preference, and taking the first of equals is the greedy build.
        nn.init.zeros_(self.logit.weight)

    def forward(self, observations: Tensor) -> Tensor:
        candidates = observations[:, SUMMARY:].reshape(-1, CANDIDATES, FEATURES)
        hidden = self.candidate(candidates) + self.state(observations)[:, None]
        return self.logit(hidden.relu())[..., 0]

    @torch.no_grad()
    def choose(self, episode: Episode) -> int:
        """The likeliest action."""
        logits = self(torch.from_numpy(episode.observation())[None])
        return int(logits[0, : len(episode.candidates.pairs)].argmax())

    def build(
        self, problem: MergeProblem, until: int | None = None, shown: progress.Task | None = None
    ) -> Merger:
        """Merge as the policy chooses, until there are `until` merges or the vocabulary is full."""
        episode = Episode(problem)
        while not episode.over and episode.merger.made != until:
            episode.merge(self.choose(episode))
            if shown:
                shown.update(episode.merger.made, f"{episode.merger.made:,} merges")
        return episode.merger


class PolicyLearner:
    """PPO. It seeds the global generators of Python, NumPy and PyTorch, from which the library draws."""

    def __init__(self, problem: MergeProblem, steps: int, seed: int) -> None:
        """Each call of `learn` tries `steps` merges, rounded up to whole rollouts."""
        count = _MAX_ENVIRONMENTS
        while count > 1 and count * problem.slots > steps:  # each must reach the end of its vocabulary
            count //= 2
        self._steps, self._environments = steps, DummyVecEnv([partial(MergeEnv, problem)] * count)
        self._model = MaskablePPO(
            _ActorCritic,
            self._environments,
            learning_rate=3e-4,
            n_steps=_ROLLOUT // count,
            batch_size=128,
            n_epochs=4,
            gamma=1.0,
            gae_lambda=0.95,
            clip_range=0.2,
            ent_coef=0.01,
            vf_coef=0.5,
            # Undiscounted returns are large, and a norm shared with the critic would silence the actor.
            max_grad_norm=math.inf,
            seed=seed,
            device="cpu",
        )
        self._model.set_logger(Logger(None, []))  # the default one makes a folder

    @property
    def policy(self) -> Policy:
        return cast(_Networks, self._model.policy.mlp_extractor).actor

    def learn(self, problem: MergeProblem, reward_weights: Array) -> None:
        for environment in cast(list[MergeEnv], self._environments.envs):
            environment.problem, environment.reward_weights = problem, reward_weights
        if self._steps:
            self._model.learn(self._steps)


def rollout(problem: MergeProblem, choose: Callable[[Episode], int]) -> tuple[Array, Episode]:
    """The raw rewards of each merge of one episode, and its end."""
    episode, rewards, raw = Episode(problem), Rewards(problem), []
    while not episode.over:
        choice = choose(episode)
        raw.append(rewards.of(episode.merger, episode.candidates, choice))
        episode.merge(choice)
    return np.array(raw), episode


def random_policy(rng: np.random.Generator) -> Callable[[Episode], int]:
    return lambda episode: int(rng.integers(len(episode.candidates.pairs)))


class RewardBaseline:
    """Rewards on the fixed scale of one random episode.

    The moving scale of training follows the policy, so under it every policy earns about nothing.
    """

    def __init__(self, problem: MergeProblem, rng: np.random.Generator) -> None:
        raw, _ = rollout(problem, random_policy(rng))
        self._mean, self._spread = raw.mean(axis=0), raw.std(axis=0)

    def __call__(self, raw: Array, reward_weights: Array) -> float:
        """The mean reward of a merge."""
        return float(standardised(raw - self._mean, self._spread).mean(axis=0) @ reward_weights)


class _Networks(nn.Module):
    """Stable-Baselines3's `mlp_extractor`. The actor's "latent" is already the logits."""

    def __init__(self) -> None:
        super().__init__()
        self.actor, self.critic = Policy(), state_network()

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(observations), self.critic(observations)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self.actor(observations)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.critic(observations)


class _ActorCritic(MaskableActorCriticPolicy):
    def _build(self, lr_schedule: Callable[[float], float]) -> None:
        self.mlp_extractor = cast(Any, _Networks())
        self.action_net, self.value_net = nn.Identity(), nn.Linear(WIDTH, 1)
        options: dict[str, Any] = {"lr": lr_schedule(1), "fused": True}
        self.optimizer = self.optimizer_class(self.parameters(), **options)
