"""Cuts a block out of a graph. What its nodes read from outside it is captured."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from graphmill_client.symbol.building import Closure, constant
from graphmill_client.symbol.graph import Block, Entry, Graph, Node, Operation, Variable, copied, next_serial, walk
from graphmill_client.symbol.mxnet_rules import label_positions
from graphmill_client.symbol.symbols import Symbol


def closed(graph: Graph, arguments: Mapping[Entry, Variable], is_inside: Callable[[Node], bool]) -> Closure:
    """Each of `arguments` stands in for an entry. Several entries may share one."""
    nodes = walk(graph._roots(), is_inside)
    inside, captured = set(nodes), dict[Entry, Variable]()

    def instead(entry: Entry) -> Entry | None:
        if entry in arguments:
            return Entry(arguments[entry])
        if entry.node in inside:
            return None
        if entry not in captured:
            captured[entry] = Variable(entry.name, role="argument")
        return Entry(captured[entry])

    waited = (*graph._effects(), *(other for node in nodes for other in node.after))
    after = tuple(dict.fromkeys(each for each in waited if each not in inside and isinstance(each, Operation)))
    inner = copied(graph, nodes, instead, label_positions)
    block = Block(tuple(dict.fromkeys(arguments.values())), tuple(captured.values()), inner)
    return Closure(block, tuple(captured), after)


def as_graph(result: Any) -> Graph:
    """What a Python function gave: a symbol or a constant, or a tuple or list of them."""
    members = () if result is None else result if isinstance(result, tuple | list) else [result]
    graphs = [each if isinstance(each, Graph) else constant(each) for each in members]
    return Graph((entry for each in graphs for entry in each._heads), (node for each in graphs for node in each._kept))


def traced(function: Callable[..., Any], count: int | None) -> Closure:
    """Calls it once, on `count` symbols or on one for each parameter that has no default.

    The ops that it builds are the block's. Variables belong to the program, wherever they are made.
    """
    parameters = inspect.signature(function).parameters.values()
    positional = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    count = sum(each.default is each.empty for each in positional) if count is None else count
    names = [positional[at].name if at < len(positional) else f"argument{at}" for at in range(count)]
    start, arguments = (
        next_serial(),
        {Entry(each): each for each in (Variable(name, role="argument") for name in names)},
    )
    graph = as_graph(function(*(Symbol([entry]) for entry in arguments)))
    return closed(graph, arguments, lambda node: isinstance(node, Operation) and node.serial > start)
