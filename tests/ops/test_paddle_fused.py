"""Paddle's ops that a CPU build cannot run, which are mostly fused ones, against their formulas in NumPy."""

import numpy as np
import pytest

from tests.support.cases import Case, check, numpy


def normalized(x, scale, bias):
    return ((x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias).astype("f4")


def softmax(x):
    return (np.exp(x) / np.exp(x).sum(-1, keepdims=True)).astype("f4")


def attended(q, k, v, scale, mask=0):
    """Over [batch, steps, heads, features]."""
    return np.einsum("bhqk,bkhf->bqhf", softmax(np.einsum("bqhf,bkhf->bhqk", q, k) * scale + mask), v)


def future(queries, keys):
    return np.triu(np.full((queries, keys), -np.inf), 1 + keys - queries)


def multihead(x, weight, bias, mask):
    packed = (np.einsum("bsi,ito->tbso", x, weight) + bias[:, None, None]).reshape(3, 2, 3, 2, 2)
    return attended(*packed, 0.5, mask).reshape(x.shape)


STEPS = (2, 3, 4)
ROWS = [
    ("rrelu", [STEPS], {"is_test": True, "lower": 0.1, "upper": 0.3}, lambda x: np.where(x < 0, 0.2 * x, x)),
    ("nanmedian", [np.array([1, np.nan, 2, 8, 4], "f4")], {"keepdim": False}, np.nanmedian),
    ("memcpy", [STEPS], {"dst_place_type": 1}, lambda x: x),
    ("full_int_array", [], {"value": (1, 2)}, lambda: np.array([1, 2])),
    ("skip_layernorm", [STEPS, STEPS, (4,), (4,)], {"epsilon": 1e-5, "begin_norm_axis": 2},
     lambda x, y, scale, bias: normalized(x + y, scale, bias)),
    ("fused_fc_elementwise_layernorm", [(3, 2), (2, 4), (3, 4), (4,), (4,), (4,)], {"activation_type": "relu"},
     lambda x, weight, y, added, scale, bias: normalized(np.maximum(x @ weight + added, 0) + y, scale, bias)),
    ("fused_embedding_eltwise_layernorm", [np.array([[[1], [0]], [[2], [2]]]), (3, 4), (4,), (4,)], {},
     lambda ids, table, bias, scale: normalized(table[ids[..., 0]], scale, bias)),
    ("multihead_matmul", [STEPS, (4, 3, 4), (3, 4), (2, 2, 3, 3)], {"alpha": 0.5, "head_number": 2}, multihead),
    ("self_dp_attention", [(2, 5, 3, 2, 4)], {"alpha": 0.3, "head_number": 2},
     lambda x: attended(*np.moveaxis(x, 2, 0), 0.3)),
    ("flash_attn", [(2, 3, 2, 4), (2, 5, 2, 4), (2, 5, 2, 4)], {"causal": True},
     lambda q, k, v: attended(q, k, v, 0.5, future(3, 5))),
    ("fused_softmax_mask", [(2, 2, 3, 3), (2, 1, 3, 3)], {}, lambda x, mask: softmax(x + mask)),
    ("fused_softmax_mask_upper_triangle", [(2, 2, 3, 3)], {}, lambda x: softmax(x + future(3, 3))),
    ("fusion_transpose_flatten_concat", [STEPS], {"trans_axis": (0, 2, 1), "flatten_axis": 1, "concat_axis": 1},
     lambda x: x.transpose(0, 2, 1).reshape(2, 12)),
]  # fmt: skip
# Paddle 3.3's Python API cannot put these in a program for a CPU, and its `dequantize_linear` quantizes.
PIR_ROWS = [
    ("rms_norm", [STEPS, (4,)], {"normalized_shape": (4,)},
     lambda x, scale: x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(1e-5)) * scale),
    ("lrn", [(2, 2, 3, 3)], {"n": 3, "alpha": 0.1}, lambda x: x / (2 + 0.1 * (x * x).sum(1, keepdims=True)) ** 0.75),
    ("fused_elemwise_activation", [STEPS, (4,)], {"functor_list": ("relu", "elementwise_add")},
     lambda x, y: np.maximum(x + y, 0)),
    ("max_with_index", [STEPS], {"dim": 1}, lambda x: x.max(1)),
    ("min_with_index", [STEPS], {"dim": -1, "keepdim": True}, lambda x: x.min(-1, keepdims=True)),
    ("partial_concat", [(3, 4)], {"start_index": -3, "length": 2}, lambda x: x[:, 1:3]),
    ("partial_sum", [(3, 4)], {"start_index": 1}, lambda x: x[:, 1:]),
    ("dequantize_linear", [(3, 4), (3,)], {"qmax": 127}, lambda x, scale: x * scale[:, None] / 127),
    ("increment", [(1,)], {"value": 2.0}, lambda x: x + 2),
    ("assign_out", [STEPS, STEPS], {}, lambda x, _: x),
    ("nansum", [np.array([1, np.nan, 2], "f4")], {}, np.nansum),
    ("fake_channel_wise_quantize_abs_max", [(3, 4)], {"bit_length": 4},
     lambda x: np.round(x * 7 / abs(x).max(1, keepdims=True))),
]  # fmt: skip
CASES = [
    Case(f"{dialect}.{name}", inputs, attrs, oracle=numpy(formula))
    for name, inputs, attrs, formula in ROWS
    for dialect in ("paddle", "pd_op")
] + [Case(f"pd_op.{name}", inputs, attrs, oracle=numpy(formula)) for name, inputs, attrs, formula in PIR_ROWS]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_its_formula(case):
    check(case)
