"""The lower bound that a set of prices proves, over every substring of the corpus, in exact integers.

Let each position have a price of at most 1, and let a substring's excess be what the prices under it
exceed 1 by, summed over its occurrences. A token costs 1, which is at least the prices under it less
that occurrence's excess. So for any slot price t >= 0, a vocabulary of K learned tokens takes at least

    (the sum of all prices) - K * t - (the sum, over all substrings, of what their excess exceeds t by)

tokens, however it is segmented. Under constraints the last sum leaves out what may not be learned, and a
required token's whole excess is taken off.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewtok.certificate.certificate import MAX_TOKEN_LENGTH, PRICE_SCALE, Prices, check_size
from fewtok.certificate.constraints import Constraints
from fewtok.certificate.fixed_point import joined, times
from fewtok.certificate.substrings import Substrings
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, gather
from fewtok.runtime.errors import CheckFailed
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers

MIN_PRICE = -8 * PRICE_SCALE
_HIGHEST_SLOT_PRICE = 2**61 * PRICE_SCALE
_ROWS_AT_ONCE = 1 << 17


def lower_bound(counts: Counts, prices: Prices, threads: int | None = None) -> int:
    """The fewest tokens that any vocabulary within the scope of `prices` could take on `counts`."""
    sums = _running_sums(counts, prices)
    whole, fraction = _total(sums, counts.pieces.offsets, counts.counts)
    bound = whole * PRICE_SCALE + fraction - prices.slots * prices.slot_price
    with Workers(threads) as workers:
        if prices.constraints is None:
            bound -= Substrings(counts, prices, sums, workers).loss()
        else:
            bound -= _constrained_loss(counts, prices, prices.constraints, sums, workers)
    return max(0, -(-bound // PRICE_SCALE)) + _left_out_bound(counts, prices)  # tokens come whole


def with_barred(counts: Counts, prices: Prices, threads: int | None = None) -> Prices:
    """The same proof, with a test for forbidden tokens replaced by the places of those that matter."""
    constraints = prices.constraints
    if constraints is None or constraints.forbids is None:
        return prices
    settled, places = replace(constraints, forbids=None), [np.zeros((0, 2), np.int64)]
    with Workers(threads) as workers:
        for rows, tokens in _gainers(counts, prices, _running_sums(counts, prices), workers):
            places.append(rows[settled.allows(tokens) & ~constraints.allows(tokens), :2])
    barred = np.unique(np.concatenate(places), axis=0)
    return replace(prices, constraints=replace(settled, barred=barred))


def _left_out_bound(counts: Counts, prices: Prices) -> int:
    """These pieces have no prices. They are bounded apart, as if they had all the slots to themselves."""
    if counts.left_out is None:
        return 0
    required = (prices.constraints and prices.constraints.required) or Ragged.of_bytes([])
    longest = int(required.lengths.max(initial=prices.max_length))
    return counts.left_out.fewest_tokens(prices.slots + len(required), longest)


def _constrained_loss(
    counts: Counts, prices: Prices, constraints: Constraints, sums: Array, workers: Workers
) -> int:
    required = TokenTrie(constraints.required or Ragged.of_bytes([]), workers.count)
    barred = TokenTrie(constraints.barred_tokens(counts.pieces.values))
    loss = sum(required.excesses(counts, sums)) if constraints.required else 0

    def open_to(tokens: Ragged) -> Array:
        return constraints.allows(tokens) & ~required.holds(tokens) & ~barred.holds(tokens)

    if constraints.only is not None:
        only = TokenTrie(constraints.only.take(np.flatnonzero(constraints.only.lengths <= prices.max_length)))
        learnable = only.occurring(counts, constraints.room)
        learnable[learnable] = open_to(only.tokens.take(np.flatnonzero(learnable)))
        excesses = zip(only.excesses(counts, sums), learnable, strict=True)
        return loss + sum(max(0, excess - prices.slot_price) for excess, counted in excesses if counted)
    for rows, tokens in _gainers(counts, prices, sums, workers):
        loss += sum(joined(*rows[open_to(tokens), 2:].T))
    return loss


def _gainers(counts: Counts, prices: Prices, sums: Array, workers: Workers) -> Iterator[tuple[Array, Ragged]]:
    for found in Substrings(counts, prices, sums, workers).above_slot_price():
        for first in range(0, len(found), _ROWS_AT_ONCE):
            rows = found[first : first + _ROWS_AT_ONCE]
            yield rows, gather(counts.pieces.values, rows[:, 0], rows[:, 1])


def _running_sums(counts: Counts, prices: Prices) -> Array:
    check_size(counts)
    _check_ranges(counts, prices)
    sums = np.zeros(len(prices.values) + 1, np.int64)
    np.cumsum(prices.values, out=sums[1:])
    return sums


def _check_ranges(counts: Counts, prices: Prices) -> None:
    values = prices.values
    if values.shape != counts.pieces.values.shape:
        raise CheckFailed(f"There are {len(values):,} prices for {len(counts.pieces.values):,} positions.")
    if values.max(initial=0) > PRICE_SCALE or values.min(initial=0) < MIN_PRICE:
        place = int(np.argmax((values > PRICE_SCALE) | (values < MIN_PRICE)))
        raise CheckFailed(
            f"The price of position {place:,} is {values[place] / PRICE_SCALE:.9g}, outside -8 to 1."
        )
    if prices.slots < 0 or not 0 <= prices.slot_price <= _HIGHEST_SLOT_PRICE:
        raise CheckFailed("The number of slots or the price of a slot is out of range.")
    if not 1 <= prices.max_length <= MAX_TOKEN_LENGTH:
        raise CheckFailed(f"The longest token is {prices.max_length}, outside 1 to {MAX_TOKEN_LENGTH}.")
    if prices.constraints and (barred := prices.constraints.barred) is not None:
        starts, lengths = barred.T
        if (
            (starts < 0) | (starts > len(values) - lengths) | (lengths < 2) | (lengths > MAX_TOKEN_LENGTH)
        ).any():
            raise CheckFailed("A forbidden token lies outside the corpus.")


@kernel
def _total(sums: Array, offsets: Array, counts: Array) -> tuple[int, int]:
    whole, fraction = 0, 0
    for piece in range(len(counts)):
        more, rest = times(counts[piece], sums[offsets[piece + 1]] - sums[offsets[piece]])
        whole += more
        fraction += rest
    return whole, fraction
