"""Tensor arrays: lists of values, which a loop can carry and grow. Writing to one gives a new array."""

import itertools
from typing import cast

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.ragged import count_items, lengths_of, offsets_of
from graphmill.ops.registry import core
from graphmill.ops.schema import Device
from graphmill.ops.values import EmptyArray, Ragged, Strings, Value, dtype_name, summary


def as_tensor(value: Value) -> Tensor | Strings:
    expect(isinstance(value, Tensor | np.ndarray), "a tensor", "no value" if value is None else summary(value), value)
    return cast(Tensor | Strings, value)


def join(values: list[Value], axis: int, *, new_axis: bool, device: torch.device) -> Tensor | Strings:
    """Stacks or concatenates tensors of one dtype."""
    expect(len(values) > 0, "at least one tensor", "an empty sequence", values)
    parts = [as_tensor(each) for each in values]
    dtypes = {dtype_name(each) for each in parts}
    expect(len(dtypes) == 1, "tensors of one dtype", sorted(dtypes), values)
    axis = valid_axis(axis, parts[0].ndim + new_axis)
    if dtypes == {"string"}:
        return np.stack(parts, axis) if new_axis else np.concatenate(parts, axis)
    tensors, dtype = [movable(each) for each in cast(list[Tensor], parts)], cast(Tensor, parts[0]).dtype
    if len({each.device for each in tensors}) > 1:  # small ones may have stayed on the host
        tensors = [each.to(device) for each in tensors]
    return bitcast(torch.stack(tensors, axis) if new_axis else torch.cat(tensors, axis), dtype=dtype)


def valid_position(position: int, length: int, *, past_end: bool = False) -> int:
    expect(length > 0 or past_end, "a sequence with a tensor in it", "an empty one")
    last = length if past_end else length - 1
    expect(-length <= position <= last, f"a position from {-length} to {last}", position)
    return position + length if position < 0 else position


@core.op()
def array(*values: Value) -> list[Value]:
    """An array of these values, or an empty one."""
    return list(values)


@core.op()
def array_length(x: list[Value]) -> int:
    """How many values it holds."""
    expect(isinstance(x, list), "a sequence", "another kind of value", x)
    return len(x)


@core.op()
def array_read(x: list[Value], index: int) -> Value:
    """The value at `index`. A negative one counts from the end."""
    return x[valid_position(index, array_length(x))]


@core.op()
def array_write(x: list[Value], value: Value, index: int | None = None) -> list[Value]:
    """With `value` in place of the one at `index`. By default, or at the length, it is added at the end."""
    length = array_length(x)
    at = length if index is None else valid_position(index, length, past_end=True)
    written = list(x)
    written[at : at + 1] = [value]
    return written


@core.op()
def array_stack(x: list[Value], *, axis: int = 0, device: Device) -> Tensor | Strings:
    """Its tensors along a new axis."""
    array_length(x)
    if isinstance(x, EmptyArray):
        return x.stack.movedim(0, valid_axis(axis, x.stack.ndim))
    return join(x, axis, new_axis=True, device=device)


@core.op()
def array_concat(x: list[Value], *, axis: int = 0, device: Device) -> Tensor | Strings:
    """Its tensors end to end along `axis`."""
    array_length(x)
    if isinstance(x, EmptyArray):
        axis = valid_axis(axis, x.stack.ndim - 1)
        return x.stack.movedim(0, axis).flatten(axis, axis + 1)
    return join(x, axis, new_axis=False, device=device)


@core.op(moves=("x",))
def array_unstack(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    """The slices along `axis`."""
    axis = valid_axis(axis, x.ndim)
    return list(x.unbind(axis)) or EmptyArray(x.movedim(axis, 0))


@core.op()
def ragged_to_array(x: Ragged) -> list[Tensor]:
    """The rows of each innermost sequence."""
    if not isinstance(x.values, Tensor):
        return [x.values[start:end] for start, end in itertools.pairwise(x.offsets[0].tolist())]
    return list(x.values.split_with_sizes(lengths_of(x.offsets[0]).tolist())) or EmptyArray(x.values[None][:0])


@core.op()
def array_to_ragged(
    x: list[Value], *, dtype: torch.dtype = torch.float32, row_shape: list[int] | None = None, device: Device
) -> Ragged:
    """Each tensor as a sequence of its rows. An empty array gives rows of `dtype` and `row_shape`."""
    if array_length(x) or isinstance(x, EmptyArray):
        rows = cast(Tensor, array_concat(x, device=device))
    else:
        rows = torch.empty(0, *row_shape or (), dtype=dtype, device=device)
    lengths = [torch.full((1,), count_items(cast(Tensor, each)), device=rows.device) for each in x]
    return Ragged(rows, (offsets_of(torch.cat([rows.new_empty(0, dtype=torch.int64), *lengths])),))
