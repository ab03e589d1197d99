"""ONNX's pooling ops."""

import math

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.adaptive_pooling import global_average_pool, global_lp_pool, global_max_pool
from graphmill.ops.core.pooling import Power, average_pool, lp_pool, max_pool, max_unpool
from graphmill.ops.core.windows import Count, Margin, window_over
from graphmill.ops.onnx.convolution import AutoPad, core_pads
from graphmill.ops.registry import onnx
from graphmill.ops.schema import OutputCount


@onnx.op("MaxPool")
def onnx_max_pool(
    X: Tensor,
    *,
    kernel_shape: list[Count],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: list[Count] | None = None,
    pads: list[Margin] | None = None,
    storage_order: bool = False,
    strides: list[Count] | None = None,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """The largest value in each window, and optionally its flat index in `X`."""
    y, *positions = max_pool(
        X,
        kernel=kernel_shape,
        strides=strides,
        pads=core_pads(auto_pad, pads),
        dilations=dilations,
        ceil_mode=ceil_mode,
        index_order="column_major" if storage_order else "row_major",
        outputs=outputs,
    )
    if not positions:
        return (y,)
    planes = torch.arange(X.shape[0] * X.shape[1], device=X.device).reshape(*X.shape[:2], *[1] * len(kernel_shape))
    return y, positions[0] + planes * math.prod(X.shape[2:])


@onnx.op("MaxUnpool", since=9)
def onnx_max_unpool(
    X: Tensor,
    indices: Tensor,
    output_shape: list[int] | None = None,
    *,
    kernel_shape: list[Count],
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """Puts each value back at the index that MaxPool gave for it, among zeros."""
    window = window_over(X.shape, kernel_shape, strides, None, pads)
    if output_shape is None:
        rows = zip(X.shape[2:], window.strides, window.kernel, window.begins, window.ends, strict=True)
        output_shape = [
            *X.shape[:2],
            *((size - 1) * step + taps - begin - end for size, step, taps, begin, end in rows),
        ]
    expect(len(output_shape) == X.ndim, f"an output_shape with {X.ndim} sizes", output_shape)
    return max_unpool(X, indices, output_shape)


@onnx.op("AveragePool")
def onnx_average_pool(
    X: Tensor,
    *,
    kernel_shape: list[Count],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    # ONNX's reference counts what ceil_mode adds as padding. Models from torch rely on its not being counted, but
    # torch has no dilated form, so that one follows the reference.
    dilated = any(dilation > 1 for dilation in dilations or [])
    return average_pool(
        X,
        kernel=kernel_shape,
        strides=strides,
        pads=core_pads(auto_pad, pads),
        dilations=dilations,
        ceil_mode=ceil_mode,
        count=("window" if dilated else "padding") if count_include_pad else "input",
    )


@onnx.op("LpPool")
def onnx_lp_pool(
    X: Tensor,
    *,
    kernel_shape: list[Count],
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: list[Count] | None = None,
    p: Power = 2,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """The p-norm of each window."""
    padding = core_pads(auto_pad, pads)
    return lp_pool(X, kernel=kernel_shape, strides=strides, pads=padding, dilations=dilations, ceil_mode=ceil_mode, p=p)


@onnx.op("GlobalAveragePool")
def onnx_global_average_pool(X: Tensor) -> Tensor:
    return global_average_pool(X)


@onnx.op("GlobalMaxPool")
def onnx_global_max_pool(X: Tensor) -> Tensor:
    return global_max_pool(X)


@onnx.op("GlobalLpPool")
def onnx_global_lp_pool(X: Tensor, *, p: Power = 2) -> Tensor:
    """The p-norm of each channel."""
    return global_lp_pool(X, p=p)
