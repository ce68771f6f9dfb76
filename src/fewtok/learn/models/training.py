"""Training one model: AdamW, warm-up and decay, with checkpoints that resume exactly."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from fewtok.learn.models.model import History, LanguageModel, tensors_like
from fewtok.learn.models.train_step import backward_for
from fewtok.learn.passages import TrainingText, micro_batches
from fewtok.runtime import array_files, progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import validating
from fewtok.runtime.outputs import atomic_file

KIND, VERSION = "checkpoint", 1

WARM_UP, DECAY = 0.05, 0.6  # shares of the steps
CURVE_POINTS = 8
SECONDS_BETWEEN_CHECKPOINTS = 30.0
MIN_TRAIN_TO_SAVE_RATIO = 50  # of their times, so a large model is saved less often
SECONDS_BETWEEN_READINGS = 0.2  # of the loss, since each waits for the GPU to empty its queue

# Times the matrices' rate, chosen on validation text. Embeddings start at unit size and the head at zero,
# and most rows of both are seldom touched: at one rate for all, a short run mostly measures that.
EMBEDDING_RATE, HEAD_RATE = 100, 8

M = TypeVar("M", bound=LanguageModel)


class Diverged(InputError):
    """The loss is no longer a number."""


@dataclass(frozen=True)
class Run:
    steps: int
    rate: float
    seed: int

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / max(1.0, WARM_UP * self.steps)
        falling = (self.steps - step) / max(1.0, DECAY * self.steps)
        return self.rate * min(1.0, rising, falling)


def seeded(build: Callable[[], M], seed: int, device: torch.device) -> M:
    """Weights are drawn on the CPU, so they are the same on any device. The caller's RNG state is kept."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build().to(device)


def checkpoint_name(model: LanguageModel, text: TrainingText, run: Run, spec: Mapping[str, Any]) -> str:
    """A hash of all that decides the weights, so that no run can resume, or replace, another's file."""
    settings = asdict(model.settings)
    for name in ("seeds", "learning_rates", "test_bytes", "train_bytes", "pass_bytes"):
        del settings[name]
    units = model.units.digest(text.validation.texts())
    facts = [VERSION, spec, settings, asdict(run), units, *text.digests()]
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()
    return f"{digest[:16]}-seed{run.seed}.safetensors"


