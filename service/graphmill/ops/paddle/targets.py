"""What a detector is trained toward. Boxes are in whole pixels, and the true ones in those of the unscaled image."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import offsets_of
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.boxes import by_image, encoded, expect_boxes, iou_similarity, join_images
from graphmill.ops.paddle.dialect import paddle
from graphmill.ops.values import Ragged

_TIE = 1e-5
_ANCHOR_TARGETS = ("LocationIndex", "ScoreIndex", "TargetBBox", "TargetLabel", "BBoxInsideWeight")


def _some(is_offered: Tensor, most: int | None = None, *, at_random: bool = False) -> Tensor:
    """The places of the first `most`, or of any `most`, in order."""
    places = is_offered.nonzero()[:, 0]
    if at_random:
        return places[torch.randperm(len(places), device=places.device)[:most].sort().values]
    return places[:most]


def _overlaps(boxes: Tensor, truths: Tensor) -> Tensor:
    """With a last row and column that nothing matches, so that either may be empty."""
    return F.pad(iou_similarity(boxes, truths, box_normalized=False), (0, 1, 0, 1), value=-math.inf)


def _anchor_targets(
    anchors: Tensor,
    places: Tensor,
    truths: Tensor,
    labels: Tensor,
    thresholds: tuple[float, float],
    quotas: tuple[int, int] | None = None,
    *,
    at_random: bool = False,
) -> tuple[Tensor, ...]:
    """For one image. `quotas` limits the objects, and the objects and background together."""
    overlaps = _overlaps(anchors, truths)
    best, nearest = overlaps[:-1].max(1)
    is_best_of_a_truth = ((overlaps - overlaps.amax(0)).abs() < _TIE)[:-1].any(1)
    offered = _some(is_best_of_a_truth | (best >= thresholds[0]), quotas and quotas[0], at_random=at_random)
    background = _some(best < thresholds[1], quotas and quotas[1] - len(offered), at_random=at_random)
    # An object that is also drawn as background gives its place to a stand-in of no weight.
    objects = offered[~torch.isin(offered, background)]
    stand_ins = offered[:1].repeat(len(offered) - len(objects))
    located = torch.cat([stand_ins, objects])
    return (
        places[located].int(),
        places[torch.cat([objects, background])].int(),
        encoded(anchors[located], truths[nearest[located]]),
        F.pad(labels[nearest[objects]], (0, len(background))).int()[:, None],
        F.pad(anchors.new_ones(len(objects), 4), (0, 0, len(stand_ins), 0)),
    )


@paddle.op(outputs=_ANCHOR_TARGETS, keeps_rows=(), random=True)
def rpn_target_assign(
    Anchor: Tensor,
    GtBoxes: Ragged,
    IsCrowd: Ragged,
    ImInfo: Tensor,
    *,
    rpn_straddle_thresh: float,
    rpn_batch_size_per_im: Count = 256,
    rpn_positive_overlap: float = 0.7,
    rpn_negative_overlap: float = 0.3,
    rpn_fg_fraction: float = 0.25,
    use_random: bool = True,
) -> tuple[Ragged, ...]:
    """A sample of each image's anchors as objects and background, with the deltas from the objects to their truths."""
    expect_boxes(Anchor)
    expect(rpn_fg_fraction <= 1, "an 'rpn_fg_fraction' of at most 1", rpn_fg_fraction)
    thresholds, slack, images = (rpn_positive_overlap, rpn_negative_overlap), rpn_straddle_thresh, []
    quotas = (_share(rpn_batch_size_per_im, rpn_fg_fraction), rpn_batch_size_per_im) if rpn_fg_fraction > 0 else None
    for image, (info, boxes, crowds) in enumerate(by_image(ImInfo, GtBoxes, IsCrowd)):
        inside = _some(((Anchor[:, :2] >= -slack) & (Anchor[:, 2:] < info[:2].flip(0) + slack)).all(1) | (slack < 0))
        truths, places = boxes[crowds.flatten() == 0] * info[2], inside + image * len(Anchor)
        labels = inside.new_ones(len(truths))
        images.append(_anchor_targets(Anchor[inside], places, truths, labels, thresholds, quotas, at_random=use_random))
    return join_images(images)


def _share(count: int, fraction: float) -> int:
    return int(torch.tensor(fraction, dtype=torch.float32) * count)


@paddle.op(outputs=(*_ANCHOR_TARGETS, "ForegroundNumber"), keeps_rows=())
def retinanet_target_assign(
    Anchor: Tensor,
    GtBoxes: Ragged,
    GtLabels: Ragged,
    IsCrowd: Ragged,
    ImInfo: Tensor,
    *,
    positive_overlap: float = 0.5,
    negative_overlap: float = 0.4,
) -> tuple[Ragged, ...]:
    """`rpn_target_assign` for all anchors and with classes. The last output is one more than each image's objects."""
    thresholds, images = (positive_overlap, negative_overlap), []
    for image, (info, boxes, labels, crowds) in enumerate(by_image(ImInfo, GtBoxes, GtLabels, IsCrowd)):
        kept, places = crowds.flatten() == 0, torch.arange(len(Anchor), device=Anchor.device) + image * len(Anchor)
        targets = _anchor_targets(Anchor, places, boxes[kept] * info[2], labels.flatten()[kept], thresholds)
        images.append((*targets, targets[0].new_full((1, 1), len(targets[0]) + 1)))
    return join_images(images)


