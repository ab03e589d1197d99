"""Weights, biases and states that must fit a layer's input."""

from torch import Tensor

from graphmill.ops.checks import Mismatch


def expect_shape(tensor: Tensor | None, *shape: int) -> None:
    """An absent tensor passes."""
    if tensor is not None and tensor.shape != shape:
        raise Mismatch(f"shape {list(shape)}", list(tensor.shape), tensor)


def per_channel(values: Tensor, x: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the channels of `x`."""
    return values.reshape(-1, *[1] * (x.ndim - 2))
