"""Follows the elements of small tensors, so that a size keeps its meaning through `shape`, `gather` and `reshape`."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray

from graphmill.engine.bound import Step
from graphmill.engine.inference.calling import Call, Outcome
from graphmill.engine.inference.paths import Interruption, Path
from graphmill.engine.inference.standins import Dummies, StandIns, constant_of, type_of
from graphmill.engine.inference.vartypes import Entry, Size, VarType
from graphmill.engine.interpreter import HOST
from graphmill.engine.moving import move_objects
from graphmill.ops.checks import Mismatch

_SIZE_DTYPES = ("int64", "int32", "bool")


def with_entries(step: Step, types: Sequence[VarType], outcome: Outcome) -> Outcome:
    """Adds what is known of the outputs' elements."""
    wanted = [each for each, register in zip(outcome.outputs, step.outputs, strict=False) if register is not None]
    if not wanted or step.op.random or step.op.gives_sizes or not all(each.is_small for each in wanted):
        return outcome
    parts = [part for each in types for part in (each.items if each.kind == "array" else [each])]
    if any(each.kind != "tensor" for each in parts + wanted) or any(each.counts == (-1,) for each in types):
        return outcome
    if all(each.is_constant for each in parts):
        return _folded(step, types, outcome)
    hold_sizes = all(each.is_small and each.dtype in _SIZE_DTYPES for each in parts + wanted)
    if hold_sizes and any(each.entries for each in parts):
        with contextlib.suppress(Exception, Interruption):  # the elements stay unknown
            found = _followed(step, types, wanted[0])
            pairs = zip(outcome.outputs, found if isinstance(found, tuple) else [found], strict=False)
            return Outcome([replace(each, entries=tuple(entries.flat)) for each, entries in pairs])
    return outcome


def _folded(step: Step, types: Sequence[VarType], outcome: Outcome) -> Outcome:
    call = Call(step, types, Dummies(0, 0), {})
    try:
        call.feed()
        with torch.no_grad():
            call.results()
        return Outcome([type_of(each) for each in call.registers[len(types) :]])
    except Mismatch as error:
        return Outcome(failure=call.failure(error))
    except (Exception, Interruption):
        return outcome


def _followed(step: Step, types: Sequence[VarType], output: VarType) -> Any:
    """Raises where the op's facts do not say how."""
    call, arguments, followed = Call(step, types, Dummies(0, 0), {}), step.arguments.copy(), []
    for feed, given in zip(step.feeds, types, strict=True):
        if feed.slot.value_types and (step.op.on_sizes or feed.slot.name in step.op.moves):
            arguments[feed.position] = list(map(_objects, given.items)) if given.kind == "array" else _objects(given)
            followed.append(feed.position)
        elif not all(each.is_constant for each in given.items or [given]):
            raise LookupError
        else:
            arguments[feed.position] = constant_of(given) if feed.slot.value_types else call.plain(given, feed.slot)
    if not step.op.on_sizes:
        return move_objects(functools.partial(call.call, step, device=HOST), arguments, followed, 0)
    entries = np.empty(output.shape or (), object)
    for index in np.ndindex(entries.shape):
        at_index = arguments.copy()
        for position in followed:
            at_index[position] = np.broadcast_to(arguments[position], entries.shape)[index]
        entries[index] = _computed(step, at_index, followed, output.dtype or "")
    return entries


def _computed(step: Step, arguments: list[Any], followed: list[int], dtype: str) -> Entry:
    if step.op.on_sizes is None or any(arguments[position] is None for position in followed):
        return None
    values = StandIns(path := Path())
    numbers = [path.size(each.name) if isinstance(each, Size) else each for each in arguments]
    number = step.op.on_sizes(*numbers, **step.keywords)
    entry = bool(number) if dtype == "bool" else values.entry_of(number)
    # A tensor's integers wrap around, and Python's do not.
    wraps = type(entry) is int and not -(limit := 2 ** (31 if dtype == "int32" else 63)) <= entry < limit
    return None if path.choices or wraps else entry


def _objects(given: VarType) -> NDArray[np.object_]:
    entries = np.empty(given.shape or (), object)
    if given.entries:
        entries.flat[:] = given.entries
    return entries
