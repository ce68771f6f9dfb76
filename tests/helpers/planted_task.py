"""A corpus in which the best alpha is known to lie between the extremes.

Three kinds of pair compete for as many slots as there are pairs of one kind. The common ones are of low
quality and the rare ones of perfect quality, and neither says anything about a document's class. Only those
in between do, and only once merged: the other class holds their two symbols as often, but apart.
"""

import numpy as np

from fewtok.counts.quality_scores import Rated
from fewtok.runtime.arrays import Ragged, offsets_of

SLOTS = 12


def planted(seed, best_alpha=1.0, documents=3000, misleading=False):
    """With `misleading`, a second quality term rates the telling pairs worst."""
    rng = np.random.default_rng(seed)
    kinds = np.repeat([0, 1, 2], SLOTS)
    rates = 0.1 * np.exp(np.array([0.4, 0, -0.6])[kinds] + rng.normal(0, 0.03, len(kinds)))
    qualities = np.exp(np.array([-1.0, -0.4, 0])[kinds] / best_alpha)
    rows, labels, owners = [], [], []
    for document, label in enumerate(rng.integers(2, size=documents)):
        for pair in np.repeat(np.arange(len(kinds)), rng.poisson(2 * rates)):
            together = pair % 2 == label if kinds[pair] == 1 else rng.random() < 0.5
            made = [[2 * pair, 2 * pair + 1]] if together else [[2 * pair], [2 * pair + 1]]
            rows += made
            labels += [label] * len(made)
            owners += [document] * len(made)
    pieces = Ragged(np.concatenate(rows).astype(np.uint8), offsets_of(np.array([len(row) for row in rows])))
    terms = [qualities, np.where(kinds == 1, 0.1, 0.9)][: 1 + misleading]
    return Rated(
        pieces,
        np.ones(len(rows), np.int64),
        2 * len(kinds),
        np.array(terms, np.float32)[:, pieces.values // 2],
        ("true", "misleading")[: len(terms)],
        (1 / len(terms),) * len(terms),
        "arithmetic",
        np.array(labels),
        np.array(owners),
    )
