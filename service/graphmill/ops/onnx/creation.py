"""ONNX's ops that make a tensor from sizes and numbers."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.shapes import expect_sizes
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Device


@onnx.op("ConstantOfShape", since=9)
def constant_of_shape(input: list[int], *, value: Tensor | None = None, device: Device) -> Tensor:
    """A tensor of the shape `input`, filled with `value`; by default a float32 zero."""
    expect_sizes(input)
    if value is None:
        return torch.zeros(input, dtype=torch.float32, device=device)
    expect(value.numel() == 1, "one element in 'value'", value.numel())
    return value.to(device).reshape(()).expand(input)
