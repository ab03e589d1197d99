"""Gradients as an op. torch.func nests, so a block may take gradients itself."""

from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.registry import core
from graphmill.ops.schema import Body
from graphmill.ops.values import EmptyArray, Ragged, Sparse, Value, summary


@core.op(differentiates=True)
def grad(*inputs: Value, body: Body) -> tuple[Value, ...]:
    """The gradient of the sum of the first output of `body` with respect to each input, then all outputs of `body`.

    The variables that the block reads from around it count as constants.
    """
    expect(len(inputs) > 0, "at least one input", 0)
    expect(body.output_count > 0, "a body with at least one output", 0)

    def total(numbers: tuple[Any, ...]) -> tuple[Tensor, list[Tensor]]:
        outputs[:] = body(*map(_with_numbers, inputs, numbers))
        leaves = torch.utils._pytree.tree_leaves(outputs)
        sums = [each.sum() for each in torch.utils._pytree.tree_leaves(_floats_of(outputs[0]))] or [torch.zeros(())]
        return sum(sums[1:], sums[0]), [each for each in leaves if isinstance(each, Tensor)]

    outputs: list[Value] = []
    gradients, tensors = torch.func.grad(total, has_aux=True)(tuple(map(_floats_of, inputs)))
    unwrapped = iter(tensors)
    outputs = torch.utils._pytree.tree_map_only(Tensor, lambda _: next(unwrapped), outputs)
    return *map(_with_numbers, inputs, gradients), *outputs


@core.op(keeps_rows=("x",))
def stop_gradient(x: Value) -> Value:
    """The same values, through which no gradient passes."""
    return cast(Value, torch.utils._pytree.tree_map_only(Tensor, Tensor.detach, x))


def in_higher_gradient() -> bool:
    """Whether this runs inside two `grad` ops. Some fused kernels have only a first derivative."""
    transforms = torch._C._functorch.get_interpreter_stack() or ()
    return sum(each.key() == torch._C._functorch.TransformType.Grad for each in transforms) > 1


def _floats_of(value: Value) -> Any:
    """A tensor, or an array of them."""
    if isinstance(value, list):
        return value if isinstance(value, EmptyArray) else list(map(_floats_of, value))
    numbers = value.values if isinstance(value, Ragged | Sparse) else value
    expect(isinstance(numbers, Tensor) and numbers.is_floating_point(), "floats", summary(value), value)
    return numbers


def _with_numbers(value: Value, numbers: Any) -> Value:
    if isinstance(value, Ragged | Sparse):
        return replace(value, values=numbers)
    return list(map(_with_numbers, value, numbers)) if isinstance(value, list) and value else cast(Value, numbers)
