"""Functions of one number, applied to each element, and softmax."""

from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import activations
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.operands import Layout, as_real, axis_of, channels_first, in_layout, round_away
from graphmill.ops.paddle.twins import PADDLE_3_1, twins
from graphmill.ops.widening import Kernel


def _unary(pir_names: str, older: str, kernel: Kernel, slot: str = "X", result: str = "Out") -> None:
    @twins(pir_names, older, slot, result)
    def unary(x: Tensor) -> Tensor:
        return kernel(x)


for _name in (
    *("abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan", "tanh"),
    *("ceil", "floor", "trunc", "exp", "expm1", "log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal"),
    *("square", "sign", "erf", "erfinv", "digamma", "sigmoid", "relu", "logical_not", "bitwise_not", "angle", "real"),
):
    _unary(_name, _name, getattr(torch, _name))
for _name in ("i0", "i0e", "i1", "i1e"):
    _unary(_name, _name, getattr(torch.special, _name), "x", "out")
_unary("lgamma gammaln", "lgamma", torch.lgamma)
_unary("rint", "", torch.round)
_unary("silu", "silu", F.silu)
_unary("logsigmoid", "logsigmoid", F.logsigmoid)
_unary("softsign", "softsign", activations.softsign)
_unary("tanh_shrink", "tanh_shrink", F.tanhshrink)
_unary("isnan", "isnan_v2", torch.isnan)
_unary("isinf", "isinf_v2", torch.isinf)
_unary("isfinite", "isfinite_v2", torch.isfinite)
_unary("", "isnan", lambda x: x.isnan().any().reshape(1))
_unary("", "isinf", lambda x: x.isinf().any().reshape(1))
_unary("", "isfinite", lambda x: x.isfinite().all().reshape(1))
_unary("conj", "conj", torch.conj_physical)
_unary("imag", "imag", torch.imag)
_unary("as_real", "as_real", torch.view_as_real)
_unary("as_complex", "as_complex", lambda x: torch.complex(*x.unbind(-1)))

type Decimals = Annotated[int, msgspec.Meta(ge=-300, le=300)]


@twins("round", "round")
def round_halves_away(x: Tensor, *, decimals: Decimals = 0) -> Tensor:
    if not x.is_floating_point():
        return x
    return round_away(x * 10.0**decimals) / 10.0**decimals if decimals else round_away(x)


@twins("round", "round", since=PADDLE_3_1)
def round_halves_to_even(x: Tensor, *, decimals: Decimals = 0) -> Tensor:
    return x.round(decimals=decimals) if decimals and x.is_floating_point() else x.round()


@twins("polygamma", "polygamma", "x", "out")
def polygamma(x: Tensor, *, n: Annotated[int, msgspec.Meta(ge=0, le=170)]) -> Tensor:
    return torch.polygamma(n, x)


@twins("logit", "logit")
def logit(x: Tensor, *, eps: float = 1e-6) -> Tensor:
    return torch.logit(x, eps or None)


@twins("relu6", "relu6")
def relu6(x: Tensor, *, threshold: float = 6.0) -> Tensor:
    return x.clamp(0, threshold)


@twins("hardtanh", "brelu")
def hardtanh(x: Tensor, *, t_min: float = 0.0, t_max: float = 24.0) -> Tensor:
    return x.clamp(t_min, t_max)


@twins("leaky_relu", "leaky_relu", renamed="negative_slope=alpha")
def leaky_relu(x: Tensor, *, negative_slope: float = 0.02) -> Tensor:
    return F.leaky_relu(x, negative_slope)


@twins("elu", "elu")
def elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return activations.elu(x, alpha=alpha)


@twins("celu", "celu")
def celu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return activations.celu(x, alpha=alpha)


@twins("selu", "selu")
def selu(x: Tensor, *, scale: float = activations.SELU_GAMMA, alpha: float = activations.SELU_ALPHA) -> Tensor:
    return activations.selu(x, alpha=alpha, gamma=scale)


@twins("gelu", "gelu")
def gelu(x: Tensor, *, approximate: bool = False) -> Tensor:
    return activations.gelu(x, approximate="tanh" if approximate else "none")


@twins("hardsigmoid", "hard_sigmoid")
def hard_sigmoid(x: Tensor, *, slope: float = 0.2, offset: float = 0.5) -> Tensor:
    return activations.hard_sigmoid(x, alpha=slope, beta=offset)


@twins("hardswish", "hard_swish")
def hard_swish(x: Tensor, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return activations.hard_swish(x)
    return x * (x + offset).clamp(0, threshold) / scale


@twins("swish", "swish")
def swish(x: Tensor, *, beta: float = 1.0) -> Tensor:
    return activations.swish(x, alpha=beta)


@twins("mish", "mish", "X threshold")
def mish(x: Tensor, lambda_: float = 20.0) -> Tensor:
    """Above the threshold, softplus is taken to be the identity."""
    return activations.mish(x) if lambda_ >= 20 or lambda_ <= 0 else x * F.softplus(x, 1, lambda_).tanh()


@twins("softplus", "softplus")
def softplus(x: Tensor, *, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    return F.softplus(x, beta, threshold)


@twins("", "soft_relu")
def soft_relu(x: Tensor, *, threshold: float = 40.0) -> Tensor:
    return activations.softplus(x.clamp(-threshold, threshold))


@twins("hardshrink", "hard_shrink")
def hard_shrink(x: Tensor, *, threshold: float = 0.5) -> Tensor:
    return F.hardshrink(x, threshold)


@twins("softshrink", "softshrink", "X lambda_")
def soft_shrink(x: Tensor, threshold: float = 0.5) -> Tensor:
    return F.softshrink(x, threshold)


@twins("thresholded_relu", "thresholded_relu")
def thresholded_relu(x: Tensor, *, threshold: float = 1.0, value: float = 0.0) -> Tensor:
    return torch.where(x > threshold, x, value)


@twins("stanh", "stanh")
def stanh(x: Tensor, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> Tensor:
    return (x * scale_a).tanh() * scale_b


@twins("prelu", "prelu", "X Alpha")
def prelu(
    x: Tensor, alpha: Tensor, *, data_format: Layout = "NCHW", mode: Literal["all", "channel", "element"] = "all"
) -> Tensor:
    if mode == "channel" and x.ndim > 1:
        return in_layout(F.prelu(channels_first(x, data_format), alpha.flatten()), data_format)
    return activations.prelu(x, alpha.reshape((-1, *x.shape[1:]) if mode == "element" else ()))


@twins("rrelu", "rrelu")
def rrelu(x: Tensor, *, lower: float = 1 / 8, upper: float = 1 / 3, is_test: bool = False) -> Tensor:
    if is_test:
        return F.leaky_relu(x, (lower + upper) / 2)
    return activations.prelu(x, torch.rand_like(x) * (upper - lower) + lower)


@twins("maxout", "maxout")
def maxout(x: Tensor, *, groups: Count, axis: int = 1) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    expect(x.shape[axis] % groups == 0, f"a multiple of {groups} channels", x.shape, x)
    return torch.unflatten(x, axis, (x.shape[axis] // groups, groups)).amax(axis + 1)


@twins("swiglu")
def swiglu(x: Tensor, y: Tensor | None = None) -> Tensor:
    x, y = x.chunk(2, -1) if y is None else (x, y)
    return F.silu(x) * y


@twins("softmax", "softmax", idle="data_format")
def softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return as_real(x).softmax(axis_of(x, axis))


@twins("log_softmax", "log_softmax")
def log_softmax(x: Tensor, *, axis: int = -1) -> Tensor:
    return x.log_softmax(axis_of(x, axis))
