"""Boxes laid over a grid of features. A box is [x1, y1, x2, y2]."""

import math
from typing import Annotated

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.operands import NotNegative, Positive, expect_shape
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.paddle.twins import PADDLE_2

type Sizes = Annotated[tuple[Positive, ...], msgspec.Meta(max_length=256)]
type Variances = tuple[float, float, float, float]
type Density = Annotated[int, msgspec.Meta(ge=1, le=256)]


def _expect_planes(x: Tensor) -> None:
    expect(x.ndim == 4, "shape [batch, channels, height, width]", list(x.shape), x)


def _cells(x: Tensor) -> Tensor:
    """The (x, y) of each cell, as [height, width, 2]."""
    _expect_planes(x)
    rows, columns = (torch.arange(size, device=x.device, dtype=_float_of(x)) for size in x.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), 2)


def _float_of(x: Tensor) -> torch.dtype:
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def _extent(x: Tensor) -> Tensor:
    _expect_planes(x)
    return torch.stack([torch.scalar_tensor(x.shape[axis], dtype=_float_of(x), device=x.device) for axis in (3, 2)])


def _centres(x: Tensor, image: Tensor, step_w: float, step_h: float, offset: float) -> tuple[Tensor, Tensor]:
    """In the image's pixels, as [height, width, 1, 2], with the steps between them."""
    cells = _cells(x)
    steps = cells.new_tensor([step_w, step_h]) if step_w and step_h else _extent(image).to(cells) / _extent(x)
    return ((cells + offset) * steps)[:, :, None], steps


def _with_variances(boxes: Tensor, variances: Variances) -> tuple[Tensor, Tensor]:
    return boxes, boxes.new_tensor(variances).expand_as(boxes)


