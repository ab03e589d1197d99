"""The process that holds one device's executors and answers the front ends."""

import asyncio
import functools
import gc
import logging
import os
import socket
import sys
import time
from concurrent.futures import Future
from pathlib import Path

import msgspec
import psutil
import torch
import uvloop

from graphmill.engine.executor import Executor
from graphmill.hardware import memory_limit
from graphmill.ops.registry import describe_ops, registry
from graphmill.program.errors import NotFound, Overloaded
from graphmill.program.reports import ExecutorReport
from graphmill.runtime import messages
from graphmill.runtime.child import attach, load_ops
from graphmill.runtime.lanes import Threads
from graphmill.runtime.rpc import Failure, Peer, spawn
from graphmill.runtime.scheduler import Hosted, Job, Scheduler, failure_of
from graphmill.runtime.sequences import Sequences
from graphmill.runtime.traffic import REQUESTS, Answer, Channel, Request

log = logging.getLogger("graphmill.runtime.worker")

SWEEP_SECONDS = 1.0
# Requests for a model's latest version may still be on their way when the next one takes its place.
HANDOVER_SECONDS = 3.0


class Worker:
    """Used from the socket thread. A model is loaded when the supervisor or a request first names it."""

    def __init__(self, setup: messages.WorkerSetup) -> None:
        self.setup = setup
        self.threads = Threads(setup.device, setup.threads)
        self.scheduler = Scheduler(self.threads, setup.max_run_seconds)
        self.hosted: dict[str, Hosted] = {}  # by content
        self.current: set[str] = set()  # the contents that stay loaded while idle
        self.dropped: list[Hosted] = []  # until their memory has been freed
        self.loading: dict[Hosted, asyncio.Task[Failure | None]] = {}
        self.loop = asyncio.get_running_loop()
        self.host_memory = memory_limit()
        self.loop.call_later(SWEEP_SECONDS, self.sweep)
        self.supervisor = Peer(
            {
                messages.Load: self.load,
                messages.Retain: self.retain,
                messages.Report: self.report,
                messages.LastUsed: self.last_used,
                messages.Count: self.count,
                messages.ListOps: self.list_ops,
            }
        )

    def accept(self, channel: Channel[Request, Answer], requests: list[Request]) -> None:
        now, setup, schedule = time.monotonic(), self.setup, self.scheduler.schedule
        for request in requests:
            hosted = self.hosted.get(request.content) or self.host(request.content)
            if hosted.requests >= setup.max_queued_requests or hosted.bytes >= setup.max_queued_bytes:
                channel.send(Answer(request.id, [], 0, self.full(hosted)))
                continue
            hosted.last_used = now
            hosted.requests += 1
            hosted.bytes += request.size
            if hosted.executor is None:
                hosted.parked.append(Job(request, channel, hosted, now))
            else:
                schedule(hosted.executor, Job(request, channel, hosted, now))

    def full(self, hosted: Hosted) -> Failure:
        by_count = hosted.requests >= self.setup.max_queued_requests
        held = f"{hosted.requests} requests" if by_count else f"{hosted.bytes} bytes"
        flag = "--max-queued-requests" if by_count else "--max-queued-bytes"
        return Failure.of(Overloaded(f"the model's queue is full, with {held} ({flag})"))

    def host(self, content: str) -> Hosted:
        hosted = self.hosted[content] = Hosted(self.scheduler)
        self.loading[hosted] = spawn(self.bring_up(content, hosted))
        return hosted

    async def bring_up(self, content: str, hosted: Hosted) -> Failure | None:
        try:
            executor = hosted.executor = await self.open(content)
        except Exception as error:
            failure = failure_of(error)
            if self.hosted.get(content) is hosted:
                del self.hosted[content]
            for job in hosted.parked:
                self.scheduler.answer(job, failure)
            return failure
        else:
            if executor.state.specs:
                hosted.sequences = self.sequences_of(executor)
            for job in hosted.parked:
                self.scheduler.schedule(executor, job)
            if self.hosted.get(content) is not hosted:
                self.drop(hosted)
            return None
        finally:
            hosted.parked = []
            del self.loading[hosted]

    def sequences_of(self, executor: Executor) -> Sequences[Job]:
        return Sequences(
            executor.state,
            self.setup.sequence_idle_seconds,
            self.setup.max_sequence_bytes,
            run=functools.partial(self.scheduler.start, executor),
            refuse=lambda job, error: self.scheduler.send(job, Failure.of(error)),
        )

    async def open(self, content: str, rebuild: bool = False) -> Executor:
        folder = Path(await self.supervisor.call(messages.Locate(content, rebuild)))
        try:
            return await self.threads.once(lambda: Executor(folder, self.setup.device, self.setup.threads, self.build))
        except (MemoryError, torch.OutOfMemoryError) as error:
            raise Overloaded(f"the model does not fit in the memory that is free on {self.setup.device}") from error
        except Exception as error:
            if rebuild or isinstance(error, torch.AcceleratorError):
                raise
            log.warning("%s would not open, and is made again: %r", folder, error)
        finally:
            await self.supervisor.call(messages.Survived(content))
        return await self.open(content, rebuild=True)

    def build(self, folder: Path) -> Future[None]:
        """Called from any thread."""
        return asyncio.run_coroutine_threadsafe(self.supervisor.call(messages.BuildPlan(str(folder))), self.loop)

    async def load(self, call: messages.Load) -> None:
        self.current.add(call.content)
        hosted = self.hosted.get(call.content) or self.host(call.content)
        if hosted in self.loading and (failure := await asyncio.shield(self.loading[hosted])):
            raise failure.error()
        if call.content not in self.hosted:
            raise NotFound("the model was removed while it was loading")

    async def retain(self, call: messages.Retain) -> None:
        """Requests that were accepted keep their executor until they end."""
        for content in self.hosted.keys() - call.contents:
            self.drop(self.hosted.pop(content))
        for content in (self.current - call.current) & self.hosted.keys():
            self.hosted[content].superseded = time.monotonic()
        self.current = call.current
        tally, last_run = self.scheduler.tally, self.scheduler.last_run
        for series in [each for each in tally if each.model and (each.model, each.version) not in call.versions]:
            del tally[series]
        for version in last_run.keys() - call.versions:
            del last_run[version]

    def drop(self, hosted: Hosted) -> None:
        if hosted.sequences:
            hosted.sequences.close()
        if hosted.executor:
            hosted.executor.close()
            self.dropped.append(hosted)

    def sweep(self) -> None:
        self.loop.call_later(SWEEP_SECONDS, self.sweep)
        self.free_memory()
        now = time.monotonic()
        for content in self.hosted.keys() - self.current:
            hosted = self.hosted[content]
            asked_for_by_number = hosted.last_used > hosted.superseded + HANDOVER_SECONDS
            patience = self.setup.version_idle_seconds if asked_for_by_number else HANDOVER_SECONDS
            if now > max(hosted.last_used, hosted.superseded) + patience and not hosted.is_busy():
                self.drop(self.hosted.pop(content))

    def free_memory(self) -> None:
        """An executor is full of cycles, and a quiet worker might not collect them for a long time."""
        if len(busy := [hosted for hosted in self.dropped if hosted.is_busy()]) < len(self.dropped):
            self.dropped = busy
            gc.collect()
            torch.cuda.empty_cache()

    async def report(self, call: messages.Report) -> dict[str, ExecutorReport]:
        executors = {content: self.hosted[content].executor for content in call.contents & self.hosted.keys()}
        return {content: executor.report() for content, executor in executors.items() if executor}

    async def last_used(self, _: messages.LastUsed) -> dict[str, float]:
        now = time.monotonic()
        return {content: now if hosted.is_busy() else hosted.last_used for content, hosted in self.hosted.items()}

    async def count(self, _: messages.Count) -> messages.Counts:
        if (seconds := self.threads.longest_seconds()) > self.setup.max_run_seconds + self.setup.stuck_seconds:
            log.critical("a run has been stuck in one op for %d s", seconds)
            os._exit(1)
        tallies = [(series, durations.cells) for series, durations in self.scheduler.tally.items()]
        last_run = [(model, version, when) for (model, version), when in self.scheduler.last_run.items()]
        return messages.Counts(tallies, last_run, self.memory())

    def memory(self) -> tuple[int, int]:
        if self.threads.device.type == "cpu":
            return psutil.Process().memory_info().rss, self.host_memory
        free, total = torch.cuda.mem_get_info(self.threads.device)
        return total - free, total

    async def list_ops(self, _: messages.ListOps) -> bytes:
        return await asyncio.to_thread(_ops_as_json)


