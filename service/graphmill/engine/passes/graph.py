"""An ATen graph that passes edit: every node knows its fake value, and constants know their real one."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from graphmill.engine.plan_files import Constant, Packing
from graphmill.engine.symbolic import Symbols, same_shape

aten = torch.ops.aten

type Rule = Callable[["Graph", Node], Node | None]

_COMMUTATIVE = (aten.add.Tensor, aten.mul.Tensor)


class Graph:
    def __init__(self, traced: GraphModule, symbols: Symbols) -> None:
        self.fx, self.symbols = traced.graph, symbols
        self.inputs: list[Node] = self.fx.find_nodes(op="placeholder")
        self.output: Node = self.fx.find_nodes(op="output")[0]
        for node in self.fx.find_nodes(op="get_attr"):
            real = getattr(traced, node.target)
            node.meta = {"constant": real, "val": symbols.like(real)}
        self.fx.owning_module = None

    def constant(self, real: Tensor, packing: Packing | None = None) -> Node:
        node = self.fx.create_node("get_attr", "constant")
        node.meta = {"constant": real, "val": self.symbols.like(real), "packing": packing}
        return node

    def call(self, op: Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
        node = self.fx.call_function(op, args, kwargs)
        node.meta["val"] = self.symbols.evaluate(op, *map_arg((args, kwargs), fake))
        return node

    def rewrite(self, *rules: Rule) -> None:
        """Offers each op, in order, to each rule in turn. A rule returns the node that replaces it, or None."""
        for node in self.fx.nodes:
            for rule in rules:
                if node.op != "call_function" or not node.users:
                    break
                with self.fx.inserting_before(node):
                    replacement = rule(self, node)
                # Patterns ignore broadcasting and promotion, so their results are checked here, once.
                if replacement is not None and _interchangeable(fake(node), fake(replacement)):
                    self.replace(node, replacement)
                    node = replacement
                elif replacement is not None:
                    self.drop_unused(replacement)
        self.drop_dead_code()

    def replace(self, node: Node, replacement: Node) -> None:
        node.replace_all_uses_with(replacement)
        self.drop_unused(node)

    def drop_unused(self, node: Node) -> None:
        """At once, so that the next rule sees true counts of users."""
        pending = [node]
        while pending:
            if not (node := pending.pop()).users and node.op in ("call_function", "get_attr") and not node._erased:
                pending += node.all_input_nodes
                self.fx.erase_node(node)
                node.meta = {}

    def drop_dead_code(self) -> None:
        for node in reversed(self.fx.nodes):
            self.drop_unused(node)

    def finish(self) -> tuple[GraphModule, list[Constant]]:
        """A module that takes the inputs and then the constants, which plans and tiers can therefore share."""
        lifted, constants = torch.fx.Graph(), []
        copies: dict[Node, Node] = {}
        for node in self.inputs + self.fx.find_nodes(op="get_attr"):
            copies[node] = lifted.placeholder(f"given{len(copies)}")
            if node.op == "get_attr":
                # It stays a view of the model's weights, so that only one at a time is copied, to be saved.
                constants.append(Constant(node.meta["constant"], node.meta.get("packing")))
        for node in self.fx.nodes:
            if node not in copies:
                copies[node] = lifted.node_copy(node, copies.__getitem__)
        return GraphModule(torch.nn.Module(), lifted), constants


def fake(node: Any) -> Any:
    return node.meta.get("val") if isinstance(node, Node) else node


def real(node: object) -> Tensor | None:
    """The value of a constant."""
    return node.meta.get("constant") if isinstance(node, Node) else None


def number(argument: object) -> float | None:
    """The value of a Python number, or of a constant with one element."""
    if isinstance(argument, int | float):
        return argument
    value = real(argument)
    return value.item() if value is not None and value.numel() == 1 and not value.is_complex() else None


def with_four_axes(graph: Graph, node: Node) -> Node:
    while fake(node).ndim < 4:
        node = graph.call(aten.unsqueeze.default, node, 0)
    return node


def is_float(node: Node) -> bool:
    return isinstance(value := fake(node), Tensor) and value.is_floating_point()


def is_private(node: object, *targets: object) -> bool:
    """Whether it is one of these ops, and only one node reads its result."""
    return isinstance(node, Node) and node.target in targets and len(node.users) == 1


def arguments(node: Node) -> dict[str, Any]:
    """An ATen op's arguments by name, with its defaults."""
    declared = node.target._schema.arguments  # type: ignore[union-attr]
    defaults = {argument.name: argument.default_value for argument in declared}
    return defaults | dict(zip(defaults, node.args, strict=False)) | dict(node.kwargs)


def match(argument: Any, pattern: Any, found: dict[str, Any] | None = None) -> dict[str, Any] | None:
    """A pattern is a name to capture, a number to equal, or (op, *patterns). Returns the captures."""
    found = found or {}
    if isinstance(pattern, str):
        return found | {pattern: argument} if found.get(pattern, argument) == argument else None
    if not isinstance(pattern, tuple):
        value = number(argument)
        return found if value is not None and math.isclose(value, pattern, rel_tol=1e-6) else None
    op, *parts = pattern
    if not isinstance(argument, Node) or argument.target != op or argument.kwargs or len(argument.args) != len(parts):
        return None
    for order in (argument.args, argument.args[::-1])[: 1 + (op in _COMMUTATIVE)]:
        attempt: dict[str, Any] | None = found
        for each, part in zip(order, parts, strict=True):
            attempt = None if attempt is None else match(each, part, attempt)
        if attempt is not None:
            return attempt
    return None


def _interchangeable(old: Any, new: Any) -> bool:
    if not isinstance(old, Tensor) or not isinstance(new, Tensor):
        return not isinstance(old, Tensor) and not isinstance(new, Tensor)
    return old.dtype == new.dtype and old.device == new.device and same_shape(old.shape, new.shape)
