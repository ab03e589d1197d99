"""Which stored models a program calls."""

from collections.abc import Iterator

import msgspec

from graphmill.program.descs import OpDesc, Program


class Reference(msgspec.Struct, frozen=True):
    model: str
    version: int | None = None  # None for the latest

    def __str__(self) -> str:
        return self.model if self.version is None else f"{self.model}:{self.version}"


def references_in(program: Program) -> list[Reference]:
    return list(dict.fromkeys(reference for _, _, reference in calls_in(program)))


def calls_in(program: Program) -> Iterator[tuple[int, int, Reference]]:
    """Each `model` op's block and position. One with a bad attribute is left for binding to refuse."""
    types = {"model", "core.model"} - {block.name for block in program.blocks}
    for index, block in enumerate(program.blocks):
        for position, op in enumerate(block.ops):
            if op.type in types and (reference := _reference_of(op)):
                yield index, position, reference


def _reference_of(op: OpDesc) -> Reference | None:
    if op.attrs.keys() - Reference.__struct_fields__:
        return None
    try:
        reference = msgspec.convert(op.attrs, Reference, strict=False)
    except msgspec.ValidationError:
        return None
    return reference if reference.version is None or 0 < reference.version < 2**31 else None
