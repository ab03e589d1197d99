"""An upload's signature: what it declares, and what inference adds."""

import contextlib
import time
from collections import Counter
from typing import Any

from msgspec.structs import replace
from torch import Tensor

from graphmill.engine.binding import bind, bind_noting
from graphmill.engine.bound import BoundProgram
from graphmill.engine.faults import Faults
from graphmill.engine.inference.declarations import check_state
from graphmill.engine.inference.vartypes import UNKNOWN, VarType, declared_type, without_sizes
from graphmill.engine.interpreter import Interpreter
from graphmill.ops.values import TORCH_DTYPES, dtype_name
from graphmill.program.descs import Model, Program, VarDesc
from graphmill.program.errors import GraphmillError
from graphmill.program.faults import Place
from graphmill.program.kinds import ANY_TENSOR, OPTIONAL, SEQUENCE, element_of
from graphmill.program.parts import with_wire_parts
from graphmill.program.signature import Signature, TensorSpec
from graphmill_client.wire.datatypes import BY_NAME

TRIAL_SIZES = (2, 1, 240)
MOST_SECONDS = 120
MOST_OPTIONAL_SECONDS = 3  # for a file of another framework, where only shapes are to be gained


def check_model(model: Model, weights: dict[str, Any], *, in_process: bool = False) -> tuple[Program, Signature]:
    """The program with its outputs declared, and its signature. Raises `InvalidModel` with every fault."""
    program, faults, is_written = model.program, Faults(), model.format == "program"
    bound = bind_noting(program, weights, faults)
    check_ends(program, faults, in_process=in_process)
    outputs, types = _declared(program, program.outputs), None
    is_typed = all(var.dtype for var in outputs)
    lacks_shapes = any(var.shape is None and var.dtype in BY_NAME for var in outputs)
    has_ranks = all(var.shape is not None for var in _declared(program, program.inputs))
    if is_written or (not faults and (not is_typed or (lacks_shapes and has_ranks))):
        types = _infer(model, bound, faults, is_typed=is_typed)
    check_state(bound, types if is_written else None, faults)
    faults.raise_any()
    if types:
        found = [types[register] for register in bound.main.outputs]
        is_lost = any(
            not var.dtype and each.element.dtype is None and each.kind != "absent"
            for var, each in zip(outputs, found, strict=True)
        )
        if is_lost and not is_written and has_ranks:
            found = [each if each.dtype else tried for each, tried in zip(found, _tried(bound), strict=True)]
        outputs = [_completed(var, each, model, faults) for var, each in zip(outputs, found, strict=True)]
        main, *others = program.blocks
        variables = {var.name: var for var in (*main.vars, *outputs)}
        program = replace(program, blocks=(replace(main, vars=tuple(variables.values())), *others))
        check_ends(program, faults, in_process=in_process)
        faults.raise_any()
    if (wired := with_wire_parts(program)) is not program:
        bind(wired, weights)  # the name of a part may be taken
    inputs, results = (tuple(map(_spec, _declared(wired, names))) for names in (wired.inputs, wired.outputs))
    return program, Signature(inputs, results, any(var.role == "state" for var in program.blocks[0].vars))


def input_types(program: Program) -> list[VarType]:
    return [declared_type(var) for var in _declared(program, program.inputs)]


def check_ends(program: Program, faults: Faults, *, in_process: bool) -> None:
    """Each input, and each output that is declared, has a type that can travel."""
    ends = [("input", var) for var in _declared(program, program.inputs)]
    for role, var in ends + [("output", var) for var in _declared(program, program.outputs) if var.dtype]:
        runs = element_of(var.dtype or "") in (*TORCH_DTYPES, "string", ANY_TENSOR)
        if var.dtype not in BY_NAME and not (runs and in_process):
            text = f"expected a tensor of a dtype that the protocol carries, got {var.dtype or 'no dtype'}"
            text += " (such a model runs only in process, through graphmill.load)" * runs
            faults.add(Place(), f"{role} {var.name!r}: {text}", var.name)
    for name, count in Counter(program.outputs).items():
        if count > 1:
            faults.add(Place(), f"output {name!r} is listed twice", name)


