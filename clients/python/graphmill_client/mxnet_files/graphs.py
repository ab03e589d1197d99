"""A symbol's graph. Nodes refer to each other by position, since names may repeat."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

# They tune MXNet's own kernels or pick a device.
_HINTS = frozenset({"workspace", "cudnn_tune", "cudnn_off", "ctx"})
_SUBGRAPH_NAMES = {
    "_foreach": ("fn",),
    "_while_loop": ("cond", "func"),
    "_cond": ("cond", "then_branch", "else_branch"),
}


class Entry(NamedTuple):
    """One output of a node."""

    node: int
    output: int = 0


@dataclass(frozen=True)
class Node:
    op: str  # "null" for a variable
    name: str
    inputs: tuple[Entry, ...] = ()
    attrs: dict[str, str] = field(default_factory=dict)  # with the annotations, whose keys are like `__shape__`
    subgraphs: tuple[Graph, ...] = ()
    output_count: int = 1  # counting hidden ones. Files before 0.9 only show how many are used

    @property
    def is_variable(self) -> bool:
        return self.op == "null"

    @property
    def op_type(self) -> str:
        """What a program calls its op."""
        return f"mxnet.Custom.{self.attrs.get('op_type', '')}" if self.op == "Custom" else f"mxnet.{self.op}"

    @property
    def hints(self) -> dict[str, str]:
        """The attributes that never change a result."""
        tuning = ("op_type",) if self.op == "Custom" else _HINTS
        return {key: value for key, value in self.attrs.items() if is_annotation(key) or key in tuning}

    @property
    def bodies(self) -> dict[str, Graph]:
        """Its subgraphs, by the attributes that its op takes them as. Their inputs are their variables, in order."""
        return dict(zip(subgraph_names(self.op), self.subgraphs, strict=False))

    def flag(self, key: str, *, default: bool = False) -> bool:
        return self.attrs[key].strip().lower() in ("true", "1") if key in self.attrs else default

    def sizes(self, key: str, *default: int) -> tuple[int, ...]:
        """An attribute that is one whole number or several. The op itself refuses one that is malformed."""
        return tuple(map(int, re.findall(r"-?\d{1,18}", self.attrs.get(key, "")))) or default

    def size(self, key: str, default: int) -> int:
        return self.sizes(key, default)[0]


@dataclass(frozen=True)
class Graph:
    """Its nodes are those that the heads need, depth first, which is the order of MXNet's lists of arguments."""

    nodes: tuple[Node, ...]
    heads: tuple[Entry, ...]
    is_numpy: bool = False  # whether it has NumPy's semantics: rank 0 exists, and a size of 0 is a real size

    @property
    def variables(self) -> list[int]:
        return [index for index, node in enumerate(self.nodes) if node.is_variable]

    @property
    def opsets(self) -> dict[str, int]:
        return {"mxnet": 2 if self.is_numpy else 1}


def is_annotation(key: str) -> bool:
    return key.startswith("__") and key.endswith("__")


def subgraph_names(op: str) -> tuple[str, ...]:
    return _SUBGRAPH_NAMES.get(op, ("subgraph",))


def depth_first(nodes: list[Node], heads: Iterable[Entry], *, is_numpy: bool) -> Graph:
    """The graph of what `heads` need. `nodes` may be in any order, but have no cycle."""
    heads, places = tuple(heads), dict[int, int]()
    stack = [(-1, iter(heads))]
    while stack:
        index, inputs = stack[-1]
        if (entry := next((each for each in inputs if each.node not in places), None)) is not None:
            stack.append((entry.node, iter(nodes[entry.node].inputs)))
        elif stack.pop() and stack:
            places[index] = len(places)

    def moved(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
        return tuple(Entry(places[node], output) for node, output in entries)

    kept = tuple(replace(nodes[index], inputs=moved(nodes[index].inputs)) for index in places)
    return Graph(kept, moved(heads), is_numpy)
