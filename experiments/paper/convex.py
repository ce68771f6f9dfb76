"""ConvexTok's three roundings of one long relaxation, and fewtok's default."""

from collections.abc import Iterator, Sequence

import numpy as np

from fewtok import train
from fewtok.certificate import PRICE_SCALE, Prices
from fewtok.certificate.bound import lower_bound
from fewtok.counts import Counts
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.alphabet import BYTES
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.rounding import WHOLE_SHARE, round_by_share
from fewtok.training.convex.suffixes import Suffixes

from .method import MAX_LENGTH, Learned, fewest

ROUNDINGS = ("det", "bias", "int")

# These roundings read the shares as they stand, so they get many times the passes that training takes.
_ROUNDS = [10] * 10 + [25] * 8 + [50] * 14
_FIRST_BALANCE, _BALANCE_DECAY, _LAST_BALANCE = 0.8, 0.983, 0.2


def default(counts: Counts, sizes: Sequence[int]) -> Iterator[Learned]:
    for size in sizes:
        tokenizer = train(
            counts, vocab_size=size, special=(), max_token_length=MAX_LENGTH, unconstrained=True
        )
        assert tokenizer.certificate
        facts = tokenizer.manifest["solver"] | {"lower_bound": tokenizer.certificate.lower_bound}
        tokens = tokenizer.tokens.to_bytes()[BYTES.size :]
        yield Learned("default", size, tokens, tokenizer.encoder.encode_pieces, facts)


def roundings(counts: Counts, sizes: Sequence[int]) -> Iterator[Learned]:
    with Workers() as workers:
        suffixes = Suffixes.of(Layout.of(counts.pieces, counts.counts, BYTES.size, MAX_LENGTH), workers)
        for size in sizes:
            relaxation = Relaxation(suffixes, size - BYTES.size, workers)
            facts = _relax(relaxation, counts)
            for rounding in ROUNDINGS:
                tokens = suffixes.spell(round_by_share(relaxation, rounding)).to_bytes()
                yield Learned(rounding, size, tokens, fewest(tokens), facts)


def _relax(relaxation: Relaxation, counts: Counts) -> dict[str, float]:
    passes, bounds, halfway = 0, [], None
    for length in _ROUNDS:
        ages = passes + np.arange(length)
        relaxation.advance(np.maximum(_FIRST_BALANCE * _BALANCE_DECAY**ages, _LAST_BALANCE))
        passes += length
        bounds.append(relaxation.pricing.bound(relaxation.slots))
        if bounds[-1] == max(bounds):
            prices = _prices(relaxation)
        if halfway is None and 2 * passes >= sum(_ROUNDS):
            halfway = {"halfway_bound": max(bounds), "halfway_whole_share": _whole_share(relaxation)}
    return {
        "passes": passes,
        "lower_bound": lower_bound(counts, prices),  # by the certificate's checker, in exact integers
        "whole_share": _whole_share(relaxation),
        **(halfway or {}),
    }


def _prices(relaxation: Relaxation) -> Prices:
    layout, slots = relaxation.suffixes.layout, relaxation.slots
    values = np.rint(relaxation.mean_prices[: layout.positions] * PRICE_SCALE).astype(np.int32)
    slot_price = round(relaxation.pricing.cutoff(slots) * PRICE_SCALE)
    return Prices(layout.in_source_order(values), slot_price, slots, MAX_LENGTH)


def _whole_share(relaxation: Relaxation) -> float:
    """Of the candidates with a share of a slot, the part that hold all of it."""
    shares = relaxation.candidates.shares
    return int(np.count_nonzero(shares >= WHOLE_SHARE)) / int(np.count_nonzero(shares > 1 - WHOLE_SHARE))
