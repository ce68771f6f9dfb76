"""The schedule of the rank search: where it starts, its sweeps over the candidates, and the exact size.

A sweep gives each candidate its best rank, and keeps it if it then saves more than the slot price. Single
moves alone get stuck, since a slot is freed only when the last use of its token goes. So in all but the last
sweeps, each merge is also charged its share of the slot that its token takes (slope scaling), and ranks are
drawn at a temperature. The result is the same on any number of threads.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from fewtok.certificate import PRICE_SCALE
from fewtok.counts import Counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.threads import Workers
from fewtok.training.convex import Solution
from fewtok.training.merges import Merges
from fewtok.training.ranks import moves
from fewtok.training.ranks.candidates import Candidates, Charges
from fewtok.training.ranks.traces import NEVER, TOKEN_COST, last_merges, spread_ranks, traced, usage

_SWEEPS, _COLD_SWEEPS, _BATCHES = 12, 3, 128
_CANDIDATES_PER_SLOT, _MIN_CANDIDATES = 32, 300_000
# As parts of the slot price: a candidate's least weight; the least that its occurrences must promise for it
# to be weighed; the first temperature; the first discount for a token of the optimum.
_MIN_WEIGHT, _MIN_SAVING, _TEMPERATURE, _DISCOUNT = 0.4, 0.6, 0.1, 0.3
_SLOT_CHARGE = 0.8  # of a token's slot, charged to its merges; in each sweep for a random half of the tokens
_STEEPNESS, _LAST_STEEPNESS = 20, 200  # the slot price rises by this many percent for 1% of surplus tokens
_MAX_RISE = 0.02  # for one surplus token, however few the slots
# A candidate that takes more effort than this, or than the corpus has symbols, keeps its rank.
_MAX_EFFORT, _EFFORT_PER_OCCURRENCE = 1 << 22, 32
# Costly candidates, and those that save far less than a slot, are weighed only every few sweeps.
_USUAL_EFFORT, _NEAR_MISS, _MAX_PERIOD = 1 << 14, 0.75, 4
# The optimum is first ranked by weight, with long tokens and those that start pieces moved forward.
_LENGTH_POWER, _LEADING_FACTOR = 6, 50


class RankedTokens(NamedTuple):
    tokens: Ragged  # the alphabet, and then the others by rank
    pairs: Array  # int32 [n, 2]: the tokens that make each of those, which may come later; or -1 twice


def search_ranks(
    counts: Counts,
    bpe: Merges,
    slots: int,
    workers: Workers,
    *,
    max_length: int,
    look_up: bool,
    room: Array | None = None,
    charges: Charges | None = None,
    kept: Ragged | None = None,
    optimum: Solution | None = None,
    deadline: float | None = None,
    enough: float = 0,
) -> RankedTokens:
    """Up to `slots` tokens, with `kept` among them, for the fewest tokens when pairs merge by rank.

    With `look_up`, a piece that is a token stays whole; without it, `kept` must hold its tokens' prefixes.
    `room` is as in `Constraints`. The search starts from the fewest-token `optimum`, or from `bpe` if there
    is none or that ends worse. It stops early at `deadline` (on `time.monotonic`), or at `enough` tokens.
    """
    alphabet = bpe.tokens.take(np.arange(counts.alphabet_size))
    kept = alphabet.take(np.arange(0)) if kept is None else kept
    price = float(counts.counts.min(initial=1))
    if len(bpe.pairs) >= slots > 0:
        price = float(bpe.corpus_tokens[slots - 1] - bpe.corpus_tokens[slots])
    with progress.task("Ranking merges", _SWEEPS) as task:
        candidates = Candidates.of(
            counts,
            workers,
            max_length=max_length,
            look_up=look_up,
            room=room,
            charges=charges,
            kept=kept,
            min_weight=_MIN_WEIGHT * price,
            most=max(_CANDIDATES_PER_SLOT * slots, _MIN_CANDIDATES),
        )
        absent = kept.take(np.flatnonzero(~candidates.holds(kept)))
        search = Search(candidates, alphabet, absent, slots - len(absent), workers)
        bpe_rows = candidates.rows_of(bpe.tokens)
        search.start(bpe_rows, price)
        results = [search.finish()]
        if optimum:
            favoured = candidates.rows_of(optimum.learned)
            price = max(optimum.prices.slot_price / PRICE_SCALE, price / 2)
            search.start(_first_ranking(candidates, favoured, price, len(alphabet) == 256), price, favoured)
            results.append(search.run(task, deadline, enough))
        if results[0][0] <= results[-1][0]:
            search.start(bpe_rows, price)
            results.append(search.run(task, deadline, enough))
    return min(results, key=lambda result: result[0])[1]


def _first_ranking(candidates: Candidates, rows: Array, price: float, is_text: bool) -> Array:
    """The optimum lacks the steps to its tokens. Those within characters are added, and go first."""
    table, is_character = candidates.table, np.zeros(len(candidates.table), np.bool_)
    if is_text:
        short = np.flatnonzero(table["length"] <= 4)
        tokens = candidates.spell(short)
        continuing = np.add.reduceat(tokens.values & 0xC0 == 0x80, tokens.offsets[:-1]) if len(short) else 0
        is_character[short] = (tokens.values[tokens.offsets[:-1]] >= 0xC0) & (
            continuing == tokens.lengths - 1
        )
    rows = np.union1d(
        rows, np.flatnonzero(is_character & (table["weight"] > price) | (candidates.charges < 0))
    )
    own = table[rows]
    keys = (own["weight"] + _LEADING_FACTOR * own["leading_weight"]) * own["length"] ** float(_LENGTH_POWER)
    return rows[np.lexsort((-keys, ~is_character[rows]))]


class Search:
    def __init__(
        self, candidates: Candidates, alphabet: Ragged, absent: Ragged, slots: int, workers: Workers
    ) -> None:
        """`absent` are tokens that must stay and are no candidates. They rank last, beside the `slots`."""
        self._candidates, self._table, self.traces = candidates, candidates.table, candidates.traces
        self._alphabet, self._absent, self._slots, self._workers = alphabet, absent, slots, workers
        self._is_kept = candidates.charges == -np.inf
        max_effort = max(_MAX_EFFORT, len(candidates.pieces.values))
        self._max_count = max_effort // _EFFORT_PER_OCCURRENCE
        self._scratches = [moves.Scratch.of(self._max_count, max_effort) for _ in range(workers.count)]

    def start(self, rows: Array, price: float, favoured: Array | None = None) -> None:
        """From these candidates in this order. At first the `favoured` pay less, and others more."""
        rows = np.append(rows, np.setdiff1d(np.flatnonzero(self._is_kept), rows))
        self._price, self._random = price, np.random.default_rng(0)
        self._favour = np.zeros(len(self._table), np.float32)
        if favoured is not None:
            self._favour[:] = -1
            self._favour[favoured] = 1
        for name in "best_rank", "best_saving", "effort":
            self._table[name] = 0
        self._table["rank"] = NEVER
        self._table["rank"][rows] = spread_ranks(len(rows))
        self._table["best_saving"][rows] = self._table["weight"][rows]

    def run(self, task: progress.Task, deadline: float | None, enough: float) -> tuple[float, RankedTokens]:
        """Where time is short, sweeps are left out, so that the last ones are still cold."""
        started, sweep = time.monotonic(), 0
        while sweep < _SWEEPS and not _is_past(deadline):
            heat = max(0, 1 - sweep / (_SWEEPS - _COLD_SWEEPS))
            tokens = self.retrace(_SLOT_CHARGE if heat else 0)
            task.update(sweep, f"sweep {sweep + 1}, {tokens:,.0f} tokens")
            if tokens + 2 * self._price * max(self._surplus, 0) <= enough:
                break
            self._sweep(sweep, heat, deadline)
            share = 0 if deadline is None else (time.monotonic() - started) / max(deadline - started, 1e-9)
            sweep = max(sweep + 1, math.ceil(share * _SWEEPS) if share * _SWEEPS > sweep + 4 else 0)
        task.update(_SWEEPS)
        return self.finish()

    def finish(self) -> tuple[float, RankedTokens]:
        """Exactly the size, or all that can be reached; and the corpus's tokens. New tokens rank last, where
        they spoil nothing."""
        table, rows = self._table, self._members()
        savings = table["best_saving"] - self._candidates.charges
        spare = np.flatnonzero(table["rank"] == NEVER)
        spare = spare[np.lexsort((table["length"][spare], -table["weight"][spare], -savings[spare]))]
        while True:
            tokens = Ragged.joined(
                [self._alphabet, self._candidates.spell(rows), self._absent], self._alphabet.values.dtype
            )
            pairs = last_merges(tokens, self._workers)
            is_idle = (pairs[: len(rows), 0] < 0) & ~self._is_kept[rows]
            is_idle &= ~(table["is_piece"][rows] & self.traces.look_up)
            if is_idle.any():
                rows = rows[~is_idle]
            elif (surplus := len(rows) - self._slots) > 0:
                rows = np.delete(rows, np.argsort(savings[rows], kind="stable")[:surplus])
            elif surplus and len(spare):
                rows, spare = np.append(rows, spare[:-surplus]), spare[-surplus:]
            else:
                break
        table["rank"] = NEVER
        table["rank"][rows] = spread_ranks(len(rows))
        return self.retrace(0), RankedTokens(tokens, pairs)

    def retrace(self, slot_charge: float) -> float:
        """Spread the ranks out again, and set what each merge is charged. Returns the corpus's tokens."""
        rows, offsets = self._members(), self._candidates.pieces.offsets
        self._table["rank"][rows] = spread_ranks(len(rows))
        self._surplus, self._slot_charge = len(rows) - self._slots, slot_charge
        room = 2 * max(self._slots, len(rows)) + _BATCHES
        self.traces, slots = traced(self.traces, offsets, self._table["hash"][rows], room, self._workers)
        self._table_room = room - len(rows)
        merged, used = usage(self.traces)
        shares = (
            self._price / np.maximum(merged[slots], self._price) * self._random.integers(2, size=len(rows))
        )
        self.traces.costs[slots] = TOKEN_COST * slot_charge * shares * ~self._is_kept[rows]
        return float(used.sum())

    def propose(self, batch: Array, min_saving: float, temperature: float, seed: int) -> None:
        settings = batch, np.zeros(1, np.int64), min_saving, temperature, seed
        self._workers.map(
            lambda scratch: moves.propose(
                self.traces, scratch, self._candidates.order, self._table, *settings
            ),
            self._scratches,
        )

    def apply(self, batch: Array, steepness: float) -> None:
        arrays = self.traces, self._scratches[0], self._candidates.order, self._table, batch
        self._surplus, entered = moves.apply(*arrays, self._price, self._surplus, steepness)
        self._table_room -= entered

    def _sweep(self, sweep: int, heat: float, deadline: float | None) -> None:
        """The moves of a batch are found side by side under the same ranks, and then made one by one."""
        table, price = self._table, self._price
        table["charge"] = self._candidates.charges - _DISCOUNT * heat * price * self._favour
        rows = self._random.permutation(self._due(sweep))
        steepness = (_LAST_STEEPNESS if sweep == _SWEEPS - 1 else _STEEPNESS) / max(self._slots, 1)
        steepness = min(steepness, _MAX_RISE)
        temperature, seed = price * max(_TEMPERATURE * heat, 1e-4), int(self._random.integers(1 << 62))
        size = min(len(rows) // _BATCHES + 1, self._slots // 2 + _BATCHES // 2)
        for start in range(0, len(rows), size):
            if _is_past(deadline):
                return
            if self._table_room < size:
                self.retrace(self._slot_charge)
            batch = rows[start : start + size]
            costliest_first = batch[np.lexsort((table["count"][batch], table["effort"][batch]))[::-1]]
            self.propose(costliest_first, _MIN_SAVING * price, temperature, seed)
            self.apply(batch, steepness)
        self._price *= math.exp(min(max(steepness * self._surplus, -0.5), 0.25))

    def _due(self, sweep: int) -> Array:
        table = self._table
        periods = np.sqrt(table["effort"] / _USUAL_EFFORT).clip(1, 2 * _MAX_PERIOD)
        misses = _NEAR_MISS * self._price / np.maximum(table["best_saving"] - table["charge"], 1e-9)
        is_weighed_out = (table["rank"] == NEVER) & (table["effort"] > 0)
        periods = np.maximum(periods, is_weighed_out * np.minimum(misses, _MAX_PERIOD)).astype(np.int64)
        is_affordable = (table["best_rank"] != moves.TOO_COSTLY) & (table["count"] <= self._max_count)
        return np.flatnonzero(is_affordable & ((np.arange(len(table)) + sweep) % periods == 0))

    def _members(self) -> Array:
        """By rank."""
        rows = np.flatnonzero(self._table["rank"] != NEVER)
        return rows[np.argsort(self._table["rank"][rows], kind="stable")]


def _is_past(deadline: float | None) -> bool:
    return deadline is not None and time.monotonic() >= deadline
