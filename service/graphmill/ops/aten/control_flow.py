"""`torch.cond` and the loops of `torch.export`. Their blocks read what they need from the blocks around them."""

from typing import cast

import torch
from torch import Tensor

from graphmill.ops.aten.numbers import export
from graphmill.ops.checks import expect
from graphmill.ops.core.control_flow import while_
from graphmill.ops.onnx import control_flow
from graphmill.ops.schema import Body, Device
from graphmill.ops.values import Value


@export.op()
def cond(pred: Tensor, *, true_fn: Body, false_fn: Body) -> tuple[Value, ...]:
    return control_flow.if_(true_fn.truth(pred), then_branch=true_fn, else_branch=false_fn)


@export.op()
def while_loop(*carried: Value, cond_fn: Body, body_fn: Body, device: Device) -> tuple[Value, ...]:
    return while_(*carried, condition=cond_fn, body=body_fn, device=device)


@export.op()
def scan(*init_and_xs: Tensor, combine_fn: Body, scanned: control_flow.Count, device: Device) -> tuple[Value, ...]:
    """Runs the block on each row of the last `scanned` inputs, and carries the others. `map` carries none."""
    return control_flow.scan(*init_and_xs, body=combine_fn, num_scan_inputs=scanned, device=device)


@export.op()
def associative_scan(*xs: Tensor, combine_fn: Body) -> tuple[Tensor, ...]:
    """Each row combined with all those before it."""
    lengths = [each.shape[0] for each in xs]
    expect(all(length == lengths[0] for length in lengths), "inputs of one length", lengths)
    if lengths[0] == 0:
        return xs
    rows = [[each[0] for each in xs]]
    for step in range(1, lengths[0]):
        rows.append(cast(list[Tensor], combine_fn(*rows[-1], *(each[step] for each in xs))))
    return tuple(torch.stack(each) for each in zip(*rows, strict=True))
