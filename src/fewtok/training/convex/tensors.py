"""The solver's passes in PyTorch tensors, for a GPU. Importing this module loads PyTorch.

Two rules hold throughout. Every sum of many terms is in int64: a GPU adds in no fixed order, and a float32
prefix sum has no digits left after a million positions. And no value is read by the host, not even the slot
price, so the host queues a whole round without waiting for the device. Between two rounds the whole state is
back on the host.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import FewtokError
from fewtok.runtime.threads import Workers
from fewtok.training.convex.candidates import CandidateMask, among
from fewtok.training.convex.devices import TENSORS_ON_CPU
from fewtok.training.convex.edges import Edges
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.passes import (
    FORCE_UNIT,
    MAX_COUNT,
    MAX_FORCE,
    NO_FLOW,
    OVERSHOOT,
    SHARE_DAMPING,
    SHARE_OVERSHOOT,
)
from fewtok.training.convex.pricing import MIN_PRICE
from fewtok.training.convex.relaxation import UNSETTLED_PASSES, Relaxation
from fewtok.training.convex.suffixes import Suffixes

_UNIT = 1 << 24  # a flow, price or share of 1, in a sum
# Positions and edges in a chunk. A CPU wants one to fit its cache, and a GPU wants few, large operations.
CHUNK_SIZES = {"cpu": 1 << 17, "cuda": 1 << 24}
EDGE_BYTES, POSITION_BYTES = 28, 16  # what a chunk keeps on the device


def upload(array: Array, device: torch.device) -> torch.Tensor:
    """Always a copy, so that on the CPU too a change reaches the array only through `download`."""
    return torch.from_numpy(array).to(device, copy=True)


def download(tensor: torch.Tensor, array: Array) -> None:
    torch.from_numpy(array).copy_(tensor)


def cut(layout: Layout, stripes: Sequence[Edges], size: int) -> list[range]:
    """Runs of blocks with about `size` positions and edges together. A larger block stays whole."""
    load = np.diff(layout.blocks)
    for edges in stripes:
        load[edges.blocks] += np.diff(edges.first)
    firsts = np.flatnonzero(np.diff((np.cumsum(load) - load) // size, prepend=-1))
    return [range(*ends) for ends in pairwise([*firsts.tolist(), len(load)])]


class Chunk:
    """A run of blocks with the edges of all threads in it. Blocks and positions count from its own first."""

    def __init__(
        self,
        layout: Layout,
        blocks: range,
        stripes: Sequence[Edges],
        prices: Array,
        steps: Array,
        device: torch.device,
    ) -> None:
        def repeated(values: Array, times: Array) -> torch.Tensor:
            on_device = upload(values.astype(np.int32), device)
            return on_device.repeat_interleave(upload(times, device), output_size=int(times.sum()))

        def joined(arrays: Sequence[Array]) -> torch.Tensor:
            return torch.cat([upload(array, device) for array in arrays])

        bounds = layout.blocks[blocks.start : blocks.stop + 1]
        self._positions = slice(bounds[0], bounds[-1])
        self._parts = parts = [_within(edges, blocks) for edges in stripes]
        self.counts = upload(layout.block_counts[blocks.start : blocks.stop], device)

        self.position_block = repeated(np.arange(len(blocks)), np.diff(bounds))
        self.prices, self.steps = (upload(array[self._positions], device) for array in (prices, steps))
        self.mean_prices = torch.zeros_like(self.prices)

        order = np.concatenate([part.blocks for part in parts]) - blocks.start
        sizes = np.concatenate([np.diff(part.first) for part in parts])
        length = joined([part.length.view(np.int16) for part in parts])  # PyTorch cannot add uint16
        self.edge_block = repeated(order, sizes)
        self.start = joined([part.start for part in parts]) + repeated(bounds[order] - bounds[0], sizes)
        self.end, self.length = self.start + length, length.float()
        self.slot, self.flow = joined([part.slot for part in parts]), joined([part.flow for part in parts])
        self.wish = torch.zeros_like(self.flow)

    def write_back(self, prices: Array, mean_prices: Array) -> None:
        """Into these arrays, and into the edges that the chunk came from."""
        download(self.prices, prices[self._positions])
        download(self.mean_prices, mean_prices[self._positions])
        sizes = [len(part.flow) for part in self._parts]
        for part, flow, wish in zip(self._parts, self.flow.split(sizes), self.wish.split(sizes), strict=True):
            download(flow, part.flow)
            download(wish, part.wish)


def _within(edges: Edges, blocks: range) -> Edges:
    """Views of one thread's edges in these blocks."""
    low, high = np.searchsorted(edges.blocks, (blocks.start, blocks.stop))
    first = edges.first[low : high + 1]
    return Edges(
        edges.blocks[low:high], first - first[0], *(array[first[0] : first[-1]] for array in edges[2:])
    )


