"""Inference bodies over HTTP: a JSON object, then the bytes of each binary tensor in the order that it lists them."""

from collections.abc import Sequence
from typing import Any

import msgspec

from graphmill_client.wire.json_data import JSON_FAULTS, pack_json, read_json, unpack_json
from graphmill_client.wire.tensors import RawTensor, WireError, checked_raw

JSON_LENGTH_HEADER = "inference-header-content-length"

type Buffer = bytes | bytearray | memoryview

_NULL = msgspec.Raw(b"null")


class TensorEntry(msgspec.Struct, omit_defaults=True, gc=False):
    """Has `data`, flat or nested, or else the parameter `binary_data_size`."""

    name: str
    datatype: str
    shape: tuple[int, ...]
    parameters: dict[str, Any] | None = None
    data: msgspec.Raw | msgspec.UnsetType = msgspec.UNSET


class RequestedOutput(msgspec.Struct, omit_defaults=True, gc=False):
    """Takes the parameters `binary_data` and `classification`."""

    name: str
    parameters: dict[str, Any] | None = None


class InferRequest(msgspec.Struct, omit_defaults=True, gc=False):
    """No `outputs` means all, and any variable of the model may be among them.

    Takes the parameters `binary_data_output`, `timeout` (microseconds), `sequence_id`, `sequence_start`,
    `sequence_end`, `timings` and `find_nan`.
    """

    inputs: list[TensorEntry]
    outputs: list[RequestedOutput] | None = None
    id: str | None = None
    parameters: dict[str, Any] | None = None


class RunRequest(InferRequest, kw_only=True):
    """An inference request that brings its own program."""

    program: msgspec.Raw


class InferReply(msgspec.Struct, omit_defaults=True, gc=False):
    model_name: str
    model_version: str
    outputs: list[TensorEntry]
    id: str | None = None
    parameters: dict[str, Any] | None = None  # `timings` and `first_nan`, each a string of JSON


def read_body[T](decoder: msgspec.json.Decoder[T], body: Buffer, json_length: int | None) -> tuple[T, Buffer]:
    """The JSON object, and the bytes after it."""
    tail: Buffer = b""
    if json_length is not None:
        if json_length > len(body):
            raise WireError(f"{JSON_LENGTH_HEADER} is {json_length}, but the body has {len(body)} bytes")
        body, tail = memoryview(body)[:json_length], memoryview(body)[json_length:]
    try:
        return read_json(decoder, body), tail
    except JSON_FAULTS as fault:
        raise WireError(f"cannot read the body: {fault}") from None


def read_tensors(kind: str, entries: Sequence[TensorEntry], tail: Buffer) -> list[RawTensor]:
    """`kind` is "input" or "output", for messages. Binary tensors share the memory of `tail`."""
    tensors = []
    used = 0
    for entry in entries:
        try:
            if entry.parameters and (size := entry.parameters.get("binary_data_size")) is not None:
                if entry.data and entry.data != _NULL:
                    raise WireError("expected data or binary_data_size, got both")
                if type(size) is not int or not 0 <= size <= len(tail) - used:
                    raise WireError(f"expected a binary_data_size within the {len(tail) - used} bytes left, got {size}")
                data = checked_raw(entry.datatype, entry.shape, memoryview(tail)[used : used + size])
                used += size
            elif entry.data:
                data = pack_json(entry.datatype, entry.shape, entry.data)
            else:
                raise WireError("expected data or binary_data_size, got neither")
        except WireError as fault:
            raise WireError(f"{kind} {entry.name!r}: {fault}") from None
        tensors.append(RawTensor(entry.name, entry.datatype, entry.shape, data))
    if used != len(tail):
        raise WireError(f"expected {used} bytes of binary data after the JSON, got {len(tail)}")
    return tensors


def write_entry(kind: str, tensor: RawTensor, binary: bool) -> TensorEntry:
    """The caller appends a binary tensor's `data` to the body."""
    if binary:
        return TensorEntry(tensor.name, tensor.datatype, tensor.shape, {"binary_data_size": len(tensor.data)})
    try:
        return TensorEntry(tensor.name, tensor.datatype, tensor.shape, None, msgspec.Raw(unpack_json(tensor)))
    except WireError as fault:
        raise WireError(f"{kind} {tensor.name!r}: {fault}") from None
