"""Types and shapes, from a server or from the engine, and the parameters' values that follow from them."""

import importlib
import inspect
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import msgspec

from graphmill_client.descriptions import VariableType
from graphmill_client.errors import InvalidModel
from graphmill_client.names import did_you_mean
from graphmill_client.symbol import initializers, mxnet_rules
from graphmill_client.symbol.graph import (
    Array,
    Declaration,
    Graph,
    Node,
    Operation,
    SymbolError,
    Variable,
    with_variables,
)
from graphmill_client.symbol.initializers import Initializer
from graphmill_client.symbol.roles import parameters_of, variables_of
from graphmill_client.symbol.specs import MXNET
from graphmill_client.symbol.values import as_array, checked_shape, dtype_name
from graphmill_client.symbol.writing import write

type Shapes = Mapping[str, Sequence[int]]


class Checker(Protocol):
    def check(self, program: dict[str, Any], /) -> dict[str, VariableType]: ...


def expect_variables(names: Mapping[str, Any], variables: Mapping[str, Variable]) -> None:
    for name in names:
        if name not in variables:
            raise SymbolError(f"the symbol has no variable {name!r}{did_you_mean(name, variables)}")


def declaring(graph: Graph, shapes: Shapes, dtypes: Mapping[str, Any]) -> Graph:
    """A copy whose variables have these shapes and dtypes."""
    variables = variables_of(graph._nodes())
    expect_variables({**shapes, **dtypes}, variables)
    changes = {}
    for name in {**shapes, **dtypes}:
        declared = (variable := variables[name]).declared
        if name in shapes:
            declared = declared._replace(shape=mxnet_rules.open_shape(variable, checked_shape(shapes[name])))
        if name in dtypes:
            declared = declared._replace(dtype=dtype_name(dtypes[name]))
        if variable.value is not None:
            expect_fit(name, declared, variable.value)
        changes[name] = {"declared": declared}
    return with_variables(graph, changes)


def inferred(graph: Graph, client: Checker | None) -> tuple[dict[str, Declaration], list[Declaration]]:
    """What is known of each variable of the program, and of each output."""
    variables = variables_of(graph._nodes())
    usual = {name: each.usual_shape for name, each in variables.items() if each.declared.shape is None}
    if shapes := {name: shape for name, shape in usual.items() if shape}:
        graph = declaring(graph, shapes, {})
    program = write(graph, to_infer=True).program
    found = {name: Declaration(*msgspec.structs.astuple(each)) for name, each in _checked(program, client).items()}
    outputs = [found[name] for name in program["outputs"]]
    silent = _without_rank(graph._nodes(), found)
    for node in silent:
        if isinstance(node, Variable):
            found[node.name] = found[node.name]._replace(shape=None)
    pairs = zip(graph._heads, outputs, strict=True)
    return found, [each._replace(shape=None) if entry.node in silent else each for entry, each in pairs]


def _without_rank(nodes: list[Node], found: Mapping[str, Declaration]) -> set[Node]:
    """As in MXNet, one of its ops tells nothing of its output or its parameters until its data has a rank."""
    silent = {node for node in nodes if _has_no_shape(node) and found[node.name].shape is None}
    unsure, told = list[Node](), set[Node]()
    for node in nodes:
        if isinstance(node, Operation):
            if node.dialect == MXNET and node.inputs and node.inputs[0] and node.inputs[0].node in silent:
                silent.add(node)
                unsure += node.sources()
            else:
                told.update(node.sources())
    return {*silent, *(each for each in unsure if _has_no_shape(each) and each not in told)}


def _has_no_shape(node: Node) -> bool:
    return isinstance(node, Variable) and node.declared.shape is None


def _checked(program: dict[str, Any], client: Checker | None) -> dict[str, VariableType]:
    if client is not None:
        if inspect.iscoroutinefunction(client.check):
            raise SymbolError("inference waits for its answer, so `client=` takes a Client and not an AsyncClient")
        try:
            return client.check(program)
        except InvalidModel as error:
            raise SymbolError(str(error)) from error
    try:
        engine, errors = map(importlib.import_module, ("graphmill", "graphmill.program.errors"))
    except ModuleNotFoundError:
        raise SymbolError("inference needs a server or the engine: pass `client=`, or install graphmill") from None
    try:
        return msgspec.convert(engine.check(program)["vars"], dict[str, VariableType])
    except errors.InvalidModel as error:
        raise SymbolError(str(error)) from error


def expect_fit(name: str, declared: Declaration, value: Array) -> None:
    shape = value.shape if declared.shape is None else declared.shape
    if len(shape) != value.ndim or any(size not in (-1, real) for size, real in zip(shape, value.shape, strict=True)):
        raise SymbolError(f"variable {name!r}: expected shape {list(shape)}, got {list(value.shape)}")
    if declared.dtype not in (None, dtype := dtype_name(value.dtype)):
        raise SymbolError(f"variable {name!r}: expected dtype {declared.dtype}, got {dtype}")


def holding(variable: Variable, given: Any) -> dict[str, Any]:
    """The fields of the variable once it has this value. Python's own numbers take its dtype."""
    value = as_array(given, None if hasattr(given, "dtype") else variable.declared.dtype)
    expect_fit(variable.name, variable.declared, value)
    if variable.declared.kind != "tensor" and value.size:
        raise SymbolError(
            f"variable {variable.name!r} is of the kind {variable.declared.kind}, so no array is its value"
        )
    is_state = variable.role == "state"
    shape = variable.declared.shape if is_state and variable.declared.shape is not None else value.shape
    declared = variable.declared._replace(dtype=dtype_name(value.dtype), shape=shape)
    return {"value": value, "declared": declared, "role": "state" if is_state else "parameter"}


def initialized(graph: Graph, shapes: Shapes, seed: int, default: Initializer, client: Checker | None) -> Graph:
    graph = declaring(graph, shapes, {})
    nodes = graph._nodes()
    variables = variables_of(nodes)
    empty = {name: slot for name, slot in parameters_of(nodes).items() if not variables[name].has_value}
    known = {name: variables[name].declared for name in empty}
    if any(each.shape is None or -1 in each.shape for each in known.values()):
        known = inferred(graph, client)[0]
    changes = {}
    for name, slot in empty.items():
        if (shape := known[name].shape) is None or -1 in shape:
            raise SymbolError(
                f"the shape of parameter {name!r} is not known, only {shape and list(shape)}: declare it, or give "
                "the inputs' shapes and the sizes of its op, such as `units`"
            )
        chosen = variables[name].hints.get("__init__") or initializers.usual(slot, name) or default
        value = as_array(initializers.drawn(str(chosen), name, shape, seed), known[name].dtype or "float32")
        changes[name] = holding(variables[name], value)
    return with_variables(graph, changes)
