"""Ops that read or write the elements which a tensor of indices names."""

import math
from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis, valid_index
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.rows import OFF_AXIS, off_axis
from graphmill.ops.core.shapes import at_least
from graphmill.ops.registry import Arguments, core, onnx

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]
_TORCH_REDUCTIONS = {"mul": "prod", "max": "amax", "min": "amin"}


@core.op(moves=("x",), keeps_rows=lambda given: OFF_AXIS(given) or ("indices",))
@onnx.op("Gather", moves=("x",))
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """The slices along `axis` that `indices` names. Its axes take the place of that one."""
    axis = valid_axis(axis, x.ndim)
    index = valid_index(indices, x.shape[axis])
    if axis == 0 and x.ndim == 2:
        return F.embedding(index, x)
    return x.index_select(axis, index.flatten()).reshape((*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))


@core.op(moves=("x",), keeps_rows=lambda given: off_axis("x", "indices")(given) or ("indices",))
@onnx.op("GatherElements", since=11, moves=("x",))
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """One element per index: the index gives its place along `axis`, and the index's own place gives the rest."""
    axis = valid_axis(axis, x.ndim)
    return bitcast(movable(x).gather(axis, _element_index(x, indices, axis)), dtype=x.dtype)


def _gathered_rows(given: Arguments) -> tuple[str, ...]:
    return ("x", "indices") if given["batch_dims"] else ("indices",) if given["indices"].ndim > 1 else ()


@core.op(moves=("x",), keeps_rows=_gathered_rows)
@onnx.op("GatherND", since=11, moves=("x",))
def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: Annotated[int, msgspec.Meta(ge=0)] = 0) -> Tensor:
    """One slice per row of `indices`, whose last axis holds coordinates in the axes after `batch_dims`."""
    expect(batch_dims < min(x.ndim, indices.ndim), f"more than {batch_dims} axes in both inputs", "fewer")
    batch = x.shape[:batch_dims]
    expect(indices.shape[:batch_dims] == batch, "indices with the data's batch axes", indices.shape, indices)
    rows, index = _as_rows(x, indices, batch_dims)
    return F.embedding(index, rows).reshape((*index.shape, *x.shape[batch_dims + indices.shape[-1] :]))


@core.op(moves=("x", "updates"), moves_if={"reduction": "none"}, keeps_rows=off_axis("x", "indices", "updates"))
@onnx.op("ScatterElements", since=11, moves=("x", "updates"), moves_if={"reduction": "none"})
@onnx.op("Scatter", since=9, moves=("x", "updates"), moves_if={"reduction": "none"})
def scatter(x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: Reduction = "none") -> Tensor:
    """A copy of `x` with each update written to, or combined with, the element that gathering would read."""
    axis = valid_axis(axis, x.ndim)
    expect(updates.shape == indices.shape, "updates with the shape of the indices", updates.shape, updates)
    return _write(x, axis, _element_index(x, indices, axis), updates, reduction)


@core.op(moves=("x", "updates"), moves_if={"reduction": "none"})
@onnx.op("ScatterND", since=11, moves=("x", "updates"), moves_if={"reduction": "none"})
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: Reduction = "none") -> Tensor:
    """A copy of `x` with slices written or combined at the coordinates in the last axis of `indices`."""
    expect(indices.ndim > 0, "indices with at least one axis", "a scalar", indices)
    rows, index = _as_rows(x, indices, 0)
    fits = updates.shape == (*index.shape, *x.shape[indices.shape[-1] :])
    expect(fits, "one slice of the data for each row of the indices", updates.shape, updates)
    updates = updates.reshape(index.numel(), rows.shape[1])
    return _write(rows, 0, index.reshape(index.numel(), 1).expand(updates.shape), updates, reduction).reshape(x.shape)


