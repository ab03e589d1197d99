"""ONNX's convolutions."""

from typing import Literal

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.convolution import conv, conv_transpose
from graphmill.ops.core.warping import deform_conv
from graphmill.ops.core.windows import Count, Margin, Pads
from graphmill.ops.registry import onnx

# Some exporters write an empty string for the default.
type AutoPad = Literal["NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""]


def core_pads(auto_pad: AutoPad, pads: list[int] | None) -> Pads | None:
    rules: dict[str, Pads | None] = {"SAME_UPPER": "same_upper", "SAME_LOWER": "same_lower", "VALID": None}
    return rules.get(auto_pad, pads)


def expect_kernel(weight: Tensor, kernel_shape: list[int] | None) -> None:
    matches = not kernel_shape or list(weight.shape[2:]) == kernel_shape
    expect(matches, f"a weight with the kernel_shape {kernel_shape}", weight.shape, weight)


@onnx.op("Conv")
def onnx_conv(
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
    expect_kernel(W, kernel_shape)
    return conv(X, W, B, strides=strides, pads=core_pads(auto_pad, pads), dilations=dilations, groups=group)


@onnx.op("ConvTranspose")
def onnx_conv_transpose(
    X: Tensor,
    W: Tensor,
    B: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    output_padding: list[Margin] | None = None,
    output_shape: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    expect_kernel(W, kernel_shape)
    # Older exporters put the batch and channel sizes in front.
    output_size = output_shape[2:] if output_shape and len(output_shape) == X.ndim else output_shape
    return conv_transpose(
        X,
        W,
        B,
        strides=strides,
        pads=core_pads(auto_pad, pads),
        dilations=dilations,
        groups=group,
        output_padding=output_padding,
        output_size=output_size,
    )


@onnx.op("DeformConv", since=19)
def onnx_deform_conv(
    X: Tensor,
    W: Tensor,
    offset: Tensor,
    B: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: list[Count] | None = None,
    group: Count = 1,
    kernel_shape: list[Count] | None = None,
    offset_group: Count = 1,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset` and weighted by `mask`, at each output position."""
    expect_kernel(W, kernel_shape)
    return deform_conv(
        X, W, offset, B, mask, strides=strides, pads=pads, dilations=dilations, groups=group, offset_groups=offset_group
    )
