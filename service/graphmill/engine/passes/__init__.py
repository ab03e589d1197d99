"""Passes on the ATen graph, so that each is written once for every format."""

import torch

from graphmill.engine.passes import blocked_products, byte_products, cleanup, fusion, gelu, requantizing, weights
from graphmill.engine.passes.attention import fuse_attention
from graphmill.engine.passes.bounds import Bounds, check_by_maximum
from graphmill.engine.passes.graph import Graph
from graphmill.engine.passes.onednn import lower_to_onednn


def clean_up(graph: Graph) -> None:
    graph.drop_dead_code()
    cleanup.compute_sizes_from_inputs(graph)
    graph.rewrite(cleanup.use_plainer_op, cleanup.drop_identity, cleanup.fold_constant)
    cleanup.merge_common_subexpressions(graph)


def optimize(graph: Graph, device: torch.device, outputs: int, stack: int, *, compiling: bool) -> None:
    """`outputs` counts the program's own, without the fault flag. `stack` is the expected number of requests."""
    clean_up(graph)
    blocked_products.expand_if_small(graph)
    byte_products.multiply_codes(graph, device)
    clean_up(graph)
    byte_products.finish(graph)
    graph.rewrite(gelu.drop_guard, fusion.fuse_activation, fusion.fuse_layer_norm, fusion.fuse_norm_scale_and_bias)
    graph.rewrite(weights.recognize_linear, weights.fold_what_follows, weights.fold_what_precedes)
    weights.merge_projections(graph)
    if device.type == "cpu" and torch.backends.mkldnn.is_available():
        bounds = Bounds(graph)
        fuse_attention(graph, bounds)
        lower_to_onednn(graph, bounds, stack, compiling=compiling)
        gelu.restore_guards(graph, bounds)
        bounds.raise_flag(outputs)


def prepare_for_compiler(graph: Graph, stack: int) -> None:
    """Forms that are faster once fused, and slower until then."""
    blocked_products.spell_out(graph, stack)
    cleanup.compute_sizes_from_inputs(graph)
    requantizing.simplify_roundings(graph)
    check_by_maximum(graph)
