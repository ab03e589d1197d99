import json
from pathlib import Path

import onnx

from tests.support.cli import PROGRAM
from tests.support.onnx_text import parse

BRANCHING = parse("""branching (bool flag, float[N, 3] x) => (float[N, 3] y)
    <float[3] bias = {1, 2, 3}, int64[1] axes = {1}> {
    moved = Add(x, bias)
    total = ReduceSum(moved, axes)
    y = If(flag) <then_branch = yes () => (float[N, 3] a) { a = Add(x, total) },
                  else_branch = no () => (float[N, 3] b) { b = Neg(x) }>
}""")


def test_an_onnx_model_is_described_with_no_server(offline):
    onnx.save(BRANCHING, "model.onnx")
    assert offline.json("inspect", "model.onnx") == {
        "format": "onnx",
        "opsets": {"onnx": 23},
        "inputs": [
            {"name": "flag", "datatype": "BOOL", "shape": []},
            {"name": "x", "datatype": "FP32", "shape": [-1, 3]},
        ],
        "outputs": [{"name": "y", "datatype": "FP32", "shape": [-1, 3]}],
        "ops": {"onnx.Add": 2, "onnx.ReduceSum": 1, "onnx.If": 1, "onnx.Neg": 1},
        "weights": {
            "FP32": {"tensors": 1, "elements": 3, "bytes": 12},
            "INT64": {"tensors": 1, "elements": 1, "bytes": 8},
        },
        "error": None,
    }


def test_a_program_gets_the_outputs_that_it_does_not_declare(offline):
    Path("program.json").write_text(json.dumps(PROGRAM))
    rows = offline.rows("inspect", "program.json")
    assert ["output", "y", "FP32", "[-1,", "2]"] in rows
    assert ["matmul", "1"] in rows
    assert ["FP32", "1", "4", "16", "bytes"] in rows


def test_every_fault_is_named_beside_what_could_be_read(offline):
    ops = [
        {"type": "frobnicate", "inputs": ["x"], "outputs": ["a"]},
        {"type": "onnx.Unheard", "inputs": ["a"], "outputs": ["b"]},
        {"type": "scale", "inputs": ["b"], "outputs": ["y"], "attrs": {"scael": 2}},
    ]
    Path("program.json").write_text(json.dumps(PROGRAM | {"blocks": [PROGRAM["blocks"][0] | {"ops": ops}]}))
    result = offline.run("inspect", "program.json")
    description, faults = result.stdout.split("cannot serve this model:")
    assert result.exit_code == 1
    assert "format: program" in description
    assert all(name in faults for name in ("frobnicate", "onnx.Unheard", "scael"))


def test_a_file_that_is_no_model_is_named_for_what_it_is(offline):
    Path("model.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")
    result = offline.run("inspect", "model.onnx", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["format"]) == (1, None)
    assert "git lfs pull" in found["error"]


def test_class_names_are_shown(offline):
    text = """<ir_version: 10, opset_import: ["ai.onnx.ml": 1]>
        zipped (float[N, 2] x) => (seq(map(int64, float)) y)
        { y = ai.onnx.ml.ZipMap<classlabels_int64s = [7, 3]>(x) }"""
    onnx.save(onnx.parser.parse_model(text), "model.onnx")
    assert offline.json("inspect", "model.onnx")["outputs"][0]["classes"] == ["7", "3"]
    assert ["classes", "of", "y:", "7,", "3"] in offline.rows("inspect", "model.onnx")