class ModelTrainer:
    def __init__(self, model: LanguageModel, run: Run) -> None:
        self.model, self.run = model, run
        tables = [module.weight for module in model.modules() if isinstance(module, nn.Embedding)]
        tables.append(model.head.bias)
        undecayed = {model.head.weight, *tables}
        groups = [
            {
                "params": [w for w in model.parameters() if w not in undecayed],
                "weight_decay": 0.1,
                "scale": 1,
            },
            {"params": [model.head.weight], "weight_decay": 0.0, "scale": HEAD_RATE},
            {"params": tables, "weight_decay": 0.0, "scale": EMBEDDING_RATE},
        ]
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.95), eps=1e-10, fused=True)
        self._backward, self._weights = backward_for(model), list(model.parameters())

    def train(self, text: TrainingText, title: str, checkpoint: Path | None = None) -> None:
        if checkpoint and checkpoint.exists():
            self.restore(checkpoint)
            progress.note(f"{title}: resuming after step {self.model.history.step:,} of {self.run.steps:,}")
        history, steps, validation = self.model.history, self.run.steps, text.validation.texts()
        marks = {math.ceil(steps * point / CURVE_POINTS) for point in range(1, CURVE_POINTS + 1)}
        read, due = -math.inf, time.monotonic() + SECONDS_BETWEEN_CHECKPOINTS
        with progress.task(title, steps) as task:
            for batch in text.batches(
                self.model.settings.batch_bytes, self.run.seed, range(history.step, steps), steps
            ):
                loss, now = self.step(batch), time.monotonic()
                is_due = checkpoint and now >= due
                if not (history.step in marks or is_due or now >= read + SECONDS_BETWEEN_READINGS):
                    continue
                bits, read = loss.item() / math.log(2), time.monotonic()
                history.seconds += read - now
                if history.step in marks:
                    bits = float(self.model.bits(validation).sum()) / len(validation.values)
                    history.curve.append([history.bytes, bits])
                if not math.isfinite(bits):
                    raise Diverged(
                        f"{title} diverged at step {history.step:,}. Give an --lr below {self.run.rate:g}."
                    )
                task.update(history.step, f"{bits:.3f} bits per byte, {_pace(history, steps)}")
                if checkpoint and (history.step == steps or is_due):
                    started = time.monotonic()
                    self.save(checkpoint)
                    now = time.monotonic()
                    due = now + max(SECONDS_BETWEEN_CHECKPOINTS, MIN_TRAIN_TO_SAVE_RATIO * (now - started))

    def step(self, batch: Ragged) -> torch.Tensor:
        """Learn from one batch, and give its loss, which is in nats per byte for every model."""
        started, model, size = time.perf_counter(), self.model, len(batch.values)
        total = torch.zeros((), device=model.device)
        for _, texts in micro_batches(batch, model.settings.pass_bytes):
            total += self._backward(texts, 1 / size)
        nn.utils.clip_grad_norm_(self._weights, 1.0)
        for group in self.optimizer.param_groups:
            group["lr"] = group["scale"] * self.run.rate_at(model.history.step)
        self.optimizer.step()
        self.optimizer.zero_grad(set_to_none=model.device.type == "cpu")
        model.history.step += 1
        model.history.bytes += size
        model.history.seconds += time.perf_counter() - started
        return total

    def save(self, path: Path) -> None:
        """A finished run keeps its weights and drops the optimizer's state."""
        tensors = {f"weights/{name}": weight for name, weight in self.model.state_dict().items()}
        if self.model.history.step < self.run.steps:
            for number, state in self.optimizer.state_dict()["state"].items():
                tensors |= {f"{number}/{name}": value for name, value in state.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        header = {"run": asdict(self.run), "history": asdict(self.model.history)}
        with atomic_file(path, overwrite=True) as scratch:
            scratch.write_bytes(array_files.pack(KIND, VERSION, header, arrays))

    def restore(self, path: Path) -> None:
        _, header, arrays = array_files.read(path, KIND, VERSION)
        if header.get("run") != asdict(self.run):
            raise InputError(f"{path} is a checkpoint of another run. Move it away to start afresh.")
        with validating(path, "It may be a checkpoint of another run. Move it away to start afresh."):
            history = History.from_json(header.get("history"))
            if history.step > self.run.steps:
                raise ValueError("'history.step' lies past the end of the run")
            tensors = tensors_like(self._expected(arrays), arrays)
        owners: dict[str, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            owner, _, name = key.partition("/")
            owners.setdefault(owner, {})[name] = tensor[0] if name == "step" else tensor
        self.model.history = history
        self.model.load_state_dict(owners.pop("weights"))
        state = {int(number): values for number, values in owners.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})

    def _expected(self, names: Iterable[str]) -> dict[str, torch.Tensor]:
        """All the weights, and the optimizer's whole state for each of those that has any among `names`."""
        expected = {f"weights/{name}": weight for name, weight in self.model.state_dict().items()}
        owners = {name.partition("/")[0] for name in names}
        weights = (weight for group in self.optimizer.param_groups for weight in group["params"])
        for number, weight in enumerate(weights):
            if str(number) in owners:
                state = {"step": torch.empty(1), "exp_avg": weight, "exp_avg_sq": weight}
                expected |= {f"{number}/{name}": value for name, value in state.items()}
        return expected


def _pace(history: History, steps: int) -> str:
    left = round(history.seconds * (steps - history.step) / history.step)
    speed = f"{history.bytes / history.seconds:,.0f} bytes/s"
    return f"{speed}, {timedelta(seconds=left)} left" if left > 0 else speed
