"""Ops that read, replace, insert or delete slices."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_axis, valid_index
from graphmill.ops.core import padding
from graphmill.ops.mxnet.conversions import number_in, scalar_like, truncated
from graphmill.ops.mxnet.declaring import Size, op, variant
from graphmill.ops.widening import cast, common_dtype

type Border = Literal["constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum"]
type _Forward = tuple[int | None, int | None, int]


def _slices(
    x: Tensor, begin: list[int | None], end: list[int | None], step: list[int | None] | None
) -> tuple[list[int], list[_Forward]]:
    """The axes that go backwards, and each axis's slice once those are flipped: torch only steps forwards."""
    steps = step or [None] * len(begin)
    fits = len(begin) == len(end) == len(steps) <= x.ndim
    expect(fits, f"as many begins as ends and steps, and at most {x.ndim}", [begin, end, step])
    expect(0 not in steps, "steps other than 0", step)
    backwards = [axis for axis, each in enumerate(steps) if each and each < 0]

    def forward(axis: int, bound: int | None) -> int | None:
        return -1 - bound if bound is not None and axis in backwards else bound

    rows = enumerate(zip(begin, end, steps, strict=True))
    return backwards, [(forward(axis, a), forward(axis, b), min(abs(by or 1), 2**31)) for axis, (a, b, by) in rows]


def _flipped(x: Tensor, axes: list[int]) -> Tensor:
    return x.flip(axes) if axes else x


@op("slice crop _npi_slice _npx_slice _sparse_slice", moves=("data",))
def slice_axes(
    data: Tensor, *, begin: list[int | None], end: list[int | None], step: list[int | None] | None = None
) -> Tensor:
    """`begin:end:step` of each of the first axes, as in Python."""
    backwards, slices = _slices(data, begin, end, step)
    data = _flipped(data, backwards)
    for axis, each in enumerate(slices):
        data = data if each == (None, None, 1) else torch.ops.aten.slice.Tensor(data, axis, *each)
    return data


@op("slice_axis", moves=("data",))
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    size = data.shape[axis := valid_axis(axis, data.ndim)]
    start, stop = (bound + size if bound < 0 else bound for bound in (begin, size if end is None else end))
    if size == 0:
        return data
    expect(0 <= start <= stop <= size, f"room for {begin}:{end} on axis {axis}", list(data.shape), data)
    return data.narrow(axis, start, stop - start)


@op("slice_like")
def slice_like(data: Tensor, shape_like: Tensor, *, axes: list[int] | None = None) -> Tensor:
    """Cuts the ends of `axes`, by default of all, down to the sizes of `shape_like`."""
    for axis in [valid_axis(axis, data.ndim) for axis in axes or range(data.ndim)]:
        size = shape_like.shape[valid_axis(axis, shape_like.ndim)]
        expect(data.shape[axis] >= size, f"at least {size} on axis {axis}", list(data.shape), data)
        data = data.narrow(axis, 0, size)
    return data


def _assigned(x: Tensor, values: Tensor, slices: list[_Forward], axis: int = 0) -> Tensor:
    if axis == len(slices):
        return values.expand(x.shape)
    part = _assigned(torch.ops.aten.slice.Tensor(x, axis, *slices[axis]), values, slices, axis + 1)
    return x.slice_scatter(part, axis, *slices[axis])


@op("_slice_assign _crop_assign _npi_slice_assign")
def slice_assign(
    lhs: Tensor, rhs: Tensor, *, begin: list[int | None], end: list[int | None], step: list[int | None] | None = None
) -> Tensor:
    """A copy of `lhs` with `rhs` in place of a slice."""
    common_dtype(lhs, rhs)
    backwards, slices = _slices(lhs, begin, end, step)
    return _flipped(_assigned(_flipped(lhs, backwards), rhs, slices), backwards)


@op("_slice_assign_scalar _crop_assign_scalar _npi_slice_assign_scalar")
def slice_assign_scalar(
    data: Tensor,
    *,
    scalar: float = 0.0,
    begin: list[int | None],
    end: list[int | None],
    step: list[int | None] | None = None,
) -> Tensor:
    """A copy of `data` with a slice filled."""
    return slice_assign(data, scalar_like(data, scalar), begin=begin, end=end, step=step)


def _named(size: int, start: int | None, stop: int | None, step: int | None, device: torch.device) -> Tensor:
    return slice_axes(torch.arange(size, device=device), begin=[start], end=[stop], step=[step])


