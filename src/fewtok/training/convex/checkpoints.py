"""Checkpoints of one solve: its state while it runs, and then its solution.

The arrays do not depend on the number of threads. They must cover all in `Relaxation` that one round hands
to the next.
"""

import hashlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from fewtok.certificate import Prices
from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.checkpoints import Folder, Saved
from fewtok.training.convex.devices import DEFAULT_DEVICE
from fewtok.training.convex.edges import Edges
from fewtok.training.convex.relaxation import Candidates, Relaxation
from fewtok.training.convex.solution import Goal, Solution, SolverState, Step, Stop
from fewtok.training.convex.suffixes import LENGTH_BITS, LENGTH_MASK, Suffixes

_WHOLE = ("attempt", "passes", "relaxing_passes", "work")
_REAL = ("bound", "last_gap", "slot_price", "tokens")
_MAX_ROUND = 10**6
_COLUMNS = ("start", "length", "slot", "flow")


class SavedSolve:
    def __init__(
        self,
        folder: Folder,
        counts: Counts,
        max_length: int,
        constraints: Constraints | None,
        solves: list[tuple[int, Goal]],
    ) -> None:
        """This is the last of `solves`; the others left the relaxation that it starts from."""
        self._folder, self._counts, self._max_length = folder, counts, max_length
        self._constraints, self._slots = constraints, solves[-1][0]
        aims = [
            [
                int(slots),
                float(g.gap),
                g.rounding,
                int(g.max_passes or 0),
                g.for_bound,
                g.device or DEFAULT_DEVICE,
            ]
            for slots, g in solves
        ]
        rules = constraints and _described(constraints, folder.asked)
        identity = [counts.digest(), counts.alphabet_size, max_length, rules, aims]
        self._running, self._finished = folder.path("solving", identity), folder.path("solved", identity)

    @property
    def has_begun(self) -> bool:
        return self._running.exists()

    def solution(self) -> Solution | None:
        if solution := self._folder.load(self._finished, self._solution):
            self._folder.remove([self._running])
        return solution

    def restore(self, relaxation: Relaxation) -> SolverState | None:
        """Bring the relaxation to the saved state. If there is none to use, it stays as it is."""

        def parse(saved: Saved) -> SolverState:
            state = _state(saved, relaxation)
            _restore(relaxation, self._slots, saved)
            return state

        return self._folder.load(self._running, parse)

    def offer(self, state: SolverState, relaxation: Relaxation, *, is_last: bool = False) -> None:
        """Save the state if it is time to."""
        if not (is_last or self._folder.is_due):
            return
        values = {name: getattr(state, name) for name in (*_WHOLE, *_REAL, "rounds", "history")}
        values |= {"has_prices": state.prices is not None} | _values_of(relaxation)
        own = [("keys", state.keys), *([] if state.prices is None else [("prices", state.prices)])]
        with self._folder.saving():
            self._folder.save(self._running, values, chain(own, _arrays_of(relaxation)))

    def finish(self, solution: Solution) -> None:
        """A solve that ran out of time keeps its state instead, so that another run can go on."""
        if solution.stop == Stop.TIME_LIMIT:
            return
        values = {
            name: getattr(solution, name) for name in ("tokens", "stop", "passes", "history", "whole_share")
        }
        arrays = {"symbols": solution.learned.values, "lengths": solution.learned.lengths}
        arrays["prices"] = solution.prices.values
        self._folder.save(self._finished, values | {"slot_price": solution.prices.slot_price}, arrays.items())
        self._folder.remove([self._running])

    def _solution(self, saved: Saved) -> Solution:
        corpus, lengths = self._counts.pieces.values, saved.array("lengths", np.int64)
        if len(lengths) > self._slots or ((lengths < 2) | (lengths > self._max_length)).any():
            raise ValueError("its tokens are too many, or of the wrong length")
        symbols = saved.array("symbols", corpus.dtype, int(lengths.sum()))
        if int(symbols.max(initial=0)) >= self._counts.alphabet_size:
            raise ValueError("a symbol is outside the alphabet")
        values, slot_price = saved.array("prices", np.int32, len(corpus)), saved.value("slot_price", int)
        return Solution(
            Ragged(symbols, offsets_of(lengths)),
            saved.value("tokens", int),
            Prices(values, slot_price, self._slots, self._max_length, self._constraints),
            Stop(saved.value("stop", str)),
            saved.value("passes", int),
            _history(saved),
            saved.value("whole_share", float),
        )


def _state(saved: Saved, relaxation: Relaxation) -> SolverState:
    suffixes, rounds = relaxation.suffixes, tuple(map(int, saved.value("rounds", list)))
    numbers = {name: saved.value(name, int) for name in _WHOLE}
    numbers |= {name: saved.value(name, int, float) for name in _REAL}

    if not all(1 <= n <= _MAX_ROUND for n in rounds) or not all(n >= 0 for n in numbers.values()):
        raise ValueError("its schedule is out of range")
    has_prices = saved.value("has_prices", bool)
    return SolverState(
        rounds=rounds,
        prices=saved.array("prices", np.float32, suffixes.layout.positions) if has_prices else None,
        keys=_checked_keys(saved.array("keys", np.int64), suffixes),
        history=_history(saved),
        **numbers,
    )


