"""ATen ops that take positions from data. Each position is checked before a kernel sees it."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.aten.allowing import kernel_of
from graphmill.ops.checks import expect, expect_values, valid_axis, valid_index
from graphmill.ops.core.operands import expect_shape

_MASK_DTYPES = (torch.bool, torch.uint8)
_BAG_SUM, _BAG_MEAN, _BAG_MAX = range(3)
_SEGMENT_REDUCTIONS = {
    **dict.fromkeys(("sum", "mean"), ("sum", 0.0)),
    **dict.fromkeys(("max", "amax"), ("amax", -math.inf)),
    **dict.fromkeys(("min", "amin"), ("amin", math.inf)),
    "prod": ("prod", 1.0),
}


def checked(index: Tensor, size: int, *, from_end: bool = False) -> Tensor:
    expect(not (index.is_floating_point() or index.is_complex()), "integers", index.dtype, index)
    return valid_index(index, size, from_end=from_end)


def _length(x: Tensor, dim: int) -> int:
    """torch treats a scalar as a vector of one."""
    return x.shape[valid_axis(dim, x.ndim)] if x.ndim else 1


@kernel_of("gather index_add index_reduce index_select scatter scatter_add scatter_reduce")
def along_axis(op: Any, self: Tensor, dim: int, index: Tensor, **others: Any) -> Any:
    return op(self, dim, checked(index, _length(self, dim)), **others)


@kernel_of("index_copy")
def index_copy(_: Any, self: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """As a scatter, which batches at any height. Caches are written this way."""
    x, source = torch.atleast_1d(self), torch.atleast_1d(source)
    axis = valid_axis(dim, x.ndim)
    expect_shape(source, *x.shape[:axis], index.numel(), *x.shape[axis + 1 :])
    places = checked(index, x.shape[axis]).reshape(index.numel(), *[1] * (x.ndim - axis - 1))
    return torch.scatter(x, axis, places.expand(source.shape), source).reshape(self.shape)


@kernel_of("index_fill")
def index_fill(_: Any, self: Tensor, dim: int, index: Tensor, value: Any) -> Tensor:
    """Through a mask, since vmap's own rule gives every request the first one's value."""
    places = checked(index, length := _length(self, dim), from_end=True).flatten()
    mask = places.new_zeros(length).scatter(0, places, torch.ones_like(places)).bool()
    return self.masked_fill(
        mask.reshape([length if axis == dim % self.ndim else 1 for axis in range(self.ndim)]), value
    )


@kernel_of("take_along_dim")
def take_along_dim(op: Any, self: Tensor, indices: Tensor, dim: int | None) -> Any:
    return op(self, checked(indices, self.numel() if dim is None else _length(self, dim), from_end=True), dim)


@kernel_of("take")
def take(_: Any, self: Tensor, index: Tensor) -> Tensor:
    return self.flatten().index_select(0, checked(index, self.numel(), from_end=True).flatten()).reshape(index.shape)


@kernel_of("put")
def put(_: Any, self: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    expect(source.numel() == index.numel(), "one value for each index", source.shape, source)
    write = torch.scatter_add if accumulate else torch.scatter
    places = checked(index, self.numel(), from_end=True).flatten()
    return write(self.flatten(), 0, places, source.flatten()).reshape(self.shape)


@kernel_of("index.Tensor _unsafe_index.Tensor")
def index(_: Any, self: Tensor, indices: list[Tensor | None]) -> Any:
    return torch.ops.aten.index.Tensor(self, _checked_each(self, indices))


@kernel_of("index_put _unsafe_index_put")
def index_put(_: Any, self: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool) -> Any:
    [(axis, mask), *others] = [(axis, each) for axis, each in enumerate(indices) if each is not None]
    if others or mask.dtype not in _MASK_DTYPES or values.ndim > 1 or values.numel() != 1:
        return torch.ops.aten.index_put.default(self, _checked_each(self, indices), values, accumulate)
    # `x[mask] = number` needs no count of the mask, so it traces and batches.
    expect(mask.shape == self.shape[axis : axis + mask.ndim], "a mask of the tensor's shape", mask.shape, mask)
    value, mask = values.reshape(()).to(self.dtype), mask.reshape((*mask.shape, *[1] * (self.ndim - axis - mask.ndim)))
    return torch.where(mask.bool(), self + value if accumulate else value, self)


def _checked_each(x: Tensor, indices: list[Tensor | None]) -> list[Tensor | None]:
    result: list[Tensor | None] = []
    axis = 0
    for each in indices:
        if each is None or each.dtype in _MASK_DTYPES:
            result.append(None if each is None else each.bool())
            axis += 1 if each is None else each.ndim
        else:
            expect(axis < x.ndim, f"at most {x.ndim} indices", "more", x)
            result.append(checked(each, x.shape[axis], from_end=True))
            axis += 1
    return result


@kernel_of("masked_scatter")
def masked_scatter(_: Any, self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    expect(mask.dtype == torch.bool, "a mask of bools", mask.dtype, mask)
    expect(source.dtype == self.dtype, f"{self.dtype} like the tensor", source.dtype, source)
    self, mask = torch.broadcast_tensors(self, mask)
    counts, most = mask.flatten().cumsum(0), source.numel()
    counts = expect_values(counts, counts <= most, lambda: f"a mask with at most {most} true values")
    values = torch.cat([source.new_zeros(1), source.flatten()]).index_select(0, counts)
    return torch.where(mask, values.reshape(mask.shape), self)


@kernel_of("repeat_interleave.Tensor")
def repeated_positions(_: Any, repeats: Tensor, output_size: int | None) -> Tensor:
    expect(repeats.ndim == 1, "a vector of repeats", repeats.shape, repeats)
    ends = checked(repeats, 2**31).cumsum(0)
    total = repeats.sum()
    if output_size is None:
        output_size = int(total)
    expect_values(total, total == output_size, lambda: f"repeats that add up to {output_size}")
    places = torch.searchsorted(ends, torch.arange(output_size, device=repeats.device), right=True)
    return places.clamp(max=repeats.shape[0] - 1).to(repeats.dtype)


@kernel_of("repeat_interleave.self_Tensor")
def repeat_interleave(op: Any, self: Tensor, repeats: Tensor, dim: int | None, output_size: int | None) -> Tensor:
    if dim is None:
        self, dim = self.flatten(), 0
    return self.index_select(dim, repeated_positions(op, repeats.expand(self.shape[dim]), output_size))


@kernel_of("searchsorted")
def searchsorted(op: Any, sorted_sequence: Tensor, sorter: Tensor | None, **others: Any) -> Any:
    if sorter is not None:
        sorted_sequence = sorted_sequence.gather(-1, checked(sorter, sorted_sequence.shape[-1]))
    return op(sorted_sequence.contiguous(), **others)


@kernel_of("one_hot")
def one_hot(_: Any, self: Tensor, num_classes: int) -> Tensor:
    classes = int(self.max()) + 1 if num_classes == -1 else num_classes
    return (checked(self, classes)[..., None] == torch.arange(classes, device=self.device)).long()


@kernel_of("embedding")
def embedding(_: Any, weight: Tensor, indices: Tensor, **_for_training: Any) -> Tensor:
    expect(weight.ndim == 2, "a matrix", weight.shape, weight)
    return F.embedding(checked(indices, weight.shape[0]), weight)


@kernel_of("embedding_renorm")
def embedding_renorm(_: Any, self: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Shortens the rows that are looked up, as `nn.Embedding(max_norm=...)` does."""
    expect(self.ndim == 2, "a matrix", self.shape, self)
    places = checked(indices, self.shape[0], from_end=True).flatten()
    rows = self.index_select(0, places)
    norms = torch.linalg.vector_norm(rows, norm_type, 1, keepdim=True)
    rows = torch.where(norms > max_norm, rows * (max_norm / (norms + 1e-7)), rows)
    return self.scatter(0, places[:, None].expand(rows.shape), rows)


