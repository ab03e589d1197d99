"""The process that `graphmill serve` becomes: it starts all others and answers their calls. No torch."""

import asyncio
import contextlib
import logging
import resource
import signal
import socket
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from pathlib import Path
from typing import Any

from graphmill.program.errors import GraphmillError
from graphmill.program.reports import ExecutorReport
from graphmill.runtime import messages, places
from graphmill.runtime.builders import Builders
from graphmill.runtime.catalog import ModelOptions, Usage, is_listed
from graphmill.runtime.child import start_logging
from graphmill.runtime.children import StartError
from graphmill.runtime.devices import assigned_devices
from graphmill.runtime.fleet import DeviceWorker, Fleet, FrontEnd, latest_runs, threads_per_worker
from graphmill.runtime.library import Library
from graphmill.runtime.rpc import Handlers, spawn
from graphmill.runtime.tally import add_up
from graphmill.settings import Settings
from graphmill.store.models import Store

log = logging.getLogger(__name__)

# How long a report waits for a busy child, before it goes by what that child said last.
REPORT_SECONDS = 3.0

type ModelFiles = dict[str, dict[str, Path]]  # by model, then by the name that a reader sees


class Supervisor:
    """Used only from its event loop."""

    def __init__(
        self, settings: Settings, devices: list[str], store: Store, http: socket.socket, sockets: Path, scratch: Path
    ) -> None:
        self.settings, self.http = settings, http
        self.stop = asyncio.Event()
        self.serving = False
        self.builders, self.fleet = Builders(settings), Fleet()
        self.library = Library(store, settings.data_dir / places.CACHE_FOLDER, scratch, self.builders, self.fleet)
        self.warming: dict[str, asyncio.Task[None]] = {}
        for device in devices:
            building: Handlers = {messages.BuildPlan: self.builders.build}
            threads = threads_per_worker(devices)
            worker = DeviceWorker(settings, device, threads, sockets / device, self.library.locate, building)
            worker.on_change = self.workers_changed
            self.fleet.workers[device] = worker
        handlers: Handlers = {
            messages.AddModel: _to_the_end(self.library.add),
            messages.RemoveModel: _to_the_end(self.library.remove),
            messages.SetLoaded: _to_the_end(self.library.set_loaded),
            messages.FindProgram: self.library.programs.find,
            messages.OpenProgram: self.library.programs.open,
            messages.ListExecutors: self.list_executors,
            messages.GetUsage: self.usage,
            messages.CheckProgram: self.library.programs.check,
            messages.ListOps: self.fleet.workers[devices[0]].call,
        }
        self.fleet.front_ends = [
            FrontEnd(settings, http.fileno(), scratch / f"front-end-{number}", self.front_end_setup, handlers)
            for number in range(settings.front_ends)
        ]
        self.counted = [*self.fleet.workers.values(), *self.fleet.front_ends]
        self.children = [self.builders, *self.counted]
        self.library.restore()

    async def run(self, models: ModelFiles) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self.stop.set)
        lives = {child: asyncio.create_task(child.keep_alive()) for child in self.children}
        tasks = [*lives.values(), asyncio.create_task(self.serve(models))]
        try:
            stopped = asyncio.create_task(self.stop.wait())
            done, _ = await asyncio.wait([stopped, *tasks], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
            tasks[-1].cancel()
            await self.drain([lives[each] for each in self.fleet.front_ends if each.started.is_set()])
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def serve(self, models: ModelFiles) -> None:
        for child in self.children:
            await child.started.wait()
        for name, files in models.items():
            call = messages.AddModel(name, {given: str(path) for given, path in files.items()}, ModelOptions())
            try:
                await self.library.add(call, only_if_changed=True)
            except (GraphmillError, OSError) as error:
                raise StartError(f"model {name!r}: {error}") from error
        self.serving = True
        await self.fleet.tell_front_ends(messages.SetReady(self.ready()))
        host, devices = self.settings.host, ", ".join(self.fleet.workers)
        http, grpc = places.address(host, self.settings.http_port), places.address(host, self.settings.grpc_port)
        print(f"graphmill is ready: HTTP on http://{http}, gRPC on {grpc}, devices {devices}", flush=True)
        await asyncio.Future()

    async def drain(self, front_ends: list[asyncio.Task[None]]) -> None:
        """A second signal cuts it short."""
        log.info("stopping")
        self.serving = False
        self.stop.clear()
        for front_end in self.fleet.front_ends:
            front_end.replace = False
            if not front_end.started.is_set():
                front_end.kill()
        self.http.close()
        spawn(self.fleet.tell_front_ends(messages.Drain()))
        if front_ends:
            ends = [spawn(asyncio.wait(front_ends)), spawn(self.stop.wait())]
            await asyncio.wait(ends, timeout=self.settings.drain_seconds, return_when=asyncio.FIRST_COMPLETED)

    def ready(self) -> bool:
        return self.serving and all(worker.started.is_set() for worker in self.fleet.workers.values())

    def workers_changed(self) -> None:
        spawn(self.fleet.tell_front_ends(messages.SetReady(self.ready())))
        for device, worker in self.fleet.workers.items():
            if worker.started.is_set() and device not in self.warming:
                self.warming[device] = spawn(self.library.warm_up(device))
            elif not worker.started.is_set() and device in self.warming:
                self.warming.pop(device).cancel()

    def front_end_setup(self, scratch: Path) -> messages.FrontEndSetup:
        sockets = {device: str(worker.path) for device, worker in self.fleet.workers.items()}
        return messages.FrontEndSetup(
            self.settings.model_dump_json(),
            self.http.fileno(),
            str(scratch),
            sockets,
            self.library.models(),
            self.ready(),
        )

    async def list_executors(self, call: messages.ListExecutors) -> list[ExecutorReport]:
        model = call.model
        reports: list[ExecutorReport] = []
        latest = model.name in self.library.catalog and model.version == max(self.library.catalog[model.name])
        for device in model.devices:
            if latest and not model.unloaded:
                await self.fleet.workers[device].call(messages.Load(model.content))
            reports += (await self.fleet.workers[device].reports({model.content})).values()
        return reports

    async def usage(self, _: messages.GetUsage) -> Usage:
        models, workers = self.library.models(), self.fleet.workers
        executors: list[tuple[str, int, ExecutorReport]] = []

        async def report(worker: DeviceWorker) -> None:
            here = [model for model in models if worker.device in model.devices]
            reports = await worker.reports({model.content for model in here})
            executors.extend(
                (each.name, each.version, reports[each.content]) for each in here if each.content in reports
            )

        asking = [child.refresh_counts() for child in self.counted]
        asking += [report(worker) for worker in workers.values() if worker.started.is_set()]
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*asking), REPORT_SECONDS)
        restarts: Counter[str] = Counter()
        for child in self.children:
            restarts[child.kind.replace(" ", "_")] += child.restarts
        for child in self.counted:
            child.keep_counts(lambda name, version: is_listed(self.library.catalog, name, version))
        return Usage(
            add_up(child.tallies() for child in self.counted),
            latest_runs(run for worker in workers.values() for run in worker.last_run()),
            executors,
            {device: worker.counts.memory for device, worker in workers.items()},
            dict(restarts),
        )


