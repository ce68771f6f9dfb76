"""The convex solver: from counts to a vocabulary, and the dual prices that prove its bound.

Its schedule is to relax, round, and repeat while that closes the gap.
"""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from fewtok.certificate import MAX_TOKEN_LENGTH, PRICE_SCALE, Prices, gap_percent
from fewtok.certificate.certificate import check_size
from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.checkpoints import Folder
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import Workers
from fewtok.training.convex.candidates import CandidateMask, merged
from fewtok.training.convex.checkpoints import SavedSolve
from fewtok.training.convex.devices import DEFAULT_DEVICE, check_device
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.rounding import WHOLE_SHARE, count_tokens, polished, round_by_share
from fewtok.training.convex.solution import NO_ROUNDING, Goal, Solution, SolverState, Step, Stop
from fewtok.training.convex.subsampling import Subsamples, fits
from fewtok.training.convex.suffixes import Suffixes
from fewtok.training.convex.trivial_cases import cut_evenly, trivial_bound, trivial_prices, trivial_solution
from fewtok.training.merges import train_merges

# Passes per round. The working set changes fast at first, and later hardly at all.
_FIRST_ROUNDS, _ROUND, _LATE_ROUND = (4, 6, 9, 12, 14), 15, 25
# Prices find their level early, and shares late. The balance falls by this factor per pass.
_FIRST_BALANCE, _BALANCE_DECAY, _LAST_BALANCE = 0.8, 0.972, 0.2
_DIVES = (0, 30, 60, 120)  # passes, by attempt; polish alone often reaches the gap
# The first rounding waits for a round that raises the bound by less than this many of the gaps asked for.
# The vocabulary settles sooner than the bound.
_SETTLED, _SETTLED_IF_QUICK, _FINEST_GAP = 0.6, 4, 0.05
_MAX_FIRST_PASSES = 200
_WIDE_GAP = 0.5  # percent
# To earn another attempt, one must close this part of the gap that is left, and of the gap asked for.
_MIN_GAIN, _MIN_GAIN_OF_GOAL = 0.1, 0.5
# A quick solve that has swept so many edges ends before its second attempt, if its final gap is between these
# multiples of the one asked for: too wide to close, and too narrow to hide many tokens.
_LARGE_WORK, _LARGE_WORK_PER_SYMBOL = 3e8, 10
_OUT_OF_REACH, _WORTH_DIVING = 1.4, 2.5
_SMALL_WORK, _MAX_SMALL_PASSES = 2e7, 4000  # a small problem is not given up before one of these


