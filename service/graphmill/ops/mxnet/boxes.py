"""Ops on boxes, which are [left, top, right, bottom] ("corner") or [x, y, width, height] ("center")."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import data_is_hidden, expect, valid_index
from graphmill.ops.core.detection import non_max_suppression
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Margin
from graphmill.ops.mxnet.declaring import TWO_OUTPUTS
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.opaque import opaque

type Format = Literal["corner", "center"]


def centres_and_sizes(boxes: Tensor, format: Format = "corner") -> tuple[Tensor, Tensor]:
    expect(boxes.shape[-1:] == (4,), "a last axis of 4", list(boxes.shape), boxes)
    first, second = boxes.chunk(2, -1)
    return ((first + second) / 2, second - first) if format == "corner" else (first, second)


def corners_of(centres: Tensor, sizes: Tensor) -> Tensor:
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def overlaps(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union of corner boxes that broadcast."""
    shared = (torch.minimum(first[..., 2:], second[..., 2:]) - torch.maximum(first[..., :2], second[..., :2])).relu()
    areas = [(each[..., 2] - each[..., 0]) * (each[..., 3] - each[..., 1]) for each in (first, second)]
    intersection = shared[..., 0] * shared[..., 1]
    return intersection / torch.where(intersection > 0, areas[0] + areas[1] - intersection, 1)


def best_first(scores: Tensor, most: int) -> Tensor:
    """The positions of the `most` best, or of all if that is below 1. Equal scores keep their order."""
    return scores.argsort(descending=True, stable=True)[: most if most > 0 else None]


def survivors(corners: Tensor, classes: Tensor | None, max_overlap: float, limit: int | None = None) -> Tensor:
    """The positions of the boxes that overlap no earlier survivor of their class by more than `max_overlap`."""
    count = corners.shape[0]
    # A box that is turned inside out overlaps nothing.
    boxes = torch.where((corners[:, 2:] > corners[:, :2]).all(1, keepdim=True), corners, 0)
    ranks = torch.arange(count, 0, -1, dtype=torch.float64, device=corners.device)[None]
    ranks = ranks if classes is None else ranks * (classes.unique()[:, None] == classes)
    chosen = non_max_suppression(boxes[None], ranks[None], count if limit is None else limit, max_overlap, 0)
    return chosen[:, 2].sort().values


def greedy_matches(scores: Tensor, floor: float, most: int | None = None) -> tuple[Tensor, Tensor]:
    """Pairs the rows and columns of each matrix, best score first, while scores are above `floor`.

    Gives each row's column and each column's row, or -1.
    """
    batch, height, width = scores.shape
    rows, columns = (torch.arange(size, device=scores.device) for size in (height, width))
    of_rows, of_columns = rows.new_full((batch, height), -1), rows.new_full((batch, width), -1)
    for _ in range(min(height, width, most or height)):
        free = (of_rows < 0)[:, :, None] & (of_columns < 0)[:, None]
        best, place = torch.where(free, scores, -math.inf).flatten(1).max(1, keepdim=True)
        if not data_is_hidden() and not (best > floor).any():
            break
        row, column = place // width, place % width
        of_rows = torch.where((best > floor) & (rows == row), column, of_rows)
        of_columns = torch.where((best > floor) & (columns == column), row, of_columns)
    return of_rows, of_columns


def _matrices(data: Tensor) -> Tensor:
    expect(data.ndim >= 2, "at least two axes", list(data.shape), data)
    return data[None].flatten(0, -3)


def _as_corners(boxes: Tensor, given: Format) -> Tensor:
    expect(boxes.shape[-1:] == (4,), "a last axis of 4", list(boxes.shape), boxes)
    return boxes if given == "corner" else corners_of(*boxes.chunk(2, -1))


@mxnet.op("_contrib_box_nms", aliases=("_contrib_box_non_maximum_suppression",), outputs=("output0",))
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0.0,
    topk: int = -1,
    coord_start: Margin = 2,
    score_index: Margin = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Format = "corner",
    out_format: Format = "corner",
) -> Tensor:
    """The rows that survive among the `topk` best of each matrix, best first, and then rows of -1."""
    images, box = _matrices(data), slice(coord_start, coord_start + 4)
    width = max(coord_start + 4, score_index + 1, id_index + 1)
    expect(data.shape[-1] >= width, f"rows of at least {width} values", list(data.shape), data)
    if topk == 0:
        return data
    result = _unsuppressed_rows(
        images, _as_corners(images[..., box], in_format), score_index, id_index,
        valid_thresh, background_id, topk, force_suppress, overlap_thresh,
    )  # fmt: skip
    if in_format != out_format:
        boxes = result[..., box]
        other = _as_corners(boxes, in_format) if out_format == "corner" else torch.cat(centres_and_sizes(boxes), -1)
        # MXNet takes any box that starts below zero for a row of -1.
        result = result.slice_scatter(torch.where(boxes[..., :1] < 0, boxes, other), 2, box.start, box.stop)
    return result.reshape(data.shape)


