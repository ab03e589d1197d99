"""Selecting boxes, and pooling the features inside them."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core.gradients import in_higher_gradient
from graphmill.ops.core.operands import expect_shape, without_gradients
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count
from graphmill.ops.opaque import opaque
from graphmill.ops.registry import core

type Samples = Annotated[int, msgspec.Meta(ge=0, le=256)]
type Overlap = Annotated[float, msgspec.Meta(ge=0, le=1)]

_BOXES_AT_ONCE = 256
# A region's samples grow with its area, wherever it lies. It may be this many times the size of the features.
MAX_REGION_FACTOR, _LEAST_COUNTED_SIZE = 8, 64


@core.op()
def non_max_suppression(
    boxes: Tensor, scores: Tensor, limit: int, max_overlap: Overlap, min_score: float | None = None
) -> Tensor:
    """Rows of [image, class, box]: the best boxes of each class, less those that overlap a better one too much.

    `boxes` is [images, boxes, 4] with two opposite corners each, and `scores` is [images, classes, boxes].
    """
    expect(scores.ndim == 3, "scores of [images, classes, boxes]", scores.shape, scores)
    expect_shape(boxes, scores.shape[0], scores.shape[2], 4)
    # The choice is sequential, which the host does best.
    corners, scores, device = boxes.detach().cpu().unflatten(2, (2, 2)), scores.detach().cpu(), boxes.device
    corners = torch.cat([corners.amin(2), corners.amax(2)], 2)
    eligible = torch.ones_like(scores, dtype=torch.bool) if min_score is None else scores > min_score
    rows = []
    for image, category in eligible.any(2).nonzero().tolist():
        candidates = eligible[image, category].nonzero()[:, 0]
        ranked = candidates[scores[image, category, candidates].argsort(descending=True, stable=True)]
        rows += [[image, category, box] for box in _survivors(corners[image], ranked, limit, max_overlap)]
    return torch.tensor(rows, dtype=torch.int64, device=device).reshape(-1, 3)


@without_gradients
def _survivors(corners: Tensor, ranked: Tensor, limit: int, max_overlap: float) -> list[int]:
    kept = ranked[:0]
    for block in ranked.split(_BOXES_AT_ONCE):
        if len(kept) >= limit:
            break
        free = block[~(_overlaps(corners[kept], corners[block]) > max_overlap).any(0)]
        clashes = (_overlaps(corners[free], corners[free]) > max_overlap).triu(1).numpy()
        suppressed = torch.zeros_like(free, dtype=torch.bool).numpy()
        for box in clashes.any(1).nonzero()[0]:
            if not suppressed[box]:
                suppressed |= clashes[box]
        kept = torch.cat([kept, free[~suppressed]])
    return kept[: max(limit, 0)].tolist()


def _overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of each pair. Two empty boxes give NaN, which exceeds no threshold."""
    a, b = first.T[:, :, None], second.T.contiguous()[:, None]
    shared = (torch.minimum(a[2:], b[2:]) - torch.maximum(a[:2], b[:2])).clamp(min=0)
    intersection = shared[0] * shared[1]
    return intersection / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - intersection)


@core.op(keeps_rows=("regions", "images"))
def roi_align(
    x: Tensor,
    regions: Tensor,
    images: Tensor,
    *,
    size: tuple[Count, Count],
    scale: float = 1.0,
    samples: Samples = 0,
    half_pixel: bool = True,
    mode: Literal["avg", "max"] = "avg",
) -> Tensor:
    """Pools interpolated samples from each region [x1, y1, x2, y2] of its image into `size` bins.

    Each bin has `samples` along each axis, or with 0 about one per pixel. "max" takes the largest weighted corner.
    """
    _expect_regions(x, regions, images)
    corners = at_least_float32(regions).unflatten(1, (2, 2)).flip(2) * scale - (0.5 if half_pixel else 0)
    starts, extents = corners[:, 0], corners[:, 1] - corners[:, 0]
    extents = extents if half_pixel else extents.clamp(min=1)
    images = valid_index(images, x.shape[0], from_end=False)
    if samples:
        return _sampled_bins(_pixels(x), x.shape, images, starts, extents, size, [samples] * 2, mode).to(x.dtype)
    largest = MAX_REGION_FACTOR * torch.sym_max(torch.sym_max(*x.shape[2:]), _LEAST_COUNTED_SIZE)
    extents = expect_values(extents, extents.abs() <= largest, lambda: f"a region of at most {largest} pixels a side")
    return _align_by_pixel(x, images, size, starts, extents, mode)


def _pooled_shape(x: Tensor, images: Tensor, size: Sequence[int], *_: Any) -> tuple[int, ...]:
    return images.shape[0], x.shape[1], *size


@opaque(_pooled_shape, rows="images")
def _align_by_pixel(
    x: Tensor, images: Tensor, size: Sequence[int], starts: Tensor, extents: Tensor, mode: str
) -> Tensor:
    counts, kinds = (extents / extents.new_tensor(size)).ceil().long().unique(dim=0, return_inverse=True)
    pixels = _pixels(x)
    y = pixels.new_zeros(images.shape[0], *size, x.shape[1]).permute(0, 3, 1, 2)
    for kind, pair in enumerate(counts.tolist()):
        if min(pair) > 0:
            chosen = kinds == kind
            y[chosen] = _sampled_bins(
                pixels, x.shape, images[chosen], starts[chosen], extents[chosen], size, pair, mode
            )
    return y.to(x.dtype)


