"""The first layer of BERT: word, position and segment embeddings, summed and normalized."""

from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, valid_index
from graphmill.ops.core.normalization import Epsilon, layer_norm
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.quantization import dequantize, single
from graphmill.ops.registry import microsoft


@microsoft.op("EmbedLayerNormalization")
def embed_layer_norm(
    input_ids: Tensor,
    segment_ids: Tensor | None,
    word_embedding: Tensor,
    position_embedding: Tensor,
    segment_embedding: Tensor | None,
    gamma: Tensor,
    beta: Tensor,
    mask: Tensor | None = None,
    position_ids: Tensor | None = None,
    *,
    epsilon: Epsilon = 1e-12,
    mask_index_type: Literal[0, 1] = 1,
) -> tuple[Tensor, Tensor, Tensor]:
    """The normalized sum of the embeddings, the number of ones in each row of `mask`, and the sum itself."""
    terms = _look_up(input_ids, position_ids, segment_ids, word_embedding, position_embedding, segment_embedding)
    y, total = _normalized_sum([each.float() for each in terms], gamma.float(), beta.float(), epsilon)
    return y.to(gamma.dtype), _lengths(mask, input_ids), total.to(gamma.dtype)


@microsoft.op("QEmbedLayerNormalization")
def quantized_embed_layer_norm(
    input_ids: Tensor,
    segment_ids: Tensor | None,
    word_embedding_quant: Tensor,
    position_embedding_quant: Tensor,
    segment_embedding: Tensor | None,
    gamma_quant: Tensor,
    beta_quant: Tensor,
    mask: Tensor | None,
    word_embedding_scale: Tensor,
    position_embedding_scale: Tensor,
    segment_embedding_scale: Tensor | None,
    gamma_scale: Tensor,
    beta_scale: Tensor,
    word_embedding_zero_point: Tensor,
    position_embedding_zero_point: Tensor,
    segment_embedding_zero_point: Tensor | None,
    gamma_zero_point: Tensor,
    beta_zero_point: Tensor,
    *,
    epsilon: Epsilon = 1e-12,
    mask_index_type: Literal[0, 1] = 1,
) -> tuple[Tensor, Tensor]:
    """EmbedLayerNormalization with 8-bit weights."""
    rows = _look_up(input_ids, None, segment_ids, word_embedding_quant, position_embedding_quant, segment_embedding)
    scales = word_embedding_scale, position_embedding_scale, segment_embedding_scale
    zero_points = word_embedding_zero_point, position_embedding_zero_point, segment_embedding_zero_point
    terms = [_dequantized(*each) for each in zip(rows, scales, zero_points, strict=False)]
    gamma = _dequantized(gamma_quant, gamma_scale, gamma_zero_point)
    beta = _dequantized(beta_quant, beta_scale, beta_zero_point)
    return _normalized_sum(terms, gamma, beta, epsilon)[0], _lengths(mask, input_ids)


def rows_of(table: Tensor, ids: Tensor) -> Tensor:
    expect(table.ndim == 2, "a table with 2 axes", table.shape, table)
    return torch.nn.functional.embedding(valid_index(ids, table.shape[0], from_end=False), table)


def _look_up(
    ids: Tensor,
    position_ids: Tensor | None,
    segment_ids: Tensor | None,
    words: Tensor,
    positions: Tensor,
    segments: Tensor | None,
) -> list[Tensor]:
    expect(ids.ndim == 2, "batch and position axes", ids.shape, ids)
    expect((segment_ids is None) == (segments is None), "segment_ids and segment_embedding together", "one of them")
    expect_shape(segment_ids, *ids.shape)
    if position_ids is None:
        expect(ids.shape[1] <= positions.shape[0], f"at most {positions.shape[0]} positions", ids.shape[1], ids)
    places = positions[: ids.shape[1]] if position_ids is None else rows_of(positions, position_ids.expand_as(ids))
    rows = [rows_of(words, ids), places]
    return rows if segment_ids is None or segments is None else [*rows, rows_of(segments, segment_ids)]


def _dequantized(x: Tensor, scale: Tensor | None, zero_point: Tensor | None) -> Tensor:
    if scale is None or zero_point is None:
        raise Mismatch("a scale and a zero point for segment_embedding", "none")
    return dequantize(x, single(scale), single(zero_point))


def _normalized_sum(terms: list[Tensor], gamma: Tensor, beta: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    widths = [each.shape[-1] for each in (*terms, gamma, beta)]
    expect(all(width == widths[0] for width in widths), "embeddings, gamma and beta of one width", widths)
    total = sum(terms[1:], terms[0])
    return layer_norm(total, gamma, beta, epsilon=epsilon), total


def _lengths(mask: Tensor | None, ids: Tensor) -> Tensor:
    expect_shape(mask, *ids.shape)
    return ids.new_zeros(ids.shape[0], dtype=torch.int32) if mask is None else (mask == 1).sum(1).int()
