"""`--balance`: a multiplier for each group of documents: from `--weight`, from a recipe, or to level costs.

For any multipliers, the weighted count of tokens is a mean of the groups' costs, and so at most the worst of
them. The search keeps one relaxation while costly groups' multipliers rise and cheap ones' fall.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, count, zip_longest

import numpy as np
from msgspec import UNSET, structs

from fewtok.certificate.certificate import MAX_SYMBOLS
from fewtok.corpus.messages import quoted_names
from fewtok.counts.quality_scores import Rated
from fewtok.objective.objective import Objective, balanced, requiring, with_min_count
from fewtok.recipe.corpus import RecipeCorpus, weighted_shares
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.encoder import Encoder
from fewtok.tokenizer.manifest import BalanceEntry, GroupEntry, input_files
from fewtok.training.convex import Relaxation, build_relaxation, polished, round_by_share
from fewtok.training.merges import train_merges
from fewtok.training.methods import Trainer
from fewtok.training.parallel_text import ParallelText, same_language
from fewtok.training.result import Vocabulary

Reserve = Callable[[Array], list[bytes]]  # from how much of its reserve each group draws, 0 to 1, to tokens

_MEAN = 1024  # of the multipliers over the corpus's pieces, which leaves whole numbers fine enough
_MAX_ROUNDING = 0.01  # of the ratio between two weights that the user gave
_MIN_COUNT = 3  # of a token, with parallel text: a large multiplier would have its group memorised
_MAX_TRIAL_GAP = 5.0  # percent
_CORRECTIONS, _TRIALS_OF_OTHERS = 2, 5  # more for merges and phrases, which the relaxation only guesses
_RECIPE_TRIALS, _NEAR_SHARE = 4, 0.01  # from so near, one more correction is enough
_FIRST_ROUNDS, _ROUNDS, _PASSES, _STEP_BALANCE = 2, 14, 10, 0.5
# A cost falls with about the 0.2th power of its multiplier, and the vocabulary lags a round behind.
_GAIN, _GAIN_DECAY, _MAX_STEP, _LEVEL = 3.0, 0.95, 0.8, 0.005
_SETTLED_GAIN = 4.0  # after a solve of its own, where nothing lags
# A multiplier stops where a slot saves its group this few tokens. It would go on to memorise, which a
# reserve does better; without one, it stops only when there is nothing left to gain.
_MIN_PRICE, _MIN_PRICE_WITH_RESERVE = 0.5, 3.0
_RESERVE_SPAN = 1.5  # the reserve is spent when the logarithm of the wish is this far beyond that stop
_MAX_RESERVE_SHARE = 0.25  # of the slots, for one group


class Balancer:
    """A group's cost is the tokens of its parallel text, or else its tokens over those it needs alone."""

    def __init__(self, trainer: Trainer, objective: Objective, parallel: ParallelText | None) -> None:
        texts = trainer.options.texts
        self._recipe = texts if isinstance(texts, RecipeCorpus) else None
        if len(objective.groups) < 2 and not self._recipe:
            raise InputError(
                f"Every document's {trainer.options.balance} is {quoted_names(objective.groups)}. "
                "Give --balance a field that varies."
            )
        self._trainer, self._objective, self._parallel = trainer, objective, parallel
        self._groups = {name: objective.of_group(name) for name in objective.groups}
        self._translations = parallel.texts(objective.groups) if parallel else None
        self._trial_goal = replace(trainer.goal, gap=1.0, deadline=None, max_passes=38)
        self._alone = np.zeros(0)  # each group's weighted tokens with a vocabulary of its own

    def objective(self) -> Objective:
        """Under the multipliers that were given, or else under those that level the costs."""
        if self._recipe:
            return self._for_recipe(self._recipe)
        if weights := self._trainer.options.weight:
            return self._under(self._objective, self._given(weights), [])
        objective, reserve, is_convex = self._objective, None, self._trainer.options.method == "convex"
        words = [replace(group, phrases=None) for group in self._groups.values()]
        if self._translations:
            # Plain merges would not reach the reserve's tokens.
            options = self._trainer.options
            reserve = (
                _reserve(objective) if is_convex and (options.looks_up or not options.portable) else None
            )
            objective = with_min_count(objective, _MIN_COUNT)
            texts = map(self._translations.get, self._groups)
            sizes = [group.counts.pieces.lengths @ group.weights or np.nan for group in words]
            start = np.array([len(text.values) if text else np.nan for text in texts]) / sizes
        else:
            self._solve_alone(words, self._convex_trial)
            start = 1 / self._alone
        search = _Search(replace(objective, phrases=None), start, reserve)
        search.level(lambda encoder: self._costs(encoder, words), self._trainer)

        is_as_relaxed = is_convex and not objective.phrases
        trial = self._convex_trial if is_as_relaxed and not self._translations else self._trial
        if not (is_as_relaxed or self._translations):
            self._solve_alone([*self._groups.values()], trial)
        # A solve of its own ends a little apart from the search, so short ones correct the multipliers.
        tried, gain = list[tuple[float, Objective]](), _SETTLED_GAIN
        for _ in range(_CORRECTIONS if is_as_relaxed else _TRIALS_OF_OTHERS):
            costs = self._costs(trial(own := self._under(objective, search.multipliers, search.drawn)))
            progress.note(f"Costs from {np.nanmin(costs):,.4g} to {np.nanmax(costs):,.4g}")
            if tried and not is_as_relaxed and np.nanmax(costs) > tried[-1][0]:
                gain /= 2  # it overshot
            tried.append((np.nanmax(costs), own))
            if not search.correct(costs, gain):
                break
        if is_as_relaxed:
            return self._under(objective, search.multipliers, search.drawn)
        return min(tried, key=lambda each: each[0])[1]

    def manifest_entry(
        self, objective: Objective, fair: Vocabulary, plain: Vocabulary, lower_bound: int | None
    ) -> BalanceEntry:
        """Each group with the balanced vocabulary and with the plain one. The bound is on `objective`."""
        assert objective.multipliers
        measure = "weights" if self._trainer.options.weight else "parallel" if self._parallel else "alone"
        measure = "recipe" if self._recipe else measure
        encoders = [objective.encoder(each.tokens, each.merges) for each in (fair, plain)]
        tokens, plain_tokens = (
            self._objective.group_tokens(e, self._trainer.workers.count) for e in encoders
        )
        costs = [] if measure in ("weights", "recipe") else [self._costs(encoder) for encoder in encoders]
        groups = {}
        for row, (name, multiplier) in enumerate(objective.multipliers.items()):
            own = [None if np.isnan(each[row]) else float(each[row]) for each in costs]
            groups[name] = GroupEntry(multiplier, tokens[name], plain_tokens[name], *(own or (UNSET, UNSET)))
        if self._recipe:
            shares = self._recipe.shares(tokens, self._counted_share)
            for name, weighted in weighted_shares(shares, objective.multipliers).items():
                groups[name] = structs.replace(
                    groups[name], share=shares[name].share, weighted_share=weighted
                )
        worst_cost_bound = None
        if measure == "alone" and lower_bound is not None:
            if objective.alpha:  # each weight was divided by the scale, and rounded up
                lower_bound = (lower_bound - len(objective.counts.pieces.values)) * Rated.SCALE
            multipliers = np.array([*objective.multipliers.values()])
            worst_cost_bound = lower_bound / float(multipliers @ np.nan_to_num(self._alone))
        return BalanceEntry(
            measure=measure,
            plain_tokens=sum(plain_tokens.values()),
            price_percent=100 * (sum(tokens.values()) / sum(plain_tokens.values()) - 1),
            groups=groups,
            worst_cost=float(np.nanmax(costs[0])) if costs else None,
            worst_cost_bound=worst_cost_bound,
            parallel=input_files(self._parallel.inputs) if self._parallel else None,
        )

    def _for_recipe(self, recipe: RecipeCorpus) -> Objective:
        """A group counts as often as the mix repeats it, which depends on the tokens that it comes to.

        Those move far less than its multiplier does, so a few short solves reach the fixed point.
        """
        is_relaxed = self._trainer.options.method == "convex" and not self._objective.phrases
        trial, threads = self._convex_trial if is_relaxed else self._trial, self._trainer.workers.count
        objective, tokens = self._objective, dict[str, int]()
        for done in range(_RECIPE_TRIALS + 1):
            shares, before = recipe.shares(tokens, self._counted_share), objective.multipliers
            epochs = np.array([shares[name].share / shares[name].tokens for name in self._groups])
            objective = self._under(self._objective, _whole_multipliers(epochs, self._objective), [])
            if before:
                miss = max(abs(shares[name].share - s) for name, s in weighted_shares(shares, before).items())
                progress.note(f"The sources' weights are within {100 * miss:.2f} points of the recipe's")
                if miss < _NEAR_SHARE or done == _RECIPE_TRIALS:
                    break
            tokens = self._objective.group_tokens(trial(objective), threads)
        return objective

    @property
    def _counted_share(self) -> float:
        """Of each group's text, in `Objective.group_tokens`."""
        phrases = self._objective.phrases
        return (1 - (self._trainer.options.holdout_share or 0)) * (phrases.sample.share if phrases else 1)

    def _given(self, weights: Mapping[str, float]) -> Array:
        named = {same_language(name, self._groups): weight for name, weight in weights.items()}
        if unknown := [name for name in weights if not same_language(name, self._groups)]:
            raise InputError(
                f"--weight names {quoted_names(unknown)}. Choose from {quoted_names(self._groups)}."
            )
        given = np.array([named.get(name, 1.0) for name in self._groups], np.float64)
        multipliers = _whole_multipliers(given, self._objective)
        if _keeps_ratios(multipliers, given):
            return multipliers
        symbols = np.array(
            [group.counts.pieces.lengths @ group.counts.counts for group in self._groups.values()]
        )
        for least in count(multipliers.min()):  # up to 1 / _MAX_ROUNDING, where no ratio can be further off
            scaled = np.rint(least * given / given.min())
            if not scaled @ np.maximum(symbols, 1) <= MAX_SYMBOLS:
                break
            if _keeps_ratios(scaled, given):
                return scaled.astype(np.int64)
        raise InputError(
            f"--weight counts one group {given.max() / given.min():.3g} times as much as another, which is "
            "too much for a corpus of this size. Give weights that lie closer together."
        )

    def _under(self, objective: Objective, multipliers: Array, drawn: list[bytes]) -> Objective:
        objective = requiring(objective, Ragged.of_bytes(drawn)) if drawn else objective
        return balanced(objective, dict(zip(self._groups, multipliers.tolist(), strict=True)))

    def _solve_alone(self, groups: list[Objective], trial: Callable[[Objective], Encoder]) -> None:
        """A group without pieces, or one that the sample for phrases misses, gets no cost."""
        self._alone = np.full(len(groups), np.nan)
        with progress.task("Solving each group alone", len(groups)) as task:
            for row, group in enumerate(groups):
                task.update(row)
                if len(group.counts) and (not group.phrases or any(group.passages(group.phrases.sample))):
                    self._alone[row] = group.cost(trial(group), self._trainer.workers.count)

    def _trial(self, objective: Objective) -> Encoder:
        chosen = self._trainer.fit(objective, self._trial_goal)
        return objective.encoder(chosen.tokens, chosen.merges)

    def _convex_trial(self, objective: Objective) -> Encoder:
        """A short solve, which goes on if it rounds badly, as a small corpus without spaces does."""
        solver = self._trainer.solver(objective)
        found = solver.solve(objective.slots, self._trial_goal)
        if found.history and found.tokens > (1 + _MAX_TRIAL_GAP / 100) * found.history[-1].bound:
            found = solver.solve(
                objective.slots, replace(self._trial_goal, gap=_MAX_TRIAL_GAP, max_passes=None)
            )
        return objective.encoder(objective.vocabulary(found.learned))

    def _costs(self, encoder: Encoder, groups: list[Objective] | None = None) -> Array:
        if self._translations:
            texts = map(self._translations.get, self._groups)
            return np.array([len(encoder.encode_batch(t, 1).values) if t else np.nan for t in texts], float)
        tokens = self._trainer.workers.map(
            lambda group: group.cost(encoder, 1), groups or self._groups.values()
        )
        return np.array(tokens) / self._alone