def _pixels(x: Tensor) -> Tensor:
    return at_least_float32(x).permute(0, 2, 3, 1).flatten(0, 2).contiguous()


def _sampled_bins(
    pixels: Tensor,
    shape: Sequence[int],
    images: Tensor,
    starts: Tensor,
    extents: Tensor,
    size: Sequence[int],
    counts: list[int],
    mode: str,
) -> Tensor:
    (rows, row_weights), (columns, column_weights) = (
        _bin_taps(starts[:, axis], extents[:, axis], size[axis], counts[axis], shape[axis + 2]) for axis in range(2)
    )
    # Both are [regions, bin rows, bin columns, row taps, column taps].
    taps = ((rows + images[:, None, None] * shape[2]) * shape[3])[:, :, None, :, None] + columns[:, None, :, None]
    weights = (row_weights[:, :, None, :, None] * column_weights[:, None, :, None]).to(pixels.dtype)
    if mode == "max":
        pairs = zip(taps.unbind(3), weights.unbind(3), strict=True)
        y = functools.reduce(torch.maximum, ((pixels[at] * weight[..., None]).amax(3) for at, weight in pairs))
    elif in_higher_gradient():
        y = (pixels[taps] * weights[..., None]).sum((3, 4)) / math.prod(counts)
    else:
        bags, shares = (each.flatten(3).flatten(0, 2) for each in (taps, weights / math.prod(counts)))
        y = torch.unflatten(F.embedding_bag(bags, pixels, mode="sum", per_sample_weights=shares), 0, taps.shape[:3])
    return y.permute(0, 3, 1, 2)


def _bin_taps(starts: Tensor, extents: Tensor, bins: int, samples: int, size: int) -> tuple[Tensor, Tensor]:
    """Along one axis, the pixels that each bin reads and their weights, as [regions, bins, 2 * samples]."""
    width, device = (extents / bins)[:, None, None], starts.device
    at = starts[:, None, None] + torch.arange(bins, device=device)[:, None] * width
    at = at + (torch.arange(samples, device=device) + 0.5) * width / samples
    inside = (at >= -1) & (at <= size)
    at = torch.where(inside, at, 0).clamp(0, size - 1)
    low, beyond = at.long(), at.frac()
    return torch.cat([low, low + 1], 2).clamp(max=size - 1), torch.cat([(1 - beyond) * inside, beyond], 2)


@core.op(keeps_rows=("regions", "images"))
def roi_max_pool(
    x: Tensor, regions: Tensor, images: Tensor, *, size: tuple[Count, Count], scale: float = 1.0
) -> Tensor:
    """The largest whole pixel in each of `size` bins of each region [x1, y1, x2, y2]. An empty bin gives zero."""
    _expect_regions(x, regions, images)
    scaled = regions.float() * scale
    scaled = expect_values(scaled, scaled.abs() < 2**24, lambda: "a coordinate below 2**24")
    corners = (scaled + 0.5 * scaled.sign()).trunc().unflatten(1, (2, 2)).flip(2)
    spans = []
    for axis, bins in enumerate(size):
        start, end = corners[:, :1, axis], corners[:, 1:, axis]
        edges = torch.arange(bins + 1, device=x.device) * ((end - start + 1).clamp(min=1) / bins)
        bounds = torch.stack([edges[:, :-1].floor() + start, edges[:, 1:].ceil() + start], 2)
        spans.append(bounds.clamp(0, x.shape[axis + 2]).long())
    return _largest_in_bins(x, valid_index(images, x.shape[0], from_end=False), size, *spans)


@opaque(_pooled_shape, rows="images")
def _largest_in_bins(x: Tensor, images: Tensor, size: Sequence[int], rows: Tensor, columns: Tensor) -> Tensor:
    """Four blocks whose sides are powers of two cover a bin, and the maxima of all such blocks come by doubling."""
    parts = images[:, None, None], *rows[:, :, None].unbind(3), *columns[:, None].unbind(3)
    bins = torch.stack(torch.broadcast_tensors(*parts)).flatten(1)
    heights, widths = bins[2] - bins[1], bins[4] - bins[3]
    y, tall, height = x.new_zeros(bins.shape[1], x.shape[1]), x.permute(0, 2, 3, 1).contiguous(), 1
    while (heights >= height).any():
        blocks, width, has_height = tall, 1, heights // height == 1
        while (has_height & (widths >= width)).any():
            chosen = (has_height & (widths // width == 1)).nonzero()[:, 0]
            image, top, bottom, left, right = bins[:, chosen]
            lines = [(image * blocks.shape[1] + row) * blocks.shape[2] for row in (top, bottom - height)]
            corners = (blocks.flatten(0, 2).index_select(0, at + to) for at in lines for to in (left, right - width))
            y.index_copy_(0, chosen, functools.reduce(torch.maximum, corners))
            blocks, width = torch.maximum(blocks[:, :, :-width], blocks[:, :, width:]), width * 2
        tall, height = torch.maximum(tall[:, :-height], tall[:, height:]), height * 2
    return y.reshape(images.shape[0], *size, x.shape[1]).permute(0, 3, 1, 2)


def _expect_regions(x: Tensor, regions: Tensor, images: Tensor) -> None:
    expect(x.ndim == 4 and x.shape[2] * x.shape[3] > 0, "features of [batch, channels, height, width]", x.shape, x)
    expect(regions.shape[1:] == (4,), "shape [regions, 4]", regions.shape, regions)
    expect_shape(images, regions.shape[0])
