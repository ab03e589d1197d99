"""Ops on the innermost sequences of a ragged tensor. Its outer levels are kept."""

import math
from typing import Annotated, Literal, cast

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.ragged import (
    count_items,
    expect_integer_vector,
    expect_same_offsets,
    join_items,
    lengths_of,
    nested,
    offsets_of,
    owners,
    per_row,
    places_of,
    ranges,
    sums_by,
    take_items,
)
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core
from graphmill.ops.values import Ragged

Pooling = Literal["sum", "mean", "sqrt", "max", "min", "first", "last"]
type Length = Annotated[int, msgspec.Meta(ge=0)]


def _numbers(x: Ragged) -> Tensor:
    expect(isinstance(x.values, Tensor), "numbers", "strings", x)
    return x.values


def _rows_at(x: Ragged, index: Tensor) -> Tensor:
    return cast(Tensor, take_items(x.values, index))


def _rows_or(x: Tensor, index: Tensor, present: Tensor, otherwise: Tensor | float) -> Tensor:
    """The rows at `index` where `present`. Elsewhere the index may be anything, even if there are no rows."""
    spare = F.pad(x, [0, 0] * (x.ndim - 1) + [0, 1])
    rows = spare[torch.where(present, index, x.shape[0])]
    return torch.where(per_row(present, rows), rows, torch.as_tensor(otherwise, device=x.device).to(x.dtype))


def _reduced(x: Tensor, offsets: Tensor, how: str) -> Tensor:
    owner, count = owners(offsets, x.shape[0]), offsets.shape[0] - 1
    if how == "sum":
        return sums_by(owner, x, count)
    # scatter_reduce shares the gradient with a start that equals the result, so the start is the far end.
    limits = (-math.inf, math.inf) if x.is_floating_point() else (torch.iinfo(x.dtype).min, torch.iinfo(x.dtype).max)
    start = x.new_full((count, *x.shape[1:]), limits[how == "min"])
    return start.scatter_reduce(0, per_row(owner, x).expand_as(x), x, f"a{how}")


@core.op()
def sequence_pool(x: Ragged, *, mode: Pooling = "sum", empty: float = 0.0) -> Tensor | Ragged:
    """One row per sequence. "sqrt" is the sum over the root of the length. A sequence with no rows gives `empty`."""
    rows, offsets = _numbers(x), x.offsets[0]
    lengths = lengths_of(offsets)
    if mode in ("first", "last"):
        pooled = _rows_or(rows, offsets[:-1] if mode == "first" else offsets[1:] - 1, lengths > 0, 0)
    elif mode in ("max", "min"):
        pooled = _reduced(rows, offsets, mode)
    else:
        expect(mode == "sum" or rows.is_floating_point(), f"floats for the mode {mode!r}", rows.dtype, x)
        pooled = _reduced(at_least_float32(rows) if rows.is_floating_point() else rows, offsets, "sum")
        if mode != "sum":
            counts = per_row(lengths.clamp_min(1).to(pooled.dtype), pooled)
            pooled = pooled / (counts.sqrt() if mode == "sqrt" else counts)
    filler = pooled.new_full((), empty)
    return nested(torch.where(per_row(lengths > 0, pooled), pooled, filler).to(rows.dtype), x.offsets[1:])


@core.op()
def sequence_softmax(x: Ragged) -> Ragged:
    """Softmax over the rows of each sequence, column by column."""
    expect(_numbers(x).is_floating_point(), "floats", x.values.dtype, x)
    rows, offsets = at_least_float32(x.values), x.offsets[0]
    owner = owners(offsets, rows.shape[0])
    powers = (rows - _reduced(rows.detach(), offsets, "max")[owner]).exp()
    return Ragged((powers / _reduced(powers, offsets, "sum")[owner]).to(x.values.dtype), x.offsets)


@core.op()
def sequence_reverse(x: Ragged) -> Ragged:
    """Each sequence backwards."""
    offsets, total = x.offsets[0], x.values.shape[0]
    ends = offsets[1:][owners(offsets, total)]
    return Ragged(_rows_at(x, ends - 1 - places_of(offsets, total)), x.offsets)


@core.op()
def sequence_expand(x: Tensor | Ragged, like: Ragged) -> Ragged:
    """Repeats each row or sequence of `x` once per row of the matching sequence of `like`, whose offsets it takes."""
    count = like.offsets[0].shape[0] - 1
    if isinstance(x, Ragged) and len(x.offsets) == len(like.offsets) - 1:
        x = x.values  # one row per sequence, as pooling leaves it
    expect(count_items(x) == count, f"{count} rows or sequences", count_items(x), x)
    return cast(Ragged, nested(take_items(x, owners(like.offsets[0], like.values.shape[0])), like.offsets))


@core.op()
def sequence_concat(*inputs: Ragged) -> Ragged:
    """Joins the first sequences of all inputs, then the second ones, and so on."""
    expect(len(inputs) > 0, "at least one input", 0)
    first = inputs[0]
    for each in inputs:
        expect(each.offsets[0].shape == first.offsets[0].shape, "as many sequences in each input", "others", each)
        expect_same_offsets(Ragged(first.values, first.offsets[1:]), Ragged(each.values, each.offsets[1:]))
    rows = cast(Tensor, join_items(list(map(_numbers, inputs))))
    owner = torch.cat([owners(each.offsets[0], each.values.shape[0]) for each in inputs])
    offsets = torch.stack([each.offsets[0] for each in inputs]).sum(0)
    return Ragged(rows[owner.argsort(stable=True)], (offsets, *first.offsets[1:]))


