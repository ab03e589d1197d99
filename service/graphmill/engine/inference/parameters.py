"""The types of parameters that have no value yet, from what their op says of them."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from graphmill.engine.bound import Step
from graphmill.engine.inference.calling import Call, Outcome
from graphmill.engine.inference.exploring import Explorer
from graphmill.engine.inference.vartypes import VarType, narrowed, shapes_agree
from graphmill.engine.structured import fitted
from graphmill.ops.schema import Slot

USUAL_DTYPE = "float32"


def parameter_types(step: Step, types: Sequence[VarType], wanted: Sequence[int], deadline: float) -> Outcome:
    """For the feeds at the positions `wanted`. One with no dtype gets that of the op's other floats."""
    types = list(types)
    dtype = next((each.dtype for each in types if each.dtype and "float" in each.dtype), USUAL_DTYPE)
    for at in wanted:
        # A fact may read the parameters before its own.
        lacking = [each for each in wanted if types[each].dtype is None or types[each].shape is None]
        others = [each for each in range(len(types)) if each not in lacking]
        ask = functools.partial(_called_for, step.feeds[at].slot)
        asked = replace(step, feeds=[step.feeds[each] for each in others], outputs=[])
        found = Explorer(asked, lambda *_: Outcome(), deadline, ask).outcome([types[each] for each in others]).outputs
        shape = found[0].shape if found and shapes_agree(found[0].shape, types[at].shape) else None
        types[at] = narrowed(types[at], dtype, shape)
    return Outcome([types[at] for at in wanted])


def _called_for(slot: Slot, call: Call) -> list[VarType]:
    step = call.own
    arguments: list[Any] = step.arguments.copy()
    for feed in step.feeds:
        value = call.registers[feed.register]
        arguments[feed.position] = fitted(value, feed.slot) if feed.slot.value_types else call.plain(value, feed.slot)
    shape = step.op.parameters[slot.name](step.by_name(arguments))
    sizes = None if shape is None else tuple(-1 if size is None else call.values.path.name_of(size) for size in shape)
    return [VarType("tensor", USUAL_DTYPE, sizes)]
