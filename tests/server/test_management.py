"""/v1, its gRPC twins, and the metrics."""

import io
import json
import random
import re
import tarfile

import grpc
import numpy as np
import onnx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from graphmill.program.json_form import program_from_json
from graphmill.program.proto_form import program_to_proto
from graphmill.runtime.programs import MOST_PROGRAMS
from graphmill_client.wire.generated import inference_pb2, management_pb2, management_pb2_grpc
from tests.server.models import ABSOLUTE, NEGATE, negate_request, parse, scratch_files, tensor
from tests.support.server import Server

MODEL = NEGATE.SerializeToString()
PROGRAM = {
    "inputs": ["x"],
    "outputs": ["y"],
    "blocks": [
        {
            "vars": [{"name": "x", "dtype": "float32", "shape": [-1]}],
            "ops": [{"type": "scale", "inputs": ["x"], "outputs": ["y"], "attrs": {"scale": -1}}],
        }
    ],
}
FORM = {"Content-Type": "multipart/form-data; boundary=cut"}


def answer(server, name, value=3):
    reply = server.client.post(f"/v2/models/{name}/infer", json=negate_request(value))
    return reply.json()["outputs"][0]["data"][0] if reply.status_code == 200 else reply.status_code


def form(*parts, end=b"--cut--\r\n"):
    return b"".join(b"--cut\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n" % part for part in parts) + end


def archive():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        entry = tarfile.TarInfo("folder/model.onnx")
        entry.size = len(MODEL)
        tar.addfile(entry, io.BytesIO(MODEL))
    return buffer.getvalue()


