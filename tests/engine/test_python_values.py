"""Sequences, optional values and narrow types as a model's inputs and outputs."""

import json

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphmill
from graphmill.program.errors import InvalidModel, InvalidRequest
from tests.support.cases import assert_same
from tests.support.onnx_text import parse

MODEL = parse(
    """g (seq(float) items, optional(seq(string)) words, int4[N] codes, float[1] x)
    => (seq(float) more, optional(seq(string)) same, bool has, float4e2m1[N] narrow) {
        more = SequenceInsert(items, x)  same = Identity(words)  has = OptionalHasElement(words)
        narrow = Cast <to = 23> (codes)
    }"""
)
ONE = np.float32([1])
FEED = {"items": [np.float32([[2, 3]]), ONE[::-1]], "codes": np.array([-8, 3], ml_dtypes.int4), "x": ONE}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    onnx.save(MODEL, path := tmp_path_factory.mktemp("values") / "model.onnx")
    with graphmill.load(path) as loaded:
        yield loaded


def test_lists_none_and_narrow_arrays(model):
    outputs = model.run(FEED)
    assert list(outputs) == ["more", "same", "has", "narrow"]
    assert_same(outputs["more"], [*FEED["items"], ONE])
    assert not np.shares_memory(outputs["more"][-1], ONE)
    assert outputs["same"] is None
    assert_same([outputs["has"], outputs["narrow"]], [False, np.array([-6, 3], ml_dtypes.float4_e2m1fn)])

    outputs = model.run(FEED | {"items": [], "words": [["é", "b"]]})
    assert_same([*outputs["more"], *outputs["same"], outputs["has"]], [ONE, ["é", "b"], True])
    assert [spec.datatype for spec in model.signature.inputs] == [
        "sequence of float32",
        "optional sequence of string",
        "int4",
        "FP32",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"items": ONE}, "'items': expected sequence of float32, got ndarray in place of a list"),
        ({"items": [ONE, np.ones(1)]}, "'items': expected float32, got float64"),
        ({"items": [None]}, "'items': expected float32, got NoneType"),
        ({"items": [[[1], [2, 3]]]}, "'items': expected float32, got list"),
        ({"codes": np.int8([1])}, "'codes': expected int4, got int8"),
        ({"x": np.float32([1, 2])}, r"'x': expected shape \[1\], got \[2\]"),
        ({"item": []}, "unknown input 'item' \\(did you mean 'items'"),
    ],
)
def test_bad_inputs(model, change, message):
    with pytest.raises(InvalidRequest, match=message):
        model.run(FEED | change)


def test_a_missing_input(model):
    with pytest.raises(InvalidRequest, match="input 'items' is missing"):
        model.run({})


def test_state_beside_a_narrow_output(tmp_path):
    variables = [
        {"name": "x", "dtype": "int8", "shape": [1]},
        {"name": "total", "dtype": "int8", "shape": [1], "data": [0], "next": "sum"},
    ]
    ops = [
        {"type": "add", "inputs": ["x", "total"], "outputs": ["sum"]},
        {"type": "cast", "inputs": ["sum"], "outputs": ["y"], "attrs": {"dtype": "int4"}},
    ]
    program = {"inputs": ["x"], "outputs": ["y"], "blocks": [{"vars": variables, "ops": ops}]}
    (path := tmp_path / "program.json").write_text(json.dumps(program))
    with graphmill.load(path) as model:
        step = model.sequence()
        assert [int(step({"x": np.int8([5])})["y"][0]) for _ in range(2)] == [5, -6]


def test_a_sparse_input_is_refused_even_in_process(tmp_path):
    onnx.save(parse("g (sparse_tensor(float[2]) x, float[2] z) => (float[2] y) { y = Neg(z) }"), tmp_path / "model")
    with pytest.raises(InvalidModel, match=r"input 'x': .* got sparse tensor$"):
        graphmill.load(tmp_path)


def test_a_server_refuses_such_a_model(server):
    response = server.upload("python_values", MODEL)
    assert response.status_code == 400
    for name, kind in (("items", "sequence of float32"), ("codes", "int4"), ("same", "optional sequence of string")):
        assert (
            f"{name!r}: expected a tensor of a dtype that the protocol carries, got {kind} "
            "(such a model runs only in process, through graphmill.load)"
        ) in response.json()["error"]
