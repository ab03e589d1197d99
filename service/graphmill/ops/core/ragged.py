"""Making ragged tensors, and taking them apart.

The items of a tensor are its rows, and those of a ragged tensor are its outermost sequences.
"""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import data_is_hidden, expect, expect_values, valid_index
from graphmill.ops.registry import core
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Ragged, Strings

type Items = Tensor | Ragged


def expect_integer_vector(x: Tensor, what: str) -> None:
    is_whole = not (x.is_floating_point() or x.is_complex() or x.dtype == torch.bool)
    expect(x.ndim == 1 and is_whole, f"{what} as a vector of integers", (x.dtype, list(x.shape)), x)


def valid_offsets(offsets: Tensor, total: int) -> Tensor:
    """Offsets that rise from 0 to `total`, as int64."""
    expect_integer_vector(offsets, "offsets")
    expect(offsets.shape[0] > (1 if total > 0 else 0), f"offsets from 0 to {total}", "too few", offsets)
    wide, places = offsets.long(), torch.arange(offsets.shape[0], device=offsets.device)
    ok = (wide >= F.pad(wide[:-1], (1, 0))) & ((places > 0) | (wide == 0))
    ok = ok & ((places < offsets.shape[0] - 1) | (wide == total))
    expect_values(offsets, ok, lambda: f"offsets that rise from 0 to {total}")
    return torch.where(ok.all(), wide, (places > 0) * total) if data_is_hidden() else wide


def expect_same_offsets(x: Ragged, other: Ragged) -> None:
    """An op that calls this goes on with the offsets of `x`."""
    expect(len(x.offsets) == len(other.offsets), f"{len(x.offsets)} levels of offsets", len(other.offsets), other)
    for ours, theirs in zip(x.offsets, other.offsets, strict=True):
        if ours is not theirs:
            expect(ours.shape == theirs.shape, f"{ours.shape[0] - 1} sequences", theirs.shape[0] - 1, other)
            expect_values(theirs, theirs == ours.to(theirs.device), lambda: "ragged inputs with the same offsets")


def lengths_of(offsets: Tensor) -> Tensor:
    return offsets[1:] - offsets[:-1]


def offsets_of(lengths: Tensor) -> Tensor:
    return F.pad(lengths.long().cumsum(0), (1, 0))


def per_row(values: Tensor, x: Tensor) -> Tensor:
    """Shaped to broadcast along the first axes of `x`."""
    return values.reshape(*values.shape, *[1] * (x.ndim - values.ndim))


def sums_by(groups: Tensor, x: Tensor, count: int) -> Tensor:
    """The sum of the rows in each of `count` groups. `index_add` would fix the sizes of a batched plan."""
    return x.new_zeros(count, *x.shape[1:]).scatter_add(0, per_row(groups, x).expand_as(x), x)


def owners(offsets: Tensor, total: int) -> Tensor:
    """For each of `total` items, the number of the sequence that holds it."""
    return sums_by(offsets[1:], torch.ones_like(offsets[1:]), total + 1)[:total].cumsum(0)


def places_of(offsets: Tensor, total: int) -> Tensor:
    """For each of `total` items, its position in its sequence."""
    return torch.arange(total, device=offsets.device) - offsets[owners(offsets, total)]


def ranges(starts: Tensor, lengths: Tensor) -> Tensor:
    """The numbers from each start on, end to end."""
    offsets = offsets_of(lengths)
    shifts = torch.repeat_interleave(starts - offsets[:-1], lengths)
    return shifts + torch.arange(shifts.shape[0], device=shifts.device)


def count_items(x: Items) -> int:
    if isinstance(x, Ragged):
        return x.offsets[-1].shape[0] - 1
    expect(x.ndim > 0, "a tensor with rows", "a scalar", x)
    return x.shape[0]


def inner(x: Ragged) -> Items:
    """Without its outermost level."""
    return nested(x.values, x.offsets[:-1])


def nested(x: Items, offsets: Sequence[Tensor]) -> Items:
    """With further levels outside its own."""
    if isinstance(x, Ragged):
        return Ragged(x.values, (*x.offsets, *offsets))
    return Ragged(x, tuple(offsets)) if offsets else x


def take_items(x: Items, index: Tensor) -> Items:
    """For an index that is in range."""
    if isinstance(x, Tensor):
        return x.index_select(0, index.to(x.device))
    if not isinstance(x, Ragged):
        return x[index.numpy(force=True)]  # strings
    index = index.to(x.offsets[-1].device)
    starts = x.offsets[-1][index]
    lengths = x.offsets[-1][index + 1] - starts
    return nested(take_items(inner(x), ranges(starts, lengths)), [offsets_of(lengths)])


def join_items(parts: Sequence[Items]) -> Items:
    first, levels = parts[0], {len(each.offsets) if isinstance(each, Ragged) else 0 for each in parts}
    expect(len(levels) == 1, "values with as many levels of offsets", sorted(levels))
    if isinstance(first, Tensor):
        tensors = cast(list[Tensor], list(parts))
        expect(all(each.dtype == first.dtype for each in tensors), "one dtype", [each.dtype for each in tensors])
        device = next((each.device for each in tensors if not each.is_cpu), first.device)
        return torch.cat([each.to(device) for each in tensors])
    ragged_parts = cast(Sequence[Ragged], parts)
    lengths = cast(Tensor, join_items([lengths_of(each.offsets[-1]) for each in ragged_parts]))
    return nested(join_items([inner(each) for each in ragged_parts]), [offsets_of(lengths)])


@core.op()
def ragged(values: Tensor | Strings, *offsets: Tensor) -> Ragged:
    """Sequences from their rows and offsets, such as [0, 3, 5]. Each further level has offsets into the one before."""
    expect(len(offsets) > 0, "at least one level of offsets", "none")
    whole = cast(Items, values)
    for level in offsets:
        whole = nested(whole, [valid_offsets(level, count_items(whole)).to(values.device)])
    return cast(Ragged, whole)


@core.op()
def ragged_from_lengths(x: Tensor | Ragged, lengths: Tensor) -> Ragged:
    """Groups the rows of a tensor, or the sequences of a ragged one, into runs of these lengths."""
    expect_integer_vector(lengths, "lengths")
    return cast(Ragged, nested(x, [valid_offsets(offsets_of(lengths), count_items(x))]))


@core.op()
def ragged_like(values: Tensor | Strings, like: Ragged) -> Ragged:
    """These rows, with the offsets of `like`."""
    rows = cast(Tensor, values)
    expect(count_items(rows) == like.values.shape[0], f"{like.values.shape[0]} rows", rows.shape[0], values)
    return Ragged(rows, like.offsets)


@core.op()
def ragged_parts(x: Ragged, *, count: OutputCount) -> tuple[Tensor, ...]:
    """The rows, then each level of offsets from the innermost on."""
    expect(count in (1, 1 + len(x.offsets)), f"{count - 1} levels of offsets", len(x.offsets), x)
    return x.values, *x.offsets


@core.op()
def sequence_lengths(x: Ragged) -> Tensor | Ragged:
    """How many rows each innermost sequence has."""
    return nested(lengths_of(x.offsets[0]), x.offsets[1:])


@core.op()
def sequence_gather(x: Ragged, indices: Tensor) -> Ragged:
    """The outermost sequences that `indices` names."""
    expect_integer_vector(indices, "indices")
    return cast(Ragged, take_items(x, valid_index(indices, count_items(x))))
