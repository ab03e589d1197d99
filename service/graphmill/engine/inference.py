"""A program's signature: what it declares, and what running it on fake tensors adds."""

from graphmill.engine.binding import BoundProgram
from graphmill.program.errors import InvalidModel
from graphmill.program.signature import Signature, TensorSpec
from graphmill_client.wire.datatypes import BY_NAME


def infer_signature(bound: BoundProgram) -> Signature:
    declared = {var.name: var for var in bound.program.blocks[0].vars}

    def spec(name: str) -> TensorSpec:
        if name not in declared or declared[name].dtype not in BY_NAME:
            raise InvalidModel(f"variable {name!r} needs a dtype")
        return TensorSpec(name, BY_NAME[declared[name].dtype or ""].protocol, declared[name].shape)

    return Signature(tuple(map(spec, bound.program.inputs)), tuple(map(spec, bound.program.outputs)))
