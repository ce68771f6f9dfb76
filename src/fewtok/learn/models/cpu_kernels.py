"""Softmax and attention in Numba. On small models they are several times as fast as PyTorch's on one core."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import advance, pointer
from fewtok.runtime.kernels import kernel, subroutine
from fewtok.runtime.simd import WIDTH, exp, floats, highest, load, most, multiply_add, store, total

MAX_THREADS = 3  # the kernels use one, so with more PyTorch catches up
MAX_LENGTH = 512  # of a sequence, since all its pairs are held at once

Pointer = Any


def has_kernels(device: torch.device) -> bool:
    return device.type == "cpu" and torch.get_num_threads() <= MAX_THREADS


def softmax_in_place(logits: Tensor, bias: Tensor) -> None:
    """Of each row plus `bias`, whose length is a multiple of `WIDTH`."""
    assert logits.is_contiguous() and len(bias) % WIDTH == 0
    _softmax_rows(logits.numpy(), bias.float().numpy())


class FlatAttention(torch.autograd.Function):
    """From [positions, 3, heads, head size] to [positions, width]. The size is a multiple of `WIDTH`."""

    @staticmethod
    def forward(ctx: Any, projected: Tensor, offsets: Array, causal: bool) -> Tensor:
        assert len(projected) == offsets[-1] and projected.shape[-1] % WIDTH == 0
        ctx.save_for_backward(projected := projected.float().contiguous())
        ctx.layout = offsets, causal
        attended = projected.new_empty(len(projected), projected[0, 0].numel())
        _attend(projected.detach().numpy(), offsets, causal, *_scratch(projected, offsets), attended.numpy())
        return attended

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, by_attended: Tensor) -> tuple[Tensor, None, None]:
        (projected,), (offsets, causal) = ctx.saved_tensors, ctx.layout
        scratch, by_projected = _scratch(projected, offsets), torch.empty_like(projected)
        gradients = by_attended.contiguous().numpy(), by_projected.numpy()
        _attend_backward(projected.detach().numpy(), offsets, causal, *scratch, *gradients)
        return by_projected, None, None


def _scratch(projected: Tensor, offsets: Array) -> tuple[Array, Array]:
    """Room for two transposed matrices, and for two squares."""
    longest = int(np.diff(offsets).max()) + WIDTH
    return np.empty((2, projected.shape[-1] * longest), np.float32), np.empty((2, longest**2), np.float32)


@subroutine
def _padded(length: int) -> int:
    return (length + WIDTH - 1) // WIDTH * WIDTH


@subroutine
def _softmax(row: Pointer, columns: int, scale: float) -> None:
    peaks, sums = load(row, 0), floats(0)
    for at in range(WIDTH, columns, WIDTH):
        peaks = most(peaks, load(row, at))
    shift = floats(-scale * highest(peaks))
    for at in range(0, columns, WIDTH):
        powers = exp(multiply_add(load(row, at), scale, shift))
        store(row, at, powers)
        sums = sums + powers
    share = floats(1 / total(sums))
    for at in range(0, columns, WIDTH):
        store(row, at, load(row, at) * share)


@kernel
def _softmax_rows(logits: Array, bias: Array) -> None:
    for number in range(len(logits)):
        row = advance(pointer(logits), number * len(bias))
        for at in range(0, len(bias), WIDTH):
            store(row, at, load(row, at) + load(pointer(bias), at))
        _softmax(row, len(bias), 1.0)


@subroutine
def _four_rows(out: Any, left: Any, right: Any, rows: int, inner: int, columns: int) -> None:
    """`out[:rows, :columns] = left[:4, :inner] @ right[:inner, :columns]`, for at most four rows.

    A matrix is a pointer and the step between rows; `left` also has the step between columns.
    """
    (target, out_step), (factors, down, across), (source, step) = out, left, right
    for column in range(0, columns, WIDTH):
        first = second = third = fourth = floats(0)
        for k in range(inner):
            values, factor = load(source, k * step + column), advance(factors, k * across)
            first = multiply_add(values, factor[0], first)
            second = multiply_add(values, factor[down], second)
            third = multiply_add(values, factor[2 * down], third)
            fourth = multiply_add(values, factor[3 * down], fourth)
        store(target, column, first)
        if rows > 1:
            store(target, out_step + column, second)
        if rows > 2:
            store(target, 2 * out_step + column, third)
        if rows > 3:
            store(target, 3 * out_step + column, fourth)


@subroutine
def _transpose(tile: Pointer, matrix: Any, length: int, size: int) -> None:
    (source, step), side = matrix, _padded(length)
    for column in range(size):
        store(tile, (column + 1) * side - WIDTH, floats(0))
        for row in range(length):
            tile[column * side + row] = source[row * step + column]


@subroutine
def _pairs(square: Pointer, left: Any, right: Any, tiles: Array, shape: Any) -> None:
    """`square = left @ right.T`, with padded rows. If causal, only the lower triangle is sure to be there."""
    length, size, causal = shape
    side, lefts, rights = _padded(length), pointer(tiles), advance(pointer(tiles), tiles.shape[1])
    _transpose(lefts, left, length, size)
    _transpose(rights, right, length, size)
    for row in range(0, length, 4):
        out, columns = (advance(square, row * side), side), _padded(row + 1 if causal else length)
        _four_rows(out, (advance(lefts, row), 1, side), (rights, side), 4, size, columns)


@subroutine
def _mix(out: Any, square: Pointer, right: Any, shape: Any, transposed: np.bool_) -> None:
    """`out = square @ right`, or `square.T @ right`."""
    (target, out_step), (source, step), (length, size, causal) = out, right, shape
    side = _padded(length)
    down, across = (1, side) if transposed else (side, 1)
    for row in range(0, length, 4):
        low = row if causal and transposed else 0
        high = min(row + 4, length) if causal and not transposed else length
        rows, left = (advance(target, row * out_step), out_step), advance(square, row * down + low * across)
        values = advance(source, low * step), step
        _four_rows(rows, (left, down, across), values, length - row, high - low, size)


@subroutine
def _weigh(weights: Pointer, query: Any, key: Any, tiles: Array, shape: Any) -> None:
    length, size, causal = shape
    _pairs(weights, query, key, tiles, shape)
    for number in range(length):
        row, reach = advance(weights, number * _padded(length)), number + 1 if causal else length
        for column in range(reach, _padded(reach)):
            row[column] = -math.inf
        _softmax(row, _padded(reach), 1 / math.sqrt(size))


@subroutine
def _parts(projected: Array, start: int, head: int) -> tuple[Any, Any, Any]:
    """One head's queries, keys and values, from a position on."""
    width = projected.shape[2] * projected.shape[3]
    first, step = advance(pointer(projected), 3 * width * start + head * projected.shape[3]), 3 * width
    return (first, step), (advance(first, width), step), (advance(first, 2 * width), step)


