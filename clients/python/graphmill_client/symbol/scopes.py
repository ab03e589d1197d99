"""What a `with` sets for the symbols that are built inside it, in its own thread or task."""

import contextlib
import re
import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from graphmill_client.symbol.graph import SymbolError

_NUMBERED = re.compile(r"(.*\D)(\d{1,9})")
_counting = threading.Lock()


class Scope(NamedTuple):
    prefix: str
    counts: Counter[str]
    hints: dict[str, Any]
    opsets: dict[str, int]


_OUTERMOST = Scope("", Counter(), {}, {})
_scope = ContextVar("scope", default=_OUTERMOST)
current = _scope.get


@contextlib.contextmanager
def _within(scope: Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


def name_scope(prefix: str = "") -> contextlib.AbstractContextManager[None]:
    """Puts `prefix` before the names of ops. With no prefix, automatic names count from 0 again."""
    outer = current()
    return _within(outer._replace(prefix=outer.prefix + prefix, counts=outer.counts if prefix else Counter()))


def attr_scope(**annotations: Any) -> contextlib.AbstractContextManager[None]:
    """Annotates each op and variable. An inner scope, and a node's own `attr`, come first."""
    return _within(current()._replace(hints=current().hints | checked_hints(annotations)))


def opset_scope(dialect: str, version: int) -> contextlib.AbstractContextManager[None]:
    """Picks the version of a dialect's ops, as in `opset_scope("onnx", 13)`."""
    return _within(current()._replace(opsets=current().opsets | {dialect: version}))


def checked_hints(annotations: dict[str, Any]) -> dict[str, Any]:
    for key, value in annotations.items():
        if not isinstance(value, str | int | float):
            raise SymbolError(f"annotation {key!r}: expected a string, a number or a boolean, got {value!r:.100}")
    return annotations


def node_name(given: str | None, stem: str) -> str:
    scope = current()
    if given:
        return scope.prefix + given
    with _counting:
        scope.counts[stem := scope.prefix + stem] += 1
        return f"{stem}{scope.counts[stem] - 1}"


def reserve(names: Iterable[str]) -> None:
    """Keeps automatic names clear of a loaded graph's, whose weights they would otherwise claim."""
    counts = current().counts
    with _counting:
        for match in filter(None, map(_NUMBERED.fullmatch, names)):
            counts[match[1]] = max(counts[match[1]], int(match[2]) + 1)
