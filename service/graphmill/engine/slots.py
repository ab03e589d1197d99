"""Matches a node's variables and attributes to the slots of its op."""

from collections.abc import Collection
from typing import Any

import msgspec

from graphmill.engine.faults import Faults
from graphmill.ops.registry import Op
from graphmill.ops.schema import Body, Slot, tensor_of
from graphmill.ops.values import TORCH_DTYPES
from graphmill.program.declarations import outputs_by_slot
from graphmill.program.descs import BlockRef, OpDesc, TensorAttr
from graphmill.program.faults import Place


class Node:
    """One use of an op. What does not fit is added to `faults`."""

    def __init__(self, op: Op, desc: OpDesc, place: Place, faults: Faults) -> None:
        self.op, self.desc, self.place, self.faults = op, desc, place, faults
        self.meant: set[str] = set()  # slots whose names were misspelt, and are therefore not missed too
        settable = {name: slot for name, slot in op.slots.items() if slot.plain_type is not None}
        for name in desc.attrs:
            if name not in settable:
                self.unknown("unsupported attribute", name, settable)
        self.attributes = {name: self._attribute(settable[name]) for name in desc.attrs if name in settable}

    def fault(self, message: str) -> None:
        self.faults.add(self.place, message)

    def unknown(self, what: str, name: str, known: Collection[str]) -> None:
        expected = f"one of {list(known)}"
        self.meant.add(self.faults.unknown(self.place, f"{what} {name!r}", name, known, expected=expected))

    def has(self, name: str) -> bool:
        """Whether its attributes give it this input or output."""
        conditions = self.op.when.get(name, {}).items()
        return all(self.attributes.get(key, self.op.slots[key].default) in values for key, values in conditions)

    def constant(self, slot: Slot) -> Any:
        """The argument for a slot that no variable feeds."""
        if slot.name in self.attributes:
            return self.attributes[slot.name]
        if slot.name not in self.meant and (slot.required or (slot.name in self.op.when and self.has(slot.name))):
            self.fault(f"{'input' if slot.plain_type is None else 'attribute'} {slot.name!r} is required")
        return slot.default

    def inputs(self) -> dict[str, tuple[str, ...]]:
        slots = {name: slot for name, slot in self.op.slots.items() if slot.feedable and self.has(name)}
        given = self.desc.inputs
        if isinstance(given, dict):
            fed = {name: (each,) if isinstance(each, str) else each for name, each in given.items()}
        else:
            fed = {name: given[at : None if slots[name].variadic else at + 1] for at, name in enumerate(slots)}
            if any(given[sum(map(len, fed.values())) :]):
                self.fault(f"expected at most {len(slots)} inputs, got {len(given)}")
        for name, variables in fed.items():
            if name not in slots:
                self.unknown("unknown input", name, slots)
            elif len(variables) > 1 and not (slots[name].variadic or slots[name].takes_several):
                self.fault(f"input {name!r}: expected one variable, got {len(variables)}")
            elif name in self.attributes and any(variables):
                self.fault(f"{name!r} is given both as an input and as an attribute")
        return {name: variables for name, variables in fed.items() if any(variables)}

    def outputs(self) -> list[str]:
        """By position. Those of unknown slots come last, so that their readers find them."""
        if not self.desc.output_slots:
            return list(self.desc.outputs)
        given, names = outputs_by_slot(self.desc), [name for name in self.op.outputs if self.has(name)]
        unknown = [name for name, variables in given.items() if name not in names and any(variables)]
        for name in unknown:
            self.unknown("unsupported output", name, names)
        while names and names[-1] not in given:
            names.pop()
        return [variable for name in names + unknown for variable in given.get(name, ("",))]

    def _attribute(self, slot: Slot) -> Any:
        where, given = f"attribute {slot.name!r}", self.desc.attrs[slot.name]
        if isinstance(given, BlockRef) and slot.plain_type is Body:
            return None  # each run supplies it
        if isinstance(given, TensorAttr) and literal_value(given, self.place, where, self.faults) is None:
            return None
        read = self.op.dialect.read_attribute
        try:
            return read(slot, given) if read else slot.canonical(given)
        except msgspec.ValidationError as error:
            self.faults.add(self.place, f"{where}: {error}, in {given!r:.100}", "", str(error), f"{given!r:.100}")
            return None


def literal_value(literal: TensorAttr, place: Place, where: str, faults: Faults) -> Any:
    if literal.dtype != "string" and literal.dtype not in TORCH_DTYPES:
        faults.add(place, f"{where}: unsupported dtype {literal.dtype!r}")
        return None
    try:
        return tensor_of(literal)
    except ValueError:
        faults.add(place, f"{where}: its data does not fill {literal.dtype}{list(literal.shape)}")
        return None
