"""Factorizations, inverses and norms, of each matrix in the last two axes."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.arithmetic import scale
from graphmill.ops.core.linear_algebra import det
from graphmill.ops.core.reductions import reduce_l2
from graphmill.ops.core.shapes import distinct_axes, unsqueeze
from graphmill.ops.mxnet.conversions import at_least_1d, scalar_like
from graphmill.ops.mxnet.declaring import FIRST_OUTPUT, TWO_OUTPUTS, Positive, op, variant
from graphmill.ops.mxnet.dialect import NUMPY_SEMANTICS
from graphmill.ops.mxnet.products import transposed


def _square(A: Tensor) -> Tensor:
    expect(A.ndim >= 2 and A.shape[-1] == A.shape[-2], "square matrices", list(A.shape), A)
    return A


def _finite(A: Tensor) -> Tensor:
    """LAPACK's iterations may fail, or never end, on anything else."""
    return expect_values(A, A.isfinite(), lambda: "finite numbers")


def _succeeded(outcome: tuple[Tensor, Tensor], wanted: str) -> Tensor:
    result, failed_at = outcome
    expect_values(failed_at, failed_at == 0, lambda: f"{wanted} matrices, with no row at which factoring fails")
    return result


@op("_linalg_potrf linalg_potrf")
@op("_npi_cholesky")
def cholesky(A: Tensor, *, lower: bool = True) -> Tensor:
    """The Cholesky factor."""
    return _succeeded(torch.linalg.cholesky_ex(_square(A), upper=not lower), "positive definite")


@op("_linalg_trsm linalg_trsm")
def trsm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Tensor:
    """Solves `A @ X = alpha * B`, or with `rightside` `X @ A = alpha * B`. Only one triangle of A is read."""
    triangle = transposed(_square(A), transpose)
    return scale(torch.linalg.solve_triangular(triangle, B, upper=lower == transpose, left=not rightside), alpha)


@op("_linalg_potri linalg_potri")
def potri(A: Tensor, *, lower: bool = True) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is A."""
    ones = torch.ones_like(_square(A)[..., 0]).diag_embed()
    inverted = trsm(A, ones, transpose=not lower, lower=lower)
    return inverted.mT @ inverted


@op("_linalg_inverse linalg_inverse _npi_inv")
def inverse(A: Tensor) -> Tensor:
    return _succeeded(torch.linalg.inv_ex(_square(A)), "invertible")


@op("_npi_solve")
def solve(A: Tensor, B: Tensor) -> Tensor:
    """Solves `A @ X = B`, where B holds vectors or matrices."""
    if B.ndim == A.ndim - 1:
        return solve(A, B.unsqueeze(-1)).squeeze(-1)
    expect(B.shape[:-1] == A.shape[:-1], f"a shape that starts with {list(A.shape[:-1])}", list(B.shape), B)
    factors, pivots, failed_at = torch.linalg.lu_factor_ex(_square(A))
    solution: Tensor = torch.linalg.lu_solve(_succeeded((factors, failed_at), "invertible"), pivots, B)
    return solution


@op("_npi_tensorinv")
def tensorinv(a: Tensor, *, ind: Positive = 2) -> Tensor:
    """The inverse of the matrix whose rows are the first `ind` axes."""
    rows, columns = a.shape[:ind], a.shape[ind:]
    return inverse(a.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


@op("_npi_tensorsolve")
def tensorsolve(a: Tensor, b: Tensor, *, a_axes: list[int] | None = None) -> Tensor:
    """Solves `tensordot(a, x, x.ndim) = b`, after moving `a_axes` to the end."""
    moved = distinct_axes(a_axes or (), a.ndim)
    a = a.permute([axis for axis in range(a.ndim) if axis not in moved] + moved)
    unknowns = a.shape[b.ndim :]
    return solve(a.reshape(b.numel(), math.prod(unknowns)), b.flatten()).reshape(unknowns)


def _determinant(is_classic: bool, A: Tensor) -> Tensor:
    return at_least_1d(det(A)) if is_classic else det(A)


def _log_determinant(is_classic: bool, A: Tensor) -> tuple[Tensor, ...]:
    """The determinant's sign, and the logarithm of its absolute value."""
    return tuple(at_least_1d(each) if is_classic else each for each in torch.linalg.slogdet(_square(A)))


for _since, _is_classic in ((1, True), (NUMPY_SEMANTICS, False)):
    op("_linalg_det linalg_det _npi_det", since=_since, outputs=FIRST_OUTPUT)(variant(_determinant, _is_classic))
    op("_linalg_slogdet linalg_slogdet _npi_slogdet", since=_since, outputs=TWO_OUTPUTS)(
        variant(_log_determinant, _is_classic)
    )


@op("_linalg_sumlogdiag linalg_sumlogdiag")
def sumlogdiag(A: Tensor) -> Tensor:
    return at_least_1d(extractdiag(A).log().sum(-1))


@op("_linalg_extractdiag linalg_extractdiag")
def extractdiag(A: Tensor, *, offset: int = 0) -> Tensor:
    return _square(A).diagonal(offset, -2, -1)


@op("_linalg_makediag linalg_makediag")
def makediag(A: Tensor, *, offset: int = 0) -> Tensor:
    return A.diag_embed(offset)


def _triangle(side: int, size: int, device: torch.device) -> Tensor:
    """The flat positions, row by row, of the triangle with this side in a square's bottom left corner."""
    rows, columns = torch.tril_indices(side, side, device=device)
    positions: Tensor = (rows + (size - side)) * size + columns
    return positions


