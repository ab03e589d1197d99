"""Pooling, and its inverse."""

import math
from collections.abc import Callable
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core import pooling
from graphmill.ops.core.windows import Count, Margin, Window, pad_spatial, window_over
from graphmill.ops.paddle.convolution import Algorithm, pads_of, with_overhang
from graphmill.ops.paddle.operands import Layout, channels_first, in_layout
from graphmill.ops.paddle.twins import PADDLE_2, twins

type Kind = Literal["max", "avg"]

_MOST_PYRAMID_LEVELS = 12


def _pooling_op(pir_names: str, since: int, counts_overhang: bool) -> None:
    @twins(pir_names, "pool2d pool3d", "X ksize", since=since)
    def pool(
        x: Tensor,
        kernel_size: list[int],
        *,
        strides: list[Count] | None = None,
        paddings: list[Margin] | None = None,
        ceil_mode: bool = False,
        exclusive: bool = True,
        data_format: Layout = "NCHW",
        pooling_type: Kind,
        global_pooling: bool = False,
        adaptive: bool = False,
        padding_algorithm: Algorithm = "EXPLICIT",
    ) -> Tensor:
        """`exclusive` leaves padding out of a mean. With `adaptive`, the kernel size is the size of the result."""
        x = channels_first(x, data_format)
        if global_pooling or (adaptive and all(size == 1 for size in kernel_size)):
            y = (x.amax if pooling_type == "max" else x.mean)(pooling.spatial_axes(x), keepdim=True)
        elif adaptive:
            y = _adaptive(pooling_type, x, kernel_size)
        else:
            window = _window(x, kernel_size, strides, paddings, padding_algorithm)
            if pooling_type == "max":
                y = _largest(x, window, ceil_mode, outputs=1)[0]
            else:
                y = _mean(x, window, ceil_mode, "input" if exclusive else "window" if counts_overhang else "padding")
        return in_layout(y, data_format)


_pooling_op("", 0, counts_overhang=True)
_pooling_op("pool2d pool3d", PADDLE_2, counts_overhang=False)


def _window(
    x: Tensor, kernel: list[int], strides: list[int] | None, paddings: list[int] | None, algorithm: Algorithm
) -> Window:
    expect(all(0 < size < 2**31 for size in kernel), "kernel sizes of 1 or more", kernel)
    pads = with_overhang(pads_of(paddings, algorithm, len(kernel)), x, kernel, strides)
    return window_over(x.shape, kernel, strides, None, pads)


def _adaptive(kind: Kind, x: Tensor, sizes: list[int], **options: bool) -> Any:
    expect(x.ndim in (4, 5) and len(sizes) == x.ndim - 2, "one size for each of 2 or 3 axes", sizes, x)
    kernel: Callable[..., Any] = getattr(F, f"adaptive_{kind}_pool{len(sizes)}d")
    return kernel(x, sizes, **options)


def _settings(window: Window, ceil_mode: bool) -> dict[str, Any]:
    pads = window.begins + window.ends
    return {"kernel": window.kernel, "strides": window.strides, "pads": pads, "ceil_mode": ceil_mode}


def _may_leave_input(window: Window, ceil_mode: bool) -> bool:
    """Whether the last window can start past the input. Paddle keeps such a window, and the core ops drop it."""
    rows = zip(window.ends, window.strides, window.kernel, strict=True)
    return ceil_mode and any(end + stride > size for end, stride, size in rows)


def _rounded_up(window: Window) -> Window:
    """With the end pads at which rounding down gives the windows of `ceil_mode`."""
    ends = [end + stride - 1 for end, stride in zip(window.ends, window.strides, strict=True)]
    return Window(window.kernel, window.strides, window.dilations, window.begins, ends)


def _largest(x: Tensor, window: Window, ceil_mode: bool, outputs: Any) -> tuple[Tensor, ...]:
    if not _may_leave_input(window, ceil_mode):
        return pooling.max_pool(x, **_settings(window, ceil_mode), outputs=outputs)
    y, *positions = pooling.max_pool(x, **_settings(_rounded_up(window), False), outputs=outputs)
    return y.clamp(min=torch.finfo(x.dtype).min), *positions


