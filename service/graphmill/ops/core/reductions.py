"""Reductions over axes, and running totals along one.

`axes` left out means every axis. An empty list means none, so each element is reduced alone.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import valid_axis
from graphmill.ops.core.arithmetic import mul
from graphmill.ops.core.operands import NotNegative, Positive
from graphmill.ops.core.rows import OFF_AXES, OFF_AXIS
from graphmill.ops.core.unary import absolute
from graphmill.ops.registry import core, onnx
from graphmill.ops.widening import Kernel, on_bits, on_floats, on_order, on_reals

type Widening = Callable[[Kernel, Tensor], Tensor]


def _reduce(widening: Widening, kernel: Kernel, x: Tensor, axes: list[int] | None, keep_dims: bool) -> Tensor:
    """Calls `kernel(x, dims, keep_dims)` with at least one dim, in order: to torch, no dims mean all of them."""
    named = range(x.ndim) if axes is None else [valid_axis(axis, x.ndim) for axis in axes]
    dims = [dim for dim in range(x.ndim) if dim in named]
    if not dims:
        x, dims, keep_dims = x.unsqueeze(0), [0], False
    return widening(lambda x: kernel(x, dims, keep_dims), x)


def _accumulating(kernel: Kernel, x: Tensor) -> Tensor:
    return on_floats(kernel, x) if x.is_floating_point() else on_bits(kernel, x)


@core.op(keeps_rows=OFF_AXES)
def reduce_sum(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The sum over `axes`, or over every axis if they are left out."""
    return _reduce(on_bits, torch.sum, x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_mean(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The mean over `axes`. That of integers is rounded toward zero."""
    if x.is_floating_point():
        return _reduce(on_bits, torch.mean, x, axes, keep_dims)

    def exact_mean(values: Tensor, dims: list[int], keep_dims: bool) -> Tensor:
        # Dividing before summing cannot overflow.
        values, count = values.long(), math.prod(values.shape[dim] for dim in dims) if values.numel() > 0 else 1
        rest = (values % count).sum(dims, keep_dims)
        floor: Tensor = (values // count).sum(dims, keep_dims) + rest // count
        return floor + ((floor < 0) & (rest % count != 0)) if x.dtype.is_signed else floor

    return _reduce(on_order, exact_mean, x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_prod(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The product over `axes`."""

    def product(x: Tensor, dims: list[int], keep_dims: bool) -> Tensor:
        for dim in reversed(dims):
            x = x.prod(dim, keep_dims)
        return x

    return _reduce(_accumulating, product, x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_max(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The largest value over `axes`. With no values it is the dtype's lowest."""
    return _extreme(torch.amax, _limits(x.dtype)[0], x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_min(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The smallest value over `axes`. With no values it is the dtype's highest."""
    return _extreme(torch.amin, _limits(x.dtype)[1], x, axes, keep_dims)


def _limits(dtype: torch.dtype) -> tuple[float, float]:
    if dtype.is_floating_point:
        return -math.inf, math.inf
    return (False, True) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)


def _extreme(kernel: Kernel, identity: float, x: Tensor, axes: list[int] | None, keep_dims: bool) -> Tensor:
    if x.numel() > 0:
        return _reduce(on_order, kernel, x, axes, keep_dims)
    shape = reduce_sum(x, axes, keep_dims=keep_dims).shape
    return torch.tensor(identity, dtype=x.dtype, device=x.device).expand(shape).contiguous()


@core.op(keeps_rows=OFF_AXES)
def reduce_l1(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The sum of absolute values over `axes`."""
    return reduce_sum(absolute(x), axes, keep_dims=keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_l2(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The Euclidean norm over `axes`."""
    return _reduce(on_reals, lambda x, *over: torch.linalg.vector_norm(x, 2, *over), x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_sum_square(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The sum of squares over `axes`."""
    return _reduce(_accumulating, lambda x, *over: mul(x, x).sum(*over), x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_log_sum(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """The logarithm of the sum over `axes`."""
    return _reduce(on_reals, lambda x, *over: x.sum(*over).log(), x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_log_sum_exp(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """`log(sum(exp(x)))` over `axes`, computed without overflow."""
    return _reduce(on_reals, torch.logsumexp, x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_norm(x: Tensor, axes: list[int] | None = None, *, p: Positive = 2, keep_dims: bool = False) -> Tensor:
    """The p-norm over `axes`. An infinite `p` gives the largest magnitude."""
    if x.numel() == 0:
        return reduce_sum(x, axes, keep_dims=keep_dims)
    return _reduce(on_reals, lambda x, *over: torch.linalg.vector_norm(x, p, *over), x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_variance(
    x: Tensor, axes: list[int] | None = None, *, correction: NotNegative = 0, keep_dims: bool = False
) -> Tensor:
    """The sum of squared distances from the mean over `axes`, divided by their count less `correction`."""

    def variance(x: Tensor, dims: list[int], keep_dims: bool) -> Tensor:
        count = x.new_full((), math.prod(x.shape[dim] for dim in dims))
        return (x - x.mean(dims, True)).square().sum(dims, keep_dims) / (count - correction).clamp(min=0)

    return _reduce(on_floats, variance, x, axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_std(
    x: Tensor, axes: list[int] | None = None, *, correction: NotNegative = 0, keep_dims: bool = False
) -> Tensor:
    """The square root of `reduce_variance`."""
    return on_floats(lambda x: reduce_variance(x, axes, correction=correction, keep_dims=keep_dims).sqrt(), x)


@core.op(keeps_rows=OFF_AXES)
def reduce_any(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """Whether any element over `axes` is true or other than zero."""
    return _reduce(on_bits, torch.any, x.bool(), axes, keep_dims)


@core.op(keeps_rows=OFF_AXES)
def reduce_all(x: Tensor, axes: list[int] | None = None, *, keep_dims: bool = False) -> Tensor:
    """Whether every element over `axes` is true or other than zero."""
    return _reduce(on_bits, torch.all, x.bool(), axes, keep_dims)


def _scan(kernel: Kernel, identity: int, x: Tensor, axis: int, exclusive: bool, reverse: bool) -> Tensor:
    axis = valid_axis(axis, x.ndim)

    def scan(x: Tensor) -> Tensor:
        if reverse:
            x = x.flip(axis)
        if exclusive:
            first = x.new_full((*x.shape[:axis], 1, *x.shape[axis + 1 :]), identity)
            x = torch.cat([first, x], axis).narrow(axis, 0, x.shape[axis])
        x = kernel(x, axis)
        return x.flip(axis) if reverse else x

    return _accumulating(scan, x)


@core.op(keeps_rows=OFF_AXIS)
@onnx.op("CumSum", since=11)
def cumsum(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Running sums. With `exclusive`, each leaves out its own element; with `reverse`, they start from the end."""
    return _scan(torch.cumsum, 0, x, axis, exclusive, reverse)


@core.op(keeps_rows=OFF_AXIS)
@onnx.op("CumProd", since=26)
def cumprod(x: Tensor, axis: int, *, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """Running products. With `exclusive`, each leaves out its own element; with `reverse`, they start from the end."""
    return _scan(torch.cumprod, 1, x, axis, exclusive, reverse)


@core.op(keeps_rows=OFF_AXIS)
@onnx.op("LogCumSumExp", since=29)
def log_cumsum_exp(x: Tensor, *, axis: int = 0) -> Tensor:
    """`log(cumsum(exp(x)))`, computed without overflow."""
    return on_floats(lambda x: x.logcumsumexp(valid_axis(axis, x.ndim)), x)


@core.op(keeps_rows=OFF_AXIS)
def cummax(x: Tensor, axis: int) -> Tensor:
    """The largest value so far along `axis`."""
    return on_order(lambda x: x.cummax(valid_axis(axis, x.ndim)).values, x)


@core.op(keeps_rows=OFF_AXIS)
def cummin(x: Tensor, axis: int) -> Tensor:
    """The smallest value so far along `axis`."""
    return on_order(lambda x: x.cummin(valid_axis(axis, x.ndim)).values, x)
