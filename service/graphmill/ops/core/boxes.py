"""Arithmetic on boxes, which are a last axis of [x1, y1, x2, y2]."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.operands import Positive
from graphmill.ops.core.rows import broadcast, each_with_each, from_rank
from graphmill.ops.registry import Facts, core
from graphmill.ops.widening import on_floats

type BoxFormat = Literal["corners", "centre_size", "corner_size"]
type Deviations = tuple[Positive, Positive, Positive, Positive]


def _halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    expect(boxes.shape[-1:] == (4,), "a last axis of 4", list(boxes.shape), boxes)
    return boxes[..., :2], boxes[..., 2:]


def _with_anchors(slot: str) -> Facts:
    return {"keeps_rows": lambda given: from_rank(2, *broadcast(slot, "anchors")(given))(given)}


@core.op(keeps_rows=from_rank(2, "boxes"))
def box_convert(boxes: Tensor, *, source: BoxFormat = "corners", target: BoxFormat = "corners") -> Tensor:
    """The same boxes as two corners, as a centre and a size, or as the first corner and a size."""

    def convert(boxes: Tensor) -> Tensor:
        first, second = _halves(boxes)
        size = second - first if source == "corners" else second
        low = first - size / 2 if source == "centre_size" else first
        return torch.cat(
            [low + size / 2 if target == "centre_size" else low, low + size if target == "corners" else size], -1
        )

    return on_floats(convert, boxes)


@core.op(keeps_rows=each_with_each)
def box_iou(x: Tensor, y: Tensor) -> Tensor:
    """Intersection over union of each box of [..., m, 4] with each of [..., n, 4]. Two empty boxes give zero."""
    for each in (x, y):
        expect(each.ndim >= 2, "shape [..., boxes, 4]", list(each.shape), each)

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    def overlaps(x: Tensor, y: Tensor) -> Tensor:
        a, b = _halves(x[..., None, :]), _halves(y[..., None, :, :])
        shared = area(torch.maximum(a[0], b[0]), torch.minimum(a[1], b[1]))
        union = area(*a) + area(*b) - shared
        return shared / torch.where(union == 0, 1, union)

    return on_floats(overlaps, x, y)


@core.op(**_with_anchors("boxes"))
def box_encode(boxes: Tensor, anchors: Tensor, *, deviations: Deviations = (1, 1, 1, 1)) -> Tensor:
    """Each box's shift from its anchor in anchor sizes, and the logarithm of its relative size, over `deviations`."""

    def encode(*pair: Tensor) -> Tensor:
        (centre, size), (origin, unit) = (_halves(box_convert(each, target="centre_size")) for each in pair)
        return torch.cat([(centre - origin) / unit, (size / unit).log()], -1) / unit.new_tensor(deviations)

    return on_floats(encode, boxes, anchors)


@core.op(**_with_anchors("codes"))
def box_decode(codes: Tensor, anchors: Tensor, *, deviations: Deviations = (1, 1, 1, 1)) -> Tensor:
    """The boxes that `box_encode` gives these codes for."""

    def decode(codes: Tensor, anchors: Tensor) -> Tensor:
        origin, unit = _halves(box_convert(anchors, target="centre_size"))
        shift, growth = (
            each * codes.new_tensor(deviations[at : at + 2]) for at, each in zip((0, 2), _halves(codes), strict=True)
        )
        return box_convert(torch.cat([origin + shift * unit, growth.exp() * unit], -1), source="centre_size")

    return on_floats(decode, codes, anchors)
