"""A checked model in a folder: its program, signature and dense weights. A cache that the upload can rebuild."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from graphmill.engine.binding import bind
from graphmill.engine.bound import BoundProgram
from graphmill.engine.inference.signatures import check_model
from graphmill.engine.state import State, expose_state
from graphmill.engine.weight_files import WEIGHTS_FILE, Layout, open_weights, save_weights, share_weights
from graphmill.ops.values import Value, from_numpy
from graphmill.program.composition import Composition
from graphmill.program.descs import Model, Program, VarDesc
from graphmill.program.parts import with_stored_parts, with_wire_parts
from graphmill.program.references import Reference
from graphmill.program.signature import Signature, TensorSpec

PROGRAM_FILE = "program.msgpack"

type Callees = Mapping[Reference, Path | str]  # each called model's prepared folder, or why there is none
type Layouts = dict[str, list[Layout]]  # by file


def save_prepared(model: Model, folder: Path, callees: Callees | None = None, *, in_process: bool = False) -> Signature:
    """Checks the model, then writes it into the existing `folder`. Raises `InvalidModel`."""
    weights = {name: np.require(array, requirements="C") for name, array in model.weights.items()}
    called = _Called(callees or {})
    tensors = {name: from_numpy(array) for name, array in weights.items()} | called.weights()
    with (composition := Composition(model.program, called.programs)).checking():
        program, signature = check_model(model._replace(program=composition.program), tensors, in_process=in_process)
    for file, path in called.paths.items():
        share_weights(path, folder / file)
    layouts = {WEIGHTS_FILE: save_weights(weights, folder)} | called.layouts
    (folder / PROGRAM_FILE).write_bytes(msgspec.msgpack.encode((program, signature, layouts)))
    return signature


def check_written(program: Program, callees: Callees) -> dict[str, Any]:
    """The reply of `POST /v1/check`. Raises `InvalidModel` with every fault."""
    from graphmill.engine.inference.checking import check_program  # fake tensors take seconds to import

    called = _Called(callees)
    with (composition := Composition(program, called.programs)).checking():
        return check_program(composition.program, weights=called.weights())


def open_prepared(folder: Path) -> tuple[BoundProgram, tuple[TensorSpec, ...], State]:
    """The program as the tiers run it, and its inputs, which end with its state."""
    program, signature, layouts = _read(folder)
    weights = {name: value for file in layouts for name, value in open_weights(layouts[file], folder / file).items()}
    bound, state = expose_state(bind(with_wire_parts(program), weights))
    return bound, signature.inputs + state.specs, state


def _read(folder: Path) -> tuple[Program, Signature, Layouts]:
    return msgspec.msgpack.decode((folder / PROGRAM_FILE).read_bytes(), type=tuple[Program, Signature, Layouts])


class _Called:
    """Prepared models, with their weights and weight files named apart from any other model's."""

    def __init__(self, callees: Callees) -> None:
        self.paths: dict[str, Path] = {}
        self.layouts: Layouts = {}
        self.programs = {name: each if isinstance(each, str) else self._add(each) for name, each in callees.items()}

    def weights(self) -> dict[str, Value]:
        files = (open_weights(self.layouts[file], path) for file, path in self.paths.items())
        return {name: value for weights in files for name, value in weights.items()}

    def _add(self, folder: Path) -> Program:
        program, _, layouts = _read(folder)
        key = hashlib.sha256(folder.name.encode()).hexdigest()[:32]
        if own := [(f"{key}/{name}", dtype, shape, at) for name, dtype, shape, at in layouts.pop(WEIGHTS_FILE)]:
            self.layouts[f"{key}.bin"], self.paths[f"{key}.bin"] = own, folder / WEIGHTS_FILE
        self.layouts |= layouts  # those of the models that it calls in turn
        self.paths |= {file: folder / file for file in layouts}

        def prefixed(var: VarDesc) -> VarDesc:
            is_weight = var.role in ("parameter", "state") and var.data is None and not var.weight
            return replace(var, weight=f"{key}/{var.name}") if is_weight else var

        blocks = [replace(block, vars=tuple(map(prefixed, block.vars))) for block in with_stored_parts(program).blocks]
        return replace(program, blocks=tuple(blocks))
