"""Scores that take seconds and no model, to try as predictors of the models' order."""

from pathlib import Path

import numpy as np

import fewtok
from experiments.equal_compute.runs import BASELINE, Job, held_out, training_text
from experiments.equal_compute.vocabularies import tokenizer_path
from fewtok.measure.compare.bigrams import bigram_bits
from fewtok.runtime.arrays import Ragged


def cheap_scores(folder: Path, job: Job) -> dict[str, float]:
    """Per byte of the job's development text. Every n-gram model is fitted to as many tokens as BPE reads."""
    text = training_text(folder, job.corpus, job.context).train
    held = held_out(folder, job.corpus, "development", job.context).head(job.scored_bytes).texts()

    def ids(setting: str, texts: Ragged) -> np.ndarray:
        tokenizer = fewtok.load(tokenizer_path(folder, job.corpus, job.size, setting))
        return tokenizer.encoder.encode_batch(texts).values.astype(np.int64)

    tokens = len(ids(BASELINE, text.head(job.share * text.size).texts()))
    train, new = (
        ids(job.setting, text.head(2 * job.share * text.size).texts())[:tokens],
        ids(job.setting, held),
    )
    counts = np.bincount(train, minlength=job.size) + 0.5
    totals = {
        "tokens": len(new),
        "unigram": np.log2(counts.sum() / counts)[new].sum(),
        "bigram": bigram_bits(train, new, job.size),
    }
    return {name: round(float(total) / len(held.values), 5) for name, total in totals.items()}
