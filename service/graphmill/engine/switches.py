"""Inputs that steer a program: a flag that picks a branch, a sample rate, a count to keep, a shape.

One graph cannot follow their values. So a plan is made for the values of its request, and guarded like for sizes.
"""

import math
from collections.abc import Sequence

from graphmill.engine.bound import BoundBlock, BoundProgram
from graphmill.program.descs import UNKNOWN_SIZE
from graphmill.program.signature import TensorSpec

MAX_ELEMENTS = 8


def find_switches(bound: BoundProgram, specs: Sequence[TensorSpec]) -> list[int]:
    """The positions of the small integer and boolean inputs whose values reach a size, an axis or a branch."""
    steering: set[int] = set()
    _add_steering(bound.main, steering, set())
    pairs = enumerate(zip(bound.main.inputs, specs, strict=True))
    return [position for position, (register, spec) in pairs if register in steering and _is_small_and_whole(spec)]


def _add_steering(block: BoundBlock, steering: set[int], seen: set[tuple[int, bool]]) -> None:
    """A named block may have exponentially many uses, so `seen` has each block with whether its outputs steered."""
    for step in reversed(block.steps):
        passes_on = not step.op.gives_sizes and not steering.isdisjoint(step.outputs)
        for body in step.bodies.values():
            if (id(body), passes_on) not in seen:
                seen.add((id(body), passes_on))
                steering.update(body.outputs if passes_on else ())
                _add_steering(body, steering, seen)
        passes_on |= any(not steering.isdisjoint(body.inputs) for body in step.bodies.values())
        steering.update(feed.register for feed in step.feeds if passes_on or not feed.slot.value_types)


def _is_small_and_whole(spec: TensorSpec) -> bool:
    is_small = spec.shape is not None and UNKNOWN_SIZE not in spec.shape and math.prod(spec.shape) <= MAX_ELEMENTS
    return is_small and spec.datatype.startswith(("BOOL", "INT", "UINT"))
