"""Turns a graph for one request into one for a stack of them, under `torch.vmap`.

The requests lie along a new first axis that the graph cannot see, so each answer is the solo answer whatever the
graph does with its own rows. For some ops vmap has no rule, or one that fixes the sizes; those get a rule here.
"""

import functools
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from graphmill.engine.symbolic import RECURRENT, Symbols

aten, mkldnn = torch.ops.aten, torch.ops.mkldnn

# Ops that take any number of leading axes in one argument, by its position.
_ANY_LEADING_AXES = {
    mkldnn._linear_pointwise.default: 0,
    aten.linear.default: 0,
    aten.layer_norm.default: 0,
    aten.embedding.default: 1,
}
# Ops that treat each index of their first axis alone: the arguments that have that axis, and their least rank.
_ROW_WISE: dict[Any, tuple[tuple[int, ...], int]] = {
    mkldnn._convolution_pointwise.default: ((0,), 4),
    mkldnn._convolution_pointwise.binary: ((0, 1), 4),
    aten.convolution.default: ((0,), 3),
    aten.group_norm.default: ((0,), 2),
    aten._int_mm.default: ((0,), 2),
    aten.scaled_dot_product_attention.default: ((0, 1, 2, 3), 4),
    aten.grid_sampler.default: ((0, 1), 4),
} | {
    getattr(getattr(aten, name), overload): ((0,), 3)
    for overload, names in {
        "default": "max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d adaptive_avg_pool1d "
        "adaptive_avg_pool2d adaptive_avg_pool3d",
        "vec": "upsample_nearest1d upsample_nearest2d upsample_nearest3d upsample_linear1d upsample_bilinear2d "
        "upsample_bicubic2d upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa",
    }.items()
    for name in names.split()
}
_ARITHMETIC = (aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor)
# Ops that broadcast none of their tensors and work along one axis, by the position of that argument.
_ALONG_AXIS = {
    aten.cat.default: 1,
    aten.gather.default: 1,
    aten.scatter.src: 1,
    aten.scatter_add.default: 1,
    aten.scatter_reduce.two: 1,
    aten.select_scatter.default: 2,
    aten.slice_scatter.default: 2,
}


def stack_graph(
    solo: GraphModule, symbols: Symbols, stacked: Sequence[Tensor], shared: Sequence[Tensor]
) -> GraphModule:
    """`stacked` and `shared` are the new graph's fake inputs, with and without the axis of requests."""
    over_requests = torch.vmap(_Replay(solo).run, in_dims=(0,) * len(stacked) + (None,) * len(shared))
    return symbols.trace_transformed(lambda *given: over_requests(*given), [*stacked, *shared])


