"""Products with weights of a few bits: expanded once in a small model, and kept packed in a large one."""

import functools
import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.fx import Node
from torch.fx.node import map_arg

from graphmill.engine.passes.graph import Graph, arguments, aten, fake, real
from graphmill.engine.passes.inlining import inline
from graphmill.ops.core.blocked_weights import expand_blocks, linear_by_slabs

BLOCKED_LINEAR = torch.ops.graphmill.blocked_linear.default
# A model whose packed weights take no more than this as float32 has them expanded once. A larger one never does.
MAX_EXPANDED_BYTES = 1 << 28
# Up to here, unpacking the weights again for each row is quicker than writing them out for a matrix product.
FEW_ROWS = 4
_LANES = 16
# Fewer than so many weights are never split. More are expanded in a few slabs, which then reuse one buffer.
MIN_SLAB, MAX_SLABS = 1 << 22, 8


def expand_if_small(graph: Graph) -> None:
    blocked = [node for node in graph.fx.find_nodes(op="call_function", target=BLOCKED_LINEAR) if _weights_of(node)]
    if 4 * sum(fake(node.args[0]).shape[-1] * fake(node).shape[-1] for node in blocked) <= MAX_EXPANDED_BYTES:
        graph.rewrite(_expand_once)


def spell_out(graph: Graph, stack: int) -> None:
    """The compiler fuses the unpacking of weights, given it as plain ops."""
    graph.rewrite(functools.partial(_spell_out, stack=stack))


def _weights_of(node: Node) -> list[Any] | None:
    """The arguments of a blocked product after its input, if they are constant."""
    constant = node.target is BLOCKED_LINEAR and all(
        real(each) is not None for each in node.args[1:] if isinstance(each, Node)
    )
    return list(map_arg([*arguments(node).values()][1:], real)) if constant else None


def _expand_once(graph: Graph, node: Node) -> Node | None:
    if not (weights := _weights_of(node)):
        return None
    return graph.call(aten.linear.default, node.args[0], graph.constant(expand_blocks(*weights)), None)


def _spell_out(graph: Graph, node: Node, stack: int) -> Node | None:
    if node.target is not BLOCKED_LINEAR:
        return None
    x, weights = node.args[0], _weights_of(node)
    if not weights and stack > 1:  # oneDNN has no product for a stack of weights
        return inline(graph, lambda x, *rest: F.linear(x, expand_blocks(*rest)), *arguments(node).values())
    # Comparing a symbolic size leaves a guard, so prompts and single tokens get plans of their own.
    if not weights or weights[4] is not None or stack * math.prod(fake(x).shape[:-1]) > FEW_ROWS:
        slab = max(MIN_SLAB, int(fake(x).shape[-1] * fake(node).shape[-1]) // MAX_SLABS)
        return inline(graph, linear_by_slabs, *arguments(node).values(), slab)
    packed, scales, zeros, bits, _ = weights
    words = packed.contiguous().view(torch.int32)
    tiles = [None if each is None else graph.constant(_tiled(each, words)) for each in (words, scales, zeros)]
    return inline(graph, _unpacking_linear, x, *tiles, bits, len(packed))


def _tiled(rows: Tensor, words: Tensor) -> Tensor:
    """As [tiles, blocks, words or 1, lanes]: one vector then holds the same word of neighbouring rows."""
    padded = F.pad(rows.reshape(*words.shape[:2], -1), (0, 0, 0, 0, 0, -len(rows) % _LANES))
    return torch.unflatten(padded, 0, (-1, _LANES)).movedim(1, -1).contiguous()


def _unpacking_linear(
    x: Tensor, words: Tensor, scales: Tensor, zeros: Tensor | None, bits: int, outputs: int
) -> Tensor:
    """One reduction, in which the weights never leave the registers."""
    features = x.reshape(*x.shape[:-1], 1, *words.shape[1:3], 32 // bits, 1)
    terms = features.sum(-2) * -(1 << bits - 1 if zeros is None else zeros)
    for place in range(32 // bits):
        terms = terms + (words >> bits * place & (1 << bits) - 1) * features.select(-2, place)
    return (terms * scales).sum((-3, -2)).flatten(-2)[..., :outputs]
