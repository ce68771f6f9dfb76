"""`Objective`: the weighted token count that a vocabulary should minimise, and the constraints on it.

Training and `verify` both start from `Objective.of`. Each further aim is a function from one objective to
another, applied in this order: `constrained`, `robust`, `balanced`.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts, Frequency
from fewtok.counts.counts import MIN_PASSAGES
from fewtok.counts.document_frequency import rows_among
from fewtok.counts.holders import document_counts, holders_by_row
from fewtok.counts.quality_scores import EPSILON, Rated
from fewtok.counts.statistics import Statistics
from fewtok.counts.text_samples import PassageSample
from fewtok.runtime.arrays import Array, Ragged
from fewtok.split import SplitRule
from fewtok.split.patterns import SUPERBPE
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.encoder import Encoder


class Group(NamedTuple):
    """The part of an objective that comes from one group of documents, such as a language."""

    rows: Array  # of its pieces, among the objective's
    counts: Array
    weights: Array


class Passages(NamedTuple):
    """A batch of the sample that phrases are learned from: documents, and parts of long ones."""

    text: Ragged
    documents: Array  # a number that the parts of one document share
    weights: Array | None  # of each token in a passage; None where all weigh 1


@dataclass(frozen=True)
class Phrases:
    """Asks for a second stage, which joins the first stage's tokens within the lines of a sample."""

    sample: PassageSample
    required: tuple[bytes, ...] = ()  # the required tokens that span words
    longest_bytes: int = 0  # of a phrase; 0 for no limit
    group: str | None = None  # the only group of the sample that counts
    max_symbols: float = np.inf  # in the distinct runs of word tokens; more do not fit in --memory
    by_rank: bool = False  # both stages merge by rank, under the split that llama.cpp knows


