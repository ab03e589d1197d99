"""Finds the activations and norms that exporters spell out, and makes each one op again."""

import math
from typing import Any

import torch
from torch.fx import Node

from graphmill.engine.passes.graph import Graph, aten, fake, is_float, is_private, match, number, real

add, sub, mul, div = aten.add.Tensor, aten.sub.Tensor, aten.mul.Tensor, aten.div.Tensor
clamp, power = aten.clamp.default, aten.pow.Tensor_Scalar

_TANH_GATE = (add, (aten.tanh.default, (mul, (add, "x", (mul, (power, "x", 3), 0.044715)), math.sqrt(2 / math.pi))), 1)
# x * gate = factor * activation(x)
_GATES: list[tuple[Any, float, Any, dict[str, str]]] = [
    ((add, (aten.erf.default, (div, "x", math.sqrt(2))), 1), 2, aten.gelu.default, {}),
    ((add, (aten.erf.default, (mul, "x", math.sqrt(0.5))), 1), 2, aten.gelu.default, {}),
    (_TANH_GATE, 2, aten.gelu.default, {"approximate": "tanh"}),
    ((clamp, (add, "x", 3), 0, 6), 6, aten.hardswish.default, {}),
    ((clamp, (add, (mul, "x", 1 / 6), 0.5), 0, 1), 1, aten.hardswish.default, {}),
    ((aten.sigmoid.default, "x"), 1, aten.silu.default, {}),
]

_CENTERED = (sub, "x", (aten.mean.dim, "x", "axes", True))
_VARIANCE = (aten.mean.dim, (power, _CENTERED, 2), "axes", True)
_NORMALIZED = (div, _CENTERED, (aten.sqrt.default, (add, _VARIANCE, "epsilon")))


def scaled(node: Any) -> tuple[Any, float] | None:
    """`node` as something times a number."""
    if not isinstance(node, Node) or node.target not in (mul, div) or node.kwargs:
        return None
    left, right = node.args
    if factor := number(right):
        return left, factor if node.target is mul else 1 / factor
    return (right, factor) if node.target is mul and (factor := number(left)) else None


def fuse_activation(graph: Graph, node: Node) -> Node | None:
    product, factor = node, 1.0
    # The patterns' numbers are matched to float32's precision.
    if not is_float(node) or fake(node).dtype == torch.float64:
        return None
    if len(node.users) == 1 and scaled(next(iter(node.users))):
        return None  # the user will be offered the whole product
    while (parts := scaled(product)) and is_private(parts[0], mul, div):
        product, factor = parts[0], factor * parts[1]
    if product.target is not mul:
        return None
    for left, right in (product.args, product.args[::-1]):
        for x, x_factor in filter(None, [(left, 1.0), scaled(left)]):
            for gate, gate_factor in filter(None, [(right, 1.0), scaled(right)]):
                for pattern, pattern_factor, op, options in _GATES:
                    if match(gate, pattern, {"x": x}):
                        fused, rest = graph.call(op, x, **options), factor * x_factor * gate_factor * pattern_factor
                        return fused if math.isclose(rest, 1, rel_tol=1e-7) else graph.call(mul, fused, rest)
    return None


def fuse_layer_norm(graph: Graph, node: Node) -> Node | None:
    if not (found := match(node, _NORMALIZED)):
        return None
    x, axes, epsilon = found["x"], found["axes"], number(found["epsilon"])
    rank = fake(x).ndim
    if not axes or not rank or sorted(axis % rank for axis in axes) != list(range(rank - len(axes), rank)):
        return None
    shape = list(fake(x).shape[-len(axes) :])
    fixed = epsilon is not None and all(isinstance(size, int) for size in shape)
    return graph.call(aten.layer_norm.default, x, shape, None, None, epsilon) if fixed else None


def fuse_norm_scale_and_bias(graph: Graph, node: Node) -> Node | None:
    found = match(node, (node.target, (aten.layer_norm.default, "x", "shape", "weight", "bias", "epsilon"), "other"))
    if node.target not in (mul, add) or not found or found["bias"] is not None or real(found["other"]) is None:
        return None
    x, shape, weight, other = (found[name] for name in ("x", "shape", "weight", "other"))
    if (list(fake(other).shape), fake(other).dtype) != (list(shape), fake(x).dtype):
        return None
    if not any(is_private(each, aten.layer_norm.default) for each in node.args) or (node.target is mul and weight):
        return None
    affine = (other, None) if node.target is mul else (weight, other)
    return graph.call(aten.layer_norm.default, x, shape, *affine, found["epsilon"])
