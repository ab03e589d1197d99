"""Functions of one number, applied to each element."""

import operator

import torch
from torch import Tensor

from graphmill.ops.core.arithmetic import mul
from graphmill.ops.core.rows import X
from graphmill.ops.registry import core, onnx
from graphmill.ops.widening import on_bits, on_floats, on_reals


@core.op("abs", keeps_rows=X)
@onnx.op("Abs", on_sizes=abs)
def absolute(x: Tensor) -> Tensor:
    """The absolute value."""
    return x.abs() if x.dtype.is_signed else x


@core.op(keeps_rows=X)
@onnx.op("Neg", on_sizes=operator.neg)
def neg(x: Tensor) -> Tensor:
    """`-x`."""
    return on_bits(torch.neg, x)


@core.op(keeps_rows=X)
@onnx.op("Sign", since=9)
def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1. NaN stays NaN."""
    if x.is_floating_point():
        return torch.where(x.isnan(), x.detach(), x.sign())
    return x.sign() if x.dtype.is_signed else x.bool().to(x.dtype)


@core.op(keeps_rows=X)
@onnx.op("Floor")
def floor(x: Tensor) -> Tensor:
    """The largest integer that is not above `x`."""
    return x.floor()


@core.op(keeps_rows=X)
@onnx.op("Ceil")
def ceil(x: Tensor) -> Tensor:
    """The smallest integer that is not below `x`."""
    return x.ceil()


@core.op("round", keeps_rows=X)
@onnx.op("Round", since=11)
def round_to_even(x: Tensor) -> Tensor:
    """The nearest integer. A half goes to the even one."""
    return x.round()


@core.op(keeps_rows=X)
def trunc(x: Tensor) -> Tensor:
    """The nearest integer toward zero."""
    return x.trunc() if x.is_floating_point() else x


@core.op(keeps_rows=X)
@onnx.op("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    """`1 / x`."""
    return x.reciprocal()


@core.op(keeps_rows=X)
@onnx.op("Sqrt")
def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return x.sqrt()


@core.op(keeps_rows=X)
def rsqrt(x: Tensor) -> Tensor:
    """`1 / sqrt(x)`."""
    return x.rsqrt()


@core.op(keeps_rows=X)
def square(x: Tensor) -> Tensor:
    """`x * x`."""
    return mul(x, x)


@core.op(keeps_rows=X)
def cbrt(x: Tensor) -> Tensor:
    """The cube root, with the sign of `x`."""
    return on_floats(lambda x: x.abs().pow(1 / 3).copysign(x), x)


@core.op(keeps_rows=X)
@onnx.op("Erf", since=9)
def erf(x: Tensor) -> Tensor:
    """The error function."""
    return x.erf() if x.is_floating_point() else on_reals(torch.erf, x)


@core.op(keeps_rows=X)
def erfc(x: Tensor) -> Tensor:
    """`1 - erf(x)`, which stays exact for large `x`."""
    return on_floats(torch.erfc, x)


@core.op(keeps_rows=X)
def erfinv(x: Tensor) -> Tensor:
    """The inverse of the error function."""
    return on_floats(torch.erfinv, x)


@core.op(keeps_rows=X)
def lgamma(x: Tensor) -> Tensor:
    """The logarithm of the absolute value of the gamma function."""
    return on_floats(torch.lgamma, x)


@core.op(keeps_rows=X)
def digamma(x: Tensor) -> Tensor:
    """The derivative of `lgamma`."""
    return on_floats(torch.digamma, x)


@core.op(keeps_rows=X)
@onnx.op("Exp")
def exp(x: Tensor) -> Tensor:
    """`e ** x`."""
    return x.exp()


@core.op(keeps_rows=X)
@onnx.op("Expm1", since=29)
def expm1(x: Tensor) -> Tensor:
    """`exp(x) - 1`, which stays exact near zero."""
    return x.expm1()


@core.op(keeps_rows=X)
@onnx.op("Log")
def log(x: Tensor) -> Tensor:
    """The natural logarithm."""
    return x.log()


@core.op(keeps_rows=X)
@onnx.op("Log1p", since=29)
def log1p(x: Tensor) -> Tensor:
    """`log(1 + x)`, which stays exact near zero."""
    return x.log1p()


@core.op(keeps_rows=X)
def exp2(x: Tensor) -> Tensor:
    """`2 ** x`."""
    return x.exp2()


@core.op(keeps_rows=X)
def log2(x: Tensor) -> Tensor:
    """The logarithm to base 2."""
    return x.log2()


@core.op(keeps_rows=X)
def log10(x: Tensor) -> Tensor:
    """The logarithm to base 10."""
    return x.log10()


@core.op(keeps_rows=X)
def logit(x: Tensor) -> Tensor:
    """`log(x / (1 - x))`, the inverse of `sigmoid`."""
    return on_floats(lambda x: x.log() - (-x).log1p(), x)


@core.op(keeps_rows=X)
@onnx.op("Sin", since=7)
def sin(x: Tensor) -> Tensor:
    """The sine of an angle in radians."""
    return x.sin()


@core.op(keeps_rows=X)
@onnx.op("Cos", since=7)
def cos(x: Tensor) -> Tensor:
    """The cosine of an angle in radians."""
    return x.cos()


@core.op(keeps_rows=X)
@onnx.op("Tan", since=7)
def tan(x: Tensor) -> Tensor:
    """The tangent of an angle in radians."""
    return x.tan()


@core.op(keeps_rows=X)
@onnx.op("Asin", since=7)
def asin(x: Tensor) -> Tensor:
    """The inverse sine."""
    return x.asin()


@core.op(keeps_rows=X)
@onnx.op("Acos", since=7)
def acos(x: Tensor) -> Tensor:
    """The inverse cosine."""
    return x.acos()


@core.op(keeps_rows=X)
@onnx.op("Atan", since=7)
def atan(x: Tensor) -> Tensor:
    """The inverse tangent."""
    return x.atan()


@core.op(keeps_rows=X)
@onnx.op("Sinh", since=9)
def sinh(x: Tensor) -> Tensor:
    """The hyperbolic sine."""
    return x.sinh()


@core.op(keeps_rows=X)
@onnx.op("Cosh", since=9)
def cosh(x: Tensor) -> Tensor:
    """The hyperbolic cosine."""
    return x.cosh()


@core.op(keeps_rows=X)
@onnx.op("Tanh")
def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return x.tanh()


@core.op(keeps_rows=X)
@onnx.op("Asinh", since=9)
def asinh(x: Tensor) -> Tensor:
    """The inverse hyperbolic sine."""
    return x.asinh()


@core.op(keeps_rows=X)
@onnx.op("Acosh", since=9)
def acosh(x: Tensor) -> Tensor:
    """The inverse hyperbolic cosine."""
    return x.acosh()


@core.op(keeps_rows=X)
@onnx.op("Atanh", since=9)
def atanh(x: Tensor) -> Tensor:
    """The inverse hyperbolic tangent."""
    return x.atanh()


@core.op(keeps_rows=X)
def nan_to_num(x: Tensor, *, nan: float = 0.0, positive: float | None = None, negative: float | None = None) -> Tensor:
    """Replaces NaN and the infinities. By default those become the highest and lowest finite values."""
    return x.nan_to_num(nan, positive, negative)
