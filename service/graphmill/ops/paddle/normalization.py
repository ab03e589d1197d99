"""Normalizations."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import normalization
from graphmill.ops.core.normalization import Epsilon
from graphmill.ops.core.operands import per_channel
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.paddle.operands import Layout, channels_first, in_layout
from graphmill.ops.paddle.twins import twins
from graphmill.ops.widening import cast

_MOST_POWER_ITERATIONS = 1000


@twins(
    "batch_norm sync_batch_norm",
    "batch_norm sync_batch_norm inplace_abn",
    "X Mean Variance Scale Bias MomentumTensor|momentum",
    "Y MeanOut VarianceOut",
    renamed="data_format=data_layout",
    idle="use_sync_bn",
)
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    momentum: float = 0.9,
    *,
    is_test: bool = False,
    epsilon: Epsilon = 1e-5,
    data_format: Layout = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
    activation: Literal["", "identity", "leaky_relu", "elu"] = "",
    alpha: float = 0.1,
) -> tuple[Tensor, Tensor, Tensor]:
    """Also gives the running statistics."""
    scale, bias = torch.ones_like(mean) if scale is None else scale, torch.zeros_like(mean) if bias is None else bias
    given = channels_first(x, data_format), scale, bias, mean, variance
    if use_global_stats or (is_test and not trainable_statistics):
        y = normalization.batch_norm(*given, epsilon=epsilon)
    else:
        y, mean, variance = normalization.batch_norm_training(*given, epsilon=epsilon, momentum=momentum)
    if activation in ("leaky_relu", "elu"):
        y = (F.elu if activation == "elu" else F.leaky_relu)(y, alpha)
    return in_layout(y, data_format), mean, variance


@twins("affine_channel", "affine_channel", "X Scale Bias")
def affine_channel(x: Tensor, scale: Tensor, bias: Tensor, *, data_layout: Layout = "AnyLayout") -> Tensor:
    """Channels come last unless the layout is NCHW."""
    if data_layout != "NCHW":
        return x * scale + bias
    return x * per_channel(scale, x) + per_channel(bias, x)


def _like(x: Tensor, scale: Tensor | None, bias: Tensor | None) -> tuple[Tensor | None, Tensor | None]:
    """Mixed precision keeps these in float32."""
    return None if scale is None else cast(scale, x.dtype), None if bias is None else cast(bias, x.dtype)


@twins("layer_norm", "layer_norm", "X Scale Bias", "Y")
def layer_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: Epsilon = 1e-5,
    begin_norm_axis: int = 1,
) -> Tensor:
    """The scale and the bias are flat."""
    shape = x.shape[valid_axis(begin_norm_axis, x.ndim) :]
    scale, bias = (each if each is None or len(shape) == 1 else each.reshape(shape) for each in _like(x, scale, bias))
    return normalization.layer_norm(x, scale, bias, axis=begin_norm_axis, epsilon=epsilon)


@twins("group_norm", "group_norm", "X Scale Bias", "Y", renamed="data_format=data_layout")
def group_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: Epsilon = 1e-5,
    groups: Count,
    data_format: Layout = "NCHW",
) -> Tensor:
    y = normalization.group_norm(channels_first(x, data_format), *_like(x, scale, bias), groups=groups, epsilon=epsilon)
    return in_layout(y, data_format)


@twins("instance_norm", "instance_norm", "X Scale Bias", "Y", idle="momentum data_format")
def instance_norm(
    x: Tensor, scale: Tensor | None = None, bias: Tensor | None = None, *, epsilon: Epsilon = 1e-5
) -> Tensor:
    y = normalization.instance_norm(x if x.ndim > 2 else x.unsqueeze(-1), *_like(x, scale, bias), epsilon=epsilon)
    return y if x.ndim > 2 else y.squeeze(-1)


@twins("rms_norm")
def rms_norm(x: Tensor, scale: Tensor | None = None, *, normalized_shape: list[int], epsilon: Epsilon = 1e-5) -> Tensor:
    return normalization.rms_norm(x, scale, epsilon, axis=-max(len(normalized_shape), 1))


@twins("norm", "norm", "X", "Out Norm")
def l2_normalize(x: Tensor, *, axis: int, epsilon: float = 1e-10) -> tuple[Tensor, Tensor]:
    norm = (x.square().sum(valid_axis(axis, x.ndim), keepdim=True) + epsilon).sqrt()
    return x / norm, norm


@twins("lrn", "lrn")
def lrn(
    x: Tensor, *, n: Count = 5, k: float = 2.0, alpha: float = 1e-4, beta: float = 0.75, data_format: Layout = "NCHW"
) -> Tensor:
    """`alpha` scales the sum of squares, not their mean."""
    y = normalization.local_response_norm(channels_first(x, data_format), size=n, alpha=alpha * n, beta=beta, bias=k)
    return in_layout(y, data_format)


@twins(
    "",
    "data_norm",
    "X BatchSize BatchSum BatchSquareSum scale_w bias",
    "Y Means Scales",
    idle="epsilon data_layout sync_stats summary_decay_rate",
)
def data_norm(
    x: Tensor,
    count: Tensor,
    total: Tensor,
    squares: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    slot_dim: int = -1,
    enable_scale_and_shift: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """With `slot_dim`, a run of that many columns whose first is zero gives zeros."""
    means, scales = total / count, (count / squares).sqrt()
    y = (x - means) * scales
    if enable_scale_and_shift:
        expect(scale is not None and bias is not None, "a scale and a bias", "none")
        y = y * scale + bias  # type: ignore[operator]
    if slot_dim > 0:
        firsts = x.index_select(1, torch.arange(x.shape[1], device=x.device) // slot_dim * slot_dim)
        y = torch.where(firsts.abs() < 1e-7, 0, y)
    return y, means, scales


@twins("spectral_norm", "spectral_norm", "Weight U V")
def spectral_norm(
    weight: Tensor, u: Tensor, v: Tensor, *, dim: int = 0, power_iters: Margin = 1, eps: float = 1e-12
) -> Tensor:
    """Divides by the largest singular value, as power iteration from `u` and `v` estimates it."""
    expect(power_iters <= _MOST_POWER_ITERATIONS, f"at most {_MOST_POWER_ITERATIONS} iterations", power_iters)
    matrix, u, v = weight.movedim(valid_axis(dim, weight.ndim), 0).flatten(1), u.flatten(), v.flatten()
    for _ in range(power_iters):
        v = u @ matrix
        u = matrix @ (v := v / (v.norm() + eps))
        u = u / (u.norm() + eps)
    return weight / (u @ matrix @ v)


@twins("clip_by_norm", "clip_by_norm")
def clip_by_norm(x: Tensor, *, max_norm: float) -> Tensor:
    norm: Tensor = torch.linalg.vector_norm(x)
    return x * (max_norm / norm.clamp(min=max_norm))


@twins("renorm", "renorm")
def renorm(x: Tensor, *, p: float, axis: int, max_norm: float) -> Tensor:
    return torch.renorm(x, p, valid_axis(axis, x.ndim), max_norm)