def _mean(x: Tensor, window: Window, ceil_mode: bool, count: Literal["input", "padding", "window"]) -> Tensor:
    if not _may_leave_input(window, ceil_mode) and (window.symmetric or count != "padding"):
        return pooling.average_pool(x, **_settings(window, ceil_mode), count=count)
    reach = _rounded_up(window) if ceil_mode else window
    y = pooling.average_pool(x, **_settings(reach, False), count="window")
    if count == "window":
        return y
    # Paddle takes the padding at the end to be as wide as that at the start.
    counted = pad_spatial(x.new_ones(1, 1, *x.shape[2:]), window.begins, window.begins, float(count == "padding"))
    zeros = [0] * len(window.kernel)
    counted = pad_spatial(counted, zeros, [end - begin for begin, end in zip(reach.begins, reach.ends, strict=True)])
    return y / pooling.average_pool(counted, kernel=window.kernel, strides=window.strides)


@twins(
    "max_pool2d_with_index max_pool3d_with_index",
    "max_pool2d_with_index max_pool3d_with_index",
    "X",
    "Out Mask",
    renamed="kernel_size=ksize",
)
def max_pool_with_index(
    x: Tensor,
    *,
    kernel_size: list[int],
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    if global_pooling or adaptive:
        y, positions = _adaptive("max", x, [1] * (x.ndim - 2) if global_pooling else kernel_size, return_indices=True)
    else:
        y, positions = _largest(x, _window(x, kernel_size, strides, paddings, "EXPLICIT"), ceil_mode, outputs=2)
    return y, positions.int()


@twins("lp_pool2d")
def lp_pool(
    x: Tensor,
    kernel_size: list[int],
    *,
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: Layout = "NCHW",
    pooling_type: Literal["lp"] = "lp",
    global_pooling: Literal[False] = False,
    adaptive: Literal[False] = False,
    padding_algorithm: Algorithm = "EXPLICIT",
    norm_type: pooling.Power,
) -> Tensor:
    """Powers keep their sign, and an infinite norm is the largest value."""
    x = channels_first(x, data_format)
    window = _window(x, kernel_size, strides, paddings, padding_algorithm)
    if norm_type == math.inf:
        return in_layout(_largest(x, window, ceil_mode, outputs=1)[0], data_format)
    sums = _mean(x.pow(norm_type), window, ceil_mode, "window") * math.prod(kernel_size)
    return in_layout(sums.pow(1 / norm_type), data_format)


@twins("unpool unpool3d", "unpool unpool3d", "X Indices output_size", idle="unpooling_type")
def unpool(
    x: Tensor,
    indices: Tensor,
    output_size: list[int] | None = None,
    *,
    ksize: list[Count],
    strides: list[Count] | None = None,
    paddings: list[Margin] | None = None,
    padding: list[Margin] | None = None,
    data_format: Literal["NCHW", "NCDHW"] = "NCHW",
) -> Tensor:
    """Each index is a position among the elements of its channel."""
    if not output_size or not any(output_size):
        window = _window(x, ksize, strides, paddings or padding, "EXPLICIT")
        rows = zip(x.shape[2:], window.strides, window.begins, ksize, strict=True)
        output_size = [(size - 1) * stride - 2 * pad + taps for size, stride, pad, taps in rows]
    area = math.prod(output_size)
    channels = torch.arange(x.shape[0] * x.shape[1], device=x.device).reshape(*x.shape[:2], *[1] * (x.ndim - 2))
    positions = channels * area + valid_index(indices, area, from_end=False)
    return pooling.max_unpool(x, positions, [*x.shape[:2], *output_size])


@twins("", "spp")
def spatial_pyramid(x: Tensor, *, pyramid_height: Count, pooling_type: Kind) -> Tensor:
    """Pools into 1, 4, 16, ... bins, and joins them in one row per image."""
    expect(pyramid_height <= _MOST_PYRAMID_LEVELS, f"at most {_MOST_PYRAMID_LEVELS} levels", pyramid_height)
    levels = []
    for bins in (2**level for level in range(pyramid_height)):
        kernel = [(size + bins - 1) // bins for size in map(int, x.shape[2:])]
        pads = [(taps * bins - int(size) + 1) // 2 for taps, size in zip(kernel, x.shape[2:], strict=True)]
        window = _window(x, kernel, kernel, pads, "EXPLICIT")
        y = _largest(x, window, False, outputs=1)[0] if pooling_type == "max" else _mean(x, window, False, "input")
        levels.append(y[:, :, :bins, :bins].flatten(1))
    return torch.cat(levels, 1)
