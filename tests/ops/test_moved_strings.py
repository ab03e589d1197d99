"""Ops that take strings as long as their attributes ask for no arithmetic."""

import dataclasses

import numpy as np
import pytest

from tests.support.cases import Case, Const, check, onnx_runtime
from tests.support.layers import assert_refused

WORDS = np.arange(1, 13).astype(str).astype(object).reshape(1, 1, 3, 4)
MORE = np.array(["21", "22"], object)


def as_numbers(case):
    inputs = [
        each.astype("f4") if isinstance(each, np.ndarray) and each.dtype.hasobject else each for each in case.inputs
    ]
    [numbers] = onnx_runtime(dataclasses.replace(case, inputs=inputs))
    return [np.where(numbers == 0, "", numbers.astype(int).astype(str))]


def row(op, inputs, **attrs):
    return Case(f"onnx.{op}", inputs, attrs, oracle=as_numbers)


CASES = [
    row("ScatterElements", [WORDS[0, 0, 0], np.array([3, 0]), MORE]),
    row("ScatterND", [WORDS[0, 0], np.array([[2, 1], [0, -1]]), MORE], reduction="none"),
    row("Resize", [WORDS, None, Const(np.float32([1, 1, 2, 1.5]))]),
    row("GridSample", [WORDS, (1, 4, 5, 2)], mode="nearest"),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_agrees_with_oracle(case):
    check(case)


@pytest.mark.parametrize(
    ("position", "attrs"), [(0, {"reduction": "add"}), (1, {"reduction": "max"}), (2, {"mode": "linear"}), (3, {})]
)
def test_arithmetic_is_refused(position, attrs):
    assert_refused(dataclasses.replace(CASES[position], attrs=attrs), "expected numbers, got strings")
