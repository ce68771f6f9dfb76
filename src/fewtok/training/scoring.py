"""A tokenizer and its rival on the training counts and on held-out text."""

from dataclasses import dataclass

import numpy as np

from fewtok.counts import Counts
from fewtok.counts.holdout import document_keys
from fewtok.counts.spool import Spool
from fewtok.measure.bootstrap import BUCKETS, Resampler, buckets_of, interval
from fewtok.measure.metric import Record
from fewtok.objective.recounting import token_counts
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.figures import change_percent
from fewtok.training.merges import Merges
from fewtok.training.settings import Settings


def bpe_of(
    merges: Merges, counts: Counts, settings: Settings, threads: int | None, alphabet: Alphabet = BYTES
) -> Tokenizer:
    """BPE at the size of `settings`. A smaller vocabulary is the start of a larger one."""
    pairs = merges.pairs[: settings.slots]
    offsets = merges.tokens.offsets[: alphabet.size + len(pairs) + 1]
    tokens = Ragged(merges.tokens.values[: offsets[-1]], offsets)
    uses = token_counts(Encoder(counts.split, tokens, pairs, alphabet), counts, threads)
    return Tokenizer(
        counts.split, tokens, alphabet=alphabet, merges=pairs, specials=settings.specials, token_counts=uses
    )


def training_tokens(tokenizer: Tokenizer) -> int:
    assert tokenizer.token_counts is not None
    return int(tokenizer.token_counts.sum())


@dataclass(frozen=True)
class HeldOut:
    """Results on the held-out text. Those of BPE are None where the tokenizer is itself BPE."""

    documents: int
    bytes: int  # or bases, or market symbols
    tokens: int
    ids_used: int
    bpe_tokens: int | None = None
    bpe_ids_used: int | None = None
    vs_bpe_percent: float | None = None
    vs_bpe_percent_interval: list[float] | None = None  # 95%; None with too few documents

    def to_json(self) -> Record:
        return vars(self) | {"bytes_per_token": self.bytes / self.tokens}


def score(text: Spool, tokenizer: Tokenizer, bpe: Tokenizer | None, threads: int | None) -> HeldOut:
    tokenizers = [tokenizer, bpe] if bpe else [tokenizer]
    documents = np.zeros((1, BUCKETS), np.int64)
    tokens = np.zeros((len(tokenizers), BUCKETS), np.int64)
    seen: list[Array] = [np.zeros(each.vocab_size, np.bool_) for each in tokenizers]
    with progress.task("Encoding the held-out text", text.documents) as task:
        for batch in text:
            buckets = buckets_of(document_keys(batch))
            np.add.at(documents[0], buckets, 1)
            for row, each in enumerate(tokenizers):
                ids = each.encoder.encode_batch(batch, threads)
                np.add.at(tokens[row], buckets, ids.lengths)
                seen[row][ids.values] = True
            task.update(int(documents.sum()), f"{tokens[0].sum():,} tokens")

    totals, used = tokens.sum(axis=1).tolist(), [int(ids.sum()) for ids in seen]
    own = text.documents, text.bytes // tokenizer.alphabet.width, totals[0], used[0]
    if not bpe:
        return HeldOut(*own)
    resampler = Resampler(documents, seed=0)
    ours, theirs = resampler.totals(tokens)
    ends = interval(100 * (ours / theirs - 1)[None], resampler.enough)[0].tolist()
    return HeldOut(*own, totals[1], used[1], change_percent(*totals), ends if resampler.enough[0] else None)