@op("_npi_delete", when={"obj": {"step": (None,), "int_ind": (None,)}})
def delete(
    arr: Tensor,
    obj: Tensor | None = None,
    *,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Tensor:
    """Without the index `int_ind`, a slice, or those of the indices `obj` that are from 0 up to the size."""
    arr = arr.flatten() if axis is None else arr
    size = arr.shape[axis := valid_axis(axis or 0, arr.ndim)]
    if obj is not None:
        gone = truncated(obj).flatten()
    elif int_ind is not None:
        gone = valid_index(torch.full((1,), int_ind, device=arr.device), size)
    else:
        gone = _named(size, start, stop, step, arr.device)
    is_gone = gone.new_zeros(size + 1).index_fill(0, torch.where((gone >= 0) & (gone < size), gone, size), 1)[:size]
    # Only indices that come from data make the size depend on it.
    kept = is_gone.argsort(stable=True)[: size - gone.shape[0]] if obj is None else (is_gone == 0).nonzero()[:, 0]
    return arr.index_select(axis, kept)


def _insert(
    has_obj: bool,
    arr: Tensor,
    *others: Tensor,
    val: float | None = None,
    start: int | None = None,
    stop: int | None = None,
    step: int | None = None,
    int_ind: int | None = None,
    axis: int | None = None,
) -> Tensor:
    """As NumPy's `insert`. After `arr` come the values, unless `val` gives one, and then any tensor of indices."""
    expect(len(others) == (val is None) + has_obj, f"{1 + (val is None) + has_obj} inputs", 1 + len(others))
    arr = arr.flatten() if axis is None else arr
    size = arr.shape[axis := valid_axis(axis or 0, arr.ndim)]
    values = cast(others[0], arr.dtype) if val is None else scalar_like(arr, val)
    values = values.reshape((*[1] * (arr.ndim - values.ndim), *values.shape))
    if has_obj or int_ind is not None:
        places = truncated(others[-1]) if has_obj else torch.full((), int_ind or 0, device=arr.device)
        places = expect_values(places, places.abs() <= size, lambda: f"an index from {-size} to {size}")
        places = torch.where(places < 0, places + size, places)
    else:
        places = _named(size, start, stop, step, arr.device)
    if places.ndim == 0:
        values = values.movedim(0, axis)
    places = places.flatten().expand(values.shape[axis]) if places.numel() == 1 else places
    values = values.expand(*arr.shape[:axis], places.shape[0], *arr.shape[axis + 1 :])
    # A stable sort puts each new slice before the old one that has its index.
    order = torch.cat([places, torch.arange(size, device=arr.device)]).argsort(stable=True)
    return torch.cat([values, arr], axis).index_select(axis, order)


for _form in ("scalar", "slice", "tensor"):
    op(f"_npi_insert_{_form}")(variant(_insert, _form == "tensor"))


@op("_npi_pad")
def pad(
    data: Tensor,
    *,
    pad_width: list[list[Size] | Size],
    mode: Border = "constant",
    constant_value: float = 0.0,
    reflect_type: Literal["even"] = "even",
) -> Tensor:
    """As NumPy's `pad`."""
    rows = [each if isinstance(each, list) else [each] for each in pad_width]
    rows = rows if any(isinstance(each, list) for each in pad_width) else [[width for [width] in rows]]
    rows = rows * data.ndim if len(rows) == 1 else rows
    expect(len(rows) == data.ndim and all(len(row) in (1, 2) for row in rows), "two widths per axis", pad_width)
    return padded(data, [row[0] for row in rows], [row[-1] for row in rows], mode, constant_value)


def padded(data: Tensor, before: list[int], after: list[int], mode: Border, value: float = 0.0) -> Tensor:
    if mode in ("constant", "edge", "reflect", "wrap"):
        return padding.pad(data, before, after, number_in(data.dtype, value), mode=mode)
    for axis, (size, first, last) in enumerate(zip(data.shape, before, after, strict=True)):
        expect(size > 0, f"elements to pad axis {axis} with", "none", data)
        index = torch.arange(-first, size + last, device=data.device)
        if mode == "symmetric":
            index = torch.minimum(index % (2 * size), (-1 - index) % (2 * size))
        else:
            data = torch.cat([data, (data.amax if mode == "maximum" else data.amin)(axis, keepdim=True)], axis)
            index = torch.where((index < 0) | (index >= size), size, index)
        data = data.index_select(axis, index)
    return data
