"""Gemm. MatMul, Einsum and Det are registered beside their core twins."""

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import add, scale
from graphmill.ops.core.linear_algebra import matmul
from graphmill.ops.registry import onnx
from graphmill.ops.widening import common_dtype, on_floats


@onnx.op("Gemm", since=7)
def onnx_gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    """`alpha * A @ B + beta * C`, with either matrix transposed first."""
    for matrix in (A, B):
        expect(matrix.ndim == 2, "a matrix", list(matrix.shape), matrix)
    A, B = A.t() if transA else A, B.t() if transB else B
    if C is None or beta == 0:
        return scale(matmul(A, B), alpha)
    if common_dtype(A, B, C).is_floating_point:
        return torch.addmm(C, A, B, beta=beta, alpha=alpha)

    def combine(product: Tensor, bias: Tensor) -> Tensor:
        return add(scale(product, alpha), scale(bias, beta).expand_as(product))

    is_exact = alpha.is_integer() and beta.is_integer()
    return combine(matmul(A, B), C) if is_exact else on_floats(combine, matmul(A, B), C)
