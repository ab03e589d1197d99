"""An inference request over gRPC, alone or in a stream."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any

from graphmill.program.errors import GraphmillError, TooLarge, Unavailable
from graphmill.runtime.catalog import Served
from graphmill.runtime.client import Runtime
from graphmill.server.calls import SLOW_BYTES, Answer, Call, takes_strings
from graphmill.server.errors import message_of
from graphmill.server.grpc.services import MOST_HEADER_BYTES, Context
from graphmill.server.parameters import check_input, class_count
from graphmill_client.wire.generated import inference_pb2 as pb
from graphmill_client.wire.grpc_tensors import read_tensors
from graphmill_client.wire.tensors import RawTensor

MOST_RUNNING_PER_STREAM = 256
LARGEST_MESSAGE = 2**31 - 1


class GrpcCall(Call[pb.ModelInferResponse]):
    protocol = "grpc"

    def __init__(self, runtime: Runtime, request: pb.ModelInferRequest, context: Context) -> None:
        self.answer: Answer[pb.ModelInferResponse] = Answer()
        super().__init__(runtime, self.answer.settle)
        self.request = request
        if (remaining := context.time_remaining()) is not None:
            self.seconds = remaining

    def decodes_slowly(self, model: Served) -> bool:
        """Only strings are converted one by one. In a thread, a request of a sequence could lose its place."""
        request = self.request
        return takes_strings(model) and "sequence_id" not in request.parameters and request.ByteSize() > SLOW_BYTES

    def decode(self, model: Served) -> list[RawTensor]:
        request = self.request
        if request.parameters:
            lacks_inputs = bool(model.signature.inputs and not request.inputs)
            self.read_parameters(plain_values(request.parameters), lacks_inputs=lacks_inputs)
        layout = []
        for tensor in request.inputs:
            layout.append((tensor.name, tensor.datatype, tuple(tensor.shape)))
            if tensor.parameters:
                check_input(tensor.name, plain_values(tensor.parameters))
        wanted = [
            (output.name, class_count(output.name, plain_values(output.parameters))) for output in request.outputs
        ]
        self.fit_to(model, tuple(layout), tuple(wanted))
        return read_tensors("input", request.inputs, request.raw_input_contents)

    def encode(self, model: Served, outputs: list[RawTensor]) -> pb.ModelInferResponse:
        reply = pb.ModelInferResponse(model_name=model.name, model_version=str(model.version), id=self.request.id)
        room = LARGEST_MESSAGE - SLOW_BYTES
        for output in outputs:
            if (room := room - len(output.data)) < 0:
                raise TooLarge("the outputs are larger than a gRPC message can be (2 GiB): use HTTP")
            reply.outputs.add(name=output.name, datatype=output.datatype, shape=output.shape)
            reply.raw_output_contents.append(bytes(output.data))
        if self.findings:
            for name, text in self.findings.items():
                reply.parameters[name].string_param = text
        return reply


def plain_values(parameters: Mapping[str, pb.InferParameter | pb.ModelRepositoryParameter]) -> dict[str, Any]:
    return {name: value for name, parameter in parameters.items() for _, value in parameter.ListFields()}


def infer(runtime: Runtime, request: pb.ModelInferRequest, context: Context) -> Answer[pb.ModelInferResponse]:
    call = GrpcCall(runtime, request, context)
    call.start_named(request.model_name, request.model_version)
    return call.answer


async def infer_stream(runtime: Runtime, requests: AsyncIterator[pb.ModelInferRequest], context: Context) -> None:
    """Requests run concurrently. Replies keep their order, as clients that send no ids need."""
    running: asyncio.Queue[tuple[str, Answer[pb.ModelInferResponse]] | None] = asyncio.Queue()
    room = asyncio.Semaphore(MOST_RUNNING_PER_STREAM)

    async def accept() -> None:
        async for request in requests:
            await room.acquire()  # first, so that a stop never leaves a request that ran without its reply
            running.put_nowait((request.id, infer(runtime, request, context)))

    accepting, stopping = asyncio.create_task(accept()), asyncio.create_task(runtime.stopping.wait())
    stopping.add_done_callback(lambda _: accepting.cancel())
    accepting.add_done_callback(lambda _: running.put_nowait(None))
    try:
        while entry := await running.get():
            await context.write(await _stream_reply(*entry))
            room.release()
    finally:
        stopping.cancel()
        while not running.empty():
            if entry := running.get_nowait():
                entry[1].drop()
    if accepting.cancelled():
        raise Unavailable("the server is stopping")
    accepting.result()


async def _stream_reply(request_id: str, answer: Answer[pb.ModelInferResponse]) -> pb.ModelStreamInferResponse:
    try:
        reply = pb.ModelStreamInferResponse(infer_response=await answer)
    except GraphmillError as error:
        reply = pb.ModelStreamInferResponse(error_message=message_of(error, MOST_HEADER_BYTES))
        reply.infer_response.id = request_id
    reply.infer_response.parameters["triton_final_response"].bool_param = True
    return reply
