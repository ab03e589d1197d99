"""Losses for classification. Scores are [batch, classes, ...], unless an op says otherwise."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core.activations import log_sigmoid
from graphmill.ops.core.operands import NotNegative, Share, expect_shape, per_channel, setting
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.registry import core, onnx

type Reduction = Literal["none", "sum", "mean"]

_LOWEST_LOG = -100.0


@core.op(keeps_rows=("input", "target"))
@onnx.op("NegativeLogLikelihoodLoss", since=12)
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """Minus the log-probability of each target, times its class's weight. The mean divides by the weights used."""
    expect(input.ndim >= 2, "batch and class axes", input.shape, input)
    expect_shape(target, input.shape[0], *input.shape[2:])
    expect_shape(weight, input.shape[1])
    counts = torch.ones_like(target, dtype=torch.bool) if ignore_index is None else target != ignore_index
    classes = valid_index(torch.where(counts, target, 0), input.shape[1], from_end=False)
    picked = at_least_float32(input.gather(1, classes.unsqueeze(1)).squeeze(1))
    weights = counts.to(picked.dtype) if weight is None else torch.where(counts, weight.to(picked.dtype)[classes], 0)
    losses = torch.where(counts, -picked * weights, 0)
    if reduction != "none":
        losses = losses.sum() / weights.sum() if reduction == "mean" else losses.sum()
    return losses.to(input.dtype)


@core.op(keeps_rows=("scores", "labels"), outputs=("loss", "log_probabilities"))
@onnx.op("SoftmaxCrossEntropyLoss", since=12)
def cross_entropy(
    scores: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reduction = "mean",
) -> tuple[Tensor, Tensor]:
    """The negative log-likelihood of the labels under a softmax of the scores. Also gives the log-probabilities."""
    expect(scores.ndim >= 2, "batch and class axes", scores.shape, scores)
    expect(scores.shape[1] > 0, "at least one class", scores.shape, scores)
    wide = at_least_float32(scores)
    highest, best = wide.detach().max(1, keepdim=True)
    # The best class adds 1 to the sum of exponentials. Leaving that to log1p keeps a small loss from rounding to 0.
    shifted, is_best = wide - highest, best == per_channel(torch.arange(wide.shape[1], device=wide.device), wide)
    log_probabilities = shifted - torch.where(is_best, shifted.expm1(), shifted.exp()).sum(1, keepdim=True).log1p()
    loss = nll_loss(log_probabilities, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return loss.to(scores.dtype), log_probabilities.to(scores.dtype)


def reduced(losses: Tensor, reduction: Reduction, dtype: torch.dtype) -> Tensor:
    return (losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()).to(dtype)


def paired(x: Tensor, *others: Tensor) -> list[Tensor]:
    """In float32 or wider. Nothing broadcasts, since [n] against [n, 1] would give a wrong loss and no error."""
    expect(x.is_floating_point(), "floating-point numbers", str(x.dtype).removeprefix("torch."), x)
    for each in others:
        expect_shape(each, *x.shape)
    wide = at_least_float32(x)
    return [wide, *(each.to(wide.dtype) for each in others)]


@core.op(keeps_rows=("scores", "targets"))
def soft_cross_entropy(
    scores: Tensor, targets: Tensor, smoothing: Tensor | Share = 0.0, *, reduction: Reduction = "mean"
) -> Tensor:
    """Cross-entropy against a probability for each class, of which a share `smoothing` is first spread evenly."""
    expect(scores.ndim >= 2, "batch and class axes", scores.shape, scores)
    wide, wanted = paired(scores, targets)
    smoothing = setting(smoothing, wide, Share)
    wanted = wanted * (1 - smoothing) + torch.ones_like(wanted) * smoothing / scores.shape[1]
    return reduced(-_weighted(wanted, wide.log_softmax(1)).sum(1), reduction, scores.dtype)


def _weighted(weights: Tensor, logarithms: Tensor) -> Tensor:
    """Their product, in which a weight of zero cancels an infinity."""
    return weights * torch.where((weights == 0) & logarithms.isinf(), 0, logarithms)


@core.op(keeps_rows=("x", "targets"))
def binary_cross_entropy(
    x: Tensor,
    targets: Tensor,
    positive_weight: Tensor | float = 1.0,
    *,
    from_logits: bool = True,
    reduction: Reduction = "mean",
) -> Tensor:
    """Cross-entropy of each logit against a target from 0 to 1. `positive_weight` may have one value per class.

    Without `from_logits`, `x` holds probabilities, and their logarithms count as no less than -100.
    """
    wide, wanted = paired(x, targets)
    if from_logits:
        yes, no = log_sigmoid(wide), log_sigmoid(-wide)
    else:
        wide = expect_values(wide, ~((wide < 0) | (wide > 1)), lambda: "a probability from 0 to 1")
        yes, no = _bounded_log(wide), _bounded_log(1 - wide)
    weight = positive_weight.to(wide.dtype).expand_as(wide) if isinstance(positive_weight, Tensor) else positive_weight
    return reduced(-_weighted(wanted * weight, yes) - _weighted(1 - wanted, no), reduction, x.dtype)


def _bounded_log(x: Tensor) -> Tensor:
    return torch.where(x == 0, _LOWEST_LOG, torch.where(x == 0, 1, x).log().clamp(min=_LOWEST_LOG))


@core.op(keeps_rows=("x", "targets"))
def focal_loss(
    x: Tensor,
    targets: Tensor,
    alpha: Tensor | Share = 0.25,
    gamma: Tensor | NotNegative = 2.0,
    *,
    reduction: Reduction = "mean",
) -> Tensor:
    """Binary cross-entropy of logits, times the error to the power `gamma`. `alpha` is the share of positives."""
    wide, wanted = paired(x, targets)
    alpha, gamma = setting(alpha, wide, Share), setting(gamma, wide, NotNegative)
    error = wanted * (-wide).sigmoid() + (1 - wanted) * wide.sigmoid()
    weights = (alpha * wanted + (1 - alpha) * (1 - wanted)) * error.clamp(min=torch.finfo(wide.dtype).tiny) ** gamma
    return reduced(weights * binary_cross_entropy(wide, wanted, reduction="none"), reduction, x.dtype)


@core.op(keeps_rows=("log_probabilities", "targets"))
def kl_divergence(log_probabilities: Tensor, targets: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    """The sum over the classes of `targets * (log(targets) - log_probabilities)`."""
    expect(log_probabilities.ndim >= 2, "batch and class axes", log_probabilities.shape, log_probabilities)
    wide, wanted = paired(log_probabilities, targets)
    terms = wanted * torch.where(wanted == 0, 1, wanted).log() - _weighted(wanted, wide)
    return reduced(terms.sum(1), reduction, log_probabilities.dtype)


@core.op(keeps_rows=("x", "targets"))
def hinge_loss(
    x: Tensor, targets: Tensor, margin: Tensor | float = 1.0, *, squared: bool = False, reduction: Reduction = "mean"
) -> Tensor:
    """`max(0, margin - x * targets)` for targets of 1 or -1. On a difference of scores it is a ranking loss."""
    wide, signs = paired(x, targets)
    losses = (setting(margin, wide) - wide * signs).relu()
    return reduced(losses.square() if squared else losses, reduction, x.dtype)
