"""Reads a JSON program into a graph. It checks only what it needs: the rest is for the server."""

from collections.abc import Generator, Mapping
from typing import Any

from graphmill_client.symbol import scopes
from graphmill_client.symbol.graph import (
    Array,
    Block,
    Declaration,
    Entry,
    Graph,
    Node,
    Operation,
    SymbolError,
    Variable,
    without_collection,
)
from graphmill_client.symbol.specs import dialect_of
from graphmill_client.symbol.values import as_array, checked_shape, dtype_name, read_attribute, read_data
from graphmill_client.values import SPARSE_PARTS, offsets_name

type Json = Mapping[str, Any]
type Reading = Generator[int, Block, Block]  # asks for each block that its ops have, by index

_KEYS = {
    "the program": {"inputs", "outputs", "opsets", "blocks"},
    "a block": {"inputs", "outputs", "vars", "ops", "name"},
    "a variable": {"name", "dtype", "shape", "role", "data", "next", "kind", "levels", "hints"},
    "an op": {"type", "inputs", "outputs", "attrs", "name", "hints", "after"},
}


@without_collection()
def read(program: Json, weights: Mapping[str, Any]) -> Graph:
    try:
        return _read(program, weights)
    except SymbolError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise SymbolError(f"not a valid program: {problem}") from error


def _read(program: Json, weights: Mapping[str, Any]) -> Graph:
    blocks = [_known(block, "a block") for block in _known(program, "the program")["blocks"]]
    named = {block["name"]: index for index, block in enumerate(blocks) if block.get("name")}
    ends = {"inputs": program.get("inputs", ()), "outputs": program["outputs"]}
    opsets, done = program.get("opsets", {}), dict[int, Block]()
    under_way = {0: _BlockReader({**blocks[0], **ends}, named, opsets, weights).read()}
    last: Any = None
    while under_way:
        index, reading = next(reversed(under_way.items()))
        try:
            wanted = reading.send(last)
        except StopIteration as stop:
            last = done[index] = stop.value
            del under_way[index]
            continue
        if wanted in under_way or not 0 < wanted < len(blocks):
            raise SymbolError(f"not a valid program: block {index} uses block {wanted}, which it cannot")
        if (last := done.get(wanted)) is None:
            under_way[wanted] = _BlockReader(blocks[wanted], named, opsets, None).read()
    for block in (done[0], *(done[index] for index in named.values() if index in done)):
        if block.captured:
            raise SymbolError(f"not a valid program: variable {block.captured[0].name!r} is not defined before its use")
    return done[0].graph


def _known(written: Json, what: str) -> Json:
    if unknown := written.keys() - _KEYS[what]:
        raise SymbolError(f"not a valid program: {what} has the unknown key {min(unknown)!r}")
    return written


def _slots(written: Any) -> tuple[tuple[str, ...], list[str]]:
    """Each variable's slot, if they go by name, and the variables."""
    if not isinstance(written, Mapping):
        return (), list(written)
    pairs = [(slot, name) for slot, each in written.items() for name in ([each] if isinstance(each, str) else each)]
    return tuple(slot for slot, _ in pairs), [name for _, name in pairs]


def _declared(var: Json) -> Declaration:
    kind: Any = var.get("kind") or ("ragged" if var.get("levels") else "tensor")
    shape = None if var.get("shape") is None else checked_shape(var["shape"])
    return Declaration(var.get("dtype"), shape, kind, var.get("levels") or int(kind == "ragged"))


