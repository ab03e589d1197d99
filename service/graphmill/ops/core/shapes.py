"""Ops that read a tensor's shape, or lay its elements out in another."""

import math
from collections.abc import Sequence
from typing import Annotated, cast

import msgspec
import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.rows import OFF_AXES, OFF_AXIS, X, off_axis
from graphmill.ops.registry import Arguments, core, onnx
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Strings, Value

type Size = Annotated[int, msgspec.Meta(ge=0)]

_INT32_MAX = 2**31 - 1


def distinct_axes(axes: Sequence[int], rank: int) -> list[int]:
    """`axes` in [0, rank), in their order."""
    valid = [valid_axis(axis, rank) for axis in axes]
    expect(len(set(valid)) == len(valid), "each axis at most once", axes)
    return valid


def at_least(size: int, lowest: int) -> int:
    """`max`, without a guard on a symbolic size."""
    return cast(int, torch.sym_max(size, lowest))


def at_most(size: int, highest: int) -> int:
    """`min`, without a guard on a symbolic size."""
    return cast(int, torch.sym_min(size, highest))


def expect_sizes(sizes: Sequence[int]) -> None:
    expect(all(size >= 0 for size in sizes), "sizes of 0 or more", sizes)


@core.op(moves=("x",))
@onnx.op("Identity", moves=("x",))
def identity(x: Value) -> Value:
    """The same value, of any kind, under another name."""
    return x


@core.op()
@onnx.op("Shape")
def shape(x: Tensor | Strings, *, start: int = 0, end: int | None = None) -> list[int]:
    """The sizes of the axes from `start` up to `end`."""
    return list(x.shape)[start:end]


@core.op()
@onnx.op("Size")
def size(x: Tensor | Strings) -> int:
    """The number of elements."""
    return math.prod(x.shape)


def _reshaped_rows(given: Arguments) -> tuple[str, ...]:
    old, new = given["x"].shape, given["shape"]
    if not old or not new:
        return ()
    return X if (math.prod(new[1:]) == math.prod(old[1:]) if new[0] == -1 else new[0] == old[0]) else ()


