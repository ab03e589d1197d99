"""What many of Paddle's ops do with their operands."""

from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.widening import cast

type Layout = Literal["NCHW", "NCDHW", "NCL", "NCW", "NC", "AnyLayout", "NHWC", "NDHWC", "NLC", "NWC"]
type Number = bool | int | float

_CHANNELS_LAST = ("NHWC", "NDHWC", "NLC", "NWC")


def channels_first(x: Tensor, layout: Layout) -> Tensor:
    return x.movedim(-1, 1) if layout in _CHANNELS_LAST and x.ndim > 2 else x


def in_layout(x: Tensor, layout: Layout) -> Tensor:
    """Undoes `channels_first`."""
    return x.movedim(1, -1) if layout in _CHANNELS_LAST and x.ndim > 2 else x


def axis_of(x: Tensor, axis: int) -> int:
    """A scalar counts as having one axis."""
    return valid_axis(axis, max(x.ndim, 1))


def as_real(x: Tensor) -> Tensor:
    return x if x.is_floating_point() or x.is_complex() else x.float()


def one_value(value: Tensor | float, dtype: torch.dtype) -> Any:
    """A setting that may be a tensor of one element. A constant is read, since kernels and passes prefer a number."""
    if not isinstance(value, Tensor):
        return value
    expect(value.numel() == 1, "one value", list(value.shape), value)
    is_plain = type(value) is Tensor and not value.requires_grad and not torch._C._are_functorch_transforms_active()
    if is_plain and value.is_cpu and value.ndim <= 1:
        return value.tolist()[0] if value.ndim else value.tolist()
    return cast(value.reshape(()), dtype)


def aligned(x: Tensor, y: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Both in one dtype, with the axes of the one of lower rank starting at `axis` of the other."""
    if x.dtype != y.dtype:
        x, y = (each.to(torch.promote_types(x.dtype, y.dtype)) for each in (x, y))
    if axis == -1 or x.ndim == y.ndim:
        return x, y
    small, rank = (y, x.ndim) if y.ndim < x.ndim else (x, y.ndim)
    room = rank - (axis if axis >= 0 else rank - small.ndim + axis + 1)
    fits = 0 <= room <= rank and all(size == 1 for size in small.shape[room:])
    expect(fits, f"an operand that fits from axis {axis} on", list(small.shape), small)
    small = small.reshape((*small.shape[:room], *[1] * (room - small.ndim)))
    return (x, small) if y.ndim < x.ndim else (small, y)


def round_away(x: Tensor) -> Tensor:
    """The nearest integer, with a half going away from zero."""
    whole = x.trunc()
    return torch.where((x - whole).abs() >= 0.5, whole + x.sign(), whole)
