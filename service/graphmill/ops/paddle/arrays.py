"""Tensor arrays. One that is written past its end has absent values in the gap."""

from typing import cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import arrays
from graphmill.ops.core.control_flow import Natural
from graphmill.ops.paddle.control_flow import as_items, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.schema import Device
from graphmill.ops.values import Value

MAX_GAP = 1 << 20


@pir.op()
def create_array(*, dtype: str = "float32") -> list[Value]:
    return []


@pir.op()
def create_array_like(input: list[Value], *, val: float = 0.0) -> list[Value]:
    arrays.array_length(input)
    return [torch.full_like(rows_of(as_items(each)), val) for each in input]


@pir.op("array_length")
@paddle.op(outputs=("Out",))
def lod_array_length(X: list[Value]) -> list[int]:
    return [arrays.array_length(X)]


@pir.op("array_write")
@paddle.op(outputs=("Out",))
def write_to_array(Array: list[Value], X: Value, I: Natural) -> list[Value]:  # noqa: E741
    gap = I - arrays.array_length(Array)
    expect(gap <= MAX_GAP, f"a position at most {MAX_GAP} past the array's end", I)
    return arrays.array_write([*Array, *[None] * max(gap, 0)], X, I)


@pir.op("array_read")
@paddle.op(outputs=("Out",))
def read_from_array(X: list[Value], I: Natural) -> Value:  # noqa: E741
    return arrays.array_read(X, I)


@pir.op()
def array_pop(input: list[Value], *, index: int = -1) -> tuple[list[Value], Value]:
    at = arrays.valid_position(index, arrays.array_length(input))
    return [*input[:at], *input[at + 1 :]], input[at]


@pir.op()
def slice_array(input: list[Value], starts: list[int], ends: list[int]) -> list[Value]:
    arrays.array_length(input)
    expect(len(starts) > 0 and len(ends) > 0, "a start and an end", "none")
    return input[starts[0] : ends[0]]


@pir.op()
def slice_array_dense(input: list[Value], starts: list[int]) -> Value:
    expect(len(starts) > 0, "a start", "none")
    return arrays.array_read(input, starts[0])


@pir.op("array_to_tensor")
@paddle.op(outputs=("Out", "OutIndex"))
def tensor_array_to_tensor(
    X: list[Value], *, axis: int = 0, use_stack: bool = False, device: Device
) -> tuple[Tensor, Tensor]:
    """With the size of each part along `axis`."""
    arrays.array_length(X)
    parts = [rows_of(as_items(each)) for each in X]
    joined = cast(Tensor, arrays.join([*parts], axis, new_axis=use_stack, device=device))
    at = valid_axis(axis, joined.ndim)
    sizes = [torch.full((1,), each.shape[at] if at < each.ndim else 1, dtype=torch.int32) for each in parts]
    return joined, torch.cat(sizes)
