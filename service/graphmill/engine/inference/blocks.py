"""Infers a block step by step. What is found for an op or a block serves each later use on the same types."""

import itertools
import sys
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import cast

import msgspec
from msgspec.structs import replace

from graphmill.engine.bound import BoundBlock, BoundProgram, Step
from graphmill.engine.inference.calling import BlockUse, Failure, Outcome
from graphmill.engine.inference.declarations import conflict, refined
from graphmill.engine.inference.entries import with_entries
from graphmill.engine.inference.exploring import Explorer
from graphmill.engine.inference.parameters import parameter_types
from graphmill.engine.inference.standins import type_of
from graphmill.engine.inference.vartypes import (
    UNKNOWN,
    Renaming,
    VarType,
    array_of,
    declared_type,
    not_empty,
    renamed,
    without_entries,
    without_sizes,
)
from graphmill.program.descs import UNKNOWN_SIZE, OpDesc
from graphmill.program.faults import Fault, Place

# A block that is called on ever new types learns less of them, so that nested calls cannot take exponential time.
MOST_USES_WITH_ENTRIES, MOST_USES_WITH_SIZES = 16, 256
MOST_SECONDS_PER_MODEL = 20
FRAMES_NEEDED = 2000  # by blocks that nest as deep as they may

_encode = msgspec.msgpack.encode

type _Key = tuple[Hashable, ...]  # a step's attributes, then all else that tells it from others


