"""The ops that Paddle's optimizer fuses layers into, and attention."""

import functools
import math
from collections.abc import Callable
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import expect
from graphmill.ops.core import activations, shapes
from graphmill.ops.core.attention import attention, restrict
from graphmill.ops.core.normalization import Epsilon
from graphmill.ops.core.windows import Count
from graphmill.ops.paddle.layers import embedding
from graphmill.ops.paddle.linear_algebra import matmul, mul
from graphmill.ops.paddle.normalization import layer_norm
from graphmill.ops.paddle.operands import aligned
from graphmill.ops.paddle.twins import twins
from graphmill.ops.schema import Tensors
from graphmill.ops.widening import Kernel

type Activation = Literal["", "identity", "relu", "sigmoid", "tanh", "gelu"]
type Step = Literal["elementwise_add", "elementwise_mul", "scale", "relu", "sigmoid", "tanh", "gelu"]

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda x: x,
    "identity": lambda x: x,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": activations.gelu,
}
_WEIGHT_PADDING = 4


@twins("fc gemm_epilogue", "fc", "Input W Bias")
def fc(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    in_num_col_dims: int = 1,
    activation_type: Activation = "",
    padding_weights: bool = False,
) -> Tensor:
    weight = weight[:-_WEIGHT_PADDING, :-_WEIGHT_PADDING] if padding_weights else weight
    y = mul(x, weight, x_num_col_dims=in_num_col_dims)
    return _ACTIVATIONS[activation_type](y if bias is None else y + bias.flatten())


@twins("", "fusion_repeated_fc_relu", "X W Bias")
def repeated_fc(x: Tensor, weights: Tensors, biases: Tensors) -> Tensor:
    for weight, bias in zip(weights, biases, strict=True):
        x = fc(x, weight, bias, activation_type="relu")
    return x


@twins("", "fusion_squared_mat_sub", "X Y")
def squared_product_difference(x: Tensor, y: Tensor, *, scalar: float = 1.0) -> Tensor:
    return (matmul(x, y).square() - matmul(x.square(), y.square())) * scalar


@twins("fusion_transpose_flatten_concat", "fusion_transpose_flatten_concat")
def transpose_flatten_concat(x: Tensors, *, trans_axis: list[int], flatten_axis: int, concat_axis: int) -> Tensor:
    parts = [shapes.flatten(shapes.transpose(each, perm=trans_axis), axis=flatten_axis) for each in x]
    return shapes.concat(*parts, axis=concat_axis)


@twins(
    "fused_elemwise_activation fused_elemwise_add_activation",
    "fused_elemwise_activation fused_elemwise_add_activation",
    "X Y",
    "Out IntermediateOut",
)
def elementwise_activation(
    x: Tensor,
    y: Tensor,
    *,
    functor_list: list[Step],
    axis: int = -1,
    scale: float = 0.0,
    save_intermediate_out: bool = False,
) -> tuple[Tensor, Tensor]:
    """`binary(x, unary(y))` or `unary(binary(x, y))`, outermost first. Also gives the inner result."""
    binaries: dict[str, Kernel] = {"elementwise_add": torch.add, "elementwise_mul": torch.mul}
    unaries: dict[str, Kernel] = _ACTIVATIONS | {
        "scale": lambda x: x * scale,
        "gelu": functools.partial(F.gelu, approximate="tanh"),
    }
    is_pair = len(functor_list) == 2 and (functor_list[0] in binaries) != (functor_list[1] in binaries)
    expect(is_pair, "a function of one tensor and one of two", functor_list)
    outer, inner = functor_list
    if outer in binaries:
        return binaries[outer](*aligned(x, first := unaries[inner](y), axis)), first
    return unaries[outer](first := binaries[inner](*aligned(x, y, axis))), first


