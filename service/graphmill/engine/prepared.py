"""A checked model in a folder: its program, signature and dense weights. A cache that the upload can rebuild."""

from pathlib import Path

import msgspec
import safetensors.torch
from torch import Tensor

from graphmill.engine.binding import BoundProgram, bind
from graphmill.engine.inference import infer_signature
from graphmill.ops.values import from_numpy
from graphmill.program.descs import Model, Program
from graphmill.program.signature import Signature

PROGRAM_FILE = "program.msgpack"
WEIGHTS_FILE = "weights.safetensors"


def save_prepared(model: Model, folder: Path) -> Signature:
    """Checks the model, then writes it into the existing `folder`. Raises `InvalidModel`."""
    weights = {
        name: from_numpy(array.copy() if not array.flags.c_contiguous else array)
        for name, array in model.weights.items()
    }
    signature = infer_signature(bind(model.program, weights))
    # Numbered, because safetensors reserves a name and a model may use any.
    numbered = {str(number): weight for number, weight in enumerate(weights.values()) if isinstance(weight, Tensor)}
    safetensors.torch.save_file(numbered, folder / WEIGHTS_FILE)
    (folder / PROGRAM_FILE).write_bytes(msgspec.msgpack.encode((model.program, signature, list(weights))))
    return signature


def open_prepared(folder: Path) -> tuple[BoundProgram, Signature]:
    content = (folder / PROGRAM_FILE).read_bytes()
    program, signature, names = msgspec.msgpack.decode(content, type=tuple[Program, Signature, list[str]])
    numbered = safetensors.torch.load_file(folder / WEIGHTS_FILE)
    return bind(program, {names[int(number)]: weight for number, weight in numbered.items()}), signature
