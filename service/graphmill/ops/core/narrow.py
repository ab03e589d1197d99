"""Numbers narrower than a byte. torch has no kernels for them, so ops unpack them, compute, and pack the result."""

from typing import NamedTuple

import torch
from torch import Tensor

from graphmill.ops.values import NARROW_DTYPES, TORCH_DTYPES


class _Float(NamedTuple):
    """A sign, an exponent and a mantissa. Every code is a finite number."""

    exponent_bits: int
    mantissa_bits: int

    @property
    def sign_bit(self) -> int:
        return self.exponent_bits + self.mantissa_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1

    @property
    def largest(self) -> float:
        return 2.0 ** (self.bias + 1) * (2 - 2.0**-self.mantissa_bits)


# The lowest and highest value of each.
NARROW_INTEGERS = {
    TORCH_DTYPES[name]: limits
    for name, limits in {"int2": (-2, 1), "uint2": (0, 3), "int4": (-8, 7), "uint4": (0, 15)}.items()
}
_FLOATS = {
    TORCH_DTYPES["float4_e2m1fn"]: _Float(2, 1),
    TORCH_DTYPES["float6_e2m3fn"]: _Float(2, 3),
    TORCH_DTYPES["float6_e3m2fn"]: _Float(3, 2),
}


def bit_width(dtype: torch.dtype) -> int:
    if limits := NARROW_INTEGERS.get(dtype):
        return (limits[1] - limits[0]).bit_length()
    return _FLOATS[dtype].sign_bit + 1 if dtype in _FLOATS else 8 * dtype.itemsize


def holds_floats(dtype: torch.dtype) -> bool:
    return dtype.is_floating_point or dtype in _FLOATS


def from_narrow(x: Tensor) -> Tensor:
    """The same numbers as int8, uint8 or float32. A tensor of a wider type comes back as it is."""
    if x.dtype not in NARROW_DTYPES:
        return x
    if limits := NARROW_INTEGERS.get(x.dtype):
        lowest, highest = limits
        return ((x.view(torch.int8) - lowest) & highest - lowest) + lowest if lowest else x.view(torch.uint8) & highest
    # In a float16's fields, the code means its own number over a power of two, even if it is subnormal.
    layout, codes = _FLOATS[x.dtype], x.view(torch.int8).short()
    magnitudes = (codes & (1 << layout.sign_bit) - 1) << 10 - layout.mantissa_bits
    halves = magnitudes | codes >> layout.sign_bit << 15
    return halves.view(torch.float16).float() * 2.0 ** (15 - layout.bias)


def to_narrow(x: Tensor, dtype: torch.dtype) -> Tensor:
    """An integer keeps its low bits. A float rounds to even and saturates, and NaN becomes zero."""
    if limits := NARROW_INTEGERS.get(dtype):
        whole = x.long() if x.is_floating_point() else x
        return (whole.to(torch.int8) & limits[1] - limits[0]).view(dtype)
    layout, exact = _FLOATS[dtype], x.double().nan_to_num(0)
    magnitudes, least = exact.abs().clamp(max=layout.largest), 1 - layout.bias
    exponents = ((magnitudes.view(torch.int64) >> 52) - 1023).clamp(min=least)
    steps_per_unit = (1023 + layout.mantissa_bits - exponents << 52).view(torch.float64)
    # The count of steps includes a normal number's leading one, so rounding up carries into the exponent.
    codes = (magnitudes * steps_per_unit).round().long() + (exponents - least << layout.mantissa_bits)
    return (codes | exact.signbit().long() << layout.sign_bit).to(torch.int8).view(dtype)
