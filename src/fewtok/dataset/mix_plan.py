"""Deciding how often each stage holds each document, or why the recipe cannot be met."""

import math
from dataclasses import dataclass

import numpy as np

from fewtok.dataset import shuffle
from fewtok.dataset.recipe import Stage
from fewtok.dataset.source_index import Group, Stock
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError

SHARE_TOLERANCE = 0.005
BUDGET_TOLERANCE = 0.01


@dataclass
class Draw:
    """What one stage takes from one group."""

    group: Group
    size: int  # the group's tokens in documents of the stage's lengths
    planned: float = 0
    tokens: int = 0
    documents: int = 0


@dataclass(frozen=True)
class StagePlan:
    stage: Stage
    budget: int
    draws: list[Draw]
    copies: dict[Stock, Array]  # of each document

    @property
    def tokens(self) -> int:
        return sum(draw.tokens for draw in self.draws)


class Planner:
    """`uses` counts how often the stages so far hold each document."""

    def __init__(self, stocks: list[Stock], groups: list[Group], seed: int) -> None:
        self._groups, self._seed = groups, seed
        self.uses = {stock: np.zeros(len(stock.tokens), np.uint16) for stock in stocks}

    def plan(self, stages: list[Stage]) -> list[StagePlan]:
        """The stages with the least choice draw first, so that a broad one cannot use up their documents."""
        draws = {stage.name: self._draws(stage) for stage in stages}

        def choice(stage: Stage) -> tuple[bool, int]:
            free = [draw.size for draw in draws[stage.name] if _source(draw) in stage.free]
            return not stage.min_length and stage.max_length is None, sum(free) if len(free) > 1 else 0

        plans = {}
        for stage in sorted(stages, key=choice):
            try:
                plans[stage.name] = self._plan(stage, draws[stage.name])
            except InputError as error:
                label = f"the stage {stage.name}" if len(stages) > 1 else "the recipe"
                raise InputError(f"{label} cannot be met. {error}") from None
        return [plans[stage.name] for stage in stages]

    def _draws(self, stage: Stage) -> list[Draw]:
        sources = stage.sources
        groups = [group for group in self._groups if group.stock.recipe.name in sources]
        return [Draw(group, int(group.stock.tokens[_eligible(group, stage)].sum())) for group in groups]

    def _plan(self, stage: Stage, draws: list[Draw]) -> StagePlan:
        budget = stage.tokens or sum(draw.size for draw in draws)
        synthetic = np.array([draw.group.stock.recipe.synthetic for draw in draws])
        for draw, amount in zip(draws, self._divide(stage, draws, budget, synthetic), strict=True):
            draw.planned = float(amount)
        copies = {
            stock: np.zeros_like(self.uses[stock]) for stock in dict.fromkeys(d.group.stock for d in draws)
        }
        real = [draw for draw, is_synthetic in zip(draws, synthetic, strict=True) if not is_synthetic]
        made = [draw for draw, is_synthetic in zip(draws, synthetic, strict=True) if is_synthetic]
        for draw in real:
            self._draw(draw, stage, draw.planned, copies[draw.group.stock])
        # If the real documents fell a little short, the cap must still hold.
        scale, wanted = 1.0, sum(draw.planned for draw in made)
        if wanted and stage.max_synthetic < 1:
            allowed = sum(draw.tokens for draw in real) * stage.max_synthetic / (1 - stage.max_synthetic)
            scale = min(1.0, allowed / wanted)
        for draw in made:
            self._draw(draw, stage, scale * draw.planned, copies[draw.group.stock])
        plan = StagePlan(stage, budget, draws, copies)
        _check_delivery(plan)
        return plan

    def _divide(self, stage: Stage, draws: list[Draw], budget: int, synthetic: Array) -> Array:
        sizes = np.array([draw.size for draw in draws], float)
        pulls = np.where(sizes > 0, (sizes / max(sizes.max(), 1)) ** (1 / stage.temperature), 0)
        rooms = np.array([self._room(draw.group, stage) for draw in draws], float)
        names = np.array([_source(draw) for draw in draws])
        free = np.isin(names, stage.free)
        pools = [(names == name, share) for name, share in stage.shares.items()]
        pools += [(free, 1 - sum(stage.shares.values()))] if stage.free else []
        pool, share = min(pools, key=lambda pool: rooms[pool[0]].sum() / pool[1])
        if not budget or rooms[pool].sum() < max(1, share * budget - 0.5):
            short = [draw for draw, inside in zip(draws, pool, strict=True) if inside]
            raise _shortage(stage, short, share, budget, rooms[pool].sum())
        amounts = np.zeros(len(draws))
        for pool, share in pools:
            amounts[pool] = divide(share * budget, pulls[pool], rooms[pool])
        if (excess := amounts[synthetic].sum() - stage.max_synthetic * budget) > 0.5:
            made, real = free & synthetic, free & ~synthetic
            wanted = amounts[real].sum() + excess
            if rooms[real].sum() < wanted - 0.5:
                others = ", ".join(dict.fromkeys(names[real]))
                raise InputError(
                    f"With max_synthetic at {stage.max_synthetic:.1%}, {others} must give {wanted:,.0f} "
                    f"tokens, and max_epochs leaves {rooms[real].sum():,.0f}. Lower tokens, or raise a cap."
                )
            amounts[made] = divide(amounts[made].sum() - excess, pulls[made], rooms[made])
            amounts[real] = divide(wanted, pulls[real], rooms[real])
        return amounts

    def _room(self, group: Group, stage: Stage) -> int:
        """The tokens that the epoch cap leaves: of the group as a whole, and of each document."""
        lengths, uses = group.stock.tokens, self.uses[group.stock]
        cap, rows = group.stock.recipe.max_epochs, _eligible(group, stage)
        drawn = int(lengths[group.rows] @ uses[group.rows].astype(np.int64))
        in_all = math.floor(cap * group.tokens + 1e-6) - drawn
        return min(in_all, int(lengths[rows] @ (math.ceil(cap) - uses[rows].astype(np.int64))))

    def _draw(self, draw: Draw, stage: Stage, amount: float, copies: Array) -> None:
        """Whole epochs first, and then the documents used least so far, in a seeded order."""
        group, quota = draw.group, math.floor(amount + 1e-6)
        lengths, uses, rows = group.stock.tokens, self.uses[group.stock], _eligible(group, stage)
        while len(rows := rows[uses[rows] < group.stock.recipe.max_epochs]):
            is_last = lengths[rows].sum() > quota - draw.tokens
            if is_last:
                rows = rows[shuffle.permutation(f"{self._seed}/draw/{stage.name}/{group.name}", len(rows))]
                rows = rows[np.argsort(uses[rows], kind="stable")]
                rows = rows[fill(lengths[rows], quota - draw.tokens)]
            uses[rows] += 1
            copies[rows] += 1
            draw.tokens += int(lengths[rows].sum())
            draw.documents += len(rows)
            if is_last:
                break