@paddle.op(
    outputs=("Rois", "LabelsInt32", "BboxTargets", "BboxInsideWeights", "BboxOutsideWeights"),
    keeps_rows=(),
    random=True,
)
def generate_proposal_labels(
    RpnRois: Ragged,
    GtClasses: Ragged,
    IsCrowd: Ragged,
    GtBoxes: Ragged,
    ImInfo: Tensor,
    *,
    batch_size_per_im: Count,
    fg_fraction: float,
    fg_thresh: float,
    bg_thresh_hi: float,
    bg_thresh_lo: float,
    bbox_reg_weights: tuple[float, float, float, float],
    class_nums: Count,
    use_random: bool = True,
    is_cascade_rcnn: bool = False,
    is_cls_agnostic: bool = False,
) -> tuple[Ragged, ...]:
    """A sample of each image's truths and proposals, objects first, with their deltas in their classes' columns.

    In a cascade nothing is sampled, and the proposals already start with the truths.
    """
    expect(0 <= fg_fraction <= 1, "an 'fg_fraction' from 0 to 1", fg_fraction)
    at_random, images = use_random and not is_cascade_rcnn, []
    for info, regions, classes, crowds, truths in by_image(ImInfo, RpnRois, GtClasses, IsCrowd, GtBoxes):
        expect(len(classes) == len(crowds) == len(truths), f"{len(truths)} classes and crowd flags", len(classes))
        if is_cascade_rcnn:
            boxes = torch.cat([regions[: len(truths)], regions[len(truths) :] / info[2]])
        else:
            boxes = torch.cat([truths, regions / info[2]]) if len(regions) else regions
        overlaps = _overlaps(boxes, truths)[:-1]
        best = torch.where(F.pad(crowds.flatten(), (0, len(boxes)))[: len(boxes)] != 0, -1, overlaps.amax(1))
        nearest = ((overlaps - best[:, None]).abs() < _TIE).byte().argmax(1)
        is_usable = (boxes[:, 2:] - boxes[:, :2] + 1 > 0).all(1) | (not is_cascade_rcnn)
        most = None if is_cascade_rcnn else _share(batch_size_per_im, fg_fraction)
        objects = _some(is_usable & (best >= fg_thresh), most, at_random=at_random)
        is_background = is_usable & (best >= bg_thresh_lo) & (best < min(bg_thresh_hi, fg_thresh))
        most = None if is_cascade_rcnn else batch_size_per_im - len(objects)
        background = _some(is_background, most, at_random=at_random)
        labels = F.pad(classes.flatten()[nearest[objects]], (0, len(background))).int()[:, None]
        deltas = encoded(boxes[objects], truths[nearest[objects]]) / boxes.new_tensor(bbox_reg_weights)
        columns = valid_index(labels.clamp(0, 1 if is_cls_agnostic else None), class_nums)
        is_own = (columns > 0) & (torch.arange(4 * class_nums, device=boxes.device) // 4 == columns)
        targets = torch.where(is_own, F.pad(deltas, (0, 0, 0, len(background))).repeat(1, class_nums), 0)
        images.append((boxes[torch.cat([objects, background])] * info[2], labels, targets, *[is_own.to(boxes)] * 2))
    return join_images(images)


@paddle.op(outputs=("NegIndices", "UpdatedMatchIndices"), keeps_rows=())
def mine_hard_examples(
    ClsLoss: Tensor,
    LocLoss: Tensor | None,
    MatchIndices: Tensor,
    MatchDist: Tensor,
    *,
    neg_pos_ratio: float = 1.0,
    neg_dist_threshold: float = 0.5,
    sample_size: int = 0,
    mining_type: Literal["max_negative", "hard_example"] = "max_negative",
) -> tuple[Ragged, Tensor]:
    """Each image's unmatched priors of the highest loss. With "hard_example", a match of low loss is undone."""
    expect(MatchIndices.ndim == 2, "matches of [images, priors]", list(MatchIndices.shape), MatchIndices)
    expect_shape(MatchDist, *MatchIndices.shape)
    is_free, loss = MatchIndices < 0, ClsLoss.reshape(MatchIndices.shape)
    if mining_type == "max_negative":
        is_offered, most = is_free & (MatchDist < neg_dist_threshold), ((~is_free).sum(1) * neg_pos_ratio).long()
    else:
        is_offered, most = torch.ones_like(is_free), MatchIndices.new_full(loss.shape[:1], sample_size)
        loss = loss if LocLoss is None else loss + LocLoss.reshape(loss.shape)
    ranks = torch.where(is_offered, loss, -math.inf).argsort(dim=1, descending=True, stable=True).argsort(1)
    is_chosen = is_offered & (ranks < most[:, None])
    negatives = Ragged((is_chosen & is_free).nonzero()[:, 1:].int(), (offsets_of((is_chosen & is_free).sum(1)),))
    return negatives, torch.where(is_chosen | is_free | (mining_type == "max_negative"), MatchIndices, -1)
