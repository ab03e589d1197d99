"""Normalizations. Statistics are taken in float32 or wider, and variances are those of the population."""

from typing import Annotated

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.operands import expect_shape, per_channel, setting
from graphmill.ops.core.pooling import Power
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.reductions import reduce_mean, reduce_variance
from graphmill.ops.core.rows import OFF_AXES, OFF_AXIS, X
from graphmill.ops.core.shapes import at_least
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import Arguments, core

type Epsilon = Annotated[float, msgspec.Meta(ge=0)]


def _channels(given: Arguments) -> tuple[int]:
    return (given["x"].shape[1] if given["x"].ndim > 1 else 1,)


def _trailing_axes(given: Arguments) -> tuple[int, ...]:
    return tuple(given["x"].shape[given["axis"] :])


_PER_CHANNEL = {"scale": _channels, "bias": _channels}
_STATISTICS = {"mean": _channels, "variance": _channels}


@core.op(keeps_rows=X, parameters={**_PER_CHANNEL, **_STATISTICS}, auxiliary=tuple(_STATISTICS))
def batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, epsilon: Tensor | Epsilon = 1e-5
) -> Tensor:
    """Normalizes each channel by the given statistics."""
    _expect_per_channel(x, scale, bias, mean, variance)
    wide = at_least_float32(x)
    # Neither depends on `x`, so both fold into constants, and from there into a convolution.
    factor = scale.to(wide.dtype) * torch.rsqrt(variance.to(wide.dtype) + setting(epsilon, wide, Epsilon))
    shift = bias.to(wide.dtype) - mean.to(wide.dtype) * factor
    return (wide * per_channel(factor, x) + per_channel(shift, x)).to(x.dtype)


