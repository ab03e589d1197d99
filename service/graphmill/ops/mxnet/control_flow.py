"""MXNet's loops and branch, on the core ones. A block sees only its inputs, which the `_locs` attributes place."""

from collections.abc import Sequence

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import control_flow as core
from graphmill.ops.core.arrays import as_tensor
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.mxnet.dialect import mxnet
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Value


@mxnet.op("_foreach", output_count="num_outputs")
def foreach(
    *data: Tensor,
    fn: Body,
    num_args: int | None = None,
    num_outputs: Count,
    num_out_data: Margin,
    in_state_locs: list[Margin],
    in_data_locs: list[Margin],
    remain_locs: list[Margin],
    device: Device,
) -> tuple[Value, ...]:
    """Runs `fn` on each row. The inputs are those with rows, the states, and then the rest; the `_locs` say which input
    of `fn` each is. Gives the outputs of the steps, stacked, and then the last states.
    """
    places, scanned, states = in_data_locs + in_state_locs + remain_locs, len(in_data_locs), len(in_state_locs)
    expect(sorted(places) == list(range(len(data))) and scanned > 0, "a place in the body for each input", places)
    _expect_outputs(fn, num_outputs, num_out_data + states)

    def step(given: Sequence[Value]) -> list[Value]:
        placed = dict(zip(places, (*given[states:], *given[:states], *data[scanned + states :]), strict=True))
        return _rotated(fn(*(placed[place] for place in range(len(places)))), num_out_data)

    inputs = (*data[scanned : scanned + states], *data[:scanned])
    return tuple(
        _rotated(core.foreach(*inputs, body=fn.adapted(step, len(inputs)), scanned=scanned, device=device), states)
    )


@mxnet.op("_while_loop", output_count="num_outputs")
def while_loop(
    *data: Tensor,
    cond: Body,
    func: Body,
    num_args: int | None = None,
    num_outputs: Count,
    num_out_data: Margin,
    max_iterations: Count,
    cond_input_locs: list[Margin],
    func_input_locs: list[Margin],
    func_var_locs: list[Margin],
    device: Device,
) -> tuple[Value, ...]:
    """Runs `func` while `cond` holds. The `_input_locs` say which input each block input is, and `func_var_locs` which
    inputs of `func` are the states. Gives `max_iterations` rows of each step output, zeros where no step ran, and then
    the last states.
    """
    states = _picked(func_input_locs, func_var_locs)
    _expect_outputs(func, num_outputs, num_out_data + len(states))

    def inputs(current: Sequence[Value], places: list[int]) -> list[Value]:
        updated = dict(zip(states, current, strict=True))
        return [updated.get(place, value) for place, value in zip(places, _picked(data, places), strict=True)]

    results = core.while_(
        *_picked(data, states),
        condition=cond.adapted(lambda current: cond(*inputs(current, cond_input_locs)), len(states)),
        body=func.adapted(lambda current: _rotated(func(*inputs(current, func_input_locs)), num_out_data), len(states)),
        max_steps=max_iterations,
        device=device,
    )
    steps = [torch.as_tensor(as_tensor(each)) for each in results[len(states) :]]
    padded = [torch.cat([each, each.new_zeros(max_iterations - each.shape[0], *each.shape[1:])]) for each in steps]
    return *padded, *results[: len(states)]


@mxnet.op("_cond", output_count="num_outputs")
def cond(
    *data: Tensor,
    cond: Body,
    then_branch: Body,
    else_branch: Body,
    num_args: int | None = None,
    num_outputs: Count,
    cond_input_locs: list[Margin],
    then_input_locs: list[Margin],
    else_input_locs: list[Margin],
) -> tuple[Value, ...]:
    """Runs one of two blocks, as a third decides. The `_locs` say which input each block input is."""
    for branch in (then_branch, else_branch):
        _expect_outputs(branch, num_outputs, num_outputs)
    expect(cond.output_count == 1, "a condition block with one output", cond.output_count)
    if cond.truth(cond(*_picked(data, cond_input_locs))[0]):
        return tuple(then_branch(*_picked(data, then_input_locs)))
    return tuple(else_branch(*_picked(data, else_input_locs)))


def _rotated(values: Sequence[Value], count: int) -> list[Value]:
    """MXNet has the states last, and the core ops have them first."""
    return [*values[count:], *values[:count]]


def _picked[T](values: Sequence[T], places: list[int]) -> list[T]:
    expect(all(place < len(values) for place in places), f"positions below {len(values)}", places)
    return [values[place] for place in places]


def _expect_outputs(body: Body, stated: int, needed: int) -> None:
    expect(body.output_count == stated == needed, f"a block with {needed} outputs", [body.output_count, stated])
