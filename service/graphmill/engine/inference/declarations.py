"""Holds what was inferred against what a program declares."""

from typing import cast

from msgspec.structs import replace
from torch import Tensor

from graphmill.engine.bound import BoundProgram
from graphmill.engine.faults import Faults
from graphmill.engine.inference.vartypes import VarType, declared_type, narrowed, shapes_agree
from graphmill.ops.values import dtype_name
from graphmill.program.descs import VarDesc
from graphmill.program.faults import Place
from graphmill_client.wire.datatypes import BY_NAME


def conflict(var: VarDesc, found: VarType) -> str:
    """Empty if some value has both types. A declaration with no kind describes the rows of a ragged tensor too."""
    wanted = declared_type(var)
    if wanted.kind is None or found.kind == "absent" or not _says_anything(var):
        return ""
    is_loose = wanted.kind == "tensor" and found.kind != "array"
    if found.kind and found.kind != wanted.kind and not is_loose:
        return f"expected {wanted} as declared, got {found}"
    if found.kind == wanted.kind == "ragged" and len(found.counts) != var.levels:
        return f"expected {var.levels} levels of offsets as declared, got {len(found.counts)}"
    wanted = wanted.element
    for each in found.items if found.kind == "array" else [found]:
        if (wanted.dtype and each.dtype and wanted.dtype != each.dtype) or not shapes_agree(wanted.shape, each.shape):
            return f"expected {wanted} as declared, got {each}"
    return ""


def refined(found: VarType, var: VarDesc) -> VarType:
    """For types with no `conflict`."""
    wanted = declared_type(var)
    if wanted.kind is None or found.kind == "absent" or not _says_anything(var):
        return found
    if found.kind is None and wanted.kind == "array":
        return wanted
    if found.kind is None and wanted.kind != "tensor":
        found = replace(found, kind=wanted.kind, counts=wanted.counts)
    return narrowed(found, wanted.element.dtype, wanted.element.shape)


def check_state(bound: BoundProgram, types: list[VarType] | None, faults: Faults) -> None:
    """Each state is in the first block, and has a next value that fits it, as far as `types` tell."""
    for register, (block, var) in bound.declared.items():
        if var.role != "state":
            continue
        if block:
            faults.add(Place(block), f"state {var.name!r} must be declared in the first block", var.name)
        elif (value := bound.parameters.get(register)) is not None and dtype_name(cast(Tensor, value)) not in BY_NAME:
            faults.add(Place(), f"state {var.name!r}: unsupported dtype {dtype_name(cast(Tensor, value))}", var.name)
        elif var.next not in bound.scope:
            text = f"state {var.name!r}: its next value, variable {var.next!r}, is not defined"
            faults.unknown(Place(), text, var.next, reversed(bound.scope), variable=var.next)
        elif types:
            state, following = types[register], types[bound.scope[var.next]]
            if text := conflict(VarDesc(var.name, state.dtype, state.open_shape), following):
                faults.add(Place(), f"the next value of state {var.name!r}, variable {var.next!r}: {text}", var.next)


def _says_anything(var: VarDesc) -> bool:
    return var.dtype is not None or var.shape is not None or var.kind != "tensor"
