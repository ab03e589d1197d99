"""Ops that run sub-blocks. A trace follows them wherever sizes and constants decide their course."""

from collections.abc import Sequence
from typing import Annotated, Literal, cast

import msgspec
import numpy as np
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from graphmill.ops.checks import expect, valid_axis
from graphmill.ops.core.arrays import as_tensor, join
from graphmill.ops.core.control_flow import run_over_rows, state_count, zeros
from graphmill.ops.registry import onnx
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Strings, Value

Count = Annotated[int, msgspec.Meta(ge=1)]
Directions = list[Literal[0, 1]]


@onnx.op("If")
def if_(cond: bool, *, then_branch: Body, else_branch: Body) -> tuple[Value, ...]:
    return tuple(then_branch() if cond else else_branch())


@onnx.op("Loop")
def loop(
    M: int | None = None,
    cond: Tensor | None = None,
    *v_initial: Value,
    body: Body,
    if_empty: Body | None = None,
    device: Device,
) -> tuple[Value, ...]:
    """Run `body` at most M times, while the condition holds. `if_empty` gives the scan outputs of zero steps."""
    count = len(v_initial)
    expect(body.output_count > count, f"a body with at least {count + 1} outputs", body.output_count)
    condition: Value = _known(True) if cond is None else cond
    carried, steps = list(v_initial), cast(list[list[Value]], [])
    # With no `cond`, the standard ignores the body's condition. ONNX Runtime obeys it, and exporters count on that.
    while (M is None or len(steps) < M) and body.truth(condition):
        condition, *results = body(_known(len(steps)), condition, *carried)
        carried = results[:count]
        steps.append(results[count:])
    if steps or body.output_count == count + 1:
        return *carried, *(join(list(each), 0, new_axis=True, device=device) for each in zip(*steps, strict=True))
    expect(if_empty is not None, "at least one step, since the types of the scan outputs are not known", "none")
    return *carried, *cast(Body, if_empty)()


@onnx.op("Scan", since=9)
def scan(
    *initial_state_and_scan_inputs: Value,
    body: Body,
    num_scan_inputs: Count,
    scan_input_axes: list[int] | None = None,
    scan_input_directions: Directions | None = None,
    scan_output_axes: list[int] | None = None,
    scan_output_directions: Directions | None = None,
    device: Device,
) -> tuple[Value, ...]:
    """Run `body` on each slice of the last `num_scan_inputs` inputs, carrying the others as state."""
    count = state_count(initial_state_and_scan_inputs, num_scan_inputs, body)
    scanned = initial_state_and_scan_inputs[count:]
    inputs = [
        _axis_moved(as_tensor(each), axis, 0)
        for each, axis in zip(scanned, _one_each(scan_input_axes, len(scanned), "scan_input_axes"), strict=True)
    ]
    backward = _one_each(scan_input_directions, len(inputs), "scan_input_directions")
    state, steps = run_over_rows(initial_state_and_scan_inputs[:count], inputs, backward, body)

    axes = _one_each(scan_output_axes, body.output_count - count, "scan_output_axes")
    backward = _one_each(scan_output_directions, len(axes), "scan_output_directions")
    stacks = [
        join(list(slices[::-1] if back else slices), 0, new_axis=True, device=device)[: inputs[0].shape[0]]
        for slices, back in zip(zip(*steps, strict=True), backward, strict=True)
    ]
    return *state, *(_axis_moved(stack, 0, axis) for stack, axis in zip(stacks, axes, strict=True))


@onnx.op("Scan", since=8)
def scan_batched(
    sequence_lens: list[int] | None = None,
    *initial_state_and_scan_inputs: Value,
    body: Body,
    num_scan_inputs: Count,
    directions: Directions | None = None,
    device: Device,
) -> tuple[Value, ...]:
    """Scan each row of a batch along axis 1, as far as its own length. Outputs are padded with zeros."""
    count = state_count(initial_state_and_scan_inputs, num_scan_inputs, body)
    inputs = [as_tensor(each) for each in initial_state_and_scan_inputs]
    expect(inputs[-1].ndim >= 2, "a batch axis and a sequence axis", inputs[-1].shape, inputs[-1])
    batch, longest = inputs[-1].shape[:2]
    for each in inputs:
        expect(batch > 0 and each.shape[:1] == (batch,), "one batch size, above zero", each.shape, each)
    lengths = [longest] * batch if sequence_lens is None else sequence_lens
    expect(len(lengths) == batch and all(0 <= each <= longest for each in lengths), "a length per row", lengths)

    def padded(value: Value) -> Value:
        short = as_tensor(value)
        filler = zeros(short, (longest - short.shape[0], *short.shape[1:]))
        return join([short, filler], 0, new_axis=False, device=device)

    rows = []
    for row, length in enumerate(lengths):
        given = [each[row, ...] for each in inputs[:count]] + [each[row, :length] for each in inputs[count:]]
        results = scan(
            *given, body=body, num_scan_inputs=num_scan_inputs, scan_input_directions=directions, device=device
        )
        rows.append([*results[:count], *map(padded, results[count:])])
    return tuple(join(list(each), 0, new_axis=True, device=device) for each in zip(*rows, strict=True))


def _known(value: int) -> Tensor:
    """A scalar that a trace can read. It would take the result of `torch.tensor` for data."""
    return from_dlpack(np.array(value))


def _one_each(values: Sequence[int] | None, count: int, name: str) -> Sequence[int]:
    expect(not values or len(values) == count, f"{count} values in {name!r}", values)
    return values or [0] * count


def _axis_moved(value: Tensor | Strings, source: int, target: int) -> Tensor | Strings:
    source, target = valid_axis(source, value.ndim), valid_axis(target, value.ndim)
    return value.movedim(source, target) if isinstance(value, Tensor) else np.moveaxis(value, source, target)
