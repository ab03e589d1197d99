"""A graphmill server, over REST."""

import io
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, cast
from urllib.parse import quote

import httpx2
import msgspec
from numpy.typing import ArrayLike, NDArray

from graphmill_client.descriptions import Executors, ModelDescription
from graphmill_client.errors import ClientError, Refused, Unreachable
from graphmill_client.wire.http_bodies import (
    JSON_LENGTH_HEADER,
    Buffer,
    InferReply,
    InferRequest,
    RequestedOutput,
    read_body,
    read_tensors,
    write_entry,
)
from graphmill_client.wire.tensors import from_array, to_array

CONNECT_SECONDS = 10


class _Models(msgspec.Struct):
    models: list[ModelDescription]


class _Deletion(msgspec.Struct):
    deleted: list[int]


class _Refusal(msgspec.Struct):
    error: str


class Client:
    """Any thread may call it. `timeout` bounds each silence, and by default outlasts the server's own limits."""

    def __init__(self, url: str, *, timeout: float | None = 900) -> None:
        try:
            base = httpx2.URL(url if "://" in url else f"http://{url}")
            if base.scheme not in ("http", "https") or not base.host or not 0 <= (base.port or 0) < 2**16:
                raise ValueError
            base.raw_host.decode().encode("idna")  # as the resolver will
        except (httpx2.InvalidURL, ValueError):
            raise ClientError(f"expected a URL such as http://127.0.0.1:8000, got {url!r}") from None
        self.url = str(base.copy_with(username=None, password=None))
        self._http = httpx2.Client(base_url=base, timeout=httpx2.Timeout(timeout, connect=CONNECT_SECONDS))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def push(self, name: str, files: Mapping[str, Path], *, devices: Sequence[str] = ()) -> ModelDescription:
        """Makes the model's next version. `files` are keyed by the names that they call each other."""
        parts = [
            ("files", (os.fsencode(given).decode(errors="replace"), cast(IO[bytes], _UnopenedFile(path))))
            for given, path in files.items()
        ]
        options = {"options": msgspec.json.encode({"devices": list(devices)}).decode()}
        return self._call(ModelDescription, "POST", f"/v1/models/{_segment(name)}", files=parts, params=options)[0]

    def models(self) -> list[ModelDescription]:
        """The latest version of each."""
        return self._call(_Models, "GET", "/v1/models")[0].models

    def describe(self, name: str, *, version: int | None = None) -> ModelDescription:
        return self._call(ModelDescription, "GET", f"/v1/models/{_segment(name)}", params=_query(version))[0]

    def executors(self, name: str, *, version: int | None = None) -> Executors:
        return self._call(Executors, "GET", f"/v1/models/{_segment(name)}/executors", params=_query(version))[0]

    def delete(self, name: str, *, version: int | None = None) -> list[int]:
        """Removes every version unless one is named, and returns their numbers."""
        return self._call(_Deletion, "DELETE", f"/v1/models/{_segment(name)}", params=_query(version))[0].deleted

    def infer(
        self, name: str, inputs: Mapping[str, ArrayLike], *, outputs: Sequence[str] = (), version: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """The outputs named, or else all in the model's order. Strings come back as `bytes`."""
        tensors = [from_array(key, value) for key, value in inputs.items()]
        request = InferRequest(
            [write_entry("input", tensor, binary=True) for tensor in tensors],
            [RequestedOutput(output) for output in outputs] or None,
            parameters={"binary_data_output": True},
        )
        head = msgspec.json.encode(request)
        model = f"/v2/models/{_segment(name)}" + ("" if version is None else f"/versions/{version}")
        body = b"".join([head, *(tensor.data for tensor in tensors)])
        headers = {JSON_LENGTH_HEADER: str(len(head))}
        reply, tail = self._call(InferReply, "POST", f"{model}/infer", content=body, headers=headers)
        # Copied, since an array over the reply's bytes would be read-only and unaligned.
        return {tensor.name: to_array(tensor).copy() for tensor in read_tensors("output", reply.outputs, tail)}

    def _call[T](self, kind: type[T], method: str, path: str, **request: Any) -> tuple[T, Buffer]:
        """The reply's JSON, and any bytes after it."""
        try:
            response = self._http.request(method, path, **request)
        except httpx2.RequestError as error:
            raise Unreachable(f"no answer from {self.url}: {str(error) or type(error).__name__}") from error
        try:
            if not response.is_success:
                raise Refused(msgspec.json.decode(response.content, type=_Refusal).error, response.status_code)
            length = response.headers.get(JSON_LENGTH_HEADER)
            return read_body(msgspec.json.Decoder(kind), response.content, int(length) if length else None)
        except (msgspec.DecodeError, ValueError) as error:
            raise Unreachable(f"{self.url} does not answer as graphmill does (HTTP {response.status_code})") from error


class _UnopenedFile(io.RawIOBase):
    """Open only during a read, since a model may have more files than a process may have descriptors."""

    def __init__(self, path: Path) -> None:
        self._path, self._size, self._position = path, path.stat().st_size, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._path.open("rb", buffering=0) as file:
            file.seek(self._position)
            count = file.readinto(memoryview(buffer)[: self._size - self._position])
        if not count and self._position < self._size:
            raise ClientError(f"{str(self._path)!r} shrank while it was being sent")
        self._position += count
        return count


def _segment(name: str) -> str:
    """Even when quoted, some names would reach another route."""
    if "/" in name or not name.strip("."):
        raise ClientError(f"expected a model's name, got {name!r}")
    return quote(name, errors="replace")


def _query(version: int | None) -> dict[str, int]:
    return {} if version is None else {"version": version}
