"""Encoding, clipping and matching boxes. Where they are in whole pixels, a width is x2 - x1 + 1."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import Items, count_items, lengths_of, nested, offsets_of, owners, valid_offsets
from graphmill.ops.paddle.control_flow import levels_of, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.values import Ragged

_LEAST_MATCH = 1e-6


def image_offsets(boxes: Items, counts: Tensor | None = None) -> Tensor:
    """Where each image's boxes start: by `counts`, or else by their LoD. With neither, there is one image."""
    rows = rows_of(boxes)
    if counts is not None:
        return valid_offsets(offsets_of(counts.flatten()), count_items(rows)).to(rows.device)
    return boxes.offsets[0] if isinstance(boxes, Ragged) else torch.arange(2, device=rows.device) * count_items(rows)


def by_image(info: Tensor, *values: Ragged) -> list[tuple[Tensor, ...]]:
    """Each image's height, width and scale, and its rows of each value."""
    for each in values:
        expect_shape(info, each.offsets[0].shape[0] - 1, 3)
    parts = (each.values.split_with_sizes(lengths_of(each.offsets[0]).tolist()) for each in values)
    return list(zip(info, *parts, strict=True))


def join_images(images: Sequence[tuple[Tensor, ...]]) -> tuple[Ragged, ...]:
    """From the results of each image."""
    expect(len(images) > 0, "at least one image", "none")
    return tuple(
        Ragged(torch.cat(parts), (offsets_of(torch.tensor(list(map(len, parts)), device=parts[0].device)),))
        for parts in zip(*images, strict=True)
    )


def expect_boxes(x: Tensor, rank: int = 2) -> None:
    expect(x.ndim == rank and x.shape[-1] == 4, f"boxes as {rank} axes, the last of size 4", list(x.shape), x)


def _centres_and_sizes(boxes: Tensor, pixel: int) -> tuple[Tensor, Tensor]:
    sizes = boxes[..., 2:] - boxes[..., :2] + pixel
    return boxes[..., :2] + sizes / 2, sizes


def encoded(priors: Tensor, boxes: Tensor) -> Tensor:
    """For whole pixels."""
    (centres, sizes), (new_centres, new_sizes) = _centres_and_sizes(priors, 1), _centres_and_sizes(boxes, 1)
    return torch.cat([(new_centres - centres) / sizes, (new_sizes / sizes).log()], -1)


def decoded(priors: Tensor, deltas: Tensor, pixel: int, most_growth: float | None = None) -> Tensor:
    centres, sizes = _centres_and_sizes(priors, pixel)
    growth = deltas[..., 2:] if most_growth is None else deltas[..., 2:].clamp(max=most_growth)
    centres, halves = deltas[..., :2] * sizes + centres, growth.exp() * sizes / 2
    return torch.cat([centres - halves, centres + halves - pixel], -1)


def clipped(boxes: Tensor, limits: Tensor) -> Tensor:
    """`limits` ends with an axis of (y, x)."""
    return boxes.minimum(torch.cat([limits.flip(-1)] * 2, -1)).clamp(min=0)


def original_size(info: Tensor) -> Tensor:
    """From rows of (height, width, scale)."""
    expect(info.ndim == 2 and info.shape[1] == 3, "rows of height, width and scale", list(info.shape), info)
    return (info[:, :2] / info[:, 2:] + 0.5).floor()


@pir.op()
@paddle.op(outputs=("OutputBox",), keeps_rows=())
def box_coder(
    PriorBox: Tensor | Ragged,
    PriorBoxVar: Tensor | None,
    TargetBox: Tensor | Ragged,
    *,
    code_type: Literal["encode_center_size", "decode_center_size"] = "encode_center_size",
    box_normalized: bool = True,
    axis: Literal[0, 1] = 0,
    variance: tuple[float, ...] = (),
) -> Items:
    """Encodes each target against each prior, or decodes deltas whose other axis than `axis` goes with the priors."""
    priors, targets, pixel = rows_of(PriorBox), rows_of(TargetBox), int(not box_normalized)
    expect_boxes(priors)
    expect_shape(PriorBoxVar, *priors.shape)
    expect(len(variance) in (0, 4), "four variances", len(variance))
    spread = priors.new_tensor([variance or (1.0,) * 4]) if PriorBoxVar is None else PriorBoxVar
    if code_type == "encode_center_size":
        expect_boxes(targets)
        (centres, sizes), low, high = _centres_and_sizes(priors, pixel), targets[:, None, :2], targets[:, None, 2:]
        codes = torch.cat([((low + high) / 2 - centres) / sizes, ((high - low + pixel) / sizes).abs().log()], 2)
        return nested(codes / spread, levels_of(TargetBox))
    expect_boxes(targets, 3)
    expect(targets.shape[1 - axis] == priors.shape[0], f"{priors.shape[0]} boxes", list(targets.shape), TargetBox)
    boxes = decoded(priors.unsqueeze(axis), targets * spread.unsqueeze(axis), pixel)
    return nested(boxes, levels_of(PriorBox if axis else TargetBox))


