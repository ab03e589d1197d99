"""The calls over HTTP, with binary tensors."""

import asyncio
import functools
import math
import secrets
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote, urlencode

import httpx2
import msgspec

from graphmill_client.descriptions import Fault
from graphmill_client.errors import KIND_HEADER, ClientError, Unreachable, out_of_time, refusal
from graphmill_client.sources import File, Progress
from graphmill_client.transports.base import Inference, Sending, Subject, Transport, Verb, seconds_left
from graphmill_client.values import Outputs
from graphmill_client.wire.findings import read_findings
from graphmill_client.wire.http_bodies import (
    JSON_LENGTH_HEADER,
    Buffer,
    InferReply,
    InferRequest,
    RequestedOutput,
    RunRequest,
    read_body,
    read_tensors,
    write_entry,
)

CONNECT_SECONDS = 10
SILENCE_SECONDS = 900  # outlasts the server's own limits
GATEWAY_STATUSES = (502, 503, 504)

_ROUTES: dict[Verb, tuple[str, str]] = {
    "live": ("GET", "/v2/health/live"),
    "ready": ("GET", "/v2/health/ready"),
    "model_ready": ("GET", "{model}/ready"),
    "metadata": ("GET", "/v2"),
    "statistics": ("GET", "{model}/stats"),
    "models": ("GET", "/v1/models"),
    "describe": ("GET", "/v1/models/{name}{query}"),
    "delete": ("DELETE", "/v1/models/{name}{query}"),
    "executors": ("GET", "/v1/models/{name}/executors{query}"),
    "load": ("POST", "/v2/repository/models/{name}/load"),
    "unload": ("POST", "/v2/repository/models/{name}/unload"),
    "ops": ("GET", "/v1/ops"),
    "check": ("POST", "/v1/check"),
}
_FORM_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\r": "%0D", "\n": "%0A"})


class _Refusal(msgspec.Struct):
    error: str
    faults: tuple[Fault, ...] = ()


_ANY, _REPLIES = msgspec.json.Decoder(dict[str, Any]), msgspec.json.Decoder(InferReply)


