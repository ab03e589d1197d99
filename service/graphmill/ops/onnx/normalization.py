"""ONNX's normalizations. A `stash_type` is a lower bound: statistics are taken in float32 or wider."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import valid_axis
from graphmill.ops.core.normalization import (
    Epsilon,
    batch_norm,
    batch_norm_training,
    group_norm,
    instance_norm,
    layer_norm,
    local_response_norm,
    lp_normalize,
    rms_norm,
)
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count
from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.schema import OutputCount

type FloatType = Literal[1, 10, 11, 16]  # float32, float16, float64, bfloat16
_DOUBLE = 11


@onnx.op("BatchNormalization", since=14)
def onnx_batch_norm(
    X: Tensor,
    scale: Tensor,
    B: Tensor,
    input_mean: Tensor,
    input_var: Tensor,
    *,
    epsilon: Epsilon = 1e-5,
    momentum: float = 0.9,
    training_mode: bool = False,
) -> tuple[Tensor, ...]:
    if training_mode:
        return batch_norm_training(X, scale, B, input_mean, input_var, epsilon=epsilon, momentum=momentum)
    return (batch_norm(X, scale, B, input_mean, input_var, epsilon=epsilon),)


@onnx.op("BatchNormalization", since=7)
def onnx_batch_norm_7(
    X: Tensor,
    scale: Tensor,
    B: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    epsilon: Epsilon = 1e-5,
    momentum: float = 0.9,
    spatial: bool = True,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Trains if it has more than one output. Without `spatial`, each element of a sample has its own statistics."""
    if not spatial:
        flat = X.flatten(1), scale.flatten(), B.flatten(), mean.flatten(), var.flatten()
        y, *statistics = onnx_batch_norm_7(*flat, epsilon=epsilon, momentum=momentum, outputs=outputs)
        return y.reshape(X.shape), *(each.reshape(mean.shape) for each in statistics)
    results = onnx_batch_norm(X, scale, B, mean, var, epsilon=epsilon, momentum=momentum, training_mode=outputs > 1)
    # The last two outputs are the batch's own mean and variance.
    return results + batch_norm_training(X, scale, B, mean, var, momentum=0)[1:] if outputs > 3 else results


@onnx.op("BatchNormalization")
def onnx_batch_norm_1(
    X: Tensor,
    scale: Tensor,
    B: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    epsilon: Epsilon = 1e-5,
    is_test: bool = False,
    momentum: float = 0.9,
    spatial: bool = True,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Trains unless `is_test` is set."""
    count = OutputCount(1 if is_test else max(outputs, 2))
    return onnx_batch_norm_7(X, scale, B, mean, var, epsilon=epsilon, momentum=momentum, spatial=spatial, outputs=count)


@onnx.op("InstanceNormalization")
def onnx_instance_norm(input: Tensor, scale: Tensor, B: Tensor, *, epsilon: Epsilon = 1e-5) -> Tensor:
    return instance_norm(input, scale, B, epsilon=epsilon)


@onnx.op("LayerNormalization")
def onnx_layer_norm(
    X: Tensor,
    Scale: Tensor,
    B: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: Epsilon = 1e-5,
    stash_type: FloatType = 1,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Normalizes over `axis` and all later axes. Optionally gives the mean and the inverse standard deviation."""
    x = stashed(X, stash_type)
    y = layer_norm(x, Scale, B, axis=axis, epsilon=epsilon).to(X.dtype)
    if outputs == 1:
        return (y,)
    axes, dtype = list(range(axis % X.ndim, X.ndim)), torch_dtype(stash_type)
    variance, mean = torch.var_mean(at_least_float32(x), axes, correction=0, keepdim=True)
    return y, mean.to(dtype), torch.rsqrt(variance + epsilon).to(dtype)


@onnx.op("RMSNormalization", since=23)
def onnx_rms_norm(
    X: Tensor, scale: Tensor, *, axis: int = -1, epsilon: Epsilon = 1e-5, stash_type: FloatType = 1
) -> Tensor:
    return rms_norm(stashed(X, stash_type), scale, axis=axis, epsilon=epsilon)


@onnx.op("GroupNormalization", since=21)
def onnx_group_norm(
    X: Tensor, scale: Tensor, bias: Tensor, *, num_groups: Count, epsilon: Epsilon = 1e-5, stash_type: FloatType = 1
) -> Tensor:
    x = stashed(X, stash_type)
    return group_norm(x, scale.to(x.dtype), bias.to(x.dtype), groups=num_groups, epsilon=epsilon).to(X.dtype)


@onnx.op("GroupNormalization", since=18)
def onnx_group_norm_18(X: Tensor, scale: Tensor, bias: Tensor, *, num_groups: Count, epsilon: Epsilon = 1e-5) -> Tensor:
    """`scale` and `bias` have one value per group."""
    expect_shape(scale, num_groups)
    expect_shape(bias, num_groups)
    scale, bias = (each[:, None].repeat(1, X.shape[1] // num_groups).flatten() for each in (scale, bias))
    return group_norm(X, scale, bias, groups=num_groups, epsilon=epsilon)


@onnx.op("LpNormalization")
def onnx_lp_normalize(input: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    return lp_normalize(input, axis=axis, p=p)


@onnx.op("MeanVarianceNormalization", since=9)
def onnx_mean_variance_norm(X: Tensor, *, axes: tuple[int, ...] = (0, 2, 3), epsilon: Epsilon = 1e-9) -> Tensor:
    """(X - mean) / (standard deviation + epsilon), over `axes`, or over all if that is empty."""
    x = at_least_float32(X)
    variance, mean = torch.var_mean(x, [valid_axis(axis, X.ndim) for axis in axes] or None, correction=0, keepdim=True)
    return ((x - mean) / (variance.sqrt() + epsilon)).to(X.dtype)


@onnx.op("LRN")
def onnx_local_response_norm(
    X: Tensor, *, size: Count, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    """Local response normalization across channels."""
    return local_response_norm(X, size=size, alpha=alpha, beta=beta, bias=bias)


def stashed(x: Tensor, stash_type: FloatType) -> Tensor:
    return x.double() if stash_type == _DOUBLE else x
