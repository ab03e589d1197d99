"""Inverses, solvers and factorizations of the matrices in the last two axes."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.operands import NotNegative
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.rows import from_rank
from graphmill.ops.registry import core
from graphmill.ops.widening import common_dtype

_BATCH = from_rank(3, "x")
_BATCHES = from_rank(3, "x", "y")


def _matrices(x: Tensor, *, square: bool = True) -> Tensor:
    """In float32 or wider. LAPACK may abort or never end on a value that is not finite."""
    fits = x.ndim >= 2 and (not square or x.shape[-1] == x.shape[-2])
    expect(fits, "square matrices" if square else "matrices", list(x.shape), x)
    expect(x.is_floating_point(), "floating-point numbers", str(x.dtype).removeprefix("torch."), x)
    return at_least_float32(expect_values(x, x.isfinite(), lambda: "finite numbers"))


def _factors(kernel: Callable[[Tensor], Sequence[Tensor]], x: Tensor, *, square: bool) -> tuple[Tensor, ...]:
    return tuple(each.to(x.dtype) for each in kernel(_matrices(x, square=square)))


def _checked(result: Tensor, failed_at: Tensor, expected: str, dtype: torch.dtype) -> Tensor:
    expect_values(failed_at, failed_at == 0, lambda: f"{expected}, with no pivot at which that fails")
    return result.to(dtype)


def _right_sides(x: Tensor, y: Tensor) -> Tensor:
    """With the rank of `x`, as torch would take any that lacks one axis for vectors."""
    common_dtype(x, y)
    fits = y.ndim >= 2 and y.shape[:-1] == x.shape[:-1]
    expect(fits, "right sides with the batch axes and the rows of the matrices", list(y.shape), y)
    return at_least_float32(y)


@core.op(keeps_rows=_BATCH)
def inverse(x: Tensor) -> Tensor:
    """The inverse of each matrix."""
    result, failed_at = torch.linalg.inv_ex(_matrices(x))
    return _checked(result, failed_at, "an invertible matrix", x.dtype)


@core.op(keeps_rows=_BATCH)
def pseudo_inverse(x: Tensor, *, tolerance: NotNegative | None = None) -> Tensor:
    """The Moore-Penrose inverse. Singular values below `tolerance` times the largest count as zero."""
    return _factors(lambda x: [torch.linalg.pinv(x, rtol=tolerance)], x, square=False)[0]


@core.op(keeps_rows=_BATCHES)
def solve(x: Tensor, y: Tensor) -> Tensor:
    """The matrix that gives `y` when `x` is multiplied by it."""
    result, failed_at = torch.linalg.solve_ex(_matrices(x), _right_sides(x, y))
    return _checked(result, failed_at, "an invertible matrix", x.dtype)


@core.op(keeps_rows=_BATCHES)
def solve_triangular(x: Tensor, y: Tensor, *, upper: bool = False, unit_diagonal: bool = False) -> Tensor:
    """`solve` with the lower or the upper triangle of `x`. With `unit_diagonal`, its diagonal counts as ones."""
    solved: Tensor = torch.linalg.solve_triangular(
        _matrices(x), _right_sides(x, y), upper=upper, unitriangular=unit_diagonal
    )
    return solved.to(x.dtype)


def _from_lower(x: Tensor) -> Tensor:
    """torch reads only this triangle too, but its gradients are for one that is mirrored."""
    return x.tril() + x.tril(-1).mT


@core.op(keeps_rows=_BATCH)
def cholesky(x: Tensor) -> Tensor:
    """The lower triangular `l` with `l @ l.T == x`, for positive definite matrices. It reads their lower triangles."""
    result, failed_at = torch.linalg.cholesky_ex(_from_lower(_matrices(x)))
    return _checked(result, failed_at, "a positive definite matrix", x.dtype)


@core.op(keeps_rows=_BATCH, outputs=("sign", "logarithm"))
def log_det(x: Tensor) -> tuple[Tensor, ...]:
    """The sign of each determinant, and the logarithm of its absolute value."""
    return _factors(torch.linalg.slogdet, x, square=True)


@core.op(keeps_rows=_BATCH)
def matrix_exp(x: Tensor) -> Tensor:
    """The matrix exponential."""
    return _factors(lambda x: [torch.linalg.matrix_exp(x.contiguous())], x, square=True)[0]


def _column_signs(vectors: Tensor) -> Tensor:
    """That of each column's largest entry, as a row. Libraries leave a vector's sign to chance."""
    if vectors.shape[-2] == 0:
        return vectors.new_ones(())
    return torch.where(vectors.gather(-2, vectors.abs().argmax(-2, keepdim=True)) < 0, -1, 1)


@core.op(keeps_rows=_BATCH, outputs=("q", "r"))
def qr(x: Tensor) -> tuple[Tensor, ...]:
    """Orthonormal columns `q` and an upper triangular `r` with no negative diagonal entry, whose product is `x`."""

    def factor(x: Tensor) -> Sequence[Tensor]:
        q, r = torch.linalg.qr(x)
        signs = torch.where(r.diagonal(0, -2, -1) < 0, -1, 1)
        return q * signs[..., None, :], r * signs[..., None]

    return _factors(factor, x, square=False)


@core.op(keeps_rows=_BATCH, outputs=("u", "values", "v"))
def svd(x: Tensor) -> tuple[Tensor, ...]:
    """`x == u * values @ v.T`, with falling singular values. The largest entry of each column of `u` is positive."""

    def factor(x: Tensor) -> Sequence[Tensor]:
        u, values, v_rows = torch.linalg.svd(x, full_matrices=False)
        signs = _column_signs(u)
        return u * signs, values, v_rows.mT * signs

    return _factors(factor, x, square=False)


@core.op(keeps_rows=_BATCH, outputs=("values", "vectors"))
def eigh(x: Tensor) -> tuple[Tensor, ...]:
    """The rising eigenvalues of symmetric matrices, read from their lower triangles, and the eigenvectors as columns.

    The largest entry of each is positive.
    """

    def factor(x: Tensor) -> Sequence[Tensor]:
        values, vectors = torch.linalg.eigh(_from_lower(x))
        return values, vectors * _column_signs(vectors)

    return _factors(factor, x, square=True)
