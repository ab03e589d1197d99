"""Runs a kernel in a wider dtype, where torch has none for the tensor's own or where that one would lose precision.

torch stores and converts uint16, uint32 and uint64, and has little else for them, so they are computed as int64.
A uint64 does not fit there. It keeps its bits for arithmetic that wraps, and is shifted down for comparisons.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch
from graphmill.ops.values import dtype_name

type Kernel = Callable[..., Tensor]

_STORED_ONLY = (torch.uint16, torch.uint32, torch.uint64)
_INT64 = torch.iinfo(torch.int64)


def common_dtype(first: Tensor, *others: Tensor) -> torch.dtype:
    """torch would promote a mixture by rules that depend on rank, which batching changes, so it is refused."""
    for other in others:
        if other.dtype != first.dtype:
            raise Mismatch(f"dtype {dtype_name(first)} like the other operand", dtype_name(other), other)
    return first.dtype


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """`x.to(dtype)`, without the cost of a call into torch when there is nothing to do."""
    return x if x.dtype == dtype else x.to(dtype)


def as_bits(x: Tensor) -> Tensor:
    """The same bits in a dtype that has kernels."""
    return x.long() if x.dtype in _STORED_ONLY else x


def as_ordered(x: Tensor) -> Tensor:
    """Values in the same order and as far apart, in a dtype that has kernels."""
    return x.long() ^ _INT64.min if x.dtype == torch.uint64 else as_bits(x)


def from_ordered(x: Tensor, dtype: torch.dtype) -> Tensor:
    """The inverse of `as_ordered`."""
    return cast(x ^ _INT64.min if dtype == torch.uint64 else x, dtype)


def halve_bits(bits: Tensor) -> Tensor:
    """Half of the uint64 with these bits, rounded down. It always fits an int64."""
    return (bits >> 1) & _INT64.max


def on_bits(kernel: Kernel, *operands: Tensor) -> Tensor:
    """For sums, products and bitwise logic, whose low bits do not depend on sign or width. Keeps the dtype."""
    dtype = common_dtype(*operands)
    return cast(kernel(*map(as_bits, operands)), dtype)


def on_order(kernel: Kernel, *operands: Tensor) -> Tensor:
    """For a kernel that picks among its operands' elements by comparing them. Keeps the dtype."""
    dtype = common_dtype(*operands)
    return from_ordered(kernel(*map(as_ordered, operands)), dtype)


def on_floats(kernel: Kernel, *operands: Tensor) -> Tensor:
    """Computes narrow floats as float32, and rounds once at the end. Keeps the dtype."""
    if not operands[0].is_floating_point():
        raise Mismatch("floating-point numbers", dtype_name(operands[0]), operands[0])
    return on_reals(kernel, *operands)


def on_reals(kernel: Kernel, *operands: Tensor) -> Tensor:
    """`on_floats` that also takes integers. They are computed as float64, and the result is rounded toward zero."""
    dtype = common_dtype(*operands)
    wide = torch.float32 if dtype.is_floating_point and dtype != torch.float64 else torch.float64
    return cast(kernel(*(cast(operand, wide) for operand in operands)), dtype)
