"""From the inputs of any domain to a tuned tokenizer: `fewtok.tune`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Unpack

from fewtok.corpus import Inputs, expand
from fewtok.domains import Domain
from fewtok.domains.keywords import LabelKeywords
from fewtok.domains.opening import DomainKeywords
from fewtok.learn.device import torch_threads
from fewtok.learn.options import Plan
from fewtok.learn.tuning.environment import MergeProblem
from fewtok.learn.tuning.loop import check_start, learn
from fewtok.learn.tuning.result import Learned
from fewtok.measure.report.page import report_or_warn
from fewtok.runtime import progress as log
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.tokenizer import Specials, Tokenizer, check_output
from fewtok.tokenizer.export.runtimes import runtimes_json
from fewtok.tokenizer.manifest import TuningEntry
from fewtok.training.assembly import record
from fewtok.training.holdout import check_report
from fewtok.training.methods import Trainer
from fewtok.training.named_tokens import special_tokens
from fewtok.training.options import TrainOptions
from fewtok.training.result import Trained, Vocabulary
from fewtok.training.train import check_aims, open_trainer, read_corpus, train_on

BUILDS = ("greedy", "policy")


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
        runtimes = runtimes_json(self.tokenizer)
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
        from fewtok.learn.tuning.report import page_of

        page_of(self.learned, self.build).save(path, overwrite=overwrite)


class TuneKeywords(LabelKeywords, DomainKeywords, total=False):
    special: Specials | Iterable[str] | None
    no_special: bool
    bos: str | None
    eos: str | None
    pad: str | None
    reserved: int
    chat_template: StrPath | None


@public
def tune(
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    vocab_size: int,
    output: StrPath | None = None,
    report: StrPath | None = None,
    build: str = "greedy",
    policy: StrPath | Learned | None = None,
    rounds: int = Plan.rounds,
    policy_steps: int = Plan.policy_steps,
    score_steps: int = Plan.score_steps,
    sample: int = Plan.sample,
    episode: int = Plan.episode,
    seed: int = Plan.seed,
    alpha: float | None = None,
    association: str | None = None,
    score: str | None = None,
    max_token_length: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[TuneKeywords],
) -> Tuned:
    """Learn a merge policy and the score's parameters, then build. The options are those of `fewtok tune`.

    `alpha` is where learning starts. With `policy`, the result of an earlier run, nothing is learned.
    """
    plan = Plan(
        rounds=rounds,
        policy_steps=policy_steps,
        score_steps=score_steps,
        sample=sample,
        episode=episode,
        seed=seed,
    )
    if build not in BUILDS:
        raise InputError(f"There is no --build {build!r}. Choose {' or '.join(BUILDS)}.")
    if policy is not None and (plan != Plan() or (alpha, association, score) != (None, None, None)):
        raise InputError("--policy brings its own score and learns nothing. Leave out the options for those.")
    if alpha is not None:
        check_start(alpha)
    learned = policy if policy is None or isinstance(policy, Learned) else Learned.load(policy)
    named = "The policy" + (f" in {path_or_url(policy)}" if isinstance(policy, str | os.PathLike) else "")
    sources = expand(inputs)
    if output is not None:
        check_output(output, overwrite)
    if report:
        check_report(report, output, sources, overwrite)
    others: dict[str, Any] = {name: value for name, value in keywords.items() if value is not None}
    labels = {name: others.pop(name, None) for name in ("label_field", "window")}
    scoring = {"alpha": alpha, "association": association, "score": score}
    others |= scoring | {"max_token_length": max_token_length, "threads": threads}
    training = TrainOptions(sources, texts=texts, vocab_size=vocab_size, method="quality", **others)
    with log.shown(progress), open_trainer(training, special_tokens(training), **labels) as trainer:
        tuned = _tune(trainer, learned or plan, build, named)
    if output is not None:
        tuned.save(output, overwrite)
    if report:
        report_or_warn(tuned, report, overwrite)
    return tuned


def _tune(trainer: Trainer, source: Plan | Learned, build: str, named: str) -> Tuned:
    check_aims(trainer)
    # All of it is read first, so that a bad record does not come to light after the learning.
    domain, statistics = trainer.domain, read_corpus(trainer)
    assert statistics.rated is not None
    task = MergeProblem(
        statistics.rated, trainer.slots, trainer.score, trainer.options.max_length, domain.affinity
    )
    if isinstance(source, Plan):
        learned = learn(replace(task, rated=domain.rated(ordered=True)), source, by_policy=build == "policy")
        _warn_if_idle(learned, domain)
    elif tuple((learned := source).terms) != task.rated.names:
        raise InputError(
            f"{named} was learned on the qualities {', '.join(learned.terms)}, and these inputs have "
            f"{', '.join(task.rated.names)}. Give data of the same kind, or leave out --policy."
        )

    trainer.score, chosen = learned.score, None
    if build == "policy":
        with torch_threads(1), log.task("Merging by the policy", task.slots) as shown:
            merges = learned.policy.build(replace(task, score=learned.score), shown=shown).result()
        chosen = Vocabulary(merges.tokens, merges.pairs)
    trained = train_on(trainer, statistics, chosen=chosen)
    record(trained.tokenizer, tuning=TuningEntry(build=build, **learned.plan.to_json()))
    return Tuned(trained, learned, build)


def _warn_if_idle(learned: Learned, domain: Domain) -> None:
    if domain.options.label_field and learned.target != "labels":
        message = (
            "The sample has fewer than two classes, so the next token was predicted instead of the label."
        )
        warn(message)
    if all(entry.loss is None for entry in learned.rounds):
        message = "The data is too small for stage 2, so the score keeps its start. Lower --episode."
        warn(message)
