"""From fractional shares to a vocabulary: the three roundings of ConvexTok, and ours."""

from collections.abc import Iterator

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers
from fewtok.training.convex.candidates import among, merged
from fewtok.training.convex.polish import Polish
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.suffixes import LENGTH_MASK, Suffixes

WHOLE_SHARE = 0.999
# Polishing may weigh this many edges per edge of its graph, so that its time stays linear in the corpus.
_DESCENT_EFFORT, _EXPLORING_EFFORT, _MIN_EFFORT = 8, 2, 4_000_000


def round_by_share(relaxation: Relaxation, rounding: str) -> Array:
    """`det` takes the largest shares, `bias` the largest per symbol, and `int` only whole ones."""
    keys = relaxation.learnable(merged(relaxation.candidates.keys, relaxation.pricing.keys))
    score = relaxation.shares_of(keys)
    if rounding == "int":
        keys, score = keys[score >= WHOLE_SHARE], score[score >= WHOLE_SHARE]
    elif rounding == "bias":
        score = score / (keys & LENGTH_MASK)
    # Many shares tie at 1, and the excess tells a common word from a marginal one.
    return np.sort(keys[np.lexsort((-relaxation.excess_of(keys), -score))[: relaxation.slots]])


def polished(relaxation: Relaxation, start: Array, workers: Workers) -> Iterator[Array]:
    """Vocabularies of the right size from `start`: a quick one, then one that costs a search.

    The search takes one thread and reads the relaxation no more, which may move on meanwhile.
    """
    suffixes, slots, slot_price = relaxation.suffixes, relaxation.slots, relaxation.slot_price
    required = relaxation.mask.required
    pool = merged(start, relaxation.candidates.keys, relaxation.pricing.keys, required)
    fixed, shares, excess = among(pool, required), relaxation.shares_of(pool), relaxation.excess_of(pool)
    polish = Polish(suffixes.layout, suffixes.match(pool, workers), among(pool, start) | fixed, workers)
    polish.fix(np.flatnonzero(fixed))
    edges = len(polish.graph.edges) + _MIN_EFFORT

    def settled() -> Array:
        polish.descend(slot_price, _DESCENT_EFFORT * edges)
        polish.settle(slots + len(required))
        # Tokens that save nothing still fill the vocabulary to the size that was asked for.
        ranked = np.lexsort((-excess, ~polish.chosen))
        return np.sort(pool[ranked[~fixed[ranked]][:slots]])

    yield settled()
    # Where the vocabulary departs most from the relaxation, for the least work, comes first.
    doubt = np.abs(shares - polish.chosen) + 0.01
    order = np.argsort(np.diff(polish.graph.home_first)[:-1] / doubt, kind="stable")
    polish.explore(order[~fixed[order]], slot_price, _EXPLORING_EFFORT * edges)
    yield settled()


def count_tokens(suffixes: Suffixes, keys: Array, workers: Workers) -> int:
    """The tokens of the corpus when every piece is cut into the fewest."""
    layout, matches = suffixes.layout, suffixes.match(keys, workers)
    cuts = np.searchsorted(layout.offsets, np.linspace(0, layout.positions, 4 * workers.count + 1))

    def run(part: int) -> int:
        offsets, counts = layout.offsets[cuts[part] : cuts[part + 1] + 1], layout.counts[cuts[part] :]
        remaining = np.zeros(int(np.diff(offsets).max(initial=0)) + 1, np.int32)
        return _count_tokens(offsets, counts, matches.longest, matches.shorter, matches.length, remaining)

    return sum(workers.map(run, range(len(cuts) - 1)))


@kernel
def _count_tokens(
    offsets: Array, counts: Array, longest: Array, shorter: Array, length: Array, remaining: Array
) -> int:
    total = 0
    for piece in range(len(offsets) - 1):
        size = offsets[piece + 1] - offsets[piece]
        if length[longest[offsets[piece]]] == size:
            total += counts[piece]
            continue
        remaining[size] = 0
        for at in range(size - 1, -1, -1):
            fewest, slot = remaining[at + 1], longest[offsets[piece] + at]
            while length[slot]:
                fewest, slot = min(fewest, remaining[at + length[slot]]), shorter[slot]
            remaining[at] = fewest + 1
        total += remaining[0] * counts[piece]
    return total
