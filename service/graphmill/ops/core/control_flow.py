"""Ops that run blocks. A loop's block takes and gives its state first.

A trace follows them wherever sizes and constants decide their course.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, cast

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.ops.checks import expect, expect_values
from graphmill.ops.core.arrays import as_tensor, join
from graphmill.ops.core.casting import bitcast, movable
from graphmill.ops.core.ragged import (
    Items,
    count_items,
    expect_same_offsets,
    inner,
    join_items,
    lengths_of,
    nested,
    take_items,
)
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import core
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Ragged, Strings, Value, summary

type Natural = Annotated[int, msgspec.Meta(ge=0)]


@core.op()
def call(*inputs: Value, body: Body) -> tuple[Value, ...]:
    """Runs a block on these inputs."""
    return tuple(body(*inputs))


@core.op()
def cond(condition: bool, *inputs: Value, then_block: Body, else_block: Body) -> tuple[Value, ...]:
    """Runs one of two blocks on `inputs`."""
    _expect_alike(then_block, else_block)
    return tuple((then_block if condition else else_block)(*inputs))


@core.op("while")
def while_(
    *state: Value, condition: Body, body: Body, max_steps: Natural | None = None, device: Device
) -> tuple[Value, ...]:
    """Runs `body` on the state while `condition` gives true for it. Gives the last state, then each further output of
    `body`, stacked over the steps.
    """
    expect(condition.output_count == 1, "a condition block with one output", condition.output_count)
    count, steps = state_count(state, 0, body), list[list[Value]]()
    while (max_steps is None or len(steps) < max_steps) and condition.truth(condition(*state)[0]):
        results = body(*state)
        state = tuple(results[:count])
        steps.append(results[count:])
    return *state, *stacked(steps or _dry_run(body, state, count), len(steps), device)


@core.op()
def foreach(*inputs: Value, body: Body, scanned: Count = 1, reverse: bool = False, device: Device) -> tuple[Value, ...]:
    """Runs `body` on the state and on each row of the last `scanned` inputs. Gives the last state, then each further
    output of `body`, stacked in the order of the rows.
    """
    count = state_count(inputs, scanned, body)
    tensors = [as_tensor(each) for each in inputs[count:]]
    state, steps = run_over_rows(inputs[:count], tensors, [reverse] * scanned, body)
    return *state, *stacked(steps[::-1] if reverse else steps, tensors[0].shape[0], device)


@core.op()
def recurrent(
    *inputs: Tensor | Ragged, body: Body, scanned: Count = 1, static: Natural = 0, reverse: bool = False
) -> tuple[Tensor | Ragged, ...]:
    """Steps through ragged inputs, with one row per sequence that has not ended. The inputs are the state, then
    `scanned` ragged ones, then `static` ones; state and static inputs have one row per sequence. Gives each sequence's
    last state, then each further output of `body` as a ragged tensor.
    """
    count = state_count(inputs, scanned + static, body)
    sequences = [_as_ragged(each) for each in inputs[count : count + scanned]]
    offsets = sequences[0].offsets[-1]
    for each in sequences[1:]:
        expect_same_offsets(Ragged(offsets, (offsets,)), Ragged(each.values, each.offsets[-1:]))
    # Longest first, so that the sequences which go on are always the first ones.
    lengths, order = lengths_of(offsets).sort(descending=True, stable=True)
    state, statics = (
        [take_items(_with_items(each, order.shape[0]), order) for each in group]
        for group in (inputs[:count], inputs[count + scanned :])
    )
    firsts = offsets[1:][order] - 1 if reverse else offsets[order]
    counts = torch.bincount(lengths, minlength=2).flip(0).cumsum(0).flip(0)[1:].tolist()
    places = [firsts[:alive] + (-step if reverse else step) for step, alive in enumerate(counts)]
    ended, steps = list[list[Items]](), list[list[Items]]()
    for alive, *rows in zip(counts, *(_taken_in_turn(inner(each), places) for each in sequences), strict=True):
        ended.append([_items_between(each, alive, count_items(each)) for each in state])
        state, statics = ([_items_between(each, 0, alive) for each in group] for group in (state, statics))
        results = body(*state, *rows, *statics)
        checked = [_with_items(each, alive) for each in results]
        state = checked[:count]
        steps.append(checked[count:])
    lasts = [_in_order(parts, order) for parts in zip(state, *reversed(ended), strict=True)]
    return *lasts, *(nested(_in_order(parts, torch.cat(places)), [offsets]) for parts in zip(*steps, strict=True))


@core.op()
def if_rows(
    condition: Tensor, *inputs: Tensor | Ragged, then_block: Body, else_block: Body
) -> tuple[Tensor | Ragged, ...]:
    """Deals the rows of `inputs` to two blocks by `condition`, which has one value per row, and merges their outputs
    back in order. A block may get no rows. A ragged input is dealt by sequence.
    """
    _expect_alike(then_block, else_block)
    expect(
        condition.ndim > 0 and condition.numel() == condition.shape[0], "one value per row", condition.shape, condition
    )
    chosen = condition.reshape(condition.shape[0]) != 0
    sides, results = [chosen.nonzero()[:, 0], (~chosen).nonzero()[:, 0]], []
    for block, rows in zip((then_block, else_block), sides, strict=True):
        outputs = block(*(take_items(_with_items(each, chosen.shape[0]), rows) for each in inputs))
        results.append([_with_items(each, rows.shape[0]) for each in outputs])
    return tuple(_in_order(parts, torch.cat(sides)) for parts in zip(*results, strict=True))


@core.op("assert")
def assert_(condition: Tensor, *, message: str = "a condition that holds") -> tuple[()]:
    """Fails the request, saying that `message` was expected, unless every element of `condition` is true."""
    expect_values(condition, condition != 0, lambda: message)
    return ()


def state_count(inputs: Sequence[Value], others: int, body: Body) -> int:
    expect(others <= len(inputs), f"at least {others} inputs", len(inputs))
    count = len(inputs) - others
    expect(body.output_count >= count, f"a body with at least {count} outputs", body.output_count)
    return count


def run_over_rows(
    state: Sequence[Value], inputs: Sequence[Tensor | Strings], backward: Sequence[Any], body: Body
) -> tuple[Sequence[Value], list[list[Value]]]:
    """The last state, and each step's further outputs. With no rows, those of one step that does not count."""
    for each in inputs:
        expect(each.ndim > 0, "a tensor with rows", "a scalar", each)
        expect(each.shape[0] == inputs[0].shape[0], "scan inputs of one length", [x.shape[0] for x in inputs], each)
    count, steps = len(state), []
    readers = list(map(_row_reader, inputs))
    for step in range(inputs[0].shape[0]):
        rows = [read(-1 - step if back else step) for read, back in zip(readers, backward, strict=True)]
        results = body(*state, *rows)
        state = results[:count]
        steps.append(results[count:])
    return state, steps or _dry_run(body, [*state, *(zeros(each, each.shape[1:]) for each in inputs)], count)


