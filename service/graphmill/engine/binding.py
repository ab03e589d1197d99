"""Checks a program once and binds it for running.

Scopes are resolved here: each variable gets one register, and a sub-block reads the registers of the blocks around
it. A run is then a list of values, and a bound program holds no state of its own.
"""

import itertools
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any, cast

from graphmill.engine.bound import BoundBlock, BoundProgram, Feed, Step
from graphmill.engine.faults import Faults
from graphmill.engine.ordering import run_order
from graphmill.engine.slots import Node, literal_value
from graphmill.ops.checks import Mismatch
from graphmill.ops.registry import Op, find_op
from graphmill.ops.schema import OutputCount
from graphmill.ops.values import Value, dtype_name
from graphmill.program.declarations import plain_literal
from graphmill.program.descs import UNKNOWN_SIZE, BlockRef, OpDesc, Program, TensorAttr, VarDesc
from graphmill.program.errors import InvalidModel
from graphmill.program.faults import Place
from graphmill.program.parts import with_stored_parts

MAX_BLOCK_DEPTH = 64


def bind(program: Program, weights: dict[str, Any]) -> BoundProgram:
    """Raises `InvalidModel` with every fault that it finds."""
    bound = bind_noting(program, weights, faults := Faults())
    faults.raise_any()
    return bound


def bind_noting(program: Program, weights: dict[str, Any], faults: Faults, *, may_lack: bool = False) -> BoundProgram:
    """As much as can be bound. With `may_lack`, a parameter needs no value."""
    if not program.blocks or not program.outputs:
        raise InvalidModel("a program needs at least one block and one output")
    binder = _Binder(program := with_stored_parts(program), weights, faults, may_lack)
    main = binder.block(0, _Frame(ChainMap(), program.opsets, 0))
    # One that nothing uses has its faults too.
    named = tuple(filter(None, (binder.named_block(index, 0, Place(index)) for index in binder.named.values())))
    return BoundProgram(program, main, binder.names, binder.parameters, binder.scope, binder.declared, named)


@dataclass
class _Frame:
    """A block while it is bound."""

    scope: ChainMap[str, int]
    opsets: dict[str, int]
    depth: int
    steps: list[Step] = field(default_factory=list)
    owned: set[int] = field(default_factory=set)


