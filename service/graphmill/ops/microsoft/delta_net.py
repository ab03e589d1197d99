"""GatedDeltaNet: linear attention with its gates fused in, whose sizes come from its inputs' shapes."""

import itertools
import math
from typing import Literal

import torch
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.core.activations import softplus
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.onnx.state_space import onnx_linear_attention
from graphmill.ops.registry import microsoft
from graphmill.ops.schema import OutputCount

type GateActivation = Literal["none", "softplus", "qwen", "sigmoid", "kda"]

_L2_EPSILON = 1e-12


@microsoft.op("GatedDeltaNet")
def gated_delta_net(
    query: Tensor,
    key: Tensor | None = None,
    value: Tensor | None = None,
    cu_seqlens: list[int] | None = None,
    decay: Tensor | None = None,
    beta: Tensor | None = None,
    initial_state: Tensor | None = None,
    a_log: Tensor | None = None,
    dt_bias: Tensor | None = None,
    *,
    beta_activation: Literal["none", "sigmoid"] = "none",
    chunk_size: int = 64,  # a hint for speed
    gate_activation: GateActivation = "none",
    gate_lower_bound: float = -5.0,
    qk_l2_norm: bool = False,
    scale: float = 0.0,
    state_update_capacity: Literal[0] = 0,
    update_rule: Literal["linear", "gated", "delta", "gated_delta"] = "gated_delta",
) -> tuple[Tensor, Tensor]:
    """LinearAttention over [batch, positions] or over tokens, which `cu_seqlens` or the state parts into samples."""
    q, k, v = _heads(query, key, value, initial_state)
    tokens, (heads, value_size), key_size = v.shape[:-2], v.shape[-2:], q.shape[-1]
    if qk_l2_norm:
        q, k = (each * torch.rsqrt(each.square().sum(-1, keepdim=True) + _L2_EPSILON) for each in (q, k))
    if decay is not None:
        expect_shape(decay, *tokens, heads, *[key_size] * (decay.ndim == v.ndim))
        decay = decay.float().reshape(*tokens, heads, key_size if decay.ndim == v.ndim else 1)
        decay = _log_decay(decay, a_log, dt_bias, gate_activation, gate_lower_bound).flatten(-2)
    if beta is not None:
        expect_shape(beta, *tokens, heads)
        beta = beta.float().sigmoid() if beta_activation == "sigmoid" else beta

    def attend(samples: int, positions: int, first_token: int, state: Tensor | None) -> tuple[Tensor, Tensor]:
        def part(x: Tensor) -> Tensor:
            rows = x.flatten(0, -2)[first_token : first_token + samples * positions]
            return rows.reshape(samples, positions, x.shape[-1])

        y, last, _ = onnx_linear_attention(
            part(q.flatten(-2)),
            part(k.flatten(-2)),
            part(v.flatten(-2)),
            None if state is None else state.mT,
            part(decay) if decay is not None and "gated" in update_rule else None,
            part(beta) if beta is not None and "delta" in update_rule else None,
            q_num_heads=int(q.shape[-2]),
            kv_num_heads=int(q.shape[-2]),
            v_num_heads=int(heads),
            scale=scale,
            update_rule=update_rule,
            outputs=OutputCount(2),
        )
        return y.flatten(0, 1), last.mT

    samples = _sample_count(tokens, cu_seqlens, initial_state)
    expect_shape(initial_state, samples, heads, value_size, key_size)
    if cu_seqlens is None:
        y, state = attend(samples, tokens[1] if len(tokens) == 2 else tokens[0] // samples, 0, initial_state)
    else:
        results = [
            attend(1, end - start, start, None if initial_state is None else initial_state[at : at + 1])
            for at, (start, end) in enumerate(itertools.pairwise(cu_seqlens))
        ]
        y, state = (torch.cat(each) for each in zip(*results, strict=True))
    return y.reshape(v.shape).to(query.dtype), state


def _heads(query: Tensor, key: Tensor | None, value: Tensor | None, state: Tensor | None) -> list[Tensor]:
    """Queries, keys and values as float32, with their heads and features last."""
    if key is not None and value is not None:
        expect(query.ndim in (3, 4), "3 or 4 axes", query.shape, query)
        expect_shape(key, *query.shape)
        expect_shape(value, *query.shape[:-2], *value.shape[-2:])
        return [query.float(), key.float(), value.float()]
    if key is not None or value is not None or state is None or state.ndim != 4:
        raise Mismatch("a key and a value, or else an initial_state with 4 axes", "neither", state)
    heads, value_size, key_size = map(int, state.shape[1:])
    width = (int(query.shape[-1]) - heads * value_size) // 2 if query.ndim in (2, 3) else 0
    fits = width > 0 and key_size > 0 and width % key_size == 0 and query.shape[-1] == 2 * width + heads * value_size
    expect(fits, "queries, keys and values side by side, of the state's head sizes", query.shape, query)
    parts = query.float().split([width, width, heads * value_size], -1)
    shapes = (width // key_size, key_size), (width // key_size, key_size), (heads, value_size)
    return [torch.unflatten(each, -1, shape) for each, shape in zip(parts, shapes, strict=True)]


def _log_decay(
    raw: Tensor, a_log: Tensor | None, dt_bias: Tensor | None, activation: GateActivation, lower_bound: float
) -> Tensor:
    if activation == "none":
        return raw
    if a_log is None or dt_bias is None:
        raise Mismatch(f"a_log and dt_bias with the gate_activation {activation!r}", "none")
    heads = raw.shape[-2]
    expect_shape(a_log, heads)
    fits = dt_bias.numel() in (heads, math.prod(raw.shape[-2:]))
    expect(fits, "a bias for each head, or for each of its decays", dt_bias.shape, dt_bias)
    rate, shifted = a_log.exp()[:, None], raw + dt_bias.reshape(heads, -1)
    return lower_bound * (rate * shifted).sigmoid() if activation in ("sigmoid", "kda") else -rate * softplus(shifted)


def _sample_count(tokens: torch.Size, offsets: list[int] | None, state: Tensor | None) -> int:
    if offsets is not None:
        rises = len(offsets) > 1 and all(start <= end for start, end in itertools.pairwise(offsets))
        fits = rises and len(tokens) == 1 and offsets[0] == 0 and offsets[-1] == tokens[0]
        expect(fits, "cu_seqlens that rise from 0 to the length of one axis of tokens", offsets[:20])
        return len(offsets) - 1
    if len(tokens) == 2:
        return tokens[0]
    if state is None or state.ndim != 4 or state.shape[0] == 0 or tokens[0] % state.shape[0]:
        raise Mismatch("cu_seqlens, or an initial_state whose samples share the tokens evenly", "neither", state)
    return state.shape[0]
