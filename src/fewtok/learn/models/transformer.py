"""The transformer that every model is made of: pre-norm, rotary positions, no dropout."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu, layer_norm

from fewtok.learn.device import compiled
from fewtok.learn.models.attention import Attention
from fewtok.runtime.arrays import Array

ROTARY_BASE = 10_000


def normalise(x: Tensor) -> Tensor:
    return layer_norm(x, x.shape[-1:])


def linear(inputs: int, outputs: int, *, zero: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(layer.weight, std=0 if zero else inputs**-0.5)
    return layer


class _Block(nn.Module):
    def __init__(self, width: int, zero_output: bool) -> None:
        super().__init__()
        self.project, self.mix = linear(width, 3 * width), linear(width, width, zero=zero_output)
        self.widen, self.narrow = linear(width, 4 * width), linear(4 * width, width, zero=True)

    def before_attention(self, x: Tensor, rotary: Tensor) -> Tensor:
        """Queries, keys and values, as [positions, 3, heads, head size]."""
        projected = self.project(normalise(x))
        pairs = projected.float().view(x.shape[0], 3, -1, *rotary.shape[-2:])
        return _rotate(pairs, rotary).flatten(3).to(projected.dtype)

    def after_attention(self, x: Tensor, attended: Tensor) -> Tensor:
        x = x + self.mix(attended)
        return x + self.narrow(gelu(self.widen(normalise(x))))


def _rotate(pairs: Tensor, rotary: Tensor) -> Tensor:
    """The product of complex numbers, each held as a last dimension of 2."""
    if torch.compiler.is_compiling():  # the compiler fuses no complex operation
        signs = 2 * torch.arange(2, device=pairs.device) - 1
        return pairs * rotary[..., :1] + pairs.flip(-1) * (rotary[..., 1:] * signs)
    return torch.view_as_real(torch.view_as_complex(pairs) * torch.view_as_complex(rotary))


class Transformer(nn.Module):
    """Starts as the identity, unless `pooling` asks that attention carry something from the first step."""

    compiles = False  # its training passes; scoring and generating are too short to repay that

    def __init__(self, depth: int, width: int, head_size: int, *, pooling: bool = False) -> None:
        super().__init__()
        self.width, self.head_size = width, head_size
        self.blocks = nn.ModuleList(_Block(width, zero_output=not pooling) for _ in range(depth))

    def forward(self, x: Tensor, attention: Attention, wanted: Tensor | None = None) -> Tensor:
        """[positions, width] in and out. Of the last layer, only the `wanted` positions are computed."""
        before, after = _Block.before_attention, _Block.after_attention
        if self.compiles and torch.is_grad_enabled():
            before, after = compiled(before), compiled(after)
        rotary = self._rotary(attention.positions)
        for layer, block in enumerate(self.blocks):
            assert isinstance(block, _Block)
            attended = attention.attend(layer, before(block, x=x, rotary=rotary))
            if wanted is not None and layer == len(self.blocks) - 1:
                x, attended = x.index_select(0, wanted), attended.index_select(0, wanted)
            x = after(block, x=x, attended=attended)
        return normalise(x)

    def flops(self, lengths: Array, wanted: int | None = None) -> float:
        """Training FLOPs: 6 per weight and position, and 12 per unit of width and pair of positions."""
        depth, positions = len(self.blocks), float(lengths.sum())
        skipped = 0 if wanted is None else positions - wanted
        matrices = 6 * self.width**2 * (12 * depth * positions - 9 * skipped)
        return matrices + 12 * depth * self.width * float((lengths.astype(float) ** 2).sum())

    def _rotary(self, positions: Tensor) -> Tensor:
        """[positions, 3, 1, head size / 2, 2]: one product rotates queries and keys, but not values."""
        steps = torch.arange(0, self.head_size, 2, device=positions.device)
        angles = positions[:, None] * ROTARY_BASE ** -(steps / self.head_size)
        angles = torch.stack([angles, angles, torch.zeros_like(angles)], 1)[:, :, None]
        return torch.stack([angles.cos(), angles.sin()], -1)
