"""What one op gives, over all the paths through its function. It has a fault only if every path fails."""

import contextlib
import functools
import itertools
import re
import time
from collections import deque
from collections.abc import Callable, Sequence

import torch
from msgspec.structs import replace

from graphmill.engine.bound import Step
from graphmill.engine.inference.calling import LONGEST_LOOP, BlockUse, Call, Known, NeedsBlock, Outcome, refusal
from graphmill.engine.inference.findings import Findings
from graphmill.engine.inference.paths import Impossible, Interruption, Path, TooLong
from graphmill.engine.inference.standins import Dummies, StandIns, Unseen
from graphmill.engine.inference.vartypes import MOST_ITEMS, UNKNOWN, VarType, renamed, without_sizes
from graphmill.ops.checks import Mismatch

MOST_PATHS, MOST_CALLS, MOST_SECONDS = 96, 4000, 6
USUAL_RANK, HIGHEST_RANK, LIKELY_RANKS = 5, 9, (2, 3, 4, 1, 5)
LARGE_SIZE = 720  # the largest sample, for an op with no blocks
_LONG = -(1 << 62)  # names the size that a long loop runs over
# An error with these words is about the stand-ins, and not about the program.
_OUR_OWN = re.compile(
    r"fake|meta\b|sym(int|bool|float|bolic)|numpy|subclass|data pointer|data-dep|storage", re.IGNORECASE
)

type InferBlock = Callable[[BlockUse], Outcome]
type Ask = Callable[[Call], list[VarType]]