@core.op(moves=("x",), keeps_rows=_reshaped_rows)
def reshape(x: Tensor, shape: list[int]) -> Tensor:
    """The same elements in another shape. One size may be -1, for whatever fits."""
    if x.numel() == 0 and any(size == 0 for size in shape):
        # Any size would fit an empty batch, so take the one that fits its other axes.
        had, has = (math.prod(size for size in sizes if size > 0) for sizes in (x.shape, shape))
        shape = [had // has if size == -1 and had % has == 0 else size for size in shape]
    return x.reshape(shape)


@core.op(moves=("x",), keeps_rows=lambda given: X if given["axis"] in (1, 1 - given["x"].ndim or 1) else ())
@onnx.op("Flatten", moves=("x",))
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    """A matrix with the axes before `axis` as its rows, and the others as its columns."""
    expect(-x.ndim <= axis <= x.ndim, f"an axis from {-x.ndim} to {x.ndim}", axis)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@core.op(moves=("x",), keeps_rows=lambda given: OFF_AXES(given) if given["axes"] else ())
@onnx.op("Squeeze", moves=("x",))
def squeeze(x: Tensor, axes: list[int] | None = None) -> Tensor:
    """Remove `axes`, which have size 1; by default, all such axes."""
    if not axes:
        return x.squeeze()
    axes = sorted({valid_axis(axis, x.ndim) for axis in axes})
    expect(all(x.shape[axis] == 1 for axis in axes), f"size 1 on axes {axes}", x.shape, x)
    return x.squeeze(axes)


@core.op(moves=("x",), keeps_rows=lambda given: off_axis("x", attribute="axes", added=len(given["axes"]))(given))
@onnx.op("Unsqueeze", moves=("x",))
def unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    """Add axes of size 1, at these positions of the result."""
    for axis in sorted(distinct_axes(axes, x.ndim + len(axes))):
        x = x.unsqueeze(axis)
    return x


@core.op(moves=("x",), keeps_rows=lambda given: X if (given["perm"] or [-1])[0] in (0, -given["x"].ndim) else ())
@onnx.op("Transpose", moves=("x",))
def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    """Put the axes in the order `perm`; by default, reverse them."""
    perm = list(reversed(range(x.ndim))) if perm is None else perm
    expect(len(perm) == x.ndim, f"a tensor of rank {len(perm)}", x.shape, x)
    return x.permute(distinct_axes(perm, x.ndim))


def _expanded_rows(given: Arguments) -> tuple[str, ...]:
    rank, shape = given["x"].ndim, given["shape"]
    return X if len(shape) < rank or (len(shape) == rank > 0 and shape[0] in (1, given["x"].shape[0])) else ()


@core.op(moves=("x",), keeps_rows=_expanded_rows)
@onnx.op("Expand", since=8, moves=("x",))
def expand(x: Tensor, shape: list[int]) -> Tensor:
    """Broadcast against `shape`. Where that has a 1, the tensor keeps its size."""
    expect_sizes(shape)
    wanted = [1] * (x.ndim - len(shape)) + shape
    added = len(wanted) - x.ndim
    # Asking first whether the tensor has a 1 leaves no guard on a symbolic size that it is stretched to.
    kept = [new if old == 1 or new != 1 else old for old, new in zip(x.shape, wanted[added:], strict=True)]
    return x.expand(wanted[:added] + kept)


@core.op(moves=("x",), keeps_rows=lambda given: X if given["repeats"][:1] == [1] else ())
@onnx.op("Tile", since=6, moves=("x",))
def tile(x: Tensor, repeats: list[int]) -> Tensor:
    """Repeat the whole tensor along each axis."""
    expect(len(repeats) == x.ndim, f"{x.ndim} repeats, one per axis", len(repeats))
    expect_sizes(repeats)
    return x.repeat(repeats)


@core.op(moves=("inputs",), keeps_rows=off_axis("inputs"))
def concat(*inputs: Tensor, axis: int = 0) -> Tensor:
    """Join tensors along `axis`."""
    expect(len(inputs) > 0, "at least one input", 0)
    for each in inputs:
        expect(each.dtype == inputs[0].dtype, f"{inputs[0].dtype} like the first input", each.dtype, each)
    return torch.cat(inputs, valid_axis(axis, max(each.ndim for each in inputs)))


@core.op(moves=("x",), keeps_rows=OFF_AXIS)
def split(x: Tensor, sizes: list[int] | None = None, *, axis: int = 0, count: OutputCount) -> tuple[Tensor, ...]:
    """One piece per output, of these `sizes`. By default they are equal, but for a shorter end."""
    axis = valid_axis(axis, x.ndim)
    if not sizes:
        expect(count > 0, "at least one output", count)
        length = x.shape[axis]
        piece = (length + count - 1) // count
        if length % count == 0:
            sizes = [length // count] * count
        else:
            sizes = [at_least(at_most(piece, length - piece * at), 0) for at in range(count)]
    expect(not count or len(sizes) == count, f"{count} sizes, one per output", sizes)
    return tuple(x.split_with_sizes(sizes, axis))


@core.op("slice", moves=("x",), keeps_rows=lambda given: OFF_AXES(given) if given["axes"] else ())
def slice_axes(
    x: Tensor, starts: list[int], ends: list[int], axes: list[int] | None = None, steps: list[int] | None = None
) -> Tensor:
    """Take `start:end:step` of each of `axes`, by default the first ones. Bounds are clamped to the tensor."""
    axes = distinct_axes(axes or range(len(starts)), x.ndim)
    steps = steps or [1] * len(starts)
    lengths = [len(starts), len(ends), len(axes), len(steps)]
    expect(len(set(lengths)) == 1, "as many starts as ends, axes and steps", lengths)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        expect(step != 0, "a step other than 0", step)
        if step < 0:
            x, start, end, step = flip(x, axes=[axis]), -1 - start, -1 - end, -step
            if start > 0:  # going backwards, a start before the first element means that element
                start = at_most(start, x.shape[axis] - 1)
        if step > _INT32_MAX:  # it would overflow a stride
            step = at_most(step, x.shape[axis] + 1)
        x = torch.ops.aten.slice.Tensor(x, axis, start, end, step)
    return x


@core.op(moves=("x",), keeps_rows=OFF_AXES)
def flip(x: Tensor, *, axes: list[int]) -> Tensor:
    """Reverse the order along `axes`."""
    return bitcast(movable(x).flip(distinct_axes(axes, x.ndim)), dtype=x.dtype)
