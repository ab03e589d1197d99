"""Functions of one number, applied to each element."""

import operator

import torch
from torch import Tensor

from graphmill.ops.registry import core, onnx
from graphmill.ops.widening import on_bits, on_reals


@core.op("abs")
@onnx.op("Abs", on_sizes=abs)
def absolute(x: Tensor) -> Tensor:
    return x.abs() if x.dtype.is_signed else x


@core.op()
@onnx.op("Neg", on_sizes=operator.neg)
def neg(x: Tensor) -> Tensor:
    return on_bits(torch.neg, x)


@core.op()
@onnx.op("Sign", since=9)
def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1. NaN stays NaN."""
    if x.is_floating_point():
        return torch.where(x.isnan(), x.detach(), x.sign())
    return x.sign() if x.dtype.is_signed else x.bool().to(x.dtype)


@core.op()
@onnx.op("Floor")
def floor(x: Tensor) -> Tensor:
    return x.floor()


@core.op()
@onnx.op("Ceil")
def ceil(x: Tensor) -> Tensor:
    return x.ceil()


@core.op("round")
@onnx.op("Round", since=11)
def round_to_even(x: Tensor) -> Tensor:
    """The nearest integer. A half goes to the even one."""
    return x.round()


@core.op()
@onnx.op("Reciprocal")
def reciprocal(x: Tensor) -> Tensor:
    return x.reciprocal()


@core.op()
@onnx.op("Sqrt")
def sqrt(x: Tensor) -> Tensor:
    return x.sqrt()


@core.op()
@onnx.op("Erf", since=9)
def erf(x: Tensor) -> Tensor:
    return x.erf() if x.is_floating_point() else on_reals(torch.erf, x)


@core.op()
@onnx.op("Exp")
def exp(x: Tensor) -> Tensor:
    return x.exp()


@core.op()
@onnx.op("Expm1", since=29)
def expm1(x: Tensor) -> Tensor:
    return x.expm1()


@core.op()
@onnx.op("Log")
def log(x: Tensor) -> Tensor:
    return x.log()


@core.op()
@onnx.op("Log1p", since=29)
def log1p(x: Tensor) -> Tensor:
    return x.log1p()


@core.op()
@onnx.op("Sin", since=7)
def sin(x: Tensor) -> Tensor:
    return x.sin()


@core.op()
@onnx.op("Cos", since=7)
def cos(x: Tensor) -> Tensor:
    return x.cos()


@core.op()
@onnx.op("Tan", since=7)
def tan(x: Tensor) -> Tensor:
    return x.tan()


@core.op()
@onnx.op("Asin", since=7)
def asin(x: Tensor) -> Tensor:
    return x.asin()


@core.op()
@onnx.op("Acos", since=7)
def acos(x: Tensor) -> Tensor:
    return x.acos()


@core.op()
@onnx.op("Atan", since=7)
def atan(x: Tensor) -> Tensor:
    return x.atan()


@core.op()
@onnx.op("Sinh", since=9)
def sinh(x: Tensor) -> Tensor:
    return x.sinh()


@core.op()
@onnx.op("Cosh", since=9)
def cosh(x: Tensor) -> Tensor:
    return x.cosh()


@core.op()
@onnx.op("Tanh")
def tanh(x: Tensor) -> Tensor:
    return x.tanh()


@core.op()
@onnx.op("Asinh", since=9)
def asinh(x: Tensor) -> Tensor:
    return x.asinh()


@core.op()
@onnx.op("Acosh", since=9)
def acosh(x: Tensor) -> Tensor:
    return x.acosh()


@core.op()
@onnx.op("Atanh", since=9)
def atanh(x: Tensor) -> Tensor:
    return x.atanh()
