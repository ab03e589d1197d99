"""Lets a pass write its replacement as a function on tensors."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from graphmill.engine.passes.graph import Graph, fake


def inline(graph: Graph, function: Callable[..., Tensor], *given: Any) -> Node:
    """Adds the ops that `function` calls, on arguments among which nodes stand for tensors."""
    nodes = [each for each in given if isinstance(each, Node)]

    def call(*tensors: Tensor) -> Tensor:
        supply = iter(tensors)
        return function(*(next(supply) if isinstance(each, Node) else each for each in given))

    traced = graph.symbols.trace(call, [fake(node) for node in nodes], whole_ops=True)
    copies = dict(zip(traced.graph.find_nodes(op="placeholder"), nodes, strict=True))
    for node in traced.graph.nodes:
        if node.op == "get_attr":
            copies[node] = graph.constant(getattr(traced, node.target))
        elif node.op == "call_function":
            args, kwargs = map_arg((node.args, node.kwargs), copies.__getitem__)
            copies[node] = graph.call(node.target, *args, **kwargs)
    return copies[traced.graph.output_node().all_input_nodes[0]]
