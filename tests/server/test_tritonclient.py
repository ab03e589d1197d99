"""tritonclient, unchanged, over HTTP and gRPC."""

import queue

import ml_dtypes
import numpy as np
import pytest
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

from tests.server.models import NEGATE, ONNX_TYPES, Triton
from tests.support.server import wait_for

A, B = np.array([[1, 2], [3, 4]], "f4"), np.array([[10, 20], [30, 50]], "f4")
protocols = pytest.mark.parametrize("triton", ["binary", "grpc"], indirect=True)


def extremes(datatype):
    if datatype == "BYTES":
        return np.array([b"", b"\xff\x00", "é".encode(), b"NaN"], object)
    if datatype == "BOOL":
        return np.array([True, False, False, True])
    dtype = ml_dtypes.bfloat16 if datatype == "BF16" else triton_to_np_dtype(datatype)
    if "INT" in datatype:
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0, 1], dtype)
    return np.array([np.nan, -np.inf, ml_dtypes.finfo(dtype).max, 0.1], dtype)


@protocols
@pytest.mark.parametrize("shape", [(), (2, 2), (0, 3)], ids=str)
def test_every_datatype(triton, shape):
    feed = {datatype: np.resize(extremes(datatype), shape) for datatype in ONNX_TYPES}
    got = triton.infer("front-matrices" if shape else "front-scalars", feed)
    assert list(got) == [f"{name}_out" for name in feed]
    for name, array in feed.items():
        assert got[f"{name}_out"].shape == shape
        assert repr(got[f"{name}_out"].tolist()) == repr(array.tolist())


def test_non_finite_numbers(triton):
    x = np.array([np.nan, np.inf, -np.inf, 1], "f4")
    np.testing.assert_array_equal(triton.infer("front-negate", {"x": x}, ["y"])["y"], -x, strict=True)


@protocols
def test_fifty_megabytes(front, triton):
    x = (np.arange(12_500_000) % 1001).astype("f4")
    np.testing.assert_array_equal(triton.infer("front-negate", {"x": x}, ["y"])["y"], -x, strict=True)
    with pytest.raises(InferenceServerException, match="unknown input"):
        triton.infer("front-negate", {"z": x})
    [front_end] = front.children("front end")
    wait_for(lambda: front_end.memory_info().rss < 150 << 20, seconds=30)


@pytest.mark.parametrize("wanted", [[], ["difference"], ["difference", "sum"]], ids=str)
def test_outputs_come_as_asked(triton, wanted):
    got = triton.infer("front-pair", {"b": B, "a": A}, wanted)
    assert list(got) == (wanted or ["sum", "difference"])
    for name, array in got.items():
        np.testing.assert_array_equal(array, A + B if name == "sum" else A - B)


@pytest.mark.parametrize(
    ("feed", "outputs", "message"),
    [
        ({"a": A, "bb": B}, [], r"unknown input 'bb'.*expected one of \['a', 'b'\]"),
        ({"a": A}, [], "input 'b' is missing"),
        ({"a": A, "b": B.astype("f8")}, [], "input 'b': expected datatype FP32, got FP64"),
        ({"a": A, "b": B.ravel()}, [], r"input 'b': expected shape \[-1, 2\], got \[4\]"),
        ({"a": A, "b": B}, ["summ"], "unknown output 'summ'"),
        ({"a": A, "b": B}, ["sum", "sum"], "output 'sum' is asked for 2 times"),
    ],
)
def test_a_request_that_does_not_fit(triton, feed, outputs, message):
    with pytest.raises(InferenceServerException, match=message) as raised:
        triton.infer("front-pair", feed, outputs)
    assert raised.value.status() in ("400", "StatusCode.INVALID_ARGUMENT")


def test_classification(triton):
    got = triton.infer("front-pair", {"a": A, "b": B}, [triton.output("difference", class_count=5), "sum"])
    assert got["difference"].astype("U").tolist() == [["-9.0:0", "-18.0:1"], ["-27.0:0", "-46.0:1"]]
    np.testing.assert_array_equal(got["sum"], A + B)
    x = np.array([-128, 5, 127, 5], "i1")
    got = triton.infer("front-bytes", {"x": x}, [triton.output("x_out", class_count=3)])
    assert got["x_out"].astype("U").tolist() == ["127:2", "5:1", "5:3"]


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_compression(triton, coding):
    options = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    if triton.wire == "grpc":
        options = {"compression_algorithm": coding}
    x = np.arange(100_000, dtype="f4")
    np.testing.assert_array_equal(triton.infer("front-negate", {"x": x}, ["y"], **options)["y"], -x)


