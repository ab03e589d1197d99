"""Convolutions over [batch, channels, *spatial]."""

from typing import Any

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.core.operands import expect_shape, expect_size, per_channel, size_of, times
from graphmill.ops.core.precision import multiplying
from graphmill.ops.core.rows import X
from graphmill.ops.core.shapes import at_least
from graphmill.ops.core.windows import (
    MOST_KERNEL_AXES,
    Count,
    Margin,
    Pads,
    Window,
    is_hollow,
    pad_spatial,
    per_axis,
    split_padding,
    window_over,
)
from graphmill.ops.registry import Arguments, core


def _kernel_of(given: Arguments) -> list[int | None]:
    return list(given["kernel"] or [None] * (given["x"].ndim - 2))


def _weight_shape(given: Arguments) -> tuple[int | None, ...]:
    return given["filters"], given["x"].shape[1] // given["groups"], *_kernel_of(given)


def _transposed_weight_shape(given: Arguments) -> tuple[int | None, ...]:
    return given["x"].shape[1], given["filters"] and given["filters"] // given["groups"], *_kernel_of(given)


def _transposed_bias_shape(given: Arguments) -> tuple[int | None]:
    return (given["filters"] or times(given["groups"], size_of(given, "filters", "weight", 1)),)


@core.op(
    keeps_rows=X, parameters={"weight": _weight_shape, "bias": lambda given: (size_of(given, "filters", "weight", 0),)}
)
def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    strides: list[Count] | None = None,
    pads: Pads | None = None,
    dilations: list[Count] | None = None,
    groups: Count = 1,
    filters: Count | None = None,
    kernel: list[Count] | None = None,
) -> Tensor:
    """Cross-correlation with a weight of [filters, channels / groups, *kernel], over any number of spatial axes."""
    expect(weight.ndim >= 3, "a weight with at least 3 axes", weight.shape, weight)
    window = window_over(x.shape, weight.shape[2:], strides, dilations, pads)
    _expect_channels(x, weight.shape[1] * groups)
    _expect_sizes(weight, weight.shape[0], filters, kernel)
    if is_hollow(x) or weight.numel() == 0:
        return _only_bias(x, bias, weight.shape[0], window.counts(x.shape[2:]))
    if len(window.kernel) > MOST_KERNEL_AXES:
        return _conv_by_slices(pad_spatial(x, window.begins, window.ends), weight, bias, window, groups)
    zeros = [0] * len(window.kernel)
    x, padding = (x, window.begins) if window.symmetric else (pad_spatial(x, window.begins, window.ends), zeros)
    return _convolve(x, weight, bias, window.strides, padding, window.dilations, False, zeros, groups)


@core.op(keeps_rows=X, parameters={"weight": _transposed_weight_shape, "bias": _transposed_bias_shape})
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
    filters: Count | None = None,
    kernel: list[Count] | None = None,
) -> Tensor:
    """The gradient of `conv` with respect to its input, with a weight of [channels, filters / groups, *kernel].

    Pads crop the result; `output_size` decides them if given.
    """
    expect(weight.ndim >= 3, "a weight with at least 3 axes", weight.shape, weight)
    automatic = isinstance(pads, str) or bool(output_size)
    window = window_over(x.shape, weight.shape[2:], strides, dilations, None if automatic else pads)
    _expect_channels(x, weight.shape[0])
    _expect_sizes(weight, weight.shape[1] * groups, filters, kernel)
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
    if is_hollow(x) or weight.numel() == 0:
        lengths = zip(x.shape[2:], strides, window.spans, begins, crops, strict=True)
        sizes = [at_least((size - 1) * stride + span - begin - crop, 0) for size, stride, span, begin, crop in lengths]
        return _only_bias(x, bias, weight.shape[1] * groups, sizes)
    if rank > MOST_KERNEL_AXES:
        full = _conv_transpose_by_slices(x, weight, window, groups)
    elif all(isinstance(each, int) and 0 <= each < stride for each, stride in zip(returned, strides, strict=True)):
        return _convolve(x, weight, bias, strides, begins, dilations, True, returned, groups)
    else:
        full = _convolve(x, weight, None, strides, [0] * rank, dilations, True, [0] * rank, groups)
    y = pad_spatial(full, [-begin for begin in begins], [-crop for crop in crops])
    return y if bias is None else y + per_channel(bias, y)


def _only_bias(x: Tensor, bias: Tensor | None, filters: int, sizes: list[int]) -> Tensor:
    expect_shape(bias, filters)
    y = x.new_zeros(x.shape[0], filters, *sizes)
    return y if bias is None else y + per_channel(bias, y)


def _conv_by_slices(padded: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int) -> Tensor:
    """Does without the first spatial axis: its windows join the batch, and their taps join the channels."""
    slices = window.taps(padded, 0, 2).movedim(2, 1).movedim(-1, 3).flatten(2, 3)
    strides, dilations = window.strides[1:], window.dilations[1:]
    y = conv(slices.flatten(0, 1), weight.flatten(1, 2), bias, strides=strides, dilations=dilations, groups=groups)
    return torch.unflatten(y, 0, slices.shape[:2]).movedim(1, 2)


def _conv_transpose_by_slices(x: Tensor, weight: Tensor, window: Window, groups: int) -> Tensor:
    """The uncropped result. Each slice of the first spatial axis gives one slice per tap, and those are summed."""
    (batch, _, depth), taps, slices = x.shape[:3], window.kernel[0], x.movedim(2, 1).flatten(0, 1)
    strides, dilations = window.strides, window.dilations
    y = conv_transpose(slices, weight.flatten(1, 2), strides=strides[1:], dilations=dilations[1:], groups=groups)
    y = y.reshape(batch, depth, weight.shape[1] * groups, taps, *y.shape[2:]).movedim(1, 2).flatten(2, 3)
    starts, offsets = (torch.arange(count, device=x.device) for count in (depth, taps))
    full = y.new_zeros(*y.shape[:2], (depth - 1) * strides[0] + window.spans[0], *y.shape[3:])
    return full.index_add(2, (starts[:, None] * strides[0] + offsets * dilations[0]).flatten(), y)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None, *geometry: Any) -> Tensor:
    return multiplying(lambda x, weight, bias: torch.convolution(x, weight, bias, *geometry), x, weight, bias)


def _expect_channels(x: Tensor, channels: int) -> None:
    # The kernel checks this too, but not on fake tensors, so a trace would have no guard for it.
    if x.shape[1] != channels:
        raise Mismatch(f"{channels} channels, as the weight has", x.shape[1], x)


def _expect_sizes(weight: Tensor, outputs: int, filters: int | None, kernel: list[int] | None) -> None:
    expect_size("filters", filters, outputs, weight)
    if kernel is not None:
        expect_shape(weight, *weight.shape[:2], *kernel)
