"""ONNX's conversions between element types, strings among them."""

import decimal
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch
from graphmill.ops.core.casting import RoundMode, cast, cast_size, reinterpret
from graphmill.ops.core.narrow import from_narrow, holds_floats
from graphmill.ops.onnx.dtypes import ElementType, torch_dtype
from graphmill.ops.registry import onnx
from graphmill.ops.values import Strings

_STRING = 8
# torch knows each by the same name.
_TypeName = Literal[
    "BOOL", "FLOAT16", "FLOAT", "DOUBLE", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"
]
_SPECIAL_FLOATS = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}


def _cast_size(input: Any, *, to: int, **_rounding: object) -> Any:
    return None if to == _STRING else cast_size(input, dtype=torch_dtype(to))


@onnx.op("Cast", since=6, on_sizes=_cast_size)
def onnx_cast(
    input: Tensor | Strings, *, to: Literal[ElementType, 8], saturate: bool = True, round_mode: RoundMode = "up"
) -> Tensor | Strings:
    return _convert(input, None if to == _STRING else torch_dtype(to), saturate, round_mode)


@onnx.op("Cast")
def onnx_cast_1(input: Tensor, *, to: _TypeName) -> Tensor:
    return cast(input, dtype=getattr(torch, to.lower()))


@onnx.op("CastLike", since=15)
def cast_like(
    input: Tensor | Strings, target_type: Tensor | Strings, *, saturate: bool = True, round_mode: RoundMode = "up"
) -> Tensor | Strings:
    """Cast to the element type of `target_type`."""
    return _convert(input, target_type.dtype if isinstance(target_type, Tensor) else None, saturate, round_mode)


@onnx.op("BitCast", since=26)
def onnx_bitcast(input: Tensor, *, to: ElementType) -> Tensor:
    """Read the same bits as another type of the same width."""
    return reinterpret(input, dtype=torch_dtype(to))


def _convert(x: Tensor | Strings, dtype: torch.dtype | None, saturate: bool, round_mode: RoundMode) -> Tensor | Strings:
    """A `dtype` of None means strings."""
    if dtype is None:
        return _spelled(from_narrow(x)) if isinstance(x, Tensor) else x
    numbers = x if isinstance(x, Tensor) else _parsed(x, dtype)
    return cast(numbers, dtype=dtype, saturate=saturate, round_mode=round_mode)


def _spelled(x: Tensor) -> Strings:
    if x.is_floating_point():
        # Eight digits, as ONNX Runtime writes them: models look such strings up in tables.
        texts = [f"{number:.8g}" for number in x.double().flatten().tolist()]
    else:
        texts = [f"{number:d}" for number in x.flatten().tolist()]
    return np.array([_SPECIAL_FLOATS.get(text, text).encode() for text in texts], object).reshape(tuple(x.shape))


def _parsed(strings: Strings, dtype: torch.dtype) -> Tensor:
    """As float64, or as int64 for an integer type, whose digits a float would lose."""
    is_integer = not (holds_floats(dtype) or dtype.is_complex or dtype is torch.bool)
    numbers = []
    for text in strings.flat:
        try:
            numbers.append(_integer(text) if is_integer else float(text))
        except (ValueError, ArithmeticError):
            expected = "a number that fits 64 bits" if is_integer else "a number"
            raise Mismatch(expected, repr(text[:40].decode(errors="replace")), strings) from None
    return torch.tensor(numbers, dtype=torch.int64 if is_integer else torch.float64).reshape(strings.shape)


def _integer(text: bytes) -> int:
    """Drops any fraction, and wraps the upper half of uint64 into int64."""
    number = decimal.Decimal(text.decode())
    if not -(2**63) <= number < 2**64:
        raise OverflowError
    return (int(number) + 2**63) % 2**64 - 2**63
