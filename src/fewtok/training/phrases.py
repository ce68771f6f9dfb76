"""Phrase tokens in two stages: words as usual, then runs of their tokens. Slot prices divide the slots."""

import math
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from fewtok.certificate import PRICE_SCALE, Certificate
from fewtok.counts import Counts
from fewtok.counts.rereading import Rereading
from fewtok.counts.sample import SectionSample
from fewtok.objective.recounting import corpus_token_counts, fitted, token_counts
from fewtok.objective.stages import PHRASES, WORDS, PhraseStage
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.advice import warn_if_smaller
from fewtok.training.convex import Goal, Solution, Solver
from fewtok.training.problem import Problem
from fewtok.training.settings import Settings
from fewtok.training.trainer import Trained, by_use, certified, finished

LONGEST_PHRASE = 8  # word tokens
_PAIRS_PER_SLOT = 1.6  # phrases are made of the commonest pairs; twice as many save under 0.1% more
_MEMORY_PER_BYTE, _LARGEST_SAMPLE = 40, 256_000_000

# Prices are probed with few passes, and for phrases on a smaller sample.
_PROBE: dict[str, Any] = {"gap": 0, "rounding": "det", "deadline": None, "max_passes": 26}
_PROBE_BYTES_PER_SLOT, _MAX_PROBES = 500, 4
_FIRST_WORD_SHARE, _TRUSTED_MOVE = 0.72, 0.25
_WORD_FALL, _PHRASE_FALL = 1.3, 1.0  # a stage's slot price falls about as these powers of its slots


def train_phrases(
    text: Rereading, split: SplitRule, settings: Settings, workers: Workers, started: float
) -> Trained:
    lines, shaping = split.for_phrases(), settings.shaping
    sample = SectionSample(lines, min(settings.budget.bytes // _MEMORY_PER_BYTE, _LARGEST_SAMPLE))
    counts = text.count(split, workers, sample.add)
    if not sample.bytes:
        raise InputError("The inputs hold no text, or no line short enough to sample. Raise --memory.")
    spanning = [token for token in shaping.required if len(split.pieces(token)) > 1]
    stages = _Stages(counts, text, split, set(spanning), settings, workers)
    goal = settings.goal(started)

    words = stages.words.solve(stages.divide(sample), goal)
    word_tokens = stages.with_required(words)
    word_total = int(
        token_counts(Encoder(split, BYTES.with_tokens(word_tokens)), counts, workers.count).sum()
    )
    proofs = {WORDS: stages.proof(counts, word_tokens, replace(words, tokens=word_total))}
    slots = settings.slots - len(words.learned)
    del stages.words  # its working set is the largest thing in memory

    stage = PhraseStage.of(sample, split, word_tokens, workers)
    runs, least, phrases = stages.phrases(stage, slots, goal)
    proofs[PHRASES] = stage.worded(stages.proof(runs, phrases.learned, phrases), least)
    tokens = stages.joined(stage, phrases.learned, spanning)

    uses = corpus_token_counts(Encoder(lines, tokens), sample, text, workers)
    tokens, uses = by_use(tokens, uses, BYTES.size)
    trained = finished(Problem(counts, workers), settings, tokens, uses, None, split=lines)
    for name, proof in proofs.items():
        trained.tokenizer.add_stage_certificate(name, proof)
    manifest = trained.tokenizer.manifest
    manifest[PHRASES] = {"split": split.to_json(), "sample_share": sample.share, "min_pair_count": least}
    if sample.share < 1 or words.subsampled or phrases.subsampled:
        manifest["options"]["memory"] = settings.budget.bytes
    manifest["solver"] = {
        name: {"stop": each.stop.value, "passes": each.passes}
        for name, each in ((WORDS, words), (PHRASES, phrases))
    }
    warn_if_smaller(trained.tokenizer, settings)
    return trained


class _Stages:
    def __init__(
        self,
        counts: Counts,
        text: Rereading,
        split: SplitRule,
        spanning: set[bytes],
        settings: Settings,
        workers: Workers,
    ) -> None:
        self._split, self._settings, self._workers = split, settings, workers
        self._required = [token for token in settings.shaping.required if token not in spanning]
        constraints = fitted(settings.shaping.constraints(self._required), counts, settings.max_length, text)
        self.words = Solver(counts, settings.max_length, workers, constraints)
        self._phrase_constraints = settings.shaping.constraints((), settings.max_token_length or 0)

    def divide(self, sample: SectionSample) -> int:
        """The slots for words at which the last word and the last phrase save as much."""
        total = self._settings.slots
        probe, slots = sample.within(_PROBE_BYTES_PER_SLOT * total), max(1, int(_FIRST_WORD_SHARE * total))
        choices, goal = np.arange(1, total), replace(self._settings.goal(0), **_PROBE)
        for _ in range(_MAX_PROBES):
            words = self.words.solve(slots, goal)
            stage = PhraseStage.of(probe, self._split, self.with_required(words), self._workers)
            phrases = self.phrases(stage, total - slots, goal)[2]
            word_price, phrase_price = _price(words), _price(phrases) / probe.share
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

    def phrases(self, stage: PhraseStage, slots: int, goal: Goal) -> tuple[Counts, int, Solution]:
        """The runs of word tokens, the least count of a pair in them, and the best phrases."""
        least = max(stage.runs.pair_count(math.ceil(_PAIRS_PER_SLOT * slots)), 2)
        runs = stage.runs.counts(least)
        constraints = stage.fitted(self._phrase_constraints, runs, least, LONGEST_PHRASE)
        return runs, least, Solver(runs, LONGEST_PHRASE, self._workers, constraints).solve(slots, goal)

    def with_required(self, words: Solution) -> Ragged:
        return Ragged.of_bytes([*self._required, *words.learned.to_bytes()])

    def proof(self, counts: Counts, vocabulary: Ragged, solution: Solution) -> Certificate:
        proof = certified(counts, vocabulary, solution.tokens, solution, self._workers)
        return replace(proof, vocabulary=vocabulary)

    def joined(self, stage: PhraseStage, phrases: Ragged, spanning: list[bytes]) -> Ragged:
        """Both stages' tokens as bytes. Where two spell the same, the commonest pair left takes the id."""
        shaping, specials = self._settings.shaping, {text.encode() for text in self._settings.specials}
        size = self._settings.vocab_size - len(specials)
        spare = stage.runs.commonest_pairs(2 * size, max(2, shaping.min_count))
        spare = stage.spelled(spare.take(np.arange(len(spare) * (shaping.min_documents == 1))))
        if constraints := self._phrase_constraints:
            fits = spare.lengths <= (constraints.longest_bytes or math.inf)
            spare = spare.take(np.flatnonzero(fits & constraints.allows(spare)))
        tokens = chain(stage.words.to_bytes(), spanning, stage.spelled(phrases).to_bytes(), spare.to_bytes())
        return Ragged.of_bytes([token for token in dict.fromkeys(tokens) if token not in specials][:size])


def _price(solution: Solution) -> float:
    """A stage with slots to spare prices them at 0."""
    return max(solution.prices.slot_price / PRICE_SCALE, 0.5)
