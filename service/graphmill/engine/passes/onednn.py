"""On a CPU, hands float32 layers to oneDNN with packed weights, together with the sum and activation after them."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.bounds import Bounds
from graphmill.engine.passes.fusion import add
from graphmill.engine.passes.graph import Graph, arguments, aten, fake
from graphmill.engine.passes.weights import Layer
from graphmill.engine.plan_files import ConvPacking, LinearPacking
from graphmill.engine.symbolic import example_of, formula_text, same_shape

mkldnn = torch.ops.mkldnn

type Activation = tuple[str, list[float], str]  # oneDNN's name, scalars and algorithm
NO_ACTIVATION: Activation = ("none", [], "")

_PLAIN_ACTIVATIONS = {
    aten.relu.default: "relu",
    aten.hardswish.default: "hardswish",
    aten.silu.default: "swish",
    aten.sigmoid.default: "sigmoid",
    aten.tanh.default: "tanh",
}
_LOSE_NAN = ("relu", "hardtanh", "leaky_relu")
BUSY_STACK = 24
# Above this many multiplications a call's overhead no longer matters, and timing it would slow the build.
MAX_TIMED_WORK = 1 << 26
MAX_TIMED_WEIGHTS = 1 << 20  # more come from memory, which reads fastest in the packed order


def _fake_convolution_with_sum(x: Tensor, other: Tensor, *rest: Any) -> Tensor:
    return torch.empty_like(other, memory_format=torch.channels_last)


torch.library.register_fake("mkldnn::_convolution_pointwise.binary", _fake_convolution_with_sum)


def lower_to_onednn(graph: Graph, bounds: Bounds, stack: int) -> None:
    """`stack` is how many requests the plan expects at once."""
    for node in graph.fx.nodes:
        if (layer := Layer.of(node)) and layer.options:
            _lower_convolution(graph, bounds, layer)
        elif layer:
            _lower_linear(graph, bounds, layer, stack)


def _lower_linear(graph: Graph, bounds: Bounds, layer: Layer, stack: int) -> None:
    # A batched plan's speed matters when its stacks are high, whatever the one that prompted it was.
    rows = (max(stack, BUSY_STACK) if stack > 1 else 1) * math.prod(map(example_of, fake(layer.input).shape[:-1]))
    if fake(layer.input).ndim < 2 or not _packed_product_wins(rows, *layer.weight.shape):
        return
    last, activation = _with_activation(layer.node, bounds, layer, None)
    with graph.fx.inserting_before(last):
        weight = graph.constant(layer.weight, LinearPacking())
        bias = None if layer.bias is None else graph.constant(layer.bias.contiguous())
        fused = graph.call(mkldnn._linear_pointwise.default, layer.input, weight, bias, *activation)
    _replace(graph, bounds, last, fused, _bound_after(activation, bounds.after(layer, None)))


def _lower_convolution(graph: Graph, bounds: Bounds, layer: Layer) -> None:
    shape, options = list(fake(layer.input).shape), layer.options
    if len(shape) > 4 or any(len(options[name]) != len(shape) - 2 for name in ("padding", "stride", "dilation")):
        return
    # oneDNN's op takes only images, so a line becomes an image of one row.
    row = [1] * (4 - len(shape))
    shape[2:2] = row
    padding = [0] * len(row) + options["padding"]
    geometry = padding, row + options["stride"], row + options["dilation"], options["groups"]
    # Inductor takes such an input for channels-first, and would misread the channels-last result.
    if same_shape(shape[1:2], [1]) or (same_shape(shape[2:], [1, 1]) and any(padding)):
        return
    total, other = _with_sum(layer.node)
    last, activation = _with_activation(total, bounds, layer, other)
    with graph.fx.inserting_before(last):
        dense = (layer.weight.unsqueeze(2) if row else layer.weight).contiguous(memory_format=torch.channels_last)
        weight = graph.constant(dense, ConvPacking(*geometry, formula_text(shape, map(fake, graph.inputs))))
        bias = None if layer.bias is None else graph.constant(layer.bias.contiguous())
        images = [graph.call(aten.unsqueeze.default, x, 2) if row else x for x in (layer.input, other) if x]
        convolve = mkldnn._convolution_pointwise
        if other is None:
            fused = graph.call(convolve.default, *images, weight, bias, *geometry, *activation)
        else:
            unary = (None, [], None) if last is total else activation
            fused = graph.call(convolve.binary, *images, weight, bias, *geometry, "add", None, *unary)
        fused = graph.call(aten.squeeze.dim, fused, 2) if row else fused
    _replace(graph, bounds, last, fused, _bound_after(activation, bounds.after(layer, other)))


def _replace(graph: Graph, bounds: Bounds, last: Node, fused: Node, bound: float) -> None:
    if bound < math.inf:
        bounds.largest[fused] = bound
    graph.replace(last, fused)


def _bound_after(activation: Activation, before: float) -> float:
    name, scalars, _ = activation
    if name == "hardtanh":
        return max(abs(min(max(end, scalars[0]), scalars[1])) for end in (-before, before))
    return before * max(1, abs(scalars[0])) if name == "leaky_relu" else max(before, 1)


def _only_user(node: Node) -> Node | None:
    return next(iter(node.users)) if len(node.users) == 1 else None


def _with_sum(node: Node) -> tuple[Node, Node | None]:
    user = _only_user(node)
    if user is None or user.target is not add or user.kwargs or len(user.all_input_nodes) != 2:
        return node, None
    other = next(each for each in user.all_input_nodes if each is not node)
    alike = getattr(fake(other), "dtype", None) == torch.float32 and same_shape(fake(other).shape, fake(node).shape)
    return (user, other) if alike else (node, None)


def _with_activation(node: Node, bounds: Bounds, layer: Layer, other: Node | None) -> tuple[Node, Activation]:
    """`node` is the layer's result, plus `other` if there is one. After a sum, oneDNN's op can only do a ReLU."""
    user = _only_user(node)
    activation = _activation_of(user) if user is not None and user.args[0] is node else None
    if user is None or activation is None or (other is not None and activation[0] != "relu"):
        return node, NO_ACTIVATION
    return (
        (user, activation)
        if activation[0] not in _LOSE_NAN or bounds.keep_finite(layer, other)
        else (node, NO_ACTIVATION)
    )


def _activation_of(node: Node) -> Activation | None:
    if node.target in _PLAIN_ACTIVATIONS:
        return _PLAIN_ACTIVATIONS[node.target], [], ""
    if node.target is aten.gelu.default:
        return "gelu", [], arguments(node)["approximate"]
    if node.target is aten.leaky_relu.default:
        return "leaky_relu", [arguments(node)["negative_slope"]], ""
    if node.target is aten.clamp.default:
        low, high = (arguments(node)[name] for name in ("min", "max"))
        if isinstance(low, int | float) and isinstance(high, int | float) and low <= high:
            return "hardtanh", [float(low), float(high)], ""
    return None


@functools.cache
def _packed_product_wins(rows: int, outputs: int, inputs: int) -> bool:
    """oneDNN has the faster kernels on some processors, and the slower call on all."""
    if rows * outputs * inputs > MAX_TIMED_WORK or outputs * inputs > MAX_TIMED_WEIGHTS:
        return True
    x, weight = torch.ones(rows, inputs), torch.ones(outputs, inputs)
    packed = LinearPacking().apply(weight)
    with_onednn = _least_seconds(mkldnn._linear_pointwise.default, x, packed, None, *NO_ACTIVATION)
    return with_onednn < _least_seconds(aten.linear.default, x, weight, None)


def _least_seconds(op: Callable[..., Any], *args: Any) -> float:
    least = math.inf
    for _ in range(15):
        start = time.perf_counter()
        op(*args)
        least = min(least, time.perf_counter() - start)
    return least
