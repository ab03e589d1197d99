"""Makes an op's node from what a user passed: its inputs, attributes, automatic variables and outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from graphmill_client.names import did_you_mean
from graphmill_client.symbol import mxnet_rules, scopes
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
from graphmill_client.symbol.specs import MXNET, Slot, Spec, dialect_of, spec_for, spec_of
from graphmill_client.symbol.values import as_array, as_attribute

# A Python number in one of these slots takes the dtype of the symbol in the other.
_BESIDE = {"x": ("y", "exponent"), "y": ("x",), "exponent": ("x",)}


class Closure(NamedTuple):
    """A block, and what it reads and waits for around it."""

    block: Block
    captures: tuple[Entry, ...]
    after: tuple[Node, ...]


def functor(op_type: str, attrs: Mapping[str, Any], annotations: Mapping[str, Any] | None = None) -> Operation:
    """An op with its attributes, and no inputs yet."""
    spec, dialect, scope = spec_of(op_type), dialect_of(op_type), scopes.current()
    node = Operation("", dialect=dialect, opset=scope.opsets.get(dialect), type=spec.type if spec else op_type)
    node.is_functor, node.hints = True, scope.hints | scopes.checked_hints(dict(annotations or {}))
    for key, value in attrs.items():
        if isinstance(value, Closure):
            node.blocks[key] = value.block
            node.captures, node.after = node.captures + value.captures, node.after + value.after
        elif value is not None or (dialect == MXNET and _has_default(spec, key)):
            node.attrs[key] = value if dialect == MXNET else as_attribute(value, f"{op_type}: attribute {key!r}")
    if dialect == MXNET:
        given = mxnet_rules.stored(node.attrs)
        node.hints = mxnet_rules.stored(node.hints) | mxnet_rules.hints_among(node.type, given)
        node.attrs = {key: value for key, value in given.items() if key not in node.hints}
    for key in (*node.attrs, *node.blocks):
        if spec and not (key in spec.slots and spec.slots[key].annotation):
            raise SymbolError(f"{op_type}: unknown attribute {key!r}{did_you_mean(key, spec.slots)}")
    return node


def build(
    op_type: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    name: str | None = None,
    *,
    annotations: Mapping[str, Any] | None = None,
    outputs: int | None = None,
    stem: str = "",
) -> Graph:
    """Inputs and attributes may come by position or by keyword, as in the op's signature."""
    if spec := spec_of(op_type):
        given = _by_slot(spec, spec.present(kwargs), args, kwargs)
        fed = {key: each for key, each in given.items() if key in spec.slots and _is_fed(spec.slots[key], each)}
        args = ()
    else:
        given, fed = dict(kwargs), {key: each for key, each in kwargs.items() if _has_symbol(each)}
    node = functor(op_type, {key: each for key, each in given.items() if key not in fed}, annotations)
    return applied(node, args, fed, name, outputs=outputs, stem=stem or op_type.rpartition(".")[2].lower())


def applied(
    template: Operation,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    name: str | None,
    *,
    outputs: int | None = None,
    stem: str = "",
) -> Graph:
    """A functor on its inputs. A variable is made for each one that it needs and lacks."""
    node, spec = replace(template, is_functor=False), spec_for(template)
    node.name = scopes.node_name(name, stem or node.type.rpartition(".")[2].lower())
    if spec:
        given = _with_variables(node, spec, _by_slot(spec, spec.present(node.attrs), args, kwargs), unnamed=not name)
    elif args and kwargs:
        raise TypeError(f"{node.type}: give its inputs either by position or by keyword")
    else:
        given = {"": list(args)} if args else dict(kwargs)
    inputs, slots = list[Entry | None](), list[str]()
    for slot, value in given.items():
        is_several = _has_symbol(value) or not slot or bool(spec and spec.slots[slot].variadic)
        for each in value if is_several and isinstance(value, list | tuple) else [value]:
            if each is not None or not slot:
                beside = next((given[other] for other in _BESIDE.get(slot, ()) if other in given), None)
                inputs.append(_entry(node, slot, each, beside))
                slots.append(slot)
    node.inputs, node.slots, node.serial = tuple(inputs), () if "" in given else tuple(slots), next_serial()
    node.suffixes = output_suffixes(node, outputs)
    return Graph(node.entries(), () if node.suffixes else (node,))


