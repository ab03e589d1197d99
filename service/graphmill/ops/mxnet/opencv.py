"""Resizing as OpenCV does it, which MXNet's image ops call. A new pixel is a weighted sum along each axis in turn."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.widening import cast

type Interpolation = Literal[0, 1, 2, 3, 4]
NEAREST, LINEAR, CUBIC, AREA, LANCZOS = range(5)

_RADIUS = {LINEAR: 1, AREA: 1, CUBIC: 2, LANCZOS: 4}
_CUBIC_A = -0.75
_WEIGHT_BITS = 11  # of the fixed-point weights for bytes


def resized(image: Tensor, height: int, width: int, how: Interpolation) -> Tensor:
    """The last three axes are height, width and channels."""
    old_height, old_width = image.shape[-3:-1]
    expect(old_height > 0 and old_width > 0, "an image with pixels", list(image.shape), image)
    if how == NEAREST:
        for axis, new in ((-3, height), (-2, width)):
            steps = torch.arange(new, dtype=torch.float64, device=image.device)
            image = image.index_select(axis, (steps * _scale(image.shape[axis], new, steps)).long())
        return image
    averages = how == AREA and old_height >= height and old_width >= width
    rows, columns = (
        _covered(old, new, image.device) if averages else _nearby(old, new, how, image.device)
        for old, new in ((old_height, height), (old_width, width))
    )
    if image.dtype == torch.uint8 and not averages:
        return _in_fixed_point(image, rows, columns)
    wide = cast(image, torch.promote_types(image.dtype, torch.float32))
    result = _terms(_terms(wide, -2, *columns).sum(-2), -3, *rows).sum(-3)
    if image.is_floating_point():
        return cast(result, image.dtype)
    is_halved = averages and old_height == 2 * height and old_width == 2 * width
    return cast((result + 0.5).floor() if is_halved else result.round(), image.dtype)


def _scale(old: int, new: int, like: Tensor) -> Tensor:
    """Rounded twice, as OpenCV's is. That decides which pixel a position on a border falls in."""
    return (like.new_full((), new) / like.new_full((), old)).reciprocal()


def _nearby(old: int, new: int, how: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each new pixel, the indices of the old ones around it, and their weights."""
    steps = torch.arange(new, dtype=torch.float64, device=device)[:, None]
    scale = _scale(old, new, steps)
    place = steps * scale if how == AREA else ((steps + 0.5) * scale - 0.5).float()
    below = place.floor()
    past = (steps + 1 - (below + 1) / scale).float().clamp(min=0).frac() if how == AREA else place - below
    offsets = torch.arange(1 - _RADIUS[how], 1 + _RADIUS[how], device=device)
    far = (past - offsets).abs()
    if how == CUBIC:
        inner = ((_CUBIC_A + 2) * far - (_CUBIC_A + 3)) * far * far + 1
        weights = torch.where(far <= 1, inner, _CUBIC_A * (((far - 5) * far + 8) * far - 4))
    elif how == LANCZOS:
        weights = far.sinc() * (far / _RADIUS[how]).sinc()
        weights = weights / weights.sum(1, keepdim=True)
    else:
        weights = 1 - far
    return (below.long() + offsets).clamp(0, old - 1), weights


def _covered(old: int, new: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """For each new pixel, the indices of the old ones that it covers, and their shares of it."""
    starts = torch.arange(new, device=device)[:, None] * old
    index = starts // new + torch.arange((old + new - 1) // new + 1, device=device)
    overlap = torch.minimum((index + 1) * new, starts + old) - torch.maximum(index * new, starts)
    return index.clamp(max=old - 1), overlap.clamp(min=0) / old


def _terms(x: Tensor, axis: int, index: Tensor, weights: Tensor) -> Tensor:
    """With a new axis for the terms of each sum, at `axis`."""
    picked: Tensor = x.index_select(axis, index.flatten()).unflatten(axis, index.shape)
    return picked * cast(weights, x.dtype).reshape(*weights.shape, *[1] * (-1 - axis))


def _in_fixed_point(image: Tensor, rows: tuple[Tensor, Tensor], columns: tuple[Tensor, Tensor]) -> Tensor:
    down, across = ((index, (weights * 2**_WEIGHT_BITS).round()) for index, weights in (rows, columns))
    sums = _terms(image.long(), -2, *across).sum(-2)
    if rows[0].shape[1] == 2:
        # Two terms are shortened to fit 16 bits before they are added.
        return cast(((_terms(sums // 2**4, -3, *down) // 2**16).sum(-3) + 2) // 4, torch.uint8)
    unit = 4**_WEIGHT_BITS
    return cast(((_terms(sums, -3, *down).sum(-3) + unit // 2) // unit).clamp(0, 255), torch.uint8)
