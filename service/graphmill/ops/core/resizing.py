"""Resizing by interpolation, one axis at a time."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.precision import as_float, rounded_to
from graphmill.ops.core.rows import OFF_AXES, X
from graphmill.ops.core.shapes import Size, at_least, distinct_axes
from graphmill.ops.registry import Arguments, core

type Interpolation = Literal["nearest", "linear", "cubic"]
type AspectRatio = Literal["stretch", "not_larger", "not_smaller"]
# "by_scale" rounds down along an axis that grows, and up along one that shrinks.
type Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "by_scale"]
type Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]

TORCH_CUBIC_A = -0.75
RADIUS = {"linear": 1, "cubic": 2}
_MAX_SIMPLE_NUMERATOR = 256
_TIE_TOLERANCE = 1e-6


@dataclass(frozen=True)
class _Axis:
    """An axis that goes from `old` to `new` elements, stretched by `up / down`. Any of these may be symbolic."""

    index: int
    old: int
    new: int
    up: int
    down: int
    bounds: Tensor | None = None  # the start and end of a crop


def _resized_rows(given: Arguments) -> tuple[str, ...]:
    return OFF_AXES(given) if given["axes"] else X if (given["scales"] or [])[:1] == [1] else ()


@core.op(keeps_rows=_resized_rows)
def resize(
    x: Tensor,
    sizes: list[Size] | None = None,
    scales: list[float] | None = None,
    roi: Tensor | None = None,
    *,
    axes: list[int] | None = None,
    mode: Interpolation = "nearest",
    coordinates: Coordinates = "half_pixel",
    rounding: Rounding = "round_prefer_floor",
    aspect_ratio: AspectRatio = "stretch",
    antialias: bool = False,
    cubic_a: float = TORCH_CUBIC_A,
    exclude_outside: bool = False,
    fill: float = 0.0,
) -> Tensor:
    """Resamples `axes` to `sizes`, or by `scales`. `roi` holds starts, then ends, from 0 to 1, for cropping."""
    plan = _plan(x, distinct_axes(axes, x.ndim) if axes else list(range(x.ndim)), sizes, scales, aspect_ratio)
    shape = list(x.shape)
    for axis in plan:
        expect(axis.old > 0 or axis.new == 0, "elements to resize", x.shape, x)
        shape[axis.index] = axis.new
    if math.prod(shape) == 0:
        return x.new_empty(shape)
    if coordinates == "tf_crop_and_resize":
        roi = torch.arange(2, device=x.device).repeat_interleave(len(plan)) if roi is None or not roi.numel() else roi
        expect(roi.shape == (2 * len(plan),), f"a roi of {2 * len(plan)} values", roi.shape, roi)
        bounds = roi.float().reshape(2, -1).unbind(1)
        plan = [replace(axis, bounds=pair) for axis, pair in zip(plan, bounds, strict=True)]
    plan = [axis for axis in plan if axis.bounds is not None or axis.up != axis.down]
    if not plan:
        return x

    y = movable(x) if mode == "nearest" else as_float(x)
    plain = not antialias and (mode != "cubic" or (cubic_a == TORCH_CUBIC_A and not exclude_outside))
    if plain and _torch_agrees(y, plan, mode, coordinates, rounding):
        name = {"nearest": "", "linear": ("", "bi", "tri")[x.ndim - 3], "cubic": "bi"}[mode] + mode
        corners = None if mode == "nearest" else coordinates == "align_corners"
        return rounded_to(F.interpolate(y, shape[2:], mode=name, align_corners=corners), x.dtype)

    outside = torch.zeros((), dtype=torch.bool, device=x.device)
    for axis in plan:
        at = _source_positions(axis, coordinates, x)
        if axis.bounds is not None:
            inside = (at >= 0) & (at <= axis.old - 1)
            at, outside = torch.where(inside, at, 0), outside | _along(~inside, axis, x)
        if mode == "nearest":
            y = y.index_select(axis.index, _nearest(at, axis, rounding))
        else:
            y = _interpolated(y, at, axis, mode, antialias, cubic_a, exclude_outside)
    y = bitcast(y, dtype=x.dtype) if mode == "nearest" else rounded_to(y, x.dtype)
    if coordinates == "tf_crop_and_resize":
        filler = rounded_to(torch.full((), fill, dtype=torch.float64, device=x.device), x.dtype)
        return bitcast(torch.where(outside, movable(filler), movable(y)), dtype=x.dtype)
    return y


def tap_weights(distance: Tensor, mode: Interpolation, cubic_a: float = TORCH_CUBIC_A) -> Tensor:
    """How much an element counts at this distance from a sampled position."""
    d = distance.abs()
    if mode == "linear":
        return (1 - d).clamp(min=0)
    near, far = ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1, cubic_a * (((d - 5) * d + 8) * d - 4)
    return torch.where(d <= 1, near, torch.where(d < 2, far, 0))


def _plan(
    x: Tensor, axes: list[int], sizes: list[int] | None, scales: list[float] | None, aspect_ratio: AspectRatio
) -> list[_Axis]:
    expect(bool(sizes) != bool(scales), "either sizes or scales", "both" if sizes else "neither")
    given, olds = sizes or scales or [], [x.shape[axis] for axis in axes]
    expect(len(given) == len(axes), f"{len(axes)} sizes or scales", len(given))
    if not sizes:
        return [_scaled(axis, old, scale) for axis, old, scale in zip(axes, olds, given, strict=True)]
    if aspect_ratio == "stretch":
        return [_Axis(axis, old, new, new, old) for axis, old, new in zip(axes, olds, sizes, strict=True)]
    expect(all(old > 0 for old in olds), "elements to resize", x.shape, x)
    up, down = sizes[0], olds[0]
    for new, old in zip(sizes[1:], olds[1:], strict=True):
        if (new * down < up * old) == (aspect_ratio == "not_larger"):
            up, down = new, old
    return [
        _Axis(axis, old, (2 * old * up + down) // (2 * down), up, down) for axis, old in zip(axes, olds, strict=True)
    ]


def _scaled(index: int, old: int, scale: float) -> _Axis:
    expect(0 < scale < 2**31, "scales above 0 and below 2**31", scale)
    single = np.float32(float(scale))
    up, down = single.as_integer_ratio()
    if up <= _MAX_SIMPLE_NUMERATOR:
        return _Axis(index, old, old * up // down, up, down)
    # Exporters count on a float32 product, in which 10 * 0.7 is 7. No symbolic size rounds so, and this fixes it.
    return _Axis(index, old, int(np.float32(int(old)) * single), up, down)


def _torch_agrees(
    x: Tensor, axes: list[_Axis], mode: Interpolation, coordinates: Coordinates, rounding: Rounding
) -> bool:
    if x.dtype not in (torch.float32, torch.float64, torch.float16, torch.bfloat16) or not 3 <= x.ndim <= 5:
        return False
    if any(axis.index < 2 for axis in axes):
        return False
    centred = coordinates in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
    if mode == "nearest":
        floors = coordinates == "asymmetric" and rounding in ("floor", "by_scale")
        # Other factors round differently in torch.
        doubles = all(any(axis.up == axis.down * factor for factor in (2, 4, 8)) for axis in axes)
        return (floors or (centred and rounding.startswith("round"))) and doubles
    if mode == "cubic" and x.ndim != 4:
        return False
    if coordinates == "pytorch_half_pixel" and any(axis.new == 1 for axis in axes):
        return False
    return coordinates == "align_corners" or (centred and all(a.new * a.down == a.old * a.up for a in axes))


def _source_positions(axis: _Axis, coordinates: Coordinates, x: Tensor) -> Tensor:
    """Where each new element lies among the old. Ties decide the nearest, so this rounds as ONNX Runtime does."""
    dtype = torch.float64 if x.dtype == torch.float64 else torch.float32

    def divide(dividend: Tensor, divisor: Tensor | int) -> Tensor:
        # A compiler may multiply by the reciprocal instead, which in float64 cannot move a float32 result.
        return (dividend.double() / divisor).to(dtype)

    steps = torch.arange(axis.new, dtype=dtype, device=x.device)
    scale = divide(steps.new_full((), axis.up, dtype=torch.float64), axis.down)
    if coordinates == "align_corners":
        return divide(steps * (axis.old - 1), at_least(axis.new - 1, 1))
    if axis.bounds is not None:
        start, end = axis.bounds.chunk(2)
        if axis.new == 1:
            return steps + 0.5 * (start + end) * (axis.old - 1)
        return start * (axis.old - 1) + divide(steps * (end - start) * (axis.old - 1), axis.new - 1)
    if coordinates == "asymmetric" or (coordinates == "pytorch_half_pixel" and axis.new == 1):
        return divide(steps, scale)
    centres = divide(steps + 0.5, scale)
    if coordinates == "half_pixel_symmetric":
        centres = centres + (1 - divide(steps.new_full((), axis.new), scale * axis.old)) * axis.old / 2
    return centres if coordinates == "tf_half_pixel_for_nn" else centres - 0.5


def _nearest(at: Tensor, axis: _Axis, rounding: Rounding) -> Tensor:
    if rounding == "by_scale":
        rounding = "ceil" if axis.up < axis.down else "floor"
    if rounding.startswith("round"):
        half = 0.5 + _TIE_TOLERANCE
        at = (at.double() - half).ceil() if rounding == "round_prefer_floor" else (at.double() + half).floor()
    return (at.ceil() if rounding == "ceil" else at.floor()).long().clamp(0, axis.old - 1)


def _interpolated(
    x: Tensor, at: Tensor, axis: _Axis, mode: Interpolation, antialias: bool, cubic_a: float, exclude_outside: bool
) -> Tensor:
    widens = antialias and axis.up < axis.down
    radius = (RADIUS[mode] * axis.down + axis.up - 1) // axis.up if widens else RADIUS[mode]
    taps = at.floor().long() + torch.arange(1 - radius, 1 + radius, device=x.device)[:, None]
    weights = tap_weights((taps - at) * axis.up / axis.down if widens else taps - at, mode, cubic_a)
    if exclude_outside:
        weights = torch.where((taps >= 0) & (taps < axis.old), weights, 0)
    if exclude_outside or widens:
        weights = weights / weights.sum(0)
    values = x.index_select(axis.index, taps.clamp(0, axis.old - 1).flatten())
    return (torch.unflatten(values, axis.index, taps.shape) * _along(weights, axis, x)).sum(axis.index)


def _along(values: Tensor, axis: _Axis, x: Tensor) -> Tensor:
    return values.reshape(*values.shape, *[1] * (x.ndim - axis.index - 1))