def _source(draw: Draw) -> str:
    return draw.group.stock.recipe.name


def _eligible(group: Group, stage: Stage) -> Array:
    lengths = group.stock.tokens[group.rows]
    return group.rows[(lengths >= stage.min_length) & (lengths <= (stage.max_length or math.inf))]


def _shortage(stage: Stage, draws: list[Draw], share: float, budget: int, room: float) -> InputError:
    names, size = ", ".join(dict.fromkeys(map(_source, draws))), sum(draw.size for draw in draws)
    lengths = f" of {stage.min_length:,} tokens or more" if stage.min_length else ""
    if stage.max_length:
        lengths = f" of {stage.min_length:,} to {stage.max_length:,} tokens"
    if not size:
        remedy = "Widen the lengths" if lengths else "All of them repeat held-out ones. Run curate"
        return InputError(f"There are no training documents{lengths} in {names}. {remedy}, or leave it out.")
    caps = " and ".join(dict.fromkeys(f"{draw.group.stock.recipe.max_epochs:g}" for draw in draws))
    fewer = f"Lower tokens to {math.floor(room / share):,}, lower" if room else "Lower other stages' use or"
    return InputError(
        f"It needs {share * budget:,.0f} tokens ({share:.1%} of {budget:,}) from {names}, whose training "
        f"documents{lengths} hold {size:,}. That is {share * budget / size:.2f} epochs, and over all stages "
        f"max_epochs = {caps} leaves {room:,.0f} tokens. {fewer} the weight, or raise max_epochs."
    )


def _check_delivery(plan: StagePlan) -> None:
    """Whole documents cannot fill every quota. Each group must come close, and so must each whole source."""
    sources = [[draw for draw in plan.draws if draw.group.stock is stock] for stock in plan.copies]
    misses = [
        abs(sum(d.tokens for d in draws) / max(1, plan.tokens) - sum(d.planned for d in draws) / plan.budget)
        for draws in [*sources, *([draw] for draw in plan.draws)]
    ]
    if max(misses) > SHARE_TOLERANCE or plan.tokens < (1 - BUDGET_TOLERANCE) * plan.budget:
        worst = max(plan.draws, key=lambda draw: (draw.size > 0, draw.planned - draw.tokens))
        lengths = worst.group.stock.tokens[_eligible(worst.group, plan.stage)]
        raise InputError(
            f"{worst.group.name} should give {worst.planned:,.0f} of {plan.budget:,} tokens, and whole "
            f"documents of {lengths.min():,} to {lengths.max():,} tokens came no closer than "
            f"{worst.tokens:,}. Raise tokens, set a max_length, or divide its documents."
        )


# The arithmetic of a mix: dividing tokens under caps, and filling a quota with whole documents.

_SWAPS = 16
_SWAP_AMONG = 1 << 12


def divide(total: float, pulls: Array, rooms: Array) -> Array:
    """`total` in proportion to `pulls`. What would overflow one room goes to the others."""
    amounts, is_open = np.zeros(len(pulls)), pulls > 0
    while is_open.any():
        amounts[is_open] = (total - amounts[~is_open].sum()) * pulls[is_open] / pulls[is_open].sum()
        if not (full := is_open & (amounts > rooms)).any():
            break
        amounts[full] = rooms[full]
        is_open &= ~full
    return amounts


def fill(lengths: Array, quota: int) -> Array:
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
    inside, outside = np.flatnonzero(taken)[-_SWAP_AMONG:], np.flatnonzero(~taken)[:_SWAP_AMONG]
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