def output_suffixes(node: Operation, count: int | None) -> tuple[str, ...]:
    spec = spec_for(node)
    most, names = (spec.count(node.attrs), spec.output_names(node.attrs)) if spec else (None, ())
    if count is None:
        blocks = [len(block.graph._heads) for block in node.blocks.values()]
        count = max(blocks, default=1) if most is None else most
    elif count < 0 or (most is not None and count > most):
        raise SymbolError(f"{node.type}: expected 0 to {most or 'any number of'} outputs, got {count}")
    if node.dialect == MXNET and not names:
        return mxnet_rules.suffixes(node.type, node.attrs, count)
    if len(names) >= count and (count > 1 or node.dialect == MXNET):
        return names[:count]
    return ("output",) if count == 1 else tuple(f"output{at}" for at in range(count))


def operation_of(built: Graph) -> Operation:
    """The node of a result of `build` or `applied`."""
    return cast(Operation, built._roots()[0])


def constant(value: Any, dtype: Any = None, name: str | None = None) -> Graph:
    return build("constant", (), {"value": as_array(value, dtype)}, name, stem="constant")


def _has_default(spec: Spec | None, key: str) -> bool:
    """Whether None differs from leaving the attribute out."""
    return bool(spec and key in spec.slots and spec.slots[key].default not in ("", "None"))


def _has_symbol(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(isinstance(each, Graph) for each in value)
    return isinstance(value, Graph)


def _is_fed(slot: Slot, value: Any) -> bool:
    return not slot.annotation or _has_symbol(value)


def _by_slot(spec: Spec, slots: Sequence[Slot], args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(kwargs)
    for at, slot in enumerate(slots[: len(args)]):
        if slot.name in given:
            raise TypeError(f"{spec.type}: {slot.name!r} is given twice")
        given[slot.name] = list(args[at:]) if slot.variadic else args[at]
        if slot.variadic:
            return given
    if len(args) > len(slots):
        raise TypeError(f"{spec.type}: expected at most {len(slots)} arguments by position, got {len(args)}")
    return given


def _with_variables(node: Operation, spec: Spec, given: dict[str, Any], *, unnamed: bool) -> dict[str, Any]:
    present = {slot.name: slot for slot in spec.present(node.attrs)}
    for key, value in given.items():
        if (key not in present or key in node.attrs) and value is not None:
            raise SymbolError(f"{node.type}: it takes no input {key!r} here{did_you_mean(key, present.keys() - {key})}")
    if node.dialect == MXNET and "num_args" in spec.slots and spec.fed and spec.fed[0].variadic and not node.blocks:
        node.attrs = {"num_args": str(len(given.get(spec.fed[0].name, ())))} | node.attrs
    for key, slot in spec.slots.items():
        if slot.annotation and not slot.default and key not in (*node.attrs, *node.blocks, *given):
            raise SymbolError(f"{node.type}: attribute {key!r} is required")
    # Whoever passes a weight gets no bias that they did not ask for, except from MXNet.
    makes_all = node.dialect == MXNET or not any(given.get(key) is not None for key in spec.parameters)
    filled = {}
    for key, slot in present.items():
        is_wanted = not slot.default or key in spec.when or (makes_all and key in spec.parameters and key not in given)
        if given.get(key) is not None:
            filled[key] = given[key]
        elif is_wanted and not slot.annotation and not slot.variadic:
            filled[key] = Graph([Entry(_variable(node, spec, key, unnamed=unnamed))])
    return filled


def _variable(node: Operation, spec: Spec, slot: str, *, unnamed: bool) -> Variable:
    made = Variable(f"{node.name}_{slot}", node.hints, (), node.dialect, node.opset, slot=slot, unnamed=unnamed)
    made.role = "parameter" if slot in spec.parameters else "input"
    if node.dialect == MXNET:
        first = {"__init__": mxnet_rules.FIRST_VALUES[slot]} if slot in mxnet_rules.FIRST_VALUES else {}
        made.role, made.hints = "open", node.attrs | node.hints | first
    return made


def _entry(node: Operation, slot: str, value: Any, beside: Any) -> Entry | None:
    if value is None:
        return None
    if isinstance(value, int | float | np.number) and isinstance(beside, Graph):
        value = build("scalar_like", (beside,), {"value": int(value) if isinstance(value, bool) else value})
    elif not isinstance(value, Graph):
        value = constant(value)
    if value._kept:
        node.after += value._effects()
    return single(value, f"{node.type}: input {slot!r}" if slot else f"{node.type}: an input")
