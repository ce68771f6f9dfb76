"""A text's ids in a row: shuffled windows of them, and what follows the same context elsewhere."""

import functools
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fewtok.runtime.arrays import Array, Ragged

NONE = -1


@dataclass(frozen=True)
class TokenStream:
    """Documents' ids in a row, each after the `start` id."""

    ids: Tensor
    start: int

    @classmethod
    def of(cls, documents: Ragged, start: int) -> "TokenStream":
        ids = np.insert(documents.values.astype(np.int64), documents.offsets[:-1], start)
        return cls(torch.from_numpy(ids), start)

    def windows(self, first: int, count: int, length: int, seed: int) -> Tensor:
        """The places of some of an endless series of shuffled windows, as [count, length]."""
        total = -(-len(self.ids) // length)
        starts = [_shuffle(total, length, seed, n // total)[n % total] for n in range(first, first + count)]
        return (torch.tensor(starts)[:, None] + torch.arange(length)) % len(self.ids)

    def inputs(self, windows: Tensor) -> Tensor:
        """What predicts the ids of each window: `start`, and then all but its last."""
        return functional.pad(self.ids[windows[:, :-1]], (1, 0), value=self.start)

    def alternatives(self, places: Tensor, count: int) -> Tensor:
        """For each place, the ids at `count` others whose contexts are the nearest in sorted order.

        They are a sample from a 4-gram model that backs off. `NONE` stands where even the last id differs.
        """
        order, ranks = self._by_context
        steps = torch.arange(1, count // 2 + 1)
        others = order[(ranks[places, None] + torch.cat([-steps, steps])) % len(order)]
        is_alike = (self.ids[others - 1] == self.ids[places - 1, None]) & (others != places[:, None])
        return torch.where(is_alike, self.ids[others], NONE)

    @functools.cached_property
    def _by_context(self) -> tuple[Tensor, Tensor]:
        """The places in the order of the three ids before them, the last first; and each place's rank."""
        size = int(self.ids.max()) + 1
        order = ((self.ids.roll(1) * size + self.ids.roll(2)) * size + self.ids.roll(3)).argsort(stable=True)
        return order, torch.empty_like(order).scatter_(0, order, torch.arange(len(order)))


@functools.lru_cache(4)
def _shuffle(windows: int, length: int, seed: int, epoch: int) -> Array:
    random = np.random.default_rng([seed, epoch])
    return length * random.permutation(windows) + random.integers(length)
