"""Ops that pick, count or group elements by their values. The sizes of most results depend on the data."""

from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis, valid_index
from graphmill.ops.core.casting import movable
from graphmill.ops.core.indexing import gather, scatter
from graphmill.ops.core.operands import expect_shape, without_gradients
from graphmill.ops.core.reductions import reduce_max, reduce_min
from graphmill.ops.core.rows import off_axis
from graphmill.ops.core.shapes import Size
from graphmill.ops.registry import core, onnx
from graphmill.ops.values import Strings, to_numpy


@core.op()
def segment_reduce(
    x: Tensor, segments: Tensor, count: Size, *, mode: Literal["sum", "mean", "max", "min"] = "sum"
) -> Tensor:
    """One row for each of `count` segments, from the rows of `x` that name it, in any order. None gives zeros."""
    expect(x.ndim > 0, "a tensor with rows", "a scalar", x)
    expect_shape(segments, x.shape[0])
    expect(mode != "mean" or x.is_floating_point(), "floating-point numbers for a mean", x.dtype, x)
    index = valid_index(segments, count, from_end=False)[(..., *[None] * (x.ndim - 1))]
    totals = x.new_zeros(count, *x.shape[1:])
    if mode == "sum":
        return scatter(totals, index.expand_as(x), x, reduction="add")
    members = index.new_zeros(count, *index.shape[1:]).scatter_add(0, index, torch.ones_like(index))
    if mode == "mean":
        return scatter(totals, index.expand_as(x), x, reduction="add") / members.clamp(min=1)
    # The largest of no values is the lowest of the dtype.
    start = (reduce_max if mode == "max" else reduce_min)(x.new_zeros(0)).expand_as(totals)
    return torch.where(members > 0, scatter(start, index.expand_as(x), x, reduction=mode), totals)


@core.op()
def bincount(indices: Tensor, count: Size) -> Tensor:
    """How often each number from 0 to `count - 1` occurs."""
    return segment_reduce(torch.ones_like(flat := indices.flatten(), dtype=torch.int64), flat, count)


@core.op(moves=("input",), keeps_rows=off_axis("input"))
@onnx.op("Compress", since=9, moves=("input",))
def compress(input: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    """The slices along `axis`, or else the elements, at which `condition` holds."""
    expect(condition.ndim == 1, "a condition with one axis", condition.shape, condition)
    return gather(input.flatten() if axis is None else input, condition.nonzero()[:, 0], axis=axis or 0)


@core.op()
def nonzero(x: Tensor | Strings) -> Tensor:
    """The coordinates of the elements other than zero, one column each."""
    if not isinstance(x, Tensor):
        return torch.as_tensor(x != b"").nonzero().T
    return movable(x).nonzero().T


@core.op(outputs=("values", "first", "inverse", "counts"))
def unique(
    x: Tensor | Strings, *, axis: int | None = None, sorted: bool = True
) -> tuple[Tensor | Strings, Tensor, Tensor, Tensor]:
    """The distinct elements or slices, where each first occurs, which one each input is, and their counts."""
    x, axis = (x.reshape(-1), 0) if axis is None else (x, valid_axis(axis, x.ndim))
    first, inverse, counts = _distinct(x, axis)
    if not sorted:
        order = first.argsort()
        first, inverse, counts = first[order], order.argsort()[inverse], counts[order]
    device = x.device if isinstance(x, Tensor) else None
    places, which, times = (torch.as_tensor(each.ravel(), device=device) for each in (first, inverse, counts))
    return x.index_select(axis, places) if isinstance(x, Tensor) else x.take(first, axis), places, which, times


@without_gradients
def _distinct(x: Tensor | Strings, axis: int) -> tuple[NDArray[np.intp], ...]:
    # NumPy has what torch lacks here: strings, first occurrences, and all NaNs as one value.
    values = to_numpy(x.double() if isinstance(x, Tensor) and x.is_floating_point() else x)
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    _, first, inverse, counts = np.unique(
        ranks, return_index=True, return_inverse=True, return_counts=True, axis=axis if x.ndim > 1 else None
    )
    return first, inverse, counts
