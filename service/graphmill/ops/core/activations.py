"""Activation functions."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis
from graphmill.ops.core.arithmetic import mul, scale
from graphmill.ops.core.logic import where
from graphmill.ops.core.operands import Positive, is_number, setting
from graphmill.ops.core.ordering import argmax, positions_along
from graphmill.ops.core.rows import OFF_AXIS, X, broadcast
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core, onnx
from graphmill.ops.widening import Kernel, common_dtype, on_floats

type GeluApproximation = Literal["none", "tanh"]

GELU_IS_IDENTITY_ABOVE = 16  # even in float64
SELU_ALPHA, SELU_GAMMA = 1.6732631921768188, 1.0507010221481323


@core.op(keeps_rows=X)
@onnx.op("Relu")
def relu(x: Tensor) -> Tensor:
    """`max(x, 0)`."""
    return x.relu() if x.dtype.is_signed else x


@core.op(keeps_rows=X)
def relu6(x: Tensor) -> Tensor:
    """`x`, clipped to [0, 6]."""
    return F.relu6(x)


@core.op(keeps_rows=X)
@onnx.op("LeakyRelu")
def leaky_relu(x: Tensor, alpha: Tensor | float = 0.01) -> Tensor:
    """`alpha * x` below zero, and `x` elsewhere."""
    return torch.where(x > 0, x, x * setting(alpha, x)) if isinstance(alpha, Tensor) else F.leaky_relu(x, alpha)


@core.op(keeps_rows=broadcast("x", "slope"))
@onnx.op("PRelu", since=7)
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    """`slope * x` below zero, and `x` elsewhere. The slope broadcasts as in NumPy."""
    return torch.where(x < 0, mul(x, slope), x) if common_dtype(x, slope).is_signed else x


@core.op(keeps_rows=X)
@onnx.op("ThresholdedRelu")
def thresholded_relu(x: Tensor, alpha: Tensor | float = 1.0) -> Tensor:
    """`x` above `alpha`, and zero elsewhere."""
    return torch.where(x > setting(alpha, x), x, 0)


@core.op(keeps_rows=X)
@onnx.op("Elu")
def elu(x: Tensor, alpha: Tensor | float = 1.0) -> Tensor:
    """`alpha * (exp(x) - 1)` below zero, and `x` elsewhere."""
    return torch.where(x > 0, x, F.elu(x) * setting(alpha, x)) if isinstance(alpha, Tensor) else F.elu(x, alpha)


@core.op(keeps_rows=X)
@onnx.op("Selu", since=6)
def selu(x: Tensor, alpha: Tensor | float = SELU_ALPHA, gamma: Tensor | float = SELU_GAMMA) -> Tensor:
    """`gamma * elu(x, alpha)`."""
    return elu(x, alpha) * setting(gamma, x)


@core.op(keeps_rows=X)
@onnx.op("Celu", since=12)
def celu(x: Tensor, alpha: Tensor | float = 1.0) -> Tensor:
    """`alpha * (exp(x / alpha) - 1)` below zero, and `x` elsewhere."""
    if isinstance(alpha, Tensor):
        alpha = setting(expect_values(alpha, alpha != 0, lambda: "an alpha other than zero"), x)
        return torch.where(x > 0, x, (x.clamp(max=0) / alpha).expm1() * alpha)
    expect(alpha != 0, "an alpha other than zero", alpha)
    return F.celu(x, alpha)


@core.op(keeps_rows=X)
@onnx.op("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    """`1 / (1 + exp(-x))`."""
    return x.sigmoid()


@core.op(keeps_rows=X)
def log_sigmoid(x: Tensor) -> Tensor:
    """`log(sigmoid(x))`, computed without overflow."""
    return -softplus(-x)


@core.op(keeps_rows=X)
@onnx.op("HardSigmoid")
def hard_sigmoid(x: Tensor, alpha: Tensor | float = 0.2, beta: Tensor | float = 0.5) -> Tensor:
    """`alpha * x + beta`, clipped to [0, 1]."""
    return (x * setting(alpha, x) + setting(beta, x)).clamp(0, 1)


@core.op(keeps_rows=X)
@onnx.op("Swish", since=24)
def swish(x: Tensor, alpha: Tensor | float = 1.0) -> Tensor:
    """`x * sigmoid(alpha * x)`, also called SiLU."""
    return F.silu(x) if is_number(alpha, 1) else x * (x * setting(alpha, x)).sigmoid()


@core.op(keeps_rows=X)
@onnx.op("HardSwish", since=14)
def hard_swish(x: Tensor) -> Tensor:
    """`x * clip(x / 6 + 0.5, 0, 1)`."""
    return F.hardswish(x)


@core.op(keeps_rows=X)
@onnx.op("Gelu", since=20)
def gelu(x: Tensor, *, approximate: GeluApproximation = "none") -> Tensor:
    """`x` times the chance that a standard normal number lies below it."""
    if approximate == "none" and x.is_cpu:  # oneDNN overflows for the largest numbers, and gives NaN for infinity
        return torch.where(x > GELU_IS_IDENTITY_ABOVE, x, F.gelu(x))
    return F.gelu(x, approximate=approximate)


@core.op(keeps_rows=X)
@onnx.op("Mish", since=18)
def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return F.mish(x)


@core.op(keeps_rows=X)
@onnx.op("Softplus")
def softplus(x: Tensor) -> Tensor:
    """`log(1 + exp(x))`."""
    # Past the threshold torch returns `x`. Its default of 20 is too early for float64.
    return F.softplus(x, threshold=40)


@core.op(keeps_rows=X)
@onnx.op("Softsign")
def softsign(x: Tensor) -> Tensor:
    """`x / (1 + abs(x))`."""
    return x / (1 + x.abs())


@core.op(keeps_rows=X)
def shrink(x: Tensor, threshold: Tensor | float = 0.5, bias: Tensor | float = 0.0) -> Tensor:
    """Zero within `threshold` of zero. Other values move toward zero by `bias`: equal to the threshold, it is soft."""
    values = x if x.is_floating_point() else x.double()
    threshold, bias = setting(threshold, values), setting(bias, values)
    upper = where(values > threshold, scale(x, bias=-bias), torch.zeros_like(x))
    return where(values < -threshold, scale(x, bias=bias), upper)


@core.op(keeps_rows=OFF_AXIS)
@onnx.op("Softmax", since=13)
def softmax(x: Tensor, temperature: Tensor | Positive = 1.0, *, axis: int = -1) -> Tensor:
    """`exp(x / temperature)`, scaled to a sum of 1 along `axis`."""
    axis = valid_axis(axis, x.ndim)
    if is_number(temperature, 1):
        return x.softmax(axis)
    return on_floats(lambda x: _tempered(x, temperature).softmax(axis), x)


@core.op(keeps_rows=OFF_AXIS)
@onnx.op("LogSoftmax", since=13)
def log_softmax(x: Tensor, temperature: Tensor | Positive = 1.0, *, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, computed without underflow."""
    # In float16, torch's CPU kernel rounds the sum before its logarithm, which loses results near zero.
    return on_floats(lambda x: _tempered(x, temperature).log_softmax(valid_axis(axis, x.ndim)), x)


