"""The two cases that need no solver: no slots at all, and slots enough for every piece."""

import numpy as np

from fewtok.certificate import PRICE_SCALE, Prices
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.training.convex.solution import Solution, Step, Stop


def solve_at_sight(counts: Counts, slots: int, max_length: int) -> Solution | None:
    pieces, lengths = counts.pieces, counts.pieces.lengths
    if slots == 0:
        tokens = int(lengths @ counts.counts)
        prices = np.full(len(pieces.values), PRICE_SCALE, np.int32)
        # A slot may cost anything, so let it cost more than any substring saves.
        return _optimal(pieces.take(np.zeros(0, int)), tokens, prices, tokens * max_length, slots, max_length)
    if np.count_nonzero((lengths > 1) & (lengths <= max_length)) > slots:
        return None

    # Cut every `max_length` symbols. No token covers two cuts, so a price of 1 on each proves that optimal.
    parts = -(-lengths // max_length)
    first_part = offsets_of(parts)
    starts = np.repeat(pieces.offsets[:-1] - first_part[:-1] * max_length, parts)
    starts += np.arange(len(starts)) * max_length
    chunks = Ragged(pieces.values, np.append(starts, len(pieces.values)))
    distinct: dict[bytes, int] = {}
    for row in np.flatnonzero(chunks.lengths > 1).tolist():
        distinct.setdefault(chunks[row].tobytes(), row)
        if len(distinct) > slots:
            return None
    prices = np.zeros(len(pieces.values), np.int32)
    prices[starts] = PRICE_SCALE
    learned = chunks.take(np.fromiter(distinct.values(), np.int64))
    return _optimal(learned, int(parts @ counts.counts), prices, 0, slots, max_length)


def _optimal(
    learned: Ragged, tokens: int, prices: Array, slot_price: int, slots: int, max_length: int
) -> Solution:
    proof = Prices(prices, slot_price * PRICE_SCALE, slots, max_length)
    return Solution(learned, tokens, proof, Stop.GAP, 0, (Step(0, tokens, tokens),), 1.0)
