"""Sorting, searching and counting. Classic ops give indices as floats."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis
from graphmill.ops.core import ordering as core
from graphmill.ops.mxnet.conversions import at_least_1d, truncated
from graphmill.ops.mxnet.declaring import FIRST_OUTPUT, TWO_OUTPUTS, Positive, Size, op, variant
from graphmill.ops.widening import Kernel, cast


def _position(kernel: Kernel, data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index along `axis`, or among all the elements. A tie goes to the first."""
    if axis is None:
        return kernel(data.flatten()).reshape([1] * data.ndim if keepdims else [])
    return kernel(at_least_1d(data), axis=axis, keep_dims=keepdims and data.ndim > 0)


def _classic_position(kernel: Kernel, data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index along `axis`, or among all the elements, in the dtype of `data`. A tie goes to the first."""
    return cast(at_least_1d(_position(kernel, data, axis=axis, keepdims=keepdims)), data.dtype)


for _name, _kernel in {"argmax": core.argmax, "argmin": core.argmin}.items():
    op(_name)(variant(_classic_position, _kernel))
    op(f"_npi_{_name}")(variant(_position, _kernel))


@op("argmax_channel")
def argmax_channel(data: Tensor) -> Tensor:
    return _classic_position(core.argmax, data, axis=1)


def _sorted(data: Tensor, axis: int | None, is_ascend: bool) -> tuple[Tensor, Tensor]:
    data = data.flatten() if axis is None else data
    return data.sort(dim=valid_axis(axis or 0, data.ndim), descending=not is_ascend, stable=True)


@op("sort _npi_sort", outputs=FIRST_OUTPUT)
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    return _sorted(data, axis, is_ascend)[0]


@op("argsort _npi_argsort")
def argsort(
    data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: torch.dtype = torch.float32
) -> Tensor:
    """The indices that sort `data`. Equal elements keep their order."""
    return cast(_sorted(data, axis, is_ascend)[1], dtype)


@op(
    "topk _npx_topk",
    outputs=("output", *TWO_OUTPUTS),
    when={
        "output": {"ret_typ": ("indices", "mask")},
        "output0": {"ret_typ": ("value", "both")},
        "output1": {"ret_typ": ("both",)},
    },
)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["indices", "value", "mask", "both"] = "indices",
    is_ascend: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Tensor | tuple[Tensor, Tensor]:
    """The `k` largest elements, or all of them if `k` is below 1: their indices, their values, both, or a mask."""
    keys, along = data.flatten() if axis is None else data, axis or 0
    values, indices = (
        core.top_k(keys, k, axis=along, largest=not is_ascend) if k > 0 else _sorted(data, axis, is_ascend)
    )
    if ret_typ == "mask":
        return torch.zeros_like(keys).scatter(along, indices, torch.ones_like(values)).reshape(data.shape)
    if ret_typ == "value":
        return values
    return cast(indices, dtype) if ret_typ == "indices" else (values, cast(indices, dtype))


@op("_npx_nonzero _npi_nonzero")
def nonzero(x: Tensor) -> Tensor:
    """One row of coordinates for each element that is not zero."""
    return at_least_1d(x).nonzero()


@op(
    "_npi_unique",
    outputs=("output", "index", "inverse", "counts"),
    when={name: {f"return_{name}": (True,)} for name in ("index", "inverse", "counts")},
)
def unique(
    data: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
) -> tuple[Tensor, ...]:
    """The distinct elements or slices in order; then where each first is, which each one is, and their counts."""
    data = data.flatten() if axis is None else data
    along = None if data.ndim == 1 else valid_axis(axis or 0, data.ndim)
    values, inverse, counts = data.unique(return_inverse=True, return_counts=True, dim=along)
    positions = torch.arange(inverse.shape[0], device=data.device)
    first = torch.zeros_like(counts).scatter_reduce(0, inverse, positions, "amin", include_self=False)
    extras = ((first, return_index), (inverse, return_inverse), (counts, return_counts))
    return values, *(each for each, is_wanted in extras if is_wanted)


@op("_npi_bincount", when={"weights": {"has_weights": (True,)}})
def bincount(data: Tensor, weights: Tensor | None = None, *, minlength: Size = 0, has_weights: bool = False) -> Tensor:
    """How often each whole number occurs, or the sum of its weights."""
    expect(data.ndim == 1, "a vector", list(data.shape), data)
    index = truncated(data)
    index = expect_values(index, index >= 0, lambda: "numbers of 0 or more")
    counts = index.bincount(minlength=minlength)
    return cast(counts, data.dtype) if weights is None else weights.new_zeros(counts.shape).index_add(0, index, weights)


@op("_histogram _npi_histogram", outputs=TWO_OUTPUTS, when={"bins": {"bin_cnt": (None,)}})
def histogram(
    data: Tensor, bins: Tensor | None = None, *, bin_cnt: Positive | None = None, range: list[float] | None = None
) -> tuple[Tensor, Tensor]:
    """The count in each bin, and the edges: `bins`, or those of `bin_cnt` equal parts of `range`."""
    if bins is None:
        low, high = range if range and len(range) == 2 else (1, 0)
        expect(low <= high, "a range from low to high", range)
        low, high = (low - 0.5, high + 0.5) if low == high else (low, high)
        steps = torch.arange((bin_cnt or 0) + 1, dtype=torch.float64, device=data.device)
        bins = (high * steps + low * steps.flip(0)) / (bin_cnt or 0)
    expect(bins.ndim == 1 and bins.shape[0] > 1, "a vector of at least two edges", list(bins.shape), bins)
    edges, values = cast(bins, data.dtype), data.flatten()
    index = (torch.searchsorted(edges, values.contiguous(), right=True) - 1).clamp(0, edges.shape[0] - 2)
    is_inside = (values >= edges[0]) & (values <= edges[-1])
    return index.new_zeros(edges.shape[0] - 1).scatter_add(0, index, is_inside.long()), edges
