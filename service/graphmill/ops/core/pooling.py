"""Pooling over [batch, channels, *spatial]."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, cast

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.rows import X
from graphmill.ops.core.windows import MOST_KERNEL_AXES, Count, Pads, Window, is_hollow, pad_spatial, window_over
from graphmill.ops.registry import core
from graphmill.ops.schema import OutputCount

type Power = Annotated[float, msgspec.Meta(gt=0)]


@core.op(keeps_rows=X, outputs=("values", "indices"))
def max_pool(
    x: Tensor,
    *,
    kernel: list[Count],
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    ceil_mode: bool = False,
    index_order: Literal["row_major", "column_major"] = "row_major",
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """The largest value in each window, and optionally its position among the elements of its channel."""
    window = window_over(x.shape, kernel, strides, dilations, pads)
    if is_hollow(x):
        y = _nothing_pooled(x, window, ceil_mode)
        return (y, y.long())[: max(outputs, 1)]
    # CUDA pools only floats, and the padding must be below every value.
    source = x if x.is_floating_point() else x.to(torch.float32 if x.itemsize <= 2 else torch.float64)
    padding, shifts = window.begins, [0] * len(kernel)
    if len(kernel) > MOST_KERNEL_AXES or not _kernel_can_pad(window):
        source = pad_spatial(source, window.begins, _reach(x, window, ceil_mode), -math.inf)
        padding, shifts, ceil_mode = shifts, window.begins, False

    if len(kernel) > MOST_KERNEL_AXES:
        y, *found = _max_axis_by_axis(source, window, with_positions=outputs > 1)
    else:
        y, *found = _max_at_once(source, window, padding, ceil_mode, with_positions=outputs > 1)
    if not x.is_floating_point():
        y = y.clamp(min=torch.iinfo(x.dtype).min).to(x.dtype)
    if not found:
        return (y,)

    coordinates, flat = [], found[0]
    for axis in reversed(range(len(kernel))):
        at, flat = flat % source.shape[axis + 2] - shifts[axis], flat // source.shape[axis + 2]
        # A window of nothing but -inf picks its first tap, which may be padding. The first real one is meant.
        coordinates.append((torch.where(at < 0, at % window.dilations[axis], at), x.shape[axis + 2]))
    positions = torch.zeros_like(flat)
    for at, size in coordinates if index_order == "column_major" else reversed(coordinates):
        positions = positions * size + at
    return y, positions


def _max_at_once(
    x: Tensor, window: Window, padding: list[int], ceil_mode: bool, *, with_positions: bool
) -> list[Tensor]:
    # torch's own one-axis pooling fixes symbolic sizes.
    unit = [1] * (len(window.kernel) == 1)
    settings = unit + window.kernel, unit + window.strides, [0] * len(unit) + padding, unit + window.dilations
    pool: Callable[..., Any] = F.max_pool3d if len(window.kernel) == 3 else F.max_pool2d
    pooled = pool(x.unsqueeze(2) if unit else x, *settings, ceil_mode=ceil_mode, return_indices=with_positions)
    return [each.squeeze(2) if unit else each for each in (pooled if with_positions else [pooled])]


def _max_axis_by_axis(padded: Tensor, window: Window, *, with_positions: bool) -> list[Tensor]:
    """From the last axis on, so that a tie goes to the first position."""
    sizes = padded.shape[2:]
    found = [torch.arange(math.prod(sizes), device=padded.device).reshape(sizes).expand_as(padded)] * with_positions
    for axis in reversed(range(len(sizes))):
        padded, best = window.taps(padded, axis, axis + 2).max(-1)
        found = [window.taps(each, axis, axis + 2).gather(-1, best[..., None])[..., 0] for each in found]
    return [padded, *found]


@core.op()
def max_unpool(x: Tensor, indices: Tensor, shape: list[int]) -> Tensor:
    """Zeros of `shape`, with each value of `x` at its flat index. The last one wins where indices repeat."""
    expect(indices.shape == x.shape, "one index per value", indices.shape, indices)
    expect(all(size >= 0 for size in shape), "a shape with no negative size", shape)
    total = math.prod(shape)
    order = torch.arange(1, x.numel() + 1, device=x.device)
    writers = order.new_zeros(total).scatter_reduce(
        0, valid_index(indices, total, from_end=False).flatten(), order, "amax"
    )
    return F.pad(x.flatten(), (1, 0))[writers].reshape(shape)


@core.op(keeps_rows=X)
def average_pool(
    x: Tensor,
    *,
    kernel: list[Count],
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    ceil_mode: bool = False,
    count: Literal["input", "padding", "window"] = "input",
) -> Tensor:
    """The mean of each window. It counts only the input, the padding too, or even what `ceil_mode` adds beyond."""
    window = window_over(x.shape, kernel, strides, dilations, pads)
    if is_hollow(x):
        return _nothing_pooled(x, window, ceil_mode)
    expect(x.is_floating_point(), "a float type", x.dtype, x)
    if _kernel_can_pad(window) and set(window.dilations) == {1} and len(kernel) <= 2 and count != "window":
        pool = F.avg_pool1d if len(kernel) == 1 else F.avg_pool2d
        return pool(x, window.kernel, window.strides, window.begins, ceil_mode, count == "padding")
    wide, reach = at_least_float32(x), _reach(x, window, ceil_mode)
    overhang = [far - end for far, end in zip(reach, window.ends, strict=True)]
    counted = pad_spatial(wide.new_ones(x.shape[2:]), window.begins, window.ends, float(count != "input"))
    counted = pad_spatial(counted, [0] * len(kernel), overhang, float(count == "window"))
    sums = _window_sums(pad_spatial(wide, window.begins, reach), window)
    return (sums / _window_sums(counted, window).clamp(min=1)).to(x.dtype)


@core.op(keeps_rows=X)
def lp_pool(
    x: Tensor,
    *,
    kernel: list[Count],
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    ceil_mode: bool = False,
    p: Power = 2,
) -> Tensor:
    """The p-norm of each window."""
    window = window_over(x.shape, kernel, strides, dilations, pads)
    if is_hollow(x):
        return _nothing_pooled(x, window, ceil_mode)
    powers = pad_spatial(at_least_float32(x).abs().pow(p), window.begins, _reach(x, window, ceil_mode))
    return _window_sums(powers, window).pow(1 / p).to(x.dtype)


def spatial_axes(x: Tensor) -> list[int]:
    expect(x.ndim >= 3, "batch, channel and at least one more axis", x.shape, x)
    return list(range(2, x.ndim))


def _nothing_pooled(x: Tensor, window: Window, ceil_mode: bool) -> Tensor:
    y = x.new_zeros(*x.shape[:2], *replace(window, ends=_reach(x, window, ceil_mode)).counts(x.shape[2:]))
    expect(y.numel() == 0, "elements to pool, since the padding makes room for a window", x.shape, x)
    return y


def _kernel_can_pad(window: Window) -> bool:
    return window.symmetric and all(pad <= size // 2 for pad, size in zip(window.begins, window.kernel, strict=True))


def _reach(x: Tensor, window: Window, ceil_mode: bool) -> list[int]:
    """The end pads with which rounding down gives the wanted windows. None of them starts past the input."""
    if not ceil_mode:
        return window.ends
    reach = []
    for axis, (span, stride) in enumerate(zip(window.spans, window.strides, strict=True)):
        filled = window.begins[axis] + x.shape[axis + 2]
        last = cast(int, torch.sym_min(filled + window.ends[axis] - span + stride - 1, filled - 1)) // stride
        reach.append(last * stride + span - filled)
    return reach


def _window_sums(padded: Tensor, window: Window) -> Tensor:
    first = padded.ndim - len(window.kernel)
    for axis in range(len(window.kernel)):
        padded = window.taps(padded, axis, first + axis).sum(-1)
    return padded
