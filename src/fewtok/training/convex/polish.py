"""Local search on a rounded vocabulary. Every move is checked by segmenting again all that it touches."""

import math

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import pointer, prefetch, signed
from fewtok.runtime.kernels import kernel, subroutine
from fewtok.runtime.threads import Workers
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.subproblems import OFF, ON, Fragments, Scratch, cut_fragments, weigh
from fewtok.training.convex.suffixes import Matches

_MAX_CHAIN = 8
_MAX_SWAPPING_ROUNDS = 12
_EDGES_PER_CALL = 20_000_000
_PRICELESS = 1 << 60


class Polish:
    """A vocabulary within a pool of candidates. Moves weigh the tokens saved against a price per slot."""

    def __init__(self, layout: Layout, pool: Matches, chosen: Array, workers: Workers) -> None:
        self.graph = cut_fragments(layout, pool, chosen, workers)
        self._scratch = Scratch.of(len(pool.shorter))
        self._worth = self.graph.worth[:-1]

    @property
    def chosen(self) -> Array:
        return self.graph.cost[:-1] == ON

    def fix(self, slots: Array) -> None:
        """Make chosen candidates seem worth so much that no move drops them, unless it is told to."""
        self._worth[slots] += _PRICELESS

    def descend(self, slot_price: float, effort: int) -> None:
        """Add the candidates that are worth more than a slot, and drop those worth less."""
        profit = np.where(self.chosen, slot_price - self._worth, self._worth - slot_price)
        order = np.argsort(-profit, kind="stable")
        self.explore(order[: np.count_nonzero(profit > 0)], slot_price, effort, only_if_profitable=True)

    def explore(self, slots: Array, slot_price: float, effort: int, only_if_profitable: bool = False) -> int:
        """Flip each slot, follow with the flips that this makes profitable, and keep what gains in all.

        Stops after weighing about `effort` edges. Returns the number of slots tried.
        """
        done, chain = 0, np.empty(_MAX_CHAIN, np.int64)
        while done < len(slots) and effort > 0:
            step = min(effort, _EDGES_PER_CALL)
            done, spent = _explore(
                self.graph, self._scratch, chain, slots, done, slot_price, only_if_profitable, step
            )
            effort -= spent
        return done

    def settle(self, size: int) -> None:
        """Reach `size` tokens, or as many as are of any use, then swap while that saves tokens."""
        while (surplus := int(self.chosen.sum()) - size) > 0:
            self._flip_unchanged(self._weakest()[:surplus])
        while room := size - int(self.chosen.sum()):
            if not len(best := self._strongest()[:room]):
                break
            self._flip_unchanged(best)
        for _ in range(_MAX_SWAPPING_ROUNDS):
            if not self._swap():
                break

    def _weakest(self) -> Array:
        inside = np.flatnonzero(self.chosen)
        return inside[np.argsort(self._worth[inside], kind="stable")]

    def _strongest(self) -> Array:
        outside = np.flatnonzero(~self.chosen & (self._worth > 0))
        return outside[np.argsort(-self._worth[outside], kind="stable")]

    def _flip(self, slot: int) -> int:
        """Returns the change in the corpus's tokens. It is a chain of one, at a price that makes it gain."""
        sign, chain = 1 if self.graph.cost[slot] == ON else -1, np.array([slot], np.int64)
        _explore(self.graph, self._scratch, chain, chain, 0, sign * math.inf, False, 1)
        return sign * int(self._worth[slot])

    def _flip_unchanged(self, slots: Array) -> None:
        """Overlapping candidates claim the same saving, so one whose worth has moved waits its turn."""
        for slot, worth in zip(slots.tolist(), self._worth[slots].tolist(), strict=True):
            if self._worth[slot] == worth:
                self._flip(slot)

    def _swap(self) -> bool:
        gained = False
        for entering, leaving in zip(
            self._strongest()[:4096].tolist(), self._weakest().tolist(), strict=False
        ):
            if self._worth[entering] > self._worth[leaving]:
                if self._flip(entering) + self._flip(leaving) < 0:
                    gained = True
                else:
                    self._flip(leaving)
                    self._flip(entering)
        return gained


@subroutine
def _flip(graph: Fragments, scratch: Scratch, slot: int) -> tuple[int, int]:
    """Add or drop a candidate. Returns the change in the corpus's tokens, and the edges weighed."""
    graph.cost[slot] = ON + OFF - graph.cost[slot]
    change, spent, previous = 0, 0, -1
    last = graph.home_first[slot + 1] - 1
    for home in range(graph.home_first[slot], last + 1):
        prefetch(pointer(graph.fragments), graph.homes[min(home + 4, last)])
        soon = graph.fragments[graph.homes[min(home + 1, last)]].first
        for line in range(3):
            prefetch(pointer(graph.edges), soon + 8 * line)
        prefetch(pointer(graph.credit), soon)
        if graph.homes[home] != previous:
            previous = signed(graph.homes[home])
            change += weigh(graph, scratch, previous)
            spent += graph.fragments[previous].edges
    graph.worth[slot] = abs(change)
    return change, spent


@kernel
def _explore(
    graph: Fragments,
    scratch: Scratch,
    chain: Array,
    slots: Array,
    done: int,
    slot_price: float,
    only_if_profitable: bool,
    effort: int,
) -> tuple[int, int]:
    touched, spent = scratch.touched, 0
    while done < len(slots) and spent < effort:
        slot = slots[done]
        done += 1
        if only_if_profitable and _profit(graph, slot, slot_price) <= 0:
            continue
        for i in range(touched[0]):
            scratch.is_touched[touched[i + 1]] = 0
        touched[0] = 0
        length, total, best_length, best_total = 0, 0.0, 0, 0.0
        while slot >= 0:
            change, weighed = _flip(graph, scratch, slot)
            total += change + (slot_price if graph.cost[slot] == ON else -slot_price)
            spent += weighed + 1
            chain[length] = slot
            length += 1
            if total < best_total + 1e-9:  # level moves are kept too: they open the way to others
                best_length, best_total = length, total
            slot, most = -1, 0.0
            for i in range(touched[0] if length < len(chain) else 0):
                profit = _profit(graph, signed(touched[i + 1]), slot_price)
                for earlier in range(length):
                    profit *= chain[earlier] != touched[i + 1]
                if profit > most:
                    slot, most = touched[i + 1], profit
        while length > best_length:
            length -= 1
            spent += _flip(graph, scratch, chain[length])[1]
    return done, spent


@subroutine
def _profit(graph: Fragments, slot: int, slot_price: float) -> float:
    return slot_price - graph.worth[slot] if graph.cost[slot] == ON else graph.worth[slot] - slot_price
