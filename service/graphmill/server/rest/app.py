"""The FastAPI app: every route, and every error in the protocol's one form."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from graphmill import __version__
from graphmill.program.errors import GraphmillError, InvalidRequest
from graphmill.server.errors import as_public
from graphmill.server.management import Management
from graphmill.server.rest import openapi
from graphmill.server.rest.errors import error_body, error_reply
from graphmill.server.rest.management_routes import management_routes
from graphmill.server.rest.origins import SameOriginOnly
from graphmill.server.rest.protocol_routes import protocol_routes
from graphmill_client.wire.tensors import WireError

DESCRIPTION = "Upload a model under `/v1`, then run it with the Open Inference Protocol under `/v2`."


def make_app(management: Management) -> FastAPI:
    known = GraphmillError, WireError, HTTPException, RequestValidationError, ClientDisconnect, OSError, MemoryError
    app = FastAPI(
        title="graphmill",
        version=__version__,
        description=DESCRIPTION,
        redoc_url=None,
        responses=openapi.ERRORS,
        exception_handlers=dict.fromkeys([*known, Exception], _error_response),
    )
    app.add_middleware(SameOriginOnly, host=management.runtime.settings.host)
    app.include_router(management_routes(management))
    app.include_router(protocol_routes(management))
    openapi.add_components(app)
    return app


async def _error_response(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        body = error_body(f"{error.detail}: {request.method} {request.scope['path'][:1000]} (/docs lists the calls)")
        return Response(body, error.status_code, error.headers, "application/json")
    if isinstance(error, RequestValidationError):
        error = InvalidRequest("; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()))
    elif isinstance(error, ClientDisconnect):
        error = InvalidRequest("the client went away")
    status, headers, body = error_reply(as_public(error))
    return Response(body, status, headers)
