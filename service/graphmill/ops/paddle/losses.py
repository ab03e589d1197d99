"""Losses, which models that were saved from a training program may still hold."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import valid_axis, valid_index
from graphmill.ops.core import losses
from graphmill.ops.core.activations import softplus
from graphmill.ops.core.losses import Reduction
from graphmill.ops.paddle.twins import PADDLE_2_5, PADDLE_3, twins


def _entropy(logs: Tensor, label: Tensor, is_soft: bool, ignored: int, axis: int) -> Tensor:
    if is_soft:
        return -(label * logs).sum(axis, keepdim=True)
    label = label if label.ndim == logs.ndim else label.unsqueeze(axis)
    index = valid_index(torch.where(label == ignored, 0, label), logs.shape[axis], from_end=False)
    return torch.where(label == ignored, 0, -logs.gather(axis, index))


@twins("cross_entropy_with_softmax", "softmax_with_cross_entropy", "Logits Label", "Softmax Loss")
def softmax_cross_entropy(
    x: Tensor,
    label: Tensor,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    numeric_stable_mode: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[Tensor, Tensor]:
    axis = valid_axis(axis, x.ndim)
    logs = x.log_softmax(axis) if use_softmax else x.log().clamp(min=-1e20)
    return logs.exp() if use_softmax else x, _entropy(logs, label, soft_label, ignore_index, axis)


@twins("", "cross_entropy cross_entropy2", "X Label", "Y")
def cross_entropy(x: Tensor, label: Tensor, *, soft_label: bool = False, ignore_index: int = -100) -> Tensor:
    loss = softmax_cross_entropy(x, label, soft_label=soft_label, use_softmax=False, ignore_index=ignore_index)[1]
    return loss if label.ndim == x.ndim else loss.squeeze(-1)


def sigmoid_entropy(x: Tensor, label: Tensor | float) -> Tensor:
    return softplus(x) - x * label


def _sigmoid_entropy_op(pir_name: str, since: int, weighs_margin: bool) -> None:
    @twins(pir_name, "sigmoid_cross_entropy_with_logits", "X Label pos_weight", since=since)
    def sigmoid_cross_entropy(
        x: Tensor, label: Tensor, pos_weight: Tensor | None = None, *, normalize: bool = False, ignore_index: int = -100
    ) -> Tensor:
        """`pos_weight` scales log(1 + exp(-x)), or before Paddle 3 log(1 + exp(-|x|))."""
        weighed = softplus(-x if weighs_margin else -x.abs())
        loss = (
            (x if weighs_margin else x.relu()) - x * label + (weighed if pos_weight is None else weighed * pos_weight)
        )
        counts = label.long() != ignore_index
        loss = torch.where(counts, loss, 0)
        return loss / counts.sum().clamp(min=1) if normalize else loss


_sigmoid_entropy_op("", 0, weighs_margin=False)
_sigmoid_entropy_op("sigmoid_cross_entropy_with_logits", PADDLE_3, weighs_margin=True)


@twins("bce_loss", "bce_loss", "X Label")
def binary_cross_entropy(x: Tensor, label: Tensor) -> Tensor:
    return (label - 1) * (-x).log1p().clamp(min=-100) - label * x.log().clamp(min=-100)


@twins("log_loss", "log_loss", "Predicted Labels", "Loss")
def log_loss(x: Tensor, label: Tensor, *, epsilon: float) -> Tensor:
    return (label - 1) * (1 - x + epsilon).log() - label * (x + epsilon).log()


@twins("nll_loss", "nll_loss", "X Label Weight", scalars_since=PADDLE_2_5)
def nll_loss(
    x: Tensor, label: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100, reduction: Reduction = "mean"
) -> Tensor:
    return losses.nll_loss(x, label, weight, ignore_index=ignore_index, reduction=reduction)


@twins("kldiv_loss", "kldiv_loss", "X Target", "Loss", scalars_since=PADDLE_2_5)
def divergence(
    x: Tensor,
    target: Tensor,
    *,
    reduction: Literal["none", "sum", "mean", "batchmean"] = "mean",
    log_target: bool = False,
) -> Tensor:
    loss = target.exp() * (target - x) if log_target else torch.where(target > 0, target * (target.log() - x), 0)
    if reduction == "none":
        return loss
    if reduction == "batchmean":
        return loss.unsqueeze(-1).flatten(1).sum(1).mean()
    return loss.mean() if reduction == "mean" else loss.sum()


@twins("huber_loss", "huber_loss", "X Y", "Out Residual")
def huber_loss(x: Tensor, label: Tensor, *, delta: float) -> tuple[Tensor, Tensor]:
    gap = (label - x).abs()
    return torch.where(gap <= delta, gap.square() / 2, delta * (gap - delta / 2)), label - x


@twins("", "smooth_l1_loss", "X Y InsideWeight OutsideWeight")
def smooth_l1(x: Tensor, y: Tensor, inside: Tensor | None, outside: Tensor | None, *, sigma: float = 1.0) -> Tensor:
    gap = (x - y if inside is None else (x - y) * inside).abs()
    loss = torch.where(gap < sigma**-2, (gap * sigma).square() / 2, gap - sigma**-2 / 2)
    return (loss if outside is None else loss * outside).flatten(1).sum(1, keepdim=True)


@twins("hinge_loss", "hinge_loss", "Logits Labels", "Loss")
def hinge_loss(x: Tensor, label: Tensor) -> Tensor:
    return (1 - x * (2 * label - 1)).relu()


@twins("", "rank_loss", "Label Left Right")
def rank_loss(label: Tensor, left: Tensor, right: Tensor) -> Tensor:
    return sigmoid_entropy(left - right, label)


@twins("", "margin_rank_loss", "Label X1 X2")
def margin_rank_loss(label: Tensor, left: Tensor, right: Tensor, *, margin: float = 0.0) -> Tensor:
    return (margin - label * (left - right)).relu()


@twins("", "squared_l2_distance", "X Y")
def squared_distance(x: Tensor, y: Tensor) -> Tensor:
    return (x - y).square().flatten(1).sum(1, keepdim=True)


@twins("label_smooth", "label_smooth", "X PriorDist")
def label_smooth(label: Tensor, prior: Tensor | None = None, *, epsilon: float = 0.0) -> Tensor:
    return label * (1 - epsilon) + (epsilon / label.shape[-1] if prior is None else epsilon * prior.flatten())


@twins("", "bpr_loss", "X Label", "Y")
def pairwise_ranking_loss(x: Tensor, label: Tensor) -> Tensor:
    """The mean over the other classes of how far each outranks the label."""
    own = valid_index(label, x.shape[-1], from_end=False)
    return softplus(x - x.gather(-1, own)).scatter(-1, own, 0).sum(-1, keepdim=True) / (x.shape[-1] - 1)


@twins("", "center_loss", "X Label Centers CenterUpdateRate", "Loss SampleCenterDiff", idle="cluster_num need_update")
def center_loss(x: Tensor, label: Tensor, centres: Tensor, _rate: Tensor) -> tuple[Tensor, Tensor]:
    gaps = x - centres[valid_index(label.flatten(), centres.shape[0], from_end=False)]
    return gaps.square().sum(1, keepdim=True) / 2, gaps


@twins("", "teacher_student_sigmoid_loss", "X Label", "Y", idle="soft_max_up_bound soft_max_lower_bound")
def teacher_student_loss(x: Tensor, label: Tensor) -> Tensor:
    """A label is a click (0 or 1) plus the teacher's chance of one, or with no teacher the click minus 2."""
    click = torch.where(label < 0, label >= -1, label >= 1).to(x.dtype)
    return sigmoid_entropy(x, click) + torch.where(label < 0, 0, sigmoid_entropy(x, label - click))
