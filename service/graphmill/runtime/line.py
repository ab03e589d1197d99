"""A front end's line to one device's worker, which outlasts that worker's crashes. No torch."""

import asyncio
import logging
import time
from collections.abc import Callable

from graphmill.program.errors import DeadlineExceeded, GraphmillError, InvalidRequest, Overloaded, Unavailable
from graphmill.runtime.rpc import spawn
from graphmill.runtime.traffic import ANSWERS, Answer, Channel, Request
from graphmill_client.wire.tensors import RawTensor

log = logging.getLogger(__name__)

type Done = Callable[[list[RawTensor] | GraphmillError], None]

SWEEP_SECONDS = 0.05
# How long new requests stand back, after a crash, for those that were caught in it.
QUIET_SECONDS = 5.0
# A request that was only waiting its turn is not to blame for a second crash, but it does not wait for ever.
MOST_CRASHES = 16


class Line:
    """Used only from the front end's event loop."""

    def __init__(self, path: str, most_requests: int, most_bytes: int) -> None:
        self.pending: dict[int, tuple[Request, Done]] = {}
        self.open: _Connection | None = None  # where new requests go; while there is none, they are held
        self._path, self._most_requests, self._most_bytes = path, most_requests, most_bytes
        self._loop = asyncio.get_running_loop()
        self._bytes = 0
        self._held: set[int] = set()
        self._caught: set[int] = set()
        self._begun: set[int] = set()
        self._live: _Connection | None = None
        self._sweeping = False
        spawn(self._stay_connected())

    def submit(self, request: Request, done: Done) -> None:
        pending = self.pending
        if len(pending) >= self._most_requests or self._bytes >= self._most_bytes:
            self._loop.call_soon(done, Overloaded("too many requests are waiting for this device"))
            return
        pending[request.id] = request, done
        self._bytes += request.size
        if self.open is None:
            self._held.add(request.id)
        else:
            self.open.send(request)
        if not self._sweeping:
            self._sweeping = True
            self._loop.call_later(SWEEP_SECONDS, self._sweep)

    def settle(self, number: int, outcome: list[RawTensor] | GraphmillError) -> None:
        if (entry := self.pending.pop(number, None)) is None:
            return  # its deadline passed
        self._bytes -= entry[0].size
        if self.open is None:
            self._held.discard(number)
            self._caught.discard(number)
            if not self._caught:
                self._resume(self._live)
        try:
            entry[1](outcome)
        except Exception:
            log.exception("an answer could not be delivered")

    def received(self, connection: "_Connection", answers: list[Answer]) -> None:
        if self._live is None:
            self._greeted(connection)
        for answer in answers:
            if answer.begun:
                self._begun.add(answer.id)
            else:
                self.settle(answer.id, answer.tensors if answer.failure is None else answer.failure.error())

    def _sweep(self) -> None:
        """Ends a request on time even while its worker is busy or away."""
        now = time.monotonic()
        for number in [number for number, (request, _) in self.pending.items() if request.deadline < now]:
            self.settle(number, DeadlineExceeded("the deadline passed before the model answered"))
        self._sweeping = bool(self.pending)
        if self._sweeping:
            self._loop.call_later(SWEEP_SECONDS, self._sweep)

    async def _stay_connected(self) -> None:
        """The supervisor holds the listening socket, so a connection waits there for the next worker."""
        while True:
            try:
                _, connection = await self._loop.create_unix_connection(lambda: _Connection(self), self._path)
            except OSError as error:
                log.error("cannot reach a worker: %s", error)
                await asyncio.sleep(1)
                continue
            await connection.lost.wait()
            self._crashed()

    def _crashed(self) -> None:
        self.open = self._live = None
        self._caught = self.pending.keys() - self._held
        begun, self._begun = self._begun, set()
        for number in list(self._caught):
            request = self.pending[number][0]
            request.crashes += 1
            if number in begun:
                self.settle(number, GraphmillError("the worker crashed twice while it held this request"))
            elif request.crashes >= MOST_CRASHES:
                self.settle(number, Unavailable("the worker keeps crashing"))

    def _greeted(self, connection: "_Connection") -> None:
        self._live = connection
        for number in sorted(self._caught):
            connection.send(self.pending[number][0])
        if self._caught:
            self._loop.call_later(QUIET_SECONDS, self._resume, connection)
        else:
            self._resume(connection)

    def _resume(self, connection: "_Connection | None") -> None:
        if connection is not None and connection is self._live:
            self.open, held, self._held = connection, self._held, set()
            for number in sorted(held):
                connection.send(self.pending[number][0])


class _Connection(Channel[Answer, Request]):
    # If a busy turn's requests left together, the front end and the worker would take turns at being idle.
    most_per_write = 16

    def __init__(self, line: Line) -> None:
        super().__init__(ANSWERS)
        self.line = line
        self.lost = asyncio.Event()

    def received(self, items: list[Answer]) -> None:
        self.line.received(self, items)

    def unsendable(self, item: Request, error: Exception) -> None:
        self.line.settle(item.id, InvalidRequest(f"an input's shape or name is out of range: {error}"))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.lost.set()
