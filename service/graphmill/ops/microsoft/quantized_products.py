"""Products of 8-bit values, with the scaling around them."""

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.integer_products import integer_matmul
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.quantization import dynamic_quantize, single, to_quantized
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.convolution import AutoPad
from graphmill.ops.onnx.quantization import onnx_quantized_conv
from graphmill.ops.registry import microsoft


@microsoft.op("MatMulIntegerToFloat")
def integer_matmul_to_float(
    A: Tensor,
    B: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero_point: Tensor | None = None,
    b_zero_point: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """The exact product of 8-bit matrices, times their scales, plus `bias`."""
    sums = integer_matmul(A, B, None if a_zero_point is None else single(a_zero_point), b_zero_point)
    expect_shape(bias, *B.shape[-1:])
    y = sums.float() * (a_scale.float() * b_scale.float())
    expect(y.numel() == sums.numel(), "scales that broadcast to the product", (a_scale.shape, b_scale.shape))
    return (y if bias is None else y + bias).reshape(sums.shape).to(a_scale.dtype)


@microsoft.op("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(
    A: Tensor, B: Tensor, b_scale: Tensor, b_zero_point: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """DynamicQuantizeLinear of `A`, then MatMulIntegerToFloat."""
    a, a_scale, a_zero_point = dynamic_quantize(A)
    return integer_matmul_to_float(a, B, a_scale, b_scale, a_zero_point, b_zero_point, bias)


@microsoft.op("QGemm")
def quantized_gemm(
    A: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    B: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    C: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero_point: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: bool = False,
    transB: bool = False,
) -> Tensor:
    """Gemm of 8-bit matrices. `C` is int32, in the product's units. The result is quantized if it has a zero point."""
    expect(A.ndim == B.ndim == 2, "two matrices", (A.shape, B.shape))
    sums = integer_matmul(A.t() if transA else A, B.t() if transB else B, single(a_zero_point), b_zero_point)
    sums = sums if C is None else sums + C.expand_as(sums)
    factor = alpha * single(a_scale) * b_scale
    y = sums.float() * (factor if y_scale is None else factor / single(y_scale)).expand_as(sums)
    return y if y_zero_point is None else to_quantized(y, single(y_zero_point), y_zero_point.dtype)


@microsoft.op("QLinearConv")
def quantized_conv(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    B: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    channels_last: bool = False,
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """The standard's QLinearConv, whose input and result may have their channels last."""
    y = onnx_quantized_conv(
        x.movedim(-1, 1) if channels_last else x,
        *(x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, B),
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    return y.movedim(1, -1) if channels_last else y