def _group_sizes(objective: Objective) -> Array:
    return np.array([group.weights.sum() for group in objective.groups.values()], np.float64)


def _whole_multipliers(weights: Array, objective: Objective) -> Array:
    sizes = _group_sizes(objective)
    scaled = np.rint(_MEAN * weights * sizes.sum() / (weights @ sizes))
    assert np.isfinite(scaled).all()  # the solver's kernels trust their counts
    return scaled.clip(1, MAX_SYMBOLS).astype(np.int64)


def _keeps_ratios(multipliers: Array, weights: Array) -> bool:
    scales = multipliers / weights
    return bool(scales.max() <= (1 + _MAX_ROUNDING) * scales.min())


class _Search:
    """The multipliers at which the costs are level. A group's wish is its weight before any cap."""

    def __init__(self, objective: Objective, start: Array, reserve: Reserve | None) -> None:
        """A group whose `start` is NaN has no cost, and keeps the mean multiplier."""
        self._objective, self._reserve, self._has_cost = objective, reserve, ~np.isnan(start)
        self._max_weight = np.inf
        self.drawn: list[bytes] = []  # from the reserve
        self._set(start)

    def level(self, costs_of: Callable[[Encoder], Array], trainer: Trainer) -> None:
        objective, groups, workers = self._objective, self._objective.groups.values(), trainer.workers
        rows = np.concatenate([group.rows for group in groups])
        weights = np.concatenate([group.weights for group in groups])
        owners = np.repeat(np.arange(len(groups)), [len(group.rows) for group in groups])
        pieces = objective.counts.pieces.take(rows)
        counts = replace(objective.counts, pieces=pieces, counts=weights * self.multipliers[owners])
        limits = objective.slots, objective.max_length, objective.constraints_of_rows(rows)
        min_price = _MIN_PRICE_WITH_RESERVE if self._reserve else _MIN_PRICE
        min_price *= Rated.SCALE if objective.alpha else 1
        with progress.task("Balancing", _ROUNDS) as task:
            relaxation = build_relaxation(counts, *limits, workers, owners, trainer.goal.device)
            for _ in range(_FIRST_ROUNDS):
                relaxation.advance(np.full(_PASSES, _STEP_BALANCE))
            for done in range(1, _ROUNDS + 1):
                relaxation.advance(np.full(_PASSES, _STEP_BALANCE))
                costs = costs_of(objective.encoder(objective.vocabulary(self._rounded(relaxation, workers))))
                task.update(done, f"costs from {np.nanmin(costs):,.4g} to {np.nanmax(costs):,.4g}")
                self._max_weight = relaxation.slot_price / min_price / _MEAN
                if done == _ROUNDS or not self.correct(costs, _GAIN * _GAIN_DECAY**done):
                    return
                relaxation.reweigh(weights * self.multipliers[owners])

    def correct(self, costs: Array, gain: float = _SETTLED_GAIN) -> bool:
        """Move toward level costs. False if they are level already, among the groups that can still gain."""
        ceiling = self._max_weight * np.exp(_RESERVE_SPAN if self._reserve else 0)
        measured = self._has_cost & ~np.isnan(costs)
        free = measured & ((self._wishes < 0.9 * ceiling) | (costs <= np.nanmean(costs)))
        excess = np.nan_to_num(np.log(costs) - np.log(costs[free if free.any() else measured]).mean())
        if np.abs(excess[free]).max(initial=0) < _LEVEL:
            return False
        # Drawing on the reserve moves a cost faster than a multiplier does.
        gains = np.where(self._wishes > self._weights, min(gain, _GAIN), gain)
        step = np.clip(gains * excess, -_MAX_STEP, _MAX_STEP)
        self._set(np.minimum(self._wishes * np.exp(step), ceiling))
        if self._reserve:
            beyond = np.log(self._wishes / self._weights) / _RESERVE_SPAN
            self.drawn = self._reserve(np.clip(beyond, 0, 1))[: self._objective.slots // 2]
        return True

    def _set(self, wishes: Array) -> None:
        has_cost, sizes = self._has_cost, _group_sizes(self._objective)
        weights = np.minimum(wishes, self._max_weight)
        mean = weights[has_cost] @ sizes[has_cost] / sizes[has_cost].sum()
        self._wishes, self._weights = (
            np.where(has_cost, each / mean, 1).clip(1 / _MEAN) for each in (wishes, weights)
        )
        self.multipliers = _whole_multipliers(self._weights, self._objective)

    def _rounded(self, relaxation: Relaxation, workers: Workers) -> Ragged:
        """The drawn tokens that the relaxation does not choose anyway take slots from it."""
        keys = round_by_share(relaxation, "det")
        if not self._reserve:  # costs on the corpus itself: plain rounding can double those of long pieces
            keys = next(polished(relaxation, keys, workers))
        learned = relaxation.suffixes.spell(keys).to_bytes()
        extra = set(self.drawn).difference(learned)
        relaxation.slots = self._objective.slots - len(extra)
        return Ragged.of_bytes([*learned, *extra])


def _reserve(objective: Objective) -> Reserve:
    """Tokens for a language with too little text to bring its cost down by fitting that text.

    The fewest tokens on a small corpus are its whole words, which say little about other words. BPE keeps
    each part that it builds a word from, so its merges are drawn on instead, the commonest first.
    """
    names = [*objective.groups]
    taken = {None, *(objective.required.to_bytes() if objective.required else ())}

    @functools.cache
    def merges(group: int) -> list[bytes]:
        counts, slots = objective.of_group(names[group]).weighted, int(_MAX_RESERVE_SHARE * objective.slots)
        tokens = train_merges(counts, slots, max_length=objective.max_length).tokens
        tokens = tokens.take(np.arange(objective.alphabet.size, len(tokens)))
        return tokens.take(np.flatnonzero(objective.allows(tokens))).to_bytes()

    def draw(shares: Array) -> list[bytes]:
        lists = [merges(i)[: round(share * len(merges(i)))] for i, share in enumerate(shares) if share > 0]
        return [token for token in dict.fromkeys(chain(*zip_longest(*lists))) if token not in taken]

    return draw
