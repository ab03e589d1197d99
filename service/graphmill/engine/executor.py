"""One model on one device, on the best tier that it has reached."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path

import torch

from graphmill.engine.interpreter import Interpreter
from graphmill.engine.prepared import open_prepared
from graphmill.ops.values import from_numpy, to_numpy
from graphmill.program.errors import GraphmillError
from graphmill.program.reports import ExecutorReport, PlanReport
from graphmill_client.wire.tensors import RawTensor, from_array, to_array

type Answer = list[RawTensor] | GraphmillError


class Executor:
    """Any thread may call it, and several at once.

    `build(plan_folder)` must have `engine.building.build_plan(plan_folder)` run in another process, and return at once.
    `threads` is how many a long run may use.
    """

    def __init__(self, folder: Path, device: str, threads: int, build: Callable[[Path], Future[None]]) -> None:
        bound, self.signature = open_prepared(folder)
        self.interpreter = Interpreter(bound, torch.device(device))
        self.routes: dict[object, Route] = {}

    def route(self, inputs: Sequence[RawTensor]) -> "Route":
        """The same object for all requests of one signature. `inputs` are checked, and in the model's order."""
        return self.routes.setdefault(tuple([tensor.shape for tensor in inputs]), Route(self))

    def report(self) -> ExecutorReport:
        plan = PlanReport(str(self.interpreter.device), "interpreted", self.signature.inputs, False, 0)
        return ExecutorReport([plan], 0, [], 0, [], {}, 0)

    def close(self) -> None:
        """Cancels the builds that it asked for. Runs that are under way finish."""


class Route:
    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.seconds = math.inf  # what one request is expected to take

    def batch_size(self, waiting: int) -> int:
        """How many of the waiting requests the next `run` should get."""
        return 1

    def run(self, requests: Sequence[Sequence[RawTensor]], deadline: float = math.inf) -> list[Answer]:
        """Every output of each request, in the model's order, or that request's own error."""
        answers: list[Answer] = []
        for inputs in requests:
            start = time.perf_counter()
            try:
                outputs = self.executor.interpreter.run([from_numpy(to_array(each)) for each in inputs], deadline)
                specs = self.executor.signature.outputs
                answers.append([from_array(spec.name, to_numpy(each)) for spec, each in zip(specs, outputs)])  # type: ignore
            except GraphmillError as error:
                answers.append(error)
            self.seconds = time.perf_counter() - start
        return answers