@paddle.op(outputs=("DecodeBox", "OutputAssignBox"))
def box_decoder_and_assign(
    PriorBox: Tensor, PriorBoxVar: Tensor, TargetBox: Tensor, BoxScore: Tensor, *, box_clip: float = 4.135
) -> tuple[Tensor, Tensor]:
    """Each class's box, and that of the best class but the background."""
    expect_boxes(PriorBox)
    count, classes = PriorBox.shape[0], BoxScore.shape[-1]
    expect_shape(BoxScore, count, classes)
    expect_shape(TargetBox, count, 4 * classes)
    boxes = decoded(PriorBox[:, None], TargetBox.reshape(count, classes, 4) * PriorBoxVar.flatten()[:4], 1, box_clip)
    best = F.pad(BoxScore[:, 1:], (1, 0), value=-1).argmax(1)
    offered = torch.cat([PriorBox[:, None], boxes[:, 1:]], 1)
    return boxes.flatten(1), offered.gather(1, best[:, None, None].expand(-1, 1, 4))[:, 0]


@paddle.op(outputs=("Output",), keeps_rows=())
def box_clip(Input: Tensor | Ragged, ImInfo: Tensor) -> Items:
    """To each image's size before it was scaled. A plain tensor has a row for each image, or is of one image."""
    rows, limits = rows_of(Input), original_size(ImInfo) - 1
    if isinstance(Input, Ragged):
        limits = limits[valid_index(owners(Input.offsets[0], rows.shape[0]), limits.shape[0])]
    expect(limits.shape[0] in (1, rows.shape[0]), "boxes for each image", list(rows.shape), Input)
    boxes = torch.unflatten(rows.flatten(1), 1, (-1, 4))
    return nested(clipped(boxes, limits[:, None].to(rows.dtype)).reshape(rows.shape), levels_of(Input))


@paddle.op(outputs=("Out",), keeps_rows=("X",))
def iou_similarity(X: Tensor, Y: Tensor, *, box_normalized: bool = True) -> Tensor:
    expect_boxes(X)
    expect_boxes(Y)
    first, pixel = X[:, None], int(not box_normalized)
    shared = (first[..., 2:].minimum(Y[:, 2:]) - first[..., :2].maximum(Y[:, :2]) + pixel).clamp(min=0).prod(2)
    areas = [_centres_and_sizes(each, pixel)[1].prod(-1) for each in (first, Y)]
    return shared / (areas[0] + areas[1] - shared + 1e-10)


@pir.op()
@paddle.op(outputs=("ColToRowMatchIndices", "ColToRowMatchDist"))
def bipartite_match(
    DistMat: Tensor | Ragged,
    *,
    match_type: Literal["bipartite", "per_prediction"] = "bipartite",
    dist_threshold: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """Each image's best pairs in turn. With "per_prediction", a column left over takes its best row if close enough."""
    rows = rows_of(DistMat)
    expect(rows.ndim == 2, "a matrix", list(rows.shape), DistMat)
    images = rows.detach().split_with_sizes(lengths_of(image_offsets(DistMat)).tolist())
    matches = torch.full((len(images), rows.shape[1]), -1, dtype=torch.int32, device=rows.device)
    closeness = rows.new_zeros(matches.shape)
    for image, scores in enumerate(images):
        left = scores.T.nan_to_num(0).contiguous()
        while left.numel() and left.max() >= _LEAST_MATCH:
            column, row = divmod(int(left.argmax()), left.shape[1])
            matches[image, column], closeness[image, column] = row, scores[row, column]
            left[column], left[:, row] = 0, 0
        if match_type == "per_prediction" and scores.shape[0]:
            best, best_rows = scores.max(0)
            added = (matches[image] < 0) & (best >= max(dist_threshold, _LEAST_MATCH))
            matches[image, added], closeness[image, added] = best_rows[added].int(), best[added]
    return matches, closeness


@paddle.op(outputs=("Out", "OutWeight"), keeps_rows=())
def target_assign(
    X: Ragged, MatchIndices: Tensor, NegIndices: Ragged | None = None, *, mismatch_value: int = 0
) -> tuple[Tensor, Tensor]:
    """For each image and column, the row of `X` that it matched, with a weight of 1 there and at the negatives."""
    rows, offsets, width = X.values, X.offsets[0], MatchIndices.shape[-1]
    expect(rows.ndim == 3 and rows.shape[1] > 0, "targets with three axes", list(rows.shape), X)
    expect_shape(MatchIndices, offsets.shape[0] - 1, width)
    weighed = matched = MatchIndices >= 0
    if NegIndices is not None:
        count = NegIndices.values.shape[0]
        images = valid_index(owners(NegIndices.offsets[0], count), matched.shape[0])
        columns = valid_index(NegIndices.values.reshape(count), width, from_end=False)
        negative = torch.zeros_like(matched).index_put((images, columns), matched.new_ones(()))
        matched, weighed = matched & ~negative, matched | negative
    places = valid_index(torch.where(matched, offsets[:-1, None] + MatchIndices + 1, 0), rows.shape[0] + 1)
    spare = F.pad(rows, (0, 0, 0, 0, 1, 0), value=mismatch_value)
    return spare[places, torch.arange(width, device=rows.device) % rows.shape[1]], weighed[..., None].float()
