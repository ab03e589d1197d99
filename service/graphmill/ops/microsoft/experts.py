"""Mixtures of experts: each token goes through the few small networks that a router picks for it."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.core.activations import gelu, swish
from graphmill.ops.core.blocked_weights import blocked_linear, unpack_codes
from graphmill.ops.core.operands import expect_shape
from graphmill.ops.core.windows import Count, Margin
from graphmill.ops.microsoft.blocked_weights import Bits
from graphmill.ops.registry import microsoft

type ActivationType = Literal["relu", "relu2", "gelu", "silu", "identity", "swiglu", "geglu"]
# Which expert: a number, or a tensor of one, which a trace can follow.
type _Expert = int | Tensor
type _Projection = Callable[[Tensor, _Expert], Tensor]

_SPARSE_MIXER_JITTER = 0.01
_PLAIN: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "relu2": lambda x: x.relu().square(),
    "gelu": lambda x: gelu(x, approximate="tanh"),
    "silu": F.silu,
    "identity": lambda x: x,
}


class _Activation(NamedTuple):
    kind: ActivationType
    alpha: float
    beta: float
    fusion: int
    limit: float
    limits_result: bool

    def __call__(self, gate: Tensor, up: Tensor | None) -> Tensor:
        if self.kind in _PLAIN:
            return _PLAIN[self.kind](gate) if up is None else _PLAIN[self.kind](gate) * up
        if up is None:
            gate, up = gate.chunk(2, -1) if self.fusion == 2 else (gate[:, ::2], gate[:, 1::2])
        if self.kind == "geglu":
            return _PLAIN["gelu"](gate) * up
        if self.limits_result:
            opening = swish(gate, alpha=self.alpha).clamp(max=self.limit)
        else:
            opening = swish(gate.clamp(max=self.limit), alpha=self.alpha)
        return opening * (up.clamp(-self.limit, self.limit) + self.beta)


@microsoft.op("MoE")
def mixture_of_experts(
    input: Tensor,
    router_probs: Tensor,
    fc1_experts_weights: Tensor,
    fc1_experts_bias: Tensor | None,
    fc2_experts_weights: Tensor,
    fc2_experts_bias: Tensor | None = None,
    fc3_experts_weights: Tensor | None = None,
    fc3_experts_bias: Tensor | None = None,
    *,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: ActivationType = "relu",
    k: Count = 1,
    normalize_routing_weights: bool = False,
    swiglu_fusion: Literal[0, 1, 2] = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: bool = False,
    use_sparse_mixer: bool = False,
) -> Tensor:
    """The sum of the `k` likeliest experts' `fc2(activation(fc1(x)) * fc3(x))`, weighted by their probabilities."""
    logits, experts = _ranked(input, router_probs, k, fc1_experts_weights, fc2_experts_weights, fc3_experts_weights)
    shares = logits[:, :k].softmax(1) if normalize_routing_weights else logits.softmax(1)[:, :k]

    def projection(weights: Tensor, bias: Tensor | None) -> _Projection:
        # Older models declare the last two axes the other way round, over the same bytes.
        return _biased(
            lambda x, expert: F.linear(x, _of(weights, expert).reshape(-1, x.shape[1]).float()), bias, weights
        )

    limit = math.inf if swiglu_limit is None else swiglu_limit
    return _mixed(
        input,
        experts[:, :k],
        _sparse_mixer_shares(logits, k) if use_sparse_mixer else shares,
        projection(fc1_experts_weights, fc1_experts_bias),
        projection(fc2_experts_weights, fc2_experts_bias),
        None if fc3_experts_weights is None else projection(fc3_experts_weights, fc3_experts_bias),
        _Activation(
            activation_type, activation_alpha, activation_beta, swiglu_fusion, limit, swiglu_limit_after_activation
        ),
    )


@microsoft.op("QMoE")
def quantized_mixture_of_experts(
    input: Tensor,
    router_probs: Tensor,
    fc1_experts_weights: Tensor,
    fc1_scales: Tensor,
    fc1_experts_bias: Tensor | None,
    fc2_experts_weights: Tensor,
    fc2_scales: Tensor,
    fc2_experts_bias: Tensor | None = None,
    fc3_experts_weights: Tensor | None = None,
    fc3_scales: Tensor | None = None,
    fc3_experts_bias: Tensor | None = None,
    fc1_zero_points: Tensor | None = None,
    fc2_zero_points: Tensor | None = None,
    fc3_zero_points: Tensor | None = None,
    router_weights: Tensor | None = None,
    *,
    accuracy_level: int = 0,
    activation_alpha: float = 1.0,
    activation_beta: float = 0.0,
    activation_type: ActivationType = "relu",
    block_size: Margin = 0,
    expert_weight_bits: Bits = 4,
    fc1_expert_weight_bits: Bits | None = None,
    fc2_expert_weight_bits: Bits | None = None,
    fc3_expert_weight_bits: Bits | None = None,
    k: Count = 1,
    normalize_routing_weights: bool = False,
    quant_type: Literal["int"] = "int",
    swiglu_fusion: Literal[0, 1, 2] = 0,
    swiglu_limit: float | None = None,
    swiglu_limit_after_activation: bool = False,
    use_sparse_mixer: bool = False,
    weights_prepacked: Literal[-1, 0] = -1,
) -> Tensor:
    """MoE with packed integer weights. `router_weights` may give the chosen experts' shares."""
    logits, experts = _ranked(input, router_probs, k, fc1_experts_weights, fc2_experts_weights, fc3_experts_weights)
    if router_weights is not None:
        expect_shape(router_weights, *router_probs.shape)
        shares = router_weights.float().gather(1, experts[:, :k])
        total = shares.sum(1, keepdim=True)
        shares = torch.where(total == 0, 0, shares / total) if normalize_routing_weights else shares
    elif use_sparse_mixer:
        shares = _sparse_mixer_shares(logits, k)
    else:
        shares = logits[:, :k].softmax(1)

    def projection(
        weights: Tensor, scales: Tensor | None, zero_points: Tensor | None, bias: Tensor | None, own_bits: int | None
    ) -> _Projection:
        bits = own_bits or expert_weight_bits
        return _biased(_packed_projection(weights, scales, zero_points, bits, block_size), bias, weights)

    third = fc3_scales, fc3_zero_points, fc3_experts_bias, fc3_expert_weight_bits
    limit = math.inf if swiglu_limit is None else swiglu_limit
    return _mixed(
        input,
        experts[:, :k],
        shares,
        projection(fc1_experts_weights, fc1_scales, fc1_zero_points, fc1_experts_bias, fc1_expert_weight_bits),
        projection(fc2_experts_weights, fc2_scales, fc2_zero_points, fc2_experts_bias, fc2_expert_weight_bits),
        None if fc3_experts_weights is None else projection(fc3_experts_weights, *third),
        _Activation(
            activation_type, activation_alpha, activation_beta, swiglu_fusion, limit, swiglu_limit_after_activation
        ),
    )


