"""Padding, and ops that move pixels between axes."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import padding, warping
from graphmill.ops.core.layout import depth_to_space, space_to_depth
from graphmill.ops.core.windows import Count, Margin, pad_spatial
from graphmill.ops.paddle.operands import Layout, channels_first, in_layout, one_value
from graphmill.ops.paddle.twins import twins

type Mode = Literal["constant", "reflect", "edge", "replicate", "circular"]

_MODES: dict[str, padding.PadMode] = {
    "constant": "constant",
    "reflect": "reflect",
    "edge": "edge",
    "replicate": "edge",
    "circular": "wrap",
}


@twins("pad", "pad", "X pad_value")
def pad(x: Tensor, pad_value: Tensor | float = 0.0, *, paddings: list[int]) -> Tensor:
    return padding.pad(x, paddings[::2], paddings[1::2], one_value(pad_value, x.dtype))


def _pad_image(x: Tensor, before: list[int], after: list[int], mode: Mode, value: float, layout: Layout) -> Tensor:
    axes = list(range(2, x.ndim))
    return in_layout(padding.pad(channels_first(x, layout), before, after, value, axes, mode=_MODES[mode]), layout)


@twins("", "pad2d", "X Paddings|paddings")
def pad2d(
    x: Tensor, paddings: list[int], *, mode: Mode = "constant", pad_value: float = 0.0, data_format: Layout = "NCHW"
) -> Tensor:
    """Top, bottom, left, right."""
    return _pad_image(x, paddings[::2], paddings[1::2], mode, pad_value, data_format)


@twins("pad3d", "pad3d", "X Paddings|paddings", renamed="pad_value=value")
def pad3d(
    x: Tensor, paddings: list[int], *, mode: Mode = "constant", pad_value: float = 0.0, data_format: Layout = "NCDHW"
) -> Tensor:
    """Left, right, top, bottom, front, back."""
    return _pad_image(x, paddings[-2::-2], paddings[::-2], mode, pad_value, data_format)


@twins("", "pad_constant_like", "X Y")
def pad_like(like: Tensor, x: Tensor, *, pad_value: float = 0.0) -> Tensor:
    return padding.pad(x, [0] * x.ndim, [new - old for new, old in zip(like.shape, x.shape, strict=True)], pad_value)


@twins("pixel_shuffle", "pixel_shuffle")
def pixel_shuffle(x: Tensor, *, upscale_factor: Count = 1, data_format: Layout = "NCHW") -> Tensor:
    return in_layout(depth_to_space(channels_first(x, data_format), size=upscale_factor), data_format)


@twins("pixel_unshuffle", "pixel_unshuffle")
def pixel_unshuffle(x: Tensor, *, downscale_factor: Count = 1, data_format: Layout = "NCHW") -> Tensor:
    y = space_to_depth(channels_first(x, data_format), size=downscale_factor)
    return in_layout(y, data_format)


@twins("", "space_to_depth")
def reorganize(x: Tensor, *, blocksize: Count = 2) -> Tensor:
    """Darknet's layer: it moves channels into space, and then reads the result in the smaller shape."""
    spread = depth_to_space(x, size=blocksize, order="blocks_first")
    return spread.reshape(x.shape[0], x.shape[1] * blocksize**2, x.shape[2] // blocksize, x.shape[3] // blocksize)


@twins("channel_shuffle", "channel_shuffle")
@twins("", "shuffle_channel", renamed="groups=group")
def channel_shuffle(x: Tensor, *, groups: Count = 1, data_format: Layout = "NCHW") -> Tensor:
    x = channels_first(x, data_format)
    return in_layout(torch.unflatten(x, 1, (groups, x.shape[1] // groups)).transpose(1, 2).flatten(1, 2), data_format)


@twins("temporal_shift", "temporal_shift")
def temporal_shift(x: Tensor, *, seg_num: Count, shift_ratio: float = 0.25, data_format: Layout = "NCHW") -> Tensor:
    """In each run of `seg_num` frames, some channels come from the frame before, and as many from the one after."""
    frames = torch.unflatten(channels_first(x, data_format), 0, (x.shape[0] // seg_num, seg_num))
    first, second = (int(torch.finfo().eps * 8 + int(frames.shape[2]) * shift_ratio * times) for times in (1, 2))
    padded = F.pad(frames, [0, 0] * (x.ndim - 1) + [1, 1])
    parts = [padded[:, :-2, :first], padded[:, 2:, first:second], frames[:, :, second:]]
    return in_layout(torch.cat(parts, 2).flatten(0, 1), data_format)


@twins("unfold", "unfold", "X", "Y")
def unfold(
    x: Tensor, *, kernel_sizes: list[Count], strides: list[Count], paddings: list[Margin], dilations: list[Count]
) -> Tensor:
    """The paddings are top, left, bottom, right."""
    return F.unfold(
        pad_spatial(x, paddings[:2], paddings[2:]), tuple(kernel_sizes), tuple(dilations), 0, tuple(strides)
    )


@twins("fold", "fold", "X", "Y")
def fold(
    x: Tensor,
    *,
    output_sizes: list[Count],
    kernel_sizes: list[Count],
    strides: list[Count],
    paddings: list[Margin],
    dilations: list[Count],
) -> Tensor:
    return warping.fold(x, output_sizes, kernel_sizes, strides=strides, pads=paddings, dilations=dilations)


@twins("", "fsp", "X Y")
def flow_of_solution(x: Tensor, y: Tensor) -> Tensor:
    """The mean product of each channel of `x` with each of `y`."""
    return x.flatten(2) @ y.flatten(2).mT / (x.shape[2] * x.shape[3])


@twins("", "conv_shift", "X Y")
def circular_convolution(x: Tensor, y: Tensor) -> Tensor:
    half = (y.shape[1] - 1) // 2
    return (padding.pad(x, [0, half], [0, half], mode="wrap").unfold(1, y.shape[1], 1) * y[:, None]).sum(-1)


@twins("", "similarity_focus")
def similarity_focus(x: Tensor, *, axis: Literal[1, 2, 3], indexes: list[Margin]) -> Tensor:
    """Marks, in each named slice, the largest elements that share no row or column with a larger marked one."""
    expect(x.ndim == 4 and all(at < x.shape[axis] for at in indexes), "4 axes that hold the indexes", x.shape, x)
    slices = x.movedim(axis, 1)[:, indexes]
    rows, columns = slices.shape[2:]
    places = torch.arange(rows * columns, device=x.device)
    slices, marked = slices.flatten(2), torch.zeros((), dtype=torch.bool, device=x.device)
    for _ in range(min(rows, columns)):
        best = slices.argmax(2, keepdim=True)
        marked = marked | (places == best)
        slices = slices.masked_fill(
            (places // columns == best // columns) | (places % columns == best % columns), -torch.inf
        )
    return marked.any(1).reshape(-1, rows, columns).unsqueeze(axis).expand_as(x).to(x.dtype)
