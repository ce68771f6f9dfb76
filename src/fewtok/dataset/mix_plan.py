"""Planning a mix: how many copies of each document each stage gets, or why the recipe cannot be met."""

import math
from dataclasses import dataclass

import numpy as np

from fewtok.dataset import shuffle
from fewtok.dataset.source_index import Group, SourceIndex
from fewtok.recipe.recipe import SourceRecipe, Stage
from fewtok.recipe.shares import breadth, divide_budget, fits
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError

SHARE_TOLERANCE = 0.005
BUDGET_TOLERANCE = 0.01


@dataclass
class Quota:
    """What one stage takes from one group: the tokens planned, and what whole documents then deliver."""

    group: Group
    size: int  # the group's tokens in documents of the stage's lengths
    planned: float = 0
    tokens: int = 0
    documents: int = 0

    @property
    def source(self) -> SourceRecipe:
        return self.group.source.recipe


@dataclass(frozen=True)
class StagePlan:
    stage: Stage
    budget: int
    quotas: list[Quota]
    copies: dict[SourceIndex, Array]  # of each document

    @property
    def tokens(self) -> int:
        return sum(quota.tokens for quota in self.quotas)


class Planner:
    """`uses` counts how often the stages so far hold each document."""

    def __init__(self, sources: list[SourceIndex], groups: list[Group], seed: int) -> None:
        self._groups, self._seed = groups, seed
        self.uses = {source: np.zeros(len(source.tokens), np.uint16) for source in sources}

    def plan(self, stages: list[Stage]) -> list[StagePlan]:
        quotas = {stage.name: self._quotas(stage) for stage in stages}
        plans = {}
        for stage in sorted(stages, key=lambda stage: breadth(stage, *_sizes(quotas[stage.name]))):
            try:
                plans[stage.name] = self._plan(stage, quotas[stage.name])
            except InputError as error:
                label = f"the stage {stage.name}" if len(stages) > 1 else "the recipe"
                raise InputError(f"{label} cannot be met. {error}") from None
        return [plans[stage.name] for stage in stages]

    def _quotas(self, stage: Stage) -> list[Quota]:
        names = stage.sources
        groups = [group for group in self._groups if group.source.recipe.name in names]
        return [Quota(group, int(group.source.tokens[_eligible(group, stage)].sum())) for group in groups]

    def _plan(self, stage: Stage, quotas: list[Quota]) -> StagePlan:
        budget = stage.tokens or sum(quota.size for quota in quotas)
        caps = np.array([self._tokens_left(quota.group, stage) for quota in quotas], float)
        for quota, amount in zip(quotas, divide_budget(stage, *_sizes(quotas), caps, budget), strict=True):
            quota.planned = float(amount)
        sources = dict.fromkeys(quota.group.source for quota in quotas)
        copies = {source: np.zeros_like(self.uses[source]) for source in sources}
        real = [quota for quota in quotas if not quota.source.synthetic]
        synthetic = [quota for quota in quotas if quota.source.synthetic]
        for quota in real:
            self._draw(quota, stage, quota.planned, copies[quota.group.source])
        # If the real documents fell a little short, the cap must still hold.
        scale, wanted = 1.0, sum(quota.planned for quota in synthetic)
        if wanted and stage.max_synthetic < 1:
            allowed = sum(quota.tokens for quota in real) * stage.max_synthetic / (1 - stage.max_synthetic)
            scale = min(1.0, allowed / wanted)
        for quota in synthetic:
            self._draw(quota, stage, scale * quota.planned, copies[quota.group.source])
        plan = StagePlan(stage, budget, quotas, copies)
        _check_delivery(plan)
        return plan

    def _tokens_left(self, group: Group, stage: Stage) -> int:
        """Under the epoch cap, which holds for the group as a whole and for each document."""
        lengths, uses = group.source.tokens, self.uses[group.source]
        cap, rows = group.source.recipe.max_epochs, _eligible(group, stage)
        drawn = int(lengths[group.rows] @ uses[group.rows].astype(np.int64))
        in_all = math.floor(cap * group.tokens + 1e-6) - drawn
        return min(in_all, int(lengths[rows] @ (math.ceil(cap) - uses[rows].astype(np.int64))))

    def _draw(self, quota: Quota, stage: Stage, amount: float, copies: Array) -> None:
        """Whole epochs first, and then the documents used least so far, in a seeded order."""
        group, target = quota.group, math.floor(amount + 1e-6)
        lengths, uses, rows = group.source.tokens, self.uses[group.source], _eligible(group, stage)
        while len(rows := rows[uses[rows] < quota.source.max_epochs]):
            is_last = lengths[rows].sum() > target - quota.tokens
            if is_last:
                rows = rows[shuffle.permutation(f"{self._seed}/draw/{stage.name}/{group.name}", len(rows))]
                rows = rows[np.argsort(uses[rows], kind="stable")]
                rows = rows[fill_quota(lengths[rows], target - quota.tokens)]
            uses[rows] += 1
            copies[rows] += 1
            quota.tokens += int(lengths[rows].sum())
            quota.documents += len(rows)
            if is_last:
                break


