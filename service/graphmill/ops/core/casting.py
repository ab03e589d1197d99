"""Conversions between numeric types."""

import math
from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.narrow import bit_width, from_narrow, to_narrow
from graphmill.ops.core.rows import X
from graphmill.ops.registry import core
from graphmill.ops.values import NARROW_DTYPES

RoundMode = Literal["up", "down", "nearest"]

_FLOAT8 = (torch.float8_e4m3fn, torch.float8_e4m3fnuz, torch.float8_e5m2, torch.float8_e5m2fnuz)
_FEW_KERNELS = {torch.uint16, torch.uint32, torch.uint64, torch.float8_e8m0fnu, *_FLOAT8, *NARROW_DTYPES}
_SIGNED_BY_WIDTH = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# Halfway from 448 to the next step. A tie rounds to even, which is down.
_E4M3FN_OVERFLOW = 464
_E8M0_BIAS, _E8M0_NAN = 127, 255


def cast_size(x: Any, *, dtype: torch.dtype | None, **_rounding: object) -> Any:
    """`cast` on a number that may be symbolic. None for a type that would round or wrap an ordinary size."""
    is_truth = isinstance(x, bool | torch.SymBool)
    if dtype is torch.bool:
        return x if is_truth else x != 0
    number = torch.sym_ite(x, 1, 0) if is_truth else x
    if dtype in (torch.int32, torch.int64):
        return torch.sym_int(number)
    return torch.sym_float(number) if dtype in (torch.float32, torch.float64) else None


@core.op(on_sizes=cast_size, keeps_rows=X)
def cast(x: Tensor, *, dtype: torch.dtype, saturate: bool = True, round_mode: RoundMode = "up") -> Tensor:
    """Convert each element. `saturate` applies to 8-bit floats, and `round_mode` to float8_e8m0fnu."""
    if x.dtype == dtype:
        return x
    x = from_narrow(x)
    if dtype in NARROW_DTYPES:
        return to_narrow(x, dtype)
    if dtype in _FLOAT8:
        return _to_float8(x.float(), dtype, saturate)
    if dtype is torch.float8_e8m0fnu:
        return _to_power_of_two(x.double(), saturate, round_mode)
    return x.to(dtype)


@core.op(keeps_rows=X)
def cast_like(x: Tensor, like: Tensor) -> Tensor:
    """Convert each element to the dtype of `like`."""
    return cast(x, dtype=like.dtype)


@core.op("bitcast", keeps_rows=X)
def reinterpret(x: Tensor, *, dtype: torch.dtype) -> Tensor:
    """Read the same bits as another type of the same width."""
    expect(bit_width(x.dtype) == bit_width(dtype), f"elements of {bit_width(dtype)} bits", bit_width(x.dtype), x)
    return bitcast(x, dtype=dtype)


def bitcast(x: Tensor, *, dtype: torch.dtype) -> Tensor:
    return x if x.dtype == dtype else x.view(dtype)


def movable(x: Tensor) -> Tensor:
    """`x` in a type that every kernel which moves elements takes. `bitcast` undoes it."""
    return x.view(_SIGNED_BY_WIDTH[x.dtype.itemsize]) if x.dtype in _FEW_KERNELS else x


def _to_float8(x: Tensor, dtype: torch.dtype, saturate: bool) -> Tensor:
    if saturate:
        return x.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
    if dtype is torch.float8_e4m3fn:  # the one type for which torch saturates by itself
        x = torch.where(x.abs() > _E4M3FN_OVERFLOW, torch.full_like(x, math.nan).copysign(x), x)
    return x.to(dtype)


def _to_power_of_two(x: Tensor, saturate: bool, round_mode: RoundMode) -> Tensor:
    lowest, highest = 2.0**-_E8M0_BIAS, 2.0**_E8M0_BIAS
    clamped = x.abs().clamp(lowest, highest)
    # Adding to a double's 52 bits of mantissa carries into its exponent exactly when it should round up.
    carry = {"down": 0, "nearest": 1 << 51, "up": (1 << 52) - 1}[round_mode]
    exponent = ((clamped.view(torch.int64) + carry) >> 52) - 1023 + _E8M0_BIAS
    is_nan = x.isnan() if saturate else clamped != x.abs()
    return torch.where(is_nan, _E8M0_NAN, exponent).to(torch.uint8).view(torch.float8_e8m0fnu)
