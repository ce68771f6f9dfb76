"""A trained tokenizer in numbers, as `train --json` and `sweep --json` give them."""

from typing import Any

import numpy as np

from fewtok.certificate import gap_percent
from fewtok.certificate.document import WEIGHTED_KEYS
from fewtok.objective.stages import BALANCE, stage_figures
from fewtok.tokenizer import Tokenizer
from fewtok.training.trainer import Trained

RARE = 10  # a token used fewer times than this fits noise


def rare_tokens(tokenizer: Tokenizer) -> int:
    """Learned tokens that its training corpus hardly uses."""
    assert tokenizer.token_counts is not None
    return int(np.count_nonzero(tokenizer.token_counts[tokenizer.learned_ids] < RARE))


def constraints_of(tokenizer: Tokenizer) -> str | None:
    """What narrows its bound, in words. BPE is held to none of it, and may lie below that bound."""
    constraints = tokenizer.certificate.prices.constraints if tokenizer.certificate else None
    return (constraints.in_words() if constraints else "") or None


def change_percent(tokens: int, baseline: int) -> float:
    return 100 * (tokens / baseline - 1)


def figures(
    trained: Trained, bpe_tokens: int | None = None, held_out: dict[str, Any] | None = None
) -> dict[str, Any]:
    """What was not measured is None. A bound on the weighted count has keys of its own."""
    tokenizer, counts, solution = trained.tokenizer, trained.counts, trained.solution
    proved = tokenizer.certificate.summary() if tokenizer.certificate else {}
    constraints = constraints_of(tokenizer)
    bound = None if constraints else proved.get("lower_bound")
    return {
        "domain": tokenizer.alphabet.domain,
        "symbols": int(counts.pieces.lengths @ counts.counts)
        + (counts.left_out.symbols if counts.left_out else 0),
        "memory": tokenizer.manifest.get("options", {}).get("memory"),
        "left_out": tokenizer.manifest.get("left_out"),
        "specials_in_corpus": dict(sorted(counts.specials.items())),
        "vocab_size": tokenizer.vocab_size,
        "tokens": trained.tokens,
        **{key: proved.get(key) for key in ("lower_bound", "gap_percent", *WEIGHTED_KEYS)},
        "constraints": constraints,
        "stop": solution and solution.stop.value,
        "passes": solution and solution.passes,
        "alpha": tokenizer.manifest.get("options", {}).get("alpha"),
        "objective": trained.objective and trained.objective.to_json(),
        "stages": stage_figures(tokenizer),
        "balance": tokenizer.manifest.get(BALANCE),
        "rare_tokens": rare_tokens(tokenizer),
        "bpe_tokens": bpe_tokens,
        "bpe_gap_percent": bpe_tokens and bound and gap_percent(bpe_tokens, bound),
        "vs_bpe_percent": bpe_tokens and change_percent(trained.tokens, bpe_tokens),
        "holdout": held_out,
    }
