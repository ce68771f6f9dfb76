"""`fewtok.tune`: the two learning stages in turn, and then the tokenizer that they lead to."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch

from fewtok.corpus import expand
from fewtok.learn.device import torch_threads
from fewtok.learn.tuning.environment import MergeProblem, Rewards, sample_of
from fewtok.learn.tuning.merge_score import DRAWS, ScoreLearner
from fewtok.learn.tuning.options import Plan, TuneOptions, check_alpha
from fewtok.learn.tuning.policy import PolicyLearner, RewardBaseline, random_policy, rollout
from fewtok.learn.tuning.report import tuning_page
from fewtok.learn.tuning.result import Learned, Round
from fewtok.measure.report import report_or_warn
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.tokenizer import Tokenizer, check_output
from fewtok.tokenizer.export.compatibility import runtimes_json
from fewtok.tokenizer.manifest import TuningEntry
from fewtok.training.assembly import record
from fewtok.training.holdout import check_report
from fewtok.training.methods import Trainer
from fewtok.training.options import TrainOptions
from fewtok.training.result import Trained, Vocabulary
from fewtok.training.train import check_aims, open_trainer, read_corpus, train_from_statistics
from fewtok.training.user_tokens import special_tokens

_SYMBOLS_PER_MERGE = 16  # with fewer, an episode ends among pairs that occur once


@dataclass(frozen=True)
class Tuned:
    trained: Trained
    learned: Learned
    build: str

    @property
    def tokenizer(self) -> Tokenizer:
        return self.trained.tokenizer

    def to_json(self) -> dict[str, Any]:
        read = self.trained.counts.stats.to_json()
        runtimes = runtimes_json(self.tokenizer.runtimes())
        tuning = {"build": self.build, "tuning": self.learned.to_json(), "runtimes": runtimes}
        return read | self.trained.to_json() | tuning

    def __repr__(self) -> str:
        return (
            f"<Tuned: {self.tokenizer.vocab_size:,} ids, alpha {self.learned.score.alpha:.3g}, {self.build}>"
        )

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write an ordinary tokenizer folder that also holds the policy and the curves."""
        self.tokenizer.save(path, overwrite, beside=self.learned.files())

    def save_report(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the report, one HTML file that needs no network."""
        tuning_page(self.learned, self.build).save(path, overwrite=overwrite)


@takes(TuneOptions)
def tune(options: TuneOptions) -> Tuned:
    """Learn a merge policy and the merge score's parameters, then build a tokenizer with them.

    `alpha` is where learning starts. With `policy`, the `learned` or the folder of an earlier run, nothing
    is learned.
    """
    policy, sources = options.policy, expand(options.inputs)
    learned = Learned.load(policy) if isinstance(policy, str | os.PathLike) else cast(Learned | None, policy)
    if options.output is not None:
        check_output(options.output, options.overwrite)
    if options.report:
        check_report(options.report, options.output, sources, options.overwrite)
    training = options.part(TrainOptions, inputs=sources, method="quality", output=None, report=None)
    labels = {"label_field": options.label_field, "window": options.window}
    with (
        progress.shown(options.progress),
        open_trainer(training, special_tokens(training), **labels) as trainer,
    ):
        tuned = _learn_and_build(trainer, options, learned)
    if options.output is not None:
        tuned.save(options.output, options.overwrite)
    if options.report:
        report_or_warn(tuned, options.report, options.overwrite)
    return tuned


def _learn_and_build(trainer: Trainer, options: TuneOptions, learned: Learned | None) -> Tuned:
    check_aims(trainer)
    # All of the corpus is read first, so that a bad record does not come to light after the learning.
    domain, statistics = trainer.domain, read_corpus(trainer)
    assert statistics.rated is not None
    problem = MergeProblem(
        statistics.rated, trainer.slots, trainer.score, trainer.options.max_length, domain.affinity
    )
    by_policy = options.build == "policy"
    if learned is None:
        in_order = replace(problem, rated=domain.rated(ordered=True))
        learned = learn(in_order, options.part(Plan), by_policy=by_policy)
        _warn_if_nothing_learned(learned, options)
    elif tuple(learned.terms) != problem.rated.names:
        place = f" in {path_or_url(options.policy)}" if isinstance(options.policy, str | os.PathLike) else ""
        raise InputError(
            f"The policy{place} was learned on the qualities {', '.join(learned.terms)}, and these inputs "
            f"have {', '.join(problem.rated.names)}. Give data of the same kind, or leave out --policy."
        )

    trainer.score, chosen = learned.score, None
    if by_policy:
        with torch_threads(1), progress.task("Merging by the policy", problem.slots) as shown:
            merges = learned.policy.build(replace(problem, score=learned.score), shown=shown).result()
        chosen = Vocabulary(merges.tokens, merges.pairs)
    trained = train_from_statistics(trainer, statistics, chosen=chosen)
    record(trained.tokenizer, tuning=TuningEntry(build=options.build, **learned.plan.to_json()))
    return Tuned(trained, learned, options.build)


def _warn_if_nothing_learned(learned: Learned, options: TuneOptions) -> None:
    if options.label_field and learned.target != "labels":
        warn("The sample has fewer than two classes, so the next token was predicted instead of the label.")
    if all(entry.loss is None for entry in learned.rounds):
        warn("The data is too small for stage 2, so the score keeps its start. Lower --episode.")


def learn(problem: MergeProblem, plan: Plan, *, by_policy: bool = False) -> Learned:
    """The bilevel loop: the policy learns under a fixed score, then the score learns, and so on in turn.

    Both learn on a sample of `problem`, whose rows must be in reading order.
    Stage 2 studies the vocabularies that the final build would make: the policy's if `by_policy`.
    """
    check_alpha(problem.score.alpha)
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
