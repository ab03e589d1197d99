"""Multi-head attention as ONNX Runtime's optimizer fuses it, with or without the projections."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, valid_index
from graphmill.ops.core.attention import attention, attention_stages, restrict
from graphmill.ops.core.linear_algebra import matmul
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.microsoft.positions import rotated
from graphmill.ops.microsoft.quantized_products import integer_matmul_to_float
from graphmill.ops.onnx.attention import unpack_heads
from graphmill.ops.registry import microsoft
from graphmill.ops.schema import OutputCount

_ROTARY_BASE = 10000


class _Options(NamedTuple):
    heads: int
    mask_filter_value: float
    scale: float  # 0 is the usual one
    unidirectional: bool


@microsoft.op("Attention")
def projected_attention(
    input: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    mask_index: Tensor | None = None,
    past: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_sequence_length: int | None = None,
    *,
    num_heads: Count,
    do_rotary: bool = False,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: bool = False,
    qkv_hidden_sizes: tuple[Count, Count, Count] | None = None,
    rotary_embedding_dim: Margin = 0,
    scale: float = 0.0,
    unidirectional: bool = False,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Self-attention over `input @ weights + bias`. Also gives the keys and values with their past, stacked."""
    expect(weights.ndim == 2, "a matrix", weights.shape, weights)
    expect_shape(bias, weights.shape[1])
    expect(past_sequence_length is not None or not past_present_share_buffer, "a past_sequence_length", "none")
    return _self_attention(
        matmul(input, weights) if bias is None else matmul(input, weights) + bias,
        mask_index,
        past,
        _Options(num_heads, mask_filter_value, scale, unidirectional),
        outputs,
        sizes=qkv_hidden_sizes,
        bias=attention_bias,
        cached=past_sequence_length if past_present_share_buffer else None,
        rotated_features=rotary_embedding_dim if do_rotary else None,
    )


