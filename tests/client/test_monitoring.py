"""Internal variables, timings and the first NaN."""

import json

import numpy as np
import pytest

import graphmill
from graphmill.program.errors import InvalidRequest
from graphmill_client import Ragged, errors
from graphmill_client.wire.findings import FirstNan
from tests.support.programs import op, program, var

# Block 1 takes the root of each x, and sums them.
ROOTS = program(
    [var("x"), var("zero", [], data=[0])],
    [op("neg", "x", "hidden"), op("foreach", "zero x", "total", body={"block": 1}), op("neg", "total", "y")],
    "y",
    {
        "inputs": ["sum", "each"],
        "outputs": ["more"],
        "ops": [op("sqrt", "each", "root"), op("add", "sum root", "more")],
    },
)


def feed(*values):
    return {"x": np.float32(values)}


def check_monitoring(run, refusal):
    outputs = run(feed(4, 9), outputs=["hidden", "y", "root", "1/each", "zero"], timings=True, find_nan=True)
    values = {name: array.tolist() for name, array in outputs.items()}
    assert list(values.items()) == [("hidden", [-4, -9]), ("y", -5), ("root", 3), ("1/each", 9), ("zero", 0)]
    timings = [(each.block, each.op.split()[0], each.calls) for each in outputs.findings.timings]
    assert timings == [(0, "neg", 1), (0, "foreach", 1), (1, "sqrt", 2), (1, "add", 2), (0, "neg", 1)]
    assert all(each.seconds > 0 for each in outputs.findings.timings)
    assert outputs.findings.first_nan is None
    made = FirstNan(1, "sqrt (op 0 of block 1)", "root")
    assert run(feed(4, -1, np.nan), find_nan=True).findings.first_nan == made
    assert run(feed(np.nan), find_nan=True).findings.first_nan == FirstNan(0, "neg (op 0 of block 0)", "hidden", "x")
    with pytest.raises(refusal, match=r"unknown output 'hiden' \(did you mean 'hidden'\?\)"):
        run(feed(1), outputs=["hiden"])


def test_on_a_server(client):
    check_monitoring(lambda inputs, **options: client.run(ROOTS, inputs, **options), errors.InvalidRequest)


def loaded(folder, source):
    (path := folder / "program.json").write_text(json.dumps(source))
    return graphmill.load(path)


def test_in_process(tmp_path):
    with loaded(tmp_path, ROOTS) as model:
        check_monitoring(model.run, InvalidRequest)


def test_structured_variables_come_as_their_parts(tmp_path):
    variables = [var("x", [-1, 2], kind="ragged"), var("m", [-1, 2], kind="row_sparse")]
    ops = [op("neg", "x", "h"), op("sequence_pool", "h", "y"), op("array", "y y", "both")]
    m = {"m.values": np.float32([[1, 2]]), "m.indices": [1], "m.shape": [3, 2]}
    with loaded(tmp_path, program(variables, ops)) as model:
        outputs = model.run({"x": Ragged(np.ones((3, 2), "f4"), [0, 1, 3])} | m, outputs=["h", "m", "both"])
    assert list(outputs) == ["h", *m, "both", "h.lod", "both.lod"]
    assert [each.tolist() for each in outputs["h"].sequences()] == [[[-1, -1]], [[-1, -1]] * 2]
    assert outputs["m"].to_dense().tolist() == [[0, 0], [1, 2], [0, 0]]


def test_inside_a_gradient(tmp_path):
    body = {"inputs": ["v"], "outputs": ["root"], "ops": [op("mul", "v v", "square"), op("sqrt", "square", "root")]}
    with loaded(tmp_path, program([var("x")], [op("grad", "x", "y", body={"block": 1})], "y", body)) as model:
        outputs = model.run(feed(0, 3), outputs=["square"], find_nan=True)
    assert outputs["square"].tolist() == [0, 9]
    assert outputs.findings.first_nan == FirstNan(0, "grad (op 0 of block 0)", "y")
