"""On a CPU, hands float32 layers to oneDNN with packed weights, together with the sum and activation after them."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.bounds import Bounds
from graphmill.engine.passes.fusion import add
from graphmill.engine.passes.graph import Graph, arguments, aten, fake, with_four_axes
from graphmill.engine.passes.products import NO_ACTIVATION, POINTWISE, Activation, Kernel, fastest_kernel
from graphmill.engine.passes.weights import Layer
from graphmill.engine.passes.winograd import by_tiles, tile_for
from graphmill.engine.plan_files import ConvPacking, LinearPacking
from graphmill.engine.symbolic import example_of, formula_text, same_shape

mkldnn = torch.ops.mkldnn

_PLAIN_ACTIVATIONS = {
    aten.relu.default: "relu",
    aten.hardswish.default: "hardswish",
    aten.silu.default: "swish",
    aten.sigmoid.default: "sigmoid",
    aten.tanh.default: "tanh",
}
_LOSE_NAN = ("relu", "hardtanh", "leaky_relu")
BUSY_STACK = 24
# A convolution's weights stay dense too, and may be packed in several ways, which a larger model cannot afford.
MAX_CONVOLVED_WEIGHTS = 1 << 27


def _fake_convolution_with_sum(x: Tensor, other: Tensor, *rest: Any) -> Tensor:
    return torch.empty_like(other, memory_format=torch.channels_last)


torch.library.register_fake("mkldnn::_convolution_pointwise.binary", _fake_convolution_with_sum)


def lower_to_onednn(graph: Graph, bounds: Bounds, stack: int, *, compiling: bool) -> None:
    """`stack` is how many requests the plan expects at once."""
    is_small = sum(layer.weight.numel() for layer in map(Layer.of, graph.fx.nodes) if layer) <= MAX_CONVOLVED_WEIGHTS
    # A batched plan's speed matters when its stacks are high, whatever the one that prompted it was.
    stack = max(stack, BUSY_STACK) if stack > 1 else 1
    for node in graph.fx.nodes:
        if (layer := Layer.of(node)) and layer.options:
            # Under vmap, each request would get its own copy of the tiles' weights.
            if not (compiling and is_small and stack == 1 and _lower_by_tiles(graph, bounds, layer)):
                _lower_convolution(graph, bounds, layer)
        elif layer and fake(layer.input).ndim >= 2:
            _lower_linear(graph, bounds, layer, stack, may_convolve=is_small)


def _lower_linear(graph: Graph, bounds: Bounds, layer: Layer, stack: int, *, may_convolve: bool) -> None:
    leading, (outputs, inputs) = fake(layer.input).shape[:-1], layer.weight.shape
    rows = math.prod(map(example_of, leading))
    may_convolve &= len(leading) <= 2 and min(layer.weight.shape) > 1
    following = _activation_after(layer.node) or NO_ACTIVATION
    kernel = fastest_kernel(stack, rows, outputs, inputs, following, may_convolve=may_convolve)
    if kernel is Kernel.PLAIN:
        return
    last, activation = layer.node, NO_ACTIVATION
    if kernel is not Kernel.PACKED_THEN_ACTIVATION:
        last, activation = _with_activation(layer.node, bounds, layer, None)
    with graph.fx.inserting_before(last):
        bias = None if layer.bias is None else graph.constant(layer.bias.contiguous())
        if kernel is Kernel.CONVOLUTION:
            fused = _convolve_rows(graph, layer, bias, activation)
        else:
            weight = graph.constant(layer.weight, LinearPacking())
            fused = graph.call(mkldnn._linear_pointwise.default, layer.input, weight, bias, *activation)
    _replace(graph, bounds, last, fused, _bound_after(activation, bounds.after(layer, None)))


def _convolve_rows(graph: Graph, layer: Layer, bias: Node | None, activation: Activation) -> Node:
    """Each row is a pixel of a channels-last image, so nothing is copied."""
    image = graph.call(aten.permute.default, with_four_axes(graph, layer.input), [0, 3, 1, 2])
    packing = ConvPacking(*POINTWISE, formula_text(fake(image).shape, map(fake, graph.inputs)))
    weight = graph.constant(layer.weight.contiguous()[..., None, None], packing)
    y = graph.call(mkldnn._convolution_pointwise.default, image, weight, bias, *POINTWISE, *activation)
    y = graph.call(aten.permute.default, y, [0, 2, 3, 1])
    for _ in range(4 - fake(layer.input).ndim):
        y = graph.call(aten.squeeze.dim, y, 0)
    return y


def _lower_by_tiles(graph: Graph, bounds: Bounds, layer: Layer) -> bool:
    """The compiler fuses the sum and the activation after it."""
    if not (side := tile_for(layer)) or not bounds.keep_finite(layer, None):
        return False
    total, other = _with_sum(layer.node)
    last, activation = _with_activation(total, bounds, layer, other)
    if (bound := _bound_after(activation, bounds.after(layer, other))) < math.inf:
        bounds.largest[last] = bound
    with graph.fx.inserting_before(layer.node):
        tiled = by_tiles(graph, layer, side)
    _replace(graph, bounds, layer.node, tiled, bounds.after(layer, None))
    return True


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
    user, activation = _only_user(node), _activation_after(node)
    if user is None or activation is None or (other is not None and activation[0] != "relu"):
        return node, NO_ACTIVATION
    return (
        (user, activation)
        if activation[0] not in _LOSE_NAN or bounds.keep_finite(layer, other)
        else (node, NO_ACTIVATION)
    )


def _activation_after(source: Node) -> Activation | None:
    if (node := _only_user(source)) is None or node.args[0] is not source:
        return None
    if node.target in _PLAIN_ACTIVATIONS:
        return _PLAIN_ACTIVATIONS[node.target], (), ""
    if node.target is aten.gelu.default:
        return "gelu", (), arguments(node)["approximate"]
    if node.target is aten.leaky_relu.default:
        return "leaky_relu", (arguments(node)["negative_slope"],), ""
    if node.target is aten.clamp.default:
        low, high = (arguments(node)[name] for name in ("min", "max"))
        if isinstance(low, int | float) and isinstance(high, int | float) and low <= high:
            return "hardtanh", (float(low), float(high)), ""
    return None
