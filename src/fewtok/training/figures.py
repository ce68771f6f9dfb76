"""A trained tokenizer in numbers, as `train --json` and `sweep --json` give them."""

from typing import Any

import numpy as np

from fewtok.certificate import gap_percent
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.vocabulary import BYTES
from fewtok.training.trainer import Trained

RARE = 10  # a token used fewer times than this fits noise


def rare_tokens(tokenizer: Tokenizer) -> int:
    """Learned tokens that its training corpus hardly uses."""
    assert tokenizer.token_counts is not None
    return int(np.count_nonzero(tokenizer.token_counts[BYTES:] < RARE))


def change_percent(tokens: int, baseline: int) -> float:
    return 100 * (tokens / baseline - 1)


def figures(
    trained: Trained, bpe_tokens: int | None = None, held_out: dict[str, Any] | None = None
) -> dict[str, Any]:
    """What was not measured is None."""
    certificate, solution = trained.tokenizer.certificate, trained.solution
    return {
        "vocab_size": trained.tokenizer.vocab_size,
        "tokens": trained.tokens,
        "lower_bound": certificate and certificate.lower_bound,
        "gap_percent": certificate and certificate.gap_percent,
        "stop": solution and solution.stop.value,
        "passes": solution and solution.passes,
        "rare_tokens": rare_tokens(trained.tokenizer),
        "bpe_tokens": bpe_tokens,
        "bpe_gap_percent": bpe_tokens and certificate and gap_percent(bpe_tokens, certificate.lower_bound),
        "vs_bpe_percent": bpe_tokens and change_percent(trained.tokens, bpe_tokens),
        "holdout": held_out,
    }
