"""Convolutions over [batch, channels, *spatial], with one to three spatial axes."""

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.core.operands import per_channel
from graphmill.ops.core.shapes import at_least
from graphmill.ops.core.windows import (
    Count,
    Margin,
    Pads,
    pad_spatial,
    per_axis,
    split_padding,
    window_over,
)
from graphmill.ops.registry import core


@core.op()
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    groups: Count = 1,
) -> Tensor:
    """Cross-correlation with a weight of [out channels, in channels / groups, *kernel]."""
    expect(3 <= weight.ndim <= 5, "a weight with 3 to 5 axes", weight.shape, weight)
    window = window_over(x.shape, weight.shape[2:], strides, dilations, pads)
    _expect_channels(x, weight.shape[1] * groups)
    zeros = [0] * len(window.kernel)
    x, padding = (x, window.begins) if window.symmetric else (pad_spatial(x, window.begins, window.ends), zeros)
    return torch.convolution(x, weight, bias, window.strides, padding, window.dilations, False, zeros, groups)


@core.op()
def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    groups: Count = 1,
    output_padding: list[Margin] | None = None,
    output_size: list[Count] | None = None,
) -> Tensor:
    """The gradient of `conv` with respect to its input. Pads crop the result; `output_size` decides them if given."""
    expect(3 <= weight.ndim <= 5, "a weight with 3 to 5 axes", weight.shape, weight)
    automatic = isinstance(pads, str) or bool(output_size)
    window = window_over(x.shape, weight.shape[2:], strides, dilations, None if automatic else pads)
    _expect_channels(x, weight.shape[0])
    rank, strides, dilations = len(window.kernel), window.strides, window.dilations
    extras = per_axis(output_padding, rank, 0, "output_padding")
    begins, ends = window.begins, window.ends
    if automatic:
        # These totals give `stride` outputs for each input.
        totals = [span + extra - stride for span, extra, stride in zip(window.spans, extras, strides, strict=True)]
        if output_size:
            rows = zip(totals, x.shape[2:], strides, per_axis(output_size, rank, 0, "output_size"), strict=True)
            totals = [total + size * stride - wanted for total, size, stride, wanted in rows]
        # A result that is too short grows at its end.
        begins = split_padding([at_least(total, 0) for total in totals], pads)[0]
        ends = [total - begin for total, begin in zip(totals, begins, strict=True)]

    # The kernel crops both sides alike, and can give back less than one stride at the end.
    crops = [end - extra for end, extra in zip(ends, extras, strict=True)]
    returned = [begin - crop for begin, crop in zip(begins, crops, strict=True)]
    if all(isinstance(each, int) and 0 <= each < stride for each, stride in zip(returned, strides, strict=True)):
        return torch.convolution(x, weight, bias, strides, begins, dilations, True, returned, groups)
    full = torch.convolution(x, weight, None, strides, [0] * rank, dilations, True, [0] * rank, groups)
    y = pad_spatial(full, [-begin for begin in begins], [-crop for crop in crops])
    return y if bias is None else y + per_channel(bias, y)


def _expect_channels(x: Tensor, channels: int) -> None:
    # The kernel checks this too, but not on fake tensors, so a trace would have no guard for it.
    if x.shape[1] != channels:
        raise Mismatch(f"{channels} channels, as the weight has", x.shape[1], x)
