"""Ops from 8-bit values to 8-bit values: each dequantizes, computes in float32, and quantizes."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.activations import leaky_relu, softmax
from graphmill.ops.core.pooling import spatial_axes
from graphmill.ops.core.quantization import quantize, single, to_quantized
from graphmill.ops.core.shapes import concat
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.activations import onnx_softmax_1
from graphmill.ops.onnx.convolution import AutoPad
from graphmill.ops.onnx.pooling import onnx_average_pool
from graphmill.ops.onnx.quantization import onnx_dequantize, onnx_quantize
from graphmill.ops.registry import microsoft

# Quantizers use these for 4-bit and 16-bit values below opset 21.
microsoft.op("QuantizeLinear")(onnx_quantize)
microsoft.op("DequantizeLinear")(onnx_dequantize)


def _codes(x: Tensor) -> Tensor:
    expect(x.dtype in (torch.int8, torch.uint8), "int8 or uint8", x.dtype, x)
    return x.float()


def _zero(zero_point: Tensor | None) -> Tensor | int:
    return 0 if zero_point is None else single(zero_point).float()


def _real(x: Tensor, scale: Tensor, zero_point: Tensor | None) -> Tensor:
    return (_codes(x) - _zero(zero_point)) * single(scale)


def _quantized(y: Tensor, scale: Tensor, zero_point: Tensor | None, like: Tensor) -> Tensor:
    return quantize(y, single(scale), None if zero_point is None else single(zero_point), dtype=like.dtype)


@microsoft.op("QLinearAdd")
def quantized_add(
    A: Tensor,
    A_scale: Tensor,
    A_zero_point: Tensor | None,
    B: Tensor,
    B_scale: Tensor,
    B_zero_point: Tensor | None,
    C_scale: Tensor,
    C_zero_point: Tensor | None = None,
) -> Tensor:
    # Scales are often in simple ratios, and then this order of operations decides many ties.
    a_ratio, b_ratio = single(A_scale) / single(C_scale), single(B_scale) / single(C_scale)
    offset = _zero(C_zero_point) - (a_ratio * _zero(A_zero_point) + b_ratio * _zero(B_zero_point))
    return to_quantized(_codes(A) * a_ratio + (_codes(B) * b_ratio + offset), None, A.dtype)


@microsoft.op("QLinearMul")
def quantized_mul(
    A: Tensor,
    A_scale: Tensor,
    A_zero_point: Tensor | None,
    B: Tensor,
    B_scale: Tensor,
    B_zero_point: Tensor | None,
    C_scale: Tensor,
    C_zero_point: Tensor | None = None,
) -> Tensor:
    products = (_codes(A) - _zero(A_zero_point)) * (_codes(B) - _zero(B_zero_point))
    ratio = single(A_scale) * single(B_scale) / single(C_scale)
    return to_quantized(products * ratio + _zero(C_zero_point), None, A.dtype)


@microsoft.op("QLinearSigmoid")
def quantized_sigmoid(
    X: Tensor, X_scale: Tensor, X_zero_point: Tensor | None, Y_scale: Tensor, Y_zero_point: Tensor | None = None
) -> Tensor:
    return _quantized(_real(X, X_scale, X_zero_point).sigmoid(), Y_scale, Y_zero_point, X)


@microsoft.op("QLinearLeakyRelu")
def quantized_leaky_relu(
    X: Tensor,
    X_scale: Tensor,
    X_zero_point: Tensor | None,
    Y_scale: Tensor,
    Y_zero_point: Tensor | None = None,
    *,
    alpha: float = 0.01,
) -> Tensor:
    return _quantized(leaky_relu(_real(X, X_scale, X_zero_point), alpha=alpha), Y_scale, Y_zero_point, X)


@microsoft.op("QLinearSoftmax")
def quantized_softmax(
    X: Tensor,
    X_scale: Tensor,
    x_zero_point: Tensor | None,
    y_scale: Tensor,
    y_zero_point: Tensor,
    *,
    opset: Count,
    axis: int = -1,
) -> Tensor:
    """Softmax as of `opset`. A probability of 1 is a whole number of steps, rounded down."""
    y = (softmax if opset >= 13 else onnx_softmax_1)(_real(X, X_scale, x_zero_point), axis=axis)
    return to_quantized(y * (1 / single(y_scale)).floor(), single(y_zero_point), X.dtype)


@microsoft.op("QLinearWhere")
def quantized_where(
    condition: Tensor,
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    Y: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    z_scale: Tensor,
    z_zero_point: Tensor,
) -> Tensor:
    z = torch.where(condition, _real(X, x_scale, x_zero_point), _real(Y, y_scale, y_zero_point))
    return _quantized(z, z_scale, z_zero_point, X)


@microsoft.op("QLinearConcat")
def quantized_concat(Y_scale: Tensor, Y_zero_point: Tensor, *inputs: Tensor, axis: int) -> Tensor:
    """Each tensor among `inputs` is followed by its scale and its zero point."""
    expect(len(inputs) > 0 and len(inputs) % 3 == 0, "a scale and a zero point for each tensor", len(inputs))
    parts = [_real(*inputs[at : at + 3]) for at in range(0, len(inputs), 3)]
    return concat(*(_quantized(part, Y_scale, Y_zero_point, Y_zero_point) for part in parts), axis=axis)


@microsoft.op("QLinearAveragePool")
def quantized_average_pool(
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor | None,
    y_scale: Tensor,
    y_zero_point: Tensor | None = None,
    *,
    kernel_shape: list[Count],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    channels_last: bool = False,
    count_include_pad: bool = False,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    y = onnx_average_pool(
        _real(X.movedim(-1, 1) if channels_last else X, x_scale, x_zero_point),
        kernel_shape=kernel_shape,
        auto_pad=auto_pad,
        ceil_mode=ceil_mode,
        count_include_pad=count_include_pad,
        pads=pads,
        strides=strides,
    )
    return _quantized(y.movedim(1, -1) if channels_last else y, y_scale, y_zero_point, X)


@microsoft.op("QLinearGlobalAveragePool")
def quantized_global_average_pool(
    X: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    *,
    channels_last: bool = False,
) -> Tensor:
    axes = [axis - channels_last for axis in spatial_axes(X)]
    sums = (X.int() - single(x_zero_point).int()).sum(axes, keepdim=True)
    factor = single(x_scale) / (single(y_scale) * math.prod(X.shape[axis] for axis in axes))
    return to_quantized(sums.float() * factor, single(y_zero_point), X.dtype)
