"""`--portable`: the solver gives the bound and a start, and the rank search gives tokens that BPE runs."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fewtok.certificate import gap_percent
from fewtok.certificate.constraints import Constraints, are_whole
from fewtok.objective.objective import Objective, requiring
from fewtok.objective.phrases import ranked_cost
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.training.convex import Goal, Solution, Stop
from fewtok.training.merges import train_merges
from fewtok.training.merges.constraints import keeps_characters, token_filter
from fewtok.training.ranks import search_ranks
from fewtok.training.result import Vocabulary
from fewtok.training.user_tokens import shown_token

# The solver gets this part of the time, and of the gap, but a gap of at least so many percent.
_SOLVER_SHARE, _MIN_SOLVER_GAP = 1 / 3, 0.1


@dataclass(frozen=True)
class Ranker:
    """Turns the solver's optimum into a vocabulary that merges by rank."""

    workers: Workers
    looks_up: bool
    whole_characters: bool  # for merges, this is no constraint of the objective

    def solver_goal(self, goal: Goal) -> Goal:
        now, gap = time.monotonic(), max(_SOLVER_SHARE * goal.gap, _MIN_SOLVER_GAP)
        deadline = None if goal.deadline is None else now + _SOLVER_SHARE * (goal.deadline - now)
        return replace(goal, gap=gap, deadline=deadline)

    def words(self, objective: Objective, optimum: Solution, slots: int, goal: Goal) -> Vocabulary:
        """`slots` are beside the required tokens, which the solution's `learned` hold too."""

        def cost(learned: Ragged) -> int:
            tokens = objective.alphabet.with_tokens(learned)
            return objective.cost(objective.encoder(tokens, merges_by_rank(tokens)), self.workers.count)

        solution = self._search(objective, optimum, slots, goal, None, cost)
        tokens = objective.alphabet.with_tokens(solution.learned)
        return Vocabulary(tokens, merges_by_rank(tokens), solution)

    def phrases(self, runs: Objective, optimum: Solution, goal: Goal, words: Ragged) -> Solution:
        """The second stage, whose symbols are `words`."""

        def cost(learned: Ragged) -> int:
            return ranked_cost(runs, words, learned, self.workers.count)

        return self._search(runs, optimum, runs.slots, goal, words, cost)

    def allows(self, tokens: Ragged) -> Array:
        """Which pass the rule on characters that merges have."""
        if not self.whole_characters:
            return np.ones(len(tokens), np.bool_)
        is_allowed = are_whole(tokens)
        short = np.flatnonzero(~is_allowed & (tokens.lengths < 4))
        is_allowed[short] = [*map(keeps_characters, tokens.take(short).to_bytes())]
        return is_allowed

    def _search(
        self,
        objective: Objective,
        optimum: Solution,
        slots: int,
        goal: Goal,
        spelling: Ragged | None,
        cost: Callable[[Ragged], int],
    ) -> Solution:
        bound = int(optimum.history[-1].bound * (1 - 1e-5)) if optimum.history else optimum.tokens

        counts, constraints = objective.weighted, objective.constraints or Constraints()
        constraints, slots = replace(constraints, spelling=spelling), slots + len(objective.required or ())

        def charges(tokens: Ragged) -> Array:
            return np.where(constraints.allows(tokens) & self.allows(constraints.spell(tokens)), 0, np.inf)

        allows = None if spelling else token_filter(counts.pieces, constraints.forbids, self.whole_characters)
        tokens, _ = search_ranks(
            counts,
            train_merges(
                counts, slots, max_length=objective.max_length, longest=constraints.room, allows=allows
            ),
            slots,
            self.workers,
            max_length=objective.max_length,
            look_up=self.looks_up,
            room=constraints.room,
            charges=charges if constraints.reads_tokens or self.whole_characters else None,
            kept=objective.required,
            optimum=optimum,
            deadline=goal.deadline,
            enough=bound * (1 + goal.gap / 100),
        )
        is_late = goal.deadline is not None and time.monotonic() >= goal.deadline
        stop = Stop.TIME_LIMIT if is_late or optimum.stop == Stop.TIME_LIMIT else Stop.NO_GAIN
        learned = tokens.take(np.arange(counts.alphabet_size, len(tokens)))
        total = cost(learned)
        stop = Stop.GAP if gap_percent(total, bound) <= goal.gap else stop
        return replace(optimum, learned=learned, tokens=total, stop=stop, history=())


def with_prefixes(objective: Objective) -> Objective:
    """Without the look-up, merges must reach each required token. With its prefixes, they do at any ranks."""
    required, phrases = {*(objective.required.to_bytes() if objective.required else ())}, objective.phrases
    missing, spanning = _missing_prefixes(required), _missing_prefixes(phrases.required if phrases else ())
    forbids = objective.constraints and objective.constraints.forbids
    if forbids and (clash := next(filter(forbids, missing + spanning), None)):
        raise InputError(
            f"Plain merges build a required token from {shown_token(clash)}, which is forbidden. "
            "Loosen --forbid."
        )
    if missing:
        objective = requiring(objective, Ragged.of_bytes(missing))
    if phrases:
        phrases = replace(phrases, required=(*spanning, *phrases.required))
        objective = replace(objective, phrases=phrases, slots=objective.slots - len(spanning))
    if (missing or spanning) and (lacking := 1 + bool(phrases) - objective.slots) > 0:
        raise InputError(
            f"Plain merges build the required tokens from parts, which takes {lacking:,} more ids. "
            "Raise --vocab-size."
        )
    return objective


def _missing_prefixes(tokens: Iterable[bytes]) -> list[bytes]:
    return sorted({token[:length] for token in tokens for length in range(2, len(token))}.difference(tokens))
