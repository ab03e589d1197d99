"""Reductions and statistics. A classic op takes no axes to mean all, and never gives rank 0."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis
from graphmill.ops.core import reductions as core
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.shapes import distinct_axes
from graphmill.ops.mxnet.conversions import as_float, at_least_1d, filled
from graphmill.ops.mxnet.declaring import TWO_OUTPUTS, Size, op, variant
from graphmill.ops.mxnet.unary import round_half_away
from graphmill.ops.widening import Kernel, cast, on_reals


def _classic(
    kernel: Kernel, data: Tensor, *, axis: list[int] | None = None, keepdims: bool = False, exclude: bool = False
) -> Tensor:
    """Reduces over `axis`, or with `exclude` over the other axes."""
    axes = distinct_axes(axis, data.ndim) if axis else None
    if axes and exclude:
        axes = [each for each in range(data.ndim) if each not in axes]
    return at_least_1d(kernel(data, axes, keep_dims=keepdims))


def _skipping_nan(kernel: Kernel, identity: int) -> Kernel:
    return lambda x, axes, keep_dims: kernel(torch.where(x.isnan(), identity, x), axes, keep_dims=keep_dims)


_CLASSIC: dict[str, Kernel] = {
    "sum sum_axis _sparse_sum": core.reduce_sum,
    "mean _sparse_mean": core.reduce_mean,
    "prod": core.reduce_prod,
    "max max_axis": core.reduce_max,
    "min min_axis": core.reduce_min,
    "nansum": _skipping_nan(core.reduce_sum, 0),
    "nanprod": _skipping_nan(core.reduce_prod, 1),
    "_square_sum": core.reduce_sum_square,
}
for _names, _kernel in _CLASSIC.items():
    op(_names)(variant(_classic, _kernel))


@op("norm _sparse_norm")
def norm(
    data: Tensor,
    *,
    ord: Literal[1, 2] = 2,
    axis: list[int] | None = None,
    out_dtype: torch.dtype | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The L1 or L2 norm of all the elements on `axis`, also where those form a matrix."""
    wide = cast(data, torch.promote_types(data.dtype, out_dtype or data.dtype))
    result = _classic(core.reduce_l1 if ord == 1 else core.reduce_l2, wide, axis=axis, keepdims=keepdims)
    return cast(result, out_dtype or data.dtype)


def _variance(x: Tensor, axes: list[int] | None, keep_dims: bool, ddof: int = 0) -> Tensor:
    def kernel(x: Tensor) -> Tensor:
        centred = x - core.reduce_mean(x, axes, keep_dims=True)
        count = math.prod(x.shape if axes is None else (x.shape[axis] for axis in axes))
        return core.reduce_sum_square(centred, axes, keep_dims=keep_dims) / (count - ddof)

    return on_reals(kernel, x)


@op("moments", outputs=TWO_OUTPUTS)
def moments(data: Tensor, *, axes: list[int] | None = None, keepdims: bool = False) -> tuple[Tensor, Tensor]:
    """The mean and the variance."""
    return _classic(core.reduce_mean, data, axis=axes, keepdims=keepdims), _classic(
        _variance, data, axis=axes, keepdims=keepdims
    )


def _summed_as(x: Tensor, dtype: torch.dtype | None) -> Tensor:
    return cast(x, dtype or (torch.int64 if x.dtype == torch.bool else x.dtype))


def _extreme(
    kernel: Kernel, a: Tensor, *, axis: list[int] | None = None, keepdims: bool = False, initial: float | None = None
) -> Tensor:
    expect(initial is None, "no 'initial', which MXNet does not implement", initial)
    return kernel(a, axis and distinct_axes(axis, a.ndim), keep_dims=keepdims)


def _total(
    kernel: Kernel,
    a: Tensor,
    *,
    axis: list[int] | None = None,
    dtype: torch.dtype | None = None,
    keepdims: bool = False,
    initial: float | None = None,
) -> Tensor:
    if kernel is core.reduce_mean:
        a = as_float(a) if dtype is None else a
    wide = _summed_as(a, dtype and torch.promote_types(a.dtype, dtype))
    return cast(_extreme(kernel, wide, axis=axis, keepdims=keepdims, initial=initial), dtype or wide.dtype)


def _truth(kernel: Kernel, data: Tensor, *, axis: list[int] | None = None, keepdims: bool = False) -> Tensor:
    return _extreme(kernel, cast(data, torch.bool), axis=axis, keepdims=keepdims)