@op("_linalg_extracttrian linalg_extracttrian")
def extracttrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """The triangle from diagonal `offset` outwards: a lower one by rows, and an upper one by columns."""
    size = int(_square(A).shape[-1])
    expect(abs(offset) < size, f"an offset within {size} rows", offset)
    elements = transposed(A, offset > 0 if offset else not lower).flatten(-2)
    return elements.index_select(-1, _triangle(size - abs(offset), size, A.device))


@op("_linalg_maketrian linalg_maketrian")
def maketrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """The inverse of `extracttrian`, with zeros elsewhere."""
    side = math.isqrt(2 * (count := int(A.shape[-1])))
    expect(side * (side + 1) == 2 * count, "as many elements as a triangle has", count, A)
    size = side + abs(offset)
    elements = A.new_zeros(*A.shape[:-1], size * size).scatter(-1, _triangle(side, size, A.device).expand(A.shape), A)
    return transposed(elements.unflatten(-1, (size, size)), offset > 0 if offset else not lower)


@op("_linalg_gelqf linalg_gelqf", outputs=TWO_OUTPUTS)
def gelqf(A: Tensor) -> tuple[Tensor, Tensor]:
    """Q with orthonormal rows and a lower triangle L, such that `A = L @ Q`."""
    q, r = torch.linalg.qr(transposed(A, True))
    return q.mT, r.mT


def _row_signs(x: Tensor) -> Tensor:
    """The signs that make the largest element of each row positive."""
    return x.gather(-1, x.abs().argmax(-1, keepdim=True)).sign()


@op("_linalg_syevd", outputs=TWO_OUTPUTS)
def syevd(A: Tensor) -> tuple[Tensor, Tensor]:
    """A symmetric matrix's eigenvectors as rows, and its eigenvalues from the lowest."""
    values, vectors = eigh(A)
    return vectors.mT * _row_signs(vectors.mT), values


@op("_npi_eigh", outputs=TWO_OUTPUTS)
def eigh(A: Tensor, *, UPLO: Literal["L", "U"] = "L") -> tuple[Tensor, Tensor]:
    """A symmetric matrix's eigenvalues from the lowest, and its eigenvectors as columns, of either sign."""
    values, vectors = torch.linalg.eigh(_finite(_square(A)), UPLO)
    return values, vectors


@op("_npi_eigvalsh")
def eigvalsh(A: Tensor, *, UPLO: Literal["L", "U"] = "L") -> Tensor:
    return eigh(A, UPLO=UPLO)[0]


@op("_npi_eig", outputs=TWO_OUTPUTS)
def eig(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues, which must be real, and the eigenvectors as columns."""
    values, vectors = torch.linalg.eig(_finite(_square(A)))
    return expect_values(values.real, values.imag == 0, lambda: "eigenvalues with no imaginary part"), vectors.real


@op("_npi_eigvals")
def eigvals(A: Tensor) -> Tensor:
    return eig(A)[0]


@op("_npi_svd", outputs=(*TWO_OUTPUTS, "output2"))
def svd(A: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """U, the singular values L, and V, such that `A = U @ diag(L) @ V`."""
    u, values, v = torch.linalg.svd(_finite(transposed(A, False)), full_matrices=False)
    signs = _row_signs(v)
    return u * signs.mT, values, v * signs


@op("_npi_pinv")
def pinv(A: Tensor, rcond: Tensor, *, hermitian: bool = False) -> Tensor:
    """The pseudo-inverse, without the singular values up to `rcond` times the largest."""
    u, values, v = torch.linalg.svd(_finite(transposed(A, False)), full_matrices=False)
    is_kept = values > rcond.unsqueeze(-1) * values[..., :1]
    result: Tensor = (v.mT * torch.where(is_kept, values.reciprocal(), 0).unsqueeze(-2)) @ u.mT
    return result


@op("_npi_pinv_scalar_rcond")
def pinv_scalar(A: Tensor, *, rcond: float = 1e-15, hermitian: bool = False) -> Tensor:
    """The pseudo-inverse, without the singular values up to `rcond` times the largest."""
    return pinv(A, scalar_like(A, rcond))


_ALL_ELEMENTS, _FROBENIUS, _NUCLEAR = -2, 1, 2


@op("_npi_norm", outputs=FIRST_OUTPUT)
def norm(
    data: Tensor, *, ord: float = 2.0, axis: list[int] | None = None, keepdims: bool = False, flag: int = -1
) -> Tensor:
    """A vector or matrix norm. `flag` is -2 for all the elements, 1 for Frobenius and 2 for nuclear."""
    if flag == _ALL_ELEMENTS:
        return reduce_l2(data, keep_dims=keepdims)
    axes = distinct_axes(axis or range(data.ndim)[-2:], data.ndim)
    if len(axes) != 2 or flag == _FROBENIUS:
        result: Tensor = torch.linalg.vector_norm(data, ord, axes, keepdims)
        return result
    if flag == _NUCLEAR or abs(ord) == 2:
        values = svd(data.movedim(axes, (-2, -1)))[1]
    else:
        expect(abs(ord) in (1, math.inf), "a matrix norm of order 1, 2 or infinity, or their negatives", ord)
        values = data.movedim(axes, (-2, -1)).abs().sum(-2 if abs(ord) == 1 else -1)
    result = values.sum(-1) if flag == _NUCLEAR else values.amax(-1) if ord > 0 else values.amin(-1)
    return unsqueeze(result, axes) if keepdims else result
