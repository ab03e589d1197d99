"""Decides where and with whom each request runs in a worker, runs it, and answers it."""

from __future__ import annotations

import asyncio
import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Sequence

import msgspec
import torch

from graphmill.engine.executor import Executor, Route
from graphmill.engine.monitoring import WatchedRoute
from graphmill.program.errors import DeadlineExceeded, GraphmillError
from graphmill.runtime.backlog import Backlog
from graphmill.runtime.lanes import Lane, Threads
from graphmill.runtime.rpc import Failure, spawn
from graphmill.runtime.sequences import Sequences
from graphmill.runtime.tally import Durations, Series
from graphmill.runtime.traffic import Answer, Channel, Request
from graphmill_client.wire.tensors import RawTensor

log = logging.getLogger(__name__)

# Below this, handing a request to another thread costs more than it gives.
INLINE_SECONDS = 5e-4
# A short route can meet data that makes it long. Past this it is stopped, and starts again on its lane.
INLINE_LIMIT_SECONDS = 0.05
# How long the socket thread runs models before it looks at its sockets again.
TURN_SECONDS = 2e-3
# Requests that were caught in a crash take turns, to find the one to blame. A long one does not hold up the rest.
ALONE_SECONDS = 2.0

type Group = tuple[Route, str, int]  # with the model and version that it is counted under
type Outcome = list[RawTensor] | Failure


