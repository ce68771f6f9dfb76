"""QA-Token's objective, for any vocabulary."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from fewtok.counts.quality_scores import EPSILON, Rated
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.tokenizer import Tokenizer


@dataclass(frozen=True)
class QualityObjective:
    likelihood: float  # the corpus's log-likelihood, in nats, under the best unigram model of its tokens
    complexity: float  # |V| log |V|, plus each token's length times the entropy of its symbols
    quality: float  # the mean of (quality + 1e-8) ** alpha over the corpus's tokens
    total: float  # likelihood - complexity + quality, each times its lambda

    def to_json(self) -> dict[str, float]:
        return asdict(self)


def objective(
    tokenizer: "Tokenizer",
    rated: Rated,
    alpha: float = 1.0,
    *,
    weights: Sequence[float] | None = None,
    lambdas: tuple[float, float, float] = (1.0, 1.0, 1.0),
) -> QualityObjective:
    """The objective of a tokenizer on rated pieces of its alphabet. Special tokens do not count."""
    if tokenizer.alphabet.size != rated.alphabet_size:
        raise InputError(
            f"The tokenizer has {tokenizer.alphabet.size:,} symbols and the corpus {rated.alphabet_size:,}. "
            "Give it data of the kind that it was trained on."
        )
    ids = tokenizer.encoder.encode_pieces(rated.pieces)
    return objective_of(tokenizer.tokens, ids, rated, alpha, weights=weights, lambdas=lambdas)


def objective_of(
    tokens: Ragged,
    ids: Ragged,
    rated: Rated,
    alpha: float = 1.0,
    *,
    weights: Sequence[float] | None = None,
    lambdas: tuple[float, float, float] = (1.0, 1.0, 1.0),
) -> QualityObjective:
    """The objective of a vocabulary that cuts the rows of `rated` into `ids`."""
    occurrences = np.repeat(rated.counts.astype(np.float64), ids.lengths)
    uses = np.bincount(ids.values, occurrences)
    likelihood = _sum_x_log_x(uses) - _sum_x_log_x(uses.sum(keepdims=True))

    owners = np.repeat(np.arange(len(tokens)), tokens.lengths)
    _, repeats = np.unique(owners * rated.alphabet_size + tokens.values, return_counts=True)
    complexity = len(tokens) * math.log(len(tokens)) + _sum_x_log_x(tokens.lengths) - _sum_x_log_x(repeats)

    worth = (rated.run_quality(offsets_of(tokens.lengths[ids.values]), weights) + EPSILON) ** alpha
    quality = float((worth * occurrences).sum() / max(occurrences.sum(), 1))
    total = lambdas[0] * likelihood - lambdas[1] * complexity + lambdas[2] * quality
    return QualityObjective(likelihood, complexity, quality, total)


def _sum_x_log_x(counts: Array) -> float:
    counts = counts[counts > 0].astype(np.float64)
    return float((counts * np.log(counts)).sum())