@core.op()
def sequence_slice(x: Ragged, starts: Tensor, lengths: Tensor) -> Ragged:
    """From each sequence, as many rows as its entry of `lengths`, from its entry of `starts` on."""
    whole = lengths_of(x.offsets[0])
    for each in (starts, lengths):
        expect_integer_vector(each, "starts and lengths")
        expect_shape(each, *whole.shape)
    starts = expect_values(starts.long(), (starts >= 0) & (starts <= whole), lambda: "a start inside its sequence")
    fits = (lengths >= 0) & (lengths <= whole - starts)
    lengths = expect_values(lengths.long(), fits, lambda: "a length that stays inside its sequence")
    return Ragged(_rows_at(x, ranges(x.offsets[0][:-1] + starts, lengths)), (offsets_of(lengths), *x.offsets[1:]))


@core.op()
def sequence_filter(x: Ragged, keep: Tensor) -> Ragged:
    """Only the rows where `keep`, which has one value per row, is true."""
    expect(keep.numel() == x.values.shape[0], "one value per row", list(keep.shape), keep)
    keep = keep.reshape(-1) != 0
    return Ragged(_rows_at(x, keep.nonzero()[:, 0]), (offsets_of(keep)[x.offsets[0]], *x.offsets[1:]))


@core.op()
def sequence_reshape(x: Ragged, *, width: Count) -> Ragged:
    """Each sequence's elements as rows of `width`."""
    elements = x.offsets[0] * math.prod(x.values.shape[1:])
    expect(_numbers(x).numel() % width == 0, f"elements that fill rows of {width}", x.values.numel(), x)
    expect_values(elements, elements % width == 0, lambda: f"sequences that fill rows of {width}")
    return Ragged(x.values.reshape(x.values.numel() // width, width), (elements // width, *x.offsets[1:]))


@core.op(outputs=("padded", "lengths"))
def sequence_pad(x: Ragged, value: Tensor | float = 0.0, length: Length | None = None) -> tuple[Tensor, Tensor]:
    """A tensor of [sequences, length, ...], filled with `value`, and the lengths. The default fits the longest."""
    lengths = lengths_of(x.offsets[0])
    places = sequence_mask(lengths, length)
    longest = places.shape[1]
    expect_values(lengths, lengths <= longest, lambda: f"sequences of at most {longest} rows")
    index = x.offsets[0][:-1, None] + torch.arange(longest, device=lengths.device)
    return _rows_or(_numbers(x), index, places, value), lengths


@core.op()
def sequence_unpad(x: Tensor, lengths: Tensor) -> Ragged:
    """The first rows of each entry of a tensor of [sequences, length, ...]."""
    expect(x.ndim >= 2, "axes for sequences and steps", list(x.shape), x)
    expect_shape(lengths, x.shape[0])
    fits = (lengths >= 0) & (lengths <= x.shape[1])
    lengths = expect_values(lengths, fits, lambda: f"a length from 0 to {x.shape[1]}")
    return Ragged(x[sequence_mask(lengths, x.shape[1])], (offsets_of(lengths),))


@core.op(keeps_rows=("lengths",))
def sequence_mask(lengths: Tensor, length: Length | None = None) -> Tensor:
    """True at the first places of a new last axis, as many as each length. The default fits the longest."""
    if length is None:
        length = max(int(lengths.max()), 0) if lengths.numel() else 0
    return torch.arange(length, device=lengths.device) < lengths[..., None]


@core.op()
def sequence_windows(x: Ragged, value: Tensor | float = 0.0, *, size: Count, start: int = 0) -> Ragged:
    """For each row, on a new second axis, the `size` rows from `start` rows after it. `value` lies past the ends."""
    offsets, total = x.offsets[0], x.values.shape[0]
    owner = owners(offsets, total)[:, None]
    index = torch.arange(total, device=offsets.device)[:, None] + torch.arange(size, device=offsets.device) + start
    inside = (index >= offsets[:-1][owner]) & (index < offsets[1:][owner])
    return Ragged(_rows_or(_numbers(x), index, inside, value), x.offsets)


def _filter_shape(arguments: dict[str, object]) -> tuple[object, ...]:
    return arguments["size"], cast(Ragged, arguments["x"]).values.shape[1], arguments["filters"]


@core.op(parameters={"weight": _filter_shape, "bias": lambda given: (given["filters"],)})
def sequence_conv(
    x: Ragged,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    size: Count | None = None,
    filters: Count | None = None,
    start: int | None = None,
) -> Ragged:
    """A convolution along each sequence, with a weight of [size, columns, filters]. By default it is centred."""
    expect(x.values.ndim == 2, "rows that are vectors", list(x.values.shape), x)
    expect(weight.ndim == 3 and weight.shape[0] > 0, "a weight of [size, columns, filters]", list(weight.shape), weight)
    size, filters = size or weight.shape[0], filters or weight.shape[2]
    expect_shape(weight, size, x.values.shape[1], filters)
    expect_shape(bias, filters)
    windows = sequence_windows(x, size=size, start=-(size // 2) if start is None else start).values
    return Ragged(F.linear(windows.flatten(1), weight.flatten(0, 1).T, bias), x.offsets)