@kernel
def _attend(projected: Array, offsets: Array, causal: bool, tiles: Array, squares: Array, out: Array) -> None:
    (_, _, heads, size), weights = projected.shape, pointer(squares)
    for sequence in range(len(offsets) - 1):
        start = offsets[sequence]
        shape = offsets[sequence + 1] - start, size, causal
        for head in range(heads if shape[0] else 0):
            query, key, value = _parts(projected, start, head)
            _weigh(weights, query, key, tiles, shape)
            attended = advance(pointer(out), (start * heads + head) * size), heads * size
            _mix(attended, weights, value, shape, np.bool_(False))


@kernel
def _attend_backward(
    projected: Array, offsets: Array, causal: bool, tiles: Array, squares: Array, by_out: Array, out: Array
) -> None:
    _, _, heads, size = projected.shape
    weights, by_scores = pointer(squares), advance(pointer(squares), squares.shape[1])
    plain, transposed = np.bool_(False), np.bool_(True)  # a literal would compile `_mix` once for each
    for sequence in range(len(offsets) - 1):
        start, length = offsets[sequence], offsets[sequence + 1] - offsets[sequence]
        shape = length, size, causal
        for head in range(heads if length else 0):
            query, key, value = _parts(projected, start, head)
            by_query, by_key, by_value = _parts(out, start, head)
            by_attended = advance(pointer(by_out), (start * heads + head) * size), heads * size
            _weigh(weights, query, key, tiles, shape)
            _pairs(by_scores, by_attended, value, tiles, shape)
            for row in range(length):
                first, sums = row * _padded(length), floats(0)
                end = first + (row + 1 if causal else length)
                for at in range(first, end, WIDTH):
                    sums = multiply_add(load(weights, at), load(by_scores, at), sums)
                mean, scale = floats(total(sums)), floats(1 / math.sqrt(size))
                for at in range(first, end, WIDTH):
                    store(by_scores, at, (load(by_scores, at) - mean) * load(weights, at) * scale)
            _mix(by_value, weights, by_attended, shape, transposed)
            _mix(by_query, by_scores, key, shape, plain)
            _mix(by_key, by_scores, query, shape, transposed)