class Slots(NamedTuple):
    """The slots for which all chunks compete. The passes change `shares`, `idle` and `price` in place."""

    shares: Tensor  # float32, with a last zero for the idle slot
    idle: Tensor  # as in `Candidates`
    required: Tensor  # bool, per candidate
    price: Tensor  # float64, one number
    number: int
    lowest_count: float


def run_round(
    chunks: Sequence[Chunk], slots: Slots, balances: Sequence[float], biases: Sequence[float], gain: float
) -> None:
    """Measure the forces on a new working set, then make a pass at each balance."""
    forces = slots.shares.new_zeros((2, len(slots.shares)), dtype=torch.int64)
    scale = slots.price.clamp(min=slots.lowest_count)
    for chunk in chunks:
        _pass(chunk, slots.shares, scale, balances[0], None, forces)
    for done, (balance, bias) in enumerate(zip(balances, biases, strict=True)):
        filled = _move_shares(forces, slots, scale, bias)
        if done >= UNSETTLED_PASSES:
            slots.idle.masked_fill_(slots.shares[:-1] > 0, 0)
        slots.price.mul_(filled.clamp_(0.5, 2).pow_(gain)).clamp_(min=slots.lowest_count / 100)
        scale = slots.price.clamp(min=slots.lowest_count)
        for chunk in chunks:
            _pass(chunk, slots.shares, scale, balance, 2 / (done + 2), forces)


def _move_shares(forces: Tensor, slots: Slots, scale: Tensor, bias: float) -> Tensor:
    """A Newton step of each share. Clears the forces; returns the part of the slots that is filled."""
    shares = slots.shares[:-1]
    pull, slope = (forces[:, :-1].double() / FORCE_UNIT).unbind()
    forces.zero_()
    old = shares.double()
    net = pull - slots.price / scale * (1 + bias * (1 - 2 * old))
    shares.copy_((old + SHARE_OVERSHOOT * net / (slope + SHARE_DAMPING)).clamp_(0, 1))
    taken = _fixed(shares).masked_fill_(slots.required, 0).sum()
    shares.masked_fill_(slots.required, 1)
    return taken.double() / (_UNIT * slots.number)


def _pass(
    chunk: Chunk, shares: Tensor, scale: Tensor, balance: float, averaging: float | None, forces: Tensor
) -> None:
    """Move the flows, then the prices, then add up the forces. Without `averaging`, only the last."""
    weight = (chunk.counts / scale).clamp_(max=MAX_COUNT)
    inertia = weight.clamp(max=1) * balance
    caps = shares.index_select(0, chunk.slot)
    if averaging is not None:
        _move_prices(chunk, _move_flows(chunk, caps), inertia / weight, averaging)
    _renew_wishes(chunk, weight / inertia)

    stiffness = _spread(inertia * FORCE_UNIT, chunk.edge_block).mul_(chunk.length)
    beyond = chunk.wish - caps
    stiffness.masked_fill_(beyond <= 0, 0)
    pulls, slopes = forces.unbind()
    pulls.index_add_(0, chunk.slot, beyond.mul_(stiffness).clamp_(max=MAX_FORCE).long())
    slopes.index_add_(0, chunk.slot, stiffness.long())


def _move_flows(chunk: Chunk, caps: Tensor) -> Tensor:
    """Returns the cover of each position by the extrapolated flows, in fixed point."""
    new = torch.minimum(chunk.wish.clamp(min=0), caps)
    step, faded = new - chunk.flow, chunk.flow.abs().add_(new) <= NO_FLOW
    pushed = _fixed(new.add_(step))
    chunk.flow.add_(step.mul_(OVERSHOOT)).masked_fill_(faded, 0)
    change = pushed.new_zeros(len(chunk.prices) + 1)
    change.index_add_(0, chunk.start, pushed).index_add_(0, chunk.end, pushed, alpha=-1)
    return change[:-1].cumsum(0)


