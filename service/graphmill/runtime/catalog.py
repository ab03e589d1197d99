"""What the supervisor tells a front end about the models and devices that it runs."""

import msgspec

from graphmill.program.reports import ExecutorReport
from graphmill.program.signature import Signature
from graphmill.runtime.tally import Snapshot


class ModelOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    devices: tuple[str, ...] = ()  # none means the one with most memory free


class Served(msgspec.Struct, frozen=True):
    """One version of a model, or a posted program (with no name, and version 0)."""

    name: str
    version: int
    content: str  # hash of the upload or the program
    format: str
    signature: Signature
    devices: tuple[str, ...]
    created: float  # seconds since the epoch
    unloaded: bool = False  # by the repository's unload call


class Usage(msgspec.Struct):
    """The whole server at one moment."""

    tallies: Snapshot  # summed over processes, past ones too
    last_run: list[tuple[str, int, float]]  # model, version, seconds since the epoch
    executors: list[tuple[str, int, ExecutorReport]]  # model, version, report; one per device
    device_memory: dict[str, tuple[int, int]]  # bytes used and in all, by device
    restarts: dict[str, int]  # by kind of process