@pir.op()
@paddle.op(outputs=("Boxes", "Variances"), keeps_rows=())
def prior_box(
    Input: Tensor,
    Image: Tensor,
    *,
    min_sizes: Sizes,
    variances: Variances,
    max_sizes: Annotated[tuple[NotNegative, ...], msgspec.Meta(max_length=256)] = (),
    aspect_ratios: Sizes = (),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[Tensor, Tensor]:
    """SSD's boxes, as shares of the image."""
    expect(len(max_sizes) in (0, len(min_sizes)), "a max size for each min size", len(max_sizes))
    ratios, sizes = [1.0], []
    for ratio in aspect_ratios:
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if flip else [ratio]
    for at, least in enumerate(min_sizes):
        shaped = [(least * math.sqrt(ratio), least / math.sqrt(ratio)) for ratio in ratios]
        larger = [(math.sqrt(least * most),) * 2 for most in max_sizes[at : at + 1]]
        sizes += [shaped[0], *larger, *shaped[1:]] if min_max_aspect_ratios_order else [*shaped, *larger]
    centres, _ = _centres(Input, Image, step_w, step_h, offset)
    halves = centres.new_tensor(sizes).reshape(-1, 2) / 2
    boxes = torch.cat([centres - halves, centres + halves], 3) / _extent(Image).to(centres).repeat(2)
    return _with_variances(boxes.clamp(0, 1) if clip else boxes, variances)


@paddle.op(outputs=("Boxes", "Variances"), keeps_rows=())
def density_prior_box(
    Input: Tensor,
    Image: Tensor,
    *,
    variances: Variances,
    densities: tuple[Density, ...] = (),
    fixed_sizes: Sizes = (),
    fixed_ratios: Sizes = (),
    clip: bool = True,
    flatten_to_2d: bool = False,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Each size at a square of places within each cell, a whole number of pixels apart."""
    expect(len(densities) == len(fixed_sizes) > 0, "a density for each size", len(densities))
    centres, steps = _centres(Input, Image, step_w, step_h, offset)
    span, roots, corners = steps.mean().floor(), centres.new_tensor(fixed_ratios).sqrt(), []
    for size, density in zip(fixed_sizes, densities, strict=True):
        along = (torch.arange(density, device=span.device) + 0.5) * (span // density) - span / 2
        shifts = torch.stack(torch.meshgrid(along, along, indexing="xy"), 2).flatten(0, 1)
        halves = torch.stack([size * roots, size / roots], 1)[:, None] / 2
        corners.append(torch.cat([shifts - halves, shifts + halves], 2).flatten(0, 1))
    boxes = (centres.repeat(1, 1, 1, 2) + torch.cat(corners)) / _extent(Image).to(centres).repeat(2)
    boxes = boxes.clamp(0, 1) if clip else torch.cat([boxes[..., :2].clamp(min=0), boxes[..., 2:].clamp(max=1)], 3)
    return _with_variances(boxes.flatten(0, 2) if flatten_to_2d else boxes, variances)


@pir.op()
@paddle.op(outputs=("Anchors", "Variances"), keeps_rows=())
def anchor_generator(
    Input: Tensor,
    *,
    anchor_sizes: Sizes,
    aspect_ratios: Sizes,
    variances: Variances,
    stride: tuple[Positive, Positive] = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Faster R-CNN's anchors, in pixels."""
    cells, sizes = _cells(Input)[:, :, None], []
    for ratio in aspect_ratios:
        width = math.floor(math.sqrt(stride[0] * stride[1] / ratio) + 0.5)
        height = math.floor(width * ratio + 0.5)
        sizes += [(size / stride[0] * width, size / stride[1] * height) for size in anchor_sizes]
    steps, halves = cells.new_tensor(stride), (cells.new_tensor(sizes).reshape(-1, 2) - 1) / 2
    centres = cells * steps + offset * (steps - 1)
    return _with_variances(torch.cat([centres - halves, centres + halves], 3), variances)


def _yolo_box(*, is_square: bool) -> type:
    class YoloBox:
        """A YOLO head's boxes in each image's pixels, and their scores by class. Unsure boxes are zeros."""

        def __init__(
            self,
            *,
            anchors: tuple[int, ...] = (),
            class_num: Count = 1,
            conf_thresh: float = 0.01,
            downsample_ratio: Count = 32,
            clip_bbox: bool = True,
            scale_x_y: float = 1.0,
            iou_aware: bool = False,
            iou_aware_factor: float = 0.5,
        ) -> None:
            expect(len(anchors) > 0 and len(anchors) % 2 == 0, "anchors as pairs of width and height", len(anchors))
            self.anchors, self.classes, self.least, self.ratio = anchors, class_num, conf_thresh, downsample_ratio
            self.clips, self.spread, self.iou_share = clip_bbox, scale_x_y, iou_aware_factor if iou_aware else None

        def __call__(self, X: Tensor, ImgSize: Tensor) -> tuple[Tensor, Tensor]:
            cells, count = _cells(X), len(self.anchors) // 2
            ious = 0 if self.iou_share is None else count
            expect_shape(X, X.shape[0], ious + count * (5 + self.classes), *X.shape[2:])
            expect_shape(ImgSize, X.shape[0], 2)
            entries = torch.unflatten(X[:, ious:], 1, (count, -1)).permute(0, 1, 3, 4, 2)
            sure = entries[..., 4:5].sigmoid()
            if self.iou_share is not None:
                sure = sure ** (1 - self.iou_share) * X[:, :ious, :, :, None].sigmoid() ** self.iou_share
            image = ImgSize.flip(1).to(cells)[:, None, None, None]
            cell = image / (_extent(X)[1] if is_square else _extent(X))
            centres = (cells + entries[..., :2].sigmoid() * self.spread - (self.spread - 1) / 2) * cell
            anchors = cells.new_tensor(self.anchors).reshape(count, 1, 1, 2)
            halves = entries[..., 2:4].exp() * anchors * cell / (2 * self.ratio)
            low, high = centres - halves, centres + halves
            boxes = torch.cat([low.clamp(min=0), high.minimum(image - 1)] if self.clips else [low, high], 4)
            results = boxes.to(X.dtype), entries[..., 5:].sigmoid() * sure
            boxes, scores = (torch.where(sure < self.least, 0, each).flatten(1, 3) for each in results)
            return boxes, scores

    return YoloBox


# Fluid divides by the height of the grid along both axes.
paddle.op("yolo_box", outputs=("Boxes", "Scores"))(_yolo_box(is_square=True))
paddle.op("yolo_box", outputs=("Boxes", "Scores"), since=PADDLE_2)(pir.op("yolo_box")(_yolo_box(is_square=False)))


@paddle.op(outputs=("Output",))
def polygon_box_transform(Input: Tensor) -> Tensor:
    """EAST's offsets from each cell, of four pixels a side, as coordinates. Channels are x and y in turn."""
    cells = _cells(Input).permute(2, 0, 1).to(Input.dtype)
    expect(Input.shape[1] % 2 == 0, "an even number of channels", Input.shape[1], Input)
    return 4 * cells.repeat(Input.shape[1] // 2, 1, 1) - Input
