"""The open sequences of one model on one worker: their state, and the requests that wait their turn in them."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Protocol

from graphmill.engine.state import State
from graphmill.program.errors import GraphmillError, InvalidRequest, Overloaded
from graphmill.runtime.traffic import Request
from graphmill_client.wire.tensors import RawTensor

# What a sequence is charged beyond its state, so that tiny states do not make their number unbounded.
OVERHEAD_BYTES = 2048

type Key = tuple[str, int, int | str]  # model, version and sequence id


class HasRequest(Protocol):
    request: Request


class _Open[Job]:
    def __init__(self) -> None:
        self.state: list[RawTensor] | None = None  # until a request has started it
        self.jobs: deque[Job] = deque()  # the first is running
        self.charged = 0
        self.expiry: asyncio.TimerHandle | None = None


class Sequences[Job: HasRequest]:
    """Used from the socket thread. A request that fails leaves its sequence as it was.

    `run(job)` gets each job in its turn, with the state after its inputs, and leads to one call of `finish`.
    `refuse(job, error)` gets those that may not run.
    """

    def __init__(
        self,
        state: State,
        idle_seconds: float,
        most_bytes: int,
        run: Callable[[Job], None],
        refuse: Callable[[Job, GraphmillError], None],
    ) -> None:
        self._state, self._idle_seconds, self._most_bytes = state, idle_seconds, most_bytes
        self._run, self._refuse = run, refuse
        self._open: dict[Key, _Open[Job]] = {}
        self._charged = 0
        self._closed = False
        self._loop = asyncio.get_running_loop()

    def admit(self, job: Job) -> None:
        if (key := _key(job.request)) is None:
            self._run_from(job, self._state.first)
            return
        sequence = self._open.setdefault(key, _Open())
        sequence.jobs.append(job)
        if sequence.expiry:
            sequence.expiry.cancel()
        if len(sequence.jobs) == 1:
            self._advance(key, sequence)

    def finish(self, job: Job, results: list[RawTensor] | None) -> list[RawTensor]:
        """Returns the model's own outputs. `results` is None after a failure. Raises `GraphmillError`."""
        key, step = _key(job.request), job.request.step
        try:
            if results is None:
                return []
            outputs, following = self._state.split(results)
            if key and step:
                self._keep(self._open[key], None if step.end else following)
            return outputs
        finally:
            if key:
                self._loop.call_soon(self._after, key)

    def any_open(self) -> bool:
        return bool(self._open)

    def close(self) -> None:
        """Each sequence ends once its accepted requests have, since its timer would keep the whole model in memory."""
        self._closed = True
        for key, sequence in list(self._open.items()):
            if sequence.expiry and not sequence.jobs:
                sequence.expiry.cancel()
                self._end(key)

    def _after(self, key: Key) -> None:
        sequence = self._open[key]
        sequence.jobs.popleft()
        self._advance(key, sequence)

    def _advance(self, key: Key, sequence: _Open[Job]) -> None:
        while sequence.jobs:
            job = sequence.jobs[0]
            if state := self._state.first if job.request.step and job.request.step.start else sequence.state:
                self._run_from(job, state)
                return
            self._refuse(sequence.jobs.popleft(), self._not_open(key))
        if sequence.state is None or self._closed:
            self._end(key)
        else:
            sequence.expiry = self._loop.call_later(self._idle_seconds, self._end, key)

    def _run_from(self, job: Job, state: list[RawTensor]) -> None:
        job.request.tensors = [*job.request.tensors, *state]
        self._run(job)

    def _keep(self, sequence: _Open[Job], state: list[RawTensor] | None) -> None:
        charge = 0 if state is None else OVERHEAD_BYTES + sum(len(tensor.data) for tensor in state)
        if (total := self._charged + charge - sequence.charged) > self._most_bytes:
            raise Overloaded(f"the model's open sequences hold {self._charged} bytes (--max-sequence-bytes)")
        self._charged, sequence.charged, sequence.state = total, charge, state

    def _end(self, key: Key) -> None:
        self._charged -= self._open.pop(key).charged

    def _not_open(self, key: Key) -> InvalidRequest:
        model, version, sequence = key
        where, or_cache = (f"version {version}", "") if model else ("this program", " or its place in the cache")
        return InvalidRequest(
            f"sequence {sequence!r} is not open on {where}: it was never started with sequence_start, has ended,"
            f" was idle for {self._idle_seconds:g} s, or lost its worker{or_cache}"
        )


def _key(request: Request) -> Key | None:
    return None if request.step is None else (request.model, request.version, request.step.sequence)
