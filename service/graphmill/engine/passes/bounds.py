"""Which values stay finite when the inputs are of ordinary size.

Some fused kernels lose a NaN, or treat an infinity in their own way. They are used only on such values, and a request
with an input out of bounds raises the plan's fault flag, which sends it to the interpreter.
"""

import functools
import math
import operator

from torch.fx import Node

from graphmill.engine.passes.graph import Graph, arguments, aten, is_float, number, real

INPUT_BOUND = 2.0**32

_KEEP_FINITE = {
    getattr(aten, name)
    for name in """
    add sub rsub mul neg abs minimum maximum where relu leaky_relu prelu clamp hardtanh hardswish hardsigmoid sigmoid
    tanh erf gelu silu softmax mean sum amax amin linear matmul convolution layer_norm group_norm max_pool1d max_pool2d
    max_pool3d avg_pool1d avg_pool2d avg_pool3d upsample_nearest2d upsample_bilinear2d reshape flatten permute
    transpose t squeeze unsqueeze expand slice select split split_with_sizes cat pad constant_pad_nd embedding
    index_select to
    """.split()  # noqa: SIM905
}


class Bounds:
    """Made before a pass rewrites the graph, and asked about the nodes that were in it then."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.finite: set[Node] = set()
        self.relied_on = False
        for node in graph.fx.nodes:
            if node.op == "placeholder" or (node.op != "output" and self._stays_finite(node)):
                self.finite.add(node)

    def _stays_finite(self, node: Node) -> bool:
        if node.target is not operator.getitem and not is_float(node):
            return not isinstance(node.meta.get("val"), tuple | list) or self._passes_on(node)
        if (value := real(node)) is not None:
            return value.numel() == 0 or math.isfinite(value.float().abs().max())
        return self._passes_on(node)

    def _passes_on(self, node: Node) -> bool:
        if not all(source in self.finite for source in node.all_input_nodes):
            return False
        if node.target is aten.div.Tensor:
            return bool(number(node.args[1]))
        if node.target is operator.getitem:
            return True
        if getattr(node.target, "overloadpacket", None) not in _KEEP_FINITE:
            return False
        given = arguments(node)
        return given.get("eps") != 0 and all(math.isfinite(each) for each in given.values() if isinstance(each, float))

    def rely_on(self, node: Node) -> bool:
        """Whether the node is finite. If so, `check_inputs` will make the plan see to it."""
        self.relied_on |= node in self.finite
        return node in self.finite

    def check_inputs(self, outputs: int) -> None:
        if not self.relied_on:
            return
        graph, call = self.graph, self.graph.call
        results = list(graph.output.args[0])  # type: ignore[arg-type]
        with graph.fx.inserting_before(graph.output):
            flags = results[outputs:]
            for node in filter(is_float, graph.inputs):
                inside = call(aten.lt.Scalar, call(aten.abs.default, node), INPUT_BOUND)
                flags.append(call(aten.any.default, call(aten.logical_not.default, inside)))
            flag = [functools.reduce(functools.partial(call, aten.logical_or.default), flags)] if flags else []
        graph.output.args = ((*results[:outputs], *flag),)