@dataclass(frozen=True, eq=False)
class Objective:
    """Choose `slots` tokens, beside the required ones, for the least sum over pieces of weight × tokens."""

    counts: Counts  # the distinct pieces, and how often each occurs
    weights: Array  # int64, for each piece; `counts.counts` itself until an aim changes it
    slots: int
    max_length: int
    alphabet: Alphabet = BYTES
    constraints: Constraints | None = None  # fitted to `counts`
    groups: Mapping[str, Group] = field(default_factory=dict)
    rated: Rated | None = None  # the quality of each symbol, for the method that merges by it
    phrases: Phrases | None = None
    # The aims that made the weights.
    alpha: float | None = None
    is_robust: bool = False
    multipliers: Mapping[str, int] | None = None

    @classmethod
    def of(
        cls,
        statistics: Statistics,
        slots: int,
        max_length: int,
        alphabet: Alphabet = BYTES,
        alpha: float | None = None,
        phrases: Phrases | None = None,
    ) -> "Objective":
        """The fewest tokens on a corpus.

        With `alpha`, an occurrence weighs `Rated.SCALE` times its quality to that power. With `phrases`, the
        slots serve words and phrases, and `objective/phrases.py` makes the second stage.
        """
        counts, groups = statistics.counts, {}
        weighted, weighted_groups = (
            (counts, statistics.groups)
            if alpha is None
            else (statistics.weighted, statistics.weighted_groups)
        )
        assert weighted is not None
        if parts := statistics.groups:
            ends = np.cumsum([len(part) for part in parts.values()])
            rows = np.split(rows_among(counts, [part.pieces for part in parts.values()]), ends[:-1])
            for (name, part), own in zip(parts.items(), rows, strict=True):
                groups[name] = Group(own, part.counts, weighted_groups[name].counts)
        return cls(
            counts,
            weighted.counts,
            slots - len(phrases.required if phrases else ()),
            max_length,
            alphabet,
            groups=groups,
            rated=statistics.rated,
            phrases=phrases,
            alpha=None if alpha is None else float(alpha),
        )

    @property
    def is_weighted(self) -> bool:
        return self.weights is not self.counts.counts

    @property
    def weighted(self) -> Counts:
        """The pieces with their weights for counts, which is all that a solver or a checker sees."""
        return replace(self.counts, counts=self.weights) if self.is_weighted else self.counts

    @property
    def required(self) -> Ragged | None:
        return self.constraints.required if self.constraints else None

    @property
    def split(self) -> SplitRule | None:
        """The tokenizer's."""
        if not (self.phrases and self.counts.split):
            return self.counts.split
        return SplitRule.of(SUPERBPE) if self.phrases.by_rank else self.counts.split.for_phrases()

    def vocabulary(self, learned: Ragged) -> Ragged:
        """The alphabet, the required tokens, and these."""
        return self.alphabet.with_tokens(self.required, learned)

    def allows(self, tokens: Ragged) -> Array:
        """Which of these tokens the constraints, the document rule among them, would let it learn."""
        constraints = self.constraints or Constraints()
        allowed = constraints.allows(tokens)
        if constraints.room is not None:
            allowed &= TokenTrie(tokens).occurring(self.counts, constraints.room)
        return allowed

    def encoder(self, tokens: Ragged, merges: Array | None = None) -> Encoder:
        return Encoder(self.split, tokens, merges, self.alphabet)

    def cost(self, encoder: Encoder, threads: int | None = None) -> int:
        """The weighted token count. With phrases, it is that of the sample."""
        if not self.phrases:
            return int(token_counts(encoder, self.weighted, threads).sum())
        total = 0
        for batch in self.passages(self.phrases.sample):
            lengths = encoder.encode_batch(batch.text, threads).lengths
            total += int(lengths.sum() if batch.weights is None else lengths @ batch.weights)
        return total

    def passages(self, sample: PassageSample) -> Iterator[Passages]:
        """A passage weighs its mean quality to the power alpha, times its group's multiplier."""
        only = self.phrases.group if self.phrases else None
        for batch in sample.batches:
            weights = None
            if self.alpha and batch.quality is not None:
                worth = np.minimum(batch.quality + EPSILON, 1) ** self.alpha
                weights = np.maximum(np.rint(Rated.SCALE * worth), 1).astype(np.int64)
            if self.multipliers:
                multipliers = np.array([self.multipliers[name] for name in batch.groups], np.int64)
                weights = multipliers if weights is None else _without_scale(multipliers * weights)
            if only is None:
                yield Passages(batch.parts, batch.documents, weights)
            elif rows := [row for row, name in enumerate(batch.groups) if name == only]:
                text = Ragged.of_bytes(batch.parts[row].tobytes() for row in rows)
                yield Passages(text, batch.documents[rows], None if weights is None else weights[rows])

    def of_group(self, name: str) -> "Objective":
        """That group alone. Its pieces keep the limits that they have in the whole corpus."""
        rows, counts, weights = self.groups[name]
        own = Counts(self.counts.pieces.take(rows), counts, self.counts.alphabet_size, self.counts.split)
        return replace(
            self,
            counts=own,
            weights=weights,
            constraints=self.constraints_of_rows(rows),
            groups={},
            rated=self.rated and replace(self.rated.take(rows), counts=counts),
            phrases=self.phrases and replace(self.phrases, group=name),
            multipliers=None,
        )

    def constraints_of_rows(self, rows: Array) -> Constraints | None:
        if self.constraints is None or self.constraints.room is None:
            return self.constraints
        room = Ragged(self.constraints.room, self.counts.pieces.offsets)
        return replace(self.constraints, room=room.take(rows).values)

    def group_tokens(self, encoder: Encoder, threads: int | None = None) -> dict[str, int]:
        """Each group's tokens, unweighted. With phrases, they are those of its part of the sample."""
        groups = {name: self.of_group(name) for name in self.groups}
        return {
            name: replace(group, weights=group.counts.counts, alpha=None).cost(encoder, threads)
            for name, group in groups.items()
        }


def constrained(
    objective: Objective,
    constraints: Constraints | None,
    documents: Frequency | None = None,
    spelling: Ragged | None = None,
    threads: int | None = None,
) -> Objective:
    """Only vocabularies that obey. Limits on counts and documents are those of the true counts.

    `spelling` gives the bytes of each symbol, where symbols are tokens themselves.
    """
    if constraints is None:
        return objective
    holders = documents.holders if documents and constraints.min_documents > 1 else None
    fitted = constraints.fitted(objective.counts, objective.max_length, holders, spelling, threads)
    return replace(objective, constraints=fitted, slots=objective.slots - len(constraints.required or ()))


