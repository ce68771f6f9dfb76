"""Stage 1: training the policy with PPO, while the score stays as it is."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor, nn

from fewtok.learn.tuning.environment import MergeEnv
from fewtok.learn.tuning.episode import Episode
from fewtok.learn.tuning.policy import WIDTH, Policy, state_network
from fewtok.learn.tuning.problem import MergeProblem
from fewtok.learn.tuning.rewards import Rewards, standardised
from fewtok.runtime.arrays import Array

_ROLLOUT = 512  # merges between updates
_MAX_ENVIRONMENTS = 8  # stepped side by side, to share a pass through the network


class PolicyLearner:
    """It seeds the global generators of Python, NumPy and PyTorch, from which the library draws."""

    def __init__(self, task: MergeProblem, steps: int, seed: int) -> None:
        """Each call of `learn` tries `steps` merges, rounded up to whole rollouts."""
        count = _MAX_ENVIRONMENTS
        while count > 1 and count * task.slots > steps:  # each must reach the end of its vocabulary
            count //= 2
        self._steps, self._environments = steps, DummyVecEnv([partial(MergeEnv, task)] * count)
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

    def learn(self, task: MergeProblem, reward_weights: Array) -> None:
        for environment in cast(list[MergeEnv], self._environments.envs):
            environment.task, environment.reward_weights = task, reward_weights
        if self._steps:
            self._model.learn(self._steps)


def play(task: MergeProblem, choose: Callable[[Episode], int]) -> tuple[Array, Episode]:
    """The raw rewards of each merge of one episode, and its end."""
    episode, rewards, raw = Episode(task), Rewards(task), []
    while not episode.over:
        choice = choose(episode)
        raw.append(rewards.of(episode.merger, episode.candidates, choice))
        episode.merge(choice)
    return np.array(raw), episode


def at_random(rng: np.random.Generator) -> Callable[[Episode], int]:
    return lambda episode: int(rng.integers(len(episode.candidates.pairs)))


class Yardstick:
    """Rewards on the fixed scale of one random episode.

    The moving scale of training follows the policy, so under it every policy earns about nothing.
    """

    def __init__(self, task: MergeProblem, rng: np.random.Generator) -> None:
        raw, _ = play(task, at_random(rng))
        self._mean, self._spread = raw.mean(axis=0), raw.std(axis=0)

    def __call__(self, raw: Array, reward_weights: Array) -> float:
        """The mean reward of a merge."""
        return float(standardised(raw - self._mean, self._spread).mean(axis=0) @ reward_weights)


class _Networks(nn.Module):
    """What the library calls an extractor. The actor's "latent" is already the logits."""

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
