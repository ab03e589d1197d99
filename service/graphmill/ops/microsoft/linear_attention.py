"""The recurrent attention of hybrid language models, and its gates."""

from typing import Literal

from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core.activations import softplus
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.attention import unpack_heads
from graphmill.ops.onnx.state_space import onnx_causal_conv, onnx_linear_attention
from graphmill.ops.registry import microsoft
from graphmill.ops.schema import OutputCount


@microsoft.op("CausalConvWithState")
def causal_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past_state: Tensor | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    channels_last: bool = False,
    dilation: Count = 1,
    ndim: Literal[1] = 1,
    state_window: Literal[0] = 0,
) -> tuple[Tensor, Tensor]:
    """A depthwise convolution over the past samples and the new. Also gives the samples that the next call needs."""
    if not channels_last:
        return onnx_causal_conv(input, weight, bias, past_state, activation=activation, dilation=dilation)
    past = None if past_state is None else past_state.flatten(2).mT
    results = onnx_causal_conv(input.flatten(2).mT, weight, bias, past, activation=activation, dilation=dilation)
    y, state = (each.mT.reshape(each.shape[0], each.shape[2], *input.shape[2:]) for each in results)
    return y, state


@microsoft.op("LinearAttention")
def linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    q_num_heads: Count,
    kv_num_heads: Count,
    chunk_size: Margin = 64,
    scale: float = 0.0,
    state_window: Literal[0] = 0,
    update_rule: Literal["linear", "gated", "delta", "gated_delta"] = "gated_delta",
) -> tuple[Tensor, ...]:
    """Attention through a matrix per head that each token updates. Value heads may share a query or key head."""
    queries = unpack_heads(query, q_num_heads)
    size = queries.shape[3]
    expect(size > 0 and key.shape[-1] >= size, f"key heads of {size} features", key.shape, key)
    keys = unpack_heads(key, int(key.shape[-1] // size))
    queries, keys = (each.repeat_interleave(max(kv_num_heads // each.shape[2], 1), 2) for each in (queries, keys))
    return onnx_linear_attention(
        queries.flatten(2),
        keys.flatten(2),
        value,
        past_state,
        decay if "gated" in update_rule else None,
        beta if "delta" in update_rule else None,
        q_num_heads=queries.shape[2],
        kv_num_heads=kv_num_heads,
        scale=scale,
        update_rule=update_rule,
        outputs=OutputCount(2),
    )[:2]


@microsoft.op("LinearAttentionGate")
def linear_attention_gate(
    a: Tensor, dt_bias: Tensor, decay_scale: Tensor, b: Tensor | None = None
) -> tuple[Tensor, ...]:
    """`decay_scale * Softplus(a + dt_bias)`, and `Sigmoid(b)`."""
    expect_shape(dt_bias, *a.shape[-1:])
    expect_shape(decay_scale, *a.shape[-1:])
    expect_shape(b, *a.shape)
    decay = (decay_scale * softplus(a.float() + dt_bias)).to(a.dtype)
    return (decay,) if b is None else (decay, b.sigmoid())
