"""Activations, and the softmax family."""

import math

import numpy as np
import pytest

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, assert_same, check, interpret, numpy, onnx_runtime, read_onnx
from tests.support.tiers import Prepared, onnx_text, ops_of

RANGE = np.array([-200, -25, -3, -1, -0.5, -1e-3, 0, 1e-3, 0.5, 1, 3, 25, 200, np.nan], "f4")
TIES = np.array([[[1, 3], [3, 0]], [[2, 2], [-1, 2]]], "f4")


def sigmoid(x):
    return 0.5 + np.tanh(x / 2) / 2


def gelu(x):
    return x * (1 + np.vectorize(math.erf, "f")(x / math.sqrt(2))) / 2


def as_onnx(name):
    return lambda case: onnx_runtime(Case(f"onnx.{name}", case.arrays(), case.attrs, opset=24))


# An ONNX op, its core twin, and attributes other than the defaults.
TWINS = [
    ("Relu", "relu", {}),
    ("LeakyRelu", "leaky_relu", {"alpha": 2.0}),
    ("ThresholdedRelu", "thresholded_relu", {"alpha": 0.5}),
    ("Elu", "elu", {"alpha": 0.3}),
    ("Selu", "selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Celu", "celu", {"alpha": 2.0}),
    ("Sigmoid", "sigmoid", {}),
    ("HardSigmoid", "hard_sigmoid", {"alpha": 0.5, "beta": 0.6}),
    ("Swish", "swish", {"alpha": 1.7}),
    ("HardSwish", "hard_swish", {}),
    ("Gelu", "gelu", {"approximate": "tanh"}),
    ("Mish", "mish", {}),
    ("Softplus", "softplus", {}),
    ("Softsign", "softsign", {}),
]

CASES = [
    *(Case(f"onnx.{name}", [RANGE], opset=24) for name, _, _ in TWINS),
    *(Case(f"onnx.{name}", [RANGE], attrs, opset=24) for name, _, attrs in TWINS if attrs),
    *(Case(core_name, [(2, 5)], attrs, oracle=as_onnx(name)) for name, core_name, attrs in TWINS),
    Case("onnx.Relu", [np.array([-128, 0, 127], "i1")]),
    Case("onnx.PRelu", [(2, 3, 4), Const((3, 1))]),
    Case("onnx.PRelu", [np.array([-4, 5]), np.array([3])], oracle=numpy(lambda x, slope: np.array([-12, 5]))),
    Case("onnx.PRelu", [(2, 3, 3), (3,)], opset=6, oracle=numpy(lambda x, s: np.where(x < 0, x * s[:, None], x))),
    Case("prelu", [(2, 3), (3,)], oracle=as_onnx("PRelu")),
    Case("onnx.Shrink", [RANGE]),
    Case("onnx.Shrink", [RANGE], {"bias": 1.5, "lambd": 1.0}),
    Case("onnx.Shrink", [np.arange(-5, 6, dtype="i2")], {"bias": 1.5, "lambd": 2.5}),
    Case("onnx.Shrink", [np.arange(6, dtype="u4")], {"bias": 1.0}),
    Case("onnx.SwiGLU", [(2, 3), (2, 3)], {"alpha": 2.0}, 28, oracle=numpy(lambda a, b: a * sigmoid(2 * a) * b)),
    Case("onnx.GeGLU", [(2, 3), (2, 3)], opset=29, oracle=numpy(lambda a, b: gelu(a) * b)),
    *(
        Case(f"onnx.{name}", [x], attrs, opset)
        for name in ("Softmax", "LogSoftmax", "Hardmax")
        for x, attrs, opset in [(TIES, {}, 13), (TIES * 1e4, {"axis": 0}, 13), (TIES, {}, 11), (TIES, {"axis": -1}, 11)]
    ),
    Case("onnx.Softmax", [(0, 3)]),
    Case("onnx.Hardmax", [(2, 0)]),
    Case("softmax", [(2, 3)], {"axis": 0}, oracle=as_onnx("Softmax")),
    Case("log_softmax", [(2, 3)], oracle=as_onnx("LogSoftmax")),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(("name", "_", "attrs"), [*TWINS, ("Softmax", "", {}), ("LogSoftmax", "", {})])
def test_narrow_floats_agree_with_float32(name, _, attrs, dtype):
    x = RANGE[:-1].astype(dtype)
    [expected] = onnx_runtime(Case(f"onnx.{name}", [x.astype("f4")], attrs, opset=24))
    check(Case(f"onnx.{name}", [x], attrs, opset=28, oracle=numpy(lambda _: expected.astype(dtype))))


def test_log_softmax_keeps_small_results_in_float16():
    case = Case("onnx.LogSoftmax", [np.array([0, -10], "f2")])
    assert interpret(case.model(), case.feed())[0][0] == np.float16(-math.log1p(math.exp(-10)))


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        (Case("softmax", [(2, 3)], {"axis": 2}), InvalidRequest, "expected an axis from -2 to 1, got 2"),
        (Case("log_softmax", [np.arange(3)]), InvalidRequest, "expected floating-point numbers, got int64"),
        (Case("onnx.SwiGLU", [(2, 3), (1, 3)], opset=28), InvalidRequest, r"the gate's shape \[2, 3\], got \[1, 3\]"),
        (Case("onnx.Celu", [(2,)], {"alpha": 0.0}), InvalidRequest, "expected an alpha other than zero"),
        (Case("onnx.Gelu", [(2,)], {"approximate": "fast"}), InvalidModel, r"attribute 'approximate'.*'fast'"),
    ],
)
def test_refusals(case, error, message):
    with pytest.raises(error, match=message):
        interpret(case.model(), case.feed())


@pytest.mark.parametrize("before", ["h = Identity(x)", "h = Div(x, x2)", "h = MatMul(x, w)"])
def test_gelu_of_huge_numbers_in_each_tier(before, tmp_path):
    text = f"(float[N, 1] x, float[N, 1] x2) => (float[N, 1] y) {{ {before}  y = Gelu(h) }}"
    model = Prepared(proto := onnx_text(text, w=np.float32([[1]])), tmp_path)
    x = np.float32([[np.inf], [3e38], [17], [np.nan]])
    feed = {"x": x, "x2": np.ones_like(x)}
    assert_same(interpret(read_onnx(proto), feed), [x])
    plan = model.plan(feed)
    # Fused into a product it has no guard, and leaves these to the interpreter.
    [answer] = model.run(plan, feed)
    assert_same(answer or [], [x] * ("where" in ops_of(plan)))
    assert answer or "MatMul" in before
