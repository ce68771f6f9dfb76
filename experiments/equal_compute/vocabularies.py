"""The settings that the study tries, and training a tokenizer under each."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import fewtok
from experiments.equal_compute.corpora import part_path
from fewtok.training import phrases

Trainer = Callable[..., fewtok.Tokenizer]  # called as `fewtok.train` is


def _flags(**options: Any) -> Trainer:
    return functools.partial(fewtok.train, **options)


def _counts_to_the_power(power: float) -> Trainer:
    """Below 1, rare words weigh more."""

    def train(corpus: Path, **options: Any) -> fewtok.Tokenizer:
        counts = fewtok.count(corpus)
        weights = np.rint(8 * counts.counts**power).astype(np.int64)
        return fewtok.train(replace(counts, counts=weights), **options)

    return train


def _whole_words(share: float) -> Trainer:
    """That share of the ids goes to the commonest pieces, each whole."""

    def train(corpus: Path, vocab_size: int, **options: Any) -> fewtok.Tokenizer:
        counts = fewtok.count(corpus)
        pieces = counts.pieces.take(np.argsort(-counts.counts, kind="stable")).to_bytes()
        # A piece such as "'s" or a run of spaces is one only in its context, and cannot be required.
        words = (piece for piece in pieces if 1 < len(piece) <= 32 and len(counts.split.pieces(piece)) == 1)
        required = [word for word, _ in zip(words, range(int(share * vocab_size)), strict=False)]
        return fewtok.train(counts, vocab_size=vocab_size, require=required, **options)

    return train


def _phrases(share: float) -> Trainer:
    """That share of the ids goes to phrases. Left alone, the slot prices give them about a third."""

    def train(corpus: Path, vocab_size: int, **options: Any) -> fewtok.Tokenizer:
        with patch.object(phrases, "_word_slots", lambda words, *_: words.slots - int(share * vocab_size)):
            return fewtok.train(corpus, vocab_size=vocab_size, phrases=True, **options)

    return train


SETTINGS: dict[str, Trainer] = {
    "bpe": _flags(method="bpe", unconstrained=True),
    "default": _flags(),
    "portable": _flags(portable=True),
    "length-8": _flags(max_token_length=8),
    "length-12": _flags(max_token_length=12),
    "unconstrained": _flags(unconstrained=True),
    "documents-20": _flags(min_documents=20, whole_characters=True),
    "robust": _flags(robust=True),
    "counts-0.5": _counts_to_the_power(0.5),
    "counts-1.5": _counts_to_the_power(1.5),
    "whole-words": _whole_words(0.8),
    "digits-1": _flags(digits="1"),
    "digits-3": _flags(digits="3"),
    "o200k": _flags(split="o200k"),
    "bias": _flags(rounding="bias"),
    "phrases": _flags(phrases=True),
    "phrases-2%": _phrases(0.02),
    "phrases-10%": _phrases(0.1),
}


def tokenizer_path(folder: Path, corpus: str, size: int, setting: str) -> Path:
    return folder / "tokenizers" / f"{corpus}-{size}-{setting}"


def train_tokenizer(folder: Path, corpus: str, size: int, setting: str) -> None:
    if not (path := tokenizer_path(folder, corpus, size, setting)).exists():
        SETTINGS[setting](part_path(folder, corpus, "train"), vocab_size=size, output=path, threads=1)
        print(path, flush=True)
