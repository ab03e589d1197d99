"""Ops that read or write the elements between bounds."""

from collections.abc import Callable

import torch
from torch import Tensor

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.shapes import at_least, slice_axes
from graphmill.ops.paddle.twins import NEVER, PADDLE_2_6, PADDLE_3, twins
from graphmill.ops.schema import Tensors
from graphmill.ops.widening import cast

_BOUNDS = "StartsTensor|StartsTensorList|starts EndsTensor|EndsTensorList|ends"
_BEFORE_THE_FIRST = -(2**62)


def _sliced(
    x: Tensor, axes: list[int], starts: list[int], ends: list[int], steps: list[int] | None, dropped: list[int] | None
) -> Tensor:
    expect(len(axes) == len(starts) == len(ends), "a start and an end for each axis", (starts, ends))
    if not axes:
        return x
    # An index of -1 is written as -1:0.
    ends = [
        x.shape[valid_axis(axis, x.ndim)] if axis in (dropped or ()) and start == -1 and end == 0 else end
        for axis, start, end in zip(axes, starts, ends, strict=True)
    ]
    y = slice_axes(x, starts, ends, axes, steps)
    expect(all(y.shape[valid_axis(axis, y.ndim)] == 1 for axis in dropped or ()), "an index in range", starts, x)
    return y.squeeze(dropped) if dropped else y


@twins("slice", "slice", f"Input {_BOUNDS}", scalars_since=PADDLE_2_6, moves=("x",))
def slice_of(
    x: Tensor | list[Tensor],
    starts: list[int],
    ends: list[int],
    *,
    axes: list[int],
    infer_flags: list[int] | None = None,
    decrease_axis: list[int] | None = None,
) -> Tensor | list[Tensor]:
    """The axes in `decrease_axis` are left with size 1, and dropped. A tensor array is sliced as a list."""
    if isinstance(x, Tensor):
        return _sliced(x, axes, starts, ends, None, decrease_axis)
    expect(axes == [0] and len(starts) == len(ends) == 1, "one start and end for an array", (starts, ends))
    return x[valid_axis(starts[0], len(x))] if decrease_axis else x[starts[0] : ends[0]]


@twins("strided_slice", moves=("x",))
def strided_slice(x: Tensor, starts: list[int], ends: list[int], strides: list[int], *, axes: list[int]) -> Tensor:
    return _sliced(x, axes, starts, ends, strides, None)


@twins("set_value_with_tensor", moves=("x", "values"))
def set_tensor(
    x: Tensor,
    values: Tensor,
    starts: list[int],
    ends: list[int],
    steps: list[int],
    *,
    axes: list[int],
    decrease_axes: list[int] | None = None,
    none_axes: list[int] | None = None,
) -> Tensor:
    """`x[starts:ends:steps] = values`, on a copy. The values broadcast to what that index would read."""
    expect(len(axes) == len(starts) == len(ends) == len(steps), "bounds for each axis", (starts, ends, steps))
    axes, dropped = [valid_axis(axis, x.ndim) for axis in axes], decrease_axes or []
    # The positions that each axis selects, and the tensor as it is after each selection.
    places, parts = [], [x]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        end = x.shape[axis] if axis in dropped and start == -1 and end == 0 else end
        places.append(slice_axes(torch.arange(x.shape[axis], device=x.device), [start], [end], [0], [step]))
        parts.append(parts[-1].index_select(axis, places[-1]))
    region = parts.pop()
    shape = [size for axis, size in enumerate(region.shape) if axis not in dropped]
    for axis in none_axes or ():
        shape.insert(axis, 1)
    shape = [1] * (values.ndim - len(shape)) + shape
    result = cast(values, x.dtype).expand(shape).reshape(region.shape) if region.numel() > 0 else region
    for axis, place, part in reversed(list(zip(axes, places, parts, strict=True))):
        result = part.index_copy(axis, place, result)
    return result


