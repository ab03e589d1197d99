"""ONNX's ops that lay elements out anew, where they differ from the core ops."""

from typing import Annotated, Literal

import msgspec
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.layout import BlockOrder, depth_to_space, space_to_depth
from graphmill.ops.core.padding import PadMode, pad
from graphmill.ops.core.shapes import concat, distinct_axes, expect_sizes, reshape, slice_axes, split, tile
from graphmill.ops.registry import onnx
from graphmill.ops.schema import OutputCount

_Positive = Annotated[int, msgspec.Meta(ge=1)]
_BlockOrder = Literal["DCR", "CRD"]
_ORDERS: dict[_BlockOrder, BlockOrder] = {"DCR": "blocks_first", "CRD": "channels_first"}
_OPEN_ENDS = (2**31 - 1, 2**63 - 1)


@onnx.op("Reshape", moves=("data",))
def onnx_reshape(data: Tensor, shape: list[int], *, allowzero: bool = False) -> Tensor:
    """A size of -1 is whatever fits. A 0 copies the input's size, unless `allowzero` is set."""
    if allowzero:
        return data.reshape(shape)
    expect(all(size != 0 for size in shape[data.ndim :]), "a 0 only where the input has an axis", shape)
    shape = [data.shape[at] if at < data.ndim and size == 0 else size for at, size in enumerate(shape)]
    return reshape(data, shape)


@onnx.op("Concat", since=4, moves=("inputs",))
def onnx_concat(*inputs: Tensor, axis: int) -> Tensor:
    return concat(*inputs, axis=axis)


@onnx.op("Concat", moves=("inputs",))
def onnx_concat_1(*inputs: Tensor, axis: int = 1) -> Tensor:
    return concat(*inputs, axis=axis)


@onnx.op("Tile", moves=("input",))
def onnx_tile_1(input: Tensor, tiles: int, axis: int) -> Tensor:
    """Repeat the whole tensor along one axis."""
    axis = valid_axis(axis, input.ndim)
    return tile(input, [tiles if each == axis else 1 for each in range(input.ndim)])


@onnx.op("Split", moves=("input",))
def onnx_split(
    input: Tensor,
    split_: list[int] | None = None,
    *,
    axis: int = 0,
    num_outputs: _Positive | None = None,
    count: OutputCount,
) -> tuple[Tensor, ...]:
    expect(num_outputs in (None, count), f"{num_outputs} outputs", count)
    if not split_ and num_outputs is None:
        length = input.shape[valid_axis(axis, input.ndim)]
        expect(length % count == 0, f"an axis that divides into {count} equal pieces", length, input)
    return split(input, split_, axis=axis, count=count)


@onnx.op("DynamicSlice", moves=("data",))
@onnx.op("Slice", moves=("data",))
def onnx_slice(
    data: Tensor, starts: list[int], ends: list[int], axes: list[int] | None = None, steps: list[int] | None = None
) -> Tensor:
    # As in ONNX Runtime, the highest integer means "to the end" in either direction.
    ends = [
        -(2**63) if steps and at < len(steps) and steps[at] < 0 and isinstance(end, int) and end in _OPEN_ENDS else end
        for at, end in enumerate(ends)
    ]
    return slice_axes(data, starts, ends, axes, steps)


@onnx.op("Pad")
def onnx_pad_1(data: Tensor, *, paddings: list[int], mode: PadMode = "constant", value: float = 0.0) -> Tensor:
    return pad_with_attribute(data, pads=paddings, mode=mode, value=value)


@onnx.op("Pad", since=2)
def pad_with_attribute(data: Tensor, *, pads: list[int], mode: PadMode = "constant", value: float = 0.0) -> Tensor:
    return pad(data, pads[: len(pads) // 2], pads[len(pads) // 2 :], value, mode=mode)


@onnx.op("Pad", since=11, moves=("data", "constant_value"))
def onnx_pad(
    data: Tensor,
    pads: list[int],
    constant_value: Tensor | None = None,
    axes: list[int] | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    value = 0 if constant_value is None else constant_value
    return pad(data, pads[: len(pads) // 2], pads[len(pads) // 2 :], value, axes, mode=mode)


@onnx.op("CenterCropPad", since=18, moves=("input_data",))
def center_crop_pad(input_data: Tensor, shape: list[int], *, axes: list[int] | None = None) -> Tensor:
    """Crop, or pad with zeros, around the centre until `axes` have the sizes in `shape`."""
    axes = distinct_axes(range(input_data.ndim) if axes is None else axes, input_data.ndim)
    expect(len(shape) == len(axes), f"{len(axes)} sizes, one per axis", shape)
    expect_sizes(shape)
    growth = [size - input_data.shape[axis] for axis, size in zip(axes, shape, strict=True)]
    before = [grown // 2 if grown >= 0 else -(-grown // 2) for grown in growth]
    return pad(input_data, before, [grown - first for grown, first in zip(growth, before, strict=True)], 0, axes)


@onnx.op("DepthToSpace", moves=("input",))
def onnx_depth_to_space(input: Tensor, *, blocksize: _Positive, mode: _BlockOrder = "DCR") -> Tensor:
    """Spread runs of channels over square blocks of pixels."""
    return depth_to_space(input, size=blocksize, order=_ORDERS[mode])


@onnx.op("SpaceToDepth", moves=("input",))
def onnx_space_to_depth(input: Tensor, *, blocksize: _Positive, mode: _BlockOrder = "DCR") -> Tensor:
    """Fold square blocks of pixels into channels."""
    return space_to_depth(input, size=blocksize, order=_ORDERS[mode])
