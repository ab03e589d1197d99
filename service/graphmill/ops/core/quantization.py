"""Linear quantization."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import cast
from graphmill.ops.core.narrow import from_narrow, holds_floats
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import as_float, rounded_to
from graphmill.ops.core.rows import X
from graphmill.ops.core.windows import Margin
from graphmill.ops.registry import core, onnx

_nudge: ContextVar[float] = ContextVar("nudge", default=0.0)


@contextmanager
def nudging_roundings(steps: float) -> Iterator[None]:
    """Moves every value by this fraction of a step before it is quantized, to show what hangs on close calls."""
    token = _nudge.set(steps)
    try:
        yield
    finally:
        _nudge.reset(token)


def nudged(steps: Tensor) -> Tensor:
    """For a value that is about to be rounded to whole steps."""
    return steps + nudge if (nudge := _nudge.get()) else steps


@core.op(keeps_rows=X)
def quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    dtype: torch.dtype,
    axis: int = 1,
    block_size: Margin = 0,
    saturate: bool = True,
) -> Tensor:
    """round(x / scale) + zero_point, saturated. There is one scale, one per slice along `axis`, or one per block."""
    quotient = as_float(x / spread(scale, x, axis, block_size))
    zero_point = None if zero_point is None else spread(from_narrow(zero_point), x, axis, block_size)
    return to_quantized(quotient, zero_point, dtype, saturate)


@core.op(keeps_rows=X)
def dequantize(
    x: Tensor, scale: Tensor, zero_point: Tensor | None = None, *, axis: int = 1, block_size: Margin = 0
) -> Tensor:
    """(x - zero_point) * scale, in float32. There is one scale, one per slice along `axis`, or one per block."""
    centred = as_float(x) if zero_point is None else as_float(x) - spread(as_float(zero_point), x, axis, block_size)
    return centred.float() * spread(scale.float(), x, axis, block_size)


@core.op(outputs=("y", "scale", "zero_point"))
@onnx.op("DynamicQuantizeLinear", since=11)
def dynamic_quantize(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Quantizes to uint8 over the range of `x` and zero. Also gives the scale and the zero point."""
    values = x if x.numel() else x.new_zeros(1)
    lowest, highest = values.amin().clamp(max=0), values.amax().clamp(min=0)
    # Every later rounding hangs on the last bit of this quotient, which float64 keeps safe from a compiler.
    scale = torch.where(highest == lowest, 1, ((highest - lowest).double() / 255).to(x.dtype))
    zero_point = to_quantized(-lowest / scale, None, torch.uint8)
    return quantize(x, scale, zero_point, dtype=torch.uint8), scale, zero_point


@core.op(keeps_rows=X)
def fake_quantize(
    x: Tensor, scale: Tensor, zero_point: Tensor | None = None, *, low: int = -128, high: int = 127, axis: int = 1
) -> Tensor:
    """`x` after quantizing to the integers from `low` to `high` and back. Gradients pass straight through rounding."""
    expect(x.is_floating_point(), "floating-point numbers", x.dtype, x)
    expect(low <= high, "a low that is not above high", [low, high])
    wide = as_float(x)
    step = spread(scale.to(wide.dtype), x, axis, 0)
    zero = 0 if zero_point is None else spread(zero_point.to(wide.dtype), x, axis, 0)
    exact = wide / step
    rounded = nudged(exact.detach()).round() + zero
    clipped = rounded.clamp(low, high)
    passing = torch.where(clipped == rounded, exact, 0)
    return ((clipped - zero + (passing - passing.detach())) * step).to(x.dtype)


def to_quantized(steps: Tensor, zero_point: Tensor | None, dtype: torch.dtype, saturate: bool = True) -> Tensor:
    """A value that is already in units of the scale, as `dtype`."""
    if holds_floats(dtype):
        steps = steps * (1 + nudge / 8) if (nudge := _nudge.get()) else steps
        return cast(steps if zero_point is None else steps + zero_point.float(), dtype=dtype, saturate=saturate)
    steps = nudged(steps if dtype.itemsize <= 2 else steps.double())
    # Ties go to even before the zero point is added.
    return rounded_to(steps if zero_point is None else steps.round() + zero_point.to(steps.dtype), dtype)


def per_row(values: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the rows of a matrix."""
    return values[:, None] if values.ndim == 1 and values.numel() != 1 else values


def single(value: Tensor) -> Tensor:
    """A scale or zero point for a whole tensor, as a scalar."""
    expect(value.numel() == 1, "one value", list(value.shape), value)
    return value.reshape(())


def spread(values: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """Scales or zero points, shaped to broadcast to `x`."""
    if values.ndim <= 1 and values.numel() == 1:
        return values.reshape(())
    axis = valid_axis(axis, x.ndim)
    if not block_size:
        expect_shape(values, x.shape[axis])
        return values.reshape(-1, *[1] * (x.ndim - axis - 1))
    expect_shape(values, *x.shape[:axis], (x.shape[axis] + block_size - 1) // block_size, *x.shape[axis + 1 :])
    return (
        as_float(values).index_select(axis, torch.arange(x.shape[axis], device=x.device) // block_size).to(values.dtype)
    )
