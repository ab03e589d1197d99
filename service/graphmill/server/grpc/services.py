"""Turns an object with a method for each of a service's calls into a gRPC handler, and errors into statuses."""

from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from graphmill.program import errors
from graphmill.server.errors import as_public, kind_of, message_of, status_of
from graphmill_client.errors import KIND_HEADER

# A status travels percent-encoded in a header, and clients drop headers past 8 KiB.
MOST_HEADER_BYTES = 7000

STATUSES: dict[type, grpc.StatusCode] = {
    errors.InvalidModel: grpc.StatusCode.INVALID_ARGUMENT,
    errors.InvalidRequest: grpc.StatusCode.INVALID_ARGUMENT,
    errors.NotFound: grpc.StatusCode.NOT_FOUND,
    errors.InUse: grpc.StatusCode.FAILED_PRECONDITION,
    errors.TooLarge: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Overloaded: grpc.StatusCode.RESOURCE_EXHAUSTED,
    errors.Unavailable: grpc.StatusCode.UNAVAILABLE,
    errors.DeadlineExceeded: grpc.StatusCode.DEADLINE_EXCEEDED,
    errors.GraphmillError: grpc.StatusCode.INTERNAL,
}

type Context = grpc.aio.ServicerContext[Any, Any]


def service_handler(service: ServiceDescriptor, implementation: object) -> grpc.GenericRpcHandler:
    """Each method is a coroutine of the request (or an iterator of them) and the context.

    It returns its reply as a message or as a dict of fields, or sends its replies with `context.write`.
    """
    handlers = {
        method.name: _method_handler(method, getattr(implementation, method.name)) for method in service.methods
    }
    return grpc.method_handlers_generic_handler(service.full_name, handlers)


def parse[M: Message](kind: type[M], data: bytes) -> M:
    try:
        return kind.FromString(data)
    except DecodeError as fault:
        raise errors.InvalidRequest(f"cannot read the message: {fault}") from None


def _method_handler(method: MethodDescriptor, answer: Callable[..., Any]) -> "grpc.RpcMethodHandler[Any, Any]":
    request_class, reply_class = GetMessageClass(method.input_type), GetMessageClass(method.output_type)
    streams_in = method.client_streaming

    # Messages are parsed here because grpc would report a malformed one as the server's fault.
    async def parse_each(stream: AsyncIterator[bytes]) -> AsyncIterator[Message]:
        async for data in stream:
            yield parse(request_class, data)

    async def handle(data: Any, context: Context) -> Message | None:
        try:
            reply = await answer(parse_each(data) if streams_in else parse(request_class, data), context)
        except Exception as error:
            _set_status(context, as_public(error))
            return None
        return reply_class(**reply) if isinstance(reply, dict) else reply

    arity = "_".join("stream" if streams else "unary" for streams in (streams_in, method.server_streaming))
    make: Callable[..., grpc.RpcMethodHandler[Any, Any]] = getattr(grpc, f"{arity}_rpc_method_handler")
    return make(handle, response_serializer=reply_class.SerializeToString)


def _set_status(context: Context, error: errors.GraphmillError) -> None:
    """Not `abort`, whose exception keeps the request in memory until the next full collection."""
    text = str(error)
    growth = 1 if text.isascii() and text.isprintable() and "%" not in text else 3
    context.set_trailing_metadata(((KIND_HEADER, kind_of(error)),))
    context.set_code(status_of(error, STATUSES))
    context.set_details(message_of(error, MOST_HEADER_BYTES // growth))
