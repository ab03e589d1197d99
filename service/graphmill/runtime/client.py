"""A front end's way to the supervisor and the workers. No torch."""

import asyncio
import itertools
import signal
import socket
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec
import uvloop

from graphmill.program.descs import Program
from graphmill.program.errors import Unavailable
from graphmill.program.references import references_in
from graphmill.program.reports import ExecutorReport
from graphmill.program.watching import Watch
from graphmill.runtime import messages
from graphmill.runtime.bindings import bind_calls, content_with
from graphmill.runtime.catalog import Catalog, ModelOptions, Served, Usage, catalog_of, find_in, is_listed
from graphmill.runtime.child import attach
from graphmill.runtime.line import Done, Line
from graphmill.runtime.rpc import Peer, spawn
from graphmill.runtime.tally import Durations, Series
from graphmill.runtime.traffic import Request, Step
from graphmill.settings import Settings
from graphmill_client.wire.tensors import RawTensor

# A line holds this many models' full queues, so that one busy model does not shut out the others.
QUEUES_PER_LINE = 4


class Runtime:
    """Used only from the front end's event loop. Every method raises, or passes on, a `GraphmillError`."""

    settings: Settings  # with real ports; gRPC must bind its port with SO_REUSEPORT
    http_socket: socket.socket  # listening
    stopping: asyncio.Event  # once it is set, `serve` finishes what it accepted and returns
    models: Catalog  # by name, then by rising version; replaced whole when anything changes
    tally: defaultdict[Series, Durations]  # this process's share
    ready: bool  # the server has started, every device has a live worker, and the server is not stopping
    scratch: Path  # where an upload's files are written while they arrive

    def __init__(self, setup: messages.FrontEndSetup) -> None:
        self.settings = Settings.model_validate_json(setup.settings)
        self.http_socket = socket.socket(fileno=setup.http_fd)
        self.stopping = asyncio.Event()
        self.models = catalog_of(setup.models)
        self.tally = defaultdict(Durations)
        self.ready = setup.ready
        self.scratch = Path(setup.scratch)
        limits = QUEUES_PER_LINE * self.settings.max_queued_requests, QUEUES_PER_LINE * self.settings.max_queued_bytes
        self._lines = {device: Line(path, *limits) for device, path in setup.worker_sockets.items()}
        self._ids = itertools.count()
        self._supervisor = Peer(
            {
                messages.Publish: self._publish,
                messages.SetReady: self._set_ready,
                messages.Count: self._count,
                messages.Drain: self._drain,
            }
        )

    def listening(self) -> None:
        """To be called once, when HTTP and gRPC both accept."""
        spawn(self._supervisor.call(messages.Started()))

    def find(self, name: str, version: int | None = None) -> Served:
        """The latest version by default, even if it is unloaded. Raises `NotFound`."""
        return find_in(self.models, name, version)

    def submit(
        self,
        model: Served,
        inputs: Sequence[RawTensor],
        outputs: Sequence[int] | None,
        deadline: float,
        step: Step | None,
        done: Done,
        watch: Watch | None = None,
    ) -> None:
        """Calls `done` once, later, with the outputs at those positions (None means all).

        `inputs` are checked and in the model's order, and their memory must not change until then.
        `deadline` is on `time.monotonic`'s clock, or infinite.
        """
        if model.unloaded:
            asyncio.get_running_loop().call_soon(done, Unavailable(f"model {model.name!r} is unloaded"))
            return
        size = 0
        for tensor in inputs:
            size += len(tensor.data)
        devices = model.devices
        line = self._lines[devices[0]] if len(devices) == 1 else self._choose_line(devices, step)
        number = next(self._ids)
        request = Request(
            number, inputs, size, model.content, model.name, model.version, outputs, deadline, step, watch
        )
        line.submit(request, done)

    async def add_model(self, name: str, files: dict[str, Path], options: ModelOptions) -> Served:
        """Returns once the version is durable, loaded, and known to every front end.

        `files` maps the uploader's own names, which are never used as paths, to files under `scratch`.
        The caller deletes them afterwards.
        """
        paths = {given: str(path) for given, path in files.items()}
        return await self._supervisor.call(messages.AddModel(name, paths, options))

    async def remove_model(self, name: str, version: int | None = None) -> None:
        """Every version by default."""
        self.find(name, version)
        await self._supervisor.call(messages.RemoveModel(name, version))

    async def set_loaded(self, name: str, loaded: bool) -> None:
        """The repository's load and unload. An unloaded model stays stored, and answers nothing."""
        await self._supervisor.call(messages.SetLoaded(name, loaded))

    async def open_program(self, program: Program) -> Served:
        """Checks and loads a posted program, unless one with that content is still cached."""
        calls = bind_calls(self.models, references_in(program))
        content = content_with(program.content_hash(), calls)
        served = await self._supervisor.call(messages.FindProgram(content))
        if served is None:
            served = await self._supervisor.call(messages.OpenProgram(content, msgspec.msgpack.encode(program), calls))
        return msgspec.structs.replace(served, calls=calls)  # other versions may have the same content

    async def check_program(self, program: Program) -> bytes:
        """The types of its variables, as JSON."""
        calls = bind_calls(self.models, references_in(program))
        return await self._supervisor.call(messages.CheckProgram(msgspec.msgpack.encode(program), calls))

    async def executors(self, model: Served) -> list[ExecutorReport]:
        """One per device on which it is loaded."""
        return await self._supervisor.call(messages.ListExecutors(model))

    async def usage(self) -> Usage:
        return await self._supervisor.call(messages.GetUsage())

    async def ops(self) -> bytes:
        """The registry's `describe_ops()`, as a JSON array."""
        return await self._supervisor.call(messages.ListOps())

    def _choose_line(self, devices: tuple[str, ...], step: Step | None) -> Line:
        if step:  # every front end must find the worker that holds the sequence
            return self._lines[devices[zlib.crc32(str(step.sequence).encode()) % len(devices)]]
        return min((self._lines[device] for device in devices), key=lambda line: (not line.open, len(line.pending)))

    async def _publish(self, call: messages.Publish) -> None:
        self.models = catalog_of(call.models)
        for series in [series for series in self.tally if not is_listed(self.models, series.model, series.version)]:
            del self.tally[series]

    async def _set_ready(self, call: messages.SetReady) -> None:
        self.ready = call.ready and not self.stopping.is_set()

    async def _count(self, _: messages.Count) -> messages.Counts:
        return messages.Counts([(series, durations.cells) for series, durations in self.tally.items()])

    async def _drain(self, _: messages.Drain) -> None:
        self._stop()

    def _stop(self) -> None:
        self.ready = False
        self.stopping.set()


def run_front_end(serve: Callable[[Runtime], Awaitable[None]]) -> None:
    """The whole life of a front end that the supervisor started."""
    setup, control = attach("front-end", messages.FrontEndSetup)

    async def run() -> None:
        runtime = Runtime(setup)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, runtime._stop)
        await runtime._supervisor.connect(control)
        await serve(runtime)

    uvloop.run(run())
