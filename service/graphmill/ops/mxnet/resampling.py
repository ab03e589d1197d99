"""Layers that resize, crop, pad or warp feature maps of [batch, channels, height, width]."""

import functools
from typing import Annotated, Literal

import msgspec
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import padding
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.resizing import resize
from graphmill.ops.core.warping import affine_grid, grid_sample
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.mxnet.convolution import deconvolution
from graphmill.ops.mxnet.dialect import mxnet

type Scale = Annotated[float, msgspec.Meta(gt=0, lt=2**15)]
type ResizeMode = Literal["size", "like", "odd_scale", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"]

MAX_DISPLACEMENTS = 129  # along each axis of a correlation
_MAX_SIMPLE_NUMERATOR = 256


def expect_maps(*maps: Tensor) -> None:
    for each in maps:
        expect(each.ndim == 4, "batch, channel, height and width", list(each.shape), each)


def _bilinear_kernel(scale: int) -> list[int]:
    return [2 * scale - scale % 2] * 2


@mxnet.op(
    "UpSampling",
    when={"weight": {"sample_type": ("bilinear",)}},
    parameters={"weight": lambda given: (given["data"].shape[1], 1, *_bilinear_kernel(given["scale"]))},
)
def up_sampling(
    data: Tensor,
    weight: Tensor | None = None,
    *more: Tensor,
    scale: Count,
    num_filter: Margin = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
    num_args: int | None = None,
) -> Tensor:
    """Repeats pixels, of `more` inputs too, to the size that `data` gets. "bilinear" deconvolves each channel."""
    expect_maps(data, *more)
    if weight is not None:
        expect(not more, "only data and a weight", "more inputs")
        channels, kernel = weight.shape[0], _bilinear_kernel(scale)
        return deconvolution(
            data,
            weight,
            kernel=kernel,
            stride=[scale] * 2,
            pad=[scale // 2] * 2,
            num_filter=channels,
            num_group=channels,
        )
    height, width = data.shape[2] * scale, data.shape[3] * scale
    parts = [_repeated(data, scale)]
    for each in more:
        parts.append(_repeated(each, height // each.shape[2]))
        expect(parts[-1].shape[2:] == (height, width), "a size that divides the result's evenly", each.shape, each)
        if multi_input_mode == "sum":
            expect_shape(each, *data.shape[:2], *each.shape[2:])
    return torch.cat(parts, 1) if more and multi_input_mode == "concat" else functools.reduce(torch.add, parts)


def _repeated(x: Tensor, scale: int) -> Tensor:
    if isinstance(scale, int) and scale in (2, 4, 8):  # which torch has a kernel for
        return resize(x, scales=[scale, scale], axes=[2, 3], coordinates="asymmetric", rounding="floor")
    return x[:, :, :, None, :, None].expand(-1, -1, -1, scale, -1, scale).flatten(4).flatten(2, 3)


@mxnet.op("_contrib_BilinearResize2D", when={"like": {"mode": ("like",)}})
def bilinear_resize(
    data: Tensor,
    like: Tensor | None = None,
    *,
    height: Count = 1,
    width: Count = 1,
    scale_height: Scale | None = None,
    scale_width: Scale | None = None,
    mode: ResizeMode = "size",
    align_corners: bool = True,
) -> Tensor:
    """Resizes to the given size, by the given scales, to the size of `like`, or to the next even or odd size."""
    expect_maps(data, data if like is None else like)
    olds, sizes = data.shape[2:], [height, width] if like is None else list(like.shape[2:])
    if mode.startswith("to_"):
        step = 1 if mode.endswith("up") else -1
        sizes = [old + step * ((old + ("odd" in mode)) % 2) for old in olds]
    elif mode == "odd_scale" or (mode == "size" and scale_height is not None):
        scales = [each for each in (scale_height, scale_width) if each is not None]
        expect(len(scales) == 2, "both 'scale_height' and 'scale_width'", scales)
        odds = [old % 2 if mode == "odd_scale" else 0 for old in olds]
        sizes = [_scaled(old - odd, scale) + odd for old, odd, scale in zip(olds, odds, scales, strict=True)]
    coordinates: Literal["align_corners", "pytorch_half_pixel"]
    coordinates = "align_corners" if align_corners else "pytorch_half_pixel"
    return resize(data, sizes, axes=[2, 3], mode="linear", coordinates=coordinates)


def _scaled(size: int, scale: float) -> int:
    """The product in float32, rounded down. Only with a simple scale can that stay symbolic."""
    up, down = np.float32(scale).as_integer_ratio()
    return size * up // down if up <= _MAX_SIMPLE_NUMERATOR else int(np.float32(int(size)) * np.float32(scale))


@mxnet.op("Crop")
def crop(
    data: Tensor,
    crop_like: Tensor | None = None,
    *,
    num_args: Literal[1, 2] | None = None,
    offset: tuple[Margin, Margin] = (0, 0),
    h_w: tuple[Margin, Margin] = (0, 0),
    center_crop: bool = False,
) -> Tensor:
    """Cuts out the size of `crop_like`, or `h_w`, at `offset` or in the middle."""
    expect_maps(data, data if crop_like is None else crop_like)
    y = data
    for axis, size, start in zip((2, 3), h_w if crop_like is None else crop_like.shape[2:], offset, strict=True):
        spare = data.shape[axis] - size
        expect(size > 0 and spare >= (0 if center_crop else start), "an input that the crop lies in", data.shape, data)
        y = y.narrow(axis, spare // 2 if center_crop else start, size)
    return y


@mxnet.op("Pad", aliases=("pad",))
def pad(
    data: Tensor, *, mode: Literal["constant", "edge", "reflect"], pad_width: list[Margin], constant_value: float = 0.0
) -> Tensor:
    """`pad_width` has the amounts before and after each axis in turn."""
    return padding.pad(data, pad_width[::2], pad_width[1::2], constant_value, mode=mode)


@mxnet.op("GridGenerator")
def grid_generator(
    data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: tuple[Margin, Margin] = (0, 0)
) -> Tensor:
    """A grid of [batch, 2, height, width] for `BilinearSampler`, from rows of six affine terms or from a flow."""
    if transform_type == "affine":
        expect(data.shape[1:] == (6,), "shape [batch, 6]", list(data.shape), data)
        expect(min(target_shape) > 1, "a 'target_shape' of at least 2 by 2", target_shape)
        return affine_grid(data.unflatten(1, (2, 3)), list(target_shape), align_corners=True).movedim(-1, 1)
    expect(data.ndim == 4 and data.shape[1] == 2, "shape [batch, 2, height, width]", list(data.shape), data)
    rows, columns = (torch.arange(size, dtype=data.dtype, device=data.device) for size in data.shape[2:])
    across, down = (data[:, 0] + columns) / (data.shape[3] - 1), (data[:, 1] + rows[:, None]) / (data.shape[2] - 1)
    return torch.stack([across, down], 1) * 2 - 1


@mxnet.op("BilinearSampler")
def bilinear_sampler(data: Tensor, grid: Tensor) -> Tensor:
    """Reads `data` where the grid's x and y, from -1 to 1, point. Outside it is zero."""
    expect_maps(data, grid)
    return grid_sample(data, grid.movedim(1, -1), align_corners=True)


@mxnet.op("SpatialTransformer")
def spatial_transformer(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: tuple[Margin, Margin] = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
) -> Tensor:
    """`GridGenerator` and then `BilinearSampler`."""
    return bilinear_sampler(data, grid_generator(loc, transform_type=transform_type, target_shape=target_shape))


@mxnet.op("Correlation")
def correlation(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: Count = 1,
    max_displacement: Margin = 1,
    stride1: Count = 1,
    stride2: Count = 1,
    pad_size: Margin = 0,
    is_multiply: bool = True,
) -> Tensor:
    """One channel for each displacement of `data2`: the mean product, or distance, of the two over a patch."""
    expect_maps(data1)
    expect_shape(data2, *data1.shape)
    expect(kernel_size % 2 == 1, "an odd 'kernel_size'", kernel_size)
    starts = range(max_displacement % stride2, 2 * max_displacement + 1, stride2)
    expect(len(starts) <= MAX_DISPLACEMENTS, f"at most {MAX_DISPLACEMENTS} displacements along an axis", len(starts))
    first, second = (F.pad(each, [pad_size] * 4) for each in (data1, data2))
    height, width = (size - 2 * max_displacement for size in first.shape[2:])
    expect(height >= kernel_size and width >= kernel_size, "an input larger than the displacements", data1.shape, data1)
    centre, rows = first.narrow(2, max_displacement, height).narrow(3, max_displacement, width)[:, :, None], []
    for top in starts:
        moved = torch.stack([second.narrow(2, top, height).narrow(3, left, width) for left in starts], 2)
        rows.append((centre * moved if is_multiply else (centre - moved).abs()).mean(1))
    return F.avg_pool2d(torch.cat(rows, 1), kernel_size, stride1)
