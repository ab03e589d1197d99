"""A program's signature: what it declares, and what running it on fake tensors adds."""

import contextlib
import time
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from graphmill.engine.binding import BoundProgram
from graphmill.engine.interpreter import HOST, Interpreter
from graphmill.ops.values import Value, dtype_name, from_numpy
from graphmill.program.descs import UNKNOWN_SIZE, Program, VarDesc
from graphmill.program.errors import GraphmillError, InvalidModel
from graphmill.program.signature import Signature, TensorSpec
from graphmill_client.wire.datatypes import BY_NAME, BY_PROTOCOL

# An open size is given a value to try the program with. These suit most; a parameter's own sizes are tried next.
TRIAL_SIZES = (240, 2, 1)
MAX_TRIALS = 12
MAX_TRIAL_SECONDS = 10
MAX_TRIAL_ELEMENTS = 1 << 24

type Found = list[tuple[str, tuple[int, ...]]]  # each output's dtype and shape


def signature_faults(program: Program) -> list[str]:
    """What the protocol could not carry."""
    inputs, outputs = _declared(program)
    faults = [_dtype_fault("input", var) for var in inputs if var.dtype not in BY_NAME]
    faults += [_dtype_fault("output", var) for var in outputs if var.dtype and var.dtype not in BY_NAME]
    return faults + [
        f"output {name!r} is listed twice" for name, count in Counter(program.outputs).items() if count > 1
    ]


def infer_signature(bound: BoundProgram) -> Signature:
    """For a program with no `signature_faults`. Raises `InvalidModel`."""
    declared, outputs = _declared(bound.program)
    inputs = tuple(_spec("input", var) for var in declared)
    if any(var.dtype is None for var in outputs):
        found = _try_sizes(Interpreter(bound), inputs)
        outputs = [var if var.dtype else VarDesc(var.name, *each) for var, each in zip(outputs, found, strict=True)]
    return Signature(inputs, tuple(_spec("output", var) for var in outputs))


def _declared(program: Program) -> list[list[VarDesc]]:
    by_name = {var.name: var for block in program.blocks[:1] for var in block.vars}
    return [[by_name.get(name, VarDesc(name)) for name in names] for names in (program.inputs, program.outputs)]


def _dtype_fault(kind: str, var: VarDesc) -> str:
    return f"{kind} {var.name!r}: expected a tensor of a dtype that the protocol carries, got {var.dtype or 'no dtype'}"


def _spec(kind: str, var: VarDesc) -> TensorSpec:
    if var.dtype not in BY_NAME:
        raise InvalidModel(_dtype_fault(kind, var))
    return TensorSpec(var.name, BY_NAME[var.dtype].protocol, var.shape)


def _try_sizes(interpreter: Interpreter, inputs: tuple[TensorSpec, ...]) -> Found:
    is_open = any(spec.shape is None or UNKNOWN_SIZE in spec.shape for spec in inputs)
    own_sizes = [size for value in interpreter.registers if isinstance(value, Tensor) for size in value.shape]
    trials = list(dict.fromkeys([*TRIAL_SIZES, *own_sizes]))[: MAX_TRIALS if is_open else 1]
    deadline, errors = time.monotonic() + MAX_TRIAL_SECONDS, []
    for size in trials:
        shapes = [
            [size if each < 0 else each for each in spec.shape or [size] * (spec.shape is None)] for spec in inputs
        ]
        with contextlib.suppress(Exception):  # what cannot be traced is run
            return _traced(interpreter, inputs, shapes)
        try:
            return _run(interpreter, inputs, shapes, deadline)
        except GraphmillError as error:
            errors.append(error)
    hint = "; if the program is right for some input, declare the dtype of each output"
    raise InvalidModel(f"{errors[min(1, len(errors) - 1)]}{hint * is_open}")


def _traced(interpreter: Interpreter, inputs: tuple[TensorSpec, ...], shapes: list[list[int]]) -> Found:
    # The tracer takes seconds to import, and only builders have done so.
    from graphmill.engine.symbolic import Symbols, example_of, is_symbolic
    from graphmill.engine.tracing import fake_inputs, fake_outputs

    symbols = Symbols()
    given = fake_inputs(symbols, inputs, shapes, HOST)
    outputs = fake_outputs(interpreter, symbols, given)
    # Where an open size was fixed to its trial value, an output's size may only look constant.
    trusted = all(
        spec.shape is not None
        and all(is_symbolic(size) == (wanted < 0) for size, wanted in zip(tensor.shape, spec.shape, strict=True))
        for spec, tensor in zip(inputs, given, strict=True)
    )
    return [
        (
            dtype_name(each),
            tuple(example_of(size) if trusted and not is_symbolic(size) else UNKNOWN_SIZE for size in each.shape),
        )
        for each in outputs
    ]


def _run(interpreter: Interpreter, inputs: tuple[TensorSpec, ...], shapes: list[list[int]], deadline: float) -> Found:
    values: list[Value] = []
    for spec, shape in zip(inputs, shapes, strict=True):
        if torch.Size(shape).numel() > MAX_TRIAL_ELEMENTS:
            raise InvalidModel(f"input {spec.name!r} is too large to try the program on")
        values.append(
            from_numpy(np.full(shape, b"1" if spec.datatype == "BYTES" else 1, BY_PROTOCOL[spec.datatype].numpy))
        )
    found: Found = []
    for name, value in zip(interpreter.bound.program.outputs, interpreter.run(values, deadline), strict=True):
        if value is None or isinstance(value, list):
            raise InvalidModel(f"output {name!r} is not a tensor")
        found.append((dtype_name(value), (UNKNOWN_SIZE,) * value.ndim))
    return found
