"""The rows that `adapt` trains: which they are, where they start, and the coordinates in which they move."""

import re
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer import Tokenizer

CONTEXTS = 2048  # the commonest tokens, which count as neighbours
FEATURES = 128  # for each side
OFFSET_RATE = 0.6  # of a row's own offset and of the one that all share, to the features' rate
LOGIT_STEP = 0.4  # the most that a unit step along one direction changes a logit, as a root mean square
RIDGE = 10  # times the median variance of the hidden states
SCALING_ROUNDS = 20
RARITY = 100  # a displaced token is so many times rarer in the ordinary text than it was in the new

# Enough of a character outside ASCII to tell its script. A lone first byte of three is shared by many.
_SHOWS_SCRIPT = re.compile(rb"[\xc2-\xdf]|[\xe0-\xf4][\x80-\xbf]")


def displaced_ids(base: Tokenizer, parts: Ragged, text: Array, ordinary: Array) -> Array:
    """The old tokens that belong to the new text's script, and that have lost most of their uses there.

    The model still expects such a token wherever a new one that starts with it now stands, and no change
    to the new rows can undo that. `parts` has the old ids of each new token, whose ids follow the base's.
    """
    size = base.vocab_size
    uses = np.bincount(text, minlength=size + len(parts))
    lost = np.bincount(parts.values, np.repeat(uses[size:], parts.lengths), size)
    before, usual = uses[:size] + lost, np.bincount(ordinary, minlength=size)
    is_foreign = RARITY * usual / len(ordinary) < before / before.sum()
    ids = np.flatnonzero((lost > uses[:size]) & is_foreign)
    return ids[[bool(_SHOWS_SCRIPT.search(base.token_bytes(id))) for id in ids.tolist()]]


class Rows(nn.Module):
    """Rows of one table: `(start + shared + own + features @ weights) @ basis`.

    Tokens with like neighbours have like features, so `weights` teaches a rare token what the others learn.
    """

    start: Tensor
    features: Tensor
    basis: Tensor

    def __init__(self, start: Tensor, features: Tensor, size: float, hidden: Tensor | None = None) -> None:
        """`size` is that of an old row's entries. A head is whitened by the `hidden` states that it reads.

        A few directions of those are hundreds of times larger than the rest, and would set the rate for all.
        """
        super().__init__()
        if hidden is None:
            variances, axes = start.new_zeros(start.shape[1]), torch.eye(start.shape[1], device=start.device)
        else:
            variances, axes = _principal_axes(hidden)
        scales = (1 / size**2 + variances / LOGIT_STEP**2).rsqrt()
        self.register_buffer("start", start @ axes / scales)
        self.register_buffer("features", features)
        self.register_buffer("basis", (axes * scales).T.contiguous())
        self.own = nn.Parameter(torch.zeros_like(start))
        self.shared = nn.Parameter(torch.zeros_like(start[0]))
        self.weights = nn.Parameter(start.new_zeros(features.shape[1], start.shape[1]))

    def coordinates(self) -> Tensor:
        """The rows, before the product with `basis`, which costs less on a batch than on the table."""
        return self.start + OFFSET_RATE * (self.shared + self.own) + self.features @ self.weights


def _principal_axes(hidden: Tensor) -> tuple[Tensor, Tensor]:
    variances, axes = torch.linalg.eigh((hidden.T @ hidden / len(hidden)).double())
    return variances.float().clamp(min=0), axes.float()


def neighbour_features(ids: Tensor, trained: Tensor, seed: int) -> Tensor:
    """A spectral embedding of each trained token, by the tokens that follow it and those before it."""
    counts = torch.bincount(ids, minlength=int(trained[-1]) + 1)
    common = counts.argsort(descending=True, stable=True)[: min(CONTEXTS, int(counts.count_nonzero()))]
    row_of, column_of = torch.full((2, len(counts)), -1)
    row_of[trained], column_of[common] = torch.arange(len(trained)), torch.arange(len(common))
    shape, sides = (len(trained), len(common)), []
    for tokens, neighbours in (ids[:-1], ids[1:]), (ids[1:], ids[:-1]):
        rows, columns = row_of[tokens], column_of[neighbours]
        cells = (rows * shape[1] + columns)[(rows >= 0) & (columns >= 0)]
        pairs = torch.bincount(cells, minlength=shape[0] * shape[1])
        seen = pairs.view(shape).float()
        expected = (seen.sum(1, keepdim=True) + 1) * (seen.sum(0) + 1) / (seen.sum() + 1)
        association = functional.normalize(torch.log1p(seen / expected), dim=1)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            vectors, values, _ = torch.svd_lowrank(
                association - association.mean(0), min(FEATURES + 16, *shape), niter=3
            )
        sides.append(functional.normalize((vectors * values.sqrt())[:, :FEATURES], dim=1))
    return torch.cat(sides, 1)


def gate(hidden: Tensor, ordinary: Tensor) -> Tensor:
    """The ridge regression that gives 1 on the new text's hidden states, and 0 on the ordinary text's.

    Added to a head row, it is a bias that only the new text feels.
    """
    both = torch.cat([hidden, ordinary])
    variances, axes = _principal_axes(both)
    ridge = RIDGE * variances[-len(both) :].median() + 1e-12
    return axes @ (hidden.sum(0) / len(both) @ axes / (variances + ridge))


def frequency_offsets(logits: Callable[[Tensor], Tensor], old: Tensor, shares: Tensor) -> Tensor:
    """The offsets with which each new token's mean probability is its share of the text.

    `logits` gives the new tokens' at some positions, for given offsets. `old` is the log-sum-exp of the old
    tokens' there. This is iterative scaling.
    """
    offsets, wanted = torch.zeros_like(shares), torch.cat([shares, 1 - shares.sum(0, keepdim=True)]).log()
    for _ in range(SCALING_ROUNDS):
        found = torch.cat([logits(offsets), old[:, None]], 1).log_softmax(1).logsumexp(0)
        errors = wanted - found.log_softmax(0)
        offsets += (errors[:-1] - errors[-1] / 2).clamp(-4, 4)
    return offsets