class _BlockReader:
    """Only the first block has `weights`."""

    def __init__(self, block: Json, named: dict[str, int], opsets: Json, weights: Mapping[str, Any] | None) -> None:
        self.block, self.named, self.opsets, self.weights = block, named, opsets, weights
        self.vars = {var["name"]: _known(var, "a variable") for var in block.get("vars", ())}
        self.scope: dict[str, Entry] = {}
        self.captured: dict[str, Variable] = {}

    def look_up(self, name: str) -> Entry:
        return self.scope.get(name) or Entry(self.captured.setdefault(name, Variable(name, role="argument")))

    def read(self) -> Reading:
        ops = [_known(op, "an op") for op in self.block.get("ops", ())]
        variables = self.variables({name for op in ops for name in _slots(op.get("outputs", ()))[1]})
        nodes, by_name = list[Operation](), dict[str, list[Node]]()
        for op in ops:
            node = yield from self.operation(op)
            nodes.append(node)
            by_name.setdefault(op.get("name", ""), []).append(node)
        for op, node in zip(ops, nodes, strict=True):
            node.after = tuple(other for name in op.get("after", ()) for other in by_name[name])
        for variable in variables:
            if variable.role == "state":
                variable.next = self.look_up(self.vars[variable.name]["next"])
        heads = [self.look_up(name) for name in self.block.get("outputs", ())]
        used = {entry.node for entry in heads}.union(*(node.sources() for node in nodes))
        scopes.reserve(node.name for node in nodes)
        graph = Graph(heads, [*variables, *(node for node in nodes if node not in used)])
        arguments = tuple(variables[: len(self.block.get("inputs", ()))])
        return Block(arguments, tuple(self.captured.values()), graph, self.block.get("name", ""))

    def variables(self, written: set[str]) -> list[Variable]:
        is_main, inputs = self.weights is not None, self.block.get("inputs", ())
        made = [self.variable(name, "input" if is_main else "argument") for name in inputs]
        stored = {name: var for name, var in self.vars.items() if name not in written and name not in self.scope}
        parts = {name: self.parts(name, _declared(var)) for name, var in stored.items()}
        taken = {f"{name}.{suffix}" for name, each in parts.items() for suffix in each}
        for name, var in stored.items():
            value = self.value(name)
            if name in taken or not (is_main or value is not None or parts[name]):
                continue
            made.append(variable := self.variable(name, "state" if var.get("next") else "parameter"))
            variable.role, variable.value, variable.parts = variable.role if is_main else "local", value, parts[name]
            if value is not None and (variable.declared.dtype is None or variable.declared.shape is None):
                shape = value.shape if variable.declared.shape is None else variable.declared.shape
                variable.declared = variable.declared._replace(dtype=dtype_name(value.dtype), shape=shape)
        return made

    def variable(self, name: str, role: Any) -> Variable:
        var = self.vars.get(name, {})
        self.scope[name] = Entry(made := Variable(name, dict(var.get("hints", {})), role=role, declared=_declared(var)))
        return made

    def value(self, name: str) -> Array | None:
        var = self.vars.get(name, {})
        if var.get("data") is None:
            return as_array(self.weights[name]) if self.weights and name in self.weights else None
        if var.get("dtype") is None and var.get("shape") is None:
            return as_array(plain := read_attribute(var["data"]), "int64" if plain == () else None)
        shape = [max(size, 0) for size in var["shape"]] if var.get("next") else var["shape"]
        return read_data(var["dtype"], shape, var["data"])

    def parts(self, name: str, declared: Declaration) -> dict[str, Array]:
        levels = [offsets_name("", at)[1:] for at in range(min(declared.levels or 1, 64))]
        suffixes = () if declared.kind == "tensor" else levels if declared.kind in ("ragged", "array") else SPARSE_PARTS
        return {suffix: part for suffix in suffixes if (part := self.value(f"{name}.{suffix}")) is not None}

    def operation(self, op: Json) -> Generator[int, Block, Operation]:
        (slots, inputs), (output_slots, outputs) = _slots(op.get("inputs", ())), _slots(op.get("outputs", ()))
        dialect, name = dialect_of(op["type"]), op.get("name") or next(filter(None, outputs), op["type"])
        node = Operation(name, dict(op.get("hints", {})), (), dialect, self.opsets.get(dialect, 0), type=op["type"])
        node.inputs, node.slots = tuple(self.look_up(each) if each else None for each in inputs), slots
        node.labels, node.suffixes, node.output_slots = tuple(outputs), ("output",) * len(outputs), output_slots
        if op["type"] in self.named:
            node.blocks[""] = yield self.named[op["type"]]
        for key, value in op.get("attrs", {}).items():
            if isinstance(value, Mapping) and "block" in value:
                node.blocks[key] = block = yield value["block"]
                node.captures += tuple(self.look_up(each.name) for each in block.captured)
            else:
                node.attrs[key] = read_attribute(value)
        for entry in node.entries():
            if entry.name in self.scope:
                raise SymbolError(f"not a valid program: variable {entry.name!r} is defined twice")
            self.scope[entry.name] = entry
            if entry.name in self.vars:
                node.declared[entry.position] = _declared(self.vars[entry.name])
        return node
