"""The nodes behind a symbol, and the one walk that everything else uses. Nothing here recurses."""

from __future__ import annotations

import contextlib
import gc
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from graphmill_client.errors import ClientError

type Array = NDArray[Any]
type Shape = tuple[int, ...]
type Kind = Literal["tensor", "ragged", "array", "csr", "row_sparse"]
# An open variable is a parameter if it has a value or an op learns it, and otherwise an input.
# A local one is a parameter that a loaded program keeps in a sub-block.
type Role = Literal["input", "parameter", "state", "open", "local", "argument"]

CORE = "core"
next_serial = itertools.count().__next__


class SymbolError(ClientError, ValueError):
    """A symbol cannot be built, read or written as asked."""


class Declaration(NamedTuple):
    """What is known of a variable. None and -1 stand for what is not."""

    dtype: str | None = None
    shape: Shape | None = None
    kind: Kind = "tensor"
    levels: int = 0


class Entry(NamedTuple):
    """One output of a node."""

    node: Node
    position: int = 0

    @property
    def name(self) -> str:
        node = self.node
        if not isinstance(node, Operation):
            return node.name
        return node.labels[self.position] if node.labels else f"{node.name}_{node.suffixes[self.position]}"


@dataclass(slots=True, eq=False, repr=False)
class Node:
    name: str
    hints: dict[str, Any] = field(default_factory=dict)  # replaced, never changed, so copies may share it
    after: tuple[Node, ...] = ()
    dialect: str = CORE
    opset: int | None = None  # None follows the rest of the graph, and 0 is the latest
    serial: int = field(default_factory=next_serial)  # tells what a Python function built from what it closed over

    def sources(self) -> Iterator[Node]:
        return iter(self.after)

    def entries(self) -> list[Entry]:
        return [Entry(self)]


@dataclass(slots=True, eq=False, repr=False)
class Variable(Node):
    """Variables of one name are one variable, except for those that belong to a block."""

    role: Role = "input"
    declared: Declaration = field(default_factory=Declaration)
    usual_shape: Shape | None = None  # for inference, where it declares none
    value: Array | None = None
    parts: dict[str, Array] = field(default_factory=dict)  # of a stored ragged or sparse value, by suffix
    next: Entry | None = None
    slot: str = ""  # that it was made for, if an op made it
    unnamed: bool = False  # no user chose its name, so a namesake is an accident

    @property
    def is_named(self) -> bool:
        return self.role not in ("local", "argument")

    @property
    def has_value(self) -> bool:
        return self.value is not None or bool(self.parts)


@dataclass(slots=True, eq=False, repr=False)
class Operation(Node):
    type: str = ""
    attrs: dict[str, Any] = field(default_factory=dict)  # replaced, never changed
    inputs: tuple[Entry | None, ...] = ()
    slots: tuple[str, ...] = ()  # of each input, unless they go by position
    blocks: dict[str, Block] = field(default_factory=dict)  # by attribute. A named block that is the op has ""
    captures: tuple[Entry, ...] = ()  # what its blocks read from around them, in their order
    suffixes: tuple[str, ...] = ("output",)  # one per output
    labels: tuple[str, ...] = ()  # the outputs' whole names, where a file or a user gave them
    output_slots: tuple[str, ...] = ()
    declared: dict[int, Declaration] = field(default_factory=dict)  # by output
    is_functor: bool = False  # it still waits for its inputs

    def reads(self) -> Iterator[Entry]:
        return filter(None, self.inputs + self.captures)

    def sources(self) -> Iterator[Node]:
        return itertools.chain((entry.node for entry in self.reads()), self.after)

    def entries(self) -> list[Entry]:
        return [Entry(self, at) for at in range(len(self.suffixes)) if not self.labels or self.labels[at]]


