"""Every call between the supervisor and its children. Paths travel as strings."""

from collections.abc import Sequence

import msgspec

from graphmill.program.references import Reference
from graphmill.program.reports import ExecutorReport
from graphmill.program.signature import Signature
from graphmill.runtime.catalog import Binding, ModelOptions, Served, Usage
from graphmill.runtime.rpc import Call
from graphmill.runtime.tally import Snapshot

# What a child reads first.


class FrontEndSetup(msgspec.Struct):
    settings: str  # as JSON
    http_fd: int
    scratch: str
    worker_sockets: dict[str, str]  # by device
    models: list[Served]
    ready: bool


class WorkerSetup(msgspec.Struct):
    device: str
    threads: int
    listener_fd: int
    max_queued_requests: int
    max_queued_bytes: int
    max_sequence_bytes: int
    sequence_idle_seconds: float
    version_idle_seconds: float
    max_run_seconds: float
    stuck_seconds: float


class BuilderSetup(msgspec.Struct):
    orders_fd: int
    max_bytes: int


# Between the supervisor and a front end or a worker.


class Started(Call[None]):
    """The child can serve."""


class Counts(msgspec.Struct):
    tallies: Snapshot = []
    last_run: list[tuple[str, int, float]] = []
    memory: tuple[int, int] = (0, 0)  # a worker's device: bytes used and in all


class Count(Call[Counts]):
    """Also the heartbeat."""


# From the supervisor to a front end.


class Publish(Call[None]):
    models: list[Served]


class SetReady(Call[None]):
    ready: bool


class Drain(Call[None]):
    """Finish what was accepted, then exit."""


# From a front end to the supervisor.


class AddModel(Call[Served]):
    name: str
    files: dict[str, str]
    options: ModelOptions


class RemoveModel(Call[None]):
    name: str
    version: int | None


class SetLoaded(Call[None]):
    name: str
    loaded: bool


class FindProgram(Call[Served | None]):
    content: str


class OpenProgram(Call[Served]):
    content: str
    program: bytes  # as msgpack, which only a builder decodes
    calls: tuple[Binding, ...]


class CheckProgram(Call[bytes]):
    """The answer is JSON."""

    program: bytes
    calls: tuple[Binding, ...]


class ListExecutors(Call[list[ExecutorReport]]):
    model: Served


class GetUsage(Call[Usage]):
    pass


class ListOps(Call[bytes]):
    """The supervisor passes it on to a worker."""


# From the supervisor to a worker.


class Load(Call[None]):
    content: str


class Retain(Call[None]):
    """Let go of every other executor, and of the counts of every other version."""

    contents: set[str]
    current: set[str]  # of those, the ones that stay loaded even while nothing asks for them
    versions: set[tuple[str, int]]


class Report(Call[dict[str, ExecutorReport]]):
    """By content. Leaves out what is not loaded."""

    contents: set[str]


class LastUsed(Call[dict[str, float]]):
    """When each loaded content last had a request or an open sequence, on `time.monotonic`'s clock."""


# From a worker to the supervisor.


class Locate(Call[str]):
    """The prepared folder of a model that the worker is about to open."""

    content: str
    rebuild: bool  # the folder that it was given last would not open


class Survived(Call[None]):
    """The worker's attempt to open a model is over."""

    content: str


class BuildPlan(Call[None]):
    """The supervisor passes it on to a builder."""

    folder: str


# From the supervisor to a builder.


class Prepared(msgspec.Struct, frozen=True):
    format: str
    signature: Signature


type Callees = Sequence[tuple[Binding, str]]  # each with its prepared folder


class ReadUpload(Call[Prepared | list[Reference]]):
    """Without `callees`, an upload that calls models is answered with which they are."""

    files: dict[str, str]
    scratch: str
    folder: str
    callees: Callees = ()


class ReadProgram(Call[Prepared]):
    program: bytes
    folder: str
    callees: Callees


class InferTypes(Call[bytes]):
    program: bytes
    callees: Callees
