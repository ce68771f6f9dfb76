"""The bilevel loop: the policy learns under a fixed score, then the score learns, and so on in turn."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from fewtok.learn.device import torch_threads
from fewtok.learn.options import Plan
from fewtok.learn.tuning.environment import MergeProblem, Rewards, sample_of
from fewtok.learn.tuning.policy import PolicyLearner, RewardBaseline, random_policy, rollout
from fewtok.learn.tuning.result import Learned, Round
from fewtok.learn.tuning.score import DRAWS, MAX_ALPHA, ScoreLearner
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError

_SYMBOLS_PER_MERGE = 16  # with fewer, an episode ends among pairs that occur once


def check_start(alpha: float) -> None:
    if not 0 <= alpha <= MAX_ALPHA:
        raise InputError(f"--alpha is {alpha}; tuning keeps it from 0 to {MAX_ALPHA:g}, so start it there.")


def learn(problem: MergeProblem, plan: Plan, *, by_policy: bool = False) -> Learned:
    """Learn on a sample of a problem whose rows are in reading order.

    Stage 2 studies the vocabularies that the final build would make: the policy's if `by_policy`.
    """
    check_start(problem.score.alpha)
    problem = _subsampled(problem, plan)
    rng, rounds = np.random.default_rng(plan.seed), []
    start, symbols = problem.score, int(problem.rated.pieces.lengths @ problem.rated.counts)
    # One thread, because these networks gain nothing from more, and sums would depend on their number.
    with torch_threads(1), _restoring_rngs(), progress.task("Learning", plan.rounds) as shown:
        policy_learner = PolicyLearner(problem, plan.policy_steps, plan.seed)
        score_learner = ScoreLearner(problem, plan.rounds * plan.score_steps, rng)
        baseline, policy = RewardBaseline(problem, rng), policy_learner.policy
        choosers = {"policy": policy.choose, "greedy": lambda _: 0, "random": random_policy(rng)}
        for number in range(1, plan.rounds + 1):
            policy_learner.learn(problem, score_learner.reward_weights)
            rewards, symbols_per_token = {}, {}
            for name, choose in choosers.items():
                raw, end = rollout(problem, choose)
                rewards[name] = baseline(raw, score_learner.reward_weights)
                symbols_per_token[name] = symbols / end.merger.total

            fixed = max(problem.slots - DRAWS, 0)
            merger = policy.build(problem, fixed) if by_policy else problem.merger()
            merger.merge_best(fixed)
            loss, loss_at_start = score_learner.learn(merger, plan.score_steps) or (None, None)
            problem = replace(problem, score=score_learner.score)
            rounds.append(
                Round(
                    rewards,
                    symbols_per_token,
                    problem.score.alpha,
                    list(problem.score.weights or ()),
                    score_learner.reward_weights.tolist(),
                    score_learner.temperature,
                    loss,
                    loss_at_start,
                )
            )
            shown.update(number, f"round {number} of {plan.rounds}, alpha {problem.score.alpha:.2f}")
    target = "next token" if problem.rated.labels is None else "labels"
    terms, reward_names = list(problem.rated.names), Rewards(problem).names
    return Learned(
        policy, problem.score, start, terms, reward_names, target, symbols, problem.slots, plan, rounds
    )


def _subsampled(problem: MergeProblem, plan: Plan) -> MergeProblem:
    """The problem on a sample, with no more merges than that sample can tell apart."""
    sample = sample_of(problem.rated, plan.sample, plan.seed)
    slots = min(problem.slots, plan.episode, max(len(sample.pieces.values) // _SYMBOLS_PER_MERGE, 1))
    score = replace(problem.score, weights=tuple(problem.score.weights or sample.weights))
    problem = replace(problem, rated=sample, slots=slots, score=score)
    if not slots:
        raise InputError(
            "--vocab-size leaves no room for a merge, so there is nothing to tune. Give more ids."
        )
    if not len(problem.merger().leaders(1).pairs):
        raise InputError("The inputs hold no two symbols that could merge. Give more data to tune on.")
    return problem


@contextmanager
def _restoring_rngs() -> Iterator[None]:
    """Leave the caller's global random generators as they were."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
