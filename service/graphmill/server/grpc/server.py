"""The gRPC server: our two services, health and reflection."""

import asyncio
import contextlib
from typing import Any

import grpc
from google.protobuf.message import Message
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from graphmill.program.errors import NotFound
from graphmill.runtime.client import Runtime
from graphmill.server.grpc.inference import LARGEST_MESSAGE
from graphmill.server.grpc.management_service import ManagementService
from graphmill.server.grpc.protocol_service import ProtocolService
from graphmill.server.grpc.services import Context, service_handler
from graphmill.server.management import Management
from graphmill_client.wire.generated import POOL, inference_pb2, management_pb2

PROTOCOL = inference_pb2.DESCRIPTOR.services_by_name["GRPCInferenceService"]
MANAGEMENT = management_pb2.DESCRIPTOR.services_by_name["Management"]
HEALTH = health_pb2.DESCRIPTOR.services_by_name["Health"]
CHECKED = "", PROTOCOL.full_name, MANAGEMENT.full_name
WATCH_SECONDS = 0.25


async def start_grpc(management: Management) -> grpc.aio.Server:
    settings = management.runtime.settings
    services: dict[Any, object] = {
        PROTOCOL: ProtocolService(management),
        MANAGEMENT: ManagementService(management),
        HEALTH: HealthService(management.runtime),
    }
    server = grpc.aio.server(
        handlers=[service_handler(*service) for service in services.items()],
        options=[
            ("grpc.so_reuseport", 1),
            ("grpc.max_receive_message_length", min(settings.max_request_bytes, LARGEST_MESSAGE)),
            # By default, gRPC cancels calls once 1,000 are waiting for the loop. The runtime's queues are the limit.
            ("grpc.server.max_pending_requests", 1 << 16),
            ("grpc.server.max_pending_requests_hard_limit", 1 << 16),
        ],
    )
    for module in health_pb2, reflection_pb2:
        POOL.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    names = [service.full_name for service in services]
    reflection.enable_server_reflection([*names, reflection.SERVICE_NAME], server, POOL)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    server.add_insecure_port(f"{host}:{settings.grpc_port}")
    await server.start()
    return server


class HealthService:
    """Reads the runtime's readiness when asked, where the stock servicer would have to be told of each change."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime

    async def Check(self, request: health_pb2.HealthCheckRequest, context: Context) -> health_pb2.HealthCheckResponse:
        if (reply := self._status(request)).status == reply.SERVICE_UNKNOWN:
            raise NotFound(f"unknown service {request.service!r}")
        return reply

    async def List(self, request: Message, context: Context) -> dict[str, object]:
        return {"statuses": {name: self._status(health_pb2.HealthCheckRequest(service=name)) for name in CHECKED}}

    async def Watch(self, request: health_pb2.HealthCheckRequest, context: Context) -> None:
        sent = None
        while True:
            if (reply := self._status(request)) != sent:
                await context.write(sent := reply)
            if self.runtime.stopping.is_set():
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.runtime.stopping.wait(), WATCH_SECONDS)

    def _status(self, request: health_pb2.HealthCheckRequest) -> health_pb2.HealthCheckResponse:
        if request.service not in CHECKED:
            return health_pb2.HealthCheckResponse(status="SERVICE_UNKNOWN")
        return health_pb2.HealthCheckResponse(status="SERVING" if self.runtime.ready else "NOT_SERVING")
