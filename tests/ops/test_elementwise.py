"""Unary maths, arithmetic, comparisons and logic."""

import math

import ml_dtypes
import numpy as np
import pytest

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, check, interpret, numpy, onnx_reference

SPECIAL = np.array([-np.inf, -2.5, -1, -0.5, -0.0, 0, 1e-9, 0.5, 1, 1.5, 2.5, np.inf, np.nan], "f4")
INTEGERS = np.array([[-7, 7, 0], [11, -11, 6]], "i4")
DIVISORS = np.array([2, -3, 4], "i4")
TRUTHS = [np.array([[True], [False]]), np.array([True, False])]
WORDS = np.array(["a", "é", ""], object)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's oracles meet NaN on purpose

# An ONNX op, its core twin, and what both compute.
UNARY = [
    *((name, name.lower(), getattr(np, name.lower())) for name in ("Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt")),
    *((name, name.lower(), getattr(np, name.lower())) for name in ("Exp", "Expm1", "Log", "Log1p", "Reciprocal")),
    *((name, name.lower(), getattr(np, name.lower())) for name in ("Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh")),
    *((name, name.lower(), getattr(np, name.lower())) for name in ("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh")),
    ("Neg", "neg", np.negative),
    ("Erf", "erf", np.vectorize(math.erf, "f")),
    ("IsNaN", "is_nan", np.isnan),
    ("IsInf", "is_inf", np.isinf),
]
ON_FLOATS = [
    ("Add", "add", np.add),
    ("Sub", "sub", np.subtract),
    ("Mul", "mul", np.multiply),
    ("Div", "div", np.divide),
    ("Pow", "pow", np.power),
    ("Mod", "mod", np.mod),
    ("Max", "maximum", np.maximum),
    ("Min", "minimum", np.minimum),
    ("Equal", "equal", np.equal),
    ("Less", "less", np.less),
    ("LessOrEqual", "less_equal", np.less_equal),
    ("Greater", "greater", np.greater),
    ("GreaterOrEqual", "greater_equal", np.greater_equal),
]
ON_TRUTHS = [(name, f"logical_{name.lower()}", getattr(np, f"logical_{name.lower()}")) for name in ("And", "Or", "Xor")]
ON_BITS = [
    (f"Bitwise{name}", f"bitwise_{name.lower()}", getattr(np, f"bitwise_{name.lower()}"))
    for name in ("And", "Or", "Xor")
]


def twins(rows, inputs):
    return [
        Case(op, inputs, opset=29, oracle=numpy(function))
        for name, core_name, function in rows
        for op in (f"onnx.{name}", core_name)
    ]


def early(rows, x, y):
    """Opset 6, with a vector lined up against the first axis."""
    return [
        Case(
            f"onnx.{name}",
            [x, y],
            {"broadcast": 1, "axis": 0},
            6,
            oracle=numpy(lambda x, y, f=function: f(x, y[:, None])),
        )
        for name, _, function in rows
        if name in ("Add", "Sub", "Mul", "Div", "Pow", "Less", "Greater", "And", "Or", "Xor")
    ]


