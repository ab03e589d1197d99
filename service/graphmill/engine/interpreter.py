"""The first tier: calls each op in turn. It runs every program, and defines the right answer."""

import contextlib
import functools
import math
import time
from collections.abc import Sequence
from typing import Any, cast

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphmill.engine.bound import BoundBlock, BoundProgram, Step
from graphmill.engine.cuda import use_true_float32
from graphmill.engine.moving import move_codes, move_objects
from graphmill.engine.structured import STRUCTURED, as_plain, fitted, not_empty, with_offsets
from graphmill.ops.checks import Mismatch, expect
from graphmill.ops.schema import Body, Device, Slot
from graphmill.ops.values import NARROW_DTYPES, Ragged, Value, summary
from graphmill.program.errors import DeadlineExceeded, GraphmillError, InvalidRequest, Overloaded

HOST = torch.device("cpu")
MAX_HOST_ELEMENTS = 64


def belongs_on_host(tensor: Tensor) -> bool:
    """Sizes, axes and scalars are read by Python, which would stall a GPU."""
    return tensor.numel() <= (1 if tensor.is_floating_point() else MAX_HOST_ELEMENTS)


class Interpreter:
    """A program with its parameters on one device. Any thread may run it, and several at once."""

    def __init__(self, bound: BoundProgram, device: torch.device = HOST) -> None:
        self.bound, self.device = bound, device
        if device.type == "cuda":
            use_true_float32()
        self.registers: list[Value] = [None] * len(bound.names)
        for register, value in bound.parameters.items():
            stays = not isinstance(value, Tensor) or belongs_on_host(value)
            self.registers[register] = value if stays else cast(Tensor, value).to(device)

    def run(self, inputs: Sequence[Value], deadline: float = math.inf) -> list[Value]:
        """`deadline` is on the clock of `time.monotonic`."""
        with torch.no_grad():
            return Run(self.bound, self.registers.copy(), self.device, deadline).block(self.bound.main, inputs)


