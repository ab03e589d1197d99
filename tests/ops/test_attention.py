import numpy as np
import pytest

from tests.support import layers
from tests.support.cases import Case, Const, check, numpy, onnx_reference
from tests.support.layers import assert_refused, in_float32, values

QKV, SHARED = [(2, 4, 3, 8), (2, 4, 5, 8), (2, 4, 5, 6)], [(2, 4, 3, 8), (2, 2, 5, 8), (2, 2, 5, 6)]
PACKED, HEADS = [(2, 3, 32), (2, 5, 16), (2, 5, 12)], {"q_num_heads": 4, "kv_num_heads": 2}
PAST = [(2, 2, 2, 8), (2, 2, 2, 6)]
SECOND_QUERY_BLIND = np.array([[1, 0, 1, 1, 0], [0] * 5, [1] * 5], bool)
POSITIONS = np.int64([[0, 6, 2], [5, 1, 1]])


def reference(op, inputs, attrs, opset, outputs=1):
    return Case(f"onnx.{op}", inputs, attrs, opset, outputs, onnx_reference)


def attended(query, key, value):
    weights = np.tril(np.exp(query @ key.mT / np.float32(8**0.5)))
    return weights / weights.sum(-1, keepdims=True) @ value


def rotated(x, cos, sin):
    return (x.view("c8") * (cos + 1j * sin)).view("f4")


CASES = [
    Case("onnx.Attention", QKV),
    Case("onnx.Attention", SHARED, {"is_causal": 1, "scale": 0.2}),
    Case("onnx.Attention", [*PACKED, (2, 1, 3, 5)], HEADS),
    Case("onnx.Attention", [*SHARED, (3, 7), *PAST], {"is_causal": 1}, outputs=3),
    Case("onnx.Attention", [values("f2", *shape) for shape in QKV], oracle=in_float32),
    reference("Attention", [*QKV, SECOND_QUERY_BLIND], {}, 23),
    reference("Attention", [*QKV, SECOND_QUERY_BLIND], {"softcap": 2.0, "is_causal": 1}, 23),
    reference("Attention", [*QKV, (4,), None, None, np.int64([4, 2])], {}, 24),
    reference("Attention", [*SHARED, None, None, None, np.int64([4, 2])], {"is_causal": 1}, 24),
    reference("Attention", QKV, {"left_window_size": 1, "right_window_size": 2, "softmax_precision": 11}, 25),
    reference("Attention", QKV, {"left_window_size": 1, "is_causal": 1}, 25),
    *(
        reference(
            "Attention", [*SHARED, SECOND_QUERY_BLIND], {"qk_matmul_output_mode": stage, "softcap": float(stage)}, 24, 4
        )
        for stage in range(4)
    ),
    Case("onnx.RotaryEmbedding", [(2, 4, 3, 8), Const((7, 4)), Const((7, 4)), POSITIONS]),
    Case(
        "onnx.RotaryEmbedding",
        [(2, 3, 16), (2, 3, 2), (2, 3, 2)],
        {"num_heads": 2, "rotary_embedding_dim": 4, "interleaved": 1},
    ),
    reference("CausalConvWithState", [(2, 3, 5), Const((3, 1, 3))], {}, 27, 2),
    reference(
        "CausalConvWithState",
        [(2, 3, 2), Const((3, 1, 3)), (3,), (2, 3, 4)],
        {"dilation": 2, "activation": "silu"},
        29,
        2,
    ),
    reference("LinearAttention", [(2, 3, 32), (2, 3, 16), (2, 3, 12)], HEADS | {"update_rule": "linear"}, 27, 2),
    reference(
        "LinearAttention",
        [(2, 3, 4), (2, 3, 4), (2, 3, 12), (2, 4, 2, 3), values("f4", 2, 3, 8) - 2, (2, 3, 1)],
        {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4},
        29,
        3,
    ),
    reference("GroupedMatMul", [(2, 4), Const((7, 5, 4)), POSITIONS, Const((7, 5))], {"transB": 1}, 29),
    Case("attention", QKV, {"causal": True}, oracle=numpy(attended)),
    Case("attention", [(1, 2, 3, 4), (1, 2, 0, 4), (1, 2, 0, 4)], oracle=numpy(lambda query, *_: np.zeros_like(query))),
    Case("rotary_embedding", [(2, 3, 8), (3, 4), (3, 4)], {"interleaved": True}, oracle=numpy(rotated)),
]

REFUSALS = [
    (Case("attention", PACKED), "'in0': expected batch, head, position and feature axes"),
    (Case("onnx.Attention", [QKV[0], (2, 3, 5, 8), (2, 3, 5, 8)]), "'in1': expected key heads that divide"),
    (Case("onnx.Attention", [*QKV[:2], (2, 4, 4, 6)]), "'in2': expected one value for each key"),
    (Case("onnx.Attention", [*SHARED, None, PAST[0]]), "expected past_key and past_value together"),
    (Case("onnx.Attention", [*QKV, (2, 5)]), r"'in3' float32\[2, 5\]"),
    (Case("onnx.RotaryEmbedding", [(2, 4, 3, 8), (6, 4), (6, 4), POSITIONS]), "an index from 0 to 5, got 6"),
    (Case("onnx.GroupedMatMul", [(2, 4), (7, 4, 5), -POSITIONS], opset=29), "an index from 0 to 6, got -6"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.attention])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)
