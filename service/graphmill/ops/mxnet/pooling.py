"""Pooling over windows."""

import math
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.pooling import average_pool, max_pool, spatial_axes
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count, Margin, Window, pad_spatial, window_over
from graphmill.ops.mxnet.convolution import Layout, both_ends, channel_axis
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.schema import OutputCount

type PoolType = Literal["max", "avg", "sum", "lp"]
type Convention = Literal["valid", "full", "same"]


@mxnet.op("Pooling", aliases=("_npx_pooling",))
def pooling(
    data: Tensor,
    *,
    kernel: list[Margin] | None = None,
    pool_type: PoolType = "max",
    global_pool: bool = False,
    pooling_convention: Convention = "valid",
    stride: list[Margin] | None = None,
    pad: list[Margin] | None = None,
    p_value: Literal[1, 2, 3] | None = None,
    count_include_pad: bool | None = None,
    layout: Layout | None = None,
) -> Tensor:
    """The stride is 1 unless given. "full" rounds the count of windows up, even if the last lies in the padding."""
    expect(pool_type != "lp" or p_value is not None, "a 'p_value' for lp pooling", "none")
    x = data if channel_axis(layout) == 1 else data.movedim(-1, 1)
    power = p_value if pool_type == "lp" and p_value else 1
    powers = x if power == 1 else at_least_float32(x) ** power
    if global_pool:
        y = {"max": torch.amax, "avg": torch.mean}.get(pool_type, torch.sum)(powers, spatial_axes(x), True)  # type: ignore[operator]
    else:
        window = _window(x, kernel, stride, pad, pooling_convention)
        y = _pooled(powers, window, pool_type, pooling_convention, counts_padding=count_include_pad is not False)
    y = y if power == 1 else (y.sign() * y.abs() ** (1 / power)).to(x.dtype)
    return y if channel_axis(layout) == 1 else y.movedim(1, -1)  # type: ignore[no-any-return]


@mxnet.op("Pooling_v1")
def pooling_v1(
    data: Tensor,
    *,
    kernel: list[Margin] | None = None,
    pool_type: Literal["max", "avg", "sum"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full"] = "valid",
    stride: list[Margin] | None = None,
    pad: list[Margin] | None = None,
) -> Tensor:
    """The first pooling op. Its padding is zeros even for "max", and a mean is always over the whole kernel."""
    if global_pool:
        return pooling(data, pool_type=pool_type, global_pool=True)
    window = _window(data, kernel, stride, pad, pooling_convention)
    y = pooling(
        pad_spatial(data, window.begins, window.ends),
        kernel=kernel,
        pool_type="max" if pool_type == "max" else "sum",
        pooling_convention=pooling_convention,
        stride=stride,
    )
    return y / math.prod(window.kernel) if pool_type == "avg" else y


@mxnet.op("_contrib_AdaptiveAvgPooling2D")
def adaptive_avg_pooling(data: Tensor, *, output_size: list[Count] | None = None) -> Tensor:
    """The means of as many bins as `output_size` says, by default of one."""
    expect(data.ndim == 4, "batch, channel, height and width", list(data.shape), data)
    sizes = output_size or [1]
    expect(len(sizes) <= 2, "one or two values in 'output_size'", sizes)
    return F.adaptive_avg_pool2d(data, (sizes[0], sizes[-1]))


def _window(
    x: Tensor, kernel: list[int] | None, stride: list[int] | None, pad: list[int] | None, convention: Convention
) -> Window:
    window = window_over(x.shape, kernel or [], stride, None, both_ends(pad))
    expect(min(window.kernel + window.strides) > 0, "a kernel and a stride above 0", (kernel, stride))
    expect(convention != "same" or window.begins == [0], 'one axis and no pad for "same"', pad)
    for size, taps, margin in zip(x.shape[2:], window.kernel, window.begins, strict=True):
        expect(taps <= size + 2 * margin, f"an input no smaller than the kernel {kernel}", list(x.shape), x)
    return window


def _pooled(x: Tensor, window: Window, kind: PoolType, convention: Convention, *, counts_padding: bool) -> Tensor:
    kernel, strides, margins = window.kernel, window.strides, window.begins
    # How far past the padding a window may reach.
    overhang = [size - 1 for size in {"valid": [1] * len(kernel), "full": strides, "same": kernel}[convention]]
    ends = [margin + more for margin, more in zip(margins, overhang, strict=True)]
    # Then torch's `ceil_mode`, which drops a window that starts past the input, drops none.
    all_meet_input = convention != "same" and all(end < size for end, size in zip(ends, kernel, strict=True))
    ceil_mode = convention == "full"
    if kind == "max" and all_meet_input:
        return max_pool(
            x, kernel=kernel, strides=strides, pads=margins * 2, ceil_mode=ceil_mode, outputs=OutputCount(1)
        )[0]
    if kind == "max":
        y = max_pool(x, kernel=kernel, strides=strides, pads=margins + ends, outputs=OutputCount(1))[0]
        return y.clamp(min=torch.finfo(y.dtype).min) if y.is_floating_point() else y
    if kind == "avg" and all_meet_input:
        count: Literal["padding", "input"] = "padding" if counts_padding else "input"
        return average_pool(x, kernel=kernel, strides=strides, pads=margins * 2, ceil_mode=ceil_mode, count=count)

    def means(values: Tensor, padding: float) -> Tensor:
        padded = pad_spatial(pad_spatial(values, margins, margins, padding), [0] * len(kernel), overhang)
        return average_pool(padded, kernel=kernel, strides=strides)

    wide, taps = at_least_float32(x), math.prod(kernel)
    if kind != "avg":
        return (means(wide, 0) * taps).to(x.dtype)
    shares = means(wide.new_ones(1, 1, *x.shape[2:]), float(counts_padding))
    return (means(wide, 0) / shares.clamp(min=1 / taps)).to(x.dtype)
