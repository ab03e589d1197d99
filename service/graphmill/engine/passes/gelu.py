"""oneDNN's GELU is wrong for huge inputs, so the op guards it. A plan keeps the guard only where they can occur."""

from torch.fx import Node

from graphmill.engine.passes.bounds import Bounds
from graphmill.engine.passes.graph import Graph, arguments, aten, match
from graphmill.ops.core.activations import GELU_IS_IDENTITY_ABOVE

_GUARDED = (aten.where.self, (aten.gt.Scalar, "x", GELU_IS_IDENTITY_ABOVE), "x", (aten.gelu.default, "x"))


def drop_guard(graph: Graph, node: Node) -> Node | None:
    """Lets the other passes see the bare op."""
    found = match(node, _GUARDED)
    return graph.call(aten.gelu.default, found["x"]) if found else None


def restore_guards(graph: Graph, bounds: Bounds) -> None:
    for node in graph.fx.find_nodes(op="call_function", target=aten.gelu.default):
        if arguments(node)["approximate"] == "none" and node.args[0] not in bounds.largest:
            with graph.fx.inserting_before(node):
                x = node.args[0]
                is_large = graph.call(aten.gt.Scalar, x, GELU_IS_IDENTITY_ABOVE)
                graph.replace(node, graph.call(aten.where.self, is_large, x, graph.call(aten.gelu.default, x)))
