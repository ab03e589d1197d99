"""The ops that torchvision's detection models add to ATen."""

from typing import Annotated

import msgspec
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import detection, warping
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.registry import Dialect

torchvision = Dialect("torchvision")


@torchvision.op("nms.default")
def nms(dets: Tensor, scores: Tensor, iou_threshold: detection.Overlap) -> Tensor:
    """The boxes that no better one overlaps by more than the threshold, best first."""
    expect(scores.ndim == 1, "one score for each box", scores.shape, scores)
    return detection.non_max_suppression(dets[None], scores[None, None], scores.shape[0], iou_threshold)[:, 2]


@torchvision.op("roi_align.default")
def roi_align(
    input: Tensor,
    rois: Tensor,
    spatial_scale: float,
    pooled_height: Count,
    pooled_width: Count,
    sampling_ratio: Annotated[int, msgspec.Meta(le=256)],
    aligned: bool,
) -> Tensor:
    """A row of `rois` is the image's index, then x1, y1, x2, y2."""
    size, samples = (pooled_height, pooled_width), max(sampling_ratio, 0)
    return detection.roi_align(
        input, rois[:, 1:], rois[:, 0], size=size, scale=spatial_scale, samples=samples, half_pixel=aligned
    )


@torchvision.op("roi_pool.default")
def roi_pool(input: Tensor, rois: Tensor, spatial_scale: float, pooled_height: Count, pooled_width: Count) -> Tensor:
    size = pooled_height, pooled_width
    return detection.roi_max_pool(input, rois[:, 1:], rois[:, 0], size=size, scale=spatial_scale)


@torchvision.op("deform_conv2d.default")
def deform_conv2d(
    input: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    *,
    stride_h: Count,
    stride_w: Count,
    pad_h: Margin,
    pad_w: Margin,
    dilation_h: Count,
    dilation_w: Count,
    groups: Count,
    offset_groups: Count,
    use_mask: bool,
) -> Tensor:
    return warping.deform_conv(
        input,
        weight,
        offset,
        bias,
        mask if use_mask else None,
        strides=[stride_h, stride_w],
        pads=[pad_h, pad_w] * 2,
        dilations=[dilation_h, dilation_w],
        groups=groups,
        offset_groups=offset_groups,
    )
