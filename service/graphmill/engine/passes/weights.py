"""Moves constant arithmetic into the weights of convolutions and matrix products, and merges projections."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from graphmill.engine.passes.fusion import add, div, mul, scaled, sub
from graphmill.engine.passes.graph import Graph, arguments, aten, fake, is_private, number, real

LAYERS = (aten.linear.default, aten.convolution.default)
# Folding a larger shift of the input would subtract large sums from each other, and lose their low digits.
MAX_FOLDED_SHIFT = 4
# So would any shift of exact values that lie close to it. The results of these have lost those digits already.
_ROUNDING = (*LAYERS, mul, div, aten.hardswish.default, aten.silu.default, aten.gelu.default)


@dataclass(frozen=True)
class Layer:
    """A float32 convolution or matrix product with constant weights. The first axis of `weight` is the output's."""

    node: Node
    input: Node
    weight: Tensor
    bias: Tensor | None
    options: dict[str, Any]  # a convolution's; empty for a product

    @classmethod
    def of(cls, node: object) -> "Layer | None":
        if not isinstance(node, Node) or node.target not in LAYERS or fake(node).dtype != torch.float32:
            return None
        options = arguments(node)
        x, weight, bias = (options.pop(name) for name in ("input", "weight", "bias"))
        matrix, vector = real(weight), real(bias)
        if matrix is None or matrix.ndim < 2 or not matrix.numel() or options.get("transposed"):
            return None
        if bias is not None and (vector is None or vector.shape != matrix.shape[:1]):
            return None
        return cls(node, x, matrix, vector, options)

    def rebuilt(self, graph: Graph, x: Node, weight: Tensor, bias: Tensor | None) -> Node:
        constants = graph.constant(weight), None if bias is None else graph.constant(bias)
        return graph.call(self.node.target, x, *constants, *self.options.values())  # type: ignore[arg-type]

    def per_channel(self, argument: object) -> Tensor | None:
        """A finite constant that broadcasts along the output's channels only, as one value for each."""
        if (value := real(argument)) is None and (scalar := number(argument)) is not None:
            value = self.weight.new_tensor(scalar)
        channels, from_end = len(self.weight), self.weight.ndim - 1
        if value is None or value.dtype != torch.float32 or not value.isfinite().all():
            return None
        along = value.shape[-from_end] if value.ndim >= from_end else 1
        fits = value.numel() == along and along in (1, channels)
        return value.to(self.weight.device).flatten().expand(channels) if fits else None


def recognize_linear(graph: Graph, node: Node) -> Node | None:
    if node.target in (aten.matmul.default, aten.mm.default):
        x, weight, bias = *node.args, None
    elif node.target is aten.addmm.default and (given := arguments(node))["alpha"] == given["beta"] == 1:
        bias, x, weight = node.args
    else:
        return None
    if (matrix := real(weight)) is None or matrix.ndim != 2 or matrix.dtype != torch.float32:
        return None
    product = graph.call(aten.linear.default, x, graph.constant(matrix.t()), None)
    return product if bias is None else graph.call(add, product, bias)


def fold_what_follows(graph: Graph, node: Node) -> Node | None:
    """Batch norms, biases and scales."""
    if node.target not in (add, sub, mul, div) or node.kwargs:
        return None
    for source, other in (node.args, node.args[::-1])[: 1 + (node.target in (add, mul))]:
        layer = Layer.of(source) if is_private(source, *LAYERS) else None
        if layer is None or (values := layer.per_channel(other)) is None or (node.target is div and not values.all()):
            continue
        op: Any = node.target
        if op in (add, sub):
            bias = torch.zeros_like(values) if layer.bias is None else layer.bias
            return layer.rebuilt(graph, layer.input, layer.weight, op(bias, values))
        weight = op(layer.weight, values.reshape(-1, *[1] * (layer.weight.ndim - 1)))
        if weight.isfinite().all():
            return layer.rebuilt(graph, layer.input, weight, None if layer.bias is None else op(layer.bias, values))
    return None


def fold_what_precedes(graph: Graph, node: Node) -> Node | None:
    """One scale and one shift for the whole input."""
    if (layer := Layer.of(node)) is None:
        return None
    x, weight, bias = layer.input, layer.weight, layer.bias
    # Padding would be shifted too.
    if is_private(x, add) and not x.kwargs and not any(layer.options.get("padding", ())):
        shift, rounded = number(x.args[1]), getattr(x.args[0], "target", None) in _ROUNDING
        if shift is not None and abs(shift) <= MAX_FOLDED_SHIFT and _stands_for(x.args[0], x) and rounded:
            x, bias = x.args[0], weight.flatten(1).sum(1) * shift + (0 if bias is None else bias)  # type: ignore[assignment]
    if is_private(x, mul, div) and (parts := scaled(x)) and _stands_for(parts[0], x):
        x, weight = parts[0], weight * parts[1]
    return layer.rebuilt(graph, x, weight, bias) if x is not layer.input and weight.isfinite().all() else None


def merge_projections(graph: Graph) -> None:
    """Products of one input that are only reshaped next, as attention's are, become one product."""
    for node in list(graph.fx.nodes):
        users = [user for user in node.users if user.target is aten.linear.default and user.args[0] is node]
        reshaped = [user for user in sorted(users) if all(each.target is aten.reshape.default for each in user.users)]
        if len(layers := [layer for user in reshaped if (layer := Layer.of(user))]) < 2:
            continue
        weight = torch.cat([layer.weight for layer in layers])
        biases = [layer.weight.new_zeros(len(layer.weight)) if layer.bias is None else layer.bias for layer in layers]
        with graph.fx.inserting_before(layers[0].node):
            merged, start = layers[0].rebuilt(graph, node, weight, torch.cat(biases)), 0
            parts = []
            for layer in layers:
                parts.append(graph.call(aten.slice.Tensor, merged, -1, start, start := start + len(layer.weight)))
        for layer, part in zip(layers, parts, strict=True):
            graph.replace(layer.node, part)


def _stands_for(source: object, result: Node) -> bool:
    return isinstance(source, Node) and (fake(source).dtype, fake(source).ndim) == (
        fake(result).dtype,
        fake(result).ndim,
    )
