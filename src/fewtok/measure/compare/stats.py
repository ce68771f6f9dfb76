"""The running sums of a comparison: each tokenizer's, and the text's own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypedDict

import numpy as np

from fewtok.measure.bootstrap import BUCKETS, GroupTable, buckets_of
from fewtok.measure.compare.batches import Batch
from fewtok.measure.compare.bigrams import BigramSample
from fewtok.measure.compare.kernels import CUT_CODES, TOKEN_USES, GroupCounts, IdScanner, count_text
from fewtok.redaction.excerpts import Quote, redact
from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer.backends import AnyTokenizer, is_failure
from fewtok.tokenizer.backends.base import TokenizerFailed

# Sequence lengths are filed in bins: one per length up to 128, then 64 per doubling.
LENGTH_BINS = np.unique(np.r_[:128, np.round(2 ** np.arange(7, 32, 1 / 64))]).astype(np.int64)

_SHOWN_AROUND_LOSS = 30

SIZES = ("documents", "bytes", "characters", "words", "lines")


class Loss(TypedDict):
    """The first place where decoding did not give the text back."""

    source: str
    line: int
    text: str
    decoded: str


class TokenizerStats:
    """One tokenizer's running sums.

    `error` is set once the tokenizer has failed, and `loss` once a text did not survive a round trip.
    """

    def __init__(self, name: str, tokenizer: AnyTokenizer, *, context: int, grouped: bool) -> None:
        self.name, self.tokenizer, self.context = name, tokenizer, context
        self.error: str | None = None
        self.loss: Loss | None = None
        self.seconds = self.cpu_seconds = 0.0
        self.tokens = GroupTable(BUCKETS)
        self.counts = np.zeros(len(tokenizer.vocabulary.kinds), np.int64)
        self.group_counts = GroupCounts(len(self.counts)) if grouped else None
        self.uses = GroupTable(len(TOKEN_USES))
        self.fits_context = GroupTable(1)
        self.lengths = GroupTable(len(LENGTH_BINS))
        self.number_cuts = GroupTable(CUT_CODES)
        self.bigrams = BigramSample()
        self._scanner = IdScanner(tokenizer.vocabulary)

    @contextmanager
    def catching_failure(self, what: str) -> Iterator[None]:
        """A library that fails inside costs this tokenizer its row, and not the run."""
        try:
            yield
        except BaseException as error:
            if not is_failure(error):
                raise
            self.error = TokenizerFailed(self.tokenizer, what, error).account

    def add(self, batch: Batch, ids: Ragged) -> None:
        groups, lengths = batch.groups, ids.lengths
        self.tokens.add(groups, buckets_of(batch.keys), lengths)
        self.lengths.add(groups, np.searchsorted(LENGTH_BINS, lengths, side="right") - 1)
        self.fits_context.add(groups, np.zeros_like(groups), (lengths <= self.context).astype(np.int64))
        scanned = self._scanner.scan(ids, groups, self.counts, self.number_cuts.rows(groups))
        for column, uses in enumerate(scanned):
            self.uses.add(groups, np.full_like(groups, column), uses)
        self.bigrams.add(batch, ids)
        if self.group_counts:
            self.group_counts.add(ids, groups)
        if self.loss is None:
            self._look_for_loss(batch, ids)

    def round_trips(self, quote: Quote, ids: Array, source: str, line: int) -> bool:
        """Whether the library decodes `ids` to the text. The first that it does not is kept as `loss`."""
        decoded = self.tokenizer.decode(ids)
        if decoded != quote.text and self.loss is None:
            self.loss = self._loss(quote, decoded, source, line)
        return decoded == quote.text

    def _loss(self, quote: Quote, decoded: str, source: str, line: int) -> Loss:
        """A tokenizer may garble an address so that redaction misses it, so the redacted text is decoded."""
        text, before, after = quote.text, _SHOWN_AROUND_LOSS, _SHOWN_AROUND_LOSS
        if (clean := quote.redacted()) != text:
            again = self.tokenizer.decode(self.tokenizer.encode_batch([clean], 1)[0])
            if again != clean:
                text, decoded = clean, again
            else:  # what is lost lies in what is redacted
                before, after = 0, 1
        at = len(os.path.commonprefix([text, decoded]))  # noqa: RUF071 (these are not paths)
        around = slice(max(0, at - before), at + after)
        return Loss(
            source=redact(source), line=line, text=redact(text[around]), decoded=redact(decoded[around])
        )

    def _look_for_loss(self, batch: Batch, ids: Ragged) -> None:
        """Decoding costs as much as encoding, so only documents that the tokens misspell are decoded."""
        exact = self._scanner.spell_exactly(ids, batch.utf8, after_space=self.tokenizer.adds_space)
        for row in np.flatnonzero(~exact).tolist():
            with self.catching_failure(batch.place(row)):
                self.round_trips(
                    Quote("", batch.texts[row], ""), ids[row], batch.sources[row], batch.lines[row]
                )
            if self.loss or self.error:
                return


class TextStats:
    """The corpus's sizes by group and bootstrap bucket.

    Two groups hold translations of the same segments in a bucket if their `segments` agree.
    """

    def __init__(self) -> None:
        self.sizes = {name: GroupTable(BUCKETS) for name in SIZES}
        self.segments = GroupTable(BUCKETS)

    def add(self, batch: Batch) -> None:
        buckets = buckets_of(batch.keys)
        columns: list[Array | int] = [1, batch.utf8.lengths, *count_text(batch.utf8)]
        for table, values in zip(self.sizes.values(), columns, strict=True):
            table.add(batch.groups, buckets, values)
        self.segments.add(batch.groups, buckets, batch.keys.view(np.int64))
