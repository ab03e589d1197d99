"""Runs a request on the interpreter while it keeps variables, times ops and looks for NaN."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from graphmill.engine.bound import BoundBlock, BoundProgram, Step
from graphmill.engine.executor import Answer, Executor, Route
from graphmill.engine.interpreter import Interpreter, Run
from graphmill.engine.requests import Request, input_values, output_tensor
from graphmill.ops.core.arrays import array_to_ragged
from graphmill.ops.values import Ragged, Sparse, Value
from graphmill.program.errors import GraphmillError, InvalidRequest
from graphmill.program.signature import unknown_name
from graphmill.program.watching import Watch, packed, with_parts
from graphmill_client.values import SPARSE_PARTS, offsets_name
from graphmill_client.wire.findings import Findings, FirstNan, OpTiming


class WatchedRoute(Route):
    """One request's own route. Its answer is the outputs that it names, its findings, and then any state."""

    def __init__(self, executor: Executor, watch: Watch) -> None:
        super().__init__(executor, (), ())
        self.watch = watch

    @property
    def seconds(self) -> float:
        return math.inf

    def run(self, requests: Sequence[Request], deadline: float = math.inf) -> list[Answer]:
        [request], executor = requests, self.executor
        executor.interpreted_runs += 1
        try:
            inputs = input_values(request, executor.interpreter.device)
            wanted, findings, state = watched(executor, inputs, self.watch, deadline)
            outputs = [output_tensor(name, value) for name, value in wanted.items()]
            return [[*outputs, packed(findings), *(output_tensor("", value) for value in state)]]
        except GraphmillError as error:
            return [error]


def watched(
    executor: Executor, inputs: Sequence[Value], watch: Watch, deadline: float = math.inf
) -> tuple[dict[str, Value], Findings, list[Value]]:
    """The variables that `watch` names, as their parts; what it found; and the next state."""
    bound = executor.interpreter.bound
    names = bound.program.outputs[: len(bound.program.outputs) - len(executor.state.specs)]
    internal = _registers(bound, [name for name in watch.outputs if with_parts([name], names)[0] not in names], names)
    run = WatchedRun(executor.interpreter, deadline, watch, {each for group in internal.values() for each in group})
    try:
        with torch.no_grad():
            results = run.block(bound.main, inputs)
    except InvalidRequest as error:
        if not (nan := run.findings().first_nan):
            raise
        raise InvalidRequest(f"{error}; the first NaN was in {nan.variable!r}, from {nan.op}") from error
    values = dict(zip(names, results, strict=False))
    for name, registers in internal.items():
        if (register := next((each for each in reversed(run.kept) if each in registers), None)) is None:
            raise InvalidRequest(f"output {name!r}: its block did not run for this request")
        values |= _parts(name, run.kept[register], run.device)
    wanted = with_parts(watch.outputs, values)
    if absent := [name for name in wanted if name not in values]:
        raise InvalidRequest(unknown_name("output", absent[0], list(values)))
    return {name: values[name] for name in wanted}, run.findings(), results[len(names) :]


