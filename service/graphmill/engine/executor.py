"""One model on one device, on the best tier that it has reached."""

import logging
import math
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from graphmill.engine.free_pages import trim_if_grown
from graphmill.engine.interpreter import Interpreter
from graphmill.engine.ladder import Build, Ladder
from graphmill.engine.plan_files import Order, Shapes
from graphmill.engine.plans import Plan
from graphmill.engine.prepared import open_prepared
from graphmill.engine.requests import Request, interpret, run_plan
from graphmill.engine.switches import find_switches
from graphmill.program.errors import GraphmillError
from graphmill.program.reports import ExecutorReport, PlanReport
from graphmill.program.signature import TensorSpec
from graphmill_client.wire.tensors import RawTensor, to_array

log = logging.getLogger(__name__)

type Answer = list[RawTensor] | GraphmillError

MAX_ROUTES = 4096
MAX_STACK = 64
MAX_STACK_SECONDS = 0.25  # by the solo time; it bounds a batch's latency and memory
TRIAL_RUNS = 3  # the first runs at a size also prepare its kernels
RETRY_EVERY = 64  # the slower way is tried now and then, since load and plans change


class Executor:
    """Any thread may call it, and several at once.

    `build(plan_folder)` must have `engine.building.build_plan(plan_folder)` run in another process, and return at once.
    `threads` is how many a long run may use.
    """

    def __init__(self, folder: Path, device: str, threads: int, build: Build) -> None:
        bound, self.inputs, self.state = open_prepared(folder)
        self.interpreter = Interpreter(bound, torch.device(device))
        self.switches = find_switches(bound, self.inputs)
        self.ladder = Ladder(folder, self.interpreter, threads, build)
        self.has_open_dtypes = any(spec.open_dtype for spec in self.inputs)
        self.routes: dict[tuple[Shapes, tuple[str, ...]], Route] = {}
        self.interpreted_runs = 0

    def route(self, inputs: Request) -> "Route":
        """The same object for all requests of one signature. `inputs` are checked, in order, and end with any state."""
        shapes = tuple([tensor.shape for tensor in inputs])
        if self.switches:
            shapes += tuple([tuple(map(int, to_array(inputs[at]).flat)) for at in self.switches])
        key = shapes, tuple([tensor.datatype for tensor in inputs]) if self.has_open_dtypes else ()
        if (route := self.routes.get(key)) is None:
            if len(self.routes) >= MAX_ROUTES:
                self.routes = {}
            route = self.routes[key] = Route(self, *key)
        return route

    def report(self) -> ExecutorReport:
        ladder, device, inputs = self.ladder, str(self.interpreter.device), self.inputs
        with ladder.lock:
            plans, building, notes = ladder.plans, len(ladder.pending), list(ladder.notes.values())
            builds = [(*kind, *totals) for kind, totals in ladder.builds.items()]
        reports = [
            PlanReport(device, plan.order.tier, _signature_of(plan, inputs), plan.order.batched, plan.runs)
            for plan in plans
        ]
        reports.append(PlanReport(device, "interpreted", inputs, False, self.interpreted_runs))
        held = [*self.interpreter.registers, *(constant for plan in plans for constant in plan.constants)]
        memory = sum(
            {id(each): each.numel() * each.element_size() for each in held if isinstance(each, Tensor)}.values()
        )
        hits = sum(plan.runs for plan in plans)
        return ExecutorReport(
            reports, building, notes, memory, builds, {"memory": hits, "disk": ladder.restored}, self.interpreted_runs
        )

    def close(self) -> None:
        """Cancels the builds that it asked for. Runs that are under way finish."""
        self.ladder.close()
        self.routes = {}


class _Pace:
    """What a request takes. It drops at once and rises slowly, since interruptions only ever add time."""

    __slots__ = ("runs", "seconds")

    def __init__(self) -> None:
        self.seconds, self.runs = math.inf, 0

    def observe(self, seconds: float) -> None:
        self.seconds = min(seconds, self.seconds * 1.05)
        self.runs += 1


