"""`Symbol`: the outputs of a graph, with all that they need."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import safetensors.numpy
from numpy.typing import DTypeLike

from graphmill_client.symbol import inference, initializers, pictures, reading
from graphmill_client.symbol.graph import (
    Array,
    Declaration,
    Kind,
    Operation,
    Shape,
    SymbolError,
    Variable,
    single,
    with_variables,
)
from graphmill_client.symbol.inference import Checker, Shapes
from graphmill_client.symbol.roles import variables_of
from graphmill_client.symbol.structure import Structure
from graphmill_client.symbol.values import checked_shape, dtype_name
from graphmill_client.symbol.writing import write


class Inferred[T](NamedTuple):
    """In the orders of `list_arguments`, `list_outputs` and `list_auxiliary_states`."""

    arguments: T
    outputs: T
    auxiliary: T


def declaration(
    dtype: DTypeLike | None, shape: Sequence[int | None] | None, kind: Kind = "tensor", levels: int = 0
) -> Declaration:
    kind = "ragged" if levels else kind
    name, sizes = None if dtype is None else dtype_name(dtype), None if shape is None else checked_shape(shape)
    return Declaration(name, sizes, kind, levels or int(kind == "ragged"))


class Symbol(Structure):
    """Op functions, `variable` and `load` make them. Threads may share one unless they change it."""

    __slots__ = ()

    def declare(
        self, dtype: DTypeLike, shape: Sequence[int] | None = None, *, kind: Kind = "tensor", levels: int = 0
    ) -> Self:
        """Says what an op's output is, for where the server cannot infer it. Gives this symbol."""
        node, position = single(self, "declare")
        if not isinstance(node, Operation):
            raise SymbolError(f"{node.name!r} is a variable, which is declared when it is made")
        node.declared = node.declared | {position: declaration(dtype, shape, kind, levels)}
        return self

    def set_next(self, following: "Symbol") -> None:
        """For state: the value that it has in a sequence's next request."""
        if not isinstance(node := single(self, "set_next").node, Variable) or node.role != "state":
            raise SymbolError(f"only state has a next value, and {node.name!r} is not state")
        node.next = single(following, f"the next value of {node.name!r}")

    def infer(
        self, shapes: Shapes | None = None, dtypes: Mapping[str, DTypeLike] | None = None, client: Checker | None = None
    ) -> dict[str, Declaration]:
        """The dtype, shape and kind of every variable and output, from `client`'s server or else from the engine."""
        return inference.inferred(inference.declaring(self, shapes or {}, dtypes or {}), client)[0]

    def _inferred(self, field: str, shapes: Shapes, dtypes: Mapping[str, Any], client: Checker | None) -> Inferred[Any]:
        found, outputs = inference.inferred(inference.declaring(self, shapes, dtypes), client)
        groups = map(found.get, self.list_arguments()), outputs, map(found.get, self.list_auxiliary_states())
        return Inferred(*([getattr(each, field, None) for each in group] for group in groups))

    def infer_shape_partial(
        self, shapes: Shapes | None = None, /, *, client: Checker | None = None, **named: Sequence[int]
    ) -> Inferred[list[Shape | None]]:
        """The shapes that follow from those given, with None for an unknown rank and -1 for an unknown size."""
        return self._inferred("shape", {**(shapes or {}), **named}, {}, client)

    def infer_shape(
        self, shapes: Shapes | None = None, /, *, client: Checker | None = None, **named: Sequence[int]
    ) -> Inferred[Any]:
        """As `infer_shape_partial`, but three Nones if any rank stays unknown."""
        found = self.infer_shape_partial({**(shapes or {}), **named}, client=client)
        return Inferred(None, None, None) if any(None in group for group in found) else found

    def infer_type(
        self, dtypes: Mapping[str, DTypeLike] | None = None, /, *, client: Checker | None = None, **named: DTypeLike
    ) -> Inferred[list[str | None]]:
        """The names of the dtypes that follow from those given, with None for an unknown one."""
        return self._inferred("dtype", {}, {**(dtypes or {}), **named}, client)

    def initialize(
        self,
        shapes: Shapes | None = None,
        *,
        seed: int = 0,
        init: initializers.Initializer | None = None,
        client: Checker | None = None,
    ) -> Self:
        """A copy whose inputs have `shapes`, and in which every parameter has a value.

        `init`, by default Xavier's, is for weights with none of their own. Biases start at 0 and scales at 1.
        """
        return self._of(inference.initialized(self, shapes or {}, seed, init or initializers.xavier(), client))

    def with_weights(self, weights: Mapping[str, Any]) -> Self:
        """A copy in which these variables have these values. An input among them becomes a parameter."""
        inference.expect_variables(weights, variables := variables_of(self._nodes()))
        changes = {name: inference.holding(variables[name], value) for name, value in weights.items()}
        return self._of(with_variables(self, changes))

    @property
    def weights(self) -> dict[str, Array]:
        """The values that go with `to_program()`, by name."""
        return write(self).weights

    def to_program(self) -> dict[str, Any]:
        """The JSON program, which declares `weights` but does not hold them."""
        return write(self).program

    @classmethod
    def from_program(cls, program: Mapping[str, Any], weights: Mapping[str, Any] | None = None) -> Self:
        return cls._of(reading.read(program, weights or {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_program, tuple(write(self))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the program to `path`, and any weights to the .safetensors file beside it."""
        program, weights = write(self)
        # With any other suffix, net.1 and net.2 would share their weights' file.
        if Path(path).suffix not in (".json", ""):
            raise SymbolError(f"expected a name for the program, such as net.json, got {str(path)!r}")
        text, beside = json.dumps(program), Path(path).with_suffix(".safetensors")
        # Weights left from an earlier save would be taken for this program's.
        if weights or beside.exists():
            safetensors.numpy.save_file(weights, beside)
        Path(path).write_text(text)

    def to_dot(self) -> str:
        """In Graphviz's language."""
        return pictures.as_dot(self)

    def to_svg(self) -> str:
        """Needs the extra `picture`."""
        return pictures.as_svg(self)

    def _repr_svg_(self) -> str | None:
        try:
            return self.to_svg()
        except SymbolError:
            return None
