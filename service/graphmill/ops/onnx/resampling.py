"""ONNX's ops that resize, warp or reassemble images."""

from typing import Literal

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.resizing import AspectRatio, Coordinates, Interpolation, resize
from graphmill.ops.core.shapes import Size
from graphmill.ops.core.warping import Outside, affine_grid, fold, grid_sample
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.registry import onnx

_NEAREST = {"mode": "nearest"}
_RENAMED: dict[str, Interpolation] = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}


@onnx.op("Resize", since=11, moves=("X",), moves_if=_NEAREST | {"extrapolation_value": 0})
def onnx_resize(
    X: Tensor,
    roi: Tensor | None = None,
    scales: list[float] | None = None,
    sizes: list[Size] | None = None,
    *,
    antialias: bool = False,
    axes: list[int] | None = None,
    coordinate_transformation_mode: Coordinates = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: AspectRatio = "stretch",
    mode: Interpolation = "nearest",
    nearest_mode: Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] = "round_prefer_floor",
) -> Tensor:
    return resize(
        X,
        sizes,
        scales,
        roi,
        axes=axes,
        mode=mode,
        coordinates=coordinate_transformation_mode,
        rounding=nearest_mode,
        aspect_ratio=keep_aspect_ratio_policy,
        antialias=antialias,
        cubic_a=cubic_coeff_a,
        exclude_outside=exclude_outside,
        fill=extrapolation_value,
    )


@onnx.op("Upsample", since=7, moves=("X",), moves_if=_NEAREST)
@onnx.op("Resize", since=10, moves=("X",), moves_if=_NEAREST)
def onnx_upsample(X: Tensor, scales: list[float], *, mode: Literal["nearest", "linear"] = "nearest") -> Tensor:
    """Resizes by `scales`, with the first elements aligned."""
    return resize(X, None, scales, mode=mode, coordinates="asymmetric", rounding="by_scale")


@onnx.op("Upsample")
def onnx_upsample_1(
    X: Tensor, *, height_scale: float, width_scale: float, mode: Literal["nearest", "bilinear"] = "nearest"
) -> Tensor:
    """Resizes images, with their first pixels aligned."""
    return onnx_upsample(X, [1, 1, height_scale, width_scale], mode="linear" if mode == "bilinear" else mode)


@onnx.op("GridSample", since=20, moves=("X",), moves_if=_NEAREST)
def onnx_grid_sample(
    X: Tensor,
    grid: Tensor,
    *,
    align_corners: bool = False,
    mode: Interpolation = "linear",
    padding_mode: Outside = "zeros",
) -> Tensor:
    """Reads `X` at the positions in `grid`, which run from -1 to 1 and list the last axis first."""
    return grid_sample(X, grid, mode=mode, outside=padding_mode, align_corners=align_corners)


@onnx.op("GridSample", since=16, moves=("X",), moves_if=_NEAREST)
def onnx_grid_sample_16(
    X: Tensor,
    grid: Tensor,
    *,
    align_corners: bool = False,
    mode: Literal["nearest", "bilinear", "bicubic"] = "bilinear",
    padding_mode: Outside = "zeros",
) -> Tensor:
    """Reads `X` at the positions in `grid`, which run from -1 to 1 and list the last axis first."""
    return grid_sample(X, grid, mode=_RENAMED[mode], outside=padding_mode, align_corners=align_corners)


@onnx.op("AffineGrid", since=20)
def onnx_affine_grid(theta: Tensor, size: list[Size], *, align_corners: bool = False) -> Tensor:
    """The grid for GridSample that applies the matrices `theta` to an image of `size`."""
    expect(len(size) in (4, 5), "a size of batch, channels and 2 or 3 more axes", size)
    expect(theta.shape[:1] == (size[0],), "one matrix for each image in `size`", theta.shape, theta)
    return affine_grid(theta, size[2:], align_corners=align_corners)


@onnx.op("Col2Im", since=18)
def onnx_col2im(
    input: Tensor,
    image_shape: list[Size],
    block_shape: list[Count],
    *,
    dilations: list[Count] | None = None,
    pads: list[Margin] | None = None,
    strides: list[Count] | None = None,
) -> Tensor:
    """Sums sliding blocks back into an image."""
    return fold(input, image_shape, block_shape, strides=strides, pads=pads, dilations=dilations)
