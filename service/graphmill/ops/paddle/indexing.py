"""Ops that read or write the elements which a tensor of indices names."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis, valid_index
from graphmill.ops.core import indexing
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.paddle.twins import PADDLE_2_5, twins
from graphmill.ops.schema import Tensors
from graphmill.ops.widening import cast

type Combination = Literal["assign", "add", "mul", "multiply", "mean", "amax", "amin"]


def _as_vector(index: Tensor) -> Tensor:
    return index.squeeze(1) if index.ndim == 2 and index.shape[1] == 1 else index


@twins("gather", "gather", "X Index Axis|axis", idle="overwrite", moves=("x",))
def gather(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    return indexing.gather(x, _as_vector(index), axis=axis)


@twins("index_select", "index_select", "X Index", renamed="axis=dim", moves=("x",))
def index_select(x: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    return indexing.gather(x, index.flatten(), axis=axis)


@twins("gather_nd", "gather_nd", "X Index", scalars_since=PADDLE_2_5, moves=("x",))
def gather_nd(x: Tensor, index: Tensor) -> Tensor:
    return indexing.gather_nd(x, index)


@twins("take_along_axis", "take_along_axis", "Input Index", "Result", renamed="axis=Axis", moves=("x",))
@twins("index_sample", "index_sample", "X Index", moves=("x",))
def take_along_axis(x: Tensor, index: Tensor, *, axis: int = 1) -> Tensor:
    return indexing.gather_elements(x, index, axis=axis)


@twins(
    "put_along_axis",
    "put_along_axis",
    "Input Index Value",
    "Result",
    renamed="axis=Axis reduce=Reduce include_self=Include_self",
)
def put_along_axis(
    x: Tensor, index: Tensor, values: Tensor, *, axis: int, reduce: Combination = "assign", include_self: bool = True
) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    index = valid_index(index, x.shape[axis])
    if reduce == "assign":
        return x.scatter(axis, index, values)
    name = {"add": "sum", "mul": "prod", "multiply": "prod"}.get(reduce, reduce)
    return x.scatter_reduce(axis, index, values, name, include_self=include_self)


@twins("scatter", "scatter", "X Ids Updates")
def scatter(x: Tensor, index: Tensor, updates: Tensor, *, overwrite: bool = True) -> Tensor:
    """Replaces rows by their last update, or without `overwrite` by the sum of their updates."""
    updates = updates if index.ndim else updates.reshape(1, *x.shape[1:])
    index = valid_index(index.flatten(), x.shape[0])
    if index.numel() == 0:
        return x
    if not overwrite:
        return x.index_fill(0, index, 0).index_add(0, index, updates[: index.shape[0]])
    expect(updates.shape[0] >= index.shape[0], "an update for each index", updates.shape, updates)
    turns = torch.arange(index.shape[0], device=x.device)
    last = turns.new_full((x.shape[0],), -1).scatter_reduce(0, index, turns, "amax")
    return torch.where((last >= 0).reshape(-1, *[1] * (x.ndim - 1)), updates.index_select(0, last.clamp(min=0)), x)


@twins("scatter_nd_add", "scatter_nd_add", "X Index Updates")
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    updates = updates.reshape((*index.shape[:-1], *x.shape[index.shape[-1] :]))
    return indexing.scatter_nd(x, index, updates, reduction="add")


@twins("index_add", "index_add", "X Index AddValue")
def index_add(x: Tensor, index: Tensor, add_value: Tensor, *, axis: int = 0) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    return x.index_add(axis, valid_index(index, x.shape[axis]), add_value)


@twins("index_put", "index_put", "x indices value", "out")
def index_put(x: Tensor, indices: Tensors, value: Tensor, *, accumulate: bool = False) -> Tensor:
    """`x[indices] = value`, on a copy. An index is integers or a mask."""
    value, first = cast(value, x.dtype), indices[0]
    if len(indices) == 1 and first.dtype == torch.bool and value.numel() == 1:
        expect(first.shape == x.shape[: first.ndim], "a mask of the leading axes", first.shape, first)
        mask, value = first.reshape((*first.shape, *[1] * (x.ndim - first.ndim))), value.reshape(())
        return torch.where(mask, x + value if accumulate else value, x)
    places = [part for each in indices for part in (each.nonzero().unbind(1) if each.dtype == torch.bool else [each])]
    expect(len(places) <= x.ndim, f"at most {x.ndim} indices", len(places))
    return x.index_put([valid_index(*pair) for pair in zip(places, x.shape, strict=False)], value, accumulate)


@twins("masked_select", "masked_select", "X Mask", "Y")
def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    return x.masked_select(mask)


@twins("nonzero", "where_index", "Condition")
def nonzero(condition: Tensor) -> Tensor:
    return condition.nonzero()


@twins(
    "repeat_interleave repeat_interleave_with_tensor_index",
    "repeat_interleave",
    "X RepeatsTensor|Repeats",
    renamed="axis=dim",
)
def repeat_interleave(x: Tensor, repeats: Tensor | Margin, *, axis: int = 0, output_size: int = -1) -> Tensor:
    axis = valid_axis(axis, x.ndim)
    if isinstance(repeats, Tensor):
        return x.repeat_interleave(expect_values(repeats, repeats >= 0, lambda: "repeats of 0 or more").long(), axis)
    return x.unsqueeze(axis + 1).expand(*x.shape[: axis + 1], repeats, *x.shape[axis + 1 :]).flatten(axis, axis + 1)


@twins("multiplex", "multiplex", "X Ids")
def multiplex(inputs: Tensors, index: Tensor) -> Tensor:
    """Each row comes from the input that its index names."""
    rows = torch.arange(index.shape[0], device=index.device)
    expect(index.shape[0] <= inputs[0].shape[0], "at most one index per row", index.shape, index)
    return torch.stack(inputs)[valid_index(index.flatten(), len(inputs), from_end=False), rows]


@twins("shard_index", "shard_index")
def shard_index(x: Tensor, *, index_num: Count, nshards: Count, shard_id: int, ignore_value: int = -1) -> Tensor:
    size, index = (index_num + nshards - 1) // nshards, valid_index(x, index_num, from_end=False)
    return torch.where(index // size == shard_id, index % size, ignore_value).to(x.dtype)


@twins("segment_pool", "segment_pool", "X SegmentIds")
def segment_pool(x: Tensor, ids: Tensor, *, pooltype: Literal["SUM", "MEAN", "MAX", "MIN"] = "SUM") -> Tensor:
    """The ids rise, and one that is left out gives zeros."""
    count = int(ids.flatten()[-1]) + 1 if ids.numel() else 0
    index = valid_index(ids, count, from_end=False).reshape(-1, *[1] * (x.ndim - 1)).expand_as(x)
    name = {"SUM": "sum", "MEAN": "mean", "MAX": "amax", "MIN": "amin"}[pooltype]
    return x.new_zeros(count, *x.shape[1:]).scatter_reduce(0, index, x, name, include_self=False)


@twins("tril", "", moves=("x",))
def tril(x: Tensor, *, diagonal: int = 0) -> Tensor:
    return x.tril(diagonal)


@twins("triu", "tril_triu", moves=("x",))
def triangle(x: Tensor, *, diagonal: int = 0, lower: bool = False) -> Tensor:
    return x.tril(diagonal) if lower else x.triu(diagonal)


@twins("diag", "diag_v2")
@twins("", "diag", "Diagonal")
def diag(x: Tensor, *, offset: int = 0, padding_value: float = 0.0) -> Tensor:
    """A matrix's diagonal, or a matrix with a vector on its diagonal."""
    if x.ndim == 2:
        return x.diagonal(offset)
    on_diagonal = torch.ones_like(x.flatten(), dtype=torch.bool).diag_embed(offset)
    return torch.where(on_diagonal, x.flatten().diag_embed(offset), x.new_full((), padding_value))


@twins("diag_embed", "diag_embed", "Input")
def diag_embed(x: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return x.diag_embed(offset, dim1, dim2)


@twins("diagonal", "diagonal", "Input")
def diagonal(x: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2)


@twins("fill_diagonal_tensor", "fill_diagonal_tensor", "X Y")
def fill_diagonal_tensor(x: Tensor, y: Tensor, *, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return x.diagonal_scatter(y.reshape(x.diagonal(offset, dim1, dim2).shape), offset, dim1, dim2)
