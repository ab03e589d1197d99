"""What Paddle's branches and loops need besides the core's: choosing a value, and dealing rows by a mask or by length.

A variable that no branch has assigned is absent.
"""

from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.control_flow import Natural, assert_
from graphmill.ops.core.ragged import Items, count_items, join_items, lengths_of, nested, offsets_of, take_items
from graphmill.ops.paddle.dialect import paddle, pir
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Ragged, Value, summary


def as_items(value: Value) -> Items:
    expect(isinstance(value, Tensor | Ragged), "a tensor", summary(value), value)
    return cast(Items, value)


def rows_of(x: Items) -> Tensor:
    return x.values if isinstance(x, Ragged) else x


def all_rows(values: Iterable[Items]) -> tuple[Tensor, ...]:
    return tuple(map(rows_of, values))


def levels_of(x: Items) -> tuple[Tensor, ...]:
    return x.offsets if isinstance(x, Ragged) else ()


def _below(x: Items, level: int) -> tuple[Items, tuple[Tensor, ...]]:
    """Without its `level` outermost levels, and those."""
    expect(level <= len(levels_of(x)), f"at least {level} levels of LoD", len(levels_of(x)), x)
    kept = len(levels_of(x)) - level
    return nested(rows_of(x), levels_of(x)[:kept]), levels_of(x)[kept:]


@paddle.op()
def unset() -> Value:
    """What a variable holds before it is assigned."""
    return None


@paddle.op()
def fetch(X: Value, *, levels: Natural = 0) -> Value:
    """An output with its innermost `levels` of LoD. Each level that it lacks is one sequence of all that it holds."""
    if isinstance(X, list):
        return [rows_of(as_items(each)) for each in X]
    whole = nested(rows_of(as_items(X)), levels_of(as_items(X))[:levels])
    while len(levels_of(whole)) < levels:
        whole = nested(whole, [torch.arange(2, device=rows_of(whole).device) * count_items(whole)])
    return whole


@paddle.op()
def all_filled(*Input: Value) -> Tensor:
    """Whether each tensor has elements, which is when a block of an IfElse runs."""
    return torch.tensor(all(each is not None and rows_of(as_items(each)).numel() > 0 for each in Input))


@pir.op("select_input")
@paddle.op(outputs=("Out",))
def select_input(Mask: int | bool, *X: Value) -> Value:
    expect(0 <= Mask < len(X), f"a branch from 0 to {len(X) - 1}", Mask)
    return X[Mask]


@paddle.op(outputs=("Out",))
def select_output(X: Value, Mask: int | bool, *, count: OutputCount) -> tuple[Value, ...]:
    expect(Mask >= 0, "a branch of 0 or more", Mask)
    return tuple(X if at == Mask else None for at in range(count))


@pir.op("select_output")
def pir_select_output(mask: int | bool, x: Value, *, count: OutputCount) -> tuple[Value, ...]:
    return select_output(x, mask, count=count)


@pir.op("assert")
def pir_assert(cond: Tensor, *data: Value, summarize: int = -1) -> tuple[()]:
    """`data` is only what Paddle would print."""
    return assert_(cond, message="the model's assertion to hold")


def _sides(mask: Tensor) -> list[Tensor]:
    expect(mask.ndim > 0 and mask.numel() == mask.shape[0], "one value per row", list(mask.shape), mask)
    return [(mask.flatten() != 0).nonzero()[:, 0], (mask.flatten() == 0).nonzero()[:, 0]]


@paddle.op(outputs=("OutTrue", "OutFalse"))
def split_lod_tensor(X: Tensor | Ragged, Mask: Tensor, *, level: Natural = 0) -> tuple[Items, ...]:
    (items, _), sides = _below(X, level), _sides(Mask)
    expect(count_items(items) >= Mask.shape[0], f"{Mask.shape[0]} rows or sequences", count_items(items), X)
    return tuple(take_items(items, rows) for rows in sides)


