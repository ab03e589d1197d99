"""Pooling the features inside regions. Their LoD, or counts by image, tell which image each belongs to."""

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import detection
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import Items, lengths_of, nested, owners
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.boxes import expect_boxes, image_offsets
from graphmill.ops.paddle.control_flow import levels_of, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.paddle.operands import round_away
from graphmill.ops.values import Ragged

_NEAR = 1e-4


def _images(x: Tensor, regions: Items, counts: Tensor | None, offsets: Tensor | None = None) -> Tensor:
    expect(x.ndim == 4, "features of [batch, channels, height, width]", list(x.shape), x)
    starts = image_offsets(regions, counts if offsets is None else lengths_of(offsets.flatten()))
    expect(starts.shape[0] == x.shape[0] + 1, f"regions for {x.shape[0]} images", starts.shape[0] - 1, regions)
    return owners(starts, rows_of(regions).shape[0])


@pir.op()
@paddle.op(outputs=("Out",), keeps_rows=())
def roi_align(
    X: Tensor,
    ROIs: Tensor | Ragged,
    RoisNum: Tensor | None = None,
    RoisLod: Tensor | None = None,
    *,
    pooled_height: Count = 1,
    pooled_width: Count = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    expect(sampling_ratio <= 256, "at most 256 samples along a bin", sampling_ratio)
    images, size, samples = _images(X, ROIs, RoisNum, RoisLod), (pooled_height, pooled_width), max(sampling_ratio, 0)
    return detection.roi_align(
        X, rows_of(ROIs), images, size=size, scale=spatial_scale, samples=samples, half_pixel=aligned
    )


@pir.op()
@paddle.op(outputs=("Out",), keeps_rows=())
def roi_pool(
    X: Tensor,
    ROIs: Tensor | Ragged,
    RoisNum: Tensor | None = None,
    RoisLod: Tensor | None = None,
    *,
    pooled_height: Count = 1,
    pooled_width: Count = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    images, size = _images(X, ROIs, RoisNum, RoisLod), (pooled_height, pooled_width)
    return detection.roi_max_pool(X, rows_of(ROIs), images, size=size, scale=spatial_scale)


def _edges(starts: Tensor, sizes: Tensor, bins: int) -> tuple[Tensor, Tensor]:
    """Where each bin starts and ends along one axis, as [regions, bins, 1]."""
    edges = torch.arange(bins + 1, device=starts.device) * (sizes / bins)[:, None] + starts[:, None]
    return edges[:, :-1, None], edges[:, 1:, None]


def _by_image(weights: Tensor, images: Tensor, count: int) -> Tensor:
    """From [regions, bins, rows] to [regions, bins, images, rows]."""
    return weights[:, :, None] * (images[:, None] == torch.arange(count, device=images.device))[:, None, :, None]


@pir.op()
@paddle.op(outputs=("Out",), keeps_rows=())
def psroi_pool(
    X: Tensor,
    ROIs: Tensor | Ragged,
    RoisNum: Tensor | None = None,
    *,
    output_channels: Count = 1,
    pooled_height: Count = 1,
    pooled_width: Count = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    """R-FCN's: each bin is the mean of the whole pixels of a channel of its own."""
    images, bins, weights = _images(X, ROIs, RoisNum), (pooled_height, pooled_width), []
    expect_boxes(boxes := rows_of(ROIs))
    expect_shape(X, X.shape[0], output_channels * pooled_height * pooled_width, *X.shape[2:])
    whole = round_away(boxes)
    starts, ends = whole[:, :2].flip(1) * spatial_scale, (whole[:, 2:].flip(1) + 1) * spatial_scale
    for axis in range(2):
        low, high = _edges(starts[:, axis], (ends - starts)[:, axis].clamp(min=0.1), bins[axis])
        pixels = torch.arange(X.shape[2 + axis], device=X.device)
        inside = ((pixels >= low.floor()) & (pixels < high.ceil())).to(X.dtype)
        weights.append(inside / inside.sum(2, keepdim=True).clamp(min=1))
    planes = torch.unflatten(X, 1, (output_channels, *bins))
    rows = torch.einsum("ncpqhw,rpnh->rcpqw", planes, _by_image(weights[0], images, X.shape[0]))
    return (rows * weights[1][:, None, None]).sum(4)


@paddle.op(outputs=("Out",), keeps_rows=())
def prroi_pool(
    X: Tensor,
    ROIs: Tensor | Ragged,
    BatchRoINums: Tensor | None = None,
    *,
    pooled_height: Count = 1,
    pooled_width: Count = 1,
    spatial_scale: float = 1.0,
) -> Tensor:
    """Each bin is the exact mean of the interpolated features over it."""
    images, weights = _images(X, ROIs, BatchRoINums), []
    expect_boxes(boxes := rows_of(ROIs) * spatial_scale)
    starts, sizes = boxes[:, :2].flip(1), (boxes[:, 2:] - boxes[:, :2]).flip(1).clamp(min=0)
    for axis, bins in enumerate((pooled_height, pooled_width)):
        edges, pixels = _edges(starts[:, axis], sizes[:, axis], bins), torch.arange(X.shape[2 + axis], device=X.device)
        low, high = ((edge - pixels).clamp(-1, 1) for edge in edges)
        # The integral of the hat function that spreads each pixel.
        covered, width = high - low - (high * high.abs() - low * low.abs()) / 2, sizes[:, axis, None, None] / bins
        weights.append((covered / torch.where(width > 0, width, 1)).to(X.dtype))
    rows = torch.einsum("nchw,rpnh->rcpw", X, _by_image(weights[0], images, X.shape[0]))
    return torch.einsum("rcpw,rqw->rcpq", rows, weights[1])


def _interpolated(x: Tensor, images: Tensor, channels: Tensor, columns: Tensor, rows: Tensor) -> Tensor:
    """All four broadcast together. A point past an edge is moved onto it."""
    taps = []
    for at, size in (rows, x.shape[2]), (columns, x.shape[3]):
        within = at.nan_to_num(0).clamp(0, size - 1)
        taps.append([(within.long(), 1 - within.frac()), (within.ceil().long(), within.frac())])
    parts = [x[images, channels, row, column] * (up * along) for row, up in taps[0] for column, along in taps[1]]
    return torch.stack(parts).sum(0).to(x.dtype)


@paddle.op(outputs=("Output",), keeps_rows=())
def deformable_psroi_pooling(
    Input: Tensor,
    ROIs: Tensor | Ragged,
    Trans: Tensor | None = None,
    *,
    no_trans: bool,
    spatial_scale: float,
    output_dim: Count,
    group_size: tuple[Count, Count],
    pooled_height: Count,
    pooled_width: Count,
    part_size: tuple[Count, Count],
    sample_per_part: Count,
    trans_std: float,
) -> Tensor:
    """Each bin is the mean of its samples that lie in the image, once `Trans` has moved it by a share of its region."""
    images, device = _images(Input, ROIs, None), Input.device
    expect_boxes(boxes := round_away(rows_of(ROIs)))
    needed = output_dim * group_size[0] * group_size[1]
    expect(Input.shape[1] >= needed, f"{needed} channels", Input.shape[1], Input)
    # All that follows is [regions, channels, bin rows, bin columns, sample rows, sample columns].
    channels = torch.arange(output_dim, device=device).reshape(-1, 1, 1, 1, 1)
    rows = torch.arange(pooled_height, device=device).reshape(-1, 1, 1, 1)
    columns = torch.arange(pooled_width, device=device).reshape(-1, 1, 1)
    samples = torch.arange(sample_per_part, device=device) / sample_per_part
    shares = [(columns + samples) / pooled_width, (rows + samples[:, None]) / pooled_height]
    if not no_trans:
        classes = 0 if Trans is None else Trans.shape[1] // 2
        expect(
            classes > 0 and output_dim % classes == 0, f"shifts for classes that share {output_dim} channels", classes
        )
        assert Trans is not None
        expect_shape(Trans, boxes.shape[0], 2 * classes, *part_size)
        parts = rows * part_size[0] // pooled_height, columns * part_size[1] // pooled_width
        for axis in range(2):
            shifts = Trans[:, 2 * (channels // (output_dim // classes)) + axis, parts[0], parts[1]]
            shares[axis] = shares[axis] + shifts * trans_std
    corners = boxes.T.reshape(4, boxes.shape[0], 1, 1, 1, 1, 1)
    starts, sizes = corners[:2] * spatial_scale - 0.5, ((corners[2:] + 1 - corners[:2]) * spatial_scale).clamp(min=0.1)
    x, y = (starts[axis] + shares[axis] * sizes[axis] for axis in range(2))
    inside = (x >= -0.5) & (x <= Input.shape[3] - 0.5) & (y >= -0.5) & (y <= Input.shape[2] - 0.5)
    planes = channels * group_size[0] + rows * group_size[0] // pooled_height
    planes = planes * group_size[1] + columns * group_size[1] // pooled_width
    values = _interpolated(Input, images.reshape(-1, 1, 1, 1, 1, 1), planes, x, y)
    return (values * inside).sum((4, 5)) / inside.sum((4, 5)).clamp(min=1)


def _perspective(corners: Tensor, height: int, width: int) -> Tensor:
    """For [regions, 4, 2], the matrices from output pixels to features. Each region keeps its aspect if it fits."""
    sides = (corners - corners.roll(-1, 1)).norm(dim=2)
    rows = max(height, 2) - 1
    columns = ((sides[:, 0] + sides[:, 2]) * rows / (sides[:, 1] + sides[:, 3]) + 0.5).floor().nan_to_num(0, 0)
    columns = columns.clamp(max=width - 1).clamp(min=1)[:, None]
    first, second, third, fourth = corners.unbind(1)

    def cross(p: Tensor, q: Tensor) -> Tensor:
        return p[:, :1] * q[:, 1:] - q[:, :1] * p[:, 1:]

    one, other, skew = second - third, fourth - third, first - second + third - fourth
    across, down = cross(skew, other) / (cross(one, other) + 1e-5), cross(one, skew) / (cross(one, other) + 1e-5)
    by_column = torch.cat([second - first + across * second, across], 1) / columns
    by_row = torch.cat([fourth - first + down * fourth, down], 1) / rows
    return torch.stack([by_column, by_row, F.pad(first, (0, 1), value=1)], 2)


def _in_quadrangles(points: Tensor, corners: Tensor) -> Tensor:
    """For [regions, points, 2]. A point near an edge is inside."""
    x, y = points[..., None, 0], points[..., None, 1]
    (x1, y1), (x2, y2) = corners[:, None].unbind(3), corners.roll(-1, 1)[:, None].unbind(3)
    is_flat, low, high = (y1 - y2).abs() < _NEAR, y1.minimum(y2), y1.maximum(y2)
    beyond = (y - y1) * (x2 - x1) / (y2 - y1) + x1 - x
    on_flat = ((y - y1).abs() < _NEAR) & ((y - y2).abs() < _NEAR)
    on_flat = on_flat & (x > x1.minimum(x2) - _NEAR) & (x < x1.maximum(x2) + _NEAR)
    on_edge = torch.where(is_flat, on_flat, (beyond.abs() < _NEAR) & (y > low - _NEAR) & (y < high + _NEAR))
    crossings = (~is_flat & (y >= low + _NEAR) & (y <= high + _NEAR) & (beyond > _NEAR)).sum(2)
    return on_edge.any(2) | (crossings % 2 == 1)


@paddle.op(outputs=("Out", "Mask", "TransformMatrix"), keeps_rows=())
def roi_perspective_transform(
    X: Tensor,
    ROIs: Tensor | Ragged,
    *,
    transformed_height: Count = 1,
    transformed_width: Count = 1,
    spatial_scale: float = 1.0,
) -> tuple[Items, Tensor, Tensor]:
    """Straightens each quadrangle, whose corners go clockwise from the top left."""
    images, quadrangles, size = _images(X, ROIs, None), rows_of(ROIs), (transformed_height, transformed_width)
    expect_shape(quadrangles, quadrangles.shape[0], 8)
    corners = torch.unflatten(quadrangles, 1, (4, 2)) * spatial_scale
    matrices = _perspective(corners, *size)
    rows, columns = (
        each.flatten() for each in torch.meshgrid(*(torch.arange(n).to(corners) for n in size), indexing="ij")
    )
    mapped = (
        matrices[:, None, :, 0] * columns[:, None] + matrices[:, None, :, 1] * rows[:, None] + matrices[:, None, :, 2]
    )
    points, last = mapped[..., :2] / mapped[..., 2:], corners.new_tensor([X.shape[3] - 1, X.shape[2] - 1])
    inside = _in_quadrangles(points, corners) & ((points >= _NEAR - 0.5) & (points <= last + 0.5 - _NEAR)).all(2)
    channels = torch.arange(X.shape[1], device=X.device)[:, None]
    values = _interpolated(X, images[:, None, None], channels, *points[:, None].unbind(3))
    pooled = torch.unflatten(values * inside[:, None], 2, size)
    return nested(pooled, levels_of(ROIs)), torch.unflatten(inside, 1, size)[:, None].int(), matrices.flatten(1)