@twins("skip_layernorm", "skip_layernorm", "X Y Scale Bias")
def skip_layer_norm(
    x: Tensor, y: Tensor, scale: Tensor, bias: Tensor, *, epsilon: Epsilon, begin_norm_axis: int
) -> Tensor:
    """Over the last axis, as its kernel is whatever `begin_norm_axis` says."""
    return layer_norm(x + y, scale, bias, epsilon=epsilon, begin_norm_axis=-1)


@twins("fused_fc_elementwise_layernorm", "fused_fc_elementwise_layernorm", "X W Y Bias0 Scale Bias1")
def fc_add_layer_norm(
    x: Tensor,
    weight: Tensor,
    y: Tensor,
    fc_bias: Tensor | None = None,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    x_num_col_dims: int = 1,
    activation_type: Activation = "",
    epsilon: Epsilon = 1e-5,
    begin_norm_axis: int = 1,
) -> Tensor:
    product = fc(x, weight, fc_bias, in_num_col_dims=x_num_col_dims, activation_type=activation_type)
    return layer_norm(product + y, scale, bias, epsilon=epsilon, begin_norm_axis=begin_norm_axis)


@twins("fused_embedding_eltwise_layernorm", "fused_embedding_eltwise_layernorm", "Ids Embs Bias Scale")
def embeddings_layer_norm(
    ids: Tensors, tables: Tensors, bias: Tensor, scale: Tensor, *, epsilon: Epsilon = 1e-5
) -> Tensor:
    rows = [embedding(each.reshape(each.shape[:2]), table) for each, table in zip(ids, tables, strict=True)]
    return layer_norm(functools.reduce(torch.add, rows), scale, bias, epsilon=epsilon, begin_norm_axis=-1)


def _self_attention(packed: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """From [batch, steps, 3, heads, features] to [batch, steps, heads, features]."""
    query, key, value = packed.permute(2, 0, 3, 1, 4).unbind()
    return attention(query, key, value, mask, scale=scale).transpose(1, 2)


@twins(
    "multihead_matmul",
    "multihead_matmul",
    "Input W Bias BiasQK",
    renamed="transpose_q=transpose_Q transpose_k=transpose_K transpose_v=transpose_V",
)
def multihead_matmul(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    mask: Tensor | None = None,
    *,
    transpose_q: Literal[False] = False,
    transpose_k: Literal[True] = True,
    transpose_v: Literal[False] = False,
    alpha: float = 1.0,
    head_number: Count = 1,
) -> Tensor:
    """Self-attention with a weight of [features, 3, features]."""
    packed = torch.unflatten(fc(x, weight.flatten(1), bias, in_num_col_dims=2), 2, (3, head_number, -1))
    return _self_attention(packed, mask, alpha).flatten(2)


@twins("self_dp_attention", "self_dp_attention")
def packed_attention(x: Tensor, *, alpha: float = 1.0, head_number: Count = 1) -> Tensor:
    return _self_attention(x, None, alpha)


@twins("flash_attn", "flash_attn", "q k v fixed_seed_offset attn_mask", "out")
def flash_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    _seed: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    is_test: bool = False,
    rng_name: str = "",
) -> Tensor:
    """Over [batch, steps, heads, features]. With `causal`, the last query sees every key."""
    expect(is_test or not dropout, "no 'dropout' outside 'is_test'", dropout)
    if causal:
        queries, keys = (torch.arange(each.shape[1], device=q.device) - each.shape[1] for each in (q, k))
        mask = restrict(mask, keys <= queries[:, None])
    return attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), mask).transpose(1, 2)


@twins("fused_softmax_mask", "fused_softmax_mask", "X Mask")
def masked_softmax(x: Tensor, mask: Tensor) -> Tensor:
    return (x + mask).softmax(-1)


@twins("fused_softmax_mask_upper_triangle", "fused_softmax_mask_upper_triangle")
def causal_softmax(x: Tensor) -> Tensor:
    return x.masked_fill(x.new_ones(x.shape[-2:], dtype=torch.bool).triu(1), -math.inf).softmax(-1)
