"""Distances between vectors, and the losses for regression and for embeddings that are made of them."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.losses import Reduction, paired, reduced
from graphmill.ops.core.operands import NotNegative, Positive, expect_shape, setting
from graphmill.ops.core.reductions import reduce_norm
from graphmill.ops.core.rows import PAIR, each_with_each, from_rank, rank_of
from graphmill.ops.registry import Arguments, core
from graphmill.ops.widening import on_floats

_WITH_TARGETS = ("x", "targets")


def _compared_rows(given: Arguments) -> tuple[str, ...]:
    return () if given["axis"] in (0, -max(rank_of(given["x"]), rank_of(given["y"]))) else PAIR(given)


@core.op(keeps_rows=_compared_rows)
def cosine_similarity(x: Tensor, y: Tensor, epsilon: Tensor | NotNegative = 1e-8, *, axis: int = -1) -> Tensor:
    """The cosine of the angle between vectors along `axis`. A length counts as no less than `epsilon`."""

    def cosine(*pair: Tensor) -> Tensor:
        along, least = [valid_axis(axis, max(x.ndim, y.ndim))], setting(epsilon, pair[0], NotNegative)
        a, b = (
            each / reduce_norm(each, along, keep_dims=True).clamp(min=least) for each in torch.broadcast_tensors(*pair)
        )
        return torch.sum(a * b, along)

    return on_floats(cosine, x, y)


@core.op(keeps_rows=each_with_each)
def pairwise_distances(x: Tensor, y: Tensor, *, p: Positive = 2) -> Tensor:
    """The p-norm from each vector of [..., m, features] to each of [..., n, features], as [..., m, n]."""
    expect(x.ndim >= 2, "a matrix, or a batch of them", x.shape, x)
    expect(y.ndim >= 2 and y.shape[-1] == x.shape[-1], f"matrices with {x.shape[-1]} columns", y.shape, y)
    return on_floats(lambda x, y: reduce_norm(x[..., None, :] - y[..., None, :, :], [-1], p=p), x, y)


@core.op(keeps_rows=_WITH_TARGETS)
def mse_loss(x: Tensor, targets: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    """The squared error of each element."""
    wide, wanted = paired(x, targets)
    return reduced((wide - wanted).square(), reduction, x.dtype)


@core.op(keeps_rows=_WITH_TARGETS)
def l1_loss(x: Tensor, targets: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    """The absolute error of each element."""
    wide, wanted = paired(x, targets)
    return reduced((wide - wanted).abs(), reduction, x.dtype)


@core.op(keeps_rows=_WITH_TARGETS)
def huber_loss(x: Tensor, targets: Tensor, delta: Tensor | Positive = 1.0, *, reduction: Reduction = "mean") -> Tensor:
    """Half the squared error up to an error of `delta`, and a straight line from there on."""
    wide, wanted = paired(x, targets)
    error = (wide - wanted).abs()
    near = error.clamp(max=setting(delta, wide, Positive))
    return reduced(near * (error - near / 2), reduction, x.dtype)


@core.op(keeps_rows=_WITH_TARGETS)
def poisson_loss(x: Tensor, targets: Tensor, *, reduction: Reduction = "mean") -> Tensor:
    """`exp(x) - targets * x`: the part of a count's negative log-likelihood that depends on the log-rate `x`."""
    wide, wanted = paired(x, targets)
    return reduced(wide.exp() - wanted * wide, reduction, x.dtype)


@core.op(keeps_rows=(*_WITH_TARGETS, "variance"))
def gaussian_loss(
    x: Tensor, targets: Tensor, variance: Tensor, epsilon: Tensor | NotNegative = 1e-6, *, reduction: Reduction = "mean"
) -> Tensor:
    """The negative log-likelihood under a normal distribution with mean `x`, and a variance of at least `epsilon`."""
    wide, wanted, spread = paired(x, targets, variance)
    spread = spread.clamp(min=setting(epsilon, wide, NotNegative))
    return reduced(((math.tau * spread).log() + (wide - wanted).square() / spread) / 2, reduction, x.dtype)


@core.op(keeps_rows=("x", "y", "targets"))
def cosine_loss(
    x: Tensor, y: Tensor, targets: Tensor, margin: Tensor | float = 0.0, *, reduction: Reduction = "mean"
) -> Tensor:
    """For vectors in the last axis: `1 - cosine` where the target is above 0, and else `max(0, cosine - margin)`."""
    cosine = cosine_similarity(*paired(x, y))
    expect_shape(targets, *cosine.shape)
    return reduced(torch.where(targets > 0, 1 - cosine, (cosine - setting(margin, cosine)).relu()), reduction, x.dtype)


@core.op(keeps_rows=from_rank(2, "anchor", "positive", "negative"))
def triplet_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: Tensor | float = 1.0,
    *,
    p: Positive = 2,
    reduction: Reduction = "mean",
) -> Tensor:
    """How far the positive is from being nearer than the negative by `margin`, in the p-norm of the last axis."""
    wide, *others = paired(anchor, positive, negative)
    near, far = (reduce_norm(wide - each, [-1], p=p) for each in others)
    return reduced((near - far + setting(margin, wide)).relu(), reduction, anchor.dtype)
