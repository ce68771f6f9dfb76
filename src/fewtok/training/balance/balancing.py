"""Groups of counts: their multipliers, the vocabulary that follows, and what each group pays with it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fewtok.certificate import Certificate
from fewtok.certificate.constraints import Constraints
from fewtok.corpus.messages import quoted_names
from fewtok.counts import Counts
from fewtok.counts.rereading import Rereading
from fewtok.counts.spread import rows_among
from fewtok.objective.recounting import fitted, token_counts
from fewtok.objective.stages import weighted_by_group
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.balance.multipliers import Reserve, Search, whole_multipliers
from fewtok.training.balance.parallel import same_language
from fewtok.training.balance.reserve import reserve_of
from fewtok.training.convex import Goal, Solution, Solver
from fewtok.training.settings import Settings

Choice = tuple[Array, list[bytes]]  # the multipliers, and the tokens drawn from the reserve

_LOOSEST_TRIAL = 5.0  # percent above its bound
_CORRECTIONS = 2
_MIN_COUNT = 3  # of a token, with parallel text: a large multiplier would have its group memorised


class Balancing:
    def __init__(
        self,
        counts: Counts,
        groups: dict[str, Counts],
        split: SplitRule,
        settings: Settings,
        constraints: Constraints | None,
        workers: Workers,
    ) -> None:
        self._counts, self._groups, self._split, self._settings = counts, groups, split, settings
        self._constraints, self._workers = constraints, workers
        self._trial = replace(settings.goal(0), gap=1.0, deadline=None, max_passes=38)
        self._translations: dict[str, Ragged] | None = None
        self._alone: Array | None = None  # each group's tokens with a vocabulary of its own

    def weighted(self, weights: Mapping[str, float]) -> Choice:
        named = {same_language(name, self._groups): weight for name, weight in weights.items()}
        if unknown := [name for name in weights if not same_language(name, self._groups)]:
            raise InputError(
                f"--weight names {quoted_names(unknown)}. Choose from {quoted_names(self._groups)}."
            )
        sizes = np.array([group.total for group in self._groups.values()], np.float64)
        return whole_multipliers(np.array([named.get(name, 1.0) for name in self._groups]), sizes), []

    def level_on(self, translations: dict[str, Ragged], text: Rereading) -> Choice:
        """A cost is the tokens of a translation."""
        settings, self._translations = self._settings, translations
        reserve = reserve_of([*self._groups.values()], self._counts, self._constraints, settings)
        least = max(settings.shaping.min_count, _MIN_COUNT)
        narrowed = replace(self._constraints or Constraints(), min_count=least)
        self._constraints = fitted(narrowed, self._counts, settings.max_length, text)
        own = [len(translations[name].values) if name in translations else np.nan for name in self._groups]
        sizes = [group.pieces.lengths @ group.counts for group in self._groups.values()]
        return self._searched(np.array(own) / sizes, reserve)

    def level_alone(self) -> Choice:
        """A cost is a group's tokens over those that it needs alone."""
        settings, self._alone = self._settings, np.zeros(len(self._groups))
        with progress.task("Solving each group alone", len(self._groups)) as task:
            for done, group in enumerate(self._groups.values()):
                task.update(done)
                solver = Solver(group, settings.max_length, self._workers, self._for([group]))
                self._alone[done] = _tried(solver, settings.slots, self._trial).tokens
        return self._searched(1 / self._alone, None)

    def solve(
        self, found: Array, drawn: list[bytes], goal: Goal, is_trial: bool = False
    ) -> tuple[dict[str, int], Ragged, Counts, Solution]:
        """The multipliers by name, the tokens drawn and learned, the weighted counts, and their solution."""
        settings, constraints = self._settings, self._constraints
        if constraints and drawn:
            constraints = replace(constraints, required=Ragged.of_bytes([*settings.shaping.required, *drawn]))
        multipliers = dict(zip(self._groups, found.tolist(), strict=True))
        weighted = weighted_by_group(self._groups, multipliers, self._workers.count)
        solver = Solver(weighted, settings.max_length, self._workers, constraints)
        slots = settings.slots - len(drawn)
        solution = (
            _tried(solver, slots, goal) if is_trial and not self._translations else solver.solve(slots, goal)
        )
        return multipliers, Ragged.of_bytes([*drawn, *solution.learned.to_bytes()]), weighted, solution

    def _searched(self, start: Array, reserve: Reserve | None) -> Choice:
        """A solve of its own ends a little apart from the search, so short ones correct the multipliers."""
        groups = [*self._groups.values()]
        search = Search(groups, start, self._settings, reserve)
        search.level(self._costs, self._for(groups), self._workers)
        for _ in range(_CORRECTIONS):
            costs = self._costs(self.solve(search.multipliers, search.drawn, self._trial, is_trial=True)[1])
            progress.note(f"Costs from {np.nanmin(costs):,.4g} to {np.nanmax(costs):,.4g}")
            if not search.correct(costs):
                break
        return search.multipliers, search.drawn

    def account(
        self, multipliers: dict[str, int], fair: Ragged, plain: Ragged, proof: Certificate
    ) -> dict[str, Any]:
        """Each group with the balanced vocabulary and with the one of fewest tokens."""
        tokens, plain_tokens = self._tokens(fair), self._tokens(plain)
        columns = {
            "multiplier": np.array([*multipliers.values()]),
            "tokens": tokens,
            "plain_tokens": plain_tokens,
        }
        account: dict[str, Any] = {
            "measure": "parallel" if self._translations else "weights" if self._alone is None else "alone",
            "plain_tokens": int(plain_tokens.sum()),
            "price_percent": 100 * float(tokens.sum() / plain_tokens.sum() - 1),
        }
        if account["measure"] != "weights":
            costs = self._costs(fair)
            columns |= {"cost": costs, "plain_cost": self._costs(plain)}
            account["worst_cost"] = float(np.nanmax(costs))
        if self._alone is not None:  # the weighted count over this is a mean of the costs
            account["worst_cost_bound"] = proof.lower_bound / float(columns["multiplier"] @ self._alone)
        values = {key: [None if np.isnan(v) else v for v in c.tolist()] for key, c in columns.items()}
        groups = {name: {key: values[key][i] for key in values} for i, name in enumerate(multipliers)}
        return account | {"groups": groups}

    def _costs(self, learned: Ragged) -> Array:
        if not self._translations:
            return self._tokens(learned) / self._alone
        encoder, texts = self._encoder(learned), map(self._translations.get, self._groups)
        return np.array(
            [len(encoder.encode_batch(text, 1).values) if text else np.nan for text in texts], float
        )

    def _tokens(self, learned: Ragged) -> Array:
        encoder = self._encoder(learned)
        return np.array(self._workers.map(lambda g: token_counts(encoder, g, 1).sum(), self._groups.values()))

    def _encoder(self, learned: Ragged) -> Encoder:
        tokens = Ragged.of_bytes([*self._settings.shaping.required, *learned.to_bytes()])
        return Encoder(self._split, BYTES.with_tokens(tokens))

    def _for(self, groups: list[Counts]) -> Constraints | None:
        """The limits come from the whole corpus, so each piece takes the room that it has there."""
        constraints = self._constraints
        if constraints is None or constraints.room is None:
            return constraints
        room = Ragged(constraints.room, self._counts.pieces.offsets)
        rows = rows_among(self._counts, [group.pieces for group in groups])
        return replace(constraints, room=room.take(rows).values)


def _tried(solver: Solver, slots: int, trial: Goal) -> Solution:
    """A short solve, which goes on if it rounds badly, as a small corpus without spaces does."""
    found = solver.solve(slots, trial)
    if found.history and found.tokens > (1 + _LOOSEST_TRIAL / 100) * found.history[-1].bound:
        return solver.solve(slots, replace(trial, gap=_LOOSEST_TRIAL, max_passes=None))
    return found
