"""Training one word-pooled model on a corpus, and scoring a corpus with a model."""

from dataclasses import dataclass
from typing import Any

from fewtok.corpus import ReadOptions
from fewtok.learn.bench import Bench, Entrant, checkpoint_folder
from fewtok.learn.designs import Design
from fewtok.learn.device import pick_device, running
from fewtok.learn.model import LanguageModel
from fewtok.learn.passages import TrainingText, as_corpus
from fewtok.learn.pooled import Pooling, WordPooledModel
from fewtok.learn.settings import Settings, check_seed
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError
from fewtok.runtime.files import StrPath


@dataclass(frozen=True)
class Score:
    documents: int
    bytes: int
    bits_per_byte: float


def train_word_pooled(
    inputs: Any,
    *,
    preset: str | Settings = "tiny",
    pooling: str | Pooling = "",
    seed: int = 0,
    checkpoints: StrPath | None = None,
    device: str | None = None,
    threads: int | None = None,
    options: ReadOptions | None = None,
    **changes: Any,
) -> WordPooledModel:
    """`inputs` are paths or a `Corpus`, and `changes` are fields of `Settings`."""
    settings, design = Settings.of(preset, **changes), Design.pooled("word-pooled", Pooling.of(pooling))
    check_seed(seed)
    target, folder = pick_device(device), checkpoint_folder(checkpoints)
    steps = settings.steps_for(settings.train_bytes)
    text = TrainingText.read(as_corpus(inputs, options), settings, steps)
    bench = Bench(text, settings, target, folder)
    bench.warn_of_repeats(steps)
    with running(threads):
        model, _ = bench.search(Entrant.of(design.name, design, text, settings, target), steps, seed)[0]
    assert isinstance(model, WordPooledModel)
    return model


def score_corpus(
    model: LanguageModel, inputs: Any, *, threads: int | None = None, options: ReadOptions | None = None
) -> Score:
    """Every byte of a corpus of any size, streamed."""
    corpus, bits = as_corpus(inputs, options), 0.0
    with running(threads), progress.task("Scoring", corpus.size) as task:
        for batch in corpus.batches():
            bits += float(model.bits(batch).sum())
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
    if not corpus.stats.bytes:
        raise InputError("There is no text to score. Give files that hold documents.")
    return Score(corpus.stats.documents, corpus.stats.bytes, bits / corpus.stats.bytes)