class Solver:
    """Solves one set of counts, for one size or several: each is warm-started from the last relaxation."""

    def __init__(
        self,
        counts: Counts,
        max_length: int,
        workers: Workers,
        constraints: Constraints | None = None,
        checkpoints: Folder | None = None,
    ) -> None:
        check_size(counts)
        self._counts, self._max_length, self._constraints = counts, max_length, constraints
        self._workers, self._checkpoints = workers, checkpoints
        self._relaxation: Relaxation | None = None
        self._past: list[tuple[int, Goal]] = []  # the checkpointed solves so far, as goals that repeat them
        self._relaxed_through = 0  # how many of those the relaxation has been through

    def solve(self, slots: int, goal: Goal) -> Solution:
        """`slots`, and the tokens learned, are beyond those that the constraints require."""
        counts, constraints = self._counts, self._constraints
        if constraints and not slots:
            raise InputError("No id is left for a learned token. Ask for a larger vocabulary.")
        if not constraints and (solution := trivial_solution(counts, slots, self._max_length)):
            return solution
        if not fits(counts.pieces, self._max_length, goal.max_symbols):
            return self._solve_subsampled(slots, goal)
        with progress.task("Solving") as task:
            if self._checkpoints:
                return self._solve_with_checkpoints(self._checkpoints, slots, goal, task)
            return self._run(slots, goal, task)

    def _run(self, slots: int, goal: Goal, task: progress.Task, saved: SavedSolve | None = None) -> Solution:
        if self._relaxation:
            self._relaxation.resize(slots)
        else:
            self._relaxation = self._new_relaxation(slots, goal)
        return Run(self._counts, self._relaxation, goal, self._workers, task, saved).solve()

    def _new_relaxation(self, slots: int, goal: Goal) -> Relaxation:
        return build_relaxation(
            self._counts, slots, self._max_length, self._constraints, self._workers, device=goal.device
        )

    def _solve_with_checkpoints(
        self, folder: Folder, slots: int, goal: Goal, task: progress.Task
    ) -> Solution:
        solves = [*self._past, (slots, goal)]
        saved = SavedSolve(folder, self._counts, self._max_length, self._constraints, solves)
        if solution := saved.solution():
            task.status = f"taken from a checkpoint, after {solution.passes:,} passes"
        else:
            if not (solution := self._resume(saved, slots, goal, task)):
                # A saved solution holds no relaxation, so the solves that this one starts from are repeated.
                for past_slots, past_goal in self._past[self._relaxed_through :]:
                    self._run(past_slots, past_goal, task)
                solution = self._run(slots, goal, task, saved)
            saved.finish(solution)
            self._relaxed_through = len(solves)
        self._past.append((slots, replace(goal, deadline=None, max_passes=solution.passes)))
        return solution

    def _resume(self, saved: SavedSolve, slots: int, goal: Goal, task: progress.Task) -> Solution | None:
        if not saved.has_begun:
            return None
        relaxation = self._relaxation or self._new_relaxation(slots, goal)
        if not (state := saved.restore(relaxation)):
            return None
        progress.note(f"Resuming the solver at pass {state.passes:,}")
        self._relaxation = relaxation
        return Run(self._counts, relaxation, goal, self._workers, task, saved, state).solve()

    def _solve_subsampled(self, slots: int, goal: Goal) -> Solution:
        """The first subsample chooses the tokens. The others are only relaxed, for their prices."""
        subsamples = Subsamples(self._counts, self._constraints, goal.max_symbols, self._max_length)
        goal = replace(goal, max_symbols=math.inf)
        first: Solution | None = None
        slot_price = 0
        for number in range(subsamples.count):
            counts, constraints = subsamples.problem(number)
            if not len(counts):
                continue
            progress.note(f"Subsample {number + 1} of {subsamples.count}, to fit in memory")
            solver = Solver(counts, self._max_length, self._workers, constraints, self._checkpoints)
            solution = solver.solve(slots, replace(goal, rounding=NO_ROUNDING) if first else goal)
            subsamples.add(number, solution.prices.values)
            slot_price += solution.prices.slot_price // subsamples.count
            first = first or solution
            del solver, solution
        assert first
        parts = [first.learned, *filter(None, [self._constraints.required if self._constraints else None])]
        tokens = TokenTrie(Ragged.joined(parts), self._workers.count).fewest_tokens(self._counts)
        prices = Prices(subsamples.prices, slot_price, slots, self._max_length, self._constraints)
        return replace(first, tokens=tokens, prices=prices, subsampled=True)


def build_relaxation(
    counts: Counts,
    slots: int,
    max_length: int,
    constraints: Constraints | None,
    workers: Workers,
    groups: Array | None = None,
    device: str | None = None,
) -> Relaxation:
    """The relaxation before its first pass. With `groups`, one for each row, equal pieces may recur."""
    check_device(device)
    longest = max_length
    if constraints and constraints.required and constraints.required.lengths.max() > max_length:
        occurring = TokenTrie(constraints.required).occurring(counts)
        longest = int(constraints.required.lengths[occurring].max(initial=max_length))
        if longest > MAX_TOKEN_LENGTH:
            raise InputError(f"A token to keep has {longest:,} symbols; the most is {MAX_TOKEN_LENGTH:,}.")
    suffixes = Suffixes.of(
        Layout.of(counts.pieces, counts.counts, counts.alphabet_size, longest, groups), workers
    )
    mask = CandidateMask(suffixes, max_length, constraints, workers)
    if device is None or device == DEFAULT_DEVICE:
        return Relaxation(suffixes, slots, workers, mask)
    from fewtok.training.convex.tensors import TensorRelaxation  # loads PyTorch

    return TensorRelaxation(suffixes, slots, workers, mask, device)


