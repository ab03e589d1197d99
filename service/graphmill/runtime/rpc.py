"""Typed calls in both directions between the supervisor and a child."""

import asyncio
import functools
import itertools
import logging
import socket
import types
import typing
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import msgspec

from graphmill.program.errors import GraphmillError, InvalidRequest, Unavailable, as_shortage
from graphmill.program.faults import Fault
from graphmill.runtime.frames import Framed, Payload

log = logging.getLogger(__name__)

_ERRORS = {kind.__name__: kind for kind in GraphmillError.__subclasses__()}
_running: set[asyncio.Task[Any]] = set()


class Call[Result](msgspec.Struct):
    """A message that is answered with a `Result`, or with a `GraphmillError`."""


type Handlers = dict[type[Call[Any]], Callable[[Any], Awaitable[Any]]]


class Lost(Unavailable):
    """The other process ended before it answered."""


class Failure(msgspec.Struct, array_like=True, gc=False):
    """An error on its way to another process."""

    kind: str
    message: str
    faults: tuple[Fault, ...] = ()

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        """Logs an error that is none of ours, since it is a fault of the server."""
        if not isinstance(error, GraphmillError):
            error = as_shortage(error) or error
        if not isinstance(error, GraphmillError):
            log.error("unexpected error", exc_info=error)
            error = GraphmillError(f"internal error: {type(error).__name__}: {error}")
        kind = next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), "")
        return cls(kind, str(error).encode(errors="backslashreplace").decode(), tuple(error.faults))

    def error(self) -> GraphmillError:
        error = _ERRORS.get(self.kind, GraphmillError)(self.message)
        error.faults = self.faults
        return error


class Ask(msgspec.Struct, tag=True):
    id: int
    kind: str
    call: msgspec.Raw

    @classmethod
    def of(cls, number: int, call: Call[Any]) -> "Ask":
        try:
            return cls(number, type(call).__name__, msgspec.Raw(msgspec.msgpack.encode(call)))
        except UnicodeEncodeError as error:
            raise InvalidRequest(f"{error.object!r:.100} is not valid Unicode") from error


class Reply(msgspec.Struct, tag=True):
    id: int
    result: msgspec.Raw
    failure: Failure | None = None

    @classmethod
    def of(cls, number: int, result: object, failure: Failure | None = None) -> "Reply":
        return cls(number, msgspec.Raw(msgspec.msgpack.encode(result)), failure)


class Cancel(msgspec.Struct, tag=True):
    id: int


_decoder: msgspec.msgpack.Decoder[Ask | Reply | Cancel] = msgspec.msgpack.Decoder(Ask | Reply | Cancel)


@functools.cache
def _result_decoder(kind: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(typing.get_args(types.get_original_bases(kind)[0])[0])


def spawn[T](work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """A task that runs to its end even if nothing else refers to it."""
    task = asyncio.create_task(work)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task


class Peer(Framed):
    """Used from one event loop. Handlers start in the order of their calls, and are cancelled with their callers."""

    def __init__(self, handlers: Handlers, on_lost: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.lost = asyncio.Event()
        self._on_lost = on_lost
        self._handlers = {kind.__name__: (kind, handler) for kind, handler in handlers.items()}
        self._ids = itertools.count()
        self._asked: dict[int, asyncio.Future[Reply | None]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}

    async def connect(self, connection: socket.socket) -> None:
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=connection)

    async def call[Result](self, call: Call[Result]) -> Result:
        number, reply = next(self._ids), None
        if not self.lost.is_set():
            self._send(Ask.of(number, call))
            self._asked[number] = asyncio.get_running_loop().create_future()
            try:
                reply = await self._asked[number]
            except asyncio.CancelledError:
                self._send(Cancel(number))
                raise
            finally:
                del self._asked[number]
        if reply is None:
            raise Lost("a process of the server ended before it answered")
        if reply.failure:
            raise reply.failure.error()
        return typing.cast(Result, _result_decoder(type(call)).decode(reply.result))

    def frame_received(self, frame: Payload) -> None:
        match message := _decoder.decode(frame):
            case Ask():
                self._answering[message.id] = task = spawn(self._answer(message))
                task.add_done_callback(lambda _: self._answering.pop(message.id))
            case Reply() if (waiter := self._asked.get(message.id)) and not waiter.done():
                waiter.set_result(message)
            case Cancel() if message.id in self._answering:
                self._answering[message.id].cancel()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        self._on_lost()
        for waiter in self._asked.values():
            if not waiter.done():
                waiter.set_result(None)
        for task in self._answering.values():
            task.cancel()

    async def _answer(self, ask: Ask) -> None:
        try:
            kind, handler = self._handlers[ask.kind]
            reply = Reply.of(ask.id, await handler(msgspec.msgpack.decode(ask.call, type=kind)))
        except Exception as error:
            reply = Reply.of(ask.id, None, Failure.of(error))
        self._send(reply)

    def _send(self, message: Ask | Reply | Cancel) -> None:
        self.send_frames([msgspec.msgpack.encode(message)])
