import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto as T

from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import Case, Const, check, interpret, onnx_reference

CODES = (np.arange(22, dtype="u1") * 5 % 3).reshape(2, 11)


def row(op, inputs, **attrs):
    return Case(op, inputs, attrs, opset=29, oracle=onnx_reference)


CASES = [
    row("onnx.Pack", [CODES], bits=3),
    row("onnx.Pack", [CODES], bits=5, axis=0, output_type=T.UINT32),
    row("onnx.Pack", [CODES], radix=3, group_size=5),
    row("onnx.Pack", [CODES[:, :0]], bits=2),
    row("onnx.Unpack", [np.array([[136, 198, 250], [255, 0, 7]], "u1"), Const(np.array(8))], bits=3),
    row("onnx.Unpack", [np.array([[102, 242]], "u4"), Const(np.array(4))], radix=3, group_size=5, axis=0),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.data(), st.integers(2, 256), st.integers(0, 70), st.sampled_from([T.UINT8, T.UINT32]))
def test_any_layout(data, radix, count, word):
    layout = {"radix": radix, "group_size": data.draw(st.sampled_from([n for n in range(1, 63) if radix**n < 2**63]))}
    codes = np.random.default_rng(count).integers(radix, size=(2, count)).astype("u1")
    check(packing := row("onnx.Pack", [codes], output_type=word, **layout))
    check(row("onnx.Unpack", [onnx_reference(packing)[0], Const(np.array(count))], **layout))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (row("onnx.Pack", [CODES], bits=2, radix=3), "either .?bits"),
        (row("onnx.Pack", [CODES], radix=256, group_size=8), "fit"),
        (row("onnx.Unpack", [CODES, Const(np.array(99))], bits=8), "as many words as 'count' codes fill"),
    ],
    ids=str,
)
def test_refusals(case, message):
    with pytest.raises((InvalidModel, InvalidRequest), match=message):
        interpret(case.model(), case.feed())