def _eligible(group: Group, stage: Stage) -> Array:
    return group.rows[fits(stage, group.source.tokens[group.rows])]


def _sizes(quotas: list[Quota]) -> tuple[list[SourceRecipe], Array]:
    return [quota.source for quota in quotas], np.array([quota.size for quota in quotas], float)


def _check_delivery(plan: StagePlan) -> None:
    """Whole documents cannot fill every quota. Each group must come close, and so must each whole source."""
    by_source = [[quota for quota in plan.quotas if quota.group.source is source] for source in plan.copies]
    misses = [
        abs(sum(q.tokens for q in some) / max(1, plan.tokens) - sum(q.planned for q in some) / plan.budget)
        for some in [*by_source, *([quota] for quota in plan.quotas)]
    ]
    if max(misses) > SHARE_TOLERANCE or plan.tokens < (1 - BUDGET_TOLERANCE) * plan.budget:
        worst = max(plan.quotas, key=lambda quota: (quota.size > 0, quota.planned - quota.tokens))
        lengths = worst.group.source.tokens[_eligible(worst.group, plan.stage)]
        raise InputError(
            f"{worst.group.name} should give {worst.planned:,.0f} of {plan.budget:,} tokens, and whole "
            f"documents of {lengths.min():,} to {lengths.max():,} tokens came no closer than "
            f"{worst.tokens:,}. Raise tokens, set a max_length, or divide its documents."
        )


# Filling a quota with whole documents.

_SWAPS = 16
_SWAP_CANDIDATES = 1 << 12


def fill_quota(lengths: Array, quota: int) -> Array:
    """A mask of documents that come close to `quota` and not over it. Earlier ones are preferred."""
    taken = np.zeros(len(lengths), bool)
    gap = quota
    for _ in range(_SWAPS):
        while len(fitting := np.flatnonzero(~taken & (lengths <= gap))):
            ends = np.cumsum(lengths[fitting], dtype=np.int64)
            count = int(np.searchsorted(ends, gap, side="right"))
            taken[fitting[:count]] = True
            gap -= int(ends[count - 1])
        if not gap or not (gain := _swap(lengths, taken, gap)):
            break
        gap -= gain
    return taken


def _swap(lengths: Array, taken: Array, gap: int) -> int:
    """Trade a document for the longer one that best closes the gap, and give the gain."""
    inside, outside = np.flatnonzero(taken)[-_SWAP_CANDIDATES:], np.flatnonzero(~taken)[:_SWAP_CANDIDATES]
    if not len(inside) or not len(outside):
        return 0
    outside = outside[np.argsort(lengths[outside], kind="stable")]
    given, offered = lengths[inside].astype(np.int64), lengths[outside].astype(np.int64)
    best = np.searchsorted(offered, given + gap, side="right") - 1
    gains = np.where(best >= 0, offered[best] - given, 0)
    at = int(gains.argmax())
    if gains[at] <= 0:
        return 0
    taken[inside[at]], taken[outside[best[at]]] = False, True
    return int(gains[at])
