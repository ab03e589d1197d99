"""Writes a graph as a JSON program and its weights."""

from collections import deque
from typing import Any, NamedTuple

from graphmill_client.names import Names
from graphmill_client.symbol import mxnet_rules
from graphmill_client.symbol.graph import (
    CORE,
    Array,
    Block,
    Declaration,
    Entry,
    Graph,
    Node,
    Operation,
    SymbolError,
    Variable,
    copied,
    without_collection,
)
from graphmill_client.symbol.roles import parameters_of, slots_fed, variables_of
from graphmill_client.symbol.specs import MXNET
from graphmill_client.symbol.values import dtype_name, written_attribute, written_data

type Json = dict[str, Any]


class Written(NamedTuple):
    program: Json
    weights: dict[str, Array]


@without_collection()
def write(graph: Graph, *, to_infer: bool = False) -> Written:
    """`to_infer` keeps labels, and leaves to the engine each variable of no shape that an op can tell it of."""
    if not graph._heads:
        raise SymbolError("a program needs an output: group this symbol with one that has one")
    graph = graph if to_infer else _without_labels(graph)
    nodes = graph._nodes()
    variables, parameters = variables_of(nodes), set(parameters_of(nodes))
    if to_infer:
        told = slots_fed(nodes, lambda spec: spec.parameters)
        parameters.update(name for name in told if variables[name].declared.shape is None)
    writer = _Writer(set(variables), {name for name in parameters if to_infer and not variables[name].has_value})
    names = {Entry(node): node.name for node in nodes if isinstance(node, Variable) and node.is_named}
    outputs = writer.fill(main := writer.blocks[0], graph, nodes, names, writer.names)
    inputs = [name for name, each in variables.items() if each.role != "state" and name not in parameters]
    declared, weights = list[Json](), dict[str, Array]()
    for name, each in variables.items():
        role = "state" if each.role == "state" else "parameter" if name in parameters else "input"
        declared += _declarations(each, name, role, weights, each.next and names[each.next])
    main["vars"] = declared + main.get("vars", [])
    writer.finish()
    opsets = {"opsets": writer.versions()} if writer.versions() else {}
    return Written({"inputs": inputs, "outputs": outputs, **opsets, "blocks": writer.blocks}, weights)


def _without_labels(graph: Graph) -> Graph:
    nodes = graph._nodes()
    has_labels = any(isinstance(node, Operation) and mxnet_rules.label_positions(node) for node in nodes)
    return copied(graph, nodes, lambda _: None, mxnet_rules.label_positions) if has_labels else graph


def _closing_over_inputs(node: Operation) -> Block | None:
    """For `grad` or a named block: a block with outputs of the same types, which takes no arguments.

    The engine infers a parameter that a block closes over, but not one that is passed to it.
    """
    body = node.blocks.get("") or (node.blocks.get("body") if node.type == "grad" else None)
    if body is None or len(node.inputs) != len(body.arguments) or ("" in node.blocks and node.slots):
        return None
    gradients = () if "" in node.blocks else map(Entry, body.arguments)
    return Block((), body.arguments + body.captured, Graph((*gradients, *body.graph._heads), body.graph._kept))


def _declaration(name: str, declared: Declaration) -> Json:
    shape = None if declared.shape is None else list(declared.shape)
    kind = None if declared.kind == "tensor" else declared.kind
    fields = {"name": name, "dtype": declared.dtype, "shape": shape, "kind": kind, "levels": declared.levels or None}
    return {key: value for key, value in fields.items() if value is not None}


def _declarations(
    variable: Variable, name: str, role: str, weights: dict[str, Array] | None, following: str | None = None
) -> list[Json]:
    """The variable's, and those of its parts. With no `weights`, values go into the program."""
    if role == "state" and not following:
        raise SymbolError(f"state {name!r} has no next value: call `set_next` on it")
    whole: Json = _declaration(name, variable.declared) | ({"hints": dict(variable.hints)} if variable.hints else {})
    whole |= {"next": following} if following else {"role": role} if role == "parameter" else {}
    if role == "input":
        whole.setdefault("dtype", "float32")
    stored = [(whole, variable.value)]
    for suffix, part in variable.parts.items():
        declared = Declaration(dtype_name(part.dtype), part.shape)
        stored.append((_declaration(f"{name}.{suffix}", declared) | {"role": "parameter"}, part))
    for written, value in stored:
        if value is not None and (weights is None or value.dtype == object or not value.size):
            written["data"] = written_data(value)
        elif value is not None and weights is not None:
            weights[written["name"]] = value
    return [written for written, _ in stored]


