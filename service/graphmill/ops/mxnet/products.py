"""Products of matrices and tensors."""

import functools
import math
from collections.abc import Sequence
from typing import Literal

from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.arithmetic import add, mul, scale
from graphmill.ops.core.linear_algebra import Equation, einsum, matmul
from graphmill.ops.core.shapes import distinct_axes
from graphmill.ops.core.sparse import sparse_matmul
from graphmill.ops.mxnet.conversions import at_least_1d
from graphmill.ops.mxnet.declaring import Size, op
from graphmill.ops.mxnet.sparse import dense
from graphmill.ops.values import Sparse

type _Storage = Literal["default", "csr", "row_sparse"]


def transposed(x: Tensor, transpose: bool) -> Tensor:
    expect(x.ndim >= 2, "matrices", list(x.shape), x)
    return x.mT if transpose else x


@op("_npi_tensordot")
def tensordot(a: Tensor, b: Tensor, *, a_axes_summed: list[int], b_axes_summed: list[int]) -> Tensor:
    """Sums products over pairs of axes."""
    left, right = distinct_axes(a_axes_summed, a.ndim), distinct_axes(b_axes_summed, b.ndim)
    summed, theirs = [a.shape[axis] for axis in left], [b.shape[axis] for axis in right]
    expect(summed == theirs, f"sizes {summed} on axes {right}", list(b.shape), b)

    def matrix(x: Tensor, axes: Sequence[int]) -> tuple[Tensor, list[int]]:
        others = [axis for axis in range(x.ndim) if axis not in axes]
        sizes = [x.shape[axis] for axis in others]
        return x.permute([*others, *axes]).reshape(math.prod(sizes), math.prod(summed)), sizes

    (rows, first), (columns, last) = matrix(a, left), matrix(b, right)
    return matmul(rows, columns.T).reshape(first + last)


@op("_npi_tensordot_int_axes")
def tensordot_ends(a: Tensor, b: Tensor, *, axes: Size) -> Tensor:
    """Sums products over the last `axes` of `a` and the first of `b`."""
    expect(axes <= min(a.ndim, b.ndim), f"at least {axes} axes in both inputs", "fewer")
    return tensordot(a, b, a_axes_summed=list(range(-axes, 0)), b_axes_summed=list(range(axes)))


@op("dot _sparse_dot")
def dot(
    lhs: Tensor | Sparse,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: _Storage | None = None,
) -> Tensor:
    """Sums products over the last axis of `lhs` and the first of `rhs`. Transposing takes the other end."""
    if isinstance(lhs, Sparse) and len(lhs.shape) == 2 and rhs.ndim <= 2:
        return sparse_matmul(lhs, rhs.t() if transpose_b else rhs, transpose=transpose_a)
    left, right = 0 if transpose_a else -1, -1 if transpose_b else 0
    return at_least_1d(tensordot(dense(lhs), rhs, a_axes_summed=[left], b_axes_summed=[right]))


@op("_np_dot")
def numpy_dot(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == 0 or b.ndim == 0:
        return mul(a, b)
    return tensordot(a, b, a_axes_summed=[-1], b_axes_summed=[max(b.ndim - 2, 0)])


@op("batch_dot _npx_batch_dot")
def batch_dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: _Storage | None = None,
) -> Tensor:
    """The product of each pair of matrices."""
    expect(lhs.shape[:-2] == rhs.shape[:-2], f"a batch of {list(lhs.shape[:-2])} matrices", list(rhs.shape), rhs)
    return matmul(transposed(lhs, transpose_a), transposed(rhs, transpose_b))


@op("_npi_matmul", outputs=("out",))
def numpy_matmul(a: Tensor, b: Tensor) -> Tensor:
    return matmul(a, b)


@op("_npi_einsum")
def numpy_einsum(*data: Tensor, num_args: int = 0, subscripts: Equation, optimize: int = 0) -> Tensor:
    return einsum(*data, equation=subscripts)


@op("khatri_rao")
def khatri_rao(*args: Tensor, num_args: int = 0) -> Tensor:
    """The Kronecker product of the matrices' first columns, of their second ones, and so on."""
    fits = len(args) > 0 and all(each.ndim == 2 and each.shape[1] == args[0].shape[1] for each in args)
    expect(fits, "matrices with the same number of columns", [list(each.shape) for each in args])
    return functools.reduce(lambda x, y: mul(x[:, None], y).flatten(0, 1), args)


@op("_linalg_gemm2 linalg_gemm2")
def gemm2(
    A: Tensor, B: Tensor, *, transpose_a: bool = False, transpose_b: bool = False, alpha: float = 1.0, axis: int = -2
) -> Tensor:
    """`alpha * A @ B`, for matrices whose rows lie along `axis`."""
    axis = valid_axis(axis, A.ndim)
    product = batch_dot(A.movedim(axis, -2), B.movedim(axis, -2), transpose_a=transpose_a, transpose_b=transpose_b)
    return scale(product.movedim(-2, axis), alpha)


@op("_linalg_gemm linalg_gemm")
def gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
) -> Tensor:
    """`alpha * A @ B + beta * C`, for matrices whose rows lie along `axis`."""
    product = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    return add(product, scale(C, beta)) if beta else product


@op("_linalg_syrk linalg_syrk")
def syrk(A: Tensor, *, transpose: bool = False, alpha: float = 1.0) -> Tensor:
    """`alpha * A @ A.T`, or with `transpose` `alpha * A.T @ A`."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@op("_linalg_trmm linalg_trmm")
def trmm(
    A: Tensor, B: Tensor, *, transpose: bool = False, rightside: bool = False, lower: bool = True, alpha: float = 1.0
) -> Tensor:
    """`alpha * A @ B`, or with `rightside` `alpha * B @ A`. Only one triangle of A is read."""
    triangle = transposed(A.tril() if lower else A.triu(), transpose)
    return gemm2(B, triangle, alpha=alpha) if rightside else gemm2(triangle, B, alpha=alpha)
