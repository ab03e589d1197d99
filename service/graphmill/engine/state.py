"""State variables. To the tiers they are further inputs and outputs, which trace, stack and compile as any do."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import msgspec
from torch import Tensor

from graphmill.engine.binding import bind
from graphmill.engine.bound import BoundProgram
from graphmill.ops.values import to_numpy
from graphmill.program.errors import InvalidRequest
from graphmill.program.signature import TensorSpec
from graphmill_client.wire.tensors import RawTensor, from_array


class State(NamedTuple):
    specs: tuple[TensorSpec, ...]
    first: list[RawTensor]  # what a sequence starts from, and what a request outside any sequence sees

    def split(self, results: Sequence[RawTensor]) -> tuple[list[RawTensor], list[RawTensor]]:
        """A run's outputs, and the state that follows it. Raises `InvalidRequest`."""
        count, following = len(results) - len(self.specs), []
        for spec, result in zip(self.specs, results[count:], strict=True):
            # Copied, since a view would keep its whole batch alive.
            following.append(RawTensor(spec.name, result.datatype, result.shape, memoryview(bytearray(result.data))))
            try:
                spec.check(result)
            except InvalidRequest as error:
                raise InvalidRequest(f"the next value of state{str(error).removeprefix('input')}") from None
        return list(results[:count]), following


def expose_state(bound: BoundProgram, weights: dict[str, Any]) -> tuple[BoundProgram, State]:
    """The program that takes its state after its inputs, and gives the next after its outputs."""
    program, (main, *others) = bound.program, bound.program.blocks
    variables = [var for var in main.vars if var.role == "state"]
    if not variables:
        return bound, State((), [])
    values = {bound.names[register]: value for register, value in reversed(bound.parameters.items())}
    specs, first = [], []
    for var in variables:
        value = cast(Tensor, values[var.name])
        first.append(tensor := from_array(var.name, to_numpy(value)))
        specs.append(TensorSpec(var.name, tensor.datatype, tensor.shape if var.shape is None else var.shape))
    exposed = msgspec.structs.replace(
        program,
        inputs=(*program.inputs, *(var.name for var in variables)),
        outputs=(*program.outputs, *(var.next for var in variables)),
        blocks=(msgspec.structs.replace(main, vars=tuple(var for var in main.vars if var.role != "state")), *others),
    )
    return bind(exposed, weights), State(tuple(specs), first)