def requiring(objective: Objective, tokens: Ragged) -> Objective:
    """More tokens that take a slot whatever they save: the base of `extend`, for one."""
    required = Ragged.joined([part for part in (objective.required, tokens) if part is not None])
    constraints = replace(objective.constraints or Constraints(), required=required or None)
    return replace(objective, constraints=constraints, slots=objective.slots - len(tokens))


def restricted(objective: Objective, tokens: Ragged) -> Objective:
    """`shrink`: only these tokens may be learned."""
    return replace(objective, constraints=replace(objective.constraints or Constraints(), only=tokens))


def with_min_count(objective: Objective, min_count: int) -> Objective:
    """Raise the least count of a learned token."""
    limit = Constraints(min_count=min_count).fitted(objective.counts, objective.max_length)
    constraints = _narrowed(objective.constraints, limit)
    return replace(
        objective, constraints=replace(constraints, min_count=max(min_count, constraints.min_count))
    )


def robust(
    objective: Objective, passages: Frequency, by_group: Mapping[str, Array] | None = None
) -> Objective:
    """`--robust`: a piece counts once for each passage that holds it, and a token must be in three.

    A name that one novel repeats says little about other text, and a token of few passages fits noise.
    """
    counts = objective.counts
    limit = Constraints(min_documents=MIN_PASSAGES).fitted(counts, objective.max_length, passages.holders)

    def damped(weights: Array, occurrences: Array, passages: Array) -> Array:
        return np.maximum(np.rint(weights / occurrences * passages), 1).astype(np.int64)

    groups = {
        name: group._replace(weights=damped(group.weights, group.counts, (by_group or {})[name]))
        for name, group in objective.groups.items()
    }
    return replace(
        objective,
        weights=damped(objective.weights, counts.counts, passages.counts),
        groups=groups,
        constraints=_narrowed(objective.constraints, limit),
        is_robust=True,
    )


def balanced(objective: Objective, multipliers: Mapping[str, int]) -> Objective:
    """`--balance`: a token counts as many times as its group's multiplier says."""
    weights = np.zeros(len(objective.counts), np.int64)
    for name, group in objective.groups.items():
        weights[group.rows] += multipliers[name] * group.weights
    weights = _without_scale(weights) if objective.alpha else weights
    return replace(objective, weights=weights, multipliers=multipliers)


def _without_scale(weights: Array) -> Array:
    """Multipliers and qualities are both in fixed point, and their product would overflow the checker."""
    return -(-weights // Rated.SCALE)


def _narrowed(constraints: Constraints | None, limit: Constraints) -> Constraints:
    constraints = constraints or Constraints()
    assert limit.room is not None
    room = limit.room if constraints.room is None else np.minimum(limit.room, constraints.room)
    return replace(constraints, room=room)


class Usage(NamedTuple):
    """Of each id, when a corpus is encoded."""

    counts: Array
    documents: Array | None = None  # the distinct ones that use it, up to 3; None where that is unknown

    def take(self, ids: Array) -> "Usage":
        return Usage(self.counts[ids], None if self.documents is None else self.documents[ids])


def token_usage(encoder: Encoder, counts: Counts, threads: int | None = None) -> Usage:
    uses, documents = np.zeros(len(encoder.tokens), np.int64), None
    left_out = counts.left_out.tables() if counts.left_out else ()
    for pieces, numbers in chain([(counts.pieces, counts.counts)], left_out):
        ids = encoder.encode_pieces(pieces, threads)
        np.add.at(uses, ids.values, np.repeat(numbers, ids.lengths))
    if counts.holders is not None and not counts.left_out:
        documents = document_counts(
            holders_by_row(np.repeat(counts.holders, ids.lengths), ids.values, len(uses))
        )
    return Usage(uses, documents)


def token_counts(encoder: Encoder, counts: Counts, threads: int | None = None) -> Array:
    """How often each id occurs when the counted corpus is encoded."""
    return token_usage(encoder, replace(counts, holders=None), threads).counts
