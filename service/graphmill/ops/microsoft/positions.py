"""How attention learns of positions: rotated features, and biases by distance."""

import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.attention import rotary_embedding
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.microsoft.embeddings import rows_of
from graphmill.ops.onnx.attention import unpack_heads
from graphmill.ops.registry import microsoft


@microsoft.op("RotaryEmbedding")
def rotary(
    input: Tensor,
    position_ids: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    *,
    interleaved: bool = False,
    is_packed_batching: bool = False,
    num_heads: Margin = 0,
    rotary_embedding_dim: Margin = 0,
    scale: float = 1.0,
) -> Tensor:
    """Rotates pairs of each head's features by the angles of their position. A lone position is that of the first."""
    heads = _heads(input, cos_cache, num_heads, rotary_embedding_dim)
    if position_ids.numel() == 1:
        position_ids = position_ids.reshape(1, 1) + torch.arange(heads.shape[2], device=position_ids.device)
    else:
        expect_shape(position_ids, heads.shape[0], heads.shape[2])
    cos, sin = (rows_of(cache, position_ids) for cache in (cos_cache, sin_cache))
    return _laid_out_like(input, rotated(heads, cos, sin, interleaved))


@microsoft.op("MRotaryEmbedding")
def multimodal_rotary(
    input: Tensor,
    position_ids: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    *,
    mrope_section: tuple[Margin, Margin, Margin],
    interleaved: bool = False,
    is_packed_batching: bool = False,
    mrope_layout: Literal[0, 1] = 0,
    num_heads: Margin = 0,
    rotary_embedding_dim: Margin = 0,
    scale: float = 1.0,
) -> Tensor:
    """RotaryEmbedding by time, height and width, which take the pairs in runs (layout 0) or in turns (1)."""
    heads, pairs = _heads(input, cos_cache, num_heads, rotary_embedding_dim), cos_cache.shape[1]
    expect(sum(mrope_section) == pairs, f"an mrope_section that sums to {pairs}", mrope_section)
    expect_shape(position_ids, 3, heads.shape[0], heads.shape[2])
    pair, (times, heights, widths) = torch.arange(pairs, device=cos_cache.device), mrope_section
    if mrope_layout:
        by_height, by_width = (pair % 3 == 1) & (pair < 3 * heights), (pair % 3 == 2) & (pair < 3 * widths)
    else:
        by_height, by_width = pair >= times, pair >= times + heights
    cos, sin = (
        torch.where(by_width, rows[2], torch.where(by_height, rows[1], rows[0])).float() * scale
        for rows in (rows_of(cache, position_ids) for cache in (cos_cache, sin_cache))
    )
    return _laid_out_like(input, rotated(heads, cos, sin, interleaved))


@microsoft.op("GemmaRotaryEmbedding")
def gemma_rotary(emb: Tensor, q: Tensor, q_rot: Tensor, k: Tensor, k_rot: Tensor) -> tuple[Tensor, Tensor]:
    """Queries and keys times the cosines of `emb`, plus their rotated copies times its sines."""
    for heads, turned in ((q, q_rot), (k, k_rot)):
        expect(heads.ndim == 4, "batch, head, position and feature axes", heads.shape, heads)
        expect_shape(turned, *heads.shape)
        expect_shape(emb, heads.shape[0], *heads.shape[2:])
    cos, sin = emb.cos().to(q.dtype)[:, None], emb.sin().to(q.dtype)[:, None]
    return q * cos + q_rot * sin, k * cos + k_rot * sin


@microsoft.op("RelativePositionBias")
def relative_position_bias(
    bias_table: Tensor, query_length: int, key_length: int, *, max_distance: Count, is_bidirectional: bool = False
) -> Tensor:
    """T5's bias for each head, query and key. The table has the shape [buckets, heads], and lists a head at a time."""
    expect(bias_table.ndim == 2, "a table with 2 axes", bias_table.shape, bias_table)
    buckets, heads = bias_table.shape
    per_side = buckets // 2 if is_bidirectional else buckets
    exact = per_side // 2
    expect(0 < exact < max_distance, "a max_distance beyond the buckets of one distance each", max_distance)
    queries, keys = (torch.arange(length, device=bias_table.device) for length in (query_length, key_length))
    ahead = keys - queries[:, None]
    distance = ahead.abs() if is_bidirectional else (-ahead).clamp(min=0)
    # Buckets widen geometrically. Counting the edges passed keeps a logarithm's rounding out of the result.
    ratio, far = max_distance / exact, per_side - exact
    edges = [math.ceil(exact * ratio ** (step / far) - 1e-9) for step in range(1, far)]
    passed = (distance[..., None] >= torch.tensor(edges, dtype=torch.int64).to(distance.device)).sum(-1)
    bucket = distance.clamp(max=exact) + passed + (ahead > 0) * (per_side * is_bidirectional)
    return bias_table.reshape(heads, buckets)[:, bucket][None]


@microsoft.op("GatedRelativePositionBias")
def gated_relative_position_bias(
    query_layer: Tensor,
    query_bias: Tensor,
    rel_pos: Tensor,
    weight: Tensor,
    bias: Tensor,
    eco_a: Tensor,
    *,
    num_heads: Count,
) -> Tensor:
    """WavLM's bias: `rel_pos`, times a gate that each query decides."""
    expect_shape(eco_a, 1, num_heads, 1, 1)
    queries = unpack_heads(query_layer.float() + query_bias, num_heads).transpose(1, 2)
    expect_shape(rel_pos, 1, num_heads, queries.shape[2], queries.shape[2])
    halves = torch.unflatten(queries @ weight.float() + bias, -1, (2, weight.shape[-1] // 2))
    update, reset = halves.sum(-1, keepdim=True).sigmoid().unbind(-2)
    return ((update * (reset * eco_a - 1) + 2) * rel_pos).to(rel_pos.dtype)


def rotated(heads: Tensor, cos: Tensor, sin: Tensor, interleaved: bool) -> Tensor:
    """`cos` and `sin` are [batch or 1, positions, pairs]."""
    angles = cos.float()[:, None], sin.float()[:, None]
    return rotary_embedding(heads.float(), *angles, interleaved=interleaved).to(heads.dtype)


def _heads(x: Tensor, cache: Tensor, heads: int, rotated_features: int) -> Tensor:
    expect(x.ndim in (3, 4), "3 or 4 axes", x.shape, x)
    expect(cache.ndim == 2 and cache.shape[1] > 0, "a row of angles for each position", cache.shape, cache)
    if x.ndim == 3:
        expect(heads > 0 or not rotated_features, "num_heads beside rotary_embedding_dim", "none")
        x = unpack_heads(x, heads or max(x.shape[2] // (2 * cache.shape[1]), 1)).transpose(1, 2)
    pairs = (rotated_features or x.shape[3]) // 2
    expect(cache.shape[1] == pairs, "one angle for every two rotated features", cache.shape, cache)
    return x


def _laid_out_like(x: Tensor, heads: Tensor) -> Tensor:
    return heads if x.ndim == 4 else heads.transpose(1, 2).flatten(2)
