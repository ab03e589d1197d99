"""The calls over gRPC."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import grpc
import msgspec
from google.protobuf.message import Message

from graphmill_client.descriptions import Fault
from graphmill_client.errors import KIND_HEADER, ClientError, InvalidModel, Unreachable, out_of_time, refusal
from graphmill_client.sources import File, Progress
from graphmill_client.transports.base import Inference, Sending, Subject, Transport, Verb, seconds_left
from graphmill_client.values import Outputs
from graphmill_client.wire.findings import read_findings
from graphmill_client.wire.generated import inference_pb2, management_pb2
from graphmill_client.wire.generated.inference_pb2_grpc import GRPCInferenceServiceStub
from graphmill_client.wire.generated.management_pb2_grpc import ManagementStub
from graphmill_client.wire.grpc_tensors import read_tensors

_ADDRESS = re.compile(r"(?:grpc(s?)://)?((?:[\w.-]+|\[[0-9a-fA-F:.]+\]):(\d{1,5}))/?", re.ASCII)
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_retries", 0),  # only the client knows which calls may be repeated
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.keepalive_time_ms", 360_000),  # a server takes pings 5 minutes apart
]


def _named(subject: Subject) -> dict[str, str]:
    return {"name": subject.name, "version": "" if subject.version is None else str(subject.version)}


def _reference(subject: Subject) -> Message:
    return management_pb2.ModelReference(name=subject.name, version=subject.version)


def _text(subject: Subject) -> str:
    return (subject.program or b"").decode(errors="replace")


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    if fields["error"]:
        raise refusal(fields["error"], InvalidModel.__name__, 400, msgspec.convert(fields["faults"], list[Fault]))
    return {"vars": {var["name"]: {key: each for key, each in var.items() if each != ""} for var in fields["vars"]}}


_METHODS: dict[Verb, tuple[str, Callable[[Subject], Message]]] = {
    "live": ("ServerLive", lambda _: inference_pb2.ServerLiveRequest()),
    "ready": ("ServerReady", lambda _: inference_pb2.ServerReadyRequest()),
    "model_ready": ("ModelReady", lambda subject: inference_pb2.ModelReadyRequest(**_named(subject))),
    "metadata": ("ServerMetadata", lambda _: inference_pb2.ServerMetadataRequest()),
    "statistics": ("ModelStatistics", lambda subject: inference_pb2.ModelStatisticsRequest(**_named(subject))),
    "models": ("ListModels", lambda _: management_pb2.ListModelsRequest()),
    "describe": ("DescribeModel", _reference),
    "delete": ("DeleteModel", _reference),
    "executors": ("ListExecutors", _reference),
    "load": ("RepositoryModelLoad", lambda subject: inference_pb2.RepositoryModelLoadRequest(model_name=subject.name)),
    "unload": ("RepositoryModelUnload", lambda each: inference_pb2.RepositoryModelUnloadRequest(model_name=each.name)),
    "ops": ("ListOps", lambda _: management_pb2.ListOpsRequest()),
    "check": ("Check", lambda subject: management_pb2.CheckRequest(program_json=_text(subject), list_faults=True)),
}
_RESHAPED: dict[Verb, Callable[[Any], Any]] = {
    "ops": lambda fields: {"ops": msgspec.json.decode(fields["ops_json"])},
    "check": _checked,
}


class GrpcTransport(Transport):
    def __init__(self, address: str, blocking: bool) -> None:
        if not (match := _ADDRESS.fullmatch(address)) or int(match[3]) >= 2**16:
            raise ClientError(f"expected a URL such as http://127.0.0.1:8000, or gRPC's host:port, got {address!r}")
        self.url, self.blocking = f"grpc{match[1] or ''}://{match[2]}", blocking
        self._target, self._is_secure = match[2], bool(match[1])
        self._channel: Any = None
        self._methods: dict[str, Any] = {}
        if blocking:  # an asyncio channel belongs to the loop that first uses it
            self._open()

    async def ask(self, verb: Verb, subject: Subject, deadline: float) -> Any:
        method, request_of = _METHODS[verb]
        fields = _as_json(await self._call(method, request_of(subject), deadline))
        return _RESHAPED[verb](fields) if verb in _RESHAPED else fields

    async def infer(self, inference: Inference, deadline: float) -> Outputs:
        subject = inference.subject
        if subject.program is None:
            version = "" if subject.version is None else str(subject.version)
            request = inference_pb2.ModelInferRequest(model_name=subject.name, model_version=version)
            reply = await self._infer_stored(_filled(request, inference), deadline)
        else:
            run = management_pb2.RunRequest(program_json=_text(subject))
            _filled(run.request, inference)
            reply = await self._call("Run", run, deadline)
        findings = read_findings({name: value.string_param for name, value in reply.parameters.items()})
        tensors = read_tensors("output", reply.outputs, reply.raw_output_contents)
        return Outputs.of(tensors, findings, int(reply.model_version))

    async def upload(
        self, name: str, files: list[File], devices: Sequence[str], progress: Progress | None, deadline: float
    ) -> Any:
        def parts() -> Iterator[tuple[Message, int]]:
            yield management_pb2.UploadModelRequest(name=name, options=management_pb2.ModelOptions(devices=devices)), 0
            for file in files:
                yield management_pb2.UploadModelRequest(file_name=file.name), 0
                yield from ((management_pb2.UploadModelRequest(data=chunk), len(chunk)) for chunk in file.chunks())

        sending = Sending(parts(), files, progress)
        try:
            stream = sending.blocking() if self.blocking else sending.awaited()
            return _as_json(await self._call("UploadModel", stream, deadline))
        except (ClientError, asyncio.CancelledError):
            if sending.error:
                raise sending.error from None
            raise

    async def close(self) -> None:
        if self._channel is not None and (closing := self._channel.close()) is not None:
            await closing

    async def _infer_stored(self, request: inference_pb2.ModelInferRequest, deadline: float) -> Any:
        """The one step that depends on how a request travels: alone, or in a stream with others."""
        return await self._call("ModelInfer", request, deadline)

    def _open(self) -> None:
        kind: Any = grpc if self.blocking else grpc.aio
        if self._is_secure:
            self._channel = kind.secure_channel(self._target, grpc.ssl_channel_credentials(), _OPTIONS)
        else:
            self._channel = kind.insecure_channel(self._target, _OPTIONS)
        self._methods = vars(GRPCInferenceServiceStub(self._channel)) | vars(ManagementStub(self._channel))

    async def _call(self, method: str, request: object, deadline: float) -> Any:
        if self._channel is None:
            self._open()
        try:
            reply = self._methods[method](request, timeout=seconds_left(deadline))
            return reply if self.blocking else await reply
        except grpc.RpcError as error:
            raise self._error_of(error) from None

    def _error_of(self, error: Any) -> ClientError:
        code, details = error.code(), error.details() or ""
        if kind := dict(tuple(error.trailing_metadata() or ())).get(KIND_HEADER):
            return refusal(details, kind, 500)
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            return out_of_time()
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:  # gRPC itself refuses a message past the server's limit
            return refusal(details, None, 413)
        if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED):
            return Unreachable(f"no answer from {self.url} (for REST, give an http:// URL): {details}")
        return Unreachable(f"{self.url} does not answer as graphmill does ({code.name}: {details})", is_passing=False)


def _filled(request: inference_pb2.ModelInferRequest, inference: Inference) -> inference_pb2.ModelInferRequest:
    for tensor in inference.inputs:
        request.inputs.add(name=tensor.name, datatype=tensor.datatype, shape=tensor.shape)
        request.raw_input_contents.append(bytes(tensor.data))
    for name in inference.outputs:
        request.outputs.add(name=name)
    for name, value in inference.parameters.items():
        setattr(
            request.parameters[name], {bool: "bool_param", int: "int64_param", str: "string_param"}[type(value)], value
        )
    return request


def _as_json(value: Any) -> Any:
    """A reply as REST has it. Protobuf's own mapping drops zeros, and has no null for an unknown rank."""
    if isinstance(value, Message):
        present = [each.name for each in value.DESCRIPTOR.fields if not each.has_presence or value.HasField(each.name)]
        fields = {name: _as_json(getattr(value, name)) for name in present}
        return fields | {"shape": None} if fields.get("unknown_rank") else fields
    if hasattr(value, "items"):
        return {key: _as_json(each) for key, each in value.items()}
    return value if isinstance(value, str | bytes | int | float) else list(map(_as_json, value))