class _Writer:
    def __init__(self, taken: set[str], to_infer: set[str]) -> None:
        self.to_infer = to_infer
        self.blocks: list[Json] = [{}]
        self.names = Names(taken)
        self.pending = deque[tuple[Json, Block, list[str], Names]]()
        self.named: dict[Block, int] = {}
        self.calls: list[tuple[Json, Block]] = []
        self.types = {"identity", "call"}
        self.opsets: dict[str, int | None] = {}

    def fill(self, block: Json, graph: Graph, nodes: list[Node], names: dict[Entry, str], namer: Names) -> list[str]:
        """Writes the ops, and gives the names of the outputs."""
        operations = [node for node in nodes if isinstance(node, Operation)]
        # Outputs go first, so that they keep their names where others share them.
        _give_names([*graph._heads, *(entry for node in nodes for entry in node.entries())], names, namer)
        variables = list[Json]()
        for node in nodes:
            if isinstance(node, Operation):
                variables += [_declaration(names[Entry(node, at)], each) for at, each in node.declared.items()]
            elif isinstance(node, Variable) and node.role == "local":
                variables += _declarations(node, names[Entry(node)], "parameter", None)
        op_namer = Names(set())
        op_names: dict[Node, str] = {node: op_namer.fresh(node.name or "op") for node in operations}
        ops = [self.op(node, names, op_names, namer) for node in operations]
        outputs: dict[str, None] = {}
        for name in (names[entry] for entry in graph._heads):
            if name in outputs:
                ops.append({"type": "identity", "inputs": [name], "outputs": [namer.fresh(name)]})
            outputs[ops[-1]["outputs"][0] if name in outputs else name] = None
        block |= ({"vars": variables} if variables else {}) | {"ops": ops}
        return list(outputs)

    def op(self, node: Operation, names: dict[Entry, str], op_names: dict[Node, str], namer: Names) -> Json:
        if node.is_functor:
            raise SymbolError(f"the functor {node.type} must first be called on its inputs")
        fed = [names[entry] if entry else "" for entry in node.inputs]
        made = [names.get(Entry(node, at), "") for at in range(len(node.suffixes))]
        op: Json = {"type": node.type, "name": op_names[node]}
        op |= {"inputs": _by_slot(node.slots, fed), "outputs": _by_slot(node.output_slots, made)}
        attrs = {key: written_attribute(value) for key, value in node.attrs.items()}
        if not self.to_infer.isdisjoint(fed) and (body := _closing_over_inputs(node)):
            index = self.place(body, fed + [names[entry] for entry in node.captures], namer)
            return op | {"type": "call", "inputs": [], "attrs": {"body": {"block": index}}}
        captures = iter(node.captures)
        for key, block in node.blocks.items():
            index = self.place(block, [names[next(captures)] for _ in block.captured], namer)
            attrs |= {key: {"block": index}} if key else {}
        if "" in node.blocks:
            self.calls.append((op, node.blocks[""]))
        else:
            self.note_version(node)
        after = list(dict.fromkeys(op_names[other] for other in node.after if other in op_names))
        extras = {"attrs": attrs, "hints": dict(node.hints), "after": after}
        op |= {key: each for key, each in extras.items() if each}
        return op

    def place(self, block: Block, captured: list[str], namer: Names) -> int:
        if block in self.named:
            return self.named[block]
        self.blocks.append({})
        self.pending.append((self.blocks[-1], block, captured, Names(set()) if block.name else namer))
        if block.name:
            self.named[block] = len(self.blocks) - 1
        return len(self.blocks) - 1

    def finish(self) -> None:
        while self.pending:
            written, block, captured, namer = self.pending.popleft()
            written["inputs"] = [namer.fresh(argument.name) for argument in block.arguments]
            names = dict(zip(map(Entry, block.arguments + block.captured), written["inputs"] + captured, strict=True))
            written["outputs"] = self.fill(written, block.graph, block.graph._nodes(), names, namer)
        # A block would hide an op of its name.
        namer = Names(self.types)
        for block, index in self.named.items():
            self.blocks[index]["name"] = namer.fresh(block.name)
        for op, block in self.calls:
            op["type"] = self.blocks[self.named[block]]["name"]

    def note_version(self, node: Operation) -> None:
        self.types.add(node.type)
        if (known := self.opsets.get(node.dialect)) is None:
            self.opsets[node.dialect] = node.opset
        elif node.opset not in (None, known) and node.dialect != CORE:
            versions = " and ".join(str(each or "the latest") for each in (known, node.opset))
            raise SymbolError(f"a program has one version of {node.dialect}'s ops, but this symbol has {versions}")

    def versions(self) -> dict[str, int]:
        usual = {MXNET: mxnet_rules.CLASSIC}
        chosen = {dialect: usual.get(dialect) if each is None else each for dialect, each in self.opsets.items()}
        return {dialect: version for dialect, version in chosen.items() if version}


def _give_names(entries: list[Entry], names: dict[Entry, str], namer: Names) -> None:
    """Namesakes wait until all others have their names, which a suffix could otherwise take."""
    namesakes: dict[Entry, str] = {}
    for entry in entries:
        if entry not in names:
            if isinstance(entry.node, Variable) and entry.node.role != "local":
                raise SymbolError(f"{entry.name!r} is an argument of a block, but is used outside its function")
            if (name := entry.name) in namer.taken:
                namesakes[entry] = name
            else:
                names[entry] = namer.fresh(name)
    names |= {entry: namer.fresh(name) for entry, name in namesakes.items()}


def _by_slot(slots: tuple[str, ...], names: list[str]) -> list[str] | Json:
    if not slots:
        return names
    grouped: dict[str, list[str]] = {}
    for slot, name in zip(slots, names, strict=True):
        grouped.setdefault(slot, []).append(name)
    return {slot: each[0] if len(each) == 1 else each for slot, each in grouped.items() if any(each)}
