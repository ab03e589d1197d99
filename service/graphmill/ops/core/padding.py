"""Padding and cropping."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.rows import OFF_AXES, X
from graphmill.ops.core.shapes import at_least, distinct_axes
from graphmill.ops.registry import Arguments, core

PadMode = Literal["constant", "reflect", "edge", "wrap"]
type _Widths = list[tuple[int, int]]  # before and after, for each axis


def _padded_rows(given: Arguments) -> tuple[str, ...]:
    if given["axes"] is not None:
        return OFF_AXES(given)
    return X if given["before"][:1] == given["after"][:1] == [0] else ()


@core.op(moves=("x", "value"), keeps_rows=_padded_rows)
def pad(
    x: Tensor,
    before: list[int],
    after: list[int],
    value: Tensor | float = 0.0,
    axes: list[int] | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    """Add elements at both ends of `axes`, by default of all. A negative count removes them."""
    axes = distinct_axes(range(x.ndim) if axes is None else axes, x.ndim)
    expect(len(before) == len(after) == len(axes), f"two pads for each of {len(axes)} axes", before + after)
    given = dict(zip(axes, zip(before, after, strict=True), strict=True))
    widths = [given.get(axis, (0, 0)) for axis in range(x.ndim)]
    added = [(first if first >= 0 else 0, last if last >= 0 else 0) for first, last in widths]
    # A constant goes on first, so that a crop at one end may reach into the padding at the other.
    if mode == "constant":
        return _crop(_fill(x, added, value), widths)
    return _extend(_crop(x, widths), added, mode)


def _crop(x: Tensor, widths: _Widths) -> Tensor:
    for axis, (first, last) in enumerate(widths):
        if first < 0 or last < 0:
            start, cut = -first if first < 0 else 0, -last if last < 0 else 0
            expect(start + cut <= x.shape[axis], f"pads that remove no more than axis {axis} holds", [first, last])
            x = x.narrow(axis, start, x.shape[axis] - start - cut)
    return x


def _last_axis_first(widths: _Widths) -> list[int]:
    return [width for pair in reversed(widths) for width in pair]


def _is_zero(pair: tuple[int, int]) -> bool:
    """Only a plain 0 counts: to ask a symbolic width would leave a guard."""
    return all(isinstance(width, int) and width == 0 for width in pair)


def _fill(x: Tensor, widths: _Widths, value: Tensor | float) -> Tensor:
    if all(map(_is_zero, widths)):
        return x
    flat = _last_axis_first(widths)
    if not isinstance(value, Tensor):
        return F.pad(x, flat, value=value)
    expect(value.numel() == 1, "one value to pad with", value.shape, value)
    # The kernel takes only a Python number, and to read one from a tensor would end a trace.
    sizes = [1 if _is_zero(pair) else size for size, pair in zip(x.shape, widths, strict=True)]
    inside = F.pad(torch.ones(sizes, dtype=torch.bool, device=x.device), flat)
    return bitcast(torch.where(inside, F.pad(movable(x), flat), movable(value.to(x.dtype).reshape(()))), dtype=x.dtype)


def _extend(x: Tensor, widths: _Widths, mode: PadMode) -> Tensor:
    if _has_kernel(x, widths, mode):
        return F.pad(x, _last_axis_first(widths[2:]), "replicate" if mode == "edge" else mode)
    for axis, (first, last) in enumerate(widths):
        if _is_zero((first, last)):
            continue
        size = x.shape[axis]
        expect(size > 0 or first + last == 0, f"elements on axis {axis} to pad with", x.shape, x)
        index = torch.arange(-first, size + last, device=x.device)
        if mode == "edge":
            index = index.clamp(0, size - 1)
        elif mode == "wrap":
            index = index % size
        else:
            period = at_least(2 * size - 2, 1)
            index = torch.minimum(index % period, -index % period)
        x = x.index_select(axis, index)
    return x


def _has_kernel(x: Tensor, widths: _Widths, mode: PadMode) -> bool:
    """torch mirrors or repeats the edges of images, with one to three axes after the channels."""
    return (
        mode != "wrap"
        and x.dtype in (torch.float32, torch.float64, torch.float16, torch.bfloat16)
        and 3 <= x.ndim <= 5
        and all(map(_is_zero, widths[:2]))
        and all(first < size and last < size for size, (first, last) in zip(x.shape[1:], widths[1:], strict=True))
    )
