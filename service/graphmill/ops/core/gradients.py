"""Gradients as an op. torch.func nests, so a block may take gradients itself."""

from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.registry import core
from graphmill.ops.schema import Body
from graphmill.ops.values import Ragged, Sparse, Value, summary


@core.op(differentiates=True)
def grad(*inputs: Tensor | Ragged | Sparse, body: Body) -> tuple[Value, ...]:
    """The gradient of the sum of the first output of `body` with respect to each input, then all outputs of `body`.

    The variables that the block reads from around it count as constants.
    """
    expect(len(inputs) > 0, "at least one input", 0)
    expect(body.output_count > 0, "a body with at least one output", 0)

    def total(numbers: tuple[Tensor, ...]) -> tuple[Tensor, list[Tensor]]:
        outputs[:] = body(*map(_with_numbers, inputs, numbers))
        leaves = torch.utils._pytree.tree_leaves(outputs)
        return _floats_of(outputs[0]).sum(), [each for each in leaves if isinstance(each, Tensor)]

    outputs: list[Value] = []
    gradients, tensors = torch.func.grad(total, has_aux=True)(tuple(map(_floats_of, inputs)))
    unwrapped = iter(tensors)
    outputs = torch.utils._pytree.tree_map_only(Tensor, lambda _: next(unwrapped), outputs)
    return *map(_with_numbers, inputs, gradients), *outputs


@core.op(keeps_rows=("x",))
def stop_gradient(x: Tensor) -> Tensor:
    """The same values, through which no gradient passes."""
    return x.detach()


def _floats_of(value: Value) -> Tensor:
    numbers = value.values if isinstance(value, Ragged | Sparse) else value
    expect(isinstance(numbers, Tensor) and numbers.is_floating_point(), "floats", summary(value), value)
    return cast(Tensor, numbers)


def _with_numbers(value: Any, numbers: Tensor) -> Value:
    return numbers if isinstance(value, Tensor) else cast(Value, replace(value, values=numbers))
