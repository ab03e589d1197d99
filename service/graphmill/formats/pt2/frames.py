"""The values of one graph while it is converted, and how they become an op's inputs and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from graphmill.formats.pt2 import aliasing
from graphmill.formats.pt2.aliasing import Tensor
from graphmill.formats.pt2.formulas import Formula
from graphmill.formats.pt2.schema import Argument, Graph, Node, OptionalTensor, SymArgument, TensorMeta, dtype_named
from graphmill.formats.pt2.writing import Inputs, Kind, Number, Writer
from graphmill.program.descs import Attribute, OpDesc
from graphmill.program.errors import InvalidModel

_KINDS: dict[type, Kind] = {int: "int64", float: "float64", bool: "bool"}


class Result(NamedTuple):
    """What a graph takes or a node gives. One that is absent or constant has no name."""

    name: str
    kind: Kind | None = None  # of a number


class Unreadable(InvalidModel):
    """An argument of a kind that no allowed op takes."""


def results_of(arguments: Sequence[Argument]) -> list[Result]:
    results: list[Result] = []
    for each in arguments:
        numbers = {"int64": each.as_sym_int, "float64": each.as_sym_float, "bool": each.as_sym_bool}
        if each.as_tensors is not None:
            results += [Result(tensor.name) for tensor in each.as_tensors]
        elif named := each.as_tensor or each.as_custom_obj:
            results.append(Result(named.name))
        else:
            found = (Result(number.as_name or "", kind) for kind, number in numbers.items() if number)  # type: ignore[arg-type]
            results.append(next(found, Result("")))
    return results


def name_of(node: Node) -> str:
    return node.name or next((each.name for each in results_of(node.outputs) if each.name), node.target)


def as_number(value: Any) -> Number:
    if isinstance(value, Number):
        return value
    if type(value) not in _KINDS:
        raise InvalidModel("expected a number, got another kind of value")
    return Number(_KINDS[type(value)], (value,))


@dataclass
class Frame:
    graph: Graph
    writer: Writer
    symbols: dict[str, Formula]  # the sizes that the model's inputs decide
    depth: int = 0
    autocast: bool = False
    values: dict[str, Any] = field(default_factory=dict)

    def meta(self, name: str) -> TensorMeta:
        if name not in self.graph.tensor_values:
            raise InvalidModel(f"the export does not describe its tensor {name!r}")
        return self.graph.tensor_values[name]

    def dtype(self, result: Result) -> str:
        return result.kind or dtype_named(self.meta(result.name).dtype)

    def held(self, result: Result, variable: str) -> Tensor | Number:
        return Number(result.kind, (f"${variable}",)) if result.kind else Tensor(variable, self.dtype(result))

    def named(self, name: str) -> Any:
        if name not in self.values:
            raise InvalidModel(f"the export uses {name!r} before it defines it")
        return self.values[name]

    def value(self, argument: Argument) -> Any:
        """A `Tensor`, a `Number`, a list of either, a `Graph`, an attribute, or None."""
        a = argument
        if named := a.as_tensor or a.as_custom_obj:
            return self.named(named.name)
        if a.as_tensors is not None:
            return [self.named(each.name) for each in a.as_tensors]
        if a.as_optional_tensors is not None:
            return list(map(self._optional, a.as_optional_tensors))
        if a.as_optional_tensor or a.as_none:
            return a.as_optional_tensor and self._optional(a.as_optional_tensor)
        if number := a.as_sym_int or a.as_sym_float or a.as_sym_bool:
            return self._number(number)
        if numbers := a.as_sym_ints or a.as_sym_floats:
            return [as_number(self._number(each)) for each in numbers]
        if a.as_scalar_type is not None:
            return dtype_named(a.as_scalar_type)
        if a.as_complex:
            return a.as_complex.real, a.as_complex.imag
        if a.as_graph:
            return a.as_graph.graph
        for plain in (a.as_int, a.as_ints, a.as_float, a.as_floats, a.as_bool, a.as_bools, a.as_string):
            if plain is not None:
                return plain
        raise Unreadable("it has an argument of a kind that is not supported")

    def _optional(self, argument: OptionalTensor) -> Any:
        return argument.as_tensor and self.named(argument.as_tensor.name)

    def _number(self, argument: SymArgument) -> Any:
        if argument.as_name is not None:
            return self.named(argument.as_name)
        return next((each for each in (argument.as_int, argument.as_float) if each is not None), argument.as_bool)

    def variable(self, value: Any) -> str:
        """One that holds a tensor's values as they are now, or a number."""
        if isinstance(value, Tensor):
            return aliasing.read(value, self.writer)
        return self.writer.vector([as_number(value)])

    def cast(self, variable: str, dtype: str) -> str:
        return self.writer.derive("aten.to.dtype", f"{variable}.{dtype}", {"self": variable}, {"dtype": dtype})

    def op(self, op_type: str, name: str, arguments: dict[str, Any], outputs: Sequence[str]) -> OpDesc:
        """`outputs` are the names that its new variables should have."""
        inputs: Inputs = {}
        attrs: dict[str, Attribute] = {}
        for slot, value in arguments.items():
            if isinstance(value, Graph):
                raise Unreadable("it takes a graph")
            if isinstance(value, list) and value and all(isinstance(each, Number) for each in value):
                inputs[slot] = self.writer.vector(value)
            elif isinstance(value, list):
                inputs[slot] = tuple("" if each is None else self.variable(each) for each in value)
            elif isinstance(value, Tensor | Number):
                is_operand = isinstance(value, Number) and slot in ("self", "other")
                inputs[f"{slot}_number" if is_operand else slot] = self.variable(value)
            elif value is not None:
                attrs[slot] = value
        return OpDesc(op_type, inputs, tuple(each and self.writer.fresh(each) for each in outputs), attrs, name)
