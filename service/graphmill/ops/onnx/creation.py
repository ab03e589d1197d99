"""ONNX's ops that make a tensor from sizes and numbers."""

from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.casting import movable
from graphmill.ops.core.creation import arange, eye, one_hot
from graphmill.ops.core.shapes import expect_sizes
from graphmill.ops.onnx.dtypes import ElementType, torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device
from graphmill.ops.values import NARROW_DTYPES


@onnx.op("ConstantOfShape", since=9)
def constant_of_shape(input: list[int], *, value: Tensor | None = None, device: Device) -> Tensor:
    """A tensor of the shape `input`, filled with `value`; by default a float32 zero."""
    expect_sizes(input)
    if value is None:
        return torch.zeros(input, dtype=torch.float32, device=device)
    expect(value.numel() == 1, "one element in 'value'", value.numel())
    if value.dtype in NARROW_DTYPES:
        return movable(value).to(device).reshape(()).expand(input).contiguous().view(value.dtype)
    return torch.full(input, _number(value), dtype=value.dtype, device=device)


@onnx.op("Range", since=11)
def onnx_range(
    start: int | float, limit: int | float, delta: Tensor, *, stash_type: Literal[1, 11] = 1, device: Device
) -> Tensor:
    """The numbers from `start` up to `limit`, `delta` apart. Floats are worked out in float64."""
    # The bounds are plain, so that they can be symbolic. `delta` is a tensor, to give the result its type.
    expect(delta.numel() == 1, "one value for 'delta'", delta.numel(), delta)
    step: float = _number(delta)
    expect(step != 0, "a step other than 0", step, delta)
    return arange(start, limit, step, dtype=delta.dtype, device=device)


@onnx.op("EyeLike", since=9)
def eye_like(input: Tensor, *, dtype: ElementType | None = None, k: int = 0) -> Tensor:
    """A matrix of the input's shape, with ones on diagonal `k` and zeros elsewhere."""
    expect(input.ndim == 2, "a matrix", input.shape, input)
    wanted = input.dtype if dtype is None else torch_dtype(dtype)
    return eye(input.shape[0], input.shape[1], offset=k, dtype=wanted, device=Device(input.device))


@onnx.op("OneHot", since=9, moves=("values",))
def onnx_one_hot(indices: Tensor, depth: int | float, values: Tensor, *, axis: int = -1) -> Tensor:
    """A new axis of size `depth` that holds `values[1]` at each index, and `values[0]` elsewhere."""
    classes = torch.sym_int(depth)
    expect(classes > 0, "a depth of 1 or more", depth)
    expect(values.shape == (2,), "an off value and an on value", values.shape, values)
    index = indices.long()
    if indices.dtype.is_signed:
        index = torch.where(index < 0, index + classes, index)
    return torch.where(one_hot(index, classes, axis=axis, dtype=torch.bool), values[1], values[0])


def _number(constant: Tensor) -> Any:
    """Unlike `item`, `tolist` is not an op, so a trace reads a constant with it too."""
    number: Any = constant.tolist()
    while isinstance(number, list):
        (number,) = number
    return number