@kernel_of("embedding_bag _embedding_bag _embedding_bag_forward_only")
def embedding_bag(
    op: Any,
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor,
    mode: int,
    per_sample_weights: Tensor | None,
    include_last_offset: bool,
    padding_idx: int | None = None,
    **_for_training: Any,
) -> Tensor:
    """Gives only the bags: torch's further results are for its backward pass."""
    expect(offsets.ndim == 1 and mode in range(3), "a vector of offsets and a mode from 0 to 2", (offsets.shape, mode))
    indices, bags = indices.flatten(), offsets.shape[0] - include_last_offset
    rows = embedding(op, weight, indices)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(indices.shape[0], 1)
    starts = checked(offsets, indices.shape[0] + 1)
    expect_values(starts[:1], starts[:1] == 0, lambda: "offsets that start at 0")
    expect_values(starts[1:], starts[1:] >= starts[:-1], lambda: "offsets that never fall")
    bag = _runs(starts, indices.shape[0]).clamp(0, bags)  # what belongs to no bag goes to a spare one
    if padding_idx is not None and (padding_idx >= 0 or op.overloadpacket is torch.ops.aten.embedding_bag):
        bag = torch.where(indices == padding_idx % weight.shape[0], bags, bag)
    zeros, places = rows.new_zeros(bags + 1, weight.shape[1]), bag[:, None].expand(rows.shape)
    if mode == _BAG_SUM:
        return zeros.scatter_add(0, places, rows)[:bags]
    return zeros.scatter_reduce(0, places, rows, "mean" if mode == _BAG_MEAN else "amax", include_self=False)[:bags]


