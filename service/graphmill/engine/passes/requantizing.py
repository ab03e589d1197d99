"""Helps Inductor with the elementwise work between two quantized layers, which can take longer than they do."""

from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.graph import Graph, aten, fake, match
from graphmill.engine.symbolic import same_shape

_SATURATED = (aten.clamp.default, (aten.nan_to_num.default, "x", "low"), "low", "high")
_SHIFTED = (aten.to.dtype, (aten.__xor__.Scalar, (aten.to.dtype, "x", "unsigned"), 128), "signed")
_EXTREMES = (aten.amin.default, aten.amax.default)


def simplify_roundings(graph: Graph) -> None:
    graph.rewrite(_shift_as_floats)
    graph.rewrite(_saturate_by_comparing)


def _shift_as_floats(graph: Graph, node: Node) -> Node | None:
    """Inductor converts between uint8 and int8 one element at a time."""
    found = match(node, _SHIFTED)
    if not found or (found["unsigned"], found["signed"]) != (torch.uint8, torch.int8):
        return None
    whole = match(found["x"], _SATURATED, {"low": 0, "high": 255})
    if not whole or whole["x"].target is not aten.round.default:
        return None
    return graph.call(aten.to.dtype, graph.call(aten.sub.Tensor, found["x"], 128), torch.int8)


def _saturate_by_comparing(graph: Graph, node: Node) -> Node | None:
    """It also tests for NaN one element at a time. A NaN fails any comparison, which does the same."""
    found = match(node, _SATURATED)
    if not found or (found["low"], found["high"]) not in ((0, 255), (-128, 127)):
        return None
    x, low, high = found["x"], found["low"], found["high"]
    raised = graph.call(aten.where.ScalarOther, graph.call(aten.ge.Scalar, x, low), x, low)
    return graph.call(aten.where.ScalarOther, graph.call(aten.le.Scalar, raised, high), raised, high)


def store_shared_values(graph: torch.fx.Graph) -> None:
    """A pass on Inductor's own graph. It would redo a scale for each vector, and a code for each tap of a window."""
    if not graph.find_nodes(op="call_function", target=aten._int_mm.default):
        return
    ranges: set[Node] = set()  # the extremes of a tensor, and the scales and zero points made from them
    for node in graph.nodes:
        if node.op != "call_function" or not isinstance(fake(node), Tensor):
            continue
        shared = [source for source in node.all_input_nodes if source in ranges]
        if node.target in _EXTREMES and not node.kwargs.get("keepdim") and node.args[2:] != (True,):
            ranges.add(node)
            _store(node.args[0])
        elif any(same_shape([fake(node).numel()], [fake(source).numel()]) for source in shared):
            ranges.add(node)
        else:
            for source in shared:
                _store(source)
        if node.target in (aten.constant_pad_nd.default, aten.unfold.default) and fake(node).dtype == torch.int8:
            _store(node.args[0])


def _store(node: Any) -> None:
    while getattr(node.target, "is_view", False):
        node = node.args[0]
    if node.op == "call_function":
        node.meta["inductor_realize_to_strides"] = True
