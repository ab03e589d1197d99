"""The `model` op."""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnx.parser
import pytest

import graphmill
from graphmill.engine.prepared import save_prepared
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel
from graphmill.program.json_form import program_from_json
from graphmill.program.references import Reference
from graphmill_client import Client, Ragged, errors
from graphmill_client.descriptions import ModelVersion, VariableType
from tests.support.cases import read_onnx
from tests.support.programs import TOTAL, op, program, times, var
from tests.support.server import Server
from tests.support.tiers import Prepared

X = np.float32([[1, 2], [3, 4]])
# At opset 11, `axes` is an attribute. Later versions refuse it.
AFFINE = onnx.parser.parse_model("""<ir_version: 7, opset_import: ["": 11]>
    affine (float[N, 2] x, float[2] b) => (float[N, 2] h, float[N] total) <float[2, 2] w = {1, 10, 100, 1000}> {
        product = MatMul(x, w)
        h = Add(product, b)
        total = ReduceSum<axes = [1], keepdims = 0>(h)
    }""")
H = X @ np.float32([[1, 10], [100, 1000]]) + np.float32([5, 6])
PIPELINE = program(
    [var("x", [-1, 2]), var("w", [2], data=[5, 6])],
    [
        op("model", {"b": "w", "x": "x"}, {"total": "total"}, model="call-affine"),
        op("model", "total", "y", model="call-double"),
    ],
)


def calling(name, shape=(-1,), **attrs):
    return program([var("x", shape)], [op("model", "x", "y", model=name, **attrs)])


def answer(call, subject):
    return call(subject, {"x": np.float32([1])})["y"].item()


@pytest.fixture(scope="module")
def client(server):
    with Client(server.grpc) as opened:
        opened.push("call-affine", {"model": AFFINE.SerializeToString()})
        opened.push("call-double", times(2))
        yield opened


def test_a_pipeline_stored_posted_and_checked(client, server):
    described = client.push("call-pipeline", PIPELINE)
    assert described.calls == (ModelVersion("call-affine", 1), ModelVersion("call-double", 1))
    assert client.check(PIPELINE)["y"] == VariableType("float32", (-1,))
    outputs = client.infer("call-pipeline", {"x": X}, outputs=["y", "call-affine/h"])
    assert (outputs["y"].tolist(), outputs["call-affine/h"].tolist()) == ((2 * H.sum(1)).tolist(), H.tolist())
    assert client.run(calling("call-pipeline", [-1, 2]), {"x": X})["y"].tolist() == outputs["y"].tolist()
    own, shared = (client.describe(name).content for name in ("call-affine", "call-pipeline"))
    [weights] = server.data_dir.glob(f"*/{own}-*/weights.bin")
    assert any(map(weights.samefile, server.data_dir.glob(f"*/{shared}-*/*.bin")))


def test_every_fault_of_the_calls_is_listed(client):
    ops = [
        op("model", "x", "a", model="call-doubel"),
        op("model", "x", "b", model="call-double", version=9),
        op("model", {"xx": "x"}, "c", model="call-double"),
        op("model", "x", "d", model="call-affine"),
        op("model", "x", "e", model="call-double"),
        op("model", "x", "f", modle="call-double"),
        op("rellu", "x", "y"),
    ]
    with pytest.raises(errors.InvalidModel) as caught:
        client.check(program([var("x", dtype="int64")], ops))
    texts = [
        "did you mean 'call-double'",
        "has no version 9",
        "unknown input 'xx' (did you mean 'x'?)",
        "input 'b' is missing",
        "expected float32[-1], got int64",
        "did you mean 'model'",
        "did you mean 'relu'",
    ]
    for position, text in enumerate(texts):
        assert any(text in each.message for each in caught.value.faults if (each.block, each.op) == (0, position)), text


def test_an_upload_keeps_its_version_and_a_posted_program_follows_the_latest(client):
    client.push("call-inner", times(2))
    client.push("call-outer", posted := calling("call-inner"))
    assert answer(client.run, posted) == 2
    client.push("call-inner", times(3))
    assert (answer(client.infer, "call-outer"), answer(client.run, posted)) == (2, 3)
    second = calling("call-inner", version=2)
    assert answer(client.run, second) == 3
    with pytest.raises(errors.InUse, match="'call-outer' version 1 calls version 1"):
        client.delete("call-inner")
    with pytest.raises(errors.InvalidModel, match="cycle: call-inner -> call-outer -> call-inner"):
        client.push("call-inner", calling("call-outer"))
    client.delete("call-inner", version=2)
    assert answer(client.run, posted) == 2
    with pytest.raises(errors.InvalidModel, match="has no version 2"):
        answer(client.run, second)
    client.delete("call-outer")
    assert client.delete("call-inner") == [1]


