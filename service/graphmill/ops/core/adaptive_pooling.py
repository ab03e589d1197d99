"""Pooling of [batch, channels, *spatial] to a given size, or to one value per channel."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.pooling import Power, spatial_axes
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.reductions import reduce_max
from graphmill.ops.core.rows import X
from graphmill.ops.core.shapes import Size
from graphmill.ops.registry import core
from graphmill.ops.widening import on_floats, on_order


@core.op(keeps_rows=X)
def global_average_pool(x: Tensor) -> Tensor:
    """The mean of each channel. The spatial axes stay, with size 1."""
    return x.mean(spatial_axes(x), keepdim=True)


@core.op(keeps_rows=X)
def global_max_pool(x: Tensor) -> Tensor:
    """The largest value of each channel. The spatial axes stay, with size 1."""
    return reduce_max(x, spatial_axes(x), keep_dims=True)


@core.op(keeps_rows=X)
def global_lp_pool(x: Tensor, *, p: Power = 2) -> Tensor:
    """The p-norm of each channel. The spatial axes stay, with size 1."""
    return at_least_float32(x).abs().pow(p).sum(spatial_axes(x), keepdim=True).pow(1 / p).to(x.dtype)


@core.op(keeps_rows=X)
def adaptive_average_pool(x: Tensor, sizes: list[Size]) -> Tensor:
    """Means of windows that give these spatial sizes. Window i of n spans i / n to (i + 1) / n, rounded outward."""

    def mean(taps: Tensor, inside: Tensor) -> Tensor:
        return torch.where(inside, taps, 0).sum(-1) / inside.sum(-1)

    return on_floats(lambda x: _pooled(x, sizes, mean), x)


@core.op(keeps_rows=X)
def adaptive_max_pool(x: Tensor, sizes: list[Size]) -> Tensor:
    """The largest value in each of the windows of `adaptive_average_pool`."""
    return on_order(lambda x: _pooled(x, sizes, lambda taps, _: taps.amax(-1)), x)


def _pooled(x: Tensor, sizes: list[int], pool: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """One axis at a time. A short window repeats its last tap."""
    axes = spatial_axes(x)
    expect(len(sizes) == len(axes), f"{len(axes)} sizes, one per spatial axis", sizes)
    if any(size == 0 for size in sizes):
        return x.new_zeros(*x.shape[:2], *sizes)
    for axis, new in zip(axes, sizes, strict=True):
        old, edges = x.shape[axis], torch.arange(new + 1, device=x.device)[:, None]
        expect(old > 0, "elements to pool", x.shape, x)
        if isinstance(new, int) and new == 1:  # the usual size needs no copy
            x = pool(x.movedim(axis, -1)[..., None, :], edges.new_ones(old, dtype=torch.bool)).movedim(-1, axis)
            continue
        starts, ends = edges[:-1] * old // new, (edges[1:] * old + new - 1) // new
        taps = starts + torch.arange((old + new - 1) // new + 1, device=x.device)
        x = pool(x.movedim(axis, -1)[..., torch.minimum(taps, ends - 1)], taps < ends).movedim(-1, axis)
    return x
