"""The types that sums and statistics are kept in."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.core.narrow import NARROW_INTEGERS, from_narrow, to_narrow
from graphmill.ops.widening import common_dtype

_HAS_BFLOAT16 = torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
_SLOW_ON_A_CPU = (torch.float16,) if _HAS_BFLOAT16 else (torch.float16, torch.bfloat16)


def at_least_float32(x: Tensor) -> Tensor:
    return x if x.dtype in (torch.float32, torch.float64) else x.float()


def multiplying(kernel: Callable[..., Tensor], x: Tensor, *others: Tensor | None) -> Tensor:
    """Runs a product or a convolution, in float32 if a processor would take fifty times as long in the dtype of `x`."""
    if x.dtype not in _SLOW_ON_A_CPU or not x.is_cpu:
        return kernel(x, *others)
    common_dtype(x, *(each for each in others if each is not None))
    return kernel(x.float(), *(None if each is None else each.float() for each in others)).to(x.dtype)


def as_float(x: Tensor) -> Tensor:
    """`x` in a type that weighted sums can be taken in, as exactly as there is one."""
    if x.is_complex():
        return x
    return at_least_float32(from_narrow(x)) if x.is_floating_point() or x.itemsize <= 2 else x.double()


def rounded_to(x: Tensor, dtype: torch.dtype) -> Tensor:
    """Undoes `as_float`. For an integer type it rounds to even and saturates, and NaN becomes the lowest value."""
    if dtype.is_floating_point or dtype.is_complex:
        return x.to(dtype)
    if limits := NARROW_INTEGERS.get(dtype):
        return to_narrow(rounded_to(x, torch.int8).clamp(*limits), dtype)
    lowest, highest = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    # No float64 is the highest 64-bit integer, and the nearest one overflows.
    limit = math.nextafter(highest, 0) if dtype.itemsize == 8 else highest
    return x.round().nan_to_num(lowest).clamp(float(lowest), float(limit)).to(dtype)
