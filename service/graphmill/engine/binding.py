"""Checks a program once and binds it for running.

Scopes are resolved here: each variable gets one register, and a sub-block reads the registers of the blocks around
it. A run is then a list of values, and a bound program holds no state of its own.
"""

from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any, cast

from graphmill.engine.bound import BoundBlock, BoundProgram, Feed, Step
from graphmill.engine.ordering import run_order
from graphmill.engine.slots import Node, literal_value
from graphmill.ops.checks import Mismatch
from graphmill.ops.registry import Op, advice_on, find_op, registry
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Value, dtype_name
from graphmill.program.declarations import plain_literal
from graphmill.program.descs import UNKNOWN_SIZE, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel, did_you_mean
from graphmill.program.parts import with_stored_parts

MAX_BLOCK_DEPTH = 64


def bind(program: Program, weights: dict[str, Any]) -> BoundProgram:
    """Raises `InvalidModel` with every fault that it finds."""
    if not program.blocks or not program.outputs:
        raise InvalidModel("a program needs at least one block and one output")
    binder = _Binder(program := with_stored_parts(program), weights)
    main = binder.block(0, _Frame(ChainMap(), program.opsets, 0))
    for index in binder.named.values():  # one that nothing uses has its faults too
        binder.named_block(index, 0, f"block {index}")
    if binder.unknown_ops:
        names = ", ".join(sorted(map(binder.name_unknown, binder.unknown_ops)))
        advice = "".join(f" ({each})" for each in sorted(set(map(advice_on, binder.unknown_ops))) if each)
        binder.faults.insert(0, f"unsupported ops: {names}{advice}")
    if binder.faults:
        raise InvalidModel.listing(binder.faults)
    return BoundProgram(program, main, binder.names, binder.parameters)


@dataclass
class _Frame:
    """A block while it is bound."""

    scope: ChainMap[str, int]
    opsets: dict[str, int]
    depth: int
    steps: list[Step] = field(default_factory=list)
    owned: set[int] = field(default_factory=set)