@microsoft.op("QAttention")
def quantized_attention(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_scale: Tensor,
    weight_scale: Tensor,
    mask_index: Tensor | None = None,
    input_zero_point: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    past: Tensor | None = None,
    *,
    num_heads: Count,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: Literal[0] = 0,
    scale: float = 0.0,
    unidirectional: bool = False,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Attention whose projection takes 8-bit values."""
    qkv = integer_matmul_to_float(input, weight, input_scale, weight_scale, input_zero_point, weight_zero_point, bias)
    return _self_attention(
        qkv, mask_index, past, _Options(num_heads, mask_filter_value, scale, unidirectional), outputs
    )


@microsoft.op("MultiHeadAttention")
def multi_head_attention(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    bias: Tensor | None = None,
    key_padding_mask: Tensor | None = None,
    attention_bias: Tensor | None = None,
    past_key: Tensor | None = None,
    past_value: Tensor | None = None,
    past_sequence_length: int | None = None,
    cache_indirection: Tensor | None = None,
    *,
    num_heads: Count,
    mask_filter_value: float = -10000.0,
    scale: float = 0.0,
    unidirectional: bool = False,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Attention over projected inputs. Also gives the keys and values with their past, and the masked scores."""
    q, k, v = _unpacked(query, key, value, bias, num_heads)
    expect((past_key is None) == (past_value is None), "past_key and past_value together", "one of them")
    start, present = 0, (k, v)
    if past_key is not None and past_value is not None:
        start = _cached_length(past_key, past_sequence_length)
        present = _appended(past_key, k, start), _appended(past_value, v, start)
        k, v = (each[:, :, : start + k.shape[2]] for each in present)
        if cache_indirection is not None:
            k, v = (_followed_back(each, cache_indirection, start) for each in (k, v))
    options = _Options(num_heads, mask_filter_value, scale, unidirectional)
    mask = _mask(q, k, start, key_padding_mask, attention_bias, options)
    y = merge_heads(attention(q, k, v, mask, scale=scale or None))
    if outputs < 4:
        return y, *present
    scores = attention_stages(q, k, mask, scale or None, 0)[2]
    return y, *present, scores.clamp(min=torch.finfo(q.dtype).min).to(q.dtype)


def split_heads(x: Tensor, heads: int) -> Tensor:
    return unpack_heads(x, heads).transpose(1, 2)


def merge_heads(x: Tensor) -> Tensor:
    return x.transpose(1, 2).flatten(2)


def _self_attention(
    qkv: Tensor,
    padding: Tensor | None,
    past: Tensor | None,
    options: _Options,
    outputs: int,
    *,
    sizes: tuple[int, int, int] | None = None,
    bias: Tensor | None = None,
    cached: int | None = None,
    rotated_features: int | None = None,
) -> tuple[Tensor, ...]:
    widths = list(sizes or [qkv.shape[-1] // 3] * 3)
    expect(sum(widths) == qkv.shape[-1], f"weights with {' + '.join(map(str, widths))} columns", qkv.shape[-1])
    q, k, v = (split_heads(each, options.heads) for each in qkv.split(widths, -1))
    expect(past is None or (past.ndim == 5 and past.shape[0] == 2), "keys and values, stacked", "another shape", past)
    start = 0 if past is None else _cached_length(past[0], cached)
    if rotated_features is not None:
        pairs = (rotated_features or q.shape[3]) // 2
        expect(2 * pairs <= q.shape[3], f"a rotary_embedding_dim of at most {q.shape[3]}", rotated_features)
        rates = _ROTARY_BASE ** (-torch.arange(pairs, device=q.device) / pairs)
        angles = (torch.arange(q.shape[2], device=q.device) + start)[None, :, None] * rates
        q, k = (rotated(each, angles.cos(), angles.sin(), False) for each in (q, k))
    present = [k, v]
    if past is not None:
        present = [_appended(past[0], k, start), _appended(past[1], v, start)]
        k, v = (each[:, :, : start + q.shape[2]] for each in present)
    y = attention(q, k, v, _mask(q, k, start, padding, bias, options), scale=options.scale or None)
    return (merge_heads(y),) if outputs == 1 else (merge_heads(y), torch.stack(present))


def _unpacked(query: Tensor, key: Tensor | None, value: Tensor | None, bias: Tensor | None, heads: int) -> list[Tensor]:
    """Queries, keys and values as heads, with their bias. Keys that come as heads already have theirs."""
    if key is None:
        parts = _unstacked(query, heads, 3)
    elif value is None:
        parts = [query, *_unstacked(key, heads, 2)]
    else:
        parts = [query, key, value]
    widths = [each.shape[-1] * (heads if each.ndim == 4 else 1) for each in parts]
    expect_shape(bias, sum(widths))
    if bias is not None:
        parts = [each if each.ndim == 4 else each + own for each, own in zip(parts, bias.split(widths), strict=True)]
    return [each if at and each.ndim == 4 else split_heads(each, heads) for at, each in enumerate(parts)]


def _unstacked(packed: Tensor, heads: int, count: int) -> list[Tensor]:
    if packed.ndim != 5 or packed.shape[2:4] != (heads, count):
        raise Mismatch(f"shape [batch, positions, {heads}, {count}, head size]", list(packed.shape), packed)
    return [each.flatten(2) for each in packed.unbind(3)]


def _cached_length(cache: Tensor, length: int | None) -> int:
    expect(cache.ndim == 4, "batch, head, position and feature axes", cache.shape, cache)
    expect(length is None or 0 <= length < cache.shape[2], "a past_sequence_length within the cache", length)
    return cache.shape[2] if length is None else length


def _appended(cache: Tensor, new: Tensor, start: int) -> Tensor:
    """A full cache grows. One with room to spare keeps its size."""
    if start == cache.shape[2]:
        return torch.cat([cache, new], 2)
    end = start + new.shape[2]
    expect(end <= cache.shape[2], f"a cache with room for {end} positions", cache.shape[2], cache)
    return torch.cat([cache[:, :, :start], new, cache[:, :, end:]], 2)


def _followed_back(cache: Tensor, beams: Tensor, start: int) -> Tensor:
    """Takes each past position from the beam that wrote it."""
    fits = beams.ndim == 3 and beams.shape[0] * beams.shape[1] == cache.shape[0] and beams.shape[2] >= start
    expect(fits, "shape [batch, beams, positions]", beams.shape, beams)
    first = torch.arange(beams.shape[0], device=beams.device)[:, None, None] * beams.shape[1]
    rows = (first + valid_index(beams[:, :, :start], beams.shape[1], from_end=False)).flatten(0, 1)
    past = cache[:, :, :start]
    return torch.cat([past.gather(0, rows[:, None, :, None].expand_as(past)), cache[:, :, start:]], 2)


def _mask(
    q: Tensor, k: Tensor, start: int, padding: Tensor | None, bias: Tensor | None, options: _Options
) -> Tensor | None:
    batch, length, total = q.shape[0], q.shape[2], k.shape[2]
    keys, mask = torch.arange(total, device=q.device), None
    if bias is not None:
        expect(bias.ndim == 4 and bias.shape[2:] == (length, total), "a bias for each query and key", bias.shape, bias)
        mask = bias.float()
    if padding is not None and (kept := _kept_keys(padding, batch, length, keys)) is not None:
        # Padding is only made unlikely, so a row with nothing else still attends.
        penalty = torch.where(kept, 0.0, options.mask_filter_value)
        mask = penalty if mask is None else mask + penalty
    if options.unidirectional and length > 1:
        expect(start + length == total, "as many new keys as queries, with unidirectional", total - start)
        mask = restrict(mask, keys <= torch.arange(length, device=q.device)[:, None] + start)
    return mask


def _kept_keys(padding: Tensor, batch: int, length: int, keys: Tensor) -> Tensor | None:
    total, shape = keys.shape[0], padding.shape
    if padding.ndim == 1 and (shape[0] == batch or shape[0] == 3 * batch + 2):
        return keys < padding[:batch, None, None, None]
    if shape == (2 * batch,):
        return (keys < padding[:batch, None, None, None]) & (keys >= padding[batch:, None, None, None])
    if padding.ndim == 2 and shape == (batch, total):
        return padding[:, None, None] > 0
    if shape in ((batch, 1), (1, 1)):
        return None  # stands in for no mask
    if shape == (batch, length, total):
        return padding[:, None] > 0
    if padding.ndim == 4 and shape[:2] == (batch, 1) and shape[2] == shape[3] >= total >= length:
        return padding[:, :, total - length : total, :total] > 0
    raise Mismatch(f"lengths or a mask for {batch} samples, {length} queries and {total} keys", list(shape), padding)
