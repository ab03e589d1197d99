"""Puts a graph's nodes in an order in which they can run, and refuses a graph that has none."""

import heapq
from collections import defaultdict

from onnx import GraphProto

from graphmill.formats.onnx.protos import label_of, subgraphs, text
from graphmill.formats.upload import some_of
from graphmill.program.errors import InvalidModel


def put_in_order(graph: GraphProto) -> None:
    if dangling := _sort(graph):
        raise InvalidModel(f"the graph reads variables that nothing defines: {some_of(sorted(map(text, dangling)))}")


def _sort(graph: GraphProto) -> set[str]:
    """Returns the names that the graph takes from the graphs around it."""
    if not all(each.name for each in (*graph.input, *graph.output)):
        raise InvalidModel(f"an input or output of the graph {text(graph.name)!r} has no name")
    nodes = list(graph.node)
    given = {each.name for each in graph.input} | {each.name for each in graph.initializer}
    writers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in writers or name in given:
                raise InvalidModel(f"{label_of(node)}: variable {text(name)!r} is defined twice")
            writers[name] = position
    reads = [set(node.input).union(*map(_sort, subgraphs(node))) - {""} for node in nodes]

    if any(writers.get(name, -1) >= position for position, names in enumerate(reads) for name in names):
        order = _order([{writers[name] for name in names if name in writers} for names in reads])
        if stuck := set(range(len(nodes))).difference(order):
            raise InvalidModel(f"the graph has a cycle, which {label_of(nodes[min(stuck)])} is in or depends on")
        graph.ClearField("node")
        graph.node.extend(nodes[position] for position in order)
    return {each.name for each in graph.output}.union(*reads) - given - writers.keys()


def _order(needs: list[set[int]]) -> list[int]:
    """Stays as close to the file's order as it can, since that one tends to keep few values alive."""
    readers = defaultdict(list)
    for position, needed in enumerate(needs):
        for writer in needed:
            readers[writer].append(position)
    order, ready = [], [position for position, needed in enumerate(needs) if not needed]
    while ready:
        order.append(done := heapq.heappop(ready))
        for position in readers[done]:
            needs[position].remove(done)
            if not needs[position]:
                heapq.heappush(ready, position)
    return order
