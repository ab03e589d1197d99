"""A checked model in a folder: its program, signature and dense weights. A cache that the upload can rebuild."""

from pathlib import Path

import msgspec
import numpy as np

from graphmill.engine.binding import bind
from graphmill.engine.bound import BoundProgram
from graphmill.engine.inference.signatures import check_model
from graphmill.engine.state import State, expose_state
from graphmill.engine.weight_files import Layout, open_weights, save_weights
from graphmill.ops.values import from_numpy
from graphmill.program.descs import Model, Program
from graphmill.program.parts import with_wire_parts
from graphmill.program.signature import Signature, TensorSpec

PROGRAM_FILE = "program.msgpack"


def save_prepared(model: Model, folder: Path, *, in_process: bool = False) -> Signature:
    """Checks the model, then writes it into the existing `folder`. Raises `InvalidModel`."""
    weights = {name: np.require(array, requirements="C") for name, array in model.weights.items()}
    tensors = {name: from_numpy(array) for name, array in weights.items()}
    program, signature = check_model(model, tensors, in_process=in_process)
    layouts = save_weights(weights, folder)
    (folder / PROGRAM_FILE).write_bytes(msgspec.msgpack.encode((program, signature, layouts)))
    return signature


def open_prepared(folder: Path) -> tuple[BoundProgram, tuple[TensorSpec, ...], State]:
    """The program as the tiers run it, and its inputs, which end with its state."""
    content = (folder / PROGRAM_FILE).read_bytes()
    program, signature, layouts = msgspec.msgpack.decode(content, type=tuple[Program, Signature, list[Layout]])
    weights = open_weights(layouts, folder)
    bound, state = expose_state(bind(with_wire_parts(program), weights), weights)
    return bound, signature.inputs + state.specs, state
