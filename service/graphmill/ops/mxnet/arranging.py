"""Ops that reorder or repeat the elements of one tensor."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import layout
from graphmill.ops.core import shapes as core
from graphmill.ops.mxnet.declaring import Positive, Size, op, variant


@op("transpose", moves=("data",))
def transpose(data: Tensor, *, axes: list[int] | None = None) -> Tensor:
    """Puts the axes in this order; by default, reverses them."""
    return core.transpose(data, perm=axes or None)


op("_np_transpose")(variant(transpose, inputs="a"))


@op("SwapAxis swapaxes _npi_swapaxes", moves=("data",))
def swap_axes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    return data.transpose(valid_axis(dim1, data.ndim), valid_axis(dim2, data.ndim))


@op("_np_moveaxis")
def move_axes(a: Tensor, *, source: list[int], destination: list[int]) -> Tensor:
    return a.movedim(source, destination)


@op("reverse flip", moves=("data",))
def reverse(data: Tensor, *, axis: list[int]) -> Tensor:
    return core.flip(data, axes=axis)


@op("_npi_flip")
def flip(data: Tensor, *, axis: list[int] | None) -> Tensor:
    """Reverses the order along `axis`, or along every axis."""
    return core.flip(data, axes=list(range(data.ndim)) if axis is None else axis)


@op("_npi_rot90")
def rot90(data: Tensor, *, k: int = 1, axes: list[int] | None = None) -> Tensor:
    return data.rot90(k % 4, core.distinct_axes(axes or [0, 1], data.ndim))


@op("_np_roll")
def roll(data: Tensor, *, shift: list[int], axis: list[int] | None = None) -> Tensor:
    if axis is None:
        return data.roll(shift)
    return data.roll(shift * len(axis) if len(shift) == 1 else shift, core.distinct_axes(axis, data.ndim))


@op("tile _npi_tile", moves=("data",))
def tile(data: Tensor, *, reps: list[Size]) -> Tensor:
    return data.repeat([1] * (data.ndim - len(reps)) + reps)


@op("repeat _np_repeat", moves=("data",))
def repeat(data: Tensor, *, repeats: Size, axis: int | None = None) -> Tensor:
    """Repeats each element along `axis`, or in a vector of them all."""
    if axis is None or repeats == 0:
        return data.flatten().repeat_interleave(repeats, 0)
    return data.repeat_interleave(repeats, valid_axis(axis, data.ndim))


@op("broadcast_to", moves=("data",))
def broadcast_to(data: Tensor, *, shape: list[Size]) -> Tensor:
    """A 0 in `shape` keeps that size."""
    expect(len(shape) == data.ndim, f"a tensor of rank {len(shape)}", list(data.shape), data)
    return data.expand([size or -1 for size in shape])


@op("_npi_broadcast_to")
def numpy_broadcast_to(array: Tensor, *, shape: list[int] | None = None) -> Tensor:
    """A -2 in `shape` keeps that size."""
    return array.expand([-1 if size == -2 else size for size in shape or ()])


@op("broadcast_axis broadcast_axes", moves=("data",))
def broadcast_axis(data: Tensor, *, axis: list[int] | None = None, size: list[Size] | None = None) -> Tensor:
    """Stretches each of `axis` from 1 to its `size`."""
    axes, sizes = core.distinct_axes(axis or (), data.ndim), size or []
    expect(len(axes) == len(sizes), "one size per axis", sizes)
    wanted = dict(zip(axes, sizes, strict=True))
    return data.expand([wanted.get(each, -1) for each in range(data.ndim)])


@op("broadcast_like")
def broadcast_like(
    lhs: Tensor, rhs: Tensor, *, lhs_axes: list[int] | None = None, rhs_axes: list[int] | None = None
) -> Tensor:
    """Stretches `lhs` to the shape of `rhs`, or only `lhs_axes` to the sizes of `rhs_axes`."""
    if lhs_axes is None or rhs_axes is None:
        expect(lhs.ndim == rhs.ndim, f"a tensor of rank {rhs.ndim}", list(lhs.shape), lhs)
        return lhs.expand(rhs.shape)
    return broadcast_axis(lhs, axis=lhs_axes, size=[rhs.shape[valid_axis(axis, rhs.ndim)] for axis in rhs_axes])


@op("depth_to_space")
def depth_to_space(data: Tensor, *, block_size: Positive) -> Tensor:
    return layout.depth_to_space(data, size=block_size, order="blocks_first")


@op("space_to_depth")
def space_to_depth(data: Tensor, *, block_size: Positive) -> Tensor:
    return layout.space_to_depth(data, size=block_size, order="blocks_first")


@op("diag")
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A matrix with a vector on diagonal `k`, or that diagonal of two axes."""
    return data.diag_embed(k) if data.ndim == 1 else data.diagonal(k, axis1, axis2)


@op("_np_diag")
def numpy_diag(data: Tensor, *, k: int = 0) -> Tensor:
    expect(data.ndim in (1, 2), "a vector or a matrix", list(data.shape), data)
    return diag(data, k=k)


@op("_np_diagflat")
def diagflat(data: Tensor, *, k: int = 0) -> Tensor:
    return data.flatten().diag_embed(k)


@op("_np_diagonal")
def diagonal(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return data.diagonal(offset, axis1, axis2)


@op("_npi_tril")
def tril(data: Tensor, *, k: int = 0) -> Tensor:
    """Zeros above diagonal `k`. A vector is taken as every row of a square."""
    return torch.tril(data.expand(data.shape[0], -1) if data.ndim == 1 else data, k)
