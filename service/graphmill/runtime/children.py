"""The supervisor's hold on one child: starts it, watches it, and replaces it when it dies or sticks."""

import asyncio
import contextlib
import logging
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from typing import ClassVar

import msgspec

from graphmill.program.errors import GraphmillError, Unavailable
from graphmill.runtime.child import Lifeline, tie
from graphmill.runtime.messages import Count, Counts, Started
from graphmill.runtime.rpc import Call, Handlers, Lost, Peer

log = logging.getLogger(__name__)

START_SECONDS = 600  # importing torch from a cold network disk takes minutes
HEARTBEAT_SECONDS = 1.0
MOST_BACKOFF_SECONDS = 10.0


class StartError(GraphmillError):
    """The server cannot start as it was told to."""


class Child:
    """Used only from the supervisor's event loop. A subclass says what runs, and what it is told."""

    kind: str
    module: str
    has_heartbeat = True
    environment: ClassVar[dict[str, str]] = {}  # under the operator's own

    def __init__(self, stuck_seconds: float, fds: list[int], handlers: Handlers) -> None:
        self.peer: Peer | None = None  # from the moment that it has been sent its setup
        self.started = asyncio.Event()
        self.counts = Counts()  # the last that it gave
        self.restarts = 0
        self.replace = True
        self.on_change: Callable[[], None] = lambda: None
        self._stuck_seconds, self._fds, self._handlers = stuck_seconds, fds, handlers | {Started: self._started}
        self._ever_started = False

    def setup(self) -> msgspec.Struct:
        raise NotImplementedError

    def ended(self) -> None:
        """Called after each of its lives."""

    async def keep_alive(self) -> None:
        """Cancelling this kills the child."""
        backoff = 0.0
        while self.replace:
            born = time.monotonic()
            try:
                ending = f"ended with status {await self._live()}"
            except OSError as error:
                ending = f"could not be run ({error})"
            if not self.replace:
                return
            if not self._ever_started:
                raise StartError(f"a {self.kind} {ending} while the server was starting")
            log.warning("a %s %s, and is replaced", self.kind, ending)
            self.restarts += 1
            if time.monotonic() - born > MOST_BACKOFF_SECONDS:
                backoff = 0.0
            await asyncio.sleep(backoff)
            backoff = min(2 * backoff + 0.05, MOST_BACKOFF_SECONDS)

    async def call[Result](self, call: Call[Result], attempts: int = 4) -> Result:
        """Waits out a restart."""
        for _ in range(attempts):
            await self.started.wait()
            if peer := self.peer:
                with contextlib.suppress(Lost):
                    return await peer.call(call)
        raise Unavailable(f"a {self.kind} keeps crashing")

    async def tell(self, call: Call[None]) -> None:
        """For news that its replacement would get in its setup, or would not need."""
        if self.peer:
            with contextlib.suppress(Lost):
                await self.peer.call(call)

    async def refresh_counts(self) -> None:
        if (peer := self.peer) and self.started.is_set():
            with contextlib.suppress(GraphmillError):
                counts = await peer.call(Count())
                if peer is self.peer:
                    self.counts = counts

    def kill(self) -> None:
        if self.peer:
            self.peer.close()

    async def _started(self, _: Started) -> None:
        self._ever_started = True
        self.started.set()
        self.on_change()

    async def _live(self) -> int:
        ours, theirs = socket.socketpair()
        lifeline, process = Lifeline(), None
        try:
            with theirs:
                # A group of its own, but not a session: the kernel weighs niceness only within a session.
                process = subprocess.Popen(  # noqa: ASYNC220 (it must be tied before anything can cancel us)
                    [sys.executable, "-P", "-m", self.module, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno(), lifeline.fd, *self._fds],
                    process_group=0,
                    env=self.environment | dict(os.environ),
                )
            tie(lifeline.fd, process.pid)
            await self._attend(ours)
        finally:
            self.kill()
            self.peer = None
            self.started.clear()
            self.on_change()
            lifeline.cut()
            if process:
                process.kill()
                await asyncio.to_thread(process.wait)
            self.ended()
        return process.returncode

    async def _attend(self, connection: socket.socket) -> None:
        peer = Peer(self._handlers, on_lost=self.started.clear)
        await peer.connect(connection)
        peer.send_frames([msgspec.msgpack.encode(self.setup())])
        self.peer = peer
        watch = asyncio.create_task(self._watch())
        try:
            await peer.lost.wait()
        finally:
            watch.cancel()
        if not self._ever_started:
            await asyncio.sleep(1)  # it may still be printing why

    async def _watch(self) -> None:
        try:
            await asyncio.wait_for(self.started.wait(), START_SECONDS)
            while self.has_heartbeat:
                await asyncio.wait_for(self.refresh_counts(), self._stuck_seconds)
                await asyncio.sleep(HEARTBEAT_SECONDS)
        except TimeoutError:
            log.error("a %s is stuck", self.kind)
            self.kill()
