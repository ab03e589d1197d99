"""What a model's files hold, and whether they pass the checks that a server makes of an upload."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from graphmill.formats import files_at, read_upload
from graphmill.program.descs import Model, Program, VarDesc
from graphmill.program.errors import GraphmillError
from graphmill.program.signature import TensorSpec
from graphmill_client.wire.datatypes import BY_NAME


class Weights(msgspec.Struct):
    tensors: int = 0
    elements: int = 0
    bytes: int = 0


class Inspection(msgspec.Struct):
    """Filled as far as the model could be read."""

    format: str | None = None
    opsets: dict[str, int] = {}
    inputs: tuple[TensorSpec, ...] = ()
    outputs: tuple[TensorSpec, ...] = ()
    ops: dict[str, int] = {}  # in all blocks, commonest first
    weights: dict[str, Weights] = {}  # by datatype
    error: str | None = None  # what a server would refuse it with


def inspect_paths(paths: list[Path]) -> Inspection:
    found = Inspection()
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as prepared:
        try:
            model = read_upload(files_at(paths), Path(scratch))
            found = _declared(model)
            from graphmill.engine.prepared import save_prepared  # torch takes seconds, which a wrong file is spared

            signature = save_prepared(model, Path(prepared))
            found.inputs, found.outputs = signature.inputs, signature.outputs
        except GraphmillError as error:
            found.error = str(error)
        except OSError:
            raise
        except Exception as error:  # a server refuses these too
            found.error = f"the model cannot be read: {type(error).__name__}: {error}"
    return found


def _declared(model: Model) -> Inspection:
    program = model.program
    weights: dict[str, Weights] = {}
    for dtype, elements, size in _parameters(model):
        total = weights.setdefault(_datatype(dtype), Weights())
        total.tensors += 1
        total.elements += elements
        total.bytes += size
    ops = Counter(op.type for block in program.blocks for op in block.ops)
    inputs, outputs = _specs(program, program.inputs), _specs(program, program.outputs)
    return Inspection(model.format, program.opsets, inputs, outputs, dict(ops.most_common()), weights)


def _parameters(model: Model) -> Iterator[tuple[str | None, int, int]]:
    """The dtype, elements and bytes of each, whether it is among the weights or inside the program."""
    for array in model.weights.values():
        yield array.dtype.name, array.size, array.nbytes
    for block in model.program.blocks:
        for var in block.vars:
            if var.data is not None:
                yield var.dtype, math.prod(var.shape or ()), len(var.data)


def _specs(program: Program, names: tuple[str, ...]) -> tuple[TensorSpec, ...]:
    declared = {var.name: var for block in program.blocks[:1] for var in block.vars}
    variables = [declared.get(name, VarDesc(name)) for name in names]
    return tuple(TensorSpec(var.name, _datatype(var.dtype), var.shape, var.classes) for var in variables)


def _datatype(dtype: str | None) -> str:
    return BY_NAME[dtype].protocol if dtype in BY_NAME else dtype or "unknown"
