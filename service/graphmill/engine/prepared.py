"""A checked model in a folder: its program, signature and dense weights. A cache that the upload can rebuild."""

from pathlib import Path

import msgspec
import numpy as np
import safetensors.numpy
import safetensors.torch

from graphmill.engine.binding import BoundProgram, bind
from graphmill.engine.inference import infer_signature, signature_faults
from graphmill.engine.state import State, expose_state
from graphmill.ops.values import from_numpy
from graphmill.program.descs import Model, Program
from graphmill.program.errors import InvalidModel
from graphmill.program.signature import Signature, TensorSpec

PROGRAM_FILE = "program.msgpack"
WEIGHTS_FILE = "weights.safetensors"


def save_prepared(model: Model, folder: Path) -> Signature:
    """Checks the model, then writes it into the existing `folder`. Raises `InvalidModel`."""
    weights = {name: np.require(array, requirements="C") for name, array in model.weights.items()}
    faults = signature_faults(model.program)
    try:
        bound = bind(model.program, tensors := {name: from_numpy(array) for name, array in weights.items()})
        expose_state(bound, tensors)
    except InvalidModel as error:
        faults.insert(0, str(error))
    if faults:
        raise InvalidModel.listing(faults)
    signature = infer_signature(bound)
    # Numbered, because safetensors reserves a name and a model may use any.
    numbered = {str(number): array for number, array in enumerate(weights.values())}
    safetensors.numpy.save_file(numbered, folder / WEIGHTS_FILE)
    (folder / PROGRAM_FILE).write_bytes(msgspec.msgpack.encode((model.program, signature, list(weights))))
    return signature


def open_prepared(folder: Path) -> tuple[BoundProgram, tuple[TensorSpec, ...], State]:
    """The program as the tiers run it, and its inputs, which end with its state."""
    content = (folder / PROGRAM_FILE).read_bytes()
    program, signature, names = msgspec.msgpack.decode(content, type=tuple[Program, Signature, list[str]])
    numbered = safetensors.torch.load_file(folder / WEIGHTS_FILE)
    weights = {names[int(number)]: weight for number, weight in numbered.items()}
    bound, state = expose_state(bind(program, weights), weights)
    return bound, signature.inputs + state.specs, state
