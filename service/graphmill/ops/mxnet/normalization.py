"""Normalization layers, as they run outside training."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import normalization as core
from graphmill.ops.core.normalization import Epsilon
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.registry import Arguments, Facts

MOVING = ("moving_mean", "moving_var")


def along_axis(*names: str) -> dict[str, Callable[[Arguments], Any]]:
    """Parameters with one value for each index of the op's `axis`."""
    return dict.fromkeys(names, lambda given: (given["data"].shape[given.get("axis", 1)],))


def _with_moments(spread: str) -> Facts:
    return {
        "outputs": ("output", "mean", spread),
        "when": {key: {"output_mean_var": (True,)} for key in ("mean", spread)},
    }


_BATCH_NORM: Facts = {**_with_moments("var"), "parameters": along_axis("gamma", "beta", *MOVING), "auxiliary": MOVING}


@mxnet.op("BatchNorm", **_BATCH_NORM | Facts(aliases=("_npx_batch_norm",)))
def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: Epsilon = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """Normalizes by the moving statistics. With `fix_gamma`, gamma is 1. The output "var" is 1 / sqrt(var + eps)."""
    axis = valid_axis(axis, data.ndim)
    is_in_place = axis == 1 or data.ndim == 1
    x, scale = data if is_in_place else data.movedim(axis, 1), torch.ones_like(gamma) if fix_gamma else gamma
    expect(x.ndim > 1 or gamma.shape == x.shape, "one value for each channel", list(x.shape), data)
    y = core.batch_norm(x if x.ndim > 1 else x[None], scale, beta, moving_mean, moving_var, epsilon=eps)
    y = y[0] if x.ndim == 1 else y if is_in_place else y.movedim(1, axis)
    return (y, moving_mean, torch.rsqrt(moving_var + eps)) if output_mean_var else (y,)


@mxnet.op("_contrib_BatchNormWithReLU", **_BATCH_NORM)
def batch_norm_with_relu(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: Epsilon = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> tuple[Tensor, ...]:
    """`BatchNorm`, and then a ReLU."""
    y, *moments = batch_norm(
        data, gamma, beta, moving_mean, moving_var,
        eps=eps, fix_gamma=fix_gamma, output_mean_var=output_mean_var, axis=axis,
    )  # fmt: skip
    return y.relu(), *moments


@mxnet.op("BatchNorm_v1", **_BATCH_NORM)
@mxnet.op("_contrib_SyncBatchNorm", **_BATCH_NORM)
def batch_norm_v1(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: Epsilon = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    ndev: int = 1,
    key: str = "",
) -> tuple[Tensor, ...]:
    """`BatchNorm` along axis 1, whose output "var" is the moving variance."""
    y = batch_norm(data, gamma, beta, moving_mean, moving_var, eps=eps, fix_gamma=fix_gamma)[0]
    return (y, moving_mean, moving_var) if output_mean_var else (y,)


@mxnet.op(
    "LayerNorm", **_with_moments("std") | Facts(aliases=("_npx_layer_norm",), parameters=along_axis("gamma", "beta"))
)
def layer_norm(
    data: Tensor, gamma: Tensor, beta: Tensor, *, axis: int = -1, eps: Epsilon = 1e-5, output_mean_var: bool = False
) -> tuple[Tensor, ...]:
    """Normalizes along one axis."""
    axis = valid_axis(axis, data.ndim)
    for each in (gamma, beta):
        expect_shape(each, data.shape[axis])
    if axis == data.ndim - 1:
        y = core.layer_norm(data, gamma, beta, epsilon=eps)
    else:
        y = core.layer_norm(data.movedim(axis, -1), gamma, beta, epsilon=eps).movedim(-1, axis)
    return (y, *_moments(data, axis, eps)) if output_mean_var else (y,)


@mxnet.op(
    "GroupNorm",
    **_with_moments("std") | Facts(parameters=dict.fromkeys(("gamma", "beta"), lambda given: (given["num_groups"],))),
)
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    num_groups: Count = 1,
    eps: Epsilon = 1e-5,
    output_mean_var: bool = False,
) -> tuple[Tensor, ...]:
    """Normalizes each sample within equal runs of channels. There is one gamma and one beta for each run."""
    expect(data.ndim >= 3 and data.shape[1] % num_groups == 0, "channels that split into the groups", data.shape, data)
    for each in (gamma, beta):
        expect_shape(each, num_groups)
    scale, bias = (each[:, None].expand(-1, data.shape[1] // num_groups).flatten() for each in (gamma, beta))
    y = core.group_norm(data, scale, bias, groups=num_groups, epsilon=eps)
    if not output_mean_var:
        return (y,)
    return y, *(each[..., 0] for each in _moments(data.unflatten(1, (num_groups, -1)).flatten(2), 2, eps))


@mxnet.op("InstanceNorm", parameters=along_axis("gamma", "beta"))
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: Epsilon = 1e-3) -> Tensor:
    """Normalizes each channel of each sample."""
    return core.instance_norm(data, gamma, beta, epsilon=eps)


@mxnet.op("L2Normalization")
def l2_normalization(
    data: Tensor, *, eps: Epsilon = 1e-10, mode: Literal["instance", "channel", "spatial"] = "instance"
) -> Tensor:
    """Divides by sqrt(sum of squares + eps), over a whole sample, across its channels, or within each channel."""
    axes = {"instance": range(1, data.ndim), "channel": [1], "spatial": range(2, data.ndim)}[mode]
    wide = at_least_float32(data)
    squares = wide.square().sum(list(axes), keepdim=True) if axes else wide.square()
    return (wide / (squares + eps).sqrt()).to(data.dtype)


@mxnet.op("LRN")
def lrn(data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2.0, nsize: Count) -> Tensor:
    """Divides by (knorm + alpha * mean square of `nsize` neighbouring channels) ** beta."""
    expect(nsize % 2 == 1, "an odd 'nsize'", nsize)
    return core.local_response_norm(data, size=nsize, alpha=alpha, beta=beta, bias=knorm)


def _moments(x: Tensor, axis: int, eps: float) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(at_least_float32(x), axis, correction=0, keepdim=True)
    return mean.to(x.dtype), (variance + eps).sqrt().to(x.dtype)