class _Replay(torch.fx.Interpreter):
    def call_function(self, target: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not any(map(_is_stacked, tree_leaves(args))):
            return target(*args, **kwargs)
        if target is aten.sym_size.int:
            return args[0].shape[args[1]]
        if target is aten.sym_numel.default:
            return args[0].numel()
        if target in _ARITHMETIC and isinstance(args[1], torch.SymInt) and args[0].ndim == 0:
            # For a stack of scalars, vmap's promotion takes no symbolic size.
            x = args[0]
            size = torch.scalar_tensor(args[1], dtype=torch.float64 if x.is_floating_point() else torch.int64)
            return target(x, size.to(x.device), *args[2:], **kwargs).to(target(x, 1).dtype)
        if target is aten.index_select.default and args[0].ndim and args[2].ndim:
            return aten.index.Tensor(args[0], [None] * (args[1] % args[0].ndim) + [args[2]])
        if target is aten.embedding.default and _is_stacked(args[0]):
            return aten.index.Tensor(args[0], [args[1]])
        if target in _ALONG_AXIS and tree_leaves(args)[0].ndim:
            return _along_next_axis(target, args, kwargs)
        if target in _ANY_LEADING_AXES:
            at = _ANY_LEADING_AXES[target]
            before, after = args[:at], args[at + 1 :]
            if not any(map(_is_stacked, before + after)):
                return _OnStacks.apply(lambda stack: target(*before, stack, *after, **kwargs), args[at])
        if target is aten.linear.default:  # with a weight or a bias that differs by request
            product, bias = args[0] @ args[1].t(), args[2] if len(args) > 2 else kwargs.get("bias")
            return product if bias is None else product + bias
        if target is aten.repeat.default:
            x = args[0][(None,) * (len(args[1]) - args[0].ndim)]
            return _OnStacks.apply(lambda stack: stack.repeat(1, *args[1]), x)
        if target in RECURRENT:
            folds = not args[-1] and not any(map(_is_stacked, args[2]))
            return _recurrent(target, *args) if folds else _one_by_one(target, args)
        if target is aten.group_norm.default and any(map(_is_stacked, args[2:])):
            return _group_norm(*args)
        if target in _ROW_WISE:
            return _row_wise(target, args, kwargs)
        return target(*args, **kwargs)


def _along_next_axis(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    at = _ALONG_AXIS[op]
    axis = args[at] if len(args) > at else 0
    return _with_stacks(functools.partial(op, **kwargs), (*args[:at], axis + (axis >= 0), *args[at + 1 :]))


def _one_by_one(op: Any, args: tuple[Any, ...]) -> Any:
    """For an op with several results. It fixes the size of the stack."""

    def call(*stacks: Any) -> Any:
        results = [op(*tree_map_only(Tensor, itemgetter(at), stacks)) for at in range(len(stacks[0]))]
        return tuple(map(torch.stack, zip(*results, strict=True)))

    return _with_stacks(call, args)


def _with_stacks(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    """Calls it with a stack in place of each tensor, in lists too."""
    leaves, layout = tree_flatten(args)

    def call(*stacks: Tensor) -> Any:
        given = iter(stacks)
        return function(*tree_unflatten([next(given) if isinstance(each, Tensor) else each for each in leaves], layout))

    return _OnStacks.apply(call, *(each for each in leaves if isinstance(each, Tensor)))


def _row_wise(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Folds the stack into the rows."""
    positions, least_rank = _ROW_WISE[op]
    rows = {at: each for at, each in enumerate(args) if at in positions and each is not None}
    first, others = args[positions[0]], [each for at, each in enumerate(args) if at not in rows]
    ranks_fit = least_rank <= first.ndim == max(each.ndim for each in rows.values())
    if not ranks_fit or any(map(_is_stacked, [*others, *kwargs.values()])):
        return op(*args, **kwargs)
    # An attention mask may leave out axes, or have one row for all.
    aligned = [each.reshape(*[1] * (first.ndim - each.ndim), *each.shape) for each in rows.values()]
    count = next((each.shape[0] for each in aligned if each.shape[0] != 1), 1)

    def call(*stacks: Tensor) -> Any:
        size = stacks[0].shape[0]
        folded = dict(zip(rows, (each.reshape(size * count, *each.shape[2:]) for each in stacks), strict=True))
        result = op(*(folded.get(at, each) for at, each in enumerate(args)), **kwargs)
        return result.reshape(size, count, *result.shape[1:])

    return _OnStacks.apply(call, *(each.expand(count, *each.shape[1:]) for each in aligned))


def _group_norm(x: Tensor, groups: int, scale: Tensor | None, bias: Tensor | None = None, *rest: Any) -> Any:
    """With a scale or a bias that differs by request."""
    y = _row_wise(aten.group_norm.default, (x, groups, None, None, *rest), {})
    per_channel = (..., *[None] * (x.ndim - 2))
    y = y if scale is None else y * scale[per_channel]
    return y if bias is None else y + bias[per_channel]


def _recurrent(op: Any, x: Tensor, state: Tensor | list[Tensor], *rest: Any) -> Any:
    """Folds the stack into the sequences, which lie along the second axis of the input, the state and the results."""

    def call(*stacks: Tensor) -> Any:
        size, _, count, _ = stacks[0].shape
        folded, *states = (each.movedim(0, 1).flatten(1, 2) for each in stacks)
        results = op(folded, states if isinstance(state, list) else states[0], *rest)
        return tuple(each.unflatten(1, (size, count)).movedim(1, 0) for each in results)

    return _OnStacks.apply(call, x, *tree_leaves(state))


def _is_stacked(value: object) -> bool:
    return isinstance(value, Tensor) and torch._C._functorch.is_batchedtensor(value)


class _OnStacks(torch.autograd.Function):
    """Calls a function with the axis of requests in sight, first in every tensor: torch's way to write a vmap rule."""

    @staticmethod
    def forward(call: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        raise NotImplementedError("only called under vmap")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[int | None], call: Callable[..., Tensor], *tensors: Tensor
    ) -> tuple[Tensor, int]:
        pairs = list(zip(tensors, axes[1:], strict=True))
        size = next(each.shape[axis] for each, axis in pairs if axis is not None)
        return call(
            *(each.expand(size, *each.shape) if axis is None else each.movedim(axis, 0) for each, axis in pairs)
        ), 0
