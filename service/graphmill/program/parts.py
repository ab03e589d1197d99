"""Ragged, sparse and array variables travel and are stored as plain tensors, their parts.

These rewrites add the ops that join and part them, so that requests, plans and weight files hold only tensors.
"""

from typing import Any

import numpy as np
from msgspec.structs import replace

from graphmill.program.descs import UNKNOWN_SIZE, Block, OpDesc, Program, VarDesc

_ANY_LENGTH = (UNKNOWN_SIZE,)


def parts_of(var: VarDesc) -> list[VarDesc]:
    """In the order of the op that joins them. Rows keep the variable's name."""

    def whole_numbers(suffix: str, shape: tuple[int, ...] = _ANY_LENGTH) -> VarDesc:
        return VarDesc(f"{var.name}.{suffix}", "int64", shape, var.role)

    rows = None if var.shape is None else (UNKNOWN_SIZE, *var.shape[1:])
    values = VarDesc(f"{var.name}.values", var.dtype, rows, var.role)
    match var.kind:
        case "ragged" | "array":
            is_kept = var.kind == "ragged" or var.data is not None
            joined = replace(var, shape=var.shape if is_kept else rows, kind="tensor", levels=0)
            return [joined, whole_numbers("lod"), *(whole_numbers(f"lod{at}") for at in range(2, var.levels + 1))]
        case "csr":
            values = replace(values, shape=_ANY_LENGTH)
            return [values, whole_numbers("indices"), whole_numbers("shape", (2,)), whole_numbers("indptr")]
        case "row_sparse":
            rank = _ANY_LENGTH if var.shape is None else (len(var.shape),)
            return [values, whole_numbers("indices"), whole_numbers("shape", rank)]
    return [var]


def with_stored_parts(program: Program) -> Program:
    """Parameters and state as their parts. A part that its block declares, to give it `data`, is used as declared."""
    return replace(program, blocks=tuple(map(_with_stored_parts, program.blocks)))


def with_wire_parts(program: Program) -> Program:
    """Inputs and outputs as their parts, with the offsets of outputs after all else."""
    ends, declared = {*program.inputs, *program.outputs}, (var for block in program.blocks[:1] for var in block.vars)
    whole = {var.name: var for var in declared if var.kind != "tensor" and var.name in ends}
    if not whole:
        return program
    main, *others = with_stored_parts(program).blocks

    def names(name: str) -> list[str]:
        return [part.name for part in parts_of(whole[name])] if name in whole else [name]

    outputs, offsets = list[str](), list[str]()
    for name in program.outputs:
        count = 1 if name in whole and whole[name].kind in ("ragged", "array") else None
        outputs += names(name)[:count]
        offsets += names(name)[1:] if count else []
    variables = [part for var in main.vars for part in (parts_of(var) if var.name in whole else [var])]
    given = [whole[name] for name in program.inputs if name in whole]
    # A signature cannot hold the sizes of a sparse tensor, nor those of an array's elements.
    checks = [type_check(var, var.name) for var in given if var.kind != "ragged"]
    before = [op for var in given for op in _joining(var)] + checks
    after = [op for name in program.outputs if name in whole for op in _parting(whole[name], name, names(name))]
    main = replace(main, vars=tuple(variables), ops=(*before, *main.ops, *after))
    inputs = tuple(part for name in program.inputs for part in names(name))
    return replace(program, inputs=inputs, outputs=(*outputs, *offsets), blocks=(main, *others))


def type_check(var: VarDesc, name: str) -> OpDesc:
    """An op that fails unless the variable is as declared."""
    dtype = None if var.open_dtype else var.dtype
    attrs: dict[str, Any] = {"dtype": dtype, "shape": var.shape, "kind": var.kind, "levels": var.levels}
    attrs = {key: value for key, value in attrs.items() if value is not None}
    return OpDesc("expect_type", (var.name,), (var.name,), attrs, name, rebinds=True)


def _with_stored_parts(block: Block) -> Block:
    stored = [var for var in block.vars if var.kind != "tensor" and var.role in ("parameter", "state")]
    if not stored:
        return block
    variables, after = {var.name: var for var in block.vars}, list[OpDesc]()
    for var in stored:
        del variables[var.name]
        parts = [
            _as_declared(part, variables[part.name]) if part.name in variables else _with_implied_data(part, var)
            for part in parts_of(var)
        ]
        if var.role == "state":
            parts = [replace(part, next=f"next {part.name}") for part in parts]
            after += _parting(var, var.next, [part.next for part in parts])
        variables |= {part.name: part for part in parts}
    before = [op for var in stored for op in _joining(var)]
    return replace(block, vars=tuple(variables.values()), ops=(*before, *block.ops, *after))


def _as_declared(part: VarDesc, declared: VarDesc) -> VarDesc:
    """A state's part may change its length, whatever that of its first value."""
    may_grow = part.role == "state" and part.shape and part.shape[0] == UNKNOWN_SIZE
    shape = (UNKNOWN_SIZE, *declared.shape[1:]) if may_grow and declared.shape else declared.shape
    return replace(declared, role=part.role, shape=shape)


def _with_implied_data(part: VarDesc, var: VarDesc) -> VarDesc:
    """What a stored variable's declaration implies: a sparse tensor's sizes, or that an empty one has no sequences."""
    if var.data == b"" and part.name != var.name:
        return replace(part, data=bytes(8))
    if part.name != f"{var.name}.shape" or var.shape is None or UNKNOWN_SIZE in var.shape:
        return part
    return replace(part, data=np.array(var.shape, "<i8").tobytes())


def _joining(var: VarDesc) -> list[OpDesc]:
    parts, whole = tuple(part.name for part in parts_of(var)), (var.name,)
    if var.kind != "array":
        return [OpDesc(var.kind, parts, whole, name=var.name, rebinds=True)]
    return [
        OpDesc("ragged", parts, whole, name=var.name, rebinds=True),
        OpDesc("ragged_to_array", whole, whole, name=var.name, rebinds=True),
    ]


def _parting(var: VarDesc, source: str, parts: list[str]) -> list[OpDesc]:
    if var.kind != "array":
        return [OpDesc(f"{var.kind}_parts", (source,), tuple(parts), name=source, rebinds=True)]
    row_shape = tuple(max(size, 0) for size in (var.shape or ())[1:])
    return [
        OpDesc(
            "array_to_ragged",
            (source,),
            (parts[0],),
            {"dtype": var.dtype or "float32", "row_shape": row_shape},
            name=source,
            rebinds=True,
        ),
        OpDesc("ragged_parts", (parts[0],), tuple(parts), name=source, rebinds=True),
    ]