def _history(saved: Saved) -> tuple[Step, ...]:
    return tuple(Step(*step) for step in saved.value("history", list))


def _described(constraints: Constraints, asked: Any) -> list[Any]:
    header, arrays = constraints.pack()
    spelling = constraints.spelling
    others = [constraints.room, *([] if spelling is None else [spelling.values, spelling.offsets])]
    digests = [
        None if array is None else hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
        for array in (*arrays.values(), *others)
    ]
    return [header, digests, constraints.forbids and [asked]]


def _values_of(relaxation: Relaxation) -> dict[str, Any]:
    # Beside float32, NumPy computes in 64 bits with one of its own floats and in 32 with one of Python's.
    price = relaxation.slot_price
    return {"relaxed_slot_price": float(price), "is_wide": isinstance(price, np.floating)}


def _arrays_of(relaxation: Relaxation) -> Iterator[tuple[str, Array]]:
    positions, candidates = relaxation.suffixes.layout.positions, relaxation.candidates
    yield "last_prices", relaxation.prices[:positions]
    yield "mean_prices", relaxation.mean_prices[:positions]
    yield "candidates", candidates.keys
    yield "shares", candidates.shares[:-1]
    yield "idle_rounds", candidates.idle
    yield "departed", relaxation.departed
    stripes = [stripe.in_use() for stripe in relaxation.stripes]
    yield "blocks", np.concatenate([edges.blocks for edges in stripes])
    yield "block_edges", np.concatenate([np.diff(edges.first) for edges in stripes])
    for name in _COLUMNS:
        yield f"edge_{name}", np.concatenate([getattr(edges, name)[: edges.first[-1]] for edges in stripes])


def _restore(relaxation: Relaxation, slots: int, saved: Saved) -> None:
    """Kernels trust these arrays, so a ValueError comes before anything has changed."""
    suffixes = relaxation.suffixes
    layout, keys = suffixes.layout, _checked_keys(saved.array("candidates", np.int64), suffixes)
    prices, means = (
        saved.array(name, np.float32, layout.positions) for name in ("last_prices", "mean_prices")
    )
    shares, idle = (
        saved.array("shares", np.float32, len(keys)),
        saved.array("idle_rounds", np.int64, len(keys)),
    )
    departed = _checked_keys(saved.array("departed", np.int64), suffixes)
    slot_price = saved.value("relaxed_slot_price", float)
    if not 0 < slot_price < np.inf or not _within(shares, 0, 1):
        raise ValueError("a share or the price of a slot is out of range")
    is_wide, edges = saved.value("is_wide", bool), _edges(relaxation, len(keys), saved)

    relaxation.slots, relaxation.slot_price = slots, np.float64(slot_price) if is_wide else slot_price
    relaxation.prices[: layout.positions], relaxation.mean_prices[: layout.positions] = prices, means
    relaxation.candidates = Candidates(keys, np.append(shares, np.float32(0)), idle)
    relaxation.departed = departed
    for stripe, own in zip(relaxation.stripes, edges, strict=True):
        stripe.edges = own
    relaxation.reprice()


def _checked_keys(keys: Array, suffixes: Suffixes) -> Array:
    runs, lengths = keys >> LENGTH_BITS, keys & LENGTH_MASK
    if (
        not _within(runs, 0, len(suffixes.order) - 1)
        or (np.diff(keys) <= 0).any()
        or not _within(lengths, np.maximum(suffixes.shared[runs] + 1, 2), suffixes.room[runs])
    ):
        raise ValueError("a candidate is not in the corpus")
    return keys


def _edges(relaxation: Relaxation, idle_slot: int, saved: Saved) -> list[Edges]:
    """The saved edges, dealt to this run's threads."""
    layout, stripes = relaxation.suffixes.layout, relaxation.stripes
    block_sizes = np.diff(layout.blocks)
    blocks, sizes = (saved.array(name, np.int64, len(block_sizes)) for name in ("blocks", "block_edges"))
    place = np.argsort(blocks)
    if (blocks[place] != np.arange(len(blocks))).any() or not _within(
        sizes, 0, block_sizes[blocks] << LENGTH_BITS
    ):
        raise ValueError("its blocks are not those of the corpus")
    firsts = offsets_of(sizes)
    columns = {
        name: saved.array(f"edge_{name}", getattr(stripes[0].edges, name).dtype, int(firsts[-1]))
        for name in _COLUMNS
    }
    if not (
        _within(columns["slot"], 0, idle_slot)
        and _within(columns["length"], 1, layout.max_length)
        and _within(columns["start"], 0, np.repeat(block_sizes[blocks], sizes) - columns["length"])
    ):
        raise ValueError("an edge is out of range")
    dealt = []
    for stripe in stripes:
        own = place[stripe.edges.blocks]
        edges = Edges.empty(stripe.edges.blocks, int(sizes[own].sum()))
        edges.first[:] = offsets_of(sizes[own])
        edges.wish[: edges.first[-1]] = 1  # in use
        for name, column in columns.items():
            getattr(edges, name)[: edges.first[-1]] = gather(column, firsts[own], sizes[own]).values
        dealt.append(edges)
    return dealt


def _within(values: Array, least: Array | float, most: Array | float) -> bool:
    return bool((values >= least).all() and (values <= most).all())
