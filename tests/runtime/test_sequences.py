"""State that lasts across the requests of a sequence."""

import json
import queue
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy
import tritonclient.grpc

import graphmill
from graphmill.program.descs import Model
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.json_form import program_from_json, program_to_json
from graphmill.program.proto_form import program_from_proto, program_to_proto
from tests.support.server import Server, wait_for
from tests.support.tiers import Prepared
from tests.support.workloads import is_loaded, mapped_by_workers


def digits(**changes):
    """Appends `60 // sum(x)` to a number in base 61, so the answer shows every earlier request and their order."""
    variables = [
        {"name": "x", "dtype": "int64", "shape": [-1]},
        {"name": "number", "dtype": "int64", "shape": [1], "data": [1], "next": "y"} | changes,
        {"name": "base", "dtype": "int64", "shape": [], "data": [61]},
        {"name": "sixty", "dtype": "int64", "shape": [], "data": [60]},
    ]
    ops = [
        {"type": "onnx.ReduceSum", "inputs": ["x"], "outputs": ["total"]},
        {"type": "onnx.Div", "inputs": ["sixty", "total"], "outputs": ["digit"]},
        {"type": "onnx.Mul", "inputs": ["number", "base"], "outputs": ["shifted"]},
        {"type": "onnx.Add", "inputs": ["shifted", "digit"], "outputs": ["y"]},
    ]
    return json.dumps({"inputs": ["x"], "outputs": ["y"], "blocks": [{"vars": variables, "ops": ops}]}).encode()


def expected(*values):
    number = 1
    for value in values:
        number = number * 61 + 60 // value
    return number


def ask(server, value, sequence=0, model="digits", **flags):
    """The answer, or the error's status and text."""
    parameters = {"sequence_id": sequence} | {f"sequence_{name}": flag for name, flag in flags.items()}
    inputs = [{"name": "x", "datatype": "INT64", "shape": [1], "data": [value]}]
    reply = server.client.post(f"/v2/models/{model}/infer", json={"inputs": inputs, "parameters": parameters})
    if reply.is_error:
        return f"{reply.status_code} {reply.json()['error']}"
    [output] = reply.json()["outputs"]
    return output["data"][0]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    flags = "--device", "cpu:0,cpu:1", "--sequence-idle-seconds", 20, "--max-sequence-bytes", "64KiB"
    flags += "--version-idle-seconds", 0.5
    with Server(tmp_path_factory.mktemp("sequences"), *flags, env={"CXX": "none"}) as server:
        assert server.upload("digits", digits(), {"devices": ["cpu:0", "cpu:1"]}).status_code == 201
        yield server


def test_state_is_not_in_the_signature(served):
    metadata = served.client.get("/v2/models/digits").json()
    assert [[each["name"] for each in metadata[kind]] for kind in ("inputs", "outputs")] == [["x"], ["y"]]


def test_a_sequence_from_start_to_end(served):
    assert ask(served, 2, 7, start=True) == expected(2)
    assert ask(served, 5) == expected(5)
    assert ask(served, 0, 7).startswith("400 onnx.Div")
    assert ask(served, 3, 7) == expected(2, 3)
    assert ask(served, 3, "7").startswith("400 sequence '7' is not open")
    assert ask(served, 4, 7, start=True) == expected(4)
    assert ask(served, 6, 7, end=True) == expected(4, 6)
    assert ask(served, 6, 7).startswith("400 sequence 7 is not open")


@pytest.mark.parametrize(("sequence", "message"), [(0, "need a 'sequence_id'"), (-1, "whole"), ("a" * 257, "256")])
def test_bad_ids(served, sequence, message):
    assert message in ask(served, 1, sequence, start=True)


def test_concurrent_sequences_stay_apart(served):
    def follow(seed):
        values = np.random.default_rng(seed).integers(1, 9, 8).tolist()
        for count, value in enumerate(values, 1):
            assert ask(served, value, f"s{seed}", start=count == 1, end=count == 8) == expected(*values[:count])

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(follow, range(36)))