class _Binder:
    def __init__(self, program: Program, weights: dict[str, Any], faults: Faults, may_lack: bool) -> None:
        self.program, self.weights, self.faults, self.may_lack = program, weights, faults, may_lack
        self.names: list[str] = []
        self.parameters: dict[int, Value] = {}
        self.scope: dict[str, int] = {}
        self.declared: dict[int, tuple[int, VarDesc]] = {}
        self.missed: set[str] = set()  # a name that is not defined is one fault, however often it is used
        self.named = {block.name: index for index, block in enumerate(program.blocks) if block.name}
        self.bound: dict[int, BoundBlock | None] = {}  # None while it is under way

    def block(self, index: int, outer: _Frame) -> BoundBlock:
        self.bound[index] = None
        desc, where = self.program.blocks[index], Place(index)
        ends = desc if index else self.program
        frame = _Frame(outer.scope.new_child(), outer.opsets if desc.opsets is None else desc.opsets, outer.depth + 1)
        inputs = [self.define(name, frame, where) for name in ends.inputs]
        for var in desc.vars:
            if var.role in ("parameter", "state"):
                self.parameters[self.define(var.name, frame, where)] = self.parameter(var, where)
        stored = {var.name: frame.scope[var.name] for var in desc.vars if var.name in frame.scope.maps[0]}
        # The ops that join parts come first, and are none of those that the user counts.
        wholes = {name.removesuffix(".values") for name in stored}
        joining = sum(1 for _ in itertools.takewhile(lambda op: op.rebinds and op.name in wholes, desc.ops))
        for position in run_order(self.program, index, self.faults):
            op = desc.ops[position]
            self.step(op, Place(index, position - joining if position >= joining else None, op.type, op.name), frame)
        outputs = [self.look_up(name, frame, where, "output") for name in ends.outputs]
        own = frame.scope.maps[0]
        self.declared |= {stored.get(var.name, own[var.name]): (index, var) for var in desc.vars if var.name in own}
        self.scope = self.scope if index else dict(own)

        live = {*outputs, *(own[var.next] for var in desc.vars if var.next in own)}
        for step in reversed(frame.steps):
            touched = step.reads | {register for register in step.outputs if register is not None}
            step.frees = [each for each in touched - live if each in frame.owned and each not in self.parameters]
            live |= touched
        bound = self.bound[index] = BoundBlock(
            inputs, frame.steps, outputs, live - frame.owned, desc.opsets is not None
        )
        return bound

    def allot(self, name: str, frame: _Frame) -> int:
        frame.owned.add(register := len(self.names))
        self.names.append(name)
        return register

    def define(self, name: str, frame: _Frame, where: Place, *, again: bool = False) -> int:
        if name in frame.scope.maps[0] and not again:
            self.faults.add(where, f"variable {name!r} is defined twice", name)
        frame.scope[name] = self.allot(name, frame)
        return frame.scope[name]

    def look_up(self, name: str, frame: _Frame, where: Place, use: str) -> int:
        for scope in frame.scope.maps:
            if name in scope:
                return scope[name]
        if name not in self.missed:
            self.missed.add(name)
            nearest = itertools.chain.from_iterable(reversed(cast(dict[str, int], each)) for each in frame.scope.maps)
            text = f"{use}: variable {name!r} is not defined before its use"
            self.faults.unknown(where, text, name, nearest, variable=name, expected="a defined variable")
        return self.allot(name, frame)

    def parameter(self, var: VarDesc, place: Place) -> Value:
        where, value = f"parameter {var.name!r}", self.weights.get(var.weight or var.name)
        if var.data is not None:
            value = literal_value(var.literal, place, where, self.faults)
        if value is None:
            if var.data is None and not self.may_lack:
                self.faults.add(place, f"{where} has no data, and is not among the weights", var.name)
        elif var.dtype not in (None, dtype_name(value)):
            self.faults.add(place, f"{where}: expected dtype {var.dtype}, got {dtype_name(value)}", var.name)
        elif var.shape is not None and not (
            len(var.shape) == value.ndim
            and all(wanted in (size, UNKNOWN_SIZE) for wanted, size in zip(var.shape, value.shape, strict=True))
        ):
            self.faults.add(place, f"{where}: expected shape {list(var.shape)}, got {list(value.shape)}", var.name)
        return cast(Value, value)

    def step(self, desc: OpDesc, place: Place, frame: _Frame) -> None:
        # A program's own block comes first, so that a new op never changes what the program means.
        faults_before = len(self.faults)
        if desc.type in self.named and not desc.rebinds:
            desc, opsets = self.as_call(desc, place, frame), {}
        else:
            opsets = frame.opsets
        is_faulty = len(self.faults) > faults_before
        # Even the blocks of an unknown op are bound, so that the ops missing in them are named too.
        bodies = {
            name: body
            for name, attribute in desc.attrs.items()
            if isinstance(attribute, BlockRef) and (body := self.body(attribute.block, frame, place, name))
        }
        step, outputs = None, list(desc.outputs)
        if op := find_op(desc.type, opsets):
            step, faults_before = Step(op, str(place), [], [], {}, bodies, [], [], place, desc), len(self.faults)
            self.fill(step, node := Node(op, desc, place, self.faults), frame)
            outputs = node.outputs()
            if name := op.supplied.get(OutputCount, ""):
                step.keywords[name] = len(outputs)
            if any(step.keywords[name] != value for name, value in op.moves_if.items()):
                step.op = replace(op, moves=())
            if isinstance(op.function, type) and len(self.faults) == faults_before:
                self.prepare(step)
            has_bodies = len(bodies) == sum(isinstance(each, BlockRef) for each in desc.attrs.values())
            step.is_faulty = is_faulty or len(self.faults) > faults_before or not has_bodies
        else:
            self.faults.unknown_op(place, self.named)
        registers = [self.define(name, frame, place, again=desc.rebinds) if name else None for name in outputs]
        if step:
            step.outputs = registers
            frame.steps.append(step)

    def as_call(self, desc: OpDesc, place: Place, frame: _Frame) -> OpDesc:
        """A use of a named block, whose inputs are its slots. An attribute gives one of them a constant."""
        block = self.program.blocks[index := self.named[desc.type]]
        given = (
            dict(desc.inputs) if isinstance(desc.inputs, dict) else dict(zip(block.inputs, desc.inputs, strict=False))
        )
        if len(desc.inputs) > len(block.inputs):
            self.faults.add(place, f"expected at most {len(block.inputs)} inputs, got {len(desc.inputs)}")
        for name, value in desc.attrs.items():
            if given.get(name):
                self.faults.add(place, f"{name!r} is given both as an input and as an attribute")
            given[name] = self.constant(value, place, f"attribute {name!r}", frame)
        unknown = [name for name in given if name not in block.inputs]
        meant = {self.faults.unknown(place, f"unknown input {name!r}", name, block.inputs) for name in unknown}
        inputs = [each if isinstance(each := given.get(name, ""), str) else "" for name in block.inputs]
        for name, each in zip(block.inputs, inputs, strict=True):
            if not each and name not in meant:
                self.faults.add(place, f"input {name!r} needs one variable")
        if len(desc.outputs) > len(block.outputs) or desc.output_slots:
            self.faults.add(place, f"expected at most {len(block.outputs)} outputs, by position")
        return OpDesc("call", tuple(inputs), desc.outputs, {"body": BlockRef(index)})

    def constant(self, value: Any, place: Place, where: str, frame: _Frame) -> str:
        """The name of a new parameter that holds an attribute."""
        if isinstance(value, BlockRef):
            self.faults.add(place, f"{where}: expected a number, a string, a list or a tensor, got a block")
            return ""
        literal = value if isinstance(value, TensorAttr) else plain_literal(value, f"{place}: {where}")
        register = self.define(name := f"{place}: {where}", frame, place, again=True)
        self.parameters[register] = literal_value(literal, place, where, self.faults)
        return name

    def prepare(self, step: Step) -> None:
        """For an op that is a class: the step calls an instance, made here from its attributes."""
        attributes = {name: step.keywords.pop(name) for name, slot in step.op.slots.items() if not slot.feedable}
        try:
            step.op = replace(step.op, function=step.op.function(**attributes))
        except Mismatch as error:
            self.faults.add(step.place, str(error))

    def body(self, index: int, frame: _Frame, where: Place, slot: str) -> BoundBlock | None:
        exists = 0 <= index < len(self.program.blocks)
        if exists and self.program.blocks[index].name:
            return self.named_block(index, frame.depth, where)
        if not exists or index in self.bound:
            self.faults.add(where, f"{slot!r}: expected a block that no other op owns, got block {index}")
        elif self.has_room(frame.depth + 1, where):
            return self.block(index, frame)
        return None

    def named_block(self, index: int, depth: int, where: Place) -> BoundBlock | None:
        """It is bound once. No block can be running twice at a time, so all its uses share its registers."""
        if index not in self.bound:
            if not self.has_room(depth + 1, where):
                return None
            return self.block(index, _Frame(ChainMap(), self.program.opsets, depth))
        if (bound := self.bound[index]) is None:
            self.faults.add(where, f"the block {self.program.blocks[index].name!r} uses itself")
        return bound if bound and self.has_room(depth + bound.depth, where) else None

    def has_room(self, depth: int, where: Place) -> bool:
        if depth > MAX_BLOCK_DEPTH + 1:
            self.faults.add(where, f"blocks nest more than {MAX_BLOCK_DEPTH} deep")
        return depth <= MAX_BLOCK_DEPTH + 1

    def fill(self, step: Step, node: Node, frame: _Frame) -> None:
        fed = node.inputs()
        for name, slot in step.op.slots.items():
            if variables := fed.get(name):
                use = f"input {name!r}"
                registers = [self.look_up(each, frame, step.place, use) if each else None for each in variables]
                if len(registers) > 1 and slot.takes_several:
                    registers = [self.gathered(registers, ", ".join(variables), step.place, frame)]
                for register in registers:
                    step.feeds += [Feed(len(step.arguments), register, slot)] if register is not None else []
                    step.arguments.append(None)
            elif slot.feedable and not slot.variadic:
                step.arguments.append(node.constant(slot))
            elif not slot.feedable:
                step.keywords[name] = node.constant(slot)

    def gathered(self, registers: list[int | None], name: str, place: Place, frame: _Frame) -> int:
        """The register of an array of the variables that one slot was given."""
        op, present = cast(Op, find_op("array", {})), [each for each in registers if each is not None]
        feeds = [Feed(position, register, op.slots["values"]) for position, register in enumerate(present)]
        array = self.allot(name, frame)
        frame.steps.append(Step(op, str(place), [None] * len(feeds), feeds, {}, {}, [array], [], place))
        return array
