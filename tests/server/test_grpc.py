"""gRPC messages that tritonclient never sends, built with its classes so that they check our numbering."""

import asyncio
import random
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
from google.protobuf import descriptor_pool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tritonclient.grpc import InferResult, service_pb2, service_pb2_grpc

from graphmill.program.errors import InvalidRequest, Unavailable
from graphmill.server.calls import Answer
from graphmill.server.grpc import inference
from tests.server.models import ONNX_TYPES

INFER = "/inference.GRPCInferenceService/ModelInfer"
CONTENTS = {
    "BOOL": ("bool", True), "UINT8": ("uint", 255), "UINT16": ("uint", 65535), "UINT32": ("uint", 2**32 - 1),
    "UINT64": ("uint64", 2**64 - 1), "INT8": ("int", -128), "INT16": ("int", -32768), "INT32": ("int", -(2**31)),
    "INT64": ("int64", -(2**63) + 1), "FP32": ("fp32", 0.5), "FP64": ("fp64", 0.1), "BYTES": ("bytes", b"\xff"),
}  # fmt: skip


@pytest.fixture
def stub(channel):
    return service_pb2_grpc.GRPCInferenceServiceStub(channel)


def int8_request(raw=(), **changes):
    inputs = [{"name": "x", "datatype": "INT8", "shape": [2]} | changes]
    return service_pb2.ModelInferRequest(model_name="front-bytes", inputs=inputs, raw_input_contents=raw)


def test_typed_contents(stub):
    request = service_pb2.ModelInferRequest(model_name="front-matrices", id="7")
    for name in ONNX_TYPES:
        field, value = CONTENTS.get(name, (None, None))
        contents = {f"{field}_contents": [value] * 2} if field else None
        request.inputs.add(name=name, datatype=name, shape=[1, 2 if field else 0], contents=contents)
    reply = stub.ModelInfer(request, timeout=60)
    assert (reply.id, reply.model_version, len(reply.raw_output_contents)) == ("7", "1", len(ONNX_TYPES))
    for name, (_, value) in CONTENTS.items():
        assert InferResult(reply).as_numpy(f"{name}_out").tolist() == [[value] * 2]


@pytest.mark.parametrize(
    ("request_message", "details"),
    [
        (int8_request(contents={"int_contents": [1]}), "expected 2 elements in int_contents for shape [2], got 1"),
        (
            int8_request(contents={"int_contents": [1, 128]}),
            "input 'x': expected elements in the range of INT8, got 128",
        ),
        (int8_request(contents={"fp32_contents": [1, 2]}), "in int_contents, got fp32_contents"),
        (int8_request([b"12"], contents={"int_contents": [1, 2]}), "got both"),
        (int8_request([b"123"]), "input 'x': expected 2 bytes for INT8 of shape [2], got 3"),
        (int8_request([b"12", b"12"]), "for each of 1 inputs, got 2"),
        (int8_request([b""], shape=[-5]), "no negative size"),
        (int8_request([b"12"], name="é" * 100_000), "expected one of ['x']"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests(stub, request_message, details):
    with pytest.raises(grpc.RpcError) as raised:
        stub.ModelInfer(request_message)
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert details in raised.value.details()


def test_many_calls_at_once(stub):
    arrays = [np.array([number % 100, number // 100], "i1").tobytes() for number in range(2000)]
    calls = [stub.ModelInfer.future(int8_request([data])) for data in arrays]
    assert [call.result().raw_output_contents[0] for call in calls] == arrays


def test_mutated_messages_are_never_the_servers_fault(channel):
    rng, codes = random.Random(0), set()
    for _ in range(500):
        request = rng.choice([int8_request([b"12"]), int8_request(contents={"int_contents": [1, 2]})])
        request.outputs.add(name="x_out").parameters["classification"].int64_param = 1
        data = bytearray(request.SerializeToString())
        data[rng.randrange(len(data))] = rng.randrange(256)
        codes.add(channel.unary_unary(INFER).future(bytes(data)).code().name)
    assert codes == {"OK", "INVALID_ARGUMENT", "NOT_FOUND"}


def test_health(channel):
    health = health_pb2_grpc.HealthStub(channel)
    assert health.Check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
    assert health.List(health_pb2.HealthListRequest()).statuses[""].status == health_pb2.HealthCheckResponse.SERVING
    watch = health.Watch(health_pb2.HealthCheckRequest(service="inference.GRPCInferenceService"))
    assert next(watch).status == health_pb2.HealthCheckResponse.SERVING
    watch.cancel()
    with pytest.raises(grpc.RpcError, match="NOT_FOUND"):
        health.Check(health_pb2.HealthCheckRequest(service="nothing"))


def test_reflection_describes_messages_as_triton_does(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    pool = descriptor_pool.DescriptorPool(database)
    assert {pool.FindServiceByName(name).name for name in database.get_services()} == {
        "GRPCInferenceService",
        "Management",
        "Health",
        "ServerReflection",
    }

    def compare(ours, theirs):
        for field in ours.fields if theirs.fields else ():
            if field.full_name == "inference.ModelMetadataResponse.properties":
                continue  # the protocol has it, and Triton does not
            twin = theirs.fields_by_number[field.number]
            assert (field.name, field.type, field.is_repeated) == (twin.name, twin.type, twin.is_repeated)
            if field.message_type:
                compare(field.message_type, twin.message_type)

    tritons = service_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"].methods_by_name
    for method in pool.FindServiceByName("inference.GRPCInferenceService").methods:
        compare(method.input_type, tritons[method.name].input_type)
        compare(method.output_type, tritons[method.name].output_type)


def test_a_stop_leaves_no_request_of_a_full_stream_run_but_unanswered(monkeypatch):
    started, replies = [], []
    monkeypatch.setattr(inference, "MOST_RUNNING_PER_STREAM", 2)
    monkeypatch.setattr(inference, "infer", lambda *_: started.append(Answer()) or started[-1])

    async def requests():
        for number in range(9):
            yield SimpleNamespace(id=str(number))

    async def write(reply):
        replies.append(reply.infer_response.id)

    async def main():
        runtime = SimpleNamespace(stopping=asyncio.Event())
        stream = asyncio.create_task(inference.infer_stream(runtime, requests(), SimpleNamespace(write=write)))
        await asyncio.sleep(0.01)
        runtime.stopping.set()
        await asyncio.sleep(0.01)
        for answer in started:
            answer.settle(InvalidRequest("any outcome"))
        await stream

    with pytest.raises(Unavailable, match="stopping"):
        asyncio.run(main())
    assert (len(started), replies) == (2, ["0", "1"])
