"""How MXNet converts numbers: attributes to a tensor's dtype, mixed dtypes to one, and floats to indices."""

import functools
import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.widening import cast

type IndexMode = Literal["clip", "wrap", "raise"]

_FAR = 2**62  # past any size, and exact in every float that reaches it


def number_in(dtype: torch.dtype, number: float) -> float:
    """What a cast in C makes of it, where torch would refuse one that is out of range."""
    if dtype == torch.bool:
        return bool(number)
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        if not abs(number) > limits.max:
            return number
        return math.copysign(limits.max if abs(number) < limits.max * (1 + limits.eps / 4) else math.inf, number)
    expect(math.isfinite(number), "a finite number for integers", number)
    whole = torch.iinfo(dtype)
    return (int(number) - whole.min) % (1 << whole.bits) + whole.min


def filled(shape: Sequence[int], number: float, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.full(shape, number_in(dtype, number), dtype=dtype, device=device)


def scalar_like(x: Tensor, number: float) -> Tensor:
    return filled((), number, x.dtype, x.device)


def promoted(*operands: Tensor) -> list[Tensor]:
    """In the dtype that the NumPy ops compute in. Unlike NumPy's own, any float wins over any integer."""
    dtype = functools.reduce(torch.promote_types, (each.dtype for each in operands))
    return [cast(each, torch.int32 if dtype == torch.int16 else dtype) for each in operands]


def as_float(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x.float()


def at_least_1d(x: Tensor) -> Tensor:
    """Classic ops give shape (1,) where NumPy has rank 0."""
    return x if x.ndim else x.unsqueeze(0)


def as_index(indices: Tensor, size: int, mode: IndexMode) -> Tensor:
    """Indices of any dtype, truncated and brought into [0, size)."""
    expect(size > 0 or indices.numel() == 0, "no index into an empty axis", "some", indices)
    index = truncated(indices)
    if mode == "raise":
        return valid_index(index, size, from_end=False)
    return index.clamp(0, size - 1) if mode == "clip" else index.remainder(torch.sym_max(size, 1))


def truncated(indices: Tensor) -> Tensor:
    """As int64. A float that does not fit would convert differently on each device."""
    if indices.is_floating_point():
        indices = cast(indices, torch.promote_types(indices.dtype, torch.float32)).nan_to_num(0).clamp(-_FAR, _FAR)
    return cast(indices, torch.int64)
