"""inference.GRPCInferenceService. Methods are named as in the .proto file."""

import json
from collections.abc import AsyncIterator, Mapping
from typing import Any

from google.protobuf.message import Message

from graphmill.program.errors import GraphmillError, InvalidRequest
from graphmill.server import descriptions
from graphmill.server.grpc.inference import infer, infer_stream, plain_values
from graphmill.server.grpc.services import Context
from graphmill.server.lookup import check_ready
from graphmill.server.management import Management
from graphmill.server.parameters import NO_SHARED_MEMORY
from graphmill.server.statistics import statistics
from graphmill_client.wire.generated import inference_pb2 as pb

type Fields = Mapping[str, object]


class ProtocolService:
    def __init__(self, management: Management) -> None:
        self.management = management
        self.runtime = management.runtime

    async def ServerLive(self, request: pb.ServerLiveRequest, context: Context) -> Fields:
        return {"live": True}

    async def ServerReady(self, request: pb.ServerReadyRequest, context: Context) -> Fields:
        return {"ready": self.runtime.ready}

    async def ModelReady(self, request: pb.ModelReadyRequest, context: Context) -> Fields:
        try:
            check_ready(self.runtime, request.name, request.version)
        except GraphmillError:
            return {"ready": False}
        return {"ready": True}

    async def ServerMetadata(self, request: pb.ServerMetadataRequest, context: Context) -> Fields:
        return descriptions.server_metadata()

    async def ModelMetadata(self, request: pb.ModelMetadataRequest, context: Context) -> Fields:
        metadata = descriptions.model_metadata(self.runtime, request.name, request.version)
        classes = {f"{each['name']}.classes": each.pop("classes") for each in metadata["outputs"] if "classes" in each}
        return {**metadata, "properties": {key: json.dumps(names) for key, names in classes.items()}}

    async def ModelInfer(self, request: pb.ModelInferRequest, context: Context) -> pb.ModelInferResponse:
        return await infer(self.runtime, request, context)

    async def ModelStreamInfer(self, requests: AsyncIterator[pb.ModelInferRequest], context: Context) -> None:
        await infer_stream(self.runtime, requests, context)

    async def ModelConfig(self, request: pb.ModelConfigRequest, context: Context) -> Fields:
        return {"config": descriptions.model_config(self.runtime, request.name, request.version)}

    async def ModelStatistics(self, request: pb.ModelStatisticsRequest, context: Context) -> Fields:
        return await statistics(self.runtime, request.name, request.version)

    async def RepositoryIndex(self, request: pb.RepositoryIndexRequest, context: Context) -> Fields:
        return {"models": descriptions.repository_index(self.runtime, request.ready)}

    async def RepositoryModelLoad(self, request: pb.RepositoryModelLoadRequest, context: Context) -> Fields:
        name = request.model_name or request.repository_name
        await self.management.load(name, plain_values(request.parameters), _file_content)
        return {"model_name": name, "is_loaded": True}

    async def RepositoryModelUnload(self, request: pb.RepositoryModelUnloadRequest, context: Context) -> Fields:
        name = request.model_name or request.repository_name
        await self.runtime.set_loaded(name, False)
        return {"model_name": name, "is_unloaded": True}

    async def _no_regions(self, request: Message, context: Context) -> Fields:
        return {}

    async def _refuse_region(self, request: Message, context: Context) -> Fields:
        raise InvalidRequest(NO_SHARED_MEMORY)

    SystemSharedMemoryStatus = SystemSharedMemoryUnregister = _no_regions
    CudaSharedMemoryStatus = CudaSharedMemoryUnregister = _no_regions
    SystemSharedMemoryRegister = CudaSharedMemoryRegister = _refuse_region


def _file_content(value: Any) -> bytes:
    if not isinstance(value, bytes):
        raise InvalidRequest("a file parameter must be a bytes_param")
    return value
