"""The bilevel loop: the policy learns under a fixed score, then the score learns, and so on in turn."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from fewtok.learn.device import running
from fewtok.learn.tuning.gumbel import DRAWS, MAX_ALPHA, ScoreLearner
from fewtok.learn.tuning.learned import Learned, Round
from fewtok.learn.tuning.plan import Plan
from fewtok.learn.tuning.ppo import PolicyLearner, Yardstick, at_random, play
from fewtok.learn.tuning.problem import MergeProblem, sample_of
from fewtok.learn.tuning.rewards import Rewards
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError

_SYMBOLS_PER_MERGE = 16  # with fewer, an episode ends among pairs that occur once


def check_start(alpha: float) -> None:
    if not 0 <= alpha <= MAX_ALPHA:
        raise InputError(f"--alpha is {alpha}; tuning keeps it from 0 to {MAX_ALPHA:g}, so start it there.")


def learn(task: MergeProblem, plan: Plan, *, by_policy: bool = False) -> Learned:
    """Learn on a sample of a task whose rows are in reading order.

    Stage 2 studies the vocabularies that the final build would make: the policy's if `by_policy`.
    """
    check_start(task.score.alpha)
    task = _rehearsal(task, plan)
    rng, rounds = np.random.default_rng(plan.seed), []
    start, symbols = task.score, int(task.rated.pieces.lengths @ task.rated.counts)
    # One thread, because these networks gain nothing from more, and sums would depend on their number.
    with running(1), _own_generators(), progress.task("Learning", plan.rounds) as shown:
        stage_one = PolicyLearner(task, plan.policy_steps, plan.seed)
        stage_two = ScoreLearner(task, plan.rounds * plan.score_steps, rng)
        yardstick, policy = Yardstick(task, rng), stage_one.policy
        choosers = {"policy": policy.choose, "greedy": lambda _: 0, "random": at_random(rng)}
        for number in range(1, plan.rounds + 1):
            stage_one.learn(task, stage_two.reward_weights)
            rewards, symbols_per_token = {}, {}
            for name, choose in choosers.items():
                raw, end = play(task, choose)
                rewards[name] = yardstick(raw, stage_two.reward_weights)
                symbols_per_token[name] = symbols / end.merger.total

            fixed = max(task.slots - DRAWS, 0)
            merger = policy.build(task, fixed) if by_policy else task.merger()
            merger.merge_best(fixed)
            loss, loss_at_start = stage_two.learn(merger, plan.score_steps) or (None, None)
            task = replace(task, score=stage_two.score)
            rounds.append(
                Round(
                    rewards,
                    symbols_per_token,
                    task.score.alpha,
                    list(task.score.weights or ()),
                    stage_two.reward_weights.tolist(),
                    stage_two.temperature,
                    loss,
                    loss_at_start,
                )
            )
            shown.update(number, f"round {number} of {plan.rounds}, alpha {task.score.alpha:.2f}")
    target = "next token" if task.rated.labels is None else "labels"
    terms, reward_names = list(task.rated.names), Rewards(task).names
    return Learned(policy, task.score, start, terms, reward_names, target, symbols, task.slots, plan, rounds)


def _rehearsal(task: MergeProblem, plan: Plan) -> MergeProblem:
    """The task on a sample, with no more merges than that sample can tell apart."""
    sample = sample_of(task.rated, plan.sample, plan.seed)
    slots = min(task.slots, plan.episode, max(len(sample.pieces.values) // _SYMBOLS_PER_MERGE, 1))
    score = replace(task.score, weights=tuple(task.score.weights or sample.weights))
    task = replace(task, rated=sample, slots=slots, score=score)
    if not slots:
        raise InputError(
            "--vocab-size leaves no room for a merge, so there is nothing to tune. Give more ids."
        )
    if not len(task.merger().leaders(1).pairs):
        raise InputError("The inputs hold no two symbols that could merge. Give more data to tune on.")
    return task


@contextmanager
def _own_generators() -> Iterator[None]:
    """Leave the caller's global random generators as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
