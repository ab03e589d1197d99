"""Inference bodies and headers that tritonclient never sends."""

import gzip
import json
import random

import msgspec
import numpy as np
import pytest

from tests.server.models import ONNX_TYPES, negate_request, tensor

NEGATE = "/v2/models/front-negate/infer"
JSON_LENGTH = "Inference-Header-Content-Length"
ELEMENTS = {
    "BOOL": True, "UINT8": 255, "UINT16": 65535, "UINT32": 2**32 - 1, "UINT64": 2**64 - 1, "INT8": -128,
    "INT16": -32768, "INT32": -(2**31), "INT64": -(2**63) + 1, "FP16": 0.125, "FP32": "NaN", "FP64": 0.1,
    "BF16": "-Infinity", "BYTES": 'é"[,',
}  # fmt: skip


@pytest.fixture(params=["short path", "app"])
def post(front, request):
    """A query string sends a request through FastAPI."""
    query = "?app" if request.param == "app" else ""
    return lambda path=NEGATE, **options: front.client.post(path + query, **options)


@pytest.mark.parametrize("shape", [[], [2, 1], [2, 0]], ids=str)
def test_every_datatype_in_json(post, shape):
    inputs = [tensor(name, np.full(shape, ELEMENTS[name], object).tolist(), name) for name in ONNX_TYPES]
    model = "front-matrices" if shape else "front-scalars"
    reply = post(f"/v2/models/{model}/versions/1/infer", json={"id": "é\r\n", "inputs": inputs})
    assert reply.headers["content-type"] == "application/json"
    outputs = [tensor(f"{name}_out", [ELEMENTS[name]] * int(np.prod(shape)), name, shape=shape) for name in ONNX_TYPES]
    assert reply.json() == {"model_name": model, "model_version": "1", "id": "é\r\n", "outputs": outputs}


def test_fifty_megabytes_in_json(front):
    x = (np.arange(12_500_000) % 1001).astype("f4")
    request = {"inputs": [{"name": "x", "datatype": "FP32", "shape": x.shape, "data": x}]}
    reply = front.client.post(NEGATE, content=msgspec.json.encode(request, enc_hook=np.ndarray.tolist))
    np.testing.assert_array_equal(np.array(msgspec.json.decode(reply.content)["outputs"][0]["data"], "f4"), -x)


def test_json_and_binary_tensors_mix(post):
    b = {"name": "b", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}
    outputs = [{"name": "difference", "parameters": {"binary_data": False}}, {"name": "sum"}]
    request = {"inputs": [tensor("a", [[5, 7]]), b], "outputs": outputs, "parameters": {"binary_data_output": True}}
    head = json.dumps(request).encode()
    content = head + np.array([1, 2], "f4").tobytes()
    reply = post("/v2/models/front-pair/infer", content=content, headers={JSON_LENGTH: str(len(head))})
    split = int(reply.headers[JSON_LENGTH])
    difference, total = json.loads(reply.content[:split])["outputs"]
    assert (difference["data"], total["parameters"], "data" in total) == ([4, 5], {"binary_data_size": 8}, False)
    assert np.frombuffer(reply.content[split:], "f4").tolist() == [6, 9]


def test_a_body_with_no_json(post):
    x = np.arange(100_000, dtype="f4")
    reply = post(content=x.tobytes(), headers={JSON_LENGTH: "0"})
    np.testing.assert_array_equal(np.frombuffer(reply.content[int(reply.headers[JSON_LENGTH]) :], "f4"), -x)
    assert "expected 4 bytes" in post(content=b"12345", headers={JSON_LENGTH: "0"}).json()["error"]
    assert "has 2" in post("/v2/models/front-pair/infer", content=b"1234", headers={JSON_LENGTH: "0"}).json()["error"]


@pytest.mark.parametrize(
    ("accepted", "coding"),
    [("gzip", "gzip"), ("gzip;q=0.5, deflate", "deflate"), ("gzip, deflate", None), ("gzip;q=0", None), ("br", None)],
)
def test_reply_compression(post, accepted, coding):
    reply = post(json=negate_request(1), headers={"Accept-Encoding": accepted})
    assert (reply.headers.get("content-encoding"), reply.json()["outputs"][0]["data"]) == (coding, [-1])
    assert "content-encoding" not in post(json={}, headers={"Accept-Encoding": accepted}).headers


def with_input(**changes):
    return json.dumps({"inputs": [{"name": "x", "datatype": "FP32", "shape": [2], **changes}]}).encode()


SIZED = with_input(parameters={"binary_data_size": 4})


