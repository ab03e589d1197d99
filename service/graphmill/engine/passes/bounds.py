"""How large values can get.

Some fused kernels lose a NaN, or treat an infinity in their own way, so they may only see finite values. A plan checks
a value where nothing is known about it, and from there the weights bound each layer's result until that bound nears
overflow and the next check is due. A request that fails one raises the fault flag, and goes to the interpreter.
"""

import functools
import math

from torch.fx import Node

from graphmill.engine.passes.graph import Graph, aten
from graphmill.engine.passes.weights import Layer

CHECKED_BOUND = 2.0**48
SAFE_BOUND = 2.0**120  # leaves float32 room for rounding, and for an activation's own arithmetic


class Bounds:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.largest: dict[Node, float] = {}  # no magnitude exceeds this; a node that is not here may hold anything
        self.norms: list[Node] = []
        self.conditions: list[Node] = []

    def after(self, layer: Layer, other: Node | None) -> float:
        """The bound of the layer's result plus `other`. Infinite where a value may not be finite."""
        if any(source not in self.largest for source in (layer.input, other) if source):
            return math.inf
        gain = layer.weight.flatten(1).abs().sum(1).max().item()
        offset = 0 if layer.bias is None else layer.bias.abs().max().item()
        bound = gain * self.largest[layer.input] + offset + (self.largest[other] if other else 0)
        return bound if bound < SAFE_BOUND else math.inf

    def keep_finite(self, layer: Layer, other: Node | None) -> bool:
        """Checks the layer's inputs if its result needs that. False where even that is not enough."""
        if (shortcut := Layer.of(other)) and (bound := self.after(shortcut, None)) < math.inf:
            self.largest.setdefault(shortcut.node, bound)  # it comes later in the graph, so has no bound yet
        for source in (layer.input, other):
            if source and self.after(layer, other) == math.inf:
                self.check(source)
        return self.after(layer, other) < math.inf

    def check(self, node: Node) -> None:
        if self.largest.get(node, math.inf) > CHECKED_BOUND:
            # One pass, in which a NaN, an infinity and a huge value all show.
            with self.graph.fx.inserting_after(node):
                self.norms.append(self.graph.call(aten.linalg_vector_norm.default, node))
            self.norms[-1].meta["is_check"] = True
            self.largest[node] = CHECKED_BOUND

    def require(self, condition: Node) -> None:
        """Of every element. Only together with a `check`."""
        self.conditions.append(self.graph.call(aten.all.default, condition))

    def raise_flag(self, outputs: int) -> None:
        """Joins the checks to the fault flag, which follows the program's `outputs` results."""
        if not self.norms:
            return
        graph, call = self.graph, self.graph.call
        results = list(graph.output.args[0])  # type: ignore[arg-type]
        with graph.fx.inserting_before(graph.output):
            total = functools.reduce(functools.partial(call, aten.add.Tensor), self.norms)
            is_small = call(aten.lt.Scalar, total, CHECKED_BOUND)
            is_safe = functools.reduce(functools.partial(call, aten.logical_and.default), self.conditions, is_small)
            flag = call(aten.logical_not.default, is_safe)
            flag = functools.reduce(functools.partial(call, aten.logical_or.default), results[outputs:], flag)
        graph.output.args = ((*results[:outputs], flag),)


def check_by_maximum(graph: Graph) -> None:
    """The compiler writes short and long sums differently, which would cost a plan for each. Eager maxima are slow."""
    for node in graph.fx.find_nodes(op="call_function", target=aten.linalg_vector_norm.default):
        if node.meta.get("is_check"):
            node.args = (node.args[0], math.inf)
