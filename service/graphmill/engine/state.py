"""State variables. To the tiers they are further inputs and outputs, which trace, stack and compile as any do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import msgspec
from torch import Tensor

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


def expose_state(bound: BoundProgram) -> tuple[BoundProgram, State]:
    """The program that takes its state after its inputs, and gives the next after its outputs."""
    program = bound.program
    variables = {register: var for register, (_, var) in bound.declared.items() if var.role == "state"}
    specs, first = [], []
    for register, var in variables.items():
        first.append(tensor := from_array(var.name, to_numpy(cast(Tensor, bound.parameters[register]))))
        specs.append(TensorSpec(var.name, tensor.datatype, tensor.shape if var.shape is None else var.shape))
    following = [bound.scope[var.next] for var in variables.values()]
    exposed = msgspec.structs.replace(
        program,
        inputs=(*program.inputs, *(var.name for var in variables.values())),
        outputs=(*program.outputs, *(var.next for var in variables.values())),
    )
    block = replace(bound.main, inputs=[*bound.main.inputs, *variables], outputs=[*bound.main.outputs, *following])
    parameters = {register: value for register, value in bound.parameters.items() if register not in variables}
    return replace(bound, program=exposed, main=block, parameters=parameters), State(tuple(specs), first)
