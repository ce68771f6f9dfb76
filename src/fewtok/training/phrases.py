"""`--phrases` in two stages: words as usual, then runs of their tokens. Slot prices divide the slots."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtok.certificate import PRICE_SCALE
from fewtok.certificate.constraints import spelled
from fewtok.counts.text_samples import PassageSample
from fewtok.objective.certificates import PHRASES, WORDS
from fewtok.objective.objective import Objective, token_counts
from fewtok.objective.phrases import WordRuns, phrase_constraints
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.training.convex import Goal, Solution, Solver
from fewtok.training.result import Stage, Vocabulary

if TYPE_CHECKING:
    from fewtok.training.portable import Ranker

_PAIRS_PER_SLOT = 1.6  # phrases are made of the commonest pairs; twice as many save under 0.1% more

# Prices are probed with few passes, and for phrases on a smaller sample.
_PROBE: dict[str, Any] = {"gap": 0, "rounding": "det", "deadline": None, "max_passes": 26}
_PROBE_BYTES_PER_SLOT, _MAX_PROBES = 500, 4
_FIRST_WORD_SHARE, _TRUSTED_MOVE = 0.72, 0.25
_WORD_FALL, _PHRASE_FALL = 1.3, 1.0  # a stage's slot price falls about as these powers of its slots


def train_phrases(
    objective: Objective,
    goal: Goal,
    solver_of: Callable[[Objective], Solver],
    workers: Workers,
    ranker: "Ranker | None",
) -> Vocabulary:
    """With a `ranker`, each stage merges by rank, and all words rank before all phrases."""
    assert objective.phrases
    first, solver = replace(objective, phrases=None), solver_of(objective)
    fewest = replace(objective, phrases=replace(objective.phrases, by_rank=False))  # for the probes
    second = _SecondStage(fewest, solver_of, workers)
    slots = _word_slots(objective, solver, second, replace(goal, **_PROBE))
    words = solver.solve(slots, ranker.solver_goal(goal) if ranker else goal)
    del solver  # its working set is the largest thing in memory
    if ranker:
        ranked = ranker.words(first, words, slots, goal)
        assert ranked.solution
        words, vocabulary = ranked.solution, ranked.tokens
    else:
        words = _without_unused(objective, words, workers) if objective.constraints else words
        vocabulary = objective.vocabulary(words.learned)
    word_tokens = vocabulary.take(np.arange(objective.alphabet.size, len(vocabulary)))
    runs = WordRuns.of(objective, objective.phrases.sample, vocabulary, workers)
    slots = objective.slots + len(objective.required or ()) - len(word_tokens)
    min_pair_count, phrases = second.solve(runs, slots, goal, ranker)

    stages = {WORDS: Stage(first, word_tokens, words), PHRASES: phrases}
    tokens = _joined(objective, runs, phrases.tokens, ranker)
    merges = merges_by_rank(tokens) if ranker else None
    return Vocabulary(tokens, merges, stages=stages, min_pair_count=min_pair_count)


def _without_unused(objective: Objective, words: Solution, workers: Workers) -> Solution:
    """Where constraints leave the words few candidates, the solver fills their slots with idle ones."""
    tokens = objective.vocabulary(words.learned)
    uses = token_counts(replace(objective, phrases=None).encoder(tokens), objective.counts, workers.count)
    is_used = uses[len(tokens) - len(words.learned) :] > 0
    return replace(words, learned=words.learned.take(np.flatnonzero(is_used)))


class _SecondStage:
    def __init__(self, words: Objective, solver_of: Callable[[Objective], Solver], workers: Workers) -> None:
        self._words, self._solver_of, self._workers = words, solver_of, workers

    def solve(
        self, runs: WordRuns, slots: int, goal: Goal, ranker: "Ranker | None" = None
    ) -> tuple[int, Stage]:
        """The least count of a pair within a phrase, and the best phrases."""
        min_pair_count = max(runs.pair_count(math.ceil(_PAIRS_PER_SLOT * slots)), 2 * runs.mean_weight)
        objective = runs.objective(self._words, slots, min_pair_count, phrase_constraints(self._words))
        solution = self._solver_of(objective).solve(slots, ranker.solver_goal(goal) if ranker else goal)
        if ranker:
            solution = ranker.phrases(objective, solution, goal, runs.words)
        return min_pair_count, Stage(objective, solution.learned, solution)

    def slot_price(self, sample: PassageSample, words: Solution, slots: int, goal: Goal) -> float:
        """What the last of `slots` phrases saves on the whole corpus."""
        runs = WordRuns.of(self._words, sample, self._words.vocabulary(words.learned), self._workers)
        return _slot_price(self.solve(runs, slots, goal)[1].solution) / sample.share


def _word_slots(objective: Objective, solver: Solver, second: _SecondStage, probe: Goal) -> int:
    """The slots for words at which the last word and the last phrase save as much."""
    assert objective.phrases
    total, sample = objective.slots, objective.phrases.sample
    if objective.phrases.group is None:  # a smaller sample might hold nothing of one group
        sample = sample.within(_PROBE_BYTES_PER_SLOT * total)
    choices, slots = np.arange(1, total), max(1, int(_FIRST_WORD_SHARE * total))
    for _ in range(_MAX_PROBES):
        words = solver.solve(slots, probe)
        word_price, phrase_price = _slot_price(words), second.slot_price(sample, words, total - slots, probe)
        progress.note(
            f"With {slots:,} words, a slot saves {word_price:,.1f} tokens as a word "
            f"and {phrase_price:,.1f} as a phrase"
        )
        for_words = word_price * (slots / choices) ** _WORD_FALL
        for_phrases = phrase_price * ((total - slots) / (total - choices)) ** _PHRASE_FALL
        slots, before = int(choices[np.argmin(abs(np.log(for_words / for_phrases)))]), slots
        if abs(slots - before) <= _TRUSTED_MOVE * min(before, total - before):
            break
    return slots


def _slot_price(solution: Solution) -> float:
    """A stage with slots to spare prices them at 0."""
    return max(solution.prices.slot_price / PRICE_SCALE, 0.5)


def _joined(objective: Objective, runs: WordRuns, phrases: Ragged, ranker: "Ranker | None") -> Ragged:
    """Both stages' tokens as bytes. Where two spell the same, the commonest pair left takes the id."""
    assert objective.phrases
    spanning, constraints = objective.phrases.required, phrase_constraints(objective)
    size = objective.alphabet.size + len(objective.required or ()) + len(spanning) + objective.slots
    min_count = constraints.min_count if constraints else 1
    spare = spelled(runs.commonest_pairs(2 * size, max(2, min_count) * runs.mean_weight), runs.words)
    # A pair's count says nothing of its documents, nor of its true count if it is weighted.
    is_allowed = np.full(len(spare), not objective.is_robust)
    is_allowed &= ranker.allows(spare) if ranker else True
    if constraints:
        is_allowed &= constraints.min_documents == 1 and not constraints.document_rule
        is_allowed &= min_count == 1 or not objective.is_weighted
        is_allowed &= (spare.lengths <= (constraints.longest_bytes or math.inf)) & constraints.allows(spare)
    spare = spare.take(np.flatnonzero(is_allowed))
    learned = spelled(phrases, runs.words).to_bytes()
    middle = chain(learned, spanning) if ranker else chain(spanning, learned)  # a late rank spoils no merge
    tokens = chain(runs.words.to_bytes(), middle, spare.to_bytes())
    return Ragged.of_bytes(list(dict.fromkeys(tokens))[:size])