def _infer(model: Model, bound: BoundProgram, faults: Faults, *, is_typed: bool) -> list[VarType]:
    # Fake tensors take seconds to import, which a file that declares its outputs is spared.
    from graphmill.engine.inference.blocks import Inference

    is_written, inputs = model.format == "program", _declared(model.program, model.program.inputs)
    is_open = any(var.open_dtype for var in inputs)
    seconds = MOST_SECONDS if is_written or not (is_typed or is_open) else MOST_OPTIONAL_SECONDS
    # Where a request decides a dtype, one that the weights have may cure what the usual one does not.
    stored = dict.fromkeys(
        dtype_name(each) for each in bound.parameters.values() if is_open and isinstance(each, Tensor)
    )
    attempts = []
    for dtype in [None, *(each for each in stored if any(var.dtype != each for var in inputs))]:
        inference = Inference(bound, seconds, is_written=is_written)
        typed = [declared_type(replace(var, dtype=dtype) if dtype and var.open_dtype else var) for var in inputs]
        found = inference.run(typed)
        # Another framework's sub-block may be one that no request reaches.
        found = [each for each in found if is_written or (each.block == 0 and not is_typed)]
        if not found:
            types = inference.types.copy()
            if is_open and not all(types[register].dtype for register in bound.main.outputs):
                inference.usual_dtype = typed[0].dtype
                inference.run(typed)
            return [
                each if each != UNKNOWN else VarType(None, guess.dtype)
                for each, guess in zip(types, inference.types, strict=True)
            ]
        attempts.append(found)
    faults.found += attempts[0]
    return [UNKNOWN] * len(bound.names)


def _tried(bound: BoundProgram) -> list[VarType]:
    """The last resort for a file that cannot be told to declare its outputs: what one run gives."""
    from graphmill.engine.inference.standins import Dummies, Unseen, type_of

    for size in TRIAL_SIZES:
        with contextlib.suppress(GraphmillError, Unseen):
            inputs = list(map(Dummies(size, 1).value, input_types(bound.program)))
            outputs = Interpreter(bound).run(inputs, time.monotonic() + MOST_OPTIONAL_SECONDS)
            return [without_sizes(type_of(each)) for each in outputs]
    return [UNKNOWN] * len(bound.main.outputs)


def _completed(var: VarDesc, found: VarType, model: Model, faults: Faults) -> VarDesc:
    element = found.element
    if var.role == "input" or (var.dtype and (var.shape is not None or var.dtype not in BY_NAME)):
        return var
    if var.dtype:
        return replace(var, shape=element.open_shape) if element.dtype == var.dtype else var
    dtype, shape, kind = element.dtype, element.open_shape, found.kind or var.kind
    has_rows = model.format == "program" and element.kind != "array" and shape != () and dtype != "string"
    if kind == "absent" or (kind == "array" and not has_rows):
        return replace(var, dtype=OPTIONAL + ANY_TENSOR if kind == "absent" else SEQUENCE + ANY_TENSOR)
    if dtype is None:
        dtype = next((each.dtype for each in _declared(model.program, model.program.inputs) if each.open_dtype), None)
    if dtype is None:
        text = f"output {var.name!r}: its dtype cannot be inferred, or is not always the same, so declare it"
        faults.add(Place(), text, var.name, "a declared dtype", "none")
    if var.role != "temporary":
        return replace(var, dtype=dtype)
    levels = len(found.counts) if found.kind == "ragged" else var.levels
    return replace(var, dtype=dtype, shape=shape, kind=kind, levels=levels)


def _declared(program: Program, names: tuple[str, ...]) -> list[VarDesc]:
    by_name = {var.name: var for block in program.blocks[:1] for var in block.vars}
    return [by_name.get(name, VarDesc(name)) for name in names]


def _spec(var: VarDesc) -> TensorSpec:
    datatype = BY_NAME[var.dtype].protocol if var.dtype in BY_NAME else str(var.dtype)
    return TensorSpec(var.name, datatype, var.shape, var.classes, var.open_dtype)