class Run:
    """One solve. It stops only between two steps of work, so that a pass count can replay any stop."""

    def __init__(
        self,
        counts: Counts,
        relaxation: Relaxation,
        goal: Goal,
        workers: Workers,
        task: progress.Task,
        saved: SavedSolve | None = None,
        state: SolverState | None = None,
    ) -> None:
        """`saved` keeps the checkpoints, and `state` is one to go on from."""
        self.counts, self.relaxation, self.goal = counts, relaxation, goal
        self.workers, self.task, self._saved = workers, task, saved
        self.state = state or SolverState(
            trivial_bound(counts, relaxation.suffixes.layout.max_length), _FIRST_ROUNDS
        )
        self._swept_before = relaxation.edges_swept - self.state.work
        self._resumable = state and replace(state)
        if not state:
            self._update_bound()

    def solve(self) -> Solution:
        stop = self._work()
        if stop == Stop.TIME_LIMIT and self._saved and self._resumable:
            self._saved.offer(self._resumable, self.relaxation, is_last=True)
        relaxation = self.relaxation
        if self.goal.rounding == NO_ROUNDING:
            self.state.tokens = int(self.counts.pieces.lengths @ self.counts.counts)
        elif self.state.tokens == math.inf:
            self._keep_if_best(next(self._roundings(dive_passes=0)))
            self._record()
        shares = relaxation.candidates.shares
        held = shares[shares > 1 - WHOLE_SHARE]
        whole = float((held >= WHOLE_SHARE).mean()) if len(held) else 0.0
        learned = relaxation.suffixes.spell(self.state.keys)
        return Solution(
            learned,
            int(self.state.tokens),
            self._dual_prices(),
            stop,
            self.state.passes,
            self.state.history,
            whole,
        )

    def _work(self) -> Stop:
        for has_relaxed in self._steps():
            stop = self._reason_to_stop()
            if has_relaxed and stop in (None, Stop.TIME_LIMIT):
                self._checkpoint()
            if stop:
                return stop
        if self.state.passes > self.state.history[-1].passes:
            self._record()
        return Stop.GAP if self.gap <= self.goal.gap else Stop.NO_GAIN

    def _checkpoint(self) -> None:
        """A run can go on from before or after a round. Rounding leaves the relaxation as it is."""
        if self._saved:
            self._resumable = replace(self.state)
            self._saved.offer(self._resumable, self.relaxation)

    def _steps(self) -> Iterator[bool]:
        """Does a step of work before each yield, true for a round, and ends when no more is gained."""
        state = self.state
        while not (state.attempt == 1 and self._is_out_of_reach()):
            if state.rounds:
                self._run_round()
                yield True
                continue
            if self.goal.rounding == NO_ROUNDING:
                return
            has_relaxed = yield from self._attempt()
            state.work = self.relaxation.edges_swept - self._swept_before
            if self.gap <= self.goal.gap or self._has_stopped_gaining():
                return
            state.attempt, state.last_gap, state.rounds = state.attempt + 1, self.gap, self._further_rounds()
            if has_relaxed:
                yield True
            else:
                self._checkpoint()

    def _attempt(self) -> Generator[bool, None, bool]:
        """Round the shares and polish. Returns whether it ended with a round, which has had no yield."""
        state = self.state
        passes = _DIVES[min(state.attempt, len(_DIVES) - 1)] if self.goal.rounding == "dive" else 0
        state.passes += passes
        roundings = self._roundings(passes)
        yield from self._tried([next(roundings)])
        if self.goal.rounding != "dive":
            return False
        if not state.attempt and self._final_gap > _WIDE_GAP:
            yield from self._tried(chain(roundings, self._other_starts()))
            return False
        with self.workers.meanwhile(lambda: self._relax(_ROUND)):  # the search takes only one thread
            searched = [*roundings]
        self._keep_if_best(*searched)
        return True

    def _tried(self, vocabularies: Iterable[Array]) -> Iterator[bool]:
        for keys in vocabularies:
            self.state.passes += 1
            self._keep_if_best(keys)
            yield False

    @property
    def _final_gap(self) -> float:
        """An estimate: all later rounds together raise the bound about as much as its last rise."""
        lower = [step.bound for step in self.state.history if step.bound < self.state.bound]
        return self.gap - 100 * (1 - lower[-1] / self.state.bound) if lower else self.gap

    def _has_stopped_gaining(self) -> bool:
        state, goal = self.state, self.goal
        if state.work < _SMALL_WORK and state.passes < _MAX_SMALL_PASSES:
            return False
        wanted = max(_MIN_GAIN * self.gap, _MIN_GAIN_OF_GOAL * goal.gap)
        return state.last_gap - self.gap < min(wanted, self.gap - goal.gap)

    def _is_out_of_reach(self) -> bool:
        symbols, gap = self.counts.pieces.lengths @ self.counts.counts.astype(np.float64), self.goal.gap
        is_large = self.state.work > max(_LARGE_WORK, _LARGE_WORK_PER_SYMBOL * symbols)
        return self._is_quick and is_large and _OUT_OF_REACH * gap < self._final_gap < _WORTH_DIVING * gap

    @property
    def _is_quick(self) -> bool:
        return self.goal.is_quick and self.goal.rounding == "dive" and not self.goal.for_bound

    def _run_round(self) -> None:
        """Before the first rounding, rounds are added until the bound settles."""
        state, best = self.state, self.state.bound
        bound = self._relax(state.rounds[0])
        state.rounds, state.work = state.rounds[1:], self.relaxation.edges_swept - self._swept_before
        gap = max(self.goal.gap / 2 if self.goal.for_bound else self.goal.gap, _FINEST_GAP)
        rise = 100 * abs(bound - best)
        is_settled = rise < (_SETTLED_IF_QUICK if self._is_quick else _SETTLED) * gap * bound
        if not (state.attempt or state.rounds or is_settled or state.passes >= _MAX_FIRST_PASSES):
            state.rounds = (_ROUND,)

    def _further_rounds(self) -> tuple[int, ...]:
        """Half as many passes again."""
        rounds = max(2, min(self.state.relaxing_passes // (2 * _LATE_ROUND), 4))
        return (max(_LATE_ROUND, self.state.relaxing_passes // (2 * rounds)),) * rounds

    def _relax(self, passes: int) -> float:
        ages = self.state.relaxing_passes + np.arange(passes)
        self.relaxation.advance(np.maximum(_FIRST_BALANCE * _BALANCE_DECAY**ages, _LAST_BALANCE))
        self.state.passes += passes
        self.state.relaxing_passes += passes
        return self._update_bound()

    def _roundings(self, dive_passes: int) -> Iterator[Array]:
        relaxation = self.relaxation
        if self.goal.rounding != "dive":
            return iter([round_by_share(relaxation, self.goal.rounding)])
        start = relaxation.dive(dive_passes) if dive_passes else round_by_share(relaxation, "det")
        return polished(relaxation, start, self.workers)

    def _other_starts(self) -> Iterator[Array]:
        """For a wide gap, which means that the relaxation has stayed fractional and rounds badly."""
        if self._final_gap <= _WIDE_GAP:
            return
        counts, relaxation, suffixes = self.counts, self.relaxation, self.relaxation.suffixes
        longest, admitted = relaxation.mask.max_length, relaxation.mask.admitted
        # On near-random sequences BPE is the better start.
        start = admitted(suffixes.find(train_merges(counts, relaxation.slots, max_length=longest).tokens))
        if len(start) == relaxation.slots:
            yield start
        yield from polished(relaxation, start, self.workers)
        # A frequent piece of many tokens needs them end to end, which no single move arranges.
        overlong = np.flatnonzero((counts.pieces.lengths > longest) & (counts.counts > relaxation.slot_price))
        if len(overlong):
            parts = admitted(suffixes.find(cut_evenly(counts.pieces.take(overlong), longest)))
            yield from polished(relaxation, merged(self.state.keys, parts), self.workers)

    def _update_bound(self) -> float:
        relaxation = self.relaxation
        bound = relaxation.pricing.bound(relaxation.slots)
        if bound > self.state.bound:
            self.state.bound, self.state.slot_price = bound, relaxation.pricing.cutoff(relaxation.slots)
            self.state.prices = relaxation.mean_prices[: relaxation.suffixes.layout.positions].copy()
        return bound

    def _keep_if_best(self, keys: Array) -> None:
        tokens = count_tokens(
            self.relaxation.suffixes, merged(keys, self.relaxation.mask.required), self.workers
        )
        if tokens < self.state.tokens:
            self.state.tokens, self.state.keys = tokens, keys

    @property
    def gap(self) -> float:
        """Allows for the certificate's rounding of the prices, so that a gap reached here holds there."""
        if self.state.tokens == math.inf:
            return math.inf
        return gap_percent(int(self.state.tokens), math.ceil(self.state.bound * (1 - 1e-5)))

    def _record(self) -> None:
        tokens = None if self.state.tokens == math.inf else int(self.state.tokens)
        self.state.history += (Step(self.state.passes, self.state.bound, tokens),)
        found = f", {tokens:,} tokens, gap {self.gap:.3f}%" if tokens else ""
        self.task.update(status=f"pass {self.state.passes}, bound {self.state.bound:,.0f}{found}")

    def _reason_to_stop(self) -> Stop | None:
        self._record()
        if self.gap <= self.goal.gap:
            return Stop.GAP
        if self.goal.max_passes is not None and self.state.passes >= self.goal.max_passes:
            return Stop.PASS_LIMIT
        if self.goal.deadline is not None and time.monotonic() >= self.goal.deadline:
            return Stop.TIME_LIMIT
        return None

    def _dual_prices(self) -> Prices:
        layout, slots, mask = self.relaxation.suffixes.layout, self.relaxation.slots, self.relaxation.mask
        if self.state.prices is None:
            trivial = trivial_prices(self.counts, slots, layout.max_length)
            return replace(trivial, max_length=mask.max_length, constraints=mask.constraints)
        values, slot_price = (
            _fixed_point(layout, self.state.prices),
            round(self.state.slot_price * PRICE_SCALE),
        )
        return Prices(values, slot_price, slots, mask.max_length, mask.constraints)


def _fixed_point(layout: Layout, prices: Array) -> Array:
    """In the order of the counts. A rare piece's need fewer digits, which halves the file."""
    steps = np.exp2(np.maximum(0, 11 - np.ceil(np.log2(layout.block_counts)))).astype(np.float32)
    steps = np.repeat(steps, np.diff(layout.blocks))
    return layout.in_source_order(
        (np.rint(prices * np.float32(PRICE_SCALE) / steps) * steps).astype(np.int32)
    )
