"""Request bodies and inference replies, for the routes that FastAPI serves."""

import asyncio
from collections.abc import AsyncIterator

import msgspec
from fastapi import Request
from fastapi.responses import Response, StreamingResponse

from graphmill.program.errors import TooLarge
from graphmill.runtime.client import Runtime
from graphmill.server.calls import SLOW_BYTES
from graphmill.server.rest.inference import Framing, Reply
from graphmill_client.wire.http_bodies import Buffer, read_body


async def whole_body(runtime: Runtime, request: Request) -> bytearray:
    def check(size: int) -> None:
        if size > (limit := runtime.settings.max_request_bytes):
            raise TooLarge(f"the body is larger than the limit of {limit} bytes (max_request_bytes)")

    check(stated_length(request))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check(len(body))
    return body


def stated_length(request: Request) -> int:
    # The parser has checked that it fits 64 bits, but allows any number of leading zeros.
    return int(request.headers.get("content-length", "").lstrip("0") or 0)


async def parse[T](
    runtime: Runtime, decoder: msgspec.json.Decoder[T], framing: Framing, body: Buffer
) -> tuple[T, Buffer]:
    """An empty body counts as an empty object."""

    def read() -> tuple[T, Buffer]:
        return read_body(decoder, framing.plain(runtime, body) or b"{}", framing.json_length)

    return await asyncio.to_thread(read) if framing.reads_slowly(body) else read()


def as_response(reply: Reply) -> Response:
    headers, parts = reply
    if (length := sum(map(len, parts))) <= SLOW_BYTES:
        return Response(b"".join(parts), headers=headers)

    async def stream() -> AsyncIterator[memoryview]:
        for part in parts:
            yield memoryview(part)

    return StreamingResponse(stream(), headers={**headers, "content-length": str(length)})
