"""What vocabularies share, and which of their tokens a corpus leaves unused."""

from itertools import combinations, compress
from typing import Any

import numpy as np

from fewtok.measure.compare.metrics import BARELY_SEEN
from fewtok.measure.compare.tally import Tally
from fewtok.redaction.quotes import redact
from fewtok.runtime.arrays import Array

_EXAMPLES = 20


def overlap(tallies: list[Tally]) -> list[dict[str, Any]]:
    """For each pair of tokenizers, the ordinary tokens that spell the same bytes."""
    if len(tallies) < 2:
        return []
    spellings = {tally.name: _spellings(tally) for tally in tallies}
    pairs = []
    for (a, of_a), (b, of_b) in combinations(spellings.items(), 2):
        shared = len(of_a & of_b)
        jaccard = shared / max(1, len(of_a) + len(of_b) - shared)
        pairs.append({"a": a, "b": b, "shared_tokens": shared, "jaccard": jaccard})
    return pairs


def unused(tally: Tally) -> dict[str, list[str]]:
    """Examples of dead and barely seen tokens, spread evenly over the ids."""
    vocabulary, counts = tally.tokenizer.vocabulary, tally.counts

    def examples(chosen: Array) -> list[str]:
        ids = np.flatnonzero(chosen & vocabulary.ordinary)
        ids = ids[np.linspace(0, len(ids) - 1, min(len(ids), _EXAMPLES)).astype(np.int64)]
        shown = map(tally.tokenizer.alphabet.shown, vocabulary.tokens.take(ids).to_bytes())
        return [redact(token.decode(errors="backslashreplace")) for token in shown]

    return {
        "dead_examples": examples(counts == 0),
        "barely_seen_examples": examples((counts > 0) & (counts < BARELY_SEEN)),
    }


def _spellings(tally: Tally) -> set[bytes]:
    vocabulary = tally.tokenizer.vocabulary
    return set(compress(vocabulary.tokens.to_bytes(), vocabulary.ordinary.tolist()))
