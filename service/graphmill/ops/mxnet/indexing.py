"""Ops that read or write the elements which a tensor names. Indices may be floats, and are truncated."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis
from graphmill.ops.core import indexing as core
from graphmill.ops.mxnet.conversions import IndexMode, as_index, at_least_1d, filled, scalar_like, truncated
from graphmill.ops.mxnet.declaring import Size, op
from graphmill.ops.widening import cast


@op("take _npi_take", moves=("a",))
def take(a: Tensor, indices: Tensor, *, axis: int = 0, mode: IndexMode = "clip") -> Tensor:
    """The slices along `axis` that `indices` names. By default an index out of range, such as -1, is clipped."""
    index = as_index(indices, a.shape[axis := valid_axis(axis, a.ndim)], mode)
    return a.index_select(axis, index.flatten()).reshape((*a.shape[:axis], *index.shape, *a.shape[axis + 1 :]))


@op("pick choose_element_0index _npx_pick")
def pick(
    data: Tensor, index: Tensor, *, axis: int = -1, keepdims: bool = False, mode: Literal["clip", "wrap"] = "clip"
) -> Tensor:
    """One element from each run along `axis`."""
    axis = valid_axis(axis, data.ndim)
    kept = [1 if each == axis else size for each, size in enumerate(data.shape)]
    others = kept[:axis] + kept[axis + 1 :]
    expect(
        list(index.shape) == (kept if index.ndim == data.ndim else others), f"shape {others}", list(index.shape), index
    )
    picked = data.gather(axis, as_index(index, data.shape[axis], mode).reshape(kept))
    return picked if keepdims else at_least_1d(picked.squeeze(axis))


@op("batch_take")
def batch_take(a: Tensor, indices: Tensor) -> Tensor:
    """One element from each row."""
    return pick(a.flatten(0, -2), indices.flatten()).reshape(indices.shape)


@op("one_hot _npx_one_hot")
def one_hot(
    indices: Tensor, *, depth: Size, on_value: float = 1.0, off_value: float = 0.0, dtype: torch.dtype = torch.float32
) -> Tensor:
    """An index out of range gives a row of `off_value`."""
    is_on = truncated(indices).unsqueeze(-1) == torch.arange(depth, device=indices.device)
    on, off = (filled((), each, dtype, indices.device) for each in (on_value, off_value))
    return torch.where(is_on, on, off)


def _coordinates(indices: Tensor) -> Tensor:
    """MXNet has them on the first axis."""
    expect(indices.ndim > 0, "indices with at least one axis", "a scalar", indices)
    return truncated(indices).movedim(0, -1)


@op("gather_nd _npi_gather_nd _npx_gather_nd")
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    """The slices whose coordinates lie along the first axis of `indices`."""
    return core.gather_nd(data, _coordinates(indices))


@op("scatter_nd")
def scatter_nd(data: Tensor, indices: Tensor, *, shape: list[Size]) -> Tensor:
    """Zeros, with the slices of `data` at the coordinates along the first axis of `indices`."""
    return core.scatter_nd(data.new_zeros(shape), _coordinates(indices), data)


@op("_scatter_set_nd _npi_scatter_set_nd")
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: Tensor, *, shape: list[Size]) -> Tensor:
    """A copy of `lhs`, with the slices of `rhs` at the coordinates along the first axis of `indices`."""
    expect(list(lhs.shape) == shape, f"shape {shape}", list(lhs.shape), lhs)
    return core.scatter_nd(lhs, _coordinates(indices), rhs)


def _strides(shape: list[int]) -> list[int]:
    expect(len(shape) > 0 and all(size > 0 for size in shape[1:]), "sizes above 0 after the first", shape)
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


@op("_ravel_multi_index ravel_multi_index")
def ravel_multi_index(data: Tensor, *, shape: list[int]) -> Tensor:
    """The flat index of each column of coordinates."""
    expect(data.shape[:1] == (len(shape),), f"{len(shape)} rows of coordinates", list(data.shape), data)
    index = truncated(data)
    return cast(torch.stack([index[at] * stride for at, stride in enumerate(_strides(shape))]).sum(0), data.dtype)


@op("_unravel_index unravel_index")
def unravel_index(data: Tensor, *, shape: list[int]) -> Tensor:
    """A column of coordinates for each flat index."""
    quotients = [truncated(data).div(stride, rounding_mode="trunc") for stride in _strides(shape)]
    rows = [quotients[0], *(each.fmod(size) for each, size in zip(quotients[1:], shape[1:], strict=True))]
    return cast(torch.stack(rows), data.dtype)


@op("_npi_boolean_mask_assign_tensor")
def mask_assign(data: Tensor, mask: Tensor, value: Tensor, *, start_axis: Size = 0) -> Tensor:
    """`data[:, ..., mask] = value` on a copy, with the mask's axes from `start_axis` on."""
    end = start_axis + mask.ndim
    expect(
        mask.shape == data.shape[start_axis:end], f"shape {list(data.shape[start_axis:end])}", list(mask.shape), mask
    )
    before, after = data.shape[:start_axis], data.shape[end:]
    is_set = cast(mask, torch.bool).flatten()
    value = cast(value, data.dtype)
    if value.numel() > 1 and value.ndim == len(before) + len(after):
        value = value.unsqueeze(start_axis)
    value = value.reshape((*[1] * (len(before) + 1 + len(after) - value.ndim), *value.shape))
    if (given := value.shape[start_axis]) != 1:
        count = is_set.sum()
        count = expect_values(count, count == given, lambda: f"a mask with {given} true elements")
        if given == 0:
            return data
        value = value.index_select(start_axis, (is_set.cumsum(0) - 1).clamp(0, given - 1))
    rows = data.reshape((*before, is_set.shape[0], *after))
    return torch.where(is_set.reshape(-1, *[1] * len(after)), value, rows).reshape(data.shape)


@op("_npi_boolean_mask_assign_scalar")
def mask_fill(data: Tensor, mask: Tensor, *, value: float, start_axis: Size = 0) -> Tensor:
    """`data[:, ..., mask] = value` on a copy, with the mask's axes from `start_axis` on."""
    return mask_assign(data, mask, scalar_like(data, value), start_axis=start_axis)
