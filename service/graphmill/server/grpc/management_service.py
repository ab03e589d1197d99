"""graphmill.v1.Management. Methods are named as in the .proto file."""

from collections.abc import AsyncIterator, Callable
from typing import Any

import msgspec

from graphmill.program.descs import Program
from graphmill.program.errors import InvalidModel, InvalidRequest
from graphmill.program.json_form import program_from_json
from graphmill.program.proto_form import program_from_proto
from graphmill.runtime.catalog import ModelOptions, Served
from graphmill.server.calls import Answer
from graphmill.server.grpc.inference import GrpcCall
from graphmill.server.grpc.services import Context, parse
from graphmill.server.management import Management
from graphmill.server.uploads import Upload
from graphmill_client.wire.generated import management_pb2 as pb
from graphmill_client.wire.generated import program_pb2
from graphmill_client.wire.generated.inference_pb2 import ModelInferResponse


class ManagementService:
    def __init__(self, management: Management) -> None:
        self.management = management
        self.runtime = management.runtime

    async def UploadModel(self, requests: AsyncIterator[pb.UploadModelRequest], context: Context) -> Any:
        if (part := await anext(requests, None)) is None:
            raise InvalidModel("the upload is empty")
        async with Upload(self.runtime, part.name) as upload:
            upload.options = ModelOptions(devices=tuple(part.options.devices))
            while part is not None:
                if part.file_name:
                    await upload.in_thread(upload.begin_file, part.file_name)
                if data := part.data:
                    await upload.in_thread(upload.write, data)
                part = await anext(requests, None)
            # A stream that was broken off ends as a whole one does. Only writing to it tells them apart.
            await context.send_initial_metadata(())
            return _as_fields(self.management.describe(await upload.finish()))

    async def ListModels(self, request: pb.ListModelsRequest, context: Context) -> Any:
        return _as_fields(self.management.list_models())

    async def DescribeModel(self, request: pb.ModelReference, context: Context) -> Any:
        return _as_fields(self.management.describe(self.runtime.find(request.name, _version(request))))

    async def DeleteModel(self, request: pb.ModelReference, context: Context) -> Any:
        return await self.management.delete(request.name, _version(request))

    async def ListExecutors(self, request: pb.ModelReference, context: Context) -> Any:
        return _as_fields(await self.management.executors(request.name, _version(request)))

    async def Run(self, request: pb.RunRequest, context: Context) -> ModelInferResponse:
        def infer(model: Served) -> Answer[ModelInferResponse]:
            call = GrpcCall(self.runtime, request.request, context)
            call.start(model)
            return call.answer

        return await self.management.run(*_source(request), infer)

    async def Check(self, request: pb.CheckRequest, context: Context) -> Any:
        try:
            reply = msgspec.json.decode(await self.management.check(*_source(request)))
        except InvalidModel as error:
            if not request.list_faults:
                raise
            return {"error": str(error), "faults": msgspec.to_builtins(error.faults)}
        return reply | {"vars": [_as_fields(each) | {"name": name} for name, each in reply["vars"].items()]}

    async def ListOps(self, request: pb.ListOpsRequest, context: Context) -> Any:
        return {"ops_json": (await self.runtime.ops()).decode()}


def _version(reference: pb.ModelReference) -> int | None:
    return reference.version if reference.HasField("version") else None


def _source(request: pb.RunRequest | pb.CheckRequest) -> tuple[bytes, Callable[[bytes], Program]]:
    if request.HasField("program"):
        return request.program.SerializeToString(deterministic=True), _read_proto
    if request.HasField("program_json"):
        return request.program_json.encode(), program_from_json
    raise InvalidRequest("expected program or program_json, got neither")


def _read_proto(source: bytes) -> Program:
    return program_from_proto(parse(program_pb2.Program, source))


def _as_fields(value: Any) -> Any:
    """A repeated field cannot be null, so a missing shape becomes a flag."""
    if isinstance(value, list):
        return [_as_fields(each) for each in value]
    if not isinstance(value, dict):
        return value
    fields = {key: _as_fields(each) for key, each in value.items()}
    return fields | {"unknown_rank": True} if fields.get("shape", ()) is None else fields
