"""Every call, over both protocols, blocking and not."""

import asyncio
import copy
import functools
import json
import pickle
import time

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse
import torch

from graphmill_client import AsyncClient, Client, Ragged, Sparse, Symbol, errors
from graphmill_client.descriptions import VariableType
from tests.support.programs import TOTAL, op, program, times, var

X = np.array([1, 2], np.float32)
WEIGHTED = program([var("x"), var("w", [2], role="parameter")], [op("mul", "x w", "y")])
STRUCTURED = program(
    [var("words", [-1, 1], kind="ragged", levels=2), var("m", [-1, 3], kind="csr")],
    [op("neg", "words", "y"), op("to_dense", "m", "dense")],
    "y dense m",
)


class Built:
    weights = {"w": np.array([np.inf, 5], np.float32)}  # noqa: RUF012

    def to_program(self):
        return WEIGHTED


@pytest.fixture(scope="module", autouse=True)
def models(server):
    with Client(server.grpc) as client:
        for name, model in {"sdk-double": times(2), "sdk-total": TOTAL, "sdk-structured": STRUCTURED}.items():
            client.push(name, model)


def test_a_model_from_upload_to_deletion(client, way, tmp_path):
    name, seen = f"sdk-{way}", []
    (path := tmp_path / 'a "program".json').write_text(json.dumps(times(2)) + " " * (1 << 21))
    assert client.push(name, {path.name: path}, progress=lambda *counts: seen.append(counts)).version == 1
    assert seen == [(sent, path.stat().st_size) for sent in (1 << 20, 1 << 21, path.stat().st_size)]
    described = client.push(name, Built())
    assert (described.versions, described.inputs[0].shape, described.loaded) == ((1, 2), (-1,), True)
    assert described == client.describe(name)
    assert described in client.models()
    assert client.infer(name, {"x": X})["y"].tolist() == [np.inf, 10]
    assert client.infer(name, {"x": X}, version=1)["y"].tolist() == [2, 4]
    assert [(each.version, each.inference_stats["success"].count) for each in client.statistics(name)] == [
        (1, 1),
        (2, 1),
    ]
    assert sum(each.runs for each in client.executors(name).executors) >= 1
    client.unload(name)
    assert not client.ready(name)
    with pytest.raises(errors.Unavailable, match="unloaded"):
        client.infer(name, {"x": X}, timeout=0.1)
    client.load(name)
    assert client.ready(name)
    assert client.delete(name) == [1, 2]
    assert not client.ready(name)


def test_the_server_describes_itself(client):
    assert (client.live(), client.ready(), client.metadata().name) == (True, True, "graphmill")
    assert "model" in {each["type"] for each in client.ops()}
    assert "sdk-double" in {each.name for each in client.statistics()}


def test_a_program_in_each_form(client):
    for form in times(2), json.dumps(times(2)), json.dumps(times(2)).encode():
        assert client.run(form, {"x": X})["y"].tolist() == [2, 4]
    assert client.run(Built(), {"x": X})["y"].tolist() == [np.inf, 10]
    assert client.run(times(float("inf")), {"x": X})["y"].tolist() == [np.inf, np.inf]
    assert client.check(Built())["y"] == VariableType("float32", (2,))


def test_errors_have_types(client):
    with pytest.raises(errors.InvalidModel) as caught:
        client.check(program([var("x")], [op("rellu", "x", "h"), op("neg", "z", "y")]))
    found = [(each.block, each.op, each.suggestion, each.variable) for each in caught.value.faults]
    assert found == [(0, 0, "relu", ""), (0, 1, "", "z")]
    assert pickle.loads(pickle.dumps(caught.value)).faults == caught.value.faults
    with pytest.raises(errors.InvalidModel):
        client.run("{}", {})
    with pytest.raises(errors.InvalidRequest, match="expected datatype FP32, got INT64") as caught:
        client.infer("sdk-double", {"x": [1]})
    assert caught.value.status == 400
    with pytest.raises(errors.NotFound, match="did you mean 'sdk-double'"):
        client.describe("sdk-doubel")
    with pytest.raises(errors.DeadlineExceeded):
        client.infer("sdk-double", {"x": X}, timeout=1e-5)


def test_an_error_in_the_middle_of_an_upload_is_the_callers(client):
    def give_up(seconds, *_):
        time.sleep(seconds)
        raise ZeroDivisionError

    for attempt in range(100):  # it is a race between the data and the cancellation
        with pytest.raises(ZeroDivisionError):
            client.push("sdk-broken-off", times(2), progress=functools.partial(give_up, attempt % 10 / 5000))
    client.push("sdk-after-broken-off", times(2))  # it takes as long as those would have
    assert not client.ready("sdk-broken-off")


def test_ragged_and_sparse_values(client):
    nested = [[[[1], [2]], []], [], [[[3]]]]
    words, dense = Ragged.from_sequences(nested, np.float32, levels=2), np.array([[0, 1, 0], [2, 0, 3]], np.float32)
    outputs = client.infer("sdk-structured", {"words": words, "m": scipy.sparse.csr_array(dense)})
    assert [[each.tolist() for each in group] for group in outputs["y"].sequences()] == [
        [[[-1], [-2]], []],
        [],
        [[[-3]]],
    ]
    assert (outputs["y.lod"].tolist(), outputs["y.lod2"].tolist()) == ([0, 2, 2, 3], [0, 2, 2, 3])
    assert outputs["dense"].tolist() == outputs["m"].to_dense().tolist() == dense.tolist()
    flat = {"words": words.values, "words.lod": [0, 1, 3], "words.lod2": [0, 2]}
    outputs = client.infer("sdk-structured", flat | {"m": outputs["m"]}, outputs=["y", "m"])
    assert list(outputs) == ["y", "m.values", "m.indices", "m.shape", "m.indptr", "y.lod", "y.lod2"]
    assert (isinstance(outputs["m"], Sparse), outputs["y"].offsets[0].tolist()) == (True, [0, 1, 3])