def _move_prices(chunk: Chunk, cover: Tensor, price_step: Tensor, averaging: float) -> None:
    steps = _spread(price_step / _UNIT, chunk.position_block).mul_(chunk.steps)
    new = (_UNIT - cover).float().mul_(steps).add_(chunk.prices).clamp_(MIN_PRICE, 1)
    chunk.mean_prices.add_((new - chunk.mean_prices).mul_(averaging))
    chunk.prices.add_(new.sub_(chunk.prices).mul_(OVERSHOOT))


def _renew_wishes(chunk: Chunk, flow_step: Tensor) -> None:
    sums = chunk.prices.new_zeros(len(chunk.prices) + 1, dtype=torch.int64)
    torch.cumsum(_fixed(chunk.prices), 0, out=sums[1:])
    excess = sums.index_select(0, chunk.end).sub_(sums.index_select(0, chunk.start)).sub_(_UNIT).float()
    chunk.wish = excess.mul_(_spread(flow_step / _UNIT, chunk.edge_block)).div_(chunk.length).add_(chunk.flow)


def _fixed(values: Tensor) -> Tensor:
    return (values * _UNIT).long()


def _spread(per_block: Tensor, blocks: Tensor) -> Tensor:
    return per_block.float().index_select(0, blocks)


class TensorRelaxation(Relaxation):
    """A relaxation whose passes run on a device."""

    def __init__(
        self, suffixes: Suffixes, slots: int, workers: Workers, mask: CandidateMask, device: str
    ) -> None:
        super().__init__(suffixes, slots, workers, mask)
        self._name, self._device = device, torch.device("cpu" if device == TENSORS_ON_CPU else device)

    def _run(self, balances: Array, biases: Array, gain: float) -> None:
        edges = sum(int(stripe.edges.first[-1]) for stripe in self.stripes)
        with self._on_device(edges):
            chunks, slots = self._upload()
            run_round(chunks, slots, balances.tolist(), biases.tolist(), gain)
            for chunk in chunks:
                chunk.write_back(self.prices, self.mean_prices)
            download(slots.shares, self.candidates.shares)
            download(slots.idle, self.candidates.idle)
            self.slot_price = slots.price.item()
        self.edges_swept += (len(balances) + 1) * edges

    def _upload(self) -> tuple[list[Chunk], Slots]:
        layout, device = self.suffixes.layout, self._device
        stripes = [stripe.edges for stripe in self.stripes]
        runs = cut(layout, stripes, CHUNK_SIZES[device.type])
        chunks = [Chunk(layout, blocks, stripes, self.prices, self._steps, device) for blocks in runs]
        shares, idle = upload(self.candidates.shares, device), upload(self.candidates.idle, device)
        required = upload(among(self.candidates.keys, self.mask.required), device)
        slot_price = torch.full((), float(self.slot_price), dtype=torch.float64, device=device)
        return chunks, Slots(shares, idle, required, slot_price, self.slots, self._lowest_count)

    @contextmanager
    def _on_device(self, edges: int) -> Iterator[None]:
        """Hold PyTorch to the solver's threads, and explain a full device."""
        threads = torch.get_num_threads()
        torch.set_num_threads(self._workers.count)
        try:
            with torch.inference_mode():
                yield
        except RuntimeError as error:
            # When not even PyTorch's own start fits, the error is the driver's and has no class of its own.
            if not isinstance(error, torch.cuda.OutOfMemoryError) and "out of memory" not in str(error):
                raise
            positions = self.suffixes.layout.positions
            needed = (EDGE_BYTES * edges + POSITION_BYTES * positions) / 1e9
            raise FewtokError(
                f"--device {self._name} is out of memory: {positions:,} positions and {edges:,} edges take "
                f"{needed:,.1f} GB, and PyTorch about 1 GB more. Free the GPU, name a larger one, "
                "or leave --device out."
            ) from error
        finally:
            torch.set_num_threads(threads)
