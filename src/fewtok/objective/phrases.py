"""The second objective of `--phrases`, whose symbols are word tokens and whose pieces are runs of them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from fewtok.certificate.constraints import Constraints, spelled
from fewtok.counts import Counts
from fewtok.counts.counts import MIN_PASSAGES
from fewtok.counts.document_frequency import Frequency, frequency_of
from fewtok.counts.hash_tables import Tally
from fewtok.counts.holders import PASSAGE_BYTES, Documents, hashes_of, merge_holders, summed_hashes
from fewtok.counts.piece_table import symbol_type
from fewtok.counts.sorting import Grouping, group_pieces, sum_sorted
from fewtok.counts.text_samples import PassageSample
from fewtok.domains import Domain
from fewtok.domains.text import TextDomain
from fewtok.objective.objective import Objective, Passages, constrained, robust
from fewtok.runtime.arrays import Array, Ragged, offsets_of, padded
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.encoder import Encoder, merges_by_rank

MAX_PHRASE_LENGTH = 8  # word tokens
_RUNS_AT_ONCE = 1 << 17


class WordRuns:
    """Lines in word tokens. A phrase occurs no more than any pair in it, so lines are cut at rare pairs.

    That leaves short runs which mostly repeat, and all phrases that are as frequent as the pairs kept.
    Pairs are counted with the weights of their passages.
    """

    def __init__(
        self, batches: Iterable[Passages], words: Encoder, lines: SplitRule, workers: Workers
    ) -> None:
        self.words, self._batches, self._workers = words.tokens, list(batches), workers
        self._size = len(words.tokens)
        self._type = symbol_type(max(self._size, 257))

        def encoded(batch: Passages) -> tuple[Ragged, Array]:
            pieces, first_pieces = lines.cut(batch.text)
            ids = words.encode_batch(pieces, threads=1)
            return Ragged(ids.values.astype(self._type), ids.offsets), ids.offsets[first_pieces]

        self._lines = list(workers.stream(encoded, self._batches))
        self._weights = [batch.weights for batch in self._batches if batch.weights is not None]
        self._documents = [_documents_of(batch) for batch in self._batches]
        self._pairs, self._pair_counts = self._count_pairs()

    @classmethod
    def of(cls, objective: Objective, sample: PassageSample, words: Ragged, workers: Workers) -> "WordRuns":
        """`words` are the bytes, and then the first stage's tokens."""
        assert objective.phrases and objective.split
        if objective.phrases.by_rank:  # its runtimes never cut the text into words
            encoder = objective.encoder(words, merges_by_rank(words))
        else:
            encoder = Encoder(objective.counts.split, words)
        return cls(objective.passages(sample), encoder, objective.split, workers)

    @property
    def mean_weight(self) -> int:
        """Of a passage."""
        return round(np.concatenate(self._weights).mean()) if self._weights else 1

    def pair_count(self, rank: int) -> int:
        """How often the pair of this rank occurs, from 1 for the commonest; 1 if there are fewer pairs."""
        return int(np.partition(self._pair_counts, -rank)[-rank]) if rank <= len(self._pairs) else 1

    def commonest_pairs(self, most: int, min_count: int) -> Ragged:
        common = np.flatnonzero(self._pair_counts >= max(min_count, self.pair_count(most)))
        pairs = self._pairs[common[np.argsort(-self._pair_counts[common], kind="stable")[:most]]]
        symbols = np.stack(np.divmod(pairs, self._size), axis=1).astype(self._type)
        return Ragged(symbols.ravel(), np.arange(len(pairs) + 1) * 2)

    def objective(
        self,
        words: Objective,
        slots: int,
        min_pair_count: int,
        constraints: Constraints | None,
        max_length: int = MAX_PHRASE_LENGTH,
    ) -> Objective:
        """The fewest tokens on the runs, under the aims of `words`."""
        counts = self.counts(min_pair_count)
        if words.phrases and len(counts.pieces.values) > words.phrases.max_symbols:
            raise InputError(
                f"The sample for --phrases has {len(counts.pieces.values):,} word tokens in distinct runs, "
                f"and --memory has room for {words.phrases.max_symbols:,}. Raise it, or shorten long lines."
            )
        weights = self._run_weights(min_pair_count) if self._weights else counts.counts
        objective = Objective(
            counts, weights, slots, max_length, alpha=words.alpha, multipliers=words.multipliers
        )
        documents = None
        if constraints and constraints.min_documents > 1:
            documents = self._frequency(counts, min_pair_count, constraints.min_documents, by_document=True)
        objective = constrained(objective, constraints, documents, self.words, self._workers.count)
        if words.is_robust:
            objective = robust(objective, self._frequency(counts, min_pair_count, MIN_PASSAGES))
        return objective

    def counts(self, min_pair_count: int) -> Counts:
        tally = Tally()
        for (runs, firsts), (rows, hashes) in zip(self._runs(min_pair_count), self._documents, strict=True):
            tally.add(runs, Documents(runs.offsets[firsts[rows]], hashes))
        runs, counts, holders = tally.contents()
        grouping = self._grouped(runs)
        return Counts(
            grouping.pieces, grouping.sum([counts]), self._size, holders=merge_holders([holders], grouping)
        )

    def _run_weights(self, min_pair_count: int) -> Array:
        """For the rows of `counts`."""
        sums = []
        for (runs, firsts), weights in zip(self._runs(min_pair_count), self._weights, strict=True):
            grouping = self._grouped(runs)
            sums.append((grouping.pieces, grouping.sum([np.repeat(weights, np.diff(firsts))])))
        return sum_sorted(sums, self._type, self._workers)[1]

    def _grouped(self, runs: Ragged) -> Grouping:
        """From runs as bytes to distinct runs of word tokens."""
        typed = Ragged(runs.values.view(self._type), runs.offsets // self._type.itemsize)
        return group_pieces([typed], self._type, self._workers)

    def _frequency(
        self, counts: Counts, min_pair_count: int, listed: int, by_document: bool = False
    ) -> Frequency:
        def holders(batch: Passages) -> Array | slice:
            return (
                np.flatnonzero(np.diff(batch.documents, prepend=-1, append=-1))
                if by_document
                else slice(None)
            )

        batches = zip(self._runs(min_pair_count), self._batches, strict=True)
        return frequency_of(
            counts, ((runs, firsts[holders(batch)]) for (runs, firsts), batch in batches), listed
        )

    def _runs(self, min_pair_count: int) -> Iterator[tuple[Ragged, Array]]:
        """Batch by batch, the runs as padded bytes, and the first run of each passage."""
        common = self._pairs[self._pair_counts >= min_pair_count]
        firsts, seconds = np.divmod(common.astype(np.int64), self._size)
        starts, width = np.searchsorted(firsts, np.arange(self._size + 1)), self._type.itemsize

        def cut(batch: tuple[Ragged, Array]) -> tuple[Ragged, Array]:
            lines, passages = batch
            offsets = np.zeros(len(lines.values) + 1, np.int64)
            offsets = offsets[: _cut(lines.values, lines.offsets, starts, seconds, offsets) + 1]
            runs = Ragged(padded(lines.values.view(np.uint8)), offsets * width)
            return runs, np.searchsorted(offsets, passages)

        return self._workers.stream(cut, self._lines)

    def _count_pairs(self) -> tuple[Array, Array]:
        places = offsets_of(np.array([len(lines.values) - len(lines) for lines, _ in self._lines], np.int64))
        pairs = np.empty(places[-1], symbol_type(max(self._size, 1 << 16) ** 2))
        self._workers.map(
            lambda i: _list_pairs(
                self._lines[i][0].values, self._lines[i][0].offsets, self._size, pairs[places[i] :]
            ),
            range(len(self._lines)),
        )
        weights = None
        if self._weights:
            per_batch = [
                np.repeat(own, np.diff(passages - np.searchsorted(lines.offsets, passages)))
                for (lines, passages), own in zip(self._lines, self._weights, strict=True)
            ]
            weights = np.concatenate(per_batch)[np.argsort(pairs)]
        pairs.sort()
        firsts = np.flatnonzero(np.append(len(pairs) > 0, pairs[1:] != pairs[:-1]))
        ends = np.append(firsts, len(pairs))
        return pairs[firsts], np.diff(ends if weights is None else offsets_of(weights)[ends])


def _documents_of(batch: Passages) -> tuple[Array, Array]:
    """For the document rule: the row before which each document ends, and its hash.

    Special tokens divide a document into rows, so neighbours are joined again, up to a passage's size.
    """
    starts, is_first = batch.text.offsets[:-1], np.diff(batch.documents, prepend=-1) != 0
    into_document = starts - np.maximum.accumulate(np.where(is_first, starts, 0))
    firsts = np.flatnonzero(is_first | (np.diff(into_document // PASSAGE_BYTES, prepend=0) != 0))
    return np.append(firsts[1:], len(starts)), summed_hashes(hashes_of(batch.text), firsts)


def phrase_constraints(words: Objective) -> Constraints | None:
    """Those of the words but for the required tokens, and the limit on a phrase's bytes."""
    assert words.phrases
    constraints = replace(
        words.constraints or Constraints(),
        required=None,
        room=None,
        longest_bytes=words.phrases.longest_bytes,
    )
    return constraints.or_none()


def ranked_cost(runs: Objective, words: Ragged, phrases: Ragged, threads: int | None) -> int:
    """The weighted tokens of the runs when merges make `words` and then `phrases`, both in rank order."""
    tokens, pieces, total = Ragged.joined([words, spelled(phrases, words)]), runs.counts.pieces, 0
    encoder = Encoder(SplitRule.of(None), tokens, merges_by_rank(tokens))
    for rows in np.array_split(np.arange(len(pieces)), len(pieces) // _RUNS_AT_ONCE + 1):
        ids = encoder.encode_pieces(spelled(pieces.take(rows), words), threads)
        total += int(ids.lengths @ runs.weights[rows])
    return total


def corpus_token_counts(encoder: Encoder, sample: PassageSample, domain: Domain, workers: Workers) -> Array:
    """How often each id occurs in the corpus, which is read again unless the sample holds all of it."""
    if sample.share < 1:
        assert isinstance(domain, TextDomain)
        return domain.count_tokens(encoder)
    uses = np.zeros(len(encoder.tokens), np.int64)
    for ids in workers.stream(lambda batch: encoder.encode_batch(batch, 1).values, sample):
        uses += np.bincount(ids, minlength=len(uses))
    return uses


@kernel
def _list_pairs(ids: Array, lines: Array, size: int, pairs: Array) -> None:
    for line in range(len(lines) - 1):
        for at in range(lines[line], lines[line + 1] - 1):
            pairs[at - line] = np.int64(ids[at]) * size + ids[at + 1]


@kernel
def _cut(ids: Array, lines: Array, starts: Array, seconds: Array, offsets: Array) -> int:
    """`seconds` lists, from `starts[id]` on and rising, the ids that often follow each id."""
    runs = 0
    for line in range(len(lines) - 1):
        for at in range(lines[line] + 1, lines[line + 1]):
            low, size = starts[ids[at - 1]], starts[ids[at - 1] + 1] - starts[ids[at - 1]]
            while size > 1:
                half = size >> 1
                low += half * (seconds[np.uint64(low + half)] <= ids[at])
                size -= half
            offsets[runs + 1] = at
            runs += size == 0 or seconds[low] != ids[at]
        runs += 1
        offsets[runs] = lines[line + 1]
    return runs