@core.op(outputs=("y", "mean", "variance"), parameters={**_PER_CHANNEL, **_STATISTICS}, auxiliary=tuple(_STATISTICS))
def batch_norm_training(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: Tensor | Epsilon = 1e-5,
    momentum: Tensor | float = 0.9,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalizes each channel by its own statistics. Also gives the running ones, which keep `momentum` of the old."""
    _expect_per_channel(x, mean, variance)
    if x.numel() == 0:  # an empty batch has no statistics to add
        return batch_norm(x, scale, bias, mean, variance, epsilon), mean, variance
    columns = at_least_float32(x if x.ndim > 1 else x[:, None])
    momentum = setting(momentum, columns)
    new_variance, new_mean = torch.var_mean(columns, [0, *range(2, x.ndim)], correction=0)
    return (
        batch_norm(x, scale, bias, new_mean, new_variance, epsilon=epsilon),
        (mean * momentum + new_mean * (1 - momentum)).to(mean.dtype),
        (variance * momentum + new_variance * (1 - momentum)).to(variance.dtype),
    )


@core.op(keeps_rows=X, parameters=dict(_PER_CHANNEL))
def group_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: Tensor | Epsilon = 1e-5,
    *,
    groups: Count,
) -> Tensor:
    """Normalizes each sample within `groups` equal runs of channels."""
    expect(x.ndim >= 2, "batch and channel axes", x.shape, x)
    expect(x.shape[1] % groups == 0, "channels that split evenly into the groups", x.shape, x)
    _expect_per_channel(x, scale, bias)
    if x.numel() == 0:
        return x
    if isinstance(epsilon, Tensor):
        runs = torch.unflatten(at_least_float32(x), 1, (groups, x.shape[1] // groups))
        y = standardize(runs, list(range(2, runs.ndim)), epsilon).flatten(1, 2)
        y = y if scale is None else y * per_channel(scale, x)
        return (y if bias is None else y + per_channel(bias, x)).to(x.dtype)
    # `F.group_norm` refuses groups of one value.
    return torch.group_norm(x, groups, scale, bias, epsilon)


@core.op(keeps_rows=X, parameters=dict(_PER_CHANNEL))
def instance_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, epsilon: Tensor | Epsilon = 1e-5
) -> Tensor:
    """Normalizes each channel of each sample."""
    expect(x.ndim >= 3, "batch, channel and at least one more axis", x.shape, x)
    channels = x.shape[1] if scale is None else scale.numel()  # a weight's size is never symbolic
    _expect_per_channel(x, scale, bias)
    return group_norm(x, scale, bias, groups=at_least(channels, 1), epsilon=epsilon)


@core.op(keeps_rows=OFF_AXIS, parameters={"scale": _trailing_axes, "bias": _trailing_axes})
def layer_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: Tensor | Epsilon = 1e-5,
    *,
    axis: int = -1,
) -> Tensor:
    """Normalizes over `axis` and all later axes. `scale` and `bias` broadcast to `x`."""
    shape = x.shape[valid_axis(axis, x.ndim) :]
    if isinstance(epsilon, Tensor):
        y = standardize(x, list(range(-len(shape), 0)), epsilon)
    elif all(each is None or (each.shape == shape and each.dtype == x.dtype) for each in (scale, bias)):
        return F.layer_norm(x, shape, scale, bias, epsilon)
    else:
        y = F.layer_norm(x, shape, eps=epsilon)
    y = y if scale is None else y * scale.expand_as(x)
    return (y if bias is None else y + bias.expand_as(x)).to(x.dtype)


@core.op(keeps_rows=OFF_AXIS, parameters={"scale": _trailing_axes})
def rms_norm(x: Tensor, scale: Tensor | None = None, epsilon: Tensor | Epsilon = 1e-5, *, axis: int = -1) -> Tensor:
    """Divides by the root mean square over `axis` and all later axes. The result has the type of `scale`."""
    shape = x.shape[valid_axis(axis, x.ndim) :]
    if isinstance(epsilon, Tensor):
        wide = at_least_float32(x)
        y = wide * (wide.square().mean(list(range(-len(shape), 0)), True) + setting(epsilon, wide, Epsilon)).rsqrt()
        return y.to(x.dtype) if scale is None else y.to(scale.dtype) * scale.expand_as(x)
    if scale is None or (scale.shape == shape and scale.dtype == x.dtype):
        return F.rms_norm(x, shape, scale, epsilon)
    return F.rms_norm(at_least_float32(x), shape, eps=epsilon).to(scale.dtype) * scale.expand_as(x)


@core.op(keeps_rows=OFF_AXES)
def standardize(x: Tensor, axes: list[int] | None = None, epsilon: Tensor | Epsilon = 1e-5) -> Tensor:
    """`(x - mean) / sqrt(variance + epsilon)` over `axes`, or over every axis if they are left out."""
    expect(x.is_floating_point(), "floating-point numbers", x.dtype, x)
    wide = at_least_float32(x)
    spread = reduce_variance(wide, axes, keep_dims=True) + setting(epsilon, wide, Epsilon)
    return ((wide - reduce_mean(wide, axes, keep_dims=True)) * spread.rsqrt()).to(x.dtype)


@core.op(keeps_rows=OFF_AXIS)
def lp_normalize(x: Tensor, *, axis: int = -1, p: Power = 2) -> Tensor:
    """Divides by the p-norm along `axis`. A slice of zeros stays zero."""
    # The squares of any float32 fit in float64.
    norm = torch.linalg.vector_norm(x, p, valid_axis(axis, x.ndim), keepdim=True, dtype=torch.float64)
    return (x / torch.where(norm == 0, 1, norm)).to(x.dtype)


@core.op(keeps_rows=X)
def local_response_norm(
    x: Tensor, *, size: Count, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    """Divides by (bias + alpha * mean square of `size` neighbouring channels) ** beta."""
    expect(x.ndim >= 2, "batch and channel axes", x.shape, x)
    if x.numel() == 0:
        return x
    wide = at_least_float32(x)
    squares = F.pad(wide.square(), [0, 0] * (x.ndim - 2) + [(size - 1) // 2, size // 2])
    return (wide * (bias + alpha / size * squares.unfold(1, size, 1).sum(-1)).pow(-beta)).to(x.dtype)


def _expect_per_channel(x: Tensor, *vectors: Tensor | None) -> None:
    expect(x.ndim > 0 and x.is_floating_point(), "floats with at least one axis", (x.dtype, x.shape), x)
    channels = x.shape[1] if x.ndim > 1 else 1
    for vector in vectors:
        expect_shape(vector, channels)