class Run:
    """One pass over a program. The tracer overrides how an op is called and how sizes reach it."""

    def __init__(self, bound: BoundProgram, registers: list[Value], device: torch.device, deadline: float) -> None:
        self.bound, self.registers, self.device, self.deadline = bound, registers, device, deadline

    def block(self, block: BoundBlock, inputs: Sequence[Value]) -> list[Value]:
        registers = self.registers
        expect(len(inputs) == len(block.inputs), f"a block with {len(inputs)} inputs", len(block.inputs))
        for register, value in zip(block.inputs, inputs, strict=True):
            registers[register] = value
        self.check_deadline()
        for step in block.steps:
            try:
                self.step(step)
            except (GraphmillError, torch.AcceleratorError):
                raise
            except (MemoryError, torch.OutOfMemoryError) as error:
                raise Overloaded(f"{step.label}: out of memory on {self.device}") from error
            except Exception as error:
                raise InvalidRequest(self.explain(step, error)) from error
            self.check_deadline()
        return [registers[register] for register in block.outputs]

    def rehearse(self, block: BoundBlock, inputs: Sequence[Value]) -> list[Value]:
        """For a loop of no steps. Its body may read a row of what is empty, and then gets a row of zeros to read."""
        with contextlib.suppress(InvalidRequest):
            return self.block(block, inputs)
        captured = {register: self.registers[register] for register in block.captures}
        try:
            for register, value in captured.items():
                self.registers[register] = not_empty(value)
            return self.block(block, list(map(not_empty, inputs)))
        finally:
            for register, value in captured.items():
                self.registers[register] = value

    def check_deadline(self) -> None:
        if time.monotonic() > self.deadline:
            raise DeadlineExceeded("the deadline passed while the model was running")

    def step(self, step: Step) -> None:
        registers, arguments, ragged = self.registers, step.arguments.copy(), []
        for feed in step.feeds:
            value, slot = registers[feed.register], feed.slot
            if not slot.value_types:
                value = self.plain(value, slot)
            elif type(value) in STRUCTURED or slot.takes_no_tensor:
                whole, value = value, fitted(value, slot)
                parts = [] if value is whole else whole if isinstance(whole, list) else [whole]
                ragged += [(feed, part) for part in parts if isinstance(part, Ragged)]
            arguments[feed.position] = value
        result = self.apply(step, arguments)
        results = result if isinstance(result, tuple) else (result,)
        if ragged:
            results = with_offsets(step, arguments, ragged, results)
        if any(each is not None for each in step.outputs[len(results) :]):
            raise Mismatch(f"at most {len(results)} outputs", len(step.outputs))
        for register, value in zip(step.outputs, results, strict=False):
            if register is not None:
                registers[register] = self.from_sizes(value, step.op.size_dtype) if step.op.gives_sizes else value
        for register in step.frees:
            registers[register] = None

    def apply(self, step: Step, arguments: list[Any]) -> Any:
        if self.device.type != "cpu":
            self.colocate(step, arguments)
        if step.moved and isinstance(first := arguments[step.moved[0]], Tensor) and first.dtype in NARROW_DTYPES:
            return move_codes(functools.partial(self.call, step, device=self.device), arguments, step.moved)
        strings = [feed for feed in step.feeds if type(arguments[feed.position]) is np.ndarray]
        if not strings or all(feed.slot.takes_strings for feed in strings):
            return self.call(step, arguments, self.device)
        moved = step.moved
        expect(moved == [feed.position for feed in strings], "numbers", "strings", arguments[strings[0].position])
        arguments = [each.cpu() if isinstance(each, Tensor) else each for each in arguments]
        return move_objects(functools.partial(self.call, step, device=HOST), arguments, moved, b"")

    def call(self, step: Step, arguments: list[Any], device: torch.device) -> Any:
        keywords = step.keywords
        for name, body in step.bodies.items():
            run, rehearse = functools.partial(self.block, body), functools.partial(self.rehearse, body)
            keywords = keywords | {name: Body(run, self.elements, len(body.inputs), len(body.outputs), rehearse)}
        if Device in step.op.supplied:
            keywords = keywords | {step.op.supplied[Device]: device}
        return step.op.function(*arguments, **keywords)

    def colocate(self, step: Step, arguments: list[Any]) -> None:
        """Moves host tensors to the device when an op mixes the two."""
        tensors = [each for each in torch.utils._pytree.tree_leaves(arguments) if isinstance(each, Tensor)]
        if step.bodies or not all(tensor.is_cpu and belongs_on_host(tensor) for tensor in tensors):
            arguments[:] = torch.utils._pytree.tree_map_only(Tensor, lambda each: each.to(self.device), arguments)

    def plain(self, value: Value, slot: Slot) -> Any:
        """A fed attribute, as the Python value that the op takes."""
        elements: list[Any] = []
        for part in map(as_plain, value if isinstance(value, list) and slot.is_list else [value]):
            if isinstance(part, np.ndarray):
                elements += [each.decode() for each in part.flat]
            elif isinstance(part, Tensor):
                elements += self.elements(part)
            else:
                raise Mismatch(f"a tensor for {slot.name!r}", "another kind of value", value)
        expect(slot.is_list or len(elements) == 1, f"one value for {slot.name!r}", len(elements), value)
        plain = elements if slot.is_list else elements[0]
        if not all(isinstance(element, int | float | str) for element in elements):
            return plain  # symbolic
        try:
            return slot.canonical(plain)
        except msgspec.ValidationError as error:
            raise Mismatch(f"a valid {slot.name!r} ({error})", plain, value) from error

    def elements(self, tensor: Tensor) -> list[Any]:
        return tensor.flatten().tolist()

    def from_sizes(self, sizes: int | list[int], dtype: torch.dtype) -> Tensor:
        return torch.tensor(sizes, dtype=dtype)

    def explain(self, step: Step, error: Exception) -> str:
        fed = {self.bound.names[feed.register]: self.registers[feed.register] for feed in step.feeds}
        blamed = error.value if isinstance(error, Mismatch) else None
        for name, value in fed.items():
            if blamed is not None and (value is blamed or (isinstance(value, Ragged) and value.values is blamed)):
                return f"{step.label}: variable {name!r}: {error}"
        inputs = ", ".join(f"{name!r} {summary(value)}" for name, value in fed.items())
        reason = str(error).partition("\n")[0] or type(error).__name__
        return f"{step.label}: {reason} (its inputs: {inputs or 'none'})"
