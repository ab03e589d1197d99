"""What one op gives, over all the paths through its function. It has a fault only if every path fails."""

import contextlib
import re
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from msgspec.structs import replace

from graphmill.engine.bound import Step
from graphmill.engine.inference.calling import Call, Failure, Known, NeedsBlock, Outcome, refusal
from graphmill.engine.inference.paths import Impossible, Interruption, Path, TooLong
from graphmill.engine.inference.standins import Dummies, StandIns, Unseen
from graphmill.engine.inference.vartypes import UNKNOWN, VarType, join, renamed, without_sizes
from graphmill.ops.checks import Mismatch
from graphmill.program.faults import Fault

MOST_PATHS, MOST_CALLS = 96, 4000
USUAL_RANK, HIGHEST_RANK = 5, 9
LONGEST_LOOP, LARGE_SIZE = 8, 720  # the largest samples
# An error with these words is about the stand-ins, and not about the program.
_OUR_OWN = re.compile(
    r"fake|meta\b|sym(int|bool|float|bolic)|numpy|subclass|data pointer|data-dep|storage", re.IGNORECASE
)

type InferBlock = Callable[[str, tuple[VarType, ...]], Outcome]
type Ask = Callable[[Call], list[VarType]]


@dataclass
class _Findings:
    outputs: list[VarType] | None = None  # joined over the paths that succeeded
    rounds: set[int | None] = field(default_factory=set)  # of those paths
    was_sampled: bool = False
    is_whole: bool = True  # every path was followed to its end
    is_too_long: bool = False
    failure: Failure | None = None  # of the path that came furthest
    progress: tuple[int, int] = (-1, -1)
    failures_count: bool = True  # each one shows what a run would do
    block_faults: dict[tuple[str, int], list[Fault]] = field(default_factory=dict)

    def add(self, outputs: list[VarType]) -> None:
        self.outputs = outputs if self.outputs is None else list(map(join, self.outputs, outputs))

    @property
    def certain_outputs(self) -> list[VarType] | None:
        has_enough = not self.was_sampled or len(self.rounds - {None}) > 1
        if self.outputs is None or (self.is_whole and has_enough):
            return self.outputs
        return list(map(without_sizes, self.outputs))

    @property
    def proven_failure(self) -> Failure | None:
        return self.failure if self.outputs is None and self.is_whole and self.failures_count else None


