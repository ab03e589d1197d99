"""The heads of SSD and of Faster R-CNN."""

import math
from typing import Annotated

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count
from graphmill.ops.mxnet.boxes import best_first, box_decode, corners_of, encoded, greedy_matches, overlaps, survivors
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.resampling import expect_maps
from graphmill.ops.opaque import opaque
from graphmill.ops.registry import Facts

type Variances = tuple[float, float, float, float]
type Ratio = Annotated[float, msgspec.Meta(gt=0)]

_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_LEAST_OVERLAP = 1e-6


@mxnet.op("_contrib_MultiBoxPrior", aliases=("_npx_multibox_prior",))
def multibox_prior(
    data: Tensor,
    *,
    sizes: list[float] | None = None,
    ratios: list[Ratio] | None = None,
    clip: bool = False,
    steps: tuple[float, float] = (-1.0, -1.0),
    offsets: tuple[float, float] = (0.5, 0.5),
) -> Tensor:
    """Anchors of [1, boxes, 4] around each pixel: each size at the first ratio, then the first size at the others."""
    expect_maps(data)
    sizes, roots, (height, width) = sizes or [1.0], list(map(math.sqrt, ratios or [1.0])), data.shape[2:]
    pairs = [(size, roots[0]) for size in sizes] + [(sizes[0], root) for root in roots[1:]]
    widths, heights = torch.tensor([(size * root, size / root) for size, root in pairs], device=data.device).unbind(1)
    places = [torch.arange(size, device=data.device) + at for size, at in zip((height, width), offsets, strict=True)]
    ys, xs = (
        each * step if min(steps) > 0 else each / size
        for each, step, size in zip(places, steps, (height, width), strict=True)
    )
    centres = torch.stack([xs.expand(height, -1), ys[:, None].expand(-1, width)], 2)[:, :, None]
    boxes = corners_of(centres, torch.stack([widths * height / width, heights], 1)).flatten(0, 2)[None].to(data.dtype)
    return boxes.clamp(0, 1) if clip else boxes


@mxnet.op("_contrib_MultiBoxDetection", aliases=("_npx_multibox_detection",))
def multibox_detection(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Variances = _VARIANCES,
    nms_topk: int = -1,
) -> Tensor:
    """Rows of [class, score, box], best first. A suppressed row has the class -1, and an unused one is all -1.

    Class 0 is the background, whatever `background_id` says.
    """
    fits = cls_prob.ndim == 3 and cls_prob.shape[1] > 1
    expect(fits, "shape [batch, classes, anchors], with a background", list(cls_prob.shape), cls_prob)
    batch, _, count = cls_prob.shape
    expect_shape(loc_pred, batch, 4 * count)
    x, y, w, h = variances
    boxes = box_decode(loc_pred.reshape(batch, count, 4), anchor, std0=x, std1=y, std2=w, std3=h, format="corner")
    scores, classes = cls_prob[:, 1:].max(1)
    found = torch.cat([classes[..., None].to(scores.dtype), scores[..., None], boxes.clamp(0, 1) if clip else boxes], 2)
    return _marked_detections(found, threshold, nms_threshold, nms_topk, force_suppress)


@opaque(lambda found, *_: found.shape)
def _marked_detections(
    found: Tensor, threshold: float, nms_threshold: float, nms_topk: int, force_suppress: bool
) -> Tensor:
    # An overlap that equals the threshold suppresses too.
    max_overlap = float(np.nextafter(np.float32(min(abs(nms_threshold), 1)), np.float32(0)))
    result = torch.full_like(found, -1)
    for image, rows in enumerate(found):
        valid = rows[(rows[:, 1] >= threshold) & (rows[:, 1] > -1)]
        result[image, : valid.shape[0]] = valid
        if 0 < nms_threshold <= 1:
            best = valid[best_first(valid[:, 1], nms_topk)]
            kept = survivors(best[:, 2:], None if force_suppress else best[:, 0], max_overlap)
            result[image, : best.shape[0]] = best
            result[image, :, 0] = -1
            result[image, kept, 0] = best[kept, 0]
    return result


@mxnet.op(
    "_contrib_MultiBoxTarget", aliases=("_npx_multibox_target",), outputs=("loc_target", "loc_mask", "cls_target")
)
def multibox_target(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1.0,
    negative_mining_ratio: float = -1.0,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Variances = _VARIANCES,
) -> tuple[Tensor, Tensor, Tensor]:
    """What each anchor should predict, from labels of [class, box] that end at the first class of -1."""
    fits = label.ndim == 3 and label.shape[1] > 0 and label.shape[2] >= 5
    expect(fits, "shape [batch, objects, 5 or more]", list(label.shape), label)
    expect(cls_pred.ndim == 3 and cls_pred.shape[0] == label.shape[0], "a batch of scores", cls_pred.shape, cls_pred)
    expect_shape(anchor, 1, cls_pred.shape[2], 4)
    exists = (label[:, None, :, 0] != -1).cumprod(2) > 0
    ious = torch.where(exists, overlaps(anchor[:, :, None], label[:, None, :, 1:5]), -1)
    matched, (best, nearest) = greedy_matches(ious, _LEAST_OVERLAP)[0], ious.max(2)
    is_positive = (matched >= 0) | (best > overlap_threshold if overlap_threshold > 0 else False)
    is_negative = ~is_positive & exists[..., 0]
    if negative_mining_ratio > 0:
        # The hardest: those least sure of the background.
        is_negative = is_negative & (best < negative_mining_thresh)
        ranks = torch.where(is_negative, cls_pred.softmax(1)[:, 0], 2).argsort(dim=1, stable=True).argsort(1)
        is_negative = is_negative & (ranks < (is_positive.sum(1, keepdim=True) * negative_mining_ratio).long())
    objects = label[..., :5].gather(1, torch.where(matched >= 0, matched, nearest)[..., None].expand(-1, -1, 5))
    offsets = encoded(objects[..., 1:], anchor) / torch.tensor(variances, dtype=anchor.dtype, device=anchor.device)
    mask = is_positive[..., None].expand_as(offsets)
    classes = torch.where(is_positive, objects[..., 0] + 1, (~is_negative).to(label.dtype) * ignore_label)
    return torch.where(mask, offsets, 0).flatten(1), mask.flatten(1).to(anchor.dtype), classes