def stacked(steps: list[list[Value]], length: int, device: torch.device) -> list[Tensor | Strings]:
    return [join(list(each), 0, new_axis=True, device=device)[:length] for each in zip(*steps, strict=True)]


def zeros(like: Tensor | Strings, shape: Sequence[int]) -> Tensor | Strings:
    if not isinstance(like, Tensor):
        return np.full(shape, b"", object)
    return bitcast(movable(like).new_zeros(shape), dtype=like.dtype)


def _row_reader(x: Tensor | Strings) -> Callable[[int], Any]:
    """The gradient of one row is as large as the whole tensor, unless all rows are taken at once."""
    return x.unbind().__getitem__ if isinstance(x, Tensor) and torch.is_grad_enabled() else lambda at: x[at, ...]


def _dry_run(body: Body, inputs: Sequence[Value], count: int) -> list[list[Value]]:
    """One step that only tells the types and shapes of the stacked outputs."""
    return [body.rehearse(*inputs)[count:]] if body.output_count > count else []


def _expect_alike(one: Body, other: Body) -> None:
    expect(
        one.output_count == other.output_count, "blocks with as many outputs", [one.output_count, other.output_count]
    )


def _as_ragged(value: Value) -> Ragged:
    expect(isinstance(value, Ragged), "a ragged tensor to step through", summary(value), value)
    return cast(Ragged, value)


def _with_items(value: Value, count: int) -> Items:
    expect(isinstance(value, Tensor | Ragged), "a tensor or a ragged tensor", summary(value), value)
    items = cast(Items, value)
    expect(count_items(items) == count, f"{count} rows or sequences", count_items(items), value)
    return items


def _taken_in_turn(x: Items, indices: Sequence[Tensor]) -> Sequence[Items]:
    """The items at each index. The rows are gathered at once, since each gather has a gradient as large as `x`."""
    if isinstance(x, Ragged):
        numbered = Ragged(torch.arange(x.values.shape[0], device=x.offsets[0].device), x.offsets)
        parts = [cast(Ragged, take_items(numbered, each)) for each in indices]
        rows = _taken_in_turn(x.values, [each.values for each in parts])
        return [nested(own, each.offsets) for own, each in zip(rows, parts, strict=True)]
    if isinstance(x, Tensor) and torch.is_grad_enabled():
        gathered = x.index_select(0, torch.cat(list(indices)).to(x.device))
        return gathered.split_with_sizes([each.shape[0] for each in indices])
    return [take_items(x, each) for each in indices]


def _items_between(x: Items, start: int, end: int) -> Items:
    return x[start:end] if isinstance(x, Tensor) else take_items(x, torch.arange(start, end))


def _in_order(parts: Sequence[Items], places: Tensor) -> Items:
    """The items of all parts, each moved to its entry of `places`."""
    return take_items(join_items(parts), places.argsort())
