"""Ops that join tensors, or cut one into several."""

import itertools
from collections.abc import Sequence

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import shapes as core
from graphmill.ops.mxnet.conversions import at_least_1d
from graphmill.ops.mxnet.declaring import Positive, Size, op
from graphmill.ops.mxnet.reshaping import with_rank
from graphmill.ops.schema import OutputCount

_PIECES = "sections indices"


@op("Concat concat _sparse_concat", moves=("data",))
@op("_rnn_param_concat _npi_rnn_param_concat")
def concat(*data: Tensor, num_args: int = 0, dim: int = 1) -> Tensor:
    return core.concat(*data, axis=dim)


@op("_npi_concatenate", moves=("data",), outputs=("out",))
def concatenate(*data: Tensor, num_args: int = 0, axis: int | None = 0) -> Tensor:
    """Joins along `axis`, or with none joins all the elements."""
    return core.concat(*(each.flatten() if axis is None else each for each in data), axis=axis or 0)


@op("stack", moves=("data",))
@op("_npi_stack", moves=("data",))
def stack(*data: Tensor, axis: int = 0, num_args: int = 0) -> Tensor:
    return core.concat(*(core.unsqueeze(each, [axis]) for each in data), axis=axis)


@op("_npi_vstack")
def vstack(*data: Tensor, num_args: int = 0) -> Tensor:
    return core.concat(*(with_rank(each, 2) for each in data), axis=0)


@op("_npi_hstack", outputs=("out",))
def hstack(*data: Tensor, num_args: int = 0, dim: int = 1) -> Tensor:
    return core.concat(*map(at_least_1d, data), axis=int(any(each.ndim > 1 for each in data)))


@op("_npi_dstack", outputs=("out",))
def dstack(*data: Tensor, num_args: int = 0, dim: int = 1) -> Tensor:
    return core.concat(*(with_rank(each, 3) for each in data), axis=2)


@op("_npi_column_stack")
def column_stack(*data: Tensor, num_args: int = 0) -> Tensor:
    return core.concat(*(each if each.ndim > 1 else at_least_1d(each)[:, None] for each in data), axis=1)


def _expect_pieces(pieces: int, count: int) -> None:
    """Before they are made: an attribute could ask for billions."""
    expect(count <= pieces <= max(count, 2**16), f"{pieces} outputs", count)


def _squeezed(pieces: Sequence[Tensor], axis: int, squeeze_axis: bool) -> tuple[Tensor, ...]:
    return tuple(core.squeeze(piece, [axis]) if squeeze_axis else piece for piece in pieces)


@op("SliceChannel split", moves=("data",), output_count="num_outputs")
def slice_channel(
    data: Tensor, *, num_outputs: Positive, axis: int = 1, squeeze_axis: bool = False, count: OutputCount
) -> tuple[Tensor, ...]:
    """Cuts `axis` into equal pieces."""
    _expect_pieces(num_outputs, count)
    length = data.shape[valid_axis(axis, data.ndim)]
    expect(length % num_outputs == 0, f"a multiple of {num_outputs} on axis {axis}", list(data.shape), data)
    pieces = data.split_with_sizes([length // num_outputs] * num_outputs, axis)
    return _squeezed(pieces, axis, squeeze_axis and data.ndim > 1)


@op("_npi_dsplit", output_count=_PIECES)
@op("_split_v2 _npi_split", moves=("data",), output_count=_PIECES)
def split_at(
    data: Tensor,
    *,
    indices: list[Size],
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: Size = 0,
    count: OutputCount,
) -> tuple[Tensor, ...]:
    """Cuts `axis` into `sections`, the first ones longer if need be, or else into pieces that start at `indices`."""
    _expect_pieces(sections or len(indices), count)
    length = data.shape[valid_axis(axis, data.ndim)]
    if sections:
        return _squeezed(torch.tensor_split(data, sections, axis), axis, squeeze_axis)
    bounds = list(itertools.pairwise([*indices, length]))
    expect(all(start <= end for start, end in bounds), f"indices that rise up to {length}", indices)
    return _squeezed([data.narrow(axis, start, end - start) for start, end in bounds], axis, squeeze_axis)


@op("_npi_hsplit", output_count=_PIECES)
def hsplit(
    data: Tensor,
    *,
    indices: list[Size],
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: Size = 0,
    count: OutputCount,
) -> tuple[Tensor, ...]:
    along = int(data.ndim > 1)
    return split_at(data, indices=indices, axis=along, squeeze_axis=squeeze_axis, sections=sections, count=count)
