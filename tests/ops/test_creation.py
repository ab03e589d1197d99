import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto as T
from onnx.numpy_helper import from_array

from graphmill.program.errors import InvalidRequest
from tests.support.cases import Case, Const, check, interpret, onnx_reference

OFF_ON = Const(np.array([-1, 3], "f4"))


def scalars(dtype, *values):
    return [Const(np.array(value, dtype)) for value in values]


CASES = [
    Case("onnx.ConstantOfShape", scalars("i8", [2, 3])),
    Case("onnx.ConstantOfShape", scalars("i8", []), {"value": from_array(np.array([True]))}),
    Case("onnx.ConstantOfShape", scalars("i8", [0, 2]), {"value": from_array(np.array([7], "i4"))}),
    Case("onnx.ConstantOfShape", scalars("i8", [2]), {"value": from_array(np.array([2**64 - 1], "u8"))}),
    Case("onnx.ConstantOfShape", scalars("i8", [2]), {"value": from_array(np.array([-np.inf], "f2"))}),
    Case("onnx.Range", scalars("i8", 0, 5, 1)),
    Case("onnx.Range", scalars("i4", 10, 3, -3)),
    Case("onnx.Range", scalars("i2", 5, 2, 1)),
    Case("onnx.Range", scalars("i8", 2**60, 2**60 + 5, 2), oracle=onnx_reference),
    Case("onnx.Range", scalars("f4", 0, 0.3, 0.1)),
    Case("onnx.Range", scalars("f8", 1, -1, -0.25)),
    Case("onnx.Range", scalars("f4", 1, 0, 1)),
    Case("onnx.Range", scalars("f2", 2040, 2060, 1), opset=27, oracle=onnx_reference),
    Case("onnx.EyeLike", [(3, 4)]),
    Case("onnx.EyeLike", [(4, 3)], {"k": -1, "dtype": T.INT64}),
    Case("onnx.EyeLike", [np.zeros((2, 2), "i4")], {"k": 5}),
    Case("onnx.OneHot", [np.array([[0, -1], [4, -5]]), *scalars("i8", 4), OFF_ON]),
    Case("onnx.OneHot", [np.array([[1, 2]], "f4"), *scalars("f4", [3.5]), OFF_ON], {"axis": 1}),
    Case("onnx.OneHot", [np.array([2, 0]), *scalars("i8", 3), np.array(["no", "yes"], object)], {"axis": 0}),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(
    st.integers(-20, 20),
    st.integers(-20, 20),
    st.integers(-4, 4).filter(bool),
    st.sampled_from([("i8", 1), ("i4", 1), ("f4", 0.1), ("f8", 0.1)]),
)
def test_any_range(start, limit, delta, kind):
    dtype, unit = kind
    check(Case("onnx.Range", scalars(dtype, start * unit, limit * unit, delta * unit)))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (Case("onnx.ConstantOfShape", [np.array([2, -1])]), "sizes of 0 or more"),
        (Case("onnx.Range", [*scalars("i8", 0, 5), np.array(0)]), "a step other than 0"),
        (Case("onnx.Range", scalars("f4", 0, np.inf, 1)), "finite bounds"),
        (Case("onnx.OneHot", [np.array([0]), *scalars("i8", 0), OFF_ON]), "a depth of 1 or more"),
        (Case("onnx.OneHot", [np.array([0]), *scalars("i8", 2), (3,)]), "an off value and an on value"),
    ],
    ids=str,
)
def test_bad_requests(case, message):
    with pytest.raises(InvalidRequest, match=message):
        interpret(case.model(), case.feed())
