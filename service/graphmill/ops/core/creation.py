"""Ops that make a tensor from sizes and numbers."""

import math

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import cast
from graphmill.ops.core.rows import X, off_axis
from graphmill.ops.core.shapes import Size, at_least
from graphmill.ops.registry import core
from graphmill.ops.schema import Device
from graphmill.ops.values import Strings, dtype_name


@core.op()
def constant(
    value: Tensor | Strings | bool | int | float | str | list[bool | int | float | str],
    *,
    dtype: torch.dtype | None = None,
    device: Device,
) -> Tensor | Strings:
    """A tensor, or a number, string or list as one. Without a `dtype`, integers are int64 and other numbers float32."""
    if not isinstance(value, Tensor | np.ndarray):
        kinds = {type(each) for each in (value if isinstance(value, list) else [value])}
        if str in kinds:
            expect(len(kinds) == 1, "only strings or only numbers", value)
            value = np.strings.encode(np.array(value, np.dtypes.StringDType())).astype(object)
        else:
            own = torch.bool if kinds == {bool} else torch.float32 if float in kinds else torch.int64
            value = torch.tensor(value, dtype=torch.float64 if dtype and float in kinds else own)
    if not isinstance(value, Tensor):
        expect(dtype is None, "numbers, since there is a dtype", "strings")
        return value
    return cast(value, dtype=dtype or value.dtype).to(device)


@core.op()
def full(
    shape: list[Size], value: Tensor | int | float, *, dtype: torch.dtype = torch.float32, device: Device
) -> Tensor:
    """A tensor of this shape with one value everywhere."""
    if not isinstance(value, Tensor):
        wide = torch.int64 if isinstance(value, int) else torch.float64
        value = torch.scalar_tensor(value, dtype=wide, device=device)
    expect(value.numel() == 1, "one value", list(value.shape), value)
    return cast(value.reshape(()), dtype=dtype).to(device).expand(shape).contiguous()


@core.op()
def zeros(shape: list[Size], *, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    """A tensor of this shape, filled with zeros."""
    return full(shape, 0, dtype=dtype, device=device)


@core.op()
def ones(shape: list[Size], *, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    """A tensor of this shape, filled with ones."""
    return full(shape, 1, dtype=dtype, device=device)


@core.op(keeps_rows=X)
def full_like(x: Tensor, value: Tensor | int | float, *, dtype: torch.dtype | None = None) -> Tensor:
    """One value, in the shape of `x` and by default its dtype."""
    return full(list(x.shape), value, dtype=dtype or x.dtype, device=Device(x.device))


@core.op()
def scalar_like(x: Tensor, *, value: int | float) -> Tensor:
    """One number, as a scalar with the dtype of `x`. An integer or boolean dtype must hold it exactly."""
    if x.is_floating_point() or x.is_complex():
        return full([], float(value), dtype=x.dtype, device=Device(x.device))
    low, high = (0, 1) if x.dtype == torch.bool else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    fits = low <= value <= min(high, 2**63 - 1) and value == int(value)
    expect(fits, f"a number that {dtype_name(x)} holds, or else a cast of the tensor", value)
    return full([], int(value), dtype=x.dtype, device=Device(x.device))


@core.op(keeps_rows=X)
def zeros_like(x: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    """Zeros, in the shape of `x` and by default its dtype."""
    return full_like(x, 0, dtype=dtype)


@core.op(keeps_rows=X)
def ones_like(x: Tensor, *, dtype: torch.dtype | None = None) -> Tensor:
    """Ones, in the shape of `x` and by default its dtype."""
    return full_like(x, 1, dtype=dtype)


@core.op()
def arange(
    start: int | float,
    stop: int | float | None = None,
    step: int | float = 1,
    *,
    dtype: torch.dtype | None = None,
    device: Device,
) -> Tensor:
    """The numbers from `start` up to `stop`, `step` apart. With one bound, from 0 up to that.

    Without a `dtype` they are int64, or float32 if an argument is a float.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    expect(step != 0, "a step other than 0", step)
    if not any(isinstance(each, float) for each in (start, stop, step)):
        is_empty = stop <= start if step > 0 else stop >= start
        numbers = torch.arange(start, start if is_empty else stop, step, dtype=torch.int64, device=device)
        return cast(numbers, dtype=dtype or torch.int64)
    count = (stop - start) / step
    expect(math.isfinite(count), "finite bounds", [start, stop, step])
    numbers = start + step * torch.arange(max(math.ceil(count), 0), dtype=torch.float64, device=device)
    return cast(numbers, dtype=dtype or torch.float32)


@core.op()
def linspace(
    start: Tensor | float, stop: Tensor | float, count: Size, *, dtype: torch.dtype = torch.float32, device: Device
) -> Tensor:
    """`count` evenly spaced numbers from `start` to `stop`, both included."""
    first, last = (full([], each, dtype=torch.float64, device=device) for each in (start, stop))
    steps, gaps = torch.arange(count, dtype=torch.float64, device=device), at_least(count - 1, 1)
    return cast(torch.where(steps == gaps, last, first + steps * ((last - first) / gaps)), dtype=dtype)


@core.op()
def eye(
    rows: Size, columns: Size | None = None, *, offset: int = 0, dtype: torch.dtype = torch.float32, device: Device
) -> Tensor:
    """A matrix, by default square, with ones on the diagonal that lies `offset` above the main one."""
    return cast(diagonal_numbers(rows, rows if columns is None else columns, device) == offset, dtype=dtype)


def diagonal_numbers(rows: int, columns: int, device: torch.device) -> Tensor:
    """Column minus row, for each place in a matrix."""
    return torch.arange(columns, device=device) - torch.arange(rows, device=device)[:, None]


@core.op(keeps_rows=off_axis("indices", added=1))
def one_hot(indices: Tensor, depth: Size, *, axis: int = -1, dtype: torch.dtype = torch.float32) -> Tensor:
    """A new axis of size `depth`, with a one at each index. An index outside 0 to `depth - 1` gives only zeros."""
    axis = valid_axis(axis, indices.ndim + 1)
    positions = torch.arange(depth, device=indices.device).reshape(depth, *[1] * (indices.ndim - axis))
    return cast(indices.long().unsqueeze(axis) == positions, dtype=dtype)


@core.op(moves=("vectors",))
def meshgrid(*vectors: Tensor) -> tuple[Tensor, ...]:
    """One output per vector, which runs along its own axis and is repeated along those of the others."""
    expect(len(vectors) > 0, "at least one input", 0)
    for each in vectors:
        expect(each.ndim == 1, "a vector", each.shape, each)
    shape = [each.shape[0] for each in vectors]
    return tuple(each[(..., *[None] * (len(shape) - at - 1))].expand(shape) for at, each in enumerate(vectors))