@functools.cache
def _ops_as_json() -> bytes:
    return msgspec.json.encode(describe_ops())


class FrontEndChannel(Channel[Request, Answer]):
    def __init__(self, worker: Worker) -> None:
        super().__init__(REQUESTS)
        self.worker = worker

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.write([])  # until this greeting, the front end cannot tell a worker from the socket's backlog

    def received(self, items: list[Request]) -> None:
        self.worker.accept(self, items)

    def unsendable(self, item: Answer, error: Exception) -> None:
        self.write([Answer(item.id, [], 0, Failure.of(error))])


async def _serve(setup: messages.WorkerSetup, control: socket.socket) -> None:
    worker = Worker(setup)
    worker.threads.adopt(1)
    worker.memory()  # a device that cannot be used fails here
    await worker.supervisor.connect(control)
    listener = socket.socket(fileno=setup.listener_fd)
    await worker.loop.create_unix_server(lambda: FrontEndChannel(worker), sock=listener)
    await worker.supervisor.call(messages.Started())
    await worker.supervisor.lost.wait()
    os._exit(0)  # without waiting for runs, or removing the socket's path


def main() -> None:
    setup, control = attach("worker", messages.WorkerSetup)
    load_ops(registry)
    gc.freeze()
    # A short request waits this long for the GIL when a lane is in Python.
    sys.setswitchinterval(5e-4)
    uvloop.run(_serve(setup, control))


if __name__ == "__main__":
    main()
