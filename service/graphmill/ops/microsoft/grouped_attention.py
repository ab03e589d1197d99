"""The attention of language models, with a cache in which each sample has a length of its own."""

from typing import Annotated, Literal, NamedTuple

import msgspec
import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect, expect_values
from graphmill.ops.core.attention import attention, attention_stages, restrict
from graphmill.ops.core.blocked_weights import unpack_codes
from graphmill.ops.core.normalization import Epsilon, rms_norm
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.quantization import to_quantized
from graphmill.ops.core.windows import Count
from graphmill.ops.microsoft.attention import merge_heads, split_heads
from graphmill.ops.microsoft.embeddings import rows_of
from graphmill.ops.microsoft.positions import rotated
from graphmill.ops.onnx.attention import Reach
from graphmill.ops.registry import microsoft
from graphmill.ops.schema import OutputCount

type CacheQuantization = Literal["NONE", "PER_TENSOR", "PER_CHANNEL"]


class _Span(NamedTuple):
    """The rows of the cache that a step writes. Each is [batch, 1, 1, 1]."""

    start: Tensor
    end: Tensor


@microsoft.op("GroupQueryAttention")
def group_query_attention(
    query: Tensor,
    key: Tensor | None,
    value: Tensor | None,
    past_key: Tensor | None,
    past_value: Tensor | None,
    seqlens_k: Tensor,
    total_sequence_length: int,
    cos_cache: Tensor | None = None,
    sin_cache: Tensor | None = None,
    position_ids: Tensor | None = None,
    attention_bias: Tensor | None = None,
    head_sink: Tensor | None = None,
    k_scale: Tensor | None = None,
    v_scale: Tensor | None = None,
    q_norm_weight: Tensor | None = None,
    k_norm_weight: Tensor | None = None,
    query_seqlens: Tensor | None = None,
    *,
    num_heads: Count,
    kv_num_heads: Count,
    causal: bool = True,
    do_rotary: bool = False,
    k_norm_epsilon: Epsilon | None = None,
    k_quant_type: CacheQuantization = "NONE",
    kv_cache_bit_width: Literal[0, 4, 8] = 0,
    local_window_size: Reach = -1,
    q_norm_epsilon: Epsilon | None = None,
    qk_norm_epsilon: Epsilon = 1e-6,
    qk_output: Literal[0, 1, 2] = 0,
    rotary_interleaved: bool = False,
    scale: float = 0.0,
    sliding_window_cache: bool = False,
    smooth_softmax: Literal[-1, 0, 1] = -1,
    softcap: Annotated[float, msgspec.Meta(ge=0)] = 0.0,
    v_quant_type: CacheQuantization = "NONE",
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Attention over a cache, of which `seqlens_k` gives the last row in use. Also gives the cache, and the scores."""
    q, k, v = _heads(query, key, value, num_heads, kv_num_heads)
    length, total = q.shape[2], total_sequence_length
    expect((past_key is None) == (past_value is None), "past_key and past_value together", "one of them")
    expect(total >= length or sliding_window_cache, f"a total_sequence_length of at least {length}", total)
    expect(past_key is not None or total == length, "a past, since total_sequence_length exceeds the queries", "none")
    expect(causal or local_window_size < 0, "no local_window_size without causal", local_window_size)
    span = _span(seqlens_k, query_seqlens, q.shape[0], length, total)
    positions = span.start + torch.arange(length, device=q.device)[:, None]

    q, k = (
        _normalized(q, q_norm_weight, q_norm_epsilon or qk_norm_epsilon),
        _normalized(k, k_norm_weight, k_norm_epsilon or qk_norm_epsilon),
    )
    if do_rotary:
        if cos_cache is None or sin_cache is None:
            raise Mismatch("cos_cache and sin_cache with do_rotary", "none")
        ids = _rotary_positions(position_ids, positions, span, query_seqlens is not None, total)
        cos, sin = rows_of(cos_cache, ids), rows_of(sin_cache, ids)
        q, k = (rotated(each, cos, sin, rotary_interleaved) if each.shape[2] else each for each in (q, k))

    codecs = [_Codec.of(*each, kv_cache_bit_width, k) for each in ((k_quant_type, k_scale), (v_quant_type, v_scale))]
    new = [codec.encode(each) for codec, each in zip(codecs, (k, v), strict=True)]
    pasts = [_checked_past(*each) for each in zip((past_key, past_value), new, strict=True)]
    capacity, bias = pasts[0].shape[2], _checked_bias(attention_bias, length, total)
    if sliding_window_cache:
        expect(0 < local_window_size <= capacity, "a local_window_size that the cache can hold", local_window_size)
        expect(not qk_output, "no qk_output with sliding_window_cache", qk_output)
        # From here on, positions count from the oldest one in the cache.
        dropped, dropping = (_evicted(each, capacity, local_window_size) for each in span)
        span, positions = _Span(span.start - dropped, span.end - dropped), positions - dropped
        rows = visible = capacity + length
        bias = None if bias is None else _shifted(bias.mT, dropped, rows).mT
    else:
        rows, visible = total if total >= capacity else capacity, total
    present = [_written(*each, span, rows, query_seqlens is not None) for each in zip(pasts, new, strict=True)]
    k, v = (codec.decode(each[:, :, :visible], q) for codec, each in zip(codecs, present, strict=True))
    if sliding_window_cache:
        present = [_shifted(each, dropping - dropped, capacity) for each in present]

    columns = torch.arange(visible, device=q.device)
    seen = columns < (torch.minimum(positions + 1, span.end) if causal else span.end.expand_as(positions))
    seen = seen if local_window_size < 0 else seen & (columns > positions - local_window_size)
    mask = restrict(bias, seen)
    if head_sink is not None or smooth_softmax == 1:
        k, v, mask = _with_sink(k, v, mask, q.new_zeros(num_heads) if head_sink is None else head_sink, num_heads)
    y = merge_heads(attention(q, k, v, mask, scale=scale or None, softcap=softcap))
    if outputs < 4 or not qk_output:
        return y, *present
    scores = attention_stages(q, k, mask, scale or None, softcap)[1 + qk_output][..., :visible]
    return y, *present, torch.where(seen, scores, 0).to(q.dtype)


def _heads(query: Tensor, key: Tensor | None, value: Tensor | None, heads: int, key_heads: int) -> list[Tensor]:
    expect((key is None) == (value is None), "key and value together", "one of them")
    if key is None or value is None:
        return list(split_heads(query, heads + 2 * key_heads).split([heads, key_heads, key_heads], 1))
    q, k = split_heads(query, heads), split_heads(key, key_heads)
    # A layer that shares another's cache brings no keys.
    expect_shape(key, q.shape[0], q.shape[2] if k.shape[2] else 0, key_heads * q.shape[3])
    expect_shape(value, *key.shape)
    return [q, k, split_heads(value, key_heads)]


def _span(last_rows: Tensor, counts: Tensor | None, batch: int, length: int, total: int) -> _Span:
    expect(last_rows.numel() == batch, "one length per sample", last_rows.shape, last_rows)
    # Only a first prompt is padded on the right without saying so.
    is_first = bool(counts is None and total == length)
    least = 0 if is_first or counts is not None else length - 1
    fits = (last_rows >= least) & (last_rows < total)
    last_rows = expect_values(last_rows, fits, lambda: f"a last row from {least} to {total - 1}")
    end = last_rows.long().reshape(batch, 1, 1, 1) + 1
    if counts is None:
        return _Span(torch.zeros_like(end) if is_first else (end - length).clamp(min=0), end)
    expect_shape(counts, batch)
    fits = (counts >= 0) & (counts <= length) & (counts <= end.flatten())
    counts = expect_values(counts, fits, lambda: "a count of new tokens within the queries and the cache")
    return _Span(end - counts.reshape(end.shape), end)


def _normalized(heads: Tensor, weight: Tensor | None, epsilon: float) -> Tensor:
    expect_shape(weight, heads.shape[3])
    return heads if weight is None else rms_norm(heads.float(), weight.float(), epsilon=epsilon).to(heads.dtype)


def _rotary_positions(given: Tensor | None, positions: Tensor, span: _Span, counted: bool, total: int) -> Tensor:
    batch, _, length, _ = positions.shape
    if given is None:
        return (torch.minimum(positions, span.end - 1) if counted else positions).reshape(batch, length)
    if total == length and not counted:
        return given.flatten()[:1, None] + torch.arange(length, device=given.device)
    expect_shape(given, batch, length)
    return given


class _Codec(NamedTuple):
    """How a cache holds its numbers: as they are, as int8, or as two 4-bit codes to a byte."""

    scale: Tensor | None
    bits: int

    @classmethod
    def of(cls, kind: CacheQuantization, scale: Tensor | None, bits: int, heads: Tensor) -> "_Codec":
        if kind == "NONE":
            return cls(None, 0)
        shape = (heads.shape[1], 1, heads.shape[3]) if kind == "PER_CHANNEL" else (1, 1, 1)
        if scale is None or not bits or scale.numel() != shape[0] * shape[2]:
            raise Mismatch(f"a kv_cache_bit_width and {shape[0] * shape[2]} scales for {kind}", "others", scale)
        return cls(scale.reshape(shape), bits)

    def encode(self, x: Tensor) -> Tensor:
        if self.scale is None:
            return x
        codes = to_quantized(x.float() / self.scale, None, torch.int8)
        if self.bits == 8:
            return codes
        codes = (F.pad(codes, (0, x.shape[3] % 2)).clamp(-8, 7) + 8).to(torch.uint8)
        return codes[..., ::2] | codes[..., 1::2] << 4

    def decode(self, cache: Tensor, like: Tensor) -> Tensor:
        if self.scale is None:
            return cache
        steps = cache.float() if self.bits == 8 else unpack_codes(cache, 4, like.shape[3]).float() - 8
        return (steps * self.scale).to(like.dtype)


def _checked_past(past: Tensor | None, new: Tensor) -> Tensor:
    if past is None:
        return new[:, :, :0]
    expect(past.ndim == 4 and past.dtype == new.dtype, f"4 axes of {new.dtype}", (past.shape, past.dtype), past)
    expect_shape(past, *new.shape[:2], past.shape[2], new.shape[3])
    return past


def _checked_bias(bias: Tensor | None, length: int, total: int) -> Tensor | None:
    if bias is None:
        return None
    fits = bias.ndim == 4 and bias.shape[2] == length and bias.shape[3] >= total
    expect(fits, "a bias for each query and key", bias.shape, bias)
    return bias[..., :total].float()


def _written(past: Tensor, new: Tensor, span: _Span, rows: int, counted: bool) -> Tensor:
    """`rows` rows: the past, then the new ones from each sample's start, then zeros."""
    length, capacity = new.shape[2], past.shape[2]
    kept = span.start if length else span.end
    kept = expect_values(kept, kept <= capacity, lambda: f"at most {capacity} past positions, as the cache has")
    row = torch.arange(rows, device=new.device)[:, None]
    old = torch.where(row < kept, F.pad(past, (0, 0, 0, rows - capacity)), 0)
    if length == 0:
        return old
    is_new = (row >= kept) & (row < (span.end if counted else kept + length))
    return torch.where(is_new, new if length == 1 else _shifted(new, -kept, rows), old)


def _shifted(x: Tensor, first: Tensor, rows: int) -> Tensor:
    """`rows` rows of each sample, from its `first` on. The nearest row stands in for one that is out of range."""
    index = (first + torch.arange(rows, device=x.device)[:, None]).clamp(0, x.shape[2] - 1)
    x = x.expand(first.shape[0], -1, -1, -1)
    return x.gather(2, index.expand(-1, x.shape[1], -1, x.shape[3]))


def _evicted(tokens: Tensor, capacity: int, window: int) -> Tensor:
    """How many of so many tokens a windowed cache has let go. It frees all the room beyond the window at once."""
    room = capacity - window + 1
    return ((tokens - capacity).clamp(min=0) + room - 1) // room * room


def _with_sink(k: Tensor, v: Tensor, mask: Tensor, sinks: Tensor, heads: int) -> tuple[Tensor, Tensor, Tensor]:
    """One more key, whose score is the head's sink and whose value is zero."""
    expect_shape(sinks, heads)
    mask = (torch.where(mask, 0.0, -torch.inf) if mask.dtype == torch.bool else mask).expand(-1, heads, -1, -1)
    column = sinks.float()[:, None, None].expand(*mask.shape[:3], 1)
    return F.pad(k, (0, 0, 0, 1)), F.pad(v, (0, 0, 0, 1)), torch.cat([mask, column], 3)