@pytest.mark.parametrize(
    ("body", "headers", "message"),
    [
        (with_input(data=[1, 2, 3]), {}, "input 'x': expected 2 elements for shape [2], got 3"),
        (with_input(data=[1, "a"]), {}, "input 'x': expected FP32 elements, got \"a\""),
        (with_input(), {}, "input 'x': expected data or binary_data_size, got neither"),
        (with_input(data=[1], shape=[-1]), {}, "input 'x': expected a shape with no negative size, got [-1]"),
        (with_input(data=[1], shape=[2**63]), {}, "input 'x': expected a shape of at most"),
        (with_input(data=[1], shape=[2**39]), {}, "got 1"),
        (with_input(data=[1], shape=[1.5]), {}, "$.inputs[0].shape[0]"),
        (with_input(parameters={"shared_memory_region": "r"}), {}, "'shared_memory_region'"),
        (SIZED + b"1234", {JSON_LENGTH: str(len(SIZED))}, "input 'x': expected 8 bytes for FP32 of shape [2], got 4"),
        (SIZED + b"12", {JSON_LENGTH: str(len(SIZED))}, "within the 2 bytes left, got 4"),
        (with_input(data=[1, 2]) + b"1", {JSON_LENGTH: str(len(with_input(data=[1, 2])))}, "expected 0 bytes"),
        (b"{}", {JSON_LENGTH: "3"}, "the body has 2 bytes"),
        (b"{}", {JSON_LENGTH: "-1"}, "expected a number of bytes"),
        (b"{}", {}, "missing required field `inputs`"),
        (b"", {}, "cannot read the body"),
        (b"request.json", {}, "on line 1, near 'request.json'"),
        (b'{\n"inputs": [] // none\n}', {}, "JSON has no comments, but there is one on line 2"),
        ("{}".encode("utf-16"), {}, "save it as UTF-8"),
        (b"\xef\xbb\xbf" + with_input(data=[1]), {}, "expected 2 elements"),
        (b'{"inputs": [], "id": "\xff"}', {}, "cannot read the body"),
        (b'{"inputs": [], "parameters": {"a": ' + b"[" * 10**6, {}, "cannot read the body"),
        (b'{"inputs": [], "parameters": {"timeout": -1}}', {}, "'timeout': expected a whole number"),
        (b"{}", {"Content-Encoding": "br"}, "expected gzip or deflate"),
        (b"{}", {"Content-Encoding": "gzip"}, "not gzip data"),
        (gzip.compress(b"{}", mtime=0)[:-3], {"Content-Encoding": "gzip"}, "ends before"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_bodies(post, body, headers, message):
    reply = post(content=body, headers=headers)
    assert reply.status_code == 400
    assert message in reply.json()["error"]


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("POST", "/v2/models/front-nothing/infer", 404),
        ("POST", "/v2/models/front-negate/versions/9/infer", 404),
        ("POST", "/v2/models/front-negate/versions/x/infer", 404),
        ("POST", f"/v2/models/front-negate/versions/{'9' * 5000}/infer", 404),
        ("POST", "/v2/repository/models/front-nothing/load", 404),
        ("GET", "/v2/models/%ff%00/stats", 404),
        ("GET", "/v3", 404),
        ("PUT", "/v2/health/live", 405),
        ("GET", "/v1/models/front-negate?version=x", 400),
    ],
    ids=lambda value: str(value)[:50],
)
def test_every_error_has_one_form(front, method, path, status):
    reply = front.client.request(method, path, content=b"{}")
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/json")
    assert list(reply.json()) == ["error"]


ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2,
    2**64,
    10**400,
    1.5,
    float("nan"),
    "",
    "x",
    "BYTES",
    "\ud800",
    [],
    [[]],
    [0, 2**62],
    {},
]


def mutated(value, rng):
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy = value.copy()
    copy[key] = mutated(value[key], rng)
    return copy


def test_mutated_requests_never_get_500(front):
    rng = random.Random(0)
    binary = {"name": "b", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}
    request = {
        "id": "1",
        "inputs": [tensor("a", [[1, 2]]), binary],
        "outputs": [{"name": "sum", "parameters": {"binary_data": True, "classification": 1}}],
        "parameters": {"timeout": 10**8, "binary_data_output": False, "sequence_id": 0},
    }
    statuses = set()
    for _ in range(1000):
        head = bytearray(json.dumps(mutated(request, rng)).encode())
        if rng.random() < 0.2:
            head[rng.randrange(len(head))] = rng.randrange(256)
        headers = {JSON_LENGTH: str(len(head))}
        reply = front.client.post("/v2/models/front-pair/infer", content=bytes(head) + bytes(8), headers=headers)
        assert reply.status_code in (200, 400, 504), (head, reply.text)
        statuses.add(reply.status_code)
    assert statuses >= {200, 400}
