"""Finds the attention that exporters spell out, and hands it to the kernel that never stores the scores.

That kernel may lose a NaN, and gives zeros for a row that is masked whole. Requests that could show either raise the
fault flag.
"""

import math
from typing import Any, NamedTuple

import torch
from torch.fx import Node

from graphmill.engine.passes.bounds import Bounds
from graphmill.engine.passes.fusion import add, div, mul, scaled
from graphmill.engine.passes.graph import Graph, aten, fake, is_private, match, with_four_axes
from graphmill.engine.symbolic import same_shape

matmul = aten.matmul.default

MAX_SCALE = 2.0**16  # times two checked values, it is still finite
_NAN_TO_ZERO = (aten.where.self, (aten.isnan.default, "shares"), 0, "shares")


class _Scores(NamedTuple):
    """scale * queries @ keys + mask"""

    queries: Node
    keys: Node
    scale: float
    mask: Node | None


def fuse_attention(graph: Graph, bounds: Bounds) -> None:
    checked_masks: set[tuple[Node, bool]] = set()
    for node in graph.fx.find_nodes(op="call_function", target=matmul):
        shares, values = node.args
        zeroed = match(shares, _NAN_TO_ZERO) if is_private(shares, aten.where.self) else None
        scores = _scores_of(zeroed["shares"] if zeroed else shares, readers=2 if zeroed else 1)
        if scores is None or not _suits_kernel(scores, values):
            continue
        with graph.fx.inserting_before(node):
            if scores.mask and (key := (scores.mask, bool(zeroed))) not in checked_masks:
                checked_masks.add(key)
                largest = graph.call(aten.amax.default, scores.mask, [-1])
                is_safe = (aten.lt.Scalar, largest, math.inf) if zeroed else (aten.isfinite.default, largest)
                bounds.require(graph.call(*is_safe))
            keys = graph.call(aten.transpose.int, scores.keys, -1, -2)
            given = [each and with_four_axes(graph, each) for each in (scores.queries, keys, values, scores.mask)]
            fused = graph.call(aten.scaled_dot_product_attention.default, *given, scale=scores.scale)
            fused = graph.call(aten.squeeze.dim, fused, 0) if fake(node).ndim == 3 else fused
        bounds.check(scores.queries)
        bounds.check(keys)
        graph.replace(node, fused)


def _scores_of(shares: Any, readers: int) -> _Scores | None:
    if shares.target is not aten.softmax.int or len(shares.users) != readers or fake(shares).ndim not in (3, 4):
        return None
    total, axis, *_ = shares.args
    if axis not in (-1, fake(shares).ndim - 1) or fake(shares).dtype != torch.float32:
        return None
    terms = [(total, None)]
    if is_private(total, add) and not total.kwargs and len(total.all_input_nodes) == 2:
        terms = [total.args, total.args[::-1]]
    for term, mask in terms:
        product, scale = _without_factors(term)
        if is_private(product, matmul) and same_shape(fake(product).shape, fake(shares).shape):
            (queries, first), (keys, second) = map(_without_factors, product.args)
            return _Scores(queries, keys, scale * first * second, mask)
    return None


def _without_factors(node: Any) -> tuple[Node, float]:
    factor = 1.0
    while is_private(node, mul, div) and (parts := scaled(node)) and same_shape(fake(parts[0]).shape, fake(node).shape):
        node, factor = parts[0], factor * parts[1]
    return node, factor


def _suits_kernel(scores: _Scores, values: Node) -> bool:
    """Otherwise torch would fall back on the separate steps."""
    q, k, v, mask = map(fake, (scores.queries, scores.keys, values, scores.mask))
    return (
        0 < scores.scale <= MAX_SCALE
        and q.dtype == k.dtype == v.dtype == torch.float32
        and (mask is None or (getattr(mask, "dtype", None) == torch.float32 and mask.ndim > 0))
        and q.ndim > 2
        and same_shape([*q.shape[:-2], q.shape[-1]], k.shape[:-1])
        and same_shape([*q.shape[:-2], q.shape[-1]], [*v.shape[:-2], v.shape[-1]])
        and same_shape([q.stride(-1), k.stride(-2), v.stride(-1)], [1, 1, 1])
    )
