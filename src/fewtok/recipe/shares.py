"""The arithmetic of a recipe: how many tokens each stage takes from each group of documents.

A group is a whole source, or its documents with one value of `by`. `sources` holds the source of each.
"""

import math
from collections.abc import Sequence
from itertools import compress

import numpy as np

from fewtok.recipe.recipe import Recipe, SourceRecipe, Stage
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError


def fits(stage: Stage, lengths: Array) -> Array:
    return (lengths >= stage.min_length) & (lengths <= (stage.max_length or math.inf))


def breadth(stage: Stage, sources: Sequence[SourceRecipe], sizes: Array) -> tuple[bool, float]:
    """The stages with the least choice draw first, so that a broad one cannot use up their documents."""
    free = sizes[[source.name in stage.free for source in sources]]
    return not stage.min_length and stage.max_length is None, free.sum() if len(free) > 1 else 0


def divide_budget(
    stage: Stage, sources: Sequence[SourceRecipe], sizes: Array, caps: Array, budget: float
) -> Array:
    """A pool is the groups of one weighted source, or those of all the sources without a weight."""
    weights = np.where(sizes > 0, (sizes / max(sizes.max(), 1)) ** (1 / stage.temperature), 0)
    names = np.array([source.name for source in sources])
    synthetic, free = np.array([source.synthetic for source in sources]), np.isin(names, stage.free)
    pools = [(names == name, share) for name, share in stage.shares.items()]
    pools += [(free, 1 - sum(stage.shares.values()))] if stage.free else []
    pool, share = min(pools, key=lambda pool: caps[pool[0]].sum() / pool[1])
    if not budget or caps[pool].sum() < max(1, share * budget - 0.5):
        raise _shortage(stage, [*compress(sources, pool)], sizes[pool].sum(), share, budget, caps[pool].sum())
    amounts = np.zeros(len(sources))
    for pool, share in pools:
        amounts[pool] = divide_capped(share * budget, weights[pool], caps[pool])
    if (excess := amounts[synthetic].sum() - stage.max_synthetic * budget) > 0.5:
        cut, raised = free & synthetic, free & ~synthetic
        wanted = amounts[raised].sum() + excess
        if caps[raised].sum() < wanted - 0.5:
            others = ", ".join(dict.fromkeys(names[raised]))
            raise InputError(
                f"With max_synthetic at {stage.max_synthetic:.1%}, {others} must give {wanted:,.0f} "
                f"tokens, and max_epochs leaves {caps[raised].sum():,.0f}. Lower tokens, or raise a cap."
            )
        amounts[cut] = divide_capped(amounts[cut].sum() - excess, weights[cut], caps[cut])
        amounts[raised] = divide_capped(wanted, weights[raised], caps[raised])
    return amounts


def divide_capped(total: float, weights: Array, caps: Array) -> Array:
    """`total` in proportion to `weights`. What exceeds one cap goes to the others (water-filling)."""
    amounts, is_open = np.zeros(len(weights)), weights > 0
    while is_open.any():
        amounts[is_open] = (total - amounts[~is_open].sum()) * weights[is_open] / weights[is_open].sum()
        if not (full := is_open & (amounts > caps)).any():
            break
        amounts[full] = caps[full]
        is_open &= ~full
    return amounts


def planned_tokens(recipe: Recipe, sources: Sequence[SourceRecipe], lengths: Sequence[Array]) -> Array:
    """What all stages take from each group, whose documents have these lengths. No document is drawn.

    A stage that the epoch caps would make impossible is planned without them: the files may be a sample.
    """
    totals, planned = np.array([each.sum() for each in lengths], float), np.zeros(len(sources))
    kept = 1 - min(0.5, recipe.validation if recipe.validation < 1 else recipe.validation / totals.sum())
    epochs = np.array([source.max_epochs for source in sources])
    sizes = {
        stage.name: kept * np.array([each[fits(stage, each)].sum() for each in lengths], float)
        for stage in recipe.stages
    }
    for stage in sorted(recipe.stages, key=lambda stage: breadth(stage, sources, sizes[stage.name])):
        used = np.array([source.name in stage.sources for source in sources])
        own, size = [*compress(sources, used)], sizes[stage.name][used]
        if not size.any():
            continue
        caps = np.minimum((epochs * kept * totals - planned)[used], np.ceil(epochs[used]) * size).clip(0)
        budget = stage.tokens or size.sum()
        try:
            planned[used] += divide_budget(stage, own, size, caps, budget)
        except InputError:
            planned[used] += divide_budget(stage, own, size, np.full(len(own), np.inf), budget)
    return planned


def _shortage(
    stage: Stage, sources: list[SourceRecipe], size: float, share: float, budget: float, left: float
) -> InputError:
    names = ", ".join(dict.fromkeys(source.name for source in sources))
    lengths = f" of {stage.min_length:,} tokens or more" if stage.min_length else ""
    if stage.max_length:
        lengths = f" of {stage.min_length:,} to {stage.max_length:,} tokens"
    if not size:
        remedy = "Widen the lengths" if lengths else "All of them repeat held-out ones. Run curate"
        return InputError(f"There are no training documents{lengths} in {names}. {remedy}, or leave it out.")
    caps = " and ".join(dict.fromkeys(f"{source.max_epochs:g}" for source in sources))
    fewer = f"Lower tokens to {math.floor(left / share):,}, lower" if left else "Lower other stages' use or"
    return InputError(
        f"It needs {share * budget:,.0f} tokens ({share:.1%} of {budget:,.0f}) from {names}, whose training "
        f"documents{lengths} hold {size:,.0f}. That is {share * budget / size:.2f} epochs, and over all "
        f"stages max_epochs = {caps} leaves {left:,.0f} tokens. {fewer} the weight, or raise max_epochs."
    )
