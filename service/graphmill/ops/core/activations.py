"""Activation functions."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.arithmetic import mul
from graphmill.ops.registry import core, onnx
from graphmill.ops.widening import common_dtype, on_floats

type GeluApproximation = Literal["none", "tanh"]

GELU_IS_IDENTITY_ABOVE = 16  # even in float64
SELU_ALPHA, SELU_GAMMA = 1.6732631921768188, 1.0507010221481323


@core.op()
@onnx.op("Relu")
def relu(x: Tensor) -> Tensor:
    return x.relu() if x.dtype.is_signed else x


@core.op()
@onnx.op("LeakyRelu")
def leaky_relu(x: Tensor, *, alpha: float = 0.01) -> Tensor:
    """`alpha * x` below zero, and `x` elsewhere."""
    return F.leaky_relu(x, alpha)


@core.op()
@onnx.op("PRelu", since=7)
def prelu(x: Tensor, slope: Tensor) -> Tensor:
    """`slope * x` below zero, and `x` elsewhere. The slope broadcasts as in NumPy."""
    return torch.where(x < 0, mul(x, slope), x) if common_dtype(x, slope).is_signed else x


@core.op()
@onnx.op("ThresholdedRelu")
def thresholded_relu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """`x` above `alpha`, and zero elsewhere."""
    return torch.where(x > alpha, x, 0)


@core.op()
@onnx.op("Elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """`alpha * (exp(x) - 1)` below zero, and `x` elsewhere."""
    return F.elu(x, alpha)


@core.op()
@onnx.op("Selu", since=6)
def selu(x: Tensor, *, alpha: float = SELU_ALPHA, gamma: float = SELU_GAMMA) -> Tensor:
    """`gamma * elu(x, alpha)`."""
    return F.elu(x, alpha) * gamma


@core.op()
@onnx.op("Celu", since=12)
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """`alpha * (exp(x / alpha) - 1)` below zero, and `x` elsewhere."""
    expect(alpha != 0, "an alpha other than zero", alpha)
    return F.celu(x, alpha)


@core.op()
@onnx.op("Sigmoid")
def sigmoid(x: Tensor) -> Tensor:
    return x.sigmoid()


@core.op()
@onnx.op("HardSigmoid")
def hard_sigmoid(x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """`alpha * x + beta`, clipped to [0, 1]."""
    return (x * alpha + beta).clamp(0, 1)


@core.op()
@onnx.op("Swish", since=24)
def swish(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    """`x * sigmoid(alpha * x)`, also called SiLU."""
    return F.silu(x) if alpha == 1 else x * (x * alpha).sigmoid()


@core.op()
@onnx.op("HardSwish", since=14)
def hard_swish(x: Tensor) -> Tensor:
    """`x * clip(x / 6 + 0.5, 0, 1)`."""
    return F.hardswish(x)


@core.op()
@onnx.op("Gelu", since=20)
def gelu(x: Tensor, *, approximate: GeluApproximation = "none") -> Tensor:
    if approximate == "none" and x.is_cpu:  # oneDNN overflows for the largest numbers, and gives NaN for infinity
        return torch.where(x > GELU_IS_IDENTITY_ABOVE, x, F.gelu(x))
    return F.gelu(x, approximate=approximate)


@core.op()
@onnx.op("Mish", since=18)
def mish(x: Tensor) -> Tensor:
    """`x * tanh(softplus(x))`."""
    return F.mish(x)


@core.op()
@onnx.op("Softplus")
def softplus(x: Tensor) -> Tensor:
    """`log(1 + exp(x))`."""
    # Past the threshold torch returns `x`. Its default of 20 is too early for float64.
    return F.softplus(x, threshold=40)


@core.op()
@onnx.op("Softsign")
def softsign(x: Tensor) -> Tensor:
    """`x / (1 + abs(x))`."""
    return x / (1 + x.abs())


@core.op()
@onnx.op("Softmax", since=13)
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return x.softmax(valid_axis(axis, x.ndim))


@core.op()
@onnx.op("LogSoftmax", since=13)
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    # In float16, torch's CPU kernel rounds the sum before its logarithm, which loses results near zero.
    return on_floats(lambda x: x.log_softmax(valid_axis(axis, x.ndim)), x)
