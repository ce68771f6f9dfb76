"""The convex trainer's schedule: relax, round, and go round again while that closes the gap."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fewtok.certificate import PRICE_SCALE, Prices, gap_percent
from fewtok.counts import Counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.work import Workers
from fewtok.training.convex.checkpoints import SavedSolve
from fewtok.training.convex.keys import merged
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.rounding import WHOLE_SHARE, count_tokens, polished, round_by_share
from fewtok.training.convex.shortcut import cut_evenly, plain_bound, plain_prices
from fewtok.training.convex.solution import NO_ROUNDING, Goal, Solution, Step, Stop
from fewtok.training.convex.standing import Standing
from fewtok.training.merges import train_merges

# Passes per round. The working set changes fast at first, and later hardly at all.
_FIRST_ROUNDS, _ROUND, _LATE_ROUND = (8, 8, 10, 12, 12), 15, 25
# Prices find their level early, and shares late. The balance falls by this factor per pass.
_FIRST_BALANCE, _BALANCE_DECAY, _LAST_BALANCE = 0.8, 0.983, 0.2
_DIVES = (0, 30, 60, 120)  # passes, by attempt; polish alone often reaches the gap
# The first rounding waits for a round that raises the bound by less than this part of the gap asked for.
_SETTLED, _FINEST_GAP = 0.6, 0.05
_MAX_FIRST_PASSES = 200
_WIDE_GAP = 0.5  # percent
# To earn another attempt, one must close this part of the gap that is left, and of the gap asked for.
_MIN_GAIN, _MIN_GAIN_OF_GOAL = 0.1, 0.5
_SMALL_WORK, _MAX_SMALL_PASSES = 2e7, 4000  # a small problem is not given up before one of these


class Run:
    """Work comes in steps, and a run stops only between two, so that a pass count names each stop."""

    def __init__(
        self,
        counts: Counts,
        relaxation: Relaxation,
        goal: Goal,
        workers: Workers,
        task: progress.Task,
        saved: SavedSolve | None = None,
        standing: Standing | None = None,
    ) -> None:
        """`saved` keeps the checkpoints, and `standing` is one to go on from."""
        self.counts, self.relaxation, self.goal = counts, relaxation, goal
        self.workers, self.task, self._saved = workers, task, saved
        self.at = standing or Standing(
            plain_bound(counts, relaxation.suffixes.layout.max_length), _FIRST_ROUNDS
        )
        self._swept_before = relaxation.edges_swept - self.at.work
        self._marked = standing and replace(standing)
        if not standing:
            self._take_bound()

    def finish(self) -> Solution:
        stop = self._work()
        if stop == Stop.TIME_LIMIT and self._saved and self._marked:
            self._saved.offer(self._marked, self.relaxation, is_last=True)
        relaxation = self.relaxation
        if self.goal.rounding == NO_ROUNDING:
            self.at.tokens = int(self.counts.pieces.lengths @ self.counts.counts)
        elif self.at.tokens == math.inf:
            self._offer(next(self._roundings(dive_passes=0)))
            self._record()
        shares = relaxation.candidates.shares
        held = shares[shares > 1 - WHOLE_SHARE]
        whole = float((held >= WHOLE_SHARE).mean()) if len(held) else 0.0
        learned = relaxation.suffixes.spell(self.at.keys)
        return Solution(
            learned, int(self.at.tokens), self._proof(), stop, self.at.passes, self.at.history, whole
        )

    def _work(self) -> Stop:
        for has_relaxed in self._steps():
            stop = self._reason_to_stop()
            if has_relaxed and stop in (None, Stop.TIME_LIMIT):
                self._mark()
            if stop:
                return stop
        return Stop.NO_GAIN

    def _mark(self) -> None:
        """A run can go on from before or after a round. Rounding leaves the relaxation as it is."""
        if self._saved:
            self._marked = replace(self.at)
            self._saved.offer(self._marked, self.relaxation)

    def _steps(self) -> Iterator[bool]:
        """Does a step of work before each yield, true for a round, and ends when no more is gained."""
        at = self.at
        while True:
            while at.rounds:
                self._take_round()
                yield True
            if self.goal.rounding == NO_ROUNDING:
                return
            dive_passes = _DIVES[min(at.attempt, len(_DIVES) - 1)]
            at.passes += dive_passes if self.goal.rounding == "dive" else 0
            for keys in chain(self._roundings(dive_passes), () if at.attempt else self._other_starts()):
                at.passes += 1
                self._offer(keys)
                yield False
            at.work = self.relaxation.edges_swept - self._swept_before
            small = at.work < _SMALL_WORK and at.passes < _MAX_SMALL_PASSES
            wanted = max(_MIN_GAIN * self.gap, _MIN_GAIN_OF_GOAL * self.goal.gap)
            if at.last_gap - self.gap < min(wanted, self.gap - self.goal.gap) and not small:
                return
            at.attempt, at.last_gap, at.rounds = at.attempt + 1, self.gap, self._further_rounds()
            self._mark()

    def _take_round(self) -> None:
        """Before the first rounding, rounds are added until the bound settles."""
        at, best = self.at, self.at.bound
        bound = self._relax(at.rounds[0])
        at.rounds, at.work = at.rounds[1:], self.relaxation.edges_swept - self._swept_before
        gap = self.goal.gap / 2 if self.goal.for_bound else self.goal.gap
        is_settled = abs(bound - best) < _SETTLED * max(gap, _FINEST_GAP) / 100 * bound
        if not (at.attempt or at.rounds or is_settled or at.passes >= _MAX_FIRST_PASSES):
            at.rounds = (_ROUND,)

    def _further_rounds(self) -> tuple[int, ...]:
        """Half as many passes again."""
        rounds = max(2, min(self.at.relaxing_passes // (2 * _LATE_ROUND), 4))
        return (max(_LATE_ROUND, self.at.relaxing_passes // (2 * rounds)),) * rounds

    def _relax(self, passes: int) -> float:
        ages = self.at.relaxing_passes + np.arange(passes)
        self.relaxation.advance(np.maximum(_FIRST_BALANCE * _BALANCE_DECAY**ages, _LAST_BALANCE))
        self.at.passes += passes
        self.at.relaxing_passes += passes
        return self._take_bound()

    def _roundings(self, dive_passes: int) -> Iterator[Array]:
        relaxation = self.relaxation
        if self.goal.rounding != "dive":
            return iter([round_by_share(relaxation, self.goal.rounding)])
        start = relaxation.dive(dive_passes) if dive_passes else round_by_share(relaxation, "det")
        return polished(relaxation, start, self.workers)

    def _other_starts(self) -> Iterator[Array]:
        """For a wide gap, which means that the relaxation has stayed fractional and rounds badly."""
        if self.goal.rounding != "dive" or self.gap <= _WIDE_GAP:
            return
        counts, relaxation, suffixes = self.counts, self.relaxation, self.relaxation.suffixes
        longest, admitted = relaxation.menu.max_length, relaxation.menu.admitted
        # On near-random sequences BPE is the better start.
        start = admitted(suffixes.find(train_merges(counts, relaxation.slots, max_length=longest).tokens))
        if len(start) == relaxation.slots:
            yield start
        yield from polished(relaxation, start, self.workers)
        # A frequent piece of many tokens needs them end to end, which no single move arranges.
        overlong = np.flatnonzero((counts.pieces.lengths > longest) & (counts.counts > relaxation.slot_price))
        if len(overlong):
            parts = admitted(suffixes.find(cut_evenly(counts.pieces.take(overlong), longest)))
            yield from polished(relaxation, merged(self.at.keys, parts), self.workers)

    def _take_bound(self) -> float:
        relaxation = self.relaxation
        bound = relaxation.pricing.bound(relaxation.slots)
        if bound > self.at.bound:
            self.at.bound, self.at.slot_price = bound, relaxation.pricing.cutoff(relaxation.slots)
            self.at.prices = relaxation.mean_prices[: relaxation.suffixes.layout.positions].copy()
        return bound

    def _offer(self, keys: Array) -> None:
        tokens = count_tokens(
            self.relaxation.suffixes, merged(keys, self.relaxation.menu.required), self.workers
        )
        if tokens < self.at.tokens:
            self.at.tokens, self.at.keys = tokens, keys

    @property
    def gap(self) -> float:
        """Allows for the certificate's rounding of the prices, so that a gap reached here holds there."""
        if self.at.tokens == math.inf:
            return math.inf
        return gap_percent(int(self.at.tokens), math.ceil(self.at.bound * (1 - 1e-5)))

    def _record(self) -> None:
        tokens = None if self.at.tokens == math.inf else int(self.at.tokens)
        self.at.history += (Step(self.at.passes, self.at.bound, tokens),)
        found = f", {tokens:,} tokens, gap {self.gap:.3f}%" if tokens else ""
        self.task.update(status=f"pass {self.at.passes}, bound {self.at.bound:,.0f}{found}")

    def _reason_to_stop(self) -> Stop | None:
        self._record()
        if self.gap <= self.goal.gap:
            return Stop.GAP
        if self.goal.max_passes is not None and self.at.passes >= self.goal.max_passes:
            return Stop.PASS_LIMIT
        if self.goal.deadline is not None and time.monotonic() >= self.goal.deadline:
            return Stop.TIME_LIMIT
        return None

    def _proof(self) -> Prices:
        layout, slots, menu = self.relaxation.suffixes.layout, self.relaxation.slots, self.relaxation.menu
        if self.at.prices is None:
            plain = plain_prices(self.counts, slots, layout.max_length)
            return replace(plain, max_length=menu.max_length, constraints=menu.constraints)
        values, slot_price = _fixed_point(layout, self.at.prices), round(self.at.slot_price * PRICE_SCALE)
        return Prices(values, slot_price, slots, menu.max_length, menu.constraints)


def _fixed_point(layout: Layout, prices: Array) -> Array:
    """In the order of the counts. A rare piece's need fewer digits, which halves the file."""
    steps = np.exp2(np.maximum(0, 11 - np.ceil(np.log2(layout.block_counts)))).astype(np.float32)
    steps = np.repeat(steps, np.diff(layout.blocks))
    return layout.in_source_order(
        (np.rint(prices * np.float32(PRICE_SCALE) / steps) * steps).astype(np.int32)
    )
