"""Writes a graph as a program, with a block for each subgraph."""

from typing import cast

from msgspec.structs import replace

from graphmill.program.descs import Attribute, Block, BlockRef, OpDesc, Program, Scalar, VarDesc
from graphmill_client.mxnet_files import Entry, Graph, Node
from graphmill_client.mxnet_files.outputs import output_suffix
from graphmill_client.names import Names
from graphmill_client.symbol.mxnet_rules import saved_hints


def program_of(graph: Graph, declared: dict[str, VarDesc]) -> Program:
    """`declared` has each variable, by name."""
    blocks = [Block()]
    main = _block(graph, blocks, is_body=False)
    hints = {graph.nodes[index].name: _hints(graph.nodes[index]) for index in graph.variables}
    variables = tuple(replace(declared[name], hints=noted) for name, noted in hints.items())
    inputs = tuple(var.name for var in variables if var.role == "input")
    return Program(inputs, main.outputs, (Block(variables, main.ops), *blocks[1:]), graph.opsets)


def _block(graph: Graph, blocks: list[Block], *, is_body: bool) -> Block:
    """The main graph's variables are bound by name, so namesakes are one. A body's are bound by position."""
    variables = {Entry(index): graph.nodes[index].name for index in graph.variables}
    namer = Names(set() if is_body else set(variables.values()))
    names = {entry: namer.fresh(name) if is_body else name for entry, name in variables.items()}
    inputs = tuple(names.values())
    # Heads first, so that they keep their names where others share them.
    for entry in (*graph.heads, *(entry for node in graph.nodes for entry in node.inputs)):
        if entry not in names:
            names[entry] = namer.fresh(_output_name(graph.nodes[entry.node], entry.output))
    ops = []
    for index, node in enumerate(graph.nodes):
        if node.is_variable:
            continue
        hints = _hints(node)
        attrs: dict[str, Attribute] = {key: value for key, value in node.attrs.items() if key not in hints}
        for key, body in node.bodies.items():
            blocks.append(_block(body, blocks, is_body=True))
            attrs[key] = BlockRef(len(blocks) - 1)
        outputs = [names.get(Entry(index, each), "") for each in range(node.output_count)]
        while not outputs[-1]:
            outputs.pop()
        fed = tuple(names[entry] for entry in node.inputs)
        ops.append(OpDesc(node.op_type, fed, tuple(outputs), attrs, node.name, hints=hints))
    heads: dict[str, None] = {}
    for name in (names[entry] for entry in graph.heads):
        if name in heads:
            ops.append(OpDesc("identity", (name,), (namer.fresh(name),)))
        heads[ops[-1].outputs[0] if name in heads else name] = None
    return Block((), tuple(ops), inputs, tuple(heads))


def _hints(node: Node) -> dict[str, Scalar]:
    return cast(dict[str, Scalar], saved_hints(node))


def _output_name(node: Node, output: int) -> str:
    return f"{node.name}_{output_suffix(node, output)}" if node.name else output_suffix(node, output)
