"""POST /v1/check and its gRPC twin."""

import json

import grpc
import pytest

from graphmill.program.proto_form import program_to_proto
from graphmill_client.wire.generated import management_pb2, management_pb2_grpc
from tests.support.written import program_of, written

VARIABLES = [
    {"name": "words", "dtype": "float32", "shape": [-1, 2], "kind": "ragged"},
    {"name": "w", "dtype": "float32", "shape": [2, 3], "role": "parameter"},
    {"name": "any", "dtype": "int32"},
]
RIGHT = "y = matmul(sequence_pool(words), w)\nreturn y"
WRONG = "a = reul(words)\ny = matmul(w, w)\nreturn y"


def test_types_over_http(server):
    reply = server.client.post("/v1/check", json={"program": written(RIGHT, VARIABLES)})
    assert reply.json()["vars"] == {
        "words": {"dtype": "float32", "shape": [-1, 2], "kind": "ragged", "levels": 1},
        "w": {"dtype": "float32", "shape": [2, 3]},
        "any": {"dtype": "int32", "shape": None},
        "t0": {"dtype": "float32", "shape": [-1, 2]},
        "y": {"dtype": "float32", "shape": [-1, 3]},
    }


def test_faults_over_http(server):
    reply = server.client.post("/v1/check", json={"program": written(WRONG, VARIABLES)})
    faults = reply.json()["faults"]
    assert (reply.status_code, [(each["op"], each.get("suggestion")) for each in faults]) == (
        400,
        [(0, "relu"), (1, None)],
    )
    assert reply.json()["error"] == "; ".join(each["message"] for each in faults)


@pytest.mark.parametrize("body", [{}, {"program": 1}, {"program": {"outputs": [], "blocks": []}}])
def test_what_is_no_program_is_refused(server, body):
    assert server.client.post("/v1/check", json=body).status_code == 400


def test_over_grpc(channel):
    check = management_pb2_grpc.ManagementStub(channel).Check
    reply = check(management_pb2.CheckRequest(program=program_to_proto(program_of(RIGHT, VARIABLES))))
    found = {each.name: each for each in reply.vars}
    assert (found["y"].dtype, found["y"].shape, found["words"].levels) == ("float32", [-1, 3], 1)
    assert found["any"].unknown_rank
    wrong = json.dumps(written(WRONG, VARIABLES))
    with pytest.raises(grpc.RpcError, match=r"(?s)INVALID_ARGUMENT.*relu"):
        check(management_pb2.CheckRequest(program_json=wrong))
    reply = check(management_pb2.CheckRequest(program_json=wrong, list_faults=True))
    assert [(each.op, each.type) for each in reply.faults] == [(0, "reul"), (1, "matmul")]
