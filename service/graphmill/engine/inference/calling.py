"""Calls one op on stand-ins, as the interpreter would on values."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import msgspec
import torch
from torch import Tensor

from graphmill.engine.bound import BoundBlock, Step
from graphmill.engine.inference.paths import Impossible, Interruption, TooLong
from graphmill.engine.inference.standins import StandIns, Unseen
from graphmill.engine.inference.vartypes import MOST_ENTRIES, VarType, join
from graphmill.engine.interpreter import HOST, Run
from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.schema import Body, Device, Slot, Tensors
from graphmill.ops.values import Ragged, Value
from graphmill.program.faults import Fault

MOST_FED_ELEMENTS = 4096
MOST_INPUTS_TOLD_APART = 256  # among more, those of one type share a stand-in
LONGEST_LOOP, MOST_BLOCK_CALLS = 8, 32
_SYMBOL = re.compile(r"\b(?:u|zuf)\d+\b")


class Failure(NamedTuple):
    """Why an op refuses its inputs."""

    reason: str
    blamed: int | None = None  # the position of one among the step's feeds


class Outcome(NamedTuple):
    """Of an op or a block."""

    outputs: Sequence[VarType] = ()
    failure: Failure | None = None
    faults: Sequence[Fault] = ()  # inside blocks


class BlockUse(NamedTuple):
    name: str  # of the attribute
    inputs: tuple[VarType, ...]
    is_rehearsal: bool = False


type Known = dict[BlockUse, Outcome]


@dataclass
class NeedsBlock(Interruption):
    """It is inferred outside the op's fake mode and transforms, and then the path is taken again."""

    use: BlockUse


class Call(Run):
    """`types` are those of the step's feeds. A register here is a position among them, or after them an output's."""

    def __init__(self, step: Step, types: Sequence[VarType], values: StandIns, known: Known) -> None:
        super().__init__(cast(Any, None), [], HOST, math.inf)
        self.types, self.values, self.known = types, values, known
        feeds = [replace(feed, register=at) for at, feed in enumerate(step.feeds)]
        outputs = [None if each is None else len(feeds) + at for at, each in enumerate(step.outputs)]
        self.own = replace(step, feeds=feeds, outputs=outputs, frees=[])
        self.is_sealed = False
        self.is_unsettled = False  # a loop's state was still changing after many steps
        self.block_faults: dict[tuple[str, int], Sequence[Fault]] = {}  # by block, and which of its calls

    def feed(self, *, sealed: bool = False) -> None:
        """With `sealed`, inputs that may be any value cost no fake tensors."""
        step, values, self.is_sealed = self.own, self.values, sealed
        shared: dict[VarType, Value] = {}
        for feed, given in zip(step.feeds, self.types, strict=True):
            if not feed.slot.value_types:
                self.registers.append(cast(Value, given))
            elif sealed:
                self.registers.append(values.sealed(given))
            else:
                codes = bool(step.bodies) or step.op.gives_sizes or feed.slot.name in step.op.moves
                if given not in shared or len(self.types) <= MOST_INPUTS_TOLD_APART or not given.is_exact:
                    shared[given] = values.value(given, codes=codes)
                self.registers.append(shared[given])
        self.registers += [None] * len(step.outputs)

    def results(self) -> list[VarType]:
        self.step(self.own)
        return list(map(self.values.type_of, self.registers[len(self.types) :]))

    def results_at_any_floats(self) -> list[VarType]:
        """With a symbol in place of each attribute that is a float."""

        def opened(value: Any) -> Any:
            return self.values.path.real_number() if type(value) is float else value

        self.own.arguments = list(map(opened, self.own.arguments))
        self.own.keywords = {name: opened(value) for name, value in self.own.keywords.items()}
        return self.results()

    def call(self, step: Step, arguments: list[Any], device: torch.device) -> Any:
        keywords = step.keywords | {name: _Block(self, name, body) for name, body in step.bodies.items()}
        if Device in step.op.supplied:
            keywords[step.op.supplied[Device]] = device
        return step.op.function(*arguments, **keywords)

    def plain(self, value: Any, slot: Slot) -> Any:
        given, elements = cast(VarType, value), list[Any]()
        parts = given.items if given.kind == "array" and slot.is_list else [given]
        for part in parts:
            if part.kind in ("array", "absent"):
                raise Mismatch(f"a tensor for {slot.name!r}", part, value)
            if part.dtype is None or (given.kind == "array" and given.counts[0] < 0):
                raise Unseen
            count = math.prod(part.shape) if part.shape is not None and min(part.shape, default=0) >= 0 else None
            if count is None:
                count = self.values.path.sample((1, 0, 2, 3, 6)) if slot.is_list else 1
            expect(slot.is_list or count == 1, f"one value for {slot.name!r}", count, value)
            if count > MOST_FED_ELEMENTS:
                raise Unseen
            dtype = "bool" if slot.plain_type is bool else "float32" if slot.plain_type is float else part.dtype
            elements += [self.values.element(each, dtype) for each in part.entries or [None] * count]
        plain = elements if slot.is_list else elements[0]
        if any(isinstance(each, torch.SymInt) for each in elements):
            return plain
        try:
            return slot.canonical(plain)
        except msgspec.ValidationError as error:
            raise Mismatch(f"a valid {slot.name!r} ({error})", plain, value) from error

    def from_sizes(self, sizes: int | list[int], dtype: torch.dtype) -> Tensor:
        listed = [sizes] if isinstance(sizes, int | torch.SymInt) else list(sizes)
        shape = () if isinstance(sizes, int | torch.SymInt) else (len(listed),)
        entries = tuple(map(self.values.entry_of, listed)) if len(listed) <= MOST_ENTRIES else None
        return cast(Tensor, self.values.stand_for(VarType("tensor", str(dtype).removeprefix("torch."), shape, entries)))

    def failure(self, error: Exception) -> Failure:
        reason = _SYMBOL.sub("-1", str(error).partition("\n")[0][:500]) or type(error).__name__
        reason = re.sub(r"torch\.Size\((\[.*?\])\)", r"\1", reason).replace("torch.", "").replace("complex32", "string")
        if (blamed := error.value if isinstance(error, Mismatch) else None) is not None:
            for at, value in enumerate(self.registers[: len(self.types)]):
                if value is blamed or (isinstance(value, Ragged) and value.values is blamed):
                    return Failure(reason, at)
        return Failure(reason)


