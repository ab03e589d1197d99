import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto as T

from graphmill.ops.onnx.dtypes import torch_dtype
from graphmill.ops.values import NUMPY_DTYPES
from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, check, interpret, numpy, onnx_reference

NUMBERS = np.array([0, 0.4, 1, 2.75, 100, 127], "f4")
EXTREMES = np.array(
    [0, -0.0, 1e-9, 0.3, -17, 240, 248, 448, 464, 465, 57344, 61440, -1e9, np.inf, -np.inf, np.nan], "f4"
)
POWERS = np.array([2.0**-126, 0.124, 0.25, 1, 1.1, 1.5, 1.9, 3, 2.0**127, np.nan], "f4")
COMMON = [
    T.FLOAT,
    T.DOUBLE,
    T.FLOAT16,
    T.BOOL,
    T.INT8,
    T.INT16,
    T.INT32,
    T.INT64,
    T.UINT8,
    T.UINT16,
    T.UINT32,
    T.UINT64,
]
FLOAT8 = [T.FLOAT8E4M3FN, T.FLOAT8E4M3FNUZ, T.FLOAT8E5M2, T.FLOAT8E5M2FNUZ]


def strings(*texts):
    return np.array(texts, object)


def typed(array, code):
    return array.astype(onnx.helper.tensor_dtype_to_np_dtype(code))


CASES = [
    *(Case("onnx.Cast", [NUMBERS], {"to": code}) for code in COMMON),
    Case("onnx.Cast", [np.array([-2.9, 2.9], "f4")], {"to": T.INT32}, opset=7),
    Case("onnx.Cast", [np.array([200, -200, 70_000])], {"to": T.INT8}),
    Case("onnx.Cast", [EXTREMES], {"to": T.BOOL}),
    Case("onnx.Cast", [EXTREMES], {"to": T.FLOAT16}),
    Case("onnx.Cast", [(2, 3)], {"to": T.BFLOAT16}, oracle=onnx_reference),
    Case("onnx.Cast", [(0, 3)], {"to": T.INT64}),
    Case("onnx.Cast", [np.array([[0.1, 1 / 3, 5, 1e20], [-1e-7, np.nan, np.inf, -np.inf]], "f4")], {"to": T.STRING}),
    Case("onnx.Cast", [np.array([0.1, 1 / 3, 123456789.125])], {"to": T.STRING}),
    Case("onnx.Cast", [np.array(2**64 - 1, "u8")], {"to": T.STRING}),
    Case("onnx.Cast", [np.array([True, False])], {"to": T.STRING}),
    Case("onnx.Cast", [strings("3.14", "1E8", "-1e-5", "+INF", "-inf", "NaN")], {"to": T.FLOAT}),
    Case("onnx.Cast", [strings("100.5", "-7", str(2**63 - 1))], {"to": T.INT64}),
    Case("onnx.Cast", [strings(str(2**64 - 1))], {"to": T.UINT64}),
    Case("onnx.Cast", [strings("1e3", "1e-999999999")], {"to": T.INT32}, oracle=numpy(lambda _: np.int32([1000, 0]))),
    Case("onnx.Cast", [strings("0", "2")], {"to": T.BOOL}),
    Case("onnx.Cast", [strings("a")], {"to": T.STRING}),
    Case("onnx.CastLike", [(2, 3), np.zeros(0, "f2")]),
    Case("onnx.CastLike", [np.array([1, -2]), strings("")]),
    Case("onnx.BitCast", [(2, 3)], {"to": T.UINT32}, opset=26, oracle=numpy(lambda x: x.view("u4"))),
    Case("cast", [NUMBERS], {"dtype": "int16"}, oracle=numpy(lambda x: x.astype("i2"))),
    Case("bitcast", [(3,)], {"dtype": "int32"}, oracle=numpy(lambda x: x.view("i4"))),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


def test_every_common_type_casts_to_every_other():
    for source, target in itertools.product(COMMON, COMMON):
        check(Case("onnx.Cast", [typed(NUMBERS, source)], {"to": target}))


@pytest.mark.parametrize("code", sorted(set(onnx.helper.get_all_tensor_dtypes()) - {T.STRING}))
def test_codes_name_the_types_that_onnx_means(code):
    assert NUMPY_DTYPES[torch_dtype(code)] == onnx.helper.tensor_dtype_to_np_dtype(code)


def cast_to_floats(values, **attrs):
    case = Case("onnx.Cast", [values], attrs, opset=25)
    return interpret(case.model(), case.feed())[0].astype("f8"), onnx_reference(case)[0].astype("f8")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("saturate", [0, 1])
@pytest.mark.parametrize("code", FLOAT8)
def test_float8(code, saturate):
    np.testing.assert_array_equal(*cast_to_floats(EXTREMES, to=code, saturate=saturate))


@pytest.mark.parametrize("round_mode", ["up", "down", "nearest"])
def test_powers_of_two_round_as_asked(round_mode):
    np.testing.assert_array_equal(*cast_to_floats(POWERS, to=T.FLOAT8E8M0, round_mode=round_mode))


@pytest.mark.parametrize(("saturate", "expected"), [(1, [2.0**-127] * 2 + [2.0**127] * 2), (0, [np.nan] * 4)])
def test_powers_of_two_out_of_range(saturate, expected):
    case = Case("onnx.Cast", [np.array([0, 1e-50, 1e50, np.inf])], {"to": T.FLOAT8E8M0, "saturate": saturate}, 25)
    (got,) = interpret(case.model(), case.feed())
    assert got.dtype == ml_dtypes.float8_e8m0fnu
    np.testing.assert_array_equal(got.astype("f8"), expected)


@pytest.mark.parametrize(
    ("case", "error", "message"),
    [
        (Case("cast", [(2,)], {"dtype": "int3"}), InvalidModel, "attribute 'dtype'"),
        (Case("bitcast", [np.int8([1])], {"dtype": "int4"}), InvalidRequest, "expected elements of 4 bits, got 8"),
        (Case("bitcast", [(2,)], {"dtype": "float64"}), InvalidRequest, "expected elements of 64 bits, got 32"),
        (Case("onnx.Cast", [strings("1", "one")], {"to": T.FLOAT}), InvalidRequest, "expected a number, got 'one'"),
        (Case("onnx.Cast", [strings("1e999999999")], {"to": T.INT64}), InvalidRequest, "a number that fits 64 bits"),
        (Case("onnx.Cast", [strings("NaN")], {"to": T.INT32}), InvalidRequest, "got 'NaN'"),
    ],
)
def test_refusals(case, error, message):
    with pytest.raises(error, match=message):
        interpret(case.model(), case.feed())
