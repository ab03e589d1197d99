"""A program is checked once, and its faults are named in its own words."""

import json

import numpy as np
import pytest

import graphmill
from graphmill.engine.inference.signatures import check_model
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.json_form import program_from_json
from tests.support.server import wait_for

X = {"name": "x", "dtype": "float32", "shape": [-1, 2]}
W = {"name": "w", "dtype": "float32", "shape": [2, 3], "data": [1, 2, 3, 4, 5, 6]}
S = {"name": "s", "dtype": "float32", "shape": []}


def program_json(*ops, variables=(X, W), inputs=("x",)):
    steps = [dict(zip(("type", "inputs", "outputs", "attrs"), op, strict=False)) for op in ops]
    return json.dumps({"inputs": inputs, "outputs": ["y"], "blocks": [{"vars": variables, "ops": steps}]})


def signature(*ops, **options):
    return check_model(Model("program", program_from_json(program_json(*ops, **options).encode()), {}), {})[1]


def test_outputs_are_inferred():
    [y] = signature(("matmul", ["x", "w"], ["h"]), ("cast", ["h"], ["y"], {"dtype": "float16"})).outputs
    assert (y.name, y.datatype, y.shape) == ("y", "FP16", (-1, 3))


def test_an_open_size_that_a_weight_decides_is_accepted():
    [y] = signature(("matmul", ["w", "x"], ["y"])).outputs
    assert (y.datatype, len(y.shape)) == ("FP32", 2)


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        ([("matmull", ["x", "w"], ["y"])], r"unsupported ops: matmull \(did you mean 'matmul'\?\)"),
        ([("onnx.Foo", ["x"], ["a"]), ("paddle.bar", ["a"], ["y"])], "unsupported ops: onnx.Foo, paddle.bar$"),
        ([("scale", ["x"], ["y"], {"scael": 2})], r"unsupported attribute 'scael' \(did you mean 'scale'\?\)"),
        ([("softmax", ["x"], ["y"], {"axis": "last"})], "attribute 'axis': Expected `int`"),
        ([("matmul", ["x"], ["y"])], "is required"),
        ([("relu", ["x", "w"], ["y"])], "expected at most 1 inputs, got 2"),
        ([("relu", {"z": "x"}, ["y"])], "unknown input 'z'"),
        ([("relu", ["z"], ["y"])], "variable 'z' is not defined before its use"),
        ([("relu", ["x"], ["y"]), ("relu", ["x"], ["y"])], "variable 'y' is defined twice"),
        ([("relu", ["x"], ["y", "z"])], "expected at most 1 outputs, got 2"),
        ([("scale", {"x": "x", "scale": "x"}, ["y"], {"scale": 2})], "both as an input and as an attribute"),
        ([("onnx.If", ["x"], ["y"], {"then_branch": {"block": 0}, "else_branch": {"block": 7}})], "got block 0.*7"),
        ([("matmul", ["w", "w"], ["y"])], r"matmul \(op 0 of block 0\).*float32\[2, 3\]"),
    ],
)
def test_faults_are_named(ops, message):
    with pytest.raises(InvalidModel, match=message):
        signature(*ops)


def test_a_model_runs_and_climbs_in_process(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    ops = ("matmul", ["x", "w"], ["h"]), ("scale", {"x": "h", "scale": "s"}, ["y"])
    (path := tmp_path / "model.json").write_text(program_json(*ops, variables=(X, W, S), inputs=("x", "s")))
    x = np.float32([[1, 0], [1, 1]])
    with graphmill.load(path) as model:
        for scale in (1, 2, 3):
            y = model.run({"s": np.float32(scale), "x": x})["y"]
            assert y.tolist() == (np.array([[1, 2, 3], [5, 7, 9]]) * scale).tolist()
            wait_for(lambda: not model.executors().building)
        assert {plan.tier: plan.runs for plan in model.executors().executors} == {"optimized": 1, "interpreted": 2}
        with pytest.raises(InvalidRequest, match="input 'x': expected datatype FP32, got FP64"):
            model.run({"s": np.float32(1), "x": x.astype("f8")})
