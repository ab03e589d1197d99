"""ONNX's ops for language models that carry a state of fixed size, and for routing tokens among experts."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect, valid_index
from graphmill.ops.core.convolution import conv
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.onnx.attention import unpack_heads
from graphmill.ops.registry import onnx
from graphmill.ops.schema import OutputCount


@onnx.op("CausalConvWithState", since=27)
def onnx_causal_conv(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    past_state: Tensor | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: Count = 1,
) -> tuple[Tensor, Tensor]:
    """A depthwise convolution over the past samples and the new. Also gives the samples that the next call needs."""
    expect(input.ndim == 3, "batch, channel and time axes", input.shape, input)
    batch, channels, length = input.shape
    expect(weight.shape[:-1] == (channels, 1), "shape [channels, 1, kernel]", weight.shape, weight)
    history = (weight.shape[2] - 1) * dilation
    expect_shape(past_state, batch, channels, history)
    samples = F.pad(input, (history, 0)) if past_state is None else torch.cat([past_state, input], 2)
    if length == 0:
        return input, samples
    wide = samples.float(), weight.float(), None if bias is None else bias.float()
    y = conv(*wide, dilations=[dilation], groups=weight.shape[0])
    return (y if activation == "none" else F.silu(y)).to(input.dtype), samples[:, :, length:]


@onnx.op("LinearAttention", since=27)
def onnx_linear_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    past_state: Tensor | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    q_num_heads: Count,
    kv_num_heads: Count,
    chunk_size: int = 64,
    scale: float = 0.0,
    update_rule: Literal["linear", "gated", "delta", "gated_delta"] = "gated_delta",
    v_num_heads: Margin = 0,
    outputs: OutputCount,
) -> tuple[Tensor, ...]:
    """Attention through a matrix per head that each token updates. Also gives the last matrix, and all of them."""
    for name, given, needed in (("decay", decay, "gated" in update_rule), ("beta", beta, "delta" in update_rule)):
        expect((given is not None) == needed, f"{'a' if needed else 'no'} {name} for {update_rule!r}", "the opposite")
    heads = v_num_heads or kv_num_heads
    divides = heads % kv_num_heads == 0 and (
        q_num_heads % heads == 0 if not v_num_heads else q_num_heads == kv_num_heads
    )
    expect(divides, "head counts that share evenly", (q_num_heads, kv_num_heads, v_num_heads))
    q, k, v = unpack_heads(query, q_num_heads), unpack_heads(key, kv_num_heads), unpack_heads(value, heads)
    (batch, steps, _, key_size), value_size = q.shape, v.shape[3]
    expect_shape(key, batch, steps, kv_num_heads * key_size)
    expect_shape(value, batch, steps, heads * value_size)
    expect_shape(past_state, batch, heads, key_size, value_size)

    # Each is [batch, steps, heads, rows, features], where only queries that share a head have several rows.
    q, k = (each.float().repeat_interleave(heads // kv_num_heads, 2) for each in (q, k))
    q, k, v = q.unflatten(2, (heads, q.shape[2] // heads)), k[:, :, :, None], v.float()[:, :, :, None]
    keep = None if decay is None else unpack_heads(decay, heads).float().exp()[..., None].expand(*k.mT.shape)
    rate = None if beta is None else beta.float().expand(batch, steps, heads)[..., None, None]
    state = q.new_zeros(batch, heads, key_size, value_size) if past_state is None else past_state.float()
    reads, states = [q.new_zeros(batch, 0, *q.shape[2:4], value_size)], [state[:, None][:, :0]]
    for step in range(steps):
        state = state if keep is None else state * keep[:, step]
        update = v[:, step] if rate is None else rate[:, step] * (v[:, step] - k[:, step] @ state)
        state = state + k[:, step].mT * update
        reads.append((q[:, step] @ state)[:, None])
        states += [state[:, None]] * (outputs > 2)
    y = torch.cat(reads, 1).flatten(2) * (scale or key_size**-0.5)
    dtype = query.dtype if past_state is None else past_state.dtype
    return y.to(query.dtype), state.to(dtype), torch.cat(states, 1).to(dtype)


@onnx.op("GroupedMatMul", since=29)
def onnx_grouped_matmul(
    input: Tensor, weights: Tensor, group_indices: Tensor, bias: Tensor | None = None, *, transB: int = 0
) -> Tensor:
    """Multiplies each row by the matrices that its indices select."""
    expect(input.ndim == 2, "a matrix", input.shape, input)
    expect(weights.ndim == 3, "a stack of matrices", weights.shape, weights)
    expect(group_indices.shape[:-1] == input.shape[:1], "indices for each row", group_indices.shape, group_indices)
    # Taking every product keeps all sizes independent of the data, and copies no weights.
    products = input @ (weights.mT if transB else weights)
    expect_shape(bias, weights.shape[0], products.shape[2])
    groups = valid_index(group_indices, weights.shape[0], from_end=False)
    y = products[groups, torch.arange(input.shape[0], device=input.device)[:, None]]
    return y if bias is None else y + bias[groups]
