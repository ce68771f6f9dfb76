"""The linear relaxation, solved by primal-dual passes over a working set that pricing keeps up to date.

Each candidate holds a share of a slot, each edge a flow of at most that share, and each position a price.
docs/method.md states the problem and the steps.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from fewtok.certificate.constraints import are_whole
from fewtok.runtime.arrays import Array
from fewtok.runtime.simd import WIDTH
from fewtok.runtime.threads import Workers
from fewtok.training.convex.candidates import CandidateMask, among, looked_up, merged
from fewtok.training.convex.edges import EntryTest, Stripe
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.passes import StepSizes, move_shares, primal_dual_pass
from fewtok.training.convex.pricing import price, price_unit
from fewtok.training.convex.suffixes import Suffixes

_ENTRY = 0.95  # a candidate enters the working set when its excess reaches this part of the slot price
_ENTRANTS_PER_SLOT = 6
# It leaves after a round with neither that excess nor a share, in any pass but the first few.
UNSETTLED_PASSES = 3
_TIGHT, _TIGHT_WITHOUT_SHARE = 0.85, 0.95  # an edge enters when the prices under it sum to this
_FREQUENT = 5.0  # pieces counted this many slot prices keep all their edges
# The slot price must first travel far, and then not swing, so its gain falls with the balance.
_GAIN_PER_BALANCE, _DIVING_GAIN = 0.5, 0.3
_DIVING_BALANCE = 0.1
_SEEDS_PER_SLOT, _SEED_LENGTH = 1, 3


@dataclass(frozen=True)
class Candidates:
    """The working candidates. `shares` has one more entry, a zero for the idle slot."""

    keys: Array
    shares: Array
    idle: Array  # 1 for those that held no share in the last round, else 0


class Relaxation:
    def __init__(
        self, suffixes: Suffixes, slots: int, workers: Workers, mask: CandidateMask | None = None
    ) -> None:
        self.suffixes, self.slots, self._workers = suffixes, slots, workers
        layout = suffixes.layout
        self.mask = mask or CandidateMask(suffixes, layout.max_length, None, workers)
        self._lowest_count = float(layout.counts[-1])
        self.slot_price = 2.5 * layout.counts[min(slots, len(layout.counts) - 1)] + self._lowest_count
        self.prices = np.append(_first_prices(layout, self.slot_price), np.zeros(WIDTH, np.float32))
        self.mean_prices = self.prices.copy()  # over the last round, which bounds better than its last pass
        self._steps = np.zeros_like(self.prices)
        self.stripes = [Stripe(layout, index, workers.count) for index in range(workers.count)]
        self.candidates = self._seeds()
        self.departed = np.zeros(0, np.int64)
        self.reprice()
        self.edges_swept = 0

    def resize(self, slots: int) -> None:
        """Go on from the present state toward another number of slots."""
        self.slot_price *= (self.slots / slots) ** 1.3  # about how the price falls with size on text
        self.slots = slots
        self.reprice()

    def reweigh(self, counts: Array) -> None:
        """Go on from the present state toward other counts; see `Layout.reweighted`."""
        self.suffixes = self.suffixes.reweighted(counts)
        self._lowest_count = float(counts.min())
        for stripe in self.stripes:
            stripe.layout = self.suffixes.layout

    def advance(self, balances: Array) -> None:
        """One round: renew the working set, make a pass at each balance, and price all candidates."""
        self._refresh()
        self._run(balances, np.zeros(len(balances)), _GAIN_PER_BALANCE * float(balances[0]))
        self.reprice()

    def reprice(self) -> None:
        """Find, among all substrings, the candidates whose excess at the mean prices nears a slot's price."""
        limit = _ENTRANTS_PER_SLOT * self.slots + 256
        self.mask.known = self.candidates.keys
        threshold = _ENTRY * self.slot_price
        self.pricing = price(self.suffixes, self.mean_prices, threshold, limit, self._workers, self.mask)

    def dive(self, passes: int) -> Array:
        """The keys left when shares are pushed ever harder to 0 or 1. The relaxation stays as it is."""
        with self._on_a_copy():
            biases = np.linspace(0, 1, passes + 1)[1:]
            self._run(np.full(passes, _DIVING_BALANCE), biases, _DIVING_GAIN)
            return self.learnable(self.candidates.keys[self.candidates.shares[:-1] >= 0.5])

    def learnable(self, keys: Array) -> Array:
        """Of the working candidates, those that take a slot."""
        return keys[~among(keys, self.mask.required)]

    def shares_of(self, keys: Array) -> Array:
        return looked_up(keys, self.candidates.keys, self.candidates.shares, 0)

    def excess_of(self, keys: Array) -> Array:
        """Zero stands for anything below the last pricing's threshold."""
        return looked_up(keys, self.pricing.keys, self.pricing.excess, 0)

    def _seeds(self) -> Candidates:
        """The commonest short substrings: rare pieces need them, but the first prices overlook them."""
        limit, ones = int(_SEEDS_PER_SLOT * self.slots) + 1, np.ones_like(self.prices)
        keys = price(self.suffixes, ones, self.slot_price, limit, self._workers, self.mask, _SEED_LENGTH).keys
        if (
            self.suffixes.layout.alphabet_size == 256
        ):  # parts of characters would add half as many edges again
            keys = keys[are_whole(self.suffixes.spell(keys))]
        shares = np.append(np.full(len(keys), 0.5), 0).astype(np.float32)
        return Candidates(keys, shares, np.zeros(len(keys), np.int64))

    @contextmanager
    def _on_a_copy(self) -> Iterator[None]:
        saved = self.prices, self.mean_prices, self.candidates, self.slot_price, self.departed
        self.prices, self.mean_prices = self.prices.copy(), self.mean_prices.copy()
        flows = self._workers.map(Stripe.in_use, self.stripes)
        self._refresh()
        yield
        self.prices, self.mean_prices, self.candidates, self.slot_price, self.departed = saved
        for stripe, edges in zip(self.stripes, flows, strict=True):
            stripe.edges = edges

    def _refresh(self) -> None:
        old = self.candidates
        is_of_use = (old.idle == 0) | (old.shares[:-1] > 0) | (self.excess_of(old.keys) > 0)
        # Prices swing when what holds them down comes and goes. So a candidate that has come back stays,
        # and so do all candidates and edges in runs of one symbol, which hold hundreds at each position.
        returned = among(old.keys, self.departed)
        stays = is_of_use | returned | self.suffixes.repetitive(old.keys)
        self.departed = merged(self.departed, old.keys[~stays])
        keys = merged(old.keys[stays], self.pricing.keys, self.mask.required)
        shares = np.append(self.shares_of(keys), np.float32(0))
        shares[np.searchsorted(keys, self.mask.required)] = 1
        self.candidates = Candidates(keys, shares, np.ones(len(keys), np.int64))

        tight = np.where(shares > 0, _TIGHT, _TIGHT_WITHOUT_SHARE).astype(np.float32)
        tight[:-1][self.suffixes.repetitive(keys)] = -np.inf
        new_slot = np.append(looked_up(old.keys, keys, np.arange(len(keys)), len(keys)), len(keys))
        entry = EntryTest.of(self.suffixes.match(keys, self._workers), tight, self.suffixes.layout.max_length)
        arguments = entry, new_slot.astype(np.int32), self.prices, _FREQUENT * self.slot_price, self._steps
        self._workers.map(lambda stripe: stripe.refresh(*arguments), self.stripes)

    def _run(self, balances: Array, biases: Array, gain: float) -> None:
        shares, fixed = self.candidates.shares, np.searchsorted(self.candidates.keys, self.mask.required)
        forces = np.zeros((len(self.stripes), 2 * len(shares)), np.int64)
        pace = StepSizes(
            self._scale, float(balances[0]), 0.0, price_unit(self.suffixes.layout.max_length), False
        )
        self._pass(pace, forces)
        for done, (balance, bias) in enumerate(zip(balances.tolist(), biases.tolist(), strict=True)):
            taken = move_shares(forces, self.slot_price / pace.scale, bias, shares)
            filled = (taken - shares[fixed].sum(dtype=np.float64)) / self.slots
            shares[fixed] = 1
            if done >= UNSETTLED_PASSES:
                self.candidates.idle[shares[:-1] > 0] = 0
            self.slot_price *= min(max(filled, 0.5), 2) ** gain
            self.slot_price = max(self.slot_price, self._lowest_count / 100)
            pace = pace._replace(scale=self._scale, balance=balance, averaging=2 / (done + 2), moving=True)
            self._pass(pace, forces)

    @property
    def _scale(self) -> float:
        return float(max(self.slot_price, self._lowest_count))

    def _pass(self, pace: StepSizes, forces: Array) -> None:
        layout = self.suffixes.layout
        state = self.candidates.shares, self.prices, self.mean_prices, self._steps

        def run(index: int) -> None:
            stripe = self.stripes[index]
            scratch = stripe.position_scratch, stripe.edge_scratch
            primal_dual_pass(
                layout.blocks, layout.block_counts, stripe.edges, *state, pace, forces[index], *scratch
            )

        self._workers.map(run, range(len(self.stripes)))
        self.edges_swept += sum(int(stripe.edges.first[-1]) for stripe in self.stripes)


def _first_prices(layout: Layout, slot_price: float) -> Array:
    """A frequent piece will be one token and pay for its slot; a rare one takes about three symbols a token.

    Prices move by about a slot price per pass, so a frequent piece too long for one token must start near
    its final prices: a whole token at every `max_length` symbols.
    """
    lengths = np.diff(layout.offsets)
    tokens = np.minimum(1 + slot_price / layout.counts, np.maximum(1, lengths / 3))
    overlong = (lengths > layout.max_length) & (layout.counts > slot_price)
    each = np.where(overlong, 0, np.maximum(tokens / lengths, 1 / layout.max_length))
    prices = layout.per_position(each.astype(np.float32))
    for piece in np.flatnonzero(overlong):
        prices[layout.offsets[piece] : layout.offsets[piece + 1] : layout.max_length] = 1
    return prices
