"""For a kernel whose course depends on data, but whose result's shape does not.

A trace holds it as one node, so the layers around it are still optimized and batched. It cannot be compiled.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from graphmill.ops.checks import data_is_hidden


def opaque[**P](
    shape: Callable[..., Sequence[int]], *, rows: str = ""
) -> Callable[[Callable[P, Tensor]], Callable[P, Tensor]]:
    """`shape` takes the kernel's arguments, which go by position. The result has the dtype of the first.

    The kernel must raise nothing, and treat each index of its tensors' first axis alone. The argument `rows` may hold
    such indices of the first tensor.
    """

    def declare(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
        name, parameters = kernel.__name__.lstrip("_"), list(inspect.signature(kernel).parameters)
        torch.library.define(f"graphmill::{name}", torch.library.infer_schema(kernel, mutates_args=()))
        node = getattr(torch.ops.graphmill, name).default

        def on_stacks(info: Any, axes: Sequence[int | None], *given: Any) -> tuple[Tensor, int]:
            size = info.batch_size
            stacks = {
                key: each.expand(size, *each.shape) if axis is None else each.movedim(axis, 0)
                for key, each, axis in zip(parameters, given, axes, strict=True)
                if isinstance(each, Tensor)
            }
            solo = [stacks[key][0] if key in stacks else each for key, each in zip(parameters, given, strict=True)]
            if rows:
                stacks[rows] = stacks[rows] + torch.arange(size, device=solo[0].device)[:, None] * solo[0].shape[0]
            pairs = zip(parameters, given, strict=True)
            folded = node(*(stacks[key].flatten(0, 1) if key in stacks else each for key, each in pairs))
            return folded.reshape(size, *shape(*solo)), 0

        def in_a_plan(*given: Any) -> Tensor:
            if given[0].is_cuda and torch.cuda.is_current_stream_capturing():
                raise RuntimeError(f"{name} reads its data on the host")
            return kernel(*given).contiguous()

        torch.library.impl(node.name(), "default", in_a_plan)
        torch.library.register_fake(node, lambda *given: given[0].new_empty(shape(*given)))
        torch.library.register_vmap(node, on_stacks)

        @functools.wraps(kernel)
        def call(*given: Any) -> Tensor:
            # The node has no gradient.
            is_learned = any(isinstance(each, Tensor) and each.requires_grad for each in given)
            result: Tensor = (node if data_is_hidden() and not is_learned else kernel)(*given)
            return result

        return call

    return declare
