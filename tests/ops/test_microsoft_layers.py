import math

import numpy as np
import pytest

from tests.support.cases import Case, Const, check, numpy
from tests.support.layers import assert_refused, twin
from tests.support.microsoft import codes, declared, in_half, reals, row, scales, sigmoid, softmax, weight

X, VECTOR, OTHER = (2, 3, 8), weight(8), weight(8, seed=1)
IDS, SEGMENTS = np.int32([[4, 0, 9], [1, 1, 7]]), np.int32([[0, 1, 1], [0, 0, 1]])
MASK = np.int32([[1, 1, 1], [1, 0, 1]])
TABLES = [weight(10, 8), weight(5, 8), weight(2, 8)]
WINDOW = {"pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}


def gelu(x):
    return np.float32(x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)


def group_norm(x, gamma, beta):
    """Of two groups, with the channels last."""
    groups = x.reshape(len(x), -1, 2, x.shape[-1] // 2)
    centred = groups - groups.mean((1, 3), keepdims=True)
    return (centred / np.sqrt(centred.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape) * gamma + beta


def silu(x):
    return x * sigmoid(x)


def gemma_rotary(angles, q, q_rot, k, k_rot):
    cos, sin = np.cos(angles)[:, None], np.sin(angles)[:, None]
    return q * cos + q_rot * sin, k * cos + k_rot * sin


def nhwc_conv(case):
    [y] = twin("Conv", case.attrs, lambda x, w, b: (np.moveaxis(x, -1, 1), np.moveaxis(w, -1, 1), b))(case)
    return [np.moveaxis(y, 1, -1)]


def quantized_embedding(dtype, segments):
    tables = [Const(codes(dtype, *shape)) for shape in [(10, 8), (5, 8), (2, 8), (8,), (8,)]]
    factors = [Const(np.float32(each)) for each in (0.01, 0.02, 0.03, 0.004, 0.005)]
    zeros = [Const(codes(dtype, seed=seed)) for seed in range(5)]
    if segments is None:
        tables[2] = factors[2] = zeros[2] = None
    return row("QEmbedLayerNormalization", [IDS, segments, *tables, MASK, *factors, *zeros], 2)


CASES = declared(
    row("Gelu", [X]),
    row("BiasGelu", [X, VECTOR]),
    row("FastGelu", [X]),
    row("FastGelu", [X, VECTOR]),
    row("QuickGelu", [X]),
    row("QuickGelu", [X], alpha=1.0),
    row("ScaledSiLU", [X], alpha=0.25),
    in_half(row("ScaledSiLU", [X, Const(np.float32(-3))], alpha=0.25)),
    row("SwiGLU", [X], oracle=numpy(lambda x: silu(x[..., :4]) * x[..., 4:])),
    row(
        "SwiGLU",
        [X, X],
        activation_alpha=2.0,
        activation_beta=1.0,
        limit=0.5,
        round_activation=1,
        oracle=numpy(lambda gate, up: silu(2 * gate.clip(max=0.5)) / 2 * (up.clip(-0.5, 0.5) + 1)),
    ),
    row("GemmaRotaryEmbedding", [X, *[(2, 4, 3, 8)] * 2, *[(2, 1, 3, 8)] * 2], 2, oracle=numpy(gemma_rotary)),
    *(Case(f"onnx.Memcpy{way}Host", [X], oracle=numpy(lambda x: x)) for way in ("From", "To")),
    row("BiasSplitGelu", [X, VECTOR], oracle=numpy(lambda x, bias: (x + bias)[..., :4] * gelu(x + bias)[..., 4:])),
    row("BiasAdd", [X, VECTOR, X], oracle=numpy(lambda x, bias, skip: x + bias + skip)),
    row("BiasSoftmax", [X, (2, 1, 8)], axis=2, is_inner_broadcast=1, oracle=numpy(lambda x, b: softmax(x + b))),
    row("BiasSoftmax", [X, (3, 8)], axis=-1, is_inner_broadcast=0, oracle=numpy(lambda x, b: softmax(x + b))),
    row("GatedAdd", [X, X, (2, 3, 1)]),
    row("GatedRMSNorm", [X, weight(4), X]),
    row("GatedRMSNorm", [X, VECTOR, X], activation="sigmoid", epsilon=0.1),
    Case("onnx.SimplifiedLayerNormalization", [X, VECTOR], opset=14),
    Case("onnx.SimplifiedLayerNormalization", [X, (3, 8)], {"axis": 1, "epsilon": 0.1, "stash_type": 1}, outputs=2),
    Case("onnx.LayerNormalization", [X, VECTOR, OTHER], opset=11),
    row("SkipLayerNormalization", [X, X, VECTOR, OTHER, VECTOR], 4),
    row("SkipLayerNormalization", [X, (3, 8), VECTOR], epsilon=0.1),
    row("SkipLayerNormalization", [(0, 3, 8), (1, 3, 8), VECTOR]),
    in_half(row("SkipLayerNormalization", [X, X, VECTOR, OTHER])),
    row("SkipSimplifiedLayerNormalization", [X, (1, 3, 8), VECTOR, OTHER], 4),
    row("SkipSimplifiedLayerNormalization", [(3, 8), (3, 8), VECTOR], epsilon=0.1),
    row(
        "GroupNorm",
        [(2, 3, 2, 8), VECTOR, OTHER],
        groups=2,
        activation=1,
        oracle=numpy(lambda *a: silu(group_norm(*a))),
    ),
    row(
        "GroupNorm",
        [(2, 8, 3, 2), VECTOR, OTHER],
        groups=2,
        activation=0,
        channels_last=0,
        oracle=twin("GroupNormalization", {"num_groups": 2}),
    ),
    row(
        "SkipGroupNorm",
        [(2, 3, 2, 8), VECTOR, OTHER, (2, 8), VECTOR],
        2,
        numpy(lambda x, g, b, skip, bias: (group_norm(total := x + skip[:, None, None] + bias, g, b), total)),
        groups=2,
        activation=0,
    ),
    row("EmbedLayerNormalization", [IDS, SEGMENTS, *TABLES, VECTOR, OTHER, MASK], 3),
    row("EmbedLayerNormalization", [IDS, None, *TABLES[:2], None, VECTOR, OTHER, None, np.int32([[4, 0, 2]])], 2),
    quantized_embedding("u1", SEGMENTS),
    quantized_embedding("i1", None),
    row("FusedMatMul", [X, weight(5, 8)], transB=1, alpha=0.25),
    row("FusedMatMul", [(8, 2, 3), (5, 2, 8)], transA=1, transB=1, transBatchA=1, transBatchB=1),
    row("FusedMatMul", [(3, 2, 4, 8), (2, 4, 8, 5)], transBatchA=1),
    row("FusedMatMul", [(8,), (8, 5)], transA=1),
    row("TransposeMatMul", [X, (2, 3, 4)], transA=1),
    row(
        "GemmFastGelu",
        [X, weight(8, 8), VECTOR],
        oracle=twin("Gelu", {"approximate": "tanh"}, lambda x, w, b: [x @ w + b]),
    ),
    *(
        row("FusedGemm", [(3, 8), weight(5, 8), weight(5)], transB=1, alpha=0.5, activation=name, **parameters)
        for name, parameters in {
            **{name: {} for name in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")},
            **{name: {"activation_alpha": 0.3} for name in ("Elu", "LeakyRelu", "ThresholdedRelu")},
            **{
                name: {"activation_alpha": 0.3, "activation_beta": 0.6}
                for name in ("HardSigmoid", "ParametricSoftplus", "ScaledTanh")
            },
            "Selu": {"activation_alpha": 0.3, "activation_gamma": 0.6},
        }.items()
    ),
    *(
        row(
            "FusedConv",
            [(2, 4, 5, 6), weight(8, 2, 3, 2), VECTOR],
            group=2,
            activation=name,
            activation_params=given,
            **WINDOW,
        )
        for name, given in {
            **dict.fromkeys(("Relu", "Tanh", "Sigmoid", "HardSwish")),
            "LeakyRelu": [0.3],
            "Clip": [-0.2, 0.6],
            "HardSigmoid": [0.3, 0.4],
        }.items()
    ),
    row("FusedConv", [(2, 4, 5, 6), weight(8, 4, 1, 1), None, (2, 8, 5, 6)], activation="Relu"),
    row("NhwcConv", [(2, 5, 6, 4), weight(8, 3, 2, 2), VECTOR], oracle=nhwc_conv, group=2, **WINDOW),
    row("NhwcMaxPool", [codes("i1", 2, 7, 6, 3)], kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 2], ceil_mode=1),
    row("CDist", [(3, 8), weight(5, 8)], metric="sqeuclidean"),
    row("CDist", [np.float64(reals(3, 8)), np.float64(reals(5, 8))], metric="euclidean"),
    row("GatherND", [X, np.int32([[1, 2], [0, -1]])]),
    row("GridSample", [(1, 2, 3, 4), (1, 2, 2, 2)], padding_mode="border"),
    row("Trilu", [X, Const(np.int64(1))], upper=0),
)

REFUSALS = [
    (row("BeamSearch", [IDS]), "unsupported ops: com.microsoft.BeamSearch"),
    (
        row("FusedConv", [(1, 4, 5, 6), weight(8, 4, 1, 1)], activation="Mish"),
        "'activation': Invalid enum value 'Mish'",
    ),
    (row("FusedConv", [(1, 4, 5, 6), weight(8, 4, 1, 1)], activation="Clip"), "2 activation_params for Clip"),
    (row("BiasGelu", [X, scales(1)]), r"'in1': expected shape \[8\], got \[1\]"),
    (row("SkipLayerNormalization", [X, (2, 1, 8), VECTOR]), r"'in1': expected a shape that ends in \[3, 8\]"),
    (row("EmbedLayerNormalization", [IDS - 1, SEGMENTS, *TABLES, VECTOR, OTHER]), "an index from 0 to 9, got -1"),
    (
        row("EmbedLayerNormalization", [IDS.reshape(1, 6), None, *TABLES[:2], None, VECTOR, OTHER]),
        "at most 5 positions",
    ),
    (row("EmbedLayerNormalization", [IDS, None, None, TABLES[1], None, VECTOR, OTHER]), "'word_embedding' is required"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)
