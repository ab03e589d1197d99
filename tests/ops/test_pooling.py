import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support import layers
from tests.support.cases import Case, Const, check, numpy, onnx_reference
from tests.support.layers import assert_refused, in_float32, twin, values

IMAGE, WINDOW = (2, 3, 7, 8), {"kernel_shape": [3, 2], "strides": [2, 3]}
CORE_WINDOW = {"kernel": [3, 2], "strides": [2, 3]}
UNEVEN = {"pads": [2, 0, 0, 1], "ceil_mode": 1}
POOLED, POSITIONS = (1, 1, 2, 2), np.int64([[[[5, 7], [13, 5]]]])
HALVING = {"kernel_shape": [2, 2], "strides": [2, 2]}

CASES = [
    Case("onnx.MaxPool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}, opset=7),
    Case("onnx.MaxPool", [IMAGE], WINDOW | UNEVEN | {"dilations": [2, 1]}, outputs=2),
    Case("onnx.MaxPool", [(2, 1, 4, 5, 3)], {"kernel_shape": [2, 2, 2], "storage_order": 1}, outputs=2),
    Case("onnx.MaxPool", [(2, 3, 9)], {"kernel_shape": [3], "strides": [2], "auto_pad": "SAME_LOWER"}),
    Case("onnx.MaxPool", [-values("i1", *IMAGE)], WINDOW | UNEVEN),
    Case(
        "onnx.MaxPool",
        [np.full((1, 1, 4), -np.inf, "f4")],
        {"kernel_shape": [2], "pads": [1, 0], "dilations": [2]},
        outputs=2,
        oracle=numpy(lambda x: (x[..., :3], np.int64([[[1, 0, 1]]]))),
    ),
    Case("onnx.AveragePool", [IMAGE], WINDOW | {"pads": [1] * 4, "ceil_mode": 1, "count_include_pad": 1}),
    Case("onnx.AveragePool", [IMAGE], WINDOW | UNEVEN),
    Case("onnx.AveragePool", [IMAGE], WINDOW | UNEVEN | {"count_include_pad": 1}),
    Case("onnx.AveragePool", [(2, 3, 9)], {"kernel_shape": [3]}, opset=7),
    Case("onnx.AveragePool", [(1, 2, 5, 4, 5)], {"kernel_shape": [2, 2, 2], "auto_pad": "SAME_UPPER"}),
    Case(
        "onnx.AveragePool",
        [(1, 2, 10)],
        {"kernel_shape": [3], "strides": [2], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1},
        oracle=onnx_reference,
    ),
    Case("onnx.LpPool", [IMAGE], WINDOW | UNEVEN | {"p": 3}),
    *(
        Case(f"onnx.{op}", [values(dtype, *IMAGE)], WINDOW | more, oracle=in_float32)
        for op, more in [("MaxPool", UNEVEN), ("AveragePool", {}), ("AveragePool", UNEVEN)]
        for dtype in ("f2", bfloat16)
    ),
    Case("onnx.GlobalAveragePool", [IMAGE]),
    Case("onnx.GlobalMaxPool", [(2, 3, 5)]),
    Case("onnx.GlobalLpPool", [IMAGE], {"p": 3}, opset=21),
    Case("onnx.MaxUnpool", [POOLED, POSITIONS], HALVING, opset=11),
    Case("onnx.MaxUnpool", [POOLED, POSITIONS, Const([1, 1, 5, 5])], HALVING, opset=11),
    Case("max_pool", [(1, 1, 7, 8)], CORE_WINDOW, outputs=2, oracle=twin("MaxPool", WINDOW)),
    Case("max_pool", [(0, 1, 7, 8)], CORE_WINDOW, oracle=numpy(lambda x: np.zeros((0, 1, 3, 3), "f4"))),
    Case("average_pool", [IMAGE], CORE_WINDOW, oracle=twin("AveragePool", WINDOW)),
    Case("lp_pool", [IMAGE], CORE_WINDOW, oracle=twin("LpPool", WINDOW)),
    Case(
        "max_unpool",
        [(2,), np.int64([3, 0])],
        {"shape": [4]},
        oracle=numpy(lambda x, _: np.float32([x[1], 0, 0, x[0]])),
    ),
]

REFUSALS = [
    (Case("max_pool", [IMAGE]), "'kernel' is required"),
    (Case("max_pool", [(2, 3, 7)], CORE_WINDOW), "expected batch, channel and 2 more axes"),
    (Case("onnx.GlobalAveragePool", [(2, 3)]), "'in0': expected batch, channel and at least one more axis"),
    (Case("onnx.MaxUnpool", [POOLED, POSITIONS + 3], HALVING), "expected an index from 0 to 15, got 16"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(("case", "message"), REFUSALS, ids=str)
def test_refuses(case, message):
    assert_refused(case, message)


@pytest.mark.parametrize("make", [layers.pool])
def test_random_nodes_agree_with_onnx_runtime(make):
    for case in layers.seeded(make, 60):
        check(case)