class Route:
    """How requests of one signature run. Its counts are only hints, so threads may race on them."""

    def __init__(self, executor: Executor, shapes: Shapes, datatypes: tuple[str, ...]) -> None:
        self.executor, self.ladder, self.shapes, self.datatypes = executor, executor.ladder, shapes, datatypes
        # An empty batch is not worth a plan, but a first step with an empty cache is.
        self.plannable = any(0 not in shape for shape in shapes[: len(executor.inputs)])
        self.runs = self.turns = 0
        self.seen_plans: list[Plan] | None = None
        self.plans: dict[int, Plan | None] = {}
        self.paces = [_Pace() for _ in range(MAX_STACK.bit_length() + 1)]  # by the bit length of the stack

    @property
    def seconds(self) -> float:
        """What one request is expected to take. Unknown on the interpreter, where the data may decide it."""
        return self.paces[1].seconds if self.plan(1) else math.inf

    def plan(self, stack: int) -> Plan | None:
        if self.seen_plans is not self.ladder.plans:
            self.seen_plans, self.plans = self.ladder.plans, {}
        plans = self.plans
        if stack not in plans:
            plans[stack] = self.ladder.best(self.shapes, self.datatypes, stack)
        return plans[stack]

    def batch_size(self, waiting: int) -> int:
        """How many of the waiting requests the next `run` should get."""
        if waiting < 2 or (most := min(waiting, MAX_STACK, int(MAX_STACK_SECONDS / self.seconds))) < 2:
            return 1
        # Some graphs fix the size of the stack, so plans are ordered for powers of two.
        stack = most if self.plan(most) else 1 << (most.bit_length() - 1)
        if not self.plan(stack) and self.ladder.next_tier(None, True, self.runs):
            return stack  # they run one by one, and are the sample for the plan
        while stack > 1 and not self.plan(stack):
            stack //= 2
        solo, stacked = self.paces[1], self.paces[stack.bit_length()]
        self.turns += 1
        faster = stacked.runs < TRIAL_RUNS or stacked.seconds < solo.seconds
        return stack if faster != (self.turns % RETRY_EVERY == 0) else 1

    def run(self, requests: Sequence[Request], deadline: float = math.inf) -> list[Answer]:
        """Every output of each request, in the model's order, or that request's own error."""
        stack, ladder = len(requests), self.ladder
        plan = self.plan(stack) if self.plannable else None
        answers: list[Answer]
        if plan:
            planned = self.run_on(plan, requests)
            answers = [each or self.run_interpreted(requests[at], deadline) for at, each in enumerate(planned)]
            results: Sequence[Answer | None] = planned
        else:
            if stack > 1:
                answers = [self.run([request], deadline)[0] for request in requests]
            else:
                answers = [self.run_interpreted(requests[0], deadline)]
            results = answers
        if not self.runs:
            trim_if_grown()
        self.runs += 1
        ladder.runs += 1
        if self.plannable and (tier := ladder.next_tier(plan, stack > 1, self.runs)):
            # Good requests stand in for bad ones, or a few in every batch would keep a model from being batched.
            good = [request for request, result in zip(requests, results, strict=True) if isinstance(result, list)]
            if good:
                order = Order(tier, str(self.executor.interpreter.device), self.shapes, stack, self.datatypes)
                ladder.order(order, [good[at % len(good)] for at in range(stack)], self.runs)
        return answers

    def run_on(self, plan: Plan, requests: Sequence[Request]) -> list[list[RawTensor] | None]:
        started = time.perf_counter()
        try:
            answers = run_plan(plan, requests, self.executor.interpreter.bound.program.outputs)
        except torch.AcceleratorError:
            raise
        except Exception as error:
            log.warning("a %s plan failed, so the interpreter answers: %r", plan.order.tier, error)
            return [None] * len(requests)
        self.paces[len(requests).bit_length()].observe((time.perf_counter() - started) / len(requests))
        plan.runs += 1
        return answers

    def run_interpreted(self, request: Request, deadline: float) -> Answer:
        self.executor.interpreted_runs += 1
        try:
            return interpret(self.executor.interpreter, request, deadline)
        except GraphmillError as error:
            return error


def _signature_of(plan: Plan, specs: Sequence[TensorSpec]) -> tuple[TensorSpec, ...]:
    pairs = zip(plan.order.typed(specs), plan.desc.shapes, strict=True)
    return tuple(TensorSpec(spec.name, spec.datatype, shape) for spec, shape in pairs)
