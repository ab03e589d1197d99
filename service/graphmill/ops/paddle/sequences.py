"""Fluid's ops on LoD tensors."""

from typing import Annotated, Literal, cast

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, expect_values, valid_index
from graphmill.ops.core import sequences
from graphmill.ops.core.control_flow import Natural
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.ragged import (
    Items,
    count_items,
    lengths_of,
    nested,
    offsets_of,
    owners,
    places_of,
    ragged,
    ragged_like,
    take_items,
)
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.control_flow import levels_of, rows_of
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.values import Ragged

_POOLINGS: dict[str, sequences.Pooling] = {
    "AVERAGE": "mean",
    "SUM": "sum",
    "SQRT": "sqrt",
    "MAX": "max",
    "FIRST": "first",
    "LAST": "last",
}


@paddle.op(outputs=("Out",))
def lod_reset(
    X: Tensor | Ragged, Y: Tensor | Ragged | None = None, *, target_lod: list[int] | None = None, append: bool = False
) -> Ragged:
    """The rows of `X` with the LoD of `Y`, or with the offsets that `Y` or `target_lod` holds."""
    rows = rows_of(X)
    if isinstance(Y, Ragged):
        return ragged_like(rows, Y)
    offsets = torch.tensor(target_lod or [], dtype=torch.int64) if Y is None else Y.flatten()
    return ragged(rows, offsets, *(levels_of(X) if append else ()))


@paddle.op(outputs=("Out",))
def sequence_pool(
    X: Ragged,
    *,
    pooltype: Literal["AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"] = "AVERAGE",
    pad_value: float = 0.0,
) -> Items:
    return sequences.sequence_pool(X, mode=_POOLINGS[pooltype], empty=pad_value)


@paddle.op(outputs=("Out",))
def sequence_softmax(X: Ragged, *, data_format: str = "AnyLayout") -> Ragged:
    expect(X.values.numel() == X.values.shape[0], "one value per row", list(X.values.shape), X)
    return sequences.sequence_softmax(X)


@paddle.op(outputs=("Y",))
def sequence_reverse(X: Ragged) -> Ragged:
    return sequences.sequence_reverse(X)


@paddle.op(outputs=("Out",))
def sequence_concat(*X: Ragged) -> Ragged:
    return sequences.sequence_concat(*X)


@paddle.op(outputs=("Out",))
def sequence_reshape(X: Ragged, *, new_dim: Count) -> Ragged:
    return sequences.sequence_reshape(X, width=new_dim)


@paddle.op(outputs=("Out",), keeps_rows=())
def sequence_slice(X: Ragged, Offset: Tensor, Length: Tensor) -> Ragged:
    return sequences.sequence_slice(X, Offset.flatten(), Length.flatten())


@paddle.op(outputs=("Out",))
def sequence_expand(X: Tensor | Ragged, Y: Ragged, *, ref_level: Annotated[int, msgspec.Meta(ge=-1)] = -1) -> Items:
    """Repeats each row or sequence of `X` as often as a sequence of `Y` is long, at a level counted from outside."""
    expect(ref_level < len(Y.offsets), f"more than {ref_level} levels of LoD", len(Y.offsets), Y)
    at = 0 if ref_level < 0 else len(Y.offsets) - 1 - ref_level
    offsets, total = Y.offsets[at], count_items(nested(Y.values, Y.offsets[:at]))
    if offsets.shape[0] <= 1:
        return X
    if len(levels_of(X)) > 1 or count_items(X) != offsets.shape[0] - 1:
        X = rows_of(X)  # Paddle would refuse such LoD, so it came from an operand that Paddle takes none from
    expect(count_items(X) == offsets.shape[0] - 1, f"{offsets.shape[0] - 1} rows or sequences", count_items(X), X)
    return take_items(X, owners(offsets, total))


@paddle.op(outputs=("Out",), keeps_rows=())
def sequence_expand_as(X: Tensor, Y: Ragged) -> Ragged:
    return sequences.sequence_expand(X, Y)


