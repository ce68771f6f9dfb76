"""One forward and backward pass. On a GPU it is compiled, and a small model's is replayed as a CUDA graph."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewtok.learn.device import has_bfloat16, mixed_precision
from fewtok.learn.models.attention import VarlenAttention, has_flash_attention, indices, positions_in
from fewtok.learn.models.head import IGNORED, Head
from fewtok.learn.models.model import LanguageModel, TokenModel
from fewtok.learn.models.transformer import Transformer
from fewtok.runtime.arrays import Array, Ragged, offsets_of

# Layers times width times bytes in a pass. Past this the GPU is slower than the host that queues its
# kernels, so a graph would gain nothing for the second copy of the activations that it holds.
MAX_GRAPHED_SIZE = 1 << 29
PADDING_STEPS = 16  # sizes between one power of two and the next, so about 2% of the positions are padding

Backward = Callable[[Ragged, float], Tensor]  # adds the gradients of a weight times the loss, and gives that


def backward_for(model: LanguageModel) -> Backward:
    settings = model.settings
    for module in model.modules():
        if isinstance(module, Transformer | Head):
            module.compiles = has_bfloat16(model.device)
    size = settings.depth * settings.width * min(settings.pass_bytes, settings.batch_bytes)
    is_graphed = has_flash_attention(settings.head_size, model.device) and size <= MAX_GRAPHED_SIZE
    if is_graphed and isinstance(model, TokenModel):
        return GraphedBackward(model)

    def backward(texts: Ragged, weight: float) -> Tensor:
        with mixed_precision(model.device):
            features, targets, _ = model(texts)
            loss = model.head.loss(features, targets) * weight
        loss.backward()
        return loss.detach()

    return backward


class Shape(NamedTuple):
    """A batch's sizes, rounded up so that a run captures only a few graphs."""

    positions: int
    sequences: int
    longest: int


def padded_batch(model: TokenModel, ids: Ragged) -> tuple[Shape, Array]:
    """The inputs, targets, positions and offsets, end to end. Padding is one sequence and some empty ones."""
    real = len(ids.values)
    step = max(64, _power_of_two(real) // (2 * PADDING_STEPS))
    spare = -real % step if real else step
    lengths = np.append(ids.lengths, spare)
    shape = Shape(real + spare, _power_of_two(len(lengths)), _power_of_two(max(step, lengths.max())))
    lengths = np.pad(lengths, (0, shape.sequences - len(lengths)))
    inputs = model.shifted(ids), np.zeros(spare, np.int64)
    targets = ids.values, np.full(spare, IGNORED)
    return shape, np.concatenate([*inputs, *targets, positions_in(lengths), offsets_of(lengths)])


def padded_loss(model: TokenModel, shape: Shape, batch: Tensor) -> Tensor:
    inputs, targets, positions, offsets = batch.split([*[shape.positions] * 3, shape.sequences + 1])
    attention = VarlenAttention(positions, offsets.int(), shape.longest)
    return model.head.loss(model.core(model.embed(inputs), attention), targets)


def _power_of_two(least: int) -> int:
    return 1 << max(0, int(least) - 1).bit_length()


class GraphedBackward:
    """A shape runs as usual the first time, which compiles what it needs, and is captured the second.

    A graph holds the addresses of the gradients, so they must be zeroed in place and never dropped.
    """

    def __init__(self, model: TokenModel) -> None:
        self._model, self._stream = model, torch.cuda.Stream(model.device)
        self._weight, self._loss = (torch.zeros((), device=model.device) for _ in range(2))
        self._batches: dict[Shape, Tensor] = {}
        self._graphs: dict[Shape, torch.cuda.CUDAGraph] = {}
        self._pool = torch.cuda.graph_pool_handle()  # shared, since no graph leaves anything in it
        for weight in model.parameters():
            weight.grad = torch.zeros_like(weight)

    def __call__(self, texts: Ragged, weight: float) -> Tensor:
        shape, values = padded_batch(self._model, self._model.units.encode(texts))
        batch = indices(values, self._model.device)
        self._weight.fill_(weight)
        with torch.cuda.device(self._model.device):
            if shape in self._batches:
                self._batches[shape].copy_(batch)
                self._graph(shape).replay()
            else:
                self._batches[shape] = batch
                self._warm_up(shape)
        return self._loss.clone()

    def _warm_up(self, shape: Shape) -> None:
        """Run once on the stream that will capture the graph, as PyTorch asks."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._run(shape)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _graph(self, shape: Shape) -> torch.cuda.CUDAGraph:
        if shape not in self._graphs:
            self._graphs[shape] = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graphs[shape], self._pool, self._stream):
                self._run(shape)
        return self._graphs[shape]

    def _run(self, shape: Shape) -> None:
        with mixed_precision(self._model.device):
            loss = padded_loss(self._model, shape, self._batches[shape]) * self._weight
        loss.backward()
        self._loss.copy_(loss.detach())