UPLOADS = {
    "bare": {"content": MODEL, "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
    "chunked": {"content": [MODEL[:9], MODEL[9:]], "params": {"options": '{"devices": ["cpu"]}'}},
    "form": {"files": {"files": ("../../é.onnx", MODEL)}, "data": {"options": '{"devices": ["cpu"]}'}},
    "field": {"content": form((b'name="files"', MODEL)), "headers": FORM},
    "archive": {"content": archive()},
    "program": {"json": PROGRAM},
}


@pytest.mark.parametrize("kind", UPLOADS)
def test_ways_to_upload(front, kind):
    reply = front.client.post(f"/v1/models/front-{kind}", **UPLOADS[kind])
    assert reply.status_code == 201, reply.text
    assert reply.json()["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1]}]
    assert answer(front, f"front-{kind}") == -3
    assert not scratch_files(front)


def test_an_upload_of_several_files(front, tmp_path):
    model = parse("add (float[1] x) => (float[N] y) { y = Add(x, w) }")
    weights = np.arange(1_000_000, dtype="f4")
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    assert front.upload("front-external", {path.name: path for path in tmp_path.iterdir()}).status_code == 201
    reply = front.client.post("/v2/models/front-external/infer", json=negate_request(3))
    np.testing.assert_array_equal(reply.json()["outputs"][0]["data"], weights + 3)


def test_versions(front):
    client, path = front.client, "/v1/models/front.Versions_1"
    assert [front.upload("front.Versions_1", model).json()["version"] for model in (NEGATE, ABSOLUTE)] == [1, 2]
    assert (answer(front, "front.Versions_1"), answer(front, "front.Versions_1/versions/1")) == (3, -3)
    described = client.get(path).json()
    assert (described["version"], described["versions"], described["format"]) == (2, [1, 2], "onnx")
    assert described in client.get("/v1/models").json()["models"]
    executors = client.get(f"{path}/executors", params={"version": 1}).json()
    assert list(executors) == ["executors", "building", "notes"]
    assert sum(each["runs"] for each in executors["executors"]) >= 1  # models with one content share their executors
    assert client.delete(path, params={"version": 2}).json()["deleted"] == [2]
    assert answer(front, "front.Versions_1") == -3
    assert client.delete(path).json()["deleted"] == [1]
    assert [answer(front, "front.Versions_1"), client.get(path).status_code, client.delete(path).status_code] == [
        404
    ] * 3


@pytest.mark.parametrize(
    ("query", "body"), [("verison=1", b""), ("version=", b""), ("version=1&version=2", b""), ("", b'{"version": 1}')]
)
def test_a_mistake_in_naming_a_version_deletes_nothing(front, query, body):
    assert front.client.request("DELETE", f"/v1/models/front-negate?{query}", content=body).status_code == 400
    assert answer(front, "front-negate") == -3


FILE = b'name="files"; filename="m.onnx"', MODEL


@pytest.mark.parametrize(
    ("content", "headers", "message"),
    [
        (b"", {}, "empty"),
        (MODEL[:-9], {}, ""),
        (parse("g (float[N] x) => (float[N] y) { y = Nothing(x) }").SerializeToString(), {}, "Nothing"),
        (b'{"blocks": 1}', {}, "blocks"),
        (b"--cut\r\n\0\r\n", FORM, "cannot read the multipart body"),
        (form(FILE, end=b""), FORM, "ends before its last boundary"),
        (form(FILE, FILE), FORM, "two files named 'm.onnx'"),
        (form(FILE, (b'name="option"', b"{}")), FORM, "got 'option'"),
        (form(FILE, (b'name="options"', b'{"speed": 1}')), FORM, "`speed`"),
        (form(FILE, (b'name="options"', b'{"devices": ["abacus"]}')), FORM, "abacus"),
        (MODEL, {"Content-Encoding": "gzip"}, "Content-Encoding"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_upload_leaves_the_old_version_serving(front, content, headers, message):
    reply = front.client.post("/v1/models/front-negate", content=content, headers=headers)
    assert (reply.status_code, message in reply.json()["error"]) == (400, True), reply.text
    assert front.client.get("/v1/models/front-negate").json()["versions"] == [1]
    assert answer(front, "front-negate") == -3
    assert not scratch_files(front)


def test_mutated_forms_never_get_500(front):
    rng = random.Random(0)
    for _ in range(200):
        body = bytearray(form((b"name=\"files\"; filename*=utf-8''m", b""), (b'name="options"', b'{"devices": []}')))
        body[rng.randrange(len(body))] = rng.choice(b"\r\n-\";*='\0\xff")
        reply = front.client.post("/v1/models/front-fuzzed", content=bytes(body), headers=FORM)
        assert reply.status_code == 400, body


@pytest.mark.parametrize("name", [".hidden", "-flag", "a b", "é", "a%0A", "a" * 129])
def test_bad_names(front, name):
    reply = front.upload(name, MODEL)
    assert (reply.status_code, "model name" in reply.json()["error"]) == (400, True)


def test_pages_from_other_sites_change_nothing(front):
    rebound = {"Origin": "http://site.example", "Host": "site.example"}
    for headers in {"Origin": "https://site.example"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, rebound:
        for method, path in [
            ("POST", "/v1/models/front-negate"),
            ("DELETE", "/v1/models/front-negate"),
            ("POST", "/v2/repository/models/front-negate/unload"),
            ("POST", "/v2/models/front-negate/infer"),
        ]:
            reply = front.client.request(method, path, content=MODEL, headers=headers)
            assert (reply.status_code, list(reply.json())) == (403, ["error"])
    reply = front.client.post("/v2/models/front-negate/infer", json=negate_request(1), headers={"Origin": front.url})
    assert reply.json()["model_version"] == "1"


def test_run(front):
    for value in 1, 2:
        reply = front.client.post("/v1/run", json=negate_request(value, program=PROGRAM))
        assert reply.json()["outputs"] == [tensor("y", [-value])]
    x = {"name": "x", "datatype": "FP32", "shape": [1], "parameters": {"binary_data_size": 4}}
    head = json.dumps({"program": PROGRAM, "inputs": [x], "parameters": {"binary_data_output": True}}).encode()
    headers = {"Inference-Header-Content-Length": str(len(head))}
    reply = front.client.post("/v1/run", content=head + np.float32(5).tobytes(), headers=headers)
    assert reply.content.endswith(np.float32(-5).tobytes())

    unknown_op = json.loads(json.dumps(PROGRAM).replace('"type": "scale"', '"type": "scael"'))
    for request, message in [
        (negate_request(1), "`program`"),
        (negate_request(1, program=7), "object"),
        (negate_request(1, program=unknown_op), "scael"),
        ({"program": PROGRAM, "inputs": []}, "input 'x' is missing"),
    ]:
        reply = front.client.post("/v1/run", json=request)
        assert (reply.status_code, message in reply.json()["error"]) == (400, True), reply.text


@pytest.mark.slow
def test_a_program_that_was_evicted_runs_again(tmp_path):
    with Server(tmp_path) as server:
        for scale in [*range(MOST_PROGRAMS + 3), 0, 1]:
            program = json.loads(json.dumps(PROGRAM).replace('"scale": -1', f'"scale": {scale}'))
            reply = server.client.post("/v1/run", json=negate_request(2, program=program))
            assert reply.json()["outputs"] == [tensor("y", [2 * scale])]


def test_grpc_twins(front, channel):
    stub, pb = management_pb2_grpc.ManagementStub(channel), management_pb2
    parts = [
        pb.UploadModelRequest(name="front-twin", options={"devices": ["cpu"]}, file_name="m.onnx", data=MODEL[:9]),
        pb.UploadModelRequest(data=MODEL[9:]),
    ]
    described, reference = stub.UploadModel(iter(parts)), pb.ModelReference(name="front-twin")
    assert (described.version, described.format, described.inputs[0].shape) == (1, "onnx", [-1])
    with pytest.raises(grpc.RpcError, match="INVALID_ARGUMENT"):
        stub.UploadModel(iter(parts[:1]))
    assert (answer(front, "front-twin"), scratch_files(front)) == (-3, [])
    assert stub.DescribeModel(reference) == described
    assert described in stub.ListModels(pb.ListModelsRequest()).models
    assert sum(each.runs for each in stub.ListExecutors(reference).executors) >= 1
    assert stub.DeleteModel(reference).deleted == [1]
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        stub.DescribeModel(reference)

    ops = json.loads(stub.ListOps(pb.ListOpsRequest()).ops_json)
    assert {"scale", "onnx.Conv"} <= {op["type"] for op in ops}
    assert front.client.get("/v1/ops").json() == {"ops": ops}

    x = {"name": "x", "datatype": "FP32", "shape": [1], "contents": {"fp32_contents": [4]}}
    request = inference_pb2.ModelInferRequest(inputs=[x])
    program = program_to_proto(program_from_json(json.dumps(PROGRAM).encode()))
    for source in {"program": program}, {"program_json": json.dumps(PROGRAM)}:
        assert stub.Run(pb.RunRequest(request=request, **source)).raw_output_contents == [np.float32(-4).tobytes()]


def test_openapi(front):
    reply = front.client.get("/openapi.json")
    document = reply.json()
    assert {"/v1/models/{name}", "/v1/run", "/v2/models/{name}/infer", "/v2/repository/index"} <= set(document["paths"])
    assert set(re.findall(r'"#/components/schemas/(\w+)"', reply.text)) <= set(document["components"]["schemas"])
    assert "/openapi.json" in front.client.get("/docs").text
    example = document["paths"]["/v1/run"]["post"]["requestBody"]["content"]["application/json"]["example"]
    assert front.client.post("/v1/run", json=example).json()["outputs"][0]["data"] == [0.5, 1]


def test_metrics(front):
    front.upload("front-counted", parse("counted (float[N] x) => (float[N] y) { y = Relu(x) }"))
    assert [answer(front, "front-counted", value) for value in (1, 2, "text")] == [1, 2, 400]
    assert answer(front, "front-never-uploaded") == 404
    text = front.client.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def total(name, **labels):
        found = [
            each.value for each in samples if each.name == f"graphmill_{name}" and labels.items() <= each.labels.items()
        ]
        assert found, name
        return sum(found)

    model = {"model": "front-counted", "version": "1"}
    assert total("requests_total", protocol="rest", **model) == total("request_seconds_count", **model) == 3
    assert total("request_errors_total", error="InvalidRequest", **model) == 1
    assert total("queue_seconds_bucket", le="+Inf", **model) == total("compute_seconds_count", **model) == 2
    assert total("batch_size_bucket", le="1.0", **model) == total("batch_size_sum", **model) == 2
    assert total("executors", **model) >= 1
    assert total("cache_misses_total", **model) >= 1
    assert 0 < total("device_memory_total_bytes", device="cpu") >= total("model_memory_bytes", **model)
    assert "never-uploaded" not in text
    assert len({(each.name, *each.labels.items()) for each in samples}) == len(samples)
