"""The text, device and checkpoints that the models of one job share, and training a design on them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch

from fewtok.learn.designs import Design
from fewtok.learn.device import check_fits
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.models.training import Diverged, ModelTrainer, Run, checkpoint_name, seeded
from fewtok.learn.passages import TrainingText
from fewtok.learn.settings import ModelSettings
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath, url_of

_BYTES_TO_COUNT_FLOPS = 4 << 20
REPEATED = 1.05  # epochs; past this, the training text counts as repeated


class FittedModel(NamedTuple):
    model: LanguageModel
    run: Run


@dataclass(frozen=True)
class Entrant:
    """A design with its units fitted, what it costs, and how much it trains."""

    name: str
    design: Design
    settings: ModelSettings
    outline: LanguageModel  # has shapes and no weights
    flops_per_byte: float

    @classmethod
    def of(
        cls, name: str, design: Design, text: TrainingText, settings: ModelSettings, device: torch.device
    ) -> "Entrant":
        units, texts = design.units(text), text.train.head(_BYTES_TO_COUNT_FLOPS).texts()
        with torch.device("meta"):
            outline = design.build(units, settings)
        check_fits(name, outline.parameter_count, device)
        if not (flops := outline.flops(texts)):
            raise InputError(f"{name} makes no tokens of the training text. Evaluate without it.")
        return cls(name, design, settings, outline, flops / len(texts.values))

    @property
    def steps(self) -> int:
        return self.settings.steps_for(self.settings.train_bytes)

    @property
    def bytes_to_read(self) -> int:
        return self.steps * self.settings.batch_bytes

    def build(self) -> LanguageModel:
        return self.design.build(self.outline.units, self.settings)

    def at_equal_flops(self, baseline: "Entrant", flops: float | None = None) -> "Entrant":
        """With the baseline's FLOPs in each step, and `flops` or else the baseline's in all.

        With equal bytes in a step, a cheaper model would take more steps, and gain from those alone.
        """
        usual = baseline.settings
        total = flops or baseline.flops_per_byte * usual.train_bytes
        batch = round(usual.batch_bytes * baseline.flops_per_byte / self.flops_per_byte)
        size, batch = max(1, round(total / self.flops_per_byte)), max(batch, usual.context)
        return replace(self, settings=replace(usual, train_bytes=size, batch_bytes=batch))


def checkpoint_folder(path: StrPath | None) -> Path | None:
    """Refuses a folder that cannot be written, before any work is spent."""
    if path is None:
        return None
    if url := url_of(path):
        raise InputError(f"--checkpoints {url} is a URL. Give a folder on a disk that outlasts the run.")
    check_file_output(Path(path, "checkpoint.safetensors"), overwrite=True)
    return Path(path)


@dataclass(frozen=True)
class Bench:
    text: TrainingText
    device: torch.device
    checkpoints: Path | None

    def epochs(self, entrant: Entrant) -> float:
        return entrant.bytes_to_read / self.text.train.size

    def warn_of_repeats(self, entrant: Entrant) -> None:
        if self.epochs(entrant) > REPEATED:
            message = (
                f"Training goes over its {self.text.train.size:,} bytes {self.epochs(entrant):.1f} times. "
                "Give more text or a lower --train-bytes to avoid overfitting."
            )
            warn(message)

    def train(self, entrant: Entrant, run: Run) -> FittedModel:
        model, path = seeded(entrant.build, run.seed, self.device), None
        if self.checkpoints:
            path = self.checkpoints / checkpoint_name(model, self.text, run, entrant.design.facts)
        title = f"{entrant.name}, seed {run.seed}" + f", rate {run.rate:g}" * (
            len(entrant.settings.learning_rates) > 1
        )
        ModelTrainer(model, run).train(self.text, title, path)
        return FittedModel(model, run)

    def search(self, entrant: Entrant, seed: int) -> tuple[FittedModel, dict[float, float | None]]:
        """The run at the best rate, and each rate's validation bits per byte; None where it diverged."""
        best, lowest = None, math.inf
        scores: dict[float, float | None] = {}
        for rate in entrant.settings.learning_rates:
            try:
                trained = self.train(entrant, Run(entrant.steps, rate, seed))
            except Diverged as error:
                scores[rate], failure = None, error
                continue
            scores[rate] = score = trained.model.history.curve[-1][1]
            if score < lowest:
                best, lowest = trained, score
        if best is None:
            raise failure
        return best, scores
