"""The Open Inference Protocol, under /v2."""

import base64
from typing import Annotated, Any, TypedDict

import msgspec
from fastapi import APIRouter, Depends, Request, Response

from graphmill.program.errors import InvalidRequest, Unavailable
from graphmill.server import descriptions
from graphmill.server.calls import Answer
from graphmill.server.lookup import check_ready
from graphmill.server.management import Management
from graphmill.server.parameters import NO_SHARED_MEMORY
from graphmill.server.rest import openapi
from graphmill.server.rest.bodies import as_response, parse, whole_body
from graphmill.server.rest.inference import Framing, Reply, RestCall
from graphmill.server.statistics import Statistics, statistics


class IndexRequest(msgspec.Struct):
    ready: bool = False


class LoadRequest(msgspec.Struct):
    parameters: dict[str, Any] | None = None


class ModelReady(TypedDict):
    name: str
    ready: bool


async def _version(request: Request) -> str:
    return str(request.path_params.get("version", ""))


type Version = Annotated[str, Depends(_version)]


def protocol_routes(management: Management) -> APIRouter:
    routes = APIRouter()
    routes.include_router(_server_routes(management), tags=["server"])
    models = _model_routes(management)
    routes.include_router(models, prefix="/v2/models/{name}", tags=["inference"])
    routes.include_router(models, prefix="/v2/models/{name}/versions/{version}", include_in_schema=False)
    routes.include_router(_repository_routes(management), prefix="/v2/repository", tags=["repository"])
    routes.include_router(_shared_memory_routes(), prefix="/v2", include_in_schema=False)
    return routes


def _server_routes(management: Management) -> APIRouter:
    routes, runtime = APIRouter(prefix="/v2"), management.runtime

    @routes.get("")
    async def server_metadata() -> descriptions.ServerMetadata:
        return descriptions.server_metadata()

    @routes.get("/health/live")
    async def live() -> dict[str, bool]:
        return {"live": True}

    @routes.get("/health/ready")
    async def ready() -> dict[str, bool]:
        """503 while the server starts or stops, or while a device has no worker."""
        if not runtime.ready:
            raise Unavailable("the server is not ready")
        return {"live": True, "ready": True}  # the specification reads the first key, the kserve SDK the second

    @routes.get("/models/stats")
    async def all_statistics() -> Statistics:
        return await statistics(runtime, "", "")

    return routes


def _model_routes(management: Management) -> APIRouter:
    routes, runtime = APIRouter(), management.runtime

    @routes.post("/infer", openapi_extra=openapi.INFER)
    async def infer(name: str, version: Version, request: Request) -> Response:
        """Runs the latest version. Here and in the calls below, `/versions/{version}` may follow the name.

        `outputs` may name any variable of the model. The parameters `timings` and `find_nan` monitor its ops.
        """
        answer: Answer[Reply] = Answer()
        framing = Framing.of(request.headers)
        RestCall(runtime, answer.settle, framing, await whole_body(runtime, request)).start_named(name, version)
        return as_response(await answer)

    @routes.get("/ready")
    async def model_ready(name: str, version: Version) -> ModelReady:
        check_ready(runtime, name, version)
        return {"name": name, "ready": True}

    @routes.get("/config")
    async def model_config(name: str, version: Version) -> descriptions.ModelConfig:
        return descriptions.model_config(runtime, name, version)

    @routes.get("/stats")
    async def model_statistics(name: str, version: Version) -> Statistics:
        return await statistics(runtime, name, version)

    @routes.get("")
    async def model_metadata(name: str, version: Version) -> descriptions.ModelMetadata:
        return descriptions.model_metadata(runtime, name, version)

    return routes


def _repository_routes(management: Management) -> APIRouter:
    routes, runtime = APIRouter(), management.runtime

    async def read[T](request: Request, kind: type[T]) -> T:
        body = await whole_body(runtime, request)
        return (await parse(runtime, msgspec.json.Decoder(kind), Framing.of(request.headers), body))[0]

    @routes.post("/index", openapi_extra=openapi.json_body({"ready": True}))
    async def index(request: Request) -> list[descriptions.IndexEntry]:
        return descriptions.repository_index(runtime, (await read(request, IndexRequest)).ready)

    @routes.post("/models/{name}/load", openapi_extra=openapi.json_body({"parameters": {}}))
    async def load(name: str, request: Request) -> dict[str, str | bool]:
        """Serves an unloaded model again. With `file:<version>/<name>` parameters, in base64, it is an upload."""
        await management.load(name, (await read(request, LoadRequest)).parameters or {}, _from_base64)
        return {"name": name, "load": True}

    @routes.post("/models/{name}/unload")
    async def unload(name: str) -> dict[str, str | bool]:
        """Frees a model's memory. It stays stored, and answers nothing until it is loaded."""
        await runtime.set_loaded(name, False)
        return {"name": name, "unload": True}

    return routes


def _shared_memory_routes() -> APIRouter:
    """There is never a region, but clients ask before they know that."""
    routes = APIRouter()

    async def status() -> list[str]:
        return []

    async def unregister() -> dict[str, str]:
        return {}

    async def register() -> None:
        raise InvalidRequest(NO_SHARED_MEMORY)

    for kind in "/systemsharedmemory", "/cudasharedmemory":
        routes.post(kind + "/region/{region}/register")(register)
        for path in kind, kind + "/region/{region}":
            routes.get(path + "/status")(status)
            routes.post(path + "/unregister")(unregister)
    return routes


def _from_base64(value: Any) -> bytes:
    try:
        return base64.b64decode(value)
    except (TypeError, ValueError) as fault:
        raise InvalidRequest(f"a file parameter is not base64: {fault}") from None