@paddle.op(outputs=("Out", "Length"), keeps_rows=())
def sequence_pad(X: Ragged, PadValue: Tensor, *, padded_length: int = -1) -> tuple[Tensor, Tensor]:
    value = PadValue.reshape(()) if PadValue.numel() == 1 else PadValue
    return sequences.sequence_pad(X, value, None if padded_length < 0 else padded_length)


@paddle.op(outputs=("Out",), keeps_rows=())
def sequence_unpad(X: Tensor, Length: Tensor) -> Ragged:
    return sequences.sequence_unpad(X[..., None] if X.ndim == 2 else X, Length.flatten())


@pir.op("sequence_mask")
def pir_sequence_mask(x: Tensor, max_len: int = -1, *, out_dtype: torch.dtype = torch.int64) -> Tensor:
    return sequences.sequence_mask(x, None if max_len < 0 else max_len).to(out_dtype)


@paddle.op(outputs=("Y",))
def sequence_mask(
    X: Tensor, MaxLenTensor: int | None = None, *, maxlen: int = -1, out_dtype: torch.dtype = torch.int64
) -> Tensor:
    return pir_sequence_mask(X, maxlen if MaxLenTensor is None else MaxLenTensor, out_dtype=out_dtype)


@paddle.op(outputs=("Out",))
def sequence_enumerate(X: Ragged, *, win_size: Count, pad_value: int = 0) -> Ragged:
    expect(X.values.numel() == X.values.shape[0], "one value per row", list(X.values.shape), X)
    return sequences.sequence_windows(Ragged(X.values.flatten(), X.offsets), pad_value, size=win_size)


@paddle.op(outputs=("Out",))
def sequence_erase(X: Ragged, *, tokens: list[int]) -> Ragged:
    erased = torch.tensor(tokens, dtype=torch.int64, device=X.values.device)
    return sequences.sequence_filter(X, ~torch.isin(X.values, erased))


@paddle.op(outputs=("Out",), keeps_rows=())
def sequence_scatter(X: Tensor, Ids: Ragged, Updates: Tensor) -> Tensor:
    """Adds each sequence of `Updates` to a row of `X`, at the columns that `Ids` names."""
    count, rows = Ids.values.shape[0], X.flatten(1)
    expect(count_items(Ids) <= X.shape[0], f"at most {X.shape[0]} sequences", count_items(Ids), Ids)
    places = owners(Ids.offsets[0], count) * rows.shape[1]
    places = places + valid_index(Ids.values.reshape(count), rows.shape[1], from_end=False)
    return rows.flatten().index_add(0, places, Updates.reshape(count)).reshape(X.shape)


@paddle.op(outputs=("Out",), keeps_rows=())
def sequence_conv(
    X: Ragged,
    Filter: Tensor,
    PaddingData: Tensor | None = None,
    *,
    contextLength: Count,
    contextStart: int = 0,
    contextStride: Literal[1] = 1,
    paddingTrainable: bool = False,
) -> Ragged:
    """`PaddingData` has the rows that stand before each sequence, and then those after it."""
    y = sequences.sequence_conv(X, torch.unflatten(Filter, 0, (contextLength, -1)), start=contextStart)
    if not paddingTrainable:
        return y
    expect(PaddingData is not None, "'PaddingData'", "none")
    assert PaddingData is not None
    before, offsets, (count, width) = max(-contextStart, 0), X.offsets[0], X.values.shape
    expect_shape(PaddingData, before + max(contextStart + contextLength - 1, 0), width)
    steps = places_of(offsets, count)[:, None] + torch.arange(contextLength, device=offsets.device) + contextStart
    past = steps - lengths_of(offsets)[owners(offsets, count)][:, None]
    places = torch.where(steps < 0, before + steps + 1, torch.where(past >= 0, before + past + 1, 0))
    return Ragged(y.values + F.pad(PaddingData, (0, 0, 1, 0))[places].flatten(1) @ Filter, X.offsets)


