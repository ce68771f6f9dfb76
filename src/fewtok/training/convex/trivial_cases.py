"""Trivial cases: zero slots, or a slot for every piece; and the bound that the length cap alone gives."""

import numpy as np

from fewtok.certificate import PRICE_SCALE, Prices
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.training.convex.solution import Solution, Step, Stop


def trivial_bound(counts: Counts, max_length: int) -> int:
    """The tokens when every piece is cut each `max_length` symbols, which no vocabulary can beat."""
    return int(-(-counts.pieces.lengths // max_length) @ counts.counts)


def trivial_prices(counts: Counts, slots: int, max_length: int) -> Prices:
    """The proof of `trivial_bound`: a price of 1 at each cut, since no token covers two."""
    values = np.zeros(len(counts.pieces.values), np.int32)
    values[cut_evenly(counts.pieces, max_length).offsets[:-1]] = PRICE_SCALE
    return Prices(values, 0, slots, max_length)


def trivial_solution(counts: Counts, slots: int, max_length: int) -> Solution | None:
    pieces, lengths = counts.pieces, counts.pieces.lengths
    if slots == 0:
        tokens = int(lengths @ counts.counts)
        values = np.full(len(pieces.values), PRICE_SCALE, np.int32)
        # A slot may cost anything, so let it cost more than any substring saves.
        prices = Prices(values, tokens * max_length * PRICE_SCALE, slots, max_length)
        return _optimal(pieces.take(np.zeros(0, int)), tokens, prices)
    if np.count_nonzero((lengths > 1) & (lengths <= max_length)) > slots:
        return None

    chunks = cut_evenly(pieces, max_length)
    distinct: dict[bytes, int] = {}
    for row in np.flatnonzero(chunks.lengths > 1).tolist():
        distinct.setdefault(chunks[row].tobytes(), row)
        if len(distinct) > slots:
            return None
    learned = chunks.take(np.fromiter(distinct.values(), np.int64))
    return _optimal(learned, trivial_bound(counts, max_length), trivial_prices(counts, slots, max_length))


def cut_evenly(pieces: Ragged, max_length: int) -> Ragged:
    """The pieces, cut each `max_length` symbols."""
    parts = -(-pieces.lengths // max_length)
    starts = np.repeat(pieces.offsets[:-1] - offsets_of(parts)[:-1] * max_length, parts)
    return Ragged(pieces.values, np.append(starts + np.arange(len(starts)) * max_length, len(pieces.values)))


def _optimal(learned: Ragged, tokens: int, prices: Prices) -> Solution:
    return Solution(learned, tokens, prices, Stop.GAP, 0, (Step(0, tokens, tokens),), 1.0)
