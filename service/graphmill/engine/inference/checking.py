"""Checks a written program that may have no weights yet."""

from typing import Any

from msgspec.structs import replace

from graphmill.engine.binding import bind_noting
from graphmill.engine.faults import Faults
from graphmill.engine.inference.blocks import Inference
from graphmill.engine.inference.declarations import check_state
from graphmill.engine.inference.signatures import MOST_SECONDS, check_ends, input_types
from graphmill.engine.inference.vartypes import VarType
from graphmill.program.descs import Program


def check_program(
    program: Program, seconds: float = MOST_SECONDS, weights: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The reply of `POST /v1/check`. Raises `InvalidModel` with every fault."""
    program, faults = _with_parameters(program), Faults()
    bound = bind_noting(program, weights or {}, faults, may_lack=True)
    inference = Inference(bound, seconds)
    faults.found += inference.run(input_types(program))
    check_state(bound, inference.types, faults)
    check_ends(program, faults, in_process=True)
    faults.raise_any(each_op=True)
    main = program.blocks[0]
    types = {name: inference.types[register] for name, register in bound.scope.items()}
    names = [*program.inputs, *(var.name for var in main.vars), *(name for op in main.ops for name in op.outputs)]
    reply: dict[str, Any] = {"vars": {name: _described(types[name]) for name in names if name in types}}
    return reply | {"timed_out": True} if inference.is_late else reply


def _with_parameters(program: Program) -> Program:
    """A declared variable that nothing writes is one that an upload's weights would give."""
    if not program.blocks:
        return program
    main, *others = program.blocks
    written = {name for op in main.ops for name in op.outputs}.union(program.outputs)
    variables = tuple(
        replace(var, role="parameter") if var.role == "temporary" and var.name not in written else var
        for var in main.vars
    )
    return replace(program, blocks=(replace(main, vars=variables), *others))


def _described(found: VarType) -> dict[str, Any]:
    element = found.element
    shape = element.open_shape
    described: dict[str, Any] = {"dtype": element.dtype, "shape": None if shape is None else list(shape)}
    if found.kind not in ("tensor", None):
        described["kind"] = found.kind
    if found.kind == "ragged":
        described["levels"] = len(found.counts)
    return described
