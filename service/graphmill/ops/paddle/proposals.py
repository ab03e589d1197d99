"""Region proposals, and dealing them to the levels of a feature pyramid."""

import functools
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.control_flow import Natural
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import Items, lengths_of, offsets_of, owners
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.boxes import clipped, decoded, expect_boxes, image_offsets
from graphmill.ops.paddle.control_flow import all_rows, as_items, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.paddle.overlaps import on_host, overlaps, survivors
from graphmill.ops.schema import Tensors
from graphmill.ops.values import Ragged, Value

MAX_PYRAMID_LEVELS = 64
_MOST_GROWTH = math.log(1000 / 16)


@paddle.op(outputs=("RpnRois", "RpnRoiProbs", "RpnRoisNum"), keeps_rows=())
def generate_proposals_v2(
    Scores: Tensor,
    BboxDeltas: Tensor,
    ImShape: Tensor,
    Anchors: Tensor,
    Variances: Tensor,
    *,
    pre_nms_topN: int,
    post_nms_topN: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Ragged, Ragged, Tensor]:
    """Each image's best anchors, decoded, clipped and thinned. An image with none gets one box of zeros."""
    expect_shape(ImShape, Scores.shape[0], 2)
    info = torch.cat([ImShape, torch.ones_like(ImShape[:, :1])], 1)
    limits = pre_nms_topN, post_nms_topN, nms_thresh, min_size, eta
    return _proposals(Scores, BboxDeltas, info, Anchors, Variances, int(pixel_offset), *limits)


@paddle.op(outputs=("RpnRois", "RpnRoiProbs", "RpnRoisNum", "RpnRoisLod"), keeps_rows=())
def generate_proposals(
    Scores: Tensor,
    BboxDeltas: Tensor,
    ImInfo: Tensor,
    Anchors: Tensor,
    Variances: Tensor,
    *,
    pre_nms_topN: int,
    post_nms_topN: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
) -> tuple[Ragged, Ragged, Tensor, Tensor]:
    """`min_size` is in the pixels of the image before it was scaled."""
    expect_shape(ImInfo, Scores.shape[0], 3)
    limits = pre_nms_topN, post_nms_topN, nms_thresh, min_size, eta
    boxes, scores, counts = _proposals(Scores, BboxDeltas, ImInfo, Anchors, Variances, 1, *limits)
    return boxes, scores, counts, boxes.offsets[0][1:]


@pir.op("generate_proposals")
def pir_generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    im_shape: Tensor,
    anchors: Tensor,
    variances: Tensor,
    *,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool = True,
) -> tuple[Tensor, ...]:
    results = generate_proposals_v2(
        *(scores, bbox_deltas, im_shape, anchors, variances),
        pre_nms_topN=pre_nms_top_n,
        post_nms_topN=post_nms_top_n,
        nms_thresh=nms_thresh,
        min_size=min_size,
        eta=eta,
        pixel_offset=pixel_offset,
    )
    return all_rows(results)


def _proposals(
    scores: Tensor,
    deltas: Tensor,
    info: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pixel: int,
    tried: int,
    most: int,
    threshold: float,
    min_size: float,
    eta: float,
) -> tuple[Ragged, Ragged, Tensor]:
    expect(scores.ndim == 4, "scores of [images, anchors, height, width]", list(scores.shape), scores)
    expect_shape(deltas, scores.shape[0], 4 * scores.shape[1], *scores.shape[2:])
    scores, count = scores.permute(0, 2, 3, 1).flatten(1), math.prod(scores.shape[1:])
    anchors, variances = anchors.reshape(count, 4), variances.reshape(count, 4)
    deltas, info, images = deltas.permute(0, 2, 3, 1).reshape(len(scores), count, 4), info.to(scores), []
    for image in range(len(scores)):
        best, places = scores[image].topk(min(tried, count) if tried > 0 else count)
        boxes = decoded(anchors[places], deltas[image, places] * variances[places], pixel, _MOST_GROWTH)
        boxes = clipped(boxes, info[image, :2] - pixel)
        is_large = ((boxes[:, 2:] - boxes[:, :2]) / info[image, 2] + pixel >= max(min_size, 1)).all(1)
        rows = torch.cat([boxes, best[:, None]], 1)[is_large]
        if threshold > 0:
            overlap = functools.partial(overlaps, pixel=pixel)
            rows = rows[survivors(on_host(rows[:, :4]), overlap, threshold, eta, most if most > 0 else -1).tolist()]
        images.append(rows if len(rows) else rows.new_zeros(1, 5))
    rows, counts = (
        torch.cat([scores.new_empty(0, 5), *images]),
        scores.new_tensor(list(map(len, images)), dtype=torch.int32),
    )
    return Ragged(rows[:, :4], (offsets := offsets_of(counts),)), Ragged(rows[:, 4:], (offsets,)), counts