class Hosted:
    """One executor, and the requests that wait for it."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.executor: Executor | None = None
        self.sequences: Sequences[Job] | None = None  # for a model with state
        self.parked: list[Job] = []  # until it is loaded
        self.lane: Lane[Group, Job] = Lane(scheduler.threads, _batch_size, scheduler.run_on_lane)
        self.requests = self.bytes = 0  # accepted and not yet answered
        self.last_used = -math.inf
        self.superseded = -math.inf  # when a later version took its place, if it was loaded then

    def is_busy(self) -> bool:
        return self.executor is None or self.requests > 0 or (self.sequences is not None and self.sequences.any_open())


class Job(msgspec.Struct, gc=False):
    request: Request
    channel: Channel[Request, Answer]
    hosted: Hosted
    arrived: float


class Scheduler:
    """Used from the socket thread, except for `run_on_lane`."""

    def __init__(self, threads: Threads, max_run_seconds: float) -> None:
        self.threads = threads
        self.tally: defaultdict[Series, Durations] = defaultdict(Durations)
        self.last_run: dict[tuple[str, int], float] = {}
        self._max_run_seconds = max_run_seconds
        self._loop = asyncio.get_running_loop()
        self._inline: Backlog[Group, Job] = Backlog()
        self._turn_due = False
        self._alone = asyncio.Lock()

    def schedule(self, executor: Executor, job: Job) -> None:
        if sequences := job.hosted.sequences:
            sequences.admit(job)
        else:
            self.start(executor, job)

    def start(self, executor: Executor, job: Job) -> None:
        request = job.request
        if request.step and request.step.is_empty:
            self.answer(job, list(request.tensors))  # any state, as it was
            return
        try:
            route = WatchedRoute(executor, request.watch) if request.watch else executor.route(request.tensors)
            group = route, request.model, request.version
            if request.crashes:
                spawn(self._run_alone(group, job))
            elif route.seconds < INLINE_SECONDS:
                self._inline.add(group, job)
                if not self._turn_due:
                    self._turn_due = True
                    self._loop.call_soon(self._take_turn)
            else:
                job.hosted.lane.add(group, job)
        except Exception as error:
            self.answer(job, failure_of(error))

    def answer(self, job: Job, outcome: Outcome) -> None:
        if sequences := job.hosted.sequences:
            try:
                outputs = sequences.finish(job, outcome if isinstance(outcome, list) else None)
                outcome = outputs if isinstance(outcome, list) else outcome
            except GraphmillError as error:
                outcome = Failure.of(error)
        self.send(job, outcome)

    def send(self, job: Job, outcome: Outcome) -> None:
        request, hosted = job.request, job.hosted
        hosted.requests -= 1
        hosted.bytes -= request.size
        if isinstance(outcome, Failure):
            job.channel.send(Answer(request.id, [], 0, outcome))
            return
        if request.outputs is not None:
            outcome = [outcome[position] for position in request.outputs]
        size = 0
        for tensor in outcome:
            size += len(tensor.data)
        job.channel.send(Answer(request.id, outcome, size))

    def run_on_lane(self, group: Group, jobs: list[Job]) -> None:
        self._loop.call_soon_threadsafe(self._settle, group, _run(group[0], jobs, self._max_run_seconds))

    def _take_turn(self) -> None:
        end = time.monotonic() + TURN_SECONDS
        try:
            while self._inline and time.monotonic() < end:
                group, jobs = self._inline.take(_batch_size)
                self._settle(group, _run(group[0], jobs, INLINE_LIMIT_SECONDS), inline=True)
        finally:
            self._turn_due = bool(self._inline)
            if self._turn_due:
                self._loop.call_soon(self._take_turn)

    async def _run_alone(self, group: Group, job: Job) -> None:
        async with self._alone:
            job.channel.write([Answer(job.request.id, [], begun=True)])
            await asyncio.sleep(0.002)  # the loop writes at the end of a turn, and a crash must come after that
            running = spawn(self.threads.once(lambda: _run(group[0], [job], self._max_run_seconds)))
            await asyncio.wait([running], timeout=ALONE_SECONDS)
        self._settle(group, await running)

    def _settle(self, group: Group, run: _Run, inline: bool = False) -> None:
        _, model, version = group
        for job in run.dropped:
            self.answer(job, _EXPIRED)
        if not run.jobs:
            return
        self.last_run[model, version] = time.time()
        self.tally[Series("compute", model, version, str(len(run.jobs)))].observe(run.end - run.start)
        observe_wait = self.tally[Series("queue", model, version)].observe
        for job, outcome in zip(run.jobs, run.outcomes, strict=True):
            if not isinstance(outcome, list):
                if isinstance(outcome, DeadlineExceeded) and job.request.deadline > run.end:
                    if inline:
                        job.hosted.lane.add(group, job)
                        continue
                    outcome = DeadlineExceeded(f"the model ran past --max-run-seconds ({self._max_run_seconds:g})")
                self.answer(job, Failure.of(outcome))
            else:
                self.answer(job, outcome)
            observe_wait(run.start - job.arrived)
        for channel in {job.channel for job in run.jobs}:
            channel.flush()


class _Run(msgspec.Struct, gc=False):
    jobs: list[Job]
    outcomes: Sequence[list[RawTensor] | GraphmillError]
    dropped: list[Job]
    start: float
    end: float


_EXPIRED = Failure.of(DeadlineExceeded("the deadline passed while the request was queued"))


def _run(route: Route, taken: list[Job], limit_seconds: float) -> _Run:
    start, latest, jobs, dropped = time.monotonic(), -math.inf, [], []
    for job in taken:
        deadline = job.request.deadline
        if deadline < start or job.channel.gone:
            dropped.append(job)
        else:
            jobs.append(job)
            if deadline > latest:
                latest = deadline
    outcomes = _outcomes(route, jobs, min(latest, start + limit_seconds)) if jobs else []
    return _Run(jobs, outcomes, dropped, start, time.monotonic())


def _outcomes(route: Route, jobs: list[Job], deadline: float) -> Sequence[list[RawTensor] | GraphmillError]:
    try:
        return route.run([job.request.tensors for job in jobs], deadline)
    except Exception as error:
        failure = failure_of(error)
    if len(jobs) == 1:
        return [failure.error()]
    return [outcome for job in jobs for outcome in _outcomes(route, [job], deadline)]


def _batch_size(group: Group, waiting: int) -> int:
    try:
        return group[0].batch_size(waiting)
    except Exception:
        log.exception("no batch size")
        return 1


def failure_of(error: Exception) -> Failure:
    """Ends the process if its device can no longer be trusted."""
    if isinstance(error, torch.AcceleratorError):
        log.critical("the device failed", exc_info=error)
        os._exit(1)
    return Failure.of(error)
