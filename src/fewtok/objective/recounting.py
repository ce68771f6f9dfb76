"""A vocabulary's tokens on a corpus, and constraints worked out on it. Training and checking both ask."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import numpy as np

from fewtok.certificate import Certificate
from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.counts.left_out import Cutoff, MemoryLimit
from fewtok.counts.sample import SectionSample
from fewtok.counts.specials import Runs
from fewtok.counts.spread import spread
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import CheckFailed
from fewtok.runtime.work import Workers, machine_memory
from fewtok.tokenizer.alphabet import Alphabet
from fewtok.tokenizer.encoder import Encoder


def token_counts(encoder: Encoder, counts: Counts, threads: int | None = None) -> Array:
    """How often each id occurs when the counted corpus is encoded."""
    uses = np.zeros(len(encoder.tokens), np.int64)
    for pieces, numbers in chain(
        [(counts.pieces, counts.counts)], counts.left_out.tables() if counts.left_out else ()
    ):
        ids = encoder.encode_pieces(pieces, threads)
        np.add.at(uses, ids.values, np.repeat(numbers, ids.lengths))
    return uses


def corpus_token_counts(
    encoder: Encoder, sample: SectionSample, text: Iterable[Runs], workers: Workers
) -> Array:
    """The same from the text itself, which is read again unless the sample holds all of it."""
    batches = sample if sample.share == 1 else (runs.rows for runs in text)
    uses = np.zeros(len(encoder.tokens), np.int64)
    with progress.task("Counting tokens") as task:
        for ids in workers.stream(lambda batch: encoder.encode_batch(batch, 1).values, batches):
            uses += np.bincount(ids, minlength=len(uses))
            task.update(status=f"{uses.sum():,}")
    return uses


def fitted(
    constraints: Constraints | None, counts: Counts, max_length: int, text: Iterable[Runs] | None = None
) -> Constraints | None:
    """`text` is the documents behind `counts`, which only a least number of documents needs."""
    if constraints is None:
        return None
    documents = None
    if constraints.min_documents > 1:
        if text is None or counts.split is None:
            raise CheckFailed("The certificate speaks of documents, and these inputs are not read as text.")
        with progress.task("Finding the documents of each piece"):
            documents = spread(
                counts, (runs.cut(counts.split) for runs in text), constraints.min_documents
            ).first
    return constraints.fitted(counts, max_length, documents)


def refitted(certificate: Certificate, counts: Counts, text: Iterable[Runs] | None = None) -> Certificate:
    """A stored certificate, ready for the checker."""
    prices = certificate.prices
    return constrained(certificate, fitted(prices.constraints, counts, prices.max_length, text))


def constrained(certificate: Certificate, constraints: Constraints | None) -> Certificate:
    return replace(certificate, prices=replace(certificate.prices, constraints=constraints))


def limit_of(certificate: Certificate) -> MemoryLimit | None:
    """What leaves out of a fresh count the pieces that the certificate has no prices for."""
    if certificate.left_out is None:
        return None
    return MemoryLimit(
        machine_memory() // 4, cutoff=Cutoff(certificate.left_out["times"], certificate.left_out["parts"])
    )


PIECES = {"dna": "sequence and at each N", "market": "document"}


def worded(certificate: Certificate, alphabet: Alphabet) -> Certificate:
    """The words come from the alphabet, since no check covers what a file says."""
    if alphabet.is_bytes:
        return certificate
    return replace(certificate, split=PIECES[alphabet.name], unit=f"{alphabet.unit}s", conditions=())