class _Binder:
    def __init__(self, program: Program, weights: dict[str, Any]) -> None:
        self.program, self.weights = program, weights
        self.names: list[str] = []
        self.parameters: dict[int, Value] = {}
        self.faults: list[str] = []
        self.unknown_ops: set[str] = set()
        self.named = {block.name: index for index, block in enumerate(program.blocks) if block.name}
        self.bound: dict[int, BoundBlock | None] = {}  # None while it is under way

    def name_unknown(self, op_type: str) -> str:
        if op_type in registry():
            return f"{op_type} before version {min(registry()[op_type])}"
        # A foreign file was written by a tool, so its names are not slips of the hand.
        return op_type if "." in op_type else op_type + did_you_mean(op_type, [*self.named, *registry()])

    def block(self, index: int, outer: _Frame) -> BoundBlock:
        self.bound[index] = None
        desc, where = self.program.blocks[index], f"block {index}"
        ends = desc if index else self.program
        frame = _Frame(outer.scope.new_child(), outer.opsets if desc.opsets is None else desc.opsets, outer.depth + 1)
        inputs = [self.define(name, frame, where) for name in ends.inputs]
        for var in desc.vars:
            if var.role in ("parameter", "state"):
                self.parameters[self.define(var.name, frame, where)] = self.parameter(var)
        for position in run_order(self.program, index, self.faults):
            op = desc.ops[position]
            self.step(op, f"{op.type} ({f'node {op.name!r}' if op.name else f'op {position} of {where}'})", frame)
        outputs = [self.look_up(name, frame, f"{where}: output") for name in ends.outputs]

        live = set(outputs)
        for step in reversed(frame.steps):
            touched = step.reads | {register for register in step.outputs if register is not None}
            step.frees = [each for each in touched - live if each in frame.owned and each not in self.parameters]
            live |= touched
        bound = self.bound[index] = BoundBlock(inputs, frame.steps, outputs, live - frame.owned)
        return bound

    def allot(self, name: str, frame: _Frame) -> int:
        frame.owned.add(register := len(self.names))
        self.names.append(name)
        return register

    def define(self, name: str, frame: _Frame, where: str, *, again: bool = False) -> int:
        if name in frame.scope.maps[0] and not again:
            self.faults.append(f"{where}: variable {name!r} is defined twice")
        frame.scope[name] = self.allot(name, frame)
        return frame.scope[name]

    def look_up(self, name: str, frame: _Frame, where: str) -> int:
        if name not in frame.scope:
            self.faults.append(f"{where}: variable {name!r} is not defined before its use")
        return frame.scope.get(name, -1)

    def parameter(self, var: VarDesc) -> Value:
        where = f"parameter {var.name!r}"
        value = self.weights.get(var.name) if var.data is None else literal_value(var.literal, where, self.faults)
        if value is None:
            self.faults += [f"{where} has no data, and is not among the weights"] * (var.data is None)
        elif var.dtype not in (None, dtype_name(value)):
            self.faults.append(f"{where}: expected dtype {var.dtype}, got {dtype_name(value)}")
        elif var.shape is not None and not (
            len(var.shape) == value.ndim
            and all(wanted in (size, UNKNOWN_SIZE) for wanted, size in zip(var.shape, value.shape, strict=True))
        ):
            self.faults.append(f"{where}: expected shape {list(var.shape)}, got {list(value.shape)}")
        return cast(Value, value)

    def step(self, desc: OpDesc, label: str, frame: _Frame) -> None:
        # A program's own block comes first, so that a new op never changes what the program means.
        if desc.type in self.named and not desc.rebinds:
            desc, opsets = self.as_call(desc, label, frame), {}
        else:
            opsets = frame.opsets
        # Even the blocks of an unknown op are bound, so that the ops missing in them are named too.
        bodies = {
            name: body
            for name, attribute in desc.attrs.items()
            if isinstance(attribute, BlockRef) and (body := self.body(attribute.block, frame, f"{label}: {name!r}"))
        }
        step, outputs = None, list(desc.outputs)
        if op := find_op(desc.type, opsets):
            step, faults_before = Step(op, label, [], [], {}, bodies, []), len(self.faults)
            self.fill(step, node := Node(op, desc, label, self.faults), frame)
            outputs = node.outputs()
            if name := op.supplied.get(OutputCount, ""):
                step.keywords[name] = len(outputs)
            if any(step.keywords[name] != value for name, value in op.moves_if.items()):
                step.op = replace(op, moves=())
            if isinstance(op.function, type) and len(self.faults) == faults_before:
                self.prepare(step)
        else:
            self.unknown_ops.add(desc.type)
        registers = [self.define(name, frame, label, again=desc.rebinds) if name else None for name in outputs]
        if step:
            step.outputs = registers
            frame.steps.append(step)

    def as_call(self, desc: OpDesc, label: str, frame: _Frame) -> OpDesc:
        """A use of a named block, whose inputs are its slots. An attribute gives one of them a constant."""
        block = self.program.blocks[index := self.named[desc.type]]
        given = (
            dict(desc.inputs) if isinstance(desc.inputs, dict) else dict(zip(block.inputs, desc.inputs, strict=False))
        )
        if len(desc.inputs) > len(block.inputs):
            self.faults.append(f"{label}: expected at most {len(block.inputs)} inputs, got {len(desc.inputs)}")
        for name, value in desc.attrs.items():
            if given.get(name):
                self.faults.append(f"{label}: {name!r} is given both as an input and as an attribute")
            given[name] = self.constant(value, f"{label}: attribute {name!r}", frame)
        self.faults += [
            f"{label}: unknown input {name!r}{did_you_mean(name, block.inputs)}"
            for name in given
            if name not in block.inputs
        ]
        inputs = [each if isinstance(each := given.get(name, ""), str) else "" for name in block.inputs]
        self.faults += [
            f"{label}: input {name!r} needs one variable"
            for name, each in zip(block.inputs, inputs, strict=True)
            if not each
        ]
        if len(desc.outputs) > len(block.outputs) or desc.output_slots:
            self.faults.append(f"{label}: expected at most {len(block.outputs)} outputs, by position")
        return OpDesc("call", tuple(inputs), desc.outputs, {"body": BlockRef(index)})

    def constant(self, value: Any, where: str, frame: _Frame) -> str:
        """The name of a new parameter that holds an attribute."""
        if isinstance(value, BlockRef):
            self.faults.append(f"{where}: expected a number, a string, a list or a tensor, got a block")
            return ""
        literal = value if isinstance(value, TensorAttr) else plain_literal(value, where)
        self.parameters[self.define(where, frame, where, again=True)] = literal_value(literal, where, self.faults)
        return where

    def prepare(self, step: Step) -> None:
        """For an op that is a class: the step calls an instance, made here from its attributes."""
        attributes = {name: step.keywords.pop(name) for name, slot in step.op.slots.items() if not slot.feedable}
        try:
            step.op = replace(step.op, function=step.op.function(**attributes))
        except Mismatch as error:
            self.faults.append(f"{step.label}: {error}")

    def body(self, index: int, frame: _Frame, where: str) -> BoundBlock | None:
        exists = 0 <= index < len(self.program.blocks)
        if exists and self.program.blocks[index].name:
            return self.named_block(index, frame.depth, where)
        if not exists or index in self.bound:
            self.faults.append(f"{where}: expected a block that no other op owns, got block {index}")
        elif self.has_room(frame.depth + 1, where):
            return self.block(index, frame)
        return None

    def named_block(self, index: int, depth: int, where: str) -> BoundBlock | None:
        """It is bound once. No block can be running twice at a time, so all its uses share its registers."""
        if index not in self.bound:
            if not self.has_room(depth + 1, where):
                return None
            return self.block(index, _Frame(ChainMap(), self.program.opsets, depth))
        if (bound := self.bound[index]) is None:
            self.faults.append(f"{where}: the block {self.program.blocks[index].name!r} uses itself")
        return bound if bound and self.has_room(depth + bound.depth, where) else None

    def has_room(self, depth: int, where: str) -> bool:
        self.faults += [f"{where}: blocks nest more than {MAX_BLOCK_DEPTH} deep"] * (depth > MAX_BLOCK_DEPTH + 1)
        return depth <= MAX_BLOCK_DEPTH + 1

    def fill(self, step: Step, node: Node, frame: _Frame) -> None:
        fed = node.inputs()
        for name, slot in step.op.slots.items():
            if variables := fed.get(name):
                where = f"{step.label}: input {name!r}"
                registers = [self.look_up(variable, frame, where) if variable else None for variable in variables]
                if len(registers) > 1 and slot.takes_several:
                    registers = [self.gathered(registers, ", ".join(variables), step.label, frame)]
                for register in registers:
                    step.feeds += [Feed(len(step.arguments), register, slot)] if register is not None else []
                    step.arguments.append(None)
            elif slot.feedable and not slot.variadic:
                step.arguments.append(node.constant(slot))
            elif not slot.feedable:
                step.keywords[name] = node.constant(slot)

    def gathered(self, registers: list[int | None], name: str, label: str, frame: _Frame) -> int:
        """The register of an array of the variables that one slot was given."""
        op, present = cast(Op, find_op("array", {})), [each for each in registers if each is not None]
        feeds = [Feed(position, register, op.slots["values"]) for position, register in enumerate(present)]
        frame.steps.append(Step(op, label, [None] * len(feeds), feeds, {}, {}, [array := self.allot(name, frame)]))
        return array
