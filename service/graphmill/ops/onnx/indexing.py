"""ONNX's ops that pick elements by position, by mask or by value."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core import selection
from graphmill.ops.core.indexing import along
from graphmill.ops.core.layout import triangle
from graphmill.ops.registry import onnx
from graphmill.ops.values import Strings


@onnx.op("ReverseSequence", since=10, moves=("input",))
def reverse_sequence(
    input: Tensor, sequence_lens: Tensor, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Tensor:
    """Reverse the first `sequence_lens[i]` steps of each sequence, and keep the rest."""
    expect(batch_axis != time_axis, "different axes for batch and time", batch_axis)
    expect(input.ndim >= 2, "a batch axis and a time axis", input.shape, input)
    fits = sequence_lens.shape == (input.shape[batch_axis],)
    expect(fits, "one length per sequence", sequence_lens.shape, sequence_lens)
    lengths = along(valid_index(sequence_lens, input.shape[time_axis] + 1, from_end=False), batch_axis, 2)
    steps = along(torch.arange(input.shape[time_axis], device=input.device), time_axis, 2)
    source = torch.where(steps < lengths, lengths - 1 - steps, steps)
    samples = along(torch.arange(input.shape[batch_axis], device=input.device), batch_axis, 2)
    return input[source, samples] if time_axis == 0 else input[samples, source]


@onnx.op("Trilu", since=14, moves=("input",))
def trilu(input: Tensor, k: Tensor | None = None, *, upper: bool = True) -> Tensor:
    """Keep the upper or lower triangle of each matrix, from diagonal `k` on, and zero the rest."""
    return triangle(input, 0 if k is None else k, upper=upper)


@onnx.op("NonZero", since=9)
def non_zero(X: Tensor | Strings) -> Tensor:
    """The coordinates of the elements other than zero, one column each."""
    return selection.nonzero(X)


@onnx.op("Unique", since=11)
def unique(
    X: Tensor | Strings, *, axis: int | None = None, sorted: bool = True
) -> tuple[Tensor | Strings, Tensor, Tensor, Tensor]:
    """The distinct elements or slices, where each first occurs, which one each input is, and their counts."""
    return selection.unique(X, axis=axis, sorted=sorted)
