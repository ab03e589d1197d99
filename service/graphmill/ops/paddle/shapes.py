"""Ops that read a tensor's shape, or lay its elements out in another."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import shapes
from graphmill.ops.onnx.shapes import onnx_reshape
from graphmill.ops.paddle.operands import axis_of
from graphmill.ops.paddle.twins import PADDLE_2_5, twins
from graphmill.ops.schema import OutputCount, Tensors
from graphmill.ops.values import Value


@twins("assign share_data depend", moves=("x",))
def assign(x: Value, _after: Value = None) -> Value:
    return x


@twins("print", "print", "In", moves=("x",))
def unprinted(x: Value) -> Value:
    """Nothing is printed."""
    return x


@twins("assign_out", moves=("x",))
def assign_out(x: Value, output: Value) -> Value:
    return x


@twins("memcpy memcpy_d2h memcpy_h2d", "memcpy memcpy_d2h memcpy_h2d", moves=("x",))
def memcpy(x: Value, *, dst_place_type: int = 0) -> Value:
    return x


@twins("shape", "shape", "Input", size_dtype=torch.int32)
@twins("shape64")
def shape(x: Tensor) -> list[int]:
    return list(x.shape)


@twins("numel")
@twins("", "size", "Input", since=PADDLE_2_5)
def numel(x: Tensor) -> int:
    return math.prod(x.shape)


@twins("", "size", "Input")
def numel_as_vector(x: Tensor) -> list[int]:
    return [math.prod(x.shape)]


@twins("is_empty", "is_empty", scalars_since=PADDLE_2_5)
def is_empty(x: Tensor) -> Tensor:
    return x.new_full((), bool(x.numel() == 0), dtype=torch.bool)


@twins("reshape legacy_reshape", "reshape2 reshape", "X ShapeTensor|Shape|shape", idle="inplace", moves=("x",))
def reshape(x: Tensor, shape: list[int]) -> Tensor:
    """A size of -1 is whatever fits, and a 0 copies the input's size."""
    if x.numel() > 0:
        return onnx_reshape(x, shape)
    # For an empty tensor, a 0 is meant as it stands where copying would call for elements.
    copied: list[int] = [x.shape[at] if size == 0 and at < x.ndim else size for at, size in enumerate(shape)]
    return onnx_reshape(x, shape, allowzero=0 in shape[x.ndim :] or all(size > 0 for size in copied))


@twins("flatten", "flatten_contiguous_range", moves=("x",))
def flatten(x: Tensor, *, start_axis: int = 1, stop_axis: int = 1) -> Tensor:
    return x.flatten(axis_of(x, start_axis), axis_of(x, stop_axis))


@twins("", "flatten2 flatten", moves=("x",))
def as_matrix(x: Tensor, *, axis: int = 1) -> Tensor:
    return shapes.flatten(x, axis=axis)


@twins("squeeze", "squeeze2 squeeze", "X axes", idle="inplace", scalars_since=PADDLE_2_5, moves=("x",))
def squeeze(x: Tensor, axis: list[int] | None = None) -> Tensor:
    """An axis whose size is not 1 stays."""
    return x.squeeze(sorted({axis_of(x, each) for each in axis})) if axis else x.squeeze()


@twins("unsqueeze", "unsqueeze2 unsqueeze", "X AxesTensorList|AxesTensor|axes", idle="inplace", moves=("x",))
def unsqueeze(x: Tensor, axis: list[int] | None = None) -> Tensor:
    """Adds the axes one after another."""
    for each in axis or ():
        x = x.unsqueeze(valid_axis(each, x.ndim + 1))
    return x


@twins("transpose", "transpose2 transpose", renamed="perm=axis", idle="data_format", moves=("x",))
def transpose(x: Tensor, *, perm: list[int]) -> Tensor:
    return shapes.transpose(x, perm=perm)


@twins("concat", "concat", "X AxisTensor|axis", moves=("x",))
def concat(x: Tensors, axis: int = 0) -> Tensor:
    """An empty tensor may have any shape."""
    parts = [each for each in x if each.numel() > 0] or x
    return shapes.concat(*(each if each.ndim else each.unsqueeze(0) for each in parts), axis=axis)


@twins("stack", "stack", "X", "Y", moves=("x",))
def stack(x: Tensors, *, axis: int = 0) -> Tensor:
    expect(len(x) > 0, "at least one input", "none")
    axis = valid_axis(axis, x[0].ndim + 1)
    return shapes.concat(*(each.unsqueeze(axis) for each in x), axis=axis)


