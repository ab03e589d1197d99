"""Arithmetic, comparisons and logic on pairs of tensors."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import arithmetic, logic
from graphmill.ops.core.casting import cast_size
from graphmill.ops.paddle.operands import aligned, as_real, one_value
from graphmill.ops.paddle.twins import PADDLE_2_5, twins
from graphmill.ops.schema import Tensors
from graphmill.ops.widening import Kernel, cast


def _binary(pir_names: str, older: str, kernel: Kernel, rule: Callable[..., Any] | None = None, since: int = 0) -> None:
    on_sizes = rule and (lambda x, y, axis: rule(x, y))

    @twins(pir_names, older, "X Y", on_sizes=on_sizes, since=since)
    def binary(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
        return kernel(*aligned(x, y, axis))


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return x / y if x.is_complex() else arithmetic.div(x, y)


def _divide_to_zero(x: Tensor, y: Tensor) -> Tensor:
    return arithmetic.div(x, y).trunc()


def _power(x: Tensor, y: Tensor) -> Tensor:
    return x.pow(y)


_binary("add", "elementwise_add grad_add", torch.add, operator.add)
_binary("subtract", "elementwise_sub minus", torch.sub, operator.sub)
_binary("multiply", "elementwise_mul", torch.mul, operator.mul)
_binary("divide", "elementwise_div", _divide, arithmetic.divide_sizes)
_binary("trunc_divide", "elementwise_floordiv", _divide_to_zero, arithmetic.divide_sizes)
_binary("floor_divide", "", arithmetic.floor_div, operator.floordiv)
_binary("", "elementwise_floordiv", arithmetic.floor_div, operator.floordiv, PADDLE_2_5)
_binary("remainder", "elementwise_mod", arithmetic.mod, operator.mod)
_binary("elementwise_pow", "elementwise_pow", _power)
_binary("maximum", "elementwise_max", torch.maximum, torch.sym_max)
_binary("minimum", "elementwise_min", torch.minimum, torch.sym_min)
_binary("fmax", "elementwise_fmax", torch.fmax)
_binary("fmin", "elementwise_fmin", torch.fmin)
_binary("heaviside", "elementwise_heaviside", lambda x, y: torch.where(x == 0, y, (x > 0).to(y.dtype)))
_binary("copysign", "", lambda x, y: torch.copysign(x, y).to(x.dtype))
_binary("gammaincc", "", torch.special.gammaincc)
_binary("complex", "complex", torch.complex)
_binary("equal", "equal", torch.eq, operator.eq)
_binary("not_equal", "not_equal", torch.ne, operator.ne)
_binary("less_than", "less_than", torch.lt, operator.lt)
_binary("less_equal", "less_equal", torch.le, operator.le)
_binary("greater_than", "greater_than", torch.gt, operator.gt)
_binary("greater_equal", "greater_equal", torch.ge, operator.ge)
_binary("logical_and", "logical_and", torch.logical_and, lambda x, y: bool(x) and bool(y))
_binary("logical_or", "logical_or", torch.logical_or, lambda x, y: bool(x) or bool(y))
_binary("logical_xor", "logical_xor", torch.logical_xor)
_binary("bitwise_and", "bitwise_and", torch.bitwise_and)
_binary("bitwise_or", "bitwise_or", torch.bitwise_or)
_binary("bitwise_xor", "bitwise_xor", torch.bitwise_xor)


@twins("atan2", "atan2", "X1 X2")
def atan2(x: Tensor, y: Tensor) -> Tensor:
    return torch.atan2(x, y) if x.is_floating_point() else torch.atan2(x.double(), y.double())


@twins("nextafter", "nextafter", "x y", "out")
def nextafter(x: Tensor, y: Tensor) -> Tensor:
    return torch.nextafter(x, y)


@twins("bitwise_left_shift")
def left_shift(x: Tensor, y: Tensor, *, is_arithmetic: bool = True) -> Tensor:
    return logic.shift_left(x, y)


@twins("bitwise_right_shift")
def right_shift(x: Tensor, y: Tensor, *, is_arithmetic: bool = True) -> Tensor:
    if is_arithmetic or not x.dtype.is_signed:
        return logic.shift_right(x, y)
    ones = torch.full_like(y, -1)
    kept = torch.where(y == 0, ones, ~logic.shift_left(ones, 8 * x.itemsize - y))
    return torch.where((y < 0) | (y >= 8 * x.itemsize), 0, logic.shift_right(x, y) & kept)


def _scale_size(x: Any, scale: Any, bias: float, *, bias_after_scale: bool) -> Any:
    scale = int(scale) if isinstance(scale, float) else scale
    return x * scale + int(bias) if bias_after_scale else (x + int(bias)) * scale


@twins("scale", "scale", "X ScaleTensor|scale bias", on_sizes=_scale_size)
def scale(x: Tensor, scale: Tensor | float = 1.0, bias: float = 0.0, *, bias_after_scale: bool = True) -> Tensor:
    """For integers, the scale and the bias are first rounded toward zero."""
    scale = one_value(scale, x.dtype)
    if not x.is_floating_point() and not x.is_complex():
        return cast(_scale_size(x, scale, bias, bias_after_scale=bias_after_scale), x.dtype)
    x = x if bias_after_scale or bias == 0 else x + bias
    x = x * scale if isinstance(scale, Tensor) or scale != 1 else x
    return x + bias if bias_after_scale and bias != 0 else x


@twins("increment", "increment", renamed="value=step", on_sizes=lambda x, value: x + int(value))
def increment(x: Tensor, *, value: float = 1.0) -> Tensor:
    return scale(x, 1, value)


@twins("pow", "pow", "X FactorTensor|factor")
def power(x: Tensor, y: Tensor | float = 1.0) -> Tensor:
    y = one_value(y, x.dtype)
    return x.pow(y) if x.is_floating_point() or x.is_complex() else x.double().pow(y).to(x.dtype)


@twins("clip", "clip", "X Min|min Max|max")
def clip(x: Tensor, low: Tensor | float, high: Tensor | float) -> Tensor:
    return arithmetic.clip(x, one_value(low, x.dtype), one_value(high, x.dtype))


@twins("add_n", "sum")
def add_n(inputs: Tensors) -> Tensor:
    """Empty tensors are left out."""
    expect(len(inputs) > 0, "at least one input", "none")
    return arithmetic.add_n(*([each for each in inputs if each.numel() > 0] or inputs[:1]))


@twins("lerp", "lerp", "X Y Weight")
def lerp(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return x + weight * (y - x)


@twins("where", "where", "Condition X Y", moves=("x", "y"))
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return logic.where(condition, x, y)


@twins("masked_fill")
def masked_fill(x: Tensor, mask: Tensor, value: Tensor) -> Tensor:
    return torch.where(mask.bool(), cast(value, x.dtype), x)


@twins("cast", "cast transfer_dtype", renamed="dtype=out_dtype", idle="in_dtype", on_sizes=cast_size)
def convert(x: Tensor, *, dtype: torch.dtype) -> Tensor:
    return cast(x.real if x.is_complex() and not dtype.is_complex else x, dtype)


@twins("isclose", "isclose", "Input Other Rtol|rtol Atol|atol")
def isclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, *, equal_nan: bool = False) -> Tensor:
    return torch.isclose(as_real(x), as_real(y), rtol, atol, equal_nan)


@twins("allclose", "allclose", "Input Other Rtol|rtol Atol|atol", scalars_since=PADDLE_2_5)
def allclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, *, equal_nan: bool = False) -> Tensor:
    return isclose(x, y, rtol, atol, equal_nan=equal_nan).all()


@twins("equal_all", "equal_all equal_reduce", "X Y", idle="axis", scalars_since=PADDLE_2_5)
def equal_all(x: Tensor, y: Tensor) -> Tensor:
    return (x == y).all() if x.shape == y.shape else x.new_zeros((), dtype=torch.bool)
