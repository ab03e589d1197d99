"""A checked model in a folder: its program, signature and dense weights. A cache that the upload can rebuild."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
import safetensors.torch
from numpy.typing import NDArray
from torch import Tensor

from graphmill.engine.binding import BoundProgram, bind
from graphmill.engine.inference import infer_signature, signature_faults
from graphmill.engine.state import State, expose_state
from graphmill.ops.values import TORCH_DTYPES, from_numpy
from graphmill.program.descs import Model, Program
from graphmill.program.errors import InvalidModel
from graphmill.program.signature import Signature, TensorSpec
from graphmill_client.wire.datatypes import BY_NUMPY

PROGRAM_FILE = "program.msgpack"
WEIGHTS_FILE = "weights.safetensors"

_Layout = tuple[str, str, tuple[int, ...]]  # a weight's name, dtype and shape


def save_prepared(model: Model, folder: Path, *, in_process: bool = False) -> Signature:
    """Checks the model, then writes it into the existing `folder`. Raises `InvalidModel`."""
    weights = {name: np.require(array, requirements="C") for name, array in model.weights.items()}
    faults = signature_faults(model.program, in_process=in_process)
    try:
        bound = bind(model.program, tensors := {name: from_numpy(array) for name, array in weights.items()})
        expose_state(bound, tensors)
    except InvalidModel as error:
        faults.insert(0, str(error))
    if faults:
        raise InvalidModel.listing(faults)
    signature = infer_signature(bound, in_process=in_process)
    # Numbered, because safetensors reserves a name and a model may use any.
    numbered = {str(number): _storable(array) for number, array in enumerate(weights.values())}
    layouts = [(name, array.dtype.name, array.shape) for name, array in weights.items()]
    safetensors.numpy.save_file(numbered, folder / WEIGHTS_FILE)
    (folder / PROGRAM_FILE).write_bytes(msgspec.msgpack.encode((model.program, signature, layouts)))
    return signature


def open_prepared(folder: Path) -> tuple[BoundProgram, tuple[TensorSpec, ...], State]:
    """The program as the tiers run it, and its inputs, which end with its state."""
    content = (folder / PROGRAM_FILE).read_bytes()
    program, signature, layouts = msgspec.msgpack.decode(content, type=tuple[Program, Signature, list[_Layout]])
    numbered = safetensors.torch.load_file(folder / WEIGHTS_FILE)
    weights = {name: _restored(numbered[str(at)], dtype, shape) for at, (name, dtype, shape) in enumerate(layouts)}
    bound, state = expose_state(bind(program, weights), weights)
    return bound, signature.inputs + state.specs, state


def _storable(array: NDArray[Any]) -> NDArray[Any]:
    """safetensors lacks some of the types that the protocol does, so those are stored as their bytes."""
    return array if array.dtype in BY_NUMPY else array.reshape(-1).view(np.uint8)


def _restored(stored: Tensor, dtype_name: str, shape: tuple[int, ...]) -> Tensor:
    if stored.dtype == (dtype := TORCH_DTYPES[dtype_name]):
        return stored
    aligned = stored if dtype.itemsize == 1 else stored.clone()
    return aligned.view(dtype).reshape(shape)
