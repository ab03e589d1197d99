"""Sequences, which are lists of tensors, and optional values, which are None when they are absent."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.arrays import array_concat, array_length, array_read, array_stack, as_tensor, valid_position
from graphmill.ops.onnx.dtypes import ElementType
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Value


@onnx.op("SequenceEmpty", since=11)
def sequence_empty(*, dtype: Literal[ElementType, 8] = 1) -> list[Value]:
    return []


@onnx.op("SequenceConstruct", since=11)
def sequence_construct(*inputs: Value) -> list[Value]:
    return [as_tensor(each) for each in inputs]


@onnx.op("SequenceLength", since=11)
def sequence_length(input_sequence: list[Value]) -> int:
    return array_length(input_sequence)


@onnx.op("SequenceAt", since=11)
def sequence_at(input_sequence: list[Value], position: int) -> Value:
    return array_read(input_sequence, position)


@onnx.op("SequenceInsert", since=11)
def sequence_insert(input_sequence: list[Value], tensor: Value, position: int | None = None) -> list[Value]:
    """Insert a tensor before `position`, or at the end."""
    length = array_length(input_sequence)
    at = length if position is None else valid_position(position, length, past_end=True)
    return [*input_sequence[:at], as_tensor(tensor), *input_sequence[at:]]


@onnx.op("SequenceErase", since=11)
def sequence_erase(input_sequence: list[Value], position: int = -1) -> list[Value]:
    at = valid_position(position, array_length(input_sequence))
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
    return (array_stack if new_axis else array_concat)(input_sequence, axis=axis, device=device)


@onnx.op("SequenceMap", since=17)
def sequence_map(input_sequence: list[Value], *additional_inputs: Value, body: Body) -> tuple[Value, ...]:
    """Run `body` on each tensor, with the matching tensor of each other sequence. Plain tensors are passed whole."""
    length, inputs = array_length(input_sequence), (input_sequence, *additional_inputs)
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
