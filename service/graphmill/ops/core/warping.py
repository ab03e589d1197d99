"""Reading images at given positions, and summing blocks back into images."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.operands import per_channel
from graphmill.ops.core.precision import as_float, at_least_float32, rounded_to
from graphmill.ops.core.resizing import RADIUS, Interpolation, tap_weights
from graphmill.ops.core.rows import X
from graphmill.ops.core.shapes import Size, at_least
from graphmill.ops.core.windows import Count, Margin, Window, pad_spatial, window_over
from graphmill.ops.registry import core

type Outside = Literal["zeros", "border", "reflection"]

# The work grows fourfold with each axis.
MAX_SAMPLED_AXES = 5
# float32 cannot tell pixels apart beyond this, and torch's kernels overflow their indices.
_FARTHEST = 2.0**24


@core.op(keeps_rows=("x", "grid"))
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: Interpolation = "linear", outside: Outside = "zeros", align_corners: bool = False
) -> Tensor:
    """Reads `x` at the positions in `grid`, which run from -1 to 1 and list the last axis first."""
    rank = x.ndim - 2
    expect(1 <= rank <= MAX_SAMPLED_AXES, f"batch, channel and 1 to {MAX_SAMPLED_AXES} more axes", x.shape, x)
    fits = grid.ndim == x.ndim and grid.shape[0] == x.shape[0] and grid.shape[-1] == rank
    expect(fits, f"a grid of [batch, {rank} sizes, {rank}]", grid.shape, grid)
    expect(math.prod(x.shape[2:]) > 0, "an image to sample", x.shape, x)
    wide, grid = as_float(x), _finite(at_least_float32(grid))
    if not x.is_complex() and (rank == 2 or (rank == 3 and mode != "cubic")):
        name = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[mode]
        y = F.grid_sample(wide, grid.to(wide.dtype), name, outside, align_corners)
    else:
        positions = [
            (at + 1) / 2 * (size - 1) if align_corners else ((at + 1) * size - 1) / 2
            for at, size in zip(reversed(grid.unbind(-1)), x.shape[2:], strict=True)
        ]
        y = _sample(wide, positions, mode, outside, align_corners)
    return rounded_to(y if x.is_floating_point() or x.is_complex() else y.trunc(), x.dtype)


@core.op(keeps_rows=("theta",))
def affine_grid(theta: Tensor, sizes: list[Size], *, align_corners: bool = False) -> Tensor:
    """The grid for `grid_sample` that applies the matrices `theta` to an image of these spatial sizes."""
    rank = len(sizes)
    expect(theta.shape[1:] == (rank, rank + 1), f"shape [batch, {rank}, {rank + 1}]", theta.shape, theta)
    wide = at_least_float32(theta)
    columns = wide.reshape(wide.shape[0], *[1] * rank, rank, rank + 1).unbind(-1)
    grid = columns[-1]
    for from_end, size in enumerate(reversed(sizes)):
        steps = 2 * torch.arange(size, dtype=wide.dtype, device=wide.device) + 1 - size
        steps = steps / (at_least(size - 1, 1) if align_corners else size)
        grid = grid + columns[from_end] * steps.reshape(size, *[1] * (from_end + 1))
    return grid.to(theta.dtype)


@core.op(keeps_rows=X)
def fold(
    x: Tensor,
    sizes: list[Size],
    kernel: list[Count],
    *,
    strides: list[Count] | None = None,
    pads: list[Margin] | None = None,
    dilations: list[Count] | None = None,
) -> Tensor:
    """Sums blocks of [batch, channels * kernel elements, windows] into an image of these spatial sizes."""
    expect(x.ndim == 3, "batch, column and window axes", x.shape, x)
    window = window_over([1, 1, *sizes], kernel, strides, dilations, pads)
    padded, counts = _extents(sizes, window)
    taps = math.prod(kernel)
    expect(x.shape[1] % taps == 0, "a second axis of channels * kernel elements", x.shape, x)
    fits = all(count > 0 for count in counts) and x.shape[2] == math.prod(counts)
    expect(fits, "one column for each window of the image", x.shape, x)
    index = torch.zeros((), dtype=torch.int64, device=x.device)
    for at, size in zip(_tap_positions(window, counts, x.device), padded, strict=True):
        index = index * size + at
    blocks = movable(x).reshape(x.shape[0], x.shape[1] // taps, taps * x.shape[2])
    image = blocks.new_zeros(*blocks.shape[:2], math.prod(padded))
    image = image.scatter_add(2, index.flatten().expand_as(blocks), blocks).unflatten(2, padded)
    return bitcast(pad_spatial(image, [-pad for pad in window.begins], [-pad for pad in window.ends]), dtype=x.dtype)


@core.op(moves=("x",), keeps_rows=X)
def unfold(
    x: Tensor,
    kernel: list[Count],
    *,
    strides: list[Count] | None = None,
    pads: list[Margin] | None = None,
    dilations: list[Count] | None = None,
) -> Tensor:
    """The windows of an image, as [batch, channels * kernel elements, windows]: what `fold` takes."""
    window, rank = window_over(x.shape, kernel, strides, dilations, pads), len(kernel)
    if any(count == 0 for count in window.counts(x.shape[2:])):
        return x.new_zeros(x.shape[0], x.shape[1] * math.prod(kernel), 0)
    blocks = pad_spatial(x, window.begins, window.ends)
    for axis in range(rank):
        blocks = window.taps(blocks, axis, axis + 2)
    return blocks.flatten(2, rank + 1).movedim(2, -1).flatten(1, rank + 1)


@core.op(keeps_rows=("x", "offsets", "mask"))
def deform_conv(
    x: Tensor,
    weight: Tensor,
    offsets: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    pads: list[Margin] | None = None,
    dilations: list[Count] | None = None,
    groups: Count = 1,
    offset_groups: Count = 1,
) -> Tensor:
    """A convolution whose taps are moved by `offsets` and weighted by `mask`, at each output position."""
    window = window_over(x.shape, weight.shape[2:], strides, dilations, pads)
    rank, taps, batch = len(window.kernel), math.prod(window.kernel), x.shape[0]
    expect(rank <= MAX_SAMPLED_AXES, f"at most {MAX_SAMPLED_AXES} spatial axes", x.shape, x)
    expect(x.shape[1] == weight.shape[1] * groups, "the channels that the weight takes", x.shape, x)
    counts = _extents(x.shape[2:], window)[1]
    for each, depth in ((offsets, offset_groups * taps * rank), (mask, offset_groups * taps)):
        if each is not None:
            expect(each.shape == (batch, depth, *counts), "values for each tap and output position", each.shape, each)

    shifts = _finite(at_least_float32(offsets)).reshape(batch * offset_groups, *window.kernel, rank, *counts)
    rows = zip(_tap_positions(window, counts, x.device), window.begins, shifts.unbind(rank + 1), strict=True)
    images = at_least_float32(x).unflatten(1, (offset_groups, -1)).flatten(0, 1)
    columns = _sample(images, [at - begin + shift for at, begin, shift in rows], "linear", "zeros", False)
    if mask is not None:
        columns = columns * mask.reshape(batch * offset_groups, 1, *window.kernel, *counts)
    columns = columns.reshape(batch, groups, weight.shape[1] * taps, math.prod(counts))
    filters = weight.to(columns.dtype).flatten(1).unflatten(0, (groups, -1))
    y = torch.unflatten((filters @ columns).flatten(1, 2), 2, counts)
    return (y if bias is None else y + per_channel(bias, y)).to(x.dtype)


def _finite(positions: Tensor) -> Tensor:
    """NaN counts as far outside."""
    return positions.nan_to_num(-_FARTHEST).clamp(-_FARTHEST, _FARTHEST)


def _extents(sizes: Sequence[int], window: Window) -> tuple[list[int], list[int]]:
    """The padded sizes, and the number of windows along each axis."""
    padded = [begin + size + end for begin, size, end in zip(window.begins, sizes, window.ends, strict=True)]
    rows = zip(padded, window.spans, window.strides, strict=True)
    return padded, [(size - span) // stride + 1 for size, span, stride in rows]


def _tap_positions(window: Window, counts: list[int], device: torch.device) -> list[Tensor]:
    """For each axis, where each tap lies in the padded image. They broadcast to [*kernel, *counts]."""
    rank = len(counts)
    steps = [
        (torch.arange(count, device=device) * step).reshape(count, *[1] * (2 * rank - axis - 1))
        for axis, (count, step) in enumerate(
            zip(window.kernel + counts, window.dilations + window.strides, strict=True)
        )
    ]
    return [tap + start for tap, start in zip(steps[:rank], steps[rank:], strict=True)]


def _sample(x: Tensor, positions: list[Tensor], mode: Interpolation, outside: Outside, align_corners: bool) -> Tensor:
    """Reads [batch, channels, *spatial] at positions in pixels: one tensor of [batch, ...] for each axis."""
    per_axis = [
        _taps(at.flatten(1)[:, None], size, mode, outside, align_corners)
        for at, size in zip(positions, x.shape[2:], strict=True)
    ]
    flat, y = x.flatten(2), x.new_zeros(())
    for corner in itertools.product(*per_axis):
        index, weight = corner[0]
        for (tap, factor), size in zip(corner[1:], x.shape[3:], strict=True):
            index, weight = index * size + tap, weight * factor
        y = y + torch.where(weight == 0, 0, flat.gather(2, index.expand(-1, x.shape[1], -1)) * weight)
    return torch.unflatten(y, 2, positions[0].shape[1:])


def _taps(
    at: Tensor, size: int, mode: Interpolation, outside: Outside, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """The indices around each position, all in range, with their weights."""
    if mode == "nearest":
        taps = [(at.round().long(), torch.ones_like(at))]
    else:
        before, beyond = at.floor().long(), at - at.floor()
        taps = [(before + step, tap_weights(step - beyond, mode)) for step in range(1 - RADIUS[mode], 1 + RADIUS[mode])]
    if outside == "zeros":
        taps = [(tap, torch.where((tap >= 0) & (tap < size), weight, 0)) for tap, weight in taps]
    elif outside == "reflection":
        mirror = 2 * size - (2 if align_corners else 1)
        period = at_least(mirror, 1) if align_corners else 2 * size
        taps = [(torch.minimum(tap % period, mirror - tap % period), weight) for tap, weight in taps]
    return [(tap.clamp(0, size - 1), weight) for tap, weight in taps]