def _tempered(x: Tensor, temperature: Tensor | float) -> Tensor:
    return x if is_number(temperature, 1) else x / setting(temperature, x, Positive)


@core.op(keeps_rows=OFF_AXIS)
def hardmax(x: Tensor, *, axis: int = -1) -> Tensor:
    """One at the first largest element on `axis`, and zero elsewhere."""
    axis = valid_axis(axis, x.ndim)
    if x.numel() == 0:
        return x
    return (positions_along(x, axis) == argmax(x, axis=axis, keep_dims=True)).to(x.dtype)


@core.op(keeps_rows=OFF_AXIS)
def glu(x: Tensor, *, axis: int = -1, activation: Literal["sigmoid", "swish", "gelu", "relu"] = "sigmoid") -> Tensor:
    """The first half of `axis` times the activation of the second half."""
    value, gate = _in_runs(x, axis := valid_axis(axis, x.ndim), 2, inner=False).unbind(axis)
    activations: dict[str, Kernel] = {"sigmoid": sigmoid, "swish": swish, "gelu": gelu, "relu": relu}
    return value * activations[activation](gate)


@core.op(keeps_rows=OFF_AXIS)
def maxout(x: Tensor, *, size: Count, axis: int = 1) -> Tensor:
    """The largest of each `size` neighbours along `axis`."""
    return _in_runs(x, axis := valid_axis(axis, x.ndim), size, inner=True).amax(axis + 1)


def _in_runs(x: Tensor, axis: int, count: int, *, inner: bool) -> Tensor:
    """Splits an axis in two, of which the inner or the outer has `count` elements."""
    expect(x.shape[axis] % count == 0, f"a multiple of {count} on axis {axis}", x.shape, x)
    other = x.shape[axis] // count
    return torch.unflatten(x, axis, (other, count) if inner else (count, other))
