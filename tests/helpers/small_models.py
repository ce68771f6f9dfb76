"""Models small enough to train inside a test, and text for them."""

import random

import torch
from small_tokenizers import tiny

from fewtok.corpus import Corpus
from fewtok.learn import ModelSettings
from fewtok.learn.experiment import ModelSpec
from fewtok.learn.models.training import seeded
from fewtok.learn.passages import TrainingText
from fewtok.runtime.arrays import Ragged

SMALL = ModelSettings.of(
    depth=2, width=16, head_size=8, context=64, batch_bytes=256, train_bytes=4096, validation_bytes=256,
    learning_rates=(5e-3,),
)  # fmt: skip

KINDS = [
    "tokens",
    "bytes",
    "characters",
    "words",
    "word-pooled",
    "word-pooled:units=characters,longest=6",
    "word-pooled:paper",
]

_WORDS = ["the", "ok", "then", "cat", "sat,", "élan", "книга", "猫", "1999", "antidisestablishmentarianism"]


def sentences(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(_WORDS, k=chance.randint(8, 30))) + ".\n" for _ in range(count)]


def rows(*texts):
    return Ragged.of_bytes(text.encode() if isinstance(text, str) else text for text in texts)


def training_text(texts=None, settings=SMALL, steps=40):
    return TrainingText.read(Corpus(texts=texts or sentences(100)), settings, steps)


def fresh(kind, settings=SMALL, seed=0, device="cpu"):
    spec = ModelSpec.of(tiny() if kind == "tokens" else kind)
    units = spec.units(training_text())
    return seeded(lambda: spec.build(units, settings), seed, torch.device(device))


def scrambled(kind, settings=SMALL, size=0.4):
    """A fresh model has weights of zero that would hide a leak. This one has none."""
    model, generator = fresh(kind, settings), torch.Generator().manual_seed(1)
    with torch.no_grad():
        for weight in model.parameters():
            weight.copy_(size * torch.randn(weight.shape, generator=generator))
    return model