def _levels(value: Value | Tensors) -> list[Items]:
    return [as_items(each) for each in (value if isinstance(value, list) else [value])]


@paddle.op(outputs=("FpnRois", "RoisNum"))
def collect_fpn_proposals(
    MultiLevelRois: Tensors | Value,
    MultiLevelScores: Tensors,
    MultiLevelRoIsNum: Tensors | None = None,
    *,
    post_nms_topN: Natural,
) -> tuple[Ragged, Tensor]:
    """The best of all levels and images together, by image."""
    levels = _levels(MultiLevelRois)
    counts: Sequence[Tensor | None] = MultiLevelRoIsNum or [None] * len(levels)
    offsets = [image_offsets(*pair) for pair in zip(levels, counts, strict=True)]
    boxes, scores = torch.cat([rows_of(each) for each in levels]), torch.cat([x.flatten() for x in MultiLevelScores])
    expect_shape(boxes, len(scores), 4)
    images = torch.cat([owners(own, len(rows_of(each))) for own, each in zip(offsets, levels, strict=True)])
    best = scores.argsort(descending=True, stable=True)[:post_nms_topN]
    kept = torch.bincount(images[best], minlength=len(offsets[0]) - 1)
    return Ragged(boxes[best[images[best].argsort(stable=True)]], (offsets_of(kept),)), kept.int()


@pir.op("collect_fpn_proposals")
def pir_collect_fpn_proposals(
    rois: Tensors, scores: Tensors, rois_num: Tensors | None = None, *, post_nms_topn: Natural
) -> tuple[Tensor, ...]:
    return all_rows(collect_fpn_proposals(rois, scores, rois_num, post_nms_topN=post_nms_topn))


class Distribution:
    def __init__(
        self, *, min_level: int, max_level: int, refer_level: int, refer_scale: Count, pixel_offset: bool = True
    ) -> None:
        self.levels = range(min_level, max_level + 1)
        expect(0 <= max_level - min_level < MAX_PYRAMID_LEVELS, f"1 to {MAX_PYRAMID_LEVELS} levels", self.levels)
        self.refer_level, self.refer_scale, self.pixel = refer_level, refer_scale, int(pixel_offset)

    def dealt(self, regions: Items, counts: Tensor | None) -> tuple[list[Ragged], list[Tensor], Tensor]:
        """Each level's boxes and counts, and the place of each box among those of all levels."""
        expect_boxes(boxes := rows_of(regions))
        offsets, sides = image_offsets(regions, counts), boxes[:, 2:] - boxes[:, :2]
        areas = torch.where((sides < 0).any(1), 0, (sides + self.pixel).prod(1))
        levels = ((areas.sqrt() / self.refer_scale + 1e-6).log2() + self.refer_level).floor().nan_to_num(-math.inf)
        levels = levels.clamp(self.levels[0], self.levels[-1])
        parts = [Ragged(boxes[levels == each], (offsets_of(levels == each)[offsets],)) for each in self.levels]
        places = levels.argsort(stable=True).argsort().int()[:, None]
        return parts, [lengths_of(each.offsets[0]).int() for each in parts], places


@paddle.op("distribute_fpn_proposals", outputs=("MultiFpnRois", "RestoreIndex", "MultiLevelRoIsNum"), keeps_rows=())
class DistributeFpnProposals(Distribution):
    """Deals boxes to levels by size. `RestoreIndex` gathers the levels, end to end, back in order."""

    def __call__(self, FpnRois: Tensor | Ragged, RoisNum: Tensor | None = None) -> tuple[Items, ...]:
        parts, counts, places = self.dealt(FpnRois, RoisNum)
        return *parts, places, *counts


@pir.op("distribute_fpn_proposals")
class PirDistributeFpnProposals(Distribution):
    """Deals boxes to levels by size. The last output gathers the levels, end to end, back in order."""

    def __call__(self, fpn_rois: Tensor, rois_num: Tensor | None = None) -> tuple[list[Tensor], list[Tensor], Tensor]:
        parts, counts, places = self.dealt(fpn_rois, rois_num)
        return [each.values for each in parts], counts, places
