"""Guards for the ATen ops whose real kernels check their sizes, and whose fake ones do not.

Without them a plan would admit a request that the interpreter refuses, and compiled code would read out of bounds.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from graphmill.engine.symbolic import Symbols

aten = torch.ops.aten

# Each writes its second argument over the view that its others describe.
_SCATTERS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
_BY_INDEX = (aten.index_add.default, aten.index_copy.default, aten.index_reduce.default)
_LOSSES = (aten.nll_loss.default, aten.nll_loss2d.default, aten.nll_loss_nd.default, aten.cross_entropy_loss.default)


def guard_sizes(node: Node, symbols: Symbols) -> None:
    """The interpreter has accepted the example, so each comparison holds, and only leaves its guard."""
    op: Any = node.target
    if op not in (*_SCATTERS, *_BY_INDEX, *_LOSSES, aten.index_put.default):
        return
    args: Any = map_arg(node.args, lambda source: source.meta["val"])
    if op in _SCATTERS:
        _same(args[1].shape, symbols.evaluate(_SCATTERS[op], [args[0], *args[2:]], {}).shape)
    elif op in _BY_INDEX:
        x, axis, index, source = args[:4]
        _same(source.shape, symbols.evaluate(aten.index_select.default, [x, axis, index], {}).shape)
    elif op in _LOSSES:
        _guard_loss(*args[:3])
    elif not any(index is not None and index.dtype in (torch.bool, torch.uint8) for index in args[1]):
        places = symbols.evaluate(aten.index.Tensor, args[:2], {}).shape
        for given, wanted in zip(reversed(args[2].shape), reversed(places), strict=False):
            torch._check(given == 1 or given == wanted)
    else:
        for size in (size for each in (args[0], *args[1], args[2]) if each is not None for size in each.shape):
            int(size)  # how many places a mask selects depends on the data, so only the example's sizes are safe


def _guard_loss(scores: Tensor, target: Tensor, weight: Tensor | None = None) -> None:
    axis = min(1, scores.ndim - 1)
    per_class = target.is_floating_point()
    _same(target.shape, scores.shape if per_class else (*scores.shape[:axis], *scores.shape[axis + 1 :]))
    if weight is not None:
        _same(weight.shape, [scores.shape[axis]])


def _same(first: Sequence[int], second: Sequence[int]) -> None:
    for ours, theirs in zip(first, second, strict=False):
        torch._check(ours == theirs)