class _Block(Body):
    """Gives stand-ins for the outputs that the block is known to have.

    Each call's inputs are joined with those of the calls before, so a loop's state soon stops changing.
    """

    def __init__(self, call: Call, name: str, block: BoundBlock) -> None:
        rehearse = functools.partial(self._outputs, is_rehearsal=True)
        super().__init__(self._outputs, cast(Callable[..., Any], None), len(block.inputs), len(block.outputs), rehearse)
        self._call, self._name = call, name
        self._inputs: tuple[VarType, ...] | None = None
        self._calls = self._repeats = self._choices = 0

    def adapted(self, run: Callable[[Sequence[Value]], list[Value]], inputs: int) -> Body:
        body = super().adapted(run, inputs)
        body.truth = self.truth  # type: ignore[method-assign]
        return body

    def truth(self, condition: Value) -> bool:
        values = self._call.values
        given = values.type_of(condition)
        has_one = given.kind not in ("array", "absent") and all(size < 0 or size == 1 for size in given.shape or ())
        if not has_one:
            values.is_guess = False
            raise Mismatch("a condition with one value", given, condition)
        if given.entries and given.is_constant and self._calls <= LONGEST_LOOP:
            return bool(given.entries[0])
        return not values.path.choose(2)

    def _outputs(self, inputs: Sequence[Value], *, is_rehearsal: bool = False) -> list[Value]:
        call, values, path = self._call, self._call.values, self._call.values.path
        if self._calls > MOST_BLOCK_CALLS:
            raise TooLong
        expect(len(inputs) == self.input_count, f"a block with {len(inputs)} inputs", self.input_count)
        types = tuple(map(values.type_of, inputs))
        types = types if self._inputs is None else tuple(map(join, self._inputs, types))
        call.is_unsettled |= self._calls >= LONGEST_LOOP - 1 and types != self._inputs
        # A loop that goes on by choice, with nothing new, gives what its shorter runs gave.
        goes_by_choice = len(path.choices) > self._choices
        self._repeats = self._repeats + goes_by_choice if types == self._inputs else 0
        if self._repeats > 1:
            raise Impossible
        self._inputs, self._choices, self._calls = types, len(path.choices), self._calls + 1
        if (outcome := call.known.get(use := BlockUse(self._name, types, is_rehearsal))) is None:
            raise NeedsBlock(use)
        call.block_faults[self._name, self._calls] = outcome.faults
        if call.is_sealed:
            return list(map(values.sealed, outcome.outputs))
        return [values.value(each, codes=True) for each in outcome.outputs]


def refusal(step: Step, types: Sequence[VarType]) -> Failure | None:
    """For an input whose kind its slot never takes."""
    for at, (feed, given) in enumerate(zip(step.feeds, types, strict=True)):
        slot = feed.slot
        takes_arrays = {Value, Tensors, list[Tensor], list[Value]}.intersection(slot.value_types)
        if slot.value_types and given.kind == "array" and not takes_arrays:
            return Failure(f"expected a tensor for {slot.name!r}, got {given}", at)
        takes_whole = given.kind == "ragged" and Ragged in slot.value_types
        takes_strings = takes_whole or slot.takes_strings or slot.name in step.op.moves
        if slot.value_types and given.dtype == "string" and not takes_strings:
            return Failure("expected numbers, got strings", at)
    return None
