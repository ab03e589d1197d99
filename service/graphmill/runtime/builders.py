"""The supervisor's side of the builders: two queues, a time limit, and a process for each task."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator
from typing import ClassVar

from graphmill.hardware import cpu_quota
from graphmill.program.errors import GraphmillError, InvalidModel, Unavailable
from graphmill.runtime.child import Lifeline
from graphmill.runtime.children import Child
from graphmill.runtime.locks import KeyedLock
from graphmill.runtime.messages import BuilderSetup, BuildPlan
from graphmill.runtime.rpc import Call, Lost, Peer
from graphmill.settings import Settings

FORK_ATTEMPTS = 3


class Builders(Child):
    """The child is the parent that they fork from. Cancelling a call drops its task, or kills it."""

    kind = "builder"
    module = "graphmill.runtime.builder"
    has_heartbeat = False  # it is stuck if it does not fork when asked
    # Importing Inductor asks whether there is a GPU, and the default way of asking would spoil CUDA for every fork.
    environment: ClassVar = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

    def __init__(self, settings: Settings) -> None:
        # Both ends stay open here, so that an order waits out a restart.
        self._orders, self._their_orders = socket.socketpair(type=socket.SOCK_SEQPACKET)
        super().__init__(settings.stuck_seconds, [self._their_orders.fileno()], {})
        self._settings = settings
        self._reading = asyncio.Semaphore(max(cpu_quota(), 4))
        self._building = asyncio.Semaphore(min(max(cpu_quota() // 4, 1), 4))
        self._plan_folders = KeyedLock()

    def setup(self) -> BuilderSetup:
        return BuilderSetup(self._their_orders.fileno(), self._settings.max_builder_bytes)

    async def read[Result](self, task: Call[Result]) -> Result:
        seconds = self._settings.max_read_seconds
        try:
            async with self._reading:
                return await self._run(task, seconds)
        except TimeoutError:
            raise InvalidModel(f"reading the model took longer than --max-read-seconds ({seconds:g})") from None
        except Lost:
            raise InvalidModel("the process that read the model crashed, or ran out of memory") from None

    async def build(self, task: BuildPlan) -> None:
        seconds = self._settings.max_build_seconds
        try:
            async with self._plan_folders.holding(task.folder), self._building:
                await self._run(task, seconds)
        except TimeoutError:
            raise GraphmillError(f"the build took longer than --max-build-seconds ({seconds:g})") from None
        except Lost:
            raise GraphmillError("the builder crashed, or ran out of memory") from None

    async def _run[Result](self, task: Call[Result], seconds: float) -> Result:
        for _ in range(FORK_ATTEMPTS):
            await self.started.wait()
            async with self._forked() as builder:
                if builder:
                    return await asyncio.wait_for(builder.call(task), seconds)
        raise Unavailable("no builder could be started")

    @contextlib.asynccontextmanager
    async def _forked(self) -> AsyncIterator[Peer | None]:
        ours, theirs = socket.socketpair()
        lifeline, builder, parent = Lifeline(), Peer({}), self.peer
        try:
            with theirs:
                socket.send_fds(self._orders, [b"!"], [theirs.fileno(), lifeline.fd])
            ours.setblocking(False)
            try:
                greeting = await asyncio.wait_for(asyncio.get_running_loop().sock_recv(ours, 1), self._stuck_seconds)
            except TimeoutError:
                greeting = b""
                if parent is self.peer:
                    self.kill()
            if greeting:
                await builder.connect(ours.dup())
            yield builder if greeting else None
        finally:
            lifeline.cut()
            builder.close()
            ours.close()
