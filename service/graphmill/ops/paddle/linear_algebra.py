"""Products of matrices and tensors, and decompositions."""

import functools
import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core import layers, linear_algebra
from graphmill.ops.core.linear_algebra import Equation
from graphmill.ops.paddle.twins import PADDLE_2_5, twins
from graphmill.ops.schema import Tensors

_ANY_AXIS = 9  # `cross` then takes the first of size 3


@twins("matmul legacy_matmul bmm mv", "bmm", "X Y")
@twins("", "mv", "X Vec")
@twins("", "matmul_v2", "X Y", renamed="transpose_x=trans_x transpose_y=trans_y", scalars_since=PADDLE_2_5)
@twins("", "matmul", "X Y", renamed="transpose_x=transpose_X transpose_y=transpose_Y", scalars_since=PADDLE_2_5)
def matmul(
    x: Tensor,
    y: Tensor,
    *,
    transpose_x: bool = False,
    transpose_y: bool = False,
    alpha: float = 1.0,
    head_number: Literal[1] = 1,
) -> Tensor:
    """A vector is never transposed."""
    product = linear_algebra.matmul(
        x.mT if transpose_x and x.ndim > 1 else x, y.mT if transpose_y and y.ndim > 1 else y
    )
    return product if alpha == 1 else product * alpha


@twins("matmul_with_flatten", "mul", "X Y")
def mul(x: Tensor, y: Tensor, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Tensor:
    """Sums over the axes of `x` from `x_num_col_dims` on, and those of `y` before `y_num_col_dims`."""
    rows, columns = x.shape[: valid_axis(x_num_col_dims, x.ndim)], y.shape[valid_axis(y_num_col_dims, y.ndim) :]
    matrix = y if y.ndim == 2 else y.reshape(math.prod(y.shape[:y_num_col_dims]), math.prod(columns))
    product = linear_algebra.matmul(x.flatten(x_num_col_dims), matrix)
    return product if y.ndim == 2 else product.reshape((*rows, *columns))


@twins("linear_v2")
def linear(x: Tensor, weight: Tensor, bias: Tensor, *, transpose_weight: bool = False) -> Tensor:
    return matmul(x, weight, transpose_y=transpose_weight) + bias


@twins("addmm baddbmm", "addmm", "Input X Y", renamed="alpha=Alpha beta=Beta")
def addmm(added: Tensor, x: Tensor, y: Tensor, *, beta: float = 1.0, alpha: float = 1.0) -> Tensor:
    return matmul(x, y, alpha=alpha) + added * beta


@twins("dot", "dot", "X Y", since=PADDLE_2_5)
def dot(x: Tensor, y: Tensor) -> Tensor:
    return (x * y).sum(-1, dtype=x.dtype)


@twins("", "dot", "X Y")
def dot_keeping_rank(x: Tensor, y: Tensor) -> Tensor:
    return dot(x, y).unsqueeze(-1)


@twins("multi_dot", "multi_dot", scalars_since=PADDLE_2_5)
def multi_dot(x: Tensors) -> Tensor:
    return functools.reduce(linear_algebra.matmul, x)


@twins("einsum", "einsum", "Operands", scalars_since=PADDLE_2_5)
def einsum(x: Tensors, *, equation: Equation) -> Tensor:
    return linear_algebra.einsum(*x, equation=equation)


@twins("bilinear", "bilinear_tensor_product", "X Y Weight Bias")
def bilinear(x: Tensor, y: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return layers.bilinear(x, y, weight, None if bias is None else bias.flatten())


@twins("kron", "kron", "X Y")
def kron(x: Tensor, y: Tensor) -> Tensor:
    return torch.kron(x.contiguous(), y.contiguous())


@twins("cross", "cross", "X Y", renamed="axis=dim")
def cross(x: Tensor, y: Tensor, *, axis: int = _ANY_AXIS) -> Tensor:
    if axis == _ANY_AXIS:
        expect(3 in x.shape, "an axis of size 3", x.shape, x)
        axis = list(x.shape).index(3)
    return torch.cross(x, y, valid_axis(axis, x.ndim))


@twins("trace", "trace", "Input offset dim1|axis1 dim2|axis2", scalars_since=PADDLE_2_5)
def trace(x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    return x.diagonal(offset, axis1, axis2).sum(-1, dtype=x.dtype)


@twins("", "cos_sim", "X Y")
def cosine_similarity(x: Tensor, y: Tensor) -> Tensor:
    x, y = x.flatten(1), y.flatten(1)
    return (x * y).sum(1, keepdim=True) / (x.square().sum(1, keepdim=True) * y.square().sum(1, keepdim=True)).sqrt()


@twins("det", "determinant", "Input", scalars_since=PADDLE_2_5)
def det(x: Tensor) -> Tensor:
    return linear_algebra.det(x)


@twins("slogdet_v2")
def sign_and_log_det(x: Tensor) -> tuple[Tensor, ...]:
    return tuple(torch.linalg.slogdet(x))


@twins("slogdet", "slogdeterminant", "Input")
def slogdet(x: Tensor) -> Tensor:
    return torch.stack(sign_and_log_det(x))


@twins("inverse", "inverse", "Input", "Output")
def inverse(x: Tensor) -> Tensor:
    return x.inverse()


@twins("matrix_power", "matrix_power")
def matrix_power(x: Tensor, *, n: int) -> Tensor:
    return x.matrix_power(n)


@twins("cholesky", "cholesky")
def cholesky(x: Tensor, *, upper: bool = False) -> Tensor:
    factor: Tensor = torch.linalg.cholesky(x, upper=upper)
    return factor


@twins("cholesky_solve", "cholesky_solve", "X Y")
def cholesky_solve(x: Tensor, y: Tensor, *, upper: bool = False) -> Tensor:
    return x.cholesky_solve(y, upper)


@twins("solve", "solve", "X Y")
def solve(x: Tensor, y: Tensor) -> Tensor:
    solution: Tensor = torch.linalg.solve(x, y)
    return solution


@twins("triangular_solve", "triangular_solve", "X Y")
def triangular_solve(
    x: Tensor, y: Tensor, *, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Tensor:
    matrix = x.mT if transpose else x
    solution: Tensor = torch.linalg.solve_triangular(matrix, y, upper=upper != transpose, unitriangular=unitriangular)
    return solution


@twins("qr", "qr", "X", "Q R")
def qr(x: Tensor, *, mode: Literal["reduced", "complete", "r"] = "reduced") -> tuple[Tensor, ...]:
    return tuple(torch.linalg.qr(x, mode))


@twins("svd", "svd", "X", "U S VH")
def svd(x: Tensor, *, full_matrices: bool = False) -> tuple[Tensor, ...]:
    return tuple(torch.linalg.svd(x, full_matrices))


@twins("svdvals")
def singular_values(x: Tensor) -> Tensor:
    return svd(x)[1]


@twins("eigh", "eigh eigvalsh", "X", "Eigenvalues Eigenvectors")
def eigh(x: Tensor, *, UPLO: Literal["L", "U"] = "L") -> tuple[Tensor, ...]:
    return tuple(torch.linalg.eigh(x, UPLO))


@twins("eigvalsh")
def eigenvalues(x: Tensor, *, uplo: Literal["L", "U"] = "L") -> Tensor:
    return eigh(x, UPLO=uplo)[0]
