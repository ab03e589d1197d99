"""The ops to which it matters which elements a sparse array stores. All others read it with its zeros."""

from dataclasses import replace

import torch
from torch import Tensor

from graphmill.ops.core.arithmetic import add, div, sub
from graphmill.ops.core.sparse import to_dense
from graphmill.ops.mxnet.conversions import scalar_like, truncated
from graphmill.ops.mxnet.declaring import op, variant
from graphmill.ops.values import Sparse
from graphmill.ops.widening import Kernel


def dense(x: Tensor | Sparse) -> Tensor:
    return to_dense(x) if isinstance(x, Sparse) else x


def where_stored(x: Tensor | Sparse, inside: Tensor, outside: Tensor) -> Tensor:
    if not isinstance(x, Sparse):
        return inside
    return torch.where(to_dense(replace(x, values=torch.ones_like(x.values))) != 0, inside, outside)


@op("_sparse_retain")
def retain(data: Tensor, indices: Tensor) -> Tensor:
    """Zeros in place of the rows that `indices` does not name."""
    rows = data.shape[0]
    index = truncated(indices).flatten()
    index = torch.where((index >= 0) & (index < rows), index, rows)
    is_kept = index.new_zeros(rows + 1).scatter(0, index, torch.ones_like(index))[:rows] != 0
    return torch.where(is_kept.reshape(rows, *[1] * (data.ndim - 1)), data, 0)


@op("_scatter_elemwise_div")
def divide_stored(lhs: Tensor | Sparse, rhs: Tensor) -> Tensor:
    """Divides only the elements that `lhs` stores."""
    return div(dense(lhs), where_stored(lhs, rhs, scalar_like(rhs, 1)))


def _stored_with_scalar(kernel: Kernel, data: Tensor | Sparse, *, scalar: float = 1.0, is_int: bool = True) -> Tensor:
    """Changes only the elements that `data` stores."""
    values = dense(data)
    return where_stored(data, kernel(values, scalar_like(values, scalar)), values)


op("_scatter_plus_scalar")(variant(_stored_with_scalar, add))
op("_scatter_minus_scalar")(variant(_stored_with_scalar, sub))
