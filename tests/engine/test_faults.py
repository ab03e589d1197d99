"""A wrong program gets all its faults at once, and no others."""

import json

import numpy as np
import pytest
from msgspec import to_builtins
from msgspec.structs import replace

import graphmill
from graphmill.engine.prepared import save_prepared
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel
from tests.engine.test_inference import FLAG, WORDS, X, source_of, var, weight
from tests.support.written import program_of, written

W = weight("w", [4, 5], dtype="float32")


def faults_of(program):
    with pytest.raises(InvalidModel) as raised:
        graphmill.check(program)
    assert all(fault.message in str(raised.value) for fault in raised.value.faults[:50])
    return raised.value.faults


def test_faults_of_binding_and_of_shapes_come_together():
    source = """
        a = matmull(x, w)
        b = softmax(x, axes=1, name="soft")
        c = matmul(x, w)
        d = add(hiden, hiden)
        hidden = relu(x)
        e = relu(hidde)
        y = concat(a, b, relu(c), d, e)
        return y
    """
    faults = faults_of(written(source, [X, W]))
    assert [(fault.block, fault.op, fault.type, fault.variable, fault.suggestion) for fault in faults] == [
        (0, 0, "matmull", "", "matmul"),
        (0, 1, "softmax", "", "axis"),
        (0, 2, "matmul", "w", ""),
        (0, 3, "add", "hiden", ""),
        (0, 5, "relu", "hidde", "hidden"),
    ]
    assert all(fault.expected and fault.got and "block 0" in fault.message for fault in faults)
    assert "'x' float32[-1, 3], 'w' float32[4, 5]" in faults[2].message


def test_a_fault_says_what_was_expected_and_what_came():
    [fault] = faults_of(written("y = sequence_pool(x, name='pool')\nreturn y", [X]))
    assert to_builtins(fault) == {
        "message": "block 0: sequence_pool (node 'pool'): variable 'x': "
        "expected a ragged tensor for 'x', got float32[-1, 3]",
        "block": 0,
        "op": 0,
        "type": "sequence_pool",
        "name": "pool",
        "variable": "x",
        "expected": "a ragged tensor for 'x'",
        "got": "float32[-1, 3]",
    }


@pytest.mark.parametrize(
    ("body", "variables", "message"),
    [
        ("y = onnx.Rleu(x)", [X], "did you mean 'onnx.Relu'"),
        ("y = add(x, z)", [X, var("z", [-1, 4])], r"'x' float32\[-1, 3\], 'z' float32\[-1, 4\]"),
        ("y = reshape(x, [4, 2])", [var("x", [2, 3])], "reshape"),
        ("y = reshape(x, [4, 2])", [X], "reshape"),
        ("y = softmax(x, axis=2)", [X], "from -2 to 1"),
        ("y = concat(x, z)", [X, var("z", [-1, 4])], "concat"),
        ("y = matmul(x, z)", [X, var("z", [3, 2], "float64")], "float32.*float64"),
        ("y = relu(s)", [var("s", [2], "string")], "variable 's': expected numbers, got strings"),
        ("y = relu(array(x))", [X], r"expected a tensor for 'x', got array of float32\[-1, 3\]"),
        ("y = onnx.Gather([1, 2], 2)", [], "expected an index from -2 to 1, got 2"),
        ("y = matmul(matmul(flatten(x), w), w)", [var("x", None), W], r"op 2 of block 0"),
        (
            "y = relu(x)",
            [X, var("y", [-1, 4])],
            r"variable 'y': expected float32\[-1, 4\] as declared, got float32\[-1, 3\]",
        ),
        ("h = relu(x)\ny = add(h, h)", [X, var("h", None, "int32")], "variable 'h': expected int32 as declared"),
        ("y = relu(x)", [X, {"name": "y", "kind": "ragged"}], "expected ragged"),
        (
            "y = sequence_reverse(words)",
            [WORDS, {"name": "y", "levels": 2}],
            "expected 2 levels of offsets as declared, got 1",
        ),
        ("y = concat(s, s)", [var("s", [1], data=[0], next="y")], r"state 's', variable 'y': expected float32\[1\]"),
        ("y = relu(s)", [var("s", [1], data=[0], next="yy")], "variable 'yy', is not defined .did you mean 'y'"),
        (
            """
            def good(): return x
            def bad(): return matmul(x, w)
            y = relu(cond(flag, then_block=good, else_block=bad))
            """,
            [FLAG, X, W],
            r"^matmul \(op 0 of block 2\)",
        ),
        (
            """
            def goes_on(s): return flag
            def body(s): return matmul(s, w)
            y = while_(z, condition=goes_on, body=body)
            """,
            [FLAG, var("z", [4, 4]), var("w", [5, 5])],
            r"^matmul \(op 0 of block 2\)",
        ),
        (
            """
            def body(row): return matmul(row, w)
            y = foreach(x, body=body)
            """,
            [X, W],
            r"^matmul \(op 0 of block 1\)",
        ),
        (
            """
            def step(row): return matmul(row, w)
            y = recurrent(words, body=step)
            """,
            [WORDS, var("w", [3, 3])],
            r"^matmul \(op 0 of block 1\)",
        ),
        (
            """
            def goes_on(s): return less(s, s)
            def body(s): return s
            y = while_(x, condition=goes_on, body=body)
            """,
            [X],
            "a condition with one value",
        ),
        (
            """
            def one(a): return a
            y = call(x, x, body=one)
            """,
            [X],
            "a block with 2 inputs",
        ),
        (
            """
            @op
            def layer(a, b): return matmul(a, b)
            y = add(layer(x, w), layer(x, w))
            """,
            [X, W],
            r"^matmul \(op 0 of block 1\)",
        ),
        (
            """
            def body(a): return a
            y = grad(n, body=body)
            """,
            [var("n", [2], "int64")],
            "expected floats",
        ),
    ],
)
def test_one_mistake_is_one_fault(body, variables, message):
    program = written(source_of(body), variables)
    with pytest.raises(InvalidModel, match=message) as raised:
        graphmill.check(program)
    assert len(raised.value.faults) == 1