def test_of_an_upload_and_a_deletion_only_one_succeeds(client):
    client.push("call-raced", times(7))
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(client.push, "call-racer", calling("call-raced"))
        with contextlib.suppress(TimeoutError):
            upload.exception(0.15)
        with contextlib.suppress(errors.InUse):
            client.delete("call-raced")
        assert isinstance(upload.exception(), errors.InvalidModel | None)
    assert client.ready("call-racer") == client.ready("call-raced") == (upload.exception() is None)


@pytest.mark.slow
def test_bindings_outlast_a_restart_without_the_cache(tmp_path):
    with Server(tmp_path) as server:
        with Client(server.grpc) as client:
            weighted = program([var("x"), var("w", [1], role="parameter")], [op("mul", "x w", "y")])
            client.push("a", weighted, weights={"w": np.float32([2])})
            client.push("b", calling("a"))
            client.push("c", calling("b"))
            client.push("a", times(3))
            client.unload("a")
        server.stop()
        shutil.rmtree(server.data_dir / "cache")
        with Client(server.start().grpc) as client:
            assert answer(client.infer, "c") == 2
            with pytest.raises(errors.InUse, match="'b' version 1"):
                client.delete("a", version=1)


@pytest.fixture
def load(tmp_path):
    with contextlib.ExitStack() as stack:

        def loaded(source, **models):
            (path := tmp_path / "program.json").write_text(json.dumps(source))
            return stack.enter_context(graphmill.load(path, models=models))

        yield loaded


def test_in_process_the_models_must_be_given(load):
    with pytest.raises(InvalidModel, match="model 'other' needs a server that stores it, or models="):
        load(calling("other"))


def test_each_call_has_its_own_state(load):
    calls = [op("model", "x", "h", model="total"), op("model", "h", "y", model="total")]
    step = load(program([var("x", [1])], calls), total=(total := load(TOTAL))).sequence()
    assert [step({"x": np.float32([1])})["y"].item() for _ in range(3)] == [1, 3, 6]
    inner = {"name": "inner", "inputs": ["x"], "outputs": ["h"], "ops": calls[:1]}
    with pytest.raises(InvalidModel, match="has the state 'total', so only the first block may call it"):
        load(program([var("x", [1])], [op("inner", "x", "y")], "y", inner), total=total)


def test_named_blocks_stay_apart_and_ragged_values_pass(load):
    def block(name, kind):
        return {"name": name, "inputs": ["v"], "outputs": ["w"], "ops": [op(kind, "v", "w")]}

    x = var("x", kind="ragged")
    callee = load(program([x], [op("own", "x", "h"), op("neg", "h", "y")], "y", block("own", "sequence_reverse")))
    ops = [op("model", "x", "a", model="m"), op("neg", "a", "b"), op("own", "b", "y")]
    caller = load(program([x], ops, "y", block("neg", "abs"), block("own", "sqrt")), m=callee)
    y = caller.run({"x": Ragged(np.float32([1, 4, 9]), [0, 2, 3])})["y"]
    assert [each.tolist() for each in y.sequences()] == [[2, 1], [3]]


def test_a_pipeline_is_one_batched_plan(tmp_path):
    def written(source):
        return Model("program", program_from_json(json.dumps(source).encode()), {})

    callees = {Reference(name): tmp_path / name for name in ("call-affine", "call-double")}
    for folder, model in zip(callees.values(), [read_onnx(AFFINE), written(times(2))], strict=True):
        folder.mkdir()
        save_prepared(model, folder)
    pipeline = Prepared(written(PIPELINE), tmp_path, callees=callees)
    answers = pipeline.run(pipeline.plan({"x": X}, stack=2), {"x": X}, {"x": X[::-1].copy()})
    assert [y.tolist() for [y] in answers] == [(2 * H.sum(1)).tolist(), (2 * H.sum(1))[::-1].tolist()]