class Explorer:
    """For one step. `ask` gets a call whose inputs are fed, and by default gives the types of its outputs."""

    def __init__(self, step: Step, infer_block: InferBlock, deadline: float, ask: Ask = Call.results) -> None:
        self.step, self.infer_block, self.deadline, self.ask = step, infer_block, deadline, ask
        self.known: Known = {}

    def outcome(self, types: Sequence[VarType]) -> Outcome:
        if failure := refusal(self.step, types):
            return Outcome(failure=failure)
        if self.step.bodies:
            return self._with_blocks(types)
        if any(_lacks(each, "dtype") for each in types):
            return Outcome()
        fed = [each for feed, each in zip(self.step.feeds, types, strict=True) if feed.slot.value_types]
        if any(_lacks(each, "shape") for each in fed):
            return self._at_any_rank(types, sum(_lacks(each, "shape") for each in fed))
        found = self._explore(types)
        if found.outputs is not None and found.certain_outputs is not None:
            return Outcome(found.certain_outputs)
        # Fake tensors are neither complete nor always right, so small real ones have the last word.
        if (outputs := self._on_dummies(types)) is not None:
            return Outcome(outputs)
        return Outcome(failure=found.proven_failure)

    def _with_blocks(self, types: Sequence[VarType]) -> Outcome:
        found = self._explore(types, sealed=True)
        if found.failure or not found.is_whole:
            found = self._explore(types)
        if found.is_too_long:
            found = self._explore([without_sizes(each, LONGEST_LOOP) for each in types])
        faults = [fault for each in found.block_faults.values() for fault in each]
        if found.outputs is None:
            for name, body in self.step.bodies.items():
                if not any(name == called for called, _ in found.block_faults):
                    faults += self.infer_block(name, (UNKNOWN,) * len(body.inputs)).faults
        return Outcome(found.certain_outputs or (), found.proven_failure, list(dict.fromkeys(faults)))

    def _at_any_rank(self, types: Sequence[VarType], count: int) -> Outcome:
        """Tries each rank, until a higher one could tell nothing new."""
        highest = max(USUAL_RANK, *(len(each.shape or ()) + 1 for each in types))
        joined, failures = _Findings(), list[_Findings]()
        for rank in range(max(highest, HIGHEST_RANK) + 1):
            had_outputs, found = joined.outputs is not None, self._explore(types, rank=rank)
            if (outputs := found.certain_outputs) is not None:
                joined.add(outputs)
            else:
                failures.append(found)
            is_lost = joined.outputs is not None and all(each.element.shape is None for each in joined.outputs)
            if is_lost or (joined.outputs is not None and count > 1) or (had_outputs and rank >= highest):
                break
        outputs = joined.outputs or self._on_dummies(types)
        is_proven = count == 1 and all(each.proven_failure for each in failures)
        if outputs is None:
            return Outcome(failure=max(failures, key=lambda each: each.progress).failure if is_proven else None)
        return Outcome(outputs if is_proven and joined.outputs else list(map(_without_rank, outputs)))

    def _explore(self, types: Sequence[VarType], *, rank: int = 0, sealed: bool = False) -> _Findings:
        found, scripts, paths, calls = _Findings(), deque[list[int]]([[]]), 0, 0
        while scripts and paths < MOST_PATHS and calls < MOST_CALLS and time.monotonic() < self.deadline:
            path = Path(scripts[0], LONGEST_LOOP if self.step.bodies else LARGE_SIZE, self.deadline)
            try:
                self._follow(types, StandIns(path, rank=rank), found, sealed=sealed)
            except NeedsBlock as need:
                self.known[need.name, need.inputs] = self.infer_block(need.name, need.inputs)
                continue
            scripts.popleft()
            scripts += path.others()
            paths, calls = paths + 1, calls + path.calls
            if sealed and found.failure:
                break
        found.is_whole &= not scripts
        return found

    def _follow(self, types: Sequence[VarType], values: StandIns, found: _Findings, *, sealed: bool) -> None:
        path, call = values.path, Call(self.step, types, values, self.known)
        fed = [each for feed, each in zip(self.step.feeds, types, strict=True) if not feed.slot.value_types]
        # An array of unknown length must be long enough for a constant index.
        indices = [abs(x) for each in fed for x in each.entries or () if type(x) is int]
        indices += [abs(each) for each in self.step.arguments if type(each) is int]
        values.array_length = min(max(indices, default=0), 64)
        try:
            call.feed(sealed=sealed)
            values.is_guess |= bool(self.step.bodies) and any(_lacks(each, "shape") for each in types)
            with contextlib.nullcontext() if sealed else path.faking():
                found.add(self.ask(call))
            found.rounds.add(path.round)
        except Impossible:
            pass
        except TooLong:
            # A loop over a long sample is like one over a short one.
            found.is_whole, found.is_too_long = found.is_whole and path.round is not None, path.round is None
        except Unseen:
            found.is_whole = False
        except Exception as error:
            is_real = isinstance(error, Mismatch) or (
                type(error) in (RuntimeError, ValueError, IndexError) and not _OUR_OWN.search(str(error))
            )
            found.is_whole &= is_real and not values.is_guess
            found.failures_count &= path.round is None
            if (progress := (path.calls, len(path.choices))) > found.progress:
                found.failure, found.progress = call.failure(error), progress
        found.was_sampled |= path.round is not None
        # A fault in a block counts if every path that makes this call meets it.
        for key, faults in call.block_faults.items():
            places = {(fault.block, fault.op, fault.variable) for fault in faults}
            earlier = found.block_faults.get(key, faults)
            found.block_faults[key] = [each for each in earlier if (each.block, each.op, each.variable) in places]

    def _on_dummies(self, types: Sequence[VarType]) -> list[VarType] | None:
        """Only kinds, dtypes and ranks are taken from these calls, since data may decide the sizes."""
        found, successes = _Findings(), 0
        own_sizes = [size for each in types for size in each.shape or () if size > 2]
        is_open = not all(renamed(each, lambda _: -1).is_exact for each in types)
        for size in list(dict.fromkeys([1, 2, *own_sizes]))[: 6 if is_open else 1]:
            for fill in (1, 0):
                if successes > 1 or time.monotonic() > self.deadline:
                    break
                call = Call(self.step, types, Dummies(size, fill), {})
                with contextlib.suppress(Exception, Interruption), torch.no_grad():
                    call.feed()
                    found.add(list(map(without_sizes, self.ask(call))))
                    successes += 1
                    break
        return found.outputs


def _lacks(given: VarType, fact: str) -> bool:
    if given.kind in ("array", "absent"):
        return any(_lacks(each, fact) for each in given.items)
    return getattr(given, fact) is None


def _without_rank(given: VarType) -> VarType:
    given = without_sizes(given)
    return replace(given, shape=None, items=tuple(map(_without_rank, given.items)))
