"""The memory that training takes, and the speed of generating."""

import time

import torch

from fewtok.learn.device import BYTES_PER_WEIGHT, mixed_precision
from fewtok.learn.evaluation.tasks.base import Task, task_figure
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.passages import Passages, passes
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.messages import short_bytes

_BYTES_TO_GENERATE = 1_000


def training_memory(model: LanguageModel, texts: Ragged) -> int:
    """Weights and optimizer, and what one pass over `texts` keeps for its backward pass.

    Counted from tensors, since a process's resident size remembers the models before.
    """
    kept: dict[int, int] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with (
        torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor),
        mixed_precision(model.device),
    ):
        features, targets, _ = model(texts)
        model.head.loss(features, targets)
    for weight in model.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return BYTES_PER_WEIGHT * model.parameter_count + sum(kept.values())


class Cost(Task):
    figures = (
        task_figure(
            "generated_bytes_per_second", "Generating speed", lambda speed: f"{short_bytes(speed)}/s"
        ),
        task_figure("training_memory_bytes", "Training memory", short_bytes),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        self.train, self.cases = train, {}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        _, texts = next(
            passes(self.train.head(model.settings.batch_bytes).texts(), model.settings.pass_bytes)
        )
        started = time.perf_counter()
        model.generate_bytes(size=_BYTES_TO_GENERATE, temperature=1)
        seconds = time.perf_counter() - started
        return {
            "training_memory_bytes": training_memory(model, texts),
            "generated_bytes_per_second": _BYTES_TO_GENERATE / seconds,
        }
