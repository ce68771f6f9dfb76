"""What each certificate of a tokenizer counts, and the words of its scope. `train` and `verify` share them.

The whole tokenizer's certificate is for the corpus under `--alpha` and the constraints. A stage's
certificate is for an objective that chose tokens: the balanced one, or one of the two of `--phrases`.
"""

from dataclasses import replace
from typing import Any

from fewtok.certificate import Certificate
from fewtok.counts import Counts
from fewtok.counts.counts import MIN_PASSAGES
from fewtok.objective.objective import Objective
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.alphabet import Alphabet

WORDS, PHRASES, BALANCE = "words", "phrases", "balance"  # the stages
PIECE_ENDS = {"dna": "sequence and at each N", "market": "document"}  # for alphabets without a split rule


def worded(certificate: Certificate, alphabet: Alphabet) -> Certificate:
    """Set the scope text of the main certificate from the alphabet, since no check covers a file's text."""
    if alphabet.is_bytes:
        return certificate
    return replace(certificate, split=PIECE_ENDS[alphabet.name], unit=f"{alphabet.unit}s", conditions=())


def stage_counts(objective: Objective) -> Counts:
    """Weighted counts have no split rule, so that the checker leaves their wording to `worded_stage`."""
    return replace(objective.weighted, split=None) if objective.is_weighted else objective.counts


def worded_stage(certificate: Certificate, objective: Objective) -> Certificate:
    """Set the scope text of the certificate of the words stage, or of the balanced one."""
    conditions = _weights_in_words(objective)
    return replace(certificate, split=str(objective.counts.split), unit="bytes", conditions=conditions)


def worded_phrases(
    certificate: Certificate, objective: Objective, min_pair_count: int, sample_share: float, by_rank: bool
) -> Certificate:
    weighed = ", weighted as its passage is" * bool(objective.alpha or objective.multipliers)
    conditions = [
        "The text is first cut into the word stage's tokens, and a phrase joins whole ones."
        + " The tokenizer is not held to those cuts, so it can need fewer tokens than this bound."
        * (not by_rank),
        f"Each pair of neighbours in a phrase occurs at least {min_pair_count:,} times{weighed}.",
    ]
    conditions += [f"The corpus here is a sample of {100 * sample_share:.3g}%."] * (sample_share < 1)
    conditions += _weights_in_words(objective, "passage")
    split = "numbers" if by_rank else "line breaks and digits"
    return replace(certificate, split=split, unit="word tokens", conditions=(*conditions,))


def _weights_in_words(objective: Objective, rated: str = "piece") -> tuple[str, ...]:
    said = []
    if objective.multipliers:
        weights = ", ".join(f"{name} {multiplier:,}" for name, multiplier in objective.multipliers.items())
        said.append(f"A token counts as many times as its group's multiplier says: {weights}.")
    if objective.alpha:
        said.append(
            f"A token weighs in proportion to its {rated}'s quality to the power {objective.alpha:g}."
        )
    if objective.is_robust:
        said.append(
            "A piece counts once for each passage that holds it, "
            f"and each learned token is in at least {MIN_PASSAGES} passages."
        )
        if objective.counts.left_out:
            said.append("A rare piece that was left out to save memory counts once for each occurrence.")
    return (*said,)


def stage_figures(tokenizer: Tokenizer) -> dict[str, dict[str, Any]]:
    """`stages` in --json."""
    proofs = tokenizer.stage_certificates
    is_weighted = WORDS in proofs and bool(proofs[WORDS].conditions)
    return {
        name: proof.summary()
        | {"scope": proof.scope, "conditions": proof.conditions}
        | ({"weighted": True} if is_weighted else {})
        for name in (WORDS, PHRASES, BALANCE)
        if (proof := proofs.get(name))
    }
