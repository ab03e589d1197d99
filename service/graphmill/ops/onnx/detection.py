"""ONNX's ops for object detection."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.detection import Overlap, Samples, non_max_suppression, roi_align, roi_max_pool
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import onnx


@onnx.op("NonMaxSuppression", since=10)
def onnx_non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_boxes_per_class: int = 0,
    iou_threshold: Overlap = 0.0,
    score_threshold: float | None = None,
    *,
    center_point_box: bool = False,
) -> Tensor:
    """Rows of [batch, class, box]: the best boxes of each class, less those that overlap a better one too much."""
    expect(boxes.shape[2:] == (4,), "shape [batch, boxes, 4]", boxes.shape, boxes)
    if center_point_box:
        # A box of negative size is empty.
        centres, halves = boxes[..., :2], boxes[..., 2:].clamp(min=0) / 2
        boxes = torch.cat([centres - halves, centres + halves], 2)
    return non_max_suppression(boxes, scores, max_output_boxes_per_class, iou_threshold, score_threshold)


def _register_roi_align(since: int, default: Literal["half_pixel", "output_half_pixel"]) -> None:
    @onnx.op("RoiAlign", since=since)
    def onnx_roi_align(
        X: Tensor,
        rois: Tensor,
        batch_indices: Tensor,
        *,
        coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = default,
        mode: Literal["avg", "max"] = "avg",
        output_height: Count = 1,
        output_width: Count = 1,
        sampling_ratio: Samples = 0,
        spatial_scale: float = 1.0,
    ) -> Tensor:
        """Pools interpolated samples from each region of interest into a grid of bins."""
        return roi_align(
            X,
            rois,
            batch_indices,
            size=(output_height, output_width),
            scale=spatial_scale,
            samples=sampling_ratio,
            half_pixel=coordinate_transformation_mode == "half_pixel",
            mode=mode,
        )


_register_roi_align(10, "output_half_pixel")
_register_roi_align(16, "half_pixel")


@onnx.op("MaxRoiPool")
def onnx_max_roi_pool(
    X: Tensor, rois: Tensor, *, pooled_shape: tuple[Count, Count], spatial_scale: float = 1.0
) -> Tensor:
    """The largest value in each bin of each region [batch, x1, y1, x2, y2]."""
    expect(rois.shape[1:] == (5,), "shape [regions, 5]", rois.shape, rois)
    return roi_max_pool(X, rois[:, 1:], rois[:, 0], size=pooled_shape, scale=spatial_scale)