@core.op(moves=("past_cache", "update"), keeps_rows=("past_cache", "update", "write_indices"))
@onnx.op("TensorScatter", since=24, moves=("past_cache", "update"))
def update_cache(
    past_cache: Tensor,
    update: Tensor,
    write_indices: Tensor | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    """Write `update` into a cache along `axis`, from each sample's own position."""
    rank, axis = past_cache.ndim, valid_axis(axis, past_cache.ndim)
    expect(axis > 0, "an axis other than the batch", axis)
    fits = update.ndim == rank and all(
        ours <= theirs if at == axis else ours == theirs
        for at, (ours, theirs) in enumerate(zip(update.shape, past_cache.shape, strict=True))
    )
    expect(fits, f"an update with the cache's shape, or shorter on axis {axis}", update.shape, update)
    index = along(torch.arange(update.shape[axis], device=update.device), axis, rank)
    if write_indices is not None:
        expect(write_indices.shape == update.shape[:1], "one index per sample", write_indices.shape, write_indices)
        index = index + along(write_indices, 0, rank)
    capacity = past_cache.shape[axis]
    index = index % at_least(capacity, 1) if mode == "circular" else valid_index(index, capacity, from_end=False)
    return scatter(past_cache, index.expand(update.shape), update, axis=axis)


@core.op(moves=("x", "updates"), moves_if={"reduction": "none"}, keeps_rows=off_axis("x", "updates"))
def scatter_slices(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: Reduction = "none"
) -> Tensor:
    """A copy of `x` with each update written to, or combined with, the slice that `gather` would read."""
    axis = valid_axis(axis, x.ndim)
    expect(indices.ndim == 1, "a vector of indices", indices.shape, indices)
    expect_shape(updates, *x.shape[:axis], indices.shape[0], *x.shape[axis + 1 :])
    return scatter(x, along(indices, axis, x.ndim).expand(updates.shape), updates, axis=axis, reduction=reduction)


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector shaped to broadcast along one axis."""
    return vector.reshape([vector.shape[0] if at == axis else 1 for at in range(rank)])


def _element_index(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    expect(indices.ndim == x.ndim, f"indices of rank {x.ndim}", indices.shape, indices)
    fits = all(indices.shape[other] <= x.shape[other] for other in range(x.ndim) if other != axis)
    expect(fits, f"indices no larger than the data, but for axis {axis}", indices.shape, indices)
    return valid_index(indices, x.shape[axis])


def _as_rows(x: Tensor, indices: Tensor, batch_dims: int) -> tuple[Tensor, Tensor]:
    """`x` as a matrix with one row per slice that coordinates can name, and the coordinates as row numbers."""
    end = batch_dims + indices.shape[-1]
    expect(end <= x.ndim, f"at most {x.ndim - batch_dims} coordinates per index", indices.shape[-1], indices)
    batch, places = x.shape[:batch_dims], indices.shape[:-1]
    index = torch.arange(math.prod(batch), device=indices.device)
    index = index.reshape((*batch, *[1] * (len(places) - batch_dims))).expand(places)
    for at, size in enumerate(x.shape[batch_dims:end]):
        index = index * size + valid_index(indices[..., at], size)
    return x.reshape(math.prod(x.shape[:end]), math.prod(x.shape[end:])), index


def _write(x: Tensor, axis: int, index: Tensor, updates: Tensor, reduction: Reduction) -> Tensor:
    expect(updates.dtype == x.dtype, f"{x.dtype} like the data", updates.dtype, updates)
    if reduction == "none":
        return bitcast(movable(x).scatter(axis, index, movable(updates)), dtype=x.dtype)
    if x.dtype in (torch.uint16, torch.uint32, torch.uint64):
        # Flipping the top bit gives int64 the order of uint64. Sums and products wrap alike without that.
        top = 0 if reduction in ("add", "mul") else torch.iinfo(torch.int64).min
        return (_write(x.long() ^ top, axis, index, updates.long() ^ top, reduction) ^ top).to(x.dtype)
    if reduction == "add":
        return x.scatter_add(axis, index, updates)
    if reduction == "mean":
        return _mean(x, axis, index, updates)
    return x.scatter_reduce(axis, index, updates, _TORCH_REDUCTIONS[reduction])


def _mean(x: Tensor, axis: int, index: Tensor, updates: Tensor) -> Tensor:
    expect(x.dtype != torch.bool and not x.is_complex(), "real numbers for a mean", x.dtype, x)
    counts = torch.ones_like(x, dtype=torch.int64).scatter_add(axis, index, torch.ones_like(index))
    if x.is_floating_point():
        return (x.double().scatter_add(axis, index, updates.double()) / counts).to(x.dtype)
    # Quotients and remainders are summed apart, so that the total cannot overflow.
    own = counts.gather(axis, index)
    quotients = (x // counts).scatter_add(axis, index, updates // own)
    remainders = (x % counts).scatter_add(axis, index, updates % own)
    return (quotients + remainders // counts).to(x.dtype)
