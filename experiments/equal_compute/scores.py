"""Scores that take seconds and no model, to try as predictors of the models' order."""

from pathlib import Path

import numpy as np

import fewtok
from experiments.equal_compute.runs import held_out, training_text
from experiments.equal_compute.vocabularies import tokenizer_path

DISCOUNT = 0.75


def cheap_scores(folder: Path, corpus: str, size: int, setting: str) -> dict[str, float]:
    """Per byte of the development text. The n-gram models are fitted to the training text."""
    tokenizer = fewtok.load(tokenizer_path(folder, corpus, size, setting))
    texts = training_text(folder, corpus).train.texts(), held_out(folder, corpus, "development").texts()
    train, new = (tokenizer.encoder.encode_batch(part).values.astype(np.int64) for part in texts)
    counts = np.bincount(train, minlength=size) + 0.5
    totals = {
        "tokens": len(new),
        "unigram": np.log2(counts.sum() / counts)[new].sum(),
        "bigram": bigram_bits(train, new, size),
    }
    return {name: round(float(total) / len(texts[1].values), 5) for name, total in totals.items()}


def bigram_bits(train: np.ndarray, new: np.ndarray, size: int) -> float:
    """Of all but the first of `new`, under interpolated Kneser-Ney."""
    pairs, counts = np.unique(train[:-1] * size + train[1:], return_counts=True)
    uses, followers = np.bincount(train[:-1], minlength=size), np.bincount(pairs // size, minlength=size)
    contexts = np.bincount(pairs % size, minlength=size) + 0.5
    before, after = new[:-1], new[1:]
    places = np.searchsorted(pairs, before * size + after) % len(pairs)
    seen = np.where(pairs[places] == before * size + after, counts[places] - DISCOUNT, 0)
    backed_off = (
        np.where(uses[before] > 0, DISCOUNT * followers[before], 1) * contexts[after] / contexts.sum()
    )
    return float(-np.log2((seen + backed_off) / np.maximum(uses[before], 1)).sum())