@paddle.op(outputs=("Out",), aliases=("merge_lod_tensor_infer",), keeps_rows=())
def merge_lod_tensor(X: Tensor | Ragged, Mask: Tensor, InTrue: Value, InFalse: Value, *, level: Natural = 0) -> Items:
    sides, parts = _sides(Mask), []
    for rows, part in zip(sides, (InTrue, InFalse), strict=True):
        if part is not None or rows.shape[0]:
            parts.append(items := as_items(part))
            expect(count_items(items) == rows.shape[0], f"{rows.shape[0]} rows or sequences", count_items(items), part)
    expect(len(parts) > 0, "at least one row", "none", Mask)
    return nested(take_items(join_items(parts), torch.cat(sides).argsort()), _below(X, level)[1])


# A rank table has a row of (position, length) for each sequence, longest first, under any outer levels of LoD.


def _columns(table: Items) -> tuple[Tensor, Tensor]:
    rows = rows_of(table)
    expect(rows.ndim == 2 and rows.shape[1] == 2 and rows.dtype == torch.int64, "a rank table", summary(table), table)
    positions, lengths = rows.unbind(1)
    is_table = positions.sort().values.equal(torch.arange(len(rows), device=rows.device)) and (lengths >= 0).all()
    expect(bool(is_table and (lengths.diff() <= 0).all()), "a rank table", "other numbers", table)
    return positions, lengths


@paddle.op(outputs=("Out",))
def lod_rank_table(X: Ragged, *, level: Natural = 0) -> Items:
    outer = _below(X, level + 1)[1]
    lengths, order = lengths_of(outer[0]).sort(descending=True, stable=True)
    return nested(torch.stack([order, lengths], 1), outer[1:])


@paddle.op(outputs=("Out",))
def max_sequence_len(RankTable: Tensor | Ragged) -> list[int]:
    return _columns(RankTable)[1][:1].tolist() or [0]


@paddle.op(outputs=("Out",))
def lod_tensor_to_array(X: Ragged, RankTable: Tensor | Ragged) -> list[Value]:
    """For each step, that item of each sequence that is long enough."""
    (order, lengths), (items, outer) = _columns(RankTable), _below(X, len(levels_of(RankTable)) + 1)
    own = lengths_of(outer[0])
    fits = own.shape == order.shape and bool((own[order] >= lengths).all())
    expect(fits, "sequences of the lengths in the rank table", own.tolist()[:10], X)
    starts = outer[0][order]
    return [take_items(items, starts[lengths > step] + step) for step in range(max_sequence_len(RankTable)[0])]


@paddle.op(outputs=("Out",))
def array_to_lod_tensor(X: list[Value], RankTable: Tensor | Ragged) -> Items:
    (order, lengths), count = _columns(RankTable), max_sequence_len(RankTable)[0]
    expect(isinstance(X, list) and len(X) >= max(count, 1), f"an array of {max(count, 1)} steps", summary(X), X)
    offsets = offsets_of(lengths[order.argsort()])
    steps, places = [as_items(each) for each in X[: max(count, 1)]], []
    for step, items in enumerate(steps):
        places.append(alive := offsets[order[lengths > step]] + step)
        expect(count_items(items) == len(alive), f"{len(alive)} rows in step {step}", count_items(items), X)
    return nested(take_items(join_items(steps), torch.cat(places).argsort()), [offsets, *levels_of(RankTable)])


@paddle.op(outputs=("Out",))
def shrink_rnn_memory(X: Tensor | Ragged, RankTable: Tensor | Ragged, I: int) -> Items:  # noqa: E741
    """The items of the sequences that have a step `I`."""
    count = int((_columns(RankTable)[1] > I).sum())
    items = X if count_items(X) >= count else rows_of(X)
    expect(count_items(items) >= count, f"at least {count} rows", count_items(items), X)
    return take_items(items, torch.arange(count))


@paddle.op(outputs=("Out",))
def reorder_lod_tensor_by_rank(X: Tensor | Ragged, RankTable: Tensor | Ragged) -> Items:
    order = _columns(RankTable)[0]
    expect(count_items(X) == len(order), f"{len(order)} rows or sequences", count_items(X), X)
    return take_items(X, order)
