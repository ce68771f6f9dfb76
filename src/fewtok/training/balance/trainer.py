"""From a corpus in groups to a balanced tokenizer, with a bound on its worst group and one on its tokens."""

from dataclasses import replace

from fewtok.certificate.check import issue
from fewtok.corpus import ReadOptions
from fewtok.corpus.messages import quoted_names
from fewtok.counts.groups import count_groups
from fewtok.counts.rereading import Rereading
from fewtok.objective.recounting import fitted
from fewtok.objective.stages import BALANCE, worded_balance
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.folder import unnamed
from fewtok.training.balance.balancing import Balancing
from fewtok.training.balance.parallel import Parallel
from fewtok.training.problem import Problem
from fewtok.training.settings import Settings
from fewtok.training.trainer import Trained, train_on

_YARDSTICK_GAP = 0.3  # percent, for the run on the true counts; balance costs far more


def train_balanced(
    text: Rereading,
    split: SplitRule,
    settings: Settings,
    reading: ReadOptions,
    workers: Workers,
    started: float,
) -> Trained:
    shaping, field = settings.shaping, str(settings.shaping.balance)
    parallel = Parallel(shaping.parallel, field, reading) if shaping.parallel else None
    counts, groups = count_groups(text, field, split, workers)
    if len(groups) < 2:
        raise InputError(
            f"Every document's {field} is {quoted_names(groups)}. Give --balance a field that varies."
        )
    settings.budget.check_fits(counts)
    constraints = fitted(shaping.constraints(), counts, settings.max_length, text)
    balancing = Balancing(counts, groups, split, settings, constraints, workers)
    if shaping.weight:
        choice = balancing.weighted(shaping.weight)
    elif parallel:
        choice = balancing.level_on(parallel.texts(groups), text)
    else:
        choice = balancing.level_alone()
    multipliers, learned, weighted, fair = balancing.solve(*choice, settings.goal(started))
    yardstick = replace(settings, gap=max(settings.gap, _YARDSTICK_GAP))
    trained = train_on(Problem(counts, workers, constraints=constraints), yardstick, started, learned)
    own = trained.tokenizer
    proof = worded_balance(
        issue(weighted, own.tokens, fair.tokens, fair.prices, workers.count), split, multipliers
    )
    assert trained.solution
    account = balancing.account(multipliers, learned, trained.solution.learned, proof)
    own.manifest["options"]["gap"] = settings.gap
    own.manifest[BALANCE] = account | ({"parallel": unnamed(parallel.inputs)} if parallel else {})
    own.add_stage_certificate(BALANCE, proof)
    return trained
