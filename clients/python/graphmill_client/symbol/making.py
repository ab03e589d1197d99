"""Variables, constants, groups, functors, and ops of any dialect."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from graphmill_client.symbol import building, scopes
from graphmill_client.symbol.closures import traced
from graphmill_client.symbol.graph import Declaration, Entry, Graph, Kind, Operation, Role, SymbolError, Variable
from graphmill_client.symbol.inference import holding
from graphmill_client.symbol.initializers import Initializer
from graphmill_client.symbol.symbols import Symbol, declaration

type Sizes = Sequence[int | None]
type Annotations = Mapping[str, str | int | float | bool]
type Input = Symbol | int | float | Sequence[Any] | np.ndarray[Any, Any] | None


def new_variable(name: str, role: Role, declared: Declaration, attr: Annotations | None, value: Any = None) -> Variable:
    if not isinstance(name, str) or not name:
        raise SymbolError(f"a variable needs a name, got {name!r}")
    made = Variable(name, scopes.current().hints | scopes.checked_hints(dict(attr or {})), role=role, declared=declared)
    for key, each in holding(made, value).items() if value is not None else ():
        setattr(made, key, each)
    return made


def variable(
    name: str,
    shape: Sizes | None = None,
    dtype: DTypeLike | None = None,
    *,
    kind: Kind = "tensor",
    levels: int = 0,
    attr: Annotations | None = None,
) -> Symbol:
    """An input, by default of float32. The shape of a ragged one is that of its rows, end to end."""
    return Symbol([Entry(new_variable(name, "input", declaration(dtype, shape, kind, levels), attr))])


def parameter(
    name: str,
    shape: Sizes | None = None,
    dtype: DTypeLike | None = None,
    *,
    value: Any = None,
    init: Initializer | None = None,
    attr: Annotations | None = None,
) -> Symbol:
    """A weight. Without a `value` it gets one from `Symbol.initialize`, which can also infer its shape."""
    hints = {**(attr or {}), **({"__init__": str(init)} if init else {})}
    return Symbol([Entry(new_variable(name, "parameter", declaration(dtype, shape), hints, value))])


def state(
    name: str,
    shape: Sizes | None = None,
    dtype: DTypeLike | None = None,
    *,
    value: Any = None,
    kind: Kind = "tensor",
    levels: int = 0,
    attr: Annotations | None = None,
) -> Symbol:
    """A variable that lasts across a sequence's requests. It starts as `value` or zeros, and needs `set_next`.

    With -1 in `shape` it may grow, and starts empty.
    """
    declared = declaration(dtype, shape, kind, levels)
    if value is None:
        if declared.shape is None:
            raise SymbolError(f"state {name!r} needs a shape or a value")
        sizes = [max(size, 0) for size in declared.shape]
        value = (
            np.full(sizes, b"", object) if declared.dtype == "string" else np.zeros(sizes, declared.dtype or "float32")
        )
    return Symbol([Entry(new_variable(name, "state", declared, attr, value))])


def constant(value: Any, dtype: DTypeLike | None = None, *, name: str | None = None) -> Symbol:
    """A value that is written into the program. A large one is better as a `parameter`."""
    return Symbol._of(building.constant(value, dtype, name))


def group(*symbols: Symbol | Iterable[Symbol], **named: Symbol) -> Symbol:
    """The outputs of all these symbols as one. A keyword gives an output its name."""
    members = [each for given in symbols for each in ([given] if isinstance(given, Graph) else given)]
    for name, symbol in named.items():
        members.append(member := op("identity", symbol, name=name))
        node = building.operation_of(member)
        source, position = symbol._heads[0]
        node.labels = (name,)
        if isinstance(source, Operation) and position in source.declared:
            node.declared = {0: source.declared[position]}
    for each in members:
        if not isinstance(each, Graph):
            raise TypeError(f"expected symbols to group, got {type(each).__name__}")
    kept = dict.fromkeys(node for each in members for node in each._kept)
    return Symbol((entry for each in members for entry in each._heads), kept)


def functor(op_type: str, /, *, attr: Annotations | None = None, **attributes: Any) -> Symbol:
    """An op with its attributes. Each call on inputs makes a node, with automatic variables of its own."""
    return Symbol([Entry(building.functor(op_type, _with_blocks(attributes), attr))])


def op(
    op_type: str,
    /,
    *inputs: Any,
    name: str | None = None,
    attr: Annotations | None = None,
    outputs: int | None = None,
    **others: Any,
) -> Symbol:
    """Any op that the server has, as in `op("onnx.Gemm", a, b, transB=1)`. A Python function gives a block.

    A keyword is an input if it holds symbols, and otherwise an attribute. A trailing underscore is dropped from it.
    """
    given = _with_blocks({key if key.endswith("__") else key.removesuffix("_"): value for key, value in others.items()})
    return Symbol._of(building.build(op_type, inputs, given, name, annotations=attr, outputs=outputs))


def model(
    model: str,
    /,
    *inputs: Input,
    version: int | None = None,
    outputs: int | Sequence[str] = 1,
    name: str | None = None,
    **named: Input,
) -> Symbol:
    """Runs a model that the server stores. Inputs and outputs go by position, or by the model's own names."""
    if inputs and named:
        raise TypeError("give a model's inputs either by position or by keyword")
    names = () if isinstance(outputs, int) else (outputs,) if isinstance(outputs, str) else tuple(outputs)
    count = outputs if isinstance(outputs, int) else len(names)
    result = op("model", *inputs, *named.values(), model=model, version=version, outputs=count, name=name)
    node = building.operation_of(result)
    node.slots, node.output_slots, node.suffixes = tuple(named), names, names or node.suffixes
    return result


def _with_blocks(given: dict[str, Any]) -> dict[str, Any]:
    return {key: traced(each, None) if _is_function(each) else each for key, each in given.items()}


def _is_function(value: Callable[..., Any] | Any) -> bool:
    return callable(value) and not isinstance(value, Graph) and not inspect.isclass(value)
