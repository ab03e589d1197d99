"""graphmill: a model server that takes computation graphs as data."""

from typing import TYPE_CHECKING, Any

from graphmill_client import __version__

if TYPE_CHECKING:
    from graphmill.local import load

__all__ = ["__version__", "load"]


def __getattr__(name: str) -> Any:
    # Imported on first use: front ends and the command line must not pay for torch.
    if name == "load":
        from graphmill.local import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
