"""ONNX's ops on quantized values."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.integer_products import integer_conv, integer_matmul
from graphmill.ops.core.operands import expect_shape, per_channel
from graphmill.ops.core.quantization import dequantize, per_row, quantize, to_quantized
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.convolution import AutoPad, core_pads, expect_kernel
from graphmill.ops.onnx.dtypes import NarrowType, torch_dtype
from graphmill.ops.registry import onnx

# In both, 0 leaves the type to the inputs.
type QuantizedType = Literal[0, 2, 3, 4, 5, 17, 18, 19, 20, NarrowType]
type RealType = Literal[0, 1, 10, 11, 16]


@onnx.op("QuantizeLinear", since=10)
def onnx_quantize(
    x: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: Margin = 0,
    output_dtype: QuantizedType = 0,
    precision: RealType = 0,
    saturate: bool = True,
) -> Tensor:
    """round(x / y_scale) + y_zero_point, saturated."""
    asked = torch_dtype(output_dtype) if output_dtype else None
    dtype = asked or torch.uint8 if y_zero_point is None else y_zero_point.dtype
    expect(asked in (None, dtype), f"a zero point of the output_dtype, {asked}", dtype, y_zero_point)
    real = _real_type(precision, y_scale)
    return quantize(
        x.to(real), y_scale.to(real), y_zero_point, dtype=dtype, axis=axis, block_size=block_size, saturate=saturate
    )


@onnx.op("DequantizeLinear", since=10)
def onnx_dequantize(
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: Margin = 0,
    output_dtype: RealType = 0,
) -> Tensor:
    """(x - x_zero_point) * x_scale."""
    return dequantize(x, x_scale, x_zero_point, axis=axis, block_size=block_size).to(_real_type(output_dtype, x_scale))


@onnx.op("MatMulInteger", since=10)
def onnx_matmul_integer(
    A: Tensor, B: Tensor, a_zero_point: Tensor | None = None, b_zero_point: Tensor | None = None
) -> Tensor:
    return integer_matmul(A, B, a_zero_point, b_zero_point)


@onnx.op("QLinearMatMul", since=10)
def onnx_quantized_matmul(
    a: Tensor,
    a_scale: Tensor,
    a_zero_point: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
) -> Tensor:
    """The product of two quantized matrices, quantized."""
    if a.is_floating_point() or b.is_floating_point():
        product = (a.float() - per_row(a_zero_point.float())) @ (b.float() - b_zero_point.float())
    else:
        product = integer_matmul(a, b, a_zero_point, b_zero_point).float()
    return _requantized(product, per_row(a_scale) * b_scale / y_scale, y_zero_point)


@onnx.op("ConvInteger", since=10)
def onnx_conv_integer(
    x: Tensor,
    w: Tensor,
    x_zero_point: Tensor | None = None,
    w_zero_point: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    expect_kernel(w, kernel_shape)
    padding = core_pads(auto_pad, pads)
    return integer_conv(
        x, w, x_zero_point, w_zero_point, strides=strides, pads=padding, dilations=dilations, groups=group
    )


@onnx.op("QLinearConv", since=10)
def onnx_quantized_conv(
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
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """The convolution of quantized values, quantized. `B` is int32, in units of x_scale * w_scale."""
    expect_kernel(w, kernel_shape)
    padding = core_pads(auto_pad, pads)
    sums = integer_conv(
        x, w, x_zero_point, w_zero_point, strides=strides, pads=padding, dilations=dilations, groups=group
    )
    expect_shape(B, w.shape[0])
    sums = sums if B is None else sums + per_channel(B, sums)
    factor = x_scale.reshape(()) * w_scale / y_scale.reshape(())
    return _requantized(sums.float(), per_channel(factor, sums), y_zero_point)


def _real_type(code: int, scale: Tensor) -> torch.dtype:
    if code:
        return torch_dtype(code)
    if not scale.is_floating_point():
        return torch.float64
    return scale.dtype if scale.itemsize > 1 else torch.float32


def _requantized(sums: Tensor, factor: Tensor, zero_point: Tensor) -> Tensor:
    return to_quantized(sums * factor.float().expand_as(sums), zero_point.expand_as(sums), zero_point.dtype)
