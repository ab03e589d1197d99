"""Products, convolutions and pools, fused with an activation or laid out with their channels last."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.arithmetic import scale
from graphmill.ops.core.indexing import gather_nd
from graphmill.ops.core.linear_algebra import matmul
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.shapes import identity
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.microsoft.activations import FUSED, Fused, activate, fast_gelu
from graphmill.ops.onnx.convolution import AutoPad, onnx_conv
from graphmill.ops.onnx.indexing import trilu
from graphmill.ops.onnx.linear_algebra import onnx_gemm
from graphmill.ops.onnx.pooling import onnx_max_pool
from graphmill.ops.onnx.resampling import onnx_grid_sample_16
from graphmill.ops.registry import microsoft, onnx
from graphmill.ops.schema import OutputCount

# ONNX Runtime had these before the standard did.
microsoft.op("GatherND", moves=("x",))(gather_nd)
microsoft.op("GridSample")(onnx_grid_sample_16)
microsoft.op("Trilu", moves=("input",))(trilu)
# A graph that was saved for a GPU has these where values cross to the host or back.
onnx.op("MemcpyFromHost", moves=("x",))(identity)
onnx.op("MemcpyToHost", moves=("x",))(identity)


@microsoft.op("FusedMatMul")
@microsoft.op("TransposeMatMul")
def fused_matmul(
    A: Tensor,
    B: Tensor,
    *,
    alpha: float = 1.0,
    transA: bool = False,
    transB: bool = False,
    transBatchA: bool = False,
    transBatchB: bool = False,
) -> Tensor:
    """`alpha * A @ B`. `transBatch` moves an operand's first axis behind its batch axes; `trans` then transposes it."""
    if transBatchA or transBatchB:
        expect(A.ndim == B.ndim >= 3, "operands of one rank, at least 3", (A.shape, B.shape))
    A, B = A.movedim(0, -2) if transBatchA else A, B.movedim(0, -2) if transBatchB else B
    return scale(matmul(A.mT if transA and A.ndim > 1 else A, B.mT if transB and B.ndim > 1 else B), alpha)


@microsoft.op("GemmFastGelu")
def gemm_fast_gelu(X: Tensor, W: Tensor, bias: Tensor | None = None) -> Tensor:
    """`FastGelu(X @ W, bias)`."""
    return fast_gelu(matmul(X, W), bias)


@microsoft.op("FusedGemm")
def fused_gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor | None = None,
    *,
    activation: Fused = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    """Gemm, then an activation."""
    y = onnx_gemm(A, B, C, alpha=alpha, beta=beta, transA=transA, transB=transB)
    return activate(y, activation, [activation_alpha, activation_gamma if activation == "Selu" else activation_beta])


@microsoft.op("FusedConv")
def fused_conv(
    X: Tensor,
    W: Tensor,
    B: Tensor | None = None,
    Z: Tensor | None = None,
    *,
    activation: Fused = "",
    activation_params: tuple[float, ...] = (),
    auto_pad: AutoPad = "NOTSET",
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """An activation of the convolution plus `Z`."""
    count = len(FUSED[activation][1])
    expect(len(activation_params) >= count, f"{count} activation_params for {activation}", len(activation_params))
    y = onnx_conv(
        X,
        W,
        B,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    expect_shape(Z, *y.shape)
    return activate(y if Z is None else y + Z, activation, activation_params)


@microsoft.op("NhwcConv")
def nhwc_conv(
    X: Tensor,
    W: Tensor,
    B: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """Conv with the channels last, in the input, the weight and the result."""
    x, w = X.movedim(-1, 1), W.movedim(-1, 1)
    return onnx_conv(
        x,
        w,
        B,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    ).movedim(1, -1)


@microsoft.op("NhwcMaxPool")
def nhwc_max_pool(
    x: Tensor,
    *,
    kernel_shape: list[Count],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """MaxPool with the channels last."""
    return onnx_max_pool(
        x.movedim(-1, 1),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        dilations=dilations,
        pads=pads,
        strides=strides,
        outputs=OutputCount(1),
    )[0].movedim(1, -1)


@microsoft.op("CDist")
def pairwise_distances(A: Tensor, B: Tensor, *, metric: Literal["sqeuclidean", "euclidean"] = "sqeuclidean") -> Tensor:
    """The distance from each row of `A` to each row of `B`."""
    expect(A.ndim == B.ndim == 2 and A.shape[1] == B.shape[1], "matrices of one width", (A.shape, B.shape))
    # The terms cancel for close rows, which float64 has the digits for.
    a, b = A.double(), B.double()
    squares = (a.square().sum(1, keepdim=True) + b.square().sum(1) - 2 * (a @ b.t())).clamp(min=0)
    return (torch.sqrt(squares) if metric == "euclidean" else squares).to(A.dtype)
