"""Ops that make tensors from settings."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, valid_axis, valid_index
from graphmill.ops.core.casting import cast_size
from graphmill.ops.core.shapes import at_least, expect_sizes
from graphmill.ops.paddle.twins import twins
from graphmill.ops.schema import Device
from graphmill.ops.values import Ragged
from graphmill.ops.widening import cast

_MOST_ON_THE_HOST = 8  # such tensors are mostly settings, which Python reads


def filled(shape: list[int], value: Any, dtype: torch.dtype, device: torch.device) -> Tensor:
    expect_sizes(shape)
    if isinstance(value, Tensor):
        expect(value.numel() == 1, "one value", list(value.shape), value)
        return cast(value.reshape(()), dtype).expand(shape)
    if dtype.is_floating_point and abs(value) > torch.finfo(dtype).max:
        highest = torch.finfo(dtype).max  # which its decimal form may just exceed
        value = math.copysign(highest if abs(value) < highest * (1 + 1e-6) else math.inf, value)
    elif not dtype.is_floating_point and not dtype.is_complex and dtype != torch.bool:
        value = int(min(max(value, torch.iinfo(dtype).min), torch.iinfo(dtype).max))
    is_small = all(isinstance(size, int) for size in shape) and math.prod(shape) <= _MOST_ON_THE_HOST
    return torch.full(shape, value, dtype=dtype, device="cpu" if is_small and len(shape) < 2 else device)


def _written(value: Any, text: str) -> Any:
    """Text keeps the digits that a float attribute loses."""
    if not text or isinstance(value, Tensor):
        return value
    try:
        return int(text) if text.removeprefix("-").isdecimal() else float(text)
    except ValueError:
        raise Mismatch("a number in 'str_value'", repr(text[:40])) from None


def _filled_size(value: Any, *_shape: Any, dtype: torch.dtype, **_others: Any) -> Any:
    return cast_size(value, dtype=dtype)


@twins("full")
def full(*, shape: list[int], value: int | float | bool, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    return filled(shape, value, dtype, device)


@twins("full_with_tensor", on_sizes=_filled_size)
@twins(
    "",
    "fill_constant",
    "ValueTensor|value ShapeTensor|ShapeTensorList|shape",
    defaults={"value": 0.0},
    on_sizes=_filled_size,
)
def fill_constant(
    value: Tensor | int | float | bool,
    shape: list[int] | None = None,
    *,
    dtype: torch.dtype = torch.float32,
    str_value: str = "",
    device: Device,
) -> Tensor:
    return filled(shape or [], _written(value, str_value), dtype, device)


@twins("full_int_array", "full_int_array", "", "out")
def full_int_array(*, value: list[int], dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.tensor(value, dtype=dtype)


@twins("empty", "empty", "ShapeTensor|ShapeTensorList|shape")
def empty(shape: list[int] | None = None, *, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    """Zeros."""
    return filled(shape or [], 0, dtype, device)


@twins("full_like fill empty_like", "fill_any_like fill_any fill_zeros_like fill_zeros_like2", "X value")
def full_like(x: Tensor, value: Tensor | int | float | bool = 0, *, dtype: torch.dtype | None = None) -> Tensor:
    return filled(list(x.shape), value, dtype or x.dtype, x.device).to(x.device)


def with_batch_of(like: Tensor, shape: list[int], source: int, target: int) -> list[int]:
    target = valid_axis(target, len(shape))
    return [*shape[:target], like.shape[valid_axis(source, like.ndim)], *shape[target + 1 :]]


@twins("full_batch_size_like", "fill_constant_batch_size_like", "Input")
def full_batch_size_like(
    x: Tensor | Ragged,
    *,
    shape: list[int],
    dtype: torch.dtype = torch.float32,
    value: int | float | bool = 0.0,
    str_value: str = "",
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> Tensor:
    """The batch of a LoD tensor is its sequences."""
    like = x if isinstance(x, Tensor) else x.offsets[0][1:] if input_dim_idx == 0 else x.values
    shape = with_batch_of(like, shape, input_dim_idx, output_dim_idx)
    return filled(shape, _written(value, str_value), dtype, like.device)


@twins("assign_value", "assign_value", "")
def assign_value(
    output: Tensor | None = None,
    *,
    shape: list[int],
    dtype: torch.dtype,
    values: list[int | float | bool] | None = None,
    bool_values: list[int | bool] | None = None,
    int32_values: list[int] | None = None,
    int64_values: list[int] | None = None,
    fp32_values: list[float] | None = None,
    fp64_values: list[float] | None = None,
) -> Tensor:
    """The values are in one of the lists. A complex one takes two places."""
    given = values or bool_values or int32_values or int64_values or fp32_values or fp64_values or []
    if dtype.is_complex:
        return torch.view_as_complex(torch.tensor(given, dtype=dtype.to_real()).reshape(-1, 2)).reshape(shape)
    return torch.tensor(given, dtype=dtype).reshape(shape)


@twins("", "fill", "")
def fill(*, value: list[float], shape: list[int], dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(value).to(dtype).reshape(shape)


@twins("arange")
def arange(start: int | float, end: int | float, step: int | float, *, dtype: torch.dtype, device: Device) -> Tensor:
    expect(step != 0, "a step other than 0", step)
    if any(isinstance(each, float) for each in (start, end, step)):
        real = np.float64 if dtype == torch.float64 else np.float32
        count, wide = math.ceil((real(float(end)) - real(float(start))) / real(float(step))), torch.float64
    else:
        count, wide = -((start - end) // step), torch.int64  # type: ignore[assignment]
    return (torch.arange(at_least(count, 0), dtype=wide, device=device) * step + start).to(dtype)


@twins("", "range", "Start End Step Like")
def arange_like(first: int | float, end: int | float, step: int | float, start: Tensor, *, device: Device) -> Tensor:
    """The reader gives it its start twice: once for its value, and once for its dtype."""
    return arange(first, end, step, dtype=start.dtype, device=device)


@twins("linspace", "linspace", "Start Stop Num")
def linspace(start: Tensor, stop: Tensor, number: int, *, dtype: torch.dtype | None = None, device: Device) -> Tensor:
    expect(number >= 0, "a count that is not negative", number)
    dtype = dtype or start.dtype
    first, last = (each.reshape(()).to(dtype).to(device, torch.float64) for each in (start, stop))
    steps = torch.arange(number, dtype=torch.float64, device=device)
    step = (last - first) / at_least(number - 1, 1)
    from_start = (steps < number // 2) | (steps == 0)
    return torch.where(from_start, first + step * steps, last - step * (number - 1 - steps)).to(dtype)


@twins("logspace", "logspace", "Start Stop Num Base")
def logspace(start: Tensor, stop: Tensor, num: int, base: Tensor, *, dtype: torch.dtype, device: Device) -> Tensor:
    exponents = linspace(start.to(dtype), stop.to(dtype), num, dtype=torch.float64, device=device)
    return base.reshape(()).to(dtype).double().pow(exponents).to(dtype)


@twins("eye", "eye", "num_rows num_columns")
def eye(num_rows: int, num_columns: int = -1, *, dtype: torch.dtype = torch.float32, device: Device) -> Tensor:
    rows, columns = (torch.arange(n, device=device) for n in (num_rows, num_rows if num_columns < 0 else num_columns))
    return (rows[:, None] == columns).to(dtype)


@twins("one_hot", "one_hot_v2", "X depth_tensor|depth")
def one_hot(
    x: Tensor, num_classes: int, *, dtype: torch.dtype = torch.float32, allow_out_of_range: bool = False
) -> Tensor:
    index = x if allow_out_of_range else valid_index(x, num_classes, from_end=False)
    return (index.unsqueeze(-1) == torch.arange(num_classes, device=x.device)).to(dtype)


@twins("", "one_hot", "X depth_tensor|depth")
def one_hot_in_last_axis(
    x: Tensor, depth: int, *, dtype: torch.dtype = torch.float32, allow_out_of_range: bool = False
) -> Tensor:
    expect(x.shape[-1:] == (1,), "a last axis of size 1", list(x.shape), x)
    return one_hot(x.squeeze(-1), depth, dtype=dtype, allow_out_of_range=allow_out_of_range)


@twins("tril_indices", "tril_indices", "", "out")
def tril_indices(*, rows: int = 0, cols: int = 0, offset: int = 0, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.tril_indices(rows, cols, offset, dtype=dtype)


@twins("triu_indices", "triu_indices", "", "out")
def triu_indices(*, row: int = 0, col: int = 0, offset: int = 0, dtype: torch.dtype = torch.int64) -> Tensor:
    return torch.triu_indices(row, col, offset, dtype=dtype)