CASES = [
    *twins(UNARY, [SPECIAL]),
    *twins(ON_FLOATS, [SPECIAL[:, None], SPECIAL]),
    *twins(ON_TRUTHS, TRUTHS),
    *twins(ON_BITS, [INTEGERS, DIVISORS]),
    *twins([("Not", "logical_not", np.logical_not)], TRUTHS[:1]),
    *twins([("BitwiseNot", "bitwise_not", np.invert)], [INTEGERS]),
    *twins([("Where", "where", np.where)], [TRUTHS[0], (2, 3), ()]),
    *early(ON_FLOATS, (3, 3), (3,)),
    *early(ON_TRUTHS, np.eye(2, dtype=bool), TRUTHS[1]),
    Case("onnx.Add", [(2, 3), (3,)], {"broadcast": 1}, opset=6, oracle=numpy(np.add)),
    Case("onnx.Equal", [INTEGERS, abs(INTEGERS)], opset=6, oracle=numpy(np.equal)),
    Case("onnx.Add", [(), ()]),
    Case("onnx.Mul", [(0, 3), (1, 3)]),
    Case("onnx.Erf", [INTEGERS * 2], opset=9, oracle=numpy(np.sign)),
    Case("onnx.Div", [INTEGERS, DIVISORS]),
    Case("onnx.Div", [np.array([2**64 - 1, 2**63, 5], "u8"), np.array([3, 2**64 - 1, 2], "u8")]),
    Case("onnx.Mod", [INTEGERS, DIVISORS]),
    Case("onnx.Mod", [INTEGERS, DIVISORS], {"fmod": 1}),
    Case("onnx.Mod", [SPECIAL[:, None], SPECIAL], {"fmod": 1}),
    Case("onnx.Pow", [(2, 3), Const(np.float32(2))]),
    Case("onnx.Pow", [(2, 3), Const(3)]),
    Case("onnx.Pow", [np.array([0.5, 3], "f2"), np.float32(1.5)]),
    Case("onnx.Pow", [np.array([2, 9], "i4"), np.array([3, 0.5], "f4")]),
    Case("onnx.Pow", [np.array([2, -1, 1, 10]), np.array([-1, -3, -2, 18])]),
    Case("onnx.Pow", [np.array([3, -7]), np.array([39, 21], "u4")], oracle=numpy(np.power)),
    Case("onnx.Sum", [(2, 1), (3,), ()]),
    Case("onnx.Sum", [(2,)]),
    Case("onnx.Mean", [(2, 1), (3,), ()]),
    Case("onnx.Mean", [np.full(2, 6e4, "f2")] * 2, oracle=numpy(lambda x, _: x)),
    Case("onnx.Max", [(2, 1), (3,), ()]),
    Case("onnx.Min", [INTEGERS, DIVISORS, np.int32(1)]),
    Case("onnx.Clip", [SPECIAL]),
    Case("onnx.Clip", [SPECIAL, Const(np.float32(0))]),
    Case("onnx.Clip", [SPECIAL, None, np.float32(1)]),
    Case("onnx.Clip", [(2, 3), np.float32(1), np.float32(-1)]),
    Case("onnx.Clip", [(), Const(np.zeros(1, "f4"))], oracle=numpy(lambda x, low: np.maximum(x, low[0]))),
    Case("onnx.Clip", [INTEGERS, None, np.int32(6)]),
    Case("onnx.Clip", [SPECIAL], {"min": -1.0, "max": 2.0}, opset=10),
    Case("onnx.Clip", [(4,)], {"max": 0.0}, opset=6),
    Case("clip", [SPECIAL], {"low": 0}, oracle=numpy(lambda x: np.maximum(x, 0))),
    Case("clip", [np.array([-3, 3], "f2")], {"low": 0, "high": 1e30}, oracle=numpy(lambda x: np.maximum(x, 0))),
    Case("clip", [INTEGERS, DIVISORS], {"high": 1e12}, oracle=numpy(np.maximum)),
    Case("scale", [(2, 3)], {"scale": 0.5}, oracle=numpy(lambda x: x / 2)),
    Case("scale", [(2, 3), (), (3,)], oracle=numpy(lambda x, scale, bias: x * scale + bias)),
    Case("scale", [np.array([2**60 + 1])], {"scale": 2, "bias": -1}, oracle=numpy(lambda x: 2 * x - 1)),
    Case("scale", [INTEGERS], {"scale": 0.5}, oracle=numpy(lambda x: (x / 2).astype("i4"))),
    Case("onnx.Equal", [WORDS[:, None], WORDS]),
    Case("onnx.Equal", [WORDS[:1].reshape(()), WORDS[:1].reshape(())]),
    Case("onnx.Equal", TRUTHS),
    Case("onnx.Where", [TRUTHS[0], WORDS, WORDS[::-1]], oracle=numpy(np.where)),
    Case("onnx.IsInf", [SPECIAL], {"detect_negative": 0}),
    Case("onnx.IsInf", [SPECIAL], {"detect_positive": 0}),
    Case("onnx.IsInf", [SPECIAL], {"detect_negative": 0, "detect_positive": 0}),
    Case("onnx.BitShift", [np.array([1, 129], "u1"), np.array([[1], [7]], "u1")], {"direction": "LEFT"}),
    Case("onnx.BitShift", [np.array([2**64 - 1, 9], "u8"), np.array([[0], [1], [63]], "u8")], {"direction": "RIGHT"}),
    Case("shift_left", [INTEGERS, DIVISORS], oracle=numpy(np.left_shift)),
    Case("shift_right", [INTEGERS, DIVISORS], oracle=numpy(np.right_shift)),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize(("name", "_", "function"), UNARY + ON_FLOATS)
def test_other_float_widths(name, _, function, dtype):
    x = SPECIAL.astype(dtype)
    inputs = [x] if (name, _, function) in UNARY else [x[:, None], x]

    def in_float64(*arrays):
        exact = np.vectorize(math.erf) if name == "Erf" else function
        result = exact(*(array.astype("f8") for array in arrays))
        return result if result.dtype == bool else result.astype(dtype)

    check(Case(f"onnx.{name}", inputs, opset=29, oracle=numpy(in_float64)))


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz"])
@pytest.mark.parametrize("name", ["IsNaN", "IsInf"])
def test_finds_special_8_bit_floats(name, dtype):
    check(Case(f"onnx.{name}", [np.arange(256, dtype="u1").view(getattr(ml_dtypes, dtype))], oracle=onnx_reference))


def test_mod_is_exact_where_the_quotient_overflows_and_signs_its_zeros():
    case = Case("onnx.Mod", [np.array([1e30, -0.0, 4] * 16, "f4"), np.array([1e-30, 2, -2] * 16, "f4")], opset=28)
    assert interpret(case.model(), case.feed())[0].tobytes() == np.mod(*case.arrays()).tobytes()


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("add", [(3,), DIVISORS]), "'in1': expected dtype float32 like the other operand, got int32"),
        (Case("onnx.Add", [(3,), (2,)]), r"'in0' float32\[3\], 'in1' float32\[2\]"),
        (Case("onnx.Add", [(3, 3), (3,)], {"broadcast": 1, "axis": 2}, 6), "expected an axis from 0 to 1, got 2"),
        (Case("onnx.Div", [DIVISORS, INTEGERS]), "'in1': expected a divisor other than zero"),
        (Case("onnx.Mod", [np.ones(2, "u8"), np.zeros(2, "u8")]), "expected a divisor other than zero"),
        (Case("equal", [WORDS, (3,)]), "expected strings on both sides or on neither, got string and float32"),
        (Case("onnx.Clip", [(2,), (2,)]), r"'in1': expected one value as a bound, got \[2\]"),
        (Case("shift_left", [(2,), (2,)]), "expected integers, got float32"),
    ],
)
def test_refuses_bad_inputs(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())


def test_refuses_an_unknown_direction_at_upload():
    case = Case("onnx.BitShift", [DIVISORS, DIVISORS], {"direction": "UP"}, opset=28)
    with pytest.raises(InvalidModel, match=r"attribute 'direction'.*'UP'"):
        interpret(case.model(), case.feed())
