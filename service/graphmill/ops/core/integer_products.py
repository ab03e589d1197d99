"""Exact products of 8-bit integers."""

import functools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.convolution import conv
from graphmill.ops.core.quantization import per_row, single, spread
from graphmill.ops.core.rows import X
from graphmill.ops.core.windows import Count, Pads, Window, pad_spatial, window_over
from graphmill.ops.registry import core

# float32 holds any sum of this many products of two differences of bytes, since 256 * 255 * 255 < 2**24.
_EXACT_TERMS = 256


@core.op(keeps_rows=lambda given: ("a",) if given["a"].ndim >= max(given["b"].ndim, 2) else ())
def integer_matmul(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None) -> Tensor:
    """The exact int32 product of 8-bit matrices less their zero points: one in all, or per row of a and column of b."""
    expect(a.ndim > 0 and b.ndim > 0, "no scalars", (a.shape, b.shape))
    inner = -min(b.ndim, 2)
    expect(a.shape[-1] == b.shape[inner], "matrices whose inner sizes match", (a.shape, b.shape))
    a_zero = None if a_zero is None else per_row(a_zero)
    _expect_bytes(a, a_zero, -1)
    _expect_bytes(b, b_zero, inner)
    if b.ndim == 2 and _suits_byte_kernel(a, *b.shape):
        return _byte_product(_signed(a), _signed(b), _signed_zero(a, a_zero), _signed_zero(b, b_zero))
    return _exact_sum(torch.matmul, _centred(a, a_zero), -1, _centred(b, b_zero), inner, 1)


@core.op(keeps_rows=X)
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
    x_zero = None if x_zero is None else single(x_zero)
    weight_zero = None if weight_zero is None else spread(weight_zero, weight, 0, 0)
    _expect_bytes(x, x_zero, -1)
    _expect_bytes(weight, weight_zero, -1)
    if groups == 1 and _suits_byte_kernel(x, math.prod(weight.shape[1:]), weight.shape[0]):
        zero, window = _signed_zero(x, x_zero), window_over(x.shape, weight.shape[2:], strides, dilations, pads)
        columns, column_zero = _signed(weight).movedim(1, -1).flatten(1).t(), _signed_zero(weight, weight_zero)
        return _byte_product(_patches(_signed(x), zero, window), columns, zero, column_zero.flatten()).movedim(-1, 1)
    grouped, filters = _centred(x, x_zero).unflatten(1, (groups, weight.shape[1])), _centred(weight, weight_zero)

    def convolve(inputs: Tensor, taps: Tensor) -> Tensor:
        return conv(inputs.flatten(1, 2), taps, strides=strides, pads=pads, dilations=dilations, groups=groups)

    return _exact_sum(convolve, grouped, 2, filters, 1, math.prod(weight.shape[2:]))


def _expect_bytes(x: Tensor, zero_point: Tensor | None, summed_axis: int) -> None:
    expect(x.dtype in (torch.int8, torch.uint8), "int8 or uint8", x.dtype, x)
    if zero_point is not None:
        expect(zero_point.dtype == x.dtype, f"a zero point of {x.dtype}", zero_point.dtype, zero_point)
        constant = zero_point.ndim < -summed_axis or zero_point.shape[summed_axis] == 1
        expect(constant, "one zero point for all terms of a sum", list(zero_point.shape), zero_point)


def _centred(x: Tensor, zero_point: Tensor | None) -> Tensor:
    return x.float() if zero_point is None else x.float() - zero_point.float().expand_as(x)


def _exact_sum(
    product: Callable[[Tensor, Tensor], Tensor], a: Tensor, a_axis: int, b: Tensor, b_axis: int, terms_per_index: int
) -> Tensor:
    """A product that sums over the given axes. Floats carry it, for want of an integer kernel."""
    # cuDNN may pick a transform that rounds, which float64 has the bits to spare for.
    if not a.is_cpu or not isinstance(b.shape[b_axis], int) or not 0 < terms_per_index <= _EXACT_TERMS:
        return product(a.double(), b.double()).round().long().int()
    length = _EXACT_TERMS // terms_per_index
    pieces = zip(a.split(length, a_axis), b.split(length, b_axis), strict=True)
    return functools.reduce(torch.add, (product(*piece).int() for piece in pieces))


@functools.cache
def has_byte_kernel() -> bool:
    """Whether this CPU multiplies int8 matrices quickly and exactly. Without VNNI, pairs of terms saturate 16 bits."""

    def is_exact() -> bool:
        extremes = torch.full((32, 4099), 127, dtype=torch.int8)
        return bool((torch._int_mm(extremes, extremes.t()) == 127 * 127 * 4099).all())

    # On another thread, which a trace that is under way does not see.
    with ThreadPoolExecutor(1) as pool:
        return bool(torch.cpu.get_capabilities().get("avx512_vnni")) and pool.submit(is_exact).result()


def _suits_byte_kernel(x: Tensor, terms: int, columns: int) -> bool:
    return x.is_cpu and x.numel() > 0 and terms > 1 and columns > 1 and has_byte_kernel()


def _signed(x: Tensor) -> Tensor:
    """A uint8 less 128, and an int8 as it is."""
    return x if x.dtype == torch.int8 else (x ^ 128).to(torch.int8)


def _signed_zero(x: Tensor, zero_point: Tensor | None) -> Tensor:
    """The zero point of `_signed(x)`."""
    return _signed(torch.zeros((), dtype=x.dtype) if zero_point is None else zero_point)


def _byte_product(a: Tensor, b: Tensor, a_zero: Tensor, b_zero: Tensor) -> Tensor:
    """The kernel knows no zero points, so they are multiplied out. int32 wraps, which keeps the total right."""
    terms, columns = b.shape
    sums = torch._int_mm(a.reshape(-1, terms).contiguous(), b).reshape(*a.shape[:-1], columns)
    column_sums = torch._int_mm(torch.ones(1, terms, dtype=torch.int8), b)[0] - terms * b_zero.int()
    row_sums = a.sum(-1, keepdim=True, dtype=torch.int32)
    return (sums - a_zero.int() * column_sums - row_sums * b_zero.int()).reshape(sums.shape)


def _patches(x: Tensor, fill: Tensor, window: Window) -> Tensor:
    """What each window sees, as [batch, *positions, taps * channels]."""
    x = x.movedim(1, -1)
    if not window.symmetric or any(window.begins):
        x = pad_spatial(x ^ fill, [*window.begins, 0], [*window.ends, 0]) ^ fill
    for axis, (span, stride, dilation) in enumerate(zip(window.spans, window.strides, window.dilations, strict=True)):
        expect(x.shape[axis + 1] >= span, f"at least {span} positions, with the padding", x.shape[axis + 1])
        x = x.unfold(axis + 1, span, stride)[..., ::dilation]
    rank = len(window.kernel)
    return x.movedim(rank + 1, -1).flatten(rank + 1)
