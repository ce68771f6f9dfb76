"""Issuing a certificate and checking one. Both take the bound from the prices, and trust nothing else."""

import numpy as np

from fewtok.certificate.bound import lower_bound, with_barred
from fewtok.certificate.certificate import Certificate, Prices, vocabulary_digest
from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import CheckFailed


def issue(
    counts: Counts, vocabulary: Ragged, tokens: int, prices: Prices, threads: int | None = None
) -> Certificate:
    """The certificate of a vocabulary that takes `tokens` tokens on `counts`."""
    given, prices = prices, with_barred(counts, prices, threads)
    bound = lower_bound(counts, prices, threads)
    # The given test knows every forbidden token, and `barred` only some.
    _check_scope(counts, vocabulary, given, threads)
    if tokens < bound:
        raise CheckFailed(f"The tokenizer takes {tokens:,} tokens, which is below the bound of {bound:,}.")
    split = str(counts.split or "a rule of its own")
    unit = "bytes" if counts.split else "symbols"
    digests = counts.digest(), vocabulary_digest(vocabulary)
    left_out = counts.left_out.to_json() if counts.left_out else None
    return Certificate(
        tokens, bound, prices, *digests, split, unit, left_out=left_out, specials=dict(counts.specials)
    )


def check(
    certificate: Certificate, counts: Counts, vocabulary: Ragged, tokens: int, threads: int | None = None
) -> None:
    """Raise `CheckFailed` unless all that the certificate claims holds for a fresh count of the corpus."""
    if certificate.vocabulary_sha256 != vocabulary_digest(vocabulary):
        raise CheckFailed("The certificate is for another vocabulary. Use the one made with this tokenizer.")
    if certificate.counts_sha256 != counts.digest():
        raise CheckFailed(
            "The certificate is for another corpus: the counts of the pieces differ. "
            "Give the inputs and reading options that it was made from."
        )
    if certificate.left_out != (counts.left_out and counts.left_out.to_json()):
        raise CheckFailed("The certificate misstates the pieces that it leaves out. Certify again.")
    if certificate.specials != dict(counts.specials):
        raise CheckFailed("The certificate is for another corpus: it spells out other special tokens.")
    _check_wording(certificate, counts)
    if certificate.tokens != tokens:
        raise CheckFailed(
            f"The certificate claims {certificate.tokens:,} tokens, but the tokenizer takes {tokens:,}."
        )
    proved = issue(counts, vocabulary, tokens, certificate.prices, threads).lower_bound
    if not 0 <= certificate.lower_bound <= proved:
        raise CheckFailed(
            f"The certificate claims a bound of {certificate.lower_bound:,}, but its prices prove {proved:,}."
        )


def _check_wording(certificate: Certificate, counts: Counts) -> None:
    """The scope is printed as verified, so a file may not choose its words.

    Counts without a split rule are another library's pieces; whoever made them words the scope afresh.
    """
    if counts.split is None:
        return
    if certificate.split != str(counts.split):
        raise CheckFailed(
            f"The certificate names another split rule than {counts.split}, which cut these pieces. "
            "Use the one made with this tokenizer."
        )
    if certificate.conditions or certificate.unit not in ("symbols", "bytes"):
        raise CheckFailed(
            "The certificate states conditions that this tokenizer does not have. Certify again."
        )


def _check_scope(counts: Counts, vocabulary: Ragged, prices: Prices, threads: int | None) -> None:
    """A bound for a family of vocabularies that leaves this one out would flatter it."""
    learned = vocabulary.take(np.flatnonzero(vocabulary.lengths > 1))
    if prices.constraints:
        learned = _check_constraints(counts, learned, prices.constraints, threads)
    longest = int(learned.lengths.max(initial=1))
    if len(learned) > prices.slots or longest > prices.max_length:
        raise CheckFailed(
            f"The bound is for {prices.slots:,} learned tokens of up to {prices.max_length} symbols, "
            f"but the vocabulary has {len(learned):,} of up to {longest}."
        )


def _check_constraints(
    counts: Counts, tokens: Ragged, constraints: Constraints, threads: int | None
) -> Ragged:
    """Returns the tokens that are not required."""
    if constraints.required:
        if not TokenTrie(tokens).holds(constraints.required).all():
            raise CheckFailed("The bound is for vocabularies with a required token that this one lacks.")
        tokens = tokens.take(np.flatnonzero(~TokenTrie(constraints.required).holds(tokens)))
    obeying = constraints.allows(tokens)
    obeying &= ~TokenTrie(constraints.barred_tokens(counts.pieces.values)).holds(tokens)
    if constraints.only is not None:
        obeying &= TokenTrie(constraints.only).holds(tokens)
    if constraints.longest_bytes:
        obeying &= constraints.spell(tokens).lengths <= constraints.longest_bytes
    if constraints.room is not None:
        obeying &= TokenTrie(tokens, threads).occurring(counts, constraints.room)
    if not obeying.all():
        raise CheckFailed(
            f"The bound is for tokens {constraints.in_words() or 'that are allowed'}, "
            f"but {np.count_nonzero(~obeying):,} in the vocabulary are not."
        )
    return tokens
