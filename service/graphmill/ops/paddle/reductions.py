"""Reductions over axes, and running totals along one."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import reductions
from graphmill.ops.paddle.operands import axis_of
from graphmill.ops.paddle.twins import NEVER, PADDLE_2_3, PADDLE_2_5, twins
from graphmill.ops.widening import Kernel, cast


def axes_of(x: Tensor, axis: list[int] | None, everything: bool = False) -> list[int] | None:
    """No axes mean all of them."""
    return None if everything or not axis or x.ndim == 0 else axis


def _reduction(
    pir_names: str,
    older: str,
    kernel: Kernel,
    since: int = 0,
    int32_as: torch.dtype = torch.int32,
    scalars_since: int = PADDLE_2_5,
) -> None:
    @twins(
        pir_names,
        older,
        "X AxisTensor|AxisTensorList|dim",
        renamed="keepdim=keep_dim dtype=out_dtype",
        defaults={"axis": [0]},
        idle="in_dtype",
        since=since,
        scalars_since=scalars_since,
    )
    def reduce(
        x: Tensor,
        axis: list[int] | None = None,
        *,
        keepdim: bool = False,
        reduce_all: bool = False,
        dtype: torch.dtype | None = None,
    ) -> Tensor:
        dtype = dtype or (int32_as if x.dtype == torch.int32 else x.dtype)
        return kernel(cast(x, dtype), axes_of(x, axis, reduce_all), keep_dims=keepdim)


def _sum(x: Tensor, axes: list[int] | None, *, keep_dims: bool) -> Tensor:
    return reductions.reduce_sum(x.long() if x.dtype == torch.bool else x, axes, keep_dims=keep_dims)


_reduction("", "reduce_sum", _sum, scalars_since=NEVER)
_reduction("", "reduce_sum", _sum, PADDLE_2_3, int32_as=torch.int64)
_reduction("mean", "reduce_mean", reductions.reduce_mean)
_reduction("prod", "reduce_prod", reductions.reduce_prod)
_reduction("max amax", "reduce_max reduce_amax", reductions.reduce_max)
_reduction("min amin", "reduce_min reduce_amin", reductions.reduce_min)
_reduction("all", "reduce_all", reductions.reduce_all)
_reduction("any", "reduce_any", reductions.reduce_any)


@twins("sum")
def total(
    x: Tensor, axis: list[int] | None = None, *, dtype: torch.dtype | None = None, keepdim: bool = False
) -> Tensor:
    """Booleans and int32 add up as int64, unless a dtype is given."""
    dtype = dtype or (torch.int64 if x.dtype in (torch.bool, torch.int32) else x.dtype)
    return cast(_sum(cast(x, dtype), axes_of(x, axis), keep_dims=keepdim), dtype)


@twins("nansum")
def nansum(
    x: Tensor, axis: list[int] | None = None, *, dtype: torch.dtype | None = None, keepdim: bool = False
) -> Tensor:
    return total(torch.where(x.isnan(), 0, x), axis, dtype=dtype, keepdim=keepdim)


@twins("mean_all", "mean", scalars_since=PADDLE_2_5)
def mean_all(x: Tensor) -> Tensor:
    return x.mean()


@twins("logsumexp", "logsumexp", defaults={"axis": [0]}, scalars_since=PADDLE_2_5)
def logsumexp(x: Tensor, *, axis: list[int] | None = None, keepdim: bool = False, reduce_all: bool = False) -> Tensor:
    return reductions.reduce_log_sum_exp(x, axes_of(x, axis, reduce_all), keep_dims=keepdim)


@twins("frobenius_norm", "frobenius_norm", "X dim", idle="in_dtype out_dtype", scalars_since=PADDLE_2_5)
def frobenius_norm(x: Tensor, axis: list[int] | None, *, keep_dim: bool = False, reduce_all: bool = False) -> Tensor:
    return reductions.reduce_l2(x, axes_of(x, axis, reduce_all), keep_dims=keep_dim)


@twins("p_norm", "p_norm", scalars_since=PADDLE_2_5)
def p_norm(
    x: Tensor,
    *,
    porder: float = 2.0,
    axis: int = -1,
    epsilon: float = 1e-12,
    keepdim: bool = False,
    asvector: bool = False,
) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(x, porder, None if asvector else axis_of(x, axis), keepdim)
    return norm


@twins("dist", "dist", "X Y", scalars_since=PADDLE_2_5)
def distance(x: Tensor, y: Tensor, *, p: float = 2.0) -> Tensor:
    return p_norm(x - y, porder=p, asvector=True)


@twins("l1_norm", "l1_norm", scalars_since=PADDLE_2_5)
def l1_norm(x: Tensor) -> Tensor:
    return x.abs().sum()


@twins("squared_l2_norm", "squared_l2_norm")
def squared_l2_norm(x: Tensor) -> Tensor:
    return x.square().sum().reshape(1)


@twins("var")
def variance(
    x: Tensor, *, axis: list[int] | None = None, keepdim: bool = False, unbiased: bool = True, correction: float = 1
) -> Tensor:
    return x.var(axes_of(x, axis), correction=correction, keepdim=keepdim)


@twins("std")
def deviation(
    x: Tensor, *, axis: list[int] | None = None, keepdim: bool = False, unbiased: bool = True, correction: float = 1
) -> Tensor:
    return variance(x, axis=axis, keepdim=keepdim, correction=correction).sqrt()


def _median_op(pir_name: str, older: str, skips_nan: bool) -> None:
    @twins(pir_name, older, "X axis", scalars_since=PADDLE_2_5)
    def median(
        x: Tensor, axis: list[int] | None = None, *, keepdim: bool = True, mode: Literal["avg", "min"] = "avg"
    ) -> tuple[Tensor, ...]:
        """The mean of the middle two, or the lower of them with its position."""
        axes = sorted({axis_of(x, each) for each in axes_of(x, axis) or range(x.ndim)})
        shape = [1 if at in axes else size for at, size in enumerate(x.shape) if keepdim or at not in axes]
        rows = x.movedim(axes, list(range(-len(axes), 0))).reshape(-1, math.prod(x.shape[at] for at in axes))
        expect(rows.shape[1] > 0, "elements to take the median of", x.shape, x)
        values, order = rows.sort(dim=1, stable=True)
        count = (~rows.isnan()).sum(1, keepdim=True)
        low = (count - 1).clamp(min=0) // 2
        high = count // 2
        if not skips_nan:  # the first NaN
            low, high = (torch.where(count < rows.shape[1], count, each) for each in (low, high))
        if mode == "min":
            return values.gather(1, low).reshape(shape), order.gather(1, low).reshape(shape)
        return (((values.gather(1, low) + values.gather(1, high)) / 2).reshape(shape),)


_median_op("median", "", skips_nan=False)
_median_op("nanmedian", "nanmedian", skips_nan=True)


@twins("cumsum", "cumsum", "X axis")
def cumsum(
    x: Tensor, axis: int = -1, *, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    source = x.flatten() if flatten or x.ndim == 0 else x
    y = reductions.cumsum(source, 0 if flatten else axis, exclusive=exclusive, reverse=reverse)
    return y if flatten or x.ndim else y[0]


@twins("cumprod", "cumprod")
def cumprod(x: Tensor, *, dim: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    return reductions.cumprod(x, dim, exclusive=exclusive, reverse=reverse) if x.ndim else x


@twins("logcumsumexp", "logcumsumexp")
def logcumsumexp(
    x: Tensor, *, axis: int = -1, flatten: bool = False, exclusive: Literal[False] = False, reverse: bool = False
) -> Tensor:
    x, axis = (x.flatten(), 0) if flatten else (x, axis_of(x, axis))
    return x.flip(axis).logcumsumexp(axis).flip(axis) if reverse else x.logcumsumexp(axis)


@twins("cummax", "cummax", "x", "out indices")
def cummax(x: Tensor, *, axis: int = -1, dtype: torch.dtype = torch.int64) -> tuple[Tensor, Tensor]:
    values, indices = x.cummax(axis_of(x, axis))
    return values, indices.to(dtype)


@twins("cummin", "cummin", "x", "out indices")
def cummin(x: Tensor, *, axis: int = -1, dtype: torch.dtype = torch.int64) -> tuple[Tensor, Tensor]:
    values, indices = x.cummin(axis_of(x, axis))
    return values, indices.to(dtype)
