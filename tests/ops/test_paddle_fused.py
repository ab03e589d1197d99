"""Paddle's fused ops that have kernels only for a GPU or a special processor, against their formulas in NumPy."""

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
CASES = [
    Case(f"{dialect}.{name}", inputs, attrs, oracle=numpy(formula))
    for name, inputs, attrs, formula in ROWS
    for dialect in ("paddle", "pd_op")
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_its_formula(case):
    check(case)