def _runs(starts: Tensor, length: int) -> Tensor:
    """For each position along the last axis, the last run that starts at or before it, or -1."""
    marks = starts.new_zeros(*starts.shape[:-1], length + 1).scatter_add(-1, starts, torch.ones_like(starts))
    return marks.cumsum(-1)[..., :-1] - 1


@kernel_of("segment_reduce")
def segment_reduce(
    _: Any,
    data: Tensor,
    reduce: str,
    lengths: Tensor | None,
    indices: Tensor | None,
    offsets: Tensor | None,
    axis: int,
    unsafe: bool,
    initial: float | None,
) -> Tensor:
    expect(reduce in _SEGMENT_REDUCTIONS, f"one of {', '.join(_SEGMENT_REDUCTIONS)}", repr(reduce))
    expect(indices is None, "no indices, as in torch", "some", indices)
    length = data.shape[axis := valid_axis(axis, data.ndim)]
    if offsets is None:
        if lengths is None:
            raise ValueError("lengths or offsets are required")
        offsets = F.pad(checked(lengths, length + 1).cumsum(-1), (1, 0))
        if not unsafe:
            expect_values(offsets[..., -1], offsets[..., -1] == length, lambda: f"lengths that add up to {length}")
    expect_shape(offsets, *data.shape[:axis], offsets.shape[-1])
    offsets, later_axes = checked(offsets, length + 1), (..., *[None] * (data.ndim - axis - 1))
    counts = offsets[..., 1:] - offsets[..., :-1]
    counts = expect_values(counts, counts >= 0, lambda: "offsets that never fall")[later_axes]
    # What lies before the first segment or after the last goes to a spare one at that end.
    places = (_runs(offsets, length) + 1)[later_axes].expand(data.shape)
    combine, neutral = _SEGMENT_REDUCTIONS[reduce]
    shape = (*data.shape[:axis], offsets.shape[-1] + 1, *data.shape[axis + 1 :])
    result = data.new_full(shape, neutral if initial is None else initial).scatter_reduce(axis, places, data, combine)
    result = result.narrow(axis, 1, offsets.shape[-1] - 1)
    return result / (counts if initial is None else counts.clamp(min=1)) if reduce == "mean" else result


@kernel_of("max_unpool2d max_unpool3d")
def max_unpool(op: Any, self: Tensor, indices: Tensor, output_size: list[int], **_window: list[int]) -> Tensor:
    expect(indices.shape == self.shape, "one index for each value", indices.shape, indices)
    axis, size = -len(output_size), math.prod(output_size)
    places = checked(indices, size).flatten(axis)
    planes = self.new_zeros(*self.shape[:axis], size).scatter(-1, places, self.flatten(axis))
    return planes.reshape(*self.shape[:axis], *output_size)


@kernel_of("cross_entropy_loss nll_loss nll_loss2d nll_loss_nd")
def class_loss(op: Any, self: Tensor, target: Tensor, ignore_index: int, **others: Any) -> Any:
    if not target.is_floating_point():
        classes, ignored = self.shape[min(1, self.ndim - 1)], target == ignore_index
        target = torch.where(ignored, target.long(), checked(target.masked_fill(ignored, 0), classes))
    return op(self, target, ignore_index=ignore_index, **others)