class RestTransport(Transport):
    def __init__(self, url: str, blocking: bool) -> None:
        try:
            base = httpx2.URL(url)
            if base.scheme not in ("http", "https") or not base.host or not 0 <= (base.port or 0) < 2**16:
                raise ValueError
            base.raw_host.decode().encode("idna")  # as the resolver will
        except (httpx2.InvalidURL, ValueError):
            raise ClientError(f"expected a URL such as http://127.0.0.1:8000, got {url!r}") from None
        self.url, self.blocking = str(base.copy_with(username=None, password=None)), blocking
        self._http = httpx2.Client() if blocking else httpx2.AsyncClient()
        # Parsing a URL costs as much as a small model's answer.
        self._url_of = functools.lru_cache(256)(lambda path: httpx2.URL(str(base).rstrip("/") + path))

    async def ask(self, verb: Verb, subject: Subject, deadline: float) -> Any:
        method, path = _ROUTES[verb]
        query = "" if subject.version is None else f"?version={subject.version}"
        path = path.format(name=_segment(subject.name), model=_model_path(subject), query=query)
        body = None if subject.program is None else b'{"program":%b}' % subject.program
        return (await self._call(_ANY, self._request(method, path, body, {}, deadline), deadline))[0]

    async def infer(self, inference: Inference, deadline: float) -> Outputs:
        subject, tensors, wanted, parameters = inference
        parameters = parameters | {"binary_data_output": True}
        if (seconds := seconds_left(deadline)) is not None:
            parameters["timeout"] = math.ceil(seconds * 1e6)
        entries = [write_entry("input", tensor, binary=True) for tensor in tensors]
        outputs = [RequestedOutput(name) for name in wanted] or None
        if subject.program is None:
            path, fields = f"{_model_path(subject)}/infer", InferRequest(entries, outputs, None, parameters)
        else:
            path, fields = (
                "/v1/run",
                RunRequest(entries, outputs, None, parameters, program=msgspec.Raw(subject.program)),
            )
        head = msgspec.json.encode(fields)
        body = b"".join([head, *(tensor.data for tensor in tensors)])
        request = self._request("POST", path, body, {JSON_LENGTH_HEADER: str(len(head))}, deadline)
        reply, tail = await self._call(_REPLIES, request, deadline)
        answers = read_tensors("output", reply.outputs, tail)
        return Outputs.of(answers, read_findings(reply.parameters), int(reply.model_version))

    async def upload(
        self, name: str, files: list[File], devices: Sequence[str], progress: Progress | None, deadline: float
    ) -> Any:
        boundary = secrets.token_hex(16)
        start = f'--{boundary}\r\nContent-Disposition: form-data; name="files"; filename="%s"\r\n\r\n'
        heads = [(start % file.name.translate(_FORM_ESCAPES)).encode() for file in files]
        end = f"--{boundary}--\r\n".encode()

        def parts() -> Iterator[tuple[bytes, int]]:
            for file, head in zip(files, heads, strict=True):
                yield head, 0
                for chunk in file.chunks():
                    request.extensions["timeout"].update(_timeouts(deadline))
                    yield chunk, len(chunk)
                yield b"\r\n", 0
            yield end, 0

        sending = Sending(parts(), files, progress)
        length = sum(len(head) + file.size + 2 for file, head in zip(files, heads, strict=True)) + len(end)
        headers = {"content-type": f"multipart/form-data; boundary={boundary}", "content-length": str(length)}
        path = f"/v1/models/{_segment(name)}?" + urlencode({"options": msgspec.json.encode({"devices": list(devices)})})
        request = self._request(
            "POST", path, sending.blocking() if self.blocking else sending.awaited(), headers, deadline
        )
        return (await self._call(_ANY, request, deadline))[0]

    async def close(self) -> None:
        if isinstance(self._http, httpx2.Client):
            self._http.close()
        else:
            await self._http.aclose()

    def _request(self, method: str, path: str, body: Any, headers: dict[str, str], deadline: float) -> httpx2.Request:
        extensions = {"timeout": _timeouts(deadline)}
        return httpx2.Request(method, self._url_of(path), content=body, headers=headers, extensions=extensions)

    async def _call[T](
        self, decoder: msgspec.json.Decoder[T], request: httpx2.Request, deadline: float
    ) -> tuple[T, Buffer]:
        """The reply's JSON, and any bytes after it."""
        try:
            if isinstance(self._http, httpx2.Client):
                response = self._http.send(request)
            else:
                async with asyncio.timeout(seconds_left(deadline)):
                    response = await self._http.send(request)
        except TimeoutError:
            raise out_of_time() from None
        except httpx2.RequestError as error:
            seconds_left(deadline)
            raise Unreachable(f"no answer from {self.url}: {str(error) or type(error).__name__}") from error
        status = response.status_code
        try:
            if not response.is_success:
                said = msgspec.json.decode(response.content, type=_Refusal)
                raise refusal(said.error, response.headers.get(KIND_HEADER), status, said.faults)
            length = response.headers.get(JSON_LENGTH_HEADER)
            return read_body(decoder, response.content, int(length) if length else None)
        except (msgspec.DecodeError, ValueError) as error:
            message = f"{self.url} does not answer as graphmill does (HTTP {status})"
            raise Unreachable(message, is_passing=status in GATEWAY_STATUSES) from error


def _timeouts(deadline: float) -> dict[str, float]:
    seconds = seconds_left(deadline) or SILENCE_SECONDS
    return {"connect": min(seconds, CONNECT_SECONDS), "read": seconds, "write": seconds, "pool": seconds}


def _model_path(subject: Subject) -> str:
    version = "" if subject.version is None else f"/versions/{subject.version}"
    return f"/v2/models/{_segment(subject.name)}{version}" if subject.name else "/v2/models"


def _segment(name: str) -> str:
    return quote(name, errors="replace")
