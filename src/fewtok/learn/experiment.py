"""Training comparable models: what each one is, its budget, and the search for its learning rate."""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from fewtok.learn.device import check_fits
from fewtok.learn.models.model import LanguageModel, TokenModel
from fewtok.learn.models.training import Diverged, ModelTrainer, Run, checkpoint_name, seeded
from fewtok.learn.models.vocabularies import Bytes, Characters, Tokens, Units, WholeWords
from fewtok.learn.models.word_pooled import WordPooledModel
from fewtok.learn.passages import TrainingText
from fewtok.learn.settings import ModelSettings, Pooling
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath, url_of
from fewtok.runtime.validation import check_integer
from fewtok.tokenizer import Alphabet
from fewtok.tokenizer.backends import TokenizerSpec, TokenizerSpecs, open_each, open_tokenizer

DEFAULT_WORDS = 32_768
_BYTES_TO_FIT_UNITS = 16 << 20

_BYTES_TO_COUNT_FLOPS = 4 << 20
MAX_EPOCHS_WITHOUT_WARNING = 1.05


@dataclass(frozen=True)
class ModelSpec:
    """What `-t` names: a tokenizer, or a built-in byte, character, word or word-pooled model."""

    name: str
    fit_units: Callable[[Ragged], Units]
    pooling: Pooling | None = None
    alphabet: Alphabet | None = None  # the built-in models read any spelling

    @classmethod
    def of(cls, source: TokenizerSpec) -> "ModelSpec":
        """A built-in name wins over a path; `./bytes` is the folder."""
        name = source if isinstance(source, str) else ""
        kind, _, options = name.partition(":")
        if name == "bytes":
            return cls(name, lambda _: Bytes())
        if name == "characters":
            return cls(name, Characters.seen_in)
        if kind == "words":
            size = int(options) if options.isdecimal() and len(options) < 10 else options or DEFAULT_WORDS
            listed = check_integer("The size in words:SIZE", size, 256, 1 << 22)
            return cls(name, functools.partial(WholeWords.seen_in, size=listed))
        if kind == "word-pooled":
            return cls.pooled(name, Pooling.of(options))
        tokenizer = open_tokenizer(source)
        return cls(tokenizer.name, lambda _: Tokens(tokenizer), alphabet=tokenizer.alphabet)

    @classmethod
    def pooled(cls, name: str, pooling: Pooling) -> "ModelSpec":
        return cls(name, Characters.seen_in if pooling.units == "characters" else lambda _: Bytes(), pooling)

    @property
    def checkpoint_key(self) -> dict[str, Any]:
        """The architecture's part of a checkpoint's name."""
        return asdict(self.pooling) if self.pooling else {}

    def units(self, text: TrainingText) -> Units:
        """Vocabularies of characters and words come from the training text alone."""
        return self.fit_units(text.train.head(_BYTES_TO_FIT_UNITS).texts())

    def build(self, units: Units, settings: ModelSettings) -> LanguageModel:
        return WordPooledModel(units, settings, self.pooling) if self.pooling else TokenModel(units, settings)


def open_model_specs(sources: TokenizerSpecs) -> dict[str, ModelSpec]:
    return open_each(sources, ModelSpec.of)


class FittedModel(NamedTuple):
    model: LanguageModel
    run: Run


@dataclass(frozen=True)
class ModelPlan:
    """A `ModelSpec` with its vocabulary fitted, its FLOPs per byte, and its training budget."""

    name: str
    spec: ModelSpec
    settings: ModelSettings
    meta_model: LanguageModel  # on the meta device, so it has shapes and no weights
    flops_per_byte: float

    @classmethod
    def of(
        cls, name: str, spec: ModelSpec, text: TrainingText, settings: ModelSettings, device: torch.device
    ) -> "ModelPlan":
        units, texts = spec.units(text), text.train.head(_BYTES_TO_COUNT_FLOPS).texts()
        with torch.device("meta"):
            meta_model = spec.build(units, settings)
        check_fits(name, meta_model.parameter_count, device)
        if not (flops := meta_model.flops(texts)):
            raise InputError(f"{name} makes no tokens of the training text. Evaluate without it.")
        return cls(name, spec, settings, meta_model, flops / len(texts.values))

    @property
    def steps(self) -> int:
        return self.settings.steps_for(self.settings.train_bytes)

    @property
    def bytes_to_read(self) -> int:
        return self.steps * self.settings.batch_bytes

    def build(self) -> LanguageModel:
        return self.spec.build(self.meta_model.units, self.settings)

    def at_equal_flops(self, baseline: "ModelPlan", flops: float | None = None) -> "ModelPlan":
        """This plan with the baseline's FLOPs in each step, and `flops` or else the baseline's in all.

        With equal bytes in a step, a cheaper model would take more steps, and gain from those alone.
        """
        base = baseline.settings
        total = flops or baseline.flops_per_byte * base.train_bytes
        batch = round(base.batch_bytes * baseline.flops_per_byte / self.flops_per_byte)
        size, batch = max(1, round(total / self.flops_per_byte)), max(batch, base.context)
        return replace(self, settings=replace(base, train_bytes=size, batch_bytes=batch))


def checkpoint_folder(path: StrPath | None) -> Path | None:
    """Refuses a folder that cannot be written, before any work is spent."""
    if path is None:
        return None
    if url := url_of(path):
        raise InputError(f"--checkpoints {url} is a URL. Give a folder on a disk that outlasts the run.")
    check_file_output(Path(path, "checkpoint.safetensors"), overwrite=True)
    return Path(path)


@dataclass(frozen=True)
class Experiment:
    """The text, device and checkpoint folder that all models of one job share."""

    text: TrainingText
    device: torch.device
    checkpoints: Path | None

    def epochs(self, plan: ModelPlan) -> float:
        return plan.bytes_to_read / self.text.train.size

    def warn_of_repeats(self, plan: ModelPlan) -> None:
        if self.epochs(plan) > MAX_EPOCHS_WITHOUT_WARNING:
            warn(
                f"Training goes over its {self.text.train.size:,} bytes {self.epochs(plan):.1f} times. "
                "Give more text or a lower --train-bytes to avoid overfitting."
            )

    def train(self, plan: ModelPlan, run: Run) -> FittedModel:
        model, path = seeded(plan.build, run.seed, self.device), None
        if self.checkpoints:
            path = self.checkpoints / checkpoint_name(model, self.text, run, plan.spec.checkpoint_key)
        title = f"{plan.name}, seed {run.seed}"
        if len(plan.settings.learning_rates) > 1:
            title += f", rate {run.rate:g}"
        ModelTrainer(model, run).train(self.text, title, path)
        return FittedModel(model, run)

    def search(self, plan: ModelPlan, seed: int) -> tuple[FittedModel, dict[float, float | None]]:
        """The run at the best rate, and each rate's validation bits per byte; None where it diverged."""
        best, lowest = None, math.inf
        scores: dict[float, float | None] = {}
        for rate in plan.settings.learning_rates:
            try:
                trained = self.train(plan, Run(plan.steps, rate, seed))
            except Diverged as error:
                scores[rate], failure = None, error
                continue
            scores[rate] = score = trained.model.history.curve[-1][1]
            if score < lowest:
                best, lowest = trained, score
        if best is None:
            raise failure
        return best, scores
