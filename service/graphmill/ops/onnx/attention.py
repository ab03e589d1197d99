"""ONNX's attention ops."""

import math
from typing import Annotated, Literal

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.attention import attend, attention, attention_stages, restrict, rotary_embedding
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.normalization import FloatType, stashed
from graphmill.ops.registry import onnx
from graphmill.ops.schema import OutputCount

type Reach = Annotated[int, msgspec.Meta(ge=-1)]  # -1 is no limit


@onnx.op("Attention", since=23)
def onnx_attention(
    Q: Tensor,
    K: Tensor,
    V: Tensor,
    attn_mask: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    nonpad_kv_seqlen: Tensor | None = None,
    *,
    is_causal: bool = False,
    kv_num_heads: Count | None = None,
    left_window_size: Reach = -1,
    q_num_heads: Count | None = None,
    qk_matmul_output_mode: Literal[0, 1, 2, 3] = 0,
    right_window_size: Reach = -1,
    scale: float | None = None,
    softcap: Annotated[float, msgspec.Meta(ge=0)] = 0.0,
    softmax_precision: FloatType = 1,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Scaled dot-product attention. Also gives the keys and values with their past, and the scores at one stage."""
    query = _split_heads(Q, q_num_heads, "q_num_heads")
    key, value = (_split_heads(each, kv_num_heads, "kv_num_heads") for each in (K, V))
    expect((past_key is None) == (past_value is None), "past_key and past_value together", "one of them")
    start: Tensor | int = 0  # the position of the first query among the keys
    if past_key is not None and past_value is not None:
        expect(nonpad_kv_seqlen is None, "either a past or nonpad_kv_seqlen", "both")
        key, value, start = torch.cat([past_key, key], 2), torch.cat([past_value, value], 2), past_key.shape[2]

    mask = None if attn_mask is None else _lengthened(attn_mask, key.shape[2], Q.dtype)
    keys = torch.arange(key.shape[2], device=Q.device)
    if nonpad_kv_seqlen is not None:
        expect(nonpad_kv_seqlen.shape == Q.shape[:1], "one length per sample", nonpad_kv_seqlen.shape, nonpad_kv_seqlen)
        lengths = nonpad_kv_seqlen.reshape(-1, 1, 1, 1)
        mask, start = restrict(mask, keys < lengths), lengths - query.shape[2]
    # The kernel's own causal mask is quicker, but starts at the first key and gives no scores.
    simply_causal = is_causal and past_key is None and nonpad_kv_seqlen is None and outputs < 4
    right = -1 if simply_causal else 0 if is_causal else right_window_size
    if right >= 0 or left_window_size >= 0:
        ahead = keys - (torch.arange(query.shape[2], device=Q.device)[:, None] + start)
        mask = restrict(mask, ahead <= right) if right >= 0 else mask
        mask = restrict(mask, ahead >= -left_window_size) if left_window_size >= 0 else mask

    q, k, v = (stashed(each, softmax_precision) for each in (query, key, value))
    if outputs < 4:
        y, scores = attention(q, k, v, mask, scale=scale, causal=simply_causal, softcap=softcap), []
    else:
        stages = attention_stages(q, k, mask, scale, softcap)
        y, scores = attend(stages[-1], v), [stages[qk_matmul_output_mode].to(Q.dtype)]
    return _merge_heads(y.to(Q.dtype), Q), key, value, *scores


@onnx.op("RotaryEmbedding", since=23)
def onnx_rotary_embedding(
    X: Tensor,
    cos_cache: Tensor,
    sin_cache: Tensor,
    position_ids: Tensor | None = None,
    *,
    interleaved: bool = False,
    num_heads: Margin = 0,
    rotary_embedding_dim: Margin = 0,
) -> Tensor:
    """Rotates pairs of each head's features by the angles of their position."""
    heads = _split_heads(X, num_heads, "num_heads")
    angles = []
    for cache in (cos_cache, sin_cache):
        rank = 3 if position_ids is None else 2
        expect(cache.ndim == rank, f"a cache with {rank} axes", cache.shape, cache)
        fits = 2 * cache.shape[-1] == (rotary_embedding_dim or heads.shape[3])
        expect(fits, "one angle for every two rotated features", cache.shape, cache)
        rows = cache if position_ids is None else cache[valid_index(position_ids, cache.shape[0], from_end=False)]
        angles.append(rows.unsqueeze(-3))
    return _merge_heads(rotary_embedding(heads, *angles, interleaved=interleaved), X)


def _split_heads(x: Tensor, heads: int | None, name: str) -> Tensor:
    expect(x.ndim in (3, 4), "3 or 4 axes", x.shape, x)
    if x.ndim == 4:
        return x
    expect(bool(heads), f"{name!r} for an input with 3 axes", "none")
    return unpack_heads(x, heads or 1).transpose(1, 2)


def unpack_heads(x: Tensor, heads: int) -> Tensor:
    """[batch, positions, heads * features] as [batch, positions, heads, features]."""
    expect(x.ndim == 3 and x.shape[2] % heads == 0, f"3 axes, the last of which holds {heads} heads", x.shape, x)
    return torch.unflatten(x, 2, (heads, x.shape[2] // heads))


def _merge_heads(y: Tensor, like: Tensor) -> Tensor:
    return y if like.ndim == 4 else y.transpose(1, 2).flatten(2)


def _lengthened(mask: Tensor, keys: int, dtype: torch.dtype) -> Tensor:
    """Keys past the end of a short mask are hidden."""
    mask = mask if mask.dtype == torch.bool else mask.to(dtype)
    if mask.ndim == 0 or mask.shape[-1] >= keys:
        return mask
    return F.pad(mask, (0, keys - mask.shape[-1]), value=0 if mask.dtype == torch.bool else -math.inf)
