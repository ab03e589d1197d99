"""Makes writes functional, also those through views.

A write gives the tensor a new variable, and works it back into each tensor that it is a view of, up to the one that
owns the storage. Other views of that storage are then stale, and are taken again when they are next read.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import msgspec

from graphmill.formats.pt2.writing import Inputs, Writer
from graphmill.program.descs import OpDesc
from graphmill.program.errors import InvalidModel

# How a view's values go back into its source: by a reshape, by the same op, by ATen's scatter for that op, element by
# element, as the same "bits" in another dtype, or as one "part" of complex numbers. The others cannot go back: one that
# "repeats" elements, one that is "unknown" because it may be a copy or has other elements, and one that is "both". The
# last two cannot be taken again either.
type Inverse = Literal["reshape", "itself", "scatter", "elements", "bits", "part", "repeats", "unknown", "both"]


class View(NamedTuple):
    source: Tensor
    op: OpDesc  # as it first ran
    position: int  # among its outputs
    inverse: Inverse


@dataclass(eq=False)
class Storage:
    writes: int = 0
    borrowed: bool = False  # by the block of a branch or loop, which has no way to hand a write back


@dataclass(eq=False)
class Tensor:
    variable: str
    dtype: str
    storage: Storage = field(default_factory=Storage)
    view: View | None = None
    writes_seen: int = 0  # the variable is current if the storage has had no more

    def viewed(self, op: OpDesc, position: int, inverse: Inverse, dtype: str) -> Tensor:
        return Tensor(op.outputs[position], dtype, self.storage, View(self, op, position, inverse), self.storage.writes)


def read(tensor: Tensor, writer: Writer) -> str:
    """The variable that has its values now."""
    stale, current = [], tensor
    while current.view and current.writes_seen != current.storage.writes:
        stale.append((current, current.view))
        current = current.view.source
    for each, view in reversed(stale):
        unknown = view.inverse in ("unknown", "both")
        each.variable = _refusal(view, writer) if unknown else _replay(view, view.source.variable, writer)
        each.writes_seen = each.storage.writes
    return tensor.variable


def write(tensor: Tensor, variable: str, node: str, writer: Writer) -> None:
    if tensor.storage.borrowed:
        raise InvalidModel(f"node {node!r} writes into an input of a branch or loop body: clone that input first")
    read(tensor, writer)
    tensor.storage.writes += 1
    current = [tensor]
    while view := tensor.view:
        before = view.source.variable
        tensor.variable, variable = variable, _undo(view, before, variable, writer)
        # Where elements repeat, the write shows in more places than it was made.
        if view.inverse in ("repeats", "both"):
            current.clear()
        current.append(tensor := view.source)
    tensor.variable = variable
    for each in current:
        each.writes_seen = each.storage.writes


def _inputs(view: View) -> Inputs:
    assert isinstance(view.op.inputs, dict)
    return view.op.inputs


def _replay(view: View, source: str, writer: Writer) -> str:
    result, slot = writer.fresh(view.op.outputs[view.position]), next(iter(_inputs(view)), "self")
    outputs = (*[""] * view.position, result)
    writer.add(msgspec.structs.replace(view.op, inputs=_inputs(view) | {slot: source}, outputs=outputs), needed=False)
    return result


def _undo(view: View, source: str, values: str, writer: Writer) -> str:
    name = f"{view.op.name}.written"
    match view.inverse:
        case "reshape":
            return writer.derive("aten.reshape_as.default", name, {"self": values, "other": source})
        case "itself":
            return _replay(view, values, writer)
        case "scatter":
            scatter = f"aten.{view.op.type.split('.')[1]}_scatter.default"
            return writer.derive(scatter, name, _inputs(view) | {"self": source, "src": values}, view.op.attrs)
        case "elements":
            places = _replay(view, writer.derive("export.positions", name, {"x": source}), writer)
            return writer.derive("aten.put.default", name, {"self": source, "index": places, "source": values})
        case "bits":
            shaped = {"aten.view_as_real.default": "view_as_complex", "aten.view_as_complex.default": "view_as_real"}
            if opposite := shaped.get(view.op.type):
                return writer.derive(f"aten.{opposite}.default", name, {"self": values})
            return writer.derive("aten.view.dtype", name, {"self": values}, {"dtype": view.source.dtype})
        case "part":
            parts: Inputs = {
                part: values if part in view.op.type else writer.derive(f"aten.{part}.default", name, {"self": source})
                for part in ("real", "imag")
            }
            return writer.derive("aten.complex.default", name, parts)
    return _refusal(view, writer)


def _refusal(view: View, writer: Writer) -> str:
    reason = (
        f"{view.op.type} (node {view.op.name!r}): the model writes into its input or its result and then reads the "
        "other, which cannot be followed through this op: clone the tensor before the write"
    )
    return writer.refusal(view.op.name, reason)
