"""Ops that stack, repeat and shift elements, or take a part of each matrix."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.creation import diagonal_numbers
from graphmill.ops.core.indexing import gather
from graphmill.ops.core.rows import OFF_AXES, OFF_AXIS, X, from_rank, off_axis
from graphmill.ops.core.shapes import Size, at_least, concat, distinct_axes
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core
from graphmill.ops.schema import OutputCount

type BlockOrder = Literal["blocks_first", "channels_first"]


@core.op(moves=("inputs",), keeps_rows=off_axis("inputs", added=1))
def stack(*inputs: Tensor, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    for each in inputs:
        expect(each.shape == inputs[0].shape, "the shape of the first input", list(each.shape), each)
    return concat(*(each.unsqueeze(valid_axis(axis, each.ndim + 1)) for each in inputs), axis=axis)


@core.op(moves=("x",), keeps_rows=OFF_AXIS)
def unstack(x: Tensor, *, axis: int = 0, count: OutputCount) -> tuple[Tensor, ...]:
    """One output per index of `axis`, without that axis."""
    axis = valid_axis(axis, x.ndim)
    expect(not count or x.shape[axis] == count, f"size {count} on axis {axis}, one per output", x.shape, x)
    return x.unbind(axis)


@core.op(moves=("x",), keeps_rows=OFF_AXIS)
def repeat(x: Tensor, times: Tensor | Size, *, axis: int = 0) -> Tensor:
    """Repeat each slice along `axis` in place. A tensor gives a count for each slice."""
    axis = valid_axis(axis, x.ndim)
    if not isinstance(times, Tensor):
        before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
        return x.unsqueeze(axis + 1).expand(*before, size, times, *after).reshape(*before, size * times, *after)
    fits = not times.is_floating_point() and times.shape in ((), (x.shape[axis],))
    expect(fits, "one integer, or one for each slice", (times.dtype, list(times.shape)), times)
    counts = expect_values(times, (times.long() >= 0) & (times.long() < 2**31), lambda: "a count from 0 to 2**31 - 1")
    return gather(x, torch.repeat_interleave(counts.long().expand(x.shape[axis])), axis=axis)


@core.op(moves=("x",), keeps_rows=OFF_AXES)
def roll(x: Tensor, shifts: list[int], *, axes: list[int]) -> Tensor:
    """Shift along each of `axes`. What leaves at one end enters at the other."""
    expect(len(shifts) == len(axes), f"{len(axes)} shifts, one per axis", shifts)
    for axis, shift in zip(distinct_axes(axes, x.ndim), shifts, strict=True):
        size = x.shape[axis]
        x = x.index_select(axis, (torch.arange(size, device=x.device) - shift) % at_least(size, 1))
    return x


@core.op(moves=("x",), keeps_rows=OFF_AXIS)
def sliding_windows(x: Tensor, *, size: Count, step: Count = 1, axis: int = -1) -> Tensor:
    """One index of `axis` per whole window, with the window's elements on a new last axis."""
    axis = valid_axis(axis, x.ndim)
    if x.shape[axis] < size:
        return x.new_zeros(*x.shape[:axis], 0, *x.shape[axis + 1 :], size)
    return x.unfold(axis, size, step)


@core.op(moves=("x",), keeps_rows=from_rank(3, "x"))
def triangle(x: Tensor, offset: Tensor | int = 0, *, upper: bool = False) -> Tensor:
    """Keep each matrix up to the diagonal `offset` above the main one, or with `upper` from it on. Zero the rest."""
    expect(x.ndim >= 2, "a matrix, or a batch of them", x.shape, x)
    if isinstance(offset, Tensor):
        expect(offset.numel() == 1, "one value for the diagonal", "another count", offset)
        offset = offset.reshape(())
    diagonals = diagonal_numbers(x.shape[-2], x.shape[-1], x.device)
    return torch.where(diagonals >= offset if upper else diagonals <= offset, x, x.new_zeros(()))


@core.op(moves=("x",), keeps_rows=from_rank(3, "x"))
def diagonal(x: Tensor, *, offset: int = 0) -> Tensor:
    """Of each matrix in the last two axes, the diagonal that lies `offset` above the main one."""
    expect(x.ndim >= 2, "a matrix, or a batch of them", x.shape, x)
    return x.diagonal(offset, -2, -1)


@core.op(moves=("x",), keeps_rows=from_rank(2, "x"))
def diagonal_matrix(x: Tensor, *, offset: int = 0) -> Tensor:
    """For each vector in the last axis, the square matrix that has it `offset` above the main diagonal."""
    expect(x.ndim >= 1, "a vector, or a batch of them", x.shape, x)
    return bitcast(movable(x).diag_embed(offset), dtype=x.dtype)


@core.op(moves=("x",), keeps_rows=X)
def depth_to_space(x: Tensor, *, size: Count, order: BlockOrder = "channels_first") -> Tensor:
    """Spread runs of channels over square blocks of pixels. `order` says which varies slowest among the channels."""
    fits = x.ndim == 4 and x.shape[1] % size**2 == 0
    expect(fits, f"images whose channels are a multiple of {size**2}", x.shape, x)
    batch, channels, height, width = x.shape
    depth = channels // size**2
    if order == "blocks_first":
        blocks = x.reshape(batch, size, size, depth, height, width).permute(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.reshape(batch, depth, size, size, height, width).permute(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, depth, height * size, width * size)


@core.op(moves=("x",), keeps_rows=X)
def space_to_depth(x: Tensor, *, size: Count, order: BlockOrder = "channels_first") -> Tensor:
    """Fold square blocks of pixels into channels. `order` says which varies slowest among the channels."""
    fits = x.ndim == 4 and all(each % size == 0 for each in x.shape[2:])
    expect(fits, f"images whose height and width are multiples of {size}", x.shape, x)
    batch, depth, height, width = x.shape
    rows, columns = height // size, width // size
    blocks = x.reshape(batch, depth, rows, size, columns, size)
    axes = (0, 3, 5, 1, 2, 4) if order == "blocks_first" else (0, 1, 3, 5, 2, 4)
    return blocks.permute(axes).reshape(batch, depth * size**2, rows, columns)
