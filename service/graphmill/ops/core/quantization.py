"""Linear quantization, and exact products of 8-bit integers."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import cast
from graphmill.ops.core.convolution import conv
from graphmill.ops.core.narrow import from_narrow, holds_floats
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import as_float, rounded_to
from graphmill.ops.core.windows import Count, Margin, Pads
from graphmill.ops.registry import core

# float32 holds any sum of this many products of two differences of bytes, since 256 * 255 * 255 < 2**24.
_EXACT_TERMS = 256


@core.op()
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
    quotient = as_float(x / _spread(scale, x, axis, block_size))
    zero_point = None if zero_point is None else _spread(from_narrow(zero_point), x, axis, block_size)
    return to_quantized(quotient, zero_point, dtype, saturate)


@core.op()
def dequantize(
    x: Tensor, scale: Tensor, zero_point: Tensor | None = None, *, axis: int = 1, block_size: Margin = 0
) -> Tensor:
    """(x - zero_point) * scale, in float32. There is one scale, one per slice along `axis`, or one per block."""
    centred = as_float(x) if zero_point is None else as_float(x) - _spread(as_float(zero_point), x, axis, block_size)
    return centred.float() * _spread(scale.float(), x, axis, block_size)


@core.op()
def integer_matmul(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Tensor:
    """The exact int32 product of 8-bit matrices less their zero points: one in all, or per row of a and column of b."""
    expect(a.ndim > 0 and b.ndim > 0, "no scalars", (a.shape, b.shape))
    inner = -min(b.ndim, 2)
    expect(a.shape[-1] == b.shape[inner], "matrices whose inner sizes match", (a.shape, b.shape))
    left, right = _centred(a, None if a_zero is None else per_row(a_zero)), _centred(b, b_zero)
    return _exact_sum(torch.matmul, left, -1, right, inner, 1)


@core.op()
def integer_conv(
    x: Tensor,
    weight: Tensor,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    groups: Count = 1,
) -> Tensor:
    """The exact int32 convolution of 8-bit values less their zero points. The weight may have one per filter."""
    fits = x.ndim == weight.ndim >= 3 and x.shape[1] == weight.shape[1] * groups
    expect(fits, "an input with the axes and channels that the weight takes", x.shape, x)
    if x_zero is not None:
        expect(x_zero.numel() == 1, "one zero point for the input", x_zero.shape, x_zero)
    grouped = _centred(x, x_zero).unflatten(1, (groups, weight.shape[1]))
    filters = _centred(weight, None if weight_zero is None else _spread(weight_zero, weight, 0, 0))

    def convolve(inputs: Tensor, taps: Tensor) -> Tensor:
        return conv(inputs.flatten(1, 2), taps, strides=strides, pads=pads, dilations=dilations, groups=groups)

    return _exact_sum(convolve, grouped, 2, filters, 1, math.prod(weight.shape[2:]))


def to_quantized(steps: Tensor, zero_point: Tensor | None, dtype: torch.dtype, saturate: bool = True) -> Tensor:
    """A value that is already in units of the scale, as `dtype`."""
    if holds_floats(dtype):
        return cast(steps if zero_point is None else steps + zero_point.float(), dtype=dtype, saturate=saturate)
    steps = steps if dtype.itemsize <= 2 else steps.double()
    # Ties go to even before the zero point is added.
    return rounded_to(steps if zero_point is None else steps.round() + zero_point.to(steps.dtype), dtype)


def per_row(values: Tensor) -> Tensor:
    """A vector, shaped to broadcast along the rows of a matrix."""
    return values[:, None] if values.ndim == 1 and values.numel() != 1 else values


def _spread(values: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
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


def _centred(x: Tensor, zero_point: Tensor | None) -> Tensor:
    expect(x.dtype in (torch.int8, torch.uint8), "int8 or uint8", x.dtype, x)
    if zero_point is None:
        return x.float()
    expect(zero_point.dtype == x.dtype, f"a zero point of {x.dtype}", zero_point.dtype, zero_point)
    return x.float() - zero_point.float().expand_as(x)


def _exact_sum(
    product: Callable[[Tensor, Tensor], Tensor], a: Tensor, a_axis: int, b: Tensor, b_axis: int, terms_per_index: int
) -> Tensor:
    """A product that sums over the given axes. torch's integer kernels are slow or absent, so floats carry it."""
    # cuDNN may pick a transform that rounds, which float64 has the bits to spare for.
    if not a.is_cpu or not isinstance(b.shape[b_axis], int) or not 0 < terms_per_index <= _EXACT_TERMS:
        return product(a.double(), b.double()).round().long().int()
    length = _EXACT_TERMS // terms_per_index
    pieces = zip(a.split(length, a_axis), b.split(length, b_axis), strict=True)
    return functools.reduce(torch.add, (product(*piece).int() for piece in pieces))