_PROPOSES: Facts = {"outputs": ("output", "score"), "when": {"score": {"output_score": (True,)}}}


@mxnet.op("_contrib_Proposal", **_PROPOSES)
@mxnet.op("_contrib_MultiProposal", **_PROPOSES)
def proposal(
    cls_prob: Tensor,
    bbox_pred: Tensor,
    im_info: Tensor,
    *,
    rpn_pre_nms_top_n: int = 6000,
    rpn_post_nms_top_n: Count = 300,
    threshold: float = 0.7,
    rpn_min_size: int = 16,
    scales: list[Ratio] | None = None,
    ratios: list[Ratio] | None = None,
    feature_stride: Count = 16,
    output_score: bool = False,
    iou_loss: bool = False,
) -> tuple[Tensor, ...]:
    """`rpn_post_nms_top_n` rows of [image, box] for each image, in pixels. Too few survivors are repeated.

    The scales are 4, 8, 16 and 32 unless given, and the ratios 0.5, 1 and 2.
    """
    expect_maps(cls_prob)
    (batch, _, height, width), device = cls_prob.shape, cls_prob.device
    sizes = torch.tensor(_anchor_sizes(feature_stride, scales or [4, 8, 16, 32], ratios or [0.5, 1, 2]), device=device)
    expect_shape(cls_prob, batch, 2 * len(sizes), height, width)
    expect_shape(bbox_pred, batch, 4 * len(sizes), height, width)
    expect_shape(im_info, batch, 3)
    expect(height * width > 0, "at least one pixel", list(cls_prob.shape), cls_prob)
    xs, ys = torch.arange(width, device=device), torch.arange(height, device=device)
    cells = torch.stack([xs.expand(height, -1), ys[:, None].expand(-1, width)], 2)[:, :, None]
    centres, moves = cells * feature_stride + (feature_stride - 1) / 2, bbox_pred.movedim(1, -1).unflatten(3, (-1, 4))
    if iou_loss:
        boxes = corners_of(centres, sizes - 1) + moves
    else:
        boxes = corners_of(moves[..., :2] * sizes + centres, moves[..., 2:].exp() * sizes - 1)
    image_size, least = im_info[:, None, None, None, :2].flip(-1), rpn_min_size * im_info[:, None, None, None, 2:]
    boxes = torch.minimum(boxes, image_size.repeat(1, 1, 1, 1, 2) - 1).clamp(min=0)
    is_small = (boxes[..., 2:] - boxes[..., :2] + 1 < least).any(-1)
    is_outside = (cells >= (image_size / feature_stride).trunc()).any(-1)
    boxes = torch.where(is_small[..., None], boxes + torch.cat([-least, -least, least, least], -1) / 2, boxes)
    scores = torch.where(is_small | is_outside, -1, cls_prob[:, len(sizes) :].movedim(1, -1))
    found = torch.cat([boxes, scores[..., None]], -1).flatten(1, 3)
    chosen = _best_proposals(found, rpn_post_nms_top_n, rpn_pre_nms_top_n, threshold)
    images = torch.arange(batch, dtype=chosen.dtype, device=device)[:, None, None].expand(-1, rpn_post_nms_top_n, 1)
    return tuple(torch.cat([images, chosen], 2).flatten(0, 1).split(5, 1))[: 1 + output_score]


@opaque(lambda found, count, *_: (found.shape[0], count, 5))
def _best_proposals(found: Tensor, count: int, candidates: int, max_overlap: float) -> Tensor:
    result = found.new_zeros(found.shape[0], count, 5)
    for image, rows in enumerate(found):
        best = rows[best_first(rows[:, 4], candidates)]
        # A box includes its last pixel.
        kept = survivors(torch.cat([best[:, :2], best[:, 2:4] + 1], 1), None, max_overlap, count)
        result[image] = best[kept[torch.arange(count, device=found.device) % kept.shape[0]]]
    return result


def _anchor_sizes(stride: int, scales: list[float], ratios: list[float]) -> list[tuple[float, float]]:
    widths = [math.floor(math.sqrt(math.floor(stride * stride / ratio)) + 0.5) for ratio in ratios]
    return [
        (float(width * scale), float(math.floor(width * ratio + 0.5) * scale))
        for width, ratio in zip(widths, ratios, strict=True)
        for scale in scales
    ]
