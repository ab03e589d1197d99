"""Normalizations, fused with the sums before them and the activations after."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.normalization import Epsilon, group_norm, layer_norm, rms_norm
from graphmill.ops.core.operands import expect_shape, per_channel
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count
from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.onnx.normalization import FloatType, stashed
from graphmill.ops.registry import microsoft, onnx
from graphmill.ops.schema import OutputCount


@onnx.op("SimplifiedLayerNormalization")
def simplified_layer_norm(
    X: Tensor,
    scale: Tensor,
    *,
    axis: int = -1,
    epsilon: Epsilon = 1e-5,
    stash_type: FloatType = 1,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """ONNX Runtime's name for RMSNormalization. Optionally gives the inverse root mean square."""
    x = at_least_float32(stashed(X, stash_type))
    y = rms_norm(x, scale.to(x.dtype), axis=axis, epsilon=epsilon).to(scale.dtype)
    if outputs == 1:
        return (y,)
    axes = list(range(valid_axis(axis, X.ndim), X.ndim))
    return y, torch.rsqrt(x.square().mean(axes, keepdim=True) + epsilon).to(torch_dtype(stash_type))


@microsoft.op("SkipLayerNormalization")
def skip_layer_norm(
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    beta: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    epsilon: Epsilon = 1e-12,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Normalizes `input + skip + bias`. Optionally gives its mean, its inverse standard deviation, and the sum."""
    total = _skip_sum(input, skip, bias, gamma, beta)
    shift = None if beta is None else beta.to(total.dtype)
    y = layer_norm(total, gamma.to(total.dtype), shift, epsilon=epsilon).to(input.dtype)
    if outputs == 1:
        return (y,)
    mean = total.mean(-1, keepdim=True)
    return y, mean.float(), _inverse_root_mean_square(total - mean, epsilon), total.to(input.dtype)


@microsoft.op("SkipSimplifiedLayerNormalization")
def skip_rms_norm(
    input: Tensor,
    skip: Tensor,
    gamma: Tensor,
    bias: Tensor | None = None,
    *,
    epsilon: Epsilon = 1e-12,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Divides `input + skip + bias` by its root mean square. Optionally gives zeros, its inverse, and the sum."""
    total = _skip_sum(input, skip, bias, gamma)
    y = rms_norm(total, gamma.to(total.dtype), epsilon=epsilon).to(input.dtype)
    if outputs == 1:
        return (y,)
    inverse = _inverse_root_mean_square(total, epsilon)
    return y, torch.zeros_like(inverse), inverse, total.to(input.dtype)


@microsoft.op("GatedRMSNorm")
def gated_rms_norm(
    X: Tensor,
    scale: Tensor,
    gate: Tensor,
    *,
    activation: Literal["silu", "swish", "sigmoid"] = "silu",
    epsilon: Epsilon = 1e-5,
) -> Tensor:
    """Divides each run of as many features as `scale` has by its root mean square, times the activated gate."""
    expect_shape(gate, *X.shape)
    size = scale.numel()
    expect(X.ndim > 0 and size > 0 and X.shape[-1] % size == 0, f"a multiple of {size} features", X.shape, X)
    runs = torch.unflatten(X.float(), -1, (X.shape[-1] // size, size))
    opening = gate.float().sigmoid() if activation == "sigmoid" else F.silu(gate.float())
    return (rms_norm(runs, scale.float(), epsilon=epsilon).flatten(-2) * opening).to(X.dtype)


@microsoft.op("GroupNorm")
def fused_group_norm(
    X: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    activation: Literal[0, 1],
    groups: Count,
    channels_last: bool = True,
    epsilon: Epsilon = 1e-5,
) -> Tensor:
    """Group normalization, followed by SiLU if `activation` is 1."""
    expect(X.ndim == 4, "4 axes", X.shape, X)
    x = at_least_float32(X.movedim(3, 1) if channels_last else X)
    y = group_norm(x, gamma.to(x.dtype), beta.to(x.dtype), groups=groups, epsilon=epsilon)
    y = (F.silu(y) if activation else y).to(X.dtype)
    return y.movedim(1, 3) if channels_last else y


@microsoft.op("SkipGroupNorm")
def skip_group_norm(
    X: Tensor,
    gamma: Tensor,
    beta: Tensor,
    skip: Tensor,
    bias: Tensor | None = None,
    *,
    activation: Literal[0, 1],
    groups: Count,
    channels_last: bool = True,
    epsilon: Epsilon = 1e-5,
) -> tuple[Tensor, Tensor]:
    """GroupNorm of `X + skip + bias`, and that sum. `skip` may have one value per sample and channel."""
    expect(X.ndim == 4, "4 axes", X.shape, X)
    expect(skip.ndim in (2, 4), "2 or 4 axes", skip.shape, skip)
    if skip.ndim == 2:
        skip = skip[:, None, None] if channels_last else skip[:, :, None, None]
    total = at_least_float32(X) + skip.expand_as(X)
    if bias is not None:
        expect_shape(bias, gamma.numel())
        total = total + (bias if channels_last else per_channel(bias, X))
    y = fused_group_norm(
        total, gamma, beta, activation=activation, groups=groups, channels_last=channels_last, epsilon=epsilon
    )
    return y.to(X.dtype), total.to(X.dtype)


def _skip_sum(x: Tensor, skip: Tensor, bias: Tensor | None, *vectors: Tensor | None) -> Tensor:
    expect(x.ndim in (2, 3), "2 or 3 axes", x.shape, x)
    for vector in (bias, *vectors):
        expect_shape(vector, x.shape[-1])
    expect(skip.shape[-2:] == x.shape[-2:], f"a shape that ends in {list(x.shape[-2:])}", list(skip.shape), skip)
    # The bias goes first, where it folds into the product that made `x`.
    x = at_least_float32(x)
    return (x if bias is None else x + bias.to(x.dtype)) + skip.expand_as(x)


def _inverse_root_mean_square(x: Tensor, epsilon: float) -> Tensor:
    return torch.rsqrt(x.square().mean(-1, keepdim=True) + epsilon).float()