def _ranked(x: Tensor, logits: Tensor, k: int, *weights: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each token's logits from the highest down, and their experts. Of equal ones, the last expert wins."""
    expect(x.ndim in (2, 3), "2 or 3 axes", x.shape, x)
    count = logits.shape[-1]
    expect_shape(logits, math.prod(x.shape[:-1]), count)
    expect(k <= count, f"at least {k} experts", count, logits)
    for each in weights:
        expect(each is None or (each.ndim == 3 and each.shape[0] == count), f"{count} matrices", "another shape", each)
    ordered, places = logits.float().flip(1).sort(dim=1, descending=True, stable=True)
    return ordered, count - 1 - places


def _sparse_mixer_shares(logits: Tensor, k: int) -> Tensor:
    """Phi's: each chosen expert's probability among the later ones that come close to it."""
    expect(k == 2, "k = 2 with use_sparse_mixer", k)
    shares = []
    for rank in range(k):
        best, rest = logits[:, rank : rank + 1], logits[:, rank:]
        is_far = best - rest > 2 * _SPARSE_MIXER_JITTER * torch.maximum(rest.abs(), best)
        shares.append(rest.masked_fill(is_far, -math.inf).softmax(1)[:, 0])
    return torch.stack(shares, 1)


def _of(stack: Tensor, expert: _Expert) -> Tensor:
    return stack[expert] if isinstance(expert, int) else stack.index_select(0, expert)[0]


def _biased(project: _Projection, bias: Tensor | None, weights: Tensor) -> _Projection:
    if bias is None:
        return project
    expect(bias.ndim == 2 and bias.shape[0] == weights.shape[0], "a bias for each expert", bias.shape, bias)
    return lambda x, expert: project(x, expert) + _of(bias, expert)


def _packed_projection(
    weights: Tensor, scales: Tensor | None, zero_points: Tensor | None, bits: int, block_size: int
) -> _Projection:
    if scales is None or scales.ndim not in (2, 3) or scales.shape[0] != weights.shape[0] or not scales.numel():
        raise Mismatch("scales for each expert's rows, or for blocks of them", "others", scales)
    rows, blocks = scales.shape[1], math.prod(scales.shape[2:])
    expect_shape(zero_points, *scales.shape[:-1], -(-scales.shape[-1] * bits // 8))

    def project(x: Tensor, expert: _Expert) -> Tensor:
        fits = weights.shape[1] * weights.shape[2] * 8 == rows * x.shape[1] * bits
        expect(fits, f"{rows} rows of {x.shape[1]} weights of {bits} bits", weights.shape, weights)
        if block_size and blocks > 1:
            expect(blocks * block_size == x.shape[1], f"{blocks} whole blocks of {block_size} features", x.shape[1])
        packed, factors, zeros = _of(weights, expert).reshape(rows, blocks, -1), _of(scales, expert), None
        if zero_points is not None:
            zeros = unpack_codes(_of(zero_points, expert), bits, scales.shape[-1]).reshape(rows, blocks).float()
        return blocked_linear(x, packed, factors.reshape(rows, blocks).float(), zeros, bits)

    return project


def _mixed(
    input: Tensor,
    experts: Tensor,
    shares: Tensor,
    first: _Projection,
    second: _Projection,
    third: _Projection | None,
    activation: _Activation,
) -> Tensor:
    x = input.float().flatten(0, -2)

    def through(tokens: Tensor, expert: _Expert) -> Tensor:
        y = second(activation(first(tokens, expert), third(tokens, expert) if third else None), expert)
        expect(y.shape == tokens.shape, f"experts that give {tokens.shape[1]} features", y.shape[1])
        return y

    y = torch.zeros_like(x)
    if x.shape[0] == 1:  # no size depends on the router, so a step of decoding can be traced
        for rank in range(experts.shape[1]):
            y = y + through(x, experts[:, rank]) * shares[:, rank, None]
    else:
        for expert, tokens, ranks in _by_expert(experts):
            y = y.index_add(0, tokens, through(x[tokens], expert) * shares[tokens, ranks, None])
    return y.reshape(input.shape).to(input.dtype)


def _by_expert(experts: Tensor) -> Iterator[tuple[int, Tensor, Tensor]]:
    """Each expert in use, with its tokens and its rank for each."""
    for expert in experts.unique().tolist():
        tokens, ranks = (experts == expert).nonzero().unbind(1)
        yield expert, tokens, ranks
