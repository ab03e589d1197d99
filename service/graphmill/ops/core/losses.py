"""Losses over scores of [batch, classes, ...]."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.operands import expect_shape, per_channel
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.registry import core, onnx

type Reduction = Literal["none", "sum", "mean"]


@core.op()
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


@core.op()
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
    wide = at_least_float32(scores)
    highest, best = wide.detach().max(1, keepdim=True)
    # The best class adds 1 to the sum of exponentials. Leaving that to log1p keeps a small loss from rounding to 0.
    shifted, is_best = wide - highest, best == per_channel(torch.arange(wide.shape[1], device=wide.device), wide)
    log_probabilities = shifted - torch.where(is_best, shifted.expm1(), shifted.exp()).sum(1, keepdim=True).log1p()
    loss = nll_loss(log_probabilities, labels, weights, ignore_index=ignore_index, reduction=reduction)
    return loss.to(scores.dtype), log_probabilities.to(scores.dtype)
