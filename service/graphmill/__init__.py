"""graphmill: a model server that takes computation graphs as data."""

import importlib
from typing import TYPE_CHECKING, Any

from graphmill_client import __version__

if TYPE_CHECKING:
    from graphmill.local import check, load

__all__ = ["__version__", "check", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use: front ends and the command line must not pay for torch.
    if name in ("check", "load"):
        from graphmill import local

        return getattr(local, name)
    if name == "functional":
        return importlib.import_module("graphmill.functional")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
