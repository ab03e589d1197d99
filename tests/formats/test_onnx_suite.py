"""ONNX's own node tests. Each either agrees or is refused when it is read or bound; none may be wrong."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

from graphmill.engine.inference import infer_signature
from graphmill.engine.interpreter import Interpreter
from graphmill.ops.values import from_numpy, to_numpy
from graphmill.program.errors import GraphmillError, InvalidModel
from tests.support.cases import as_bytes, assert_same, bind_model, read_onnx

pytestmark = pytest.mark.slow

# These ask for less than the rounding of torch's kernels, such as log(1 + 3e-8) in float32 to three digits, or for
# the last bit of a 16-bit float. They are held to the tolerance that our own op tests use for the dtype.
ROUNDING = re.compile(r"test_(sce_small_loss|logsoftmax_small_log|geglu|dft_inverse|attention_.*_(fp16|bf16))")


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def as_value(given):
    if given is None or isinstance(given, list):
        return given and list(map(as_value, given))
    return from_numpy(as_bytes(as_array(given)).copy())


def compare(got, expected, case, *, values):
    if expected is None:
        assert got is None
    elif isinstance(expected, list):
        assert len(got) == len(expected)
        for ours, theirs in zip(got, expected, strict=True):
            compare(ours, theirs, case, values=values)
    else:
        ours, theirs = to_numpy(got), as_bytes(as_array(expected))
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ROUNDING.match(case.name):
            assert_same([ours], [theirs])
        elif values and "float" in ours.dtype.name:
            np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), case.rtol, case.atol)
        elif values:
            np.testing.assert_array_equal(ours, theirs)


def outcome(case):
    try:
        model = read_onnx(case.model)
        bound = bind_model(model)
        declared = {var.name: var for var in model.program.blocks[0].vars}
        # The interpreter takes sequences and 8-bit floats, which no signature does, so those cases run as well.
        if any(re.search(r"int[24]$|float[46]_", declared[name].dtype) for name in model.program.inputs):
            infer_signature(bound)
    except InvalidModel as error:
        return "refused", str(error)
    try:
        for inputs, expected in case.data_sets:
            fed = dict(zip((each.name for each in case.model.graph.input), inputs, strict=False))
            outputs = Interpreter(bound).run([as_value(fed[name]) for name in model.program.inputs])
            compare(outputs, list(expected), case, values=not any(step.op.random for step in bound.main.steps))
            for name, output in zip(model.program.outputs, outputs, strict=True):
                if (shape := declared[name].shape) is not None:
                    assert len(shape) == output.ndim, f"{name} is declared as {shape}"
                    assert all(size in (-1, real) for size, real in zip(shape, output.shape, strict=True)), shape
    except (AssertionError, GraphmillError) as error:
        return "wrong", " ".join(str(error).split())[:300]
    return "agrees", ""


@pytest.fixture(scope="module")
def outcomes():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: outcome(case) for case in collect_testcases()}


def test_no_case_is_wrong(outcomes):
    assert {name: why for name, (kind, why) in outcomes.items() if kind == "wrong"} == {}


def test_most_cases_are_served(outcomes):
    assert sum(kind == "agrees" for kind, _ in outcomes.values()) > 0.8 * len(outcomes)
