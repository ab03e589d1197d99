"""What a protocol does for the client.

Everything above a connection is a coroutine. Over a blocking connection it never suspends, so `Client` runs it with
no event loop.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from graphmill_client.errors import out_of_time
from graphmill_client.sources import File, Progress
from graphmill_client.values import Outputs
from graphmill_client.wire.tensors import RawTensor

type Verb = Literal[
    "live", "ready", "model_ready", "metadata", "statistics", "models", "describe", "delete", "executors", "load",
    "unload", "ops", "check",
]  # fmt: skip


class Subject(NamedTuple):
    """A stored model, or a program in JSON."""

    name: str = ""
    version: int | None = None
    program: bytes | None = None


class Inference(NamedTuple):
    subject: Subject
    inputs: list[RawTensor]
    outputs: Sequence[str]
    parameters: dict[str, bool | int | str]


class Transport:
    """Each call is one attempt, with a deadline on `time.monotonic`'s clock, and raises a `ClientError`."""

    url: str  # without any password
    blocking: bool

    async def ask(self, verb: Verb, subject: Subject, deadline: float) -> Any:
        """The reply, as REST's JSON has it."""
        raise NotImplementedError

    async def infer(self, inference: Inference, deadline: float) -> Outputs:
        raise NotImplementedError

    async def upload(
        self, name: str, files: list[File], devices: Sequence[str], progress: Progress | None, deadline: float
    ) -> Any:
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError

    async def sleep(self, seconds: float) -> None:
        if self.blocking:
            time.sleep(seconds)  # noqa: ASYNC251
        else:
            await asyncio.sleep(seconds)


def seconds_left(deadline: float) -> float | None:
    if deadline == math.inf:
        return None
    if (left := deadline - time.monotonic()) <= 0:
        raise out_of_time()
    return left


class Sending[Part]:
    """An upload's parts, each with its count of the files' bytes, as either kind of connection takes them.

    gRPC hides what an iterator raises, so that is kept in `error`.
    """

    def __init__(self, parts: Iterator[tuple[Part, int]], files: list[File], progress: Progress | None) -> None:
        self.error: Exception | None = None
        self._parts, self._total, self._progress = parts, sum(file.size for file in files), progress
        self._sent = 0

    def blocking(self) -> Iterator[Part]:
        try:
            for part, size in self._parts:
                yield part
                self._count(size)
        except Exception as error:
            self.error = error
            raise

    async def awaited(self) -> AsyncIterator[Part]:
        try:
            while entry := await asyncio.to_thread(next, self._parts, None):
                yield entry[0]
                self._count(entry[1])
        except Exception as error:
            self.error = error
            raise

    def _count(self, size: int) -> None:
        self._sent += size
        if size and self._progress:
            self._progress(self._sent, self._total)