def _spread(
    is_root: bool,
    a: Tensor,
    *,
    axis: list[int] | None = None,
    dtype: torch.dtype | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Tensor:
    """The sum of squared deviations is divided by `ddof` less than their count."""
    variance = _variance(a if a.is_floating_point() else a.double(), axis, keepdims, ddof)
    return cast(variance.sqrt() if is_root else variance, dtype or a.dtype)


op("_np_sum")(variant(_total, core.reduce_sum))
op("_np_prod _np_product")(variant(_total, core.reduce_prod))
op("_npi_mean")(variant(_total, core.reduce_mean))
op("_np_max _np_amax")(variant(_extreme, core.reduce_max))
op("_np_min _np_amin")(variant(_extreme, core.reduce_min))
op("_np_all")(variant(_truth, core.reduce_min))
op("_np_any _np_sometrue")(variant(_truth, core.reduce_max))
op("_npi_var", outputs=("var",))(variant(_spread, False))
op("_npi_std", outputs=("std",))(variant(_spread, True))


@op("_np_cumsum cumsum")
def cumsum(a: Tensor, *, axis: int | None = None, dtype: torch.dtype | None = None) -> Tensor:
    """Running sums along `axis`, or through all the elements."""
    return core.cumsum(_summed_as(a.flatten() if axis is None else at_least_1d(a), dtype), axis or 0)


@op("_npi_average", outputs=TWO_OUTPUTS, when={"weights": {"weighted": (True,)}, "output1": {"returned": (True,)}})
def average(
    a: Tensor,
    weights: Tensor | None = None,
    *,
    axis: list[int] | None = None,
    returned: bool = False,
    weighted: bool = True,
) -> tuple[Tensor, Tensor]:
    """The weighted mean, and with `returned` the sum of the weights. A vector of weights lies along `axis`."""
    axes = distinct_axes(range(a.ndim) if axis is None else axis, a.ndim)
    if weights is None:
        return core.reduce_mean(a, axes), a.new_full((), math.prod(a.shape[each] for each in axes))
    if weights.ndim == a.ndim:
        expect_shape(weights, *a.shape)
        total = core.reduce_sum(weights, axes)
    else:
        expect(len(axes) == 1, "one axis for a vector of weights", axes)
        expect_shape(weights, a.shape[axes[0]])
        total, weights = core.reduce_sum(weights), weights.reshape(-1, *[1] * (a.ndim - 1 - axes[0]))
    return cast(core.reduce_sum(a * weights, axes) / total, a.dtype), total


@op("_npi_percentile", when={"q": {"q_scalar": (None,)}})
def percentile(
    a: Tensor,
    q: Tensor | None = None,
    *,
    axis: list[int] | None = None,
    interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
    keepdims: bool = False,
    q_scalar: float | None = None,
) -> Tensor:
    """The values below which `q` percent of those on `axis` lie. The axes of `q` come first."""
    q = filled((), q_scalar or 0, torch.float64, a.device) if q is None else q.double()
    q = expect_values(q, (q >= 0) & (q <= 100), lambda: "a percentage from 0 to 100")
    axes = distinct_axes(range(a.ndim) if axis is None else axis, a.ndim)
    kept = [size if at not in axes else 1 for at, size in enumerate(a.shape) if keepdims or at not in axes]
    count = math.prod(a.shape[each] for each in axes)
    expect(count > 0, "at least one element", 0, a)
    ordered = a.movedim(axes, list(range(len(axes)))).reshape(count, math.prod(kept)).sort(0).values
    ordered = ordered if a.dtype == torch.float64 else ordered.float()
    place = (q.flatten() * (count - 1) / 100).float()
    below, above = place.floor(), place.ceil()
    options = {"lower": below, "higher": above, "midpoint": (below + above) / 2, "nearest": round_half_away(place)}
    place = options.get(interpolation, place)
    low, high = (ordered.index_select(0, each.long().clamp(max=count - 1)) for each in (place, place.ceil()))
    share = place.frac()[:, None]
    return torch.where(share == 0, low, low * (1 - share) + high * share).reshape((*q.shape, *kept))


@op("_np_trace")
def trace(data: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return core.reduce_sum(data.diagonal(offset, axis1, axis2), [-1])


@op("_npi_diff")
def diff(a: Tensor, *, n: Size = 1, axis: int = -1) -> Tensor:
    """The differences of neighbours, taken `n` times."""
    axis = valid_axis(axis, a.ndim)
    return a.diff(n, axis) if n < a.shape[axis] else a.narrow(axis, 0, 0)


@op("_npi_ediff1d")
def ediff1d(
    input1: Tensor,
    *ends: Tensor,
    to_begin_arr_given: bool = False,
    to_end_arr_given: bool = False,
    to_begin_scalar: float | None = None,
    to_end_scalar: float | None = None,
) -> Tensor:
    """The differences of neighbours among all the elements, between two optional ends."""
    expect(len(ends) == to_begin_arr_given + to_end_arr_given, "one input for each end that is given", len(ends))

    def end(is_array: bool, position: int, number: float | None) -> Tensor:
        if is_array:
            return cast(ends[position].flatten(), input1.dtype)
        return filled([int(number is not None)], number or 0, input1.dtype, input1.device)

    first, last = end(to_begin_arr_given, 0, to_begin_scalar), end(to_end_arr_given, -1, to_end_scalar)
    return torch.cat([first, diff(input1.flatten()), last])


@op("_npi_polyval")
def polyval(p: Tensor, x: Tensor) -> Tensor:
    """The polynomial with the coefficients `p`, highest power first."""
    expect(p.ndim == 1, "a vector of coefficients", list(p.shape), p)
    result = torch.zeros_like(x)
    for coefficient in cast(p, x.dtype).unbind():
        result = result * x + coefficient
    return result
