"""Convolutions, and the columns that they can be spelt with."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.convolution import conv, conv_transpose
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.warping import deform_conv, fold
from graphmill.ops.core.windows import Count, Margin, pad_spatial, window_over
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.registry import Arguments

type Layout = Literal["NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC"]

WITH_BIAS: dict[str, dict[str, tuple[Any, ...]]] = {"bias": {"no_bias": (False,)}}


def channel_axis(layout: Layout | None) -> int:
    return -1 if layout and layout.endswith("C") else 1


def both_ends(pad: list[int] | None) -> list[int] | None:
    return pad * 2 if pad else None


def _parameters(*, transposed: bool = False) -> dict[str, Callable[[Arguments], Any]]:
    def weight(given: Arguments) -> tuple[int, ...]:
        axis = channel_axis(given["layout"])
        first, second = (given["num_filter"], given["data"].shape[axis])[:: -1 if transposed else 1]
        second //= given["num_group"]
        return (first, second, *given["kernel"]) if axis == 1 else (first, *given["kernel"], second)

    return {"weight": weight, "bias": lambda given: (given["num_filter"],)}


@mxnet.op("Convolution", aliases=("_npx_convolution",), when=WITH_BIAS, parameters=_parameters())
@mxnet.op("Convolution_v1", when=WITH_BIAS, parameters=_parameters())
def convolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
    num_filter: Count,
    num_group: Count = 1,
    no_bias: bool = False,
    layout: Layout | None = None,
) -> Tensor:
    """Cross-correlation. The weight is [num_filter, channels / num_group, *kernel], with its axes in `layout` too."""
    data, filters = _channels_first(layout, data, weight)
    expect_filters(filters, bias, num_filter, kernel)
    y = conv(data, filters, bias, strides=stride, pads=both_ends(pad), dilations=dilate, groups=num_group)
    return y if channel_axis(layout) == 1 else y.movedim(1, -1)


@mxnet.op("Deconvolution", aliases=("_npx_deconvolution",), when=WITH_BIAS, parameters=_parameters(transposed=True))
def deconvolution(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
    adj: list[Margin] | None = None,
    target_shape: list[Margin] | None = None,
    num_filter: Count,
    num_group: Count = 1,
    no_bias: bool = True,
    layout: Layout | None = None,
) -> Tensor:
    """The transpose of a convolution. `target_shape` takes the place of `pad` and `adj`."""
    data, filters = _channels_first(layout, data, weight)
    window = window_over(data.shape, kernel, stride, dilate, None)
    expect_shape(filters, data.shape[1], num_filter // num_group, *kernel)
    expect_shape(bias, num_filter)
    if target_shape and any(target_shape):
        expect(len(target_shape) == len(kernel), f"{len(kernel)} values in 'target_shape'", target_shape)
        for size, step, span, wanted in zip(data.shape[2:], window.strides, window.spans, target_shape, strict=True):
            expect(step * (size - 1) + span >= wanted, "an input large enough for 'target_shape'", data.shape, data)
        pad = adj = None
    else:
        target_shape = None
    y = conv_transpose(
        data,
        filters,
        bias,
        strides=stride,
        pads=both_ends(pad),
        dilations=dilate,
        groups=num_group,
        output_padding=adj,
        output_size=target_shape,
    )
    return y if channel_axis(layout) == 1 else y.movedim(1, -1)


@mxnet.op("_contrib_ModulatedDeformableConvolution", when=WITH_BIAS, parameters=_parameters())
def modulated_deformable_convolution(
    data: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
    num_filter: Count,
    num_group: Count = 1,
    num_deformable_group: Count = 1,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset` and weighted by `mask`."""
    expect_filters(weight, bias, num_filter, kernel)
    return deform_conv(
        data,
        weight,
        offset,
        bias,
        mask,
        strides=stride,
        pads=both_ends(pad),
        dilations=dilate,
        groups=num_group,
        offset_groups=num_deformable_group,
    )


@mxnet.op("_contrib_DeformableConvolution", when=WITH_BIAS, parameters=_parameters())
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
    num_filter: Count,
    num_group: Count = 1,
    num_deformable_group: Count = 1,
    no_bias: bool = False,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """A convolution whose taps are moved by `offset`. A tap reads 0 outside the image, with no fading at its edges."""
    window = window_over(data.shape, kernel, stride, dilate, both_ends(pad))
    fits = len(kernel) == 2 and offset.ndim == 4 and offset.shape[1] == num_deformable_group * math.prod(kernel) * 2
    expect(fits, "two offsets for each tap and output position", list(offset.shape), offset)
    moves, inside = [], []
    for axis, move in enumerate(offset.unflatten(1, (num_deformable_group, *kernel, 2)).unbind(4)):
        taps = torch.arange(kernel[axis], device=data.device) * window.dilations[axis] - window.begins[axis]
        starts = torch.arange(offset.shape[axis + 2], device=data.device) * window.strides[axis]
        usual, size = taps.reshape(-1, *[1] * (3 - axis)) + starts.reshape(-1, *[1] * (1 - axis)), data.shape[axis + 2]
        moves.append((usual + move).clamp(0, size - 1) - usual)
        inside.append((usual + move >= 0) & (usual + move < size))
    return modulated_deformable_convolution(
        data, torch.stack(moves, 4).flatten(1, 4), (inside[0] & inside[1]).flatten(1, 3).to(data.dtype), weight, bias,
        kernel=kernel, stride=stride, dilate=dilate, pad=pad,
        num_filter=num_filter, num_group=num_group, num_deformable_group=num_deformable_group,
    )  # fmt: skip


@mxnet.op("im2col")
def im2col(
    data: Tensor,
    *,
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
) -> Tensor:
    """What each window sees, as [batch, channels * kernel elements, windows]."""
    window, rank = window_over(data.shape, kernel, stride, dilate, both_ends(pad)), len(kernel)
    taps = pad_spatial(data, window.begins, window.ends)
    for axis in range(rank):
        taps = window.taps(taps, axis, axis + 2)
    return taps.flatten(2, rank + 1).movedim(2, -1).flatten(1, rank + 1)


@mxnet.op("col2im")
def col2im(
    data: Tensor,
    *,
    output_size: list[Count],
    kernel: list[Count],
    stride: list[Count] | None = None,
    dilate: list[Count] | None = None,
    pad: list[Margin] | None = None,
) -> Tensor:
    """Sums the columns that `im2col` gives back into an image."""
    return fold(data, output_size, kernel, strides=stride, pads=both_ends(pad), dilations=dilate)


def expect_filters(weight: Tensor, bias: Tensor | None, count: int, kernel: list[int]) -> None:
    expect_shape(weight, count, math.prod(weight.shape[1:2]), *kernel)
    expect_shape(bias, count)


def _channels_first(layout: Layout | None, data: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    expect(data.ndim == len(layout or data.shape), f"the axes {layout}", list(data.shape), data)
    return (data, weight) if channel_axis(layout) == 1 else (data.movedim(-1, 1), weight.movedim(-1, 1))
