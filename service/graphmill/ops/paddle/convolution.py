"""Convolutions."""

from collections.abc import Sequence
from typing import Literal

from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_or_false

from graphmill.ops.checks import expect
from graphmill.ops.core import convolution, warping
from graphmill.ops.core.windows import Count, Margin, Pads, per_axis, window_over
from graphmill.ops.paddle.operands import Layout, channels_first, in_layout
from graphmill.ops.paddle.twins import twins

type Algorithm = Literal["EXPLICIT", "SAME", "VALID"]


def pads_of(paddings: list[int] | None, algorithm: Algorithm, rank: int) -> Pads:
    """Paddle gives one amount per axis, or the two of each axis side by side."""
    if algorithm == "SAME":
        return "same_upper"
    if algorithm == "VALID" or not paddings:
        return [0] * (2 * rank)
    expect(len(paddings) in (rank, 2 * rank), f"{rank} or {2 * rank} paddings", paddings)
    return paddings * 2 if len(paddings) == rank else paddings[::2] + paddings[1::2]


def with_overhang(
    pads: Pads, x: Tensor, kernel: Sequence[int], strides: list[int] | None, dilations: list[int] | None = None
) -> Pads:
    """Paddle rounds the count of windows toward zero, so a lone one may overhang by less than a stride."""
    if not isinstance(pads, list) or not strides:
        return pads
    pads, rank = pads.copy(), len(kernel)
    rows = zip(x.shape[2:], kernel, strides, dilations or [1] * rank, strict=False)
    for axis, (size, taps, stride, dilation) in enumerate(rows):
        gap = (taps - 1) * dilation + 1 - size - pads[axis] - pads[rank + axis]
        if stride > 1 and guard_or_false(gap > 0) and gap < stride:
            pads[rank + axis] += int(gap)
    return pads


@twins(
    "conv2d conv3d depthwise_conv2d depthwise_conv2d_bias depthwise_conv3d_bias",
    "conv2d conv3d depthwise_conv2d",
    "Input Filter Bias",
    "Output",
)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    padding_algorithm: Algorithm = "EXPLICIT",
    dilations: list[Count] | None = None,
    groups: Count = 1,
    data_format: Layout = "NCHW",
) -> Tensor:
    """`SAME` padding turns dilation off."""
    dilations = None if padding_algorithm == "SAME" else dilations
    x = channels_first(x, data_format)
    pads = with_overhang(pads_of(paddings, padding_algorithm, weight.ndim - 2), x, weight.shape[2:], strides, dilations)
    y = convolution.conv(x, weight, bias, strides=strides, pads=pads, dilations=dilations, groups=groups)
    return in_layout(y, data_format)


@twins(
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose",
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose",
    "Input Filter output_size Bias",
    "Output",
)
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    output_size: list[int] | None = None,
    bias: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    output_padding: list[Margin] | None = None,
    padding_algorithm: Algorithm = "EXPLICIT",
    dilations: list[Count] | None = None,
    groups: Count = 1,
    data_format: Layout = "NCHW",
) -> Tensor:
    """`SAME` crops what a convolution of the input would pad. `output_size` replaces `output_padding`."""
    x, rank = channels_first(x, data_format), weight.ndim - 2
    dilations = None if padding_algorithm == "SAME" else dilations
    window = window_over(x.shape, weight.shape[2:], strides, dilations, pads_of(paddings, padding_algorithm, rank))
    if output_size:
        rows = zip(x.shape[2:], window.strides, window.spans, window.begins, window.ends, strict=True)
        least = [(size - 1) * stride + span - begin - end for size, stride, span, begin, end in rows]
        output_padding = [
            new - old for new, old in zip(per_axis(output_size, rank, 0, "output_size"), least, strict=True)
        ]
        fits = all(0 <= extra < stride for extra, stride in zip(output_padding, window.strides, strict=True))
        expect(fits, f"an output size less than a stride above {least}", output_size)
    y = convolution.conv_transpose(
        x,
        weight,
        bias,
        strides=strides,
        pads=window.begins + window.ends,
        dilations=dilations,
        groups=groups,
        output_padding=output_padding,
    )
    return in_layout(y, data_format)


@twins("deformable_conv", "deformable_conv deformable_conv_v1", "Input Offset Filter Mask", "Output")
def deformable_conv(
    x: Tensor,
    offset: Tensor,
    weight: Tensor,
    mask: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    dilations: list[Count] | None = None,
    deformable_groups: Count = 1,
    groups: Count = 1,
    im2col_step: int = 64,
) -> Tensor:
    return warping.deform_conv(
        x,
        weight,
        offset,
        None,
        mask,
        strides=strides,
        pads=list(paddings or ()) * 2,
        dilations=dilations,
        groups=groups,
        offset_groups=deformable_groups,
    )