@twins("set_value")
def set_value(
    x: Tensor,
    starts: list[int],
    ends: list[int],
    steps: list[int],
    *,
    axes: list[int],
    decrease_axes: list[int] | None = None,
    none_axes: list[int] | None = None,
    shape: list[int],
    values: list[int | float | bool],
) -> Tensor:
    given = torch.tensor(values, dtype=x.dtype).reshape(shape).to(x.device)
    return set_tensor(x, given, starts, ends, steps, axes=axes, decrease_axes=decrease_axes, none_axes=none_axes)


def _older_ops(since: int, read_ends: Callable[[list[int], list[int]], list[int]]) -> None:
    @twins(
        "",
        "strided_slice",
        f"Input {_BOUNDS} StridesTensor|StridesTensorList|strides",
        idle="infer_flags",
        since=since,
        scalars_since=NEVER,
        moves=("x",),
    )
    def older_strided_slice(
        x: Tensor,
        starts: list[int],
        ends: list[int],
        strides: list[int],
        *,
        axes: list[int],
        decrease_axis: list[int] | None = None,
    ) -> Tensor:
        return _sliced(x, axes, starts, read_ends(ends, strides), strides, decrease_axis)

    @twins(
        "",
        "set_value",
        "Input ValueTensor StartsTensorList|starts EndsTensorList|ends StepsTensorList|steps",
        idle="dtype",
        since=since,
    )
    def older_set_value(
        x: Tensor,
        given: Tensor | None,
        starts: list[int] | None,
        ends: list[int] | None,
        steps: list[int] | None,
        *,
        axes: list[int],
        decrease_axes: list[int] | None = None,
        none_axes: list[int] | None = None,
        shape: list[int] | None = None,
        values: list[int | float | bool] | None = None,
        bool_values: list[int | bool] | None = None,
        int32_values: list[int] | None = None,
        int64_values: list[int] | None = None,
        fp16_values: list[float] | None = None,
        fp32_values: list[float] | None = None,
        fp64_values: list[float] | None = None,
    ) -> Tensor:
        if given is None:
            listed = values or bool_values or int32_values or int64_values or fp16_values or fp32_values or fp64_values
            given = torch.tensor(listed or [], dtype=x.dtype).reshape(shape or []).to(x.device)
        steps = steps or [1] * len(axes)
        bounds = starts or [], read_ends(ends or [], steps), steps
        return set_tensor(x, given, *bounds, axes=axes, decrease_axes=decrease_axes, none_axes=none_axes)


def _older_ends(ends: list[int], steps: list[int]) -> list[int]:
    """Going backwards, an end of -1 lies before the first element."""
    return [_BEFORE_THE_FIRST if step < 0 and end == -1 else end for end, step in zip(ends, steps, strict=True)]


_older_ops(0, _older_ends)
_older_ops(PADDLE_3, lambda ends, _steps: ends)


@twins("crop", "crop_tensor", "X ShapeTensor|Shape|shape OffsetsTensor|Offsets|offsets", moves=("x",))
def crop(x: Tensor, shape: list[int] | None, offsets: list[int] | None = None) -> Tensor:
    """A size of -1 takes all that is left after the offset."""
    for axis, (size, offset) in enumerate(zip(shape or [-1] * x.ndim, offsets or [0] * x.ndim, strict=True)):
        expect(offset >= 0, "offsets of 0 or more", offsets)
        x = x.narrow(axis, offset, size if size >= 0 else at_least(x.shape[axis] - offset, 0))
    return x


@twins("", "crop", "X Y Offsets|offsets", moves=("x",))
def crop_like(x: Tensor, like: Tensor | None, offsets: list[int] | None, *, shape: list[int] | None = None) -> Tensor:
    return crop(x, shape if like is None else list(like.shape), offsets)


def _columns(x: list[Tensor], start: int, length: int) -> list[Tensor]:
    return [each.narrow(1, start, length) if length >= 0 else each[:, start:] for each in x]


@twins("partial_concat", "partial_concat")
def partial_concat(x: Tensors, *, start_index: int = 0, length: int = -1) -> Tensor:
    return torch.cat(_columns(x, start_index, length), 1)


@twins("partial_sum", "partial_sum")
def partial_sum(x: Tensors, *, start_index: int = 0, length: int = -1) -> Tensor:
    return torch.stack(_columns(x, start_index, length)).sum(0, dtype=x[0].dtype)
