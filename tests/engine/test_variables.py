"""Variables of each kind in each role, through a loaded model."""

import json

import msgspec
import numpy as np
import pytest
import safetensors.numpy

import graphmill
from graphmill.engine.executor import Executor
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.json_form import program_from_json, program_to_json
from graphmill.program.proto_form import program_from_proto, program_to_proto
from graphmill_client.wire.tensors import from_array
from tests.engine.test_executor import runs_by_tier, serve, settle
from tests.support.tiers import Prepared, build_here, noise
from tests.support.written import program_of, written

X = {"name": "x", "dtype": "float32", "shape": [-1, 2]}


@pytest.fixture(autouse=True)
def no_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")


def executor_of(program, folder):
    Prepared(Model("program", program, {}), folder)
    return Executor(folder, "cpu", 1, build_here)


def load(folder, source, variables, **weights):
    (folder / "net.json").write_text(json.dumps(written(source, variables)))
    safetensors.numpy.save_file(weights, folder / "net.safetensors")
    return graphmill.load(folder)


def test_parts_travel_in_order_with_offsets_last(tmp_path):
    variables = [X | {"levels": 2}, {"name": "y", "levels": 2}, {"name": "s", "kind": "csr"}]
    with load(tmp_path, "y = sequence_reverse(x)\ns = to_csr(x)\nreturn y, s, size(x)", variables) as model:
        assert [spec.name for spec in model.signature.inputs] == ["x", "x.lod", "x.lod2"]
        names = [spec.name for spec in model.signature.outputs]
    assert names == ["y", "s.values", "s.indices", "s.shape", "s.indptr", "t0", "y.lod", "y.lod2"]


def test_a_sparse_parameter_comes_from_the_weights_or_from_its_declared_parts(tmp_path):
    variables = [
        X,
        {"name": "w", "dtype": "float32", "shape": [3, 2], "kind": "csr", "role": "parameter"},
        {"name": "w.indptr", "data": [0, 1, 1, 2]},
    ]
    weights = {"w.values": np.float32([5, 7]), "w.indices": np.array([1, 0])}
    with load(tmp_path, "y = sparse_matmul(w, x)\nreturn y", variables, **weights) as model:
        x = noise(2, 2)
        np.testing.assert_allclose(model.run({"x": x})["y"], [5 * x[1], [0, 0], 7 * x[0]])


def test_a_missing_part_is_named(tmp_path):
    variables = [X, {"name": "w", "dtype": "float32", "shape": [3, 2], "levels": 1, "role": "parameter"}]
    with pytest.raises(InvalidModel, match=r"gives the parameters 'w\.lod'"):
        load(tmp_path, "return sequence_pool(w)", variables, w=noise(3, 2))


def test_state_grows_from_nothing(tmp_path):
    empty = {"dtype": "float32", "shape": [-1, 2], "data": []}
    variables = [
        X,
        {"name": "rows", "next": "more", **empty},
        {"name": "seen", "kind": "array", "next": "all", **empty},
    ]
    source = "more = concat(rows, x)\nall = array_write(seen, x)\nfirst = array_read(all, 0)\nreturn more, first"
    program = program_of(source, variables)
    assert program_from_json(program_to_json(program)) == program == program_from_proto(program_to_proto(program))
    with load(tmp_path, source, variables) as model:
        step, chunks = model.sequence(), [noise(2, 2), noise(3, 2)]
        answer = [step({"x": chunk}) for chunk in chunks][-1]
    np.testing.assert_array_equal(answer["more"], np.concatenate(chunks))
    np.testing.assert_array_equal(answer["first"], chunks[0])


def test_a_sparse_state_gains_entries(tmp_path):
    variables = [
        X | {"shape": [3]},
        {"name": "s", "dtype": "float32", "shape": [3], "kind": "row_sparse", "next": "more"},
        {"name": "s.values", "data": [5.0]},
        {"name": "s.indices", "data": [1]},
    ]
    with load(tmp_path, "y = add(s, x)\nmore = to_row_sparse(y)\nreturn y", variables) as model:
        step = model.sequence()
        assert [step({"x": x})["y"].tolist() for x in np.float32([[1, 0, 0], [0, 0, 2]])] == [[1, 5, 0], [1, 5, 2]]