class Graph:
    """Some outputs, and the nodes that belong with them although none reads them, such as an assertion."""

    __slots__ = ("_heads", "_kept")

    def __init__(self, heads: Iterable[Entry], kept: Iterable[Node] = ()) -> None:
        self._heads, self._kept = tuple(heads), tuple(kept)

    def _roots(self) -> list[Node]:
        # Kept variables go first: that is how a loaded program keeps the order of its inputs.
        first = [node for node in self._kept if isinstance(node, Variable)]
        return [*first, *(entry.node for entry in self._heads), *self._kept]

    def _nodes(self) -> list[Node]:
        return walk(self._roots())

    def _effects(self) -> tuple[Node, ...]:
        return tuple(node for node in self._kept if isinstance(node, Operation) and not node.suffixes)


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """A graph that shares no node with any other, and never changes. Its owner feeds `captured`."""

    arguments: tuple[Variable, ...]
    captured: tuple[Variable, ...]
    graph: Graph
    name: str = ""


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
    """For a pass whose many objects all live on, which the cycle collector would walk over and over for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@without_collection()
def walk(roots: Iterable[Node], enters: Callable[[Node], bool] | None = None) -> list[Node]:
    """Each node after those that it needs, depth first. The next values of state come last."""
    order, done, pending = list[Node](), dict[Node, bool](), deque(roots)
    while pending:
        if (root := pending.popleft()) in done or (enters and not enters(root)):
            continue
        done[root], stack = False, [(root, root.sources())]
        while stack:
            node, sources = stack[-1]
            for source in sources:
                if source not in done and (enters is None or enters(source)):
                    done[source] = False
                    stack.append((source, source.sources()))
                    break
                if done.get(source) is False:
                    raise SymbolError(f"the control dependencies form a cycle, at {source.name!r}")
            else:
                stack.pop()
                done[node] = True
                order.append(node)
                if isinstance(node, Variable) and node.next:
                    pending.append(node.next.node)
    return order


@without_collection()
def copied(
    graph: Graph,
    nodes: Iterable[Node],
    instead: Callable[[Entry], Entry | None],
    dropped: Callable[[Operation], list[int]] = lambda _: [],
) -> Graph:
    """With new `nodes`, which come in walking order, and with what `instead` gives in place of an entry.

    `dropped` gives the positions of the inputs that an op is to lose.
    """
    twins: dict[Node, Node] = {}

    def moved(entry: Entry) -> Entry:
        return instead(entry) or Entry(twins[entry.node], entry.position)

    def among_twins(others: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(twins[other] for other in others if other in twins)

    for node in nodes:
        if isinstance(node, Operation):
            lost = dropped(node)
            inputs = tuple(moved(each) if each and at not in lost else None for at, each in enumerate(node.inputs))
            captures, after = tuple(map(moved, node.captures)), among_twins(node.after)
            twins[node] = replace(node, inputs=inputs, captures=captures, after=after, serial=next_serial())
        elif instead(Entry(node)) is None:
            twins[node] = replace(node, after=among_twins(node.after))
    for twin in twins.values():
        if isinstance(twin, Variable) and twin.next:
            twin.next = moved(twin.next)
    return Graph(map(moved, graph._heads), among_twins(graph._kept))


def with_variables(graph: Graph, changes: Mapping[str, Mapping[str, Any]]) -> Graph:
    """A copy in which the variables of these names have these fields."""
    twin = copied(graph, graph._nodes(), lambda _: None)
    for node in twin._nodes():
        if isinstance(node, Variable) and node.is_named:
            for key, value in changes.get(node.name, {}).items():
                setattr(node, key, value)
    return twin


def single(graph: Graph, what: str) -> Entry:
    if len(graph._heads) != 1:
        hint = ": pick one by index or name" * bool(graph._heads)
        raise SymbolError(f"{what}: expected a symbol with one output, got one with {len(graph._heads)}{hint}")
    if isinstance(node := graph._heads[0].node, Operation) and node.is_functor:
        raise SymbolError(f"{what}: got the functor {node.type}, which must first be called on its inputs")
    return graph._heads[0]
