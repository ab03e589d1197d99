"""From the name and version in a request to a served model."""

from graphmill.program.errors import NotFound, Unavailable
from graphmill.runtime.catalog import Served
from graphmill.runtime.client import Runtime

MOST_VERSION_DIGITS = 18


def find(runtime: Runtime, name: str, version: str) -> Served:
    """The protocol's versions are text, and an empty one means the latest."""
    if not version:
        return runtime.find(name)
    if not (version.isdecimal() and len(version) <= MOST_VERSION_DIGITS):
        raise NotFound(f"model {name!r} has no version {version!r}: versions are whole numbers")
    return runtime.find(name, int(version))


def check_ready(runtime: Runtime, name: str, version: str) -> None:
    if find(runtime, name, version).unloaded:
        raise Unavailable(f"model {name!r} is unloaded")
    if not runtime.ready:
        raise Unavailable("the server is not ready")
