"""ONNX's own tests of nodes and of small models, each loaded and run as a user would, at its own tolerance."""

import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import model as model_cases
from onnx.backend.test.case import node as node_cases

import graphmill
from graphmill.program.errors import GraphmillError
from tests.support.cases import as_bytes, assert_same

pytestmark = pytest.mark.slow

# These ask for less than the rounding of torch's kernels, such as log(1 + 3e-8) in float32 to three digits, or for
# the last bit of a 16-bit float. They are held to the tolerance that our own op tests use for the dtype.
ROUNDING = re.compile(
    r"test_(sce_small_loss.*_expanded|logsoftmax_small_log|geglu|dft_inverse|attention_.*_(bf16|fp16_exp))"
)
# What these expect are another generator's random numbers.
DRAWN = re.compile(r"test_bernoulli")


def compare(got, expected, case):
    if expected is None:
        assert got is None
    elif isinstance(expected, list):
        assert isinstance(got, list)
        assert len(got) == len(expected)
        for ours, theirs in zip(got, expected, strict=True):
            compare(ours, theirs, case)
    else:
        expected = as_bytes(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if DRAWN.match(case.name):
            assert set(got.flat) <= {0, 1}
        elif ROUNDING.match(case.name):
            assert_same([got], [expected])
        elif "float" in got.dtype.name:
            np.testing.assert_allclose(got.astype("f8"), expected.astype("f8"), case.rtol, case.atol)
        else:
            np.testing.assert_array_equal(got, expected)


def as_python(value):
    if isinstance(value, list | tuple):
        return list(map(as_python, value))
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check(case, path):
    onnx.save(case.model, path)
    for inputs, expected in case.data_sets:
        with graphmill.load(path) as model:  # anew, since a second run would have a plan built
            names = [each.name for each in case.model.graph.input]
            outputs = model.run(dict(zip(names, as_python(inputs), strict=False)))
        compare(list(outputs.values()), as_python(expected), case)
        for spec in model.signature.outputs:
            if spec.shape is not None:
                spec.check_shape(outputs[spec.name].shape)


def test_every_case_agrees(tmp_path):
    faults = {}
    with warnings.catch_warnings(action="ignore"):
        cases = [case for case in (*node_cases.collect_testcases(), *model_cases.collect_testcases()) if case.model]
        for case in cases:
            try:
                check(case, tmp_path / "model.onnx")
            except (AssertionError, GraphmillError) as error:
                faults[case.name] = " ".join(str(error).split())[:400]
    assert len(cases) > 2000
    assert not faults, "\n".join(f"{name}: {why}" for name, why in faults.items())
