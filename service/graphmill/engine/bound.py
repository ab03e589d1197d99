"""A program after binding: each variable has a register, and each op its arguments."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

from graphmill.ops.registry import Arguments, Op
from graphmill.ops.schema import Slot
from graphmill.ops.values import Value
from graphmill.program.descs import OpDesc, Program, VarDesc
from graphmill.program.faults import Place


@dataclass(frozen=True)
class Feed:
    """An argument that comes from a variable."""

    position: int
    register: int
    slot: Slot


@dataclass
class Step:
    """One op, ready to call."""

    op: Op
    label: str  # names the node in an error
    arguments: list[Any]  # positional, with a gap for each feed
    feeds: list[Feed]
    keywords: dict[str, Any]
    bodies: dict[str, BoundBlock]
    outputs: list[int | None]
    frees: list[int] = field(default_factory=list)  # registers that nothing reads after this step
    place: Place = field(default_factory=Place)
    desc: OpDesc | None = None  # None for a step that only gathers the variables of a slot
    is_faulty: bool = False  # it cannot be called. No program that `bind` returns has one

    @functools.cached_property
    def moved(self) -> list[int]:
        """The positions of the arguments whose elements the op only moves."""
        return [feed.position for feed in self.feeds if feed.slot.name in self.op.moves]

    def by_name(self, arguments: list[Any]) -> Arguments:
        names = [name for name, slot in self.op.slots.items() if slot.feedable]
        named = dict(zip(names, arguments, strict=False))
        if names and self.op.slots[names[-1]].variadic:
            named[names[-1]] = tuple(arguments[len(names) - 1 :])
        return named | self.keywords

    @property
    def reads(self) -> set[int]:
        return {feed.register for feed in self.feeds}.union(*(body.captures for body in self.bodies.values()))


@dataclass(frozen=True)
class BoundBlock:
    inputs: list[int]
    steps: list[Step]
    outputs: list[int]
    captures: set[int]  # registers that it reads and does not write
    is_stored: bool = False  # it is a whole model, which was checked when it was stored

    @functools.cached_property
    def depth(self) -> int:
        return 1 + max((body.depth for step in self.steps for body in step.bodies.values()), default=0)

    @functools.cached_property
    def differentiates(self) -> bool:
        bodies = (body for step in self.steps for body in step.bodies.values())
        return any(step.op.differentiates for step in self.steps) or any(body.differentiates for body in bodies)


@dataclass(frozen=True)
class BoundProgram:
    program: Program
    main: BoundBlock
    names: list[str]  # of each register's variable
    parameters: dict[int, Value]  # by register
    scope: dict[str, int] = field(default_factory=dict)  # the registers of the first block's variables
    declared: dict[int, tuple[int, VarDesc]] = field(default_factory=dict)  # by register, with the block's position
    named: tuple[BoundBlock, ...] = ()