def test_a_misspelt_slot_is_not_also_missed():
    program = written("y = reshape(x)\nreturn y", [X])
    program["blocks"][0]["ops"][0] |= {"inputs": {"x": "x", "shap": "x"}}
    assert [fault.suggestion for fault in faults_of(program)] == ["shape"]


def test_very_many_faults_are_counted():
    ops = [{"type": f"op{at}", "inputs": ["x"], "outputs": [f"v{at}"]} for at in range(5000)]
    with pytest.raises(InvalidModel, match=r"and 4950 more faults$") as raised:
        graphmill.check({"inputs": ["x"], "outputs": ["v0"], "blocks": [{"vars": [X], "ops": ops}]})
    assert len(raised.value.faults) == 1000


def test_an_upload_with_declared_outputs_is_checked_too(tmp_path):
    program = written("y = matmul(x, x)\nreturn y", [var("x", [2, 3]), var("y", [2, 3])])
    (path := tmp_path / "model.json").write_text(json.dumps(program))
    with pytest.raises(InvalidModel, match=r"'x' float32\[2, 3\]"):
        graphmill.load(path)


def without_ranks(second, dtype="f4"):
    """Two layers as a file gives them that stores neither the rank nor the type of its input."""
    variables = [var("x", None), weight("v"), weight("w")]
    program = program_of("y = matmul(matmul(flatten(x), v), w)\nreturn y", variables)
    [block] = program.blocks
    block = replace(block, vars=tuple(replace(each, open_dtype=each.name == "x") for each in block.vars))
    return Model("mxnet", replace(program, blocks=(block,)), {"v": np.ones((6, 4), dtype), "w": np.ones(second, dtype)})


@pytest.mark.parametrize(("dtype", "datatype"), [("f4", "FP32"), ("f8", "FP64")])
def test_a_model_whose_input_has_no_rank_is_accepted(dtype, datatype, tmp_path):
    [y] = save_prepared(without_ranks((4, 2), dtype), tmp_path).outputs
    assert (y.datatype, y.shape) == (datatype, (-1, 2))


def test_weights_that_fit_no_input_are_refused(tmp_path):
    with pytest.raises(InvalidModel, match=r"'w' float32\[5, 2\]"):
        save_prepared(without_ranks((5, 2)), tmp_path)
