"""Mask R-CNN's targets: polygons drawn into the grid of each region."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.boxes import by_image, expect_boxes, iou_similarity, join_images
from graphmill.ops.paddle.dialect import paddle
from graphmill.ops.paddle.overlaps import Floats, on_host
from graphmill.ops.values import Ragged

_FINE = 5  # COCO walks an outline on a grid that is this much finer than the mask's
_LONGEST_OUTLINE = 1 << 24


def _walk(start: NDArray[np.int64], end: NDArray[np.int64]) -> NDArray[np.int64]:
    """The points of an edge, one for each step along its longer side. They are the same in both directions."""
    axis = int(abs(end - start).argmax())
    if start[axis] > end[axis]:
        return _walk(end, start)[::-1]
    steps = np.arange(end[axis] - start[axis] + 1)
    points: NDArray[np.int64] = (start + (end - start) / max(steps[-1], 1) * steps[:, None] + 0.5).astype(np.int64)
    points[:, axis] = start[axis] + steps
    return points


def _drawn(polygon: Floats, size: int) -> NDArray[np.bool_]:
    """Going down each column, the mask flips wherever the outline crosses the column's middle."""
    fine = np.concatenate([polygon, polygon[:1]]).astype(np.float64) * _FINE + 0.5
    length = abs(np.diff(fine, axis=0, prepend=0)).sum()
    expect(bool(length <= _LONGEST_OUTLINE), f"an outline of at most {_LONGEST_OUTLINE // _FINE} cells", length / _FINE)
    outline = np.concatenate([_walk(*edge) for edge in itertools.pairwise(fine.astype(np.int64))])
    x, y = np.minimum(outline[1:], outline[:-1])[outline[1:, 0] != outline[:-1, 0]].T
    crosses = (x % _FINE == _FINE // 2) & (x >= 0) & (x // _FINE < size)
    flips = x // _FINE * size + np.ceil(((y + 0.5) / _FINE - 0.5).clip(0, size)).astype(np.int64)
    counts = np.bincount(flips[crosses], minlength=size * size)[: size * size].cumsum()
    mask: NDArray[np.bool_] = (counts % 2 == 1).reshape(size, size).T
    return mask


def _masks(regions: Tensor, objects: list[list[Floats]], size: int) -> Tensor:
    """For each region, the polygons of the object whose bounds it overlaps most."""
    expect(len(objects) > 0 and all(objects), "polygons for the objects", "none")
    bounds = np.array([[*points.min(0), *points.max(0).clip(0)] for points in map(np.concatenate, objects)])
    nearest, masks = iou_similarity(regions, regions.new_tensor(bounds), box_normalized=False).argmax(1), []
    for box, at in zip(on_host(regions), nearest.tolist(), strict=True):
        sides = np.maximum(box[2:] - box[:2], 1)
        masks.append(np.any([_drawn((polygon - box[:2]) * size / sides, size) for polygon in objects[at]], 0))
    return torch.from_numpy(np.array(masks)).to(regions.device, torch.int32).flatten(1)


def _nested_polygons(segments: Ragged) -> list[list[list[Floats]]]:
    """By image and object."""
    is_polygons = len(segments.offsets) == 3 and segments.values.shape[1:] == (2,)
    expect(is_polygons, "points with three levels of LoD", list(segments.values.shape), segments)
    points, (of_polygons, of_objects, of_images) = on_host(segments.values), segments.offsets
    polygons = [points[start:end] for start, end in itertools.pairwise(of_polygons.tolist())]
    expect(all(map(len, polygons)), "points in each polygon", "none", segments)
    objects = [polygons[start:end] for start, end in itertools.pairwise(of_objects.tolist())]
    return [objects[start:end] for start, end in itertools.pairwise(of_images.tolist())]


@paddle.op(outputs=("MaskRois", "RoiHasMaskInt32", "MaskInt32"), keeps_rows=())
def generate_mask_labels(
    ImInfo: Tensor,
    GtClasses: Ragged,
    IsCrowd: Ragged,
    GtSegms: Ragged,
    Rois: Ragged,
    LabelsInt32: Ragged,
    *,
    num_classes: Count,
    resolution: Count,
) -> tuple[Ragged, ...]:
    """The regions that hold an object, their places, and their masks in their classes' columns, with -1 elsewhere.

    An image with no such region gives its first one, with no mask.
    """
    expect_boxes(Rois.values)
    given, images = by_image(ImInfo, GtClasses, IsCrowd, Rois, LabelsInt32), []
    for (info, classes, crowds, regions, labels), objects in zip(given, _nested_polygons(GtSegms), strict=True):
        expect(len(labels) == len(regions), f"{len(regions)} labels", len(labels), LabelsInt32)
        places, area = (labels.flatten() > 0).nonzero()[:, 0], resolution * resolution
        if not len(places):
            first = (labels.flatten() == 0).nonzero()[:1].int()
            images.append((regions[: len(first)], first, first.new_full((len(first), num_classes * area), -1)))
            continue
        counts = ((classes.flatten() > 0) & (crowds.flatten() == 0)).tolist()
        masks = _masks(regions[places] / info[2], list(itertools.compress(objects, counts)), resolution)
        is_own = F.one_hot(valid_index(labels.flatten()[places], num_classes), num_classes).bool()
        targets = torch.where(is_own[:, :, None], masks[:, None], -1).flatten(1)
        images.append((regions[places], places.int()[:, None], targets))
    return join_images(images)
