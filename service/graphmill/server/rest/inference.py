"""An inference request over HTTP, whether it came by the short path or through FastAPI."""

import math
from collections.abc import Callable, Mapping
from typing import Self

import msgspec

from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.errors import GraphmillError, InvalidRequest
from graphmill.runtime.catalog import Served
from graphmill.runtime.client import Runtime
from graphmill.server.calls import SLOW_BYTES, Call, takes_strings
from graphmill.server.fitting import Wanted
from graphmill.server.parameters import check_input, class_count, flag
from graphmill.server.rest.compression import body_coding, compress, decompress, reply_coding
from graphmill_client.wire.datatypes import BY_PROTOCOL
from graphmill_client.wire.http_bodies import (
    JSON_LENGTH_HEADER,
    Buffer,
    InferReply,
    InferRequest,
    TensorEntry,
    read_body,
    read_tensors,
    write_entry,
)
from graphmill_client.wire.tensors import RawTensor, pack_strings

type Headers = Mapping[str, str]  # by lower-case name
type Reply = tuple[Headers, list[Buffer]]

JSON_HEADERS: Headers = {"content-type": "application/json"}

_requests = msgspec.json.Decoder(InferRequest)
_encode = msgspec.json.Encoder().encode


class Framing(msgspec.Struct, frozen=True):
    """What a request's headers say about its body and its reply's."""

    json_length: int | None
    body_coding: str | None
    reply_coding: str | None

    @classmethod
    def of(cls, headers: Headers) -> Self:
        length = headers.get(JSON_LENGTH_HEADER)
        if length is not None and not (length.isdecimal() and len(length) < 20):
            raise InvalidRequest(f"{JSON_LENGTH_HEADER}: expected a number of bytes, got {length!r}")
        return cls(
            None if length is None else int(length),
            body_coding(headers.get("content-encoding", "")),
            reply_coding(headers.get("accept-encoding", "")),
        )

    def reads_slowly(self, body: Buffer) -> bool:
        json_length = len(body) if self.json_length is None else self.json_length
        return self.body_coding is not None or json_length > SLOW_BYTES

    def plain(self, runtime: Runtime, body: Buffer) -> Buffer:
        return decompress(self.body_coding, body, runtime.settings.max_request_bytes) if self.body_coding else body


class RestCall(Call[Reply]):
    protocol = "rest"
    id: str | None
    binary: bool | dict[str, bool]  # for every output, or for each that was named

    def __init__(
        self, runtime: Runtime, done: Callable[[Reply | GraphmillError], None], framing: Framing, body: Buffer
    ) -> None:
        Call.__init__(self, runtime, done)
        self.framing = framing
        self.body = body

    def decodes_slowly(self, model: Served) -> bool:
        if len(self.body) <= SLOW_BYTES:
            return self.framing.body_coding is not None
        return self.framing.reads_slowly(self.body) or takes_strings(model)

    def read(self, model: Served) -> tuple[InferRequest, Buffer]:
        # The body is let go of early, since a large one is several times the size of its tensors.
        body, self.body = self.framing.plain(self.runtime, self.body), b""
        if self.framing.json_length == 0:
            return _bare_tensor(model, body)
        return read_body(_requests, body, self.framing.json_length)

    def decode(self, model: Served) -> list[RawTensor]:
        request, tail = self.read(model)
        self.id, self.binary = request.id, False
        if parameters := request.parameters:
            self.read_parameters(parameters, lacks_inputs=bool(model.signature.inputs and not request.inputs))
            self.binary = flag(parameters, "binary_data_output", False)
        wanted: Wanted = ()
        if outputs := request.outputs:
            wanted = tuple([(output.name, class_count(output.name, output.parameters or {})) for output in outputs])
            self.binary = {each.name: flag(each.parameters, "binary_data", self.binary is True) for each in outputs}
        layout = []
        for entry in request.inputs:
            layout.append((entry.name, entry.datatype, entry.shape))
            if entry.parameters:
                check_input(entry.name, entry.parameters)
        self.fit_to(model, tuple(layout), wanted)
        return read_tensors("input", request.inputs, tail)

    def encodes_slowly(self) -> bool:
        all_binary = self.binary if isinstance(self.binary, bool) else all(self.binary.values())
        return self.framing.reply_coding is not None or not all_binary

    def encode(self, model: Served, outputs: list[RawTensor]) -> Reply:
        binary = self.binary
        entries = []
        parts: list[Buffer] = [b""]
        for output in outputs:
            # A part that was not named goes as its variable does.
            is_binary = binary if isinstance(binary, bool) else binary[_named(output.name, binary)]
            entries.append(write_entry("output", output, is_binary))
            if is_binary:
                parts.append(output.data)
        parts[0] = text = _encode(InferReply(model.name, str(model.version), entries, self.id, self.findings))
        headers = JSON_HEADERS
        if len(parts) > 1:
            headers = {"content-type": "application/octet-stream", JSON_LENGTH_HEADER: str(len(text))}
        if coding := self.framing.reply_coding:
            return {**headers, "content-encoding": coding}, compress(coding, parts)
        return headers, parts


class RunCall(RestCall):
    """For a body that was already read, to find the program in it."""

    parsed: tuple[InferRequest, Buffer]

    def read(self, model: Served) -> tuple[InferRequest, Buffer]:
        return self.parsed


def _named(output: str, names: Mapping[str, bool]) -> str:
    return output if output in names else output.rpartition(".")[0]


def _bare_tensor(model: Served, body: Buffer) -> tuple[InferRequest, Buffer]:
    """A body with no JSON is the model's only input, and its length gives the one size that is open."""
    if len(model.signature.inputs) != 1:
        raise InvalidRequest(f"a body with no JSON is one input, but the model has {len(model.signature.inputs)}")
    spec = model.signature.inputs[0]
    shape = [UNKNOWN_SIZE] if spec.shape is None else list(spec.shape)
    if shape.count(UNKNOWN_SIZE) > 1 and shape[0] == UNKNOWN_SIZE:
        shape[0] = 1
    if shape.count(UNKNOWN_SIZE) > 1:
        raise InvalidRequest(f"input {spec.name!r}: a body with no JSON can give one size, but the shape is {shape}")
    if spec.datatype == "BYTES":
        body, count = pack_strings([bytes(body)]), 1
    else:
        count = len(body) // BY_PROTOCOL[spec.datatype].numpy.itemsize
    if UNKNOWN_SIZE in shape:
        shape[shape.index(UNKNOWN_SIZE)] = count // (abs(math.prod(shape)) or 1)
    entry = TensorEntry(spec.name, spec.datatype, tuple(shape), {"binary_data_size": len(body)})
    return InferRequest([entry], parameters={"binary_data_output": True}), body
