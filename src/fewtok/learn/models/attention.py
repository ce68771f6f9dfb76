"""Attention over packed sequences, which lie end to end in one flat tensor; and the KV cache.

Only attention sees padding. Every other matrix product runs over real positions alone.
"""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.attention.varlen import varlen_attn
from torch.nn.functional import scaled_dot_product_attention

from fewtok.learn.device import has_bfloat16
from fewtok.learn.models.cpu_kernels import MAX_LENGTH, FlatAttention, has_kernels
from fewtok.runtime.arrays import Array, offsets_of
from fewtok.runtime.kernels import kernel
from fewtok.runtime.simd import WIDTH


def indices(values: Array, device: torch.device) -> Tensor:
    """An int64 tensor on the device. It is copied from pinned memory, so the host need not wait."""
    tensor = torch.from_numpy(values.astype(np.int64))
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


def positions_in(lengths: Array) -> Array:
    """0, 1, 2, ... starting afresh in each sequence."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)


class Attention(Protocol):
    """An attention pattern over the positions of a flat tensor."""

    @property
    def positions(self) -> Tensor:
        """Each position's index in its sequence."""

    def attend(self, layer: int, projected: Tensor) -> Tensor:
        """From [positions, 3, heads, head size] to [positions, width]."""


def causal_attention(lengths: Array, head_size: int, device: torch.device) -> Attention:
    if _suits_kernels(lengths, head_size, device):
        return KernelAttention.of(lengths, causal=True)
    if not (has_flash_attention(head_size, device) and torch.is_autocast_enabled(device.type)):
        return PaddedAttention(lengths, device)
    positions, offsets = indices(positions_in(lengths), device), indices(offsets_of(lengths), device)
    return VarlenAttention(positions, offsets.int(), int(lengths.max()))


def word_attention(lengths: Array, head_size: int, device: torch.device, *, causal: bool) -> Attention:
    """For very many, very short sequences."""
    if _suits_kernels(lengths, head_size, device):
        return KernelAttention.of(lengths, causal=causal)
    return PackedAttention(lengths, device, causal=causal)


def _suits_kernels(lengths: Array, head_size: int, device: torch.device) -> bool:
    return has_kernels(device) and head_size % WIDTH == 0 and lengths.max() <= MAX_LENGTH


def has_flash_attention(head_size: int, device: torch.device) -> bool:
    return has_bfloat16(device) and head_size % 8 == 0 and head_size <= 256


class VarlenAttention(NamedTuple):
    """Causal FlashAttention, which takes the flat tensor as it is."""

    positions: Tensor
    offsets: Tensor  # int32
    longest: int  # or more

    def attend(self, layer: int, projected: Tensor) -> Tensor:
        query, key, value = projected.unbind(1)
        sizes = self.offsets, self.offsets, self.longest, self.longest
        attended = varlen_attn(query, key, value, *sizes, window_size=(-1, 0))
        assert isinstance(attended, Tensor)
        return attended.flatten(1)


class KernelAttention(NamedTuple):
    """Our own kernels, which take the flat tensor as it is too."""

    positions: Tensor
    offsets: Array
    causal: bool

    @classmethod
    def of(cls, lengths: Array, *, causal: bool) -> "KernelAttention":
        return cls(torch.from_numpy(positions_in(lengths)), offsets_of(lengths), causal)

    def attend(self, layer: int, projected: Tensor) -> Tensor:
        attended: Tensor = FlatAttention.apply(projected, self.offsets, self.causal)
        return attended.to(projected.dtype)


class PaddedAttention:
    """Causal attention with a row for each sequence. Padding comes last, so it needs no mask."""

    def __init__(self, lengths: Array, device: torch.device) -> None:
        self.shape = len(lengths), int(lengths.max())
        self._place(lengths, np.arange(len(lengths)) * self.shape[1], device)

    def _place(self, lengths: Array, starts: Array, device: torch.device) -> None:
        positions = positions_in(lengths)
        self.positions = indices(positions, device)
        self._cells = indices(np.repeat(starts, lengths) + positions, device)

    def pad(self, flat: Tensor, fill: float = 0) -> Tensor:
        """From [positions, ...] to [rows, longest, ...]."""
        cells = self.shape[0] * self.shape[1]
        if len(flat) < cells:
            flat = flat.new_full((cells, *flat.shape[1:]), fill).index_copy_(0, self._cells, flat)
        return flat.unflatten(0, self.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if len(flat) == len(self._cells) else flat.index_select(0, self._cells)

    def attend(self, layer: int, projected: Tensor) -> Tensor:
        query, key, value = (part.transpose(1, 2) for part in self.pad(projected).unbind(2))
        return self.unpad(self._attend(layer, query, key, value).transpose(1, 2).flatten(2))

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return scaled_dot_product_attention(query, key, value, is_causal=True)


class PackedAttention(PaddedAttention):
    """Short sequences, several to a row, with a mask that keeps them apart."""

    def __init__(self, lengths: Array, device: torch.device, *, causal: bool) -> None:
        # Shorter rows are too many small products, and longer ones are mostly masked.
        width = -(-max(32, int(lengths.max())) // 16) * 16
        starts = np.empty(len(lengths), np.int64)
        _fill_rows(lengths, width, starts)
        self.shape = int(starts[-1]) // width + 1, width
        self._place(lengths, starts, device)
        owners = self.pad(indices(np.repeat(np.arange(len(lengths)), lengths), device), fill=-1)
        together = owners[:, None, :, None] == owners[:, None, None, :]
        self._mask = together.tril() if causal else together

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return scaled_dot_product_attention(query, key, value, self._mask)


class KVCache(PaddedAttention):
    """The keys and values of sequences that grow, for generating."""

    def __init__(self, count: int, device: torch.device) -> None:
        self._device = device
        self._lengths = np.zeros(count, np.int64)
        self._real = torch.zeros(count, 0, dtype=torch.bool, device=device)
        self._layers: dict[int, tuple[Tensor, Tensor]] = {}

    def grow(self, lengths: Array | int) -> "KVCache":
        """Prepare for a pass that adds so many positions to each sequence."""
        added = np.broadcast_to(lengths, self._lengths.shape)
        super().__init__(added, self._device)
        self.positions += indices(np.repeat(self._lengths, added), self._device)
        self._lengths += added
        known = self._real.shape[1]
        real = self.pad(self._real.new_ones(len(self.positions)))
        self._real = torch.cat([self._real, real], 1)
        self._mask = self._real[:, None, None, :].expand(-1, 1, self.shape[1], -1).tril(known)
        return self

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if layer in self._layers:
            keys, values = self._layers[layer]
            key, value = torch.cat([keys, key], 2), torch.cat([values, value], 2)
        self._layers[layer] = key, value
        return scaled_dot_product_attention(query, key, value, self._mask)


@kernel
def _fill_rows(lengths: Array, width: int, starts: Array) -> None:
    cell = 0
    for number in range(len(lengths)):
        room = width - cell % width
        if lengths[number] > room:
            cell += room
        starts[number] = cell
        cell += lengths[number]
