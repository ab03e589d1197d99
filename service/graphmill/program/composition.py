"""Puts the models that a program calls into it, so that it runs, traces and batches as one.

A model becomes a named block. Each call of it gets a small block of its own, which checks the inputs first.
"""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from graphmill.program.descs import Block, BlockRef, OpDesc, Program, VarDesc
from graphmill.program.errors import InvalidModel, TooLarge, closest
from graphmill.program.faults import Fault, Place
from graphmill.program.parts import type_check, with_stored_parts
from graphmill.program.references import Reference, calls_in

# Each level of calls could double a program.
MOST_OPS = 2_000_000


class Composition:
    """`callees` has each model's program, or why there is none. One that it lacks is left for binding to refuse."""

    def __init__(self, caller: Program, callees: Mapping[Reference, Program | str]) -> None:
        self.program, self._faults = caller, list[Fault]()
        self._callers: dict[int, Place] = {}  # the op that each added block is there for
        self._places: dict[tuple[int | None, int | None], Place] = {}  # of the `model` ops
        if not callees:
            return
        programs = [each for each in callees.values() if isinstance(each, Program)]
        if sum(len(block.ops) for program in programs for block in program.blocks) > MOST_OPS:
            raise TooLarge(f"the models that the program calls have more than {MOST_OPS} ops in all")
        their_types = {op.type for program in programs for block in program.blocks for op in block.ops}
        self._taken = Counter(
            their_types.union(*({each.name, *(op.type for op in each.ops)} for each in caller.blocks))
        )
        # A block of the caller's must not take the place of an op in a model.
        renamed = {
            each.name: self._fresh(each.name) for each in caller.blocks if each.name and each.name in their_types
        }
        self._blocks = [_moved(block, 0, renamed) for block in caller.blocks]
        self._state: list[VarDesc] = []
        self._added: dict[Reference, _Callee] = {}
        ops = [list(block.ops) for block in self._blocks]
        for index, position, reference in calls_in(caller):
            op = ops[index][position]
            place = self._places[index, position] = Place(index, position, op.type, op.name)
            if isinstance(callee := callees[reference], str):
                self._faults.append(place.fault(callee))
            else:
                ops[index][position] = self._call(op, place, reference, callee)
        self._blocks[: len(ops)] = [
            replace(block, ops=tuple(own)) for block, own in zip(self._blocks, ops, strict=False)
        ]
        self._blocks[0] = replace(self._blocks[0], vars=(*self._blocks[0].vars, *self._state))
        self.program = replace(caller, blocks=tuple(self._blocks))

    @contextlib.contextmanager
    def checking(self) -> Iterator[None]:
        """Around the check of `program`. It adds the faults of the calls, and words all as the caller wrote it."""
        try:
            yield
        except InvalidModel as error:
            if not self._places or not error.faults:
                raise
            refused = {(fault.block, fault.op) for fault in self._faults}
            others = [self._for_caller(fault) for fault in error.faults if (fault.block, fault.op) not in refused]
            raise InvalidModel.listing([*self._faults, *others]) from None

    def _for_caller(self, fault: Fault) -> Fault:
        if (place := self._callers.get(fault.block or 0) or self._places.get((fault.block, fault.op))) is None:
            return fault
        message = f"{place}: {fault.message.removeprefix(f'block {fault.block}: ')}"
        return replace(fault, message=message, block=place.block, op=place.op, type=place.type, name=place.name)

    def _call(self, op: OpDesc, place: Place, reference: Reference, program: Program) -> OpDesc:
        callee = self._added[reference] = self._added.get(reference) or self._add(reference, program, place)
        faults = len(self._faults)
        given = op.inputs.items() if isinstance(op.inputs, dict) else op.inputs
        inputs = self._matched("input", list(given), program.inputs, place)
        taken = list(zip(op.output_slots, op.outputs, strict=True) if op.output_slots else op.outputs)
        outputs = self._matched("output", taken, program.outputs, place)
        if len(self._faults) == faults and (missing := [name for name in program.inputs if not inputs[name]]):
            self._faults.append(place.fault(f"input {missing[0]!r} is missing: expected {list(program.inputs)}"))
        if callee.state and place.block:
            text = (
                f"model {reference.model!r} has the state {callee.state[0].name!r}, so only the first block may call it"
            )
            self._faults.append(place.fault(text))
        if len(self._faults) > faults:
            return op
        name = self._fresh(f"model {reference}")
        state = [replace(var, name=f"{name}/{var.name}", next=f"next {name}/{var.name}") for var in callee.state]
        self._state += state
        self._callers[len(self._blocks)] = place
        self._blocks.append(callee.entrance(name))
        inputs_and_state = (*inputs.values(), *(var.name for var in state))
        outputs_and_state = (*outputs.values(), *(var.next for var in state))
        return replace(op, type=name, inputs=inputs_and_state, outputs=outputs_and_state, attrs={}, output_slots=())

    def _matched(self, kind: str, given: Sequence[Any], names: Sequence[str], place: Place) -> dict[str, str]:
        """The caller's variable for each of `names`. `given` has variables, or pairs of name and variable."""
        matched = dict.fromkeys(names, "")
        if all(isinstance(each, str) for each in given):
            if len(given) > len(names):
                self._faults.append(place.fault(f"expected at most the {kind}s {list(names)}, got {len(given)}"))
            return matched | dict(zip(names, given, strict=False))
        for name, variable in given:
            if name not in matched:
                text = f"unknown {kind} {name!r}"
                self._faults.append(place.fault(text, "", f"one of {list(names)}", repr(name), closest(name, names)))
            elif matched[name] or not isinstance(variable, str):
                self._faults.append(place.fault(f"{kind} {name!r}: expected one variable, got several"))
            else:
                matched[name] = variable
        return matched

    def _add(self, reference: Reference, program: Program, place: Place) -> "_Callee":
        callee, start = _Callee(self._fresh(str(reference)), with_stored_parts(program)), len(self._blocks)
        renamed = {each.name: self._fresh(f"{callee.name}/{each.name}") for each in program.blocks if each.name}
        self._blocks += [_moved(block, start, renamed) for block in callee.blocks()]
        self._callers |= dict.fromkeys(range(start, len(self._blocks)), place)
        return callee

    def _fresh(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._taken[wanted] += 1
            name = f"{wanted} #{self._taken[wanted]}"
        self._taken[name] = 1
        return name


class _Callee:
    """A model as blocks, which take its state after its inputs and give the next after its outputs."""

    def __init__(self, name: str, program: Program) -> None:
        self.name, self._program = name, program
        self._declared = {var.name: var for var in program.blocks[0].vars}
        self.state = [var for var in self._declared.values() if var.role == "state"]
        self._inputs = (*program.inputs, *(var.name for var in self.state))
        self._outputs = (*program.outputs, *(var.next for var in self.state))

    def blocks(self) -> list[Block]:
        program, (main, *others) = self._program, self._program.blocks
        is_open = any(var.open_dtype for var in main.vars)
        # An output's dtype helps where inference loses track. Its shape is only what its file claims.
        variables = [
            var if var.role == "parameter" else replace(var, shape=None)
            for var in main.vars
            if var.role == "parameter" or (var.role == "temporary" and var.name in program.outputs and not is_open)
        ]
        first = Block(tuple(variables), main.ops, self._inputs, self._outputs, self.name, main.opsets)
        return [
            replace(block, opsets=program.opsets) if block.name and block.opsets is None else block
            for block in (first, *others)
        ]

    def entrance(self, name: str) -> Block:
        checks = [type_check(self._declared[each], f"input {each}") for each in self._program.inputs]
        outputs = tuple(f"{name}: output {position}" for position in range(len(self._outputs)))
        return Block((), (*checks, OpDesc(self.name, self._inputs, outputs)), self._inputs, outputs, name)


def _moved(block: Block, offset: int, renamed: dict[str, str]) -> Block:
    """For a program whose blocks now start at `offset`, and whose named blocks have new names."""

    def moved(op: OpDesc) -> OpDesc:
        blocks = {key: BlockRef(each.block + offset) for key, each in op.attrs.items() if isinstance(each, BlockRef)}
        kind = op.type if op.rebinds else renamed.get(op.type, op.type)
        return replace(op, type=kind, attrs=op.attrs | blocks) if blocks or kind != op.type else op

    return replace(block, ops=tuple(map(moved, block.ops)), name=renamed.get(block.name, block.name))
