"""Sorting, and the positions of the largest and smallest elements. A tie goes to the lower index."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.operands import Share, setting
from graphmill.ops.core.rows import OFF_AXIS
from graphmill.ops.registry import core
from graphmill.ops.widening import Kernel, as_ordered, common_dtype, from_ordered, on_floats


def positions_along(x: Tensor, axis: int) -> Tensor:
    """Each element's index on `axis`, in a shape that broadcasts to that of `x`."""
    return torch.arange(x.shape[axis], device=x.device).reshape(x.shape[axis], *[1] * (x.ndim - axis - 1))


def _position(kernel: Kernel, x: Tensor, axis: int, keep_dims: bool, last: bool) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    expect(x.shape[axis] > 0, f"at least one element on axis {axis}", "none", x)
    keys = x.byte() if x.dtype == torch.bool else as_ordered(x)
    return x.shape[axis] - 1 - kernel(keys.flip(axis), axis, keep_dims) if last else kernel(keys, axis, keep_dims)


@core.op(keeps_rows=OFF_AXIS)
def argmax(x: Tensor, *, axis: int = -1, keep_dims: bool = False, last: bool = False) -> Tensor:
    """The index of the largest element on `axis`: the first of equals, or with `last` the last."""
    return _position(torch.argmax, x, axis, keep_dims, last)


@core.op(keeps_rows=OFF_AXIS)
def argmin(x: Tensor, *, axis: int = -1, keep_dims: bool = False, last: bool = False) -> Tensor:
    """The index of the smallest element on `axis`: the first of equals, or with `last` the last."""
    return _position(torch.argmin, x, axis, keep_dims, last)


@core.op(keeps_rows=OFF_AXIS, outputs=("values", "indices"))
def top_k(x: Tensor, k: int, *, axis: int = -1, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest elements on `axis`, sorted, and their indices. NaN counts as the largest."""
    axis = valid_axis(axis, x.ndim)
    size, keys = x.shape[axis], as_ordered(x)
    expect(k >= 0, "a k that is not negative", k)
    expect(k <= size, f"a k no larger than axis {axis}", k)
    values, indices = keys.topk(k, axis, largest)
    if k > 0:
        # torch breaks ties as it likes, and a stable sort of the whole axis is slow. So choose again, by index:
        # first what beats the k-th value, then what equals it.
        kth = values.narrow(axis, k - 1, 1)
        above, below = _exceeds(keys, kth), _exceeds(kth, keys)
        beats, loses = (above, below) if largest else (below, above)
        positions = positions_along(x, axis)
        turn = torch.where(beats, positions - size, torch.where(loses, size, positions))
        indices = turn.topk(k, axis, largest=False).indices
        values, order = keys.gather(axis, indices).sort(dim=axis, descending=largest, stable=True)
        indices = indices.gather(axis, order)
    return from_ordered(values, x.dtype), indices


def _exceeds(x: Tensor, y: Tensor) -> Tensor:
    return ~((x <= y) | y.isnan())


@core.op(keeps_rows=OFF_AXIS, outputs=("values", "indices"))
def sort(x: Tensor, *, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """The elements in order along `axis`, and their indices. Equals keep their order, and NaN counts as the largest."""
    values, indices = as_ordered(x).sort(dim=valid_axis(axis, x.ndim), descending=descending, stable=True)
    return from_ordered(values, x.dtype), indices


@core.op(keeps_rows=OFF_AXIS)
def argsort(x: Tensor, *, axis: int = -1, descending: bool = False) -> Tensor:
    """The indices that `sort` gives."""
    return sort(x, axis=axis, descending=descending)[1]


@core.op(keeps_rows=lambda given: ("ordered", "values") if given["ordered"].ndim > 1 else ("values",))
def search_sorted(ordered: Tensor, values: Tensor, *, right: bool = False) -> Tensor:
    """Where each value would go along the rising last axis of `ordered`: before its equals, or with `right` after."""
    common_dtype(ordered, values)
    fits = ordered.ndim == 1 or (ordered.ndim > 1 and ordered.shape[:-1] == values.shape[:-1])
    expect(fits, "a vector, or the leading axes of the values", list(ordered.shape), ordered)
    return torch.searchsorted(as_ordered(ordered).contiguous(), as_ordered(values).contiguous(), right=right)


@core.op(keeps_rows=OFF_AXIS)
def quantile(x: Tensor, share: Tensor | Share = 0.5, *, axis: int = -1, keep_dims: bool = False) -> Tensor:
    """The value that this share of `axis` lies below, interpolated linearly. The default is the median."""
    axis = valid_axis(axis, x.ndim)

    def interpolated(x: Tensor) -> Tensor:
        if x.shape[axis] == 0:
            return x.mean(axis, True)
        last = torch.full((1,), x.shape[axis] - 1, dtype=torch.float64, device=x.device)
        at, values = last * setting(share, last, Share), sort(x, axis=axis)[0]
        low, high = (values.index_select(axis, each.long()) for each in (at.floor(), at.ceil()))
        between = torch.where(low == high, low, low + (high - low) * at.frac().to(x.dtype))
        return torch.where(x.isnan().any(axis, True), torch.nan, between)

    result = on_floats(interpolated, x)
    return result if keep_dims else result.squeeze(axis)