@twins("split", moves=("x",))
def split(x: Tensor, sections: list[int], axis: int) -> list[Tensor]:
    """One section may be -1, for the rest."""
    axis = valid_axis(axis, x.ndim)
    rest = x.shape[axis] - sum(size for size in sections if size >= 0)
    return list(x.split_with_sizes([size if size >= 0 else rest for size in sections], axis))


@twins("split_with_num", moves=("x",))
def split_evenly(x: Tensor, axis: int, *, num: int) -> list[Tensor]:
    size = x.shape[valid_axis(axis, x.ndim)]
    expect(0 < num < 2**16 and size % num == 0, f"an axis that divides into {num} equal pieces", size, x)
    return split(x, [size // num] * num, axis)


@twins("", "split", "X SectionsTensorList|sections AxisTensor|axis", moves=("x",))
def split_either_way(x: Tensor, sections: list[int] | None, axis: int = 0, *, num: int = 0) -> tuple[Tensor, ...]:
    return tuple(split(x, sections, axis) if sections and num <= 0 else split_evenly(x, axis, num=num))


@twins("unstack unbind", moves=("x",))
def unstack(x: Tensor, *, axis: int = 0, num: int = 0) -> list[Tensor]:
    return list(x.unbind(valid_axis(axis, x.ndim)))


@twins("", "unstack", "X", "Y", idle="num", moves=("x",))
@twins("", "unbind", moves=("x",))
def unstack_to_variables(x: Tensor, *, axis: int = 0, count: OutputCount) -> tuple[Tensor, ...]:
    expect(x.shape[valid_axis(axis, x.ndim)] >= count, f"{count} slices on axis {axis}", x.shape, x)
    return x.unbind(axis)


@twins("expand", "expand_v2", "X Shape|expand_shapes_tensor|shape", moves=("x",))
def expand(x: Tensor, shape: list[int]) -> Tensor:
    """A size of -1 keeps the input's."""
    return x.expand(shape)


@twins("expand_as", "expand_as_v2", "X Y|target_tensor", moves=("x",))
def expand_as(x: Tensor, y: Tensor | None = None, *, target_shape: list[int] | None = None) -> Tensor:
    return x.expand(target_shape or [] if y is None else y.shape)


@twins("tile", "tile", "X RepeatTimes|repeat_times_tensor|repeat_times", moves=("x",))
@twins("", "expand", "X ExpandTimes|expand_times_tensor|expand_times", moves=("x",))
def tile(x: Tensor, repeat_times: list[int]) -> Tensor:
    shapes.expect_sizes(repeat_times)
    return x.repeat([1] * (x.ndim - len(repeat_times)) + repeat_times)


@twins("", "expand_as", "X target_tensor", moves=("x",))
def tile_to(x: Tensor, target: Tensor) -> Tensor:
    pairs = list(zip(target.shape, x.shape, strict=True))
    expect(
        all(old > 0 and new % old == 0 for new, old in pairs), "multiples of the input's sizes", target.shape, target
    )
    return tile(x, [new // old for new, old in pairs])


@twins("broadcast_tensors")
def broadcast_tensors(x: Tensors) -> list[Tensor]:
    return list(torch.broadcast_tensors(*x))


@twins("meshgrid")
def meshgrid(x: Tensors) -> list[Tensor]:
    return list(torch.meshgrid(*x, indexing="ij"))


@twins("", "broadcast_tensors")
def broadcast_to_variables(x: Tensors) -> tuple[Tensor, ...]:
    return tuple(broadcast_tensors(x))


@twins("", "meshgrid")
def meshgrid_to_variables(x: Tensors) -> tuple[Tensor, ...]:
    return tuple(meshgrid(x))


@twins("flip reverse", "flip reverse", "X dims|axis", moves=("x",))
def flip(x: Tensor, axis: list[int]) -> Tensor:
    return shapes.flip(x, axes=axis)


@twins("roll", "roll", "X ShiftsTensor|shifts dims|axis", moves=("x",))
def roll(x: Tensor, shifts: list[int], axis: list[int] | None = None) -> Tensor:
    """With no axis, the elements roll as one vector."""
    return x.roll(shifts, [valid_axis(each, x.ndim) for each in axis or ()])