def test_dlpack(server):
    class OnlyDlpack:
        __dlpack__, __dlpack_device__ = X.__dlpack__, X.__dlpack_device__

    with Client(server.grpc) as client:
        for x in OnlyDlpack(), torch.tensor([1.0, 0, 2], requires_grad=True)[::2]:
            assert client.infer("sdk-double", {"x": x})["y"].tolist() == [2, 4]
        echo = program([var("x", dtype="bfloat16")], [op("neg", "x", "y")])
        y = client.run(echo, {"x": torch.tensor([1.5], dtype=torch.bfloat16)})["y"]
        assert (y.dtype, y.tolist()) == (ml_dtypes.bfloat16, [-1.5])


@pytest.mark.parametrize("model", ["sdk-total", TOTAL], ids=["stored", "posted"])
def test_sequences(client, model):
    with client.sequence(model) as one, client.sequence(model) as other:
        with pytest.raises(errors.InvalidRequest):
            one.infer({"x": X})
        steps = [(one, 1), (other, 10), (one, 2), (other, 20)]
        assert [each.infer({"x": np.float32([x])})["y"].item() for each, x in steps] == [1, 10, 3, 30]
        assert one.infer({"x": X[:1]}, outputs=["twice", "total"]) == {"twice": 2, "total": 3}
        assert one.infer({"x": X[:1]}, last=True)["y"] == 5
    with pytest.raises(errors.ClientError, match="it has ended"):
        other.infer({"x": X[:1]})


def test_leaving_a_sequence_frees_it(server):
    with Client(server.grpc) as client, client.sequence("sdk-total") as sequence:
        sequence.infer({"x": X[:1]})
    body = {"inputs": [], "parameters": {"sequence_id": sequence.id, "sequence_end": True}}
    assert "is not open" in server.client.post("/v2/models/sdk-total/infer", json=body).text


def test_only_a_model_with_state_has_sequence_batching(server):
    config = server.client.get("/v2/models/sdk-total/config").json()
    assert config["sequence_batching"]["max_sequence_idle_microseconds"] > 0
    assert "sequence_batching" not in server.client.get("/v2/models/sdk-double/config").json()
    load = {"parameters": {"config": json.dumps(config)}}
    assert server.client.post("/v2/repository/models/sdk-total/load", json=load).status_code == 200


@pytest.mark.parametrize("address", ["grpc", "url"])
def test_concurrent_calls(server, address):
    async def run():
        async with AsyncClient(getattr(server, address)) as client:
            return await asyncio.gather(*(client.infer("sdk-double", {"x": X * n}) for n in range(20)))

    assert [each["y"].tolist() for each in asyncio.run(run())] == [[2 * n, 4 * n] for n in range(20)]


def test_a_model_whose_request_decides_the_dtype_is_described(client):
    nodes = [{"op": "null", "name": "x", "inputs": []}, {"op": "negative", "name": "y", "inputs": [[0, 0, 0]]}]
    symbol = {"nodes": nodes, "arg_nodes": [0], "heads": [[1, 0, 0]], "attrs": {"mxnet_version": ["int", 10901]}}
    described = client.push("sdk-open", {"net-symbol.json": json.dumps(symbol).encode()})
    assert (described.format, described.inputs[0].datatype) == ("mxnet", "FP32")
    assert described in client.models()


def test_weights_take_the_place_of_data_and_must_have_a_variable(server, tmp_path):
    source = "\ufeff" + json.dumps(program([var("x"), var("w", [2], data=[1, 1])], [op("mul", "x w", "y")]))
    with Client(server.url, timeout=1e15) as client:
        assert client.run(source, {"x": X})["y"].tolist() == [1, 2]
        client.push("sdk-weights", source, weights={"w": X})
        for outputs in client.infer("sdk-weights", {"x": X}), client.run(source, {"x": X}, weights={"w": X}):
            assert outputs["y"].tolist() == [1, 4]
        for name in "ww", "w.weight", "x":
            with pytest.raises(errors.ClientError, match="no such parameter"):
                client.run(source, {"x": X}, weights={name: X})
            with pytest.raises(errors.ClientError, match="no such parameter"):
                client.push("sdk-weights", source, weights={name: X})
        Symbol.from_program(WEIGHTED, {"w": 3 * X}).save(tmp_path / "net.json")
        client.push("sdk-weights", tmp_path / "net.json")
        assert client.infer("sdk-weights", {"x": X})["y"].tolist() == [3, 12]
        growing = program([var("x"), var("seen", role="state", next="y")], [op("concat", "seen x", "y")])
        with pytest.raises(errors.ClientError, match="`push` the program"):
            client.run(growing, {"x": X}, weights={"seen": X})


def test_a_ragged_value_never_passes_its_rows_off_as_sequences():
    ragged = Ragged(X, [0, 2])
    assert [each.tolist() for each in copy.deepcopy(ragged).sequences()] == [[1, 2]]
    with pytest.raises(ValueError, match="no offsets"):
        ragged.astype(np.float64).sequences()
