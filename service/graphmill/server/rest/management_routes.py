"""graphmill's own calls, under /v1, and the metrics."""

import asyncio
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response
from prometheus_client.exposition import choose_encoder

from graphmill.program.errors import InvalidRequest
from graphmill.program.json_form import program_from_json
from graphmill.server.management import Deletion, Executors, Management, ModelDescription, Models
from graphmill.server.metrics import UsageCollector
from graphmill.server.rest import openapi
from graphmill.server.rest.bodies import as_response, parse, whole_body
from graphmill.server.rest.inference import Framing
from graphmill.server.rest.runs import run_posted
from graphmill.server.rest.uploads import read_options, receive_upload
from graphmill.server.uploads import Upload

type Version = Annotated[int | None, Query(ge=0, lt=2**63)]


class CheckRequest(msgspec.Struct):
    program: msgspec.Raw


_check_requests = msgspec.json.Decoder(CheckRequest)


def _only(known: str) -> list[Any]:
    """A misspelt `version` would otherwise delete every version."""

    async def check(request: Request) -> None:
        given = [name for name, _ in request.query_params.multi_items()]
        if given not in ([], [known]):
            raise InvalidRequest(f"expected at most the one query parameter {known!r}, got {given}")

    return [Depends(check)]


def management_routes(management: Management) -> APIRouter:
    routes, runtime = APIRouter(tags=["management"]), management.runtime

    @routes.post("/v1/models/{name}", status_code=201, dependencies=_only("options"), openapi_extra=openapi.UPLOAD)
    async def upload_model(name: str, request: Request, options: str = "{}") -> ModelDescription:
        """Makes the next version, and returns once it can answer. The format is read from the content."""
        async with Upload(runtime, name) as upload:
            upload.options = read_options(options)
            await receive_upload(request, upload)
            return management.describe(await upload.finish())

    @routes.get("/v1/models")
    async def list_models() -> Models:
        """The latest version of each."""
        return management.list_models()

    @routes.get("/v1/models/{name}", dependencies=_only("version"))
    async def describe_model(name: str, version: Version = None) -> ModelDescription:
        return management.describe(runtime.find(name, version))

    @routes.delete("/v1/models/{name}", dependencies=_only("version"))
    async def delete_model(name: str, request: Request, version: Version = None) -> Deletion:
        """Every version, unless one is named. 409 if another model calls one of them."""
        if bytes(await whole_body(runtime, request)).strip() not in (b"", b"{}"):
            raise InvalidRequest("expected no body: name a version in the query, as in ?version=1")
        return await management.delete(name, version)

    @routes.get("/v1/models/{name}/executors", dependencies=_only("version"))
    async def list_executors(name: str, version: Version = None) -> Executors:
        """The plans that run the model. `building` counts those queued or under way."""
        return await management.executors(name, version)

    @routes.post("/v1/run", openapi_extra=openapi.RUN)
    async def run(request: Request) -> Response:
        """Runs a program without storing it. Its executor is cached by content. Its `model` ops call stored models."""
        framing, body = Framing.of(request.headers), await whole_body(runtime, request)
        return as_response(await run_posted(management, framing, body))

    @routes.post("/v1/check", openapi_extra=openapi.CHECK)
    async def check(request: Request) -> Response:
        """The type of each variable of a program's first block, or all its faults. It needs no weights."""
        framing, body = Framing.of(request.headers), await whole_body(runtime, request)
        posted, _ = await parse(runtime, _check_requests, framing, body)
        return Response(await management.check(bytes(posted.program), program_from_json), media_type="application/json")

    @routes.get("/v1/ops")
    async def list_ops() -> Response:
        """Every op with its slots, attributes, defaults and ranges."""
        return Response(b'{"ops":%b}' % await runtime.ops(), media_type="application/json")

    @routes.get("/metrics", response_class=Response)
    async def metrics(request: Request) -> Response:
        """Prometheus metrics, summed over the server's processes."""
        encode, media_type = choose_encoder(request.headers.get("accept", ""))
        return Response(await asyncio.to_thread(encode, UsageCollector(await runtime.usage())), media_type=media_type)

    return routes
