"""A ZipMap's output is a matrix, and every description of the model names its columns."""

import json

import numpy as np
import onnx
import pytest

import graphmill
from graphmill_client.wire.generated import inference_pb2, inference_pb2_grpc, management_pb2, management_pb2_grpc

CLASSES = ["dog", "cat", "émeu"]
MODEL = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["ai.onnx.ml": 1]>
    zipped (float[N, 3] x) => (seq(map(string, float)) chances) {
        chances = ai.onnx.ml.ZipMap<classlabels_strings = ["dog", "cat", "émeu"]>(x)
    }""")
OUTPUT = {"name": "chances", "datatype": "FP32", "shape": [-1, 3], "classes": CLASSES}


@pytest.fixture(scope="module")
def uploaded(server):
    return server.upload("zipped", MODEL).json()


def test_over_rest(server, uploaded):
    assert uploaded["outputs"] == server.client.get("/v2/models/zipped").json()["outputs"] == [OUTPUT]
    request = {"inputs": [{"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [0.25, 0.125, 0.5]}]}
    assert server.client.post("/v2/models/zipped/infer", json=request).json()["outputs"][0]["data"] == [
        0.25,
        0.125,
        0.5,
    ]
    request["outputs"] = [{"name": "chances", "parameters": {"classification": 2}}]
    reply = server.client.post("/v2/models/zipped/infer", json=request).json()
    assert reply["outputs"][0]["data"] == ["0.5:2:émeu", "0.25:0:dog"]


def test_over_grpc(channel, uploaded):
    request = inference_pb2.ModelMetadataRequest(name="zipped")
    metadata = inference_pb2_grpc.GRPCInferenceServiceStub(channel).ModelMetadata(request)
    assert json.loads(metadata.properties["chances.classes"]) == CLASSES
    described = management_pb2_grpc.ManagementStub(channel).DescribeModel(management_pb2.ModelReference(name="zipped"))
    assert described.outputs[0].classes == CLASSES


def test_in_process(tmp_path):
    onnx.save(MODEL, tmp_path / "model.onnx")
    with graphmill.load(tmp_path / "model.onnx") as model:
        assert model.signature.outputs[0].classes == tuple(CLASSES)
        assert model.run({"x": np.eye(3, dtype="f4")})["chances"].tolist() == np.eye(3).tolist()
