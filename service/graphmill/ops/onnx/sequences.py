"""Sequences, which are lists of tensors, and optional values, which are None when they are absent."""

from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.onnx.dtypes import ElementType
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Strings, Value, dtype_name


def as_tensor(value: Value) -> Tensor | Strings:
    expect(isinstance(value, Tensor | np.ndarray), "a tensor", "no value" if value is None else "a sequence", value)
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


def _length(sequence: list[Value]) -> int:
    expect(isinstance(sequence, list), "a sequence", "another kind of value", sequence)
    return len(sequence)


def _position(position: int, length: int, *, past_end: bool = False) -> int:
    expect(length > 0 or past_end, "a sequence with a tensor in it", "an empty one")
    last = length if past_end else length - 1
    expect(-length <= position <= last, f"a position from {-length} to {last}", position)
    return position + length if position < 0 else position


@onnx.op("SequenceEmpty", since=11)
def sequence_empty(*, dtype: Literal[ElementType, 8] = 1) -> list[Value]:
    return []


@onnx.op("SequenceConstruct", since=11)
def sequence_construct(*inputs: Value) -> list[Value]:
    return [as_tensor(each) for each in inputs]


@onnx.op("SequenceLength", since=11)
def sequence_length(input_sequence: list[Value]) -> int:
    return _length(input_sequence)


@onnx.op("SequenceAt", since=11)
def sequence_at(input_sequence: list[Value], position: int) -> Value:
    return input_sequence[_position(position, _length(input_sequence))]


@onnx.op("SequenceInsert", since=11)
def sequence_insert(input_sequence: list[Value], tensor: Value, position: int | None = None) -> list[Value]:
    """Insert a tensor before `position`, or at the end."""
    length = _length(input_sequence)
    at = length if position is None else _position(position, length, past_end=True)
    return [*input_sequence[:at], as_tensor(tensor), *input_sequence[at:]]


@onnx.op("SequenceErase", since=11)
def sequence_erase(input_sequence: list[Value], position: int = -1) -> list[Value]:
    at = _position(position, _length(input_sequence))
    return input_sequence[:at] + input_sequence[at + 1 :]


@onnx.op("SplitToSequence", since=11, moves=("input",))
def split_to_sequence(
    input: Tensor, split: list[int] | None = None, *, axis: int = 0, keepdims: bool = True
) -> list[Tensor]:
    """Cut along `axis` into parts of the listed sizes, or all of one size, or of size 1."""
    axis = valid_axis(axis, input.ndim)
    size = input.shape[axis]
    if split is None:
        return [part.unsqueeze(axis) if keepdims else part for part in input.unbind(axis)]
    # One size that fills the axis means the same as a scalar and as a list.
    if len(split) == 1 and split[0] > 0:
        return list(torch.split(input, split[0], axis)) if size else []
    expect(all(each >= 0 for each in split) and sum(split) == size, "sizes that add up to the axis", split)
    return list(input.split_with_sizes(split, axis))


@onnx.op("ConcatFromSequence", since=11)
def concat_from_sequence(input_sequence: list[Value], *, axis: int, new_axis: bool = False, device: Device) -> Value:
    _length(input_sequence)
    return join(input_sequence, axis, new_axis=new_axis, device=device)


@onnx.op("SequenceMap", since=17)
def sequence_map(input_sequence: list[Value], *additional_inputs: Value, body: Body) -> tuple[Value, ...]:
    """Run `body` on each tensor, with the matching tensor of each other sequence. Plain tensors are passed whole."""
    length, inputs = _length(input_sequence), (input_sequence, *additional_inputs)
    for each in inputs:
        if isinstance(each, list):
            expect(len(each) == length, f"a sequence of {length} tensors", len(each), each)
    results = [body(*(each[at] if isinstance(each, list) else each for each in inputs)) for at in range(length)]
    return tuple([result[output] for result in results] for output in range(body.output_count))


@onnx.op("Optional", since=15)
def optional(input: Value = None, *, type: str = "") -> Value:
    """An optional value that holds `input`, or nothing."""
    return input


@onnx.op("OptionalHasElement", since=15)
def optional_has_element(input: Value = None) -> Tensor:
    return torch.tensor(input is not None)


@onnx.op("OptionalGetElement", since=15)
def optional_get_element(input: Value) -> Value:
    expect(input is not None, "an optional that holds a value", "an empty one")
    return input
