"""What training takes: tokens, FLOPs, GPU-hours and money, for a model or a budget that the user gives."""

import math
from dataclasses import dataclass, fields

import numpy as np

from fewtok.measure.flops import WIDTH_PER_LAYER, Model
from fewtok.runtime.errors import InputError

TOKENS_PER_PARAMETER = 20.0  # Hoffmann et al.'s compute-optimal ratio
USUAL_MFU = 0.4


@dataclass(frozen=True)
class Training:
    """A model (`parameters` or `model`), a budget (`tokens`, `flops` or `gpu_hours`), or both; and rates."""

    parameters: float | None = None
    model: Model | None = None
    tokens: float | None = None
    flops: float | None = None
    gpu_hours: float | None = None
    tokens_per_parameter: float = TOKENS_PER_PARAMETER
    gpu_flops: float | None = None  # the peak, per second
    mfu: float = USUAL_MFU
    price: float | None = None  # of a GPU-hour

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name != "model"):
            if (value := getattr(self, name)) is not None and not 1e-6 <= value <= 1e40:
                raise InputError(
                    f"--{name.replace('_', '-')} is {value:g}; give a number above 0, up to 1e40."
                )
        if self.mfu > 1:
            raise InputError(
                f"--mfu is {self.mfu:g}; give the share of the peak that is reached, such as 0.4."
            )
        if self.gpu_flops and self.gpu_flops < 1e6:
            raise InputError(
                f"--gpu-flops is {self.gpu_flops:g} a second. For teraFLOPs, write {self.gpu_flops:g}T."
            )
        if self.parameters and self.parameters < 1e3:
            raise InputError(
                f"--parameters is {self.parameters:g}. For billions, write {self.parameters:g}B."
            )
        if self.parameters and self.model:
            raise InputError("--parameters and --width both give the model's size. Leave one out.")
        if sum(budget is not None for budget in (self.tokens, self.flops, self.gpu_hours)) > 1:
            raise InputError("--tokens, --flops and --gpu-hours each give the budget. Give one of them.")
        if (self.gpu_hours or self.price) and not self.gpu_flops:
            raise InputError("GPU-hours need a GPU's peak speed. Give --gpu-flops, such as 989T for an H100.")
        if self.gpu_flops and not self.is_given:
            raise InputError(
                "Rates need something to price. Give --parameters, --width, --tokens or --flops."
            )

    @property
    def is_given(self) -> bool:
        return any((self.parameters, self.model, self.tokens, self.flops, self.gpu_hours))

    @property
    def compute(self) -> float | None:
        """The budget in FLOPs, if it is one of compute."""
        return self.gpu_hours * self._flops_per_hour if self.gpu_hours else self.flops

    def size(self, vocab_size: int, first_size: int) -> tuple[float, float]:
        """Parameters and FLOPs per token with this vocabulary. `first_size` is that of the first tokenizer.

        The output layer has a row for each id and counts; the input embedding is a look-up and does not.
        """
        if model := self.model:
            per_width = 12 * model.depth * model.width + vocab_size
            return model.width * per_width, model.flops_per_token(vocab_size)
        if self.parameters:
            weights = self.parameters
        elif self.tokens:
            weights = self.tokens / self.tokens_per_parameter
        else:
            weights = math.sqrt((self.compute or 0) / (6 * self.tokens_per_parameter))
        # The width of a transformer of the usual shape with as many weights: the cubic's one real root.
        width = np.roots([12 / WIDTH_PER_LAYER, 0, first_size, -weights]).real.max()
        weights += float(width) * (vocab_size - first_size)
        return weights, 6 * weights

    def run_tokens(self, vocab_size: int, first_size: int) -> float:
        if compute := self.compute:
            return compute / self.size(vocab_size, first_size)[1]
        return self.tokens or self.tokens_per_parameter * self.size(first_size, first_size)[0]

    def bill(self, tokens: float, flops_per_token: float) -> dict[str, float | None]:
        flops = float(tokens) * flops_per_token
        hours = flops / self._flops_per_hour if self.gpu_flops else None
        cost = hours * self.price if hours and self.price else None
        return {"tokens": round(tokens), "flops": flops, "gpu_hours": hours, "cost": cost}

    @property
    def _flops_per_hour(self) -> float:
        return (self.gpu_flops or 0) * self.mfu * 3600
