"""Run by test_other_clients.py, in an environment that has the kserve SDK. Arguments: the HTTP and gRPC addresses."""

import asyncio
import sys

import grpc
import httpx
import numpy as np
import pytest
from kserve import InferenceGRPCClient, InferenceRESTClient, InferInput, InferRequest, RESTConfig
from kserve.protocol.grpc import grpc_predict_v2_pb2, grpc_predict_v2_pb2_grpc
from kserve.protocol.infer_type import RequestedOutput

A, B = np.array([[1, 2], [3, 4]], "f4"), np.array([[10, 20], [30, 50]], "f4")


def request(binary, b=B, **fields):
    inputs = []
    for name, array in ("a", A), ("b", b):
        inputs.append(InferInput(name, list(array.shape), "FP32"))
        inputs[-1].set_data_from_numpy(array, binary_data=binary)
    return InferRequest("front-pair", inputs, request_id="7", **fields)


async def check_inference(infer, failure):
    for binary in False, True:
        reply = await infer(request(binary))
        assert (reply.id, reply.model_name) == ("7", "front-pair")
        assert [output.as_numpy().tolist() for output in reply.outputs] == [(A + B).tolist(), (A - B).tolist()]
        wanted = [RequestedOutput("difference", {"binary_data": binary})]
        [output] = (await infer(request(binary, request_outputs=wanted))).outputs
        assert (output.name, output.as_numpy().tolist()) == ("difference", (A - B).tolist())
        with pytest.raises(failure, match="input 'b': expected shape"):
            await infer(request(binary, B.ravel()))


async def main(url, address):
    async with InferenceRESTClient(RESTConfig(protocol="v2")) as rest:
        assert await rest.is_server_live(url)
        assert await rest.is_server_ready(url)
        assert await rest.is_model_ready(url, "front-pair")
        await check_inference(lambda each: rest.infer(url, each, model_name="front-pair"), httpx.HTTPStatusError)
    async with InferenceGRPCClient(address) as rpc:
        assert await rpc.is_server_live()
        assert await rpc.is_server_ready()
        assert await rpc.is_model_ready("front-pair")
        assert not await rpc.is_model_ready("front-nothing")
        await check_inference(rpc.infer, grpc.RpcError)
    async with grpc.aio.insecure_channel(address) as channel:
        stub = grpc_predict_v2_pb2_grpc.GRPCInferenceServiceStub(channel)
        messages = grpc_predict_v2_pb2
        assert (
            await stub.RepositoryModelUnload(messages.RepositoryModelUnloadRequest(model_name="front-pair"))
        ).isUnloaded
        assert (await stub.RepositoryModelLoad(messages.RepositoryModelLoadRequest(model_name="front-pair"))).isLoaded


asyncio.run(main(*sys.argv[1:]))
