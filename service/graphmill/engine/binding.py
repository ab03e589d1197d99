"""Checks a program once and binds it for running.

Scopes are resolved here: each variable gets one register, and a sub-block reads the registers of the blocks around
it. A run is then a list of values, and a bound program holds no state of its own.
"""

from __future__ import annotations

import functools
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from graphmill.ops.checks import Mismatch
from graphmill.ops.registry import Op, find_op, registry
from graphmill.ops.schema import Body, OutputCount, Slot, tensor_of
from graphmill.ops.values import TORCH_DTYPES, Value, dtype_name
from graphmill.program.descs import UNKNOWN_SIZE, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel, did_you_mean

MAX_BLOCK_DEPTH = 64

type Scope = ChainMap[str, int]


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

    @functools.cached_property
    def moved(self) -> list[int]:
        """The positions of the arguments whose elements the op only moves."""
        return [feed.position for feed in self.feeds if feed.slot.name in self.op.moves]

    @property
    def reads(self) -> set[int]:
        return {feed.register for feed in self.feeds}.union(*(body.captures for body in self.bodies.values()))


@dataclass(frozen=True)
class BoundBlock:
    inputs: list[int]
    steps: list[Step]
    outputs: list[int]
    captures: set[int]  # registers that it reads and does not write


@dataclass(frozen=True)
class BoundProgram:
    program: Program
    main: BoundBlock
    names: list[str]  # of each register's variable
    parameters: dict[int, Value]  # by register


def bind(program: Program, weights: dict[str, Any]) -> BoundProgram:
    """Raises `InvalidModel` with every fault that it finds."""
    if not program.blocks or not program.outputs:
        raise InvalidModel("a program needs at least one block and one output")
    binder = _Binder(program, weights)
    main = binder.block(0, ChainMap(), program.inputs, program.outputs)
    if binder.unknown_ops:
        names = ", ".join(sorted(map(binder.name_unknown, binder.unknown_ops)))
        of_torch = any(name.startswith(("aten.", "torch.")) for name in binder.unknown_ops)
        hint = " (saving `program.run_decompositions()` may replace them)" * of_torch
        binder.faults.insert(0, f"unsupported ops: {names}{hint}")
    if binder.faults:
        raise InvalidModel.listing(binder.faults)
    return BoundProgram(program, main, binder.names, binder.parameters)


