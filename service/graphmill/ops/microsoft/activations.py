"""Activations, alone or fused with the sums and gates around them."""

from collections.abc import Callable, Sequence
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import activations
from graphmill.ops.core.activations import gelu, swish
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.quantization import single
from graphmill.ops.registry import microsoft
from graphmill.ops.widening import on_floats

# Each function, with the defaults of its parameters.
FUSED: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "": (lambda x: x, ()),
    "Affine": (lambda x, alpha, beta: alpha * x + beta, (1.0, 0.0)),
    "Clip": (torch.clamp, (-torch.inf, torch.inf)),
    "Elu": (lambda x, alpha: activations.elu(x, alpha=alpha), (1.0,)),
    "HardSigmoid": (lambda x, alpha, beta: activations.hard_sigmoid(x, alpha=alpha, beta=beta), (0.2, 0.5)),
    "HardSwish": (activations.hard_swish, ()),
    "LeakyRelu": (lambda x, alpha: activations.leaky_relu(x, alpha=alpha), (0.01,)),
    "ParametricSoftplus": (lambda x, alpha, beta: alpha * activations.softplus(beta * x), (1.0, 1.0)),
    "Relu": (activations.relu, ()),
    "ScaledTanh": (lambda x, alpha, beta: alpha * torch.tanh(beta * x), (1.0, 1.0)),
    "Selu": (
        lambda x, alpha, gamma: activations.selu(x, alpha=alpha, gamma=gamma),
        (activations.SELU_ALPHA, activations.SELU_GAMMA),
    ),
    "Sigmoid": (torch.sigmoid, ()),
    "Softplus": (activations.softplus, ()),
    "Softsign": (activations.softsign, ()),
    "Tanh": (torch.tanh, ()),
    "ThresholdedRelu": (lambda x, alpha: activations.thresholded_relu(x, alpha=alpha), (1.0,)),
}
type Fused = Literal[
    "",
    "Clip",
    "Elu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "ParametricSoftplus",
    "Relu",
    "ScaledTanh",
    "Selu",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "Tanh",
    "ThresholdedRelu",
]


def activate(x: Tensor, name: str, parameters: Sequence[float | None]) -> Tensor:
    """A parameter that is None or missing takes its default."""
    function, defaults = FUSED[name]
    given = [*parameters, None, None]
    return function(x, *(default if each is None else each for default, each in zip(defaults, given, strict=False)))


def _biased(activation: Callable[[Tensor], Tensor], x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is None:
        return activation(x)
    expect_shape(bias, *x.shape[-1:])
    return on_floats(lambda x, bias: activation(x + bias), x, bias)


@microsoft.op("Gelu")
def exact_gelu(X: Tensor) -> Tensor:
    return gelu(X)


@microsoft.op("BiasGelu")
def bias_gelu(A: Tensor, B: Tensor) -> Tensor:
    """`Gelu(A + B)`."""
    return _biased(gelu, A, B)


@microsoft.op("FastGelu")
def fast_gelu(X: Tensor, bias: Tensor | None = None) -> Tensor:
    """Gelu of `X + bias`, approximated through tanh."""
    return _biased(lambda x: gelu(x, approximate="tanh"), X, bias)


@microsoft.op("QuickGelu")
def quick_gelu(X: Tensor, *, alpha: float = 1.702) -> Tensor:
    """`X * sigmoid(alpha * X)`."""
    return on_floats(lambda x: swish(x, alpha=alpha), X)


@microsoft.op("ScaledSiLU")
def scaled_silu(X: Tensor, scale: Tensor | None = None, *, alpha: float = 1.0) -> Tensor:
    """SiLU of `X` times `scale`, or else `alpha`. Each step rounds to the dtype of `X`."""
    z = (at_least_float32(X) * (alpha if scale is None else single(scale))).to(X.dtype)
    return z * z.sigmoid()


@microsoft.op("SwiGLU")
def clamped_swiglu(
    gate: Tensor,
    up: Tensor | None = None,
    *,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    limit: float = 0.0,
    round_activation: bool = False,
) -> Tensor:
    """`Swish(gate) * (up + activation_beta)`, with both within a positive `limit`. `gate` may hold both, in halves."""
    if up is None:
        expect(gate.ndim > 0 and gate.shape[-1] % 2 == 0, "an even number of features", gate.shape, gate)
        gate, up = gate.chunk(2, -1)
    expect_shape(up, *gate.shape)
    x, linear = at_least_float32(gate), at_least_float32(up)
    if limit > 0:
        x, linear = x.clamp(max=limit), linear.clamp(-limit, limit)
    opening = swish(x, alpha=activation_alpha)
    return ((opening.to(gate.dtype) if round_activation else opening) * (linear + activation_beta)).to(gate.dtype)


@microsoft.op("BiasSplitGelu")
def bias_split_gelu(X: Tensor, bias: Tensor) -> Tensor:
    """The first half of the features of `X + bias`, times Gelu of the second."""
    expect(X.ndim > 0 and X.shape[-1] % 2 == 0, "an even number of features", X.shape, X)
    half = bias.numel() // 2
    return _biased(lambda x: x[..., :half] * gelu(x[..., half:]), X, bias)


@microsoft.op("BiasAdd")
def bias_add(X: Tensor, bias: Tensor, skip: Tensor) -> Tensor:
    """`X + bias + skip`."""
    expect_shape(bias, *X.shape[-1:])
    expect_shape(skip, *X.shape)
    return on_floats(lambda x, bias, skip: x + bias + skip, X, bias, skip)


@microsoft.op("BiasSoftmax")
def bias_softmax(data: Tensor, bias: Tensor, *, is_inner_broadcast: bool, axis: int = 1) -> Tensor:
    """Softmax of `data + bias` over `axis` and all later axes. Neighbouring rows share a row of bias, or take turns."""
    rows = data.flatten(valid_axis(axis, data.ndim))
    if rows.numel() == 0:
        return data
    biases = bias.reshape(-1, rows.shape[-1])
    count, size = biases.shape
    grouped, biases = (
        (rows.reshape(count, -1, size), biases[:, None])
        if is_inner_broadcast
        else (rows.reshape(-1, count, size), biases)
    )
    return on_floats(lambda x, bias: (x + bias).softmax(-1), grouped, biases).reshape(data.shape)


@microsoft.op("GatedAdd")
def gated_add(X: Tensor, Y: Tensor, gate: Tensor) -> Tensor:
    """`X + Y * gate`, with one gate for each row."""
    expect_shape(Y, *X.shape)
    expect_shape(gate, *X.shape[:-1], 1)
    return X + Y * gate
