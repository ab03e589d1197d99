"""Normalizations. Statistics are taken in float32 or wider, and variances are those of the population."""

from typing import Annotated

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.operands import expect_shape, per_channel
from graphmill.ops.core.pooling import Power
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.shapes import at_least
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core

type Epsilon = Annotated[float, msgspec.Meta(ge=0)]


@core.op()
def batch_norm(
    x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor, *, epsilon: Epsilon = 1e-5
) -> Tensor:
    """Normalizes each channel by the given statistics."""
    _expect_per_channel(x, scale, bias, mean, variance)
    wide = at_least_float32(x)
    # Neither depends on `x`, so both fold into constants, and from there into a convolution.
    factor = scale.to(wide.dtype) * torch.rsqrt(variance.to(wide.dtype) + epsilon)
    shift = bias.to(wide.dtype) - mean.to(wide.dtype) * factor
    return (wide * per_channel(factor, x) + per_channel(shift, x)).to(x.dtype)


@core.op()
def batch_norm_training(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: Epsilon = 1e-5,
    momentum: float = 0.9,
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalizes each channel by its own statistics. Also gives the running ones, which keep `momentum` of the old."""
    _expect_per_channel(x, mean, variance)
    columns = at_least_float32(x if x.ndim > 1 else x[:, None])
    new_variance, new_mean = torch.var_mean(columns, [0, *range(2, x.ndim)], correction=0)
    return (
        batch_norm(x, scale, bias, new_mean, new_variance, epsilon=epsilon),
        (mean * momentum + new_mean * (1 - momentum)).to(mean.dtype),
        (variance * momentum + new_variance * (1 - momentum)).to(variance.dtype),
    )


@core.op()
def group_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, *, groups: Count, epsilon: Epsilon = 1e-5
) -> Tensor:
    """Normalizes each sample within `groups` equal runs of channels."""
    expect(x.ndim >= 2, "batch and channel axes", x.shape, x)
    expect(x.shape[1] % groups == 0, "channels that split evenly into the groups", x.shape, x)
    _expect_per_channel(x, scale, bias)
    # `F.group_norm` refuses groups of one value.
    return torch.group_norm(x, groups, scale, bias, epsilon)


@core.op()
def instance_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, *, epsilon: Epsilon = 1e-5
) -> Tensor:
    """Normalizes each channel of each sample."""
    expect(x.ndim >= 3, "batch, channel and at least one more axis", x.shape, x)
    channels = x.shape[1] if scale is None else scale.numel()  # a weight's size is never symbolic
    _expect_per_channel(x, scale, bias)
    return group_norm(x, scale, bias, groups=at_least(channels, 1), epsilon=epsilon)


@core.op()
def layer_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, *, axis: int = -1, epsilon: Epsilon = 1e-5
) -> Tensor:
    """Normalizes over `axis` and all later axes. `scale` and `bias` broadcast to `x`."""
    shape = x.shape[valid_axis(axis, x.ndim) :]
    if all(each is None or (each.shape == shape and each.dtype == x.dtype) for each in (scale, bias)):
        return F.layer_norm(x, shape, scale, bias, epsilon)
    y = F.layer_norm(x, shape, eps=epsilon)
    y = y if scale is None else y * scale.expand_as(x)
    return (y if bias is None else y + bias.expand_as(x)).to(x.dtype)


@core.op()
def rms_norm(x: Tensor, scale: Tensor | None = None, *, axis: int = -1, epsilon: Epsilon = 1e-5) -> Tensor:
    """Divides by the root mean square over `axis` and all later axes. The result has the type of `scale`."""
    shape = x.shape[valid_axis(axis, x.ndim) :]
    if scale is None or (scale.shape == shape and scale.dtype == x.dtype):
        return F.rms_norm(x, shape, scale, epsilon)
    return F.rms_norm(at_least_float32(x), shape, eps=epsilon).to(scale.dtype) * scale.expand_as(x)


@core.op()
def lp_normalize(x: Tensor, *, axis: int = -1, p: Power = 2) -> Tensor:
    """Divides by the p-norm along `axis`. A slice of zeros stays zero."""
    # The squares of any float32 fit in float64.
    norm = torch.linalg.vector_norm(x, p, valid_axis(axis, x.ndim), keepdim=True, dtype=torch.float64)
    return (x / torch.where(norm == 0, 1, norm)).to(x.dtype)


@core.op()
def local_response_norm(
    x: Tensor, *, size: Count, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    """Divides by (bias + alpha * mean square of `size` neighbouring channels) ** beta."""
    expect(x.ndim >= 2, "batch and channel axes", x.shape, x)
    wide = at_least_float32(x)
    squares = F.pad(wide.square(), [0, 0] * (x.ndim - 2) + [(size - 1) // 2, size // 2])
    return (wide * (bias + alpha / size * squares.unfold(1, size, 1).sum(-1)).pow(-beta)).to(x.dtype)


def _expect_per_channel(x: Tensor, *vectors: Tensor | None) -> None:
    expect(x.ndim > 0 and x.is_floating_point(), "floats with at least one axis", (x.dtype, x.shape), x)
    channels = x.shape[1] if x.ndim > 1 else 1
    for vector in vectors:
        expect_shape(vector, channels)
