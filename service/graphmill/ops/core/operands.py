"""Weights, biases and states that must fit a layer's input."""

from typing import cast

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch


def expect_shape(tensor: Tensor | None, *shape: int) -> None:
    """An absent tensor passes."""
    if tensor is not None and tensor.shape != shape:
        raise Mismatch(f"shape {list(shape)}", list(tensor.shape), tensor)


def host_number(scalar: Tensor) -> float | None:
    """Its value, if reading that costs nothing and loses no gradient. Some kernels are far faster given a number."""
    is_plain = type(scalar) is Tensor and not scalar.requires_grad and not torch._C._are_functorch_transforms_active()
    # Unlike `item`, `tolist` is not an op, so a trace reads a constant with it too.
    return cast(float, scalar.tolist()) if is_plain and scalar.is_cpu and scalar.ndim == 0 else None


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the channels of `x`."""
    return values.reshape(-1, *[1] * (x.ndim - 2))
