"""A program's signature: what it declares, and what running it on fake tensors adds."""

import contextlib
import time
from collections import Counter

import numpy as np
import torch
from torch import Tensor

from graphmill.engine.bound import BoundProgram
from graphmill.engine.interpreter import HOST, Interpreter
from graphmill.engine.structured import as_plain
from graphmill.ops.values import TORCH_DTYPES, Value, dtype_name, from_numpy
from graphmill.program.descs import UNKNOWN_SIZE, Program, VarDesc
from graphmill.program.errors import GraphmillError, InvalidModel
from graphmill.program.kinds import ANY_TENSOR, OPTIONAL, SEQUENCE, element_of
from graphmill.program.signature import Signature, TensorSpec
from graphmill_client.wire.datatypes import BY_NAME, BY_PROTOCOL

# An open size is given a value to try the program with. These suit most; a parameter's own sizes are tried next.
TRIAL_SIZES = (240, 2, 1)
MAX_TRIALS = 12
MAX_TRIAL_SECONDS = 10
MAX_TRIAL_ELEMENTS = 1 << 24

type Found = list[tuple[str, tuple[int, ...] | None]]  # each output's dtype and shape


def signature_faults(program: Program, *, in_process: bool = False) -> list[str]:
    inputs, outputs = _declared(program)
    roles = [("input", var) for var in inputs] + [("output", var) for var in outputs if var.dtype]
    faults = [fault for role, var in roles if (fault := _dtype_fault(role, var, in_process))]
    return faults + [
        f"output {name!r} is listed twice" for name, count in Counter(program.outputs).items() if count > 1
    ]


def infer_signature(bound: BoundProgram, *, in_process: bool = False) -> Signature:
    """For a program with no `signature_faults`. Raises `InvalidModel`."""
    declared, outputs = _declared(bound.program)
    inputs = tuple(_spec("input", var, in_process) for var in declared)
    if untyped := [var.name for var in outputs if var.dtype is None]:
        if any(spec.datatype not in BY_PROTOCOL for spec in inputs):
            raise InvalidModel(f"output {untyped[0]!r}: expected a declared type, since an input is no plain tensor")
        if any(var.shape is None and var.open_dtype for var in declared):
            found: Found = [("float32", None)] * len(outputs)
        else:
            found = _try_sizes(Interpreter(bound), inputs)
        outputs = [var if var.dtype else VarDesc(var.name, *each) for var, each in zip(outputs, found, strict=True)]
    elif any(var.shape is None and var.dtype in BY_NAME for var in outputs):
        pairs = zip(outputs, _shapes_at_any_size(Interpreter(bound), inputs) or [None] * len(outputs), strict=True)
        outputs = [VarDesc(var.name, var.dtype, shape) if var.shape is None else var for var, shape in pairs]
    return Signature(inputs, tuple(_spec("output", var, in_process) for var in outputs))


def _declared(program: Program) -> list[list[VarDesc]]:
    by_name = {var.name: var for block in program.blocks[:1] for var in block.vars}
    return [[by_name.get(name, VarDesc(name)) for name in names] for names in (program.inputs, program.outputs)]


def _dtype_fault(role: str, var: VarDesc, in_process: bool) -> str | None:
    runs = element_of(var.dtype or "") in (*TORCH_DTYPES, "string", ANY_TENSOR)
    if var.dtype in BY_NAME or (runs and in_process):
        return None
    fault = (
        f"{role} {var.name!r}: expected a tensor of a dtype that the protocol carries, got {var.dtype or 'no dtype'}"
    )
    return fault + " (such a model runs only in process, through graphmill.load)" * runs


def _spec(role: str, var: VarDesc, in_process: bool) -> TensorSpec:
    if fault := _dtype_fault(role, var, in_process):
        raise InvalidModel(fault)
    datatype = BY_NAME[var.dtype].protocol if var.dtype in BY_NAME else str(var.dtype)
    return TensorSpec(var.name, datatype, var.shape, var.classes, var.open_dtype)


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


def _shapes_at_any_size(interpreter: Interpreter, inputs: tuple[TensorSpec, ...]) -> list[tuple[int, ...] | None]:
    """For outputs that their format's own inference lost track of. A rank may change when a size is 1."""
    if any(spec.shape is None or spec.datatype not in BY_PROTOCOL for spec in inputs):
        return []
    try:
        large, small = (
            _traced(interpreter, inputs, [[size if each < 0 else each for each in spec.shape or ()] for spec in inputs])
            for size in (TRIAL_SIZES[0], 1)
        )
    except Exception:  # the shapes stay unknown
        return []
    pairs = zip(large, small, strict=True)
    return [shape if len(shape or ()) == len(other or ()) else None for (_, shape), (_, other) in pairs]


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
    return [
        (dtype_name(value), (UNKNOWN_SIZE,) * value.ndim)
        if isinstance(value, Tensor | np.ndarray)
        else ((OPTIONAL if value is None else SEQUENCE) + ANY_TENSOR, None)
        for value in map(as_plain, interpreter.run(values, deadline))
    ]