def test_a_stream_keeps_the_order_of_large_and_small_requests(served):
    values, replies = [2, 3, 4, 5, 6, 1, 7, 8], queue.Queue()
    with tritonclient.grpc.InferenceServerClient(served.grpc) as client:
        client.start_stream(lambda result, error: replies.put(error or result.as_numpy("y").item()))
        for count, value in enumerate(values, 1):
            x = np.pad([value], (0, 8192 * (count % 2)))
            tensor = tritonclient.grpc.InferInput("x", x.shape, "INT64").set_data_from_numpy(x)
            client.async_stream_infer("digits", [tensor], sequence_id=9, sequence_start=count == 1)
        assert [replies.get(timeout=60) for _ in values] == [expected(*values[: at + 1]) for at in range(8)]


def test_a_replaced_version_stays_for_its_open_sequences(served):
    for start in 2, 3, 4:
        served.upload("replaced", digits(data=[start])).raise_for_status()
        assert ask(served, 60, 7, "replaced/versions/1", start=True) == 2 * 61 + 1
    wait_for(lambda: not is_loaded(served, "replaced", 2))
    assert ask(served, 30, 7, "replaced/versions/1", end=True) == (2 * 61 + 1) * 61 + 2
    wait_for(lambda: not is_loaded(served, "replaced", 1))


def test_open_sequences_do_not_keep_a_deleted_model_in_memory(served):
    program = json.loads(digits())
    del program["blocks"][0]["vars"][2]["data"]
    program["blocks"][0]["vars"].append({"name": "ballast"})  # only large weights are mapped
    weights = safetensors.numpy.save({"base": np.array(100), "ballast": np.zeros(1 << 18)})
    files = {"p.json": json.dumps(program).encode(), "p.safetensors": weights}
    content = served.upload("deleted", files).json()["content"]
    assert ask(served, 60, 7, "deleted", start=True) == 101
    assert mapped_by_workers(served, content)
    served.client.delete("/v1/models/deleted").raise_for_status()
    wait_for(lambda: not mapped_by_workers(served, content), 15)  # before the sequence would have expired


@pytest.mark.slow
def test_limits_and_a_lost_worker(served):
    answers = {number: ask(served, 2, number, start=True) for number in range(100, 200)}
    assert any("429 " in str(each) and "--max-sequence-bytes" in each for each in answers.values())
    assert ask(served, 3, 100) == expected(2, 3)
    time.sleep(21)
    assert "is not open" in ask(served, 3, 100)
    assert ask(served, 2, 199, start=True) == expected(2)
    for worker in (old := served.children("worker")):
        worker.kill()
    wait_for(lambda: not set(old) & set(served.children("worker")))
    assert "lost its worker" in ask(served, 3, 199)


def test_in_process(tmp_path):
    (path := tmp_path / "digits.json").write_bytes(digits())
    with graphmill.load(path) as model:
        one, other = model.sequence(), model.sequence()
        assert [step({"x": [value]})["y"].item() for step, value in [(one, 2), (other, 3), (one, 4)]] == [
            expected(2),
            expected(3),
            expected(2, 4),
        ]
        assert model.run({"x": [5]})["y"].item() == expected(5)


def test_a_next_value_must_fit(tmp_path):
    (path := tmp_path / "digits.json").write_bytes(digits(next="x"))
    with graphmill.load(path) as model, pytest.raises(InvalidRequest, match=r"state 'number': expected shape \[1\]"):
        model.run({"x": [1, 2]})
    path.write_bytes(digits(next="nothing"))
    with pytest.raises(InvalidModel, match="'nothing', is not defined"):
        graphmill.load(path)


def test_stacked_sequences_each_get_their_own_state(tmp_path):
    model = Prepared(Model("program", program_from_json(digits()), {}), tmp_path)
    feeds = [{"x": np.array([value]), "number": np.array([expected(3, value)])} for value in (2, 4, 5)]
    answers = model.run(model.plan(feeds[0], stack=3), *feeds)
    assert np.ravel(answers).tolist() == [expected(3, value, value) for value in (2, 2, 4, 4, 5, 5)]


def test_state_survives_both_written_forms():
    program = program_from_json(digits())
    assert (program.blocks[0].vars[1].role, program.blocks[0].vars[1].next) == ("state", "y")
    assert program_from_json(program_to_json(program)) == program_from_proto(program_to_proto(program)) == program