def _to_the_end[C, R](handler: Callable[[C], Coroutine[Any, Any, R]]) -> Callable[[C], Awaitable[R]]:
    """The handler goes on even if its caller gives up or dies."""
    return lambda call: asyncio.shield(spawn(handler(call)))


def serve(settings: Settings, models: ModelFiles) -> None:
    """Returns after SIGTERM or SIGINT. Raises `GraphmillError` if the server cannot start."""
    start_logging("supervisor")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    data_dir = settings.data_dir.expanduser().resolve()
    devices = assigned_devices(settings.device)
    with (
        places.data_directory(data_dir),
        places.http_listener(settings.host, settings.http_port) as http,
        places.grpc_reservation(settings.host, settings.grpc_port) as grpc,
        places.socket_folder() as sockets,
        contextlib.closing(Store(data_dir, settings.database_url, settings.blob_url)) as store,
    ):
        chosen = {"data_dir": data_dir, "http_port": http.getsockname()[1], "grpc_port": grpc.getsockname()[1]}
        settings = settings.model_copy(update=chosen)
        scratch = places.emptied(data_dir / places.SCRATCH_FOLDER)
        store.collect()

        async def run() -> None:
            await Supervisor(settings, devices, store, http, Path(sockets), scratch).run(models)

        asyncio.run(run())
        places.emptied(scratch)
