"""The client side of graphmill. It installs alone, without torch."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphmill_client.client import AsyncClient, Client
    from graphmill_client.symbol import Symbol
    from graphmill_client.values import Ragged, Sparse

__version__ = "0.1.0"
__all__ = ["AsyncClient", "Client", "Ragged", "Sparse", "Symbol", "__version__"]

_MODULES = {"AsyncClient": "client", "Client": "client", "Ragged": "values", "Sparse": "values", "Symbol": "symbol"}


def __getattr__(name: str) -> Any:
    # Imported on first use, since the command line must start without NumPy.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
