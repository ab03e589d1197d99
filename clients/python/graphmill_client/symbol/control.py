"""Control flow, gradients and named blocks, from Python functions."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from graphmill_client.names import Names, did_you_mean
from graphmill_client.symbol import building, scopes
from graphmill_client.symbol.building import Closure
from graphmill_client.symbol.closures import closed, traced
from graphmill_client.symbol.graph import (
    Block,
    Entry,
    Graph,
    Node,
    Operation,
    SymbolError,
    Variable,
    next_serial,
    single,
)
from graphmill_client.symbol.making import Input, group, op
from graphmill_client.symbol.symbols import Symbol

type Function = Callable[..., Any]


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | Symbol) else [given]


def _branching(op_type: str, condition: Input, sides: Sequence[Function], inputs: Any, name: str | None) -> Symbol:
    then, otherwise = (traced(side, len(inputs)) for side in sides)
    if len(set(counts := [len(each.block.graph._heads) for each in (then, otherwise)])) > 1:
        raise SymbolError(f"{op_type}: expected functions that give as many outputs, got {counts}")
    return op(op_type, condition, *inputs, then_block=then, else_block=otherwise, name=name)


def _body(op_type: str, function: Function, state: list[Any], others: int) -> Closure:
    body = traced(function, len(state) + others)
    if (count := len(body.block.graph._heads)) < len(state):
        raise SymbolError(f"{op_type}: expected a body that first gives all {len(state)} states, got {count} outputs")
    return body


def cond(condition: Input, then: Function, otherwise: Function, *inputs: Input, name: str | None = None) -> Symbol:
    """The outputs of `then(*inputs)` if the condition holds, else of `otherwise(*inputs)`. Only one of them runs."""
    return _branching("cond", condition, (then, otherwise), inputs, name)


def if_rows(condition: Input, then: Function, otherwise: Function, *inputs: Input, name: str | None = None) -> Symbol:
    """Deals the rows of `inputs` to two functions by a condition per row, and merges their outputs back in order."""
    return _branching("if_rows", condition, (then, otherwise), inputs, name)


def while_loop(
    condition: Function, body: Function, state: Any, *, max_steps: int | None = None, name: str | None = None
) -> Symbol:
    """Runs `body(*state)`, which first gives the next state, while `condition(*state)` holds.

    Gives the last state, then each further output of `body`, stacked over the steps.
    """
    state = _several(state)
    test, step = traced(condition, len(state)), _body("while", body, state, 0)
    return op("while", *state, condition=test, body=step, max_steps=max_steps, name=name)


def foreach(body: Function, data: Any, state: Any = (), *, reverse: bool = False, name: str | None = None) -> Symbol:
    """Runs `body(*state, *rows)` on each row of `data`. Its outputs, and ours, are as for `while_loop`."""
    data, state = _several(data), _several(state)
    step = _body("foreach", body, state, len(data))
    return op("foreach", *state, *data, body=step, scanned=len(data), reverse=reverse, name=name)


def recurrent(
    body: Function, sequences: Any, state: Any = (), static: Any = (), *, reverse: bool = False, name: str | None = None
) -> Symbol:
    """Steps through ragged `sequences` with `body(*state, *rows, *static)`, on one row per sequence that goes on.

    Gives each sequence's last state, then each further output of `body` as a ragged tensor.
    """
    sequences, state, static = _several(sequences), _several(state), _several(static)
    step = _body("recurrent", body, state, len(sequences) + len(static))
    return op(
        "recurrent",
        *state,
        *sequences,
        *static,
        body=step,
        reverse=reverse,
        name=name,
        scanned=len(sequences),
        static=len(static),
    )


def grad(y: Symbol, wrt: Symbol | str | Sequence[Symbol | str], *, value: bool = False) -> Symbol:
    """The gradient of the sum of `y` by each of `wrt`: variables, their names, or any symbols that `y` is built on.

    With `value`, the last output is `y` from the same pass, which saves computing it twice.
    """
    head, nodes = single(y, "grad"), y._nodes()
    namesakes: dict[str, list[Entry]] = {}
    for node in nodes:
        if isinstance(node, Variable) and node.is_named:
            namesakes.setdefault(node.name, []).append(Entry(node))
    targets, inside = [], set(nodes)
    for each in _several(wrt):
        if isinstance(each, str) and each not in namesakes:
            raise SymbolError(f"grad: the symbol has no variable {each!r}{did_you_mean(each, namesakes)}")
        entry = namesakes[each][0] if isinstance(each, str) else single(each, "grad")
        if isinstance(entry.node, Operation) and entry.node not in inside:
            raise SymbolError(
                f"grad: the symbol is not built on this {entry.name!r}. A copy, such as `initialize` or a call makes, "
                "has ops of its own, which `get_internals` gives"
            )
        is_named = isinstance(entry.node, Variable) and entry.node.is_named
        targets.append(namesakes.get(entry.name, [entry]) if is_named else [entry])
    if not targets:
        raise SymbolError("grad: expected at least one symbol to differentiate by")
    unique = {entries[0]: entries for entries in targets}
    reached = _dependents(nodes, {entry for entries in targets for entry in entries})
    # Cutting the graph at one target would hide the paths through it from a target before it.
    passes = [[each] for each in unique] if any(each.node in reached for each in unique) else [list(unique)]
    found: dict[Entry, Symbol] = {}
    for chosen in passes:
        stand_ins = {first: Variable(first.name, role="argument") for first in chosen}
        arguments = {entry: stand_ins[first] for first in chosen for entry in unique[first]}
        body = closed(Graph([head], y._effects()), arguments, _dependents(nodes, set(arguments)).__contains__)
        result = op("grad", *(Symbol([each]) for each in chosen), body=body, outputs=len(chosen) + value)
        node = building.operation_of(result)
        node.suffixes = (*(each.name for each in chosen), *["value"] * value)
        found |= zip(chosen, result, strict=False)
    return group(*(found[entries[0]] for entries in targets), *([result[-1]] if value else []))


def _dependents(nodes: list[Node], entries: set[Entry]) -> set[Node]:
    found = set[Node]()
    for node in nodes:
        if isinstance(node, Operation) and any(each in entries or each.node in found for each in node.reads()):
            found.add(node)
    return found


def block(function: Function) -> Callable[..., Symbol]:
    """Makes a function of symbols an op of its name, which a program holds once however often it is used.

    Each use gets its own copy of the variables that the function makes. Those that it closes over are shared.
    """

    @functools.cache
    def definition() -> tuple[Closure, int, int]:
        start = next_serial()
        with scopes.name_scope():
            inner, captures, after = traced(function, None)
        arguments, namer = inner.arguments + inner.captured, Names(set())
        for each in arguments:
            each.name = namer.fresh(each.name)
        name = function.__name__.strip("<>")
        return Closure(Block(arguments, (), inner.graph, name), captures, after), start, next_serial()

    @functools.wraps(function)
    def use(*args: Input, name: str | None = None, **kwargs: Input) -> Symbol:
        (body, captures, after), start, end = definition()
        slots = [each.name for each in body.arguments[: len(body.arguments) - len(captures)]]
        given = dict(zip(slots, args, strict=False)) | kwargs
        if given.keys() != set(slots) or len(args) + len(kwargs) != len(slots):
            raise TypeError(f"{body.name}: expected the inputs {slots}, got {len(args)} by position and {list(kwargs)}")
        template = Operation("", scopes.current().hints, after, type=body.name, blocks={"": body})
        result = building.applied(template, [given[slot] for slot in slots], {}, name)
        node = building.operation_of(result)
        for entry in captures:
            if isinstance(own := entry.node, Variable) and start < own.serial < end:
                entry = Entry(replace(own, name=f"{node.name}_{own.name}", serial=next_serial(), unnamed=not name))
            node.inputs += (entry,)
        return Symbol._of(result)

    return use
