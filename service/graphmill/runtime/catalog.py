"""What the supervisor tells a front end about the models and devices that it runs."""

from collections.abc import Iterable

import msgspec

from graphmill.program.errors import NotFound, did_you_mean
from graphmill.program.references import Reference
from graphmill.program.reports import ExecutorReport
from graphmill.program.signature import Signature
from graphmill.runtime.tally import Snapshot


class ModelOptions(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    devices: tuple[str, ...] = ()  # none means the one with most memory free


class Binding(msgspec.Struct, frozen=True):
    """The stored version that a `model` op calls."""

    reference: Reference
    version: int = 0
    content: str = ""
    absence: str = ""  # why there is none


class Served(msgspec.Struct, frozen=True):
    """One version of a model, or a posted program (with no name, and version 0)."""

    name: str
    version: int
    content: str  # hash of the upload or the program, and of the models that it calls
    format: str
    signature: Signature
    devices: tuple[str, ...]
    created: float  # seconds since the epoch
    unloaded: bool = False  # by the repository's unload call
    calls: tuple[Binding, ...] = ()


class Usage(msgspec.Struct):
    """The whole server at one moment."""

    tallies: Snapshot  # summed over processes, past ones too
    last_run: list[tuple[str, int, float]]  # model, version, seconds since the epoch
    executors: list[tuple[str, int, ExecutorReport]]  # model, version, report; one per device
    device_memory: dict[str, tuple[int, int]]  # bytes used and in all, by device
    restarts: dict[str, int]  # by kind of process


type Catalog = dict[str, dict[int, Served]]  # by name, then by rising version


def catalog_of(models: Iterable[Served]) -> Catalog:
    catalog: Catalog = {}
    for model in sorted(models, key=lambda model: (model.name, model.version)):
        catalog.setdefault(model.name, {})[model.version] = model
    return catalog


def find_in(catalog: Catalog, name: str, version: int | None) -> Served:
    if (versions := catalog.get(name)) is None:
        raise NotFound(f"unknown model {name!r}{did_you_mean(name, catalog)}")
    if version is None:
        return next(reversed(versions.values()))
    if version not in versions:
        raise NotFound(f"model {name!r} has no version {version}: expected one of {list(versions)}")
    return versions[version]


def is_listed(catalog: Catalog, name: str, version: int) -> bool:
    """Whether counts under that name and version are still wanted. Those of posted programs have no name."""
    return not name or (name in catalog and (not version or version in catalog[name]))
