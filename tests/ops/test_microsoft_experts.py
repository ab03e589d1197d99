import dataclasses

import numpy as np
import pytest

from tests.support.cases import Const, check, numpy
from tests.support.layers import assert_refused
from tests.support.microsoft import codes, declared, row, scales, sigmoid, softmax, weight

SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "activation_alpha": 1.702, "activation_beta": 1.0}


def experts(tokens, *third, inner=24, logits=None, **attrs):
    """Four experts over 16 features."""
    rows = inner * (2 if attrs.get("swiglu_fusion") else 1)
    layers = [weight(4, rows, 16), weight(4, rows), weight(4, 16, inner), weight(4, 16), *third]
    return row("MoE", [(1, tokens, 16), (tokens, 4) if logits is None else logits, *layers], k=2, **attrs)


def quantized(tokens, bits=4, block=None, zeros=False, shares=None, **attrs):
    """Four experts over 32 features."""
    inputs, zero_points = [(tokens, 32), (tokens, 4)], []
    for rows, features in ((128, 32), (32, 64)):
        shape = (4, rows, features // block) if block else (4, rows)
        inputs += [
            Const(codes("u1", 4, rows, features * bits // 8)),
            Const(scales(*shape, around=0.3 / 2**bits)),
            weight(4, rows),
        ]
        zero_points.append(Const(codes("u1", *shape[:-1], -(-shape[-1] * bits // 8))) if zeros else None)
    inputs += [None, None, None, *zero_points, None, shares]
    return row("QMoE", inputs, k=2, expert_weight_bits=bits, block_size=block, **SWIGLU, **attrs)


def edited(case, **attrs):
    return dataclasses.replace(case, attrs=case.attrs | attrs)


def top_two(logits):
    chosen = np.argsort(-logits)[:, :2]
    return np.take_along_axis(softmax(logits), chosen, 1), chosen


def sparse_mixer(logits):
    """Each choice competes only with the logits within 2% of its own, and the first not with the second."""
    chosen, shares, rest = top_two(logits)[1], [], logits.copy()
    for column in chosen.T:
        best = rest.max(1, keepdims=True)
        close = (best - rest) / np.maximum(abs(logits), best) <= 0.02
        shares.append(softmax(np.where(close, rest, -np.inf)).max(1))
        rest[np.arange(len(rest)), column] = -np.inf
    return np.stack(shares, 1), chosen


def token_by_token(activation, route=top_two):
    """An oracle for what ONNX Runtime runs only on a GPU."""

    def answer(x, logits, first, first_bias, second, second_bias, third=None):
        y = np.zeros_like(x)
        for token, choices in enumerate(zip(*route(logits), strict=True)):
            for share, at in zip(*choices, strict=True):
                inner = activation(first[at] @ x[0, token] + first_bias[at])
                inner = inner if third is None else inner * (third[at] @ x[0, token])
                y[0, token] += share * (second[at] @ inner + second_bias[at])
        return y

    return numpy(answer)


def silu(x):
    return x * sigmoid(x)


def geglu(x):
    gate, up = x[::2], x[1::2]
    return gate * sigmoid(1.5957691216 * (gate + 0.044715 * gate**3)) * up


CASES = declared(
    experts(1, activation_type="silu"),
    experts(5, activation_type="relu"),
    experts(5, activation_type="gelu", normalize_routing_weights=1),
    experts(2, activation_type="identity", logits=np.float32([[1, 1, 1, 0], [0, 2, 0, 0]])),
    experts(5, swiglu_limit=0.7, **SWIGLU),
    experts(5, weight(4, 24, 16, seed=1), activation_type="silu", oracle=token_by_token(silu)),
    experts(5, activation_type="relu2", oracle=token_by_token(lambda x: np.maximum(x, 0) ** 2)),
    experts(5, activation_type="geglu", swiglu_fusion=1, oracle=token_by_token(geglu)),
    experts(
        5,
        activation_type="swiglu",
        swiglu_fusion=2,
        swiglu_limit=0.5,
        swiglu_limit_after_activation=1,
        oracle=token_by_token(lambda x: np.minimum(silu(x[:24]), 0.5) * x[24:].clip(-0.5, 0.5)),
    ),
    experts(
        2,
        logits=np.float32([[1, 0.99, 0.985, -3], [-2, 4, -2.01, -5]]),
        activation_type="silu",
        use_sparse_mixer=1,
        oracle=token_by_token(silu, sparse_mixer),
    ),
    quantized(1, block=16, normalize_routing_weights=1),
    quantized(5),
    quantized(5, bits=8, zeros=True, swiglu_limit=0.7),
    quantized(5, zeros=True),
    quantized(5, block=16, zeros=True),
    quantized(5, bits=2),
    quantized(5, shares=scales(5, 4, around=0.5)),
    quantized(5, shares=scales(5, 4, around=0.5), normalize_routing_weights=1),
)

REFUSALS = [
    (quantized(1, quant_type="fp4"), "'quant_type': Invalid enum value 'fp4'"),
    (quantized(1, weights_prepacked=1), "'weights_prepacked': Invalid enum value 1"),
    (quantized(1, fc1_expert_weight_bits=8), "128 rows of 32 weights of 8 bits"),
    (edited(quantized(1, block=16), block_size=24), "2 whole blocks of 24 features, got 32"),
    (experts(2, logits=(2, 5)), "expected 5 matrices"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
