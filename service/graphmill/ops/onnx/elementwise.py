"""The elementwise ops whose ONNX form differs from the core one. The rest are registered beside their core twins."""

import functools
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import add_n, clip, divide_sizes, maximum, minimum, mod
from graphmill.ops.core.logic import shift_left, shift_right
from graphmill.ops.registry import onnx
from graphmill.ops.widening import on_floats


def _fold[T](combine: Callable[[T, T], T], *operands: T) -> T:
    expect(len(operands) > 0, "at least one input", "none")
    return functools.reduce(combine, operands)


@onnx.op("Sum")
def onnx_sum(*data: Tensor) -> Tensor:
    """The elementwise sum of any number of tensors."""
    return add_n(*data)


@onnx.op("Mean")
def onnx_mean(*data: Tensor) -> Tensor:
    """The elementwise mean of any number of tensors."""
    expect(len(data) > 0, "at least one input", "none")
    return on_floats(lambda *data: onnx_sum(*data) / len(data), *data)


@onnx.op("Max", on_sizes=functools.partial(_fold, torch.sym_max))
def onnx_max(*data: Tensor) -> Tensor:
    """The elementwise maximum of any number of tensors."""
    return _fold(maximum, *data)


@onnx.op("Min", on_sizes=functools.partial(_fold, torch.sym_min))
def onnx_min(*data: Tensor) -> Tensor:
    """The elementwise minimum of any number of tensors."""
    return _fold(minimum, *data)


def _mod_sizes(A: int, B: int, *, fmod: bool) -> int:
    expect(B != 0, "a divisor other than zero", B)
    return A - B * divide_sizes(A, B) if fmod else A % B


@onnx.op("Mod", since=10, on_sizes=_mod_sizes)
def onnx_mod(A: Tensor, B: Tensor, *, fmod: bool = False) -> Tensor:
    """The remainder, with the sign of `B`. With `fmod` it has the sign of `A`."""
    return mod(A, B, truncate=fmod)


@onnx.op("BitShift", since=11)
def onnx_bit_shift(X: Tensor, Y: Tensor, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    return shift_left(X, Y) if direction == "LEFT" else shift_right(X, Y)


@onnx.op("Clip")
def onnx_clip(input: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """Limits each element to [min, max]. A bound that is left out is the dtype's lowest or highest finite value."""
    if input.is_floating_point():
        limits = torch.finfo(input.dtype)
        min, max = limits.min if min is None else min, limits.max if max is None else max
    return clip(input, _scalar(min), _scalar(max))


def _scalar(bound: Tensor | float | None) -> Tensor | float | None:
    """Exporters also write a bound as a vector of one, which must not add an axis to the result."""
    if not isinstance(bound, Tensor) or bound.ndim == 0:
        return bound
    expect(bound.numel() == 1, "one value as a bound", list(bound.shape), bound)
    return bound.reshape(())