@protocols
def test_timeouts(triton):
    assert triton.infer("front-negate", {"x": A[0]}, timeout=60_000_000, priority=1)["y"].tolist() == [-1, -2]
    with pytest.raises(InferenceServerException) as raised:
        triton.infer("front-negate", {"x": A[0]}, timeout=1)
    assert raised.value.status() in ("504", "StatusCode.DEADLINE_EXCEEDED")


@protocols
def test_shared_memory_is_refused_by_name(triton):
    output = triton.output("y")
    output.set_shared_memory("region", 8)
    with pytest.raises(InferenceServerException, match="output 'y': parameter 'shared_memory_"):
        triton.infer("front-negate", {"x": A[0]}, [output])
    with pytest.raises(InferenceServerException, match="shared memory is not supported"):
        triton.client.register_system_shared_memory("region", "/key", 8)
    triton.client.unregister_system_shared_memory()
    triton.client.unregister_cuda_shared_memory("region")
    assert not triton.fields("get_system_shared_memory_status")
    assert not triton.fields("get_cuda_shared_memory_status")


@protocols
def test_health_metadata_and_config(triton):
    client = triton.client
    assert (client.is_server_live(), client.is_server_ready()) == (True, True)
    assert client.is_model_ready("front-pair", "1")
    assert not client.is_model_ready("front-pair", "2")
    assert not client.is_model_ready("front-nothing")
    assert "statistics" in triton.fields("get_server_metadata")["extensions"]
    metadata = triton.fields("get_model_metadata", "front-pair", "1")
    assert metadata["versions"] == ["1"]
    assert [(each["name"], each["datatype"], list(map(int, each["shape"]))) for each in metadata["outputs"]] == [
        ("sum", "FP32", [-1, 2]),
        ("difference", "FP32", [-1, 2]),
    ]
    config = triton.fields("get_model_config", "front-matrices")
    config = config.get("config", config)
    assert config.get("max_batch_size", 0) == 0
    assert [each["data_type"] for each in config["input"]] == [
        "TYPE_STRING" if datatype == "BYTES" else f"TYPE_{datatype}" for datatype in ONNX_TYPES
    ]
    with pytest.raises(InferenceServerException, match="unknown model 'front-nothing'"):
        client.get_model_metadata("front-nothing")


@protocols
def test_repository_and_statistics(triton):
    client, name = triton.client, f"front-loaded-{triton.wire}"

    def states():
        index = triton.fields("get_model_repository_index")
        return [each["state"] for each in (index["models"] if triton.wire == "grpc" else index) if each["name"] == name]

    client.load_model(name, config='{"backend": "onnxruntime"}', files={"file:1/m.onnx": NEGATE.SerializeToString()})
    assert states() == ["READY"]
    for _ in range(3):
        assert triton.infer(name, {"x": A[0]})["y"].tolist() == [-1, -2]
    with pytest.raises(InferenceServerException):
        triton.infer(name, {"x": A})
    [entry] = triton.fields("get_inference_statistics", name)["model_stats"]
    counts = {key: int(each.get("count", 0)) for key, each in entry["inference_stats"].items()}
    ran = dict.fromkeys(["success", "queue", "compute_input", "compute_infer", "compute_output"], 3)
    assert counts == ran | {"fail": 1, "cache_hit": 0, "cache_miss": 0}
    assert (entry["version"], int(entry["inference_count"]), int(entry["execution_count"])) == ("1", 3, 3)
    assert name in [each["name"] for each in triton.fields("get_inference_statistics")["model_stats"]]

    client.unload_model(name)
    assert (states(), client.is_model_ready(name)) == (["UNAVAILABLE"], False)
    with pytest.raises(InferenceServerException, match="is unloaded"):
        triton.infer(name, {"x": A[0]})
    client.load_model(name)
    assert triton.infer(name, {"x": A[0]})["y"].tolist() == [-1, -2]
    with pytest.raises(InferenceServerException, match="sequence_batching is not supported"):
        client.load_model(name, config='{"sequence_batching": {}}')


def test_a_stream_keeps_its_order_and_outlives_errors(front):
    triton, replies = Triton(front, "grpc"), queue.Queue()
    with triton.client as client:
        client.start_stream(lambda result, error: replies.put((result, error)))
        for number in range(600):
            inputs = triton.inputs({"index": np.array([number % 4])})
            client.async_stream_infer("front-pick", inputs, request_id=str(number))
    for number in range(600):
        result, error = replies.get_nowait()
        if number % 4 == 3:
            assert "Gather" in error.message()
        else:
            assert (result.get_response().id, result.as_numpy("y").tolist()) == (str(number), [number % 4 * 10 + 10])
            assert result.get_response().parameters["triton_final_response"].bool_param
