"""Gemm. MatMul, Einsum and Det are registered beside their core twins."""

import functools

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import add, scale
from graphmill.ops.core.linear_algebra import matmul
from graphmill.ops.core.precision import multiplying
from graphmill.ops.registry import onnx
from graphmill.ops.widening import common_dtype, on_reals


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
    """`alpha * A @ B + beta * C`, with either matrix transposed first. `A` may have any rank from 1 up."""
    expect(B.ndim == 2, "a matrix", list(B.shape), B)
    A, B = A.mT if transA and A.ndim > 1 else A, B.t() if transB else B
    if C is None or beta == 0:
        return scale(matmul(A, B), alpha)
    is_float = common_dtype(A, B, C).is_floating_point
    if is_float and A.ndim == 2:
        return multiplying(functools.partial(torch.addmm, beta=beta, alpha=alpha), C, A, B)

    def combine(product: Tensor, bias: Tensor) -> Tensor:
        return add(scale(product, alpha), scale(bias, beta).expand_as(product))

    if is_float or (alpha.is_integer() and beta.is_integer()):
        return combine(matmul(A, B), C)
    return on_reals(combine, matmul(A, B), C)
