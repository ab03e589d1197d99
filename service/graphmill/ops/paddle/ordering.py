"""Sorting, searching and counting. A tie goes to the lower index."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core import ordering
from graphmill.ops.paddle.operands import axis_of
from graphmill.ops.paddle.twins import PADDLE_2, PADDLE_2_5, twins
from graphmill.ops.widening import Kernel, cast


def _position_op(pir_name: str, older: str, kernel: Kernel) -> None:
    @twins("", older, "X axis")
    @twins(pir_name, older, "X axis", since=PADDLE_2, scalars_since=PADDLE_2_5)
    def position(
        x: Tensor, axis: int = 0, *, keepdims: bool = False, flatten: bool = False, dtype: torch.dtype | None = None
    ) -> Tensor:
        if flatten or x.ndim == 0:
            return cast(kernel(x.flatten(), axis=0).reshape([1] * x.ndim * keepdims), dtype or torch.int64)
        return cast(kernel(x, axis=axis, keep_dims=keepdims), dtype or torch.int64)


_position_op("argmax", "arg_max", ordering.argmax)
_position_op("argmin", "arg_min", ordering.argmin)


def _extreme_op(name: str, kernel: Kernel) -> None:
    @twins(name)
    def extreme(x: Tensor, dim: int, *, keepdim: bool = False, flatten: bool = False) -> tuple[Tensor, Tensor]:
        x, dim = (x.flatten(), 0) if flatten or x.ndim == 0 else (x, dim)
        indices = kernel(x, axis=dim, keep_dims=True)
        values = x.gather(dim, indices)
        return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


_extreme_op("max_with_index", ordering.argmax)
_extreme_op("min_with_index", ordering.argmin)


@twins("topk", "top_k_v2 top_k", "X K|k", "Out Indices")
def top_k(x: Tensor, k: int = 1, *, axis: int = -1, largest: bool = True, sorted: bool = True) -> tuple[Tensor, Tensor]:
    """The result is always sorted."""
    return ordering.top_k(x, k, axis=axis, largest=largest) if x.ndim else (x, torch.zeros_like(x, dtype=torch.int64))


@twins("argsort", "argsort", "X", "Out Indices")
def argsort(x: Tensor, *, axis: int = -1, descending: bool = False, stable: bool = False) -> tuple[Tensor, ...]:
    return tuple(x.sort(dim=axis_of(x, axis), descending=descending, stable=True))


@twins("kthvalue", "kthvalue", "X", "Out Indices", scalars_since=PADDLE_2_5)
def kth_value(x: Tensor, *, k: int = 1, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    axis = axis_of(x, axis)
    expect(0 < k <= x.shape[axis], "a k from 1 to the size of the axis", k, x)
    return tuple(each.narrow(axis, k - 1, 1) if keepdim else each.select(axis, k - 1) for each in argsort(x, axis=axis))


@twins("mode", "mode", "X", "Out Indices", scalars_since=PADDLE_2_5)
def most_common(x: Tensor, *, axis: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    """The smallest of the most frequent values, and its last position."""
    values, order = argsort(x.movedim(axis := axis_of(x, axis), -1))
    values = values.contiguous()
    so_far = torch.arange(values.shape[-1], device=x.device) - torch.searchsorted(values, values)
    found = [each.gather(-1, so_far.argmax(-1, keepdim=True)) for each in (values, order)]
    return tuple(each.movedim(-1, axis) if keepdim else each.squeeze(-1) for each in found)


@twins("searchsorted", "searchsorted", "SortedSequence Values")
def search_sorted(sequence: Tensor, values: Tensor, *, out_int32: bool = False, right: bool = False) -> Tensor:
    return torch.searchsorted(sequence.contiguous(), values.contiguous(), out_int32=out_int32, right=right)


def _first_positions(inverse: Tensor, count: int) -> Tensor:
    places = torch.arange(inverse.numel(), device=inverse.device)
    return places.new_zeros(count).scatter_reduce(0, inverse, places, "amin", include_self=False)


@twins("unique", "unique", "X", "Out Indices Index Counts")
def unique(
    x: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: list[int] | None = None,
    dtype: torch.dtype = torch.int64,
    is_sorted: bool = False,
) -> tuple[Tensor, ...]:
    """The distinct values, their first positions, each element's number among them, and their counts.

    Unless `is_sorted`, they are in the order in which they first appear.
    """
    source, dim = (x, axis_of(x, axis[0])) if axis else (x.flatten(), None)
    values, inverse, counts = torch.unique(source, return_inverse=True, return_counts=True, dim=dim)
    firsts = _first_positions(inverse, counts.numel())
    if not is_sorted:
        firsts, order = firsts.sort()
        values, inverse, counts = values.index_select(dim or 0, order), order.argsort()[inverse], counts[order]
    return values, firsts.to(dtype), inverse.to(dtype), counts.to(dtype)


@twins("", "unique_with_counts", "X", "Out Index Count")
def unique_with_counts(x: Tensor, *, dtype: torch.dtype) -> tuple[Tensor, ...]:
    values, _, inverse, counts = unique(x, dtype=dtype)
    return values, inverse, counts


@twins("unique_consecutive", "unique_consecutive", "X", "Out Index Counts")
def unique_consecutive(
    x: Tensor,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: list[int] | None = None,
    dtype: torch.dtype = torch.int64,
) -> tuple[Tensor, ...]:
    source, dim = (x, axis_of(x, axis[0])) if axis else (x.flatten(), None)
    values, inverse, counts = torch.unique_consecutive(source, return_inverse=True, return_counts=True, dim=dim)
    return values, inverse.to(dtype), counts.to(dtype)


@twins("bincount", "bincount", "X Weights minlength")
def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    counts = torch.bincount(expect_values(x, x >= 0, lambda: "numbers of 0 or more"), weights, minlength)
    return counts.to(weights.dtype if weights is not None and weights.is_floating_point() else torch.int64)


@twins("histogram", "histogram", "X Weight")
def histogram(
    x: Tensor, weight: Tensor | None = None, *, bins: int = 100, min: float = 0, max: float = 0, density: bool = False
) -> Tensor:
    """Equal bounds mean those of the data."""
    expect(bins > 0 and min <= max, "at least one bin, and bounds in order", (bins, min, max))
    x = x.flatten()
    low, high = (x.min(), x.max()) if min == max else (x.new_full((), min), x.new_full((), max))
    low, high = torch.where(low == high, low - 1, low), torch.where(low == high, high + 1, high)
    inside = (x >= low) & (x <= high)
    places = torch.where(inside, (x - low) * bins / (high - low), 0).long().clamp(0, bins - 1)
    shares = inside.long() if weight is None else torch.where(inside, weight.flatten().float(), 0)
    counts = shares.new_zeros(bins).scatter_add(0, places, shares)
    return (counts / counts.sum() * bins / (high - low)).float() if density else counts
