"""A graph's variables by name, and what its ops make of each."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from graphmill_client.symbol.graph import Array, Block, Declaration, Entry, Node, Operation, SymbolError, Variable
from graphmill_client.symbol.mxnet_rules import FED_SLOTS
from graphmill_client.symbol.specs import Spec, slots_of, spec_for


def variables_of(nodes: Iterable[Node]) -> dict[str, Variable]:
    """One for each name, with all that its namesakes say."""
    found: dict[str, Variable] = {}
    for node in nodes:
        if isinstance(node, Variable) and node.is_named:
            found[node.name] = _merged(found[node.name], node) if node.name in found else node
    return found


def _merged(one: Variable, other: Variable) -> Variable:
    def differ(what: str) -> SymbolError:
        return SymbolError(f"two variables are named {one.name!r}, but {what}: give one of them another name")

    if (one.unnamed or other.unnamed) and one.serial != other.serial:
        raise differ("only because an op was named automatically")
    if one.has_value and other.has_value and not _hold_the_same(one, other):
        raise differ("their values differ")
    pairs = list(zip(one.declared, other.declared, strict=True))
    if any(None not in pair and pair[0] != pair[1] for pair in pairs):
        raise differ(f"one is {one.declared} and one is {other.declared}")
    if one.role != other.role and "open" not in (one.role, other.role):
        raise differ(f"their roles are {one.role} and {other.role}")
    if one.next and other.next and one.next != other.next:
        raise differ("each has a next value of its own")
    return replace(
        one if one.has_value or not other.has_value else other,
        role=other.role if one.role == "open" else one.role,
        declared=Declaration._make(second if first is None else first for first, second in pairs),
        hints=other.hints | one.hints,
        next=one.next or other.next,
    )


def _hold_the_same(one: Variable, other: Variable) -> bool:
    pairs = [(one.value, other.value), *((one.parts.get(key), other.parts.get(key)) for key in one.parts | other.parts)]
    return all(_are_equal(ours, theirs) for ours, theirs in pairs)


def _are_equal(one: Array | None, other: Array | None) -> bool:
    if one is other or one is None or other is None:
        return one is other
    return np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")


def slots_fed(nodes: list[Node], chosen: Callable[[Spec], Iterable[str]]) -> dict[str, str]:
    """For each variable that feeds one of the `chosen` slots of an op, in a block too: that slot."""
    found: dict[str, str] = {}
    names: dict[Node, str] = {node: node.name for node in nodes if isinstance(node, Variable) and node.is_named}
    pending, seen = [(nodes, names)], set[tuple[object, ...]]()
    while pending:
        nodes, names = pending.pop()
        for node in nodes:
            if not isinstance(node, Operation):
                continue
            if (spec := spec_for(node)) and (wanted := chosen(spec)):
                for slot, entry in zip(slots_of(node), node.inputs, strict=True):
                    if entry and slot in wanted and entry.node in names:
                        found.setdefault(names[entry.node], slot)
            for block, inside in _blocks_of(node, names):
                if inside and (use := (block, *inside.items())) not in seen:  # named blocks may share others
                    seen.add(use)
                    pending.append((block.graph._nodes(), inside))
    return found


def _blocks_of(node: Operation, names: dict[Node, str]) -> Iterator[tuple[Block, dict[Node, str]]]:
    """Each block, with the names that the variables which it captures or is handed have outside."""
    captures = iter(node.captures)
    for block in node.blocks.values():
        pairs: list[tuple[Variable, Entry | None]] = [(inner, next(captures)) for inner in block.captured]
        if "" in node.blocks and node.slots:
            given = dict(zip(node.slots, node.inputs, strict=True))
            pairs += [(inner, given.get(inner.name)) for inner in block.arguments]
        elif "" in node.blocks or node.type == "grad":
            pairs += zip(block.arguments, node.inputs, strict=False)
        yield block, {inner: names[outer.node] for inner, outer in pairs if outer and outer.node in names}


def auxiliary_names(nodes: list[Node]) -> set[str]:
    """The variables that change without a gradient: running statistics, and state."""
    states = {node.name for node in nodes if isinstance(node, Variable) and node.role == "state"}
    return states.union(slots_fed(nodes, lambda spec: spec.auxiliary))


def parameters_of(nodes: list[Node]) -> dict[str, str]:
    """The names of the parameters, each with the slot that it feeds, if an op learns it."""
    variables = variables_of(nodes)
    learned = slots_fed(nodes, lambda spec: [slot for slot in spec.parameters if slot not in FED_SLOTS])
    return {
        name: learned.get(name, each.slot)
        for name, each in variables.items()
        if each.role == "parameter"
        or (each.role == "open" and (each.has_value or name in learned or "__init__" in each.hints))
    }
