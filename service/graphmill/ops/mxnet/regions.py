"""Pooling the features inside regions. A region is a row that starts with the index of its image."""

from typing import Annotated

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core import detection
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.mxnet.resampling import expect_maps

MAX_SAMPLES = 256  # along each axis of a bin

type Ratio = Annotated[int, msgspec.Meta(le=MAX_SAMPLES)]  # of samples to a bin. Below 1, one for each pixel


@mxnet.op("ROIPooling", aliases=("_npx_roi_pooling",))
def roi_pooling(data: Tensor, rois: Tensor, *, pooled_size: tuple[Count, Count], spatial_scale: float) -> Tensor:
    """The largest pixel in each bin of each region [image, x1, y1, x2, y2]. A region of no image gives zeros."""
    images = _images(data, rois, 5)
    exists = (images >= 0) & (images < data.shape[0])
    y = detection.roi_max_pool(data, rois[:, 1:], images * exists, size=pooled_size, scale=spatial_scale)
    return torch.where(exists[:, None, None, None], y, 0)


@mxnet.op("_contrib_ROIAlign")
def roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: tuple[Count, Count],
    spatial_scale: float,
    sample_ratio: Ratio = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """The mean of interpolated samples in each bin. A region whose image is negative gives zeros."""
    images = _images(data, rois, 5)
    y = detection.roi_align(
        data, rois[:, 1:], images.clamp(min=0),
        size=pooled_size, scale=spatial_scale, samples=max(sample_ratio, 0), half_pixel=aligned,
    )  # fmt: skip
    if position_sensitive:
        bins = pooled_size[0] * pooled_size[1]
        expect(data.shape[1] % bins == 0, "as many channels for each bin", list(data.shape), data)
        y = y.flatten(2).unflatten(1, (data.shape[1] // bins, bins)).diagonal(0, 2, 3).unflatten(2, pooled_size)
    return torch.where(images[:, None, None, None] >= 0, y, 0)


@mxnet.op("_contrib_RROIAlign")
def rotated_roi_align(
    data: Tensor, rois: Tensor, *, pooled_size: tuple[Count, Count], spatial_scale: float, sampling_ratio: Ratio = -1
) -> Tensor:
    """`_contrib_ROIAlign` for regions of [image, x, y, width, height, angle in degrees]."""
    images = valid_index(_images(data, rois, 6), data.shape[0], from_end=False)[:, None, None, None]
    x, y, width, height = (rois[:, 1:5, None, None, None] * spatial_scale).unbind(1)
    angle, along = rois[:, 5, None, None, None].deg2rad(), list[list[tuple[Tensor, Tensor]]]()
    for extent, bins in zip((height.clamp(min=1), width.clamp(min=1)), pooled_size, strict=True):
        counts = torch.full_like(extent, sampling_ratio) if sampling_ratio > 0 else (extent / bins).ceil()
        counts = expect_values(
            counts, counts <= MAX_SAMPLES, lambda: f"at most {MAX_SAMPLES} pixels a bin", otherwise=1
        )
        most = sampling_ratio if sampling_ratio > 0 else int(F.pad(counts.flatten(), (1, 0), value=1).max())
        starts = torch.arange(bins, device=data.device).reshape(-1, *[1] * (not along))
        places = [(starts + (step + 0.5) / counts) * extent / bins - extent / 2 for step in range(most)]
        along.append([(place, (step < counts) / counts) for step, place in enumerate(places)])
    channels, total = torch.arange(data.shape[1], device=data.device)[:, None, None], data.new_zeros(())
    for down, row_share in along[0]:
        for across, column_share in along[1]:
            rows = down * angle.cos() - across * angle.sin() + y
            columns = across * angle.cos() + down * angle.sin() + x
            total = total + _sampled(data, images, channels, rows, columns, 1)[0] * row_share * column_share
    return total


@mxnet.op("_contrib_PSROIPooling")
def ps_roi_pooling(
    data: Tensor, rois: Tensor, *, spatial_scale: float, output_dim: Count, pooled_size: Count, group_size: Margin = 0
) -> Tensor:
    """The mean of the whole pixels in each bin, from the channels that belong to that bin."""
    images, channels = _sources(data, rois, output_dim, pooled_size, group_size or pooled_size)
    starts, extents = _frames(rois, spatial_scale)
    edges = torch.arange(pooled_size + 1, device=data.device) * (extents / pooled_size)[..., None] + starts[..., None]
    bounds = [
        [each.long().clamp(0, size) for each in (edge[:, :-1].floor(), edge[:, 1:].ceil())]
        for edge, size in zip(edges.unbind(1), (data.shape[3], data.shape[2]), strict=True)
    ]
    (left, right), (top, bottom) = (x[:, None, None] for x in bounds[0]), (y[:, None, :, None] for y in bounds[1])
    # Each entry is the sum of all that lies above it and to its left.
    sums = F.pad(data.double().cumsum(2).cumsum(3), (1, 0, 1, 0))
    total = sums[images, channels, bottom, right] - sums[images, channels, top, right]
    total = total - (sums[images, channels, bottom, left] - sums[images, channels, top, left])
    return (total / ((bottom - top) * (right - left)).clamp(min=1)).to(data.dtype)


@mxnet.op("_contrib_DeformablePSROIPooling", when={"trans": {"no_trans": (False,)}})
def deformable_ps_roi_pooling(
    data: Tensor,
    rois: Tensor,
    trans: Tensor | None = None,
    *,
    spatial_scale: float,
    output_dim: Count,
    group_size: Count,
    pooled_size: Count,
    part_size: Margin = 0,
    sample_per_part: Annotated[int, msgspec.Meta(ge=1, le=MAX_SAMPLES)] = 1,
    trans_std: float = 0.0,
    no_trans: bool = False,
) -> Tensor:
    """The mean of interpolated samples in each bin, from that bin's channels. `trans` moves the bins of each class."""
    images, channels = _sources(data, rois, output_dim, pooled_size, group_size)
    starts, extents = (each[:, :, None, None, None] for each in _frames(rois, spatial_scale))
    bins, steps = torch.arange(pooled_size, device=data.device), extents / pooled_size
    corners = torch.stack(torch.broadcast_tensors(bins, bins[:, None]))[:, None] * steps + (starts - 0.5)
    if trans is not None:
        parts, classes = part_size or pooled_size, trans.shape[1] // 2 if trans.ndim == 4 else 0
        expect_shape(trans, rois.shape[0], 2 * max(classes, 1), parts, parts)
        expect(output_dim % classes == 0, "as many output channels for each class", list(trans.shape), trans)
        owners, cells = (
            torch.arange(output_dim, device=data.device) // (output_dim // classes),
            bins * parts // pooled_size,
        )
        moves = trans.unflatten(1, (classes, 2)).transpose(1, 2)[:, :, owners[:, None, None], cells[:, None], cells]
        corners = corners + moves * trans_std * extents
    (left, top), (across, down) = corners.unbind(1), (steps / sample_per_part).unbind(1)
    total = count = data.new_zeros(())
    for row in range(sample_per_part):
        for column in range(sample_per_part):
            values, inside = _sampled(data, images, channels, top + row * down, left + column * across, 0.5)
            total, count = total + values, count + inside
    return total / count.clamp(min=1)


def _images(data: Tensor, rois: Tensor, columns: int) -> Tensor:
    expect_maps(data)
    expect(data.shape[2] * data.shape[3] > 0, "at least one pixel", list(data.shape), data)
    expect(rois.shape[1:] == (columns,), f"shape [regions, {columns}]", list(rois.shape), rois)
    return rois[:, 0].long()


def _sources(data: Tensor, rois: Tensor, outputs: int, bins: int, groups: int) -> tuple[Tensor, Tensor]:
    """The image and the channel that each element of [regions, outputs, bins, bins] is pooled from."""
    images = valid_index(_images(data, rois, 5), data.shape[0], from_end=False)
    expect(data.shape[1] >= outputs * groups**2, f"{outputs * groups**2} channels", list(data.shape), data)
    cells = torch.arange(bins, device=data.device) * groups // bins
    channels = (torch.arange(outputs, device=data.device)[:, None, None] * groups + cells[:, None]) * groups + cells
    return images[:, None, None, None], channels


def _frames(rois: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The x and y at which each region starts, and its width and height, with its corners on whole pixels."""
    corners = (rois[:, 1:] + 0.5 * rois[:, 1:].sign()).trunc()
    starts = corners[:, :2] * scale
    return starts, ((corners[:, 2:] + 1) * scale - starts).clamp(min=0.1)


def _sampled(
    data: Tensor, images: Tensor, channels: Tensor, rows: Tensor, columns: Tensor, margin: float
) -> tuple[Tensor, Tensor]:
    """Interpolated values, and which positions lie within `margin` of the image. The others read zero."""
    inside, taps = torch.ones((), dtype=torch.bool, device=data.device), []
    for at, size in zip((rows, columns), data.shape[2:], strict=True):
        inside = inside & (at >= -margin) & (at <= size - 1 + margin)
        near = at.nan_to_num().clamp(0, size - 1)
        taps.append([(near.long(), 1 - near.frac()), ((near.long() + 1).clamp(max=size - 1), near.frac())])
    values = [data[images, channels, y, x] * down * across for y, down in taps[0] for x, across in taps[1]]
    return torch.where(inside, sum(values[1:], values[0]), 0), inside
