"""A connection that answers inference requests and /v1/run itself, and leaves all others to uvicorn and FastAPI."""

import asyncio
import re
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from graphmill.program.errors import GraphmillError
from graphmill.runtime.rpc import spawn
from graphmill.server.errors import as_public
from graphmill.server.management import Management
from graphmill.server.rest.errors import error_body, error_reply
from graphmill.server.rest.heads import InferHead, read_infer_head
from graphmill.server.rest.inference import JSON_HEADERS, Headers, Reply, RestCall
from graphmill.server.rest.runs import run_posted
from graphmill_client.wire.http_bodies import Buffer

IDLE_SECONDS = 300
LONGEST_SHORT_HEAD = 8192
LONGEST_HEAD = 1 << 20
LONGEST_COPIED = 1 << 14

_HEAD_END = b"\r\n\r\n"
_JSON_REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n%b"
_UPGRADE_HEADER = re.compile(rb"\r\nupgrade:[^\r\n]*", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    """A request takes the short path only when nothing else is under way here, so replies keep their order.

    Any other request goes to the base class, and reaches the same `RestCall` through the app if it is for inference.
    """

    def __init__(self, management: Management, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._management, self._runtime = management, management.runtime
        self._most_bytes = self._runtime.settings.max_request_bytes
        self._head: InferHead | None = None  # of the short request that is arriving or running
        self._body: bytearray | None = None  # while it is arriving
        self._ahead = b""  # what came after it
        self._last = False  # close after its reply
        self._mid_message = False  # of the base class's parser
        self._head_bytes: int | None = None  # while that parser is in a head
        self._heard = False  # since the last look for idleness

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._idle_timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._idle_timer.cancel()
        self._body = None

    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        self._heard = True
        if self._head is not None:
            self._continue_body(data)
            return
        end = data.find(_HEAD_END, 0, LONGEST_SHORT_HEAD) + len(_HEAD_END)
        if self._mid_message or end < len(_HEAD_END):
            self._pass_on(data)
            return
        head = read_infer_head(data[:end])
        busy = self.flow.write_paused or (self.cycle is not None and not self.cycle.response_complete)
        if head is None or busy or head.length > self._most_bytes:
            # Java's client offers HTTP/2 with every request, and the parser would skip the body of such a request.
            self._pass_on(_UPGRADE_HEADER.sub(b"", data[:end]) + data[end:])
            return
        if self.timeout_keep_alive_task is not None:
            self._unset_keepalive_if_required()
        self._head = head
        if len(data) - end == head.length:
            self._start(head, data[end:])
            return
        if head.expects_continue:
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        self._body = bytearray()
        self._continue_body(data[end:])

    def eof_received(self) -> bool:  # type: ignore[override]
        """A client that has sent its whole request and shut its own side still gets the reply."""
        self._last = True
        return self._head is not None and self._body is None

    def shutdown(self) -> None:
        self._last = True
        if self._head is None:
            super().shutdown()

    def on_message_begin(self) -> None:
        self._mid_message, self._head_bytes = True, 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._mid_message = False
        super().on_message_complete()

    def send_400_response(self, msg: str) -> None:
        self._last = True
        self._write(400, JSON_HEADERS, [error_body(msg)])

    def _pass_on(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > LONGEST_HEAD:
                self.send_400_response(f"the request's headers are longer than the limit of {LONGEST_HEAD} bytes")

    def _continue_body(self, data: bytes) -> None:
        head, body = self._head, self._body
        assert head is not None
        missing = 0 if body is None else head.length - len(body)
        if len(data) > missing:
            self._ahead += data[missing:]
            self.flow.pause_reading()
        if body is not None:
            body += data[:missing]
            if len(body) == head.length:
                self._body = None
                self._start(head, body)

    def _start(self, head: InferHead, body: Buffer) -> None:
        if head.name:
            RestCall(self._runtime, self._reply, head.framing, body).start_named(head.name, head.version)
        else:
            spawn(self._run_posted(head, body))

    async def _run_posted(self, head: InferHead, body: Buffer) -> None:
        reply: Reply | GraphmillError
        try:
            reply = await run_posted(self._management, head.framing, body)
        except Exception as error:
            reply = as_public(error)
        self._reply(reply)

    def _reply(self, reply: Reply | GraphmillError) -> None:
        assert self._head is not None
        if not self._head.keep_alive:
            self._last = True
        if isinstance(reply, GraphmillError):
            status, headers, body = error_reply(reply)
            self._write(status, headers, [body])
        else:
            self._write(200, *reply)
        if self._ahead:
            # Not at once: a run of requests that are refused on arrival would recurse.
            self.loop.call_soon(self._read_ahead)
        else:
            self._head = None

    def _read_ahead(self) -> None:
        data, self._ahead, self._head = self._ahead, b"", None
        if self._last:
            self.transport.close()
        elif not self.transport.is_closing():
            self.flow.resume_reading()
            self.data_received(data)

    def _write(self, status: int, headers: Headers, parts: list[Buffer]) -> None:
        if self.transport.is_closing():
            return
        if headers is JSON_HEADERS and status == 200 and not self._last and len(parts[0]) < LONGEST_COPIED:
            self.transport.write(_JSON_REPLY % (len(parts[0]), parts[0]))
            return
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        lines += f"content-length: {sum(map(len, parts))}\r\n" + ("connection: close\r\n\r\n" if self._last else "\r\n")
        self.transport.writelines([STATUS_LINE[status] + lines.encode(), *parts])
        if self._last:
            self.transport.close()

    def _close_if_idle(self) -> None:
        """One slow timer per connection stands in for the base class's timer per request."""
        running = self._head is not None and self._body is None
        in_app = self.cycle is not None and not self.cycle.response_complete and not self.cycle.more_body
        if self._heard or running or in_app:
            self._heard = False
            self._idle_timer = self.loop.call_later(IDLE_SECONDS, self._close_if_idle)
        else:
            self.transport.close()
