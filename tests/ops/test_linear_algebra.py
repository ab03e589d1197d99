"""MatMul, Gemm, Einsum and Det."""

import numpy as np
import pytest

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy

INTEGERS = np.array([[3, -1], [2**30 + 1, 5]])
HALVES = np.array([[1.5, -2], [0.25, 3]], "f2")

CASES = [
    *(
        Case("onnx.MatMul", [x, y])
        for x, y in [((2, 3), Const((3, 4))), ((3,), (3,)), ((3,), (2, 3, 4)), ((2, 1, 2, 3), (4, 3, 2))]
    ),
    Case("onnx.MatMul", [(2, 0), (0, 3)]),
    Case("onnx.MatMul", [INTEGERS, INTEGERS]),
    Case("onnx.MatMul", [HALVES, HALVES]),
    Case("matmul", [(2, 2, 3), (3,)], oracle=numpy(np.matmul)),
    Case("onnx.Gemm", [(2, 3), Const((4, 3)), Const((4,))], {"transB": 1}),
    Case("onnx.Gemm", [(3, 2), (3, 4), (2, 1)], {"transA": 1, "alpha": 0.5, "beta": -2.0}),
    Case("onnx.Gemm", [(2, 3), (3, 4)], {"alpha": 3.0}),
    Case("onnx.Gemm", [(2, 3), (3, 4), ()]),
    Case("onnx.Gemm", [(2, 3), (3, 4), np.float32("nan")], {"beta": 0.0}),
    Case("onnx.Gemm", [(2, 0), (0, 2), (2,)], {"beta": 2.0}),
    Case("onnx.Gemm", [(2, 3), (3, 4), (4,)], {"broadcast": 1}, 6, oracle=numpy(lambda a, b, c: a @ b + c)),
    Case("onnx.Gemm", [(2, 3, 5), (3, 4), (4,)], {"transA": 1}, 29, oracle=numpy(lambda a, b, c: a.mT @ b + c)),
    Case("onnx.Gemm", [(3,), (3, 4), ()], {"transA": 1}, 29, oracle=numpy(lambda a, b, c: a @ b + c)),
    Case("onnx.Gemm", [INTEGERS] * 3, {"alpha": 2.0}, oracle=numpy(lambda a, b, c: 2 * a @ b + c)),
    Case(
        "onnx.Gemm",
        [INTEGERS % 7] * 3,
        {"alpha": 0.5, "beta": 0.5},
        oracle=numpy(lambda a, b, c: (a @ b + c) // 2),
    ),
    *(
        Case("onnx.Einsum", inputs, {"equation": equation})
        for equation, inputs in [
            ("bij, bjk -> bik", [(2, 3, 4), (2, 4, 2)]),
            ("...ii->...i", [(2, 3, 3)]),
            ("ji", [(2, 3)]),
            ("ij,jk,k", [(2, 3), (3, 4), (4,)]),
            ("...j,...j", [(2, 1, 3), (1, 4, 3)]),
            ("ij,kj->", [INTEGERS, INTEGERS]),
        ]
    ),
    Case("einsum", [(2, 3), (3, 4)], {"equation": "aj,jB"}, oracle=numpy(lambda x, y: (x @ y).T)),
    Case("onnx.Det", [(3, 3)]),
    Case("onnx.Det", [(2, 0, 3, 3)]),
    Case("onnx.Det", [HALVES]),
    Case("det", [(2, 4, 4)], oracle=numpy(np.linalg.det)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        (Case("onnx.MatMul", [(2, 3), (2, 3)]), InvalidRequest, r"'in0' float32\[2, 3\], 'in1' float32\[2, 3\]"),
        (Case("onnx.Gemm", [(2, 3), (3, 4), (3,)]), InvalidRequest, r"'in2' float32\[3\]"),
        (Case("onnx.Det", [(2, 3)]), InvalidRequest, r"expected square matrices, got \[2, 3\]"),
        (Case("einsum", [(2,)], {"equation": "i+1"}), InvalidModel, "attribute 'equation'"),
    ],
)
def test_refusals(case, error, message):
    with pytest.raises(error, match=message):
        interpret(case.model(), case.feed())