class WatchedRun(Run):
    def __init__(self, interpreter: Interpreter, deadline: float, watch: Watch, wanted: set[int]) -> None:
        super().__init__(interpreter.bound, interpreter.registers.copy(), interpreter.device, deadline)
        self.watch, self.wanted = watch, wanted
        self.kept = {each: self.registers[each] for each in wanted if each in self.bound.parameters}  # the latest last
        self.timings: dict[int, OpTiming] = {}  # by the id of the step
        self.inner_seconds = 0.0  # of the steps that ran inside the current one
        self.first_nan: FirstNan | None = None

    def findings(self) -> Findings:
        return Findings(tuple(self.timings.values()) if self.watch.timings else (), self.first_nan)

    def block(self, block: BoundBlock, inputs: Sequence[Value]) -> list[Value]:
        for register, value in zip(block.inputs, inputs, strict=False):
            self.keep(register, value)
        return super().block(block, inputs)

    def step(self, step: Step) -> None:
        holding = copy.copy(step)  # its values are freed once they have been looked at
        holding.frees = []
        self.timings.setdefault(id(step), OpTiming(step.place.block, step.label, 0, 0.0))
        outer, self.inner_seconds, started = self.inner_seconds, 0.0, self.now()
        super().step(holding)
        seconds, past = self.now() - started - self.inner_seconds, self.timings[id(step)]
        self.timings[id(step)] = msgspec.structs.replace(past, calls=past.calls + 1, seconds=past.seconds + seconds)
        outputs = [register for register in step.outputs if register is not None]
        for register in outputs:
            self.keep(register, self.registers[register])
        if self.watch.find_nan and (self.first_nan is None or self.first_nan.source):
            self.look_for_nan(step, outputs)
        for register in step.frees:
            self.registers[register] = None
        self.inner_seconds = outer + self.now() - started

    def now(self) -> float:
        if self.watch.timings and self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        return time.perf_counter()

    def keep(self, register: int, value: Value) -> None:
        if register in self.wanted:
            self.kept.pop(register, None)
            self.kept[register] = tree_map_only(Tensor, torch.func.debug_unwrap, value)  # `grad` wraps its tensors

    def look_for_nan(self, step: Step, outputs: list[int]) -> None:
        """An op that only passes a NaN on is the answer until one makes a NaN of its own."""
        if made := self.with_nan(outputs):
            source = self.with_nan(sorted(step.reads))
            if not source or self.first_nan is None:
                self.first_nan = FirstNan(step.place.block, step.label, made, source)

    def with_nan(self, registers: list[int]) -> str:
        """The name of the first that holds one."""
        for register in registers:
            for leaf in tree_leaves(self.registers[register]):
                if isinstance(leaf, Tensor) and (leaf.is_floating_point() or leaf.is_complex()) and leaf.isnan().any():
                    return self.bound.names[register]
        return ""


def _registers(bound: BoundProgram, wanted: list[str], outputs: Sequence[str]) -> dict[str, set[int]]:
    """By variable. One of another block is `block/name`, by the block's name or position, or else its bare name."""
    if not wanted:
        return {}
    known: defaultdict[str, set[int]] = defaultdict(set)
    for index, block in _blocks(bound).items():
        written = (each for step in block.steps if step.desc for each in step.outputs if each is not None)
        stored = (each for each in bound.parameters if bound.declared.get(each, (None,))[0] == index)
        for register in (*block.inputs, *stored, *written):
            for prefix in ("", f"{index}/", f"{bound.program.blocks[index].name or index}/"):
                known[prefix + bound.names[register]].add(register)
    known |= {name: {register} for name, register in bound.scope.items()}
    found = {}
    for name in wanted:
        whole = name if name in known else name.rpartition(".")[0]  # a part may be asked for alone
        if whole not in known:
            raise InvalidRequest(unknown_name("output", name, list(outputs), others=known) + ", or another variable")
        found[whole] = known[whole]
    return found


def _blocks(bound: BoundProgram) -> dict[int, BoundBlock]:
    """Those inside the first, by position."""
    blocks: dict[int, BoundBlock] = {}
    waiting = [bound.main]
    while waiting:
        for body in (body for step in waiting.pop().steps for body in step.bodies.values()):
            if body.steps and (index := body.steps[0].place.block) not in blocks:
                blocks[index] = body
                waiting.append(body)
    return blocks


def _parts(name: str, value: Any, device: Any) -> dict[str, Value]:
    if isinstance(value, list) and all(isinstance(each, Tensor) for each in value):
        try:
            value = array_to_ragged([each[None] if each.ndim == 0 else each for each in value], device=device)
        except Exception as error:
            raise InvalidRequest(f"output {name!r}: its elements cannot be joined into rows: {error}") from error
    if isinstance(value, Ragged):
        return {name: value.values, **{offsets_name(name, at): each for at, each in enumerate(value.offsets)}}
    if isinstance(value, Sparse):
        parts: list[Value] = [value.values, value.indices, torch.tensor(value.shape), value.indptr]
        return {f"{name}.{part}": each for part, each in zip(SPARSE_PARTS, parts, strict=True) if each is not None}
    return {name: value}