@paddle.op(outputs=("Out",), keeps_rows=())
def row_conv(X: Tensor | Ragged, Filter: Tensor) -> Items:
    """Mixes each step with the next ones, column by column. A plain tensor is [batch, steps, columns]."""
    expect(Filter.ndim == 2 and Filter.shape[0] > 0, "a filter of [steps, columns]", list(Filter.shape), Filter)
    rows = rows_of(X)
    expect_shape(rows, *rows.shape[: 1 if isinstance(X, Ragged) else 2], Filter.shape[1])
    if isinstance(X, Ragged):
        return Ragged((sequences.sequence_windows(X, size=Filter.shape[0]).values * Filter).sum(1), X.offsets)
    padded = F.pad(X, (0, 0, 0, Filter.shape[0]))
    return torch.stack([padded[:, at : at + X.shape[1]] * Filter[at] for at in range(Filter.shape[0])]).sum(0)


@paddle.op(outputs=("Out",))
def sequence_topk_avg_pooling(
    X: Ragged, ROW: Ragged, COLUMN: Ragged, *, topks: list[Count], channel_num: Count
) -> Ragged:
    """Each sequence of `X` is [channels, rows, columns]. Gives each row's mean of its k largest, by channel and k."""
    heights, widths = lengths_of(ROW.offsets[0]), lengths_of(COLUMN.offsets[0])
    expect(X.offsets[0].shape == ROW.offsets[0].shape == COLUMN.offsets[0].shape, "as many sequences in each", "others")
    counts, pooled = torch.tensor(topks, dtype=torch.int64, device=X.values.device), []
    parts = X.values.flatten().split_with_sizes(lengths_of(X.offsets[0]).tolist())
    for part, height, width in zip(parts, heights.tolist(), widths.tolist(), strict=True):
        sums = F.pad(part.reshape(channel_num, height, width).sort(descending=True).values.cumsum(2), (1, 0))
        pooled.append((sums[..., counts.clamp(max=width)] / counts).transpose(0, 1).flatten(1))
    return Ragged(torch.cat([X.values.new_empty(0, channel_num * len(topks)), *pooled]), ROW.offsets[:1])


@paddle.op(outputs=("Out",), keeps_rows=())
def im2sequence(
    X: Tensor,
    Y: Tensor | None = None,
    *,
    kernels: tuple[Count, Count],
    strides: tuple[Count, Count] = (1, 1),
    paddings: tuple[Natural, Natural, Natural, Natural] = (0, 0, 0, 0),
    out_stride: tuple[Count, Count] = (1, 1),
) -> Ragged:
    """Each image as the sequence of its patches. In a batch, `Y` over `out_stride` is the size that each fills."""
    expect(X.ndim == 4, "images of [batch, channels, height, width]", list(X.shape), X)
    top, left, bottom, right = paddings
    patches = F.pad(X, (left, right, top, bottom)).unfold(2, kernels[0], strides[0]).unfold(3, kernels[1], strides[1])
    patches = patches.permute(0, 2, 3, 1, 4, 5).flatten(3)
    count, height, width = patches.shape[:3]
    if Y is None or count <= 1:
        return Ragged(patches.flatten(0, 2), (torch.arange(count + 1, device=X.device) * (height * width),))
    expect_shape(Y, count, 2)
    sizes, inside = Y.long().to(X.device), []
    for axis, most in enumerate((height, width)):
        padded = -(-sizes[:, axis] // out_stride[axis]) + paddings[axis] + paddings[axis + 2]
        steps = (padded - kernels[axis]).div(strides[axis], rounding_mode="trunc") + 1
        steps = expect_values(steps, (steps >= 0) & (steps <= most), lambda: "an image that fits the batch")
        inside.append(sequences.sequence_mask(steps, most))
    kept = inside[0][:, :, None] & inside[1][:, None]
    return cast(Ragged, nested(patches[kept], [offsets_of(kept.sum((1, 2)))]))