class Explorer:
    """For one step. `ask` gets a call whose inputs are fed, and by default gives the types of its outputs."""

    def __init__(self, step: Step, infer_block: InferBlock, deadline: float, ask: Ask = Call.results) -> None:
        self.step, self.infer_block, self.ask = step, infer_block, ask
        self.known: Known = {}
        # One hard op must leave time for the others.
        self.last_call, now = deadline, time.thread_time()
        self.deadline = (
            deadline if step.bodies else now + min((deadline - now) / 5, MOST_SECONDS + len(step.feeds) / 1000)
        )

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
        if (outputs := found.certain_outputs) is not None:
            return Outcome(outputs)
        # Fake tensors are neither complete nor always right, so small real ones have the last word.
        if (outputs := self._on_dummies(types)) is not None:
            return Outcome(outputs)
        return Outcome(failure=found.proven_failure)

    def outcome_at_any_floats(self, types: Sequence[VarType]) -> Outcome:
        """Has outputs only if they are the same whatever floats the attributes hold."""
        if any(_lacks(each, "dtype") or _lacks(each, "shape") for each in types):
            return Outcome()
        found = Explorer(self.step, self.infer_block, self.last_call, Call.results_at_any_floats)._explore(types)
        outputs = found.certain_outputs or ()
        is_same = found.is_whole and not (found.failure or found.was_sampled) and all(each.is_exact for each in outputs)
        return Outcome(outputs if is_same else ())

    def _with_blocks(self, types: Sequence[VarType]) -> Outcome:
        found = self._explore(types, sealed=True)
        if found.failure or not found.is_whole:
            found = self._explore(types)
        outputs = found.certain_outputs
        # A long loop is followed as one of unknown length. What it runs over is most often a last input's first axis.
        for long in list(
            dict.fromkeys(size for each in types[::-1] for size in each.shape or () if size > LONGEST_LOOP)
        ):
            if not found.is_too_long:
                break
            shapes = [each.shape and tuple(_LONG if size == long else size for size in each.shape) for each in types]
            found = self._explore(
                [replace(each, shape=shape, entries=None) for each, shape in zip(types, shapes, strict=True)]
            )
            restore = functools.partial(lambda long, size: long if size == _LONG else size, long)
            outputs = [renamed(each, restore) for each in found.certain_outputs or ()]
        faults = [fault for each in found.block_faults.values() for fault in each]
        if found.outputs is None:
            for name, body in self.step.bodies.items():
                if not any(name == called for called, _ in found.block_faults):
                    faults += self.infer_block(BlockUse(name, (UNKNOWN,) * len(body.inputs))).faults
        handled = [*types, *(each for outcome in self.known.values() for each in outcome.outputs)]
        if not outputs and not found.proven_failure and any(_lacks(each, "shape") for each in handled):
            guesses = (self._explore(types, rank=rank).outputs for rank in LIKELY_RANKS)
            outputs = list(map(_without_rank, next(filter(None, guesses), [])))
        return Outcome(outputs or (), found.proven_failure, list(dict.fromkeys(faults)))

    def _at_any_rank(self, types: Sequence[VarType], count: int) -> Outcome:
        """Tries each rank, until a higher one could tell nothing new."""
        if count > 1 and (outputs := self._on_dummies(types)):
            return Outcome(list(map(_without_rank, outputs)))
        highest = max(USUAL_RANK, *(len(each.shape or ()) + 1 for each in types))
        joined, failures = Findings(), list[Findings]()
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

    def _explore(self, types: Sequence[VarType], *, rank: int | None = None, sealed: bool = False) -> Findings:
        found, scripts, paths, calls = Findings(), deque[list[int]]([[]]), 0, 0
        while scripts and paths < MOST_PATHS and calls < MOST_CALLS and time.thread_time() < self.deadline:
            path = Path(scripts[0], LONGEST_LOOP if self.step.bodies else LARGE_SIZE, self.deadline)
            try:
                self._follow(types, StandIns(path, rank=rank), found, sealed=sealed)
            except NeedsBlock as need:
                self.known[need.use] = self.infer_block(need.use)
                continue
            scripts.popleft()
            scripts += path.others()
            paths, calls = paths + 1, calls + path.calls
            has_too_many = len(found.successes) > 1 and paths + len(scripts) > MOST_PATHS
            if has_too_many or found.is_too_long or (sealed and found.failure):
                break
        found.is_whole &= not scripts and time.thread_time() < self.deadline
        return found

    def _follow(self, types: Sequence[VarType], values: StandIns, found: Findings, *, sealed: bool) -> None:
        path, call = values.path, Call(self.step, types, values, self.known)
        fed = [each for feed, each in zip(self.step.feeds, types, strict=True) if not feed.slot.value_types]
        # An array of unknown length must be long enough for a constant index.
        indices = [abs(x) for each in fed for x in each.entries or () if type(x) is int]
        indices += [abs(each) for each in self.step.arguments if type(each) is int]
        values.array_length = min(max(indices, default=0), MOST_ITEMS)
        try:
            call.feed(sealed=sealed)
            with contextlib.nullcontext() if sealed else path.faking():
                found.add(self.ask(call), path.pinned())
            found.rounds.add(path.round)
            # More steps than the longest sample might change more.
            found.is_whole &= path.round is None or not call.is_unsettled
        except Impossible:
            pass
        except TooLong:
            # A loop over a long sample is like one over a short one.
            found.is_too_long |= path.round is None
            found.is_whole &= path.round is not None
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
        found.add_block_faults(call.block_faults)

    def _on_dummies(self, types: Sequence[VarType]) -> list[VarType] | None:
        """Only kinds, dtypes and ranks are taken from these calls, since data may decide the sizes."""
        found, own_sizes = Findings(), [size for each in types for size in each.shape or () if size > 2]
        is_open = not all(renamed(each, lambda _: -1).is_exact for each in types)
        sizes = list(dict.fromkeys([1, 2, 12, *own_sizes]))[: 7 if is_open else 1]
        ranks = LIKELY_RANKS[: None if any(_lacks(each, "shape") for each in types) else 1]
        for size, rank in itertools.product(sizes, ranks):
            for fill in (1, 0):
                if len(found.successes) > 1 or time.thread_time() > self.last_call:
                    break
                call = Call(self.step, types, Dummies(size, fill, rank), {})
                with contextlib.suppress(Exception, Interruption), torch.no_grad():
                    call.feed()
                    found.add(list(map(without_sizes, self.ask(call))))
                    break
        return found.outputs


def _lacks(given: VarType, fact: str) -> bool:
    if given.kind in ("array", "absent"):
        return any(_lacks(each, fact) for each in given.items)
    return getattr(given, fact) is None


def _without_rank(given: VarType) -> VarType:
    given = without_sizes(given)
    return replace(given, shape=None, items=tuple(map(_without_rank, given.items)))
