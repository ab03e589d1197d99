"""Metrics of classification, segmentation and detection."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.ragged import offsets_of, owners
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.boxes import iou_similarity
from graphmill.ops.paddle.dialect import paddle
from graphmill.ops.paddle.twins import PADDLE_2_5, twins
from graphmill.ops.schema import Tensors
from graphmill.ops.values import Ragged


@twins("accuracy", "accuracy", "Out Indices Label", "Accuracy Correct Total", scalars_since=PADDLE_2_5)
def accuracy(_scores: Tensor, indices: Tensor, label: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The share of rows whose label is among their indices."""
    correct = (indices == label.reshape(-1, 1)).any(1).sum(dtype=torch.int32)
    total = correct.new_full((), indices.shape[0])
    return correct / total.clamp(min=1), correct, total


@paddle.op(outputs=("OutMeanIou", "OutWrong", "OutCorrect"), keeps_rows=())
def mean_iou(
    Predictions: Tensor,
    Labels: Tensor,
    InWrongs: Tensors | None = None,
    InCorrects: Tensors | None = None,
    InMeanIou: Tensors | None = None,
    *,
    num_classes: Count,
) -> tuple[Tensor, Tensor, Tensor]:
    """Over the classes that occur. Earlier counts and means are added in."""
    guesses, truths = (valid_index(each.flatten(), num_classes, from_end=False) for each in (Predictions, Labels))
    zeros, is_right = guesses.new_zeros(num_classes, dtype=torch.int32), (guesses == truths).int()
    wrong = sum(InWrongs or (), zeros.scatter_add(0, guesses, 1 - is_right).scatter_add(0, truths, 1 - is_right))
    right = sum(InCorrects or (), zeros.scatter_add(0, guesses, is_right))
    mean = (right / (right + wrong).clamp(min=1)).sum(0, keepdim=True) / (right + wrong > 0).sum()
    return sum(InMeanIou or (), mean), wrong, right


def _judged(found: Tensor, truths: Tensor, is_counted: Tensor, threshold: float) -> Tensor:
    """Rows of (label, score, whether it is the first to find a truth) for one image, best first."""
    found = found[found[:, 1].argsort(descending=True, stable=True)]
    overlaps = iou_similarity(found[:, 2:].clamp(0, 1), truths[:, -4:])
    overlaps = torch.where(found[:, :1].long() == truths[:, 0].long(), overlaps, -math.inf)
    best, nearest = F.pad(overlaps, (0, 1), value=-math.inf).max(1)
    finds = F.one_hot(nearest, len(truths) + 1) * (best > threshold)[:, None]
    rows = torch.stack([found[:, 0], found[:, 1], (finds * (finds.cumsum(0) == 1)).sum(1).to(found)], 1)
    return rows[(best <= threshold) | F.pad(is_counted, (0, 1))[nearest]]


def _average_precision(rows: Tensor, truths: int, *, at_eleven_points: bool) -> Tensor:
    hits = rows[rows[:, 0].argsort(descending=True, stable=True), 1]
    precision, recall = hits.cumsum(0) / torch.ones_like(hits).cumsum(0), hits.cumsum(0) / truths
    if not at_eleven_points:
        return (precision * hits).sum() / max(truths, 1)
    points = torch.arange(11, dtype=torch.float64, device=rows.device)[:, None] / 10
    return F.pad(precision * (recall.double() >= points), (0, 1)).amax(1).mean()


@paddle.op(outputs=("MAP", "AccumPosCount", "AccumTruePos", "AccumFalsePos"), keeps_rows=())
def detection_map(
    DetectRes: Ragged,
    Label: Ragged,
    HasState: int = 0,
    PosCount: Tensor | None = None,
    TruePos: Tensor | Ragged | None = None,
    FalsePos: Tensor | None = None,
    *,
    class_num: Count,
    background_label: int = 0,
    overlap_threshold: float = 0.5,
    evaluate_difficult: bool = True,
    ap_type: Literal["integral", "11point"] = "integral",
) -> tuple[Tensor, Tensor, Ragged, Ragged]:
    """Mean average precision, with each class's count of truths and its rows of (score, hit) and of (score, miss).

    A truth is a label, perhaps whether it is difficult, and a box. As in Paddle, `background_label` leaves out the
    classes that have that many truths.
    """
    found, truths = DetectRes.values, Label.values
    expect(found.shape[1:] == (6,), "rows of label, score and box", list(found.shape), DetectRes)
    expect(truths.shape[1:] in ((5,), (6,)), "rows of 5 or 6 numbers", list(truths.shape), Label)
    expect(DetectRes.offsets[0].shape == Label.offsets[0].shape, "as many images in each", "others", Label)
    is_counted = (truths[:, 1].abs() < 1e-6) | (evaluate_difficult or truths.shape[1] == 5)
    counts = torch.bincount(valid_index(truths[is_counted, 0], class_num, from_end=False), minlength=class_num)
    parts, is_scored = [found.new_empty(0, 3)], counts > 0
    if HasState and PosCount is not None:
        expect(isinstance(TruePos, Ragged), "a sequence for each class", "no LoD", TruePos)
        assert isinstance(TruePos, Ragged)
        parts.append(torch.column_stack([owners(TruePos.offsets[0], len(TruePos.values)), TruePos.values]))
        counts, is_scored = counts + PosCount.reshape(class_num), torch.ones_like(is_scored)
    given = (found, DetectRes), (truths, Label), (is_counted, Label)
    for image in zip(*(rows.tensor_split(like.offsets[0][1:-1].tolist()) for rows, like in given), strict=True):
        parts.append(_judged(image[0], image[1], image[2], overlap_threshold))
    rows = torch.cat(parts)
    labels = valid_index(rows[:, 0], class_num, from_end=False)
    hits, offsets = rows[labels.argsort(stable=True), 1:], offsets_of(torch.bincount(labels, minlength=class_num))
    precisions = [
        _average_precision(hits[offsets[at] : offsets[at + 1]], int(counts[at]), at_eleven_points=ap_type == "11point")
        for at in (is_scored & (counts != background_label)).nonzero()[:, 0].tolist()
    ]
    mean = sum(precisions, found.new_zeros(1)) / max(len(precisions), 1)
    misses = torch.stack([hits[:, 0], 1 - hits[:, 1]], 1)
    return mean, counts.int()[:, None], Ragged(hits, (offsets,)), Ragged(misses, (offsets,))
