"""The losses of RetinaNet and YOLO."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.paddle.losses import sigmoid_entropy
from graphmill.ops.paddle.twins import twins

_LEAST_SIDE, _LEAST_SCORE, _MOST_SMOOTHING = 1e-6, 1e-5, 1 / 40


@twins("", "sigmoid_focal_loss", "X Label FgNum")
def focal_loss(x: Tensor, label: Tensor, count: Tensor, *, gamma: float = 2.0, alpha: float = 0.25) -> Tensor:
    """Classes count from 1, and a label of -1 is ignored. The loss is divided by the count of objects."""
    expect(x.ndim == 2, "scores of [rows, classes]", list(x.shape), x)
    label, chance = label.reshape(x.shape[0], 1), x.sigmoid()
    of_own = -alpha * (1 - chance) ** gamma * chance.clamp(min=torch.finfo(torch.float32).tiny).log()
    of_others = (1 - alpha) * chance**gamma * sigmoid_entropy(x, 0)
    loss = torch.where(label == torch.arange(x.shape[1], device=x.device) + 1, of_own, of_others)
    return torch.where(label == -1, 0, loss) / count.reshape(()).clamp(min=1)


def _overlap(gaps: Tensor | float, sizes: Tensor, others: Tensor) -> Tensor:
    """Intersection over union of boxes whose centres are `gaps` apart."""
    shared = ((sizes + others) / 2 - gaps).minimum(sizes.minimum(others)).clamp(min=0).prod(-1)
    return shared / (sizes.prod(-1) + others.prod(-1) - shared)


@twins("yolo_loss", "yolov3_loss", "X GTBox GTLabel GTScore", "Loss ObjectnessMask GTMatchMask")
def yolo_loss(
    x: Tensor,
    truths: Tensor,
    labels: Tensor,
    scores: Tensor | None = None,
    *,
    anchors: list[Count],
    anchor_mask: list[Margin],
    class_num: Count = 1,
    ignore_thresh: float = 0.7,
    downsample_ratio: Count = 32,
    use_label_smooth: bool = True,
    scale_x_y: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Each image's loss, each cell's target of objectness (-1 if ignored), and each truth's anchor in `anchor_mask`.

    A truth is a centre and a size, as shares of the image. Paddle takes the grid to be as wide as it is high.
    """
    fits = len(anchors) % 2 == 0 and 0 <= max(anchor_mask, default=-1) < len(anchors) // 2
    expect(fits, "anchors as pairs, and a mask that names some of them", anchor_mask)
    expect(x.ndim == 4 and truths.ndim == 3, "features with 4 axes and boxes with 3", list(x.shape), x)
    count, _, height, width = x.shape
    expect_shape(x, count, len(anchor_mask) * (5 + class_num), height, width)
    expect_shape(truths, count, truths.shape[1], 4)
    entries = torch.unflatten(x, 1, (len(anchor_mask), -1)).permute(0, 1, 3, 4, 2).flatten(1, 3)
    shapes = x.new_tensor(anchors).reshape(-1, 2) / (downsample_ratio * height)
    places, mask = torch.arange(entries.shape[1], device=x.device), torch.tensor(anchor_mask, device=x.device)
    cells = torch.stack([places % width, places // width % height], 1)
    centres = (cells + entries[..., :2].sigmoid() * scale_x_y - (scale_x_y - 1) / 2) / height
    sizes = entries[..., 2:4].exp() * shapes[mask[places // (height * width)]]
    is_real = (truths[..., 2:] >= _LEAST_SIDE).all(2)
    near = _overlap((centres[:, :, None] - truths[:, None, :, :2]).abs(), sizes[:, :, None], truths[:, None, :, 2:])
    is_ignored = ((near > ignore_thresh) & is_real[:, None]).any(2)

    best = _overlap(0.0, shapes, truths[:, :, None, 2:]).argmax(2)
    is_matched = is_real & (best[..., None] == mask).any(2)
    matches = torch.where(is_matched, (best[..., None] == mask).byte().argmax(2), -1)
    truths = torch.where(is_matched[..., None], truths, 0.5)
    column, row = (valid_index(truths[..., at] * size, size, from_end=False) for at, size in enumerate((width, height)))
    own_places = (matches.clamp(min=0) * height + row) * width + column
    own = entries.gather(1, own_places[..., None].expand(-1, -1, entries.shape[2]))
    weights = is_matched * (x.new_ones(()) if scores is None else scores.reshape(best.shape))
    of_place = sigmoid_entropy(own[..., :2], truths[..., :2] * height - torch.stack([column, row], 2))
    of_size = (own[..., 2:4] - (truths[..., 2:] / shapes[best]).log()).abs()
    smoothing = min(1 / class_num, _MOST_SMOOTHING) * use_label_smooth
    is_label = labels.reshape(*best.shape, 1) == torch.arange(class_num, device=x.device)
    of_class = sigmoid_entropy(own[..., 5:], torch.where(is_label, 1 - smoothing, smoothing)).sum(2)
    of_truths = ((of_place + of_size).sum(2) * (2 - truths[..., 2:].prod(2)) + of_class) * weights

    # Of the truths in one cell, the last sets its target.
    turns = (torch.arange(best.shape[1], device=x.device) + 1) * is_matched
    last = torch.zeros_like(is_ignored, dtype=torch.int64).scatter_reduce(1, own_places, turns, "amax")
    targets = torch.where(last > 0, F.pad(weights, (1, 0)).gather(1, last), torch.where(is_ignored, -1.0, 0.0))
    of_empty = sigmoid_entropy(entries[..., 4], 0) * (targets > -0.5)
    of_cells = torch.where(targets > _LEAST_SCORE, sigmoid_entropy(entries[..., 4], 1) * targets, of_empty)
    return of_truths.sum(1) + of_cells.sum(1), targets.reshape(count, len(anchor_mask), height, width), matches.int()
