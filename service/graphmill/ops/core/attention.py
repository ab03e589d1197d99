"""Attention over [batch, heads, positions, features]."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.gradients import in_higher_gradient
from graphmill.ops.core.layers import linear
from graphmill.ops.core.operands import expect_shape, setting
from graphmill.ops.core.precision import at_least_float32
from graphmill.ops.core.windows import Count
from graphmill.ops.registry import Arguments, core


@core.op(keeps_rows=("query", "key", "value"))
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    scale: Tensor | float | None = None,
    *,
    causal: bool = False,
    softcap: float = 0.0,
) -> Tensor:
    """Scaled dot-product attention. Neighbouring query heads may share a key head.

    A boolean mask is true where a key takes part; any other is added to the scores. A query with no key gives zeros.
    With `causal`, query i sees keys 0 to i.
    """
    _expect_heads(query, key, value)
    if isinstance(scale, Tensor):
        query, scale = query * setting(scale, query), 1.0
    if any(size == 0 for size in (*query.shape[:3], value.shape[3])):
        return query.new_zeros(*query.shape[:3], value.shape[3])
    is_spelled_out = bool(softcap) or value.dtype != query.dtype or in_higher_gradient()
    if causal and (mask is not None or is_spelled_out):
        seen = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool, device=query.device).tril()
        mask, causal = restrict(mask, seen), False
    if is_spelled_out or key.numel() == 0:
        return attend(attention_stages(query, key, mask, scale, softcap)[-1], value).to(query.dtype)
    # The CPU's kernel rounds its probabilities to a narrow input's type.
    q, k, v = (at_least_float32(each) if query.is_cpu else each for each in (query, key, value))
    if mask is not None:
        # The fused kernels want four axes, and do not check the mask's sizes.
        mask = (mask if mask.dtype == torch.bool else mask.to(q.dtype))[(None,) * (4 - mask.ndim)]
        torch.broadcast_to(mask, (*query.shape[:3], key.shape[2]))
    shares = bool(query.shape[1] != key.shape[1])
    y = F.scaled_dot_product_attention(q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=shares)
    return y.to(query.dtype)


def _width(given: Arguments) -> int:
    return int(given["query"].shape[-1])


@core.op(
    keeps_rows=("query", "memory"),
    parameters={
        "input_weight": lambda given: (3 * _width(given), _width(given)),
        "output_weight": lambda given: (_width(given), _width(given)),
        "input_bias": lambda given: (3 * _width(given),),
        "output_bias": lambda given: (_width(given),),
    },
)
def multi_head_attention(
    query: Tensor,
    input_weight: Tensor,
    output_weight: Tensor,
    input_bias: Tensor | None = None,
    output_bias: Tensor | None = None,
    memory: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    heads: Count,
    causal: bool = False,
) -> Tensor:
    """`attention` between projections of [batch, positions, features]. Keys and values come from `memory`, or `query`.

    The input weight gives queries, keys and values, in turn. The mask broadcasts to [batch, heads, queries, keys].
    """
    memory = query if memory is None else memory
    for each in (query, memory):
        expect(each.ndim == 3, "batch, position and feature axes", each.shape, each)
    width = query.shape[2]
    expect(width % heads == 0, f"features that split evenly into {heads} heads", query.shape, query)
    expect_shape(input_weight, 3 * width, width)
    expect_shape(input_bias, 3 * width)
    biases = [None] * 3 if input_bias is None else input_bias.reshape(3, width).unbind()
    q, k, v = (
        torch.unflatten(linear(x, weight, bias), 2, (heads, width // heads)).transpose(1, 2)
        for x, weight, bias in zip((query, memory, memory), input_weight.reshape(3, width, width), biases, strict=True)
    )
    return linear(attention(q, k, v, mask, causal=causal).transpose(1, 2).flatten(2), output_weight, output_bias)


@core.op(keeps_rows=lambda given: ("x",) if given["x"].ndim > 1 else ())
def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor, *, interleaved: bool = False) -> Tensor:
    """Rotates pairs among the leading features, one pair for each angle. A pair is neighbours if `interleaved`."""
    pairs = cos.shape[-1]
    expect(sin.shape == cos.shape, "as many sines as cosines", sin.shape, sin)
    expect(2 * pairs <= x.shape[-1], "at most one angle for two features", cos.shape, cos)
    turning, still = x[..., : 2 * pairs], x[..., 2 * pairs :]
    axis = -1 if interleaved else -2
    real, imaginary = turning.unflatten(-1, (pairs, 2) if interleaved else (2, pairs)).unbind(axis)
    cos, sin = cos.expand_as(real), sin.expand_as(real)
    turned = torch.stack([cos * real - sin * imaginary, sin * real + cos * imaginary], axis).flatten(-2)
    return torch.cat([turned, still], -1) if still.shape[-1] else turned


def restrict(mask: Tensor | None, allowed: Tensor) -> Tensor:
    """A mask that also hides what `allowed` does not allow."""
    if mask is None:
        return allowed
    return mask & allowed if mask.dtype == torch.bool else torch.where(allowed, mask, -math.inf)


def attention_stages(
    query: Tensor, key: Tensor, mask: Tensor | None, scale: float | None, softcap: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The scores as they are, capped, masked, and as probabilities, all in float32 or wider."""
    _expect_heads(query, key, key)
    products = _grouped_product(at_least_float32(query), at_least_float32(key).transpose(2, 3))
    scores = products * ((query.shape[3] ** -0.5 if query.shape[3] > 0 else 1) if scale is None else scale)
    capped = torch.tanh(scores / softcap) * softcap if softcap else scores
    if mask is None:
        return scores, capped, capped, capped.softmax(-1)
    bias = (torch.where(mask, 0, -math.inf) if mask.dtype == torch.bool else mask).to(scores.dtype).expand_as(scores)
    masked, blind = capped + bias, (bias == -math.inf).all(-1, keepdim=True)
    return scores, capped, masked, masked.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)


def attend(probabilities: Tensor, value: Tensor) -> Tensor:
    return _grouped_product(probabilities, value.to(probabilities.dtype))


def _grouped_product(per_query_head: Tensor, per_key_head: Tensor) -> Tensor:
    heads = per_key_head.shape[1]
    grouped = torch.unflatten(per_query_head, 1, (heads, per_query_head.shape[1] // heads))
    return (grouped @ per_key_head[:, :, None]).flatten(1, 2)


def _expect_heads(query: Tensor, key: Tensor, value: Tensor) -> None:
    for each in (query, key, value):
        expect(each.ndim == 4, "batch, head, position and feature axes", each.shape, each)
    same = key.shape[0] == query.shape[0] and key.shape[3] == query.shape[3]
    expect(same, "keys with the batch and head size of the queries", key.shape, key)
    divides = query.shape[1] == 0 or (key.shape[1] > 0 and query.shape[1] % key.shape[1] == 0)
    expect(divides, "key heads that divide the query heads evenly", key.shape, key)
    expect(value.shape[:3] == key.shape[:3], "one value for each key", value.shape, value)
