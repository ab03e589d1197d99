"""The positions of the largest and smallest elements. A tie goes to the lower index."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.rows import OFF_AXIS
from graphmill.ops.registry import core
from graphmill.ops.widening import Kernel, as_ordered, from_ordered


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
