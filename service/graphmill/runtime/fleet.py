"""The supervisor's workers and front ends, and what it asks of all of them at once."""

import asyncio
import socket
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any

from graphmill.hardware import cpu_quota
from graphmill.program.errors import InvalidRequest, Unavailable
from graphmill.program.reports import ExecutorReport
from graphmill.runtime import messages
from graphmill.runtime.children import Child
from graphmill.runtime.devices import canonical
from graphmill.runtime.places import BACKLOG, emptied
from graphmill.runtime.rpc import Handlers
from graphmill.runtime.tally import Snapshot, add_up
from graphmill.settings import Settings

MOST_CRASHES_WHILE_LOADING = 3


class Counted(Child):
    """A child whose counts outlast it."""

    past = messages.Counts()

    def ended(self) -> None:
        self.past = messages.Counts(self.tallies(), list(self.last_run()))
        self.counts = messages.Counts()

    def tallies(self) -> Snapshot:
        return add_up([self.past.tallies, self.counts.tallies])

    def last_run(self) -> list[tuple[str, int, float]]:
        return latest_runs([*self.past.last_run, *self.counts.last_run])

    def keep_counts(self, wanted: Callable[[str, int], bool]) -> None:
        for counts in (self.past, self.counts):
            counts.tallies = [each for each in counts.tallies if wanted(each[0].model, each[0].version)]
            counts.last_run = [each for each in counts.last_run if wanted(each[0], each[1])]


def latest_runs(runs: Iterable[tuple[str, int, float]]) -> list[tuple[str, int, float]]:
    return list({run[:2]: run for run in sorted(runs)}.values())


class FrontEnd(Counted):
    kind = "front end"
    module = "graphmill.server"

    def __init__(
        self,
        settings: Settings,
        http_fd: int,
        scratch: Path,
        describe: Callable[[Path], messages.FrontEndSetup],
        handlers: Handlers,
    ) -> None:
        super().__init__(settings.stuck_seconds, [http_fd], handlers)
        self._scratch, self._describe = scratch, describe

    def setup(self) -> messages.FrontEndSetup:
        return self._describe(emptied(self._scratch))


class DeviceWorker(Counted):
    kind = "worker"
    module = "graphmill.runtime.worker"

    def __init__(
        self,
        settings: Settings,
        device: str,
        threads: int,
        path: Path,
        locate: Callable[[str, bool], Coroutine[Any, Any, Path]],
        handlers: Handlers,
    ) -> None:
        self.device, self.path = device, path
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen(BACKLOG)
        self.crashes: Counter[str] = Counter()  # by the content that it was opening
        self._settings, self._threads, self._folder_of = settings, threads, locate
        self._opening: set[str] = set()
        handlers = handlers | {messages.Locate: self._locate, messages.Survived: self._survived}
        super().__init__(settings.stuck_seconds, [self.listener.fileno()], handlers)

    def setup(self) -> messages.WorkerSetup:
        settings = self._settings
        return messages.WorkerSetup(
            "cpu" if self.device.startswith("cpu") else self.device,
            self._threads,
            self.listener.fileno(),
            settings.max_queued_requests,
            settings.max_queued_bytes,
            settings.max_sequence_bytes,
            settings.sequence_idle_seconds,
            settings.version_idle_seconds,
            settings.max_run_seconds,
            settings.stuck_seconds,
        )

    def ended(self) -> None:
        super().ended()
        self.crashes.update(self._opening)
        self._opening.clear()

    async def reports(self, contents: set[str]) -> dict[str, ExecutorReport]:
        return await self.call(messages.Report(contents))

    async def _locate(self, call: messages.Locate) -> str:
        if self.crashes[call.content] >= MOST_CRASHES_WHILE_LOADING:
            raise Unavailable(f"loading the model keeps killing the worker on {self.device}; load it to try again")
        folder = await self._folder_of(call.content, call.rebuild)
        self._opening.add(call.content)
        return str(folder)

    async def _survived(self, call: messages.Survived) -> None:
        self._opening.discard(call.content)
        del self.crashes[call.content]


def threads_per_worker(devices: list[str]) -> int:
    return max(cpu_quota() // max(sum(device.startswith("cpu") for device in devices), 1), 1)


class Fleet:
    """Used only from the supervisor's event loop."""

    def __init__(self) -> None:
        self.workers: dict[str, DeviceWorker] = {}  # by device
        self.front_ends: list[FrontEnd] = []

    def check_devices(self, wanted: Iterable[str]) -> tuple[str, ...]:
        devices = tuple(dict.fromkeys(map(canonical, wanted)))
        if unknown := [device for device in devices if device not in self.workers]:
            raise InvalidRequest(f"devices: expected some of {list(self.workers)} (--device), got {unknown!r:.200}")
        return devices

    def roomiest(self, placed: Counter[str]) -> str:
        """The device with most memory free, or with fewest models while that is not known. A GPU if there is one."""

        def room(device: str) -> tuple[bool, int, int]:
            used, total = self.workers[device].counts.memory
            return device.startswith("cuda"), total - used, -placed[device]

        return max(self.workers, key=room)

    async def load(self, content: str, devices: Iterable[str]) -> None:
        async def load_on(worker: DeviceWorker) -> None:
            del worker.crashes[content]
            await worker.call(messages.Load(content))
            await worker.refresh_counts()

        await asyncio.gather(*(load_on(self.workers[device]) for device in devices))

    async def last_used(self) -> list[tuple[str, float]]:
        live = [worker for worker in self.workers.values() if worker.started.is_set()]
        answers = await asyncio.gather(*(each.call(messages.LastUsed(), 1) for each in live), return_exceptions=True)
        return [use for answer in answers if isinstance(answer, dict) for use in answer.items()]

    async def tell_workers(self, news: Callable[[], messages.Retain]) -> None:
        """The news is composed as it is sent, so that it never undoes a later load. A starting worker holds nothing."""

        async def tell(worker: DeviceWorker) -> None:
            if worker.started.is_set():
                await worker.tell(news())

        await asyncio.gather(*map(tell, self.workers.values()))

    async def tell_front_ends(self, call: messages.Publish | messages.SetReady | messages.Drain) -> None:
        await asyncio.gather(*(front_end.tell(call) for front_end in self.front_ends))
