"""Passes that change no arithmetic: sizes from the inputs, constant folding, identities, common subexpressions."""

import functools
import operator
from typing import Any, cast

import sympy
import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from graphmill.engine.passes.graph import Graph, arguments, aten, fake, is_private, number, real
from graphmill.engine.symbolic import formula_of

MAX_FOLDED_GROWTH = 1 << 16  # elements; a large broadcast is cheaper to redo than to store

_SIZE_OPERATORS = {
    "Add": operator.add,
    "Mul": operator.mul,
    "FloorDiv": operator.floordiv,
    "CleanDiv": operator.floordiv,
    "Mod": operator.mod,
    "PythonMod": operator.mod,
    "Max": torch.sym_max,
    "Min": torch.sym_min,
}
_RESHAPES = (aten.reshape.default, aten.view.default, aten._unsafe_view.default)
# Each gives its first argument's elements in their order, so it does nothing if dtype, device and shape stay.
_IDENTITIES = (
    *(aten.to.dtype, aten.to.dtype_layout, aten.to.device, aten._to_copy.default, aten.type_as.default),
    *(aten.alias.default, aten.detach.default, aten.detach_.default, aten.clone.default, aten.contiguous.default),
    *(aten.lift_fresh.default, aten.lift_fresh_copy.default),
    *(aten.reshape.default, aten.expand.default, aten.slice.Tensor),
)


def compute_sizes_from_inputs(graph: Graph) -> None:
    """A size that is read from a tensor would keep that tensor alive, and stop it from being fused away."""
    dimensions = {formula_of(size): (node, at) for node in graph.inputs for at, size in enumerate(fake(node).shape)}

    @functools.cache
    def build(formula: sympy.Expr) -> Any:
        if formula.is_Integer:
            return int(formula)
        if formula in dimensions:
            return graph.call(aten.sym_size.int, *dimensions[formula])
        return functools.reduce(
            functools.partial(graph.call, _SIZE_OPERATORS[type(formula).__name__]), map(build, formula.args)
        )

    def buildable(formula: sympy.Expr) -> bool:
        known = type(formula).__name__ in _SIZE_OPERATORS
        return formula.is_Integer or formula in dimensions or (known and all(map(buildable, formula.args)))

    for node in graph.fx.find_nodes(op="call_function", target=aten.sym_size.int):
        if buildable(formula := formula_of(fake(node))):
            with graph.fx.inserting_before(node):
                node.replace_all_uses_with(build(formula))
    graph.drop_dead_code()


def fold_constant(graph: Graph, node: Node) -> Node | None:
    # One result of an op that has several is folded together with that op.
    producer: Any = node.args[0] if node.target is operator.getitem else node
    sources = [real(each) for each in producer.all_input_nodes]
    if not isinstance(fake(node), Tensor) or any(source is None for source in sources):
        return None
    if fake(node).numel() > MAX_FOLDED_GROWTH + sum(source.numel() for source in sources if source is not None):
        return None
    args, kwargs = map_arg((producer.args, producer.kwargs), real)
    result = (aten.alias.default if producer.target is aten.detach_.default else producer.target)(*args, **kwargs)
    return graph.constant(result if producer is node else result[node.args[1]])


def drop_identity(graph: Graph, node: Node) -> Node | None:
    if node.target is aten.mul.Tensor and 1 in (factors := [number(each) for each in node.args]):
        other = node.args[1 - factors.index(1)]
        return other if isinstance(other, Node) else None
    unmoved = node.target is aten.permute.default and node.args[1] == list(range(fake(node).ndim))
    source = node.args[0] if unmoved or node.target in _IDENTITIES else None
    return source if isinstance(source, Node) else None  # vmap also converts plain numbers


def use_plainer_op(graph: Graph, node: Node) -> Node | None:
    if node.target in _RESHAPES and (node.target is not aten.reshape.default or is_private(node.args[0], node.target)):
        # Real layouts may differ from those that the trace assumed, and reshape works on any.
        source: Any = node.args[0]
        return graph.call(aten.reshape.default, source.args[0] if source.target in _RESHAPES else source, node.args[1])
    if node.target is aten.view.dtype and (viewed := cast(Node, node.args[0])).target is aten.view.dtype:
        # The compiler knows no dtype narrower than a byte, and ops only ever view such a tensor as another.
        return graph.call(aten.view.dtype, viewed.args[0], node.args[1])
    if node.target is aten._conj.default:
        # It only sets a bit, and vmap drops the op that would resolve it.
        return graph.call(aten.conj_physical.default, node.args[0])
    if node.target is aten.pow.Tensor_Tensor and (exponent := number(node.args[1])) in (2, 3):
        return graph.call(aten.pow.Tensor_Scalar, node.args[0], int(exponent or 0))
    if node.target is aten.clamp.Tensor and fake(node).dtype == torch.float32:
        given = arguments(node)
        low, high = number(given["min"]), number(given["max"])
        if low is not None and high is not None and low <= high:
            return graph.call(aten.clamp.default, given["self"], low, high)
    return None


def merge_common_subexpressions(graph: Graph) -> None:
    seen: dict[object, Node] = {}
    for node in graph.fx.nodes:
        if (value := real(node)) is not None:
            # Compared as text, so that 1 and True, or 0.0 and -0.0, stay apart.
            key: object = (
                value.dtype,
                value.device,
                value.shape,
                repr(value.item()) if value.numel() == 1 else id(value),
            )
        elif node.op == "call_function":
            key = (node.target, repr(node.args), repr(node.kwargs))
        else:
            continue
        if (first := seen.setdefault(key, node)) is not node:
            node.replace_all_uses_with(first)
    graph.drop_dead_code()