class Inference:
    """After `seconds` of this thread's time, only ops that were met before on the same types get theirs.

    A file from another framework may declare its temporaries loosely, so `is_written` says whether to heed them.
    """

    def __init__(self, bound: BoundProgram, seconds: float, *, is_written: bool = True) -> None:
        self.bound, self.deadline = bound, time.thread_time() + seconds
        self.types = [UNKNOWN] * len(bound.names)  # by register
        self.usual_dtype: str | None = None  # a guess, for variables whose dtype is not found
        self._names = itertools.count(-2, -1)
        self._known: dict[Hashable, Outcome] = {}
        self._uses = Counter[Hashable]()
        self._shapeless: set[int] = set()  # parameters that have no value yet
        self._heeded = dict(bound.declared) if is_written else {}
        for register, value in bound.parameters.items():
            var = bound.declared.get(register, (0, None))[1]
            found = declared_type(var) if var and value is None else UNKNOWN if value is None else type_of(value)
            if var and var.role == "state":
                found = replace(found, shape=found.shape if var.shape is None else var.shape, entries=None)
            self.types[register] = self._named(found)
            self._heeded.pop(register, None)
            if value is None:
                self._shapeless.add(register)

    def run(self, inputs: Sequence[VarType]) -> list[Fault]:
        """Infers the first block, and then the named blocks that it does not use."""
        sys.setrecursionlimit(max(sys.getrecursionlimit(), FRAMES_NEEDED))
        faults = list(self._steps(self.bound.main, inputs).faults)
        for block in self.bound.named:
            if not self._uses[id(block)]:
                faults += self._block(block, (UNKNOWN,) * len(block.inputs)).faults
        return list(dict.fromkeys(faults))

    def _remembered(self, key: Hashable, types: Sequence[VarType], find: Callable[[], Outcome]) -> Outcome:
        renaming = Renaming(types)
        if (outcome := self._known.get(key := (key, renaming.types))) is None:
            outcome = find()
            self._known[key] = outcome._replace(outputs=renaming.apply(outcome.outputs))
            outcome = self._known[key]
        return Outcome(renaming.undo(outcome.outputs), outcome.failure, outcome.faults)

    def _block(self, block: BoundBlock, inputs: Sequence[VarType]) -> Outcome:
        if (uses := self._uses[id(block)]) > MOST_USES_WITH_ENTRIES:
            inputs = list(map(without_entries if uses < MOST_USES_WITH_SIZES else without_sizes, inputs))

        def find() -> Outcome:
            self._uses[id(block)] += 1
            if block.is_stored:
                return self._stored(block, inputs)
            return Outcome([UNKNOWN] * len(block.outputs)) if self.is_late else self._steps(block, inputs)

        return self._remembered(id(block), [*inputs, *(self.types[each] for each in block.captures)], find)

    def _used(self, block: BoundBlock, use: BlockUse) -> Outcome:
        """A rehearsal that fails is tried again as the interpreter does, on values that are not empty."""
        outcome = self._block(block, use.inputs)
        if use.is_rehearsal and outcome.faults:
            captured = {register: self.types[register] for register in block.captures}
            for register, given in captured.items():
                self.types[register] = not_empty(given)
            again = self._block(block, list(map(not_empty, use.inputs)))
            for register, given in captured.items():
                self.types[register] = given
            return outcome if again.faults else again
        return outcome

    def _stored(self, block: BoundBlock, inputs: Sequence[VarType]) -> Outcome:
        """Where a model declares its dtypes, only shapes are to be gained, so it leaves time for the ops after it."""
        declared = [self.bound.declared[each][1] for each in block.outputs if each in self.bound.declared]
        if len(declared) < len(block.outputs) or not all(var.dtype for var in declared):
            return Outcome(self._steps(block, inputs).outputs)
        deadline, now, known = self.deadline, time.thread_time(), len(self._known)
        self.deadline = now + min((deadline - now) / 2, MOST_SECONDS_PER_MODEL)
        outputs = self._steps(block, inputs).outputs
        while self.is_late and len(self._known) > known:  # what it had no time for must not serve those ops
            self._known.popitem()
        self.deadline = deadline
        pairs = zip(outputs, declared, strict=True)
        return Outcome([declared_type(var) if found == UNKNOWN else found for found, var in pairs])

    def _steps(self, block: BoundBlock, inputs: Sequence[VarType]) -> Outcome:
        faults: list[Fault] = []
        for register, given in zip(block.inputs, inputs, strict=True):
            self._assign(register, given, None, faults)
        for step in block.steps:
            outcome = self._step(step)
            faults += outcome.faults
            if outcome.failure:
                faults.append(self._fault(step, outcome.failure))
            for output, found in itertools.zip_longest(step.outputs, outcome.outputs):
                if output is not None:
                    self._assign(output, found or UNKNOWN, step.place, faults)
        return Outcome([self.types[each] for each in block.outputs], None, list(dict.fromkeys(faults)))

    def _assign(self, register: int, found: VarType, place: Place | None, faults: list[Fault]) -> None:
        if self.usual_dtype and found == UNKNOWN:
            found = VarType("tensor", self.usual_dtype)
        if declared := self._heeded.get(register):
            block, var = declared
            if text := conflict(var, found):
                faults.append((place or Place(block)).fault(f"variable {var.name!r}: {text}", var.name))
            found = UNKNOWN if text else refined(found, var)
        self.types[register] = self._named(found)

    def _named(self, found: VarType) -> VarType:
        if found.entries is None and not found.counts and UNKNOWN_SIZE not in (found.shape or ()):
            return found
        return renamed(found, lambda size: next(self._names) if size == UNKNOWN_SIZE else size)

    def _step(self, step: Step) -> Outcome:
        if step.is_faulty:
            blocks = [self._block(body, (UNKNOWN,) * len(body.inputs)) for body in step.bodies.values()]
            return Outcome(faults=[fault for each in blocks for fault in each.faults])
        types = [self.types[feed.register] for feed in step.feeds]
        if step.desc is None:
            return Outcome([array_of(types)])
        layout = tuple([feed.position for feed in step.feeds]), tuple([each is None for each in step.outputs])
        key = _encode(step.desc.attrs), step.op.type, step.op.since, len(step.arguments), layout
        if step.bodies:
            captured = [self.types[each] for body in step.bodies.values() for each in body.captures]
            return self._remembered(key, types + captured, lambda: self._explored(step, types))
        if self._shapeless and step.op.parameters:
            types = self._with_parameters(step, types, key)
        if not any(each.entries is not None or each.items for each in types) and types:
            return self._remembered(key, types, lambda: self._explored_once(step, types, key))
        return self._remembered((key, "entries"), types, lambda: self._with_entries(step, types, key))

    def _explored_once(self, step: Step, types: list[VarType], key: _Key) -> Outcome:
        """Where many uses of an op differ only in floats, such as a scale, one finding may serve them all."""
        attrs = {name: None if type(each) is float else each for name, each in cast(OpDesc, step.desc).attrs.items()}
        if None in attrs.values():
            self._uses[general := (_encode(attrs), *key[1:])] += 1
            if self._uses[general] > MOST_USES_WITH_ENTRIES:
                outcome = self._remembered(general, types, lambda: self._explorer(step).outcome_at_any_floats(types))
                if outcome.outputs:
                    return outcome
        return self._explored(step, types)

    def _with_entries(self, step: Step, types: list[VarType], key: _Key) -> Outcome:
        """Few ops read their tensors, so the elements are left out first, and one finding serves all weights."""
        pairs = zip(step.feeds, types, strict=True)
        bare = [without_entries(each) if feed.slot.value_types and not each.items else each for feed, each in pairs]
        outcome = self._remembered(key, bare, lambda: self._explored_once(step, bare, key))
        is_exact = outcome.outputs and all(each.is_exact for each in outcome.outputs)
        has_more = any(whole.is_constant and whole != each for whole, each in zip(types, bare, strict=True))
        if has_more and not is_exact and not outcome.failure:
            closer = self._explored(step, types)
            outcome = closer if closer.outputs or closer.failure else outcome
        return with_entries(step, types, outcome)

    def _with_parameters(self, step: Step, types: list[VarType], key: _Key) -> list[VarType]:
        feeds = step.feeds
        wanted = tuple(
            at
            for at, feed in enumerate(feeds)
            if feed.register in self._shapeless and feed.slot.name in step.op.parameters
        )
        if wanted and not self.is_late:
            found = self._remembered((key, wanted), types, lambda: parameter_types(step, types, wanted, self.deadline))
            for at, each in zip(wanted, found.outputs, strict=True):
                self.types[feeds[at].register] = self._named(each)
        return [self.types[feed.register] for feed in feeds]

    def _explored(self, step: Step, types: Sequence[VarType]) -> Outcome:
        return Outcome() if self.is_late else self._explorer(step).outcome(types)

    def _explorer(self, step: Step) -> Explorer:
        return Explorer(step, lambda use: self._used(step.bodies[use.name], use), self.deadline)

    @property
    def is_late(self) -> bool:
        return time.thread_time() > self.deadline

    def _fault(self, step: Step, failure: Failure) -> Fault:
        fed = [(self.bound.names[feed.register], self.types[feed.register]) for feed in step.feeds]
        if failure.blamed is not None:
            name = fed[failure.blamed][0]
            return step.place.fault(f"variable {name!r}: {failure.reason}", name)
        inputs = ", ".join(f"{name!r} {found}" for name, found in fed[:20]) or "none"
        fault = step.place.fault(failure.reason, fed[-1][0] if fed else "")
        return replace(
            fault,
            message=f"{fault.message} (its inputs: {inputs})",
            expected=fault.expected or failure.reason,
            got=fault.got or inputs,
        )