@pytest.mark.parametrize(
    ("kind", "parts", "got"),
    [
        ("row_sparse", {"x.values": noise(0, 2), "x.indices": np.int64([]), "x.shape": [2**40, 2]}, "row_sparse"),
        ("csr", {"x.values": noise(0), "x.indices": np.int64([]), "x.shape": [1, 2**40], "x.indptr": [0, 0]}, "csr"),
        ("array", {"x": noise(4, 2), "x.lod": [0, 1, 4]}, r"one with float32\[3, 2\]"),
    ],
)
def test_sizes_that_travel_as_data_are_held_to_the_declaration(kind, parts, got, tmp_path):
    model = load(tmp_path, "return x", [X | {"shape": [1, 2], "kind": kind}])
    with model, pytest.raises(InvalidRequest, match=rf"variable 'x': expected {kind} float32\[1, 2\], got {got}"):
        model.run(parts)


def test_an_empty_array_has_elements_of_its_declared_shape(tmp_path):
    with load(tmp_path, "y = array_stack(x)\nreturn y", [X | {"shape": [3, 2], "kind": "array"}]) as model:
        assert model.run({"x": noise(0, 2), "x.lod": [0]})["y"].shape == (0, 3, 2)


def test_a_fault_has_the_position_that_its_op_was_written_at():
    variables = [{"name": "w", "dtype": "float32", "shape": [3, 2], "kind": "csr", "role": "parameter"}]
    with pytest.raises(InvalidModel) as caught:
        graphmill.check(written("y = sparse_matmul(w, w)\nreturn y", variables))
    assert [fault.op for fault in caught.value.faults] == [0]


def test_sequences_and_arrays_hold_strings(tmp_path):
    words = {"dtype": "string", "shape": [-1]}
    source = "y = sequence_gather(sequence_reverse(x), [1])\nlast = array_read(a, -1)\nreturn y, last"
    with load(
        tmp_path, source, [{"name": "x", "levels": 1, **words}, {"name": "a", "kind": "array", **words}]
    ) as model:
        reply = model.run({"x": ["a", "b", "c"], "x.lod": [0, 1, 3], "a": ["d", "e"], "a.lod": [0, 1, 2]})
    assert {name: each.tolist() for name, each in reply.items()} == {"y": [b"c", b"b"], "last": [b"e"], "y.lod": [0, 2]}


def test_plain_values_need_only_their_data():
    plain = {
        "count": 3,
        "rate": 0.5,
        "flag": True,
        "word": "a",
        "sizes": [1, 2],
        "mixed": [1, 2.5],
        "words": ["a", "b"],
    }
    program = program_of("return count", [{"name": name, "data": data} for name, data in plain.items()])
    assert [(var.dtype, var.shape) for var in program.blocks[0].vars] == [
        *[("int64", ()), ("float32", ()), ("bool", ()), ("string", ())],
        *[("int64", (2,)), ("float32", (2,)), ("string", (2,))],
    ]
    with pytest.raises(InvalidModel, match="only numbers, only booleans or only strings"):
        program_of("return odd", [{"name": "odd", "data": [1, "a"]}])


def test_a_sparse_input_gets_a_plan(tmp_path):
    program = program_of("return sparse_matmul(x, [1.0, 10.0])", [X | {"kind": "csr"}])
    executor = executor_of(program, tmp_path)
    for count in (2, 2, 2, 3):
        parts = np.ones(count, "f4"), np.array([1, 0, 1][:count]), np.array([2, 2]), np.array([0, 1, count])
        [[y]] = serve(executor, dict(zip(("x.values", "x.indices", "x.shape", "x.indptr"), parts, strict=True)))
        assert y.tolist() == [10, 1 if count == 2 else 11]
        settle(executor)
    assert runs_by_tier(executor) == {"optimized": 2, "interpreted": 2}


def test_each_dtype_that_a_request_decides_gets_its_own_plan(tmp_path):
    program = program_of("return add(x, x)", [X])
    [block], replace = program.blocks, msgspec.structs.replace
    block = replace(block, vars=(replace(block.vars[0], shape=None, open_dtype=True),))
    executor = executor_of(replace(program, blocks=(block,)), tmp_path)
    for dtype in ("f4", "f4", "i4", "f4", "i4"):
        [[y]] = serve(executor, {"x": np.array([3, 4], dtype)})
        assert (y.dtype, y.tolist()) == (dtype, [6, 8])
        settle(executor)
    plans = [plan for plan in executor.report().executors if plan.tier == "optimized"]
    assert [(plan.signature[0].datatype, plan.runs) for plan in plans] == [("FP32", 1), ("INT32", 1)]
    with pytest.raises(InvalidRequest, match="expected datatype FP32, got BYTES"):
        executor.inputs[0].check(from_array("x", np.array(["a"])))
