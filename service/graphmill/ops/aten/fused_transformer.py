"""What `nn.MultiheadAttention` and `nn.TransformerEncoderLayer` become in a strict export under `no_grad`."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.aten.allowing import kernel_of
from graphmill.ops.checks import expect

_PADDING_MASK = 1  # a row for each sample. The other types broadcast as they are.


@kernel_of("_native_multi_head_attention")
def multi_head_attention(
    _: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_head: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None,
    mask_type: int | None,
    need_weights: bool = False,
    average_attn_weights: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """A mask hides the keys at which it is not zero."""
    expect(query.ndim == 3 and query.shape[2] == embed_dim, f"batch, step and {embed_dim} features", query.shape, query)
    queries, keys, values = (
        F.linear(*each).unflatten(2, (num_head, -1)).transpose(1, 2)
        for each in zip((query, key, value), qkv_weight.chunk(3), qkv_bias.chunk(3), strict=True)
    )
    scores = (queries / math.sqrt(embed_dim // num_head)) @ keys.mT
    if mask is not None:
        mask = mask[:, None, None] if mask_type == _PADDING_MASK and mask.ndim == 2 else mask
        scores = torch.where(mask != 0, -math.inf, scores)
    weights = scores.softmax(-1)
    y = F.linear((weights @ values).transpose(1, 2).flatten(2), proj_weight, proj_bias)
    return y, (weights.mean(1) if average_attn_weights else weights) if need_weights else None


@kernel_of("_transformer_encoder_layer_fwd")
def encoder_layer(op: Any, src: Tensor, num_heads: int, use_gelu: bool, norm_first: bool, **given: Any) -> Tensor:
    def attend(x: Tensor) -> Tensor:
        names = "embed_dim", "qkv_weight", "qkv_bias", "proj_weight", "proj_bias", "mask", "mask_type"
        return multi_head_attention(op, x, x, x, num_head=num_heads, **{name: given[name] for name in names})[0]

    def feed_forward(x: Tensor) -> Tensor:
        hidden = F.linear(x, given["ffn_weight_1"], given["ffn_bias_1"])
        return F.linear(F.gelu(hidden) if use_gelu else hidden.relu(), given["ffn_weight_2"], given["ffn_bias_2"])

    for at, layer in enumerate((attend, feed_forward), 1):
        norm = [given["embed_dim"]], given[f"norm_weight_{at}"], given[f"norm_bias_{at}"], given["eps"]
        src = src + layer(F.layer_norm(src, *norm)) if norm_first else F.layer_norm(src + layer(src), *norm)
    return src