class _Binder:
    def __init__(self, program: Program, weights: dict[str, Any]) -> None:
        self.program, self.weights = program, weights
        self.names: list[str] = []
        self.parameters: dict[int, Value] = {}
        self.faults: list[str] = []
        self.unknown_ops: set[str] = set()
        self.bound_blocks: set[int] = set()

    def name_unknown(self, op_type: str) -> str:
        if op_type in registry():
            return f"{op_type} before version {min(registry()[op_type])}"
        # A foreign file was written by a tool, so its names are not slips of the hand.
        return op_type if "." in op_type else op_type + did_you_mean(op_type, registry())

    def block(self, index: int, outer: Scope, inputs: tuple[str, ...], outputs: tuple[str, ...]) -> BoundBlock:
        self.bound_blocks.add(index)
        desc, scope, where = self.program.blocks[index], outer.new_child(), f"block {index}"
        input_registers = [self.define(name, scope, where) for name in inputs]
        for var in desc.vars:
            if var.role in ("parameter", "state"):
                self.parameters[self.define(var.name, scope, where)] = self.parameter(var)
        steps = [step for position, op in enumerate(desc.ops) if (step := self.step(op, position, index, scope))]
        output_registers = [self.look_up(name, scope, f"{where}: output") for name in outputs]

        owned, live = set(scope.maps[0].values()), set(output_registers)
        for step in reversed(steps):
            touched = step.reads | {register for register in step.outputs if register is not None}
            step.frees = [register for register in touched - live if register in owned]
            step.frees = [register for register in step.frees if register not in self.parameters]
            live |= touched
        return BoundBlock(input_registers, steps, output_registers, live - owned)

    def define(self, name: str, scope: Scope, where: str) -> int:
        if name in scope.maps[0]:
            self.faults.append(f"{where}: variable {name!r} is defined twice")
        scope[name] = len(self.names)
        self.names.append(name)
        return scope[name]

    def look_up(self, name: str, scope: Scope, where: str) -> int:
        if name not in scope:
            self.faults.append(f"{where}: variable {name!r} is not defined before its use")
        return scope.get(name, -1)

    def parameter(self, var: VarDesc) -> Value:
        where = f"parameter {var.name!r}"
        if var.data is None:
            value = self.weights.get(var.name)
        else:
            value = self.tensor(TensorAttr(var.dtype or "", var.shape or (), var.data), where)
        if value is None:
            self.faults += [f"{where} has no data, and is not among the weights"] * (var.data is None)
        elif var.dtype not in (None, dtype_name(value)):
            self.faults.append(f"{where}: expected dtype {var.dtype}, got {dtype_name(value)}")
        elif var.shape is not None and not (
            len(var.shape) == value.ndim
            and all(wanted in (size, UNKNOWN_SIZE) for wanted, size in zip(var.shape, value.shape, strict=True))
        ):
            self.faults.append(f"{where}: expected shape {list(var.shape)}, got {list(value.shape)}")
        return value

    def tensor(self, literal: TensorAttr, where: str) -> Any:
        if literal.dtype != "string" and literal.dtype not in TORCH_DTYPES:
            self.faults.append(f"{where}: unsupported dtype {literal.dtype!r}")
            return None
        try:
            return tensor_of(literal)
        except ValueError:
            self.faults.append(f"{where}: its data does not fill {literal.dtype}{list(literal.shape)}")
            return None

    def step(self, desc: OpDesc, position: int, block: int, scope: Scope) -> Step | None:
        node = f"node {desc.name!r}" if desc.name else f"op {position} of block {block}"
        label = f"{desc.type} ({node})"
        # Even the blocks of an unknown op are bound, so that the ops missing in them are named too.
        bodies = {
            name: body
            for name, attribute in desc.attrs.items()
            if isinstance(attribute, BlockRef) and (body := self.body(attribute.block, scope, f"{label}: {name!r}"))
        }
        step = None
        if op := find_op(desc.type, self.program.opsets):
            step = Step(op, label, [], [], {}, bodies, [])
            faults_before = len(self.faults)
            self.fill(step, desc, scope)
            if any(step.keywords[name] != value for name, value in op.moves_if.items()):
                step.op = replace(op, moves=())
            if isinstance(op.function, type) and len(self.faults) == faults_before:
                self.prepare(step)
        else:
            self.unknown_ops.add(desc.type)
        outputs = [self.define(name, scope, label) if name else None for name in desc.outputs]
        if step:
            step.outputs = outputs
        return step

    def prepare(self, step: Step) -> None:
        """For an op that is a class: the step calls an instance, made here from its attributes."""
        attributes = {name: step.keywords.pop(name) for name, slot in step.op.slots.items() if not slot.feedable}
        try:
            step.op = replace(step.op, function=step.op.function(**attributes))
        except Mismatch as error:
            self.faults.append(f"{step.label}: {error}")

    def body(self, index: int, scope: Scope, where: str) -> BoundBlock | None:
        if not 0 <= index < len(self.program.blocks) or index in self.bound_blocks:
            self.faults.append(f"{where}: expected a block that no other op owns, got block {index}")
        elif len(scope.maps) > MAX_BLOCK_DEPTH:
            self.faults.append(f"{where}: blocks nest more than {MAX_BLOCK_DEPTH} deep")
        else:
            return self.block(index, scope, self.program.blocks[index].inputs, self.program.blocks[index].outputs)
        return None

    def fill(self, step: Step, desc: OpDesc, scope: Scope) -> None:
        slots, fed = step.op.slots, self.variables_by_slot(step, desc)
        attribute_names = [name for name, slot in slots.items() if slot.plain_type is not None]
        for name in desc.attrs:
            if name not in attribute_names:
                self.faults.append(f"{step.label}: unsupported attribute {name!r}{did_you_mean(name, attribute_names)}")
        for name, slot in slots.items():
            if variables := fed.get(name):
                if name in desc.attrs:
                    self.faults.append(f"{step.label}: {name!r} is given both as an input and as an attribute")
                for variable in variables:
                    if variable:
                        register = self.look_up(variable, scope, f"{step.label}: input {name!r}")
                        step.feeds.append(Feed(len(step.arguments), register, slot))
                    step.arguments.append(None)
            elif slot.feedable and not slot.variadic:
                step.arguments.append(self.attribute(step, slot, desc))
            elif not slot.feedable:
                step.keywords[name] = self.attribute(step, slot, desc)
        if name := step.op.supplied.get(OutputCount, ""):
            step.keywords[name] = len(desc.outputs)

    def variables_by_slot(self, step: Step, desc: OpDesc) -> dict[str, tuple[str, ...]]:
        slots = {name: slot for name, slot in step.op.slots.items() if slot.feedable}
        if isinstance(desc.inputs, dict):
            fed = {name: (given,) if isinstance(given, str) else given for name, given in desc.inputs.items()}
        else:
            fed = {name: desc.inputs[at : None if slots[name].variadic else at + 1] for at, name in enumerate(slots)}
            if any(desc.inputs[sum(map(len, fed.values())) :]):
                self.faults.append(f"{step.label}: expected at most {len(slots)} inputs, got {len(desc.inputs)}")
        for name, variables in fed.items():
            if name not in slots:
                self.faults.append(f"{step.label}: unknown input {name!r}{did_you_mean(name, slots)}")
            elif len(variables) > 1 and not slots[name].variadic:
                self.faults.append(f"{step.label}: input {name!r}: expected one variable, got {len(variables)}")
        return {name: variables for name, variables in fed.items() if any(variables)}

    def attribute(self, step: Step, slot: Slot, desc: OpDesc) -> Any:
        kind = "input" if slot.plain_type is None else "attribute"
        where, given = f"{step.label}: {kind} {slot.name!r}", desc.attrs.get(slot.name)
        if given is None or slot.plain_type is None:
            self.faults += [f"{where} is required"] * slot.required
            return slot.default
        if isinstance(given, BlockRef) and slot.plain_type is Body:
            return None  # each run supplies it
        if isinstance(given, TensorAttr) and self.tensor(given, where) is None:
            return None
        try:
            return slot.canonical(given)
        except msgspec.ValidationError as error:
            self.faults.append(f"{where}: {error}, in {given!r:.100}")
            return None
