"""Resizing images, and sampling them on a grid."""

from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import warping
from graphmill.ops.core.precision import as_float
from graphmill.ops.core.resizing import RADIUS, Interpolation, tap_weights
from graphmill.ops.paddle.operands import Layout, channels_first, in_layout
from graphmill.ops.paddle.twins import twins

type Method = Literal["nearest", "linear", "bilinear", "trilinear", "bicubic"]

_METHODS = ("bilinear", "nearest", "linear", "trilinear", "bicubic")
_MAX_SIMPLE_NUMERATOR = 256


def _resizing_op(pir_names: str, older_names: str, steps_by_scale: bool) -> None:
    @twins(pir_names, older_names, "X OutSize SizeTensor Scale", renamed="data_format=data_layout")
    def interpolate(
        x: Tensor,
        out_size: list[int] | None = None,
        size_tensor: list[int] | None = None,
        scale_tensor: list[float] | None = None,
        *,
        data_format: Layout = "NCHW",
        out_d: int = 0,
        out_h: int = 0,
        out_w: int = 0,
        scale: list[float] | None = None,
        interp_method: Method = "bilinear",
        align_corners: bool = True,
        align_mode: Literal[0, 1] = 1,
    ) -> Tensor:
        """The size comes from the first that is given of the size tensors, `out_size`, a scale and `out_h`."""
        expect(3 <= x.ndim <= 5, "batch, channel and 1 to 3 more axes", x.shape, x)
        x = channels_first(x, data_format)
        olds, scales = list(x.shape[2:]), [] if size_tensor else scale_tensor or scale or []
        scales = (scales * len(olds))[: len(olds)] if all(each > 0 for each in scales) else []
        sizes = size_tensor or out_size or list(map(_scaled, olds, scales)) or [out_d, out_h, out_w][-len(olds) :]
        expect(len(sizes) == len(olds) and all(size > 0 for size in sizes), f"{len(olds)} sizes above 0", sizes)
        mode: Interpolation = {"nearest": "nearest", "bicubic": "cubic"}.get(interp_method, "linear")  # type: ignore[assignment]
        centred = not align_corners and (mode == "cubic" or (mode == "linear" and align_mode == 0))
        return in_layout(
            _resized(x, sizes, scales if steps_by_scale else [], mode, align_corners, centred), data_format
        )


_resizing_op("", " ".join(f"{name}_interp" for name in _METHODS), steps_by_scale=False)
_resizing_op(
    " ".join(f"{name}_interp" for name in _METHODS),
    " ".join(f"{name}_interp_v2" for name in _METHODS),
    steps_by_scale=True,
)


def _scaled(size: int, scale: float) -> int:
    expect(scale < 2**31, "a scale below 2**31", scale)
    up, down = float(scale).as_integer_ratio()
    if up <= _MAX_SIMPLE_NUMERATOR:
        return size * up // down
    # The product is taken in the precision that the file holds the scale in.
    single = np.float32(scale)
    return int(np.float32(int(size)) * single) if float(single) == scale else int(int(size) * scale)


def _resized(
    x: Tensor, sizes: list[int], scales: list[float], mode: Interpolation, corners: bool, centred: bool
) -> Tensor:
    pairs = list(zip(x.shape[2:], sizes, strict=True))
    if all(old == new for old, new in pairs):
        return x
    ratios = [float(scale).as_integer_ratio() for scale in scales]
    is_exact = all(new * down == old * up for (old, new), (up, down) in zip(pairs, ratios, strict=False))
    if x.is_floating_point() and is_exact:
        if mode == "nearest" and not corners and all(any(new == old * k for k in (1, 2, 4, 8)) for old, new in pairs):
            return F.interpolate(x, sizes, mode="nearest")
        if mode != "nearest" and (corners or centred) and all(new > 1 for new in sizes):
            name = "bicubic" if mode == "cubic" else ("linear", "bilinear", "trilinear")[len(sizes) - 1]
            return F.interpolate(x, sizes, mode=name, align_corners=corners)
    y = x if mode == "nearest" else as_float(x)
    for axis, (old, new) in reversed(list(enumerate(pairs, 2))):
        up, down = (old - 1, new - 1) if corners else (1, scales[axis - 2]) if scales else (old, new)
        # Ties decide the nearest, so the step is rounded to float32 as Paddle's is.
        step = (torch.full((), up, dtype=torch.float64, device=x.device) / down).float() if new > 1 else 0.0
        steps = torch.arange(new, dtype=torch.float32, device=x.device)
        at = (steps + 0.5) * step - 0.5 if centred else steps * step
        if mode == "nearest":
            y = y.index_select(axis, (at.double() + 0.5 if corners else at).long().clamp(max=old - 1))
        else:
            y = _blended(y, axis, at, mode)
    return y.to(x.dtype)


def _blended(x: Tensor, axis: int, at: Tensor, mode: Interpolation) -> Tensor:
    before, total = at.floor(), x.new_zeros(())
    for offset in range(1 - RADIUS[mode], 1 + RADIUS[mode]):
        weights = tap_weights(before + offset - at, mode).reshape(-1, *[1] * (x.ndim - axis - 1))
        total = total + x.index_select(axis, (before.long() + offset).clamp(0, x.shape[axis] - 1)) * weights
    return total


@twins("grid_sample", "grid_sampler", "X Grid", "Output")
def grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding_mode: warping.Outside = "zeros",
    align_corners: bool = True,
) -> Tensor:
    kind: Interpolation = "nearest" if mode == "nearest" else "linear"
    return warping.grid_sample(x, grid, mode=kind, outside=padding_mode, align_corners=align_corners)


@twins("affine_grid", "affine_grid", "Theta OutputShape|output_shape", "Output")
def affine_grid(theta: Tensor, output_shape: list[int], *, align_corners: bool = True) -> Tensor:
    return warping.affine_grid(theta, output_shape[2:], align_corners=align_corners)
