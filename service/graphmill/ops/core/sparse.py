"""Sparse tensors, and products with them. They are gathers and sums, so they trace, batch and have gradients."""

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, valid_index
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import expect_integer_vector, offsets_of, owners, per_row, sums_by, valid_offsets
from graphmill.ops.core.shapes import expect_sizes
from graphmill.ops.registry import core
from graphmill.ops.values import Sparse


@core.op()
def csr(values: Tensor, indices: Tensor, shape: list[int], indptr: Tensor) -> Sparse:
    """A matrix whose row i has `values[indptr[i]:indptr[i + 1]]`, in the columns that `indices` gives."""
    expect(len(shape) == 2, "the two sizes of a matrix", shape)
    expect_sizes(shape)
    expect_integer_vector(indices, "indices")
    expect_shape(values, *indices.shape)
    expect_shape(indptr, shape[0] + 1)
    columns = valid_index(indices, shape[1], from_end=False).to(values.device)
    return Sparse(values, columns, tuple(shape), valid_offsets(indptr, values.shape[0]).to(values.device))


@core.op()
def row_sparse(values: Tensor, indices: Tensor, shape: list[int]) -> Sparse:
    """A tensor that is zero but for the rows that `indices` names."""
    expect(len(shape) > 0, "a shape with at least one axis", shape)
    expect_sizes(shape)
    expect_integer_vector(indices, "indices")
    expect_shape(values, indices.shape[0], *shape[1:])
    return Sparse(values, valid_index(indices, shape[0], from_end=False).to(values.device), tuple(shape))


@core.op(outputs=("values", "indices", "shape", "indptr"))
def csr_parts(x: Sparse) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """What `csr` takes."""
    return x.values, x.indices, _sizes(x), _row_offsets(x)


@core.op(outputs=("values", "indices", "shape"))
def row_sparse_parts(x: Sparse) -> tuple[Tensor, Tensor, Tensor]:
    """What `row_sparse` takes."""
    expect(x.indptr is None, "a row-sparse tensor", "a CSR matrix", x)
    return x.values, x.indices, _sizes(x)


@core.op()
def to_dense(x: Sparse) -> Tensor:
    """With its zeros. Any op that takes no sparse tensor does this first."""
    if x.indptr is None:
        return sums_by(x.indices, x.values, x.shape[0])
    return sums_by(_rows(x) * x.shape[1] + x.indices, x.values, x.shape[0] * x.shape[1]).reshape(x.shape)


@core.op()
def to_csr(x: Tensor) -> Sparse:
    """The elements of a matrix that are not zero."""
    expect(x.ndim == 2, "a matrix", list(x.shape), x)
    rows, columns = (kept := x != 0).nonzero(as_tuple=True)
    return Sparse(x[rows, columns], columns, tuple(x.shape), offsets_of(kept.sum(1)))


@core.op()
def to_row_sparse(x: Tensor) -> Sparse:
    """The rows that are not all zero."""
    expect(x.ndim > 0, "a tensor with rows", "a scalar", x)
    [rows] = (x != 0)[..., None].flatten(1).any(1).nonzero(as_tuple=True)
    return Sparse(x[rows], rows, tuple(x.shape))


@core.op()
def sparse_retain(x: Sparse, rows: Tensor) -> Sparse:
    """Only these rows. The others become zero."""
    expect_integer_vector(rows, "rows")
    kept = torch.isin(owner := _rows(x), valid_index(rows, x.shape[0], from_end=False).to(owner.device))
    return Sparse(x.values[kept], x.indices[kept], x.shape, None if x.indptr is None else offsets_of(kept)[x.indptr])


@core.op()
def sparse_mul(x: Sparse, y: Tensor) -> Sparse:
    """Each stored element times the matching one of `y`, which broadcasts to the shape of `x`."""
    _expect_dtype(x, y)
    y = y.expand(x.shape)
    return Sparse(
        x.values * (y[x.indices] if x.indptr is None else y[_rows(x), x.indices]), x.indices, x.shape, x.indptr
    )


@core.op()
def sparse_matmul(x: Sparse, y: Tensor, *, transpose: bool = False) -> Tensor:
    """A sparse matrix, or with `transpose` its transpose, times a dense matrix or vector."""
    expect(len(x.shape) == 2, "a sparse matrix", list(x.shape), x)
    height, width = reversed(x.shape) if transpose else x.shape
    expect(y.ndim in (1, 2) and y.shape[0] == width, f"a vector or a matrix with {width} rows", list(y.shape), y)
    _expect_dtype(x, y)
    if x.indptr is None:
        return x.values.T @ y[x.indices] if transpose else sums_by(x.indices, x.values @ y, height)
    targets, sources = (x.indices, _rows(x)) if transpose else (_rows(x), x.indices)
    return sums_by(targets, y[sources] * per_row(x.values, y), height)


@core.op()
def sampled_matmul(x: Tensor, y: Tensor, pattern: Sparse) -> Sparse:
    """The product of two dense matrices, computed only where the CSR matrix `pattern` stores an element."""
    indptr = _row_offsets(pattern)
    expect(x.ndim == 2 and x.shape[0] == pattern.shape[0], f"a matrix with {pattern.shape[0]} rows", list(x.shape), x)
    expect_shape(y, x.shape[1], pattern.shape[1])
    return Sparse(torch.linalg.vecdot(x[_rows(pattern)], y.T[pattern.indices]), pattern.indices, pattern.shape, indptr)


def _rows(x: Sparse) -> Tensor:
    """The row of each stored entry."""
    return x.indices if x.indptr is None else owners(x.indptr, x.values.shape[0])


def _row_offsets(x: Sparse) -> Tensor:
    if x.indptr is None:
        raise Mismatch("a CSR matrix", "a row-sparse tensor", x)
    return x.indptr


def _sizes(x: Sparse) -> Tensor:
    return torch.stack([x.indices.new_full((), size) for size in x.shape])


def _expect_dtype(x: Sparse, y: Tensor) -> None:
    expect(y.dtype == x.values.dtype, f"{x.values.dtype} like the sparse input", y.dtype, y)
