"""Checking the certificates of stages against a fresh reading of the corpus."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fewtok.certificate import Certificate
from fewtok.certificate.check import check
from fewtok.certificate.document import MAX_SYMBOLS
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.counts.groups import count_groups
from fewtok.counts.rereading import Rereading
from fewtok.counts.sample import SectionSample
from fewtok.counts.table import symbols_in
from fewtok.objective.recounting import constrained, corpus_token_counts, refitted, token_counts
from fewtok.objective.stages import (
    BALANCE,
    PHRASES,
    WORDS,
    PhraseStage,
    weighted_by_group,
    worded_balance,
)
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder
from fewtok.tokenizer.tokenizer import Tokenizer

_MISSTATED = "A stage's certificate misstates its scope. Use the one made with this tokenizer."


def check_phrases(tokenizer: Tokenizer, text: Rereading, workers: Workers) -> Certificate:
    """Both stages, that the tokenizer holds their tokens, and its own count. Returns the second's."""
    with _reading_manifest(PHRASES):
        saved, claimed = tokenizer.manifest[PHRASES], tokenizer.manifest["corpus"]["tokens"]
        split, least = SplitRule.from_json(saved["split"]), _number(saved["min_pair_count"], int, 2**62)
        sample = SectionSample(split.for_phrases(), share=_number(saved["sample_share"], int | float, 1))
        words, phrases = (tokenizer.stage_certificates[name] for name in (WORDS, PHRASES))
    own = set(tokenizer.tokens.to_bytes()) | {special.encode() for special in tokenizer.specials}
    word_tokens, phrase_tokens = (
        _vocabulary(words, 256),
        _vocabulary(phrases, 256 + len(words.vocabulary or ())),
    )
    if words.weighting:
        raise CheckFailed(_MISSTATED)
    counts = text.count(split, workers, sample.add)
    tokens = int(token_counts(Encoder(split, BYTES.with_tokens(word_tokens)), counts, workers.count).sum())
    check(refitted(words, counts, text), counts, word_tokens, tokens, workers.count)

    stage = PhraseStage.of(sample, split, word_tokens, workers)
    if tokenizer.split != split.for_phrases() or not own >= {
        *stage.words.to_bytes(),
        *stage.spelled(phrase_tokens).to_bytes(),
    }:
        raise CheckFailed(
            "The stages' certificates are for another vocabulary. Use those made with this one."
        )
    runs = stage.runs.counts(least)
    fitted = constrained(
        phrases, stage.fitted(phrases.prices.constraints, runs, least, phrases.prices.max_length)
    )
    check(fitted, runs, phrase_tokens, TokenTrie(phrase_tokens).fewest_tokens(runs), workers.count)
    _check_words(phrases, stage.worded(phrases, least))

    tokens = int(corpus_token_counts(tokenizer.encoder, sample, text, workers).sum())
    if tokens != claimed:
        raise CheckFailed(f"The manifest claims {claimed} tokens, but the tokenizer takes {tokens:,}.")
    return phrases


def count_for_balance(
    tokenizer: Tokenizer, text: Rereading, workers: Workers
) -> tuple[Counts, dict[str, Counts]]:
    with _reading_manifest(BALANCE):
        field = str(tokenizer.manifest["options"]["balance"])
    return count_groups(text, field, SplitRule.of(tokenizer.split), workers)


def check_balance(
    tokenizer: Tokenizer, counts: Counts, groups: dict[str, Counts], text: Rereading, workers: Workers
) -> None:
    """The bound on the weighted count, and the tokens of each group."""
    with _reading_manifest(BALANCE):
        saved, proof = tokenizer.manifest[BALANCE]["groups"], tokenizer.stage_certificates[BALANCE]
        multipliers = {name: _number(saved[name]["multiplier"], int, MAX_SYMBOLS) for name in groups}
        sizes = (multipliers[name] * int(symbols_in(g.pieces, g.counts)) for name, g in groups.items())
        _number(sum(sizes), int, MAX_SYMBOLS)  # so that no weighted count wraps
        claimed = {name: saved[name]["tokens"] for name in groups}
    weighted = weighted_by_group(groups, multipliers, workers.count)
    tokens = int(token_counts(tokenizer.encoder, weighted, workers.count).sum())
    check(refitted(proof, counts, text), weighted, tokenizer.tokens, tokens, workers.count)
    _check_words(proof, worded_balance(proof, SplitRule.of(tokenizer.split), multipliers))
    found = workers.map(lambda group: int(token_counts(tokenizer.encoder, group, 1).sum()), groups.values())
    for name, tokens in zip(groups, found, strict=True):
        if tokens != claimed[name]:
            raise CheckFailed(
                f"The manifest claims {claimed[name]!r:.30} tokens for the group {name!r}, "
                f"but the tokenizer takes {tokens:,}."
            )


def _vocabulary(certificate: Certificate, symbols: int) -> Ragged:
    tokens = certificate.vocabulary
    if tokens is None or tokens.values.max(initial=0) >= symbols or len(set(tokens.to_bytes())) < len(tokens):
        raise CheckFailed("A stage's certificate does not hold its tokens. Restore it from a copy.")
    return tokens


def _check_words(saved: Certificate, expected: Certificate) -> None:
    if (saved.scope, saved.conditions, saved.weighting) != (expected.scope, expected.conditions, None):
        raise CheckFailed(_MISSTATED)


def _number(value: Any, kind: Any, most: int) -> Any:
    if not isinstance(value, kind) or not 0 < value <= most:
        raise TypeError
    return value


@contextmanager
def _reading_manifest(stage: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, InputError) as error:
        raise CheckFailed(
            f"The manifest or the certificates of the stage `{stage}` are missing or damaged, or the corpus "
            "has other groups. Restore the folder from a copy, and give the inputs that it was trained on."
        ) from error
