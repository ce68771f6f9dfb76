"""The certificates of a phrase tokenizer's two stages and of a balanced one: what each counts, and says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fewtok.certificate import Certificate
from fewtok.certificate.constraints import Constraints, spelled
from fewtok.counts import Counts
from fewtok.counts.sample import SectionSample
from fewtok.counts.spread import spread
from fewtok.objective.word_runs import WordRuns
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder
from fewtok.tokenizer.tokenizer import Tokenizer

WORDS, PHRASES, BALANCE = "words", "phrases", "balance"  # of stages, and of their entries in a manifest


def stage_figures(tokenizer: Tokenizer) -> dict[str, dict[str, Any]]:
    proofs = tokenizer.stage_certificates
    return {
        name: proof.summary() | {"scope": proof.scope, "conditions": proof.conditions}
        for name in (WORDS, PHRASES, BALANCE)
        if (proof := proofs.get(name))
    }


@dataclass(frozen=True)
class PhraseStage:
    """A sample of the corpus in word tokens."""

    words: Ragged  # the bytes, then the first stage's tokens
    runs: WordRuns
    share: float
    first_parts: list[Array]  # `runs` sees a long document as several

    @classmethod
    def of(cls, sample: SectionSample, split: SplitRule, learned: Ragged, workers: Workers) -> "PhraseStage":
        words = BYTES.with_tokens(learned)
        runs = WordRuns(sample, Encoder(split, words), split.for_phrases(), workers)
        return cls(words, runs, sample.share, sample.first_parts())

    def spelled(self, phrases: Ragged) -> Ragged:
        return spelled(phrases, self.words)

    def fitted(
        self, constraints: Constraints | None, counts: Counts, min_pair_count: int, max_length: int
    ) -> Constraints | None:
        if constraints is None:
            return None
        documents = None
        if constraints.min_documents > 1:
            batches = zip(self.runs.runs(min_pair_count), self.first_parts, strict=True)
            whole = ((runs, first_runs[firsts]) for (runs, first_runs), firsts in batches)
            documents = spread(counts, whole, constraints.min_documents).first
        return constraints.fitted(counts, max_length, documents, self.words)

    def worded(self, certificate: Certificate, min_pair_count: int) -> Certificate:
        conditions = [
            "The text is first cut into the word stage's tokens, and a phrase joins whole ones. The "
            "tokenizer is not held to those cuts, so it can need fewer tokens than this bound.",
            f"Each pair of neighbours in a phrase occurs at least {min_pair_count:,} times.",
        ]
        conditions += [f"The corpus here is a sample of {100 * self.share:.3g}%."] * (self.share < 1)
        split = "line breaks and digits"
        return replace(certificate, split=split, unit="word tokens", conditions=tuple(conditions))


def weighted_by_group(groups: Mapping[str, Counts], multipliers: Mapping[str, int], threads: int) -> Counts:
    """The pieces of the groups' plain sum, without a split rule: `worded_balance` words the scope."""
    parts = (
        replace(part, counts=part.counts * multipliers[name], split=None) for name, part in groups.items()
    )
    return Counts.merge(parts, threads)


def worded_balance(certificate: Certificate, split: SplitRule, multipliers: Mapping[str, int]) -> Certificate:
    weights = ", ".join(f"{name} {multiplier:,}" for name, multiplier in multipliers.items())
    condition = f"A token counts as many times as its group's multiplier says: {weights}."
    return replace(certificate, split=str(split), unit="bytes", conditions=(condition,))
