"""ONNX's ops that pick elements by position, by mask or by value."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis, valid_index
from graphmill.ops.core.casting import movable
from graphmill.ops.core.indexing import gather, scatter
from graphmill.ops.core.shapes import at_least
from graphmill.ops.registry import onnx
from graphmill.ops.values import Strings, to_numpy


@onnx.op("TensorScatter", since=24, moves=("past_cache", "update"))
def tensor_scatter(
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
    index = _along(torch.arange(update.shape[axis], device=update.device), axis, rank)
    if write_indices is not None:
        expect(write_indices.shape == update.shape[:1], "one index per sample", write_indices.shape, write_indices)
        index = index + _along(write_indices, 0, rank)
    capacity = past_cache.shape[axis]
    index = index % at_least(capacity, 1) if mode == "circular" else valid_index(index, capacity, from_end=False)
    return scatter(past_cache, index.expand(update.shape), update, axis=axis)


@onnx.op("ReverseSequence", since=10, moves=("input",))
def reverse_sequence(
    input: Tensor, sequence_lens: Tensor, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Tensor:
    """Reverse the first `sequence_lens[i]` steps of each sequence, and keep the rest."""
    expect(batch_axis != time_axis, "different axes for batch and time", batch_axis)
    expect(input.ndim >= 2, "a batch axis and a time axis", input.shape, input)
    fits = sequence_lens.shape == (input.shape[batch_axis],)
    expect(fits, "one length per sequence", sequence_lens.shape, sequence_lens)
    lengths = _along(valid_index(sequence_lens, input.shape[time_axis] + 1, from_end=False), batch_axis, 2)
    steps = _along(torch.arange(input.shape[time_axis], device=input.device), time_axis, 2)
    source = torch.where(steps < lengths, lengths - 1 - steps, steps)
    samples = _along(torch.arange(input.shape[batch_axis], device=input.device), batch_axis, 2)
    return input[source, samples] if time_axis == 0 else input[samples, source]


@onnx.op("Trilu", since=14, moves=("input",))
def trilu(input: Tensor, k: Tensor | None = None, *, upper: bool = True) -> Tensor:
    """Keep the upper or lower triangle of each matrix, from diagonal `k` on, and zero the rest."""
    expect(input.ndim >= 2, "a matrix, or a batch of them", input.shape, input)
    expect(k is None or k.numel() == 1, "one value for 'k'", "another count", k)
    diagonals, first = diagonal_numbers(input), 0 if k is None else k.reshape(())
    return torch.where(diagonals >= first if upper else diagonals <= first, input, input.new_zeros(()))


def diagonal_numbers(matrices: Tensor) -> Tensor:
    """Column minus row, for each place in one matrix."""
    rows, columns = (torch.arange(size, device=matrices.device) for size in matrices.shape[-2:])
    return columns - rows[:, None]


@onnx.op("Compress", since=9, moves=("input",))
def compress(input: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    """The slices along `axis`, or else the elements, at which `condition` holds."""
    expect(condition.ndim == 1, "a condition with one axis", condition.shape, condition)
    return gather(input.flatten() if axis is None else input, condition.nonzero()[:, 0], axis=axis or 0)


@onnx.op("NonZero", since=9)
def non_zero(X: Tensor | Strings) -> Tensor:
    """The coordinates of the elements other than zero, one column each."""
    if not isinstance(X, Tensor):
        return torch.as_tensor(X != b"").nonzero().T
    return movable(X).nonzero().T


@onnx.op("Unique", since=11)
def unique(
    X: Tensor | Strings, *, axis: int | None = None, sorted: bool = True
) -> tuple[Tensor | Strings, Tensor, Tensor, Tensor]:
    """The distinct elements or slices, where each first occurs, which one each input is, and their counts."""
    X, axis = (X.reshape(-1), 0) if axis is None else (X, valid_axis(axis, X.ndim))
    # NumPy has what torch lacks here: strings, first occurrences, and all NaNs as one value.
    values = to_numpy(X.double() if isinstance(X, Tensor) and X.is_floating_point() else X)
    ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
    _, first, inverse, counts = np.unique(
        ranks, return_index=True, return_inverse=True, return_counts=True, axis=axis if X.ndim > 1 else None
    )
    if not sorted:
        order = first.argsort()
        first, inverse, counts = first[order], order.argsort()[inverse], counts[order]
    device = X.device if isinstance(X, Tensor) else None
    places, which, times = (torch.as_tensor(each.ravel(), device=device) for each in (first, inverse, counts))
    return X.index_select(axis, places) if isinstance(X, Tensor) else X.take(first, axis), places, which, times


def _along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector shaped to broadcast along one axis."""
    return vector.reshape([vector.shape[0] if at == axis else 1 for at in range(rank)])