@opaque(lambda images, *_: images.shape)
def _unsuppressed_rows(
    images: Tensor,
    corners: Tensor,
    score_index: int,
    id_index: int,
    min_score: float,
    background: int,
    most: int,
    across_classes: bool,
    max_overlap: float,
) -> Tensor:
    result = torch.full_like(images, -1)
    for image, rows in enumerate(images):
        is_valid = rows[:, score_index] > min_score
        valid = (is_valid & (rows[:, id_index] != background) if id_index >= 0 else is_valid).nonzero()[:, 0]
        best = valid[best_first(rows[valid, score_index], most)]
        classes = None if across_classes or id_index < 0 else rows[best, id_index].long()
        kept = best[survivors(corners[image, best], classes, max_overlap)]
        result[image, : kept.shape[0]] = rows[kept]
    return result


@mxnet.op("_contrib_box_iou")
def box_iou(lhs: Tensor, rhs: Tensor, *, format: Format = "corner") -> Tensor:
    """Intersection over union of each box of `lhs` with each box of `rhs`."""
    first = _as_corners(lhs, format).reshape(*lhs.shape[:-1], *[1] * (rhs.ndim - 1), 4)
    return overlaps(first, _as_corners(rhs, format))


@mxnet.op("_contrib_bipartite_matching", outputs=TWO_OUTPUTS)
def bipartite_matching(
    data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1
) -> tuple[Tensor, Tensor]:
    """Each row's column and each column's row, or -1, best score first. It matches up to `topk` + 1 pairs."""
    sign = -1 if is_ascend else 1
    rows, columns = greedy_matches(_matrices(data) * sign, threshold * sign, topk + 1 if topk > 0 else None)
    leading = data.shape[:-2]
    return rows.reshape(data.shape[:-1]).to(data.dtype), columns.reshape(*leading, data.shape[-1]).to(data.dtype)


def encoded(boxes: Tensor, anchors: Tensor) -> Tensor:
    """The shift of each corner box from its anchor, in anchor sizes, and the logarithm of its stretch."""
    (centres, sizes), (anchor_centres, anchor_sizes) = centres_and_sizes(boxes), centres_and_sizes(anchors)
    return torch.cat([(centres - anchor_centres) / anchor_sizes, (sizes / anchor_sizes).log()], -1)


@mxnet.op("_contrib_box_encode", outputs=TWO_OUTPUTS)
def box_encode(
    samples: Tensor, matches: Tensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> tuple[Tensor, Tensor]:
    """The normalized offsets from each positive sample's anchor to the box that it matches, and a mask of those."""
    expect(samples.ndim == 2 and refs.ndim == 3, "a batch of samples and of boxes", [samples.shape, refs.shape])
    expect_shape(matches, *samples.shape)
    expect_shape(anchors, *samples.shape, 4)
    expect_shape(refs, samples.shape[0], refs.shape[1], 4)
    is_positive = samples > 0.5
    rows = valid_index(torch.where(is_positive, matches, 0), refs.shape[1], from_end=False)
    targets = (encoded(refs.gather(1, rows[..., None].expand_as(anchors)), anchors) - means) / stds
    mask = is_positive[..., None].expand_as(anchors)
    return torch.where(mask, targets, 0), mask.to(anchors.dtype)


@mxnet.op("_contrib_box_decode")
def box_decode(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1.0,
    std1: float = 1.0,
    std2: float = 1.0,
    std3: float = 1.0,
    clip: float = -1.0,
    format: Format = "center",
) -> Tensor:
    """Corner boxes from offsets of [batch, anchors, 4]. A positive `clip` bounds the logarithm of a stretch."""
    expect(data.ndim == 3 and data.shape[2] == 4, "shape [batch, anchors, 4]", list(data.shape), data)
    expect_shape(anchors, 1, *data.shape[1:])
    centres, sizes = centres_and_sizes(anchors, format)
    shifts, stretches = (data * torch.tensor([std0, std1, std2, std3], dtype=data.dtype, device=data.device)).chunk(
        2, 2
    )
    return corners_of(shifts * sizes + centres, (stretches.clamp(max=clip) if clip > 0 else stretches).exp() * sizes)
